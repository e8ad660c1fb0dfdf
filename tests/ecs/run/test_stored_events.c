/* Events that wait for a consumer across restarts, and those that are set aside. */
#include "support/crash.h"
#include "support/ticks.h"

#include <string.h>

enum { MAX_EVENTS = 32 };

/* A sender emits each tick's number. A receiver that runs before it gets that a tick later. */
typedef struct post {
    pawl_queue *queue;
    uint64_t poison; /* the receiver fails on this event, unless it is 0 */
    uint64_t received[MAX_EVENTS];
    size_t count;
    const char *awaited; /* notices with these words are counted */
    uint32_t notices;
} post;

static const pawl_queue_options letters = PAWL_QUEUE("letters", uint64_t, 0);

static pawl_status send_tick(pawl_context *context) {
    const post *office = context->user;
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, office->queue, uint64_t, &writer));
    PAWL_PUSH(writer, uint64_t, &context->tick);
    return PAWL_OK;
}

static pawl_status receive(pawl_context *context) {
    post *office = context->user;
    uint64_t *events = office->received + office->count;
    size_t count = 0;
    PAWL_TRY(
        PAWL_DRAIN(context, office->queue, uint64_t, events, MAX_EVENTS - office->count, &count));
    for (size_t i = 0; i < count; i++) {
        if (office->poison != 0 && events[i] == office->poison) {
            return always_fail(context);
        }
    }
    office->count += count;
    return PAWL_OK;
}

static void count_notice(void *user, pawl_severity severity, const char *message) {
    post *office = user;
    office->notices += severity == PAWL_WARNING && strstr(message, office->awaited) != NULL;
}

static post *open_post(fixture *test, const char *awaited) {
    post *office = share_memory(test, sizeof *office);
    office->awaited = awaited;
    test->options.on_log = count_notice;
    test->options.user = office;
    open_db(test);
    return office;
}

static void start_post(fixture *test, pawl_queue_options queue, pawl_runtime_options options) {
    post *office = test->shared;
    options.tracks = "in, out";
    start_runtime(test, options);
    office->queue = add_queue(test, queue);
    add_system(test, (pawl_system){"receiver", office, receive, .consumes = "letters"});
    add_system(test,
               (pawl_system){"sender", office, send_tick, .emits = "letters", .track = "out"});
}

static void run_three_ticks(fixture *test) {
    start_post(test, letters, (pawl_runtime_options){.wait_for_fence = true});
    step(test, 3, 1);
}

static void assert_received_all(const post *office, size_t count) {
    assert_int_equal(office->count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(office->received[i], i);
    }
}

static void events_survive_a_new_runtime_a_close_and_a_crash(fixture *test) {
    const post *office = open_post(test, "events");
    run_three_ticks(test);
    run_three_ticks(test);
    reopen_db(test);
    run_three_ticks(test);
    crash_after(test, run_three_ticks);
    open_db(test);
    run_three_ticks(test);
    assert_received_all(office, 14);
    assert_int_equal(office->notices, 0);
}

static void a_transient_queue_starts_empty(fixture *test) {
    const post *office = open_post(test, "events");
    for (int life = 0; life < 2; life++) {
        start_post(test, (pawl_queue_options)PAWL_TRANSIENT_QUEUE("letters", uint64_t, 0),
                   (pawl_runtime_options){0});
        step(test, 2, 1);
        reopen_db(test);
    }
    assert_int_equal(office->count, 2);
    assert_int_equal(office->received[1], 2);
    assert_int_equal(office->notices, 0);
}

static void events_of_another_size_or_a_lost_queue_are_reported_and_kept(fixture *test) {
    const post *office = open_post(test, "not delivered");
    run_three_ticks(test);
    const pawl_queue_options others[] = {PAWL_QUEUE("letters", uint32_t, 0),
                                         PAWL_QUEUE("parcels", uint64_t, 0),
                                         PAWL_TRANSIENT_QUEUE("letters", uint64_t, 0)};
    for (size_t i = 0; i < PAWL_COUNT(others); i++) {
        reopen_db(test);
        start_runtime(test, (pawl_runtime_options){0});
        add_queue(test, others[i]);
        assert_ok(pawl_runtime_build(test->runtime));
        assert_int_equal(runtime_stats_of(test).events_unclaimed, 1);
        assert_int_equal(office->notices, i + 1);
    }
    reopen_db(test);
    run_three_ticks(test);
    assert_received_all(office, 5);
}

static void a_smaller_capacity_loses_no_stored_event(fixture *test) {
    post *office = open_post(test, "events");
    start_runtime(test, (pawl_runtime_options){0});
    office->queue = add_queue(test, letters);
    add_system(test, (pawl_system){"receiver", office, do_nothing, .consumes = "letters"});
    add_system(test, (pawl_system){"sender", office, send_tick, .emits = "letters"});
    step(test, 5, 1);
    reopen_db(test);
    start_post(test, (pawl_queue_options)PAWL_QUEUE("letters", uint64_t, 2),
               (pawl_runtime_options){0});
    step(test, 1, 1);
    assert_received_all(office, 5);
    step(test, 1, 1);
    assert_received_all(office, 6);
    assert_int_equal(runtime_stats_of(test).events_overflowed, 0);
}

static void the_loop_outlives_a_consumer_and_sets_its_events_aside(fixture *test) {
    post *office = open_post(test, "set aside");
    office->poison = 1;
    start_post(test, letters, (pawl_runtime_options){0});
    assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = 7, .flat_out = true}));
    assert_int_equal(runtime_stats_of(test).system_failures, 3);
    assert_int_equal(runtime_stats_of(test).events_set_aside, 3);
    assert_int_equal(office->notices, 1);
    const uint64_t expected[] = {0, 4, 5};
    assert_int_equal(office->count, PAWL_COUNT(expected));
    assert_memory_equal(office->received, expected, sizeof expected);
}

static void failures_are_counted_across_restarts(fixture *test) {
    post *office = open_post(test, "set aside");
    office->poison = 1;
    const pawl_loop loop = {.until_ticks = 7, .flat_out = true};
    for (int life = 0; life < 4; life++) {
        assert_int_equal(office->notices, life == 3);
        start_post(test, letters, (pawl_runtime_options){.strict = life < 3});
        assert_int_equal(pawl_runtime_run(test->runtime, &loop),
                         life < 3 ? PAWL_SYSTEM_FAILED : PAWL_OK);
        reopen_db(test);
    }
    assert_int_equal(office->received[office->count - 1], 5);
}

static void a_success_clears_the_failures(fixture *test) {
    post *office = open_post(test, "set aside");
    start_post(test, letters, (pawl_runtime_options){0});
    step(test, 2, 1);
    for (int round = 0; round < 3; round++) {
        office->poison = office->count;
        assert_step_fails(test, "receiver", "out of luck");
        assert_step_fails(test, "receiver", "out of luck");
        office->poison = 0;
        step(test, 1, 1);
    }
    assert_received_all(office, 10);
    assert_int_equal(runtime_stats_of(test).events_set_aside, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(events_survive_a_new_runtime_a_close_and_a_crash),
        TEST_UNOPENED(a_transient_queue_starts_empty),
        TEST_UNOPENED(events_of_another_size_or_a_lost_queue_are_reported_and_kept),
        TEST_UNOPENED(a_smaller_capacity_loses_no_stored_event),
        TEST_UNOPENED(the_loop_outlives_a_consumer_and_sets_its_events_aside),
        TEST_UNOPENED(failures_are_counted_across_restarts),
        TEST_UNOPENED(a_success_clears_the_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
