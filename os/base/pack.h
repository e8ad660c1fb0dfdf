/* Copies chosen rows of an array into a dense one, and back. `rows` has a bit for each row, in
 * `words` words, and a row has `size` bytes. No other row is read or written. */
#ifndef PAWL_OS_BASE_PACK_H
#define PAWL_OS_BASE_PACK_H

#include <stddef.h>
#include <stdint.h>

/* Returns the end of what it wrote. */
uint8_t *pack_rows(uint8_t *dense, const uint8_t *array, size_t size, const uint64_t *rows,
                   uint32_t words);

void unpack_rows(uint8_t *array, const uint8_t *dense, size_t size, const uint64_t *rows,
                 uint32_t words);

#endif
