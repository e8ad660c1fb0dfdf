/* Formats messages for the application's log callback. */
#include "os/notify.h"

#include "os/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void notify(notifier to, pawl_severity severity, const char *format, ...) {
    if (to.on_log == NULL) {
        return;
    }
    char message[ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    to.on_log(to.user, severity, message);
}
