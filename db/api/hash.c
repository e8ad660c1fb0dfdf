/* The state hash: the sum, over all entities, of XXH3 of the id, the archetype's name and, for each
 * component in the order of their names, whether it is enabled and its fields in the order of
 * theirs. Text counts up to its terminator, and a struct by its fields. An unbounded field gives
 * its count as a u32, and then its elements. Of a Transient component only the enabled state
 * counts. What is attached counts as an entity of an archetype with the component's name. */
#include "db/api/db.h"
#include "db/api/runtime.h"
#include "db/txn/rows.h"

#include "db/txn/contents.h"
#include <xxhash.h>

static pawl_status describe_value(pawl_txn *txn, const schema_component *component,
                                  const uint8_t *value, byte_buffer *bytes);

static pawl_status describe_field(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                                  byte_buffer *bytes) {
    const os_table *os = txn->world->os;
    const uint8_t *from = value + field->offset;
    size_t size = field->size;
    if (field->is_unbounded) {
        size = contents_size(field, value);
        PAWL_TRY(buffer_append(os, bytes, &(uint32_t){handle_at(from).count}, sizeof(uint32_t)));
        PAWL_TRY(contents_read(txn, field, value, &from));
    } else if (field->type == PAWL_TEXT) {
        size = strnlen((const char *)from, size - 1) + 1;
    }
    for (size_t at = 0; field->element != NULL && at < size; at += field->element_size) {
        PAWL_TRY(describe_value(txn, field->element, from + at, bytes));
    }
    return field->element == NULL ? buffer_append(os, bytes, from, size) : PAWL_OK;
}

static pawl_status describe_value(pawl_txn *txn, const schema_component *component,
                                  const uint8_t *value, byte_buffer *bytes) {
    for (uint32_t i = 0; is_stored(component) && i < component->field_count; i++) {
        PAWL_TRY(describe_field(txn, &component->fields[i], value, bytes));
    }
    return PAWL_OK;
}

/* Gives the bytes that a row is hashed from. */
static pawl_status describe_row(pawl_txn *txn, const row_ref *ref, byte_buffer *bytes) {
    const schema_archetype *archetype = ref->table->archetype;
    bytes->size = 0;
    PAWL_TRY(buffer_append(txn->world->os, bytes, &ref->entity, sizeof ref->entity));
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        const uint8_t *value = NULL;
        PAWL_TRY(row_value(txn, ref, column, &value));
        PAWL_TRY(buffer_append(txn->world->os, bytes, &(uint8_t){row_is_enabled(ref, column)}, 1));
        PAWL_TRY(describe_value(txn, archetype->columns[column].component, value, bytes));
    }
    return PAWL_OK;
}

static pawl_status hash_rows(pawl_txn *txn, const db_table *table, byte_buffer *bytes,
                             uint64_t *hash) {
    const uint64_t seed = XXH3_64bits(table->archetype->name, strlen(table->archetype->name));
    for (uint32_t number = 0; number < table_block_count(table); number++) {
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            row_ref ref;
            if (row_locate_in(txn, table_block(table, number), row, &ref)) {
                PAWL_TRY(describe_row(txn, &ref, bytes));
                *hash += XXH3_64bits_withSeed(bytes->data, bytes->size, seed);
            }
        }
    }
    return PAWL_OK;
}

pawl_status pawl_db_hash(pawl_db *db, uint64_t *hash) {
    REQUIRE(db);
    REQUIRE(hash);
    PAWL_TRY(access_check_not_ticking(&db->world.access));
    access_grant reader = {.name = "the state hash"};
    access_clear(&reader.implied, &db->world.schema);
    access_add_all(&reader.implied, false);
    access_request request = {.wanted = &reader.implied};
    db_acquire(db, &request);

    *hash = 0;
    byte_buffer bytes = {0};
    pawl_txn *txn = NULL;
    pawl_status status = db_begin_reader(db, &reader, &txn);
    for (uint32_t i = 0; status == PAWL_OK && i < db->world.schema.archetype_count; i++) {
        status = hash_rows(txn, &db->world.storage.tables[i], &bytes, hash);
    }
    buffer_release(db->world.os, &bytes);
    if (txn != NULL) {
        txn_end(txn);
    }
    db_release(db, &request);
    return status;
}
