/* How an archetype's rows are grouped. A slot is a row's position in its table, from 0. A block is
 * 1,024 adjacent slots, and a cluster is 64 of them: one word of bits. Within a block, a position
 * is called a row. */
#ifndef PAWL_DB_STORAGE_GEOMETRY_H
#define PAWL_DB_STORAGE_GEOMETRY_H

#include "os/base/bits.h"
#include "os/base/bytes.h"

enum {
    CLUSTER_ROWS = 64,
    BLOCK_CLUSTERS = 16,
    ALL_CLUSTERS = (1 << BLOCK_CLUSTERS) - 1, /* a bit for each */
    BLOCK_ROWS = CLUSTER_ROWS * BLOCK_CLUSTERS,
    MAX_TABLE_BLOCKS = 1 << 21
};

/* Some adjacent clusters of one archetype, counted over all its blocks. */
typedef struct cluster_range {
    uint32_t archetype;
    uint32_t first;
    uint32_t count;
} cluster_range;

/* The bits of `cluster` that lie in the rows [first, end), of which there must be some. */
static inline uint64_t cluster_bits(uint32_t cluster, uint32_t first, uint32_t end) {
    const uint32_t start = cluster * CLUSTER_ROWS;
    const uint64_t from = first > start ? UINT64_MAX << (first - start) : UINT64_MAX;
    return end < start + CLUSTER_ROWS ? from & low_bits(end - start) : from;
}

/* In a bit for each row of a block: the first from `row` on that is `set`, or BLOCK_ROWS. */
static inline uint32_t row_bits_find(const uint64_t *words, uint32_t row, bool set) {
    for (; row < BLOCK_ROWS; row = (row / CLUSTER_ROWS + 1) * CLUSTER_ROWS) {
        const uint64_t word = words[row / CLUSTER_ROWS];
        uint64_t rest = (set ? word : ~word) >> row % CLUSTER_ROWS;
        if (rest != 0) {
            return row + take_bit(&rest);
        }
    }
    return BLOCK_ROWS;
}

/* Of some of a cluster's rows, a bit for each, those whose values of `size` bytes differ. */
static inline uint64_t cluster_changed_rows(const uint8_t *after, const uint8_t *before,
                                            size_t size, uint64_t rows) {
    uint64_t changed = 0;
    while (rows != 0) {
        const uint32_t row = take_bit(&rows);
        changed |= (uint64_t)!bytes_equal(after + row * size, before + row * size, size) << row;
    }
    return changed;
}

/* Sets the bits of the rows [first, end), in an array with one for each row of a block. */
static inline void row_bits_add_span(uint64_t *words, uint32_t first, uint32_t end) {
    if (end - first == BLOCK_ROWS) {
        memset(words, 0xff, BLOCK_CLUSTERS * sizeof *words);
        return;
    }
    for (uint32_t cluster = first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
        words[cluster] |= cluster_bits(cluster, first, end);
    }
}

#endif
