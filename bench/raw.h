/* The disk's limit: synced writes into a file that is already written, through the back end that
 * Pawl's log uses. These are a contender's functions, whose setting is the size of a write. */
#ifndef PAWL_BENCH_RAW_H
#define PAWL_BENCH_RAW_H

#include "harness.h"

void *raw_open(bench_venue *venue);
lap raw_step(void *state);
void raw_close(void *state);

#endif
