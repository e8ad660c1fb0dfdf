/* A commit's work on the indexes. New entries go in before the commit is certain: readers check
 * each entry against its row, so one too many does no harm. */
#include "db/commit/commit.h"
#include "db/tick/commands.h"
#include "db/txn/seek.h"

#include <inttypes.h>

/* An entry of db->index_changes. */
typedef struct index_change {
    uint32_t index;
    uint32_t references;
    uint64_t was_added; /* dropped if the commit fails; the others if it succeeds */
    uint64_t entry[];
} index_change;

static size_t change_bytes(const db_index *index) {
    return sizeof(index_change) + (index->words + 1) * sizeof(uint64_t);
}

static pawl_status note_change(pawl_db *db, const db_index *index, const uint64_t *entry,
                               uint32_t references, bool adding) {
    index_change *change =
        (index_change *)buffer_extend(db->os, &db->index_changes, change_bytes(index));
    if (change == NULL) {
        return PAWL_NO_MEMORY;
    }
    *change = (index_change){index->field->index, references, adding};
    memcpy(change->entry, entry, (index->words + 1) * sizeof *entry);
    const pawl_status status = adding ? btree_add(index->tree, entry, references) : PAWL_OK;
    if (status != PAWL_OK) {
        db->index_changes.size -= change_bytes(index);
    }
    return status;
}

static const index_change *next_change(const pawl_db *db, size_t *offset) {
    if (*offset == db->index_changes.size) {
        return NULL;
    }
    const index_change *change = (const index_change *)(db->index_changes.data + *offset);
    *offset += change_bytes(&db->indexes[change->index]);
    return change;
}

static pawl_status drop_later(pawl_db *db, const db_index *index, const row_ref *ref,
                              uint32_t column, const uint64_t *entry, uint64_t tsn) {
    const bool live = is_single(index->component);
    const size_t entry_bytes = live ? 0 : (index->words + 1) * sizeof *entry;
    row_version *added =
        versions_add(&db->versions, live ? VERSION_DROP_LIVE : VERSION_DROP_KEY, tsn,
                     &ref->block->pages[column], ref->row, sizeof(index_drop) + entry_bytes);
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    index_drop *drop = (index_drop *)added->data;
    drop->index = index->field->index;
    memcpy(drop->entry, entry, entry_bytes);
    return PAWL_OK;
}

static pawl_status update_index(pawl_txn *txn, const db_index *index, const row_ref *ref,
                                uint32_t column, uint64_t tsn) {
    pawl_db *db = txn->db;
    const bool destroyed = ref->staged->destroyed;
    const bool was = row_was_enabled(ref, column);
    const bool is = !destroyed && row_is_enabled(ref, column);
    uint64_t new_entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, row_value(txn, ref, column), ref->entity, new_entry);
    if (ref->block == NULL) {
        return is ? note_change(db, index, new_entry, 1, true) : PAWL_OK;
    }
    uint64_t old_entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, committed_value(txn, ref->block, column, ref->row), ref->entity, old_entry);
    PAWL_TRY(txn_unless_lost(txn, PAWL_OK));
    bool rekeyed = !destroyed && key_compare(old_entry, new_entry, index->words) != 0;
    if (rekeyed && is_single(index->component)) {
        /* Every snapshot sees the new value, so the entry moves with all its references. */
        const uint32_t references = btree_references(index->tree, old_entry);
        PAWL_TRY(note_change(db, index, new_entry, references, true));
        PAWL_TRY(note_change(db, index, old_entry, references, false));
        rekeyed = false;
    }
    if (is && (!was || rekeyed)) {
        PAWL_TRY(note_change(db, index, new_entry, 1, true));
    }
    return was && (!is || rekeyed) ? drop_later(db, index, ref, column, old_entry, tsn) : PAWL_OK;
}

OUT_OF_LINE pawl_status commit_index_row(pawl_txn *txn, const row_ref *ref, uint64_t tsn) {
    const schema_archetype *archetype = ref->table->archetype;
    uint64_t columns = archetype->indexed_columns;
    columns &= ref->staged->destroyed ? UINT64_MAX : staged_changed_columns(ref->staged);
    while (columns != 0) {
        const uint32_t column = take_bit(&columns);
        const schema_component *component = archetype->columns[column].component;
        for (uint32_t i = 0; i < component->index_count; i++) {
            PAWL_TRY(
                update_index(txn, &txn->db->indexes[component->first_index + i], ref, column, tsn));
        }
    }
    return PAWL_OK;
}

/* An entity other than `besides` that has the key once the commit is in, or null. */
static pawl_entity find_holder(pawl_txn *txn, const db_index *index, const uint64_t *key,
                               pawl_entity besides) {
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
            row_ref ref;
            if (entry[index->words] != besides.id && seek_verify(txn, index, entry, &ref)) {
                return ref.entity;
            }
            seek_pass(&seek, entry);
        }
    }
    return (pawl_entity){0};
}

typedef struct constraints {
    pawl_txn *txn;
    const queued_commands *commands;
    uint64_t began;
    hash_map queued_spawns; /* filled when a link first needs it */
} constraints;

static pawl_status list_queued_spawns(constraints *check) {
    const pawl_db *db = check->txn->db;
    for (size_t i = 0; check->commands != NULL && i < check->commands->part_count; i++) {
        PAWL_TRY(commands_list_spawns(db, &check->commands->parts[i], &check->queued_spawns));
    }
    return commands_list_spawns(db, &db->commands, &check->queued_spawns);
}

/* A link may also name an entity that the fence is certain to spawn. */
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
    const bool lost = row_locate_committed(txn->db, target, began, &ref) &&
                      !row_locate_committed(txn->db, target, txn->snapshot, &ref);
    return FAIL(lost ? PAWL_CONFLICT : PAWL_NOT_FOUND,
                "cascading link \"%s\" of entity %" PRIu64 " names entity %" PRIu64 ", which %s",
                index->name, entry[1], target.id,
                lost ? "another commit destroyed; run the transaction again" : "is not alive");
}

static pawl_status check_entry(constraints *check, const index_change *change) {
    pawl_txn *txn = check->txn;
    const db_index *index = &txn->db->indexes[change->index];
    if (index->field->type == PAWL_LINK && change->entry[0] == 0) {
        return PAWL_OK;
    }
    if ((index->field->flags & PAWL_UNIQUE) != 0) {
        const pawl_entity entity = {change->entry[index->words]};
        const pawl_entity holder = find_holder(txn, index, change->entry, entity);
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

/* The destroy took the holders in its snapshot with it. Any that is left came later. */
static pawl_status check_no_holders(pawl_txn *txn, pawl_entity destroyed) {
    const pawl_db *db = txn->db;
    for (uint32_t i = 0; i < db->schema.index_count; i++) {
        const db_index *index = &db->indexes[i];
        if ((index->field->flags & PAWL_CASCADE) != 0 &&
            find_holder(txn, index, &destroyed.id, destroyed).id != 0) {
            return FAIL(PAWL_CONFLICT,
                        "another commit linked to entity %" PRIu64 " through \"%s\"; run the "
                        "transaction again",
                        destroyed.id, index->name);
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_check_constraints(pawl_txn *txn, const queued_commands *commands,
                                                 uint64_t began) {
    const pawl_db *db = txn->db;
    constraints check = {txn, commands, began, {0}};
    pawl_status status = PAWL_OK;
    size_t offset = 0;
    for (const index_change *change = NULL;
         status == PAWL_OK && (change = next_change(db, &offset)) != NULL;) {
        status = check_entry(&check, change);
    }
    hash_map_release(&check.queued_spawns, db->os);
    PAWL_TRY(status);
    for (size_t i = 0; db->has_cascade && began != txn->snapshot && i < txn->writes.count; i++) {
        if (txn->writes.rows[i]->destroyed) {
            PAWL_TRY(check_no_holders(txn, txn->writes.rows[i]->entity));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE void commit_finish_indexes(pawl_db *db, bool committed) {
    size_t offset = 0;
    for (const index_change *change = NULL; (change = next_change(db, &offset)) != NULL;) {
        if ((change->was_added != 0) != committed) {
            btree_drop(db->indexes[change->index].tree, change->entry, change->references);
        }
    }
    buffer_empty(db->os, &db->index_changes);
}
