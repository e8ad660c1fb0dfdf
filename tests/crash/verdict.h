/* How the suite fails: at once, with the command that replays the case. */
#ifndef PAWL_TESTS_CRASH_VERDICT_H
#define PAWL_TESTS_CRASH_VERDICT_H

#include <pawl/pawl.h>

#define DEMAND(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
#define DEMAND_OK(call) DEMAND((call) == PAWL_OK, "%s failed: %s", #call, pawl_last_error())
/* For the suite's own calls of the system. */
#define DEMAND_SYSTEM(condition) DEMAND(condition, "the suite cannot go on: %s: %m", #condition)

/* Names the case that starts now. A signal, or a case that hangs, is reported like a violation. */
void verdict_begin(const char *mode, uint64_t seed);
/* Says where in the case the run is, and gives it its time anew. */
void verdict_detail(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
