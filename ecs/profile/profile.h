/* The recent ticks' rows, in a ring that systems write to directly. */
#ifndef PAWL_ECS_PROFILE_PROFILE_H
#define PAWL_ECS_PROFILE_PROFILE_H

#include "ecs/profile/trace.h"

typedef struct profile {
    pawl_tick_profile *ticks;
    pawl_system_profile *rows;
    uint32_t capacity;   /* ticks, the one in progress included */
    trace_writer *trace; /* or null */

    os_mutex mutex; /* guards all below, and the ticks from `oldest` to `end` */
    uint64_t oldest;
    uint64_t end;
    pawl_runtime_stats stats;
} profile;

pawl_status profile_open(pawl_runtime *runtime);
/* Returns the trace's failure, if it had one. */
pawl_status profile_close(pawl_runtime *runtime);

/* Gives the tick, and each execution, an empty row. */
pawl_tick_profile *profile_begin_tick(pawl_runtime *runtime);
/* Lets other threads read the tick and the statistics. */
void profile_end_tick(pawl_runtime *runtime, const pawl_tick_profile *tick);
void profile_publish_stats(pawl_runtime *runtime);

#endif
