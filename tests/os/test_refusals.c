/* A database goes on when the kernel refuses it a thread or a barrier, and names other refusals. */
#include "support/crash.h"
#include "support/task.h"

#include "db/api/db.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { VERSION_LIMIT_BYTES = 64 << 10, UNPRIVILEGED_ID = 65534, LATE_COMMITS = 3 };

static atomic_bool is_at_limit;

static pawl_status spawn_one(pawl_txn *txn, void *unused) {
    (void)unused;
    pawl_entity player;
    return spawn_player(txn, 1, &player);
}

static pawl_status commit_at_limit(void *db) {
    const pawl_txn_options immediate = {.durability = PAWL_IMMEDIATE};
    EXPECT(await_flag(&is_at_limit, PATIENCE_MS));
    for (int i = 0; i < LATE_COMMITS; i++) {
        PAWL_TRY(pawl_txn_retry(db, &immediate, 0, spawn_one, NULL, NULL));
    }
    return PAWL_OK;
}

/* The thread has not written before, so io_uring has no worker for it. */
static void commit_from_a_late_thread(fixture *test) {
    task late;
    start_task(&late, commit_at_limit, test->db);
    if (geteuid() == 0) { /* the limit does not bind root */
        assert_int_equal(chmod(test->folder.text, 0755), 0);
        assert_int_equal(chmod(test->path.text, 0755), 0);
        assert_int_equal(setuid(UNPRIVILEGED_ID), 0);
    }
    assert_int_equal(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}), 0);
    atomic_store(&is_at_limit, true);
    assert_ok(join_task(&late));
}

static void commits_go_on_at_the_limit_on_threads(fixture *test) {
    crash_after(test, commit_from_a_late_thread);
    open_db(test);
    assert_int_equal(stored_count(test, "Player"), LATE_COMMITS);
}

/* Binds the calling thread, and those that it starts. Returns false where there is no seccomp. */
static bool refuse_membarrier(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {PAWL_COUNT(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static pawl_status try_seccomp(void *unused) {
    (void)unused;
    return refuse_membarrier() ? PAWL_OK : PAWL_DENIED;
}

static void write_until_expiries(const fixture *test, pawl_entity player, uint64_t expiries) {
    for (int i = 0; i < VERSION_LIMIT_BYTES && stats_of(test).expired_snapshots < expiries; i++) {
        store_amount(test, player, "Wallet", i);
    }
    assert_int_equal(stats_of(test).expired_snapshots, expiries);
}

/* An idle reader stops holding versions back, and a run in hand stays as it was. */
static void expire_without_a_barrier(fixture *test) {
    assert_true(refuse_membarrier());
    if (test->db == NULL) {
        open_db(test);
    }
    const pawl_entity player = add_player(test, -1);
    pawl_txn *idle = begin(test);
    write_until_expiries(test, player, 1);
    for (int i = 0; i < 5000; i++) {
        store_amount(test, player, "Wallet", -2);
    }
    assert_true(stats_of(test).version_bytes <= VERSION_LIMIT_BYTES);
    int64_t amount = 0;
    assert_status(PAWL_EXPIRED, read_amount(idle, player, "Wallet", &amount));
    assert_false(atomic_load(&test->db->world.mvcc.snapshots.has_process_barrier));

    fence_durably(test);
    pawl_cursor *cursor = open_cursor(begin(test), (pawl_query){.reads = "Wallet"});
    const int64_t *amounts = pawl_run_column(pawl_cursor_next(cursor), "Wallet", sizeof(int64_t));
    write_until_expiries(test, player, 2);
    store_amount(test, player, "Wallet", 1);
    assert_int_equal(amounts[0], -2);
}

static void reopen_and_expire_without_a_barrier(fixture *test) {
    close_db(test);
    expire_without_a_barrier(test);
}

static void snapshots_expire_when_membarrier_is_refused(fixture *test) {
    if (run_on_another_thread(try_seccomp, NULL) != PAWL_OK) {
        skip_test(test);
        return;
    }
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    crash_after(test, expire_without_a_barrier);
    erase_db(test);
    crash_after(test, reopen_and_expire_without_a_barrier);
}

static void a_system_error_is_given_in_words(fixture *test) {
    assert_int_equal(symlink(test->path.text, test->path.text), 0);
    assert_int_not_equal(try_open_db(test), PAWL_OK);
    assert_error_mentions(strerror(ELOOP));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(commits_go_on_at_the_limit_on_threads),
        TEST_UNOPENED(snapshots_expire_when_membarrier_is_refused),
        TEST_UNOPENED(a_system_error_is_given_in_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
