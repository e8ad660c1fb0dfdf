/* Event queues, none of which needs a database. */
#include "support/ticks.h"

enum { CHUNKS = 20, PER_CHUNK = 3, PER_TICK = CHUNKS * PER_CHUNK, MAX_EVENTS = 4 * PER_TICK };

typedef struct listener {
    pawl_queue *queue;
    uint64_t events[MAX_EVENTS];
    size_t count;
    bool fails;
} listener;

/* Numbers its events in the order in which they must arrive. */
static pawl_status count_aloud(pawl_context *context) {
    const listener *to = context->user;
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, to->queue, uint64_t, &writer));
    for (uint64_t i = 0; i < PER_CHUNK; i++) {
        const uint64_t event = (context->tick * CHUNKS + context->chunk) * PER_CHUNK + i;
        PAWL_PUSH(writer, uint64_t, &event);
    }
    sched_yield();
    return to->fails && context->chunk == 5 ? always_fail(context) : PAWL_OK;
}

static pawl_status take_events(pawl_context *context) {
    listener *self = context->user;
    PAWL_TRY(PAWL_DRAIN(context, self->queue, uint64_t, self->events, MAX_EVENTS, &self->count));
    return self->fails ? always_fail(context) : PAWL_OK;
}

static listener start_counting(fixture *test, uint32_t workers, uint32_t capacity) {
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    return (listener){
        .queue = add_queue(test, (pawl_queue_options)PAWL_QUEUE("numbers", uint64_t, capacity))};
}

static void add_speaker(fixture *test, const char *name, listener *speaker) {
    add_system(test,
               (pawl_system){name, speaker, count_aloud, .chunks = CHUNKS, .emits = "numbers"});
}

static void add_listener(fixture *test, const char *name, listener *self, uint32_t divisor) {
    add_system(test, (pawl_system){name, self, take_events, .consumes = "numbers", .dag = name,
                                   .divisor = divisor});
}

static void assert_heard(const listener *self, size_t first, size_t count) {
    assert_int_equal(self->count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(self->events[i], first + i);
    }
}

static void each_consumer_gets_every_event_once_and_in_order(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        listener speaker = start_counting(test, workers, 0);
        listener early = speaker;
        listener prompt = speaker;
        listener slow = speaker;
        add_listener(test, "early", &early, 1);
        add_speaker(test, "speaker", &speaker);
        add_listener(test, "prompt", &prompt, 1);
        add_listener(test, "slow", &slow, 3);
        step(test, 4, 1);
        assert_heard(&early, (size_t)2 * PER_TICK, PER_TICK);
        assert_heard(&prompt, (size_t)3 * PER_TICK, PER_TICK);
        assert_heard(&slow, PER_TICK, (size_t)3 * PER_TICK);
    }
}

static void a_queue_that_drops_keeps_the_last_events_and_counts_the_rest(fixture *test) {
    enum { CAPACITY = PER_TICK + 7 };
    pawl_queue_options numbers = PAWL_QUEUE("numbers", uint64_t, CAPACITY);
    numbers.drops_oldest = true;
    FOR_EACH_WORKER_COUNT (workers) {
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        listener both = {.queue = add_queue(test, numbers)};
        add_speaker(test, "first", &both);
        add_speaker(test, "second", &both);
        add_listener(test, "listener", &both, 1);
        step(test, 2, 1);
        assert_int_equal(both.count, CAPACITY);
        for (size_t i = 0; i < CAPACITY; i++) {
            assert_int_equal(both.events[i], PER_TICK + (i + PER_TICK - 7) % PER_TICK);
        }
        assert_int_equal(runtime_stats_of(test).events_overflowed, 2 * (PER_TICK - 7));
    }
}

static void a_failed_producer_sends_nothing_and_a_failed_consumer_hears_again(fixture *test) {
    listener speaker = start_counting(test, 2, 0);
    listener hearer = speaker;
    add_speaker(test, "speaker", &speaker);
    add_listener(test, "hearer", &hearer, 1);
    speaker.fails = true;
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_heard(&hearer, 0, 0);
    speaker.fails = false;
    hearer.fails = true;
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    hearer.fails = false;
    step(test, 1, 1);
    assert_heard(&hearer, PER_TICK, (size_t)2 * PER_TICK);
}

static pawl_status drain_clumsily(pawl_context *context, uint32_t *chunks) {
    listener *self = context->user;
    pawl_writer *writer = NULL;
    uint32_t narrow = 0;
    size_t count = 0;
    EXPECT(PAWL_WRITER(context, self->queue, uint64_t, &writer) == PAWL_DENIED);
    EXPECT(PAWL_DRAIN(context, self->queue, uint32_t, &narrow, 1, &count) == PAWL_INVALID);
    EXPECT(PAWL_DRAIN(context, self->queue, uint64_t, self->events, 1, &count) == PAWL_LIMIT);
    EXPECT(count == PER_TICK);
    PAWL_TRY(PAWL_DRAIN(context, NULL, uint32_t, &narrow, 1, &count));
    PAWL_TRY(PAWL_WRITER(context, NULL, uint32_t, &writer));
    PAWL_PUSH(writer, uint32_t, &narrow);
    EXPECT(count == 0 && writer == NULL);
    *chunks = 1;
    return take_events(context);
}

static pawl_status drain_from_a_chunk(pawl_context *context) {
    const listener *self = context->user;
    uint64_t event = 0;
    size_t count = 0;
    EXPECT(PAWL_DRAIN(context, self->queue, uint64_t, &event, 1, &count) == PAWL_MISUSE);
    return PAWL_OK;
}

static void a_refused_drain_takes_nothing(fixture *test) {
    listener both = start_counting(test, 2, 0);
    add_speaker(test, "speaker", &both);
    add_system(test, (pawl_system){"clumsy", &both, drain_from_a_chunk, .prepare = drain_clumsily,
                                   .consumes = "numbers"});
    step(test, 2, 1);
    assert_heard(&both, PER_TICK, PER_TICK);
}

static pawl_status push_one_byte(pawl_context *context) {
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, context->user, uint64_t, &writer));
    pawl_writer_push(writer, "", 1);
    return PAWL_OK;
}

static void an_event_of_the_wrong_size_fails_its_system(fixture *test) {
    pawl_queue *queue = start_counting(test, 1, 0).queue;
    add_system(test, (pawl_system){"terse", queue, push_one_byte, .emits = "numbers"});
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_error_mentions("8 bytes");
}

static void a_faulty_or_late_queue_is_refused(fixture *test) {
    pawl_queue_options options = {.name = "hits", .type = "Hit"};
    pawl_queue *queue = NULL;
    start_runtime(test, (pawl_runtime_options){0});
    assert_status(PAWL_INVALID, pawl_runtime_add_queue(test->runtime, &options, &queue));
    options.event_size = 4;
    assert_ok(pawl_runtime_add_queue(test->runtime, &options, &queue));
    assert_status(PAWL_INVALID, pawl_runtime_add_queue(test->runtime, &options, &queue));
    assert_error_mentions("added twice");
    step(test, 1, 1);
    options.name = "misses";
    assert_status(PAWL_MISUSE, pawl_runtime_add_queue(test->runtime, &options, &queue));
    assert_null(queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(each_consumer_gets_every_event_once_and_in_order),
        TEST_UNOPENED(a_queue_that_drops_keeps_the_last_events_and_counts_the_rest),
        TEST_UNOPENED(a_failed_producer_sends_nothing_and_a_failed_consumer_hears_again),
        TEST_UNOPENED(a_refused_drain_takes_nothing),
        TEST_UNOPENED(an_event_of_the_wrong_size_fails_its_system),
        TEST(a_faulty_or_late_queue_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
