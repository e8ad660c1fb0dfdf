/* Each thread's error message, the names of the statuses, and the library's version. */
#include "os/base/error.h"

#include "os/base/deferred_error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[MESSAGE_BYTES];
static _Thread_local bool is_abort_reason;
/* While this is not null, `last_error` is out of date. See error_defer. */
static _Thread_local void (*describe_deferred)(const void *facts);
static _Thread_local uint8_t deferred_facts[ERROR_FACTS_BYTES];

/* Sets the thread's message by way of a copy, because an argument may be the message itself. */
__attribute__((format(printf, 1, 0))) static void format_message(const char *format,
                                                                 va_list arguments) {
    char message[MESSAGE_BYTES];
    message[0] = '\0';
    (void)vsnprintf(message, sizeof message, format, arguments);
    memcpy(last_error, message, strlen(message) + 1);
    is_abort_reason = false;
    describe_deferred = NULL;
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_message(format, arguments);
    va_end(arguments);
}

void error_set_os(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_message(format, arguments);
    va_end(arguments);
    /* %m is the text of errno in glibc and musl alike, whose forms of strerror_r differ. */
    errno = code;
    error_set("%s: %m", last_error);
}

void error_defer(void (*describe)(const void *facts), const void *facts, size_t size) {
    ASSERT(size <= sizeof deferred_facts);
    memcpy(deferred_facts, facts, size);
    is_abort_reason = false;
    describe_deferred = describe;
}

void error_clear(void) {
    last_error[0] = '\0';
    is_abort_reason = false;
    describe_deferred = NULL;
}

const char *error_abort_reason(void) {
    return is_abort_reason ? last_error : NULL;
}

void error_save(saved_error *saved, pawl_status status) {
    if (status != PAWL_OK && saved->status == PAWL_OK) {
        saved->status = status;
        const char *message = pawl_last_error();
        size_t length = strnlen(message, ERROR_BYTES - 1);
        while (length > 0 && ((uint8_t)message[length] & 0xc0) == 0x80) {
            length--; /* the cut would fall within a UTF-8 character */
        }
        memcpy(saved->message, message, length);
        saved->message[length] = '\0';
    }
}

const char *pawl_last_error(void) {
    if (describe_deferred != NULL) {
        describe_deferred(deferred_facts);
        ASSERT(describe_deferred == NULL);
    }
    return last_error;
}

pawl_status pawl_fail(pawl_status status, const char *format, ...) {
    if (format == NULL) {
        error_clear();
        return status;
    }
    va_list arguments;
    va_start(arguments, format);
    format_message(format, arguments);
    va_end(arguments);
    is_abort_reason = status == PAWL_ABORTED;
    return status;
}

const char *pawl_status_name(pawl_status status) {
    static const char *const names[] = {
        [PAWL_OK] = "ok",
        [PAWL_NOT_FOUND] = "not found",
        [PAWL_DISABLED] = "disabled",
        [PAWL_CONFLICT] = "conflict",
        [PAWL_DUPLICATE] = "duplicate",
        [PAWL_EXPIRED] = "expired",
        [PAWL_INVALID] = "invalid",
        [PAWL_MISUSE] = "misuse",
        [PAWL_DENIED] = "denied",
        [PAWL_LIMIT] = "limit",
        [PAWL_NO_MEMORY] = "no memory",
        [PAWL_IO] = "I/O error",
        [PAWL_OUTCOME_UNKNOWN] = "outcome unknown",
        [PAWL_CORRUPT] = "corrupt",
        [PAWL_LOCKED] = "locked",
        [PAWL_FOREIGN] = "foreign",
        [PAWL_SCHEMA_MISMATCH] = "schema mismatch",
        [PAWL_TIMEOUT] = "timeout",
        [PAWL_ABORTED] = "aborted",
        [PAWL_SYSTEM_FAILED] = "system failed",
    };
    return (size_t)status < PAWL_COUNT(names) ? names[status] : "unknown status";
}

const char *pawl_version(void) {
    return PAWL_VERSION;
}
