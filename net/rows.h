/* The entities of one view: dense rows, and a hash table from their ids. */
#ifndef PAWL_NET_ROWS_H
#define PAWL_NET_ROWS_H

#include "bytes.h"
#include "os/base/hash_map.h"

#include <pawl/net/mirror.h>

/* The head of an entity's row. The component values follow it. */
typedef struct row {
    pawl_mirrored shown;
    uint64_t last_frame; /* the last frame that named it, as pawl_mirror.attempts */
} row;

typedef struct rows {
    buffer memory;
    size_t row_bytes;
    size_t count;
    hash_map numbers; /* from an entity's id to the index of its row plus one */
} rows;

static inline row *rows_at(const rows *table, size_t index) {
    return (row *)(table->memory.bytes + index * table->row_bytes);
}

row *rows_find(const rows *table, pawl_entity entity);
/* Appends a zeroed row for the entity. Null without memory. */
row *rows_add(rows *table, pawl_entity entity);
/* Removes the entity, which must be there, and moves the last row into the gap. */
void rows_remove(rows *table, pawl_entity entity);
void rows_release(rows *table);

#endif
