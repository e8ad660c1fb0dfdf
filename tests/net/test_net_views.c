/* Over loopback, a mirror equals a scan, and holds nothing else. */
#include "net/message.h"
#include "net/town.h"
#include "support/crash.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static void check_frame(const chronicle *record, const pawl_connection *client) {
    const pawl_mirror_state *state = state_of(client);
    assert_int_equal(digest_of_mirror(pawl_connection_mirror(client)),
                     recorded_digest(record, state->tick, state->entity));
}

static void mirrors_equal_a_scan_at_every_tick(fixture *test) {
    open_land(test, PLAIN_LAND);
    town place = {.stirs = true, .record = share_memory(test, sizeof(chronicle))};
    open_town(&place, test);
    pawl_connection *clients[RECORDED_HEROES] = {0};
    uint64_t updates[PAWL_LEFT + 1] = {0};
    for (size_t tick = 0, count = 0; tick < 150; tick++) {
        if (tick % 10 == 0 && count < RECORDED_HEROES) {
            clients[count++] = enter_town(&place, 0);
        }
        step_town(&place);
        for (size_t i = 0; i < count; i++) {
            next_frame(clients[i]);
            assert_int_equal(state_of(clients[i])->tick, tick);
            check_frame(place.record, clients[i]);
            const pawl_update *update = NULL;
            const pawl_mirror *mirror = pawl_connection_mirror(clients[i]);
            for (size_t k = 0; (update = pawl_mirror_update(mirror, k)) != NULL; k++) {
                updates[update->kind]++;
            }
        }
    }
    assert_true(updates[PAWL_ENTERED] > 100 && updates[PAWL_CHANGED] > 100 &&
                updates[PAWL_LEFT] > 100);
    close_town(&place);
    for (size_t i = 0; i < RECORDED_HEROES; i++) {
        assert_client(PAWL_ABORTED, pawl_connection_next(clients[i], PATIENCE_MS));
        assert_string_equal(state_of(clients[i])->goodbye, "the server is stopping");
        pawl_connection_close(clients[i]);
    }
}

static void a_slow_client_is_right_before_and_after_each_resync(fixture *test) {
    open_land(test, PLAIN_LAND);
    town place = {.server_options = {.send_buffer_bytes = 1},
                  .queue_bytes = 4096,
                  .stirs = true,
                  .record = share_memory(test, sizeof(chronicle))};
    open_town(&place, test);
    pawl_connection *slow = enter_town(&place, 8192);
    for (uint64_t round = 1; round <= 2; round++) {
        const uint64_t resyncs = state_of(slow)->resyncs;
        /* Until the hub stops building its frames. */
        for (uint64_t frames = UINT64_MAX; frames != town_hub_stats(&place).frames;) {
            frames = town_hub_stats(&place).frames;
            step_town(&place);
            assert_true(place.record->ticks < RECORDED_TICKS);
        }
        for (uint32_t rounds = 0; state_of(slow)->resyncs == resyncs; rounds++) {
            assert_true(rounds < RECORDED_TICKS);
            step_town(&place);
            while (pawl_connection_next(slow, 20) == PAWL_OK) {
                check_frame(place.record, slow);
            }
        }
    }
    assert_true(state_of(slow)->frames < place.record->ticks);
    pawl_connection_close(slow);
    close_town(&place);
}

static void the_bytes_hold_nothing_that_a_view_excludes(fixture *test) {
    open_land(test, PLAIN_LAND);
    town place = {0};
    open_town(&place, test);
    const int raw = raw_enter(&place);
    pawl_connection *other = enter_town(&place, 0);
    step_town(&place);
    next_frame(other);
    /* Nothing is there until both heroes stand in one corner. */
    const Spot corner = {{1.0625F, 2.0625F}};
    const message move = request_message(MOVE_TYPE, 1, &(Spot){{0, 0}}, sizeof(Spot));
    raw_send(raw, move.bytes, move.size);
    assert_client(PAWL_OK, PAWL_SEND(other, Move, &corner, NULL));
    AWAIT(town_hub_stats(&place).requests == 2);
    step_town(&place);

    /* The last is near enough. The second is too far, but in a cell that the view reaches. */
    const Spot spots[] = {{{3.0625F, 4.0625F}}, {{21.5625F, 21.5625F}}, {{5.0625F, 6.0625F}}};
    const Age ages[] = {{0, -0x1122334455667788}, {0, 0x1122334455667799}};
    const int64_t monster_number = 0x5345435245542121;
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(spots); i++) {
        assert_ok(spawn_at(txn, "Monster", place.maps[i == 0], &spots[i], monster_number, NULL));
    }
    assert_ok(pawl_txn_spawn(txn, "Crate", &(pawl_initial)PAWL_INITIAL(Age, ages), 1, 2, NULL));
    commit(txn);
    step_town(&place);
    catch_up(&place, other);
    close_town(&place);

    uint8_t bytes[8192];
    const size_t size = raw_finish(raw, bytes, sizeof bytes);
    const int64_t hero_numbers[] = {HERO_NUMBER, HERO_NUMBER + 1};
    const void *shown[] = {&corner, &spots[2], &ages[1].number, &hero_numbers[0]};
    const void *hidden[] = {&spots[0], &spots[1], &ages[0].number, &hero_numbers[1],
                            &monster_number};
    for (size_t i = 0; i < PAWL_COUNT(shown); i++) {
        assert_non_null(memmem(bytes, size, shown[i], 8));
    }
    for (size_t i = 0; i < PAWL_COUNT(hidden); i++) {
        assert_null(memmem(bytes, size, hidden[i], 8));
    }
    assert_null(memmem(bytes, size, "Place", 5));
    pawl_connection_close(other);
}

/* ---- A server in a process of its own, whose disk the test can stop ---- */

typedef struct doomed {
    chronicle record;
    bool sends_early;
    _Atomic uint16_t port;
    _Atomic uint64_t allowed_ticks;
    atomic_bool disk_is_stopped;
} doomed;

static doomed *shared;

static int write_unless_stopped(const os_table *os, os_writer *writer, const void *data,
                                size_t size, uint64_t offset, size_t *written) {
    while (shared->disk_is_stopped) {
        pause();
    }
    return os_linux.write_synced(os, writer, data, size, offset, written);
}

static void serve_until_killed(fixture *test) {
    town place = {.sends_early = shared->sends_early, .stirs = true, .record = &shared->record};
    open_town(&place, test);
    shared->record.ticks = shared->allowed_ticks = stats_of(test).ticks;
    shared->port = pawl_server_port(place.server);
    AWAIT(server_stats_of(&place).admitted == 1);
    for (;;) {
        AWAIT(shared->record.ticks < shared->allowed_ticks);
        step_town(&place);
    }
}

static void allow_ticks(uint64_t count) {
    shared->allowed_ticks += count;
    AWAIT(shared->record.ticks == shared->allowed_ticks);
}

/* Returns the ticks that the client had seen when the server died, four ticks ahead of its disk. */
static uint64_t play_until_the_crash(fixture *test) {
    shared->port = 0;
    const pid_t child = start_doomed_child(test, serve_until_killed);
    AWAIT(shared->port != 0);
    pawl_connection *client = connect_to(shared->port, 0);
    for (size_t i = 0; i < 20; i++) {
        allow_ticks(1);
        next_frame(client);
        check_frame(&shared->record, client);
    }
    shared->disk_is_stopped = true;
    allow_ticks(4);
    while (state_of(client)->tick + 1 < shared->record.ticks &&
           pawl_connection_next(client, shared->sends_early ? PATIENCE_MS : 50) == PAWL_OK) {
        check_frame(&shared->record, client);
    }
    assert_int_equal(kill(child, SIGKILL), 0);
    await_doomed_child(child);
    shared->disk_is_stopped = false;
    assert_client(PAWL_IO, pawl_connection_next(client, PATIENCE_MS));
    assert_client(PAWL_IO, PAWL_SEND(client, Echo, &(Echo){"hello"}, NULL));
    const uint64_t seen = state_of(client)->tick + 1;
    pawl_connection_close(client);
    return seen;
}

static void nobody_sees_what_a_crash_takes_back(fixture *test) {
    static os_table stoppable;
    stoppable = os_linux;
    stoppable.write_synced = write_unless_stopped;
    test->os = &stoppable;
    shared = share_memory(test, sizeof *shared);
    declare_land(test, PLAIN_LAND);
    /* The last life shows that the others could have failed. */
    for (size_t life = 0; life < 3; life++) {
        shared->sends_early = life == 2;
        const uint64_t seen = play_until_the_crash(test);
        open_db(test);
        const uint64_t survived = recovery_of(test).ticks_fenced;
        assert_true(survived < shared->record.ticks);
        assert_int_equal(seen > survived, shared->sends_early);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(mirrors_equal_a_scan_at_every_tick),
        TEST_UNOPENED(a_slow_client_is_right_before_and_after_each_resync),
        TEST_UNOPENED(the_bytes_hold_nothing_that_a_view_excludes),
        TEST_UNOPENED(nobody_sees_what_a_crash_takes_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
