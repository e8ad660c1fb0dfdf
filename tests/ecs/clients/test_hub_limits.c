/* What a hub spends on its clients: places for an account, bytes of whole views, and memory. */
#include "support/guest.h"
#include "support/heap.h"
#include "support/land.h"

#include <string.h>

/* An entity's ENTER item in either view, and what a frame has besides its entities. */
enum { ENTER_BYTES = 15 + sizeof(Age), FRAME_BYTES = 48 };
enum { BUDGET = 4000, CROWD = 24, MOST_TICKS = 2000 };

static const pawl_view ages = {"ages", .components = "Age"};
static const pawl_view around = {"around", .radius = 20, .components = "Age"};
static const pawl_field wish_fields[] = {PAWL_FIELD(Spot, at)};
static const pawl_request_type wish = PAWL_REQUEST(Spot, wish_fields, .per_second = 1000000);

static guest guests[CROWD];

static struct host {
    uint64_t account;    /* of the next to join */
    pawl_entity binding; /* for the first guest */
    bool hides;
    uint64_t joined, left;
} host;

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user, (void)credentials, (void)size;
    *account = host.account;
    return PAWL_PLAYER;
}

static pawl_status serve(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *listed = NULL;
    host.joined += pawl_clients_joined(clients, &listed);
    host.left += pawl_clients_left(clients, &listed);
    const pawl_requests *wishes = PAWL_REQUESTS(clients, Spot);
    for (size_t i = 0; i < wishes->count; i++) {
        PAWL_TRY(pawl_clients_answer(clients, wishes->tickets[i], "granted", 7));
    }
    if (host.binding.id != 0) {
        PAWL_TRY(pawl_clients_bind(clients, guests[0].client, host.binding));
        PAWL_TRY(pawl_clients_show(clients, guests[0].client, "around", !host.hides));
    }
    return PAWL_OK;
}

static pawl_hub *open_game(fixture *test, const pawl_view *view, pawl_hub_options options) {
    host = (struct host){0};
    open_land(test, PLAIN_LAND);
    options.admit = admit;
    options.views = view;
    options.requests = &wish;
    options.view_count = options.request_count = 1;
    options.sends_early = true;
    pawl_hub *hub = open_hub(test, options);
    add_system(test, (pawl_system){"serve", .run = serve});
    return hub;
}

/* Returns the last of them. */
static pawl_entity add_rocks(const fixture *test, size_t count, float x) {
    pawl_entity rock = {0};
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(spawn_at(txn, "Rock", (pawl_entity){0}, &(Spot){{x}}, 0, &rock));
    }
    commit(txn);
    return rock;
}

static void join(pawl_hub *hub, size_t first, size_t count, uint64_t account) {
    host.account = account;
    for (size_t i = first; i < first + count; i++) {
        assert_ok(guest_join(&guests[i], hub, PAWL_PLAYER));
    }
}

static void leave(size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_ok(guest_leave(&guests[i]));
    }
}

/* Runs a tick, in which the first `readers` guests read. Returns the bytes of its frames. */
static uint64_t play(fixture *test, size_t readers) {
    const uint64_t before = hub_stats_of(guests[0].hub).frame_bytes;
    assert_true(stats_of(test).ticks < MOST_TICKS);
    step(test, 1, 1);
    for (size_t i = 0; i < readers; i++) {
        assert_ok(guest_receive(&guests[i]));
    }
    return hub_stats_of(guests[0].hub).frame_bytes - before;
}

static bool is_complete(const guest *asked) {
    return asked->frames > 0 && !asked->is_partial;
}

static void an_account_has_only_so_many_clients(fixture *test) {
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){0});
    pawl_client client = {0};
    for (int i = 0; i < 100; i++) {
        assert_ok(pawl_hub_join(hub, "", 0, &client));
    }
    host.account = 7;
    for (int i = 0; i < 64; i++) {
        assert_ok(pawl_hub_join(hub, "", 0, &client));
    }
    assert_status(PAWL_LIMIT, pawl_hub_join(hub, "", 0, &(pawl_client){0}));
    assert_error_mentions("account 7");
    assert_ok(pawl_hub_leave(hub, client));
    step(test, 3, 1);
    assert_ok(pawl_hub_join(hub, "", 0, &client));
    assert_status(PAWL_LIMIT, pawl_hub_join(hub, "", 0, &client));
    host.account = 8;
    assert_ok(pawl_hub_join(hub, "", 0, &client));
}

static void by_default_only_a_large_view_comes_in_parts(fixture *test) {
    enum { FITTING = (512 << 10) / ENTER_BYTES };
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){0});
    add_rocks(test, FITTING, 0);
    join(hub, 0, 1, 0);
    play(test, 1);
    assert_true(is_complete(&guests[0]) && guests[0].views[0].count == FITTING);
    add_rocks(test, 100, 0);
    join(hub, 1, 1, 0);
    play(test, 2);
    assert_true(guests[1].is_partial);
    play(test, 2);
    assert_true(is_complete(&guests[1]) && guests[1].views[0].count == FITTING + 100);
    leave(2);
}

static void joins_wait_for_the_budget_and_keep_their_replies(fixture *test) {
    enum { ROCKS = BUDGET / ENTER_BYTES - 1 };
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){.join_bytes_per_tick = BUDGET});
    add_rocks(test, ROCKS, 0);
    join(hub, 0, CROWD, 0);
    guest *last = &guests[CROWD - 1];
    assert_ok(pawl_hub_submit(hub, last->client, 0, 1, &(Spot){0}, sizeof(Spot)));
    while (last->frames == 0) {
        assert_true(play(test, CROWD) <= 2 * BUDGET + CROWD * FRAME_BYTES);
        for (size_t i = 0; i < CROWD; i++) {
            assert_int_equal(guests[i].views[0].count, guests[i].frames > 0 ? ROCKS : 0);
        }
    }
    assert_true(last->settled == 1 && last->resyncs == 0);
    assert_string_equal(last->replies[0].text, "granted");
    leave(CROWD);
}

static void an_account_with_many_clients_does_not_hold_up_another(fixture *test) {
    enum { PARTS = 5 };
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){.join_bytes_per_tick = BUDGET});
    add_rocks(test, PARTS * BUDGET / ENTER_BYTES, 0);
    join(hub, 1, CROWD - 1, 1);
    join(hub, 0, 1, 2);
    while (!is_complete(&guests[0])) {
        play(test, CROWD);
    }
    assert_true(stats_of(test).ticks <= 2 * PARTS + 2);
    leave(CROWD);
    step(test, 1, 1);
    assert_true(host.joined == CROWD && host.left == CROWD);
}

static void a_client_that_does_not_read_gets_one_part(fixture *test) {
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){.join_bytes_per_tick = BUDGET});
    add_rocks(test, 1000, 0);
    join(hub, 0, 1, 0);
    step(test, 10, 1);
    assert_true(hub_stats_of(hub).frame_bytes <= BUDGET + ENTER_BYTES + 10 * FRAME_BYTES);
    while (!is_complete(&guests[0])) {
        play(test, 1);
    }
    assert_true(guests[0].views[0].count == 1000 && guests[0].resyncs == 0);
    leave(1);
}

static void await_view_in_parts(fixture *test, size_t count) {
    do {
        assert_true(play(test, 1) <= BUDGET + ENTER_BYTES + FRAME_BYTES);
    } while (!is_complete(&guests[0]) || guests[0].tick + 1 < stats_of(test).ticks);
    assert_int_equal(guests[0].views[0].count, count);
}

static void jumps_shows_and_resyncs_keep_to_the_budget(fixture *test) {
    pawl_hub *hub =
        open_game(test, &around,
                  (pawl_hub_options){.join_bytes_per_tick = BUDGET, .queue_bytes = 2 * BUDGET});
    const pawl_entity here = add_rocks(test, 1100, 0);
    const pawl_entity there = add_rocks(test, 700, 500);
    join(hub, 0, 1, 0);
    host.binding = here;
    await_view_in_parts(test, 1100);
    host.binding = there;
    await_view_in_parts(test, 700);
    host.hides = true;
    await_view_in_parts(test, 0);
    remove_entity(test, add_rocks(test, 2, 0)); /* while no client sees that place */
    host.hides = false;
    host.binding = here;
    await_view_in_parts(test, 1101);
    step(test, 300, 1);
    await_view_in_parts(test, 1101);
    assert_int_equal(guests[0].resyncs, 1);
    leave(1);
}

enum { KEPT_ROCKS = 2000 };

/* A guest comes and goes. Returns whether the hub had to copy the view's entities for it. */
static bool visit_copies_the_view(fixture *test, pawl_hub *hub, const heap *memory) {
    const uint64_t calls = memory->calls;
    join(hub, 0, 1, 0);
    play(test, 1);
    const bool copies = memory->calls - calls >= KEPT_ROCKS;
    assert_int_equal(guests[0].views[0].count, KEPT_ROCKS);
    leave(1);
    step(test, 4, 1);
    return copies;
}

static void a_large_view_outlasts_its_last_client_only_for_a_while(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){0});
    add_rocks(test, KEPT_ROCKS, 0);
    assert_true(visit_copies_the_view(test, hub, memory));
    assert_false(visit_copies_the_view(test, hub, memory));
    step(test, 600, 1);
    assert_true(visit_copies_the_view(test, hub, memory));
}

static void a_view_that_keeps_changing_does_not_outlast_its_clients(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){0});
    add_system(test,
               (pawl_system){"age", .each = grow_older, .query = &(pawl_query){.writes = "Age"}});
    add_rocks(test, KEPT_ROCKS, 0);
    assert_true(visit_copies_the_view(test, hub, memory));
    assert_true(visit_copies_the_view(test, hub, memory));
}

/* Returns the hub's statistics after a while in which only the first guest has read. */
static pawl_hub_stats crowd_the_memory(fixture *test, uint64_t limit) {
    pawl_hub *hub = open_game(test, &ages, (pawl_hub_options){.memory_bytes = limit});
    add_system(test,
               (pawl_system){"age", .each = grow_older, .query = &(pawl_query){.writes = "Age"}});
    add_rocks(test, 300, 0);
    for (size_t tick = 0; tick < 3 * (size_t)CROWD; tick++) {
        if (tick < CROWD) {
            join(hub, tick, 1, 0);
        } else if (tick == CROWD) {
            assert_ok(
                pawl_hub_submit(hub, guests[CROWD - 1].client, 0, 1, &(Spot){0}, sizeof(Spot)));
        }
        play(test, 1);
        assert_in_range(hub_stats_of(hub).memory_bytes, 1, limit);
    }
    assert_true(guests[0].resyncs == 0 && guests[0].frames == stats_of(test).ticks);
    return hub_stats_of(hub);
}

static void short_of_memory_the_hub_first_drops_frames(fixture *test) {
    assert_int_equal(crowd_the_memory(test, 400 << 10).evicted, 0);
    guest *last = &guests[CROWD - 1];
    while (last->resyncs == 0) {
        assert_ok(guest_receive(last));
        play(test, 1);
    }
    assert_true(last->views[0].count == 300 && last->items[PAWL_ITEM_REPLY] == 1);
    leave(CROWD);
}

static void shorter_still_it_kicks_those_who_have_not_read_for_longest(fixture *test) {
    const uint64_t evicted = crowd_the_memory(test, 150 << 10).evicted;
    assert_in_range(evicted, 1, CROWD - 2);
    assert_int_equal(host.left, evicted);
    for (size_t i = 1; i < CROWD; i++) {
        assert_ok(guest_receive(&guests[i]));
        assert_int_equal(strstr(guests[i].goodbye, "memory") != NULL, i <= evicted);
    }
    leave(CROWD);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(an_account_has_only_so_many_clients),
        TEST_UNOPENED(by_default_only_a_large_view_comes_in_parts),
        TEST_UNOPENED(joins_wait_for_the_budget_and_keep_their_replies),
        TEST_UNOPENED(an_account_with_many_clients_does_not_hold_up_another),
        TEST_UNOPENED(a_client_that_does_not_read_gets_one_part),
        TEST_UNOPENED(jumps_shows_and_resyncs_keep_to_the_budget),
        TEST_UNOPENED(a_large_view_outlasts_its_last_client_only_for_a_while),
        TEST_UNOPENED(a_view_that_keeps_changing_does_not_outlast_its_clients),
        TEST_UNOPENED(short_of_memory_the_hub_first_drops_frames),
        TEST_UNOPENED(shorter_still_it_kicks_those_who_have_not_read_for_longest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
