#include "process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

atomic_bool stop_requested;

static void request_stop(int signal_number) {
    (void)signal_number;
    stop_requested = true;
}

void catch_stop_signals(void) {
    const struct sigaction stop = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    (void)sigaction(SIGINT, &stop, NULL);
    (void)sigaction(SIGTERM, &stop, NULL);
}

void allow_many_sockets(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int64_t now_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

bool parse_number(const char *name, const char *text, uint64_t least, uint64_t most,
                  uint64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (text[0] >= '0' && text[0] <= '9' && *end == '\0' && errno == 0 && *number >= least &&
        *number <= most) {
        return true;
    }
    (void)fprintf(stderr,
                  "%s: %s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"\n",
                  program_invocation_short_name, name, least, most, text);
    return false;
}
