/* The memory of one column's pages. An image is one version of one page's bytes, and is shared by
 * counting references. Any thread may take and release images.
 *
 * 1. An image with more than one reference does not change.
 * 2. The pool hands out its lowest free image, so that a column stays contiguous and the top can
 *    go back to the slabs. A paged column's images, and those that hold less than a block, come
 * from the allocator instead, and go back to it at once. */
#ifndef PAWL_DB_STORAGE_PAGE_POOL_H
#define PAWL_DB_STORAGE_PAGE_POOL_H

#include "db/storage/garbage.h"

typedef struct page_image {
    _Alignas(CACHE_LINE_BYTES) uint8_t *bytes;
    _Atomic uint32_t references;
    uint32_t number; /* in its pool */
    struct page_pool *pool;
    uint32_t rows; /* that it has room for */
    /* While it is a page version; see db/storage/images.h. */
    uint64_t tsn;
    _Atomic(struct page_image *) older;
    struct page_image *newer;
    /* While it is free. */
    bool is_cold; /* it was free at the last trim too */
    bool is_discarded;
    garbage garbage;
} page_image;

typedef struct page_pool {
    const os_table *os;
    size_t value_bytes;
    _Atomic uint64_t small_bytes; /* of the images that hold less than a block */
    bool is_paged;
    bool awaits_trim; /* drafts may have left free images; under the commit lock */
    os_mutex mutex;   /* guards all below; no other is taken while it is held */
    slab_pool slabs;
    page_image **images;
    size_t count;
    size_t capacity;
    uint64_t *free; /* a bit for each of `images` */
    size_t free_capacity;
    size_t first_free_word; /* no word before it has a bit */
    size_t discarded_count;
} page_pool;

void page_pool_open(page_pool *pool, const os_table *os, size_t value_bytes, bool is_paged);

/* Frees all images that lie in slabs, released or not. Does nothing to a zeroed pool. */
void page_pool_close(page_pool *pool);

/* Returns an image with one reference, or null when memory runs out. Its bytes are zeroes, or what
 * an earlier image of the column held. */
page_image *page_pool_take(page_pool *pool, uint32_t rows);

/* Returns such an image with the first `used` rows of `image`, or as many as that has. */
page_image *image_copy(const page_image *image, uint32_t rows, uint32_t used);

static inline size_t image_bytes(const page_image *image) {
    return image->rows * image->pool->value_bytes;
}

/* Gives the system the memory of all free images or, unless `at_once`, of those that were free at
 * the last call too. Returns whether a later call would give more. */
bool page_pool_trim(page_pool *pool, bool at_once);

/* The memory that the pool's images take, unless they are paged. */
uint64_t page_pool_bytes(page_pool *pool);

static inline page_image *image_share(page_image *image) {
    atomic_fetch_add_explicit(&image->references, 1, memory_order_relaxed);
    return image;
}

/* For a holder of a reference. Once it says no, the others are done with the bytes. */
static inline bool image_is_shared(const page_image *image) {
    return atomic_load_explicit(&image->references, memory_order_acquire) > 1;
}

/* Gives up a reference. `image` may be null. */
void image_release(page_image *image);

#endif
