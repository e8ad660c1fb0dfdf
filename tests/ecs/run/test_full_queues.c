/* Queues that grow, fill up or drop; borrowed events; and savepoints over events and commands. */
#include "support/crash.h"
#include "support/ticks.h"

#include <string.h>

enum { CHUNKS = 4 };

/* A consumer. Events are numbered from 0 without gaps, unless some are dropped. */
typedef struct reader {
    uint64_t next;
    uint64_t missed;
    bool is_asleep;
    const uint64_t *borrowed;
    size_t count;
} reader;

/* Shared between the lives of a world. */
typedef struct exchange {
    fixture *test;
    pawl_queue *queue;
    uint64_t per_chunk;
    reader quick, slow;
    bool is_transient;
    bool is_doomed;
    uint32_t warnings;
    pawl_entity victims[CHUNKS];
    pawl_savepoint stale;
} exchange;

static exchange *post;

static pawl_status emit_range(pawl_context *context, uint64_t first, uint64_t count) {
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, post->queue, uint64_t, &writer));
    for (uint64_t event = first; event < first + count; event++) {
        PAWL_PUSH(writer, uint64_t, &event);
    }
    return PAWL_OK;
}

static pawl_status emit(pawl_context *context) {
    return emit_range(context, (context->tick * CHUNKS + context->chunk) * post->per_chunk,
                      post->per_chunk);
}

static pawl_status borrow(pawl_context *context) {
    reader *self = context->user;
    PAWL_TRY(PAWL_BORROW(context, post->queue, uint64_t, &self->borrowed, &self->count));
    EXPECT((self->borrowed == NULL) == (self->count == 0));
    for (size_t i = 0; i < self->count; i++) {
        EXPECT(self->borrowed[i] >= self->next);
        self->missed += self->borrowed[i] - self->next;
        self->next = self->borrowed[i] + 1;
    }
    return PAWL_OK;
}

static bool is_awake(pawl_context *context) {
    return !((const reader *)context->user)->is_asleep;
}

static void count_warning(void *user, pawl_severity severity, const char *message) {
    (void)user;
    post->warnings += severity == PAWL_WARNING && strstr(message, "consumer \"slow\"") != NULL;
}

static void new_world(fixture *test, uint64_t per_chunk) {
    post = test->shared != NULL ? test->shared : share_memory(test, sizeof *post);
    *post = (exchange){.test = test, .per_chunk = per_chunk};
    erase_db(test);
    test->options.on_log = count_warning;
    open_db(test);
}

static void open_queue(fixture *test, uint32_t workers, pawl_queue_options options) {
    name_variant(test, "%u workers", workers);
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    options.name = "numbers";
    options.type = "uint64_t";
    options.event_size = sizeof(uint64_t);
    post->queue = add_queue(test, options);
}

static void add_three(fixture *test) {
    add_system(test, (pawl_system){"emit", NULL, emit, CHUNKS, .emits = "numbers"});
    add_system(test, (pawl_system){"quick", &post->quick, borrow, .consumes = "numbers"});
    add_system(test, (pawl_system){"slow", &post->slow, borrow, .consumes = "numbers",
                                   .after = "emit", .should_run = is_awake});
}

static void a_queue_grows_for_a_consumer_that_sleeps(fixture *test) {
    enum { PER_CHUNK = WORKLOAD(5000, 10) };
    FOR_EACH_WORKER_COUNT (workers) {
        new_world(test, PER_CHUNK);
        open_queue(test, workers, (pawl_queue_options){0});
        add_three(test);
        post->slow.is_asleep = true;
        step(test, 9, 1);
        post->slow.is_asleep = false;
        step(test, 1, 1);
        assert_int_equal(post->slow.count, 10 * CHUNKS * PER_CHUNK);
        assert_int_equal(post->quick.next, post->slow.count);
        assert_true(post->slow.missed == 0 && post->quick.missed == 0);
    }
}

static void a_full_queue_fails_the_emitter_until_the_consumer_catches_up(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        new_world(test, 1);
        open_queue(test, workers, (pawl_queue_options){.capacity = 2 * CHUNKS});
        add_three(test);
        post->slow.is_asleep = true;
        step(test, 2, 1);
        assert_step_fails(test, "emit", "consumer \"slow\"");
        post->slow.is_asleep = false;
        assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){4, .flat_out = true}));
        assert_int_equal(row_of(test, "emit").status, PAWL_LIMIT);
        assert_true(post->slow.count == (size_t)2 * CHUNKS && post->warnings == 1);
        step(test, 1, 1);
        assert_true(post->slow.count == CHUNKS && post->quick.next == (uint64_t)5 * CHUNKS);
        assert_int_equal(runtime_stats_of(test).events_overflowed, 0);
    }
}

static pawl_status emit_and_reread(pawl_context *context) {
    const reader *self = context->user;
    PAWL_TRY(borrow(context));
    PAWL_TRY(emit_range(context, self->next, post->per_chunk));
    EXPECT(self->count == 0 || self->borrowed[self->count - 1] == self->next - 1);
    return PAWL_OK;
}

static void what_an_emitter_takes_makes_room_for_what_it_emits(fixture *test) {
    new_world(test, 100);
    open_queue(test, 1, (pawl_queue_options){.capacity = 100});
    add_system(test, (pawl_system){"slow", &post->slow, emit_and_reread, .emits = "numbers",
                                   .consumes = "numbers"});
    step(test, 5, 1);
    assert_true(post->slow.next == 400 && post->slow.missed == 0);
    post->per_chunk++;
    assert_step_fails(test, "slow", "at most 100");
}

static void drop_for_three_ticks(fixture *test) {
    open_queue(test, 2, (pawl_queue_options){.capacity = CHUNKS + 2, .drops_oldest = true});
    add_three(test);
    step(test, 3, 1);
    assert_ok(pawl_db_flush(test->db));
}

static void dropping_costs_only_the_slow_consumer_across_restarts(fixture *test) {
    new_world(test, 1);
    post->slow.is_asleep = true;
    drop_for_three_ticks(test);
    assert_int_equal(runtime_stats_of(test).events_overflowed, 2 * CHUNKS - 2);
    crash_after(test, drop_for_three_ticks);
    open_db(test);
    post->slow.is_asleep = false;
    drop_for_three_ticks(test);
    assert_true(post->quick.next == (uint64_t)9 * CHUNKS && post->quick.missed == 0);
    assert_int_equal(post->slow.next, 9 * CHUNKS);
    assert_int_equal(post->slow.missed, 6 * CHUNKS - 2);
    assert_int_equal(stats_of(test).events_overflowed, CHUNKS);
}

static pawl_status borrow_for_chunks(pawl_context *context, uint32_t *chunks) {
    PAWL_TRY(borrow(context));
    *chunks = (uint32_t)post->slow.count;
    return PAWL_OK;
}

static pawl_status use_borrowed(pawl_context *context) {
    const reader *self = context->user;
    const uint64_t *events = NULL;
    EXPECT(PAWL_BORROW(context, post->queue, uint64_t, &events, &(size_t){0}) == PAWL_MISUSE);
    EXPECT(self->borrowed[context->chunk] == self->next - self->count + context->chunk);
    return PAWL_OK;
}

static pawl_status die_if_doomed(pawl_context *context) {
    if (post->is_doomed && context->tick == 2) {
        PAWL_TRY(pawl_db_flush(post->test->db));
        crash_now();
    }
    return PAWL_OK;
}

static void borrow_for_three_ticks(fixture *test) {
    open_queue(test, 8, (pawl_queue_options){.transient = post->is_transient});
    add_system(test, (pawl_system){"emit", NULL, emit, CHUNKS, .emits = "numbers"});
    add_system(test, (pawl_system){"die", .run = die_if_doomed});
    add_system(test, (pawl_system){"slow", &post->slow, use_borrowed, .prepare = borrow_for_chunks,
                                   .consumes = "numbers", .writes = "Mana"});
    step(test, 3, 1);
}

static void events_borrowed_in_prepare_last_for_the_chunks_also_in_a_finish(fixture *test) {
    for (int is_transient = 0; is_transient < 2; is_transient++) {
        new_world(test, 3);
        post->is_transient = is_transient;
        post->is_doomed = true;
        crash_after(test, borrow_for_three_ticks);
        post->is_doomed = false;
        open_db(test);
        borrow_for_three_ticks(test);
        assert_true(post->slow.next == (uint64_t)6 * CHUNKS * 3 && post->slow.missed == 0);
    }
}

/* Does everything twice, and takes the first time back. */
static pawl_status think_twice(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_commands *commands = pawl_context_commands(context);
    const Name name = {{(char)('a' + context->chunk)}};
    const pawl_entity victim = post->victims[context->chunk];
    pawl_savepoint point;
    PAWL_TRY(emit_range(context, (uint64_t)2 * context->chunk, 1));
    EXPECT(pawl_commands_spawn(commands, "Alarm", NULL, 0).id != 0);
    PAWL_TRY(pawl_txn_savepoint(txn, &point));
    PAWL_TRY(emit_range(context, 1000, 3));
    const pawl_entity undone = PAWL_QUEUE_SPAWN(commands, "Player", PAWL_INITIAL(Name, &name));
    EXPECT(undone.id != 0 &&
           PAWL_QUEUE_SPAWN(commands, "Player", PAWL_INITIAL(Name, &name)).id == 0);
    EXPECT(pawl_commands_destroy(commands, victim));
    PAWL_TRY(pawl_txn_rollback_to(txn, point));
    EXPECT(pawl_commands_pending(commands) == 1);
    EXPECT(PAWL_QUEUE_SPAWN(commands, "Item", PAWL_INITIAL(Owner, &(Owner){undone})).id == 0);
    EXPECT(PAWL_QUEUE_SPAWN(commands, "Player", PAWL_INITIAL(Name, &name)).id > undone.id);
    return emit_range(context, (uint64_t)2 * context->chunk + 1, 1);
}

static void a_savepoint_covers_commands_keys_and_emitted_events(fixture *test) {
    for (uint32_t chunks = 0; chunks <= CHUNKS; chunks += CHUNKS) {
        FOR_EACH_WORKER_COUNT (workers) {
            const uint64_t runs = chunks > 0 ? chunks : 1;
            new_world(test, 0);
            add_players(test, CHUNKS, 0, post->victims);
            open_queue(test, workers, (pawl_queue_options){0});
            add_system(test, (pawl_system){"think", NULL, think_twice, chunks, .emits = "numbers",
                                           .spawns = "Alarm, Player, Item", .destroys = "Player"});
            add_system(test, (pawl_system){"quick", &post->quick, borrow, .consumes = "numbers"});
            step(test, 1, 1);
            assert_true(post->quick.next == 2 * runs && post->quick.missed == 0);
            assert_int_equal(stored_count(test, "Player"), CHUNKS + runs);
            assert_int_equal(stored_count(test, "Alarm"), runs);
            assert_int_equal(runtime_stats_of(test).commands_queued, 2 * runs);
        }
    }
}

static pawl_status take_and_put_back(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_commands *commands = pawl_context_commands(context);
    const uint64_t *events = NULL;
    size_t count = 0;
    pawl_savepoint point;
    PAWL_TRY(pawl_txn_savepoint(txn, &point));
    for (int i = 0; i < 2; i++) {
        EXPECT(pawl_commands_claim(commands, post->victims[0]));
        PAWL_TRY(PAWL_BORROW(context, post->queue, uint64_t, &events, &count));
        EXPECT(count == (context->tick + 1) * CHUNKS && events[0] == 0);
        PAWL_TRY(pawl_txn_rollback_to(txn, point));
    }
    return PAWL_OK;
}

static void a_savepoint_covers_claims_and_taken_events(fixture *test) {
    new_world(test, 1);
    post->victims[0] = add_player(test, 0);
    open_queue(test, 1, (pawl_queue_options){0});
    add_system(test, (pawl_system){"emit", NULL, emit, CHUNKS, .emits = "numbers"});
    add_system(test, (pawl_system){"take", .run = take_and_put_back, .consumes = "numbers",
                                   .destroys = "Player"});
    step(test, 3, 1);
    assert_true(is_alive(test, post->victims[0]));
}

static pawl_status reach_back(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_savepoint fresh;
    PAWL_TRY(pawl_txn_savepoint(txn, &fresh));
    EXPECT(pawl_txn_rollback_to(txn, post->stale) == PAWL_INVALID);
    post->stale = fresh;
    return PAWL_OK;
}

static pawl_status raise_and_reach_back(pawl_context *context, pawl_run *run) {
    PAWL_TRY(reach_back(context));
    raise_column(run, "Mana");
    return PAWL_OK;
}

static void a_savepoint_ends_with_its_body(fixture *test) {
    new_world(test, 0);
    add_players(test, 3000, 0, NULL);
    add_system(test, (pawl_system){"chunks", NULL, reach_back, CHUNKS});
    add_system(test, (pawl_system){"runs", .each = raise_and_reach_back,
                                   .query = &(pawl_query){.writes = "Mana"}});
    step(test, 2, 1);
    assert_int_equal(stored_count_of_amount(test, "Mana", 2), 3000);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_queue_grows_for_a_consumer_that_sleeps),
        TEST_UNOPENED(a_full_queue_fails_the_emitter_until_the_consumer_catches_up),
        TEST_UNOPENED(what_an_emitter_takes_makes_room_for_what_it_emits),
        TEST_UNOPENED(dropping_costs_only_the_slow_consumer_across_restarts),
        TEST_UNOPENED(events_borrowed_in_prepare_last_for_the_chunks_also_in_a_finish),
        TEST_UNOPENED(a_savepoint_covers_commands_keys_and_emitted_events),
        TEST_UNOPENED(a_savepoint_covers_claims_and_taken_events),
        TEST_UNOPENED(a_savepoint_ends_with_its_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
