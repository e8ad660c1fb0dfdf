/* The entities of one view: dense rows, and a hash table from their ids. */
#ifndef PAWL_NET_ROWS_H
#define PAWL_NET_ROWS_H

#include "bytes.h"

#include <pawl/net/mirror.h>

/* Its values follow it. */
typedef struct row {
    pawl_mirrored shown;
    uint64_t named_in; /* the number of the last attempt at a frame that named it */
} row;

typedef struct rows {
    buffer memory;
    size_t row_bytes;
    size_t count;
    uint32_t *slots; /* a row's index plus one, or 0; at most half are used */
    size_t slot_count;
} rows;

static inline row *rows_at(const rows *table, size_t index) {
    return (row *)(table->memory.bytes + index * table->row_bytes);
}

row *rows_find(const rows *table, pawl_entity entity);
/* A zeroed last row, or null without memory. */
row *rows_add(rows *table, pawl_entity entity);
/* The last row takes its place. */
void rows_remove(rows *table, pawl_entity entity);
void rows_release(rows *table);

#endif
