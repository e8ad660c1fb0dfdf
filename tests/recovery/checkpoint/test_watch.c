/* Somebody deletes, replaces or cuts short the files of a running game. */
#include "support/task.h"
#include "support/wreck.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_bool has_heard[PAWL_ERROR + 1];

static void hear(void *user, pawl_severity severity, const char *message) {
    (void)user, (void)message;
    atomic_store(&has_heard[severity], true);
}

static void open_listening(fixture *test) {
    atomic_store(&has_heard[PAWL_WARNING], false);
    atomic_store(&has_heard[PAWL_ERROR], false);
    test->options.on_log = hear;
    open_db(test);
}

typedef enum harm { DELETE, RENAME, SWAP, EMPTY, HALVE, PUT_OLDER, PUT_FOREIGN } harm;

typedef struct mishap {
    world_file file;
    harm harm;
    const char *message;
} mishap;

static const mishap mishaps[] = {
    {WORLD_LOG, DELETE, "pawl.log was deleted"},
    {WORLD_LOG, RENAME, "pawl.log was deleted or moved"},
    {WORLD_LOG, SWAP, "pawl.log was replaced"},
    {WORLD_LOG, EMPTY, "pawl.log was cut short"},
    {WORLD_LOG, HALVE, "pawl.log was cut short"},
    {WORLD_LOG, PUT_OLDER, "pawl.log was overwritten"},
    {WORLD_LOG, PUT_FOREIGN, "pawl.log was overwritten"},
    {WORLD_STORE, DELETE, "data.mdb was deleted"},
    {WORLD_STORE, SWAP, "data.mdb was replaced"},
    {WORLD_STORE, EMPTY, "data.mdb was cut short"},
    {WORLD_STORE, HALVE, "data.mdb was cut short"},
    {WORLD_STORE, PUT_OLDER, "data.mdb was overwritten"},
    {WORLD_STORE, PUT_FOREIGN, "data.mdb was overwritten"},
    {WORLD_LOCK, EMPTY, "lock.mdb that was cut short"},
};

static void write_over(const file_path *path, file_image image) {
    const int file = open(path->text, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(file, image.bytes, image.size), image.size);
    assert_int_equal(close(file), 0);
}

/* Gives the fixture a short history, and returns its files from the middle or the end of that. */
static world_image live_a_little(fixture *test, bool takes_the_end) {
    open_listening(test);
    const pawl_entity player = add_player(test, 1);
    assert_ok(pawl_db_checkpoint(test->db));
    world_image image = take_image(test);
    store_amount(test, player, "Wallet", 2);
    assert_ok(pawl_db_checkpoint(test->db));
    if (takes_the_end) {
        free_image(&image);
        image = take_image(test);
    }
    return image;
}

static void suffer(fixture *test, const mishap *planned) {
    const file_path path = path_within(&test->path, world_file_names[planned->file]);
    const file_path aside = path_within(&test->folder, "aside");
    world_image image = live_a_little(test, planned->harm != PUT_OLDER);
    if (planned->harm == PUT_FOREIGN) {
        erase_db(test);
        world_image unused = live_a_little(test, false);
        free_image(&unused);
    }
    if (planned->harm == DELETE) {
        remove_path(&path);
    } else if (planned->harm == RENAME) {
        assert_int_equal(rename(path.text, aside.text), 0);
    } else if (planned->harm == SWAP) {
        remove_path(&aside);
        write_over(&aside, image.files[planned->file]);
        assert_int_equal(rename(aside.text, path.text), 0);
    } else if (planned->harm == EMPTY || planned->harm == HALVE) {
        const off_t size = planned->harm == HALVE ? (off_t)size_of_file(&path) / 2 : 0;
        assert_int_equal(truncate(path.text, size), 0);
    } else {
        write_over(&path, image.files[planned->file]);
    }
    free_image(&image);
}

static void assert_close_fails(fixture *test, const char *message) {
    const pawl_status status = pawl_db_close(test->db);
    test->db = NULL;
    assert_int_not_equal(status, PAWL_OK);
    assert_error_mentions(message);
    assert_true(atomic_load(&has_heard[PAWL_ERROR]));
    remove_path(&test->path);
}

static void assert_writes_are_refused(const fixture *test, const char *message) {
    pawl_txn *txn = NULL;
    pawl_status status = pawl_txn_begin(test->db, NULL, &txn);
    if (status == PAWL_OK) {
        (void)spawn_player(txn, 1, NULL);
        status = pawl_txn_commit(txn, NULL);
    }
    assert_status(PAWL_IO, status);
    assert_error_mentions(message);
}

/* Without threads, no routine check can come first. */
static void go_without_threads(fixture *test) {
    static os_table threadless;
    threadless = os_linux;
    threadless.start_thread = NULL;
    test->os = &threadless;
}

static void a_checkpoint_notices_each_mishap(fixture *test) {
    go_without_threads(test);
    for (size_t i = 0; i < PAWL_COUNT(mishaps); i++) {
        name_variant(test, "mishap %zu", i);
        suffer(test, &mishaps[i]);
        assert_status(PAWL_IO, pawl_db_checkpoint(test->db));
        assert_writes_are_refused(test, mishaps[i].message);
        assert_close_fails(test, mishaps[i].message);
    }
}

static void a_close_notices_each_mishap(fixture *test) {
    go_without_threads(test);
    for (size_t i = 0; i < PAWL_COUNT(mishaps); i++) {
        name_variant(test, "mishap %zu", i);
        suffer(test, &mishaps[i]);
        assert_close_fails(test, mishaps[i].message);
    }
}

static void an_idle_game_notices(fixture *test) {
    static const mishap some[] = {{WORLD_LOG, DELETE, "pawl.log was deleted"},
                                  {WORLD_LOG, PUT_OLDER, "pawl.log was overwritten"},
                                  {WORLD_STORE, HALVE, "data.mdb was cut short"}};
    for (size_t i = 0; i < PAWL_COUNT(some); i++) {
        name_variant(test, "mishap %zu", i);
        suffer(test, &some[i]);
        assert_true(await_flag(&has_heard[PAWL_ERROR], PATIENCE_MS));
        assert_writes_are_refused(test, some[i].message);
        assert_close_fails(test, some[i].message);
    }
}

static void writing_on_does_not_hide_a_mishap_to_the_log(fixture *test) {
    static const mishap some[] = {{WORLD_LOG, HALVE, "pawl.log was cut short"},
                                  {WORLD_LOG, PUT_OLDER, "pawl.log was overwritten"}};
    go_without_threads(test);
    for (size_t i = 0; i < PAWL_COUNT(some); i++) {
        name_variant(test, "mishap %zu", i);
        suffer(test, &some[i]);
        pawl_status status = PAWL_OK;
        for (int round = 0; round < SEGMENT_BYTES / OS_SECTOR_BYTES && status == PAWL_OK; round++) {
            add_player(test, 1);
            status = pawl_db_flush(test->db);
        }
        assert_close_fails(test, some[i].message);
    }
}

static void a_page_is_not_read_from_a_store_that_was_cut_short(fixture *test) {
    const file_path path = path_within(&test->path, "data.mdb");
    int64_t sum = 0;
    go_without_threads(test);
    open_db(test);
    for (int i = 0; i < 5000; i++) {
        add_player(test, 1);
    }
    close_db(test);
    test->options.page_budget_bytes = 1;
    open_listening(test);
    assert_int_equal(truncate(path.text, 0), 0);
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_status(PAWL_IO, sum_amounts(txn, "Mana", &sum));
    roll_back(txn);
    assert_close_fails(test, "data.mdb was cut short");
}

static void a_deleted_or_replaced_folder_stops_the_game(fixture *test) {
    const file_path aside = path_within(&test->folder, "aside");
    open_listening(test);
    remove_path(&test->path);
    assert_close_fails(test, "deleted");
    open_listening(test);
    assert_int_equal(rename(test->path.text, aside.text), 0);
    assert_int_equal(mkdir(test->path.text, 0700), 0);
    assert_close_fails(test, "was replaced");
}

static void a_moved_folder_and_a_deleted_lock_file_lose_nothing(fixture *test) {
    const file_path aside = path_within(&test->folder, "aside");
    const file_path lock = path_within(&aside, "lock.mdb");
    open_listening(test);
    assert_int_equal(rename(test->path.text, aside.text), 0);
    remove_path(&lock);
    const pawl_entity player = add_player(test, 7);
    close_db(test);
    assert_true(atomic_load(&has_heard[PAWL_WARNING]));
    test->path = aside;
    open_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 7);
}

static void a_game_may_change_its_working_folder(fixture *test) {
    const file_path whole = test->path;
    assert_int_equal(chdir(test->folder.text), 0);
    test->path = (file_path){"dev"};
    open_listening(test);
    assert_int_equal(chdir("/"), 0);
    close_db(test);
    test->path = whole;
    assert_false(atomic_load(&has_heard[PAWL_WARNING]));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_checkpoint_notices_each_mishap),
        TEST_UNOPENED(a_close_notices_each_mishap),
        TEST_UNOPENED(an_idle_game_notices),
        TEST_UNOPENED(writing_on_does_not_hide_a_mishap_to_the_log),
        TEST_UNOPENED(a_page_is_not_read_from_a_store_that_was_cut_short),
        TEST_UNOPENED(a_deleted_or_replaced_folder_stops_the_game),
        TEST_UNOPENED(a_moved_folder_and_a_deleted_lock_file_lose_nothing),
        TEST_UNOPENED(a_game_may_change_its_working_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
