/* Opening and closing: what open reports, and what it refuses. */
#include "support/crash.h"
#include "support/task.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const data_files[] = {"pawl.log", "data.mdb"};

static void a_new_world_is_reported_as_created(fixture *test) {
    assert_int_equal(mkdir(test->path.text, 0700), 0);
    open_db(test);
    const pawl_recovery recovery = recovery_of(test);
    assert_true(recovery.created);
    assert_true(recovery.clean);
    assert_int_equal(recovery.entities, 0);
    assert_int_equal(recovery.ticks_begun, 0);
    assert_int_equal(recovery.discarded_bytes, 0);
}

static void a_closed_world_comes_back_whole(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    assert_ok(pawl_db_fence(test->db, 30));
    assert_ok(pawl_db_fence(test->db, 12));
    store_in_place(test, player, "Mana", 2);
    const pawl_tsn last = store_amount(test, player, "Wallet", 3);
    for (int i = 0; i < 2; i++) {
        reopen_db(test);
        const pawl_recovery recovery = recovery_of(test);
        assert_false(recovery.created);
        assert_true(recovery.clean);
        assert_int_equal(recovery.tsn.number, last.number);
        assert_int_equal(recovery.ticks_fenced, 2);
        assert_int_equal(recovery.ticks_begun, 2);
        assert_int_equal(recovery.entities, 1);
        assert_int_equal(recovery.discarded_bytes, 0);
        assert_int_equal(stats_of(test).game_time_ns, 42);
        assert_int_equal(stored_amount(test, player, "Mana"), 2);
        assert_int_equal(stored_amount(test, player, "Wallet"), 3);
    }
}

static void bad_arguments_are_refused(fixture *test) {
    assert_status(PAWL_INVALID, pawl_db_open(NULL, &test->options, &test->db));
    assert_status(PAWL_INVALID, pawl_db_open(test->path.text, &test->options, NULL));
    assert_status(PAWL_INVALID, pawl_db_open("", &test->options, &test->db));
    const uint64_t segments[] = {8 << 10, 48 << 10, 128 << 20};
    for (size_t i = 0; i < PAWL_COUNT(segments); i++) {
        test->options.log_segment_bytes = segments[i];
        assert_status(PAWL_INVALID, try_open_db(test));
        assert_error_mentions("log_segment_bytes");
    }
    test->options.log_segment_bytes = SEGMENT_BYTES;
    test->options.log_backend = (pawl_log_backend)7;
    assert_status(PAWL_INVALID, try_open_db(test));
    assert_false(path_exists(&test->path));
}

static void nothing_is_created_without_a_schema_or_a_parent(fixture *test) {
    const file_path orphan = path_within(&test->path, "child");
    assert_status(PAWL_NOT_FOUND, pawl_db_open(orphan.text, &test->options, &test->db));
    test->options = (pawl_options){0};
    assert_status(PAWL_NOT_FOUND, try_open_db(test));
    assert_false(path_exists(&test->path));
    assert_int_equal(mkdir(test->path.text, 0700), 0);
    assert_status(PAWL_NOT_FOUND, try_open_db(test));
    assert_int_equal(rmdir(test->path.text), 0);
}

static void a_second_writer_in_this_process_is_refused(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    const file_path alias = path_within(&test->path, "../world");
    pawl_db *second = NULL;
    assert_status(PAWL_LOCKED, pawl_db_open(alias.text, &test->options, &second));
    assert_null(second);
    store_amount(test, player, "Wallet", 2);
    reopen_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 2);
}

static void hold_the_database(fixture *test) {
    *(atomic_bool *)test->shared = true;
    sleep_ms(PATIENCE_MS);
}

static void a_second_writer_in_another_process_is_refused(fixture *test) {
    const atomic_bool *holding = share_memory(test, sizeof *holding);
    const pid_t child = start_doomed_child(test, hold_the_database);
    assert_true(await_flag(holding, PATIENCE_MS));
    assert_status(PAWL_LOCKED, try_open_db(test));
    /* No wait in between: the lock can outlive its process for a moment, and open allows for it. */
    assert_int_equal(kill(child, SIGKILL), 0);
    open_db(test);
    await_doomed_child(child);
    assert_false(recovery_of(test).clean);
}

static void a_foreign_folder_is_left_alone(fixture *test) {
    const char *const names[] = {"notes.txt", "pawl.log", "data.mdb"};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        name_variant(test, "%s", names[i]);
        assert_int_equal(mkdir(test->path.text, 0700), 0);
        const file_path file = path_within(&test->path, names[i]);
        write_text_file(&file, "somebody else's work");
        const uint64_t checksum = checksum_of_file(&file);
        const pawl_status status = try_open_db(test);
        /* A file with one of Pawl's names might also be the remains of a database. */
        assert_status(i > 0 && status == PAWL_CORRUPT ? PAWL_CORRUPT : PAWL_FOREIGN, status);
        assert_int_equal(checksum_of_file(&file), checksum);
        remove_path(&file);
        assert_int_equal(rmdir(test->path.text), 0);
    }
    write_text_file(&test->path, "no folder at all");
    assert_status(PAWL_FOREIGN, try_open_db(test));
}

static void a_missing_or_empty_file_is_never_a_new_world(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    close_db(test);
    const file_path aside = path_within(&test->folder, "aside");
    for (size_t i = 0; i < PAWL_COUNT(data_files); i++) {
        name_variant(test, "%s", data_files[i]);
        const file_path file = path_within(&test->path, data_files[i]);
        const file_path other = path_within(&test->path, data_files[1 - i]);
        const uint64_t checksum = checksum_of_file(&other);
        assert_int_equal(rename(file.text, aside.text), 0);
        assert_status(PAWL_CORRUPT, try_open_db(test));
        assert_error_mentions(data_files[i]);
        write_text_file(&file, "");
        assert_status(PAWL_CORRUPT, try_open_db(test));
        assert_int_equal(checksum_of_file(&other), checksum);
        assert_int_equal(rename(aside.text, file.text), 0);
    }
    const file_path lock = path_within(&test->path, "lock.mdb");
    remove_path(&lock);
    open_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 1);
}

static void the_log_of_another_world_is_refused(fixture *test) {
    const file_path log = path_within(&test->path, "pawl.log");
    const file_path aside = path_within(&test->folder, "aside");
    close_db(test);
    assert_int_equal(rename(log.text, aside.text), 0);
    erase_db(test);
    open_db(test);
    close_db(test);
    assert_int_equal(rename(aside.text, log.text), 0);
    assert_status(PAWL_CORRUPT, try_open_db(test));
}

static void do_nothing(fixture *test) {
    (void)test;
}

static void a_crash_at_any_point_of_creation_leaves_an_empty_world(fixture *test) {
    uint32_t moment = 1;
    for (; crash_at(test, do_nothing, moment); moment++) {
        name_variant(test, "moment %u", moment);
        open_db(test);
        assert_int_equal(recovery_of(test).entities, 0);
        add_player(test, 1);
        erase_db(test);
    }
    assert_true(moment > 4);
}

static void close_refuses_while_the_database_is_in_use(fixture *test) {
    pawl_txn *txn = begin(test);
    assert_status(PAWL_MISUSE, pawl_db_close(test->db));
    assert_ok(spawn_player(txn, 1, NULL));
    commit(txn);
    assert_ok(pawl_runtime_create(test->db, NULL, &test->runtime));
    assert_status(PAWL_MISUSE, pawl_db_close(test->db));
    reopen_db(test);
    assert_int_equal(stored_count(test, "Player"), 1);
}

static void statuses_have_distinct_names(fixture *test) {
    (void)test;
    for (pawl_status status = PAWL_OK; status <= PAWL_SYSTEM_FAILED; status++) {
        for (pawl_status other = PAWL_OK; other < status; other++) {
            assert_string_not_equal(pawl_status_name(status), pawl_status_name(other));
        }
    }
    assert_non_null(pawl_status_name((pawl_status)1000));
    assert_string_equal(pawl_version(), PAWL_VERSION);
}

static int count_inheritable_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        count += fcntl(descriptor, F_GETFD) == 0;
    }
    return count;
}

static void no_descriptor_reaches_a_program_that_the_host_starts(fixture *test) {
    const int before = count_inheritable_descriptors();
    open_db(test);
    assert_int_equal(count_inheritable_descriptors(), before);
}

static void print_to_closed_streams(fixture *test) {
    int *writes = test->shared;
    close_db(test);
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        close(stream);
    }
    open_db(test);
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        *writes += write(stream, "a line for the console\n", 23) >= 0;
    }
}

static void a_host_without_standard_streams_cannot_print_into_the_world(fixture *test) {
    const int *writes = share_memory(test, sizeof *writes);
    const pawl_entity player = add_player(test, 1);
    crash_after(test, print_to_closed_streams);
    assert_int_equal(*writes, 0);
    open_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_new_world_is_reported_as_created),
        TEST(a_closed_world_comes_back_whole),
        TEST_UNOPENED(bad_arguments_are_refused),
        TEST_UNOPENED(nothing_is_created_without_a_schema_or_a_parent),
        TEST(a_second_writer_in_this_process_is_refused),
        TEST(a_second_writer_in_another_process_is_refused),
        TEST_UNOPENED(a_foreign_folder_is_left_alone),
        TEST(a_missing_or_empty_file_is_never_a_new_world),
        TEST(the_log_of_another_world_is_refused),
        TEST_UNOPENED(a_crash_at_any_point_of_creation_leaves_an_empty_world),
        TEST(close_refuses_while_the_database_is_in_use),
        TEST_UNOPENED(statuses_have_distinct_names),
        TEST_UNOPENED(no_descriptor_reaches_a_program_that_the_host_starts),
        TEST(a_host_without_standard_streams_cannot_print_into_the_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
