/* Checks the unique keys and cascading links of a commit. */
#include "db/commit/steps.h"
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
        count = btree_scan(index->tree, seek.low, seek.high, false, entries, BATCH);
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
    const queued_commands *commands; /* the commit's own, or null */
    const byte_buffer *earlier_commands;
    uint64_t began;
    hash_map queued_spawns; /* filled when a link first needs it */
} constraints;

static pawl_status list_queued_spawns(constraints *check) {
    const db_world *world = check->txn->world;
    for (size_t i = 0; check->commands != NULL && i < check->commands->part_count; i++) {
        PAWL_TRY(commands_list_spawns(world->os, &world->schema, &check->commands->parts[i],
                                      &check->queued_spawns));
    }
    return commands_list_spawns(world->os, &world->schema, check->earlier_commands,
                                &check->queued_spawns);
}

/* Fails unless a cascading link names an entity that is alive, or that the fence is certain to
 * spawn. */
static pawl_status check_link(constraints *check, const db_index *index, const uint64_t *entry) {
    pawl_txn *txn = check->txn;
    const uint64_t began = check->began;
    const pawl_entity target = {entry[0]};
    row_ref ref;
    if (row_locate(txn, target, &ref)) {
        return PAWL_OK;
    }
    if (check->queued_spawns.count == 0) {
        PAWL_TRY(list_queued_spawns(check));
    }
    if (hash_map_get(&check->queued_spawns, target.id) != 0) {
        return PAWL_OK;
    }
    const bool lost = row_locate_committed(&txn->world->storage, target, began, &ref) &&
                      !row_locate_committed(&txn->world->storage, target, txn->snapshot, &ref);
    return FAIL(lost ? PAWL_CONFLICT : PAWL_NOT_FOUND,
                "cascading link \"%s\" of entity %" PRIu64 " names entity %" PRIu64 ", which %s",
                index->name, entry[1], target.id,
                lost ? "another commit destroyed; run the transaction again" : "is not alive");
}

static pawl_status check_entry(constraints *check, const index_change *change) {
    pawl_txn *txn = check->txn;
    const db_index *index = &txn->world->storage.indexes[change->index];
    if (index->field->type == PAWL_LINK && change->entry[0] == 0) {
        return PAWL_OK;
    }
    if ((index->field->flags & PAWL_UNIQUE) != 0) {
        const pawl_entity entity = {change->entry[index->words]};
        pawl_entity holder;
        PAWL_TRY(find_holder(txn, index, change->entry, entity, &holder));
        if (holder.id != 0) {
            return FAIL(PAWL_DUPLICATE,
                        "unique field \"%s\": entity %" PRIu64 " would have the value that entity "
                        "%" PRIu64 " has",
                        index->name, entity.id, holder.id);
        }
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

OUT_OF_LINE pawl_status commit_check_constraints(const db_committer *committer, pawl_txn *txn,
                                                 const queued_commands *commands, uint64_t began) {
    ASSERT_LOCKED(&txn->world->lock);
    const db_world *world = txn->world;
    constraints check = {txn, commands, &committer->sealer.commands, began, {0}};
    pawl_status status = PAWL_OK;
    size_t offset = 0;
    for (const index_change *change = NULL;
         status == PAWL_OK && (change = commit_next_index_change(committer, &offset)) != NULL;) {
        status = check_entry(&check, change);
    }
    hash_map_release(&check.queued_spawns, world->os);
    PAWL_TRY(status);
    for (size_t i = 0;
         world->storage.has_cascade && began != txn->snapshot && i < txn->writes.count; i++) {
        if (txn->writes.rows[i]->destroyed) {
            PAWL_TRY(check_no_holders(txn, txn->writes.rows[i]->entity));
        }
    }
    return PAWL_OK;
}
