#include "ecs/space/cadence.h"

void cadence_begin_turn(system_cadence *cadence, uint64_t tick, bool is_passed_over) {
    cadence->tick = tick;
    cadence->turn = tick / cadence->divisor;
    if (is_passed_over) {
        bits_add(cadence->passed, cadence->turn % MAX_TIMES);
        cadence->passed_count++;
        cadence->last_passed = cadence->turn;
    } else if (cadence->passed_count > 0) {
        cadence->passed[cadence->turn % MAX_TIMES / 64] &= ~bit(cadence->turn % 64);
    }
    cadence->due.number = cadence->turn - cadence->passed_count;
}

/* Returns how many ticks the last `turns` counted turns span. Where they reach back beyond the
 * ring, it extrapolates from the share of the ring's turns that counted. */
static uint64_t ticks_of_turns(const system_cadence *cadence, uint64_t turns) {
    if (cadence->passed_count == 0 || cadence->last_passed + turns < cadence->turn) {
        return turns * cadence->divisor;
    }
    uint64_t back = 0;
    uint64_t counted = 0;
    while (counted < turns && back < MAX_TIMES - 1) {
        counted += !bits_have(cadence->passed, (cadence->turn - ++back) % MAX_TIMES);
    }
    return back * turns / max_u64(counted, 1) * cadence->divisor;
}

float cadence_dt(const system_cadence *cadence, uint64_t turns) {
    if (turns == 1) {
        return cadence->turn_dt;
    }
    return (float)(db_recent_ns(cadence->db, cadence->tick, ticks_of_turns(cadence, turns)) /
                   OS_SECOND_NS);
}

void cadence_open(system_cadence *cadence, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared) {
    *cadence = (system_cadence){.db = db, .divisor = declared->divisor > 1 ? declared->divisor : 1};
    turn_open(&cadence->due, board, declared->tiers, declared->amortize,
              declared->all_realms || declared->changed != NULL);
}
