/* The runtime's life: creating it, building its schedule, and taking it down. */
#include "ecs/tick/runtime.h"
#include "ecs/clients/hub.h"
#include "ecs/run/events.h"
#include "ecs/run/execute.h"
#include "ecs/run/transitions.h"
#include "ecs/schedule/access.h"
#include "ecs/tick/resume.h"

enum { MAX_PROFILE_TICKS = 1 << 20 };

static pawl_status check_tracks(const char *tracks) {
    for (name_view name; name_list_next(&tracks, &name);) {
        char text[NAME_BYTES + 1] = "";
        char adopted[NAME_BYTES];
        memcpy(text, name.text, min_u64(name.length, NAME_BYTES));
        PAWL_TRY(name_adopt(adopted, text, "track"));
        const char *rest = tracks;
        for (name_view other; name_list_next(&rest, &other);) {
            if (name_equals(other, text)) {
                return FAIL(PAWL_INVALID, "track \"%s\" is listed twice", text);
            }
        }
    }
    return PAWL_OK;
}

static pawl_status complete_options(const os_table *os, pawl_runtime_options *options) {
    options->workers = (uint32_t)or_default(options->workers, 1);
    options->fence_interval = (uint32_t)or_default(options->fence_interval, 1);

    options->profile_ticks = (uint32_t)or_default(options->profile_ticks, 256);
    options->trace_limit_bytes = or_default(options->trace_limit_bytes, 256 << 20);
    if (options->wait_for_fence && options->fences_in_flight > 0) {
        return FAIL(PAWL_INVALID, "wait_for_fence allows no fences_in_flight");
    }
    options->fences_in_flight =
        (uint32_t)or_default(options->fences_in_flight, !options->wait_for_fence);
    if (options->workers > (os->start_thread != NULL ? PAWL_MAX_WORKERS : 1) ||
        options->command_limit > MAX_COMMAND_IDS || options->profile_ticks > MAX_PROFILE_TICKS) {
        return FAIL(PAWL_LIMIT,
                    "the limits are %d workers, a command_limit of %d and %d profile_ticks",
                    PAWL_MAX_WORKERS, MAX_COMMAND_IDS, MAX_PROFILE_TICKS);
    }
    return check_tracks(options->tracks);
}

static pawl_status attach(pawl_runtime *runtime, pawl_db *db) {
    system_runner *runner = &runtime->runner;
    PAWL_TRY(db_attach(db, &runtime->progress));
    runner->db = db;
    runner->command_limit_bytes = db_transaction_limit_bytes(db);
    runner->schema = runner->catalog.schema = db_get_schema(db);
    runner->stats.ticks = runtime->progress.ticks;
    runner->tick.time_ns = runtime->progress.time_ns;
    runtime->written_bytes = db_written_bytes(db);
    runtime->dropped_spawns_before = runtime->progress.dropped_spawns;
    return PAWL_OK;
}

static pawl_status release(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    const os_table *os = runner->os;
    dispatcher_close(&runtime->dispatcher);
    hub_close(runner->hub);
    const pawl_status status = profile_close(&runtime->profile, runner);
    if (runner->db != NULL) {
        tiers_reset(&runner->tiers, os, 0);
        db_detach(runner->db);
    }
    for (size_t i = 0; runner->executions != NULL && i <= runner->catalog.system_count; i++) {
        execution_close(&runner->executions[i]);
    }
    queues_release(runner);
    schedule_release(os, &runner->schedule);
    memory_release(os, runner->executions);
    memory_release(os, runtime->clocks);
    memory_release(os, runtime->turns);
    catalog_release(&runner->catalog);
    memory_release(os, runtime->tracks);
    memory_release(os, runtime->trace_path);
    memory_release(os, runtime);
    return status;
}

static pawl_status keep_strings(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    pawl_runtime_options *options = &runner->options;
    const bool has_trace = options->trace_path != NULL;
    options->tracks = runner->catalog.tracks = runtime->tracks =
        memory_copy_text(runner->os, name_of(options->tracks).text);
    options->trace_path = runtime->trace_path =
        has_trace ? memory_copy_text(runner->os, options->trace_path) : NULL;
    return runtime->tracks != NULL && has_trace == (runtime->trace_path != NULL) ? PAWL_OK
                                                                                 : FAIL_MEMORY();
}

pawl_status pawl_runtime_create(pawl_db *db, const pawl_runtime_options *options,
                                pawl_runtime **runtime) {
    REQUIRE(runtime);
    *runtime = NULL;
    const os_table *os = db != NULL ? db_get_os(db) : &os_linux;
    pawl_runtime_options chosen = options != NULL ? *options : (pawl_runtime_options){0};
    PAWL_TRY(complete_options(os, &chosen));
    pawl_runtime *created = memory_zeroed(os, sizeof *created);
    if (created == NULL) {
        return FAIL_MEMORY();
    }
    created->runner.os = created->runner.catalog.os = os;
    created->runner.options = chosen;
    created->runner.tick =
        (pawl_context){.user = chosen.user, .worker_count = chosen.workers, .chunk_count = 1};
    dispatcher_init(&created->dispatcher, &created->runner);
    mutex_init(&created->profile.mutex);
    pawl_status status = keep_strings(created);
    if (status == PAWL_OK && db != NULL) {
        status = attach(created, db);
    }
    if (status != PAWL_OK) {
        (void)release(created); /* there is no trace yet to fail */
        return status;
    }
    profile_publish_stats(&created->profile, &created->runner);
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
    runtime->is_stepping = true;
    saved_error failure;
    failure.status = PAWL_OK;
    const bool has_hook = runtime->has_ticked && runtime->runner.options.on_shutdown != NULL;
    if (has_hook) {
        error_save(&failure, runtime_run_hook(runtime, false));
    }
    if (runtime->runner.db != NULL && runtime->has_ticked &&
        (has_hook || runtime->progress.logged_ticks < runtime->runner.stats.ticks)) {
        const pawl_status fenced =
            db_fence(runtime->runner.db, FENCE_URGENT, NULL, &runtime->progress);
        /* Whether a failing log had taken the last tick is a matter of timing. The step has said
         * that it failed, and pawl_db_close will. */
        const bool is_known = !has_hook && runtime->fence_has_failed && fenced == PAWL_IO;
        error_save(&failure, is_known ? PAWL_OK : fenced);
    }
    error_save(&failure, release(runtime));
    return error_restore(&failure);
}

/* Starts the change filters and the views. */
static pawl_status start_watchers(const system_runner *runner) {
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const system_plan *plan = runner->catalog.plans[i];
        if (plan->watchers != NULL) {
            PAWL_TRY(db_watch(runner->db, plan->watched, plan->watchers, false));
        }
    }
    return runner->hub != NULL ? hub_watch(runner->hub) : PAWL_OK;
}

static pawl_status build(pawl_runtime *runtime) {
    system_runner *runner = &runtime->runner;
    const size_t count = runner->catalog.system_count;
    PAWL_TRY(schedule_build(runner->os, runner->catalog.plans, (uint32_t)count, &runner->schedule));
    system_allow_everything(runner->schema, &runtime->hook);
    runtime->hook.grant.name = "a hook";
    runner->executions = memory_zeroed(runner->os, (count + 1) * sizeof(system_execution));
    if (runner->executions == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i <= count; i++) {
        PAWL_TRY(execution_open(&runner->executions[i], runner,
                                i < count ? runner->catalog.plans[i] : &runtime->hook));
        runner->executions[i].stepped_ns = runner->tick.time_ns;
        runtime->notes_times |= runner->executions[i].plan->is_partitioned ||
                                (runner->db != NULL && runner->schema->realm_component != NULL);
    }
    PAWL_TRY(profile_open(&runtime->profile, runner));
    PAWL_TRY(dispatcher_start(&runtime->dispatcher));
    if (runner->db != NULL) {
        PAWL_TRY(start_watchers(runner));
        PAWL_TRY(resume_open(runtime));
    }
    PAWL_TRY(queues_open(runner));
    if (runner->db != NULL) {
        PAWL_TRY(transitions_open(runner));
    }
    PAWL_TRY(hub_connect(runner));

    profile_publish_stats(&runtime->profile, runner);
    return PAWL_OK;
}

pawl_status pawl_runtime_build(pawl_runtime *runtime) {
    REQUIRE(runtime);
    if (!runtime->is_built) {
        runtime->is_built = true;
        error_save(&runtime->build_failure, build(runtime));
    }
    return error_restore(&runtime->build_failure);
}

pawl_status runtime_enter(pawl_runtime *runtime) {
    REQUIRE(runtime);
    if (runtime->is_stepping) {
        return FAIL(PAWL_MISUSE, "a tick cannot be stepped from inside a tick");
    }
    PAWL_TRY(pawl_runtime_build(runtime));
    runtime->is_stepping = true;
    if (runtime->runner.db != NULL) {
        db_set_stepping(runtime->runner.db, true);
    }
    return PAWL_OK;
}

void runtime_leave(pawl_runtime *runtime) {
    runtime->is_stepping = false;
    if (runtime->runner.db != NULL) {
        db_set_stepping(runtime->runner.db, false);
    }
}
