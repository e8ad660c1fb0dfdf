#include "support.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAGE_BYTES = 4096, OPEN_FOLDERS = 8 };

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("pawl-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    /* No exit handlers: an open world's threads are still running. */
    _Exit(EXIT_FAILURE);
}

void check_system(bool succeeded, const char *action) {
    if (!succeeded) {
        fail("cannot %s: %s", action, strerror(errno));
    }
}

void verify_equal(const char *what, int64_t found, int64_t expected) {
    if (found != expected) {
        fail("wrong result: %s is %" PRId64 ", expected %" PRId64, what, found, expected);
    }
}

void *allocate(size_t count, size_t size) {
    void *memory = NULL;
    if (posix_memalign(&memory, PAGE_BYTES, count * size) != 0) {
        fail("no memory for %zu items of %zu bytes", count, size);
    }
    return memset(memory, 0, count * size);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0) {
        fail("cannot remove %s: %s", path, strerror(errno));
    }
}

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

void sleep_until(int64_t deadline_ns) {
    const struct timespec deadline = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR) {
    }
}

uint64_t scramble(uint64_t value) {
    /* Multiplying by 2^64 over the golden ratio carries low bits up; the shift brings them down. */
    for (uint32_t pass = 0; pass < 3; pass++) {
        value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
        value ^= value >> 32;
    }
    return value;
}

uint32_t random_below(random_stream *stream, uint32_t limit) {
    return (uint32_t)(((scramble(stream->drawn++) >> 32) * limit) >> 32);
}

uint32_t *shuffled(uint32_t count) {
    uint32_t *order = allocate(count, sizeof *order);
    random_stream stream = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = random_below(&stream, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static int compare_figures(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

double percentile(double *figures, size_t count, size_t percent) {
    qsort(figures, count, sizeof *figures, compare_figures);
    return figures[(count * percent + 99) / 100 - 1];
}
