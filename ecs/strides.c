#include "ecs/strides.h"

#include "db/seal.h"

uint32_t strides_of_realm(const strides *of, const realm_entry *realm) {
    return of->picker.takes_all_realms ? 1 : realm->stride;
}

/* Realms start at different turns, so that no tick carries them all. */
static uint64_t turn_of(const strides *of, const realm_entry *realm) {
    return of->turn - of->passed_count + (hash_word(realm->entity.id) >> 48);
}

bool strides_reach(const strides *of, const realm_entry *realm) {
    const uint32_t stride = strides_of_realm(of, realm);
    return stride == 1 || (stride > 1 && turn_of(of, realm) % stride == 0);
}

void strides_begin_turn(strides *of, uint64_t tick, bool is_passed_over) {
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
static uint64_t ticks_of_turns(const strides *of, uint64_t turns) {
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

float strides_dt(const strides *of, uint64_t turns) {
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

enum { KNOWN_BITS = 8, KNOWN_WORDS = 1 << KNOWN_BITS };

/* What is known while a block is sorted, mostly of the realm in hand. */
typedef struct realm_turn {
    const realm_entry *realm;
    bool is_due;
    uint32_t share; /* the cells that are due: their coordinates add up to this, modulo N */
    /* Words of tiers that it has looked up, in any realm, by a hash of where they are. */
    uint64_t known[KNOWN_WORDS / 64];
    word_pair words[KNOWN_WORDS];
} realm_turn;

static void visit_realm(const strides *of, uint32_t number, realm_turn *turn) {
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

/* Those of a cluster's rows whose cells have their turn. */
static uint64_t rows_in_share(const strides *of, const realm_turn *turn, const uint32_t *cells,
                              uint64_t rows) {
    const grid_shape shape = turn->realm->shape;
    /* A number is a multiple of N exactly if its product with this is less: no division. */
    const uint64_t reciprocal = UINT64_MAX / of->amortize + 1;
    const uint32_t start = of->amortize - turn->share;
    uint64_t found = 0;
    while (rows != 0) {
        const uint32_t row = take_bit(&rows);
        const uint32_t sum = start + grid_part(&shape, 0, cells[row]) +
                             grid_part(&shape, 1, cells[row]) + grid_part(&shape, 2, cells[row]);
        found |= (uint64_t)(sum * reciprocal < reciprocal) << row;
    }
    return found;
}

/* Those whose cells lie where tiers have been set. */
static uint64_t rows_touched(const realm_entry *realm, const uint32_t *cells, uint64_t rows) {
    const grid_shape shape = realm->shape;
    const cell_box box = realm->tiers.touched;
    uint64_t found = 0;
    while (rows != 0) {
        const uint32_t row = take_bit(&rows);
        bool is_inside = true;
        for (uint32_t axis = 0; axis < AXES; axis++) {
            const uint32_t mask = shape.axes[axis].mask;
            is_inside &=
                (cells[row] & mask) - (box.low & mask) <= (box.high & mask) - (box.low & mask);
        }
        found |= (uint64_t)is_inside << row;
    }
    return found;
}

static uint64_t known_word(realm_turn *turn, uint32_t cell) {
    const uint64_t number = (uint64_t)turn->realm->number << 32 | cell / WORD_CELLS;
    const uint32_t at = (uint32_t)(hash_word(number) >> (64 - KNOWN_BITS));
    if (UNLIKELY(!bits_have(turn->known, at) || turn->words[at].key != number)) {
        bits_add(turn->known, at);
        turn->words[at] = (word_pair){number, tiers_word(turn->realm, cell)};
    }
    return turn->words[at].value;
}

/* For rows of the realm in hand, whose cells have no other tiers than these. */
static void sort_alike(const strides *of, const block *in, uint32_t cluster, uint64_t rows,
                       uint64_t tiers, realm_turn *turn, tiered_rows *due) {
    const uint32_t *cells = &in->places->cells[(size_t)cluster * CLUSTER_ROWS];
    const uint32_t wanted = of->tiers != 0 ? of->tiers : PAWL_TIER(0);
    if (!turn->is_due || (tiers & wanted) == 0) {
        return;
    }
    rows = of->amortize > 1 ? rows_in_share(of, turn, cells, rows) : rows;
    if ((tiers & (tiers - 1)) == 0) {
        due->words[take_bit(&tiers)][cluster] |= rows;
        return;
    }
    const uint64_t touched = rows_touched(turn->realm, cells, rows);
    uint64_t odd = of->board->base % 2 != 0 ? ~touched : 0;
    uint64_t high = of->board->base / 2 != 0 ? ~touched : 0;
    for (uint64_t left = touched; left != 0;) {
        const uint32_t row = take_bit(&left);
        const uint64_t tier = tier_in_word(of->board, known_word(turn, cells[row]), cells[row]);
        odd |= (tier & 1) << row;
        high |= (tier >> 1) << row;
    }
    for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
        const uint64_t found = rows & (tier % 2 != 0 ? odd : ~odd) & (tier / 2 != 0 ? high : ~high);
        due->words[tier][cluster] |= (wanted & PAWL_TIER(tier)) != 0 ? found : 0;
    }
}

/* Takes a cluster with several realms a stretch of one realm at a time. */
static void sort_mixed(const strides *of, const block *in, uint32_t cluster, uint64_t rows,
                       realm_turn *turn, tiered_rows *due) {
    const uint16_t *realms = &in->places->realms[(size_t)cluster * CLUSTER_ROWS];
    while (rows != 0) {
        const uint64_t before = rows;
        const uint32_t realm = realms[take_bit(&rows)];
        while (rows != 0 && realms[__builtin_ctzll(rows)] == realm) {
            rows &= rows - 1;
        }
        visit_realm(of, realm, turn);
        const uint32_t tiers =
            of->tiers != 0 ? tiers_anywhere(of->board, turn->realm) : PAWL_TIER(0);
        sort_alike(of, in, cluster, before & ~rows, tiers, turn, due);
    }
}

/* The places of free slots may be being written. */
static uint64_t taken_rows(const block *in, uint32_t cluster) {
    return page_enabled_word(&in->identity, cluster) | versioned_rows(&in->identity, cluster);
}

HOT_PATH static void sort_rows(const row_picker *picker, const block *in, const uint64_t *rows,
                               tiered_rows *due) {
    const strides *of = (const strides *)picker;
    realm_turn turn; /* no initialiser, which would clear all its words */
    turn.realm = NULL;
    memset(turn.known, 0, sizeof turn.known);
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        if (rows[cluster] == 0) {
            continue;
        }
        const uint32_t realm = outline_realm(in, cluster);
        if (realm == MIXED_REALMS) {
            sort_mixed(of, in, cluster, rows[cluster] & taken_rows(in, cluster), &turn, due);
            continue;
        }
        visit_realm(of, realm, &turn);
        const uint32_t tiers = of->tiers != 0 && turn.is_due
                                   ? tiers_within(of->board, turn.realm, outline_box(in, cluster))
                                   : PAWL_TIER(0);
        const bool reads_cells = of->amortize > 1 || (tiers & (tiers - 1)) != 0;
        sort_alike(of, in, cluster,
                   reads_cells ? rows[cluster] & taken_rows(in, cluster) : rows[cluster], tiers,
                   &turn, due);
    }
}

void strides_open(strides *opened, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared) {
    const bool takes_all_realms = declared->all_realms || declared->changed != NULL;
    *opened = (strides){
        .picker = {takes_all_realms, declared->tiers != 0 || declared->amortize > 1, sort_rows},
        .db = db,
        .board = board,
        .divisor = declared->divisor > 1 ? declared->divisor : 1,
        .tiers = declared->tiers,
        .amortize = declared->amortize > 1 ? declared->amortize : 1};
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
            places_wake(db, realm);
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
