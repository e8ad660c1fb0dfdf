/* A page's images over time.
 *
 * The base image is what every open snapshot sees, apart from versions. A system's commit of a
 * Versioned column adds a page version: an image of all rows as of that commit, in a chain from
 * `newest` to `oldest`. A commit of any other column replaces the base at once.
 *
 * 1. A snapshot sees, of a row, the newest of the row versions and page versions that are not newer
 *    than itself, and otherwise the base. If one commit made both, the row version counts.
 * 2. A page version becomes the base when every snapshot sees it, and is unlinked only after that.
 * 3. A reader looks for a row version first, then for a page version, and last at the base.
 *    Whatever it misses has been folded into what it looks at next.
 * 4. A shared image never changes. Whoever must write to one puts a copy in its place. A cursor
 *    shares the images of its run too, but that matters only once its snapshot has expired.
 *
 * All that changes a page here needs the commit lock. */
#ifndef PAWL_DB_STORAGE_IMAGES_H
#define PAWL_DB_STORAGE_IMAGES_H

#include "db/storage/storage.h"

/* The page version that a snapshot sees, or null. If the page is paged, the caller holds it. */
static inline const page_image *page_version_at(const db_page *page, uint64_t snapshot) {
    const page_image *image = atomic_load_explicit(&page->newest, memory_order_acquire);
    while (UNLIKELY(image != NULL) && image->tsn > snapshot) {
        image = atomic_load_explicit(&image->older, memory_order_acquire);
    }
    return image;
}

/* The bytes that a snapshot sees of the rows that have no row versions. */
static inline const uint8_t *page_bytes_at(const db_page *page, uint64_t snapshot) {
    const page_image *image = page_version_at(page, snapshot);
    return image != NULL ? image->bytes : page_value(page, 0);
}

/* The image that holds those bytes. */
static inline page_image *page_image_at(const db_page *page, uint64_t snapshot) {
    page_image *image = (page_image *)page_version_at(page, snapshot);
    return image != NULL ? image : atomic_load_explicit(&page->base, memory_order_acquire);
}

/* The newest page version, or else the base. */
static inline page_image *page_latest(const db_page *page) {
    page_image *newest = atomic_load_explicit(&page->newest, memory_order_acquire);
    return newest != NULL ? newest : atomic_load_explicit(&page->base, memory_order_acquire);
}

/* What becomes of an image that a copy replaces, since readers may still be looking at it. Readers
 * of a Versioned page always may, so it waits for their snapshots. Of another page only a running
 * system may. Its side-transaction passes that system's list, and everyone else null. */
typedef page_image **image_keeper;

/* Puts a copy in the place of the page's latest image or its base, if that is shared. */
pawl_status page_unshare(db_storage *storage, db_page *page, page_image *image,
                         image_keeper keeper);

static inline bool page_may_be_shared(const db_storage *storage, const db_page *page) {
    return atomic_load_explicit(&page->is_warm, memory_order_relaxed) ||
           (storage->has_expired_readers && !page->is_single);
}

/* The slow part of block_make_room. */
pawl_status block_grow(db_storage *storage, db_block *block, uint32_t rows, image_keeper keeper);

/* Call it before taking a slot. */
static inline pawl_status block_make_room(db_storage *storage, db_block *block, uint32_t row,
                                          image_keeper keeper) {
    return LIKELY(row < block->capacity)
               ? PAWL_OK
               : block_grow(storage, block, capacity_for(row + 1), keeper);
}

/* Makes the latest image one that may be written, and gives its bytes. A paged page
 * must be resident. */
static inline pawl_status page_open_latest(db_storage *storage, db_page *page, image_keeper keeper,
                                           uint8_t **bytes) {
    if (UNLIKELY(page_may_be_shared(storage, page))) {
        PAWL_TRY(page_unshare(storage, page, page_latest(page), keeper));
        *bytes = page_latest(page)->bytes;
        return PAWL_OK;
    }
    *bytes = page_value(page, 0);
    return PAWL_OK;
}

/* Does the same for the base of a Versioned page. Returns false when memory runs out. */
static inline bool page_open_base(db_storage *storage, db_page *page) {
    return LIKELY(!page_may_be_shared(storage, page)) ||
           page_unshare(storage, page, atomic_load(&page->base), NULL) == PAWL_OK;
}

/* Makes `image` the page's latest, as of commit `tsn`, and takes over one reference to it. */
void page_publish(db_page *page, page_image *image, uint64_t tsn);

/* Makes the oldest page version the base. */
void page_fold_version(db_page *page);

/* Releases the images that were waiting for snapshots, once garbage_collect has let them go. */
void images_release_retired(db_storage *storage);

/* Releases a keeper's list. Needs no lock. */
void images_release_kept(image_keeper keeper);

/* Asserts that the page versions are in order, and that only a warm page has any. */
void page_check_invariants(const db_page *page);

#endif
