/* A store that is being filled, and that nothing reads before it is whole. */
#ifndef PAWL_RECOVERY_MIGRATE_DRAFT_H
#define PAWL_RECOVERY_MIGRATE_DRAFT_H

#include "recovery/store/piece_cache.h"

typedef struct draft {
    store *store;
    piece_cache cache;
    bool is_unclosed; /* its world has crashed, and the next open must still say so */
} draft;

/* As store_create. The caller closes it in any case. */
pawl_status draft_open(draft *opened, const folder *in, const char *name, store_head head,
                       const byte_buffer *schema_bytes);
/* The same in a folder that holds no database, beside a log that lacks its name. The database gets
 * its own identity, so its files cannot be mixed with another's. */
pawl_status draft_open_database(draft *opened, const folder *in, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes);
void draft_close(draft *closed);

/* Once for each place. */
pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                      size_t size);
/* Makes all that was written durable, and only then gives the store a head that is valid. */
pawl_status draft_finish(draft *into);

#endif
