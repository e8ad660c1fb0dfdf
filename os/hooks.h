/* The application's allocator and log callback. */
#ifndef PAWL_OS_HOOKS_H
#define PAWL_OS_HOOKS_H

#include "os/base/os.h"

/* `base` itself if the options have no allocator, and otherwise a table that uses it. */
pawl_status hooks_open(const os_table *base, const pawl_options *options, const os_table **os);
/* For any table, or null. Frees it if hooks_open made it. */
void hooks_close(const os_table *os);

typedef struct notifier {
    void (*on_log)(void *user, pawl_severity severity, const char *message); /* may be null */
    void *user;
} notifier;

static inline notifier notifier_of(const pawl_options *options) {
    return (notifier){options->on_log, options->user};
}

__attribute__((format(printf, 3, 4), cold)) void notify(notifier to, pawl_severity severity,
                                                        const char *format, ...);

#endif
