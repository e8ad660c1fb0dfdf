/* What the data commands share: failures and progress in the library's manner, and arrays. */
#ifndef CLI_DATA_STATUS_H
#define CLI_DATA_STATUS_H

#include <pawl/pawl.h>

/* These are macros so that the static analyzer can see which status they give. */
#define FAILURE(status, ...) ((void)pawl_fail(PAWL_INVALID, __VA_ARGS__), (pawl_status)(status))
#define OUT_OF_MEMORY() FAILURE(PAWL_NO_MEMORY, "out of memory")

pawl_status note_progress(const pawl_options *options, const char *stage, uint64_t done,
                          uint64_t total);

/* Makes room for `count` elements in an array from malloc. Null, with `array` as it was, if memory
 * runs out. */
void *reserve_elements(void *array, size_t *capacity, size_t count, size_t element_size);

#endif
