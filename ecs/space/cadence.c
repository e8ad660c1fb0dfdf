#include "ecs/space/cadence.h"

#include "db/commit/seal.h"

uint32_t strides_of_realm(const cadence *of, const realm_entry *realm) {
    return of->picker.takes_all_realms ? 1 : realm->stride;
}

/* Realms start at different turns, so that no tick carries them all. */
static uint64_t turn_of(const cadence *of, const realm_entry *realm) {
    return of->turn - of->passed_count + (hash_word(realm->entity.id) >> 48);
}

bool strides_reach(const cadence *of, const realm_entry *realm) {
    const uint32_t stride = strides_of_realm(of, realm);
    return stride == 1 || (stride > 1 && turn_of(of, realm) % stride == 0);
}

void cadence_begin_turn(cadence *of, uint64_t tick, bool is_passed_over) {
    of->tick = tick;
    of->turn = tick / of->divisor;
    if (is_passed_over) {
        bits_add(of->passed, of->turn % MAX_TIMES);
        of->passed_count++;
        of->last_passed = of->turn;
    } else if (of->passed_count > 0) {
        of->passed[of->turn % MAX_TIMES / 64] &= ~bit(of->turn % 64);
    }
}

/* The ticks since so many turns ago. Beyond the ring it goes by the share that counted. */
static uint64_t ticks_of_turns(const cadence *of, uint64_t turns) {
    if (of->passed_count == 0 || of->last_passed + turns < of->turn) {
        return turns * of->divisor;
    }
    uint64_t back = 0;
    uint64_t counted = 0;
    while (counted < turns && back < MAX_TIMES - 1) {
        counted += !bits_have(of->passed, (of->turn - ++back) % MAX_TIMES);
    }
    return back * turns / max_u64(counted, 1) * of->divisor;
}

float cadence_dt(const cadence *of, uint64_t turns) {
    if (turns == 1) {
        return of->turn_dt;
    }
    const uint64_t *registers = of->db->registers.values;
    const uint64_t ticks =
        min_u64(ticks_of_turns(of, turns), of->tick - registers[REGISTER_TIMES_FROM]);
    const uint64_t known = min_u64(ticks, MAX_TIMES - 1);
    const uint64_t now_ns = registers[REGISTER_TIMES + of->tick % MAX_TIMES];
    const uint64_t then_ns =
        min_u64(registers[REGISTER_TIMES + (of->tick - known) % MAX_TIMES], now_ns);
    return known > 0
               ? (float)((double)(now_ns - then_ns) * (double)ticks / (double)known / OS_SECOND_NS)
               : 0;
}

/* With fewer rows than this, a loop over them is quicker than a vectorised one over all 64. */
enum { FEW_ROWS = 10 };

/* What is known of the realm in hand, while a block is sorted. */
typedef struct realm_turn {
    const realm_entry *realm;
    bool is_due;
    uint32_t share; /* the cells that are due: their coordinates add up to this, modulo N */
} realm_turn;

static void visit_realm(const cadence *of, uint32_t number, realm_turn *turn) {
    if (turn->realm != NULL && turn->realm->number == number) {
        return;
    }
    const realm_entry *realm = realm_at(of->db->realms, number);
    turn->realm = realm;
    turn->is_due = strides_reach(of, realm);
    turn->share = 0;
    if (turn->is_due && of->amortize > 1) {
        turn->share = (uint32_t)(turn_of(of, realm) / strides_of_realm(of, realm) % of->amortize);
    }
}

/* A bit for each of a cluster's flags, which are 0 or 1. */
static uint64_t flags_to_bits(const uint8_t *flags) {
    uint64_t bits = 0;
    for (uint32_t row = 0; row < CLUSTER_ROWS; row += 8) {
        uint64_t word = 0;
        memcpy(&word, flags + row, sizeof word);
        bits |= (word * UINT64_C(0x0102040810204080) >> 56) << row;
    }
    return bits;
}

/* A cluster's places, of which only those of `readable` rows may be read: the others' slots are
 * free, and may be being written. */
typedef struct cluster_locations {
    const uint16_t *realms;
    const uint32_t *cells;
    uint64_t readable;
    bool is_full; /* of rows that every snapshot sees, so that no spawn is still placing one */
} cluster_locations;

static cluster_locations locations_of(const db_block *block, uint32_t cluster) {
    const size_t first = (size_t)cluster * CLUSTER_ROWS;
    const uint64_t settled = page_enabled_word(&block->identity, cluster);
    return (cluster_locations){&block->locations->realms[first], &block->locations->cells[first],
                               settled | versioned_rows(&block->identity, cluster),
                               settled == UINT64_MAX};
}

typedef bool row_test(const void *test, const cluster_locations *at, uint32_t row);

/* Those of the rows that pass. */
SPECIALISED uint64_t select_rows(const cluster_locations *at, uint64_t rows, row_test *passes,
                                 const void *test) {
    if (at->is_full && __builtin_popcountll(rows) >= FEW_ROWS) {
        uint8_t flags[CLUSTER_ROWS];
        for (uint32_t row = 0; row < CLUSTER_ROWS; row++) {
            flags[row] = passes(test, at, row);
        }
        return rows & flags_to_bits(flags);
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
    multiples of_amortize;
} share_test;

static inline bool has_its_turn(const void *test, const cluster_locations *at, uint32_t row) {
    const share_test *share = test;
    const uint32_t cell = at->cells[row];
    const uint32_t sum = share->start + grid_part(&share->shape, 0, cell) +
                         grid_part(&share->shape, 1, cell) + grid_part(&share->shape, 2, cell);
    return ((sum & share->of_amortize.even_mask) == 0) &
           (sum * share->of_amortize.inverse <= share->of_amortize.most);
}

typedef struct box_test {
    uint32_t masks[AXES];
    cell_box box;
} box_test;

static inline bool is_in_box(const void *test, const cluster_locations *at, uint32_t row) {
    const box_test *in = test;
    uint32_t is_inside = 1;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const uint32_t low = in->box.low & in->masks[axis];
        is_inside &=
            (at->cells[row] & in->masks[axis]) - low <= (in->box.high & in->masks[axis]) - low;
    }
    return is_inside != 0;
}

/* For rows of the realm in hand, whose cells have no other tiers than these. */
static void sort_alike(const cadence *of, const cluster_locations *at, uint32_t cluster,
                       uint64_t rows, uint64_t tiers, const realm_turn *turn, tiered_rows *due) {
    const realm_entry *realm = turn->realm;
    const grid_axis *axes = realm->shape.axes;
    const uint32_t wanted = of->tiers != 0 ? of->tiers : PAWL_TIER(0);
    if (!turn->is_due || (tiers & wanted) == 0) {
        return;
    }
    if (of->amortize > 1) {
        const share_test test = {realm->shape, of->amortize - turn->share, of->of_amortize};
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
        const uint32_t stored = tier ^ of->board->base;
        const uint64_t found =
            rows & (stored % 2 != 0 ? odd : ~odd) & (stored / 2 != 0 ? high : ~high);
        due->words[tier][cluster] |= (wanted & PAWL_TIER(tier)) != 0 ? found : 0;
    }
}

/* Takes a cluster with several realms one of them at a time. */
static void sort_mixed(const cadence *of, const cluster_locations *at, uint32_t cluster,
                       uint64_t rows, realm_turn *turn, tiered_rows *due) {
    for (rows &= at->readable; rows != 0;) {
        const uint16_t realm = at->realms[__builtin_ctzll(rows)];
        const uint64_t alike = select_rows(at, rows, is_in_realm, &realm);
        rows &= ~alike;
        visit_realm(of, realm, turn);
        const uint32_t tiers =
            of->tiers != 0 ? tiers_anywhere(of->board, turn->realm) : PAWL_TIER(0);
        sort_alike(of, at, cluster, alike, tiers, turn, due);
    }
}

HOT_PATH static void sort_rows(const row_picker *picker, const db_block *block,
                               const uint64_t *rows, tiered_rows *due) {
    const cadence *of = (const cadence *)picker;
    realm_turn turn = {0};
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        if (rows[cluster] == 0) {
            continue;
        }
        const uint32_t realm = outline_realm(block, cluster);
        if (realm == MIXED_REALMS) {
            const cluster_locations at = locations_of(block, cluster);
            sort_mixed(of, &at, cluster, rows[cluster], &turn, due);
            continue;
        }
        visit_realm(of, realm, &turn);
        const uint32_t tiers =
            of->tiers != 0 && turn.is_due
                ? tiers_within(of->board, turn.realm, outline_box(block, cluster))
                : PAWL_TIER(0);
        const bool reads_cells = of->amortize > 1 || (tiers & (tiers - 1)) != 0;
        const cluster_locations at =
            reads_cells ? locations_of(block, cluster) : (cluster_locations){0};
        sort_alike(of, &at, cluster, rows[cluster], tiers, &turn, due);
    }
}

static multiples multiples_of(uint32_t divisor) {
    const uint32_t odd = divisor >> __builtin_ctz(divisor);
    uint32_t inverse = odd;
    while (inverse * odd != 1) {
        inverse *= 2 - inverse * odd;
    }
    return (multiples){divisor / odd - 1, inverse, UINT32_MAX / odd};
}

void cadence_open(cadence *opened, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared) {
    const bool takes_all_realms = declared->all_realms || declared->changed != NULL;
    *opened = (cadence){
        .picker = {takes_all_realms, declared->tiers != 0 || declared->amortize > 1, sort_rows},
        .db = db,
        .board = board,
        .divisor = declared->divisor > 1 ? declared->divisor : 1,
        .tiers = declared->tiers,
        .amortize = declared->amortize > 1 ? declared->amortize : 1};
    opened->of_amortize = multiples_of(opened->amortize);
}

static pawl_realm_state state_of(const realm_entry *realm) {
    if (realm->closing) {
        return PAWL_CLOSING;
    }
    if (realm->pinned || realm->observers > 0 || realm->clients > 0) {
        return PAWL_ACTIVE;
    }
    return realm->divisor > 0 ? PAWL_SIMULATED : PAWL_DORMANT;
}

void strides_begin_tick(pawl_db *db, uint64_t tick, int64_t time_ns, bool notes_time) {
    while (db->realms->changed != NULL) {
        realm_entry *realm = db->realms->changed;
        const bool was_awake = realm->stride > 0;
        db->realms->changed = realm->next_changed;
        realm->has_changed = false;
        realm->state = state_of(realm);
        realm->stride =
            realm->state == PAWL_SIMULATED ? realm->divisor : realm->state == PAWL_ACTIVE;
        if (was_awake != (realm->stride > 0)) {
            spatial_wake_realm(db, realm);
        }
    }
    if (notes_time) {
        const uint64_t *registers = db->registers.values;
        register_set(db, REGISTER_TIMES_FROM,
                     registers[REGISTER_TIMES_UNTIL] == tick
                         ? min_u64(registers[REGISTER_TIMES_FROM], tick)
                         : tick);
        register_set(db, REGISTER_TIMES_UNTIL, tick + 1);
        register_set(db, REGISTER_TIMES + (uint32_t)(tick % MAX_TIMES), (uint64_t)time_ns);
    }
}
