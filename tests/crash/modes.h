/* The suite's modes. Each runs the case of one seed in a folder, and adds to the counts. */
#ifndef PAWL_TESTS_CRASH_MODES_H
#define PAWL_TESTS_CRASH_MODES_H

#include "support/folder.h"

/* Adds to a figure of the final report. The first that a mode names is what --count limits. */
void tally(const char *name, uint64_t amount);

/* The figures that must not stay at zero. */
#define MIGRATIONS "migrations"
#define ROWS_MOVED "rows moved"
#define PAGES_DROPPED "pages dropped"
#define CUT_TICKS_FINISHED "cut ticks finished"
#define EVENTS_TAKEN "events taken"
#define SAVEPOINT_ROLLBACKS "rollbacks to a savepoint"
/* Those of `market`. */
#define CUT_TICKS_FOUND "opens that found a cut tick"
#define REQUESTS_SETTLED "requests settled"
#define CLAIMS "claims"
#define TIMERS_RETRIED "timers tried again"

/* Those of `camp`, which also counts migrations and cut ticks. */
#define MIGRATIONS_IN_PLACE "migrations in place"
#define TRANSITIONS_HEARD "arrivals and departures heard"
#define COMPONENTS_ENDED "components that a timer ended"

void mode_power(const file_path *folder, uint64_t seed);
void mode_points(const file_path *folder, uint64_t seed);
void mode_kills(const file_path *folder, uint64_t seed);
void mode_full(const file_path *folder, uint64_t seed);
void mode_market(const file_path *folder, uint64_t seed);
void mode_camp(const file_path *folder, uint64_t seed);
void mode_editions(const file_path *folder, uint64_t seed);
void mode_stall(const file_path *folder, uint64_t seed);
void mode_syncs(const file_path *folder, uint64_t seed);

#endif
