/* The grid's geometry: its shape, the cell of a point, and boxes of cells. */
#include "index/grid.h"

#include "os/base/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    BOUNDED_BITS = 32, /* of a cell, in a grid that has bounds */
    CELL_BITS = 63,
    MAX_AXIS_CELLS = 1 << 24 /* a float holds every whole number up to this */
};

/* Gives each axis its bits of a cell. If they do not fit, or the cell size is not a positive normal
 * float, makes the shape a single cell and returns false. */
static bool lay_out(grid_shape *shape, double cell_size, uint32_t most_bits) {
    uint32_t used = 0;
    for (grid_axis *axis = shape->axes; axis < shape->axes + AXES; axis++) {
        const uint32_t span = (uint32_t)(axis->last - axis->first);
        const uint32_t bits = span > 0 ? 32 - (uint32_t)__builtin_clz(span) : 0;
        axis->shift = bits > 0 ? used % 64 : 0;
        axis->mask = (bit(bits) - 1) << axis->shift;
        used += bits;
    }
    const bool fits = used <= most_bits && cell_size >= FLT_MIN && cell_size <= FLT_MAX;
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
    return lay_out(shape, cell_size, BOUNDED_BITS);
}

bool grid_shape_around(grid_shape *shape, uint32_t axis_count, double cell_size) {
    static const int32_t halves[][AXES] = {{1 << 23, 1 << 23, 0}, {1 << 20, 1 << 20, 1 << 20}};
    for (uint32_t i = 0; i < AXES; i++) {
        const int32_t half = halves[axis_count == AXES][i];
        shape->axes[i] = (grid_axis){.first = -half, .last = half > 0 ? half - 1 : 0};
    }
    return lay_out(shape, cell_size, CELL_BITS);
}

grid_cell grid_cell_at(const grid_shape *shape, const double *point) {
    grid_cell cell = 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        if (shape->axes[axis].mask != 0) {
            cell |= grid_axis_part(&shape->axes[axis], shape->cell_size, (float)point[axis]);
        }
    }
    return cell;
}

cell_box cell_box_join(const grid_shape *shape, cell_box a, cell_box b) {
    cell_box joined = {0};
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const grid_cell mask = shape->axes[axis].mask;
        joined.low |= min_u64(a.low & mask, b.low & mask);
        joined.high |= max_u64(a.high & mask, b.high & mask);
    }
    return joined;
}

bool cell_boxes_meet(const grid_shape *shape, cell_box a, cell_box b) {
    bool meet = true;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const grid_cell mask = shape->axes[axis].mask;
        meet &= (a.low & mask) <= (b.high & mask) && (b.low & mask) <= (a.high & mask);
    }
    return meet;
}

/* Goes from the highest axis down. Where the cell is below the box, this axis and the lower ones
 * move to the box's low corner. Where it is above, the next higher axis steps on and the search
 * starts again. */
bool cell_box_seek(const grid_shape *shape, cell_box box, grid_cell *cell) {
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

void cell_box_split(const grid_shape *shape, cell_box box, cell_box *lower, cell_box *upper) {
    const grid_axis *longest = NULL;
    grid_cell span = 0;
    for (const grid_axis *axis = shape->axes; axis < shape->axes + AXES; axis++) {
        const grid_cell own = ((box.high & axis->mask) - (box.low & axis->mask)) >> axis->shift;
        longest = longest == NULL || own > span ? axis : longest;
        span = max_u64(span, own);
    }
    ASSERT(span > 0);
    const grid_cell middle = (box.low & longest->mask) + (span / 2 << longest->shift);
    *lower = (cell_box){box.low, (box.high & ~longest->mask) | middle};
    *upper = (cell_box){(box.low & ~longest->mask) | (middle + bit(longest->shift)), box.high};
}

/* The outermost cells have no outer edge. The slack covers the rounding of a cell's number. */
double cell_box_gap_squared(const grid_shape *shape, cell_box box, const double *point,
                            uint32_t axis_count) {
    double sum = 0;
    for (uint32_t i = 0; i < axis_count; i++) {
        const grid_axis *axis = &shape->axes[i];
        const int32_t low = (int32_t)grid_part(shape, i, box.low) + axis->first;
        const int32_t high = (int32_t)grid_part(shape, i, box.high) + axis->first;
        const double start = axis->origin + (double)low * shape->cell_size;
        const double end = axis->origin + ((double)high + 1) * shape->cell_size;
        const double slack = (fabs(start) + fabs(end) + fabs((double)axis->origin)) * 0x1p-20;
        double gap = 0;
        if (low > axis->first && point[i] < start - slack) {
            gap = start - slack - point[i];
        } else if (high < axis->last && point[i] > end + slack) {
            gap = point[i] - end - slack;
        }
        sum += gap * gap;
    }
    return sum * (1 - 0x1p-40);
}
