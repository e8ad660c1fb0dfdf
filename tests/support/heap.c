#include "heap.h"

#include <stdlib.h>

/* Lies just before what is handed out, so that a stray free() of that fails loudly. */
typedef struct receipt {
    void *start;
    size_t size;
} receipt;

static heap counted;
static _Thread_local uint64_t own_calls;
static _Thread_local uint64_t own_failing_call;

bool fail_own_allocation(uint64_t number) {
    const bool has_failed = own_failing_call != 0 && own_calls >= own_failing_call;
    own_calls = 0;
    own_failing_call = number;
    return has_failed;
}

static void *allocate(void *user, size_t size, size_t alignment) {
    (void)user;
    if (size == 0 || alignment == 0 || alignment > 4096 || (alignment & (alignment - 1)) != 0) {
        abort();
    }
    const size_t lead = alignment > sizeof(receipt) ? alignment : sizeof(receipt);
    void *start = NULL;
    if (++counted.calls == counted.failing_call || ++own_calls == own_failing_call ||
        posix_memalign(&start, lead, lead + size) != 0) {
        return NULL;
    }
    receipt *end = (receipt *)((char *)start + lead);
    end[-1] = (receipt){start, size};
    const uint64_t bytes = atomic_fetch_add(&counted.bytes, size) + size;
    uint64_t peak = counted.peak_bytes;
    while (bytes > peak && !atomic_compare_exchange_weak(&counted.peak_bytes, &peak, bytes)) {
    }
    return end;
}

static void release(void *user, void *memory) {
    (void)user;
    const receipt kept = ((receipt *)memory)[-1];
    counted.bytes -= kept.size;
    free(kept.start);
}

heap *use_counted_heap(pawl_options *options) {
    counted.bytes = counted.peak_bytes = counted.calls = counted.failing_call = 0;
    options->allocate = allocate;
    options->release = release;
    return &counted;
}
