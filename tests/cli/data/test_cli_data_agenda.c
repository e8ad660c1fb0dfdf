/* A cut tick and stored events, through every way of copying a world. */
#include "support/cli.h"
#include "support/sketch.h"
#include "support/ticks.h"
#include "support/wreck.h"

#include <pawl/tools.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA "Tally single n:u64; Due versioned at:i64:indexed; Hero = Tally; Bomb = Due"

enum { CUT_TICK = 5, LAST_TICK = 7, BOMBS = 5, BOMBS_PER_TICK = 3, CUT_AFTER_BOMBS = 2 };

typedef struct {
    uint32_t number;
} Hit;

typedef struct {
    fixture *test;
    pawl_entity hero;
    pawl_queue *hits;
    bool takes_image;
    uint32_t firings;
    world_image image;
    int64_t cut_wall_ns; /* as the last system saw it */
} game;

/* The tally depends on what was added, in which order, and in a tick of which number and length. */
static pawl_status mix(pawl_context *context, uint64_t number) {
    const game *playing = context->user;
    uint64_t tally = 0;
    PAWL_TRY(
        pawl_txn_read(pawl_context_txn(context), playing->hero, "Tally", &tally, sizeof tally));
    tally = tally * 31 + number + context->tick + (uint64_t)(context->dt * 1000);
    return pawl_txn_write(pawl_context_txn(context), playing->hero, "Tally", &tally, sizeof tally);
}

static pawl_status take_hits(pawl_context *context) {
    const game *playing = context->user;
    Hit hits[8];
    size_t count = 0;
    PAWL_TRY(PAWL_DRAIN(context, playing->hits, Hit, hits, PAWL_COUNT(hits), &count));
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(mix(context, hits[i].number));
    }
    return PAWL_OK;
}

static pawl_status emit_hit(pawl_context *context) {
    const game *playing = context->user;
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, playing->hits, Hit, &writer));
    PAWL_PUSH(writer, Hit, &(Hit){(uint32_t)context->tick + 0x40});
    EXPECT(PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Hero",
                            {"Tally", &context->tick, sizeof context->tick})
               .id != 0);
    return mix(context, 1);
}

static void *flush_and_copy(void *user) {
    game *playing = user;
    if (pawl_db_flush(playing->test->db) == PAWL_OK) {
        playing->image = take_image(playing->test);
    }
    return NULL;
}

static pawl_status explode(pawl_context *context, const pawl_firing *firing) {
    game *playing = context->user;
    if (playing->takes_image && playing->firings++ == CUT_AFTER_BOMBS) {
        pthread_t flusher;
        EXPECT(pthread_create(&flusher, NULL, flush_and_copy, playing) == 0 &&
               pthread_join(flusher, NULL) == 0);
    }
    return mix(context, firing->timer.id);
}

static pawl_status come_last(pawl_context *context) {
    game *playing = context->user;
    if (context->tick == CUT_TICK) {
        playing->cut_wall_ns = context->wall_ns;
    }
    return mix(context, 2);
}

static void ignore_failure(void *user, const pawl_failure *failure) {
    (void)user;
    (void)failure;
}

/* Steps from tick `first` to LAST_TICK, closes the world, and returns its dump after the header. */
static const char *play(game *playing, uint64_t first) {
    static const pawl_timers bombs = {
        .expiry = "Due.at", .clock = PAWL_TICK_NUMBER, .max_per_tick = BOMBS_PER_TICK};
    fixture *test = playing->test;
    start_runtime(test, (pawl_runtime_options){.workers = 1, .on_failure = ignore_failure});
    playing->hits = add_queue(test, (pawl_queue_options)PAWL_QUEUE("hits", Hit, 64));
    const pawl_system systems[] = {
        {.name = "take", .run = take_hits, .consumes = "hits", .writes = "Tally"},
        {.name = "emit", .run = emit_hit, .emits = "hits", .writes = "Tally", .spawns = "Hero"},
        {.name = "bombs", .fire = explode, .timers = &bombs, .writes = "Tally"},
        {.name = "last", .run = come_last, .writes = "Tally"},
        {.name = "choke", .run = always_fail, .consumes = "hits", .writes = "Tally"}};
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        pawl_system system = systems[i];
        system.user = playing;
        add_system(test, system);
    }
    for (uint64_t tick = first; tick <= LAST_TICK; tick++) {
        step(test, 1, (int64_t)(tick + 1) * 1000000000);
    }
    assert_int_equal(stats_of(test).ticks, LAST_TICK + 1);
    close_db(test);
    return strchr(PAWL(0, "dump", test->path.text).output, '\n');
}

/* Plays the whole game and returns its end, but leaves the folder as a crash in CUT_TICK would. */
static const char *play_and_cut(fixture *test, game *playing) {
    declare(test, SCHEMA);
    open_without_threads(test);
    *playing = (game){.test = test, .hero = spawn_bare(test, "Hero"), .takes_image = true};
    set_number(test, playing->hero, "Tally.n", 1);
    for (int i = 0; i < BOMBS; i++) {
        set_number(test, spawn_bare(test, "Bomb"), "Due.at", CUT_TICK);
    }
    const char *end = play(playing, 0);
    playing->takes_image = false;
    assert_non_null(playing->image.files[WORLD_LOG].bytes);
    install_image(test, &playing->image);
    free_image(&playing->image);
    return end;
}

static void assert_finishes_as(game *playing, const char *schema, const char *end) {
    const int64_t wall_ns = playing->cut_wall_ns;
    playing->cut_wall_ns = 0;
    open_as(playing->test, schema);
    assert_string_equal(play(playing, CUT_TICK + 1), end);
    assert_int_equal(playing->cut_wall_ns, wall_ns);
}

static void a_backup_keeps_them(fixture *test) {
    game playing;
    const char *end = play_and_cut(test, &playing);
    const file_path copy = path_within(&test->folder, "copy");
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    test->path = copy;
    assert_finishes_as(&playing, SCHEMA, end);
}

/* Returns a copy of a dump without the entities' ids, which a salvage moves ahead. */
static char *without_ids(const char *dump) {
    static const char key[] = "{\"id\":";
    char *copy = strdup(dump);
    assert_non_null(copy);
    for (char *at = copy; (at = strstr(at, key)) != NULL;) {
        at += strlen(key);
        const char *rest = at + strspn(at, "0123456789");
        memmove(at, rest, strlen(rest) + 1);
    }
    return copy;
}

static void a_salvage_keeps_them(fixture *test) {
    game playing;
    const char *end = play_and_cut(test, &playing);
    const file_path saved = path_within(&test->folder, "saved");
    assert_ok(pawl_salvage(test->path.text, saved.text, NULL, NULL));
    test->path = saved;
    open_as(test, SCHEMA);
    char *expected = without_ids(end);
    char *found = without_ids(play(&playing, CUT_TICK + 1));
    assert_string_equal(found, expected);
    free(expected);
    free(found);
}

static void a_migration_keeps_them(fixture *test) {
    game playing;
    const char *end = play_and_cut(test, &playing);
    migrate_to(test, SCHEMA "; Anvil = Due");
    assert_finishes_as(&playing, SCHEMA "; Anvil = Due", end);
}

static void a_dump_keeps_them(fixture *test) {
    game playing;
    const char *end = play_and_cut(test, &playing);
    const char *dump = PAWL(0, "dump", test->path.text).output;
    assert_contains(dump, "\"cut_tick\":5,\"cut_delta_ns\":6000000000,");
    assert_contains(dump, "\"turn:emit\":6,\"turn:bombs\":1,\"fired:bombs\":2,");
    assert_contains(dump, "[{\"name\":\"take\",\"taken\":2,\"failures\":0},{\"name\":\"choke\","
                          "\"taken\":0,\"failures\":2}]}\n{\"event\":\"43000000\"}\n");
    assert_contains(dump, "\"events\":3,\"set_aside\":true,");
    test->path = path_within(&test->folder, "copy");
    PAWL_WITH_INPUT(0, dump, "load", test->path.text, "-");
    assert_string_equal(PAWL(0, "dump", test->path.text).output, dump);
    assert_finishes_as(&playing, SCHEMA, end);
}

static void info_shows_them(fixture *test) {
    game playing;
    const char *end = play_and_cut(test, &playing);
    const char *info = PAWL(0, "info", test->path.text).output;
    assert_contains(info, "cut tick     5,");
    assert_contains(info, "3 waiting, 3 set aside");
    assert_contains(PAWL(0, "info", "--json", test->path.text).output,
                    "\"tick_is_cut\":true,\"waiting_events\":3,\"set_aside_events\":3,");
    assert_finishes_as(&playing, SCHEMA, end);
    assert_contains(PAWL(0, "info", "--json", test->path.text).output, "\"tick_is_cut\":false");
}

static void wrong_turns_and_events_are_refused(fixture *test) {
    game playing;
    (void)play_and_cut(test, &playing);
    const char *dump = PAWL(0, "dump", test->path.text).output;
    const file_path copy = path_within(&test->folder, "copy");
    static const char *const cases[][3] = {
        {"\"cut_tick\":5", "\"cut_tick\":4", "a cut tick needs"},
        {"\"cut_tick\":5,", "", "a cut tick needs"},
        {"\"turn:emit\":6", "\"turn:emit\":8", "turn:emit"},
        {"\"turn:emit\"", "\"turn:e mit\"", "turn:e mit"},
        {"\"fired:bombs\"", "\"fired:duds\"", "fired:duds"},
        {"\"fired:bombs\":2", "\"fired:bombs\":4294967296", "fired:bombs"},
        {"\"taken\":2", "\"taken\":4", "cannot have taken 4 of 3"},
        {"\"name\":\"take\"", "\"name\":\"choke\"", "\"choke\" comes twice"},
        {"\"set_aside\":true", "\"set_aside\":false", "\"hits\" comes twice"},
        {"\"set_aside\":true", "\"set_aside\":1", "true or false"},
        {"\"type\":\"Hit\"", "\"type\":\"\"", "its type needs a name"},
        {"\"43000000\"", "\"430000\"", "is not 4 bytes"},
        {"{\"event\":\"43000000\"}\n", "", "should have 3 events, and has 2"},
        {",\"events\":6}", "}", "should have 0 events, and has 6"}};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s to %s", cases[i][0], cases[i][1]);
        const char *at = strstr(dump, cases[i][0]);
        char *wrong = NULL;
        assert_non_null(at);
        assert_true(asprintf(&wrong, "%.*s%s%s", (int)(at - dump), dump, cases[i][1],
                             at + strlen(cases[i][0])) > 0);
        assert_contains(PAWL_WITH_INPUT(1, wrong, "load", copy.text, "-").errors, cases[i][2]);
        assert_false(path_exists(&copy));
        free(wrong);
    }
}

static pawl_status compare_queue(void *user, const pawl_stored_queue *queue) {
    pawl_stored_queue *wanted = user;
    assert_int_equal(queue->event_size, wanted->event_size);
    assert_int_equal(queue->event_count, wanted->event_count);
    assert_memory_equal(queue->events, wanted->events, wanted->event_size * wanted->event_count);
    assert_string_equal(queue->type, wanted->type);
    wanted->event_count = 0;
    return PAWL_OK;
}

static void large_events_survive_a_dump_and_a_backup(fixture *test) {
    enum { SIZE = 600001, COUNT = 2 };
    static uint8_t events[SIZE * COUNT];
    for (size_t i = 0; i < sizeof events; i++) {
        events[i] = (uint8_t)dice_below(&test->random, 256);
    }
    pawl_stored_queue queue = {
        "maps", "struct \"map\"", SIZE, events, COUNT, &(pawl_stored_consumer){.name = "draw"}, 1,
        false};
    pawl_builder *builder = NULL;
    declare(test, SCHEMA);
    assert_ok(pawl_builder_begin(test->path.text, &test->options, &builder));
    assert_ok(pawl_builder_add_queue(builder, &queue));
    assert_ok(pawl_builder_finish(builder));
    const file_path loaded = path_within(&test->folder, "loaded");
    PAWL_WITH_INPUT(0, PAWL(0, "dump", test->path.text).output, "load", loaded.text, "-");
    test->path = path_within(&test->folder, "copy");
    assert_ok(pawl_backup(loaded.text, test->path.text, NULL, NULL));
    open_db(test);
    assert_ok(pawl_db_stored_queues(test->db, compare_queue, &queue));
    assert_int_equal(queue.event_count, 0);
}

static void a_tsn_must_fit_a_snapshot(fixture *test) {
    const uint64_t most = (UINT64_C(1) << 59) - 1;
    pawl_builder *builder = NULL;
    declare(test, SCHEMA);
    assert_ok(pawl_builder_begin(test->path.text, &test->options, &builder));
    assert_ok(pawl_builder_set_counter(builder, "tsn", most));
    assert_status(PAWL_INVALID, pawl_builder_set_counter(builder, "tsn", most + 1));
    assert_status(PAWL_INVALID, pawl_builder_set_counter(builder, "tsn", UINT64_C(1) << 60));
    assert_ok(pawl_builder_finish(builder));
    open_db(test);
    pawl_txn *before = begin(test);
    const pawl_entity hero = spawn_bare(test, "Hero");
    assert_false(sees(before, hero));
    roll_back(before);
    assert_true(is_alive(test, hero));
    assert_int_equal(stats_of(test).tsn.number, most + 1);
}

static void a_dump_of_version_1_loads(fixture *test) {
    static const char dump[] =
        "{\"pawl_dump\":1,\"schema\":{\"components\":[{\"name\":\"Tally\",\"mode\":"
        "\"single_version\",\"fields\":[{\"name\":\"n\",\"type\":\"u64\"}]}],\"archetypes\":[{"
        "\"name\":\"Hero\",\"components\":[\"Tally\"]}]},\"counters\":{\"tsn\":7,\"ticks_fenced\":"
        "3,\"ticks_begun\":4,\"game_time_ns\":4000,\"last_id:Hero\":4096,\"last_queued_id:Hero\":"
        "2048,\"stride:0000000000000abd\":3000}}\n"
        "{\"id\":4096,\"archetype\":\"Hero\",\"components\":{\"Tally\":{\"n\":9}}}\n"
        "{\"end\":true,\"entities\":1}\n";
    PAWL_WITH_INPUT(0, dump, "load", test->path.text, "-");
    assert_string_equal(strstr(PAWL(0, "dump", test->path.text).output, "\"counters\""),
                        strstr(dump, "\"counters\""));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_backup_keeps_them),
        TEST_UNOPENED(a_salvage_keeps_them),
        TEST_UNOPENED(a_migration_keeps_them),
        TEST_UNOPENED(a_dump_keeps_them),
        TEST_UNOPENED(info_shows_them),
        TEST_UNOPENED(wrong_turns_and_events_are_refused),
        TEST_UNOPENED(large_events_survive_a_dump_and_a_backup),
        TEST_UNOPENED(a_tsn_must_fit_a_snapshot),
        TEST_UNOPENED(a_dump_of_version_1_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
