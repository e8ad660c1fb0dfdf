/* The store: the streams of records.h as of the last checkpoint, and the schema, in LMDB.
 *
 * A key is 12 bytes: the stream as a u32 and the piece's number as a u64, both big-endian. A value
 * is an XXH3 checksum of the rest, seeded with the identity and the key, and then the piece's
 * PIECE_BYTES without their trailing zeroes. So it fits one LMDB page, and a piece of zeroes is
 * absent. The stream STREAM_SCHEMA holds the encoded schema, and piece 0 of STREAM_HEAD a
 * store_head.
 *
 * 1. The head's digest is the sum of all other checksums, so a lost or stale piece shows.
 * 2. Every piece holds the log up to `replay_from`, and perhaps some more, but never past
 * `must_reach`. Replaying the log at least that far therefore makes them one state. */
#ifndef PAWL_RECOVERY_STORE_H
#define PAWL_RECOVERY_STORE_H

#include "recovery/folder.h"
#include "recovery/store_pages.h"

enum { PIECE_BYTES = 4064 };

#define STREAM_LIMIT_BYTES (UINT64_C(1) << 62)
#define STREAM_SCHEMA UINT32_C(0xfffffffe)
#define STREAM_HEAD UINT32_C(0xffffffff)

typedef struct store_head {
    uint32_t version;
    uint32_t closed; /* 1 if the log ended at `replay_from` when the database was closed */
    uint64_t identity;
    wal_cursor replay_from;
    uint64_t must_reach;
    uint64_t digest;
    uint64_t schema_bytes;
} store_head;

typedef struct piece_key {
    uint32_t stream;
    uint64_t number;
} piece_key;

typedef struct piece {
    piece_key key;
    uint8_t bytes[PIECE_BYTES];
} piece;

/* One thread at a time may use it. */
typedef struct store store;

/* Makes the files in the folder, with nothing but the schema. */
pawl_status store_create(const os_table *os, const char *folder_name, uint64_t identity,
                         const byte_buffer *schema_bytes);

/* Checks the pages first. Only ACCESS_WRITE touches LMDB's reader table; the others count on the
 * folder's lock. The caller closes it in any case. */
pawl_status store_open_for(const os_table *os, const char *folder_name, file_access access,
                           store **opened);
/* PAWL_CORRUPT unless it is the store of the log with this identity. */
pawl_status store_check_identity(const store *in, uint64_t identity);

/* Both of those, for writing. */
pawl_status store_open(const os_table *os, const char *folder_name, uint64_t identity,
                       store **opened);
void store_close(store *closed);

const store_head *store_get_head(const store *in);
const store_pages *store_get_pages(const store *in); /* as they were at open */
const char *store_path(const store *in);

pawl_status store_read_schema(store *in, byte_buffer *schema_bytes);

/* Fills in the bytes of the piece with that key. */
pawl_status store_read(store *in, piece *read);

/* Takes bytes for a stream. It is also what replay writes to. */
typedef pawl_status stream_sink(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                                size_t size);

/* Hands over every piece but the head and the schema, in order, and checks the digest. */
pawl_status store_read_all(store *in, stream_sink *sink, void *user);

/* Writes the pieces, and `head` with the new digest, as one synced LMDB commit. */
pawl_status store_write(store *in, piece *const *pieces, size_t count, store_head head);

#endif
