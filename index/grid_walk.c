/* Finds the entries of a grid's B+tree that lie in a box of cells. */
#include "index/grid.h"

#include <string.h>

enum {
    /* A box with more lines of cells than this is not scanned line by line: its lines are mostly
     * empty, or long enough to make up for reading past their ends. */
    MAX_SOUGHT_LINES = 16,
    /* In such a box, how many entries are read before the walk skips ahead to the box again. */
    SKIP_ENTRIES = 32
};

grid_walk grid_walk_box(const split_tree *tree, uint64_t moment, uint64_t realm,
                        const grid_shape *shape, cell_box box) {
    uint64_t lines = 1;
    for (uint32_t axis = 1; axis < AXES; axis++) {
        lines *= grid_part(shape, axis, box.high) - grid_part(shape, axis, box.low) + 1;
    }
    return (grid_walk){
        tree, moment, shape, box, lines <= MAX_SOUGHT_LINES, false, {realm, box.low, 0}};
}

/* Moves the entries that lie in the walk's box to the front, and returns how many there are. */
static size_t keep_inside(const grid_walk *walk, uint64_t *entries, size_t count) {
    size_t kept = 0;
    for (const uint64_t *entry = entries; entry < entries + count * GRID_ENTRY_WORDS;
         entry += GRID_ENTRY_WORDS) {
        if (cell_boxes_meet(walk->shape, walk->box, (cell_box){entry[1], entry[1]})) {
            memmove(entries + kept++ * GRID_ENTRY_WORDS, entry, GRID_ENTRY_WORDS * sizeof *entry);
        }
    }
    return kept;
}

size_t grid_walk_next(grid_walk *walk, uint64_t *entries, size_t capacity) {
    size_t count = 0;
    while (count < capacity && !walk->is_done) {
        uint64_t *found = entries + count * GRID_ENTRY_WORDS;
        const uint64_t end = walk->goes_by_lines
                                 ? cell_box_line_end(walk->shape, walk->box, walk->next[1])
                                 : walk->box.high;
        const size_t wanted =
            walk->goes_by_lines ? capacity - count : min_u64(capacity - count, SKIP_ENTRIES);
        const size_t got =
            split_tree_scan(walk->tree, walk->moment, walk->next,
                            (uint64_t[]){walk->next[0], end, UINT64_MAX}, false, found, wanted);
        const uint64_t reached = got == wanted ? found[got * GRID_ENTRY_WORDS - 2] : end + 1;
        walk->next[1] = reached;
        walk->is_done = !cell_box_seek(walk->shape, walk->box, &walk->next[1]);
        walk->next[2] =
            got == wanted && walk->next[1] == reached ? found[got * GRID_ENTRY_WORDS - 1] + 1 : 0;
        count += walk->goes_by_lines ? got : keep_inside(walk, found, got);
    }
    return count;
}
