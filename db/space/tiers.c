#include "db/space/tiers.h"

#include "os/base/memory.h"

enum { MAX_WORDS = 1 << 22, MAX_WORDS_ASKED = 24 };

/* A dense map is at most so many times the first box that is set in it, unless it is small. */
enum { SMALL_DENSE_WORDS = 256, DENSE_SHARE = 16, MAX_DENSE_WORDS = 4096 };

#define LOW_BITS UINT64_C(0x5555555555555555)

void tiers_reset(tier_board *board, const os_table *os, uint32_t tier) {
    for (realm_entry *realm = board->touched; realm != NULL; realm = realm->next_with_tiers) {
        tier_map *map = &realm->tiers;
        if (map->dense != NULL) {
            const grid_cell first = map->touched.low / WORD_CELLS;
            memset(map->dense + first, 0,
                   (map->touched.high / WORD_CELLS - first + 1) * sizeof *map->dense);
        }
        hash_map_clear(&map->sparse, os);
        map->is_set = realm->has_tiers = false;
    }
    *board = (tier_board){.base = tier};
}

/* Moves `*cell` to the box's next cells that share a word, and gives the low bit of each. 0 at the
 * end. */
/* The low bit of each cell, from `first` to `last`, that shares a word with `first`. */
static uint64_t cells_from(grid_cell first, grid_cell last) {
    last = min_u64(last, first | (WORD_CELLS - 1));
    return (LOW_BITS & low_bits(2 * (uint32_t)(last - first + 1))) << first % WORD_CELLS * 2;
}

/* Moves `*cell` to the box's first cell in another word or line. Returns false at the end. */
static inline bool next_word(const grid_shape *shape, cell_box box, grid_cell *cell) {
    if ((*cell | (WORD_CELLS - 1)) < cell_box_line_end(shape, box, *cell)) {
        *cell = (*cell | (WORD_CELLS - 1)) + 1;
        return true;
    }
    grid_cell lower = shape->axes[0].mask;
    for (const grid_axis *axis = &shape->axes[1]; axis < shape->axes + AXES;
         lower |= axis++->mask) {
        if ((*cell & axis->mask) != (box.high & axis->mask)) {
            *cell = ((*cell & ~lower) | (box.low & lower)) + bit(axis->shift);
            return true;
        }
    }
    return false;
}

/* The low bit of each cell of a word whose tier is this. */
static uint64_t cells_with(uint64_t word, uint32_t base, uint32_t tier) {
    const uint64_t differing = word ^ (tier ^ base) * LOW_BITS;
    return ~(differing | differing >> 1) & LOW_BITS;
}

static uint64_t words_of(const grid_shape *shape, cell_box box) {
    uint64_t words =
        (grid_part(shape, 0, box.high) - grid_part(shape, 0, box.low)) / WORD_CELLS + 1;
    for (uint32_t axis = 1; axis < AXES; axis++) {
        words *= grid_part(shape, axis, box.high) - grid_part(shape, axis, box.low) + 1;
    }
    return words;
}

/* Makes a realm's map dense if the realm is small enough. The map must have nothing set. */
static pawl_status choose_form(const os_table *os, realm_entry *realm, cell_box first) {
    const grid_axis *axes = realm->shape.axes;
    const grid_cell mask = (axes[0].mask | axes[1].mask | axes[2].mask) / WORD_CELLS;
    if (realm->tiers.dense != NULL || mask >= MAX_DENSE_WORDS ||
        mask >= SMALL_DENSE_WORDS + DENSE_SHARE * words_of(&realm->shape, first)) {
        return PAWL_OK;
    }
    realm->tiers.dense_mask = (uint32_t)mask;
    realm->tiers.dense = memory_zeroed(os, (mask + 1) * sizeof(uint64_t));
    return realm->tiers.dense != NULL ? PAWL_OK : FAIL_MEMORY();
}

pawl_status tiers_set(tier_board *board, const os_table *os, realm_entry *realm, cell_box box,
                      uint32_t tier, bool promotes) {
    tier_map *map = &realm->tiers;
    if (words_of(&realm->shape, box) > MAX_WORDS - min_u64(board->word_count, MAX_WORDS)) {
        return FAIL(
            PAWL_LIMIT,
            "over 2^27 cells would have their own tier; reset the tiers, or use larger cells");
    }
    if (!map->is_set) {
        PAWL_TRY(choose_form(os, realm, box));
    }
    if (!realm->has_tiers) {
        realm->has_tiers = true;
        realm->next_with_tiers = board->touched;
        board->touched = realm;
    }
    map->touched = map->is_set ? cell_box_join(&realm->shape, map->touched, box) : box;
    map->is_set = true;
    grid_cell cell = box.low;
    do {
        uint64_t cells = cells_from(cell, cell_box_line_end(&realm->shape, box, cell));
        const size_t count = map->sparse.count;
        uint64_t *word = map->dense != NULL ? &map->dense[cell / WORD_CELLS]
                                            : hash_map_put(&map->sparse, os, cell / WORD_CELLS + 1);
        if (word == NULL) {
            return FAIL_MEMORY();
        }
        board->word_count += map->sparse.count - count;
        for (uint32_t nearer = 0; promotes && nearer < tier; nearer++) {
            cells &= ~cells_with(*word, board->base, nearer);
        }
        *word = (*word & ~(3 * cells)) | (tier ^ board->base) * cells;
    } while (next_word(&realm->shape, box, &cell));
    return PAWL_OK;
}

uint32_t tiers_within(const tier_board *board, const realm_entry *realm, cell_box box) {
    if (!realm->tiers.is_set || !cell_boxes_meet(&realm->shape, box, realm->tiers.touched)) {
        return PAWL_TIER(board->base);
    }
    if (words_of(&realm->shape, box) > MAX_WORDS_ASKED) {
        return ALL_TIERS;
    }
    uint32_t tiers = 0;
    grid_cell cell = box.low;
    do {
        const uint64_t cells = cells_from(cell, cell_box_line_end(&realm->shape, box, cell));
        const uint64_t word = tiers_word(realm, cell);
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            tiers |= (cells_with(word, board->base, tier) & cells) != 0 ? PAWL_TIER(tier) : 0;
        }
    } while ((tiers & (tiers - 1)) == 0 && next_word(&realm->shape, box, &cell));
    return (tiers & (tiers - 1)) == 0 ? tiers : ALL_TIERS;
}
