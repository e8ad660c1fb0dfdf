/* Messages for the application's log callback. */
#ifndef PAWL_OS_NOTIFY_H
#define PAWL_OS_NOTIFY_H

#include <pawl/db.h>

typedef struct notifier {
    void (*on_log)(void *user, pawl_severity severity, const char *message); /* may be null */
    void *user;
} notifier;

static inline notifier notifier_of(const pawl_options *options) {
    return (notifier){options->on_log, options->user};
}

/* Formats a message, cut to ERROR_BYTES, and passes it to the callback on the calling thread. Does
 * nothing if there is no callback. */
__attribute__((format(printf, 3, 4), cold)) void notify(notifier to, pawl_severity severity,
                                                        const char *format, ...);

#endif
