/* The state of an open log. It is private to wal.c, which decides who writes and when; disk.c,
 * which writes frames; extents.c, which decides where in the file they go; and tampering.c, which
 * notices changes that others make to the file.
 *
 * Appended bytes are counted from 0 at each open, and pass three boundaries:
 *
 *     0 ... stats.durable.bytes ... taken_bytes ... sealed.bytes ... appended_bytes
 *       on disk            being written     may be written    not sealed yet
 *
 * 1. Those counts ascend as shown, and `wanted_bytes` is at most `sealed.bytes`.
 * 2. One thread at a time writes a span, with `writing` set and the mutex released. Otherwise
 *    `taken_bytes` equals `stats.durable.bytes`, unless the log has failed.
 * 3. `failed` is set exactly when `failure` holds a failure. After that neither changes.
 * 4. `stats.cursor` is on a sector, and `extent_ends` assigns its segment to its extent.
 * 5. Every entry of `extent_ends` is a multiple of the segment size.
 * 6. `released` <= `reserve` <= `restart_position` <= the durable position.
 *
 * A log from wal_open_idle has no `extent_ends`, no writer and no ring. */
#ifndef PAWL_WAL_STATE_H
#define PAWL_WAL_STATE_H

#include "os/base/error.h"
#include "os/thread.h"
#include "wal/queue.h"
#include "wal/wal.h"

/* A frame that was written, by which to know the file again. */
typedef struct wal_landmark {
    wal_cursor at;
    uint64_t checksum; /* of the frame's header */
    bool exists;
} wal_landmark;

/* What wal_check_file keeps between calls. */
typedef struct wal_witness {
    uint8_t *sector;       /* a buffer for direct I/O */
    uint64_t header_sum;   /* of the file's first sector */
    wal_landmark landmark; /* the log's, at the last check */
    int64_t changed_ns;    /* the file's, at the last check */
} wal_witness;

struct wal {
    wal_file log;
    /* The same file through a second descriptor, for syncs and reads that are not the span
     * writer's. A sync on the first descriptor could consume an error that the writer must see. */
    wal_file side;
    wal_settings settings;
    os_writer *writer;
    uint64_t nonce;
    wal_ring ring;
    wal_witness witness;
    background thread;

    /* Guards all below, with these exceptions. `appended_bytes` and the next two belong to the
     * appender, which may also read `sealed` without the mutex. The atomics may be read without it,
     * and so may `failure` once `failed` is set. `stats.backend` and `stats.direct` are fixed at
     * the open. */
    _Alignas(CACHE_LINE_BYTES) os_mutex mutex;
    wal_queue queue;
    uint64_t appended_bytes;
    wal_attachment *unsealed;     /* the appender's attachments, the last first */
    uint64_t attached_bytes;      /* the appender's: the weight of all attachments so far */
    wal_attachment *first_sealed; /* those that are not taken, in order */
    wal_attachment *last_sealed;
    wal_point sealed;
    wal_point whole; /* the last seal that was not in the middle of a tick */
    uint64_t taken_bytes;
    int64_t untaken_since_ns;  /* when the first byte after `taken_bytes` was sealed */
    uint64_t wanted_bytes;     /* the background thread writes until this is durable */
    int64_t whole_deadline_ns; /* when the bytes up to `whole` must be written, or NO_DEADLINE */
    int64_t cut_deadline_ns;   /* the same for the sealed bytes after those */
    int64_t idle_deadline_ns;  /* as the first, but only for WAL_IDLE */
    uint64_t restart_position; /* the latest restart point */
    bool must_restart;         /* that is the log's end, but the coder has yet to be told */
    bool wants_restart;        /* at the end of the span that is being written */
    bool is_starved;           /* the span's writer waits for a checkpoint */
    bool writing;
    atomic_bool congested; /* so much is sealed and not durable that appenders must wait */
    atomic_bool failed;
    wal_stats stats;
    pthread_cond_t work;    /* wakes the background thread */
    pthread_cond_t changed; /* wakes those who wait for durability, room or an extent */
    os_file event;          /* see wal_event */
    os_file shared_event;   /* see wal_share_progress */

    uint64_t *extent_ends; /* the position where each extent's segment ends; 0 if it has none */
    size_t extent_count;
    size_t extent_capacity;
    uint64_t released; /* this and `reserve` are the last arguments of wal_release */
    uint64_t reserve;
    uint64_t last_span_bytes;
    wal_landmark landmark; /* the last frame of the last span */
    bool growing;          /* a thread is adding an extent, with the mutex released */

    saved_error failure;
};

/* Asserts invariants 1 to 6, and the queue's. The caller holds the log's mutex. */
void wal_check_invariants(const wal *log);

/* ---- disk.c ---- */

/* Prepares to write at the end that `reader` found: opens the ring, the second descriptor and the
 * back end, and erases the torn tail. Call wal_disk_close even if it fails. */
pawl_status wal_disk_open(wal *log, const wal_reader *reader);
void wal_disk_close(wal *log);

/* What one span is made of. */
typedef struct wal_span {
    uint64_t start_bytes; /* the appended bytes before it */
    wal_point end;
    uint64_t attached_bytes;
    wal_attachment *attachments; /* in order; the writer leaves those that it has not released */
    bool restarts;
    wal_landmark last_frame; /* set by the writer */
} wal_span;

/* Writes a span at `cursor`, and advances `cursor`. Returns once the span is on disk. The caller
 * has set `writing`, and does not hold the log's mutex. */
pawl_status wal_disk_write_span(wal *log, wal_span *span, wal_cursor *cursor);

/* ---- tampering.c ---- */

/* Notes the file's header for wal_check_file. wal_witness_close follows even if it fails. */
pawl_status wal_witness_open(wal *log);
void wal_witness_close(wal *log);

/* Returns PAWL_IO if the file is shorter than its extents. The log asks before it does anything
 * that would restore the length, and so hide the loss. The caller holds the log's mutex. */
pawl_status wal_check_length(const wal *log);

/* ---- extents.c ---- */

/* Fills `extent_ends` from what `reader` saw, while the log is being opened. Returns PAWL_CORRUPT
 * if the file lacks the extent in which the log ends. */
pawl_status wal_adopt_extents(wal *log, const wal_reader *reader);

/* Assigns an extent to the segment that starts at `position`. If none is free it grows the file, or
 * at the file's limit waits for a checkpoint. The file passes its limit only for a span that is too
 * large for it, which no checkpoint can help. The caller has set `writing`, and does not hold the
 * log's mutex. */
pawl_status wal_claim_extent(wal *log, uint64_t position, uint32_t *claimed);

#endif
