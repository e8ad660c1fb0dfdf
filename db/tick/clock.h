/* Game time, and the systems' clocks. All are kept in
 * registers, and so reach the log with the next seal. */
#ifndef PAWL_DB_TICK_CLOCK_H
#define PAWL_DB_TICK_CLOCK_H

#include "db/storage/records.h"

struct db_registers;

typedef struct tick_clock {
    uint64_t tick;
    int64_t time_ns;
} tick_clock;

/* The stored time of a system that is owed none. It stands for the world's game time. */
#define CLOCK_CAUGHT_UP INT64_MAX

/* The game time that one system has been stepped to. */
typedef struct system_clock {
    uint64_t key; /* stands for the system's name, and is never 0 */
    int64_t stepped_ns;
    uint32_t stored_in; /* a register */
} system_clock;

/* Adds a tick's time. PAWL_INVALID if that is negative, or the sum overflows. */
pawl_status clock_advance(int64_t *time_ns, int64_t delta_ns);

/* The number of ticks that have begun, and the game time so far. */
tick_clock clock_read(const struct db_registers *registers);

/* The game time, in nanoseconds, of the last `ticks` ticks up to `tick`, which is the
 * one in progress. Only those whose times were noted count. Beyond MAX_TIMES ticks it
 * goes by their average. */
double clock_recent_ns(const struct db_registers *registers, uint64_t tick, uint64_t ticks);

/* The caller of the rest holds the commit lock. */

void clock_write(struct db_registers *registers, tick_clock clock);

/* Notes a tick's time, for clock_recent_ns. */
void clock_note_tick(struct db_registers *registers, tick_clock clock);

/* Gives each of the clocks a register, and sets it back to its stored time, if it has one. Stored
 * clocks with other keys are forgotten. */
void clocks_resume(struct db_registers *registers, system_clock *clocks, size_t count);

void clocks_store(struct db_registers *registers, const system_clock *clocks, size_t count);

/* What a tick starts from. */
typedef struct tick_start {
    tick_clock clock;
    int64_t delta_ns;
    int64_t wall_ns;
} tick_start;

typedef enum fence_mode {
    FENCE_UNLOGGED, /* the tick reaches the log with a later seal */
    FENCE_LOGGED,   /* written at once, or within a second if only clocks have changed */
    FENCE_URGENT    /* written at once in any case */
} fence_mode;

#endif
