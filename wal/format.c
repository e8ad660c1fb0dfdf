/* Checksums, and the operations on the log file as a whole. format.h describes the format. */
#include "wal/format.h"

#include "os/base/error.h"

#include <string.h>
#include <xxhash.h>

static const char file_magic[8] = {'P', 'A', 'W', 'L', '-', 'L', 'O', 'G'};

bool wal_segment_bytes_valid(uint64_t bytes) {
    return bytes >= WAL_MIN_SEGMENT_BYTES && bytes <= WAL_MAX_SEGMENT_BYTES &&
           (bytes & (bytes - 1)) == 0;
}

uint64_t wal_header_checksum(const wal_file *log, const wal_frame_header *header) {
    return XXH3_64bits_withSeed(header, offsetof(wal_frame_header, checksum), log->identity);
}

uint64_t wal_payload_checksum(const uint8_t *payload, size_t size, uint64_t chain) {
    return XXH3_64bits_withSeed(payload, size, chain);
}

void wal_cursor_advance(wal_cursor *cursor, const wal_frame_header *header) {
    cursor->position += wal_frame_bytes(header->payload_bytes);
    cursor->extent = header->next_extent;
    cursor->chain = header->checksum;
    cursor->sequence = header->sequence;
}

static uint64_t file_checksum(const wal_file_header *header) {
    return XXH3_64bits(header, offsetof(wal_file_header, checksum));
}

int wal_file_zero_extent(const wal_file *log, uint64_t extent) {
    const os_table *os = log->os;
    /* Writes small pieces, so that a commit's write never queues behind a large one. */
    const size_t piece = min_u64(log->segment_bytes, 256 << 10);
    void *zeroes = os->map(os, piece, true);
    if (zeroes == NULL) {
        return ENOMEM;
    }
    int code = 0;
    for (uint64_t done = 0; code == 0 && done < log->segment_bytes; done += piece) {
        code = os->write(os, log->file, zeroes, piece, wal_extent_offset(log, extent) + done);
    }
    os->unmap(os, zeroes, piece, true);
    return code;
}

pawl_status wal_file_create(const wal_file *log) {
    const os_table *os = log->os;
    wal_file_header header = {.version = FORMAT_VERSION,
                              .segment_bytes = (uint32_t)log->segment_bytes,
                              .identity = log->identity};
    memcpy(header.magic, file_magic, sizeof file_magic);
    header.checksum = file_checksum(&header);
    uint8_t sector[OS_SECTOR_BYTES] = {0};
    memcpy(sector, &header, sizeof header);

    int code = os->resize(os, log->file, wal_extent_offset(log, 1));
    if (code == 0) {
        code = os->write(os, log->file, sector, sizeof sector, 0);
    }
    if (code == 0) {
        code = wal_file_zero_extent(log, 0);
    }
    if (code == 0) {
        code = os->sync(os, log->file);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot create the log", log->path);
}

pawl_status wal_file_load(wal_file *log) {
    wal_file_header header;
    const int code = log->os->read(log->os, log->file, &header, sizeof header, 0);
    if (code != 0 && code != ENODATA) {
        return FAIL_OS(code, "%s: cannot read the log", log->path);
    }
    log->segment_bytes =
        code == 0 && wal_segment_bytes_valid(header.segment_bytes) ? header.segment_bytes : 0;
    if (code != 0 || memcmp(header.magic, file_magic, sizeof file_magic) != 0 ||
        header.checksum != file_checksum(&header)) {
        return FAIL(PAWL_CORRUPT, "%s: the header is damaged, or this is no Pawl log", log->path);
    }
    if (header.version == 0 || header.version > FORMAT_VERSION) {
        return FAIL(PAWL_FOREIGN, "%s has format %u, and Pawl %s reads format %d; use a newer Pawl",
                    log->path, header.version, PAWL_VERSION, FORMAT_VERSION);
    }
    if (log->segment_bytes == 0) {
        return FAIL(PAWL_CORRUPT, "%s: the header has an impossible segment size", log->path);
    }
    log->identity = header.identity;
    return PAWL_OK;
}

pawl_status wal_file_extents(const wal_file *log, uint64_t *extents) {
    uint64_t size = 0;
    const int code = log->os->size(log->os, log->file, &size);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot read the size", log->path);
    }
    *extents = size < OS_SECTOR_BYTES ? 0 : (size - OS_SECTOR_BYTES) / log->segment_bytes;
    return PAWL_OK;
}
