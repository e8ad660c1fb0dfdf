/* Reads the log span by span, and tells a torn tail from damage. */
#ifndef PAWL_WAL_READER_H
#define PAWL_WAL_READER_H

#include "wal/mirror.h"

typedef struct wal_reader {
    wal_file log;
    wal_mirror *mirror; /* may be null */
    wal_cursor cursor;  /* after the last whole span */
    wal_cursor broken;  /* where the chain ended */
    byte_buffer span;

    /* For each slot that the spans read so far lie in, the position where its segment ends. */
    uint64_t *slot_ends;
    size_t slot_capacity;

    uint8_t *window; /* the file's bytes for some positions of one segment */
    uint64_t window_position;
    uint64_t window_bytes;
} wal_reader;

pawl_status wal_reader_open(wal_reader *reader, const wal_file *log, wal_mirror *mirror,
                            const wal_cursor *from);
void wal_reader_close(wal_reader *reader);

/* Reads the next span into `span`, and nothing at or past the position `limit`. */
pawl_status wal_reader_next(wal_reader *reader, uint64_t limit, bool *found);

/* After the last span: PAWL_CORRUPT if a later frame vouches for more. */
pawl_status wal_reader_check_end(wal_reader *reader, uint64_t *discarded_bytes);

#endif
