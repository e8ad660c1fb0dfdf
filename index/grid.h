/* A grid over a B+tree whose key is a realm and a cell, so that memory follows the entities.
 *
 * A cell is one word: x in the lowest bits, then y, then z. So a row of cells is one range of keys.
 * A coordinate's cell never falls as the coordinate rises; that alone makes searches exact. */
#ifndef PAWL_INDEX_GRID_H
#define PAWL_INDEX_GRID_H

#include "index/btree.h"

enum { AXES = 3, GRID_KEY_WORDS = 2, GRID_ENTRY_WORDS = 3 };

typedef struct grid_axis {
    float origin;
    int32_t first; /* the lowest cell's number, which is stored as 0 */
    int32_t last;
    uint32_t shift;
    uint32_t mask; /* in place */
} grid_axis;

typedef struct grid_shape {
    float cell_size;
    grid_axis axes[AXES];
} grid_shape;

/* False if they make no grid, and the shape then has a single cell. */
bool grid_shape_within(grid_shape *shape, const double *low, const double *high, double cell_size);
/* The same around the origin, as far as the bits reach. */
bool grid_shape_around(grid_shape *shape, uint32_t axis_count, double cell_size);

/* Adds one axis to `count` cells. Both arrays have room for the next multiple of four. */
void grid_add_axis(const grid_shape *shape, uint32_t axis, const float *coordinates, size_t count,
                   uint32_t *cells);
uint32_t grid_cell_at(const grid_shape *shape, const double *point);

static inline uint32_t grid_part(const grid_shape *shape, uint32_t axis, uint32_t cell) {
    return (cell & shape->axes[axis].mask) >> shape->axes[axis].shift;
}

/* Two corners, both included. */
typedef struct cell_box {
    uint32_t low;
    uint32_t high;
} cell_box;

cell_box cell_box_join(const grid_shape *shape, cell_box a, cell_box b);
bool cell_boxes_meet(const grid_shape *shape, cell_box a, cell_box b);

/* The box's first cell from `*cell` on. False if there is none. */
bool cell_box_seek(const grid_shape *shape, cell_box box, uint64_t *cell);

/* The last cell of the box's row that `cell` is in. */
static inline uint32_t cell_box_row_end(const grid_shape *shape, cell_box box, uint32_t cell) {
    return (cell & ~shape->axes[0].mask) | (box.high & shape->axes[0].mask);
}

typedef struct grid_walk {
    const btree *tree;
    const grid_shape *shape;
    cell_box box;
    bool goes_by_rows;
    bool is_done;
    uint64_t next[GRID_ENTRY_WORDS];
} grid_walk;

grid_walk grid_walk_box(const btree *tree, uint64_t realm, const grid_shape *shape, cell_box box);

/* Copies up to `capacity` of the box's entries, in order. Fewer only at the end. */
size_t grid_walk_next(grid_walk *walk, uint64_t *entries, size_t capacity);

#endif
