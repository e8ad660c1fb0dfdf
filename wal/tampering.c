/* Notices that somebody else has cut the open log short, or has copied another file over it.
 *
 * Another world's log has another header. An older copy of this one lacks the latest frames, but
 * the log goes on writing into it. So a check also looks for the frame that was the latest at the
 * check before. */
#include "wal/state.h"

#include <string.h>
#include <xxhash.h>

static pawl_status read_sector(const wal *log, uint64_t offset) {
    const os_table *os = log->log.os;
    const int code = os->read(os, log->side.file, log->witness.sector, OS_SECTOR_BYTES, offset);
    if (code == ENODATA) {
        return FAIL(PAWL_IO, "%s was cut short while the world was open", log->log.path);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read the log", log->log.path);
}

static pawl_status sum_header(const wal *log, uint64_t *sum) {
    PAWL_TRY(read_sector(log, 0));
    *sum = XXH3_64bits(log->witness.sector, OS_SECTOR_BYTES);
    return PAWL_OK;
}

pawl_status wal_witness_open(wal *log) {
    log->witness.sector = log->log.os->map(log->log.os, OS_SECTOR_BYTES, true);
    return log->witness.sector != NULL ? sum_header(log, &log->witness.header_sum) : FAIL_MEMORY();
}

void wal_witness_close(wal *log) {
    if (log->witness.sector != NULL) {
        log->log.os->unmap(log->log.os, log->witness.sector, OS_SECTOR_BYTES, true);
    }
}

static pawl_status examine(const wal *log, os_file_facts *facts) {
    ASSERT_LOCKED(&log->mutex);
    const int code = log->log.os->examine(log->log.os, log->side.file, NULL, facts);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot read the size", log->log.path);
    }
    return facts->size >= wal_extent_offset(&log->log, log->extent_count)
               ? PAWL_OK
               : FAIL(PAWL_IO, "%s was cut short while the world was open", log->log.path);
}

pawl_status wal_check_length(const wal *log) {
    os_file_facts facts;
    return examine(log, &facts);
}

static pawl_status overwritten(const wal *log) {
    return FAIL(PAWL_IO, "%s was overwritten while the world was open", log->log.path);
}

/* Checks that a frame is still in the file, unless the log has used its extent again. */
static pawl_status find_landmark(wal *log, const wal_landmark *landmark) {
    if (!landmark->exists) {
        return PAWL_OK;
    }
    const wal_cursor *at = &landmark->at;
    wal_frame_header header;
    PAWL_TRY(read_sector(log, wal_cursor_offset(&log->log, at)));
    memcpy(&header, log->witness.sector, sizeof header);
    mutex_lock(&log->mutex);
    const bool is_reused =
        log->extent_ends[at->extent] != at->position + wal_segment_rest(&log->log, at->position);
    mutex_unlock(&log->mutex);
    return is_reused || header.checksum == landmark->checksum ? PAWL_OK : overwritten(log);
}

pawl_status wal_check_file(wal *log, bool only_if_changed) {
    wal_witness *witness = &log->witness;
    os_file_facts facts = {0};
    mutex_lock(&log->mutex);
    const wal_landmark latest = log->landmark;
    const pawl_status status = examine(log, &facts);
    mutex_unlock(&log->mutex);
    const bool is_same_frame = latest.checksum == witness->landmark.checksum;
    if (status != PAWL_OK ||
        (only_if_changed && is_same_frame && facts.changed_ns == witness->changed_ns)) {
        return status;
    }
    uint64_t header_sum = 0;
    PAWL_TRY(sum_header(log, &header_sum));
    if (header_sum != witness->header_sum) {
        return overwritten(log);
    }
    if (!is_same_frame) {
        PAWL_TRY(find_landmark(log, &witness->landmark));
    }
    witness->landmark = latest;
    witness->changed_ns = facts.changed_ns;
    return find_landmark(log, &latest);
}
