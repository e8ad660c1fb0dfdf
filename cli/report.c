#include "cli/report.h"

#include "cli/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const Command *running;

void report_for(const Command *command) {
    running = command;
}

__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list values) {
    char *message = NULL;
    if (vasprintf(&message, format, values) < 0) {
        message = NULL;
    }
    const char *text = message != NULL ? message : "out of memory";
    progress_end();
    /* Where both streams go to one place, the message comes after the output so far. */
    fflush(stdout);
    fputs("pawl: ", stderr);
    write_visible(stderr, text, strlen(text));
    putc('\n', stderr);
    free(message);
}

Outcome report_failure(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report(format, values);
    va_end(values);
    return OUTCOME_FAILED;
}

Outcome report_last_error(void) {
    return report_failure("%s", pawl_last_error());
}

Outcome report_usage(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report(format, values);
    va_end(values);
    fprintf(stderr, "See \"pawl %s%s--help\".\n", running != NULL ? running->name : "",
            running != NULL ? " " : "");
    return OUTCOME_USAGE;
}
