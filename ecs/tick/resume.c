#include "ecs/tick/resume.h"

#include "ecs/run/events.h"
#include "ecs/schedule/access.h"

/* Returns whether any stored clock has changed. That of a system which succeeds in every tick stays
 * at CLOCK_CAUGHT_UP, and so costs the log nothing. */
static bool update_clocks(pawl_runtime *runtime, int64_t time_ns) {
    const system_runner *runner = &runtime->runner;
    bool has_changed = false;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const system_execution *system = &runner->executions[i];
        const bool is_behind = system->stepped_ns < time_ns || system->plan->declared.divisor > 1;
        const int64_t stored_ns = is_behind ? system->stepped_ns : CLOCK_CAUGHT_UP;
        has_changed |= runtime->clocks[i].stepped_ns != stored_ns;
        runtime->clocks[i].stepped_ns = stored_ns;
    }
    return has_changed;
}

void resume_store_clocks(pawl_runtime *runtime, int64_t time_ns) {
    system_runner *runner = &runtime->runner;
    for (system_execution *system = runner->first_with_timers; system != NULL;
         system = system->next_with_timers) {
        timer_waits_prune(&system->waits, runner->tick.tick, system->has_seen_all_timers);
        system->has_seen_all_timers = false;
    }

    if (update_clocks(runtime, time_ns)) {
        db_store_clocks(runtime->runner.db, runtime->clocks, runtime->runner.catalog.system_count);
    }
}

static void resume_clocks(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    const size_t count = runner->catalog.system_count;
    const int64_t time_ns =
        runner->tick.time_ns - (runtime->progress.is_cut ? runtime->progress.cut.delta_ns : 0);
    for (size_t i = 0; i < count; i++) {
        runtime->clocks[i] =
            (system_clock){.key = runner->catalog.plans[i]->key, .stepped_ns = time_ns};
    }
    db_resume_clocks(runner->db, runtime->clocks, count);
    for (size_t i = 0; i < count; i++) {
        runner->executions[i].stepped_ns = runtime->clocks[i].stepped_ns;
    }
    (void)update_clocks(runtime, time_ns);
    db_store_clocks(runner->db, runtime->clocks, count);
}

/* Gives each system its notes of waiting timers and of passed turns, and removes those of systems
 * that are gone. */
static pawl_status resume_notes(system_runner *runner) {
    agenda_note note;
    for (uint32_t slot = 0; db_next_note(runner->db, NOTE_TIMER, &slot, &note); slot++) {
        system_execution *owner = runner_find_execution(runner, note.words[0]);
        if (owner != NULL && owner->plan->declared.fire != NULL) {
            PAWL_TRY(timer_waits_resume(&owner->waits, slot, &note));
        } else {
            db_remove_note(runner->db, slot);
        }
    }
    for (uint32_t slot = 0; db_next_note(runner->db, NOTE_PASSED_TURNS, &slot, &note); slot++) {
        system_execution *owner = runner_find_execution(runner, note.words[0]);
        if (owner == NULL || !cadence_resume(&owner->cadence, runner->stats.ticks, slot, &note)) {
            db_remove_note(runner->db, slot);
        }
    }
    return PAWL_OK;
}

static finish_part part_after(turn_state state, bool may_change_stored) {
    if (state == TURN_PENDING || state == TURN_FIRING) {
        return PART_RUNS;
    }
    if (state == TURN_FAILED || state == TURN_FAILED_ON_DATA) {
        return state == TURN_FAILED ? PART_FAILED : PART_FAILED_ON_DATA;
    }
    if (state == TURN_SIDE_COMMITTED) {
        return may_change_stored ? PART_INTERRUPTED : PART_RUNS;
    }
    if (!may_change_stored) {
        return PART_RUNS_AGAIN;
    }
    return state == TURN_PASSED ? PART_PASSED : PART_OVER;
}

/* The finish goes on with the turns that were stored, so that it can be cut in its turn. */
static pawl_status plan_finish(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *system = &runner->executions[i];
        turn_record *turn = db_find_turn(runner->db, system->plan->name);
        system->part = turn == NULL
                           ? PART_OVER
                           : part_after(turn_record_state(turn, runtime->progress.cut.clock.tick),
                                        system_may_change_stored(runner->schema, system->plan));
        system->turn = system->part == PART_RUNS ? turn : NULL;
    }
    return queues_open_echoes(runner);
}

pawl_status resume_open(pawl_runtime *runtime) {
    const system_runner *runner = &runtime->runner;
    const size_t count = runner->catalog.system_count;
    runtime->clocks = memory_zeroed(runner->os, count * sizeof *runtime->clocks);
    runtime->turns = memory_zeroed(runner->os, count * sizeof *runtime->turns);
    if (runtime->clocks == NULL || runtime->turns == NULL) {
        return FAIL_MEMORY();
    }
    resume_clocks(runtime);
    PAWL_TRY(resume_notes(&runtime->runner));

    return runtime->progress.is_cut ? plan_finish(runtime) : PAWL_OK;
}

void resume_install_turns(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    if (runtime->turns == NULL) {
        return;
    }
    queues_close_echoes(runner);
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *system = &runner->executions[i];
        memcpy(runtime->turns[i].name, system->plan->name, NAME_BYTES);
        system->turn = &runtime->turns[i];
        system->part = PART_RUNS;
    }
    db_set_turns(runner->db, runtime->turns, (uint32_t)runner->catalog.system_count);
    runtime->turns = NULL;
}
