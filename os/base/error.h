/* Error messages. Each thread has one, which pawl_last_error returns. A function that fails sets
 * it, usually through FAIL, and returns a status. */
#ifndef PAWL_OS_BASE_ERROR_H
#define PAWL_OS_BASE_ERROR_H

#include "os/base/invariant.h"

#include <pawl/base.h>

#include <errno.h>

enum {
    MESSAGE_BYTES = 8192, /* a thread's message; that of a refused migration is long */
    ERROR_BYTES = 1024    /* a saved message, or one for the log callback */
};

/* Sets the thread's message. The arguments may include pawl_last_error(). */
__attribute__((format(printf, 1, 2), cold)) void error_set(const char *format, ...);
/* Sets the thread's message, and ends it with the text of the errno value `code`. */
__attribute__((format(printf, 2, 3), cold)) void error_set_os(int code, const char *format, ...);

void error_clear(void);

/* The thread's message if the application set it with pawl_fail(PAWL_ABORTED, ...), or else null.
 */
const char *error_abort_reason(void);

/* These set the thread's message, and evaluate to the status to return. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (pawl_status)(status))
#define FAIL_OS(code, ...) (error_set_os(code, __VA_ARGS__), error_os_status(code))
#define FAIL_MEMORY() FAIL(PAWL_NO_MEMORY, "out of memory")

/* Returns PAWL_INVALID from the calling function if the argument is null. */
#define REQUIRE(pointer)                                                  \
    do {                                                                  \
        if (UNLIKELY((pointer) == NULL)) {                                \
            return FAIL(PAWL_INVALID, "`%s` must not be null", #pointer); \
        }                                                                 \
    } while (0)

/* Returns the status for an errno value that is not 0. */
static inline pawl_status error_os_status(int code) {
    return code == ENOMEM ? PAWL_NO_MEMORY : PAWL_IO;
}

/* A failure kept for later, or for another thread. */
typedef struct saved_error {
    pawl_status status;
    char message[ERROR_BYTES];
} saved_error;

/* Saves `status` and the thread's message, unless `status` is PAWL_OK or `saved` holds a failure
 * already. */
void error_save(saved_error *saved, pawl_status status);

/* Returns the saved status. If that is a failure, its message becomes the calling thread's. */
static inline pawl_status error_restore(const saved_error *saved) {
    return saved->status == PAWL_OK ? PAWL_OK : FAIL(saved->status, "%s", saved->message);
}

#endif
