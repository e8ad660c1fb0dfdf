/* The grid's geometry: its shape, the cell of a point, and boxes of cells. */
#include "index/grid.h"

#include "os/base/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    CELL_BITS = 32,
    MAX_AXIS_CELLS = 1 << 24 /* a float holds every whole number up to this */
};

typedef float float_lanes __attribute__((vector_size(16)));
typedef int32_t int_lanes __attribute__((vector_size(16)));
typedef uint32_t cell_lanes __attribute__((vector_size(16)));

/* Gives each axis its bits of a cell. If they do not fit, or the cell size is not a positive normal
 * float, makes the shape a single cell and returns false. */
static bool lay_out(grid_shape *shape, double cell_size) {
    uint32_t used = 0;
    for (grid_axis *axis = shape->axes; axis < shape->axes + AXES; axis++) {
        const uint32_t span = (uint32_t)(axis->last - axis->first);
        const uint32_t bits = span > 0 ? CELL_BITS - (uint32_t)__builtin_clz(span) : 0;
        axis->shift = bits > 0 ? used % CELL_BITS : 0;
        axis->mask = ((1U << bits) - 1) << axis->shift;
        used += bits;
    }
    const bool fits = used <= CELL_BITS && cell_size >= FLT_MIN && cell_size <= FLT_MAX;
    shape->cell_size = fits ? (float)cell_size : 1;
    if (!fits) {
        memset(shape->axes, 0, sizeof shape->axes);
    }
    ASSERT((shape->axes[0].mask & shape->axes[1].mask) == 0 &&
           ((shape->axes[0].mask | shape->axes[1].mask) & shape->axes[2].mask) == 0);
    return fits;
}

bool grid_shape_within(grid_shape *shape, const double *low, const double *high, double cell_size) {
    for (uint32_t i = 0; i < AXES; i++) {
        const double cells = ceil((high[i] - low[i]) / cell_size);
        const bool fits = cells >= 0 && cells <= MAX_AXIS_CELLS && low[i] <= high[i] &&
                          low[i] >= -FLT_MAX && high[i] <= FLT_MAX;
        shape->axes[i] =
            fits ? (grid_axis){.origin = (float)low[i], .last = cells > 1 ? (int32_t)cells - 1 : 0}
                 : (grid_axis){0};
        cell_size = fits ? cell_size : NAN;
    }
    return lay_out(shape, cell_size);
}

bool grid_shape_around(grid_shape *shape, uint32_t axis_count, double cell_size) {
    static const int32_t halves[][AXES] = {{1 << 15, 1 << 15, 0}, {1 << 10, 1 << 10, 1 << 9}};
    for (uint32_t i = 0; i < AXES; i++) {
        const int32_t half = halves[axis_count == AXES][i];
        shape->axes[i] = (grid_axis){.first = -half, .last = half > 0 ? half - 1 : 0};
    }
    return lay_out(shape, cell_size);
}

static float_lanes choose(int_lanes condition, float_lanes yes, float_lanes no) {
    return (float_lanes)((condition & (int_lanes)yes) | (~condition & (int_lanes)no));
}

/* Returns the cell numbers of four offsets from the origin, clamped to [first, last] and counted
 * from `first`. It divides, rather than multiply by a reciprocal, so that a multiple of the cell
 * size starts a cell exactly. NaN fails the first comparison, and so goes to `first`. */
static inline cell_lanes cell_numbers(float_lanes offsets, float cell_size, int_lanes first,
                                      int_lanes last) {
    const float_lanes lowest = __builtin_convertvector(first, float_lanes);
    const float_lanes highest = __builtin_convertvector(last, float_lanes);
    float_lanes at = offsets / cell_size;
    at = choose(at >= lowest, at, lowest);
    at = choose(at <= highest, at, highest);
    int_lanes number = __builtin_convertvector(at, int_lanes);
    number += at < __builtin_convertvector(number, float_lanes); /* true is -1 */
    return (cell_lanes)(number - first);
}

void grid_add_axis(const grid_shape *shape, uint32_t axis, const float *coordinates, size_t count,
                   uint32_t *cells) {
    ASSERT(axis < AXES);
    const grid_axis along = shape->axes[axis];
    const float cell_size = shape->cell_size;
    for (size_t i = 0; i < count; i += 4) {
        float_lanes at;
        cell_lanes packed;
        memcpy(&at, coordinates + i, sizeof at);
        memcpy(&packed, cells + i, sizeof packed);
        packed |= cell_numbers(at - along.origin, cell_size, (int_lanes){0} + along.first,
                               (int_lanes){0} + along.last)
                  << along.shift;
        memcpy(cells + i, &packed, sizeof packed);
    }
}

uint32_t grid_cell_at(const grid_shape *shape, const double *point) {
    const grid_axis *axes = shape->axes;
    const float_lanes offsets = {(float)point[0] - axes[0].origin, (float)point[1] - axes[1].origin,
                                 (float)point[2] - axes[2].origin};
    const cell_lanes numbers = cell_numbers(
        offsets, shape->cell_size, (int_lanes){axes[0].first, axes[1].first, axes[2].first},
        (int_lanes){axes[0].last, axes[1].last, axes[2].last});
    return numbers[0] << axes[0].shift | numbers[1] << axes[1].shift | numbers[2] << axes[2].shift;
}

cell_box cell_box_join(const grid_shape *shape, cell_box a, cell_box b) {
    cell_box joined = {0};
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const uint32_t mask = shape->axes[axis].mask;
        joined.low |= (uint32_t)min_u64(a.low & mask, b.low & mask);
        joined.high |= (uint32_t)max_u64(a.high & mask, b.high & mask);
    }
    return joined;
}

bool cell_boxes_meet(const grid_shape *shape, cell_box a, cell_box b) {
    bool meet = true;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const uint32_t mask = shape->axes[axis].mask;
        meet &= (a.low & mask) <= (b.high & mask) && (b.low & mask) <= (a.high & mask);
    }
    return meet;
}

/* Goes from the highest axis down. Where the cell is below the box, this axis and the lower ones
 * move to the box's low corner. Where it is above, the next higher axis steps on and the search
 * starts again. */
bool cell_box_seek(const grid_shape *shape, cell_box box, uint64_t *cell) {
    for (uint32_t axis = AXES; axis-- > 0 && *cell <= box.high;) {
        const uint64_t mask = shape->axes[axis].mask;
        const uint64_t from_here = mask | (mask - 1);
        if ((*cell & mask) < (box.low & mask)) {
            *cell = (*cell & ~from_here) | (box.low & from_here);
        } else if ((*cell & mask) > (box.high & mask)) {
            *cell = (*cell | from_here) + 1;
            axis = AXES;
        }
    }
    return *cell <= box.high;
}
