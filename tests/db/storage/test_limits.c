/* Each limit can be reached, and one more is refused with a message that names it. The tests of the
 * schema, transactions and queries cover those on names, keys, sizes, filters and transactions. */
#include "support/ticks.h"

#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>

#define assert_over_limit(words, call) \
    (assert_status(PAWL_LIMIT, call), assert_error_mentions(words))

enum { NAMES = PAWL_MAX_COMPONENTS + 1 };

static const char *name_at(size_t number) {
    static char names[NAMES][8];
    (void)snprintf(names[number], sizeof names[number], "n%zu", number);
    return names[number];
}

/* Valid until the next call. */
static const char *first_names(size_t count) {
    static char list[NAMES * 8];
    char *end = list;
    for (size_t i = 0; i < count; i++) {
        end = stpcpy(stpcpy(end, " "), name_at(i));
    }
    return list;
}

static void the_largest_schema_is_stored(fixture *test) {
    static pawl_field fields[NAMES];
    static pawl_component components[NAMES];
    static pawl_archetype archetypes[NAMES];
    for (uint32_t i = 0; i < NAMES; i++) {
        fields[i] = (pawl_field){name_at(i), PAWL_U8, i, 1, 0};
        components[i] = (pawl_component){name_at(i), fields, 1, 1, PAWL_VERSIONED};
        archetypes[i] = (pawl_archetype){name_at(i), name_at(i)};
    }
    test->options = (pawl_options){.components = components,
                                   .component_count = NAMES,
                                   .archetypes = archetypes,
                                   .archetype_count = PAWL_MAX_ARCHETYPES};
    assert_over_limit("2048 components", try_open_db(test));
    test->options.component_count--;
    test->options.archetype_count++;
    assert_over_limit("2048 archetypes", try_open_db(test));
    test->options.archetype_count--;
    components[0].field_count = components[0].size = PAWL_MAX_COMPONENT_FIELDS + 1;
    assert_over_limit("1024 fields", try_open_db(test));
    components[0].field_count = components[0].size = PAWL_MAX_COMPONENT_FIELDS;
    test->options.changes = &(pawl_change){0};
    test->options.change_count = 65537;
    assert_over_limit("65536 changes", try_open_db(test));
    assert_false(path_exists(&test->path));

    test->options.change_count = 0;
    test->options.log_segment_bytes = SEGMENT_BYTES;
    open_db(test);
    pawl_entity last;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "n999", NULL, 0, 1, &last));
    assert_int_equal(last.id % PAWL_MAX_ARCHETYPES, PAWL_MAX_ARCHETYPES - 1);
    uint64_t count = 0;
    assert_ok(pawl_query_count(txn, &(pawl_query){.without = first_names(128)}, &count));
    assert_int_equal(count, 1);
    assert_over_limit("128 components",
                      pawl_query_count(txn, &(pawl_query){.without = first_names(129)}, &count));
    commit(txn);
    test->options.schema_version = 1;
    reopen_db(test);
    assert_true(is_alive(test, last));
}

static void the_last_id_is_handed_out(fixture *test) {
    const uint64_t last_alarm = (uint64_t)INT64_MAX >> 12 << 12;
    pawl_builder *builder = NULL;
    pawl_entity alarm;
    assert_ok(pawl_builder_begin(test->path.text, &test->options, &builder));
    assert_ok(pawl_builder_set_counter(builder, "last_id:Alarm", last_alarm - (1 << 12)));
    assert_ok(pawl_builder_finish(builder));
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Alarm", NULL, 0, 1, &alarm));
    assert_int_equal(alarm.id, last_alarm);
    assert_over_limit("2^51 ids", pawl_txn_spawn(txn, "Alarm", NULL, 0, 1, NULL));
    commit(txn);
    reopen_db(test);
    assert_true(is_alive(test, alarm));
}

static void a_runtime_refuses_options_past_their_limits(fixture *test) {
    const pawl_runtime_options refused[] = {{.workers = PAWL_MAX_WORKERS + 1},
                                            {.command_limit = (1 << 24) + 1},
                                            {.profile_ticks = (1 << 20) + 1}};
    for (size_t i = 0; i < PAWL_COUNT(refused); i++) {
        assert_over_limit("256 workers, a command_limit of 16777216 and 1048576 profile_ticks",
                          pawl_runtime_create(test->db, &refused[i], &test->runtime));
    }
    start_runtime(test,
                  (pawl_runtime_options){.workers = PAWL_MAX_WORKERS, .command_limit = 1 << 24});
    add_system(test, (pawl_system){.name = "wide", .run = do_nothing, .chunks = PAWL_MAX_CHUNKS});
    const pawl_system wider = {.name = "wider", .run = do_nothing, .chunks = PAWL_MAX_CHUNKS + 1};
    assert_over_limit("65536 chunks", pawl_runtime_add(test->runtime, &wider));
    step(test, 1, 1);
}

static void count_call(pawl_run *batch, float dt, void *calls) {
    (void)batch, (void)dt;
    ++*(uint32_t *)calls;
}

static void systems_kernels_and_queues_have_limits(fixture *test) {
    pawl_kernel *kernels[1025];
    uint32_t calls = 0;
    pawl_queue *queue = NULL;
    for (size_t i = 0; i < PAWL_COUNT(kernels); i++) {
        kernels[i] = count_call;
    }
    add_player(test, 1);
    start_runtime(test, (pawl_runtime_options){.profile_ticks = 1});
    pawl_queue_options options = {"huge", "Event", 1 << 15, (1 << 15) + 1};
    assert_over_limit("1 GiB", pawl_runtime_add_queue(test->runtime, &options, &queue));
    for (size_t i = 0; i < PAWL_MAX_QUEUES; i++) {
        add_queue(test, (pawl_queue_options){name_at(i), "Event", 1, 1});
    }
    options.capacity = 1;
    assert_over_limit("256 queues", pawl_runtime_add_queue(test->runtime, &options, &queue));
    pawl_system pipeline = {.name = "pipeline",
                            .user = &calls,
                            .kernels = kernels,
                            .kernel_count = PAWL_COUNT(kernels),
                            .query = &(pawl_query){.reads = "Mana"}};
    assert_over_limit("1024 kernels", pawl_runtime_add(test->runtime, &pipeline));
    pipeline.kernel_count--;
    add_system(test, pipeline);
    for (size_t i = 1; i < PAWL_MAX_SYSTEMS; i++) {
        add_system(test, (pawl_system){.name = name_at(i), .run = do_nothing, .reads = "Bank"});
    }
    pipeline.name = "another";
    assert_over_limit("1024 systems", pawl_runtime_add(test->runtime, &pipeline));
    step(test, 1, 1);
    assert_int_equal(calls, 1024);
}

static void an_archetype_has_a_limit_of_change_filters(fixture *test) {
    for (size_t count = 64; count <= 65; count++) {
        start_runtime(test, (pawl_runtime_options){0});
        for (size_t i = 0; i < count; i++) {
            add_system(test, (pawl_system){.name = name_at(i),
                                           .each = raise_each,
                                           .query = &(pawl_query){.reads = "Mana"},
                                           .changed = "Mana"});
        }
        assert_status(count == 64 ? PAWL_OK : PAWL_LIMIT, pawl_runtime_build(test->runtime));
    }
    assert_error_mentions("64 change filters");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_largest_schema_is_stored),
        TEST_UNOPENED(the_last_id_is_handed_out),
        TEST(a_runtime_refuses_options_past_their_limits),
        TEST(systems_kernels_and_queues_have_limits),
        TEST(an_archetype_has_a_limit_of_change_filters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
