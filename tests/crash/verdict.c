#include "verdict.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_S = 60 };

static char replay[128];
static char detail[256];

static void say(const char *text) {
    (void)!write(STDERR_FILENO, text, strlen(text));
}

static _Noreturn void end_with(const char *cause) {
    say("VIOLATION: ");
    say(cause);
    say("\n  at: ");
    say(detail);
    say(replay);
    _exit(1);
}

static void on_signal(int number) {
    end_with(number == SIGALRM ? "the case hangs" : "a fatal signal");
}

void verdict_begin(const char *mode, uint64_t seed) {
    static const int fatal[] = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; replay[0] == '\0' && i < PAWL_COUNT(fatal); i++) {
        struct sigaction action;
        sigaction(fatal[i], NULL, &action);
        /* A sanitizer's own report says more. */
        if (action.sa_handler == SIG_DFL) {
            sigaction(fatal[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
        }
    }
    snprintf(replay, sizeof replay, "\n  replay: pawl-crash %s --seed %" PRIu64 " --seeds 1\n",
             mode, seed);
    verdict_detail("the start");
}

void verdict_detail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    alarm(PATIENCE_S);
}

void violation(const char *format, ...) {
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fflush(stdout);
    end_with(cause);
}
