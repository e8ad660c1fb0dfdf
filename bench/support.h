/* Failure, memory, folders, time and random numbers for the workloads. */
#ifndef PAWL_BENCH_SUPPORT_H
#define PAWL_BENCH_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define MEBIBYTE (UINT64_C(1) << 20)

/* Prints the message and ends the process with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails with `action` and errno's text, unless the call succeeded. */
void check_system(bool succeeded, const char *action);

/* Fails unless a result is the expected one. */
void verify_equal(const char *what, int64_t found, int64_t expected);

/* Returns zeroed, page-aligned memory, and never null. The caller frees it. */
void *allocate(size_t count, size_t size);

/* Removes a folder and everything in it. */
void remove_tree(const char *path);

int64_t now_ns(void);
void sleep_until(int64_t deadline_ns);

/* A well-mixed function of `value`. */
uint64_t scramble(uint64_t value);

/* Every zeroed stream gives the same numbers, so every contender gets the same work. */
typedef struct random_stream {
    uint64_t drawn;
} random_stream;

uint32_t random_below(random_stream *stream, uint32_t limit);

/* Returns the numbers below `count` in a fixed random order. The caller frees them. */
uint32_t *shuffled(uint32_t count);

/* Sorts the figures, and returns the least that `percent` of them do not exceed. */
double percentile(double *figures, size_t count, size_t percent);

#endif
