#include "recovery/checkpoint/checkpointer.h"

#include "recovery/checkpoint/watch.h"
#include "recovery/store/piece_cache.h"
#include "recovery/store/replay.h"

#include <inttypes.h>

/* A larger LMDB commit would keep the disk from the log for longer. The cache has room for whole
 * batches however small the checkpoints are, because a little log can touch many pieces. */
enum { BATCH_PIECES = 512, MIN_CACHE_PIECES = 2 * BATCH_PIECES, MAX_CACHE_PIECES = 1 << 16 };

/* A longer burst of replay would keep a core from the log's thread. */
enum { MAX_STEP_BYTES = 256 << 10 };

struct checkpointer {
    const os_table *os;
    wal *log; /* set by checkpointer_start */
    db_pager *pager;
    notifier notices;
    _Atomic uint64_t completed; /* checkpoints */
    store *store;
    uint64_t checkpoint_bytes;
    uint64_t step_bytes; /* replays this often, while the log is still in memory */
    wal_reader reader;
    piece_cache cache;
    replayer replay;
    wal_cursor restart;       /* the last restart point that the reader has reached */
    uint64_t restart_work;    /* the replayer's work up to there */
    uint64_t stored_work;     /* and up to the store's `replay_from` */
    uint64_t stored_position; /* the store holds all of the log before it */
    uint64_t open_position;   /* where the log ended at open */
    uint64_t appended_bytes;  /* the replayer's, but only those after `open_position` */
    uint64_t warn_at_bytes;   /* the store's growth for a reader at which to warn next */
    _Atomic uint64_t cache_bytes;
    _Atomic uint64_t chain_bytes;
    file_watch watch;
    background thread;

    os_mutex mutex; /* guards all below */
    pthread_cond_t work;
    pthread_cond_t done;
    _Atomic uint64_t wake_at; /* a log position; also read without the mutex */
    bool is_due;
    bool is_working;
    bool closing;
    uint64_t requests; /* for a whole checkpoint */
    uint64_t requests_served;
    saved_error failure;
};

static void warn_of_readers(checkpointer *worker) {
    const uint64_t held_bytes = store_get_stats(worker->store).held_bytes;
    if (held_bytes == 0) {
        worker->warn_at_bytes = worker->checkpoint_bytes;
    } else if (held_bytes >= worker->warn_at_bytes) {
        worker->warn_at_bytes = 2 * held_bytes;
        notify(worker->notices, PAWL_WARNING,
               "the store has grown by %" PRIu64
               " bytes while a reader, such as a backup or a query tool, holds a snapshot of it",
               held_bytes);
    }
}

static void tell_pager(const checkpointer *worker) {
    if (worker->pager->budget_bytes > 0) {
        pager_note_checkpoint(worker->pager, worker->reader.cursor.position >= worker->open_position
                                                 ? STORED_AT_OPEN + worker->appended_bytes
                                                 : 0);
    }
}

/* Writes the cache to the store in batches, and clears it. The pieces hold the log up to the
 * reader's cursor at most. `complete` says that they hold all of it, and the last batch then
 * moves `replay_from` to the last restart point. */
static pawl_status write_cache(checkpointer *worker, bool complete, bool closing) {
    piece_cache *cache = &worker->cache;
    store_head head = *store_get_head(worker->store);
    head.must_reach = max_u64(head.must_reach, worker->reader.cursor.position);
    head.closed = 0;
    piece_cache_sort(cache);
    const size_t batch = min_u64(BATCH_PIECES, cache->limit / 2);
    size_t written = 0;
    do {
        const size_t count = min_u64(cache->count - written, batch);
        if (complete && written + count == cache->count) {
            head.replay_from = worker->restart;
            head.closed = closing && worker->restart.position == worker->reader.cursor.position;
        }
        PAWL_TRY(watch_check_if_due(&worker->watch, worker->log));
        PAWL_TRY(store_write(worker->store, cache->pieces + written, count, head));
        written += count;
    } while (written < cache->count);
    piece_cache_clear(cache);
    atomic_store(&worker->cache_bytes, slab_used_bytes(&cache->slabs));
    warn_of_readers(worker);
    return PAWL_OK;
}

static pawl_status drain_cache(void *worker) {
    return write_cache(worker, false, false);
}

static pawl_status write_stream(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                                size_t size) {
    checkpointer *worker = user;
    return piece_cache_write(&worker->cache, stream, offset, bytes, size, drain_cache, worker);
}

/* Brings the store up to the reader's cursor, and releases the log before the last restart point.
 * The log of one checkpoint more is kept while there is room, so that replay can still start from
 * the store's older LMDB commit. */
static pawl_status checkpoint(checkpointer *worker, bool closing) {
    const store_head before = *store_get_head(worker->store);
    const uint64_t position = worker->restart.position;
    PAWL_TRY(watch_check(&worker->watch, worker->log));
    if (worker->reader.cursor.position == worker->stored_position &&
        position == before.replay_from.position && (!closing || before.closed)) {
        tell_pager(worker);
        return PAWL_OK;
    }
    PAWL_TRY(write_cache(worker, true, closing));
    worker->stored_position = worker->reader.cursor.position;
    worker->stored_work = worker->restart_work;
    atomic_fetch_add(&worker->completed, 1);
    wal_release(worker->log, before.replay_from.position, position);
    tell_pager(worker);
    return PAWL_OK;
}

/* Whether an open would have `checkpoint_bytes` to read and decode, and a checkpoint can lessen
 * that. */
static bool is_checkpoint_due(const checkpointer *worker) {
    const uint64_t start = store_get_head(worker->store)->replay_from.position;
    return worker->restart.position > start &&
           worker->reader.cursor.position - start + worker->replay.work - worker->stored_work >=
               worker->checkpoint_bytes;
}

/* Notes a restart point, up to which the replayer has come. */
static void note_restart(checkpointer *worker, wal_cursor cursor) {
    worker->restart = cursor;
    worker->restart_work = worker->replay.work;
}

/* Replays the next span, which ends by `end`, into the cache. */
static pawl_status follow_span(checkpointer *worker, uint64_t end) {
    wal_reader *reader = &worker->reader;
    replayer *replay = &worker->replay;
    const wal_cursor start = reader->cursor;
    const uint64_t appended_bytes = replay->appended_bytes;
    bool found = false;
    PAWL_TRY(wal_reader_next(reader, end, &found));
    if (!found) {
        return FAIL(PAWL_CORRUPT, "%s: what was written cannot be read back", reader->log.path);
    }
    if (span_restarts(&reader->span)) {
        note_restart(worker, start);
    }
    PAWL_TRY(replay_span(replay, &reader->span, write_stream, worker));
    if (start.position >= worker->open_position) {
        worker->appended_bytes += replay->appended_bytes - appended_bytes;
    }
    if (replay->chains.open_bytes == 0 || reader->cursor.position == worker->open_position) {
        note_restart(worker, reader->cursor);
    }
    atomic_store_explicit(&worker->chain_bytes, replay->chains.memory_bytes, memory_order_relaxed);
    return PAWL_OK;
}

static pawl_status follow_up_to(checkpointer *worker, uint64_t end) {
    while (worker->reader.cursor.position < end) {
        PAWL_TRY(watch_check_if_due(&worker->watch, worker->log));
        PAWL_TRY(follow_span(worker, end));
        if (is_checkpoint_due(worker)) {
            PAWL_TRY(checkpoint(worker, false));
        }
    }
    return PAWL_OK;
}

/* Replays the durable log into the cache, with a checkpoint whenever one is due, and one at the end
 * if `whole`. The caller has set `is_working`, and does not hold the mutex. */
static pawl_status follow_log(checkpointer *worker, bool whole, bool closing) {
    ASSERT_UNLOCKED(&worker->mutex);
    wal *log = worker->log;
    if (whole) {
        const uint64_t restart = wal_restart(log);
        PAWL_TRY(follow_up_to(worker, restart));
        if (worker->reader.cursor.position == restart) {
            note_restart(worker, worker->reader.cursor);
        }
    }
    PAWL_TRY(follow_up_to(worker, wal_get_stats(log).cursor.position));
    if (whole) {
        return checkpoint(worker, closing);
    }
    wal_prepare_extent(log);
    return PAWL_OK;
}

static bool has_work(const checkpointer *worker) {
    ASSERT_LOCKED(&worker->mutex);
    return !worker->is_working && worker->failure.status == PAWL_OK &&
           (worker->is_due || worker->requests_served < worker->requests);
}

/* Asserts the header's invariants at the end of a round. The caller holds the mutex. */
static void checkpointer_check_invariants(const checkpointer *worker) {
    ASSERT_LOCKED(&worker->mutex);
    ASSERT(!worker->is_working);
    ASSERT(worker->requests_served <= worker->requests);
    if (worker->failure.status == PAWL_OK) {
        const uint64_t stored = store_get_head(worker->store)->replay_from.position;
        const uint64_t replayed = worker->reader.cursor.position;
        ASSERT(stored <= worker->restart.position && worker->restart.position <= replayed);
        ASSERT(stored <= worker->stored_position && worker->stored_position <= replayed);
        ASSERT(!is_checkpoint_due(worker));
        ASSERT(worker->stored_position < replayed || worker->cache.count == 0);
    }
}

/* Does one round of work. The caller holds the mutex, which is released meanwhile. A failure
 * also stops the log, which would otherwise grow without a limit. */
static void work(checkpointer *worker) {
    ASSERT(has_work(worker));
    const uint64_t requests = worker->requests;
    const bool whole = requests > worker->requests_served;
    const bool closing = worker->closing;
    worker->is_due = false;
    worker->is_working = true;
    mutex_unlock(&worker->mutex);
    const pawl_status status = follow_log(worker, whole, closing);
    if (status != PAWL_OK) {
        wal_fail(worker->log, status);
    }
    mutex_lock(&worker->mutex);
    error_save(&worker->failure, status);
    worker->is_working = false;
    worker->requests_served = requests;
    if (HAS_ASSERTIONS) {
        checkpointer_check_invariants(worker);
    }
    pthread_cond_broadcast(&worker->done);
}

/* Checks the files between two rounds. The caller holds the mutex, which is released meanwhile. */
static void watch_files(checkpointer *worker) {
    mutex_unlock(&worker->mutex);
    const pawl_status status = watch_check_if_due(&worker->watch, worker->log);
    if (status != PAWL_OK) {
        wal_fail(worker->log, status);
    }
    mutex_lock(&worker->mutex);
    error_save(&worker->failure, status);
    pthread_cond_broadcast(&worker->done);
}

static void *work_in_background(void *argument) {
    checkpointer *worker = argument;
    mutex_lock(&worker->mutex);
    while (!worker->thread.is_stopping) {
        if (worker->failure.status != PAWL_OK) {
            condition_wait(&worker->work, &worker->mutex);
        } else if (watch_is_due(&worker->watch)) {
            watch_files(worker);
        } else if (has_work(worker)) {
            work(worker);
        } else {
            condition_wait_until(&os_linux, &worker->work, &worker->mutex, worker->watch.due_ns);
        }
    }
    mutex_unlock(&worker->mutex);
    return NULL;
}

void checkpointer_pump(checkpointer *worker) {
    mutex_lock(&worker->mutex);
    if (has_work(worker)) {
        work(worker);
    }
    mutex_unlock(&worker->mutex);
}

void checkpointer_limit_cache(checkpointer *worker, size_t pieces) {
    ASSERT(!worker->thread.is_running);
    piece_cache *cache = &worker->cache;
    cache->limit = min_u64(cache->limit, max_u64(pieces, max_u64(cache->count, 2)));
}

static pawl_status request_checkpoint(checkpointer *worker, bool waits, bool closing) {
    mutex_lock(&worker->mutex);
    const uint64_t request = ++worker->requests;
    worker->closing = closing;
    pthread_cond_signal(&worker->work);
    while (waits && worker->requests_served < request && worker->failure.status == PAWL_OK) {
        if (!worker->thread.is_running && has_work(worker)) {
            work(worker);
        } else {
            condition_wait(&worker->done, &worker->mutex);
        }
    }
    const pawl_status status = error_restore(&worker->failure);
    mutex_unlock(&worker->mutex);
    return status;
}

void checkpointer_notify(void *user, uint64_t position, bool starved) {
    checkpointer *worker = user;
    if (starved) {
        /* A failure reaches the log through wal_fail. */
        (void)request_checkpoint(worker, !worker->thread.is_running, false);
    } else if (position >= atomic_load_explicit(&worker->wake_at, memory_order_relaxed)) {
        mutex_lock(&worker->mutex);
        atomic_store_explicit(&worker->wake_at, position + worker->step_bytes,
                              memory_order_relaxed);
        worker->is_due = true;
        pthread_cond_signal(&worker->work);
        mutex_unlock(&worker->mutex);
    }
}

void checkpointer_ask(checkpointer *worker) {
    (void)request_checkpoint(worker, false, false); /* a failure goes to wal_fail */
}

uint64_t checkpointer_buffer_bytes(const checkpointer *worker) {
    return atomic_load(&worker->cache_bytes) + atomic_load(&worker->chain_bytes);
}

pawl_status checkpointer_catch_up(checkpointer *worker, bool closing) {
    return request_checkpoint(worker, true, closing);
}

pawl_status checkpointer_create(const checkpointer_settings *settings, checkpointer **created) {
    const uint64_t checkpoint_bytes = settings->checkpoint_bytes;
    checkpointer *worker = *created = memory_zeroed(settings->os, sizeof *worker);
    if (worker == NULL) {
        return FAIL_MEMORY();
    }
    worker->os = settings->os;
    worker->replay.chains.os = settings->os;
    worker->pager = settings->pager;
    worker->notices = settings->notices;
    worker->store = settings->store;
    worker->watch = (file_watch){.folder = settings->folder,
                                 .log_file = settings->log_file,
                                 .store = settings->store,
                                 .notices = settings->notices};
    watch_start(&worker->watch);
    worker->checkpoint_bytes = checkpoint_bytes;
    worker->warn_at_bytes = checkpoint_bytes;
    worker->step_bytes =
        min_u64(min_u64(settings->segment_bytes, checkpoint_bytes) / 4, MAX_STEP_BYTES);
    mutex_init(&worker->mutex);
    condition_init(&worker->work);
    condition_init(&worker->done);
    const uint64_t pieces = checkpoint_bytes / OS_SECTOR_BYTES;
    return piece_cache_open(&worker->cache, settings->os, settings->store,
                            min_u64(max_u64(pieces, MIN_CACHE_PIECES), MAX_CACHE_PIECES));
}

pawl_status checkpointer_start(checkpointer *worker, wal *log) {
    ASSERT(worker->log == NULL);
    worker->log = log;
    worker->open_position = wal_get_stats(worker->log).cursor.position;
    /* Clear `closed` first, or a crash before anything reached the log would pass for a clean
     * close. */
    store_head head = *store_get_head(worker->store);
    worker->restart = head.replay_from;
    worker->stored_position = head.replay_from.position;
    if (head.closed) {
        head.closed = 0;
        PAWL_TRY(store_write(worker->store, NULL, 0, head));
    }
    PAWL_TRY(wal_follow(worker->log, &store_get_head(worker->store)->replay_from, &worker->reader));
    return background_start(&worker->thread, worker->os, "pawl-checkpoint", work_in_background,
                            worker);
}

void checkpointer_destroy(checkpointer *worker) {
    if (worker == NULL) {
        return;
    }
    background_stop(&worker->thread, &worker->mutex, &worker->work);
    wal_reader_close(&worker->reader);
    replayer_release(&worker->replay);
    piece_cache_close(&worker->cache);
    pthread_cond_destroy(&worker->done);
    pthread_cond_destroy(&worker->work);
    mutex_destroy(&worker->mutex);
    memory_release(worker->os, worker);
}

uint64_t checkpointer_count(const checkpointer *worker) {
    return atomic_load(&worker->completed);
}
