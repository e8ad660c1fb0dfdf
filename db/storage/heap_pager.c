#include "db/storage/heap_pager.h"

#include "db/storage/storage.h"

enum { BUDGET_SHARE = 4, CHUNKS_AT_ONCE = 64 };

typedef struct freed_slot {
    uint64_t place;
    uint64_t size;
} freed_slot;

typedef struct blob_batch {
    garbage garbage;
    uint32_t count;
    heap_blob *blobs[HEAP_CHUNK_SLOTS];
} blob_batch;

/* A small slot keeps its bytes until it is used again, as a dead row does. */
OUT_OF_LINE void heap_drop(db_storage *storage, const contents_drop *drop) {
    blob_release(storage->os, heap_unlink(&storage->heap, drop->place, drop->successor));
    if (drop->successor == NULL &&
        (place_class(drop->place) != LARGE_CLASS ||
         buffer_append(storage->os, &storage->heap_pager.freed,
                       &(freed_slot){drop->place, drop->size}, sizeof(freed_slot)) != PAWL_OK)) {
        heap_free_slot(&storage->heap, drop->place);
    }
}

size_t heap_prepare_clearings(db_storage *storage) {
    storage->heap_pager.cleared_count = storage->heap_pager.freed.size / sizeof(freed_slot);
    return storage->heap_pager.cleared_count * sizeof(record_header);
}

OUT_OF_LINE uint8_t *heap_put_clearings(db_storage *storage, uint8_t *at) {
    heap_pager *pager = &storage->heap_pager;
    for (; pager->cleared_count > 0; pager->cleared_count--) {
        pager->freed.size -= sizeof(freed_slot);
        const freed_slot *slot = (const freed_slot *)(pager->freed.data + pager->freed.size);
        at = record_begin(at, STREAM_HEAP + LARGE_CLASS, place_offset(slot->place),
                          slot->size | RECORD_OF_ZEROES);
        heap_free_slot(&storage->heap, slot->place);
    }
    return at;
}

pawl_status heap_read_back(db_storage *storage, uint64_t place, uint8_t *bytes, size_t size) {
    db_pager *pager = &storage->pager;
    mutex_lock(&pager->mutex);
    const pawl_status status = pager->source.read(
        pager->source.context, STREAM_HEAP + place_class(place), place_offset(place), bytes, size);
    pager->pages_read++;
    mutex_unlock(&pager->mutex);
    bytes[size] = 0;
    return status;
}

/* Without memory for a batch, the chunk stays until the next sweep. */
static void sweep_chunk(db_storage *storage, heap_chunk *chunk, uint64_t first_place) {
    blob_batch *batch = NULL;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < HEAP_CHUNK_SLOTS; i++) {
        heap_blob *blob = atomic_load_explicit(&chunk->newest[i], memory_order_relaxed);
        if (blob == NULL || blob->stored_at > storage->heap_pager.swept_at ||
            atomic_load(&blob->older) != NULL) {
            continue;
        }
        if (batch == NULL && (batch = memory_zeroed(storage->os, sizeof *batch)) == NULL) {
            return;
        }
        batch->blobs[batch->count++] =
            heap_unlink(&storage->heap, first_place + place_make(0, i, blob->edition), NULL);
        bytes += blob_weight(blob);
    }
    if (batch != NULL) {
        garbage_retire(&storage->garbage, &batch->garbage, bytes, &storage->heap_pager.retired);
    }
}

static void sweep(db_storage *storage) {
    heap_pager *pager = &storage->heap_pager;
    for (uint32_t left = CHUNKS_AT_ONCE; left > 0 && pager->size_class < HEAP_CLASSES;) {
        chunk_directory *directory =
            atomic_load(&storage->heap.classes[pager->size_class].directory);
        if (directory == NULL || pager->chunk >= directory->capacity) {
            pager->size_class++;
            pager->chunk = 0;
            continue;
        }
        heap_chunk *chunk = atomic_load(&directory->chunks[pager->chunk]);
        if (chunk != NULL && chunk->blob_count > 0) {
            sweep_chunk(
                storage, chunk,
                place_make(pager->size_class, (uint32_t)pager->chunk * HEAP_CHUNK_SLOTS, 0));
            left--;
        }
        pager->chunk++;
    }
    pager->is_sweeping = pager->size_class < HEAP_CLASSES;
    pager->floor_bytes = storage->heap.blob_bytes;
}

OUT_OF_LINE void heap_page_out(db_storage *storage) {
    heap_pager *pager = &storage->heap_pager;
    const uint64_t share = storage->pager.budget_bytes / BUDGET_SHARE;
    const uint64_t stored = atomic_load(&storage->pager.stored);
    ASSERT(storage->pager.budget_bytes > 0);
    if (storage->heap.blob_bytes <= share) {
        return;
    }
    if (!pager->is_sweeping && stored != pager->swept_at) {
        pager->is_sweeping = true;
        pager->has_asked = false;
        pager->swept_at = stored;
        pager->size_class = 0;
    }
    if (pager->is_sweeping) {
        sweep(storage);
    } else if (!pager->has_asked && storage->heap.blob_bytes > pager->floor_bytes + share) {
        pager->has_asked = true;
        storage->pager.source.checkpoint(storage->pager.source.context, false);
    }
}

void heap_release_retired(db_storage *storage) {
    for (blob_batch *batch = NULL; (batch = spare_take(&storage->heap_pager.retired)) != NULL;) {
        for (uint32_t i = 0; i < batch->count; i++) {
            blob_release(storage->os, batch->blobs[i]);
        }
        memory_release(storage->os, batch);
    }
}
