/* The client library's error message, which is separate from the engine's. */
#ifndef PAWL_NET_FAILURE_H
#define PAWL_NET_FAILURE_H

#include <pawl/base.h>

enum { FAILURE_BYTES = 320 };

/* Sets this thread's message. Bytes other than printable ASCII become '?', since some of the text
 * comes from the server. */
void set_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define FAIL(status, ...) (set_failure(__VA_ARGS__), (pawl_status)(status))
#define NO_MEMORY() FAIL(PAWL_NO_MEMORY, "the client is out of memory")
#define MUST_HAVE(condition, names) \
    PAWL_TRY((condition) ? PAWL_OK : FAIL(PAWL_INVALID, "%s must not be null", names))
#define WELL_FORMED(condition, fault) \
    PAWL_TRY((condition) ? PAWL_OK : FAIL(PAWL_CORRUPT, "the server sent %s", fault))

#endif
