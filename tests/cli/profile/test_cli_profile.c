/* pawl profile, on traces whose every number is known, and on the arena's. */
#include "support/cli.h"

#include "ecs/profile/trace.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/*     early:  input > physics > late_ai       late:  save
 *             input > think   > late_ai
 * They are numbered out of order, since a game may add them so. */
enum { SAVE, LATE_AI, INPUT, PHYSICS, THINK, SYSTEMS };
enum { MICROSECOND = 1000, FIRST_TICK = 1000 };

static const trace_header header = {TRACE_MAGIC, TRACE_VERSION, SYSTEMS, .worker_count = 2};

typedef struct {
    trace_system save, late_ai, input;
    uint32_t after_input[2];
    trace_system physics;
    uint32_t after_physics;
    trace_system think;
    uint32_t after_think;
} stored_schedule;

static const stored_schedule schedule = {
    {"save", "late", "", 1, 0},     {"late_ai", "early", "", 0, 0},
    {"input", "early", "", 0, 2},   {PHYSICS, THINK},
    {"physics", "early", "", 0, 1}, LATE_AI,
    {"think", "early", "", 0, 1},   LATE_AI};

static void write_block(FILE *file, const void *bytes, uint32_t size) {
    const uint64_t seed = XXH3_64bits(&header, sizeof header);
    fwrite(&(trace_block){size, ~size, XXH3_64bits_withSeed(bytes, size, seed)},
           sizeof(trace_block), 1, file);
    fwrite(bytes, size, 1, file);
}

/* The two slices of `physics` keep their workers busy for 60 of 2 x 40 microseconds. `late_ai` is
 * gated off; `save` runs in even ticks. */
static void write_tick(FILE *file, uint64_t number, int64_t think_us) {
    const int64_t us = MICROSECOND;
    const int64_t think_end = (10 + think_us) * us;
    const int64_t joined = think_end > 50 * us ? think_end : 50 * us;
    const bool saves = number % 2 == 0;
    const int64_t end = joined + (saves ? 5 * us : 0);
    const struct {
        trace_tick tick;
        trace_row rows[SYSTEMS];
        trace_span spans[5];
    } block = {
        {number, (int64_t)number * 1000 * us, end + 3 * us, end, 2 * us, us, 2048, 0},
        {[INPUT] = {0, 0, 10 * us, 10 * us, 7, 1, 1, PAWL_RAN,
                    number == FIRST_TICK ? PAWL_ABORTED : 0},
         [PHYSICS] = {10 * us, 10 * us, 50 * us, 60 * us, 5000, 2, 2, PAWL_RAN, 0},
         [THINK] = {10 * us, 10 * us, think_end, think_us * us, 0, 1, 1, PAWL_RAN, 0},
         [LATE_AI] = {joined, joined, joined, .skip = PAWL_SKIP_GATE},
         [SAVE] = {joined, joined, end, end - joined, 0, 1, 1, saves ? 0 : PAWL_SKIP_DIVISOR, 0}},
        {{0, 10 * us, INPUT, 0},
         {10 * us, 50 * us, PHYSICS, 0},
         {30 * us, 50 * us, PHYSICS, 1},
         {10 * us, think_end, THINK, 1},
         {joined, end, SAVE, 0}}};
    write_block(file, &block, sizeof block - (saves ? 0 : sizeof(trace_span)));
}

/* In every 100 ticks, `think` takes each of 1 to 100 microseconds once. */
static file_path write_trace(const fixture *test, const stored_schedule *systems, uint64_t ticks) {
    const file_path path = path_within(&test->folder, "<run>.trace");
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    fwrite(&header, sizeof header, 1, file);
    write_block(file, systems, sizeof *systems);
    for (uint64_t i = 0; i < ticks; i++) {
        write_tick(file, FIRST_TICK + i, (int64_t)(i * 37 % 100) + 1);
    }
    assert_int_equal(fclose(file), 0);
    return path;
}

static void the_table_and_the_paths_are_exact(fixture *test) {
    const file_path trace = write_trace(test, &schedule, 100);
    /* clang-format off */
    assert_string_equal(
        PAWL(0, "profile", trace.text, "--slowest", "2").output,
        "100 ticks, from 1000 to 1099, on 2 workers; 2.00 KiB of log a tick.\n\n"
        "system        runs   median      p99      max  entities  critical  workers  efficiency  failed  skips\n"
        "input          100  10.0 µs  10.0 µs  10.0 µs         7      100%        -           -       1  0\n"
        "physics        100  40.0 µs  40.0 µs  40.0 µs     5,000       40%      2.0         75%       0  0\n"
        "think          100  50.0 µs  99.0 µs   100 µs         0       60%        -           -       0  0\n"
        "late_ai          0        -        -        -         0        0%        -           -       0  100 gate\n"
        "save            50  5.00 µs  5.00 µs  5.00 µs         0       50%        -           -       0  50 divisor\n"
        "(fence)        100  2.00 µs  2.00 µs  2.00 µs\n"
        "(disk wait)    100  1.00 µs  1.00 µs  1.00 µs\n"
        "(whole tick)   100  65.0 µs   115 µs   117 µs\n"
        "\nSlowest ticks\n"
        "tick 1054: 117 µs = critical path 114 µs + off the path 0 ns + fence 2.00 µs + disk wait 1.00 µs\n"
        "    input 10.0 µs > think 99.0 µs > save 5.00 µs\n"
        "tick 1008: 115 µs = critical path 112 µs + off the path 0 ns + fence 2.00 µs + disk wait 1.00 µs\n"
        "    input 10.0 µs > think 97.0 µs > save 5.00 µs\n");
    /* clang-format on */
    const char *one = PAWL(0, "profile", trace.text, "--from=1001", "--to=1001").output;
    assert_contains(one, "1 tick, from 1001 to 1001,");
    assert_contains(one, "\n    input 10.0 µs > physics 40.0 µs\n");
}

static void bad_traces_and_bad_options_write_nothing(fixture *test) {
    const file_path page = path_within(&test->folder, "page.html");
    const file_path nowhere = path_within(&test->path, "page.html");
    file_path trace = write_trace(test, &schedule, 10);
    const file_path same = path_within(&test->folder, "./<run>.trace");
    assert_contains(PAWL(2, "profile", trace.text, "--html", same.text).errors, "different files");
    assert_contains(PAWL(2, "profile", trace.text, "--to=-1").errors, "a whole number");
    assert_contains(PAWL(2, "profile", trace.text, "--from=2", "--to=1").errors, "after --to");
    assert_contains(PAWL(1, "profile", trace.text, "--to=9").errors, "in that range");
    assert_contains(PAWL(1, "profile", trace.text, "--html", nowhere.text).errors, "cannot create");
    assert_contains(PAWL(1, "profile", trace.text, "--perfetto=/dev/full").errors, "No space left");

    /* A crash cuts a trace short, which is no damage. */
    assert_int_equal(truncate(trace.text, (off_t)size_of_file(&trace) - 1), 0);
    assert_contains(PAWL(0, "profile", trace.text).output, "9 ticks, from 1000 to 1008,");

    stored_schedule cycle = schedule;
    cycle.after_think = INPUT;
    trace = write_trace(test, &cycle, 10);
    assert_contains(PAWL(1, "profile", trace.text, "--html", page.text).errors, "damaged");
    trace = write_trace(test, &schedule, 0);
    assert_contains(PAWL(1, "profile", trace.text, "--html", page.text).errors, "no whole tick");
    write_text_file(&trace, "a text that is as long as a trace's header");
    assert_contains(PAWL(1, "profile", trace.text, "--html", page.text).errors, "no Pawl trace");
    assert_false(path_exists(&page));
}

static json_t *data_of_page(const fixture *test, const file_path *trace) {
    const file_path path = path_within(&test->folder, "page.html");
    PAWL(0, "profile", trace->text, "--html", path.text, "--slowest=0");
    assert_in_range(size_of_file(&path), 1, 8 << 20);
    struct stat file;
    assert_int_equal(stat(path.text, &file), 0);
    assert_int_equal(file.st_mode & 077, 0);
    const char *page = read_text_file(&path);
    assert_contains(page, "<h1>&lt;run&gt;.trace</h1>");
    assert_contains(page, "<tr><td>physics</td>");
    assert_true(!strstr(page, "<run>") && !strstr(page, " src=") && !strstr(page, " href="));
    assert_contains(page, "id=\"data\">");
    json_t *data =
        json_loads(strchr(strstr(page, "id=\"data\">"), '{'), JSON_DISABLE_EOF_CHECK, NULL);
    assert_non_null(data);
    return data;
}

static void the_page_holds_every_tick_of_a_short_trace(fixture *test) {
    const file_path trace = write_trace(test, &schedule, 100);
    json_t *data = data_of_page(test, &trace);
    assert_int_equal(json_array_size(json_object_get(data, "details")), 100);
    json_t *expected = json_loads(
        "{\"index\":0,\"logBytes\":2048,\"path\":[2,3,0],"
        "\"rows\":[[50000,5000,0,0],[50000,0,0,2],[0,10000,7,0,\"aborted\"],[10000,40000,5000,0],"
        "[10000,1000,0,0]],\"spans\":[[0,10000,2,0],[10000,40000,3,0],[30000,20000,3,1],"
        "[10000,1000,4,1],[50000,5000,0,0]]}",
        0, NULL);
    assert_true(json_equal(json_array_get(json_object_get(data, "details"), 0), expected));
    json_decref(expected);
    json_decref(data);
}

static void a_long_trace_keeps_its_times_and_its_slowest_timelines(fixture *test) {
    enum { TICKS = 30000 };
    const file_path trace = write_trace(test, &schedule, TICKS);
    json_t *data = data_of_page(test, &trace);
    assert_int_equal(json_array_size(json_object_get(data, "times")), 4 * TICKS);
    const json_t *details = json_object_get(data, "details");
    assert_in_range(json_array_size(details), 1000, TICKS * 2 / 3);
    size_t slowest = 0;
    json_int_t before = 0;
    for (size_t i = 0; i < json_array_size(details); i++) {
        const json_int_t index =
            json_integer_value(json_object_get(json_array_get(details, i), "index"));
        assert_in_range(index - before, 0, 10);
        slowest += index % 100 == 54;
        before = index;
    }
    assert_int_equal(slowest, TICKS / 100);
    json_decref(data);
}

static pawl_status count_span(void *user, const pawl_trace_span *span) {
    ((size_t *)user)[span->worker]++;
    return PAWL_OK;
}

static void the_arena_s_spans_reach_perfetto_inside_their_ticks(fixture *test) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    const file_path trace = path_within(&test->folder, "run.trace");
    const file_path exported = path_within(&test->folder, "run.json");
    write_text_file(&spawns, SPAWNS_HEADER "fen,99,99,0,0,0,0,Newt,3,90,200,300,5000,500\n");
    run_program(0, ARENA(test, "--spawns", spawns.text, "--ticks", "40", "--workers", "2",
                         "--trace", trace.text));
    assert_contains(PAWL(0, "profile", trace.text, "--perfetto", exported.text).output, "\nwalk ");
    size_t spans[2] = {0};
    assert_ok(pawl_trace_read(trace.text, &(pawl_trace_visitor){spans, .span = count_span}));

    json_t *whole = json_load_file(exported.text, 0, NULL);
    const json_t *events = json_object_get(whole, "traceEvents");
    size_t ticks = 0;
    double tick_start = 0;
    double tick_end = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *name = NULL;
        int thread = 0;
        double start = 0;
        double length = 0;
        if (json_unpack(json_array_get(events, i), "{s:s,s:i,s:F,s:F}", "name", &name, "tid",
                        &thread, "ts", &start, "dur", &length) != 0) {
            continue;
        }
        if (strcmp(name, "tick") == 0) {
            assert_true(start >= tick_end - 0.001);
            tick_start = start;
            tick_end = start + length;
            ticks++;
        }
        assert_true(start >= tick_start && start + length <= tick_end + 0.001);
        assert_in_range(thread, 1, 3);
        spans[thread % 2] -= thread > 1;
    }
    assert_int_equal(ticks, 40);
    assert_true(spans[0] == 0 && spans[1] == 0);
    json_decref(whole);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_table_and_the_paths_are_exact),
        TEST_UNOPENED(bad_traces_and_bad_options_write_nothing),
        TEST_UNOPENED(the_page_holds_every_tick_of_a_short_trace),
        TEST_UNOPENED(a_long_trace_keeps_its_times_and_its_slowest_timelines),
        TEST_UNOPENED(the_arena_s_spans_reach_perfetto_inside_their_ticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
