#include "db/storage/page_pool.h"

#include "db/storage/geometry.h"

#include <string.h>

void page_pool_open(page_pool *pool, const os_table *os, size_t value_bytes, bool is_paged) {
    *pool = (page_pool){.os = os, .value_bytes = value_bytes, .is_paged = is_paged};
    mutex_init(&pool->mutex);
}

void page_pool_close(page_pool *pool) {
    if (pool->os == NULL) {
        return;
    }
    for (size_t i = 0; i < pool->count; i++) {
        memory_release(pool->os, pool->images[i]);
    }
    slab_release_all(&pool->slabs, pool->os);
    memory_release(pool->os, (void *)pool->images);
    memory_release(pool->os, pool->free);
    mutex_destroy(&pool->mutex);
}

static page_image *add_image(page_pool *pool) {
    const os_table *os = pool->os;
    if (MEMORY_RESERVE(os, pool->images, pool->capacity, pool->count + 1) != PAWL_OK ||
        MEMORY_RESERVE(os, pool->free, pool->free_capacity, pool->count / 64 + 1) != PAWL_OK) {
        return NULL;
    }
    page_image *image = memory_zeroed(os, sizeof *image);
    uint8_t *bytes =
        image != NULL ? slab_take(&pool->slabs, os, pool->value_bytes * BLOCK_ROWS) : NULL;
    if (bytes == NULL) {
        memory_release(os, image);
        return NULL;
    }
    if (pool->count % 64 == 0) {
        pool->free[pool->count / 64] = 0;
    }
    image->bytes = bytes;
    image->number = (uint32_t)pool->count;
    return pool->images[pool->count++] = image;
}

static page_image *take_pooled(page_pool *pool) {
    ASSERT_LOCKED(&pool->mutex);
    while (pool->first_free_word * 64 < pool->count && pool->free[pool->first_free_word] == 0) {
        pool->first_free_word++;
    }
    if (pool->first_free_word * 64 >= pool->count) {
        return add_image(pool);
    }
    page_image *image =
        pool->images[pool->first_free_word * 64 + take_bit(&pool->free[pool->first_free_word])];
    pool->discarded_count -= image->is_discarded;
    image->is_cold = image->is_discarded = false;
    return image;
}

page_image *page_pool_take(page_pool *pool, uint32_t rows) {
    const size_t bytes = rows * pool->value_bytes;
    const bool is_pooled = !pool->is_paged && rows == BLOCK_ROWS;
    page_image *image = NULL;
    if (is_pooled) {
        mutex_lock(&pool->mutex);
        image = take_pooled(pool);
        mutex_unlock(&pool->mutex);
    } else {
        /* The log codes whole words. */
        image = memory_zeroed(pool->os, sizeof *image + round_up(bytes, sizeof(uint64_t)));
    }
    if (image == NULL) {
        return NULL;
    }
    if (rows < BLOCK_ROWS) {
        atomic_fetch_add_explicit(&pool->small_bytes, bytes, memory_order_relaxed);
    }
    image->bytes = is_pooled ? image->bytes : (uint8_t *)(image + 1);
    image->pool = pool;
    image->rows = rows;
    atomic_store_explicit(&image->references, 1, memory_order_relaxed);
    return image;
}

page_image *image_copy(const page_image *image, uint32_t rows, uint32_t used) {
    ASSERT(rows >= image->rows);
    page_image *copy = page_pool_take(image->pool, rows);
    if (copy != NULL) {
        memcpy(copy->bytes, image->bytes, min_u64(used, image->rows) * image->pool->value_bytes);
    }
    return copy;
}

void image_release(page_image *image) {
    if (image == NULL ||
        atomic_fetch_sub_explicit(&image->references, 1, memory_order_acq_rel) > 1) {
        return;
    }
    page_pool *pool = image->pool;
    if (image->rows < BLOCK_ROWS) {
        atomic_fetch_sub_explicit(&pool->small_bytes, image_bytes(image), memory_order_relaxed);
    }
    if (pool->is_paged || image->rows < BLOCK_ROWS) {
        memory_release(pool->os, image);
        return;
    }
    mutex_lock(&pool->mutex);
    ASSERT(!bits_have(pool->free, image->number));
    bits_add(pool->free, image->number);
    pool->first_free_word = min_u64(pool->first_free_word, image->number / 64);
    mutex_unlock(&pool->mutex);
}

static void give_back_top(page_pool *pool, bool at_once) {
    while (pool->count > 0 && bits_have(pool->free, (uint32_t)pool->count - 1) &&
           (at_once || pool->images[pool->count - 1]->is_cold)) {
        page_image *image = pool->images[--pool->count];
        pool->free[image->number / 64] &= ~bit(image->number);
        pool->discarded_count -= image->is_discarded;
        slab_give_back(&pool->slabs, pool->os, pool->value_bytes * BLOCK_ROWS);
        memory_release(pool->os, image);
    }
}

bool page_pool_trim(page_pool *pool, bool at_once) {
    bool has_more = false;
    mutex_lock(&pool->mutex);
    give_back_top(pool, at_once);
    for (size_t word = pool->first_free_word; word * 64 < pool->count; word++) {
        for (uint64_t left = pool->free[word]; left != 0;) {
            page_image *image = pool->images[word * 64 + take_bit(&left)];
            if ((at_once || image->is_cold) && !image->is_discarded) {
                slab_discard(&pool->slabs, pool->os, image->bytes, pool->value_bytes * BLOCK_ROWS);
                image->is_discarded = true;
                pool->discarded_count++;
            }
            image->is_cold = true;
            has_more |= !image->is_discarded;
        }
    }
    mutex_unlock(&pool->mutex);
    return has_more;
}

uint64_t page_pool_bytes(page_pool *pool) {
    mutex_lock(&pool->mutex);
    const uint64_t bytes = (pool->count - pool->discarded_count) * pool->value_bytes * BLOCK_ROWS;
    mutex_unlock(&pool->mutex);
    return bytes + atomic_load_explicit(&pool->small_bytes, memory_order_relaxed);
}
