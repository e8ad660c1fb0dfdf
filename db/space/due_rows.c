#include "db/space/due_rows.h"

#include "db/mvcc/versions.h"
#include "os/base/vector.h"

/* With fewer rows than this, a loop over them is quicker than a vectorised one over all 64. */
enum { FEW_ROWS = 8 };

/* Some rows of a cluster, which are all in one realm. */
typedef struct realm_rows {
    const realm_entry *realm;
    const grid_cell *cells; /* the cluster's */
    uint64_t rows;
} realm_rows;

typedef bool cell_test(const void *test, grid_cell cell);

/* Returns those of the rows whose cells pass the test. */
SPECIALISED uint64_t select_cells(realm_rows some, cell_test *passes, const void *test) {
    if (count_bits(some.rows) >= FEW_ROWS) {
        uint8_t flags[CLUSTER_ROWS];
        for (uint32_t row = 0; row < CLUSTER_ROWS; row++) {
            flags[row] = passes(test, some.cells[row]);
        }
        return some.rows & bits_of_flags(flags);
    }
    uint64_t found = 0;
    while (some.rows != 0) {
        const uint32_t row = take_bit(&some.rows);
        found |= (uint64_t)passes(test, some.cells[row]) << row;
    }
    return found;
}

typedef struct share_test {
    const grid_shape *shape;
    uint32_t start;
    multiples amortize_multiples;
} share_test;

SPECIALISED bool has_its_turn(const void *test, grid_cell cell) {
    const share_test *share = test;
    const uint32_t sum = share->start + grid_part(share->shape, 0, cell) +
                         grid_part(share->shape, 1, cell) + grid_part(share->shape, 2, cell);
    return ((sum & share->amortize_multiples.even_mask) == 0) &
           (sum * share->amortize_multiples.inverse <= share->amortize_multiples.most);
}

/* Keeps the rows whose cells are due: their coordinates add up to the realm's turn, modulo N. */
SPECIALISED uint64_t keep_share(const system_turn *turn, realm_rows some) {
    const uint32_t cadence = turn_cadence(turn, some.realm);
    uint64_t number = turn_in_realm(turn, some.realm);
    number = cadence > 1 ? number / cadence : number;
    const share_test test = {&some.realm->shape,
                             turn->amortize - (uint32_t)(number % turn->amortize),
                             turn->amortize_multiples};
    return select_cells(some, has_its_turn, &test);
}

/* The box round the cells of a realm that have been given a tier. */
typedef struct set_cells {
    grid_cell masks[AXES];
    grid_cell lows[AXES];
    grid_cell widths[AXES];
} set_cells;

SPECIALISED bool is_among_set_cells(const void *test, grid_cell cell) {
    const set_cells *set = test;
    return ((cell & set->masks[0]) - set->lows[0] <= set->widths[0]) &
           ((cell & set->masks[1]) - set->lows[1] <= set->widths[1]) &
           ((cell & set->masks[2]) - set->lows[2] <= set->widths[2]);
}

SPECIALISED uint64_t keep_set_cells(realm_rows some) {
    const cell_box box = some.realm->tiers.touched;
    set_cells test;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        test.masks[axis] = some.realm->shape.axes[axis].mask;
        test.lows[axis] = box.low & test.masks[axis];
        test.widths[axis] = (box.high & test.masks[axis]) - test.lows[axis];
    }
    return select_cells(some, is_among_set_cells, &test);
}

/* Writes the pieces for rows whose cells all have one of `tiers`, and returns their end. */
SPECIALISED due_piece *sort_alike(const system_turn *turn, realm_rows some, uint32_t cluster,
                                  uint64_t tiers, due_piece *next) {
    const realm_entry *realm = some.realm;
    tiers &= (tiers & (tiers - 1)) == 0 && turn->tiers != 0 ? turn->tiers : ALL_TIERS;
    if (tiers == 0) {
        return next;
    }
    some.rows = turn->amortize > 1 ? keep_share(turn, some) : some.rows;
    if (some.rows == 0) {
        return next;
    }
    if ((tiers & (tiers - 1)) == 0) {
        *next = (due_piece){some.rows, (uint16_t)realm->number, (uint8_t)take_bit(&tiers),
                            (uint8_t)cluster, 0};
        return next + 1;
    }
    uint64_t odd = 0;
    uint64_t high = 0;
    for (uint64_t left = keep_set_cells(some); left != 0;) {
        const uint32_t row = take_bit(&left);
        const uint64_t tier =
            tiers_word(realm, some.cells[row]) >> some.cells[row] % WORD_CELLS * 2;
        odd |= (tier & 1) << row;
        high |= (tier >> 1 & 1) << row;
    }
    for (uint64_t wanted = turn->tiers; wanted != 0;) {
        const uint32_t tier = take_bit(&wanted);
        const uint32_t stored = tier ^ turn->board->base;
        const uint64_t found =
            some.rows & (stored % 2 != 0 ? odd : ~odd) & (stored / 2 != 0 ? high : ~high);
        if (found != 0) {
            *next++ =
                (due_piece){found, (uint16_t)realm->number, (uint8_t)tier, (uint8_t)cluster, 0};
        }
    }
    return next;
}

/* Returns a bit for each of a cluster's numbers that equals `sought`. */
SPECIALISED uint64_t equal_numbers(const uint16_t *numbers, uint16_t sought) {
    uint8_t flags[CLUSTER_ROWS];
    for (uint32_t row = 0; row < CLUSTER_ROWS; row++) {
        flags[row] = numbers[row] == sought;
    }
    return bits_of_flags(flags);
}

SPECIALISED uint32_t sort_block(const system_turn *turn, const realm_registry *realms,
                                const db_block *block, const uint64_t *rows, due_piece *pieces) {
    due_piece *next = pieces;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const size_t first = (size_t)cluster * CLUSTER_ROWS;
        const uint16_t *numbers = &block->locations->realms[first];
        const uint32_t outline = rows[cluster] != 0 ? outline_realm(block, cluster) : NULL_REALM;
        const bool is_mixed = outline == MIXED_REALMS;
        /* A free slot may name a realm that is gone. */
        uint64_t left = !is_mixed ? rows[cluster]
                                  : rows[cluster] & (page_enabled_word(&block->identity, cluster) |
                                                     versioned_rows(&block->identity, cluster));
        while (left != 0) {
            const uint32_t number = is_mixed ? numbers[__builtin_ctzll(left)] : outline;
            const realm_rows some = {realm_at(realms, number), &block->locations->cells[first],
                                     is_mixed ? left & equal_numbers(numbers, (uint16_t)number)
                                              : left};
            left &= ~some.rows;
            if (!turn_reaches(turn, some.realm)) {
                continue;
            }
            uint32_t tiers = PAWL_TIER(0);
            if (turn->tiers != 0) {
                tiers = is_mixed
                            ? tiers_anywhere(turn->board, some.realm)
                            : tiers_within(turn->board, some.realm, outline_box(block, cluster));
            }
            next = sort_alike(turn, some, cluster, tiers, next);
        }
    }
    return (uint32_t)(next - pieces);
}

VECTORISED(uint32_t, sort_quickly, sort_block,
           (const system_turn *turn, const realm_registry *realms, const db_block *block,
            const uint64_t *rows, due_piece *pieces),
           (turn, realms, block, rows, pieces))

uint32_t due_rows_sort(const system_turn *turn, const realm_registry *realms, const db_block *block,
                       const uint64_t *rows, due_piece *pieces) {
    return sort_quickly(turn, realms, block, rows, pieces);
}
