/* Clients come and go, send requests and get replies; and what a hub refuses to be declared as. */
#include "support/guest.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct Move {
    float by[2];
} Move;

typedef struct Say {
    bool is_loud;
    int64_t number;
    char text[8];
} Say;

typedef struct Cheer {
    double volume;
} Cheer;

enum { MOVE, SAY, CHEER, UNLUCKY = 13 };

static bool is_lucky(void *user, const void *request) {
    (void)user;
    return ((const Say *)request)->number != UNLUCKY;
}

static const pawl_field move_fields[] = {PAWL_FIELD(Move, by)};
static const pawl_field say_fields[] = {PAWL_FIELD(Say, is_loud), PAWL_FIELD(Say, number),
                                        PAWL_FIELD(Say, text)};
static const pawl_field cheer_fields[] = {PAWL_FIELD(Cheer, volume)};
static const pawl_request_type types[] = {
    PAWL_REQUEST(Move, move_fields, .keeps_latest = true),
    PAWL_REQUEST(Say, say_fields, .is_valid = is_lucky, .burst = 1000),
    PAWL_REQUEST(Cheer, cheer_fields, .roles = PAWL_SPECTATOR, .per_second = 10, .burst = 2)};

/* What the last tick's first system saw. */
static struct {
    size_t joined_count;
    size_t left_count;
    pawl_client joined[4];
    pawl_client left[4];
    size_t counts[PAWL_COUNT(types)];
    Move moves[4];
    Say says[256];
    pawl_ticket tickets[256];
    pawl_entity entities[256];
} seen;

static pawl_status (*act)(pawl_context *context, pawl_clients *clients);
static guest ann;
static guest bob;

static void keep(void *to, const void *from, size_t count, size_t size) {
    if (count > 0) {
        memcpy(to, from, count * size);
    }
}

static pawl_status listen_and_act(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *list = NULL;
    seen.joined_count = pawl_clients_joined(clients, &list);
    keep(seen.joined, list, seen.joined_count, sizeof *list);
    seen.left_count = pawl_clients_left(clients, &list);
    keep(seen.left, list, seen.left_count, sizeof *list);
    const pawl_requests *moves = PAWL_REQUESTS(clients, Move);
    const pawl_requests *says = PAWL_REQUESTS(clients, Say);
    keep(seen.moves, moves->values, seen.counts[MOVE] = moves->count, sizeof(Move));
    keep(seen.says, says->values, seen.counts[SAY] = says->count, sizeof(Say));
    keep(seen.tickets, says->tickets, says->count, sizeof(pawl_ticket));
    keep(seen.entities, says->entities, says->count, sizeof(pawl_entity));
    seen.counts[CHEER] = PAWL_REQUESTS(clients, Cheer)->count;
    return act != NULL ? act(context, clients) : PAWL_OK;
}

/* It has no views. Ann and Bob have joined, as players. */
static pawl_hub *open_chat(fixture *test, pawl_hub_options options, uint32_t workers) {
    open_on_fake_clock(test, workers > 1 ? 1000 : 0);
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    options.requests = types;
    options.request_count = PAWL_COUNT(types);
    options.sends_early = true;
    pawl_hub *hub = open_hub(test, options);
    act = NULL;
    add_system(test, (pawl_system){"listen", .run = listen_and_act});
    assert_ok(guest_join(&ann, hub, PAWL_PLAYER));
    assert_ok(guest_join(&bob, hub, PAWL_PLAYER));
    return hub;
}

static pawl_status say(const guest *from, uint64_t sequence, int64_t number) {
    return pawl_hub_submit(from->hub, from->client, SAY, sequence, &(Say){.number = number},
                           sizeof(Say));
}

static pawl_status cheer(const guest *from, uint64_t sequence) {
    return pawl_hub_submit(from->hub, from->client, CHEER, sequence, &(Cheer){1}, sizeof(Cheer));
}

static void step_and_receive(fixture *test) {
    step(test, 1, 5);
    assert_ok(guest_receive(&ann));
    assert_ok(guest_receive(&bob));
}

static void assert_reply(const guest *to, size_t index, guest_reply expected) {
    assert_true(index < to->items[PAWL_ITEM_REPLY]);
    assert_int_equal(to->replies[index].first, expected.first);
    assert_int_equal(to->replies[index].last, expected.last);
    assert_int_equal(to->replies[index].kind, expected.kind);
    assert_string_equal(to->replies[index].text, expected.text);
}

static void requests_last_one_tick_in_each_clients_order(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){0}, 1);
    for (uint64_t i = 1; i <= 3; i++) {
        assert_ok(say(&bob, 10 * i, -(int64_t)i));
        assert_ok(say(&ann, 10 * i, (int64_t)i));
        const Move moves[] = {{{(float)i}}, {{-(float)i}}};
        assert_ok(pawl_hub_submit(hub, ann.client, MOVE, 10 * i + 1, &moves[0], sizeof(Move)));
        assert_ok(pawl_hub_submit(hub, bob.client, MOVE, 10 * i + 2, &moves[1], sizeof(Move)));
    }
    step_and_receive(test);
    assert_int_equal(seen.counts[SAY], 6);
    for (int i = 0; i < 6; i++) {
        assert_int_equal(seen.says[i].number, i < 3 ? i + 1 : 2 - i);
        assert_int_equal(seen.tickets[i].client.id, i < 3 ? ann.client.id : bob.client.id);
        assert_int_equal(seen.tickets[i].sequence, 10 * (i % 3 + 1));
    }
    assert_int_equal(seen.counts[MOVE], 2);
    assert_true(seen.moves[0].by[0] == 3 && seen.moves[1].by[0] == -3);
    assert_true(ann.settled == 31 && bob.settled == 32 && ann.items[PAWL_ITEM_REPLY] == 0);
    step_and_receive(test);
    assert_int_equal(seen.counts[SAY] + seen.counts[MOVE], 0);
    assert_true(ann.settled == 31 && ann.tick == 1 && ann.time_ns == 5 && ann.request_count == 3);
    const pawl_hub_stats stats = hub_stats_of(hub);
    assert_true(stats.requests == 12 && stats.clients == 2 && stats.frames == 4);
}

static void what_no_sound_client_sends_is_not_kept(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){0}, 1);
    Say said[4];
    memset(said, 'x', sizeof said);
    memset(&said[0].is_loud, 0, 1); /* no terminator */
    said[1].text[1] = 0;            /* no bool */
    said[2] = (Say){.text = "\xff"};
    said[3] = (Say){.number = UNLUCKY};
    for (size_t i = 0; i < PAWL_COUNT(said); i++) {
        assert_status(PAWL_INVALID,
                      pawl_hub_submit(hub, ann.client, SAY, 9, &said[i], sizeof(Say)));
    }
    const Move move = {{0, INFINITY}};
    assert_status(PAWL_INVALID, pawl_hub_submit(hub, ann.client, MOVE, 9, &move, sizeof move));
    assert_status(PAWL_INVALID, pawl_hub_submit(hub, ann.client, CHEER, 9, &(Cheer){NAN}, 8));
    assert_status(PAWL_INVALID, pawl_hub_submit(hub, ann.client, MOVE, 9, &move, 4));
    assert_status(PAWL_INVALID, pawl_hub_submit(hub, ann.client, MOVE, 9, NULL, sizeof move));
    assert_status(PAWL_INVALID, pawl_hub_submit(hub, ann.client, 3, 9, &move, sizeof move));
    assert_status(PAWL_INVALID, say(&ann, 0, 1));
    assert_status(PAWL_NOT_FOUND, say(&(guest){hub, {ann.client.id + 7}}, 1, 1));
    assert_status(PAWL_NOT_FOUND, say(&(guest){hub, {UINT64_MAX}}, 1, 1));
    assert_status(PAWL_NOT_FOUND, say(&(guest){hub}, 1, 1));

    memset(&said[1].is_loud, 1, 1);
    assert_ok(pawl_hub_submit(hub, ann.client, SAY, 2, &said[1], sizeof(Say)));
    assert_status(PAWL_INVALID, say(&ann, 2, 1));
    step_and_receive(test);
    assert_true(seen.counts[SAY] == 1 && ann.settled == 2 && ann.items[PAWL_ITEM_REPLY] == 0);
    assert_memory_equal(&seen.says[0], "\1\0\0\0\0\0\0\0xxxxxxxxx\0\0\0\0\0\0\0", sizeof(Say));
}

static void roles_and_rates_drop_requests_and_say_so(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){0}, 1);
    assert_ok(guest_leave(&bob));
    assert_ok(guest_join(&bob, hub, PAWL_SPECTATOR));
    assert_status(PAWL_DENIED, cheer(&ann, 1));
    assert_status(PAWL_DENIED, say(&bob, 1, 0));
    for (uint64_t i = 2; i <= 6; i++) {
        assert_status(i <= 3 ? PAWL_OK : PAWL_LIMIT, cheer(&bob, i));
    }
    pass_time(OS_SECOND_NS / 10 - 1);
    assert_status(PAWL_LIMIT, cheer(&bob, 7));
    pass_time(1);
    assert_ok(cheer(&bob, 8));
    step_and_receive(test);
    assert_true(seen.counts[CHEER] == 3 && seen.counts[SAY] == 0 && bob.role == PAWL_SPECTATOR);
    assert_reply(&ann, 0, (guest_reply){1, 1, PAWL_REPLY_DROPPED, "not for your role"});
    assert_reply(&bob, 1, (guest_reply){4, 7, PAWL_REPLY_DROPPED, "sent too often"});
    assert_int_equal(hub_stats_of(hub).requests_refused, 6);

    pass_time(100 * OS_SECOND_NS); /* saves up no more than a burst */
    for (uint64_t i = 9; i < 20000; i++) {
        assert_status(i < 11 ? PAWL_OK : PAWL_LIMIT, cheer(&bob, 2 * i));
        assert_status(PAWL_DENIED, say(&bob, 2 * i + 1, 0));
    }
    step_and_receive(test);
    assert_true(bob.settled == 39999 && bob.items[PAWL_ITEM_REPLY] < 100);
}

static void an_inbox_is_bounded_for_each_client_and_tick(fixture *test) {
    open_chat(test, (pawl_hub_options){.inbox_bytes = 2 * sizeof(Say)}, 1);
    for (uint64_t i = 1; i <= 4; i++) {
        assert_status(i <= 2 ? PAWL_OK : PAWL_LIMIT, say(&ann, i, 0));
    }
    assert_ok(say(&bob, 1, 0));
    step_and_receive(test);
    assert_int_equal(seen.counts[SAY], 3);
    assert_reply(&ann, 0, (guest_reply){3, 4, PAWL_REPLY_DROPPED, "no room for it"});
    assert_ok(say(&ann, 5, 0));
}

static pawl_status do_everything(pawl_context *context, pawl_clients *clients) {
    (void)context;
    static const char long_answer[PAWL_MAX_REPLY_BYTES + 1];
    const pawl_ticket first = seen.tickets[0];
    PAWL_TRY(pawl_clients_answer(clients, first, "yes", 3));
    PAWL_TRY(pawl_clients_refuse(clients, seen.tickets[1], "no"));
    EXPECT(pawl_clients_answer(clients, first, long_answer, sizeof long_answer) == PAWL_LIMIT);
    EXPECT(pawl_clients_answer(clients, first, NULL, 1) == PAWL_INVALID);
    EXPECT(pawl_clients_refuse(clients, (pawl_ticket){first.client, first.sequence - 1}, "") ==
           PAWL_INVALID);
    EXPECT(pawl_clients_refuse(clients, (pawl_ticket){first.client, 99}, "") == PAWL_INVALID);
    EXPECT(pawl_clients_show(clients, first.client, "sky", true) == PAWL_INVALID);
    PAWL_TRY(pawl_clients_bind(clients, ann.client, (pawl_entity){42}));
    PAWL_TRY(pawl_clients_kick(clients, bob.client, "cheat"));
    pawl_client_info info;
    PAWL_TRY(pawl_clients_info(clients, ann.client, &info));
    EXPECT(info.role == PAWL_PLAYER && info.account == 101 && info.entity.id == 0);
    return seen.says[0].number == 0 ? PAWL_OK : pawl_fail(PAWL_ABORTED, "on second thoughts");
}

static void what_a_system_does_counts_only_if_it_commits(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){0}, 1);
    act = do_everything;
    assert_ok(say(&ann, 1, 1));
    assert_ok(say(&ann, 2, 1));
    assert_step_fails(test, "listen", "second thoughts");
    assert_ok(guest_receive(&ann));
    assert_true(ann.settled == 2 && ann.items[PAWL_ITEM_REPLY] == 2 && ann.entity.id == 0);
    assert_reply(&ann, 0, (guest_reply){1, 1, PAWL_REPLY_DROPPED, "not handled"});
    assert_reply(&ann, 1, (guest_reply){2, 2, PAWL_REPLY_DROPPED, "not handled"});
    assert_false(pawl_hub_is_kicked(hub, bob.client));

    for (uint64_t i = 3; i <= 5; i++) {
        assert_ok(say(&ann, i, 0));
    }
    step_and_receive(test);
    assert_true(ann.settled == 5 && ann.items[PAWL_ITEM_REPLY] == 4 && ann.entity.id == 42);
    assert_reply(&ann, 2, (guest_reply){3, 3, PAWL_REPLY_ANSWER, "yes"});
    assert_reply(&ann, 3, (guest_reply){4, 4, PAWL_REPLY_REFUSAL, "no"});
    assert_true(bob.frames == 2 && bob.is_over && pawl_hub_is_kicked(hub, bob.client));
    assert_string_equal(bob.goodbye, "cheat");
    assert_status(PAWL_NOT_FOUND, say(&bob, 1, 0));

    act = NULL;
    assert_ok(say(&ann, 6, 0));
    step_and_receive(test);
    assert_true(seen.left_count == 1 && seen.left[0].id == bob.client.id && bob.frames == 2);
    assert_int_equal(seen.entities[0].id, 42);
    step_and_receive(test);
    assert_true(seen.left_count == 0 && hub_stats_of(hub).clients == 1);
    assert_ok(guest_leave(&bob));
}

static pawl_status answer_own_share(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *says = PAWL_REQUESTS(clients, Say);
    const Say *said = (const Say *)says->values + context->chunk;
    char text[24];
    const int length = snprintf(text, sizeof text, "%d", (int)said->number);
    PAWL_TRY(pawl_clients_answer(clients, says->tickets[context->chunk], text, (size_t)length));
    return said->number >= 0 ? PAWL_OK : always_fail(context);
}

static void parallel_chunks_answer_in_their_order_and_fail_as_one(fixture *test) {
    enum { CHUNKS = 200 };
    open_chat(test, (pawl_hub_options){0}, 4);
    add_system(test, (pawl_system){"answer", .run = answer_own_share, .chunks = CHUNKS});
    for (int i = 1; i <= CHUNKS; i++) {
        assert_ok(say(&ann, (uint64_t)i, i == CHUNKS ? -1 : 0));
    }
    assert_step_fails(test, "answer", "out of luck");
    for (int i = 1; i <= CHUNKS; i++) {
        assert_ok(say(&ann, (uint64_t)(CHUNKS + i), CHUNKS + i));
    }
    step_and_receive(test);
    assert_int_equal(ann.items[PAWL_ITEM_REPLY], CHUNKS);
    for (uint64_t i = 0; i < CHUNKS; i++) {
        guest_reply expected = {CHUNKS + 1 + i, CHUNKS + 1 + i, PAWL_REPLY_ANSWER};
        (void)snprintf(expected.text, sizeof expected.text, "%d", (int)expected.first);
        assert_reply(&ann, i, expected);
    }
}

static pawl_status answer_on_firing(pawl_context *context, const pawl_firing *firing) {
    PAWL_TRY(pawl_clients_answer(pawl_context_clients(context), seen.tickets[-firing->due - 1],
                                 NULL, 0));
    return firing->due == -2 ? always_fail(context) : PAWL_OK;
}

static void each_timers_firing_counts_on_its_own(fixture *test) {
    open_chat(test, (pawl_hub_options){0}, 1);
    add_system(test, (pawl_system){"ring", .fire = answer_on_firing,
                                   .timers = &(pawl_timers){.expiry = "Timer.expiry"}});
    pawl_txn *txn = begin(test);
    for (int i = 1; i <= 3; i++) {
        assert_ok(PAWL_SPAWN(txn, "Alarm", NULL, PAWL_INITIAL(Timer, &(Timer){-i})));
        assert_ok(say(&ann, (uint64_t)i, 0));
    }
    commit(txn);
    assert_step_fails(test, "ring", "out of luck");
    assert_ok(guest_receive(&ann));
    assert_int_equal(ann.items[PAWL_ITEM_REPLY], 2);
    assert_true(ann.replies[0].first == 3 && ann.replies[1].first == 1);
}

static pawl_client former;

static pawl_status reach_for_the_former(pawl_context *context, pawl_clients *clients) {
    (void)context;
    EXPECT(pawl_clients_kick(clients, former, NULL) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_bind(clients, former, (pawl_entity){1}) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_info(clients, former, &(pawl_client_info){0}) == PAWL_NOT_FOUND);
    return PAWL_OK;
}

static void a_seat_passes_to_a_new_client_with_nothing_of_the_old(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){.max_clients = 2}, 1);
    pawl_client refused;
    assert_status(PAWL_DENIED, pawl_hub_join(hub, NULL, 0, &refused));
    assert_status(PAWL_DENIED, pawl_hub_join(hub, "\3", 1, &refused));
    assert_status(PAWL_INVALID, pawl_hub_join(hub, NULL, 1, &refused));
    assert_status(PAWL_INVALID, pawl_hub_join(hub, "", PAWL_MAX_CREDENTIAL_BYTES + 1, &refused));
    assert_status(PAWL_LIMIT, pawl_hub_join(hub, "\1", 1, &refused));
    step(test, 2, 1);
    assert_ok(say(&bob, 50, 7));
    former = bob.client;
    assert_ok(guest_leave(&bob));
    assert_status(PAWL_NOT_FOUND, pawl_hub_leave(hub, former));
    step(test, 1, 1);
    assert_true(seen.left_count == 1 && seen.left[0].id == former.id && seen.joined_count == 0);
    assert_true(seen.counts[SAY] == 1 && seen.says[0].number == 7);

    assert_ok(guest_join(&bob, hub, PAWL_PLAYER));
    assert_int_not_equal(bob.client.id, former.id);
    assert_status(PAWL_NOT_FOUND, say(&(guest){hub, former}, 51, 0));
    assert_status(PAWL_NOT_FOUND, pawl_hub_take(hub, former, NULL, 0, &(size_t){0}));
    assert_ok(say(&bob, 1, 0));
    act = reach_for_the_former;
    step_and_receive(test);
    assert_true(seen.joined_count == 1 && seen.joined[0].id == bob.client.id);
    assert_true(bob.frames == 1 && bob.tick == 3 && bob.settled == 1 && bob.resyncs == 0);
}

static void a_client_may_join_and_leave_within_one_tick(fixture *test) {
    open_chat(test, (pawl_hub_options){0}, 1);
    assert_ok(guest_leave(&ann));
    step(test, 1, 1);
    assert_true(seen.joined_count == 2 && seen.left_count == 1);
    assert_true(seen.joined[0].id == ann.client.id && seen.joined[1].id == bob.client.id);
    assert_int_equal(seen.left[0].id, ann.client.id);
}

static pawl_status ask_wrongly(pawl_context *context, pawl_clients *clients) {
    EXPECT(pawl_clients_requests(clients, context->tick == 0 ? "Say" : NULL, 1)->count == 0);
    return PAWL_OK;
}

static void asking_for_an_unknown_type_fails_the_system(fixture *test) {
    open_chat(test, (pawl_hub_options){0}, 1);
    act = ask_wrongly;
    assert_ok(say(&ann, 1, 0));
    assert_step_fails(test, "listen", "no request type \"Say\" of 1 bytes");
    assert_step_fails(test, "listen", "no request type");
}

static pawl_status find_no_clients(pawl_context *context) {
    pawl_clients *none = pawl_context_clients(context);
    const pawl_client one = {PAWL_MAX_CLIENTS};
    EXPECT(none == NULL && pawl_context_clients(NULL) == NULL);
    EXPECT(pawl_clients_joined(none, NULL) + pawl_clients_left(none, NULL) == 0);
    EXPECT(PAWL_REQUESTS(none, Say)->count == 0);
    EXPECT(pawl_clients_info(none, one, &(pawl_client_info){0}) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_answer(none, (pawl_ticket){one, 1}, "", 0) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_refuse(none, (pawl_ticket){one, 1}, "") == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_bind(none, one, (pawl_entity){0}) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_show(none, one, "sky", true) == PAWL_NOT_FOUND);
    EXPECT(pawl_clients_kick(none, one, "") == PAWL_NOT_FOUND);
    return PAWL_OK;
}

static void without_a_hub_and_in_a_hook_there_are_no_clients(fixture *test) {
    add_system(test, (pawl_system){"look", .run = find_no_clients});
    step(test, 1, 1);
    pawl_client client;
    assert_int_equal(pawl_hub_fd(NULL), -1);
    assert_status(PAWL_INVALID, pawl_hub_join(NULL, "", 0, &client));
    assert_status(PAWL_INVALID, pawl_hub_leave(NULL, client));
    assert_status(PAWL_INVALID, say(&(guest){0}, 1, 0));
    assert_status(PAWL_INVALID, pawl_hub_take(NULL, client, NULL, 0, &(size_t){0}));
    assert_status(PAWL_INVALID, pawl_hub_get_stats(NULL, &(pawl_hub_stats){0}));

    pawl_hub *hub = NULL;
    start_runtime(test, (pawl_runtime_options){.on_shutdown = find_no_clients});
    assert_ok(pawl_runtime_open_hub(test->runtime, NULL, &hub));
    assert_status(PAWL_DENIED, pawl_hub_join(hub, "\1", 1, &client));
    step(test, 1, 1);
    close_db(test);
}

static void assert_refused(fixture *test, pawl_hub_options options, pawl_status status,
                           const char *cause) {
    pawl_hub *hub = NULL;
    name_variant(test, "%s", cause);
    assert_status(status, pawl_runtime_open_hub(test->runtime, &options, &hub));
    assert_error_mentions(cause);
    assert_null(hub);
}

static void bad_views_are_refused(fixture *test) {
    const struct {
        pawl_view view;
        const char *cause;
    } cases[] = {
        {{"no name", .components = "Mana"}, "no name"},
        {{NULL, .components = "Mana"}, "view"},
        {{"good", .components = "Mana"}, "declared twice"},
        {{"v"}, "view \"v\": it needs `components`"},
        {{"v", .components = "Moon"}, "Moon"},
        {{"v", .components = "Mana", .owner_components = "Mana"}, "listed twice"},
        {{"v", .components = "Mana", .roles = 4}, "`roles`"},
        {{"v", .components = "Mana", .owner = "Owner.nobody"}, "nobody"},
        {{"v", .components = "Mana", .owner = "Mana.amount"}, "not one link"},
        {{"v", .radius = -1, .components = "Mana"}, "a radius is 0"},
        {{"v", .radius = NAN, .components = "Mana"}, "a radius is 0"},
        {{"v", .radius = INFINITY, .components = "Mana"}, "a radius is 0"},
        {{"v", .radius = 1, .components = "Mana"}, "with a position"},
        {{"v", &(pawl_query){.limit = 1}, .components = "Mana"}, "both `order_by` and a `limit`"},
        {{"v", &(pawl_query){.order_by = "Mana.amount"}, .components = "Mana"},
         "both `order_by` and a `limit`"},
        {{"v", &(pawl_query){.writes = "Mana"}, .components = "Mana"}, "no predicate"},
        {{"v", &(pawl_query){.archetype = "Ghost"}, .components = "Mana"}, "Ghost"}};
    start_runtime(test, (pawl_runtime_options){0});
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        const pawl_view views[] = {{"good", .components = "Wallet"}, cases[i].view};
        assert_refused(test, (pawl_hub_options){.views = views, .view_count = 2}, PAWL_INVALID,
                       cases[i].cause);
    }
}

static void bad_requests_and_options_are_refused(fixture *test) {
    const struct {
        pawl_request_type type;
        pawl_status status;
        const char *cause;
    } cases[] = {{types[MOVE], PAWL_INVALID, "declared twice"},
                 {{"Big", move_fields, 1, PAWL_MAX_REQUEST_BYTES + 1}, PAWL_LIMIT, "4096 bytes"},
                 {{"Empty"}, PAWL_INVALID, "request type number 2"},
                 {{NULL, move_fields, 1, sizeof(Move)}, PAWL_INVALID, "request type number 2"},
                 {{"Short", move_fields, 1, 4}, PAWL_INVALID, "Short"},
                 {{"Long", move_fields, 1, 64}, PAWL_INVALID, "Long"},
                 {PAWL_REQUEST(Cheer, cheer_fields, .roles = 4), PAWL_INVALID, "`roles`"}};
    start_runtime(test, (pawl_runtime_options){0});
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        const pawl_request_type both[] = {types[MOVE], cases[i].type};
        assert_refused(test, (pawl_hub_options){.requests = both, .request_count = 2},
                       cases[i].status, cases[i].cause);
    }
    const pawl_hub_options too_much[] = {{.max_clients = PAWL_MAX_CLIENTS + 1},
                                         {.request_count = PAWL_MAX_REQUEST_TYPES + 1},
                                         {.view_count = PAWL_MAX_VIEWS + 1}};
    for (size_t i = 0; i < PAWL_COUNT(too_much); i++) {
        assert_refused(test, too_much[i], PAWL_LIMIT, "a hub's limits");
    }
    assert_refused(test, (pawl_hub_options){.requests = types}, PAWL_INVALID, "their count");
    assert_refused(test, (pawl_hub_options){.view_count = 1}, PAWL_INVALID, "their count");
    open_hub(test, (pawl_hub_options){0});
    assert_refused(test, (pawl_hub_options){0}, PAWL_MISUSE, "opened once");
    start_runtime(test, (pawl_runtime_options){0});
    step(test, 1, 1);
    assert_refused(test, (pawl_hub_options){0}, PAWL_MISUSE, "before the schedule");
    close_db(test);
    start_runtime(test, (pawl_runtime_options){0});
    assert_refused(test, (pawl_hub_options){0}, PAWL_MISUSE, "with a database");
}

static void joins_beyond_a_ticks_share_wait_in_their_order(fixture *test) {
    pawl_hub *hub = open_chat(test, (pawl_hub_options){.joins_per_tick = 1}, 1);
    pawl_client late;
    assert_ok(say(&bob, 1, 7));
    step(test, 1, 1);
    assert_true(seen.joined_count == 1 && seen.joined[0].id == ann.client.id);
    assert_int_equal(seen.counts[SAY], 0);
    assert_ok(pawl_hub_join(hub, "\1", 1, &late));
    assert_ok(pawl_hub_leave(hub, late));
    step(test, 1, 1);
    assert_true(seen.joined_count == 1 && seen.joined[0].id == bob.client.id);
    assert_true(seen.counts[SAY] == 1 && seen.left_count == 0);
    step(test, 1, 1);
    assert_true(seen.joined_count == 1 && seen.joined[0].id == late.id);
    assert_true(seen.left_count == 1 && seen.left[0].id == late.id);
}

static pawl_status count_ticks_heard(pawl_context *context) {
    (void)pawl_clients_left(pawl_context_clients(context), NULL);
    ++*(uint64_t *)context->user;
    return PAWL_OK;
}

static pawl_status overrun(pawl_context *context) {
    (void)context;
    pass_time(1000000000);
    return PAWL_OK;
}

static void overload_never_skips_a_system_that_reads_clients(fixture *test) {
    uint64_t heard = 0;
    open_chat(test, (pawl_hub_options){0}, 1);
    add_system(test, (pawl_system){"hear", &heard, .run = count_ticks_heard, .priority = PAWL_LOW});
    add_system(test, (pawl_system){"overrun", .run = overrun, .priority = PAWL_CRITICAL});
    add_system(test, (pawl_system){"idle", .run = do_nothing, .priority = PAWL_LOW});
    assert_ok(
        pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = 20, .overload_ticks = 2}));
    assert_int_equal(row_of(test, "idle").skip, PAWL_SKIP_SHED);
    assert_int_equal(heard, 20);
}

static void a_system_with_a_divisor_may_not_read_clients(fixture *test) {
    open_chat(test, (pawl_hub_options){0}, 1);
    add_system(test,
               (pawl_system){"seldom", &(uint64_t){0}, .run = count_ticks_heard, .divisor = 2});
    assert_step_fails(test, "seldom", "would miss joins");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(requests_last_one_tick_in_each_clients_order),
        TEST_UNOPENED(what_no_sound_client_sends_is_not_kept),
        TEST_UNOPENED(roles_and_rates_drop_requests_and_say_so),
        TEST_UNOPENED(an_inbox_is_bounded_for_each_client_and_tick),
        TEST_UNOPENED(what_a_system_does_counts_only_if_it_commits),
        TEST_UNOPENED(parallel_chunks_answer_in_their_order_and_fail_as_one),
        TEST_UNOPENED(each_timers_firing_counts_on_its_own),
        TEST_UNOPENED(a_seat_passes_to_a_new_client_with_nothing_of_the_old),
        TEST_UNOPENED(a_client_may_join_and_leave_within_one_tick),
        TEST_UNOPENED(joins_beyond_a_ticks_share_wait_in_their_order),
        TEST_UNOPENED(overload_never_skips_a_system_that_reads_clients),
        TEST_UNOPENED(a_system_with_a_divisor_may_not_read_clients),
        TEST_UNOPENED(asking_for_an_unknown_type_fails_the_system),
        TEST(without_a_hub_and_in_a_hook_there_are_no_clients),
        TEST(bad_views_are_refused),
        TEST(bad_requests_and_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
