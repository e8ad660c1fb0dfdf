#include "db/space/strays.h"

#include "os/base/vector.h"

/* With fewer rows than this, a loop over them is quicker than a vectorised one over all 64. */
enum { FEW_ROWS = 8 };

/* Tests a whole cluster whose rows are `stride` floats, of which the first are the position. */
SPECIALISED uint64_t test_floats(const grid_shape *known, const float *values,
                                 const grid_cell *cells, uint32_t axis_count, size_t stride) {
    const grid_shape shape = *known;
    uint8_t flags[CLUSTER_ROWS];
    for (size_t row = 0; row < CLUSTER_ROWS; row++) {
        const float *at = values + row * stride;
        flags[row] =
            cells[row] !=
            (grid_axis_part(&shape.axes[0], shape.cell_size, at[0]) |
             grid_axis_part(&shape.axes[1], shape.cell_size, at[1]) |
             (axis_count == AXES ? grid_axis_part(&shape.axes[2], shape.cell_size, at[2]) : 0));
    }
    return bits_of_flags(flags);
}

/* Each common layout gets a loop of its own. The others are first copied into one of those. */
SPECIALISED uint64_t test_any(const grid_shape *shape, const space_layout *layout,
                              const uint8_t *values, size_t size, const grid_cell *cells) {
    bool is_plain = size == 2 * sizeof(float) || size == 3 * sizeof(float);
    for (uint32_t axis = 0; axis < layout->axis_count; axis++) {
        is_plain &=
            layout->types[axis] == PAWL_F32 && layout->offsets[axis] == axis * sizeof(float);
    }
    /* A flat position has a z of 0, which need not be the lowest cell's. */
    is_plain &= layout->axis_count == AXES || shape->axes[2].mask == 0;
    const float *floats = (const float *)(const void *)values;
    if (is_plain && size == 2 * sizeof(float)) {
        return test_floats(shape, floats, cells, 2, 2);
    }
    if (is_plain && layout->axis_count == 2) {
        return test_floats(shape, floats, cells, 2, 3);
    }
    float copies[CLUSTER_ROWS * AXES];
    for (size_t row = 0; !is_plain && row < CLUSTER_ROWS; row++) {
        double point[AXES];
        position_read(layout, values + row * size, point);
        for (uint32_t axis = 0; axis < AXES; axis++) {
            copies[row * AXES + axis] = (float)point[axis];
        }
    }
    return test_floats(shape, is_plain ? floats : copies, cells, AXES, AXES);
}

VECTORISED(uint64_t, test_cluster, test_any,
           (const grid_shape *shape, const space_layout *layout, const uint8_t *values, size_t size,
            const grid_cell *cells),
           (shape, layout, values, size, cells))

uint64_t strays_among(const written_positions *page, uint32_t cluster, uint64_t rows) {
    const schema_archetype *archetype = page->block->table->archetype;
    const space_layout *layout = &archetype->space;
    const size_t size = archetype->columns[layout->position_column].size;
    const uint32_t start = cluster * CLUSTER_ROWS;
    const uint32_t realm = outline_realm(page->block, cluster);
    if (realm != MIXED_REALMS && start + CLUSTER_ROWS <= page->rows &&
        count_bits(rows) >= (size <= 3 * sizeof(float) ? FEW_ROWS : CLUSTER_ROWS / 2)) {
        return rows & test_cluster(&realm_at(page->realms, realm)->shape, layout,
                                   page->values + start * size, size, page->cells + start);
    }
    uint64_t strays = 0;
    while (rows != 0) {
        const uint32_t row = start + take_bit(&rows);
        strays |= is_stray(page, row) ? bit(row) : 0;
    }
    return strays;
}
