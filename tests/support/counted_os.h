/* An os_table for testing allocators and containers: it counts what is held, and can refuse. */
#ifndef PAWL_TESTS_SUPPORT_COUNTED_OS_H
#define PAWL_TESTS_SUPPORT_COUNTED_OS_H

#include "os/base/os.h"

typedef struct counted_os {
    os_table table;
    size_t held;         /* allocations and mappings that are not yet freed */
    size_t mapped_bytes; /* in the mappings among them */
    size_t allowed;      /* requests that will still succeed; SIZE_MAX at first */
} counted_os;

/* The table points back to `os`, which must then stay where it is. What `allocate` returns is
 * filled with bytes that are not 0. */
void counted_os_init(counted_os *os);

#endif
