/* One tick: the clocks, the systems, the fence, and telling the application. */
#include "ecs/clients/hub.h"
#include "ecs/run/events.h"
#include "ecs/run/execute.h"
#include "ecs/tick/resume.h"
#include "ecs/tick/runtime.h"

#include <inttypes.h>

enum { LONG_WAIT_MS = 500, QUIET_SECONDS = 10 };

static pawl_status explain_failure(const char *what, const char *name, pawl_status status,
                                   const char *message) {
    return FAIL(PAWL_SYSTEM_FAILED, "%s \"%s\" failed (%s): %s", what, name,
                pawl_status_name(status), message);
}

static pawl_status call_hook(pawl_runtime *runtime, bool first) {
    system_runner *runner = &runtime->runner;
    const pawl_runtime_options *options = &runner->options;
    const bool is_new = runner->db == NULL || db_is_new(runner->db);
    system_execution *running = &runner->executions[runner->catalog.system_count];
    pawl_context *exposed = &running->lead.exposed;
    *exposed = runner->tick;
    exposed->tick = runner->stats.ticks;
    exposed->delta_ns = 0;
    exposed->wall_ns = runner->os->wall_ns(runner->os);
    exposed->worker = -1;
    pawl_db *outer = db_set_ticking(runner->db);
    execution_acquire(running);
    context_before_body();
    pawl_status status =
        first ? options->on_first_tick(exposed, is_new) : options->on_shutdown(exposed);
    status = execution_commit(running, context_after_body(&running->lead, status), TURN_RAN);
    status = execution_release(running, status);
    db_set_ticking(outer);
    return status;
}

pawl_status runtime_run_hook(pawl_runtime *runtime, bool first) {
    ASSERT(runtime->is_built && runtime->is_stepping);
    pawl_status status = call_hook(runtime, first);
    /* The hook's first write applies a cut tick's commands, which its snapshot did not have. */
    if (status == PAWL_CONFLICT && runtime->progress.is_cut) {
        status = call_hook(runtime, first);
    }
    return status == PAWL_OK ? PAWL_OK
                             : explain_failure("hook", first ? "on_first_tick" : "on_shutdown",
                                               status, pawl_last_error());
}

static pawl_status begin_tick(pawl_runtime *runtime, int64_t delta_ns) {
    system_runner *runner = &runtime->runner;
    pawl_db *db = runner->db;
    tick_start start = {.clock = {runner->stats.ticks, runner->tick.time_ns}};
    start.delta_ns = start.clock.tick == 0 && delta_ns > 0 ? 0 : delta_ns;
    PAWL_TRY(clock_advance(&start.clock.time_ns, start.delta_ns));
    if (!runtime->has_ticked && !runtime->progress.has_ticked &&
        runner->options.on_first_tick != NULL) {
        PAWL_TRY(runtime_run_hook(runtime, true));
    }
    runtime->has_ticked = true;
    runner->tick_start_ns = runner->os->monotonic_ns(runner->os);
    start.wall_ns = runner->os->wall_ns(runner->os);
    if (runtime->progress.is_cut) {
        start = runtime->progress.cut;
        PAWL_TRY(db_resume_tick(db, runtime->notes_times));
    } else if (db != NULL) {
        resume_install_turns(runtime);
        PAWL_TRY(db_begin_tick(db, runtime->notes_times, &start));
    }
    runner->tick.tick = start.clock.tick;
    runner->tick.delta_ns = start.delta_ns;
    runner->tick.time_ns = start.clock.time_ns;
    runner->tick.wall_ns = start.wall_ns;
    return PAWL_OK;
}

static int64_t elapsed_ns(const pawl_runtime *runtime) {
    const system_runner *runner = &runtime->runner;
    return runner->os->monotonic_ns(runner->os) - runner->tick_start_ns;
}

/* Sends the frames. Returns `fenced` with its message. A failure of the frames goes to `frames`
 * instead, because the tick is fenced all the same. */
static pawl_status serve_clients(pawl_runtime *runtime, pawl_status fenced, saved_error *frames) {
    system_runner *runner = &runtime->runner;
    const tick_clock clock = {runner->tick.tick, runner->tick.time_ns};
    saved_error outcome;
    outcome.status = PAWL_OK;
    error_save(&outcome, fenced);

    error_save(frames, hub_end_tick(runner->hub, clock, fenced == PAWL_OK));
    return error_restore(&outcome);
}

static fence_mode choose_fence_mode(const system_runner *runner, bool is_finish) {
    const pawl_hub *hub = runner->hub;
    if (!is_finish && runner->stats.ticks % runner->options.fence_interval != 0) {
        return FENCE_UNLOGGED;
    }
    const bool frames_wait = hub != NULL && hub->active_count > 0 && !hub->options.sends_early;
    return runner->options.wait_for_fence || frames_wait ? FENCE_URGENT : FENCE_LOGGED;
}

static pawl_status fence(pawl_runtime *runtime, pawl_tick_profile *row, saved_error *frames) {
    system_runner *runner = &runtime->runner;
    pawl_db *db = runner->db;
    const pawl_runtime_options *options = &runner->options;
    const uint64_t ticks = runner->stats.ticks;
    db_progress *progress = &runtime->progress;
    const fence_mode mode = choose_fence_mode(runner, progress->is_cut);
    pawl_hub *hub = progress->is_cut ? NULL : runner->hub;
    resume_store_clocks(runtime, runner->tick.time_ns);
    if (runner->hub != NULL) {
        hub_apply_effects(runner);
    }

    pawl_status status = db_fence(db, mode, hub != NULL ? &hub->hold : NULL, progress);
    if (hub != NULL) {
        status = serve_clients(runtime, status, frames);
    }
    row->fence_ns = elapsed_ns(runtime) - row->fence_start_ns;
    runner->stats.spawns_dropped = progress->dropped_spawns - runtime->dropped_spawns_before;
    if (status == PAWL_OK && mode != FENCE_UNLOGGED) {
        const uint64_t in_flight = (uint64_t)options->fences_in_flight * options->fence_interval;
        status = db_await_ticks(db, ticks - min_u64(in_flight, ticks));
        row->disk_wait_ns = elapsed_ns(runtime) - row->fence_start_ns - row->fence_ns;
    }
    row->log_bytes = db_written_bytes(db) - runtime->written_bytes;
    runtime->written_bytes += row->log_bytes;
    return status;
}

static void count_tick(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    pawl_runtime_stats *stats = &runner->stats;
    stats->ticks = runner->tick.tick + 1;
    stats->commands_queued = stats->commands_refused = 0;
    stats->timer_failures = stats->requests_failed = 0;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *ran = &runner->executions[i];
        /* Without memory for the note, a restart could change which cells are due. */
        if (UNLIKELY(ran->cadence.lacks_note) && runtime->notes_times) {
            (void)cadence_store(&ran->cadence, runner->db, ran->plan->key);
        }
        stats->timer_failures += ran->timer_failures;
        stats->events_set_aside += ran->transitions_set_aside;
        ran->transitions_set_aside = 0;
        stats->requests_failed += ran->requests_failed;
        stats->system_failures += ran->row->status != PAWL_OK;
        stats->commands_queued += ran->commands_queued;
        stats->commands_refused += ran->commands_refused;
        for (uint32_t k = 0; ran->failed_on_events && k < runner->catalog.queue_count; k++) {
            stats->events_set_aside += ran->readers[k].set_aside;
        }
    }
    queues_trim(runner);
}

/* Divides the time of each tiered system among the tiers, by their shares of its entities. */
static void compute_tier_costs(pawl_runtime *runtime, const pawl_tick_profile *tick) {
    system_runner *runner = &runtime->runner;
    pawl_tier_costs *costs = &runner->tier_costs;
    *costs = (pawl_tier_costs){.budget_ns = runtime->period_ns > 0 ? runtime->period_ns
                                                                   : runner->tick.delta_ns,
                               .used_ns = tick->fence_start_ns + tick->fence_ns};
    for (size_t i = 0; runtime->notes_times && i < runner->catalog.system_count; i++) {
        const system_execution *ran = &runner->executions[i];
        for (uint32_t tier = 0;
             ran->plan->declared.tiers != 0 && ran->row->entities > 0 && tier < PAWL_TIERS;
             tier++) {
            costs->entities[tier] += ran->lead.tier_entities[tier];
            costs->cost_ns[tier] +=
                (int64_t)((double)ran->row->cpu_ns * (double)ran->lead.tier_entities[tier] /
                          (double)ran->row->entities);
        }
    }
}

static void report_set_aside(system_execution *failed) {
    const system_runner *runner = failed->runner;
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        if (failed->readers[i].set_aside > 0) {
            notify(db_get_notifier(runner->db), PAWL_WARNING,
                   "%" PRIu64
                   " events of queue \"%s\" are set aside: their consumer \"%s\" has failed %d "
                   "times in a row; they stay stored, and pawl dump shows them",
                   failed->readers[i].set_aside, runner->queues[i]->name, failed->plan->name,
                   MAX_CONSUMER_FAILURES);
            failed->readers[i].set_aside = 0;
        }
    }
}

/* Neither a crash, nor a client, nor what is stored may end the loop. */
static bool fails_step(const system_execution *failed, bool is_in_loop) {
    const pawl_runtime_options *options = &failed->runner->options;
    if (failed->part == PART_INTERRUPTED) {
        return false;
    }
    return options->strict || (options->on_failure == NULL &&
                               !(is_in_loop && failed->failed_on_data && failed->db != NULL));
}

/* Tells the application of a failure that it has asked to hear of, or that ends no step. */
static void report(const system_execution *ran, const saved_error *failure, bool is_returned) {
    const system_runner *runner = ran->runner;
    const pawl_runtime_options *options = &runner->options;
    if (options->on_failure != NULL) {
        options->on_failure(options->user, &(pawl_failure){runner->tick.tick, ran->plan->name,
                                                           failure->message, failure->status});
    } else if (!is_returned && runner->db != NULL) {
        notify(db_get_notifier(runner->db), PAWL_WARNING,
               "system \"%s\" failed in tick %" PRIu64 " (%s): %s", ran->plan->name,
               runner->tick.tick, pawl_status_name(failure->status), failure->message);
    }
}

static void report_failures(pawl_runtime *runtime, bool is_in_loop, saved_error *outcome) {
    system_runner *runner = &runtime->runner;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *ran = &runner->executions[runner->schedule.order[i]];
        if (ran->request_failure.status != PAWL_OK) {
            report(ran, &ran->request_failure, false);
            ran->request_failure.status = PAWL_OK;
        }

        saved_error *failure = &ran->lead.failure;
        if (failure->status == PAWL_OK) {
            continue;
        }
        report(ran, failure, fails_step(ran, is_in_loop));
        if (fails_step(ran, is_in_loop)) {
            error_save(outcome, explain_failure("system", ran->plan->name, failure->status,
                                                failure->message));
        }
        report_set_aside(ran);
        failure->status = PAWL_OK;
    }
}

/* Asserts what holds once all of a tick's systems are done. */
static void runner_check_invariants(const system_runner *runner) {
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        execution_check_invariants(&runner->executions[i]);
    }
    queues_check_invariants(runner);
}

void runtime_warn_of_disk(pawl_runtime *runtime, int64_t waited_ns) {
    const system_runner *runner = &runtime->runner;
    const int64_t now_ns = runner->os->monotonic_ns(runner->os);
    if (now_ns >= runtime->quiet_until_ns) {
        runtime->quiet_until_ns = now_ns + QUIET_SECONDS * OS_SECOND_NS;
        notify(db_get_notifier(runner->db), PAWL_WARNING,
               "the disk is slowing the game down: tick %" PRIu64 " has waited %" PRId64
               " ms for it; use a faster disk, or raise fences_in_flight",
               runner->tick.tick, waited_ns / OS_MILLISECOND_NS);
    }
}

pawl_status runtime_tick(pawl_runtime *runtime, int64_t delta_ns, bool is_in_loop) {
    ASSERT(runtime->is_built && runtime->is_stepping);
    system_runner *runner = &runtime->runner;
    PAWL_TRY(begin_tick(runtime, delta_ns));
    const int64_t waited_before_ns = runner->db != NULL ? db_disk_wait_ns(runner->db) : 0;
    if (runner->hub != NULL && !runtime->progress.is_cut) {
        hub_begin_tick(runner);
    }
    if (runner->hub != NULL) {
        listeners_begin_tick(&runner->hub->roster, runner);
    }
    pawl_tick_profile *row = profile_begin_tick(&runtime->profile, runner);
    const pawl_runtime_stats before = runner->stats;
    pawl_db *outer = db_set_ticking(runner->db);
    dispatcher_run_tick(&runtime->dispatcher);
    db_set_ticking(outer);
    count_tick(runtime);
    if (HAS_ASSERTIONS) {
        runner_check_invariants(runner);
    }

    saved_error outcome;
    saved_error frames;
    outcome.status = frames.status = PAWL_OK;
    row->fence_start_ns = elapsed_ns(runtime);
    if (runner->db != NULL) {
        error_save(&outcome, fence(runtime, row, &frames));
        db_count_failures(runner->db, &before, &runner->stats);
    }
    const bool is_fenced = outcome.status == PAWL_OK;
    runtime->fence_has_failed = !is_fenced;
    error_save(&outcome, error_restore(&frames));
    row->duration_ns = row->fence_start_ns + row->fence_ns + row->disk_wait_ns;
    compute_tier_costs(runtime, row);
    profile_end_tick(&runtime->profile, runner, row);

    if (runner->stats.system_failures > before.system_failures ||
        runner->stats.requests_failed > before.requests_failed) {
        report_failures(runtime, is_in_loop, &outcome);
    }
    if (is_fenced && runner->options.after_tick != NULL) {
        error_save(&outcome, runner->options.after_tick(runner->options.user, runner->stats.ticks));
    }
    runtime->disk_wait_ns = runner->db != NULL ? db_disk_wait_ns(runner->db) - waited_before_ns : 0;
    if (UNLIKELY(runtime->disk_wait_ns >= LONG_WAIT_MS * OS_MILLISECOND_NS)) {
        runtime_warn_of_disk(runtime, runtime->disk_wait_ns);
    }
    return error_restore(&outcome);
}

pawl_status pawl_runtime_step(pawl_runtime *runtime, int64_t delta_ns) {
    PAWL_TRY(runtime_enter(runtime));
    const bool is_cut = runtime->progress.is_cut;
    pawl_status status = runtime_tick(runtime, delta_ns, false);
    if (status == PAWL_OK && is_cut) {
        status = runtime_tick(runtime, delta_ns, false);
    }
    runtime_leave(runtime);

    return status;
}
