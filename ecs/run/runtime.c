/* The runtime's life: creating it, building its schedule, and taking it down. */
#include "ecs/clients/hub.h"
#include "ecs/run/execute.h"
#include "ecs/run/state.h"

#include <xxhash.h>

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

static pawl_status settle_options(const os_table *os, pawl_runtime_options *options) {
    options->workers = (uint32_t)or_default(options->workers, 1);
    options->fence_interval = (uint32_t)or_default(options->fence_interval, 1);
    options->command_limit = (uint32_t)or_default(options->command_limit, 1 << 16);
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
    PAWL_TRY(db_attach(db, &runtime->progress));
    runtime->db = db;
    runtime->schema = db_get_schema(db);
    runtime->stats.ticks = runtime->progress.ticks;
    runtime->tick.time_ns = runtime->progress.time_ns;
    runtime->dropped_spawns_before = runtime->progress.dropped_spawns;
    return PAWL_OK;
}

static pawl_status release(pawl_runtime *runtime) {
    const os_table *os = runtime->os;
    dispatcher_close(runtime);
    hub_close(runtime->hub);
    const pawl_status status = profile_close(runtime);
    if (runtime->db != NULL) {
        tiers_reset(&runtime->tiers, os, 0);
        db_detach(runtime->db);
    }
    for (size_t i = 0; runtime->executions != NULL && i <= runtime->system_count; i++) {
        execution_close(&runtime->executions[i]);
    }
    for (size_t i = 0; i < runtime->system_count; i++) {
        system_destroy(os, runtime->plans[i]);
    }
    for (uint32_t i = 0; i < runtime->queue_count; i++) {
        memory_release(os, runtime->queues[i]);
    }
    schedule_release(os, &runtime->schedule);
    memory_release(os, runtime->executions);
    memory_release(os, runtime->clocks);
    memory_release(os, (void *)runtime->plans);
    memory_release(os, runtime->resources);
    memory_release(os, runtime->tracks);
    memory_release(os, runtime->trace_path);
    memory_release(os, runtime);
    return status;
}

static pawl_status keep_strings(pawl_runtime *runtime) {
    pawl_runtime_options *options = &runtime->options;
    const bool has_trace = options->trace_path != NULL;
    options->tracks = runtime->tracks =
        memory_copy_text(runtime->os, name_of(options->tracks).text);
    options->trace_path = runtime->trace_path =
        has_trace ? memory_copy_text(runtime->os, options->trace_path) : NULL;
    return runtime->tracks != NULL && has_trace == (runtime->trace_path != NULL) ? PAWL_OK
                                                                                 : FAIL_MEMORY();
}

pawl_status pawl_runtime_create(pawl_db *db, const pawl_runtime_options *options,
                                pawl_runtime **runtime) {
    REQUIRE(runtime);
    *runtime = NULL;
    const os_table *os = db != NULL ? db_get_os(db) : &os_linux;
    pawl_runtime_options chosen = options != NULL ? *options : (pawl_runtime_options){0};
    PAWL_TRY(settle_options(os, &chosen));
    pawl_runtime *created = memory_zeroed(os, sizeof *created);
    if (created == NULL) {
        return FAIL_MEMORY();
    }
    created->os = os;
    created->options = chosen;
    created->tick =
        (pawl_context){.user = chosen.user, .worker_count = chosen.workers, .chunk_count = 1};
    dispatcher_init(&created->dispatcher);
    mutex_init(&created->profile.mutex);
    pawl_status status = keep_strings(created);
    status = status != PAWL_OK || db == NULL ? status : attach(created, db);
    if (status != PAWL_OK) {
        (void)release(created); /* there is no trace yet to fail */
        return status;
    }
    profile_publish_stats(created);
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
    const bool has_hook = runtime->has_ticked && runtime->options.on_shutdown != NULL;
    if (has_hook) {
        error_save(&failure, runtime_run_hook(runtime, false));
    }
    if (runtime->db != NULL && runtime->has_ticked &&
        (has_hook || runtime->progress.logged_ticks < runtime->stats.ticks)) {
        error_save(&failure, db_fence(runtime->db, true, NULL, &runtime->progress));
    }
    error_save(&failure, release(runtime));
    return error_restore(&failure);
}

pawl_status pawl_runtime_add(pawl_runtime *runtime, const pawl_system *declared) {
    REQUIRE(runtime);
    REQUIRE(declared);
    if (runtime->is_built) {
        return FAIL(PAWL_MISUSE,
                    "systems are added before the schedule is built by the first step");
    }
    if (runtime->system_count == PAWL_MAX_SYSTEMS) {
        return FAIL(PAWL_LIMIT, "a runtime has at most %d systems", PAWL_MAX_SYSTEMS);
    }
    PAWL_TRY(MEMORY_RESERVE(runtime->os, runtime->plans, runtime->plan_capacity,
                            runtime->system_count + 1));
    PAWL_TRY(system_create(runtime, declared, &runtime->plans[runtime->system_count]));
    runtime->system_count++;
    return PAWL_OK;
}

/* Starts the change filters, and finds where each system with a divisor was last stepped to. */
static pawl_status resume_systems(pawl_runtime *runtime) {
    runtime->clocks = memory_zeroed(runtime->os, runtime->system_count * sizeof *runtime->clocks);
    if (runtime->clocks == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < runtime->system_count; i++) {
        const system_plan *plan = runtime->plans[i];
        if (plan->declared.divisor > 1) {
            system_clock *clock = &runtime->clocks[runtime->clock_count++];
            clock->key = XXH3_64bits(plan->name, strlen(plan->name)) | 1;
            clock->stepped_ns = runtime->tick.time_ns;
            runtime->executions[i].clock = clock;
        }
        if (plan->watchers != NULL) {
            PAWL_TRY(db_watch(runtime->db, plan->watched, plan->watchers, false));
        }
    }
    if (runtime->hub != NULL) {
        PAWL_TRY(hub_watch(runtime->hub));
    }
    db_resume_clocks(runtime->db, runtime->clocks, runtime->clock_count);
    return PAWL_OK;
}

static pawl_status build(pawl_runtime *runtime) {
    const size_t count = runtime->system_count;
    PAWL_TRY(schedule_build(runtime->os, runtime->plans, (uint32_t)count, &runtime->schedule));
    system_allow_everything(runtime->schema, &runtime->hook);
    runtime->hook.grant.name = "a hook";
    runtime->hook.grant.writes_in_place = true;
    runtime->executions = memory_zeroed(runtime->os, (count + 1) * sizeof(execution));
    if (runtime->executions == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i <= count; i++) {
        PAWL_TRY(execution_open(&runtime->executions[i], runtime,
                                i < count ? runtime->plans[i] : &runtime->hook));
        runtime->executions[i].own_clock.stepped_ns = runtime->tick.time_ns;
        runtime->notes_times |= runtime->executions[i].plan->picks ||
                                (runtime->db != NULL && runtime->schema->realm_component != NULL);
    }
    PAWL_TRY(profile_open(runtime));
    PAWL_TRY(dispatcher_start(runtime));
    return runtime->db != NULL ? resume_systems(runtime) : PAWL_OK;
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
    return PAWL_OK;
}
