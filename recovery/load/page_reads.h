/* Reads a world's pages from an image, on all processors, while the caller builds from others. */
#ifndef PAWL_RECOVERY_LOAD_PAGE_READS_H
#define PAWL_RECOVERY_LOAD_PAGE_READS_H

#include "recovery/load/image.h"

typedef struct page_read {
    uint32_t stream;
    uint64_t offset;
    void *to;
    size_t bytes;
    uint64_t progress_bytes; /* what it counts for on the meter */
} page_read;

/* Does the reads, which are an array of page_read. Meanwhile it calls `build`, unless that is null,
 * which may use the image. Only the calling thread runs `build` and reports progress. */
pawl_status page_reads_run(image *contents, const byte_buffer *reads, progress *meter,
                           pawl_status (*build)(void *user), void *user);

#endif
