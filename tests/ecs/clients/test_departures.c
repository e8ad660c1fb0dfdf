/* Each listener hears of each join and each departure exactly once, whatever happens to it. */
#include "support/crash.h"
#include "support/guest.h"

#include <string.h>

enum { LISTENERS = 3, MAX_VISITS = 1000, SEATS = 6, CROWD = 4096, LIMIT = 65536 };

static const char *const names[LISTENERS] = {"binder", "second", "third"};
/* A listener's Wallet for a visit counts the joins, and in steps of DEPARTURE the departures. */
enum { DEPARTURE = 100 };

/* Shared between the lives of a world. */
typedef struct hall {
    fixture *test;
    pawl_entity tallies[LISTENERS][MAX_VISITS];
    pawl_client clients[MAX_VISITS]; /* by account */
    uint64_t visit_count;
    dice random;
    bool is_calm;
    bool is_shut;
    uint32_t failures[LISTENERS]; /* in a row */
    int dies_in;                  /* a listener, or -1 */
    uint32_t warnings;
    size_t heard;
} hall;

static hall *here;

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user, (void)credentials, (void)size;
    *account = here->visit_count;
    return PAWL_PLAYER;
}

static pawl_status tally(pawl_context *context, size_t number, pawl_client client, bool has_left) {
    pawl_clients *clients = pawl_context_clients(context);
    pawl_txn *txn = pawl_context_txn(context);
    pawl_client_info info;
    int64_t amount = 0;
    PAWL_TRY(pawl_clients_info(clients, client, &info));
    EXPECT(here->clients[info.account].id == client.id);
    const pawl_entity own = here->tallies[number][info.account];
    PAWL_TRY(add_amount(txn, own, "Wallet", has_left ? DEPARTURE : 1));
    if (number == 0 && !has_left) {
        PAWL_TRY(write_amount(txn, own, "Mana", (int64_t)context->tick + 1));
        return pawl_clients_bind(clients, client, own);
    }
    /* The binding of an earlier tick is known. */
    PAWL_TRY(read_amount(txn, here->tallies[0][info.account], "Mana", &amount));
    EXPECT(amount == 0 || (uint64_t)amount > context->tick ||
           info.entity.id == here->tallies[0][info.account].id);
    return PAWL_OK;
}

static pawl_status listen_to_all(pawl_context *context) {
    uint32_t *failures = context->user;
    const size_t number = (size_t)(failures - here->failures);
    const pawl_client *list = NULL;
    if (here->dies_in == (int)number) {
        PAWL_TRY(pawl_db_flush(here->test->db));
        crash_now();
    }
    for (int has_left = 0; has_left < 2; has_left++) {
        const size_t count = (has_left ? pawl_clients_left
                                       : pawl_clients_joined)(pawl_context_clients(context), &list);
        for (size_t i = 0; i < count; i++) {
            PAWL_TRY(tally(context, number, list[i], has_left));
        }
    }
    const bool fails = !here->is_calm && *failures < 3 && dice_one_in(&here->random, 4);
    *failures = fails ? *failures + 1 : 0;
    return fails ? always_fail(context) : PAWL_OK;
}

static bool mostly(pawl_context *context) {
    (void)context;
    return here->is_calm || !dice_one_in(&here->random, 4);
}

static void refuse_surprises(void *user, const pawl_failure *failure) {
    (void)user;
    assert_string_equal(failure->message, "out of luck");
}

static pawl_hub *start(fixture *test) {
    start_runtime(test, (pawl_runtime_options){.on_failure = refuse_surprises});
    for (size_t i = 0; i < LISTENERS; i++) {
        add_system(test, (pawl_system){names[i], &here->failures[i], listen_to_all, .dag = names[i],
                                       .should_run = mostly});
    }
    return open_hub(test, (pawl_hub_options){.admit = admit});
}

static void live(fixture *test) {
    pawl_hub *hub = start(test);
    pawl_client seats[SEATS] = {{0}};
    const uint32_t ticks = 1 + dice_below(&here->random, 8);
    for (uint32_t tick = 0; tick < ticks; tick++) {
        for (uint32_t i = dice_below(&here->random, 4); i > 0; i--) {
            pawl_client *seat = &DICE_PICK(&here->random, seats);
            if (seat->id != 0) {
                assert_ok(pawl_hub_leave(hub, *seat));
                seat->id = 0;
            } else {
                assert_ok(pawl_hub_join(hub, NULL, 0, seat));
                here->clients[here->visit_count++] = *seat;
            }
        }
        if (here->is_shut && tick + 1 == ticks) {
            here->dies_in = (int)dice_below(&here->random, LISTENERS);
        }
        step(test, 1, 1);
    }
}

static void every_listener_hears_each_once_through_failures_stops_and_kills(fixture *test) {
    here = share_memory(test, sizeof *here);
    *here = (hall){.test = test, .random = test->random, .is_calm = true, .dies_in = -1};
    for (size_t i = 0; i < LISTENERS; i++) {
        add_players(test, MAX_VISITS, 0, here->tallies[i]);
    }
    start(test);
    step(test, 1, 1);
    here->is_calm = false;
    for (int life = 0; life < WORKLOAD(40, 4); life++) {
        name_variant(test, "life %d", life);
        const uint32_t ending = dice_below(&here->random, 3);
        here->is_shut = ending == 2;
        if (ending == 0) {
            live(test);
            close_db(test);
        } else {
            crash_after(test, live);
        }
        here->dies_in = -1;
        open_db(test);
    }
    here->is_calm = true;
    start(test);
    step(test, 1, 1);
    uint64_t heard = 0;
    for (uint64_t i = 0; i < here->visit_count; i++) {
        name_variant(test, "visit %d", (int)i);
        const int64_t amount = stored_amount(test, here->tallies[0][i], "Wallet");
        assert_true(amount == 0 || amount == DEPARTURE + 1); /* 0: a crash took the join back */
        for (size_t k = 1; k < LISTENERS; k++) {
            assert_int_equal(stored_amount(test, here->tallies[k][i], "Wallet"), amount);
        }
        assert_true(i == 0 || here->clients[i].id > here->clients[i - 1].id);
        heard += amount != 0;
    }
    assert_true(heard > here->visit_count / 2);
}

static void count_warning(void *user, pawl_severity severity, const char *message) {
    (void)user;
    here->warnings += severity == PAWL_WARNING && strstr(message, "will not hear") != NULL;
}

static pawl_status count_departures(pawl_context *context) {
    here->heard = pawl_clients_left(pawl_context_clients(context), NULL);
    return here->is_calm ? PAWL_OK : always_fail(context);
}

static bool is_open(pawl_context *context) {
    (void)context;
    return !here->is_shut;
}

static pawl_hub *open_counter(fixture *test) {
    here = share_memory(test, sizeof *here);
    test->options.on_log = count_warning;
    open_db(test);
    add_system(test, (pawl_system){"count", .run = count_departures, .should_run = is_open});
    return open_hub(test, (pawl_hub_options){.admit = admit, .joins_per_tick = CROWD});
}

static void come_and_go(const fixture *test, pawl_hub *hub, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pawl_client client;
        assert_ok(pawl_hub_join(hub, NULL, 0, &client));
        assert_ok(pawl_hub_leave(hub, client));
    }
    step(test, 1, 1);
}

/* Counts who is online in `heard`, and fails on the join of account 5 and the departure of
 * account 2. */
static pawl_status count_all_but_two(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    size_t online = here->heard;
    for (int has_left = 0; has_left < 2; has_left++) {
        const pawl_client *list = NULL;
        const size_t count = (has_left ? pawl_clients_left : pawl_clients_joined)(clients, &list);
        for (size_t i = 0; i < count; i++) {
            pawl_client_info info;
            PAWL_TRY(pawl_clients_info(clients, list[i], &info));
            if (info.account == (has_left ? 2 : 5)) {
                return always_fail(context);
            }
        }
        online = has_left ? online - count : online + count;
    }
    here->heard = online;
    return PAWL_OK;
}

static void a_listener_loses_only_what_it_keeps_failing_on(fixture *test) {
    enum { CLIENTS = 20, PATIENCE = 40 };
    here = share_memory(test, sizeof *here);
    test->options.on_log = count_warning;
    open_db(test);
    start_runtime(test, (pawl_runtime_options){.on_failure = refuse_surprises});
    add_system(test, (pawl_system){"count", .run = count_all_but_two});
    pawl_hub *hub = open_hub(test, (pawl_hub_options){.admit = admit});
    for (; here->visit_count < CLIENTS; here->visit_count++) {
        assert_ok(pawl_hub_join(hub, NULL, 0, &here->clients[here->visit_count]));
    }
    step(test, 7, 1);
    assert_int_equal(here->warnings, 0);
    step(test, PATIENCE, 1);
    assert_int_equal(here->warnings, 1);
    assert_int_equal(here->heard, CLIENTS - 1);
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(pawl_hub_is_kicked(hub, here->clients[i]), i == 5);
        assert_ok(pawl_hub_leave(hub, here->clients[i]));
    }
    step(test, PATIENCE, 1);
    assert_int_equal(here->warnings, 2);
    assert_int_equal(here->heard, 1);
}

static pawl_status ask_in_turns(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    here->heard += context->tick % 2 == 0 ? pawl_clients_joined(clients, NULL) : 0;
    here->heard += context->tick % 3 == 0 ? DEPARTURE * pawl_clients_left(clients, NULL) : 0;
    return PAWL_OK;
}

static void asking_for_one_list_does_not_use_up_the_other(fixture *test) {
    here = share_memory(test, sizeof *here);
    add_system(test, (pawl_system){"count", .run = ask_in_turns});
    pawl_hub *hub = open_hub(test, (pawl_hub_options){.admit = admit});
    for (int tick = 0; tick <= 6; tick++) {
        come_and_go(test, hub, 1);
    }
    assert_int_equal(here->heard, 7 * (DEPARTURE + 1));
}

static void a_listener_that_is_skipped_for_too_long_loses_the_oldest(fixture *test) {
    pawl_hub *hub = open_counter(test);
    here->is_calm = true;
    step(test, 1, 1);
    here->is_shut = true;
    for (size_t left = 0; left <= LIMIT; left += CROWD) {
        assert_int_equal(here->warnings, 0);
        come_and_go(test, hub, CROWD);
    }
    here->is_shut = false;
    step(test, 1, 1);
    assert_int_equal(here->warnings, 1);
    assert_in_range(here->heard, LIMIT / 2, LIMIT);
}

static pawl_status add_departures(pawl_context *context) {
    here->heard += here->is_shut ? 0 : pawl_clients_left(pawl_context_clients(context), NULL);
    return PAWL_OK;
}

static pawl_status add_for_run(pawl_context *context, pawl_run *run) {
    (void)run;
    return add_departures(context);
}

static pawl_status add_for_firing(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    return add_departures(context);
}

/* In every third tick the body is called and asks: twice in the timer system. */
static void a_run_that_does_not_ask_misses_nothing_and_no_firing_hears_again(fixture *test) {
    const pawl_system systems[] = {
        {"callback", .run = add_departures},
        {"query", .each = add_for_run, .query = &(pawl_query){.archetype = "Alarm"}},
        {"timers", .fire = add_for_firing, .timers = &(pawl_timers){.expiry = "Timer.expiry"}}};
    here = share_memory(test, sizeof *here);
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        name_variant(test, "%s", systems[i].name);
        start_runtime(test, (pawl_runtime_options){0});
        add_system(test, systems[i]);
        pawl_hub *hub = open_hub(test, (pawl_hub_options){.admit = admit});
        here->heard = 0;
        for (size_t tick = 0; tick <= 6; tick++) {
            pawl_entity alarms[2];
            pawl_txn *txn = begin(test);
            here->is_shut = tick % 3 != 0;
            for (size_t k = 0; !here->is_shut && k < 2; k++) {
                assert_ok(PAWL_SPAWN(txn, "Alarm", &alarms[k], PAWL_INITIAL(Timer, &(Timer){0})));
            }
            commit(txn);
            come_and_go(test, hub, 1);
            assert_int_equal(here->heard, tick - tick % 3 + 1);
            if (!here->is_shut && systems[i].fire == NULL) {
                remove_entities(test, alarms, 2);
            }
        }
    }
}

static void a_system_that_has_stopped_asking_is_reported_once(fixture *test) {
    open_counter(test);
    here->is_calm = true;
    step(test, 1, 1);
    start_runtime(test, (pawl_runtime_options){0});
    add_system(test, (pawl_system){"count", .run = do_nothing});
    pawl_hub *hub = open_hub(test, (pawl_hub_options){.admit = admit, .joins_per_tick = CROWD});
    for (size_t left = 0; left < (size_t)2 * LIMIT; left += CROWD) {
        come_and_go(test, hub, CROWD);
    }
    assert_int_equal(here->warnings, 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(every_listener_hears_each_once_through_failures_stops_and_kills),
        TEST_UNOPENED(a_listener_loses_only_what_it_keeps_failing_on),
        TEST(asking_for_one_list_does_not_use_up_the_other),
        TEST_UNOPENED(a_listener_that_is_skipped_for_too_long_loses_the_oldest),
        TEST(a_run_that_does_not_ask_misses_nothing_and_no_firing_hears_again),
        TEST_UNOPENED(a_system_that_has_stopped_asking_is_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
