/* An array of bytes that grows at its end. A zeroed one is empty. */
#ifndef PAWL_OS_BASE_BUFFER_H
#define PAWL_OS_BASE_BUFFER_H

#include "os/base/memory.h"

typedef struct byte_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} byte_buffer;

/* Adds `size` bytes that are not initialised, and returns them. Returns null, and sets the thread's
 * message, when memory runs out. */
uint8_t *buffer_extend(const os_table *os, byte_buffer *buffer, size_t size);
/* Adds a copy of `size` bytes. Fails only for lack of memory, and the buffer is then unchanged. */
pawl_status buffer_append(const os_table *os, byte_buffer *buffer, const void *data, size_t size);
/* Frees the buffer's memory, and leaves it empty. */
void buffer_release(const os_table *os, byte_buffer *buffer);
/* Sets the size to 0. The buffer keeps its memory for the next use, unless that is over 1 MiB. */
void buffer_clear(const os_table *os, byte_buffer *buffer);

#endif
