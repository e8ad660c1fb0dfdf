/* Writes the store through LMDB, and reads single pieces for a writer. Loading does not come
 * here, and so never maps a damaged file.
 *
 * Readers in other processes never touch LMDB's locks, so none can hold a writer up. A reader
 * takes a byte lock on data.mdb at the number of the commit that it reads, and then checks that
 * this commit is still the last. Before each commit the writer looks for byte locks, and keeps
 * an LMDB snapshot open for their holders. A reader that loses its snapshot all the same finds
 * that out by the checksums. */
#ifndef PAWL_RECOVERY_STORE_STORE_H
#define PAWL_RECOVERY_STORE_STORE_H

#include "recovery/store/folder.h"
#include "recovery/store/pieces.h"

/* One thread at a time may write it. */
typedef struct store store;

/* Opens data.mdb, which the caller has checked and found to have this head. The caller closes
 * the store even after a failure. */
pawl_status store_open(const os_table *os, const char *folder_name, const store_head *head,
                       store **opened);

/* Creates the file `name` with nothing but the schema and a head. The head is `head`, with its
 * digest and `schema_bytes` filled in. The caller closes the store even after a failure. */
pawl_status store_create(const os_table *os, const char *folder_name, const char *name,
                         store_head head, const byte_buffer *schema_bytes, store **created);

void store_close(store *closed);

/* Returns the head as last written. Only the thread that writes may call it. */
const store_head *store_get_head(const store *target);

/* Fills in the bytes of the piece `read->key`, with zeroes if it is absent. Any thread may call
 * it. */
pawl_status store_read(store *target, piece *read);

/* Returns PAWL_IO if somebody else has cut the store or its lock file short, or has overwritten
 * one. Any thread may call it. */
pawl_status store_check(store *target);

/* Returns the descriptor that the store is written through. */
os_file store_get_file(const store *target);

/* Writes the pieces, and `head` with the new digest, as one synced LMDB commit. */
pawl_status store_write(store *target, piece *const *pieces, size_t count, store_head head);

typedef struct store_stats {
    uint64_t file_bytes;
    uint64_t held_bytes; /* its growth since a reader began to hold a snapshot; 0 without one */
} store_stats;

/* Returns the sizes as of the last write. Any thread may call it. */
store_stats store_get_stats(store *target);

#endif
