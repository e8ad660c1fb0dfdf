/* A draft is a new store that is being filled. Its head is invalid until draft_finish, so
 * nothing can load it half written. */
#ifndef PAWL_RECOVERY_MIGRATE_DRAFT_H
#define PAWL_RECOVERY_MIGRATE_DRAFT_H

#include "recovery/store/piece_cache.h"

typedef struct draft {
    store *store;
    piece_cache cache;
    bool is_unclosed; /* its world has crashed, and the next open must still say so */
} draft;

/* Creates the store `name` in the folder, as store_create does. `opened` must be zeroed apart
 * from `is_unclosed`. The caller closes it even after a failure. */
pawl_status draft_open(draft *opened, const folder *directory, const char *name, store_head head,
                       const byte_buffer *schema_bytes);
/* Begins a database in a folder that holds none: an unfinished log, and a draft of its store.
 * The database gets its own identity, so its files cannot be mixed with those of another. */
pawl_status draft_open_database(draft *opened, const folder *directory, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes);
void draft_close(draft *closed);

/* Writes bytes of a stream. Each byte may be written only once, because trailing zeroes are
 * skipped. */
pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                      size_t size);
/* Makes all that was written durable, and only then gives the store a head that is valid. */
pawl_status draft_finish(draft *into);

#endif
