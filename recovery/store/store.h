/* Writes the store through LMDB. Loading does not come here, and so never maps a damaged file.
 *
 * Readers in other processes never touch LMDB's locks, so none can hold a writer up. A reader marks
 * data.mdb with the number of the commit that it reads, and then sees that this is still the last.
 * Before each commit the writer looks for marks, and keeps a snapshot open on their behalf. A
 * reader that loses its snapshot all the same finds that out by the checksums. */
#ifndef PAWL_RECOVERY_STORE_STORE_H
#define PAWL_RECOVERY_STORE_STORE_H

#include "recovery/store/folder.h"
#include "recovery/store/pieces.h"

/* One thread at a time may write it. */
typedef struct store store;

/* Opens data.mdb, which must have been checked and found to have this head. After this and the
 * next, the caller closes the store in any case. */
pawl_status store_open(const os_table *os, const char *folder_name, const store_head *head,
                       store **opened);

/* Makes the file `name` with nothing but the schema, and a head with the rest of `head`. */
pawl_status store_create(const os_table *os, const char *folder_name, const char *name,
                         store_head head, const byte_buffer *schema_bytes, store **created);

void store_close(store *closed);

const store_head *store_get_head(const store *in);

/* Fills in the bytes of the piece with that key. Any thread may call it. */
pawl_status store_read(store *in, piece *read);

/* Writes the pieces, and `head` with the new digest, as one synced LMDB commit. */
pawl_status store_write(store *in, piece *const *pieces, size_t count, store_head head);

typedef struct store_stats {
    uint64_t file_bytes;
    uint64_t held_bytes; /* its growth since a reader began to hold a snapshot; 0 without one */
} store_stats;

/* As of the last write. Any thread may call it. */
store_stats store_get_stats(store *in);

#endif
