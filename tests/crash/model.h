/* The contract, on plain arrays: it shares no code with the engine and never sees the log.
 *
 * At each seal it keeps a copy of what a crash would leave. A recovery must be one of those copies,
 * and none before the last that was reported durable. */
#ifndef PAWL_TESTS_CRASH_MODEL_H
#define PAWL_TESTS_CRASH_MODEL_H

#include "world.h"

typedef struct outcome {
    world things; /* every commit, and the in-place values of the last logged fence */
    change_list commands;
    uint64_t tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    int64_t time_ns;
    size_t issued; /* how many of the model's ids were handed out by then */
} outcome;

typedef struct model {
    world live;
    outcome next;        /* what a seal would keep now */
    LIST(outcome) seals; /* the first is durable */
    LIST(uint64_t) ids;
} model;

void model_open(model *expected);
void model_close(model *expected);

/* An id that was handed out before is a violation. */
void model_issue(model *expected, pawl_entity entity);
void model_commit(model *expected, const change_list *changes, const change_list *commands);
void model_begin_tick(model *expected, int64_t delta_ns);
void model_apply_commands(model *expected);
/* What the fence of a tick does after that. Returns how many it destroyed. */
uint32_t model_close_maps(model *expected, uint32_t budget);
/* Applies the commands too. */
void model_log_fence(model *expected);
void model_seal(model *expected);

/* Everything sealed so far was reported durable. */
void model_acknowledge_all(model *expected);
/* The commits up to `tsn` and the first `ticks` ticks were. */
void model_acknowledge(model *expected, uint64_t tsn, uint64_t ticks);

/* Converts every seal, with its commands. */
void model_migrate(model *expected);

/* Checks what an open found, and goes on from there: all that it dropped is gone for good. After
 * an open that failed, the queued commands may have been applied already. */
void model_recover(model *expected, const pawl_recovery *recovery, const world *found,
                   bool after_failed_open);

#endif
