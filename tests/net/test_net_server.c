/* The server's limits, and clients that misbehave. */
#include "net/message.h"
#include "net/town.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static void open_plain_town(town *place, fixture *test) {
    open_land(test, PLAIN_LAND);
    open_town(place, test);
}

/* The last thing that the server sends before it closes. */
static void assert_goodbye(int raw, const char *part) {
    uint8_t bytes[16384] = {0};
    const size_t size = raw_finish(raw, bytes, sizeof bytes);
    size_t at = 0;
    for (uint32_t length = 0; memcpy(&length, bytes + at, 4) && length > 0 && at + length < size;) {
        at += length;
    }
    assert_int_equal(bytes[at + 4], PAWL_MESSAGE_GOODBYE);
    if (strstr((const char *)bytes + at + PAWL_MESSAGE_HEADER_BYTES, part) == NULL) {
        fail_msg("the goodbye lacks \"%s\": %s", part, bytes + at + PAWL_MESSAGE_HEADER_BYTES);
    }
}

static void requests_are_answered_refused_or_acknowledged(fixture *test) {
    town place = {0};
    open_plain_town(&place, test);
    pawl_connection *client = enter_town(&place, 0);
    const pawl_mirror *mirror = pawl_connection_mirror(client);
    assert_client(PAWL_MISUSE, PAWL_SEND(client, Echo, &(Echo){"early"}, NULL));
    assert_client(PAWL_TIMEOUT, pawl_connection_next(client, 0));
    step_town(&place);
    next_frame(client);

    uint64_t last = 0;
    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"hello"}, NULL));
    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"no"}, NULL));
    assert_client(PAWL_OK, PAWL_SEND(client, Move, &((Move){{7, 8}}), &last));
    AWAIT(town_hub_stats(&place).requests == 3);
    step_town(&place);
    next_frame(client);
    assert_int_equal(state_of(client)->settled, last);
    assert_string_equal(pawl_mirror_reply(mirror, 0)->bytes, "hello");
    assert_int_equal(pawl_mirror_reply(mirror, 1)->kind, PAWL_REPLY_REFUSAL);
    assert_string_equal(pawl_mirror_reply(mirror, 1)->bytes, "no, then");
    assert_null(pawl_mirror_reply(mirror, 2));
    const pawl_mirrored *hero = pawl_mirror_find(mirror, "near", state_of(client)->entity);
    assert_true(PAWL_MIRRORED(hero, Spot)->at[1] == 8);

    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"kick"}, NULL));
    AWAIT(town_hub_stats(&place).requests == 4);
    step_town(&place);
    next_frame(client);
    assert_client(PAWL_ABORTED, pawl_connection_next(client, PATIENCE_MS));
    assert_string_equal(state_of(client)->goodbye, "as \033[31mwished");
    assert_string_equal(pawl_client_last_error(), "the server said goodbye: as ?[31mwished");
    AWAIT(server_stats_of(&place).connections == 0);
    pawl_connection_close(client);
    close_town(&place);
}

static void a_bad_hello_is_told_why(fixture *test) {
    town place = {.server_options = {.max_message_bytes = 40}};
    open_plain_town(&place, test);
    const struct {
        message sent;
        const char *reason;
    } cases[] = {
        {hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION, "guess"), "not admitted"},
        {hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION + 1, PASSWORD), "version"},
        {hello_message(PAWL_WIRE_MAGIC, 1, PASSWORD), "and the client version 1"},
        {hello_message(0, PAWL_WIRE_VERSION, PASSWORD), "malformed"},
        {hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION, PASSWORD PASSWORD PASSWORD), "size"},
        {begin_message(PAWL_MESSAGE_HELLO), "malformed"},
        {request_message(MOVE_TYPE, 1, &(Move){0}, sizeof(Move)), "must be a hello"},
        {{"GET / HTTP/1.1\r\n", 16}, "size"}};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        const int raw = raw_connect(&place);
        raw_send(raw, cases[i].sent.bytes, cases[i].sent.size);
        assert_goodbye(raw, cases[i].reason);
    }
    step_town(&place);
    assert_int_equal(place.joined, 0);
    assert_int_equal(server_stats_of(&place).turned_away, 1);
    assert_int_equal(server_stats_of(&place).malformed, PAWL_COUNT(cases) - 1);
    close_town(&place);
}

static void a_malformed_message_closes_its_connection_and_delivers_nothing(fixture *test) {
    town place = {0};
    open_plain_town(&place, test);
    pawl_connection *bystander = enter_town(&place, 0);
    const Move move = {{1, 2}};
    const message bad[] = {request_message(MOVE_TYPE, 2, &move, sizeof move - 1),
                           request_message(MOVE_TYPE, 1, &move, sizeof move),
                           request_message(MOVE_TYPE, 2, &(Move){{NAN, 0}}, sizeof move),
                           request_message(ECHO_TYPE, 2, "endless!", sizeof(Echo)),
                           request_message(ECHO_TYPE + 1, 2, &move, sizeof move),
                           hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION, PASSWORD),
                           begin_message(PAWL_MESSAGE_REQUEST),
                           begin_message(PAWL_MESSAGE_FRAME),
                           {{4, 0, 0, 0}, 4},
                           {{0xff, 0xff, 0xff, 0xff}, 4}};
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        name_variant(test, "message %zu", i);
        const int raw = raw_enter(&place);
        const message before = request_message(MOVE_TYPE, 1, &move, sizeof move);
        const message after = request_message(MOVE_TYPE, 3, &move, sizeof move);
        for (size_t k = 0; k < before.size; k++) {
            raw_send(raw, &before.bytes[k], 1);
        }
        raw_send(raw, bad[i].bytes, bad[i].size);
        raw_send(raw, after.bytes, after.size);
        assert_goodbye(raw, "");
        step_town(&place);
        step_town(&place);
        assert_int_equal(place.moves, i + 1);
        assert_int_equal(place.left, i + 1);
        assert_int_equal(server_stats_of(&place).malformed, i + 1);
    }
    catch_up(&place, bystander);
    pawl_connection_close(bystander);
    close_town(&place);
}

static void connections_and_the_time_to_say_hello_are_limited(fixture *test) {
    town place = {.server_options = {.max_connections = 1, .hello_ms = 250}};
    open_plain_town(&place, test);
    const int hesitant = raw_connect(&place);
    raw_send(hesitant, "\x20\0\0\0\1", 5);
    assert_goodbye(hesitant, "in time");
    assert_int_equal(server_stats_of(&place).timed_out, 1);
    close_town(&place);

    assert_ok(
        pawl_server_start(place.hub, &(pawl_server_options){.max_connections = 1}, &place.server));
    pawl_connection *first = enter_town(&place, 0);
    assert_goodbye(raw_connect(&place), "full");
    pawl_connection_close(first);
    AWAIT(server_stats_of(&place).connections == 0);
    pawl_connection_close(enter_town(&place, 0));
    close_town(&place);
}

/* Fills a limit of three with silent sockets, which then make way for players, oldest first. */
static void crowd_with_silence(fixture *test, pawl_server_options options) {
    town place = {.server_options = options};
    place.server_options.hello_ms = 2 * PATIENCE_MS;
    open_plain_town(&place, test);
    const int silent[] = {raw_connect(&place), raw_connect(&place), raw_connect(&place)};
    pawl_connection *player = enter_town(&place, 0);
    assert_goodbye(silent[0], "newer connections");
    assert_int_equal(server_stats_of(&place).turned_away, 1);
    const message hello = hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION, PASSWORD);
    raw_send(silent[1], hello.bytes, hello.size);
    AWAIT(server_stats_of(&place).admitted == 2);
    step_town(&place);
    next_frame(player);
    close(silent[1]);
    close(silent[2]);
    pawl_connection_close(player);
    close_town(&place);
}

static void silent_sockets_make_way_at_the_limit_on_pending_ones(fixture *test) {
    crowd_with_silence(test, (pawl_server_options){.max_pending = 3});
}

static void silent_sockets_make_way_in_a_full_server(fixture *test) {
    crowd_with_silence(test, (pawl_server_options){.max_connections = 3});
}

static void silent_sockets_make_way_for_their_own_address(fixture *test) {
    crowd_with_silence(
        test, (pawl_server_options){.max_connections_per_address = 3, .limits_loopback = true});
}

static int connect_from_second_address(const town *place) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    const int raw = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(raw, (const struct sockaddr *)&address, sizeof address), 0);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(pawl_server_port(place->server));
    assert_int_equal(connect(raw, (const struct sockaddr *)&address, sizeof address), 0);
    return raw;
}

static void an_address_has_only_so_many_connections(fixture *test) {
    town place = {.server_options = {.max_connections_per_address = 1}};
    open_plain_town(&place, test);
    int first = raw_enter(&place);
    close(raw_enter(&place)); /* loopback is exempt */
    close(first);
    close_town(&place);

    place.server_options.limits_loopback = true;
    place.server_options.hello_ms = 2 * PATIENCE_MS;
    assert_ok(pawl_server_start(place.hub, &place.server_options, &place.server));
    const int other = connect_from_second_address(&place);
    first = raw_enter(&place);
    assert_goodbye(raw_connect(&place), "from this address");
    assert_int_equal(server_stats_of(&place).turned_away, 1);
    close(first);
    AWAIT(server_stats_of(&place).connections == 1);
    close(raw_enter(&place));
    close(other);
    close_town(&place);
}

/* No tick runs meanwhile, so the connection has nothing to answer but heartbeats. */
static void a_frozen_client_leaves_and_a_quiet_one_stays(fixture *test) {
    town place = {.server_options = {.stall_ms = 1500}};
    open_plain_town(&place, test);
    pawl_connection *quiet = enter_town(&place, 0);
    step_town(&place);
    next_frame(quiet);
    const int frozen = raw_enter(&place);
    for (uint32_t rounds = 0; server_stats_of(&place).timed_out == 0; rounds++) {
        be_patient(rounds);
        assert_client(PAWL_TIMEOUT, pawl_connection_next(quiet, 0));
    }
    assert_goodbye(frozen, "heartbeat");
    assert_non_null(pawl_mirror_update(pawl_connection_mirror(quiet), 0));
    step_town(&place);
    next_frame(quiet);
    assert_true(place.joined == 2 && place.left == 1);
    pawl_connection_close(quiet);
    close_town(&place);
}

static void a_client_that_never_reads_is_closed(fixture *test) {
    town place = {.server_options = {.send_buffer_bytes = 1, .stall_ms = 50}, .stirs = true};
    open_plain_town(&place, test);
    pawl_connection *stalled = enter_town(&place, 1);
    for (uint32_t rounds = 0; place.left == 0; rounds++) {
        be_patient(rounds);
        step_town(&place);
    }
    assert_int_equal(server_stats_of(&place).timed_out, 1);
    pawl_connection_close(stalled);
    close_town(&place);
}

/* The server is not reading it, so only writes can find that it has gone. The second gets EPIPE. */
static void writing_to_a_vanished_client_raises_no_signal(fixture *test) {
    town place = {.server_options = {.read_bytes_per_second = 1}};
    open_plain_town(&place, test);
    const int raw = raw_enter(&place);
    uint8_t welcome[4096];
    assert_true(TEMP_FAILURE_RETRY(recv(raw, welcome, sizeof welcome, 0)) > 0);
    close(raw);
    for (uint32_t rounds = 0; place.left == 0; rounds++) {
        be_patient(rounds);
        step_town(&place);
    }
    assert_int_equal(server_stats_of(&place).timed_out, 0);
    close_town(&place);
}

static void bad_options_are_refused(fixture *test) {
    town place = {0};
    open_plain_town(&place, test);
    pawl_server *second = NULL;
    const pawl_server_options taken = {.port = pawl_server_port(place.server)};
    assert_status(PAWL_IO, pawl_server_start(place.hub, &taken, &second));
    assert_error_mentions("127.0.0.1");
    assert_status(PAWL_INVALID, pawl_server_start(NULL, NULL, &second));
    assert_status(PAWL_INVALID,
                  pawl_server_start(place.hub, &(pawl_server_options){.address = "here"}, &second));
    assert_status(
        PAWL_INVALID,
        pawl_server_start(place.hub, &(pawl_server_options){.max_message_bytes = 1}, &second));
    assert_error_mentions("max_message_bytes");
    assert_status(PAWL_INVALID,
                  pawl_server_start(
                      place.hub, &(pawl_server_options){.send_buffer_bytes = 1U << 31}, &second));
    assert_error_mentions("send_buffer_bytes");
    assert_null(second);

    pawl_connection *client = NULL;
    const pawl_connection_options small = {.port = taken.port, .max_message_bytes = 8};
    assert_client(PAWL_INVALID, pawl_connection_open(&(pawl_connection_options){0}, &client));
    assert_client(PAWL_OK, pawl_connection_open(&small, &client));
    assert_client(PAWL_CORRUPT, pawl_connection_next(client, PATIENCE_MS));
    pawl_connection_close(client);
    close_town(&place);
}

/* ---- Clients that are behind ---- */

/* Steps until the client's socket is full, so that its next frames wait in the hub. */
static void fill_socket(const town *place) {
    for (uint32_t rounds = 0, still = 0; still < 20; rounds++) {
        const uint64_t taken = server_stats_of(place).bytes_taken;
        step_town(place);
        assert_ok(pawl_db_flush(place->test->db));
        be_patient(rounds);
        still = server_stats_of(place).bytes_taken == taken ? still + 1 : 0;
    }
}

/* Returns a client that reads nothing, and whose one request has been handled. */
static pawl_connection *ask_from_behind(town *place, fixture *test) {
    place->server_options.send_buffer_bytes = 1;
    place->stirs = true;
    open_plain_town(place, test);
    pawl_connection *client = enter_town(place, 1);
    step_town(place);
    next_frame(client);
    fill_socket(place);
    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"late"}, NULL));
    AWAIT(town_hub_stats(place).requests == 1);
    const pawl_loop one_tick = {
        .until_ticks = stats_of(test).ticks + 1, .delta_ns = 1000, .flat_out = true};
    assert_ok(pawl_runtime_run(test->runtime, &one_tick));
    return client;
}

static void *stop_server(void *place) {
    close_town(place);
    return NULL;
}

static void a_stop_delivers_the_last_replies(fixture *test) {
    town place = {.server_options = {.stop_ms = 2 * PATIENCE_MS}};
    pawl_connection *client = ask_from_behind(&place, test);
    const int64_t begun_ns = pawl_wall_ns();
    pthread_t stopper;
    assert_int_equal(pthread_create(&stopper, NULL, stop_server, &place), 0);
    usleep(50000);
    catch_up(&place, client);
    assert_int_equal(state_of(client)->resyncs, 0);
    assert_string_equal(pawl_mirror_reply(pawl_connection_mirror(client), 0)->bytes, "late");
    assert_client(PAWL_ABORTED, pawl_connection_next(client, PATIENCE_MS));
    assert_string_equal(state_of(client)->goodbye, "the server is stopping");
    pawl_connection_close(client);
    assert_int_equal(pthread_join(stopper, NULL), 0);
    assert_true(pawl_wall_ns() - begun_ns < PATIENCE_MS * INT64_C(1000000));
}

/* A heartbeat to a server that has closed would draw a reset, and lose what its kernel still holds.
 */
static void a_client_that_lags_past_a_stop_gets_what_was_sent(fixture *test) {
    town place = {.server_options = {.stop_ms = 1000}, .sends_early = true};
    open_plain_town(&place, test);
    pawl_connection *client = enter_town(&place, 1);
    for (int tick = 0; tick < 400; tick++) {
        step_town(&place);
    }
    close_town(&place);
    usleep(300000);
    catch_up(&place, client);
    assert_client(PAWL_ABORTED, pawl_connection_next(client, PATIENCE_MS));
    pawl_connection_close(client);
}

static void a_stop_waits_only_so_long(fixture *test) {
    town place = {.server_options = {.stop_ms = 200, .stall_ms = 2 * PATIENCE_MS}};
    pawl_connection *client = ask_from_behind(&place, test);
    const int64_t begun_ns = pawl_wall_ns();
    close_town(&place);
    assert_in_range((pawl_wall_ns() - begun_ns) / 1000000, 150, PATIENCE_MS);
    step_town(&place);
    assert_int_equal(place.left, 1);
    pawl_connection_close(client);
}

static void a_resync_brings_the_replies_of_dropped_frames(fixture *test) {
    town place = {.queue_bytes = 64};
    pawl_connection *client = ask_from_behind(&place, test);
    const pawl_mirror *mirror = pawl_connection_mirror(client);
    for (uint32_t rounds = 0; state_of(client)->settled == 0; rounds++) {
        be_patient(rounds);
        step_town(&place);
        const pawl_status status = pawl_connection_next(client, 1);
        assert_true(status == PAWL_OK || status == PAWL_TIMEOUT);
    }
    assert_true(state_of(client)->is_resync);
    assert_string_equal(pawl_mirror_reply(mirror, 0)->bytes, "late");
    assert_null(pawl_mirror_reply(mirror, 1));
    pawl_connection_close(client);
    close_town(&place);
}

/* ---- A crowd ---- */

enum { BOTS = 1000, CROWD_TICKS = 6, FLOOD_REQUESTS = 2000 };

static void flood(pawl_connection *flooder) {
    for (size_t i = 0; i < FLOOD_REQUESTS; i++) {
        const pawl_status status = PAWL_SEND(flooder, Echo, &(Echo){"flood"}, NULL);
        assert_true(status == PAWL_OK || status == PAWL_LIMIT);
    }
}

static void play_a_round(town *place, pawl_connection **bots, pawl_connection *flooder) {
    flood(flooder);
    const uint64_t moves = place->moves;
    for (size_t i = 0; i < BOTS; i++) {
        const float x = (float)dice_below(&place->test->random, MAP_SIDE);
        assert_client(PAWL_OK,
                      PAWL_SEND(bots[i], Move, &((Move){{x, (float)(i % MAP_SIDE)}}), NULL));
    }
    for (uint32_t rounds = 0; place->moves < moves + BOTS; rounds++) {
        be_patient(rounds);
        step_town(place);
        for (size_t i = 0; i < BOTS; i++) {
            next_frame(bots[i]);
            assert_int_equal(state_of(bots[i])->resyncs, 0);
            assert_null(pawl_mirror_reply(pawl_connection_mirror(bots[i]), 0));
        }
    }
}

static void a_thousand_bots_play_while_one_floods_and_one_stalls(fixture *test) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    town place = {
        .server_options = {.send_buffer_bytes = 1, .hello_ms = PATIENCE_MS, .stall_ms = UINT32_MAX},
        .joins_per_tick = BOTS + 2,
        .queue_bytes = 2048};
    open_plain_town(&place, test);
    pawl_connection *stalled = enter_town(&place, 1);
    pawl_connection *flooder = enter_town(&place, 0);
    pawl_connection *bots[BOTS];
    for (size_t i = 0; i < BOTS; i++) {
        bots[i] = connect_to(pawl_server_port(place.server), 0);
    }
    AWAIT(server_stats_of(&place).admitted == BOTS + 2);
    step_town(&place);
    next_frame(flooder);
    for (size_t i = 0; i < BOTS; i++) {
        next_frame(bots[i]);
    }
    /* Until a tick builds no frame for the one that stalls. */
    uint64_t rounds = 0;
    for (;
         rounds < CROWD_TICKS || town_hub_stats(&place).frames == stats_of(test).ticks * (BOTS + 2);
         rounds++) {
        assert_true(rounds < 1000);
        play_a_round(&place, bots, flooder);
        catch_up(&place, flooder);
    }
    assert_true(town_hub_stats(&place).requests_refused > FLOOD_REQUESTS / 2);
    assert_int_equal(server_stats_of(&place).connections, BOTS + 2);
    for (size_t i = 0; i < BOTS; i++) {
        const pawl_mirror_state *state = state_of(bots[i]);
        const pawl_mirrored *hero =
            pawl_mirror_find(pawl_connection_mirror(bots[i]), "near", state->entity);
        assert_int_equal(state->frames, stats_of(test).ticks);
        assert_int_equal(state->settled, rounds);
        assert_true(PAWL_MIRRORED(hero, Spot)->at[1] == (float)(i % MAP_SIDE));
        pawl_connection_close(bots[i]);
    }
    for (uint32_t waits = 0; state_of(stalled)->resyncs == 0; waits++) {
        be_patient(waits);
        step_town(&place);
        assert_true(pawl_connection_next(stalled, 1) != PAWL_IO);
    }
    pawl_connection_close(stalled);
    pawl_connection_close(flooder);
    close_town(&place);
}

static void held_requests_leave_with_the_next_call(fixture *test) {
    town place = {0};
    open_plain_town(&place, test);
    pawl_connection *client = NULL;
    const pawl_connection_options options = {.port = pawl_server_port(place.server),
                                             .credentials = PASSWORD,
                                             .credential_bytes = strlen(PASSWORD),
                                             .holds_requests = true};
    assert_client(PAWL_OK, pawl_connection_open(&options, &client));
    AWAIT(server_stats_of(&place).admitted == 1);
    step_town(&place);
    next_frame(client);
    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"one"}, NULL));
    const size_t one = pawl_connection_queued_bytes(client);
    assert_client(PAWL_OK, PAWL_SEND(client, Echo, &(Echo){"two"}, NULL));
    assert_true(one > 0 && pawl_connection_queued_bytes(client) == 2 * one);
    assert_client(PAWL_TIMEOUT, pawl_connection_next(client, 0));
    AWAIT(town_hub_stats(&place).requests == 2);
    pawl_connection_close(client);
    close_town(&place);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(held_requests_leave_with_the_next_call),

        TEST_UNOPENED(requests_are_answered_refused_or_acknowledged),
        TEST_UNOPENED(a_bad_hello_is_told_why),
        TEST_UNOPENED(a_malformed_message_closes_its_connection_and_delivers_nothing),
        TEST_UNOPENED(connections_and_the_time_to_say_hello_are_limited),
        TEST_UNOPENED(silent_sockets_make_way_at_the_limit_on_pending_ones),
        TEST_UNOPENED(silent_sockets_make_way_in_a_full_server),
        TEST_UNOPENED(silent_sockets_make_way_for_their_own_address),
        TEST_UNOPENED(an_address_has_only_so_many_connections),
        TEST_UNOPENED(a_frozen_client_leaves_and_a_quiet_one_stays),
        TEST_UNOPENED(a_client_that_never_reads_is_closed),
        TEST_UNOPENED(writing_to_a_vanished_client_raises_no_signal),
        TEST_UNOPENED(bad_options_are_refused),
        TEST_UNOPENED(a_stop_delivers_the_last_replies),
        TEST_UNOPENED(a_stop_waits_only_so_long),
        TEST_UNOPENED(a_client_that_lags_past_a_stop_gets_what_was_sent),
        TEST_UNOPENED(a_resync_brings_the_replies_of_dropped_frames),
        TEST_UNOPENED(a_thousand_bots_play_while_one_floods_and_one_stalls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
