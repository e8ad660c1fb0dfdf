#include "crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    atomic_uint moments_left;
    atomic_bool *reached; /* shared with the parent */
    const os_table *inner;
} fuse;

void crash_now(void) {
    kill(getpid(), SIGKILL);
    for (;;) {
        pause();
    }
}

static int pass_moment(int result) {
    if (atomic_fetch_sub(&fuse.moments_left, 1) == 1) {
        *fuse.reached = true;
        crash_now();
    }
    return result;
}

#define BETWEEN_MOMENTS(call) (pass_moment(0), pass_moment(fuse.inner->call))

static int fused_make_folder(const os_table *os, const char *path) {
    return BETWEEN_MOMENTS(make_folder(os, path));
}

static int fused_open(const os_table *os, const char *path, os_open_mode mode, os_file *file) {
    return BETWEEN_MOMENTS(open(os, path, mode, file));
}

static int fused_rename(const os_table *os, const char *from, const char *to) {
    return BETWEEN_MOMENTS(rename(os, from, to));
}

static int fused_remove(const os_table *os, const char *path) {
    return BETWEEN_MOMENTS(remove(os, path));
}

static int fused_resize(const os_table *os, os_file file, uint64_t size) {
    return BETWEEN_MOMENTS(resize(os, file, size));
}

static int fused_write(const os_table *os, os_file file, const void *data, size_t size,
                       uint64_t offset) {
    return BETWEEN_MOMENTS(write(os, file, data, size, offset));
}

static int fused_write_synced(const os_table *os, os_writer *writer, const void *data, size_t size,
                              uint64_t offset, size_t *written) {
    return BETWEEN_MOMENTS(write_synced(os, writer, data, size, offset, written));
}

static int fused_commit_store(const os_table *os, int (*finish)(void *transaction),
                              void *transaction) {
    return BETWEEN_MOMENTS(commit_store(os, finish, transaction));
}

pid_t start_doomed_child(fixture *test, crash_work *work) {
    close_db(test);
    assert_int_equal(fflush(NULL), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* Otherwise a failed assertion would go on to run the remaining tests in the child. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        open_db(test);
        work(test);
        crash_now();
    }
    return child;
}

void await_doomed_child(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
        fail_msg("the child failed before its crash, with wait status %d", status);
    }
}

void crash_after(fixture *test, crash_work *work) {
    await_doomed_child(start_doomed_child(test, work));
}

bool crash_at(fixture *test, crash_work *work, uint32_t moment) {
    const os_table *usual = test->os;
    fuse.inner = usual != NULL ? usual : &os_linux;
    fuse.moments_left = moment;
    fuse.reached =
        mmap(NULL, sizeof *fuse.reached, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(fuse.reached != MAP_FAILED);

    os_table fused = *fuse.inner;
    fused.make_folder = fused_make_folder;
    fused.open = fused_open;
    fused.rename = fused_rename;
    fused.remove = fused_remove;
    fused.resize = fused_resize;
    fused.write = fused_write;
    fused.write_synced = fused_write_synced;
    fused.commit_store = fused_commit_store;
    test->os = &fused;
    crash_after(test, work);
    test->os = usual;

    const bool reached = *fuse.reached;
    munmap(fuse.reached, sizeof *fuse.reached);
    return reached;
}
