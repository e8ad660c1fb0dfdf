/* A spatial grid, kept in a B+tree so that its memory follows the number of entities and not the
 * size of the world. An entry of the tree is three words: the realm, the cell and the entity's id.
 *
 * A cell is a word that packs one number for each axis: x in the lowest bits, then y, then
 * z. So a line of cells along x is one range of keys.
 *
 * 1. The axes' masks do not overlap, and each is wide enough for `last` - `first`.
 * 2. A coordinate's cell number never falls as the coordinate rises. Coordinates outside the grid
 *    go to its outermost cells, and NaN to the lowest. So the cells of a box's corners enclose the
 *    cell of every point in the box, whatever the rounding. */
#ifndef PAWL_INDEX_GRID_H
#define PAWL_INDEX_GRID_H

#include "index/split_tree.h"

enum { AXES = 3, GRID_KEY_WORDS = 2, GRID_ENTRY_WORDS = 3 };

typedef uint64_t grid_cell;

typedef struct grid_axis {
    float origin;   /* the coordinate where cell number 0 starts */
    int32_t first;  /* the lowest cell's number, which is stored as 0 */
    int32_t last;   /* the highest cell's number */
    uint32_t shift; /* of this axis within a cell */
    grid_cell mask; /* the bits of a cell that hold this axis */
} grid_axis;

typedef struct grid_shape {
    float cell_size;
    grid_axis axes[AXES];
} grid_shape;

/* Lays out a grid from the corner `low` to the corner `high`. Returns false if the bounds or the
 * cell size are not valid, or need more cells than 32 bits can number. The shape then has one
 * cell. */
bool grid_shape_within(grid_shape *shape, const double *low, const double *high, double cell_size);
/* Lays out a grid of 2 or 3 axes that is centred on the origin, with 2^24 cells along each of two
 * axes, or 2^21 along each of three. Returns false, and gives the shape one cell, if the cell size
 * is not valid. */
bool grid_shape_around(grid_shape *shape, uint32_t axis_count, double cell_size);

/* Returns the cell of a point, which has AXES coordinates. */
grid_cell grid_cell_at(const grid_shape *shape, const double *point);

/* Returns a coordinate's part of a cell. It divides, rather than multiply by a reciprocal, so that
 * a multiple of the cell size starts a cell exactly. NaN fails the first comparison, and so goes to
 * `first`. */
SPECIALISED grid_cell grid_axis_part(const grid_axis *axis, float cell_size, float coordinate) {
    const float lowest = (float)axis->first;
    const float highest = (float)axis->last;
    float at = (coordinate - axis->origin) / cell_size;
    at = at > lowest ? at : lowest;
    at = at < highest ? at : highest;
    const int32_t truncated = (int32_t)at;
    return (grid_cell)(uint32_t)(truncated - (at < (float)truncated) - axis->first) << axis->shift;
}

/* Returns a cell's number along one axis, counted from the lowest cell. */
static inline uint32_t grid_part(const grid_shape *shape, uint32_t axis, grid_cell cell) {
    return (uint32_t)((cell & shape->axes[axis].mask) >> shape->axes[axis].shift);
}

/* A box of cells, given by its lowest and highest corner. Both are included. */
typedef struct cell_box {
    grid_cell low;
    grid_cell high;
} cell_box;

/* Returns the smallest box that holds both. */
cell_box cell_box_join(const grid_shape *shape, cell_box a, cell_box b);
/* Returns whether two boxes share a cell. */
bool cell_boxes_meet(const grid_shape *shape, cell_box a, cell_box b);

/* Advances `*cell` to the first cell of the box that is not below it in key order. Returns false if
 * there is none. */
bool cell_box_seek(const grid_shape *shape, cell_box box, grid_cell *cell);

/* Halves a box of several cells across its longest axis. */
void cell_box_split(const grid_shape *shape, cell_box box, cell_box *lower, cell_box *upper);

/* Returns the square of a distance from `point` that nothing in the box's cells is below. */
double cell_box_gap_squared(const grid_shape *shape, cell_box box, const double *point,
                            uint32_t axis_count);

/* Returns the box's last cell in the line along x that holds `cell`. */
static inline grid_cell cell_box_line_end(const grid_shape *shape, cell_box box, grid_cell cell) {
    return (cell & ~shape->axes[0].mask) | (box.high & shape->axes[0].mask);
}

/* An iterator over the entries of one realm that lie in a box. Like btree_scan it needs no lock. */
typedef struct grid_walk {
    const split_tree *tree;
    uint64_t moment;
    const grid_shape *shape;
    cell_box box;
    bool goes_by_lines; /* it scans each line of cells apart, instead of filtering longer scans */
    bool is_done;
    uint64_t next[GRID_ENTRY_WORDS]; /* the entry at which the next scan starts */
} grid_walk;

/* Starts a walk. The tree and the shape must outlive it. */
grid_walk grid_walk_box(const split_tree *tree, uint64_t moment, uint64_t realm,
                        const grid_shape *shape, cell_box box);

/* Copies up to `capacity` of the box's next entries, in order, and returns how many. It returns
 * fewer only at the end of the walk. */
size_t grid_walk_next(grid_walk *walk, uint64_t *entries, size_t capacity);

#endif
