/* cmocka, and assertions about statuses. */
#ifndef PAWL_TESTS_SUPPORT_CHECK_H
#define PAWL_TESTS_SUPPORT_CHECK_H

#include <pawl/pawl.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The size of a long workload. The thread sanitizer is some fifty times slower, and gets a share.
 */
#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER 1
#elif defined(__has_feature)
#define UNDER_THREAD_SANITIZER __has_feature(thread_sanitizer)
#else
#define UNDER_THREAD_SANITIZER 0
#endif
#define WORKLOAD(size, share) ((size) / (UNDER_THREAD_SANITIZER ? (share) : 1))

/* These leave the test by longjmp, so they are for the test's own thread, outside callbacks. Any
 * status but PAWL_OK must come with a message. */
#define assert_status(expected, call) check_status(expected, call, #call, __FILE__, __LINE__)
#define assert_ok(call) check_status(PAWL_OK, call, #call, __FILE__, __LINE__)
#define assert_error_mentions(text) check_error_mentions(text, __FILE__, __LINE__)

/* The assertion for systems, handlers and other threads: it returns a failure from the caller. */
#define EXPECT(condition) \
    PAWL_TRY((condition) ? PAWL_OK : unmet_expectation(#condition, __FILE__, __LINE__))

void check_status(pawl_status expected, pawl_status actual, const char *call, const char *file,
                  int line);
void check_error_mentions(const char *text, const char *file, int line);
pawl_status unmet_expectation(const char *condition, const char *file, int line);

#endif
