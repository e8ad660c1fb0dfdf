#include "db/space/due_rows.h"

#include "db/mvcc/versions.h"

/* With fewer rows than this, a loop over them is quicker than a vectorised one over all 64. */
enum { FEW_ROWS = 10 };

/* What is known of the realm in hand, while a block is sorted. */
typedef struct realm_visit {
    const realm_registry *realms;
    const realm_entry *realm;
    bool is_due;
    uint32_t share; /* the cells that are due: their coordinates add up to this, modulo N */
} realm_visit;

static void visit_realm(const system_turn *turn, uint32_t number, realm_visit *current) {
    if (current->realm != NULL && current->realm->number == number) {
        return;
    }
    const realm_entry *realm = realm_at(current->realms, number);
    current->realm = realm;
    current->is_due = turn_reaches(turn, realm);
    current->share = 0;
    if (current->is_due && turn->amortize > 1) {
        current->share =
            (uint32_t)(turn_in_realm(turn, realm) / turn_cadence(turn, realm) % turn->amortize);
    }
}

/* A cluster's locations. Only those of `readable` rows may be read: the other slots are free,
 * and a commit may be writing them. */
typedef struct cluster_locations {
    const uint16_t *realms;
    const grid_cell *cells;
    uint64_t readable;
    bool is_full; /* every row is settled, so no spawn is writing a location */
} cluster_locations;

static cluster_locations locations_of(const db_block *block, uint32_t cluster) {
    const size_t first = (size_t)cluster * CLUSTER_ROWS;
    const uint64_t settled = page_enabled_word(&block->identity, cluster);
    return (cluster_locations){&block->locations->realms[first], &block->locations->cells[first],
                               settled | versioned_rows(&block->identity, cluster),
                               settled == UINT64_MAX};
}

typedef bool row_test(const void *test, const cluster_locations *at, uint32_t row);

/* Returns those of `rows` that pass the test. */
SPECIALISED uint64_t select_rows(const cluster_locations *at, uint64_t rows, row_test *passes,
                                 const void *test) {
    if (at->is_full && __builtin_popcountll(rows) >= FEW_ROWS) {
        uint8_t flags[CLUSTER_ROWS];
        for (uint32_t row = 0; row < CLUSTER_ROWS; row++) {
            flags[row] = passes(test, at, row);
        }
        return rows & bits_of_flags(flags);
    }
    uint64_t found = 0;
    while (rows != 0) {
        const uint32_t row = take_bit(&rows);
        found |= (uint64_t)passes(test, at, row) << row;
    }
    return found;
}

static inline bool is_in_realm(const void *realm, const cluster_locations *at, uint32_t row) {
    return at->realms[row] == *(const uint16_t *)realm;
}

typedef struct share_test {
    grid_shape shape;
    uint32_t start;
    multiples amortize_multiples;
} share_test;

static inline bool has_its_turn(const void *test, const cluster_locations *at, uint32_t row) {
    const share_test *share = test;
    const grid_cell cell = at->cells[row];
    const uint32_t sum = share->start + grid_part(&share->shape, 0, cell) +
                         grid_part(&share->shape, 1, cell) + grid_part(&share->shape, 2, cell);
    return ((sum & share->amortize_multiples.even_mask) == 0) &
           (sum * share->amortize_multiples.inverse <= share->amortize_multiples.most);
}

typedef struct box_test {
    grid_cell masks[AXES];
    cell_box box;
} box_test;

static inline bool is_in_box(const void *test, const cluster_locations *at, uint32_t row) {
    const box_test *bounds = test;
    uint32_t is_inside = 1;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const grid_cell low = bounds->box.low & bounds->masks[axis];
        is_inside &= (at->cells[row] & bounds->masks[axis]) - low <=
                     (bounds->box.high & bounds->masks[axis]) - low;
    }
    return is_inside != 0;
}

/* Adds the due rows to `due`, for rows of the current realm whose cells all have one of `tiers`. */
static void sort_alike(const system_turn *turn, const cluster_locations *at, uint32_t cluster,
                       uint64_t rows, uint64_t tiers, const realm_visit *current,
                       tiered_rows *due) {
    const realm_entry *realm = current->realm;
    const grid_axis *axes = realm->shape.axes;
    const uint32_t wanted = turn->tiers != 0 ? turn->tiers : PAWL_TIER(0);
    if (!current->is_due || (tiers & wanted) == 0) {
        return;
    }
    if (turn->amortize > 1) {
        const share_test test = {realm->shape, turn->amortize - current->share,
                                 turn->amortize_multiples};
        rows = select_rows(at, rows & at->readable, has_its_turn, &test);
    }
    if ((tiers & (tiers - 1)) == 0) {
        due->words[take_bit(&tiers)][cluster] |= rows;
        return;
    }
    rows &= at->readable;
    const box_test test = {{axes[0].mask, axes[1].mask, axes[2].mask}, realm->tiers.touched};
    uint64_t odd = 0;
    uint64_t high = 0;
    for (uint64_t left = select_rows(at, rows, is_in_box, &test); left != 0;) {
        const uint32_t row = take_bit(&left);
        const uint64_t tier = tiers_word(realm, at->cells[row]) >> at->cells[row] % WORD_CELLS * 2;
        odd |= (tier & 1) << row;
        high |= (tier >> 1 & 1) << row;
    }
    for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
        const uint32_t stored = tier ^ turn->board->base;
        const uint64_t found =
            rows & (stored % 2 != 0 ? odd : ~odd) & (stored / 2 != 0 ? high : ~high);
        due->words[tier][cluster] |= (wanted & PAWL_TIER(tier)) != 0 ? found : 0;
    }
}

/* Adds the due rows of a cluster that has several realms, one realm at a time. */
static void sort_mixed(const system_turn *turn, const cluster_locations *at, uint32_t cluster,
                       uint64_t rows, realm_visit *current, tiered_rows *due) {
    for (rows &= at->readable; rows != 0;) {
        const uint16_t realm = at->realms[__builtin_ctzll(rows)];
        const uint64_t alike = select_rows(at, rows, is_in_realm, &realm);
        rows &= ~alike;
        visit_realm(turn, realm, current);
        const uint32_t tiers =
            turn->tiers != 0 ? tiers_anywhere(turn->board, current->realm) : PAWL_TIER(0);
        sort_alike(turn, at, cluster, alike, tiers, current, due);
    }
}

HOT_PATH void due_rows_sort(const system_turn *turn, const realm_registry *realms,
                            const db_block *block, const uint64_t *rows, tiered_rows *due) {
    realm_visit current = {.realms = realms};
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        if (rows[cluster] == 0) {
            continue;
        }
        const uint32_t realm = outline_realm(block, cluster);
        if (realm == MIXED_REALMS) {
            const cluster_locations at = locations_of(block, cluster);
            sort_mixed(turn, &at, cluster, rows[cluster], &current, due);
            continue;
        }
        visit_realm(turn, realm, &current);
        const uint32_t tiers =
            turn->tiers != 0 && current.is_due
                ? tiers_within(turn->board, current.realm, outline_box(block, cluster))
                : PAWL_TIER(0);
        const bool reads_cells = turn->amortize > 1 || (tiers & (tiers - 1)) != 0;
        const cluster_locations at =
            reads_cells ? locations_of(block, cluster) : (cluster_locations){0};
        sort_alike(turn, &at, cluster, rows[cluster], tiers, &current, due);
    }
}
