/* The calling thread's message, for pawl_last_error. */
#ifndef PAWL_OS_BASE_ERROR_H
#define PAWL_OS_BASE_ERROR_H

#include "os/base/invariant.h"

#include <pawl/base.h>

#include <errno.h>

enum {
    MESSAGE_BYTES = 8192, /* a refused migration lists much */
    ERROR_BYTES = 1024    /* what is kept for later */
};

/* The arguments may include pawl_last_error(). */
__attribute__((format(printf, 1, 2), cold)) void error_set(const char *format, ...);
/* Ends the message with the text of an errno value. */
__attribute__((format(printf, 2, 3), cold)) void error_set_os(int code, const char *format, ...);

void error_clear(void);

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

static inline pawl_status error_os_status(int code) {
    return code == ENOMEM ? PAWL_NO_MEMORY : PAWL_IO;
}

/* A failure kept for later, or for another thread. */
typedef struct saved_error {
    pawl_status status;
    char message[ERROR_BYTES];
} saved_error;

/* Keeps `status` and the thread's message, unless it is PAWL_OK or a failure is kept already. */
void error_save(saved_error *saved, pawl_status status);

static inline pawl_status error_restore(const saved_error *saved) {
    return saved->status == PAWL_OK ? PAWL_OK : FAIL(saved->status, "%s", saved->message);
}

#endif
