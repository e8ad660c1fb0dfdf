/* Pawl's threads leave signals to the host's threads, and let faults reach the host's handlers. */
#include "town.h"

#include "support/task.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

static const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) |
                               SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);
static const uint64_t others = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGPIPE);

/* Also true of a thread that has ended, and of the kernel's workers for io_uring. */
static bool has_right_mask(const char *status_path) {
    char text[4096] = {0};
    FILE *file = fopen(status_path, "r");
    if (file == NULL) {
        return true;
    }
    const size_t size = fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    const char *mask = strstr(text, "SigBlk:");
    return size == 0 || strstr(text, "Name:\tiou-") != NULL ||
           (mask != NULL && (strtoull(mask + 7, NULL, 16) & (faults | others)) == others);
}

static glob_t list_threads(void) {
    glob_t found;
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
    return found;
}

static bool is_listed(const glob_t *threads, const char *path) {
    for (size_t i = 0; i < threads->gl_pathc; i++) {
        if (strcmp(threads->gl_pathv[i], path) == 0) {
            return true;
        }
    }
    return false;
}

static pawl_status end_at_once(void *unused) {
    (void)unused;
    return PAWL_OK;
}

static void every_thread_blocks_signals_but_not_faults(fixture *test) {
    /* A sanitizer may start a thread of its own along with the first. */
    assert_ok(run_on_another_thread(end_at_once, NULL));
    glob_t before = list_threads();
    town place = {0};
    open_land(test, PLAIN_LAND);
    open_town(&place, test);
    glob_t after = list_threads();
    uint32_t started = 0;
    for (size_t i = 0; i < after.gl_pathc; i++) {
        if (!is_listed(&before, after.gl_pathv[i])) {
            /* The C library blocks every signal in a thread until it has begun. */
            AWAIT(has_right_mask(after.gl_pathv[i]));
            started++;
        }
    }
    assert_true(started >= 2); /* the log's and the server's */
    globfree(&before);
    globfree(&after);
    close_town(&place);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_UNOPENED(every_thread_blocks_signals_but_not_faults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
