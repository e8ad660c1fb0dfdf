/* One busy world ends the same whatever the workers, restarts and kills. */
#include "support/crash.h"
#include "support/ticks.h"

enum { PLAYERS = WORKLOAD(400, 2), TICKS = WORKLOAD(18, 3) };
enum { COMMAND_LIMIT = 12, EVENT_CAPACITY = PLAYERS / 10 };

typedef struct world {
    uint32_t workers;
    uint64_t until_ticks;
    pawl_entity ledger; /* its Timer digests the events, and the order of iteration */
    pawl_queue *births;
    pawl_runtime_stats totals;
} world;

static uint64_t mix(uint64_t digest, uint64_t value) {
    return dice_roll(&(dice){digest * 31 + value});
}

/* Ids, refusals and events all feed back into the stored state. */
static pawl_status breed(pawl_context *context, pawl_run *run) {
    const world *game = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, game->births, pawl_entity, &writer));
    uint64_t *mana = pawl_run_column_mut(run, "Mana", sizeof *mana);
    uint64_t *gold = pawl_run_column_mut(run, "Wallet", sizeof *gold);
    for (uint32_t i = 0; i < run->count; i++) {
        mana[i] = mix(mana[i], run->entities[i].id);
        if (mana[i] % 10 == 0) {
            const pawl_initial values[] = {{"Mana", &mana[i], sizeof *mana},
                                           {"Wallet", &gold[i], sizeof *gold},
                                           {"Health", &gold[i], sizeof *gold}};
            const pawl_entity child = pawl_commands_spawn(commands, "Player", values, 3);
            gold[i] = PAWL_QUEUE_SPAWN(commands, "Item", PAWL_INITIAL(Owner, &(Owner){child})).id;
            PAWL_PUSH(writer, pawl_entity, &child);
        } else if (mana[i] % 13 == 0) {
            gold[i] += pawl_commands_destroy(commands, run->entities[i]);
        }
    }
    return PAWL_OK;
}

static pawl_status age(pawl_context *context, pawl_run *run) {
    int64_t *health = pawl_run_column_mut(run, "Health", sizeof *health);
    for (uint32_t i = 0; i < run->count; i++) {
        health[i] += (int64_t)(context->dt * 1e6F);
    }
    return PAWL_OK;
}

static pawl_status digest(pawl_context *context, const pawl_entity *entities, size_t count) {
    const world *game = context->user;
    Timer ledger;
    PAWL_TRY(PAWL_READ(pawl_context_txn(context), game->ledger, Timer, &ledger));
    for (size_t i = 0; i < count; i++) {
        ledger.period = (int64_t)mix((uint64_t)ledger.period + count, entities[i].id);
    }
    return PAWL_WRITE(pawl_context_txn(context), game->ledger, Timer, &ledger);
}

static pawl_status digest_births(pawl_context *context) {
    const world *game = context->user;
    pawl_entity births[EVENT_CAPACITY];
    size_t count = 0;
    PAWL_TRY(PAWL_DRAIN(context, game->births, pawl_entity, births, EVENT_CAPACITY, &count));
    return digest(context, births, count);
}

static pawl_status digest_run(pawl_context *context, pawl_run *run) {
    return digest(context, run->entities, run->count);
}

/* Collides with nothing, so its commands and those of "breed" come in either order. */
static pawl_status conjure(pawl_context *context) {
    pawl_commands_spawn_many(pawl_context_commands(context), "Chest", NULL, 0,
                             (context->chunk + context->tick) % 3 == 0, NULL, 0);
    return PAWL_OK;
}

static void live(fixture *test) {
    world *game = test->shared;
    start_runtime(test,
                  (pawl_runtime_options){.workers = game->workers, .command_limit = COMMAND_LIMIT});
    pawl_queue_options births = PAWL_QUEUE("births", pawl_entity, EVENT_CAPACITY);
    births.drops_oldest = true;
    game->births = add_queue(test, births);
    add_system(test,
               (pawl_system){"breed", game, .each = breed, .parallel = true,
                             .query = &(pawl_query){.writes = "Mana, Wallet"},
                             .spawns = "Player, Item", .destroys = "Player", .emits = "births"});
    add_system(test, (pawl_system){"age", .each = age, .parallel = true, .divisor = 4,
                                   .query = &(pawl_query){.writes = "Health"}});
    add_system(test, (pawl_system){"conjure", .run = conjure, .chunks = 4, .spawns = "Chest"});
    add_system(
        test, (pawl_system){"tally", game, digest_births, .writes = "Timer", .consumes = "births"});
    add_system(test, (pawl_system){"census", game, .each = digest_run, .writes = "Timer",
                                   .query = &(pawl_query){.without = "Blob"}});
    for (uint64_t tick = stats_of(test).ticks; tick < game->until_ticks; tick++) {
        step(test, 1, (int64_t)(mix(0, tick) % 50) * OS_MILLISECOND_NS);
    }
    const pawl_runtime_stats stats = runtime_stats_of(test);
    game->totals.commands_queued += stats.commands_queued;
    game->totals.commands_refused += stats.commands_refused;
    game->totals.events_overflowed += stats.events_overflowed;
    assert_ok(pawl_db_wait_ticks(test->db, game->until_ticks, PATIENCE_MS));
}

static uint64_t play(fixture *test, uint32_t workers, uint64_t ticks_per_life, bool kills) {
    name_variant(test, "%u workers, lives of %d ticks", workers, (int)ticks_per_life);
    world *game = test->shared;
    *game = (world){.workers = workers};
    open_for_slicing(test);
    add_players(test, PLAYERS, (int64_t)dice_seed(), NULL);
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Alarm", &game->ledger, PAWL_INITIAL(Timer, &(Timer){0})));
    commit(txn);
    while (game->until_ticks < TICKS) {
        game->until_ticks += ticks_per_life;
        if (kills) {
            crash_after(test, live);
        } else {
            live(test);
        }
        reopen_db(test);
    }
    const uint64_t hash = hash_of(test);
    erase_db(test);
    return hash;
}

static void assert_same_end(fixture *test, uint64_t ticks_per_life, bool kills) {
    const world *game = share_memory(test, sizeof *game);
    const uint64_t hash = play(test, 1, TICKS, false);
    const pawl_runtime_stats totals = game->totals;
    assert_true(totals.commands_refused > 0 && totals.events_overflowed > 0);
    FOR_EACH_WORKER_COUNT (workers) {
        assert_int_equal(play(test, workers, ticks_per_life, kills), hash);
        assert_int_equal(game->totals.commands_queued, totals.commands_queued);
        assert_int_equal(game->totals.commands_refused, totals.commands_refused);
        assert_int_equal(game->totals.events_overflowed, totals.events_overflowed);
    }
}

static void the_workers_change_nothing(fixture *test) {
    assert_same_end(test, TICKS, false);
}

static void restarts_change_nothing(fixture *test) {
    assert_same_end(test, 3, false);
}

static void kills_at_tick_boundaries_change_nothing(fixture *test) {
    assert_same_end(test, TICKS / 2, true);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_workers_change_nothing),
        TEST_UNOPENED(restarts_change_nothing),
        TEST_UNOPENED(kills_at_tick_boundaries_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
