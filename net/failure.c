#include "failure.h"

#include <pawl/net/mirror.h>

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[FAILURE_BYTES];

void set_failure(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *at = message; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~') {
            *at = '?';
        }
    }
}

const char *pawl_client_last_error(void) {
    return message;
}
