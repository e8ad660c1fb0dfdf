/* The entities of one view: dense rows, and a hash table from their ids. */
#ifndef PAWL_NET_ROWS_H
#define PAWL_NET_ROWS_H

#include "bytes.h"
#include "os/base/hash_map.h"

#include <pawl/net/mirror.h>

/* The head of an entity's row. The component values follow it, and then a held_contents for each
 * unbounded field. */
typedef struct row {
    pawl_mirrored shown;
    uint64_t last_frame; /* the last frame that named it, as pawl_mirror.attempts */
} row;

/* The contents of an unbounded field, with a zero after them. A zeroed one is empty. */
typedef struct held_contents {
    uint8_t *bytes;
    uint32_t size;
    uint32_t capacity;
} held_contents;

typedef struct rows {
    buffer memory;
    size_t row_bytes;
    size_t count;
    size_t unbounded_count; /* in each row */
    size_t contents_bytes;  /* the capacity of all their contents */
    hash_map numbers;       /* from an entity's id to the index of its row plus one */
} rows;

static inline row *rows_at(const rows *table, size_t index) {
    return (row *)(table->memory.bytes + index * table->row_bytes);
}

static inline held_contents *row_contents(const rows *table, const row *of) {
    return (held_contents *)((const uint8_t *)of + table->row_bytes) - table->unbounded_count;
}

/* Gives contents another capacity, which holds their bytes and the zero, or is 0 for empty ones.
 * Returns false, and changes nothing, without memory. */
bool rows_resize_contents(rows *table, held_contents *held, size_t capacity);

/* Moves the rows that a list of ids names to the front, in its order. */
void rows_arrange(rows *table, reader ids);

row *rows_find(const rows *table, pawl_entity entity);
/* Appends a zeroed row for the entity. Null without memory. */
row *rows_add(rows *table, pawl_entity entity);
/* Removes the entity, which must be there, and moves the last row into the gap. */
void rows_remove(rows *table, pawl_entity entity);
void rows_release(rows *table);

#endif
