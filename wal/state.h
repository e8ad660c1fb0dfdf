/* What wal.c (who writes when) and disk.c (what is written where) share. */
#ifndef PAWL_WAL_STATE_H
#define PAWL_WAL_STATE_H

#include "os/base/error.h"
#include "os/thread.h"
#include "wal/queue.h"
#include "wal/wal.h"

struct wal {
    wal_file log;
    /* The same file through a second descriptor, for other threads than the writing one: a sync on
     * the first could use up an error that the writer must see. */
    wal_file side;
    wal_settings settings;
    os_writer *writer;
    uint64_t nonce;
    wal_mirror mirror;
    background thread;

    _Alignas(CACHE_LINE_BYTES) os_mutex mutex; /* guards all below */
    wal_queue queue;
    uint64_t appended_bytes;
    wal_point sealed;
    uint64_t taken_bytes; /* by the writes so far */
    int64_t untaken_since_ns;
    uint64_t wanted_bytes; /* the background thread writes until this is durable */
    int64_t group_deadline_ns;
    bool writing;
    atomic_bool congested;
    atomic_bool failed;
    wal_stats stats;
    pthread_cond_t work;    /* for the background thread */
    pthread_cond_t changed; /* for waiters */
    os_file event;
    os_file shared_event;

    uint64_t *extent_ends; /* the position where each extent's segment ends */
    size_t extent_count;
    size_t extent_capacity;
    uint64_t released;
    uint64_t reserve;
    uint64_t last_span_bytes;
    bool growing;

    saved_error failure;
};

pawl_status wal_disk_open(wal *log, const wal_reader *reader);
void wal_disk_close(wal *log);

/* Writes the next `bytes` of the queue as one span at `cursor`, and advances it. Takes the mutex
 * only for moments. */
pawl_status wal_disk_write_span(wal *log, uint64_t bytes, uint64_t sequence, wal_cursor *cursor);

#endif
