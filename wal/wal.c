/* Opens and closes the log, takes appends, and decides which thread writes them and when. state.h
 * has the invariants. */
#include "wal/state.h"

#include <inttypes.h>

enum {
    LAZY_WRITE_BYTES = 1 << 20, /* sealed bytes that are written even if nobody waits */
    BACKLOG_LIMIT_BYTES = 32 << 20,
    PREFETCH_BYTES = 256
};

/* A tenth of a second is left for the write itself. */
#define IDLE_NS (900 * OS_MILLISECOND_NS)

void wal_check_invariants(const wal *log) {
    ASSERT_LOCKED(&log->mutex);
    const bool has_failed = log->failure.status != PAWL_OK;
    const wal_cursor *end = &log->stats.cursor;
    ASSERT(log->stats.durable.bytes <= log->taken_bytes && log->taken_bytes <= log->sealed.bytes);
    ASSERT(log->wanted_bytes <= log->sealed.bytes);
    ASSERT(log->writing || has_failed || log->taken_bytes == log->stats.durable.bytes);
    ASSERT(atomic_load(&log->failed) == has_failed);
    ASSERT(log->released <= log->reserve && log->reserve <= log->restart_position);
    ASSERT(log->restart_position <= end->position && log->whole.bytes <= log->sealed.bytes);
    if (log->extent_ends != NULL) {
        ASSERT(end->position % OS_SECTOR_BYTES == 0 && end->extent < log->extent_count);
        ASSERT(log->extent_ends[end->extent] ==
               end->position + wal_segment_rest(&log->log, end->position));
        for (size_t extent = 0; extent < log->extent_count; extent++) {
            ASSERT(log->extent_ends[extent] % log->log.segment_bytes == 0);
        }
    }
    wal_queue_check_invariants(&log->queue);
}

static uint64_t weight_of(const wal_point *point) {
    return point->bytes + point->attached;
}

/* Returns how many bytes are sealed and not yet durable. The caller holds the log's mutex, as for
 * every static function here but `create` and the thread's body. */
static uint64_t backlog(const wal *log) {
    ASSERT_LOCKED(&log->mutex);
    return weight_of(&log->sealed) - weight_of(&log->stats.durable);
}

/* Wakes all who wait for the log, by condition or by descriptor. */
static void announce(wal *log) {
    ASSERT_LOCKED(&log->mutex);
    pthread_cond_broadcast(&log->changed);
    if (log->event.handle >= 0) {
        event_raise(log->event);
    }
    if (log->shared_event.handle >= 0) {
        event_raise(log->shared_event);
    }
}

static void fail_locked(wal *log, pawl_status status) {
    ASSERT_LOCKED(&log->mutex);
    ASSERT(status != PAWL_OK);
    if (log->failure.status == PAWL_OK) {
        notify(log->settings.notices, PAWL_ERROR,
               "writes are refused until the database is reopened, after: %s", pawl_last_error());
    }
    error_save(&log->failure, status);
    atomic_store(&log->failed, true);
    if (HAS_ASSERTIONS) {
        wal_check_invariants(log);
    }
    announce(log);
}

/* Returns whether a span up to `end`, which is `sealed` or `whole`, could be begun now. */
static bool can_write(const wal *log, const wal_point *end) {
    ASSERT_LOCKED(&log->mutex);
    return !log->writing && end->bytes > log->stats.durable.bytes && log->failure.status == PAWL_OK;
}

/* Gives attachments that will not be written back to the coder. */
static void release_attachments(const wal *log, wal_attachment *attachment) {
    while (attachment != NULL) {
        wal_attachment *next = attachment->next;
        log->settings.coder.release(log->settings.coder.context, attachment, false);
        attachment = next;
    }
}

static int64_t sooner(int64_t a_ns, int64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

static int64_t next_deadline_ns(const wal *log) {
    return sooner(sooner(log->whole_deadline_ns, log->cut_deadline_ns), log->idle_deadline_ns);
}

static wal_span take_span(wal *log, wal_point end) {
    wal_span span = {.start_bytes = log->stats.durable.bytes,
                     .end = end,
                     .attached_bytes = end.attached - log->stats.durable.attached,
                     .attachments = log->first_sealed,
                     .restarts = log->must_restart};
    wal_attachment **link = &span.attachments;
    if (end.bytes == log->sealed.bytes) {
        log->first_sealed = NULL;
        log->cut_deadline_ns = NO_DEADLINE;
    } else {
        while (*link != NULL && (*link)->at <= end.bytes) {
            link = &(*link)->next;
        }
        log->first_sealed = *link;
        *link = NULL;
    }
    log->must_restart = false;
    log->whole_deadline_ns = log->idle_deadline_ns = NO_DEADLINE;
    log->taken_bytes = end.bytes;
    log->stats.waiting_since_ns = log->untaken_since_ns;
    return span;
}

/* Makes the end of the span that was just written a restart point, if it is one anyway or one is
 * due. */
static void choose_restart(wal *log, uint64_t work) {
    const uint64_t end = log->stats.cursor.position;
    if (work == 0 || log->wants_restart ||
        work + end - log->restart_position >= log->settings.restart_bytes) {
        log->restart_position = end;
        log->must_restart = work > 0;
        log->wants_restart = false;
    }
}

/* Writes all up to `end` as one span. Releases the mutex during the write, and again while it calls
 * `on_progress`. */
static void write_span(wal *log, const wal_point *end) {
    ASSERT(can_write(log, end));
    const wal_coder *coder = &log->settings.coder;
    wal_span span = take_span(log, *end);
    wal_cursor cursor = log->stats.cursor;
    log->writing = true;
    mutex_unlock(&log->mutex);

    const pawl_status status = wal_disk_write_span(log, &span, &cursor);
    release_attachments(log, span.attachments);
    const uint64_t work = coder->work(coder->context);

    mutex_lock(&log->mutex);
    log->writing = false;
    if (status != PAWL_OK) {
        fail_locked(log, status);
        return;
    }
    log->last_span_bytes = cursor.position - log->stats.cursor.position;
    log->stats.written_bytes += log->last_span_bytes;
    log->stats.syncs++;
    log->stats.cursor = cursor;
    log->stats.durable = span.end;
    log->landmark = span.last_frame;
    choose_restart(log, work);
    if (HAS_ASSERTIONS) {
        wal_check_invariants(log);
    }
    atomic_store_explicit(&log->congested, backlog(log) > BACKLOG_LIMIT_BYTES,
                          memory_order_relaxed);
    announce(log);
    if (log->wanted_bytes > span.end.bytes || next_deadline_ns(log) != NO_DEADLINE) {
        pthread_cond_signal(&log->work);
    }

    mutex_unlock(&log->mutex);
    log->settings.on_progress(log->settings.user, cursor.position, false);
    mutex_lock(&log->mutex);
}

static bool has_passed(const wal *log, int64_t deadline_ns) {
    return deadline_ns != NO_DEADLINE && deadline_ns <= log->log.os->monotonic_ns(log->log.os);
}

/* Does what the background thread owes now, and returns whether there was anything. */
static bool write_if_due(wal *log) {
    const bool cuts = log->wanted_bytes > max_u64(log->whole.bytes, log->stats.durable.bytes) ||
                      has_passed(log, log->cut_deadline_ns);
    const wal_point *end = cuts ? &log->sealed : &log->whole;
    const bool is_due =
        can_write(log, end) && (cuts || log->wanted_bytes > log->stats.durable.bytes ||
                                has_passed(log, next_deadline_ns(log)));
    if (is_due) {
        write_span(log, end);
    }
    return is_due;
}

static void *write_in_background(void *argument) {
    wal *log = argument;
    mutex_lock(&log->mutex);
    while (!log->thread.is_stopping) {
        if (!write_if_due(log)) {
            condition_wait_until(log->log.os, &log->work, &log->mutex,
                                 can_write(log, &log->sealed) ? next_deadline_ns(log)
                                                              : NO_DEADLINE);
        }
    }
    mutex_unlock(&log->mutex);
    return NULL;
}

void wal_pump(wal *log) {
    mutex_lock(&log->mutex);
    (void)write_if_due(log);
    mutex_unlock(&log->mutex);
}

static wal *create(const wal_reader *reader, uint64_t ticks) {
    wal *opened = memory_zeroed(reader->log.os, sizeof *opened);
    if (opened == NULL) {
        return NULL;
    }
    opened->log = reader->log;
    opened->side = reader->log;
    opened->side.file = OS_NO_FILE;
    opened->event = opened->shared_event = OS_NO_FILE;

    opened->whole_deadline_ns = opened->cut_deadline_ns = opened->idle_deadline_ns = NO_DEADLINE;
    opened->restart_position = reader->cursor.position;
    opened->sealed = (wal_point){.sequence = reader->cursor.sequence, .ticks = ticks};
    opened->stats.durable = opened->whole = opened->sealed;
    opened->stats.cursor = reader->cursor;
    mutex_init(&opened->mutex);
    condition_init(&opened->work);
    condition_init(&opened->changed);
    return opened;
}

pawl_status wal_open_idle(const wal_reader *reader, uint64_t ticks, wal **log) {
    uint64_t extents = 0;
    PAWL_TRY(wal_file_extents(&reader->log, &extents));
    *log = create(reader, ticks);
    if (*log == NULL) {
        return FAIL_MEMORY();
    }
    (*log)->extent_count = extents;
    return PAWL_OK;
}

pawl_status wal_open(const wal_reader *reader, const wal_settings *settings, uint64_t ticks,
                     wal **log) {
    wal *opened = create(reader, ticks);
    if (opened == NULL) {
        return FAIL_MEMORY();
    }
    opened->settings = *settings;
    opened->must_restart = settings->must_restart;
    pawl_status status = wal_disk_open(opened, reader);
    if (status == PAWL_OK) {
        status = background_start(&opened->thread, opened->log.os, "pawl-log", write_in_background,
                                  opened);
    }
    if (status != PAWL_OK) {
        wal_close(opened);
        return status;
    }
    *log = opened;
    return PAWL_OK;
}

void wal_stop(wal *log) {
    background_stop(&log->thread, &log->mutex, &log->work);
}

void wal_close(wal *log) {
    wal_stop(log);
    wal_disk_close(log);
    release_attachments(log, log->first_sealed);
    release_attachments(log, log->unsealed);
    wal_queue_release(&log->queue, log->log.os);
    if (log->event.handle >= 0) {
        event_close(log->event);
    }
    pthread_cond_destroy(&log->changed);
    pthread_cond_destroy(&log->work);
    mutex_destroy(&log->mutex);
    memory_release(log->log.os, log);
}

pawl_status wal_health(wal *log) {
    if (LIKELY(!atomic_load_explicit(&log->failed, memory_order_acquire))) {
        return PAWL_OK;
    }
    return FAIL(PAWL_IO, "the database refuses writes until it is reopened, after: %s",
                log->failure.message);
}

uint64_t wal_appended_bytes(const wal *log) {
    return log->appended_bytes;
}

bool wal_wants_seal(const wal *log) {
    return log->appended_bytes - log->sealed.bytes > log->settings.unsealed_limit_bytes / 2;
}

pawl_status wal_reserve(wal *log, size_t size, bool sealing, uint8_t **space) {
    PAWL_TRY(wal_health(log));
    if (!sealing &&
        log->appended_bytes - log->sealed.bytes + size > log->settings.unsealed_limit_bytes) {
        return FAIL(PAWL_LIMIT,
                    "systems have committed over %" PRIu64 " bytes since the last seal; log a "
                    "fence sooner, or raise transaction_limit_bytes",
                    log->settings.unsealed_limit_bytes);
    }
    if (UNLIKELY((uintptr_t)log->queue.free_end - (uintptr_t)log->queue.free_start <= size)) {
        mutex_lock(&log->mutex);
        const pawl_status status = wal_queue_extend(&log->queue, log->log.os, size + 1);
        mutex_unlock(&log->mutex);
        PAWL_TRY(status);
    }
    *space = log->queue.free_start;
    /* The writing thread read these cache lines last, and the next commits will write them. */
    __builtin_prefetch(*space + min_u64(PREFETCH_BYTES, (uint64_t)(log->queue.free_end - *space)),
                       1);
    return PAWL_OK;
}

/* Asks the background thread to write up to `end`. Returns whether it needs waking. */
static bool want(wal *log, const wal_point *end) {
    ASSERT_LOCKED(&log->mutex);
    const bool was_idle = log->wanted_bytes <= log->stats.durable.bytes;
    log->wanted_bytes = max_u64(log->wanted_bytes, end->bytes);
    return was_idle && can_write(log, end);
}

void wal_attach(wal *log, wal_attachment *attachment, size_t offset) {
    ASSERT(offset > 0);
    attachment->at = log->appended_bytes + offset;
    attachment->previous = NULL;
    attachment->next = log->unsealed;
    if (log->unsealed != NULL) {
        log->unsealed->previous = attachment;
    }
    log->unsealed = attachment;
    log->attached_bytes += attachment->weight;
}

bool wal_has_sealed(const wal *log, uint64_t at) {
    return at <= log->sealed.bytes;
}

void wal_detach(wal *log, wal_attachment *attachment) {
    ASSERT(!wal_has_sealed(log, attachment->at));
    *(attachment->previous != NULL ? &attachment->previous->next : &log->unsealed) =
        attachment->next;
    if (attachment->next != NULL) {
        attachment->next->previous = attachment->previous;
    }
    log->attached_bytes -= attachment->weight;
}

/* Turns the appender's list round, onto the end of the sealed one. */
OUT_OF_LINE static void seal_attachments(wal *log) {
    wal_attachment *last = log->unsealed;
    wal_attachment *first = NULL;
    while (log->unsealed != NULL) {
        wal_attachment *attachment = log->unsealed;
        log->unsealed = attachment->next;
        attachment->next = first;
        first = attachment;
    }
    *(log->first_sealed != NULL ? &log->last_sealed->next : &log->first_sealed) = first;
    log->last_sealed = last;
}

/* Sets a deadline `wait_ns` from now, unless it is set. Returns whether the background thread needs
 * waking. */
static bool set_deadline(wal *log, int64_t *deadline_ns, int64_t wait_ns) {
    if (*deadline_ns != NO_DEADLINE || backlog(log) == 0) {
        return false;
    }
    *deadline_ns = log->log.os->monotonic_ns(log->log.os) + wait_ns;
    return *deadline_ns == next_deadline_ns(log) && can_write(log, &log->sealed);
}

static inline wal_point append(wal *log, size_t size, uint64_t sequence, uint64_t ticks,
                               wal_urgency urgency, bool cuts) {
    ASSERT(size <= (size_t)(log->queue.free_end - log->queue.free_start));
    log->queue.free_start += size;
    log->appended_bytes += size;
    const wal_point point = {log->appended_bytes, sequence, ticks, log->attached_bytes};
    if (urgency == WAL_UNSEALED) {
        return point;
    }

    bool wake = false;
    mutex_lock(&log->mutex);
    if (log->sealed.bytes == log->taken_bytes && point.bytes > log->taken_bytes) {
        log->untaken_since_ns = log->log.os->monotonic_ns(log->log.os);
    }
    ASSERT(point.bytes >= log->sealed.bytes);
    log->sealed = point;
    if (log->unsealed != NULL) {
        seal_attachments(log);
    }
    if (!cuts) {
        log->whole = point;
        log->whole_deadline_ns = sooner(log->whole_deadline_ns, log->cut_deadline_ns);
        log->cut_deadline_ns = NO_DEADLINE;
    }
    int64_t *deadline_ns = cuts ? &log->cut_deadline_ns : &log->whole_deadline_ns;
    const uint64_t unwanted_bytes =
        point.bytes - max_u64(log->wanted_bytes, log->stats.durable.bytes);
    if (urgency == WAL_NOW || (!cuts && unwanted_bytes >= LAZY_WRITE_BYTES)) {
        wake = want(log, &log->whole);
    } else if (urgency == WAL_SOON) {
        /* Half the interval is left for the write itself. */
        wake = set_deadline(log, deadline_ns, log->settings.group_interval_ns / 2);
    } else if (urgency == WAL_IDLE) {
        wake = set_deadline(log, &log->idle_deadline_ns, IDLE_NS);
    }
    if (backlog(log) > BACKLOG_LIMIT_BYTES) {
        atomic_store_explicit(&log->congested, true, memory_order_relaxed);
    }
    mutex_unlock(&log->mutex);
    if (wake) {
        pthread_cond_signal(&log->work);
    }
    return point;
}

wal_point wal_append(wal *log, size_t size, uint64_t sequence, uint64_t ticks,
                     wal_urgency urgency) {
    return append(log, size, sequence, ticks, urgency, false);
}

wal_point wal_append_cut(wal *log, size_t size, uint64_t sequence, uint64_t ticks,
                         wal_urgency urgency) {
    ASSERT(urgency == WAL_LAZY || urgency == WAL_SOON);
    return append(log, size, sequence, ticks, urgency, true);
}

bool wal_is_congested(const wal *log) {
    return atomic_load_explicit(&log->congested, memory_order_relaxed);
}

void wal_wait_for_room(wal *log) {
    ASSERT_UNLOCKED(&log->mutex);
    mutex_lock(&log->mutex);
    while (backlog(log) > BACKLOG_LIMIT_BYTES && log->failure.status == PAWL_OK) {
        const wal_point *end =
            log->whole.bytes > log->stats.durable.bytes ? &log->whole : &log->sealed;
        if (can_write(log, end)) {
            write_span(log, end);
        } else {
            condition_wait(&log->changed, &log->mutex);
        }
    }
    mutex_unlock(&log->mutex);
}

static bool covers(const wal_point *have, const wal_point *want) {
    return have->bytes >= want->bytes && have->sequence >= want->sequence &&
           have->ticks >= want->ticks;
}

pawl_status wal_wait(wal *log, wal_point point, int64_t deadline_ns) {
    const os_table *os = log->log.os;
    /* A waiter that does the write itself saves two wake-ups, but cannot stop at a deadline. */
    const bool writes = deadline_ns == NO_DEADLINE || !log->thread.is_running;
    pawl_status status = PAWL_OK;
    mutex_lock(&log->mutex);
    while (status == PAWL_OK && !covers(&log->stats.durable, &point)) {
        const bool cuts = !covers(&log->whole, &point) && covers(&log->sealed, &point);
        const wal_point *end = cuts ? &log->sealed : &log->whole;
        if (log->failure.status != PAWL_OK) {
            status = FAIL(PAWL_OUTCOME_UNKNOWN, "the outcome is unknown; reopen the database: %s",
                          log->failure.message);
        } else if (writes && can_write(log, end)) {
            write_span(log, end);
        } else {
            if (!writes && want(log, end)) {
                pthread_cond_signal(&log->work);
            }
            if (deadline_ns != NO_DEADLINE && os->monotonic_ns(os) >= deadline_ns) {
                status = FAIL(PAWL_TIMEOUT, "not durable yet");
            } else {
                condition_wait_until(os, &log->changed, &log->mutex, deadline_ns);
            }
        }
    }
    mutex_unlock(&log->mutex);
    return status;
}

uint64_t wal_restart(wal *log) {
    mutex_lock(&log->mutex);
    log->wants_restart = log->writing;
    while (log->wants_restart && !log->is_starved && log->failure.status == PAWL_OK) {
        condition_wait(&log->changed, &log->mutex);
    }
    if (!log->writing && log->failure.status == PAWL_OK &&
        log->restart_position < log->stats.cursor.position) {
        log->restart_position = log->stats.cursor.position;
        log->must_restart = true;
    }
    const uint64_t position = log->restart_position;
    mutex_unlock(&log->mutex);
    return position;
}

void wal_release(wal *log, uint64_t position, uint64_t reserve) {
    mutex_lock(&log->mutex);
    log->released = position;
    log->reserve = reserve;
    if (HAS_ASSERTIONS) {
        wal_check_invariants(log);
    }
    pthread_cond_broadcast(&log->changed);
    mutex_unlock(&log->mutex);
}

pawl_status wal_follow(wal *log, const wal_cursor *from, wal_reader *reader) {
    return wal_reader_open(reader, &log->side, &log->ring, from);
}

void wal_fail(wal *log, pawl_status status) {
    mutex_lock(&log->mutex);
    fail_locked(log, status);
    mutex_unlock(&log->mutex);
}

pawl_status wal_event(wal *log, os_file *event) {
    mutex_lock(&log->mutex);
    const int code = log->event.handle >= 0 ? 0 : event_open(&log->event);
    *event = log->event;
    mutex_unlock(&log->mutex);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "cannot create a descriptor to poll");
}

void wal_share_progress(wal *log, os_file event) {
    mutex_lock(&log->mutex);
    log->shared_event = event;
    mutex_unlock(&log->mutex);
}

wal_stats wal_get_stats(wal *log) {
    mutex_lock(&log->mutex);
    wal_stats stats = log->stats;
    stats.sealed = log->sealed;
    stats.waiting_since_ns =
        log->taken_bytes > stats.durable.bytes ? stats.waiting_since_ns : log->untaken_since_ns;
    stats.buffer_bytes = log->ring.size + log->queue.bytes;
    stats.file_bytes = wal_extent_offset(&log->log, log->extent_count);
    mutex_unlock(&log->mutex);
    return stats;
}
