/* Checks the unique keys and cascading links of a commit. */
#include "db/commit/steps.h"
#include "db/schema/key_text.h"
#include "db/txn/seek.h"

#include <inttypes.h>

/* Gives an entity other than `besides` that has the key once the commit is in, or else null. */
static pawl_status find_holder(pawl_txn *txn, const db_index *index, const uint64_t *key,
                               pawl_entity besides, pawl_entity *holder) {
    enum { BATCH = 4 };
    index_seek seek;
    seek_open(&seek, index);
    memcpy(seek.low, key, index->words * sizeof *key);
    memcpy(seek.high, key, index->words * sizeof *key);
    uint64_t entries[BATCH * BTREE_MAX_ENTRY_WORDS];
    for (size_t count = BATCH; count == BATCH;) {
        count = btree_scan(index->tree.present, seek.low, seek.high, false, entries, BATCH);
        for (size_t i = 0; i < count; i++) {
            const uint64_t *entry = &entries[i * (index->words + 1)];
            bool is_seen = false;
            if (entry[index->words] != besides.id) {
                PAWL_TRY(seek_verify(txn, index, entry, &is_seen));
            }
            if (is_seen) {
                holder->id = entry[index->words];
                return PAWL_OK;
            }
            seek_pass(&seek, entry);
        }
    }
    holder->id = 0;
    return PAWL_OK;
}

typedef struct constraints {
    pawl_txn *txn;
    db_sealer *sealer;
    uint64_t began;
} constraints;

static pawl_status explain_duplicate(const db_index *index, const uint64_t *key, pawl_entity entity,
                                     pawl_entity holder, bool is_queued) {
    return FAIL(PAWL_DUPLICATE,
                "unique field \"%s\": entity %" PRIu64
                " would have the value %s, which entity %" PRIu64 " has%s",
                index->name, entity.id, key_text(index->field, key).text, holder.id,
                is_queued ? ", whose spawn is queued" : "");
}

/* Fails if a queued spawn has reserved the key, unless the entity is to be destroyed first. The
 * fence's own commit is what the key is reserved for. */
static pawl_status check_not_reserved(const constraints *check, const db_index *index,
                                      const uint64_t *entry) {
    db_sealer *sealer = check->sealer;
    if (sealer->commands.size == 0 || check->txn->role == TXN_ENGINE) {
        return PAWL_OK;
    }
    PAWL_TRY(sealer_index_commands(sealer));
    const pawl_entity entity = {entry[index->words]};
    const pawl_entity holder = command_index_holder(&sealer->queued, index->field, entry);
    return holder.id == 0 || command_index_destroys(&sealer->queued, entity)
               ? PAWL_OK
               : explain_duplicate(index, entry, entity, holder, true);
}

/* Checks the keys of the commit's own queued spawns again. Its other units, its own later writes or
 * its side-transactions may have taken them. */
static pawl_status check_queued_keys(const constraints *check, size_t offset) {
    db_sealer *sealer = check->sealer;
    PAWL_TRY(sealer_index_commands(sealer));
    for (command next; offset < sealer->commands.size; offset += next.bytes) {
        next = command_at(&sealer->world->schema, &sealer->commands, offset);
        key_walk walk;
        for (key_walk_open(&walk, &next, PAWL_UNIQUE); key_walk_next(&walk);) {
            const db_index *index = storage_index(&sealer->world->storage, walk.field);
            pawl_entity holder = command_index_holder(&sealer->queued, walk.field, walk.key);
            if (holder.id != next.entities[0].id) {
                return explain_duplicate(index, walk.key, next.entities[0], holder, true);
            }
            PAWL_TRY(find_holder(check->txn, index, walk.key, holder, &holder));
            if (holder.id != 0 && !command_index_destroys(&sealer->queued, holder)) {
                return explain_duplicate(index, walk.key, next.entities[0], holder, false);
            }
        }
    }
    return PAWL_OK;
}

/* Fails unless a cascading link names an entity that is alive, or that the fence is certain to
 * spawn. */
static pawl_status check_link(const constraints *check, const db_index *index,
                              const uint64_t *entry) {
    pawl_txn *txn = check->txn;
    const uint64_t began = check->began;
    const pawl_entity target = {entry[0]};
    row_ref ref;
    if (row_locate(txn, target, &ref)) {
        return PAWL_OK;
    }
    PAWL_TRY(sealer_index_commands(check->sealer));
    if (command_index_spawns(&check->sealer->queued, target)) {
        return PAWL_OK;
    }
    const bool lost = row_locate_committed(&txn->world->storage, target, began, &ref) &&
                      !row_locate_committed(&txn->world->storage, target, txn->snapshot, &ref);
    return FAIL(lost ? PAWL_CONFLICT : PAWL_NOT_FOUND,
                "cascading link \"%s\" of entity %" PRIu64 " names entity %" PRIu64 ", which %s",
                index->name, entry[1], target.id,
                lost ? "another commit destroyed; run the transaction again" : "is not alive");
}

static pawl_status check_entry(const constraints *check, const index_change *change) {
    pawl_txn *txn = check->txn;
    const db_index *index = &txn->world->storage.indexes[change->index];
    if (key_has_null_link(index->field, change->entry)) {
        return PAWL_OK;
    }
    if ((index->field->flags & PAWL_UNIQUE) != 0) {
        const pawl_entity entity = {change->entry[index->words]};
        pawl_entity holder;
        PAWL_TRY(find_holder(txn, index, change->entry, entity, &holder));
        if (holder.id != 0) {
            return explain_duplicate(index, change->entry, entity, holder, false);
        }
        PAWL_TRY(check_not_reserved(check, index, change->entry));
    }
    return (index->field->flags & PAWL_CASCADE) != 0 ? check_link(check, index, change->entry)
                                                     : PAWL_OK;
}

/* PAWL_CONFLICT if a cascading link still names a destroyed entity. The destroy cascaded to
 * every such link in its snapshot, so one that is left was committed later. */
static pawl_status check_no_holders(pawl_txn *txn, pawl_entity destroyed) {
    const db_world *world = txn->world;
    for (uint32_t i = 0; i < world->schema.index_count; i++) {
        const db_index *index = &world->storage.indexes[i];
        pawl_entity holder = {0};
        if ((index->field->flags & PAWL_CASCADE) != 0) {
            PAWL_TRY(find_holder(txn, index, &destroyed.id, destroyed, &holder));
        }
        if (holder.id != 0) {
            return FAIL(PAWL_CONFLICT,
                        "another commit linked to entity %" PRIu64 " through \"%s\"; run the "
                        "transaction again",
                        destroyed.id, index->name);
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_check_constraints(db_committer *committer, pawl_txn *txn,
                                                 size_t own_commands, uint64_t began) {
    ASSERT_LOCKED(&txn->world->lock);
    const db_world *world = txn->world;
    const constraints check = {txn, &committer->sealer, began};

    size_t offset = 0;
    for (const index_change *change = NULL;
         (change = commit_next_index_change(committer, &offset)) != NULL;) {
        PAWL_TRY(check_entry(&check, change));
    }
    if (own_commands < committer->sealer.commands.size) {
        PAWL_TRY(check_queued_keys(&check, own_commands));
    }
    for (size_t i = 0;
         world->storage.has_cascade && began != txn->snapshot && i < txn->writes.count; i++) {
        if (txn->writes.rows[i]->destroyed && !txn->writes.rows[i]->is_side) {
            PAWL_TRY(check_no_holders(txn, txn->writes.rows[i]->entity));
        }
    }
    return PAWL_OK;
}
