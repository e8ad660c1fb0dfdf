/* The runtime's life, and its ticks. */
#include "db/abi.h"
#include "db/cursor.h"
#include "db/fence.h"
#include "db/seal.h"
#include "ecs/context.h"

#include <math.h>

struct pawl_runtime {
    pawl_db *db;
    pawl_runtime_options options;
    system_plan **systems;
    size_t system_count;
    size_t system_capacity;
    bool has_stepped;
    bool is_stepping;
    atomic_bool stopping;
    context context;
};

pawl_status pawl_runtime_create_sized(pawl_db *db, const pawl_runtime_options *options,
                                      pawl_runtime **runtime, size_t options_size) {
    REQUIRE(runtime);
    *runtime = NULL;
    REQUIRE(db);
    pawl_runtime *created = memory_zeroed(db->os, sizeof *created);
    if (created == NULL) {
        return FAIL_MEMORY();
    }
    created->db = created->context.db = db;
    pawl_status status =
        abi_read(&created->options, sizeof created->options, options, options_size);
    db_lock(db);
    if (status == PAWL_OK && db->has_runtime) {
        status = FAIL(PAWL_MISUSE, "the database has a runtime already");
    }
    db->has_runtime |= status == PAWL_OK;
    db_unlock(db);
    if (status != PAWL_OK) {
        memory_release(db->os, created);
        return status;
    }
    *runtime = created;
    return PAWL_OK;
}

pawl_status pawl_runtime_destroy(pawl_runtime *runtime) {
    if (runtime == NULL) {
        return PAWL_OK;
    }
    if (runtime->is_stepping) {
        return FAIL(PAWL_MISUSE, "a runtime cannot be destroyed from inside its tick");
    }
    pawl_db *db = runtime->db;
    db_lock(db);
    db->has_runtime = false;
    db_unlock(db);
    for (size_t i = 0; i < runtime->system_count; i++) {
        system_destroy(db->os, runtime->systems[i]);
    }
    memory_release(db->os, (void *)runtime->systems);
    memory_release(db->os, runtime);
    return PAWL_OK;
}

pawl_status pawl_runtime_add_sized(pawl_runtime *runtime, const pawl_system *declared,
                                   size_t system_size, size_t query_size, size_t filter_size,
                                   size_t timers_size) {
    REQUIRE(runtime);
    REQUIRE(declared);
    if (runtime->has_stepped) {
        return FAIL(PAWL_MISUSE, "systems are added before the first step");
    }
    const os_table *os = runtime->db->os;
    system_plan *plan = NULL;
    PAWL_TRY(
        MEMORY_RESERVE(os, runtime->systems, runtime->system_capacity, runtime->system_count + 1));
    PAWL_TRY(system_create(os, runtime->db, declared,
                           (system_sizes){system_size, query_size, filter_size, timers_size},
                           &plan));
    for (size_t i = 0; i < runtime->system_count; i++) {
        if (strcmp(runtime->systems[i]->name, plan->name) == 0) {
            system_destroy(os, plan);
            return FAIL(PAWL_INVALID, "system \"%s\" is added twice", runtime->systems[i]->name);
        }
    }
    runtime->systems[runtime->system_count++] = plan;
    return PAWL_OK;
}

static pawl_status run_query(context *running) {
    const system_plan *plan = running->system;
    pawl_cursor *cursor = NULL;
    PAWL_TRY(context_begin(running));
    PAWL_TRY(cursor_open(running->txn, plan->query, (cursor_scope){0}, &cursor));
    for (pawl_run *run = NULL; (run = cursor_next(cursor)) != NULL;) {
        context_before_body();
        PAWL_TRY(context_after_body(running, plan->declared.each(&running->shown, run)));
    }
    return cursor_close(cursor);
}

static pawl_status run_body(context *running) {
    const pawl_system *declared = &running->system->declared;
    if (declared->run != NULL) {
        context_before_body();
        return context_after_body(running, declared->run(&running->shown));
    }
    return declared->each != NULL ? run_query(running) : timers_fire(running);
}

static pawl_status run_system(pawl_runtime *runtime, const system_plan *plan) {
    pawl_db *db = runtime->db;
    context *running = &runtime->context;
    running->system = plan;
    running->shown.user = plan->declared.user;
    rights_request request = {.wanted = &plan->owner.rights, .from_runtime = true};
    db_lock(db);
    rights_acquire(&db->rights, &request);
    db_unlock(db);
    pawl_status status = context_end(running, run_body(running));
    const pawl_durability durability = plan->declared.durability;
    wal_mark mark = {0};
    db_lock(db);
    rights_release(&db->rights, &request);
    if (status == PAWL_OK && (durability == PAWL_IMMEDIATE || durability == PAWL_GROUP)) {
        status = seal_now(db, durability == PAWL_GROUP ? WAL_SOON : WAL_LAZY, &mark);
    }
    db_unlock(db);
    return status == PAWL_OK && durability == PAWL_IMMEDIATE ? wal_wait(db->log, mark, NO_DEADLINE)
                                                             : status;
}

static pawl_status step(pawl_runtime *runtime, int64_t delta_ns) {
    pawl_db *db = runtime->db;
    tick_clock clock;
    db_lock(db);
    delta_ns = db->ticks == 0 && delta_ns > 0 ? 0 : delta_ns;
    const pawl_status begun = db_begin_tick(db, delta_ns, &clock);
    db_unlock(db);
    PAWL_TRY(begun);
    runtime->context.shown = (pawl_context){.tick = clock.tick,
                                            .delta_ns = delta_ns,
                                            .time_ns = clock.time_ns,
                                            .wall_ns = db->os->wall_ns(db->os),
                                            .dt = (float)((double)delta_ns / OS_SECOND_NS)};
    saved_error failure;
    failure.status = PAWL_OK;
    const rights_queue *outer = rights_set_ticking(&db->rights);
    for (size_t i = 0; i < runtime->system_count; i++) {
        const pawl_status status = run_system(runtime, runtime->systems[i]);
        if (status != PAWL_OK) {
            error_save(&failure, FAIL(PAWL_SYSTEM_FAILED, "system \"%s\" failed (%s): %s",
                                      runtime->systems[i]->name, pawl_status_name(status),
                                      pawl_last_error()));
        }
    }
    rights_set_ticking(outer);
    fence_result fence;
    PAWL_TRY(db_fence(db, true, &fence));
    PAWL_TRY(wal_wait(db->log, (wal_mark){.ticks = clock.tick}, NO_DEADLINE));
    if (runtime->options.after_tick != NULL) {
        error_save(&failure, runtime->options.after_tick(runtime->options.user, clock.tick + 1));
    }
    return error_restore(&failure);
}

pawl_status pawl_runtime_step(pawl_runtime *runtime, int64_t delta_ns) {
    REQUIRE(runtime);
    if (runtime->is_stepping) {
        return FAIL(PAWL_MISUSE, "a tick cannot be stepped from inside a tick");
    }
    runtime->has_stepped = runtime->is_stepping = true;
    const pawl_status status = step(runtime, delta_ns);
    runtime->is_stepping = false;
    return status;
}

pawl_status pawl_runtime_run_sized(pawl_runtime *runtime, const pawl_loop *declared,
                                   size_t loop_size) {
    enum { MAX_CATCH_UP_TICKS = 5 };
    REQUIRE(runtime);
    pawl_loop loop;
    PAWL_TRY(abi_read(&loop, sizeof loop, declared, loop_size));
    const double hz = loop.hz != 0 ? loop.hz : 60;
    if (!(hz >= 1e-3 && hz <= 1e6)) {
        return FAIL(PAWL_INVALID, "hz must lie between 0.001 and 1,000,000");
    }
    const os_table *os = runtime->db->os;
    const double period_ns = OS_SECOND_NS / hz;
    int64_t start_ns = os->monotonic_ns(os);
    for (uint64_t count = 0; loop.until_ticks == 0 || runtime->db->ticks < loop.until_ticks;
         count++) {
        const int64_t due_ns = start_ns + llround((double)count * period_ns);
        while (!loop.flat_out && !atomic_load(&runtime->stopping) &&
               os->monotonic_ns(os) < due_ns) {
            os->sleep_until(os, due_ns);
        }
        if (atomic_exchange(&runtime->stopping, false)) {
            break;
        }
        const int64_t late_ns =
            os->monotonic_ns(os) - due_ns - llround(MAX_CATCH_UP_TICKS * period_ns);
        start_ns += late_ns > 0 ? late_ns : 0;
        PAWL_TRY(
            pawl_runtime_step(runtime, loop.delta_ns != 0 ? loop.delta_ns : llround(period_ns)));
    }
    return PAWL_OK;
}

void pawl_runtime_stop(pawl_runtime *runtime) {
    if (runtime != NULL) {
        atomic_store(&runtime->stopping, true);
    }
}
