/* Assigns the log file's extents to segments: reuses those that a checkpoint has passed, and grows
 * the file when there is none. state.h has the invariants. */
#include "wal/state.h"

/* Extents are zeroed ahead only while spans are smaller than this. A larger span takes longer to
 * write than the file system takes to allocate its blocks. */
enum { SMALL_SPAN_BYTES = 128 << 10 };

pawl_status wal_adopt_extents(wal *log, const wal_reader *reader) {
    const wal_cursor *end = &reader->cursor;
    uint64_t extents = 0;
    PAWL_TRY(wal_file_extents(&log->log, &extents));
    if (end->extent >= extents) {
        return FAIL(PAWL_CORRUPT, "%s is cut short", log->log.path);
    }
    PAWL_TRY(MEMORY_RESERVE(log->log.os, log->extent_ends, log->extent_capacity, extents));
    log->extent_count = extents;
    const uint64_t last_end = end->position + wal_segment_rest(&log->log, end->position);
    for (size_t extent = 0; extent < extents; extent++) {
        const uint64_t used = extent < reader->extent_capacity ? reader->extent_ends[extent] : 0;
        log->extent_ends[extent] = used < last_end ? used : 0;
    }
    log->extent_ends[end->extent] = last_end;
    return PAWL_OK;
}

/* Returns the first extent that is unused or whose segment ends before the position `before`, or
 * `extent_count` if there is none. A segment that ends exactly at `before` is kept, for rule 6 of
 * format.h. The caller holds the log's mutex. */
static size_t find_free_extent(const wal *log, uint64_t before) {
    ASSERT_LOCKED(&log->mutex);
    size_t extent = 0;
    while (extent < log->extent_count && log->extent_ends[extent] >= max_u64(before, 1)) {
        extent++;
    }
    return extent;
}

/* Returns whether one more extent would take the file past its limit. */
static bool at_file_limit(const wal *log) {
    ASSERT_LOCKED(&log->mutex);
    return (log->extent_count + 1) * log->log.segment_bytes > log->settings.file_limit_bytes;
}

/* Adds a free extent to the file, and syncs it. The caller holds the log's mutex, which is released
 * during the I/O. */
static pawl_status grow(wal *log, bool zeroed) {
    ASSERT_LOCKED(&log->mutex);
    ASSERT(!log->growing);
    const os_table *os = log->log.os;
    const size_t extent = log->extent_count;
    PAWL_TRY(wal_check_length(log));
    PAWL_TRY(MEMORY_RESERVE(os, log->extent_ends, log->extent_capacity, extent + 1));
    log->growing = true;
    mutex_unlock(&log->mutex);
    int code = os->resize(os, log->side.file, wal_extent_offset(&log->log, extent + 1));
    if (code == 0 && zeroed) {
        code = wal_file_zero_extent(&log->side, extent);
    }
    const bool syncing = code == 0;
    if (syncing) {
        code = os->sync(os, log->side.file);
    }
    const pawl_status status =
        code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot grow the log", log->log.path);
    if (syncing && code != 0) {
        wal_fail(log, status); /* a second sync could succeed without the data */
    }
    mutex_lock(&log->mutex);
    ASSERT(log->extent_count == extent);
    log->growing = false;
    if (status == PAWL_OK) {
        log->extent_ends[log->extent_count++] = 0;
    }
    pthread_cond_broadcast(&log->changed);
    return status;
}

void wal_prepare_extent(wal *log) {
    mutex_lock(&log->mutex);
    const uint64_t rest = wal_segment_rest(&log->log, log->stats.cursor.position);
    if (!log->growing && !at_file_limit(log) && log->last_span_bytes < SMALL_SPAN_BYTES &&
        rest <= log->log.segment_bytes / 4 * 3 &&
        find_free_extent(log, log->released) == log->extent_count) {
        (void)grow(log, true); /* the writer tries again when it needs the extent */
    }
    mutex_unlock(&log->mutex);
}

/* Asks for a checkpoint, and waits until wal_release reports one or the log fails. The caller holds
 * the log's mutex, which is released meanwhile. */
static void await_release(wal *log) {
    ASSERT_LOCKED(&log->mutex);
    const uint64_t reserve = log->reserve;
    const uint64_t position = log->stats.cursor.position;
    log->is_starved = true;
    pthread_cond_broadcast(&log->changed);
    mutex_unlock(&log->mutex);
    log->settings.on_progress(log->settings.user, position, true);
    mutex_lock(&log->mutex);
    while (log->reserve == reserve && log->failure.status == PAWL_OK) {
        condition_wait(&log->changed, &log->mutex);
    }
    log->is_starved = false;
}

pawl_status wal_claim_extent(wal *log, uint64_t position, uint32_t *claimed) {
    ASSERT(position % log->log.segment_bytes == 0);
    mutex_lock(&log->mutex);
    pawl_status status = wal_check_length(log);
    while (status == PAWL_OK) {
        const size_t extent =
            find_free_extent(log, at_file_limit(log) ? log->reserve : log->released);
        if (log->failure.status != PAWL_OK) {
            status = error_restore(&log->failure);
        } else if (extent < log->extent_count) {
            ASSERT(extent != log->stats.cursor.extent);
            log->extent_ends[extent] = position + log->log.segment_bytes;
            *claimed = (uint32_t)extent;
            break;
        } else if (log->growing) {
            condition_wait(&log->changed, &log->mutex);
        } else if (at_file_limit(log) &&
                   find_free_extent(log, log->restart_position) < log->extent_count) {
            await_release(log);
        } else {
            status = grow(log, false);
        }
    }
    mutex_unlock(&log->mutex);
    return status;
}
