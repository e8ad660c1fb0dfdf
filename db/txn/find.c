/* Finds one entity by its key in an index. */
#include "db/schema/key_range.h"
#include "db/txn/seek.h"

/* Writes the scalar's key and returns `key`, or returns null if the field can hold no such
 * value. */
static const uint64_t *key_to_find(const schema_field *field, pawl_scalar scalar, uint64_t *key) {
    if (field->type == PAWL_TEXT) {
        key_of_text(scalar.as.text, field->size, key_words(field), key);
        return key;
    }
    const key_range keys = key_range_of(field, PAWL_EQ, scalar);
    key[0] = keys.low;
    return keys.low == keys.high ? key : NULL;
}

static pawl_status find_index(pawl_txn *txn, const char *name) {
    if (txn->last_index != NULL && name != NULL && strcmp(txn->last_index->name, name) == 0) {
        return PAWL_OK;
    }
    const schema_component *component = NULL;
    const schema_field *field = NULL;
    PAWL_TRY(schema_find_field(&txn->world->schema, name, &component, &field));
    if (field->flags == 0) {
        return FAIL(PAWL_INVALID, "field \"%s\" has no index; add PAWL_INDEXED, or use a query",
                    name);
    }
    txn->last_index = storage_index(&txn->world->storage, field);
    return PAWL_OK;
}

static pawl_status find(pawl_txn *txn, const char *name, pawl_scalar scalar, pawl_entity *entity) {
    PAWL_TRY(find_index(txn, name));
    const schema_component *component = txn->last_index->component;
    const schema_field *field = txn->last_index->field;
    PAWL_TRY(scalar_check(component, field, scalar));
    PAWL_TRY(txn_check_access(txn, component, false));
    uint64_t words[BTREE_MAX_KEY_WORDS];
    const uint64_t *key = key_to_find(field, scalar, words);
    const bool locks = txn_needs_lock(txn, component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, false));
    }
    row_list found;
    row_list_open(&found, txn->world->os);
    const pawl_status status =
        key != NULL ? seek_equal(txn, txn->last_index, key, 1, &found) : PAWL_OK;
    if (locks) {
        mutex_unlock(&txn->world->lock);
    }
    if (status == PAWL_OK && found.count > 0) {
        *entity = found.refs[0].entity;
    }
    row_list_close(&found);
    PAWL_TRY(status);
    return entity->id != 0 ? PAWL_OK
                           : FAIL(PAWL_NOT_FOUND, "no entity has that value in \"%s\"", name);
}

pawl_status pawl_txn_find(pawl_txn *txn, const char *field, pawl_scalar key, pawl_entity *entity) {
    REQUIRE(entity);
    entity->id = 0;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, find(txn, field, key, entity));
}
