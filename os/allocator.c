/* An os_table whose memory comes from the application's allocator. */
#include "os/allocator.h"

#include "os/base/error.h"

#include <string.h>

typedef struct hooked_table {
    os_table table; /* first, so that a pointer to it is a pointer to the whole */
    const os_table *base;
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
    void *user;
} hooked_table;

static void *hooked_allocate(const os_table *os, size_t size, size_t alignment) {
    const hooked_table *hooks = (const hooked_table *)os;
    return hooks->allocate(hooks->user, size > 0 ? size : 1, alignment);
}

static void hooked_release(const os_table *os, void *memory) {
    const hooked_table *hooks = (const hooked_table *)os;
    hooks->release(hooks->user, memory);
}

/* Memory for direct I/O still comes from the base table, which can make it safe across a fork. */
static void *hooked_map(const os_table *os, size_t size, bool for_io) {
    const os_table *base = ((const hooked_table *)os)->base;
    if (for_io) {
        return base->map(base, size, true);
    }
    void *memory = hooked_allocate(os, size, OS_SECTOR_BYTES);
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

static void hooked_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    const os_table *base = ((const hooked_table *)os)->base;
    if (for_io) {
        base->unmap(base, memory, size, true);
    } else {
        hooked_release(os, memory);
    }
}

/* Does nothing: only the application knows whether its memory may be handed back to the kernel. */
static void hooked_discard(const os_table *os, void *memory, size_t size) {
    (void)os;
    (void)memory;
    (void)size;
}

pawl_status allocator_open(const os_table *base, const pawl_options *options, const os_table **os) {
    *os = base;
    if (options->allocate == NULL || options->release == NULL) {
        return options->allocate == NULL && options->release == NULL
                   ? PAWL_OK
                   : FAIL(PAWL_INVALID, "`allocate` and `release` go together");
    }
    hooked_table *hooks = options->allocate(options->user, sizeof *hooks, _Alignof(max_align_t));
    if (hooks == NULL) {
        return FAIL_MEMORY();
    }
    *hooks = (hooked_table){*base, base, options->allocate, options->release, options->user};
    hooks->table.allocate = hooked_allocate;
    hooks->table.release = hooked_release;
    hooks->table.map = hooked_map;
    hooks->table.unmap = hooked_unmap;
    hooks->table.discard = hooked_discard;
    *os = &hooks->table;
    return PAWL_OK;
}

void allocator_close(const os_table *os) {
    if (os != NULL && os->allocate == hooked_allocate) {
        hooked_release(os, (void *)os);
    }
}
