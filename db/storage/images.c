#include "db/storage/images.h"

static void count_edition(db_page *page) {
    atomic_store_explicit(&page->edition,
                          atomic_load_explicit(&page->edition, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static void replace_newest(db_page *page, const page_image *image, page_image *copy) {
    page_image *older = atomic_load_explicit(&image->older, memory_order_relaxed);
    copy->tsn = image->tsn;
    copy->newer = NULL;
    atomic_store_explicit(&copy->older, older, memory_order_relaxed);
    *(older != NULL ? &older->newer : &page->oldest) = copy;
    atomic_store_explicit(&page->newest, copy, memory_order_release);
}

/* Puts a copy with room for `rows` in the place of an image. */
static pawl_status replace(db_storage *storage, db_page *page, page_image *image, uint32_t rows,
                           image_keeper keeper) {
    page_image *copy = image_copy(image, rows, atomic_load(&page->block->used_rows));
    if (copy == NULL) {
        return FAIL_MEMORY();
    }
    if (image == atomic_load_explicit(&page->newest, memory_order_relaxed)) {
        replace_newest(page, image, copy);
    } else {
        (void)page_swap_base(page, copy);
    }
    if (!page->is_single) {
        garbage_retire(&storage->garbage, &image->garbage, image_bytes(image),
                       &storage->retired_images);
    } else if (keeper != NULL) {
        image->newer = *keeper;
        *keeper = image;
    } else {
        image_release(image);
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status page_unshare(db_storage *storage, db_page *page, page_image *image,
                                     image_keeper keeper) {
    ASSERT_LOCKED(storage->garbage.lock);
    count_edition(page);
    return image_is_shared(image) ? replace(storage, page, image, image->rows, keeper) : PAWL_OK;
}

OUT_OF_LINE pawl_status block_grow(db_storage *storage, db_block *block, uint32_t rows,
                                   image_keeper keeper) {
    ASSERT_LOCKED(storage->garbage.lock);
    for (uint32_t i = 0; i <= block->table->archetype->column_count; i++) {
        db_page *page = block_page(block, i);
        if (page_latest(page)->rows < rows) {
            count_edition(page);
            PAWL_TRY(replace(storage, page, page_latest(page), rows, keeper));
        }
    }
    block->capacity = rows;
    return PAWL_OK;
}

void page_publish(db_page *page, page_image *image, uint64_t tsn) {
    ASSERT_LOCKED(page->block->table->garbage->lock);
    ASSERT(atomic_load(&page->is_warm));
    count_edition(page);
    if (page->is_single) {
        image_release(page_swap_base(page, image));
        return;
    }
    page_image *older = atomic_load_explicit(&page->newest, memory_order_relaxed);
    image->tsn = tsn;
    image->newer = NULL;
    atomic_store_explicit(&image->older, older, memory_order_relaxed);
    *(older != NULL ? &older->newer : &page->oldest) = image;
    atomic_store_explicit(&page->newest, image, memory_order_release);
}

/* Every open snapshot sees the page version, so none is looking at the old base. */
void page_fold_version(db_page *page) {
    ASSERT_LOCKED(page->block->table->garbage->lock);
    page_image *folded = page->oldest;
    page_image *before = page_swap_base(page, folded);
    page->oldest = folded->newer;
    atomic_store(folded->newer != NULL ? &folded->newer->older : &page->newest, NULL);
    image_release(before);
}

void images_release_retired(db_storage *storage) {
    for (uint8_t *item = NULL; (item = spare_take(&storage->retired_images)) != NULL;) {
        image_release((page_image *)(item - offsetof(page_image, garbage)));
    }
}

void images_release_kept(image_keeper keeper) {
    while (*keeper != NULL) {
        page_image *image = *keeper;
        *keeper = image->newer;
        image_release(image);
    }
}

void page_check_invariants(const db_page *page) {
    const page_image *newer = NULL;
    for (const page_image *image = atomic_load(&page->newest); image != NULL;
         image = atomic_load(&image->older)) {
        ASSERT(!page->is_single && atomic_load(&page->is_warm) &&
               atomic_load(&image->references) > 0);
        ASSERT(image->newer == newer && (newer == NULL || image->tsn < newer->tsn));
        newer = image;
    }
    ASSERT(page->oldest == newer);
}
