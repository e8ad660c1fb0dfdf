/* Reads the log span by span, and tells a torn tail from damage. */
#ifndef PAWL_WAL_READER_H
#define PAWL_WAL_READER_H

#include "wal/mirror.h"

typedef struct wal_reader {
    wal_file log;
    wal_mirror *mirror; /* may be null */
    uint64_t start;     /* the position where it began */
    wal_cursor cursor;  /* after the last whole span */
    wal_cursor broken;  /* where the chain ended */
    byte_buffer span;
    uint64_t last_sequence; /* the highest that wal_reader_check_end saw past the end */

    /* For each extent that the spans read so far lie in, the position where its segment ends. */
    uint64_t *extent_ends;
    size_t extent_capacity;
    bool extent_reused; /* two of those segments share an extent */

    bool passes_bad_sectors; /* it takes those that cannot be read for zeroes */
    bool met_bad_sector;

    uint8_t *window; /* the file's bytes for some positions of one segment */
    uint64_t window_position;
    uint64_t window_bytes;
} wal_reader;

/* For one that comes from a file. */
bool wal_cursor_is_possible(const wal_cursor *cursor);

pawl_status wal_reader_open(wal_reader *reader, const wal_file *log, wal_mirror *mirror,
                            const wal_cursor *from);
void wal_reader_close(wal_reader *reader);

/* Reads the next span into `span`, and nothing at or past the position `limit`. */
pawl_status wal_reader_next(wal_reader *reader, uint64_t limit, bool *found);

/* Where the newest segment ends. All that is durable now lies before that. */
pawl_status wal_reader_reach(wal_reader *reader, uint64_t *position);

/* Makes the next call look at the file anew, which another process may have written meanwhile. */
void wal_reader_forget(wal_reader *reader);

/* After the last span: PAWL_CORRUPT if a later frame vouches for more, if the file is cut short,
 * if the log never reached `start`, or if it has begun to overwrite what follows that. What lies
 * past the end is measured even then. */
pawl_status wal_reader_check_end(wal_reader *reader, uint64_t *discarded_bytes);

#endif
