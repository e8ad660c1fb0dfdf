#include "fuzz/systems.h"

#include "fuzz/space.h"

static void queue_command(caller *calling, pawl_commands *commands) {
    if (take_rarely(calling->from, 3)) {
        pawl_commands_destroy(commands, take_entity(calling));
        return;
    }
    pawl_entity entities[3];
    const size_t count = 1 + take_below(calling->from, PAWL_COUNT(entities));
    const spawn_arguments *spawn = take_spawn(calling, 1);
    const size_t queued = pawl_commands_spawn_many(commands, spawn->archetype, spawn->values,
                                                   spawn->value_count, count, entities, count);
    CHECK(queued == 0 || queued == count);
    if (queued > 0) {
        remember(calling, entities[0]);
    }
}

static void run_side_txn(caller *calling, pawl_context *context) {
    const pawl_txn_options options = take_txn_options(calling->from);
    open_txn side = {0};
    if (plausible(pawl_context_begin_side(context, &options, &side.txn)) != PAWL_OK) {
        return;
    }
    call_on(calling, &side);
    /* One left open is the runtime's to roll back. */
    if (!take_rarely(calling->from, 16)) {
        plausible(pawl_txn_commit(side.txn, NULL));
    }
}

static pawl_status act(pawl_context *context) {
    caller *calling = context->user;
    open_txn own = {.txn = pawl_context_txn(context)};
    for (;;) {
        const uint32_t choice = take_below(calling->from, 16);
        if (choice < 4) {
            return PAWL_OK;
        }
        if (choice < 9) {
            call_on(calling, &own);
        } else if (choice < 13) {
            queue_command(calling, pawl_context_commands(context));
        } else if (choice == 13) {
            run_side_txn(calling, context);
        } else if (choice == 14) {
            CHECK(pawl_txn_commit(own.txn, NULL) == PAWL_MISUSE);
            call_on_grid(calling, context);
        } else {
            return pawl_fail(PAWL_ABORTED, "the input says so");
        }
    }
}

static pawl_status act_on_run(pawl_context *context, pawl_run *run) {
    caller *calling = context->user;
    if (take_rarely(calling->from, 2)) {
        write_column(calling, run, take_rarely(calling->from, 2) ? ITEM : POSITION);
    }
    return act(context);
}

static pawl_status act_on_firing(pawl_context *context, const pawl_firing *firing) {
    Timer timer;
    CHECK_OK(PAWL_READ(pawl_context_txn(context), firing->timer, Timer, &timer));
    CHECK(timer.expiry == firing->due);
    remember(context->user, firing->timer);
    return act(context);
}

static pawl_status act_first(pawl_context *context, bool world_is_new) {
    (void)world_is_new;
    return act(context);
}

static void take_access(input *from, pawl_system *system) {
    static const char *const components[] = {NULL, "Item Timer", "Position Scratch",
                                             "Wallet Stock"};
    static const char *const archetypes[] = {NULL, "Loot", "Alarm", "Alarm Loot Player"};
    const uint32_t choice = take_below(from, 256);
    system->reads = components[choice % 4];
    system->writes = components[choice / 4 % 4];
    system->spawns = archetypes[choice / 16 % 4];
    system->destroys = archetypes[choice / 64];
}

static void add_system(caller *calling, pawl_runtime *runtime, uint32_t number) {
    static const char *const names[] = {"First", "Second", "Third"};
    static const pawl_query queries[] = {
        {.writes = "Position"},
        {.writes = "Item Position"},
        {.writes = "Item", .order_by = "Item.weight"},
        {.reads = "Wallet", .writes = "Position", .order_by = "Position.x", .limit = 3}};
    input *from = calling->from;
    const pawl_txn_options options = take_txn_options(from);
    const uint32_t parts = take_below(from, 256);
    const pawl_timers timers = {.expiry = "Timer.expiry",
                                .period = (parts & 4) != 0 ? NULL : "Timer.period",
                                .clock = take_below(from, 3),
                                .max_per_tick = 4,
                                .skip_missed = (parts & 8) != 0};
    pawl_system system = {.name = names[number],
                          .user = calling,
                          .after = (parts & 48) == 48 ? TAKE_FROM(from, names) : NULL,
                          .divisor = parts / 64,
                          .durability = options.durability,
                          .discipline = options.discipline};
    if (parts % 4 == 0) {
        system.run = act;
        system.chunks = parts / 4 % 4;
    } else if (parts % 4 == 1) {
        system.fire = act_on_firing;
        system.timers = &timers;
    } else {
        system.each = act_on_run;
        system.query = &TAKE_FROM(from, queries);
        system.parallel = (parts & 4) != 0;
        system.changed = (parts & 8) != 0 ? "Position" : NULL;
        if (parts % 4 == 3 && (parts & 24) == 16) {
            system.tiers = take_below(from, 1U << PAWL_TIERS);
            system.amortize = take_below(from, 4);
        }
    }
    if (take_rarely(from, 2)) {
        take_access(from, &system);
    }
    plausible(pawl_runtime_add(runtime, &system));
}

pawl_runtime *take_runtime(caller *calling, pawl_db *db) {
    const uint32_t parts = take_below(calling->from, 256);
    const pawl_runtime_options options = {.user = calling,
                                          .on_first_tick = (parts & 1) != 0 ? act_first : NULL,
                                          .on_shutdown = (parts & 2) != 0 ? act : NULL,
                                          .strict = (parts & 4) != 0,
                                          .wait_for_fence = (parts & 8) != 0,
                                          .fence_interval = parts / 16 % 4,
                                          .command_limit = parts / 64 * 2,
                                          .profile_ticks = 2};
    pawl_runtime *runtime = NULL;
    CHECK_OK(pawl_runtime_create(db, &options, &runtime));
    for (uint32_t i = 0, last = take_below(calling->from, 3); i <= last; i++) {
        add_system(calling, runtime, i);
    }
    if (plausible(pawl_runtime_build(runtime)) != PAWL_OK) {
        CHECK_OK(pawl_runtime_destroy(runtime));
        return NULL;
    }
    return runtime;
}
