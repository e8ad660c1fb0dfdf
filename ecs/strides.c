#include "ecs/strides.h"

#include "db/seal.h"

uint32_t strides_of_realm(const strides *of, const realm_entry *realm) {
    return of->picker.takes_all_realms ? 1 : realm->stride;
}

/* Realms start at different turns, so that no tick carries them all. */
static uint64_t turn_of(const strides *of, const realm_entry *realm) {
    return of->tick / of->turn_ticks + (hash_word(realm->entity.id) >> 48);
}

bool strides_reach(const strides *of, const realm_entry *realm) {
    const uint32_t stride = strides_of_realm(of, realm);
    return stride == 1 || (stride > 1 && turn_of(of, realm) % stride == 0);
}

float strides_dt(const strides *of, uint64_t turns) {
    if (turns == 1) {
        return of->turn_dt;
    }
    const uint64_t *registers = of->db->registers.values;
    const uint64_t ticks =
        min_u64(turns * of->turn_ticks, of->tick - registers[REGISTER_TIMES_FROM]);
    const uint64_t known = min_u64(ticks, MAX_TIMES - 1);
    const uint64_t now_ns = registers[REGISTER_TIMES + of->tick % MAX_TIMES];
    const uint64_t then_ns =
        min_u64(registers[REGISTER_TIMES + (of->tick - known) % MAX_TIMES], now_ns);
    return known > 0
               ? (float)((double)(now_ns - then_ns) * (double)ticks / (double)known / OS_SECOND_NS)
               : 0;
}

/* What is known of a realm while its rows are sorted. */
typedef struct realm_turn {
    const realm_entry *realm;
    bool is_due;
    uint32_t share; /* the cells that are due: their coordinates add up to this, modulo N */
    uint64_t word_number;
    uint64_t word;
} realm_turn;

static void visit_realm(const strides *of, uint32_t number, realm_turn *turn) {
    if (turn->realm != NULL && turn->realm->number == number) {
        return;
    }
    const realm_entry *realm = realm_at(of->db->realms, number);
    *turn =
        (realm_turn){.realm = realm, .is_due = strides_reach(of, realm), .word_number = UINT64_MAX};
    if (turn->is_due && of->amortize > 1) {
        turn->share = (uint32_t)(turn_of(of, realm) / strides_of_realm(of, realm) % of->amortize);
    }
}

/* PAWL_TIERS if the cell is not due. */
static inline uint32_t due_tier(const strides *of, realm_turn *turn, uint32_t cell) {
    const grid_shape *shape = &turn->realm->shape;
    if (of->amortize > 1 &&
        (grid_part(shape, 0, cell) + grid_part(shape, 1, cell) + grid_part(shape, 2, cell)) %
                of->amortize !=
            turn->share) {
        return PAWL_TIERS;
    }
    if (of->tiers == 0) {
        return 0;
    }
    if (cell / WORD_CELLS != turn->word_number) {
        turn->word_number = cell / WORD_CELLS;
        turn->word = tiers_word(turn->realm, cell);
    }
    return tier_in_word(of->board, turn->word, cell);
}

static void sort_singly(const strides *of, const block *in, uint32_t cluster, uint64_t rows,
                        realm_turn *turn, tiered_rows *due) {
    uint64_t found[PAWL_TIERS + 1] = {0};
    /* The places of free slots may be being written. */
    rows &= page_enabled_word(&in->identity, cluster) | versioned_rows(&in->identity, cluster);
    while (rows != 0) {
        const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
        visit_realm(of, in->places->realms[row], turn);
        if (turn->is_due) {
            found[of->picker.looks_at_cells ? due_tier(of, turn, in->places->cells[row]) : 0] |=
                bit(row);
        }
    }
    for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
        due->words[tier][cluster] =
            of->tiers == 0 || (of->tiers & PAWL_TIER(tier)) != 0 ? found[tier] : 0;
    }
}

HOT_PATH static void sort_rows(const row_picker *picker, const block *in, const uint64_t *rows,
                               tiered_rows *due) {
    const strides *of = (const strides *)picker;
    realm_turn turn = {0};
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint32_t realm = rows[cluster] != 0 ? outline_realm(in, cluster) : NULL_REALM;
        if (realm == MIXED_REALMS) {
            sort_singly(of, in, cluster, rows[cluster], &turn, due);
        }
        if (realm == MIXED_REALMS || rows[cluster] == 0) {
            continue;
        }
        visit_realm(of, realm, &turn);
        uint64_t tiers = of->tiers != 0 && turn.is_due
                             ? tiers_within(of->board, turn.realm, outline_box(in, cluster))
                             : PAWL_TIER(0);
        if (!turn.is_due || (of->tiers != 0 && (tiers & of->tiers) == 0)) {
            continue;
        }
        if (of->amortize > 1 || (tiers & (tiers - 1)) != 0) {
            sort_singly(of, in, cluster, rows[cluster], &turn, due);
        } else {
            due->words[take_bit(&tiers)][cluster] = rows[cluster];
        }
    }
}

void strides_open(strides *opened, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared) {
    const bool takes_all_realms = declared->all_realms || declared->changed != NULL;
    *opened = (strides){
        .picker = {takes_all_realms, declared->tiers != 0 || declared->amortize > 1, sort_rows},
        .db = db,
        .board = board,
        .turn_ticks = 1,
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
