/* Allocation that ends the program when it fails, for commands that have nothing to clean up. */
#ifndef CLI_MEMORY_H
#define CLI_MEMORY_H

#include <stdarg.h>
#include <stddef.h>

/* These never return null: without memory they report it and exit. The caller frees the result. */
void *must_allocate(size_t count, size_t size); /* zeroed */
/* Returns the array of `count` elements with room for one more. The capacity is derived from
 * `count`, so only this function may have grown the array. It may have shrunk since. */
void *must_extend(void *array, size_t count, size_t size);
char *must_format(const char *format, va_list values) __attribute__((format(printf, 1, 0)));

#endif
