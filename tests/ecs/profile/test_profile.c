/* The profile in the process, the trace file, and its reader. */
#include "support/task.h"
#include "support/ticks.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { PLAYERS = 300, SYSTEMS = 3, CHUNK_NS = 1000 };

static const char *const names[SYSTEMS] = {"think", "rest", "rare"};

static pawl_status think(pawl_context *context) {
    (void)context;
    pass_time(CHUNK_NS);
    return PAWL_OK;
}

static void start_game(fixture *test, pawl_runtime_options options) {
    options.tracks = "early, late";
    start_runtime(test, options);
    add_system(test, (pawl_system){names[0], .run = think, .chunks = 4});
    add_system(test, (pawl_system){names[1], "Mana", .each = raise_each, .parallel = true,
                                   .query = &(pawl_query){.writes = "Mana"}});
    add_system(test,
               (pawl_system){names[2], .run = think, .divisor = 2, .track = "late", .dag = "odd"});
}

static void every_system_has_a_row_in_every_recent_tick(fixture *test) {
    open_on_fake_clock(test, 0);
    add_players(test, PLAYERS, 0, NULL);
    start_game(test, (pawl_runtime_options){.profile_ticks = 3, .wait_for_fence = true});
    uint64_t written[6];
    for (size_t i = 0; i < PAWL_COUNT(written); i++) {
        step(test, 1, 1);
        written[i] = stats_of(test).log_bytes;
    }
    pawl_tick_profile tick;
    assert_status(PAWL_NOT_FOUND, pawl_runtime_profile(test->runtime, 2, &tick, NULL, 0));
    assert_status(PAWL_NOT_FOUND, pawl_runtime_profile(test->runtime, 6, &tick, NULL, 0));
    for (uint64_t number = 3; number < 6; number++) {
        pawl_system_profile rows[SYSTEMS];
        assert_ok(pawl_runtime_profile(test->runtime, number, &tick, rows, SYSTEMS));
        assert_true(tick.tick == number && rows[2].tick == number);
        assert_int_equal(tick.fence_start_ns, (number == 4 ? 5 : 4) * CHUNK_NS);
        assert_true(tick.log_bytes > 0);
        assert_int_equal(tick.log_bytes, written[number] - written[number - 1]);
        assert_int_equal(rows[0].duration_ns, 4 * CHUNK_NS);
        assert_int_equal(rows[0].cpu_ns, 4 * CHUNK_NS);
        assert_true(rows[0].chunks == 4 && rows[0].workers == 1);
        assert_int_equal(rows[1].ready_ns, rows[0].end_ns);
        assert_int_equal(rows[1].entities, PLAYERS);
        assert_int_equal(rows[2].skip, number == 4 ? PAWL_RAN : PAWL_SKIP_DIVISOR);
    }
}

typedef struct onlooker {
    pawl_runtime *runtime;
    uint64_t until_ticks;
} onlooker;

static pawl_status follow_the_profile(void *user) {
    const onlooker *self = user;
    pawl_runtime_stats stats = {0};
    while (stats.ticks < self->until_ticks) {
        pawl_tick_profile tick;
        pawl_system_profile rows[SYSTEMS];
        PAWL_TRY(pawl_runtime_get_stats(self->runtime, &stats));
        if (pawl_runtime_profile(self->runtime, stats.ticks - 1, &tick, rows, SYSTEMS) == PAWL_OK) {
            EXPECT(tick.tick == stats.ticks - 1 && rows[1].entities == PLAYERS);
        }
        sched_yield();
    }
    return PAWL_OK;
}

static void another_thread_reads_only_whole_ticks(fixture *test) {
    add_players(test, PLAYERS, 0, NULL);
    start_game(test, (pawl_runtime_options){.workers = 2, .profile_ticks = 1});
    onlooker self = {test->runtime, 50};
    task reader;
    start_task(&reader, follow_the_profile, &self);
    step(test, self.until_ticks, 1);
    assert_ok(join_task(&reader));
}

typedef struct reading {
    uint32_t systems, ticks, rows, spans;
    pawl_tick_profile tick; /* the last */
    pawl_system_profile last_rows[SYSTEMS];
} reading;

static pawl_status read_system(void *user, const pawl_trace_system *system) {
    reading *self = user;
    EXPECT(system->number == self->systems++ && strcmp(system->name, names[system->number]) == 0);
    EXPECT(strcmp(system->track, system->number == 2 ? "late" : "early") == 0);
    EXPECT(strcmp(system->dag, system->number == 2 ? "odd" : "") == 0);
    EXPECT(system->successor_count == (system->number == 0));
    EXPECT(system->number != 0 || system->successors[0] == 1);
    return PAWL_OK;
}

static pawl_status read_tick(void *user, const pawl_tick_profile *tick) {
    reading *self = user;
    EXPECT(tick->tick == self->ticks++);
    self->tick = *tick;
    return PAWL_OK;
}

static pawl_status read_row(void *user, uint32_t system, const pawl_system_profile *row) {
    reading *self = user;
    EXPECT(system == self->rows++ % SYSTEMS && strcmp(row->system, names[system]) == 0);
    EXPECT(row->ready_ns <= row->start_ns && row->end_ns <= self->tick.fence_start_ns);
    self->last_rows[system] = *row;
    self->last_rows[system].system = NULL;
    return PAWL_OK;
}

static pawl_status read_span(void *user, const pawl_trace_span *span) {
    reading *self = user;
    const pawl_system_profile *row = &self->last_rows[span->system];
    EXPECT(span->start_ns >= row->start_ns && span->end_ns <= row->end_ns);
    self->spans++;
    return PAWL_OK;
}

static pawl_status read_trace(const file_path *path, reading *self) {
    *self = (reading){0};
    return pawl_trace_read(
        path->text, &(pawl_trace_visitor){self, read_system, read_tick, read_row, read_span});
}

static file_path record_trace(fixture *test, uint64_t ticks, uint64_t limit_bytes) {
    const file_path path = path_within(&test->folder, "trace");
    add_players(test, PLAYERS, 0, NULL);
    start_game(test, (pawl_runtime_options){
                         .workers = 2, .trace_path = path.text, .trace_limit_bytes = limit_bytes});
    step(test, ticks, 1);
    return path;
}

static void the_trace_holds_what_the_profile_showed(fixture *test) {
    const file_path path = record_trace(test, 9, 0);
    pawl_tick_profile tick;
    pawl_system_profile rows[SYSTEMS];
    assert_ok(pawl_runtime_profile(test->runtime, 8, &tick, rows, SYSTEMS));
    reading self = {0};
    for (int waited_ms = 0; self.ticks < 9 && waited_ms < PATIENCE_MS; waited_ms += 10) {
        sleep_ms(10);
        assert_ok(read_trace(&path, &self));
    }
    assert_true(self.systems == SYSTEMS && self.ticks == 9 && self.rows == 9 * SYSTEMS);
    assert_true(self.spans > 9 * 4);
    assert_memory_equal(&self.tick, &tick, sizeof tick);
    for (size_t i = 0; i < SYSTEMS; i++) {
        rows[i].system = NULL;
        assert_memory_equal(&self.last_rows[i], &rows[i], sizeof rows[i]);
    }
}

static void the_trace_ends_at_its_limit(fixture *test) {
    const file_path path = record_trace(test, 30, 4000);
    const uint64_t dropped = runtime_stats_of(test).trace_ticks_dropped;
    close_db(test);
    reading self;
    assert_ok(read_trace(&path, &self));
    assert_in_range(size_of_file(&path), 3000, 4000);
    assert_int_equal(self.ticks + dropped, 30);
}

static void flip_byte(int file, off_t offset) {
    uint8_t byte = 0;
    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
}

static void damage_is_an_error_and_a_cut_loses_whole_ticks(fixture *test) {
    const file_path path = record_trace(test, 2, 0);
    close_db(test);
    const int file = open(path.text, O_RDWR);
    const off_t size = (off_t)size_of_file(&path);
    reading self;
    for (off_t offset = 0; offset < size; offset++) {
        flip_byte(file, offset);
        assert_status(offset < 12 ? PAWL_FOREIGN : PAWL_CORRUPT, read_trace(&path, &self));
        flip_byte(file, offset);
    }
    for (off_t length = size - 1; length >= 24; length--) {
        assert_int_equal(ftruncate(file, length), 0);
        assert_ok(read_trace(&path, &self));
        assert_true(self.ticks < 2 && self.rows == self.ticks * SYSTEMS);
    }
    close(file);
}

static void a_trace_replaces_no_other_file(fixture *test) {
    const file_path path = path_within(&test->folder, "notes");
    reading self;
    assert_status(PAWL_NOT_FOUND, read_trace(&path, &self));
    write_text_file(&path, "Buy more arrows before the raid.");
    const uint64_t checksum = checksum_of_file(&path);
    start_runtime(test, (pawl_runtime_options){.trace_path = path.text});
    assert_status(PAWL_FOREIGN, pawl_runtime_build(test->runtime));
    close_db(test);
    assert_int_equal(checksum_of_file(&path), checksum);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(every_system_has_a_row_in_every_recent_tick),
        TEST(another_thread_reads_only_whole_ticks),
        TEST(the_trace_holds_what_the_profile_showed),
        TEST(the_trace_ends_at_its_limit),
        TEST(damage_is_an_error_and_a_cut_loses_whole_ticks),
        TEST_UNOPENED(a_trace_replaces_no_other_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
