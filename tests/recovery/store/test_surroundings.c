/* A world meets its surroundings: other users, forks, limits, mounts, LMDB's own tools, and other
 * versions of its libraries. */
#include "support/sketch.h"
#include "support/wreck.h"

#include <errno.h>
#include <lmdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct versions {
    int lmdb[3];
    unsigned xxhash;
} versions;

static const versions usual = {{0, 9, 24}, 801};
static versions loaded;

/* These two take the place of the libraries' own. */
char *mdb_version(int *major, int *minor, int *patch) {
    int *const parts[] = {major, minor, patch};
    for (size_t i = 0; i < PAWL_COUNT(parts); i++) {
        if (parts[i] != NULL) {
            *parts[i] = loaded.lmdb[i];
        }
    }
    return "LMDB";
}

unsigned XXH_versionNumber(void) { /* NOLINT(readability-identifier-naming) */
    return loaded.xxhash;
}

static struct stat status_of(const fixture *test, const char *name) {
    struct stat status;
    assert_int_equal(stat(path_within(&test->path, name).text, &status), 0);
    return status;
}

static void a_new_world_is_private(fixture *test) {
    const mode_t mask = umask(0);
    open_db(test);
    umask(mask);
    assert_int_equal(status_of(test, ".").st_mode & 0777, 0700);
    for (world_file i = 0; i < WORLD_FILES; i++) {
        assert_int_equal(status_of(test, world_file_names[i]).st_mode & 0777, 0600);
    }
}

static void files_that_join_a_world_get_its_owner_and_mode(fixture *test) {
    const uid_t owner = geteuid() == 0 ? 1234 : geteuid();
    const gid_t group = geteuid() == 0 ? 4321 : getegid();
    const file_path lock = path_within(&test->path, "lock.mdb");
    open_as(test, "Gold versioned amount:i32; Hero = Gold");
    close_db(test);
    for (world_file i = 0; i < WORLD_FILES; i++) {
        const file_path path = path_within(&test->path, world_file_names[i]);
        assert_int_equal(chown(path.text, owner, group), 0);
        assert_int_equal(chmod(path.text, 0664), 0);
    }
    remove_path(&lock);
    migrate_to(test, "Gold versioned amount:i64; Hero = Gold");
    for (world_file i = 0; i < WORLD_FILES; i++) {
        const struct stat status = status_of(test, world_file_names[i]);
        assert_int_equal(status.st_mode & 0777, 0664);
        assert_int_equal(status.st_uid, owner);
        assert_int_equal(status.st_gid, group);
    }
}

/* Returns how much the store grows while one value changes at each of 100 checkpoints. */
static uint64_t growth_in_churn(const fixture *test) {
    const pawl_entity player = add_player(test, 0);
    assert_ok(pawl_db_checkpoint(test->db));
    const uint64_t before = stats_of(test).store_file_bytes;
    for (int64_t amount = 1; amount <= 100; amount++) {
        store_amount(test, player, "Wallet", amount);
        assert_ok(pawl_db_checkpoint(test->db));
    }
    return stats_of(test).store_file_bytes - before;
}

enum { SETTLED_BYTES = 100 * OS_SECTOR_BYTES }; /* a held snapshot costs some pages each time */

static void a_close_unlocks_though_a_forked_child_lives(fixture *test) {
    pawl_db *reader = NULL;
    int ends[2];
    char byte = 0;
    open_without_threads(test);
    const pawl_options paged = {.read_only = true, .page_budget_bytes = 1};
    assert_ok(pawl_db_open(test->path.text, &paged, &reader));
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        (void)!read(ends[0], &byte, 1);
        (void)raise(SIGKILL);
    }
    assert_ok(pawl_db_close(reader));
    assert_in_range(growth_in_churn(test), 0, SETTLED_BYTES);
    reopen_db(test);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void a_forked_child_cannot_close_the_world(fixture *test) {
    int status = 0;
    open_without_threads(test);
    const pid_t child = fork();
    if (child == 0) {
        (void)raise(pawl_db_close(test->db) == PAWL_MISUSE ? SIGKILL : SIGTERM);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    reopen_db(test);
}

static void a_link_in_the_place_of_the_lock_file_makes_no_file_elsewhere(fixture *test) {
    const file_path lock = path_within(&test->path, "lock.mdb");
    struct stat found;
    open_db(test);
    close_db(test);
    assert_true(unlink(lock.text) == 0 && symlink("elsewhere", lock.text) == 0);
    open_db(test);
    assert_true(lstat(lock.text, &found) == 0 && S_ISREG(found.st_mode));
}

static void a_killed_lmdb_tool_does_not_make_the_store_grow(fixture *test) {
    int status = 0;
    open_without_threads(test);
    const pid_t child = fork();
    if (child == 0) {
        MDB_env *environment = NULL;
        MDB_txn *txn = NULL;
        if (mdb_env_create(&environment) == 0 &&
            mdb_env_open(environment, test->path.text, MDB_RDONLY, 0600) == 0 &&
            mdb_txn_begin(environment, NULL, MDB_RDONLY, &txn) == 0) {
            (void)raise(SIGKILL);
        }
        _exit(1);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_in_range(growth_in_churn(test), 0, SETTLED_BYTES);
}

/* Returns the size of this process's maps of a file of the world. */
static uint64_t mapped_bytes(const fixture *test, const char *name) {
    const file_path path = path_within(&test->path, name);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    uint64_t bytes = 0;
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps) != NULL) {
        char *dash = NULL;
        const uint64_t start = strtoull(line, &dash, 16);
        bytes += strstr(line, path.text) != NULL ? strtoull(dash + 1, NULL, 16) - start : 0;
    }
    assert_int_equal(fclose(maps), 0);
    return bytes;
}

/* A real limit would leave the sanitizers no room. */
static uint64_t tight_limit(const os_table *os) {
    (void)os;
    return 32 << 20;
}

static void under_an_address_limit_an_open_maps_no_more_than_the_last_run(fixture *test) {
    static os_table limited;
    static Blob blobs[600];
    limited = os_linux;
    limited.address_limit = tight_limit;
    test->os = &limited;
    open_db(test);
    memset(blobs, 1, sizeof blobs);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Chest", &(pawl_initial)PAWL_INITIAL(Blob, blobs), 1,
                             PAWL_COUNT(blobs), NULL));
    commit(txn);
    assert_ok(pawl_db_checkpoint(test->db));
    reopen_db(test);
    assert_in_range(mapped_bytes(test, "data.mdb"), sizeof blobs,
                    stats_of(test).store_file_bytes + (1 << 20));
}

static bool always(const os_table *os, const char *path) {
    (void)os, (void)path;
    return true;
}

static void where_files_are_copied_on_write_the_lock_file_is_elsewhere(fixture *test) {
    static os_table copying;
    copying = os_linux;
    copying.copies_on_write = always;
    test->os = &copying;
    open_db(test);
    const pawl_entity player = add_player(test, 7);
    reopen_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 7);
    assert_true(mapped_bytes(test, "data.mdb") > 0);
    assert_int_equal(mapped_bytes(test, "lock.mdb"), 0);
}

static struct stat parent;

static int sync_all_but_the_parent(const os_table *os, os_file file) {
    struct stat status;
    const bool is_parent = fstat(file.handle, &status) == 0 && status.st_ino == parent.st_ino;
    return is_parent ? EINVAL : os_linux.sync(os, file);
}

static void only_a_folder_that_pawl_made_needs_a_parent_that_syncs(fixture *test) {
    static os_table mounted;
    mounted = os_linux;
    mounted.sync = sync_all_but_the_parent;
    test->os = &mounted;
    assert_int_equal(stat(test->folder.text, &parent), 0);
    assert_status(PAWL_IO, try_open_db(test));
    remove_path(&test->path);
    assert_int_equal(mkdir(test->path.text, 0700), 0);
    open_db(test);
}

static void libraries_with_other_formats_are_refused(fixture *test) {
    static const struct {
        versions loaded;
        const char *message;
    } refused[] = {{{{1, 0, 0}, 801}, "LMDB 1.0.0"},
                   {{{0, 9, 90}, 801}, "LMDB 0.9.90"},
                   {{{0, 9, 24}, 703}, "xxHash 0.7.3"}};
    const file_path copy = path_within(&test->folder, "copy");
    close_db(test);
    for (size_t i = 0; i < PAWL_COUNT(refused); i++) {
        loaded = refused[i].loaded;
        assert_status(PAWL_INVALID, try_open_db(test));
        assert_error_mentions(refused[i].message);
        assert_status(PAWL_INVALID, pawl_check(test->path.text, NULL, NULL));
        assert_status(PAWL_INVALID, pawl_backup(test->path.text, copy.text, NULL, NULL));
        assert_false(path_exists(&copy));
    }
    loaded = usual;
}

enum { LARGE_PAGE_BYTES = 16 << 10, PAGE_SIZE_OFFSET = 40 };

/* Gives a new file of LMDB's larger pages, before its first commit. */
static int write_large_metas(const os_table *os, os_file file, const void *data, size_t size,
                             uint64_t offset) {
    static uint8_t pages[2][LARGE_PAGE_BYTES];
    const uint32_t magic = 0xbeefc0de;
    const uint32_t page_bytes = LARGE_PAGE_BYTES;
    if (offset != 0 || memcmp((const uint8_t *)data + 16, &magic, sizeof magic) != 0) {
        return os_linux.write(os, file, data, size, offset);
    }
    for (size_t i = 0; i < 2; i++) {
        memcpy(pages[i], (const uint8_t *)data + i * size / 2, size / 2);
        memcpy(pages[i] + PAGE_SIZE_OFFSET, &page_bytes, sizeof page_bytes);
    }
    return os_linux.write(os, file, pages, sizeof pages, 0);
}

static void a_store_with_large_pages_needs_a_newer_lmdb_or_a_backup(fixture *test) {
    static os_table large;
    const file_path copy = path_within(&test->folder, "copy");
    large = os_linux;
    large.write = write_large_metas;
    test->os = &large;
    loaded.lmdb[2] = 30;
    open_db(test);
    const pawl_entity player = add_player(test, 7);
    close_db(test);
    loaded = usual;
    test->os = NULL;
    assert_status(PAWL_INVALID, try_open_db(test));
    assert_error_mentions("0.9.30");
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    test->path = copy;
    open_db(test);
    assert_int_equal(stored_amount(test, player, "Wallet"), 7);
}

int main(void) {
    loaded = usual;
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_new_world_is_private),
        TEST_UNOPENED(files_that_join_a_world_get_its_owner_and_mode),
        TEST_UNOPENED(a_close_unlocks_though_a_forked_child_lives),
        TEST_UNOPENED(a_forked_child_cannot_close_the_world),
        TEST_UNOPENED(a_link_in_the_place_of_the_lock_file_makes_no_file_elsewhere),
        TEST_UNOPENED(a_killed_lmdb_tool_does_not_make_the_store_grow),
        TEST_UNOPENED(under_an_address_limit_an_open_maps_no_more_than_the_last_run),
        TEST_UNOPENED(where_files_are_copied_on_write_the_lock_file_is_elsewhere),
        TEST_UNOPENED(only_a_folder_that_pawl_made_needs_a_parent_that_syncs),
        TEST(libraries_with_other_formats_are_refused),
        TEST_UNOPENED(a_store_with_large_pages_needs_a_newer_lmdb_or_a_backup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
