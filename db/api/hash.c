/* The state hash: the sum, over all entities, of XXH3 of the id, the archetype's name and, for each
 * component in the order of their names, whether it is enabled and its fields in the order of
 * theirs. Text counts up to its terminator. Of a Transient component only the
 * enabled state counts. */
#include "db/api/db.h"
#include "db/api/runtime.h"
#include "db/txn/rows.h"

#include <xxhash.h>

/* Writes the bytes that a row is hashed from, and gives their number. */
static pawl_status describe_row(pawl_txn *txn, const row_ref *ref, uint8_t *bytes, size_t *length) {
    const schema_archetype *archetype = ref->table->archetype;
    uint8_t *at = bytes;
    memcpy(at, &ref->entity, sizeof ref->entity);
    at += sizeof ref->entity;
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        const schema_component *component = archetype->columns[column].component;
        const uint8_t *value = NULL;
        PAWL_TRY(row_value(txn, ref, column, &value));
        *at++ = row_is_enabled(ref, column);
        for (uint32_t i = 0; is_stored(component) && i < component->field_count; i++) {
            const schema_field *field = &component->fields[i];
            const uint8_t *from = value + field->offset;
            const size_t size = field->type == PAWL_TEXT
                                    ? strnlen((const char *)from, field->size - 1) + 1
                                    : field->size;
            bytes_copy(at, from, size);
            at += size;
        }
    }
    *length = (size_t)(at - bytes);
    return PAWL_OK;
}

static pawl_status hash_rows(pawl_txn *txn, const db_table *table, uint8_t *bytes, uint64_t *hash) {
    const uint64_t seed = XXH3_64bits(table->archetype->name, strlen(table->archetype->name));
    for (uint32_t number = 0; number < table_block_count(table); number++) {
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            row_ref ref;
            size_t length = 0;
            if (row_locate_in(txn, table_block(table, number), row, &ref)) {
                PAWL_TRY(describe_row(txn, &ref, bytes, &length));
                *hash += XXH3_64bits_withSeed(bytes, length, seed);
            }
        }
    }
    return PAWL_OK;
}

static pawl_status hash_archetype(pawl_txn *txn, const db_table *table, uint64_t *hash) {
    const schema_archetype *archetype = table->archetype;
    uint8_t *bytes = memory_allocate(txn->world->os, sizeof(pawl_entity) + archetype->column_count +
                                                         archetype->stored_row_bytes);
    if (bytes == NULL) {
        return FAIL_MEMORY();
    }
    const pawl_status status = hash_rows(txn, table, bytes, hash);
    memory_release(txn->world->os, bytes);
    return status;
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
    pawl_txn *txn = NULL;
    pawl_status status = db_begin_reader(db, &reader, &txn);
    for (uint32_t i = 0; status == PAWL_OK && i < db->world.schema.archetype_count; i++) {
        status = hash_archetype(txn, &db->world.storage.tables[i], hash);
    }
    if (txn != NULL) {
        txn_end(txn);
    }
    db_release(db, &request);
    return status;
}
