/* Request systems, the requests that nobody handles, and replies to clients that stall. */
#include "support/guest.h"

#include <string.h>

typedef enum deed { JUST_JOIN, ABORT, BREAK, HIDE_A_FAILURE, ORPHAN, ANSWER, ECHO, RETHINK } deed;

typedef struct Enrol {
    int64_t deed;
    Name name;
} Enrol;

typedef struct Steer {
    int64_t angle;
} Steer;

typedef struct Receipt {
    uint8_t code;
    int64_t price;
    char text[8];
} Receipt;

enum { ENROL, STEER };

static const pawl_field enrol_fields[] = {PAWL_FIELD(Enrol, deed), PAWL_BYTES_FIELD(Enrol, name)};
static const pawl_field steer_fields[] = {PAWL_FIELD(Steer, angle)};
static const pawl_field receipt_fields[] = {PAWL_FIELD(Receipt, code), PAWL_FIELD(Receipt, price),
                                            PAWL_FIELD(Receipt, text)};
static const pawl_request_type types[] = {PAWL_REQUEST(Enrol, enrol_fields, .per_second = 1000000),
                                          PAWL_REQUEST(Steer, steer_fields, .keeps_latest = true)};
static const pawl_answer_type answers[] = {PAWL_ANSWER_TYPE(Receipt, receipt_fields)};

static guest ann, bob;
static struct desk {
    pawl_entity dead;
    bool is_open;
    bool fails;
    uint32_t reports;
    pawl_status reported;
    uint64_t handled;
} desk;

static pawl_status answer_untidily(pawl_clients *clients, pawl_ticket ticket) {
    Receipt receipt;
    memset(&receipt, 'x', sizeof receipt);
    EXPECT(PAWL_ANSWER(clients, ticket, Receipt, &receipt) == PAWL_INVALID);
    EXPECT(PAWL_ANSWER(clients, ticket, Steer, &(Steer){0}) == PAWL_INVALID);
    receipt.text[2] = '\0';
    return PAWL_ANSWER(clients, ticket, Receipt, &receipt);
}

static pawl_status rethink(pawl_context *context, pawl_ticket ticket, pawl_entity player) {
    pawl_clients *clients = pawl_context_clients(context);
    pawl_savepoint point;
    PAWL_TRY(pawl_clients_bind(clients, ticket.client, player));
    PAWL_TRY(pawl_txn_savepoint(pawl_context_txn(context), &point));
    PAWL_TRY(pawl_clients_refuse(clients, ticket, "no"));
    PAWL_TRY(pawl_clients_bind(clients, ticket.client, desk.dead));
    PAWL_TRY(pawl_clients_kick(clients, ticket.client, "out"));
    PAWL_TRY(pawl_txn_rollback_to(pawl_context_txn(context), point));
    return pawl_clients_answer(clients, ticket, "yes", 3);
}

static pawl_status enrol(pawl_context *context, const pawl_request *request) {
    const Enrol *asked = request->value;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_clients *clients = pawl_context_clients(context);
    pawl_entity player;
    desk.handled++;
    if (asked->deed == ECHO) {
        return pawl_clients_answer(clients, request->ticket, "echo", 4);
    }
    PAWL_TRY(spawn_named(txn, "Player", asked->name, &player));
    EXPECT(pawl_commands_spawn(pawl_context_commands(context), "Alarm", NULL, 0).id != 0);
    switch (asked->deed) {
    case ABORT:
        return pawl_fail(PAWL_ABORTED, "the guild is full");
    case BREAK:
        return pawl_fail(PAWL_INVALID, "a secret");
    case HIDE_A_FAILURE:
        return write_amount(txn, desk.dead, "Wallet", 1) == PAWL_OK ? PAWL_OK : PAWL_ABORTED;
    case ORPHAN:
        return spawn_item(txn, desk.dead, NULL);
    case ANSWER:
        return answer_untidily(clients, request->ticket);
    case RETHINK:
        return rethink(context, request->ticket, player);
    default:
        return pawl_clients_answer(clients, request->ticket, "welcome", 7);
    }
}

static void note_log(void *user, pawl_severity severity, const char *message) {
    (void)user;
    desk.reports += severity == PAWL_WARNING && strstr(message, "\"enrol\"") != NULL;
}

static void note_failure(void *user, const pawl_failure *failure) {
    (void)user;
    desk.reports += 100;
    desk.reported = failure->status;
}

static void open_desk(fixture *test, pawl_runtime_options options, uint32_t queue_bytes) {
    desk = (struct desk){0};
    test->options.on_log = note_log;
    open_db(test);
    desk.dead = add_player(test, 0);
    remove_entity(test, desk.dead);
    start_runtime(test, options);
    pawl_hub *hub = open_hub(test, (pawl_hub_options){.requests = types,
                                                      .request_count = PAWL_COUNT(types),
                                                      .answers = answers,
                                                      .answer_count = 1,
                                                      .queue_bytes = queue_bytes,
                                                      .sends_early = true});
    assert_ok(guest_join(&ann, hub, PAWL_PLAYER));
    assert_ok(guest_join(&bob, hub, PAWL_PLAYER));
}

static void add_handler(fixture *test) {
    add_system(test, (pawl_system){.name = "enrol", PAWL_HANDLER(Enrol, enrol)});
}

static void ask(const guest *from, uint64_t sequence, deed what, Name name) {
    assert_ok(pawl_hub_submit(from->hub, from->client, ENROL, sequence, &(Enrol){what, name},
                              sizeof(Enrol)));
}

static void loop_once(const fixture *test) {
    assert_ok(
        pawl_runtime_run(test->runtime, &(pawl_loop){stats_of(test).ticks + 1, .flat_out = true}));
    assert_ok(guest_receive(&ann));
    assert_ok(guest_receive(&bob));
}

static void assert_reply(const guest *to, uint64_t sequence, pawl_reply_kind kind,
                         const char *text) {
    const guest_reply *reply = &to->replies[sequence - 1];
    assert_true(reply->first == sequence && reply->last == sequence);
    assert_int_equal(reply->kind, kind);
    assert_string_equal(reply->text, text);
}

static void assert_metric(const fixture *test, const char *line) {
    static char text[1 << 15];
    assert_ok(pawl_db_metrics(test->db, text, sizeof text));
    assert_non_null(strstr(text, line));
}

static void a_duplicate_name_refuses_one_request_alone(fixture *test) {
    open_desk(test, (pawl_runtime_options){0}, 0);
    add_handler(test);
    ask(&ann, 1, JUST_JOIN, (Name){"twin"});
    ask(&bob, 1, JUST_JOIN, (Name){"twin"});
    ask(&bob, 2, JUST_JOIN, (Name){"other"});
    const uint64_t tsn = stats_of(test).tsn.number;
    loop_once(test);
    assert_int_equal(stats_of(test).tsn.number, tsn + 3); /* two requests, and the fence */
    assert_reply(&ann, 1, PAWL_REPLY_ANSWER, "welcome");
    assert_reply(&bob, 1, PAWL_REPLY_REFUSAL, "the request failed");
    assert_reply(&bob, 2, PAWL_REPLY_ANSWER, "welcome");
    assert_int_equal(bob.items[PAWL_ITEM_REPLY], 2);
    assert_true(stored_count(test, "Player") == 2 && stored_count(test, "Alarm") == 2);
    const pawl_runtime_stats stats = runtime_stats_of(test);
    assert_true(stats.requests_failed == 1 && stats.system_failures == 0);
    assert_int_equal(row_of(test, "enrol").entities, 3);
    assert_int_equal(desk.reports, 1);
    assert_metric(test, "requests_failed_total 1\n");
}

static void only_the_games_own_message_reaches_the_client(fixture *test) {
    open_desk(test, (pawl_runtime_options){.on_failure = note_failure}, 0);
    add_handler(test);
    for (deed what = ABORT; what <= ORPHAN; what++) {
        ask(&ann, what, what, (Name){"ann"});
    }
    loop_once(test);
    assert_reply(&ann, ABORT, PAWL_REPLY_REFUSAL, "the guild is full");
    for (deed what = BREAK; what <= ORPHAN; what++) {
        assert_reply(&ann, what, PAWL_REPLY_REFUSAL, "the request failed");
    }
    assert_true(desk.reports == 100 && desk.reported == PAWL_INVALID);
    assert_int_equal(stats_of(test).requests_failed, 4);
    assert_int_equal(stats_of(test).entities, 0);
    ask(&ann, 5, ABORT, (Name){"ann"});
    loop_once(test);
    assert_int_equal(desk.reports, 100);
}

static void a_refused_request_uses_up_no_room_for_commands(fixture *test) {
    for (uint32_t limit = 0; limit <= 2; limit += 2) {
        enum { REFUSED = 900 };
        erase_db(test);
        test->options.transaction_limit_bytes = 64 << 10;
        open_desk(test, (pawl_runtime_options){.command_limit = limit}, 0);
        add_handler(test);
        for (uint64_t i = 1; i <= REFUSED; i++) {
            ask(&ann, i, ABORT, (Name){"ann"});
        }
        ask(&bob, 1, JUST_JOIN, (Name){"bob"});
        ask(&bob, 2, JUST_JOIN, (Name){"rob"});
        ask(&bob, 3, JUST_JOIN, (Name){"cob"});
        loop_once(test);
        assert_reply(&bob, 2, PAWL_REPLY_ANSWER, "welcome");
        assert_int_equal(stored_count(test, "Alarm"), limit > 0 ? limit : 3);
        assert_int_equal(runtime_stats_of(test).requests_failed, REFUSED + (limit > 0));
    }
}

static void a_typed_answer_has_no_stray_bytes(fixture *test) {
    static const char expected[32] = "x\0\0\0\0\0\0\0xxxxxxxxxx";
    open_desk(test, (pawl_runtime_options){0}, 0);
    add_handler(test);
    ask(&ann, 1, ANSWER, (Name){"ann"});
    loop_once(test);
    assert_int_equal(ann.items[PAWL_ITEM_REPLY], 1);
    assert_memory_equal(ann.replies[0].text, expected, sizeof expected);
}

static void a_savepoint_covers_replies_bindings_and_kicks(fixture *test) {
    open_desk(test, (pawl_runtime_options){0}, 0);
    add_handler(test);
    ask(&ann, 1, JUST_JOIN, (Name){"first"});
    ask(&ann, 2, RETHINK, (Name){"second"});
    loop_once(test);
    assert_reply(&ann, 1, PAWL_REPLY_ANSWER, "welcome");
    assert_reply(&ann, 2, PAWL_REPLY_ANSWER, "yes");
    assert_true(ann.items[PAWL_ITEM_REPLY] == 2 && !ann.has_goodbye && is_alive(test, ann.entity));
}

static void faulty_request_systems_are_refused(fixture *test) {
    const pawl_system faulty[] = {
        {.name = "a", .handle = enrol},
        {.name = "b", .run = do_nothing, PAWL_HANDLER(Enrol, enrol)},
        {.name = "c", PAWL_HANDLER(Enrol, enrol), .divisor = 2},
        {.name = "d", PAWL_HANDLER(Enrol, enrol), .chunks = 2},
        {.name = "e", PAWL_HANDLER(Enrol, enrol), .query = &(pawl_query){.reads = "Mana"}},
        {.name = "f", .run = do_nothing, .request = "Enrol", .request_size = sizeof(Enrol)}};
    const pawl_system unmatched[] = {
        {.name = "g", PAWL_HANDLER(Receipt, enrol)},
        {.name = "h", .handle = enrol, .request = "Enrol", .request_size = 1}};
    open_desk(test, (pawl_runtime_options){0}, 0);
    for (size_t i = 0; i < PAWL_COUNT(faulty); i++) {
        name_variant(test, "%s", faulty[i].name);
        assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &faulty[i]));
    }
    add_handler(test);
    assert_status(PAWL_INVALID,
                  pawl_runtime_add(test->runtime,
                                   &(pawl_system){.name = "again", PAWL_HANDLER(Enrol, enrol)}));
    for (size_t i = 0; i < PAWL_COUNT(unmatched); i++) {
        close_db(test);
        open_desk(test, (pawl_runtime_options){0}, 0);
        add_system(test, unmatched[i]);
        assert_status(PAWL_INVALID, pawl_runtime_build(test->runtime));
        assert_error_mentions("no such type");
    }
    start_runtime(test, (pawl_runtime_options){0});
    add_handler(test);
    assert_status(PAWL_INVALID, pawl_runtime_build(test->runtime));
    assert_error_mentions("no hub");
}

static bool is_open(pawl_context *context) {
    (void)context;
    return desk.is_open;
}

static pawl_status peek(pawl_context *context) {
    EXPECT(PAWL_REQUESTS(pawl_context_clients(context), Enrol)->count == 1);
    return desk.fails ? always_fail(context) : PAWL_OK;
}

static void a_request_that_nobody_took_is_not_acknowledged(fixture *test) {
    open_desk(test, (pawl_runtime_options){0}, 0);
    add_system(test, (pawl_system){"peek", .run = peek});
    add_system(test, (pawl_system){.name = "enrol",
                                   PAWL_HANDLER(Enrol, enrol),
                                   .should_run = is_open,
                                   .after = "peek"});
    for (uint64_t round = 1; round <= 3; round++) {
        desk.is_open = round > 1;
        desk.fails = round == 2;
        ask(&ann, round, ECHO, (Name){""});
        loop_once(test);
    }
    assert_reply(&ann, 1, PAWL_REPLY_DROPPED, "not handled");
    assert_reply(&ann, 2, PAWL_REPLY_DROPPED, "not handled");
    assert_reply(&ann, 3, PAWL_REPLY_ANSWER, "echo");

    ask(&ann, 4, ECHO, (Name){""});
    for (uint64_t i = 1; i <= 3; i++) {
        assert_ok(pawl_hub_submit(bob.hub, bob.client, STEER, i, &(Steer){0}, sizeof(Steer)));
    }
    loop_once(test);
    assert_true(bob.settled == 3 && bob.items[PAWL_ITEM_REPLY] == 1);
    assert_true(bob.replies[0].first == 3 && bob.replies[0].kind == PAWL_REPLY_DROPPED);
    assert_int_equal(runtime_stats_of(test).requests_unhandled, 3);
    assert_metric(test, "requests_unhandled_total 3\n");
}

static uint64_t replied;

static pawl_status expect_next_reply(guest *to, const guest_reply *reply) {
    (void)to;
    EXPECT(reply->first == replied + 1 && reply->kind != PAWL_REPLY_REFUSAL);
    replied = reply->last;
    return PAWL_OK;
}

static pawl_status expect_all_replies(guest *to) {
    EXPECT(replied == to->settled);
    return PAWL_OK;
}

static void replies_arrive_once_and_in_order_through_stalls(fixture *test) {
    enum { QUEUE_BYTES = 400, REPLY_BYTES = 26, MOST_IN_A_TICK = 4 };
    uint64_t sent = 0;
    open_desk(test, (pawl_runtime_options){0}, QUEUE_BYTES);
    add_handler(test);
    ann.on_reply = expect_next_reply;
    ann.on_frame = expect_all_replies;
    for (int round = 0; round < WORKLOAD(300, 5); round++) {
        for (uint32_t ticks = 1 + dice_below(&test->random, dice_one_in(&test->random, 3) ? 20 : 3);
             ticks > 0; ticks--) {
            for (uint32_t i = dice_below(&test->random, MOST_IN_A_TICK + 1); i > 0; i--) {
                ask(&ann, ++sent, ECHO, (Name){""});
            }
            step(test, 1, 1);
        }
        assert_ok(guest_receive(&ann));
    }
    for (int i = 0; i < 6; i++) {
        loop_once(test);
    }
    assert_true(ann.resyncs > 5);
    assert_true(replied == sent && desk.handled == sent && ann.items[PAWL_ITEM_REPLY] == sent);

    /* While the client reads nothing, its requests wait. */
    for (int i = 0; i < 200; i++) {
        ask(&ann, ++sent, ECHO, (Name){""});
        step(test, 1, 1);
    }
    assert_in_range(desk.handled - replied, 1, QUEUE_BYTES / REPLY_BYTES + 2);
    for (int i = 0; i < 6; i++) {
        loop_once(test);
    }
    assert_true(replied == sent && desk.handled == sent);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_duplicate_name_refuses_one_request_alone),
        TEST_UNOPENED(only_the_games_own_message_reaches_the_client),
        TEST_UNOPENED(a_refused_request_uses_up_no_room_for_commands),
        TEST_UNOPENED(a_typed_answer_has_no_stray_bytes),
        TEST_UNOPENED(a_savepoint_covers_replies_bindings_and_kicks),
        TEST_UNOPENED(faulty_request_systems_are_refused),
        TEST_UNOPENED(a_request_that_nobody_took_is_not_acknowledged),
        TEST_UNOPENED(replies_arrive_once_and_in_order_through_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
