/* The contract, on plain arrays: it shares no code with the engine and never sees the log.
 *
 * At each seal it keeps a copy of what a crash would leave. A recovery must be one of those copies,
 * and none before the last that was reported durable. */
#ifndef PAWL_TESTS_CRASH_MODEL_H
#define PAWL_TESTS_CRASH_MODEL_H

#include "world.h"

typedef struct outcome {
    world things; /* at a seal: every commit, and all that was written in place */
    change_list commands;
    uint64_t tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    int64_t time_ns;
    /* Of the last tick that began. */
    int64_t delta_ns;
    int64_t wall_ns;
    uint32_t turns_over; /* how many systems, from the first on, must not run in it again */

    /* Events are numbered from 0, and one system with a divisor consumes them. */
    uint64_t events_sent;
    uint64_t events_taken;
    uint32_t consumer_failures; /* in a row */
    bool knows_stepped;
    int64_t stepped_ns; /* the game time of the consumer's last run */

    bool is_fence;
    size_t issued; /* how many of the model's ids were handed out by then */
} outcome;

typedef struct model {
    world live;
    outcome next;        /* what a seal would keep now */
    LIST(outcome) seals; /* the first is durable */
    LIST(uint64_t) ids;
} model;

/* What an open found. */
typedef struct finding {
    const pawl_recovery *recovery;
    const world *things;
    uint32_t turns_over;    /* in a cut tick */
    bool is_declared;       /* the open had a schema, and so leaves a cut tick's commands queued */
    bool after_failed_open; /* which may have applied the commands already */
} finding;

/* Whether a tick is running, or was cut. */
static inline bool is_in_tick(const outcome *state) {
    return state->ticks_begun > state->ticks_fenced;
}

void model_open(model *expected);
void model_close(model *expected);

/* An id that was handed out before is a violation. */
void model_issue(model *expected, pawl_entity entity);
void model_commit(model *expected, const change_list *changes, const change_list *commands);
void model_begin_tick(model *expected, int64_t delta_ns);
void model_end_tick(model *expected);
/* Whether applying the queued commands would be a commit. */
bool model_commands_commit(const model *expected);
void model_apply_commands(model *expected);
/* What the fence of a tick does after that. Returns how many it destroyed or evicted. */
uint32_t model_close_maps(model *expected, uint32_t budget);
/* Applies the commands too, unless a tick is cut. */
void model_log_fence(model *expected);
void model_seal(model *expected);

/* Everything sealed so far was reported durable. */
void model_acknowledge_all(model *expected);
/* The commits up to `tsn` and the first `ticks` ticks were. */
void model_acknowledge(model *expected, uint64_t tsn, uint64_t ticks);

/* All but the clocks of the first `ticks` ticks was. */
void model_acknowledge_changes(model *expected, uint64_t ticks);

/* Converts every seal, with its commands. */
void model_migrate(model *expected);

/* Checks what an open found, and goes on from there: all that it dropped is gone for good. Returns
 * how many commands were queued. */
size_t model_recover(model *expected, const finding *found);

#endif
