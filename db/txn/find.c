/* Finds one entity by its key in an index. */
#include "db/schema/key_range.h"
#include "db/schema/key_text.h"
#include "db/txn/seek.h"
#include "os/base/deferred_error.h"

/* Writes the scalar's key and returns `key`, or returns null if the field can hold no such
 * value. */
static const uint64_t *key_to_find(const schema_field *field, pawl_scalar scalar, uint64_t *key) {
    if (field->type == PAWL_TEXT) {
        const size_t most = field->key_words * sizeof *key;
        folded_text folded;
        const char *text = scalar.as.text;
        if (UNLIKELY(field->is_caseless)) {
            (void)text_fold(text, strlen(text), &folded);
            text = folded.text;
        }
        key_of_text(text, most, key_words(field), key);
        return strnlen(text, most + 1) <= most ? key : NULL;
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
    PAWL_TRY(schema_find_field(&txn->world->schema, name_of(name), &component, &field));
    if (field->flags == 0) {
        return FAIL(PAWL_INVALID,
                    "field \"%s\" has no index of its own; add PAWL_INDEXED, or use a query", name);
    }
    txn->last_index = storage_index(&txn->world->storage, field);
    return PAWL_OK;
}

/* Notes the search of an index on a component that has no snapshots. */
OUT_OF_LINE static pawl_status admit_live(pawl_txn *txn, const schema_component *component) {
    const db_storage *storage = &txn->world->storage;
    reads_note_live(txn);
    txn->reads.is_kept |= txn->role == TXN_SYSTEM && component->storage == PAWL_COMMIT_ONLY;

    for (uint32_t i = 0; txn->reads.is_kept && component->storage == PAWL_COMMIT_ONLY &&
                         i < storage->schema->archetype_count;
         i++) {
        const uint32_t column = storage->tables[i].column_of[component->number];
        if (column != NO_COLUMN) {
            PAWL_TRY(reads_admit_table(txn, &storage->tables[i], column));
        }
    }
    return PAWL_OK;
}

static pawl_status seek_first(pawl_txn *txn, const uint64_t *key, row_list *found) {
    static const read_terms nothing_else = {0};
    const schema_component *component = txn->last_index->component;
    if (is_single(component) && is_stored(component)) {
        PAWL_TRY(admit_live(txn, component));
    }
    index_seek seek;
    seek_open(&seek, txn->last_index);
    seek_only(&seek, key);
    seek.noted = txn->reads.is_kept && reads_depend_on(txn, component) ? &nothing_else : NULL;
    return seek_collect(txn, &seek, 1, found);
}

typedef struct miss {
    char index_name[2 * NAME_BYTES];
    pawl_type type;
    pawl_scalar scalar;
    char text[EXAMINED_TEXT_BYTES]; /* the scalar's, if it is text */
} miss;
_Static_assert(sizeof(miss) <= ERROR_FACTS_BYTES, "a miss can be deferred");

static void describe_miss(const void *facts) {
    miss missed;
    memcpy(&missed, facts, sizeof missed);
    if (missed.type == PAWL_TEXT) {
        missed.scalar.as.text = missed.text;
    }
    error_set("no entity has the value %s in \"%s\"", scalar_text(missed.type, missed.scalar).text,
              missed.index_name);
}

static pawl_status explain_miss(const db_index *index, pawl_scalar scalar) {
    miss missed;
    memcpy(missed.index_name, index->name, sizeof missed.index_name);
    missed.type = index->field->type;
    missed.scalar = scalar;
    if (missed.type == PAWL_TEXT) {
        memcpy(missed.text, scalar.as.text, strnlen(scalar.as.text, sizeof missed.text - 1) + 1);
    }
    error_defer(describe_miss, &missed, sizeof missed);
    return PAWL_NOT_FOUND;
}

static pawl_status find(pawl_txn *txn, const char *name, pawl_scalar scalar, pawl_entity *entity) {
    PAWL_TRY(find_index(txn, name));
    const schema_component *component = txn->last_index->component;
    const schema_field *field = txn->last_index->field;
    PAWL_TRY(scalar_check(component, field, &scalar));
    PAWL_TRY(txn_check_access(txn, component, false));
    uint64_t words[BTREE_MAX_KEY_WORDS];
    const uint64_t *key = key_to_find(field, scalar, words);
    const bool locks = txn_needs_lock(txn, component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, false));
    }
    row_list found;
    row_list_open(&found, txn->world->os);
    const pawl_status status = key != NULL ? seek_first(txn, key, &found) : PAWL_OK;
    if (locks) {
        mutex_unlock(&txn->world->lock);
    }
    if (status == PAWL_OK && found.count > 0) {
        *entity = found.refs[0].entity;
    }
    row_list_close(&found);
    PAWL_TRY(status);
    return entity->id != 0 ? PAWL_OK : explain_miss(txn->last_index, scalar);
}

pawl_status pawl_txn_find(pawl_txn *txn, const char *field, pawl_scalar key, pawl_entity *entity) {
    REQUIRE(entity);
    entity->id = 0;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, find(txn, field, key, entity));
}
