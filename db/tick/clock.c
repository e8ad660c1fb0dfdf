#include "db/tick/clock.h"

#include "db/storage/registers.h"

#include <inttypes.h>

pawl_status clock_advance(int64_t *time_ns, int64_t delta_ns) {
    return delta_ns >= 0 && !__builtin_add_overflow(*time_ns, delta_ns, time_ns)
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "a tick's time cannot be negative, or take game time past 2^63 ns; it is "
                      "%" PRId64 " ns",
                      delta_ns);
}

tick_clock clock_read(const db_registers *registers) {
    return (tick_clock){registers->values[REGISTER_TICKS_BEGUN],
                        (int64_t)registers->values[REGISTER_GAME_TIME]};
}

void clock_write(db_registers *registers, tick_clock clock) {
    register_set(registers, REGISTER_TICKS_BEGUN, clock.tick);
    register_set(registers, REGISTER_GAME_TIME, (uint64_t)clock.time_ns);
}

void clock_note_tick(db_registers *registers, tick_clock clock) {
    const uint64_t *values = registers->values;
    const bool follows_on = values[REGISTER_TIMES_UNTIL] == clock.tick;
    register_set(registers, REGISTER_TIMES_FROM,
                 follows_on ? min_u64(values[REGISTER_TIMES_FROM], clock.tick) : clock.tick);
    register_set(registers, REGISTER_TIMES_UNTIL, clock.tick + 1);
    register_set(registers, REGISTER_TIMES + (uint32_t)(clock.tick % MAX_TIMES),
                 (uint64_t)clock.time_ns);
}

double clock_recent_ns(const db_registers *registers, uint64_t tick, uint64_t ticks) {
    const uint64_t *values = registers->values;
    const uint64_t noted = min_u64(ticks, tick - values[REGISTER_TIMES_FROM]);
    const uint64_t known = min_u64(noted, MAX_TIMES - 1);
    const uint64_t now_ns = values[REGISTER_TIMES + tick % MAX_TIMES];
    const uint64_t then_ns = min_u64(values[REGISTER_TIMES + (tick - known) % MAX_TIMES], now_ns);
    return known > 0 ? (double)(now_ns - then_ns) * (double)noted / (double)known : 0;
}

static void forget_other_clocks(db_registers *registers, const system_clock *clocks, size_t count) {
    for (uint32_t at = REGISTER_SYSTEM_CLOCKS; at < REGISTER_TIMES; at += 2) {
        bool is_kept = registers->values[at] == 0;
        for (size_t i = 0; i < count && !is_kept; i++) {
            is_kept = clocks[i].key == registers->values[at];
        }
        if (!is_kept) {
            register_set(registers, at, 0);
        }
    }
}

/* Returns the register that holds the clock's time. A new one starts with the time that it has. */
static uint32_t find_register(db_registers *registers, const system_clock *clock) {
    uint32_t unused = REGISTER_SYSTEM_CLOCKS;
    for (uint32_t at = REGISTER_TIMES - 2; at >= REGISTER_SYSTEM_CLOCKS; at -= 2) {
        if (registers->values[at] == clock->key) {
            return at + 1;
        }
        unused = registers->values[at] == 0 ? at : unused;
    }
    register_set(registers, unused, clock->key);
    register_set(registers, unused + 1, (uint64_t)clock->stepped_ns);
    return unused + 1;
}

void clocks_resume(db_registers *registers, system_clock *clocks, size_t count) {
    ASSERT_LOCKED(registers->lock);
    ASSERT(count <= MAX_SYSTEM_CLOCKS);
    forget_other_clocks(registers, clocks, count);
    for (system_clock *clock = clocks; clock < clocks + count; clock++) {
        ASSERT(clock->key != 0);
        clock->stored_in = find_register(registers, clock);
        clock->stepped_ns =
            (int64_t)min_u64(registers->values[clock->stored_in], (uint64_t)clock->stepped_ns);
    }
}

void clocks_store(db_registers *registers, const system_clock *clocks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        register_set(registers, clocks[i].stored_in, (uint64_t)clocks[i].stepped_ns);
    }
}
