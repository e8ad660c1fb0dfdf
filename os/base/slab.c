/* The slab pool. slab.h has the invariants. */
#include "os/base/slab.h"

/* A slab of MAPPED_BYTES or more takes memory only where it is touched. */
enum { MAPPED_BYTES = 64 << 10, MAX_SLAB_BYTES = 8 << 20 };

typedef struct slab {
    struct slab *next;
    void *memory;
    size_t bytes;
} slab;

static bool is_mapped(size_t bytes) {
    return bytes >= MAPPED_BYTES;
}

static bool add_slab(slab_pool *pool, const os_table *os, size_t item_bytes) {
    if (HAS_ASSERTIONS) {
        slab_check_invariants(pool);
    }
    size_t bytes = round_up(max_u64(min_u64(pool->total_bytes, MAX_SLAB_BYTES), 1), item_bytes);
    if (bytes >= OS_HUGE_PAGE_BYTES / 8) {
        bytes = round_up(bytes, OS_HUGE_PAGE_BYTES);
    } else if (is_mapped(bytes)) {
        bytes = round_up(bytes, MAPPED_BYTES);
    }
    slab *added = memory_allocate(os, sizeof *added);
    if (added == NULL) {
        return false;
    }
    void *memory = is_mapped(bytes) ? os->map(os, bytes, false) : memory_zeroed(os, bytes);
    if (memory == NULL) {
        memory_release(os, added);
        return false;
    }
    *added = (slab){pool->slabs, memory, bytes};
    *pool = (slab_pool){added, memory, bytes, pool->total_bytes + bytes};
    return true;
}

void *slab_take(slab_pool *pool, const os_table *os, size_t item_bytes) {
    item_bytes = round_up(item_bytes, CACHE_LINE_BYTES);
    if (pool->left_bytes < item_bytes && !add_slab(pool, os, item_bytes)) {
        return NULL;
    }
    pool->next += item_bytes;
    pool->left_bytes -= item_bytes;
    return pool->next - item_bytes;
}

static void release_newest(slab_pool *pool, const os_table *os) {
    slab *released = pool->slabs;
    pool->slabs = released->next;
    pool->total_bytes -= released->bytes;
    if (is_mapped(released->bytes)) {
        os->unmap(os, released->memory, released->bytes, false);
    } else {
        memory_release(os, released->memory);
    }
    memory_release(os, released);
}

void slab_give_back(slab_pool *pool, const os_table *os, size_t item_bytes) {
    item_bytes = round_up(item_bytes, CACHE_LINE_BYTES);
    const slab *newest = pool->slabs;
    ASSERT(newest != NULL && newest->bytes - pool->left_bytes >= item_bytes);
    const size_t end = round_up(newest->bytes - pool->left_bytes, OS_SECTOR_BYTES);
    pool->next -= item_bytes;
    pool->left_bytes += item_bytes;
    const size_t start = round_up(newest->bytes - pool->left_bytes, OS_SECTOR_BYTES);
    if (start == 0) {
        release_newest(pool, os);
        newest = pool->slabs;
        pool->left_bytes = newest != NULL ? newest->bytes % item_bytes : 0;
        pool->next =
            newest != NULL ? (uint8_t *)newest->memory + newest->bytes - pool->left_bytes : NULL;
    } else if (is_mapped(newest->bytes) && start < end) {
        os->discard(os, (uint8_t *)newest->memory + start, end - start);
    }
    if (HAS_ASSERTIONS) {
        slab_check_invariants(pool);
    }
}

void slab_release_all(slab_pool *pool, const os_table *os) {
    if (HAS_ASSERTIONS) {
        slab_check_invariants(pool);
    }
    while (pool->slabs != NULL) {
        release_newest(pool, os);
    }
    *pool = (slab_pool){0};
}

void slab_check_invariants(const slab_pool *pool) {
    size_t total_bytes = 0;
    for (const slab *counted = pool->slabs; counted != NULL; counted = counted->next) {
        total_bytes += counted->bytes;
    }
    ASSERT(total_bytes == pool->total_bytes);
    const slab *newest = pool->slabs;
    if (newest == NULL) {
        ASSERT(pool->next == NULL && pool->left_bytes == 0);
        return;
    }
    ASSERT(pool->left_bytes <= newest->bytes);
    ASSERT(pool->next == (uint8_t *)newest->memory + newest->bytes - pool->left_bytes);
}

void slab_discard(const slab_pool *pool, const os_table *os, void *item, size_t item_bytes) {
    const slab *home = pool->slabs;
    while ((uintptr_t)item - (uintptr_t)home->memory >= home->bytes) {
        home = home->next;
    }
    const size_t offset = (uintptr_t)item - (uintptr_t)home->memory;
    const size_t start = round_up(offset, OS_SECTOR_BYTES);
    const size_t end = (offset + item_bytes) / OS_SECTOR_BYTES * OS_SECTOR_BYTES;
    if (is_mapped(home->bytes) && start < end) {
        os->discard(os, (uint8_t *)home->memory + start, end - start);
    }
}
