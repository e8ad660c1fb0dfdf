/* Allocator hooks that count, and can fail. One heap is in use at a time. */
#ifndef PAWL_TESTS_SUPPORT_HEAP_H
#define PAWL_TESTS_SUPPORT_HEAP_H

#include <pawl/db.h>

#include <stdatomic.h>

typedef struct heap {
    _Atomic uint64_t bytes;
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t calls;
    _Atomic uint64_t failing_call; /* counted from 1; 0: none */
} heap;

/* Makes the calling thread's allocation of this number fail, counted from 1 and from now. 0: none.
 * Returns whether the one that was set before has failed. */
bool fail_own_allocation(uint64_t number);

/* Clears the counts, and puts the hooks in the options. */
heap *use_counted_heap(pawl_options *options);

#endif
