#include "check.h"

#include <stdio.h>
#include <string.h>

void check_status(pawl_status expected, pawl_status actual, const char *call, const char *file,
                  int line) {
    if (actual != expected || (actual != PAWL_OK && pawl_last_error()[0] == '\0')) {
        print_error("%s\n  expected: %s\n  returned: %s\n  last error: %s\n", call,
                    pawl_status_name(expected), pawl_status_name(actual), pawl_last_error());
        _fail(file, line);
    }
}

void check_error_mentions(const char *text, const char *file, int line) {
    if (strstr(pawl_last_error(), text) == NULL) {
        print_error("\"%s\" is missing from the message: %s\n", text, pawl_last_error());
        _fail(file, line);
    }
}

pawl_status unmet_expectation(const char *condition, const char *file, int line) {
    return pawl_fail(PAWL_ABORTED, "%s:%d: expected %s (last error: %s)", file, line, condition,
                     pawl_last_error());
}
