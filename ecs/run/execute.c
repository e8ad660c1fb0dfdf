/* The steps of one system's run. Every system passes through here in every tick. */
#include "ecs/run/execute.h"

#include "ecs/run/runner.h"
#include "ecs/run/transitions.h"

pawl_status execution_open(system_execution *opened, system_runner *runner,
                           const system_plan *plan) {
    const os_table *os = runner->os;
    const size_t slices = plan->is_parallel ? units_max_slices(runner) : 0;
    const size_t archetypes =
        plan->is_parallel && runner->db != NULL ? runner->schema->archetype_count : 0;
    opened->runner = runner;
    opened->db = runner->db;
    opened->plan = plan;
    timer_waits_open(&opened->waits, os, runner->db, plan->key);
    if (plan->declared.fire != NULL) {
        opened->next_with_timers = runner->first_with_timers;
        runner->first_with_timers = opened;
    }

    cadence_open(&opened->cadence, runner->db, &runner->tiers, &plan->declared);
    opened->request = (access_request){.wanted = &plan->grant.implied, .from_runtime = true};
    opened->slices = memory_zeroed(os, slices * sizeof(context *));
    opened->groups = memory_zeroed(os, archetypes * sizeof *opened->groups);
    opened->id_bases = memory_zeroed(os, archetypes * sizeof *opened->id_bases);
    opened->command_parts = memory_zeroed(os, (slices + 1) * sizeof *opened->command_parts);
    opened->readers = memory_zeroed(os, runner->catalog.queue_count * sizeof *opened->readers);
    if (opened->slices == NULL || opened->groups == NULL || opened->id_bases == NULL ||
        opened->command_parts == NULL || opened->readers == NULL) {
        return FAIL_MEMORY();
    }
    return context_open(&opened->lead, opened, &plan->grant);
}

void execution_close(system_execution *closed) {
    if (closed->runner == NULL) {
        return;
    }
    const os_table *os = closed->runner->os;
    for (uint32_t i = 0; i < closed->opened_slices; i++) {
        context_close(closed->slices[i]);
        memory_release(os, closed->slices[i]);
    }
    context_close(&closed->lead);
    for (uint32_t i = 0; closed->readers != NULL && i < closed->runner->catalog.queue_count; i++) {
        buffer_release(os, &closed->readers[i].joined);
    }
    transitions_close(closed);
    timer_waits_close(&closed->waits);
    buffer_release(os, &closed->seen_changes);

    memory_release(os, (void *)closed->slices);
    memory_release(os, closed->groups);
    memory_release(os, closed->id_bases);
    memory_release(os, closed->command_parts);
    memory_release(os, closed->readers);
}

static int64_t now_ns(const system_execution *running) {
    const system_runner *runner = running->runner;
    return runner->os->monotonic_ns(runner->os) - runner->tick_start_ns;
}

void execution_acquire(system_execution *running) {
    if (running->db != NULL) {
        db_acquire(running->db, &running->request);
    }
}

/* An Immediate system waits for the disk only after it has released its access. */
pawl_status execution_release(system_execution *running, pawl_status status) {
    if (running->db == NULL) {
        return status;
    }
    const pawl_durability durability = running->plan->declared.durability;
    if (status == PAWL_OK && (durability == PAWL_IMMEDIATE || durability == PAWL_GROUP) &&
        running->row->skip == PAWL_RAN) {
        return db_release_and_seal(running->db, &running->request, durability);
    }
    db_release(running->db, &running->request);
    return status;
}

/* Returns why the system's divisor or the load keeps it from this tick, or PAWL_RAN. */
static pawl_skip reason_to_wait(const system_execution *running) {
    const pawl_system *declared = &running->plan->declared;
    const uint64_t tick = running->runner->tick.tick;
    const pawl_load load = running->runner->stats.load;
    if (declared->divisor > 1 && tick % declared->divisor != 0) {
        return PAWL_SKIP_DIVISOR;
    }
    if (load == PAWL_LOAD_NORMAL ||
        (declared->priority != PAWL_LOW && declared->priority != PAWL_ELASTIC) ||
        declared->handle != NULL || running->listener.exists ||
        atomic_load_explicit(&running->hears_clients, memory_order_relaxed)) {
        return PAWL_RAN;
    }
    if (load >= PAWL_LOAD_SHEDDING && declared->priority == PAWL_LOW) {
        return PAWL_SKIP_SHED;
    }
    /* Half the systems take the odd turns, so that no tick carries them all. */
    return (tick / declared->divisor + running->plan->number) % 2 != 0 ? PAWL_SKIP_THROTTLED
                                                                       : PAWL_RAN;
}

/* Sets `dt` for the realm of a run of rows, and counts the rows towards their tier. */
static void note_run(context *running, const pawl_run *run) {
    const system_cadence *cadence = &running->execution->cadence;
    const uint64_t turns = turn_cadence(&cadence->due, cursor_realm((const pawl_cursor *)run));
    running->exposed.dt = cadence_dt(cadence, turns * cadence->due.amortize);
    running->tier_entities[run->tier] += run->count;
}

static pawl_status call_each(context *running, pawl_run *run) {
    const system_plan *plan = running->execution->plan;
    running->entities += run->count;
    if (plan->is_partitioned) {
        note_run(running, run);
    }
    if (plan->declared.each != NULL) {
        context_before_body();
        return context_after_body(running, plan->declared.each(&running->exposed, run));
    }
    for (size_t i = 0; i < plan->declared.kernel_count && run->count > 0; i++) {
        plan->kernels[i](run, running->exposed.dt, running->exposed.user);
    }
    return PAWL_OK;
}

static pawl_status run_query(context *running, const cluster_range *range) {
    const system_plan *plan = running->execution->plan;
    const cursor_scope scope = {range, plan->watchers,
                                plan->is_partitioned ? &running->execution->cadence.due : NULL};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(context_begin(running));
    PAWL_TRY(cursor_open(running->txn, plan->query, scope, &cursor));
    for (pawl_run *run = NULL; (run = cursor_next(cursor)) != NULL;) {
        PAWL_TRY(call_each(running, run));
    }
    return cursor_close(cursor);
}

static pawl_status run_callback(context *running) {
    context_before_body();
    return context_after_body(running, running->execution->plan->declared.run(&running->exposed));
}

static pawl_status run_serial(system_execution *running) {
    context *lead = &running->lead;
    const pawl_system *declared = &running->plan->declared;
    lead->takes_commands = running->db != NULL;
    lead->commands.bytes = lead->commands.committed_bytes = lead->commands.committed_pending = 0;
    commands_begin_unit(&lead->commands, 0);

    running->row->chunks = running->row->workers = 1;
    if (declared->run != NULL) {
        return run_callback(lead);
    }
    if (declared->handle != NULL) {
        return running->runner->hub_calls->serve(lead);
    }
    return declared->fire != NULL ? timers_fire(lead) : run_query(lead, NULL);
}

static pawl_status open_slices(system_execution *running, uint32_t count) {
    const os_table *os = running->runner->os;
    for (; running->opened_slices < count; running->opened_slices++) {
        context *slice = memory_zeroed(os, sizeof *slice);
        if (slice == NULL || context_open(slice, running, &running->plan->chunk_grant) != PAWL_OK) {
            memory_release(os, slice);
            return FAIL_MEMORY();
        }
        slice->takes_commands = running->db != NULL;
        running->slices[running->opened_slices] = slice;
    }
    return PAWL_OK;
}

static pawl_status plan_slices(system_execution *running) {
    context *lead = &running->lead;
    const pawl_system *declared = &running->plan->declared;
    pawl_db *db = running->db;
    const db_schema *schema = running->runner->schema;
    if (db != NULL) {
        PAWL_TRY(context_begin(lead));
    }
    running->unit_count = declared->chunks;
    if (declared->prepare != NULL) {
        context_before_body();
        PAWL_TRY(context_after_body(lead, declared->prepare(&lead->exposed, &running->unit_count)));
        if (running->unit_count > PAWL_MAX_CHUNKS) {
            return FAIL(PAWL_LIMIT,
                        "a system has at most %d chunks, and its prepare step asked for %u",
                        PAWL_MAX_CHUNKS, running->unit_count);
        }
    } else if (declared->run == NULL) {
        units_plan(running);
    }
    for (uint32_t i = 0; db != NULL && i < schema->archetype_count; i++) {
        if (bits_have(running->plan->grant.spawns, i)) {
            running->id_bases[i] = db_last_queued_sequence(db, &schema->archetypes[i]);
        }
    }
    const uint32_t slice_count = units_slice_count(running);
    PAWL_TRY(open_slices(running, slice_count));
    running->slice_count = slice_count;
    running->row->chunks = declared->run != NULL ? running->unit_count : running->slice_count;
    return PAWL_OK;
}

/* Asks `should_run` and the change filter whether to skip. The system's access has been granted. */
static pawl_status ask_gates(system_execution *running) {
    const system_plan *plan = running->plan;
    context *lead = &running->lead;
    if (plan->declared.should_run != NULL) {
        context_before_body();
        const bool runs = plan->declared.should_run(&lead->exposed);
        PAWL_TRY(context_after_body(lead, PAWL_OK));
        running->row->skip = runs ? PAWL_RAN : PAWL_SKIP_GATE;
    }
    if (plan->watchers != NULL && running->row->skip == PAWL_RAN) {
        PAWL_TRY(context_begin(lead));
        bool has_changes = false;
        PAWL_TRY(db_has_changes(lead->txn, plan->query, &has_changes));
        running->row->skip = has_changes ? PAWL_RAN : PAWL_SKIP_NO_CHANGES;
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status ask_gates_with_transitions(system_execution *running) {
    transitions_begin_run(running);
    const pawl_status status = ask_gates(running);
    PAWL_TRY(transitions_pass_gate(running, status == PAWL_OK && running->row->skip == PAWL_RAN));
    return status;
}

/* Moves the system's clock, unless it has missed its turn and is owed that time. A system with a
 * handler commits piece by piece, and so is never owed any. */
static void end_turn(system_execution *running, bool has_missed) {
    if (UNLIKELY(has_missed) && !system_has_handler(running->plan)) {
        cadence_pass_turn(&running->cadence);
    } else {
        running->stepped_ns = running->runner->tick.time_ns;
    }
}

/* Commits or drops the run, releases its access, and completes its row of the profile. */
static void conclude(system_execution *running, pawl_status status) {
    pawl_system_profile *row = running->row;
    const bool forgets =
        running->plan->watchers != NULL && status == PAWL_OK && row->skip != PAWL_SKIP_GATE;
    if (forgets) {
        running->seen_changes.size = 0;
        status = db_forget_changes(running->lead.txn, &running->seen_changes);
    }
    status = execution_commit(running, status, row->skip == PAWL_RAN ? TURN_RAN : TURN_SKIPPED);
    if (forgets && status != PAWL_OK) {
        db_restore_changes(&running->seen_changes);
    }
    if (UNLIKELY(status != PAWL_OK)) {
        error_save(&running->lead.failure, status);
        execution_record_failure(running, status);
    }
    if (UNLIKELY(running->transitions != NULL)) {
        transitions_end_run(running);
    }
    end_turn(running, status != PAWL_OK);
    row->status = execution_release(running, status);
    if (UNLIKELY(row->status != PAWL_OK)) {
        error_save(&running->lead.failure, row->status);
        running->has_failed = true;
    }
    row->entities += running->lead.entities;
    row->end_ns = now_ns(running);
    row->duration_ns = row->end_ns - row->start_ns;
}

/* In the finish of a cut tick, ends the turn of a system that does not run as it ended before. */
static void repeat_outcome(system_execution *running) {
    const finish_part part = running->part;
    running->row->skip = PAWL_SKIP_CUT;
    running->has_failed = part == PART_FAILED || part == PART_FAILED_ON_DATA;
    if (!system_has_handler(running->plan)) {
        running->reach = part == PART_FAILED ? SKIPS_ALL_LATER : SKIPS_DEPENDENTS;
    }
    end_turn(running, part != PART_OVER && part != PART_INTERRUPTED);
    if (part == PART_INTERRUPTED) {
        running->row->status =
            FAIL(PAWL_ABORTED, "a crash cut its run short after a side-transaction had committed; "
                               "that commit stands, and the rest of the run is undone");
        error_save(&running->lead.failure, running->row->status);
    }
}

bool execution_start(system_execution *running, pawl_skip skip, int32_t worker, int64_t start_ns) {
    ASSERT(running->lead.txn == NULL);
    const system_runner *runner = running->runner;
    context *lead = &running->lead;
    pawl_system_profile *row = running->row;
    const pawl_skip waits = reason_to_wait(running);
    row->skip = skip != PAWL_RAN ? skip : waits;
    row->start_ns = row->end_ns = lead->start_ns = lead->end_ns =
        start_ns > 0 ? start_ns : now_ns(running);
    running->slice_count = 0;
    running->unit_count = 1;
    running->has_failed = running->failed_on_events = running->failed_on_data = false;
    running->reach = system_has_handler(running->plan) ? SKIPS_NOBODY : SKIPS_ALL_LATER;
    atomic_store_explicit(&running->has_heard_clients, false, memory_order_relaxed);
    atomic_store_explicit(&running->was_held_up, false, memory_order_relaxed);

    lead->exposed = runner->tick;
    lead->exposed.worker = worker;
    if (waits == PAWL_SKIP_DIVISOR) {
        execution_set_turn(running, TURN_PASSED);
        return false;
    }
    cadence_begin_turn(&running->cadence, runner->tick.tick);

    if (UNLIKELY(running->part > PART_RUNS_AGAIN)) {
        repeat_outcome(running);
        return false;
    }
    if (row->skip != PAWL_RAN) {
        /* Only a system that is shed gives up the tick's time. */
        end_turn(running, row->skip != PAWL_SKIP_SHED);
        execution_set_turn(running, row->skip != PAWL_SKIP_SHED ? TURN_PASSED : TURN_SKIPPED);
        return false;
    }
    lead->exposed.dt = (float)((double)(runner->tick.time_ns - running->stepped_ns) / OS_SECOND_NS);
    running->cadence.turn_dt = lead->exposed.dt;
    memset(lead->tier_entities, 0, sizeof lead->tier_entities);
    lead->exposed.user = running->plan->declared.user;
    lead->entities = 0;
    lead->takes_commands = false;
    execution_acquire(running);
    pawl_status status = UNLIKELY(running->transitions != NULL)
                             ? ask_gates_with_transitions(running)
                             : ask_gates(running);
    if (status == PAWL_OK && row->skip == PAWL_RAN) {
        status = running->plan->is_parallel ? plan_slices(running) : run_serial(running);
    }
    if (running->slice_count > 0) {
        lead->end_ns = now_ns(running);
        return true;
    }
    conclude(running, status);
    lead->end_ns = row->end_ns;
    row->cpu_ns = row->duration_ns;
    return false;
}

static pawl_status run_unit(context *slice, uint32_t unit) {
    const system_execution *execution = slice->execution;
    commands_begin_unit(&slice->commands, unit);
    if (execution->plan->query == NULL) {
        slice->exposed.chunk = unit;
        slice->exposed.chunk_count = execution->unit_count;
        return run_callback(slice);
    }
    const cluster_range range = units_range(execution, unit);
    slice->exposed.first_cluster = range.first;
    slice->exposed.cluster_count = range.count;
    return run_query(slice, &range);
}

/* A failed unit stops no other unit. Otherwise what the units wrote to Transient columns would
 * depend on the number of workers. */
void execution_run_slice(system_execution *running, uint32_t number, int32_t worker) {
    ASSERT(number < running->slice_count);
    context *slice = running->slices[number];
    slice->start_ns = now_ns(running);
    slice->exposed = running->lead.exposed;
    slice->exposed.worker = worker;
    slice->exposed.chunk = number;
    slice->exposed.chunk_count = running->slice_count;
    slice->entities = slice->commands.bytes = 0;

    memset(slice->tier_entities, 0, sizeof slice->tier_entities);
    slice->failure.status = PAWL_OK;
    const uint64_t units = running->unit_count;
    const uint32_t end = (uint32_t)(units * (number + 1) / running->slice_count);
    for (uint32_t unit = (uint32_t)(units * number / running->slice_count); unit < end; unit++) {
        error_save(&slice->failure, run_unit(slice, unit));
        if (slice->txn != NULL) {
            error_save(&slice->failure, db_end_unit(slice->txn, &slice->staged));
        }
    }
    slice->end_ns = now_ns(running);
}

void execution_finish(system_execution *running) {
    ASSERT(running->slice_count > 0);
    pawl_system_profile *row = running->row;
    const int64_t start_ns = now_ns(running);
    uint64_t workers[PAWL_MAX_WORKERS / 64] = {0};
    pawl_status status = PAWL_OK;
    int64_t slices_ns = 0;
    for (uint32_t i = 0; i < running->slice_count; i++) {
        const context *slice = running->slices[i];
        if (status == PAWL_OK) {
            status = error_restore(&slice->failure);
        }
        slices_ns += slice->end_ns - slice->start_ns;
        row->entities += slice->entities;
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            running->lead.tier_entities[tier] += slice->tier_entities[tier];
        }
        row->workers += !bits_have(workers, (uint32_t)slice->exposed.worker);
        bits_add(workers, (uint32_t)slice->exposed.worker);
    }
    running->cost_ns = running->cost_ns > 0 ? (3 * running->cost_ns + slices_ns) / 4 : slices_ns;
    if (running->lead.txn != NULL) {
        db_take_over(running->lead.txn);
    }
    conclude(running, status);
    row->cpu_ns = running->lead.end_ns - row->start_ns + slices_ns + row->end_ns - start_ns;
}
