#include "cli/memory.h"

#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

static void *or_exit(void *memory) {
    if (memory == NULL) {
        exit((int)report_failure("out of memory"));
    }
    return memory;
}

void *must_allocate(size_t count, size_t size) {
    return or_exit(calloc(count > 0 ? count : 1, size));
}

void *must_extend(void *array, size_t count, size_t size) {
    /* The capacity is the next power of two, so it need not be stored. */
    const bool is_full = (count & (count - 1)) == 0;
    return is_full ? or_exit(reallocarray(array, count > 0 ? 2 * count : 1, size)) : array;
}

char *must_format(const char *format, va_list values) {
    char *text = NULL;
    return or_exit(vasprintf(&text, format, values) < 0 ? NULL : text);
}
