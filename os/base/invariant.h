/* Assertions. They state what Pawl's own code guarantees, and never check input: an argument, a
 * file or a failed system call gets a status instead.
 *
 * The tests, the crash suite and the fuzzers are built with PAWL_ASSERTIONS, and abort on a broken
 * invariant. In any other build the condition is compiled but not evaluated. */
#ifndef PAWL_OS_BASE_INVARIANT_H
#define PAWL_OS_BASE_INVARIANT_H

#include "os/base/compiler.h"

#ifdef PAWL_ASSERTIONS
enum { HAS_ASSERTIONS = 1 };
#else
enum { HAS_ASSERTIONS = 0 };
#endif

/* Prints the condition and its position, and aborts. */
__attribute__((noreturn, cold)) void invariant_broken(const char *condition, const char *file,
                                                      int line);

/* The condition must have no side effect. */
#ifdef PAWL_ASSERTIONS
#define ASSERT(condition) \
    (LIKELY(condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))
#else
#define ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
