/* A draft is a new store that is being filled. Its head is invalid until draft_finish, so
 * nothing can load it half written. */
#ifndef PAWL_RECOVERY_MIGRATE_DRAFT_H
#define PAWL_RECOVERY_MIGRATE_DRAFT_H

#include "db/heap/heap.h"
#include "db/schema/schema.h"
#include "recovery/store/piece_cache.h"

typedef struct draft {
    store *store;
    piece_cache cache;
    bool is_unclosed; /* its world has crashed, and the next open must still say so */
    bool is_in_place;
    store_head head;                   /* to come */
    uint32_t heap_slots[HEAP_CLASSES]; /* that are taken */
} draft;

/* Creates the store `name` in the folder, as store_create does. `opened` must be zeroed apart
 * from `is_unclosed`. The caller closes it even after a failure. */
pawl_status draft_open(draft *opened, const folder *directory, const char *name, store_head head,
                       const byte_buffer *schema_bytes);
/* Begins a database in a folder that holds none: an unfinished log, and a draft of its store.
 * The database gets its own identity, so its files cannot be mixed with those of another. */
pawl_status draft_open_database(draft *opened, const folder *directory, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes);
/* Opens the folder's own store, whose head is `head`, to give it a new schema and the rows of new
 * singletons. Nothing is written before draft_finish, whose first commit has it all. */
pawl_status draft_open_in_place(draft *opened, const folder *directory, const store_head *head,
                                const db_schema *schema, const byte_buffer *schema_bytes);

void draft_close(draft *closed);

/* Writes bytes of a stream. Each byte may be written only once, because trailing zeroes are
 * skipped. */
pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                      size_t size);
/* Writes the contents of a value's unbounded fields to the heap, and gives it stored handles in
 * place of its pointers. */
pawl_status draft_put_contents(draft *into, const schema_component *component, pawl_entity entity,
                               uint8_t *value);

typedef struct draft_row {
    uint64_t slot;
    pawl_entity entity;
    uint64_t enabled;
    const uint8_t *values; /* of all columns, with stored handles; null for zeroes */
} draft_row;

pawl_status draft_put_row(draft *into, const schema_archetype *archetype, const draft_row *row);

/* The row of a new singleton, in a world whose archetypes of that number have used
 * `last_sequence`. */
static inline draft_row singleton_row(const schema_archetype *archetype, uint64_t last_sequence,
                                      const uint8_t *value) {
    return (draft_row){.entity = id_make(archetype->number, LANE_TRANSACTIONS,
                                         min_u64(last_sequence, ID_MAX_SEQUENCE - 1) + 1),
                       .enabled = 1,
                       .values = value};
}

/* Makes all that was written durable, and only then gives the store a head that is valid. */
pawl_status draft_finish(draft *into);

#endif
