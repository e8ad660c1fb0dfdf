/* The state hash: the sum, over all entities, of XXH3 of the id, the archetype's name and, for each
 * component in the order of their names, whether it is enabled and its fields in the order of
 * theirs. Text counts up to its terminator. Of a Transient component only the enabled state counts.
 */
#include "db/txn/rows.h"

#include <xxhash.h>

static size_t describe_row(const pawl_txn *txn, const row_ref *ref, uint8_t *bytes) {
    const schema_archetype *archetype = ref->table->archetype;
    uint8_t *at = bytes;
    memcpy(at, &ref->entity, sizeof ref->entity);
    at += sizeof ref->entity;
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        const schema_component *component = archetype->columns[column].component;
        const uint8_t *value = row_value(txn, ref, column);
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
    return (size_t)(at - bytes);
}

static pawl_status hash_table(pawl_txn *txn, const db_table *table, uint64_t *hash) {
    const schema_archetype *archetype = table->archetype;
    const uint64_t seed = XXH3_64bits(archetype->name, strlen(archetype->name));
    uint8_t *bytes = memory_allocate(txn->db->os, sizeof(pawl_entity) + archetype->column_count +
                                                      archetype->stored_row_bytes);
    if (bytes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t number = 0; number < table_block_count(table) && !txn->lost_a_page; number++) {
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            row_ref ref;
            if (row_locate_in(txn, table_block(table, number), row, &ref)) {
                *hash += XXH3_64bits_withSeed(bytes, describe_row(txn, &ref, bytes), seed);
            }
        }
    }
    memory_release(txn->db->os, bytes);
    return txn_unless_lost(txn, PAWL_OK);
}

pawl_status pawl_db_hash(pawl_db *db, uint64_t *hash) {
    REQUIRE(db);
    REQUIRE(hash);
    PAWL_TRY(access_check_not_ticking(&db->access));
    access_grant reader = {.name = "the state hash"};
    access_clear(&reader.implied, &db->schema);
    access_add_all(&reader.implied, false);
    access_request request = {.wanted = &reader.implied};
    db_lock(db);
    access_acquire(&db->access, &request);
    db_unlock(db);

    *hash = 0;
    pawl_txn *txn = NULL;
    pawl_status status =
        txn_begin(db, TXN_ENGINE, &reader, &(pawl_txn_options){.read_only = true}, &txn);
    for (uint32_t i = 0; status == PAWL_OK && i < db->schema.archetype_count; i++) {
        status = hash_table(txn, &db->tables[i], hash);
    }
    if (txn != NULL) {
        txn_end(txn);
    }
    db_lock(db);
    access_release(&db->access, &request);
    db_unlock(db);
    return status;
}
