/* Tells the application how far a long call has come. */
#ifndef PAWL_RECOVERY_STORE_PROGRESS_H
#define PAWL_RECOVERY_STORE_PROGRESS_H

#include "os/base/memory.h"

typedef struct progress {
    pawl_status (*report)(void *user, const pawl_progress *progress); /* may be null */
    void *user;
    pawl_progress now;
    uint64_t due; /* the value of `now.done` at which to report next */
} progress;

static inline progress progress_of(const pawl_options *options) {
    return (progress){.report = options->on_progress, .user = options->user};
}

/* Adds finished work, and reports it every few megabytes and at the stage's end. Returns the
 * callback's status. Every stage counts bytes, so that reports come at much the same pace. */
static inline pawl_status progress_add(progress *meter, uint64_t bytes) {
    enum { STEP_BYTES = 4 << 20 };
    meter->now.done = min_u64(meter->now.done + bytes, meter->now.total);
    if (meter->report == NULL || meter->now.done < meter->due) {
        return PAWL_OK;
    }
    meter->due = meter->now.done < meter->now.total
                     ? min_u64(meter->now.done + STEP_BYTES, meter->now.total)
                     : UINT64_MAX;
    return meter->report(meter->user, &meter->now);
}

static inline pawl_status progress_begin(progress *meter, const char *stage, uint64_t total_bytes) {
    meter->now = (pawl_progress){stage, 0, total_bytes};
    meter->due = 0;
    return progress_add(meter, 0);
}

static inline pawl_status progress_end(progress *meter) {
    return progress_add(meter, meter->now.total);
}

#endif
