/* pawl-arena and pawl-hello, run, interrupted and killed as a user would. */
#include "support/program.h"

#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { GOLD = 1000000, MONSTERS = 1200, PLAYERS = 16, BAG_ITEMS = 8, KILLS = 12 };

static const char *const worker_counts[] = {"1", "2", "8"};

/* Crowded, so that there are kills from the start, and with more monsters than one page holds. */
static file_path write_spawns(const fixture *test) {
    const file_path path = path_within(&test->folder, "spawns.csv");
    write_text_file(&path, SPAWNS_HEADER "fen,220,180,0,0,0,0,Bog Newt,3,90,200,700,5000,500\n"
                                         "fen,220,180,40,40,6,6,Reed King,20,9000,0,2,0,0\n"
                                         "tor,160,160,0,0,0,0,Crag Moth,9,400,350,498,5200,0\n");
    return path;
}

/* Of a component that is one 64-bit number. */
static uint64_t sum_of(const fixture *test, const char *component) {
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = NULL;
    uint64_t sum = 0;
    assert_ok(pawl_cursor_open(txn, &(pawl_query){.reads = component}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const uint64_t *values = pawl_run_column(run, component, sizeof *values);
        for (uint32_t i = 0; i < run->count; i++) {
            sum += values[i];
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    roll_back(txn);
    return sum;
}

static uint64_t items_held_by(const fixture *test, const char *archetype, uint64_t most_each) {
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = NULL;
    uint64_t owned = 0;
    assert_ok(pawl_cursor_open(txn, &(pawl_query){.archetype = archetype}, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++) {
            const uint64_t items =
                count_where(txn, "Item.owner", PAWL_EQ, pawl_link(run->entities[i]));
            assert_in_range(items, 0, most_each);
            owned += items;
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    roll_back(txn);
    return owned;
}

/* Opens the world with its stored schema, checks it against `done`, and leaves it open. */
static void inspect_world(fixture *test, const arena_event *done) {
    assert_ok(pawl_db_open(test->path.text, &(pawl_options){0}, &test->db));
    assert_true(recovery_of(test).clean);
    assert_int_equal(done->count, 1);
    assert_int_equal(hash_of(test), done->hash);
    assert_int_equal(stats_of(test).ticks, done->tick);
    assert_int_equal(stats_of(test).entities, done->entities);
    assert_int_equal(sum_of(test, "Ledger"), done->trades);
    assert_int_equal(sum_of(test, "Wallet"), GOLD);
    assert_int_equal(done->gold, GOLD);
    assert_int_equal(stored_count(test, "Monster") + stored_count(test, "RespawnTimer"), MONSTERS);
    assert_int_equal(items_held_by(test, "Player", BAG_ITEMS) + items_held_by(test, "Remains", 1),
                     stored_count(test, "Loot"));
    assert_true(sum_of(test, "Tally") >= stored_count(test, "RespawnTimer"));
}

static uint64_t now_us(void) {
    struct timespec now;
    assert_int_equal(clock_gettime(CLOCK_MONOTONIC, &now), 0);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void kill_within(fixture *test, program *child, uint64_t most_us) {
    usleep(dice_below(&test->random, most_us + 1));
    assert_int_equal(kill(child->pid, SIGKILL), 0);
    finish_program(child, -SIGKILL);
}

typedef struct {
    uint64_t ticks;
    uint64_t slain;
    uint64_t picked_up;
    uint64_t decayed;
    uint64_t respawned;
    uint64_t scorched;
    uint64_t burnt_out;
    uint64_t moved_near;
    uint64_t moved_far;
} trace_totals;

static pawl_status check_traced_system(void *user, const pawl_trace_system *system) {
    (void)user;
    assert_int_equal(system->worker_count, 2);
    return PAWL_OK;
}

static pawl_status count_traced_tick(void *user, const pawl_tick_profile *tick) {
    trace_totals *totals = user;
    assert_int_equal(tick->tick, totals->ticks++);
    return PAWL_OK;
}

static pawl_status count_traced_row(void *user, uint32_t system, const pawl_system_profile *row) {
    (void)system;
    trace_totals *totals = user;
    assert_ok(row->status);
    totals->slain += strcmp(row->system, "slay") == 0 ? row->entities : 0;
    totals->picked_up += strcmp(row->system, "pick_up") == 0 ? row->entities : 0;
    totals->decayed += strcmp(row->system, "decay") == 0 ? row->entities : 0;
    totals->scorched += strcmp(row->system, "scorch") == 0 ? row->entities : 0;
    totals->burnt_out += strcmp(row->system, "burn_out") == 0 ? row->entities : 0;
    totals->moved_near += strcmp(row->system, "prowl_near") == 0 ? row->entities : 0;
    totals->moved_far += strcmp(row->system, "prowl_far") == 0 ? row->entities : 0;
    totals->respawned += strcmp(row->system, "respawn") == 0 ? row->entities : 0;
    return PAWL_OK;
}

/* For a trace of the open world's whole life. */
static void assert_trace_explains_world(const fixture *test, const file_path *trace) {
    trace_totals totals = {0};
    assert_ok(pawl_trace_read(trace->text, &(pawl_trace_visitor){.user = &totals,
                                                                 .system = check_traced_system,
                                                                 .tick = count_traced_tick,
                                                                 .row = count_traced_row}));
    assert_int_equal(totals.ticks, stats_of(test).ticks);
    assert_int_equal(totals.slain, sum_of(test, "Tally"));
    assert_int_equal(totals.slain - totals.picked_up, items_held_by(test, "Remains", 1));
    assert_int_equal(totals.slain - totals.decayed, stored_count(test, "Remains"));
    assert_int_equal(totals.slain - totals.respawned, stored_count(test, "RespawnTimer"));
    assert_true(totals.decayed > totals.respawned);
    /* A fire that has burnt out has scorched its monster twice. */
    assert_true(totals.scorched > 0 && totals.scorched >= 2 * totals.burnt_out);
    /* A near monster is moved in every tick, and a far one in every eighth. */
    assert_true(totals.moved_near > 0 && totals.moved_far > totals.moved_near / 8);
    assert_in_range((totals.moved_near + 8 * totals.moved_far) / totals.ticks, MONSTERS * 3 / 4,
                    MONSTERS * 21 / 20);
}

/* Runs a new world without a break, checks that it has lived, and returns its hash. */
static uint64_t run_reference(fixture *test, const file_path *spawns, uint64_t ticks) {
    const file_path trace = path_within(&test->folder, "trace");
    char end[32];
    snprintf(end, sizeof end, "%llu", (unsigned long long)ticks);
    const program run = run_program(0, ARENA(test, "--spawns", spawns->text, "--ticks", end,
                                             "--workers", "2", "--trace", trace.text));
    assert_string_equal(run.output, "");
    assert_string_equal(run.errors, "");
    assert_int_equal(run.open.tick, 0);
    assert_int_equal(run.open.trades, 0);
    assert_int_equal(run.open.gold, GOLD);
    assert_true(run.durable.count > 100);
    assert_int_equal(run.done.tick, ticks);

    inspect_world(test, &run.done);
    assert_trace_explains_world(test, &trace);
    const uint64_t kills = sum_of(test, "Tally");
    assert_true(kills > stored_count(test, "RespawnTimer")); /* so some have come back */
    assert_true(kills > PLAYERS * BAG_ITEMS);                /* so bags have overflowed */
    assert_int_equal(stored_count(test, "Player"), PLAYERS);
    assert_int_equal(stats_of(test).game_time_ns, (ticks - 1) * 16666667);
    return run.done.hash;
}

static void kills_lose_no_reported_tick_or_trade(fixture *test) {
    const file_path spawns = write_spawns(test);
    arena_event reported = {0};
    for (uint32_t round = 0; round < KILLS; round++) {
        name_variant(test, "round %u", round);
        program child;
        start_program(&child, OUTPUT_PIPE,
                      ARENA(test, "--spawns", spawns.text, "--workers", worker_counts[round % 3]));
        follow_to_durable_tick(&child, reported.tick + 20 + dice_below(&test->random, 40));
        kill_within(test, &child, 3000);
        assert_true(child.open.tick >= reported.tick);
        assert_true(child.open.trades >= reported.trades);
        assert_int_equal(child.open.gold, GOLD);
        reported = child.durable.count > 0 ? child.durable : child.open;
    }
    const program last = run_program(0, ARENA(test, "--ticks", "0"));
    assert_true(last.open.tick >= reported.tick);
    assert_true(last.open.trades >= reported.trades);
    assert_true(reported.trades >= reported.tick / 10);
    /* A tool sees a cut tick's commands applied, and a game only after it has finished the tick. */
    char end[32];
    snprintf(end, sizeof end, "%llu", (unsigned long long)last.open.tick + 2);
    const program finished = run_program(0, ARENA(test, "--ticks", end));
    inspect_world(test, &finished.done);
    pawl_txn *txn = begin(test);
    assert_true(count_where(txn, "Item.dropped_by", PAWL_NE, pawl_link((pawl_entity){0})) > 0);
    assert_true(count_where(txn, "Wallet.gold", PAWL_NE, pawl_int(GOLD / PLAYERS)) > 0);
    roll_back(txn);
}

/* One world takes turns with each number of workers, so one reference run serves them all.
 * Its trades seal the log in mid-tick, so a kill may cut a tick. */
static void a_killed_world_ends_on_the_same_hash_with_any_workers(fixture *test) {
    const file_path spawns = write_spawns(test);
    uint64_t tick = 0;
    for (uint32_t round = 0; round < KILLS; round++) {
        program child;
        start_program(
            &child, OUTPUT_PIPE,
            ARENA(test, "--spawns", spawns.text, "--workers", worker_counts[round / 2 % 3]));
        /* Every third kill falls in or near recovery, and the others in play. */
        if (round % 3 != 2) {
            tick += 40 + dice_below(&test->random, 20);
            follow_to_durable_tick(&child, tick);
        }
        kill_within(test, &child, round % 3 != 2 ? 3000 : 30000);
        tick = child.durable.tick > tick ? child.durable.tick : tick;
    }
    char end[32];
    snprintf(end, sizeof end, "%llu", (unsigned long long)tick + 100);
    const program killed = run_program(0, ARENA(test, "--ticks", end));
    assert_int_equal(killed.done.trades, (killed.done.tick + 3) / 4);
    inspect_world(test, &killed.done);
    assert_true(sum_of(test, "Tally") > stored_count(test, "RespawnTimer"));

    erase_db(test);
    assert_int_equal(killed.done.hash, run_reference(test, &spawns, killed.done.tick));
}

static void a_kill_during_creation_leaves_no_half_made_world(fixture *test) {
    const file_path spawns = write_spawns(test);
    const char *const *slowly = ARENA(test, "--spawns", spawns.text, "--hz", "1", "--no-trades");
    const char *const *two_ticks =
        ARENA(test, "--spawns", spawns.text, "--ticks", "2", "--no-trades");
    program whole;
    const uint64_t start_us = now_us();
    start_program(&whole, OUTPUT_PIPE, two_ticks);
    follow_to_durable_tick(&whole, 0);
    const uint64_t creation_us = now_us() - start_us;
    finish_program(&whole, 0);

    for (uint32_t round = 0; round < KILLS; round++) {
        name_variant(test, "round %u", round);
        erase_db(test);
        program child;
        start_program(&child, OUTPUT_PIPE, slowly);
        kill_within(test, &child, creation_us < 1000000 ? creation_us : 1000000);
        const program resumed = run_program(0, two_ticks);
        assert_int_equal(resumed.done.entities, whole.done.entities);
        assert_int_equal(resumed.done.hash, whole.done.hash);
    }
}

static void the_seed_decides_and_the_pace_does_not(fixture *test) {
    const program flat_out = run_program(0, ARENA(test, "--seed", "7", "--ticks", "30"));
    erase_db(test);
    const uint64_t start_us = now_us();
    run_program(0, ARENA(test, "--seed", "7", "--ticks", "21", "--hz", "50", "--workers", "2"));
    assert_true(now_us() - start_us >= 400000);
    assert_true(flat_out.done.trades >= 3);
    assert_int_equal(run_program(0, ARENA(test, "--ticks", "30")).done.hash, flat_out.done.hash);
    erase_db(test);
    const program other = run_program(0, ARENA(test, "--seed", "8", "--ticks", "30"));
    assert_int_not_equal(other.done.hash, flat_out.done.hash);
}

static void a_resumed_world_keeps_its_seed_and_table(fixture *test) {
    const file_path spawns = write_spawns(test);
    const char *const *same = ARENA(test, "--spawns", spawns.text, "--seed", "5", "--ticks", "40");
    const program whole = run_program(0, same);
    assert_string_equal(run_program(0, same).errors, "");
    erase_db(test);

    run_program(0, ARENA(test, "--spawns", spawns.text, "--seed", "5", "--ticks", "10"));
    write_text_file(&spawns, SPAWNS_HEADER "fen,220,180,0,0,0,0,Bog Newt,3,90,200,7,5000,500\n");
    const program resumed =
        run_program(0, ARENA(test, "--spawns", spawns.text, "--seed", "6", "--ticks", "40"));
    assert_contains(resumed.errors, "ignoring --seed 6");
    assert_contains(resumed.errors, "ignoring --spawns");
    assert_int_equal(resumed.done.hash, whole.done.hash);
}

static void ticks_already_done_are_not_run(fixture *test) {
    const program created = run_program(0, ARENA(test, "--ticks", "0"));
    assert_int_equal(created.done.count, 1);
    assert_int_equal(created.done.tick, 0);
    const program first = run_program(0, ARENA(test, "--ticks", "5"));
    const char *const limits[] = {"0", "3", "5"};
    for (size_t i = 0; i < PAWL_COUNT(limits); i++) {
        const program again = run_program(0, ARENA(test, "--ticks", limits[i]));
        assert_int_equal(again.open.tick, 5);
        assert_int_equal(again.durable.count, 0);
        assert_int_equal(again.done.tick, 5);
        assert_int_equal(again.done.hash, first.done.hash);
    }
}

static void a_signal_closes_the_world_cleanly(fixture *test) {
    const file_path spawns = write_spawns(test);
    const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < PAWL_COUNT(signals); i++) {
        program child;
        start_program(&child, OUTPUT_PIPE, ARENA(test, "--spawns", spawns.text, "--hz", "60"));
        follow_to_durable_tick(&child, 5 * (i + 1));
        assert_int_equal(kill(child.pid, signals[i]), 0);
        finish_program(&child, 0);
        inspect_world(test, &child.done);
        close_db(test);
    }
}

static void a_second_writer_is_refused(fixture *test) {
    const file_path spawns = write_spawns(test);
    program first;
    start_program(&first, OUTPUT_PIPE, ARENA(test, "--spawns", spawns.text, "--hz", "60"));
    follow_to_durable_tick(&first, 1);
    const program second = run_program(1, ARENA(test, "--ticks", "1"));
    assert_int_equal(second.open.count, 0);
    assert_status(PAWL_LOCKED, pawl_db_open(test->path.text, &(pawl_options){0}, &test->db));
    assert_contains(second.errors, pawl_last_error());
    assert_int_equal(kill(first.pid, SIGINT), 0);
    finish_program(&first, 0);
    inspect_world(test, &first.done);
}

static void a_folder_that_holds_something_else_is_refused(fixture *test) {
    const file_path spawns = write_spawns(test);
    const uint64_t checksum = checksum_of_file(&spawns);
    const program refused = run_program(1, ARGUMENTS("pawl-arena", test->folder.text));
    assert_contains(refused.errors, test->folder.text);
    assert_int_equal(checksum_of_file(&spawns), checksum);
}

static void lost_output_closes_the_world_and_says_so(fixture *test) {
    const program_output outputs[] = {OUTPUT_CLOSED, OUTPUT_PIPE};
    for (size_t i = 0; i < PAWL_COUNT(outputs); i++) {
        program child;
        start_program(&child, outputs[i], ARENA(test, "--hz", "60"));
        if (outputs[i] == OUTPUT_PIPE) {
            follow_to_durable_tick(&child, 2);
            assert_int_equal(fclose(child.stream), 0);
            child.stream = NULL;
        }
        finish_program(&child, 1);
        assert_contains(child.errors, "cannot write to standard output");
        assert_ok(pawl_db_open(test->path.text, &(pawl_options){0}, &test->db));
        assert_true(recovery_of(test).clean);
        close_db(test);
    }
}

static void only_a_terminal_gets_a_live_line(fixture *test) {
    program live;
    start_program(&live, OUTPUT_TERMINAL, ARGUMENTS("pawl-arena", test->path.text, "--ticks=30"));
    finish_program(&live, 0);
    assert_contains(live.output, "Created at tick 0");
    assert_contains(live.output, "\rtick ");
    assert_contains(live.output, "\033[KClosed at tick 30");

    const program plain = run_program(0, ARGUMENTS("pawl-arena", "--ticks=60", test->path.text));
    assert_contains(plain.output, "Resumed at tick 30");
    assert_contains(plain.output, "\nClosed at tick 60");
    assert_null(strpbrk(plain.output, "\r\033"));
}

static void wrong_usage_exits_with_2_and_creates_nothing(fixture *test) {
    const char *const mistakes[] = {
        "--ticks=-1",  "--ticks=1x",    "--hz=",   "--seed=18446744073709551616",
        "--workers=0", "--workers=257", "--trace", "--spawns",
        "--dance",     "extra"};
    for (size_t i = 0; i < PAWL_COUNT(mistakes); i++) {
        assert_contains(run_program(2, ARENA(test, mistakes[i])).errors, "usage: pawl-arena");
    }
    assert_contains(run_program(2, ARGUMENTS("pawl-arena")).errors, "usage: pawl-arena");
    assert_contains(run_program(0, ARENA(test, "--help")).output, "--no-trades");
    assert_contains(run_program(2, ARGUMENTS("pawl-hello")).errors, "usage: pawl-hello");
    assert_false(path_exists(&test->path));
}

static void hello_sails_on_from_the_last_run(fixture *test) {
    const program first = run_program(0, ARGUMENTS("pawl-hello", test->path.text));
    assert_contains(first.output, "tick 0: 0 miles");
    assert_contains(first.output, "tick 4: 8 miles");
    const program second = run_program(0, ARGUMENTS("pawl-hello", test->path.text));
    assert_contains(second.output, "tick 5: 10 miles from home\ntick 6: 12 miles");
    assert_contains(second.output, "tick 9: 18 miles");
    /* Another game's world is an engine error. */
    assert_contains(run_program(1, ARENA(test, "--ticks", "1")).errors, "pawl-arena: ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(kills_lose_no_reported_tick_or_trade),
        TEST_UNOPENED(a_killed_world_ends_on_the_same_hash_with_any_workers),
        TEST_UNOPENED(a_kill_during_creation_leaves_no_half_made_world),
        TEST_UNOPENED(the_seed_decides_and_the_pace_does_not),
        TEST_UNOPENED(a_resumed_world_keeps_its_seed_and_table),
        TEST_UNOPENED(ticks_already_done_are_not_run),
        TEST_UNOPENED(a_signal_closes_the_world_cleanly),
        TEST_UNOPENED(a_second_writer_is_refused),
        TEST_UNOPENED(a_folder_that_holds_something_else_is_refused),
        TEST_UNOPENED(lost_output_closes_the_world_and_says_so),
        TEST_UNOPENED(only_a_terminal_gets_a_live_line),
        TEST_UNOPENED(wrong_usage_exits_with_2_and_creates_nothing),
        TEST_UNOPENED(hello_sails_on_from_the_last_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
