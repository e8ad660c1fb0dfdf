/* Decodes the input as a stored schema. What decodes must encode to bytes that decode to the same
 * schema, and be one that a world can be made of. */
#include "db/api/db.h"
#include "fuzz/harness.h"
#include "recovery/migrate/migration.h"

#include <xxhash.h>

enum { FLIPS = 16 };

static void check_layout(const db_schema *decoded) {
    for (uint32_t i = 0; i < decoded->component_count; i++) {
        const schema_component *component = &decoded->components[i];
        const schema_component *found = NULL;
        CHECK_OK(schema_find_component(decoded, name_of(component->name), &found));
        CHECK(found == component && component->size <= PAWL_MAX_COMPONENT_BYTES);
        for (uint32_t k = 0; k < component->field_count; k++) {
            const schema_field *field = &component->fields[k];
            CHECK(field->size > 0 && (uint64_t)field->offset + field->size <= component->size);
            CHECK(field->is_unbounded ? field->size == sizeof(pawl_list)
                                      : field->size % field->element_size == 0);
            CHECK(field->element == NULL || (field->element->size == field->element_size &&
                                             field->element->unbounded_count == 0));
        }
    }
}

static void count_step(void *steps, const pawl_migration_step *step) {
    CHECK(step->text[0] != '\0');
    ++*(uint32_t *)steps;
}

/* A migration finds a difference exactly if the digests do. */
static void check_migration(const os_table *os, const db_schema *stored, const byte_buffer *bytes) {
    db_schema declared;
    if (schema_decode(os, bytes->data, bytes->size, &declared) == PAWL_OK) {
        migration plan;
        uint32_t steps = 0;
        declared.version = stored->version;
        const pawl_status planned =
            migration_open(&plan, os, stored, &declared,
                           &(migration_rules){.visit = count_step, .visit_user = &steps});
        CHECK(planned == PAWL_OK || planned == PAWL_SCHEMA_MISMATCH);
        CHECK((steps == 0) == (stored->digest == declared.digest));
        migration_close(&plan);
    }
    schema_release(os, &declared);
}

static void check_round_trip(const os_table *os, const db_schema *decoded) {
    byte_buffer first = {0};
    byte_buffer second = {0};
    db_schema again;
    CHECK_OK(schema_encode(os, decoded, &first));
    CHECK_OK(schema_decode(os, first.data, first.size, &again));
    CHECK(decoded->digest == again.digest);
    CHECK_OK(schema_encode(os, &again, &second));
    CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    schema_release(os, &again);

    for (uint64_t i = 0; i < FLIPS; i++) {
        const uint64_t choice = XXH3_64bits_withSeed(first.data, first.size, i);
        uint8_t *changed = &second.data[choice / 8 % second.size];
        *changed ^= (uint8_t)(1 << choice % 8);
        check_migration(os, decoded, &second);
        *changed ^= (uint8_t)(1 << choice % 8);
    }
    buffer_release(os, &first);
    buffer_release(os, &second);
}

void fuzz_one(input *from) {
    const os_table *os = fuzz_os();
    db_schema decoded;
    const pawl_status status = schema_decode(os, from->at, from->left, &decoded);
    CHECK(status == PAWL_OK || status == PAWL_CORRUPT || status == PAWL_NO_MEMORY);
    if (status == PAWL_OK) {
        cap_memory(LOOSE_MEMORY_BYTES);
        check_layout(&decoded);
        check_round_trip(os, &decoded);
        pawl_db *db = NULL;
        CHECK_OK(db_create(os, &decoded, &(pawl_options){0}, &db));
        db_destroy(db);
    }
    schema_release(os, &decoded);
}
