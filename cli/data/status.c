#include "cli/data/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void set_error(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)pawl_fail(PAWL_INVALID, message);
}

pawl_status note_progress(const pawl_options *options, const char *stage, uint64_t done,
                          uint64_t total) {
    return options->on_progress != NULL
               ? options->on_progress(options->user, &(pawl_progress){stage, done, total})
               : PAWL_OK;
}

void *reserve_elements(void *array, size_t *capacity, size_t count, size_t element_size) {
    if (array != NULL && count <= *capacity) {
        return array;
    }
    const size_t wanted = 2 * count + 16;
    void *larger = reallocarray(array, wanted, element_size);
    if (larger != NULL) {
        *capacity = wanted;
    }
    return larger;
}
