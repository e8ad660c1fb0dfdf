/* Standard output: events as JSON lines, or a status for a person. Each call flushes, and fails
 * with PAWL_IO when nothing can be written. */
#ifndef ARENA_REPORT_H
#define ARENA_REPORT_H

#include "world.h"

typedef struct {
    bool json;
    bool terminal;
    bool status_shown; /* a live line is on the terminal, without its line end */
    uint64_t durable_ticks;
    uint64_t durable_trades;
    uint64_t status_ticks;
    int64_t status_ns;
} Report;

Report report_create(bool json);

pawl_status report_open(Report *report, pawl_db *db, const Census *census, bool populated);

pawl_status report_listen(const Report *report, uint16_t port);

/* Takes the counts that are on disk, and prints them if either has advanced. */
pawl_status report_durable(Report *report, uint64_t ticks, uint64_t trades);

/* Call it after every tick; it prints now and then. */
pawl_status report_status(Report *report, pawl_db *db, const World *world);

/* Takes the live line off the terminal, before anything else is printed. */
void report_clear(Report *report);

pawl_status report_done(Report *report, const Census *census, uint64_t hash);

#endif
