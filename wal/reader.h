/* Reads the log span by span, and tells a torn tail from damage. One thread at a time uses a
 * reader. Nothing that it reads from the file is trusted: format.h has the rules that it checks.
 *
 * 1. `start` <= `cursor.position` <= `broken.position`.
 * 2. `window` holds `window_bytes` of the log from `window_position` on, all within one segment. */
#ifndef PAWL_WAL_READER_H
#define PAWL_WAL_READER_H

#include "wal/ring.h"

typedef struct wal_reader {
    wal_file log;
    wal_ring *ring;         /* tried before the file; may be null */
    uint64_t start;         /* the position at which the reader was opened */
    wal_cursor cursor;      /* after the last whole span */
    wal_cursor broken;      /* after the last valid frame */
    byte_buffer span;       /* the joined payloads of the span that was just read */
    uint64_t last_sequence; /* the highest that wal_reader_check_end saw past the end */

    /* For each extent, the position where its segment ends, or 0 if no frame was read from it. */
    uint64_t *extent_ends;
    size_t extent_capacity;
    bool extent_reused; /* two segments that were read claim the same extent */

    bool skips_bad_sectors; /* set by the caller: unreadable sectors read as zeroes */
    bool met_bad_sector;    /* a read failed, and was passed over in that way */

    uint8_t *window; /* a buffer for reading ahead */
    uint64_t window_position;
    uint64_t window_bytes;
} wal_reader;

/* Returns whether a cursor that came from a file is aligned, and small enough to compute with. */
bool wal_cursor_is_possible(const wal_cursor *cursor);

/* Opens a reader at `from`. `ring` may be null. Fails only for lack of memory. */
pawl_status wal_reader_open(wal_reader *reader, const wal_file *log, wal_ring *ring,
                            const wal_cursor *from);
/* Frees the reader's memory. Does nothing to a zeroed reader, or to one that failed to open. */
void wal_reader_close(wal_reader *reader);

/* Reads the next span into `reader->span`, and moves `cursor` past it. Reads no frame that starts
 * at or past the position `limit`. Sets `*found` to false if no whole span follows, which is not a
 * failure. */
pawl_status wal_reader_next(wal_reader *reader, uint64_t limit, bool *found);

/* Sets `*position` to the end of the newest segment in the file. All that is durable at the time of
 * the call lies before it. */
pawl_status wal_reader_newest_end(wal_reader *reader, uint64_t *position);

/* Drops what was read ahead or cached, so that the next call sees what another process has written
 * since. */
void wal_reader_drop_cache(wal_reader *reader);

/* Decides, once wal_reader_next has found no more, whether the log ends in a torn tail or in
 * damage. Returns PAWL_CORRUPT if a later frame shows that more was durable, if the file is cut
 * short, if the log never reached `start`, or if it has begun to overwrite what follows `start`.
 * Even then, sets `*discarded_bytes` to the length of what lies past the last whole span. */
pawl_status wal_reader_check_end(wal_reader *reader, uint64_t *discarded_bytes);

#endif
