/* Checks and a scratch folder for the programs of release 0.1. Frozen: see ../README.md. */
#ifndef RELEASED_CHECK_H
#define RELEASED_CHECK_H

#define _GNU_SOURCE

#include <pawl/pawl.h>

#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

static inline void check(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text, pawl_last_error());
        exit(1);
    }
}

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
#define OK(...) check((__VA_ARGS__) == PAWL_OK, #__VA_ARGS__, __FILE__, __LINE__)

static inline bool same(const char *text, const char *expected) {
    return text != NULL && strcmp(text, expected) == 0;
}

static inline bool becomes_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) == 1;
}

static char scratch[4096];

static inline int remove_entry(const char *path, const struct stat *info, int kind,
                               struct FTW *at) {
    (void)info, (void)kind, (void)at;
    return remove(path);
}

static inline void remove_scratch(void) {
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Moves into a new folder, which is removed at exit. */
static inline void enter_scratch(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/pawl-released.XXXXXX", parent != NULL ? parent : "/tmp");
    CHECK(mkdtemp(scratch) != NULL && atexit(remove_scratch) == 0 && chdir(scratch) == 0);
}

#endif
