/* A commit's work on the contents of unbounded fields. New contents stay in the slot of the old
 * ones if they suit its class, so that the log needs only what differs. */
#include "db/txn/contents.h"

#include "db/commit/steps.h"

/* An element of the committer's `content_changes`. */
typedef struct content_change {
    uint8_t *member; /* in the staged value */
    staged_contents *staged;
    heap_blob *blob;           /* for the heap, with a reference of its own */
    const heap_blob *replaced; /* in the same slot, or null if the slot is new */
    uint32_t size;
    uint32_t replaced_size;
    bool is_keyed;
} content_change;

/* A blob that has grown may have much room to spare. */
static heap_blob *blob_to_keep(const os_table *os, heap_blob *own, size_t size) {
    heap_blob *tight =
        own->capacity > size + size / 8 + BLOB_ALIGNMENT ? blob_create(os, size) : NULL;
    if (tight == NULL) {
        atomic_fetch_add_explicit(&own->references, 1, memory_order_relaxed);
        return own;
    }
    memcpy(tight->bytes, own->bytes, size + 1);
    return tight;
}

/* Old snapshots cannot read back what the store is about to lose, so it comes into memory. */
static pawl_status bring_back(db_storage *storage, uint64_t place, size_t size,
                              const heap_blob **found) {
    heap_blob *blob = blob_create(storage->os, size);
    const pawl_status status =
        blob != NULL ? heap_read_back(storage, place, blob->bytes, size) : FAIL_MEMORY();
    if (status != PAWL_OK) {
        blob_release(storage->os, blob);
        return status;
    }
    blob->stored_at = 0;
    heap_push(&storage->heap, place, blob);
    *found = blob;
    return PAWL_OK;
}

/* The edition of a new slot comes from the commit, so that no handle soon comes again. */
static pawl_status choose_place(db_storage *storage, value_handle old, content_change *change,
                                uint64_t tsn, uint64_t *place) {
    const uint32_t size_class = heap_class_for(change->size);
    if (old.count > 0 && place_class(old.place) == size_class) {
        change->replaced = heap_find(&storage->heap, old.place);
        if (change->replaced == NULL &&
            (change->staged->changed_from > 0 || change->staged->changed_to < change->size)) {
            PAWL_TRY(bring_back(storage, old.place, change->replaced_size, &change->replaced));
        }
    }
    uint32_t slot = place_slot(old.place);
    if (change->replaced == NULL) {
        PAWL_TRY(heap_take_slot(&storage->heap, size_class, &slot));
    }
    *place =
        place_make(size_class, slot, change->replaced != NULL ? place_edition(old.place) + 1 : tsn);
    return PAWL_OK;
}

static pawl_status add_change(db_committer *committer, content_change change, value_handle old,
                              uint64_t tsn, const content_change **added) {
    db_storage *storage = &committer->world->storage;
    byte_buffer *changes = &committer->content_changes;
    const value_handle own = handle_at(change.member);
    uint64_t place = 0;
    change.staged = blob_of(own.pointer)->staged;
    PAWL_TRY(MEMORY_RESERVE(storage->os, changes->data, changes->capacity,
                            changes->size + sizeof change));
    PAWL_TRY(choose_place(storage, old, &change, tsn, &place));
    change.staged->stored = (value_handle){
        .place = place, .count = own.count, .owner = own.owner & ~(uint32_t)HANDLE_KIND_MASK};
    change.blob = blob_to_keep(storage->os, change.staged->blob, change.size);
    *added = memcpy(changes->data + changes->size, &change, sizeof change);
    changes->size += sizeof change;
    return PAWL_OK;
}

static pawl_status prepare_field(db_committer *committer, pawl_txn *txn, const staged_row *row,
                                 uint32_t column, const schema_field *field, uint64_t tsn,
                                 size_t *log_bytes) {
    db_world *world = txn->world;
    uint8_t *value = row->destroyed ? NULL : staged_value(row, column);
    const value_handle own = value != NULL ? handle_at(value + field->offset) : (value_handle){0};
    value_handle old = {0};
    if (own.count > 0 && handle_kind_of(own) == HANDLE_STORED) {
        return PAWL_OK;
    }
    if (!row->spawned && !row->revives) {
        const uint8_t *committed = NULL;
        PAWL_TRY(unstaged_value(txn, row->block, column, row->row, &committed));
        old = handle_at(committed + field->offset);
    }
    const uint32_t old_size = old.count * field->element_size;
    const content_change *change = NULL;
    if (own.count > 0) {
        PAWL_TRY(add_change(committer,
                            (content_change){.member = value + field->offset,
                                             .size = own.count * field->element_size,
                                             .replaced_size = old_size,
                                             .is_keyed = field->is_keyed},
                            old, tsn, &change));
        *log_bytes +=
            3 * sizeof(record_header) +
            (change->replaced != NULL ? change->staged->changed_to - change->staged->changed_from
                                      : change->size);
    }
    if (old.count == 0) {
        return PAWL_OK;
    }
    row_version *added = versions_add(&world->mvcc.versions, VERSION_DROP_CONTENTS, tsn,
                                      &row->block->identity, row->row, sizeof(contents_drop));
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    const heap_blob *resident = heap_find(&world->storage.heap, old.place);
    *(contents_drop *)added->data =
        (contents_drop){resident != NULL ? blob_weight(resident) : 0, old.place, old_size,
                        change != NULL && change->replaced != NULL ? change->blob : NULL};
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_prepare_contents(db_committer *committer, pawl_txn *txn,
                                                uint64_t tsn, size_t *log_bytes) {
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        const schema_archetype *archetype = row->table->archetype;
        uint64_t columns = archetype->unbounded_columns &
                           (row->spawned || row->destroyed ? UINT64_MAX : row->written);
        while (columns != 0 && !(row->spawned && row->destroyed)) {
            const uint32_t column = take_bit(&columns);
            const schema_component *component = archetype->columns[column].component;
            for (uint32_t k = 0; k < component->unbounded_count; k++) {
                PAWL_TRY(prepare_field(committer, txn, row, column, component->unbounded[k], tsn,
                                       log_bytes));
            }
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE void commit_store_handles(const schema_component *component, uint8_t *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        uint8_t *member = value + component->unbounded[i]->offset;
        const value_handle handle = handle_at(member);
        if (handle_kind_of(handle) == HANDLE_POINTER) {
            handle_put(member, blob_of(handle.pointer)->staged->stored);
        }
    }
}

/* Stretches that differ are further apart than a header is long, so their records take no more room
 * than one of all the changed bytes. */
static uint8_t *put_records(const content_change *change, uint8_t *at) {
    const uint64_t place = change->staged->stored.place;
    const uint32_t stream = STREAM_HEAP + place_class(place);
    const uint8_t *bytes = change->blob->bytes;
    const size_t kept = change->replaced != NULL ? min_u64(change->size, change->replaced_size) : 0;
    const size_t end = min_u64(kept, change->staged->changed_to);
    for (size_t from = change->staged->changed_from, to = 0;
         from < end &&
         (from = bytes_find_difference(bytes, change->replaced->bytes, from, end)) < end;
         from = to) {
        to = bytes_find_agreement(bytes, change->replaced->bytes, from, end, sizeof(record_header));
        at = record_put(at, stream, place_offset(place) + from, to - from, 1, bytes + from);
    }
    if (change->size > kept) {
        return record_put(at, stream, place_offset(place) + kept, change->size - kept, 1,
                          bytes + kept);
    }
    return change->replaced_size > kept && place_class(place) == LARGE_CLASS
               ? record_begin(at, stream, place_offset(place) + kept,
                              (change->replaced_size - kept) | RECORD_OF_ZEROES)
               : at;
}

OUT_OF_LINE uint8_t *commit_apply_contents(db_committer *committer, uint8_t *at) {
    db_world *world = committer->world;
    const uint64_t stored_at = world->storage.pager.budget_bytes > 0
                                   ? STORED_AT_OPEN + wal_appended_bytes(world->log) + 1
                                   : NEVER_PAGED_OUT;
    const content_change *changes = (const content_change *)committer->content_changes.data;
    for (const content_change *change = changes;
         change < changes + committer->content_changes.size / sizeof *change; change++) {
        at = put_records(change, at);
        change->blob->stored_at = change->is_keyed ? NEVER_PAGED_OUT : stored_at;
        heap_push(&world->storage.heap, change->staged->stored.place, change->blob);
        handle_put(change->member, change->staged->stored);
    }
    buffer_clear(world->os, &committer->content_changes);
    return at;
}

void commit_undo_contents(db_committer *committer) {
    db_world *world = committer->world;
    const content_change *changes = (const content_change *)committer->content_changes.data;
    for (size_t i = 0; i < committer->content_changes.size / sizeof *changes; i++) {
        if (changes[i].replaced == NULL) {
            heap_free_slot(&world->storage.heap, changes[i].staged->stored.place);
        }
        blob_release(world->os, changes[i].blob);
    }
    buffer_clear(world->os, &committer->content_changes);
}
