#include "ecs/space/cadence.h"

enum { WORD_KEY, WORD_LAST_PASSED, WORD_BITS, WORD_PASSED_COUNT };

void cadence_begin_turn(system_cadence *cadence, uint64_t tick) {
    cadence->tick = tick;
    cadence->turn = tick / cadence->divisor;
    if (cadence->passed_count > 0) {
        cadence->passed[cadence->turn % MAX_TIMES / 64] &= ~bit(cadence->turn % 64);
    }
    cadence->due.number = cadence->turn - cadence->passed_count;
}

void cadence_pass_turn(system_cadence *cadence) {
    bits_add(cadence->passed, cadence->turn % MAX_TIMES);
    /* The finish of a cut tick may find it counted already. */
    cadence->passed_count += cadence->passed_count == 0 || cadence->last_passed != cadence->turn;

    cadence->last_passed = cadence->turn;
    cadence->lacks_note = true;
}

pawl_status cadence_store(system_cadence *cadence, pawl_db *db, uint64_t key) {
    const size_t word = cadence->last_passed % MAX_TIMES / 64;
    const agenda_note note = {
        NOTE_PASSED_TURNS,
        {[WORD_KEY] = key,
         [WORD_LAST_PASSED] = cadence->last_passed,
         [WORD_BITS] = cadence->passed[word] & low_bits((uint32_t)(cadence->last_passed % 64) + 1),
         [WORD_PASSED_COUNT] = cadence->passed_count}};
    if (cadence->notes[word] != 0) {
        db_set_note(db, cadence->notes[word] - 1, &note);
    } else {
        uint32_t slot = 0;
        PAWL_TRY(db_add_note(db, &note, &slot));
        cadence->notes[word] = slot + 1;
    }
    cadence->lacks_note = false;
    return PAWL_OK;
}

bool cadence_resume(system_cadence *cadence, uint64_t tick, uint32_t slot,
                    const agenda_note *note) {
    const uint64_t turn = tick / cadence->divisor;
    const uint64_t last = note->words[WORD_LAST_PASSED];
    const size_t word = last % MAX_TIMES / 64;
    /* A turn that is yet to come was counted with a smaller divisor. */
    if (cadence->notes[word] != 0 || last > turn) {
        return false;
    }
    cadence->notes[word] = slot + 1;
    cadence->passed[word] = turn / 64 - last / 64 < MAX_TIMES / 64 ? note->words[WORD_BITS] : 0;
    cadence->passed_count = max_u64(cadence->passed_count, note->words[WORD_PASSED_COUNT]);
    cadence->last_passed = max_u64(cadence->last_passed, last);
    return true;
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
