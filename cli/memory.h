/* Memory for commands that hold nothing which needs an orderly end. */
#ifndef CLI_MEMORY_H
#define CLI_MEMORY_H

#include <stdarg.h>
#include <stddef.h>

/* None returns null: without memory they report it, and end the program. The caller frees. */
void *must_allocate(size_t count, size_t size); /* zeroed */
/* Returns the array with room for one more. It must have grown to `count` by this call alone, or
 * have been longer since. */
void *must_extend(void *array, size_t count, size_t size);
char *must_format(const char *format, va_list values) __attribute__((format(printf, 1, 0)));

#endif
