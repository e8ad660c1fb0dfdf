/* The log file's format. All numbers are little-endian.
 *
 *     sector 0       wal_file_header, then zeroes
 *     from sector 1  extents of `segment_bytes` each
 *
 * The log is an endless sequence of bytes, and a position is an offset into it. The sequence is cut
 * into segments. Each segment is stored in one extent of the file, and an extent is reused once a
 * checkpoint has passed its segment.
 *
 * A segment is filled with frames. A frame is a wal_frame_header, the payload, and zeroes up to the
 * next sector. A span is a series of frames of which only the last is WAL_SEALED. Its payloads,
 * joined, are whole records that end in a seal.
 *
 * 1. A frame is valid if both checksums hold, it names the position where it was found, and its
 *    span starts no later. The payload's checksum is seeded with the header checksum of the frame
 *    before, which chains the frames.
 * 2. The log is the whole spans from the checkpoint up to the first frame that is not valid.
 * 3. A span is begun only when the one before is on disk. So a header, anywhere in the file, whose
 *    `durable` lies past the log's end proves damage. Without one, the end is a torn tail.
 * 4. Frames start on sectors, so no write touches a sector that holds acknowledged bytes.
 * 5. The file is grown to hold an extent, and synced, before a frame names that extent.
 * 6. The frame that ends at the checkpoint is never overwritten. So a log with no span after the
 *    checkpoint can still be told from an older copy of itself. */
#ifndef PAWL_WAL_FORMAT_H
#define PAWL_WAL_FORMAT_H

#include "os/base/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the files are little-endian");

enum {
    FORMAT_VERSION =
        2, /* of the store, and of a new log; an upgraded world keeps its log's header */
    WAL_MIN_SEGMENT_BYTES = 16 << 10,
    WAL_USUAL_SEGMENT_BYTES = 8 << 20,
    WAL_MAX_SEGMENT_BYTES = 64 << 20,
    WAL_MAX_FRAME_BYTES = 4 << 20,
    WAL_FRAME_MAGIC = 0x4d524650, /* "PFRM" */
    WAL_SEALED = 1
};

typedef struct wal_file_header {
    char magic[8]; /* "PAWL-LOG" */
    uint32_t version;
    uint32_t segment_bytes;
    uint64_t identity; /* random; the store holds the same */
    uint64_t checksum; /* XXH3 of the bytes before it, in every version */
} wal_file_header;

typedef struct wal_frame_header {
    uint32_t magic;
    uint16_t flags;
    uint16_t codec; /* 0: the payload is stored as it is */
    uint32_t payload_bytes;
    uint32_t next_extent; /* where the frame after this one lies */
    uint64_t position;
    uint64_t durable;  /* where this frame's span starts */
    uint64_t sequence; /* of the last commit in the span */
    uint64_t nonce;    /* random for each open, so that no frame chains to a dropped one */
    uint64_t payload_checksum;
    uint64_t checksum; /* XXH3 of the bytes before it, seeded with the identity */
} wal_frame_header;

/* A boundary between two frames, with all that is needed to read or write the next frame. */
typedef struct wal_cursor {
    uint64_t position;
    uint64_t extent;   /* holds the segment of `position` */
    uint64_t chain;    /* the header checksum of the frame before */
    uint64_t sequence; /* the `sequence` of the frame before */
} wal_cursor;

/* An open log file, and the facts from its header. It owns neither the descriptor nor the path. */
typedef struct wal_file {
    const os_table *os;
    const char *path;
    os_file file;
    uint64_t identity;
    uint64_t segment_bytes;
} wal_file;

/* Returns the size of a frame with that much payload, including its header and padding. */
static inline uint64_t wal_frame_bytes(uint64_t payload_bytes) {
    return round_up(sizeof(wal_frame_header) + payload_bytes, OS_SECTOR_BYTES);
}

/* Returns the file offset at which an extent starts. */
static inline uint64_t wal_extent_offset(const wal_file *log, uint64_t extent) {
    return OS_SECTOR_BYTES + extent * log->segment_bytes;
}

/* Returns the file offset of the frame that follows `cursor`. */
static inline uint64_t wal_cursor_offset(const wal_file *log, const wal_cursor *cursor) {
    return wal_extent_offset(log, cursor->extent) + cursor->position % log->segment_bytes;
}

/* Returns the number of bytes from `position` to the end of its segment, which is never 0. */
static inline uint64_t wal_segment_rest(const wal_file *log, uint64_t position) {
    return log->segment_bytes - position % log->segment_bytes;
}

/* Returns whether `bytes` is a power of two within the limits of a segment's size. */
bool wal_segment_bytes_valid(uint64_t bytes);

/* These two compute what a frame header's `checksum` and `payload_checksum` must be. */
uint64_t wal_header_checksum(const wal_file *log, const wal_frame_header *header);
uint64_t wal_payload_checksum(const uint8_t *payload, size_t size, uint64_t chain);

/* Moves `cursor` past the frame that follows it, whose header is given. */
void wal_cursor_advance(wal_cursor *cursor, const wal_frame_header *header);

/* Makes the open file an empty log with one extent, and syncs it. */
pawl_status wal_file_create(const wal_file *log);

/* Checks the file header, and sets `identity` and `segment_bytes` from it. Returns PAWL_CORRUPT for
 * a damaged header, and PAWL_FOREIGN for another format version. Even then it sets `segment_bytes`:
 * to the stored size if that is valid, and otherwise to 0. */
pawl_status wal_file_load(wal_file *log);

/* Counts the whole extents that the file holds. */
pawl_status wal_file_extents(const wal_file *log, uint64_t *extents);

/* Overwrites an extent with zeroes, so that later syncs of it need not update the file system's
 * metadata. Returns 0 or an errno value. */
int wal_file_zero_extent(const wal_file *log, uint64_t extent);

#endif
