/* When frames leave, and what a slow client, a failing disk, no memory and other threads do. */
#include "support/guest.h"
#include "support/heap.h"
#include "support/land.h"
#include "support/sketch.h"
#include "support/task.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Ping {
    uint64_t number;
} Ping;

static const pawl_field ping_fields[] = {PAWL_FIELD(Ping, number)};
static const pawl_request_type ping = PAWL_REQUEST(Ping, ping_fields, .per_second = 1000000000);
static const pawl_view amounts = {"amounts", .components = "Wallet, Mana"};
static const pawl_view around = {"around", .radius = 20, .components = "Age, Spot"};

static guest ann;
static guest bob;

/* The next tick does these. */
static struct {
    pawl_entity for_ann;
    pawl_client to_kick;
} orders;

static pawl_status serve(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *pings = PAWL_REQUESTS(clients, Ping);
    for (size_t i = 0; i < pings->count; i++) {
        PAWL_TRY(pawl_clients_answer(clients, pings->tickets[i], "pong", 4));
    }
    PAWL_TRY(orders.for_ann.id != 0 ? pawl_clients_bind(clients, ann.client, orders.for_ann)
                                    : PAWL_OK);
    PAWL_TRY(orders.to_kick.id != 0 ? pawl_clients_kick(clients, orders.to_kick, "bye") : PAWL_OK);
    memset(&orders, 0, sizeof orders);
    return PAWL_OK;
}

/* Ann has joined. */
static pawl_hub *open_server(fixture *test, const pawl_view *view, pawl_hub_options options) {
    options.views = view;
    options.requests = &ping;
    options.view_count = options.request_count = 1;
    pawl_hub *hub = open_hub(test, options);
    memset(&orders, 0, sizeof orders);
    add_system(test, (pawl_system){"serve", .run = serve});
    assert_ok(guest_join(&ann, hub, PAWL_PLAYER));
    return hub;
}

static void raise_mana(fixture *test) {
    add_system(test, (pawl_system){"raise", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
}

static pawl_status send_ping(const guest *from, uint64_t sequence) {
    return pawl_hub_submit(from->hub, from->client, 0, sequence, &(Ping){0}, sizeof(Ping));
}

static int64_t mirrored_amount(const guest *of, pawl_entity entity, uint32_t part) {
    const guest_entity *found = guest_find(of, 0, entity);
    int64_t amount = -1;
    if (found != NULL) {
        memcpy(&amount, found->values[part], sizeof amount);
    }
    return amount;
}

static bool await_signal(const pawl_hub *hub, int timeout_ms) {
    struct pollfd request = {pawl_hub_fd(hub), POLLIN};
    return poll(&request, 1, timeout_ms) == 1 && read(request.fd, &(uint64_t){0}, 8) == 8;
}

static void await_frames(guest *waiting, uint64_t count) {
    assert_ok(guest_receive(waiting));
    while (waiting->frames < count) {
        assert_true(await_signal(waiting->hub, PATIENCE_MS));
        assert_ok(guest_receive(waiting));
    }
    assert_int_equal(waiting->frames, count);
}

/* Durability */

static struct {
    os_table os;
    atomic_bool is_shut;
    atomic_int error;
} gate;

static int write_through_gate(const os_table *os, os_writer *writer, const void *data, size_t size,
                              uint64_t offset, size_t *written) {
    for (int waited_ms = 0; gate.is_shut && waited_ms < PATIENCE_MS; waited_ms++) {
        sleep_ms(1);
    }
    return gate.error != 0 ? gate.error
                           : os_linux.write_synced(os, writer, data, size, offset, written);
}

static pawl_entity open_gated(fixture *test, uint32_t fence_interval, bool sends_early) {
    gate.os = os_linux;
    gate.os.write_synced = write_through_gate;
    gate.is_shut = false;
    gate.error = 0;
    test->os = &gate.os;
    open_db(test);
    start_runtime(test,
                  (pawl_runtime_options){.fences_in_flight = 8, .fence_interval = fence_interval});
    open_server(test, &amounts, (pawl_hub_options){.sends_early = sends_early});
    raise_mana(test);
    return add_player(test, 0);
}

static void a_frame_leaves_once_its_tick_is_durable(fixture *test) {
    const pawl_entity player = open_gated(test, 1, false);
    step(test, 1, 1);
    await_frames(&ann, 1);
    gate.is_shut = true;
    assert_ok(send_ping(&ann, 1));
    step(test, 2, 1);
    orders.to_kick = ann.client;
    step(test, 1, 1);
    assert_true(await_signal(ann.hub, 0));
    assert_ok(guest_receive(&ann));
    assert_true(ann.frames == 1 && ann.settled == 0 && !ann.has_goodbye && !ann.is_over);
    gate.is_shut = false;
    await_frames(&ann, 4);
    assert_true(mirrored_amount(&ann, player, 1) == 4 && ann.has_goodbye && ann.settled == 1);
    assert_ok(guest_leave(&ann));
}

static void frames_of_unlogged_ticks_wait_for_a_logged_one(fixture *test) {
    open_gated(test, 3, false);
    step(test, 5, 1);
    await_frames(&ann, 3);
    assert_ok(pawl_db_flush(test->db));
    await_frames(&ann, 5);
    step(test, 1, 1);
    await_frames(&ann, 6);
    assert_ok(guest_leave(&ann));
}

static void a_frame_whose_fence_never_reaches_the_disk_never_leaves(fixture *test) {
    open_gated(test, 1, false);
    step(test, 1, 1);
    await_frames(&ann, 1);
    gate.is_shut = true;
    step(test, 2, 1);
    gate.error = EIO;
    gate.is_shut = false;
    assert_int_not_equal(pawl_db_wait_ticks(test->db, 2, PATIENCE_MS), PAWL_OK);
    assert_int_not_equal(pawl_runtime_step(test->runtime, 1), PAWL_OK);
    await_frames(&ann, 1);
    assert_ok(guest_leave(&ann));
    (void)pawl_runtime_destroy(test->runtime);
    test->runtime = NULL;
    assert_int_not_equal(pawl_db_close(test->db), PAWL_OK);
    test->db = NULL;
}

static void sends_early_does_not_wait_for_the_disk(fixture *test) {
    open_gated(test, 1, true);
    gate.is_shut = true;
    step(test, 3, 1);
    assert_ok(guest_receive(&ann));
    assert_true(ann.frames == 3 && stats_of(test).durable_ticks == 0);
    gate.is_shut = false;
    assert_ok(guest_leave(&ann));
}

/* Slow clients, and large frames */

static void a_stalled_client_costs_nothing_until_its_resync(fixture *test) {
    pawl_entity players[100];
    add_players(test, PAWL_COUNT(players), 0, players);
    pawl_hub *hub =
        open_server(test, &amounts, (pawl_hub_options){.queue_bytes = 6000, .sends_early = true});
    raise_mana(test);
    step(test, 3, 1);
    await_frames(&ann, 3); /* two frames fit behind the oldest */
    step(test, 20, 1);
    assert_int_equal(hub_stats_of(hub).frames, 6);
    remove_entity(test, players[0]);
    assert_ok(send_ping(&ann, 1));
    step(test, 1, 1);
    await_frames(&ann, 4);
    step(test, 1, 1);
    await_frames(&ann, 5);
    assert_true(ann.resyncs == 1 && ann.tick == 24 && hub_stats_of(hub).resyncs == 1);
    assert_true(ann.settled == 1 && ann.items[PAWL_ITEM_REPLY] == 1 && ann.views[0].count == 99);
    assert_string_equal(ann.replies[0].text, "pong");
    assert_int_equal(mirrored_amount(&ann, players[1], 1), 25);

    step(test, 20, 1);
    orders.to_kick = ann.client;
    step(test, 3, 1);
    assert_true(pawl_hub_is_kicked(hub, ann.client));
    await_frames(&ann, 6);
    assert_true(ann.has_goodbye && ann.is_over);
    assert_ok(guest_leave(&ann));
}

static pawl_status answer_at_length(pawl_context *context) {
    static const char answer[PAWL_MAX_REPLY_BYTES];
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *pings = PAWL_REQUESTS(clients, Ping);
    for (size_t i = 0; i < pings->count; i++) {
        PAWL_TRY(pawl_clients_answer(clients, pings->tickets[i], answer, sizeof answer));
    }
    return PAWL_OK;
}

static void a_frame_that_is_too_large_kicks_only_its_client(fixture *test) {
    if (UNDER_THREAD_SANITIZER) {
        skip_test(test); /* one thread copies much memory */
    }
    open_db(test);
    pawl_hub *hub = open_server(test, &amounts,
                                (pawl_hub_options){.inbox_bytes = 1 << 20, .sends_early = true});
    add_system(test, (pawl_system){"ramble", .run = answer_at_length});
    assert_ok(guest_join(&bob, hub, PAWL_PLAYER));
    for (uint64_t i = 1; i <= PAWL_MAX_MESSAGE_BYTES / PAWL_MAX_REPLY_BYTES; i++) {
        assert_ok(send_ping(&ann, i));
    }
    step(test, 2, 1);
    await_frames(&ann, 0);
    await_frames(&bob, 2);
    assert_string_equal(ann.goodbye, "a frame was too large to send");
}

static void a_view_has_up_to_32_components(fixture *test) {
    char sketch[2048] = "";
    char names[256] = "";
    for (int i = 0; i <= PAWL_MAX_VIEW_COMPONENTS; i++) {
        (void)sprintf(sketch + strlen(sketch), "C%d single n:u8; ", i);
        (void)sprintf(names + strlen(names), "C%d ", i);
    }
    (void)sprintf(sketch + strlen(sketch), "Thing = C32");
    open_as(test, sketch);
    start_runtime(test, (pawl_runtime_options){0});
    pawl_view view = {"wide", .components = names};
    pawl_hub *hub = NULL;
    pawl_hub_options options = {.views = &view, .view_count = 1, .sends_early = true};
    assert_status(PAWL_LIMIT, pawl_runtime_open_hub(test->runtime, &options, &hub));
    view.components += strlen("C0 ");
    set_number(test, spawn_bare(test, "Thing"), "C32.n", 7);
    assert_ok(guest_join(&ann, open_hub(test, options), PAWL_PLAYER));
    step(test, 1, 1);
    uint8_t messages[2048];
    size_t size = 0;
    assert_ok(pawl_hub_take(ann.hub, ann.client, messages, sizeof messages, &size));
    assert_memory_equal(messages + size - 5, "\0\0\0\x80\7", 5);
}

/* Space */

static void more_deaths_than_are_listed_all_leave(fixture *test) {
    enum { CROWD = 66000, NEARBY = 50 };
    open_land(test, PLAIN_LAND);
    pawl_entity *rocks = test_calloc(CROWD, sizeof *rocks);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < CROWD; i++) {
        const Spot spot = {{i < NEARBY || i >= CROWD - NEARBY ? 1 : 1000}};
        assert_ok(spawn_at(txn, "Rock", (pawl_entity){0}, &spot, 0, &rocks[i]));
    }
    commit(txn);
    open_server(test, &around, (pawl_hub_options){.sends_early = true});
    orders.for_ann = rocks[0];
    step(test, 1, 1);
    await_frames(&ann, 1);
    assert_int_equal(ann.views[0].count, 2 * NEARBY);
    remove_entities(test, rocks + 2, CROWD - 2);
    step(test, 1, 1);
    await_frames(&ann, 2);
    assert_true(ann.views[0].count == 2 && ann.resyncs == 0);
    remove_entity(test, rocks[1]);
    step(test, 1, 1);
    await_frames(&ann, 3);
    assert_int_equal(ann.views[0].count, 1);
    test_free(rocks);
    assert_ok(guest_leave(&ann));
}

static void a_bound_client_keeps_its_realm_active(fixture *test) {
    open_land(test, PLAIN_LAND);
    pawl_entity maps[2];
    pawl_entity monsters[2];
    for (size_t i = 0; i < 2; i++) {
        maps[i] = add_map(test, plain_realm(0, false));
        monsters[i] = add_at(test, "Monster", maps[i], (Spot){0});
    }
    const pawl_entity body = add_at(test, "Monster", maps[0], (Spot){0});
    const pawl_system age = {"age", .each = grow_older, .query = &(pawl_query){.writes = "Age"}};
    open_server(test, &around, (pawl_hub_options){0});
    add_system(test, age);
    orders.for_ann = body;
    step(test, 3, 1);
    assert_true(age_of(test, monsters[0]).number == 2 && age_of(test, monsters[1]).number == 0);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_teleport(txn, body, maps[1], &(Spot){0}, sizeof(Spot)));
    commit(txn);
    step(test, 3, 1);
    assert_true(age_of(test, monsters[0]).number == 3 && age_of(test, monsters[1]).number == 2);
    assert_ok(guest_leave(&ann));
    step(test, 3, 1);
    assert_int_equal(age_of(test, monsters[1]).number, 3);

    assert_ok(guest_join(&ann, ann.hub, PAWL_PLAYER));
    orders.for_ann = body;
    step(test, 2, 1);
    start_runtime(test, (pawl_runtime_options){0}); /* the clients go with their runtime */
    add_system(test, age);
    step(test, 3, 1);
    assert_int_equal(age_of(test, monsters[1]).number, 4);
}

static void a_link_that_names_no_realm_counts_as_null(fixture *test) {
    declare_land(test, PLAIN_LAND);
    const pawl_archetype *declared = test->options.archetypes;
    pawl_archetype earlier[8];
    for (size_t i = 0; i < test->options.archetype_count; i++) {
        earlier[i] = (pawl_archetype){declared[i].name, declared[i].components};
    }
    test->options.archetypes = earlier;
    open_db(test);
    const pawl_entity rock = add_at(test, "Rock", (pawl_entity){0}, (Spot){0});
    const pawl_entity stray = add_at(test, "Monster", rock, (Spot){0});
    test->options.archetypes = declared;
    reopen_db(test);
    open_server(test, &around, (pawl_hub_options){.sends_early = true});
    for (uint64_t i = 1; i <= 2; i++) {
        orders.for_ann = i == 1 ? rock : stray;
        step(test, 1, 1);
        await_frames(&ann, i);
        assert_int_equal(ann.views[0].count, population_of(test, (pawl_entity){0}));
    }
    assert_int_equal(ann.views[0].count, 2);
    assert_ok(guest_leave(&ann));
}

/* No memory */

static void each_allocation_of_an_open_may_fail(fixture *test) {
    heap *memory = use_counted_heap(&test->options);
    open_db(test);
    /* The open flushes. The log allocates for its first write, and a failure of that would end all
     * writing. */
    add_player(test, 0);
    assert_ok(pawl_db_checkpoint(test->db));
    start_runtime(test, (pawl_runtime_options){0});
    const pawl_filter named = {"Name.text", PAWL_EQ, pawl_text("x")};
    const pawl_view view = {"own", &(pawl_query){.filters = &named, .filter_count = 1},
                            .owner_components = "Wallet", .owner = "Owner.entity"};
    const pawl_hub_options options = {
        .requests = &ping, .request_count = 1, .views = &view, .view_count = 1};
    uint64_t failures = 0;
    for (pawl_hub *hub = NULL; hub == NULL; failures += hub == NULL) {
        memory->failing_call = memory->calls + failures + 1;
        const pawl_status status = pawl_runtime_open_hub(test->runtime, &options, &hub);
        assert_status(hub != NULL ? PAWL_OK : PAWL_NO_MEMORY, status);
    }
    memory->failing_call = 0;
    assert_true(failures > 10);
    close_db(test);
    assert_int_equal(memory->bytes, 0);
}

/* Counts down on the test's own thread; the allocation that takes it to zero fails. */
static _Thread_local uint64_t allocations_until_failure;

static void *allocate_or_fail(const os_table *os, size_t size, size_t alignment) {
    return allocations_until_failure > 0 && --allocations_until_failure == 0
               ? NULL
               : os_linux.allocate(os, size, alignment);
}

static pawl_status count_tick(void *ticks, uint64_t number) {
    (void)number;
    ++*(uint64_t *)ticks;
    return PAWL_OK;
}

/* Bob is kicked with a full queue, and then Ann arrives. Returns whether an allocation failed. */
static bool visit_short_of_memory(fixture *test, pawl_entity body, uint64_t failing,
                                  uint64_t *failed_steps) {
    static uint64_t told_ticks;
    start_runtime(test, (pawl_runtime_options){
                            .user = &told_ticks, .after_tick = count_tick, .fences_in_flight = 8});
    pawl_hub *hub =
        open_server(test, &around, (pawl_hub_options){.queue_bytes = 40, .sends_early = true});
    bob = ann;
    step(test, 1, 1);
    orders.to_kick = bob.client;
    step(test, 1, 1);
    told_ticks = 0;

    allocations_until_failure = failing;
    pawl_status status = guest_join(&ann, hub, PAWL_PLAYER);
    assert_ok(status == PAWL_NO_MEMORY ? guest_join(&ann, hub, PAWL_PLAYER) : status);
    status = send_ping(&ann, 1);
    assert_ok(status == PAWL_NO_MEMORY ? send_ping(&ann, 1) : status);
    orders.for_ann = body;
    for (int i = 0; i < 3; i++) {
        status = pawl_runtime_step(test->runtime, 1);
        assert_true(status == PAWL_OK || status == PAWL_NO_MEMORY || status == PAWL_SYSTEM_FAILED);
        *failed_steps += status == PAWL_NO_MEMORY;
        assert_ok(guest_receive(&ann));
    }
    const bool has_failed = allocations_until_failure == 0;
    allocations_until_failure = 0;

    assert_int_equal(told_ticks, 3);
    if (ann.has_goodbye) { /* a request whose reply is lost must not pass for acknowledged */
        assert_string_equal(ann.goodbye, "the server had no room for a reply");
        assert_true(has_failed && ann.settled == 0);
    } else {
        assert_true(ann.tick + 1 == stats_of(test).ticks && ann.settled == 1);
        assert_int_equal(ann.items[PAWL_ITEM_REPLY], 1);
        assert_int_equal(ann.views[0].count, 20);
    }
    await_frames(&bob, 2);
    assert_string_equal(bob.goodbye, "bye");
    assert_ok(guest_leave(&ann));
    return has_failed;
}

static void whichever_allocation_fails_the_mirror_recovers(fixture *test) {
    static os_table os;
    os = os_linux;
    os.allocate = allocate_or_fail;
    test->os = &os;
    open_land(test, PLAIN_LAND);
    pawl_entity body = {0};
    for (int i = 0; i < 20; i++) {
        body = add_at(test, "Rock", (pawl_entity){0}, (Spot){{(float)i - 10}});
    }
    uint64_t failed_steps = 0;
    assert_false(visit_short_of_memory(test, body, UINT64_MAX, &failed_steps));
    for (uint64_t failing = 1; visit_short_of_memory(test, body, failing, &failed_steps);) {
        name_variant(test, "allocation %llu", (unsigned long long)++failing);
    }
    assert_true(failed_steps > 20);
}

static pawl_status queue_a_chest(pawl_context *context) {
    EXPECT(pawl_commands_spawn(pawl_context_commands(context), "Chest", NULL, 0).id != 0);
    return PAWL_OK;
}

static pawl_status starve_the_fence(pawl_context *context) {
    allocations_until_failure = context->tick == 0;
    return PAWL_OK;
}

static void a_failed_fence_sends_nothing_and_holds_up_nobody(fixture *test) {
    static os_table os;
    os = os_linux;
    os.allocate = allocate_or_fail;
    test->os = &os;
    open_db(test);
    const pawl_entity player = add_player(test, 0);
    open_server(test, &amounts, (pawl_hub_options){0});
    add_system(test, (pawl_system){"queue", .run = queue_a_chest});
    add_system(test, (pawl_system){"starve", .run = starve_the_fence});
    assert_status(PAWL_NO_MEMORY, pawl_runtime_step(test->runtime, 1));
    assert_int_equal(stored_count(test, "Chest"), 0);
    store_amount(test, player, "Wallet", 9);
    await_frames(&ann, 0);
    step(test, 1, 1);
    await_frames(&ann, 1);
    assert_true(ann.tick == 1 && ann.resyncs == 1 && mirrored_amount(&ann, player, 0) == 9);
    assert_ok(guest_leave(&ann));
}

/* Threads */

enum { TRADERS = 64, GOLD_EACH = 100 };

static struct {
    pawl_db *db;
    pawl_hub *hub;
    pawl_entity players[TRADERS];
    atomic_bool is_over;
    atomic_uint visits;
    atomic_uint trades;
} fair;

/* Now and then the receiver is replaced by a new entity, in the same commit. */
static pawl_status trade(pawl_txn *txn, void *random) {
    pawl_entity *to = &fair.players[1 + dice_below(random, TRADERS - 1)];
    const int64_t change = (int64_t)dice_below(random, 9) - 4;
    PAWL_TRY(add_amount(txn, fair.players[0], "Wallet", -change));
    if (!dice_one_in(random, 4)) {
        return add_amount(txn, *to, "Wallet", change);
    }
    int64_t gold = 0;
    PAWL_TRY(read_amount(txn, *to, "Wallet", &gold));
    PAWL_TRY(pawl_txn_destroy(txn, *to));
    return spawn_player(txn, gold + change, to);
}

static pawl_status keep_trading(void *random) {
    for (; !fair.is_over; fair.trades++) {
        PAWL_TRY(pawl_txn_retry(fair.db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, 1, trade,
                                random, NULL));
        PAWL_TRY(pawl_hub_get_stats(fair.hub, &(pawl_hub_stats){0}));
    }
    return PAWL_OK;
}

static pawl_status audit_frame(guest *of) {
    int64_t gold = 0;
    for (size_t i = 0; i < of->views[0].known_count; i++) {
        const guest_entity *known = &of->views[0].known[i];
        gold += known->is_there ? mirrored_amount(of, (pawl_entity){known->id}, 0) : 0;
    }
    EXPECT(of->views[0].count == TRADERS && gold == (int64_t)TRADERS * GOLD_EACH);
    return pawl_db_wait_ticks(fair.db, of->tick + 1, 0);
}

static pawl_status visit(guest *visitor) {
    visitor->on_frame = audit_frame;
    for (uint64_t sent = 1; visitor->frames < 4 && !fair.is_over; sent++) {
        PAWL_TRY(sent <= GUEST_REPLIES ? send_ping(visitor, sent) : PAWL_OK);
        PAWL_TRY(guest_receive(visitor));
        EXPECT(visitor->items[PAWL_ITEM_REPLY] == visitor->settled);
        sleep_ms((int64_t)(sent % 2));
    }
    fair.visits++;
    return PAWL_OK;
}

static pawl_status keep_visiting(void *visitor) {
    while (!fair.is_over) {
        pawl_status status = guest_join(visitor, fair.hub, PAWL_PLAYER);
        if (status == PAWL_LIMIT) {
            sleep_ms(1);
            continue;
        }
        status = status != PAWL_OK ? status : visit(visitor);
        PAWL_TRY(guest_leave(visitor));
        PAWL_TRY(status);
    }
    return PAWL_OK;
}

static void frames_are_whole_and_durable_beside_other_threads(fixture *test) {
    static guest visitors[3];
    add_players(test, TRADERS, GOLD_EACH, fair.players);
    start_runtime(test, (pawl_runtime_options){.workers = 2});
    fair.db = test->db;
    fair.hub = open_server(test, &amounts, (pawl_hub_options){.max_clients = 3});
    raise_mana(test);
    ann.on_frame = audit_frame;
    task tasks[1 + PAWL_COUNT(visitors)];
    start_task(&tasks[0], keep_trading, &test->random);
    for (size_t i = 1; i < PAWL_COUNT(tasks); i++) {
        start_task(&tasks[i], keep_visiting, &visitors[i - 1]);
    }
    pawl_status status = PAWL_OK;
    while (status == PAWL_OK && !fair.is_over && (fair.visits < 30 || fair.trades < 500)) {
        status = pawl_runtime_step(test->runtime, 1);
        status = status != PAWL_OK ? status : guest_receive(&ann);
        for (size_t i = 0; i < PAWL_COUNT(tasks); i++) {
            fair.is_over |= tasks[i].done;
        }
    }
    fair.is_over = true;
    assert_ok(join_tasks(tasks, PAWL_COUNT(tasks)));
    assert_ok(status);
    step(test, 1, 1);
    await_frames(&ann, stats_of(test).ticks);
    for (size_t i = 0; i < TRADERS; i++) {
        assert_int_equal(mirrored_amount(&ann, fair.players[i], 0),
                         stored_amount(test, fair.players[i], "Wallet"));
    }
    assert_ok(guest_leave(&ann));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_frame_leaves_once_its_tick_is_durable),
        TEST_UNOPENED(frames_of_unlogged_ticks_wait_for_a_logged_one),
        TEST_UNOPENED(a_frame_whose_fence_never_reaches_the_disk_never_leaves),
        TEST_UNOPENED(sends_early_does_not_wait_for_the_disk),
        TEST(a_stalled_client_costs_nothing_until_its_resync),
        TEST_UNOPENED(a_frame_that_is_too_large_kicks_only_its_client),
        TEST_UNOPENED(a_view_has_up_to_32_components),
        TEST_UNOPENED(more_deaths_than_are_listed_all_leave),
        TEST_UNOPENED(a_bound_client_keeps_its_realm_active),
        TEST_UNOPENED(a_link_that_names_no_realm_counts_as_null),
        TEST_UNOPENED(each_allocation_of_an_open_may_fail),
        TEST_UNOPENED(whichever_allocation_fails_the_mirror_recovers),
        TEST_UNOPENED(a_failed_fence_sends_nothing_and_holds_up_nobody),
        TEST(frames_are_whole_and_durable_beside_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
