#include "db/heap/heap.h"

#include "os/base/error.h"
#include "os/base/invariant.h"
#include "os/base/memory.h"

/* The small classes go up by 16 bytes to 128, and then in four steps for each doubling. The large
 * slots are a multiple of the largest small ones, which the store keeps in one piece each. */
enum {
    EVEN_CLASSES = 8,
    EVEN_STEP = 16,
    STEPS = 4,
    LARGE_SLOT_BYTES = (PAWL_MAX_VALUE_BYTES / MAX_SMALL_BYTES + 1) * MAX_SMALL_BYTES,
    MAX_LARGE_SLOTS = 1 << 25,
    MAX_SMALL_SLOTS = INT32_MAX
};

uint32_t heap_slot_bytes(uint32_t size_class) {
    if (size_class < EVEN_CLASSES) {
        return (size_class + 1) * EVEN_STEP;
    }
    const uint32_t step = size_class - EVEN_CLASSES;
    const uint32_t bytes = (STEPS + 1 + step % STEPS) * (EVEN_CLASSES * EVEN_STEP / STEPS)
                           << step / STEPS;
    return size_class == LARGE_CLASS ? LARGE_SLOT_BYTES : (uint32_t)min_u64(bytes, MAX_SMALL_BYTES);
}

uint32_t heap_class_for(size_t bytes) {
    ASSERT(bytes > 0 && bytes <= PAWL_MAX_VALUE_BYTES);
    if (bytes <= (size_t)EVEN_CLASSES * EVEN_STEP) {
        return (uint32_t)(bytes - 1) / EVEN_STEP;
    }
    if (bytes > MAX_SMALL_BYTES) {
        return LARGE_CLASS;
    }
    const uint32_t top = 63 - (uint32_t)__builtin_clzll(bytes - 1);
    return EVEN_CLASSES + (top - 7) * STEPS + (uint32_t)((bytes - 1) >> (top - 2)) % STEPS;
}

static uint64_t most_slots(uint32_t size_class) {
    return size_class == LARGE_CLASS ? MAX_LARGE_SLOTS : MAX_SMALL_SLOTS;
}

bool heap_handle_is_possible(value_handle handle, uint64_t bytes) {
    if (handle.count == 0) {
        return handle_is_zero(handle);
    }
    return handle_kind_of(handle) == HANDLE_STORED && bytes <= PAWL_MAX_VALUE_BYTES &&
           place_class(handle.place) < HEAP_CLASSES &&
           bytes <= heap_slot_bytes(place_class(handle.place)) &&
           place_slot(handle.place) < most_slots(place_class(handle.place));
}

pawl_status heap_check_slot(uint32_t size_class, uint64_t slot) {
    return slot < most_slots(size_class) ? PAWL_OK
                                         : FAIL(PAWL_LIMIT,
                                                "a world holds at most 2^25 unbounded values of "
                                                "over %d bytes, and 2^31 of each smaller size",
                                                MAX_SMALL_BYTES);
}

heap_blob *blob_create(const os_table *os, size_t capacity) {
    heap_blob *blob = os->allocate(os, sizeof *blob + capacity + 1, BLOB_ALIGNMENT);
    if (blob != NULL) {
        atomic_init(&blob->older, NULL);
        atomic_init(&blob->references, 1);
        blob->staged = NULL;
        blob->edition = 0;
        blob->capacity = (uint32_t)capacity;
    }
    return blob;
}

void blob_release(const os_table *os, heap_blob *blob) {
    if (blob != NULL &&
        atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) == 1) {
        memory_release(os, blob);
    }
}

const uint8_t *handle_contents(const db_heap *heap, const uint8_t *member) {
    _Alignas(BLOB_ALIGNMENT) static const uint8_t nothing[1] = {0};
    const value_handle handle = handle_at(member);
    if (handle.count == 0) {
        return nothing;
    }
    if (handle_kind_of(handle) != HANDLE_STORED) {
        return handle_kind_of(handle) == HANDLE_POINTER ? handle.pointer : member + handle.place;
    }
    ASSERT(heap != NULL);
    const heap_blob *blob = heap_find(heap, handle.place);
    return blob != NULL ? blob->bytes : NULL;
}

heap_blob *heap_newest(const db_heap *heap, uint32_t size_class, uint64_t slot) {
    chunk_directory *directory = atomic_load(&heap->classes[size_class].directory);
    heap_chunk *chunk = directory != NULL && slot / HEAP_CHUNK_SLOTS < directory->capacity
                            ? atomic_load(&directory->chunks[slot / HEAP_CHUNK_SLOTS])
                            : NULL;
    return chunk != NULL ? atomic_load(&chunk->newest[slot % HEAP_CHUNK_SLOTS]) : NULL;
}

static void close_chunk(const os_table *os, heap_chunk *chunk) {
    for (uint32_t i = 0; chunk != NULL && i < HEAP_CHUNK_SLOTS; i++) {
        for (heap_blob *blob = atomic_load(&chunk->newest[i]), *older = NULL; blob != NULL;
             blob = older) {
            older = atomic_load(&blob->older);
            blob_release(os, blob);
        }
    }
    memory_release(os, chunk);
}

void heap_close(db_heap *heap) {
    for (heap_class *each = heap->classes; each < heap->classes + HEAP_CLASSES; each++) {
        chunk_directory *directory = atomic_load(&each->directory);
        for (size_t i = 0; directory != NULL && i < directory->capacity; i++) {
            close_chunk(heap->os, atomic_load(&directory->chunks[i]));
        }
        while (directory != NULL) {
            chunk_directory *smaller = directory->smaller;
            memory_release(heap->os, directory);
            directory = smaller;
        }
    }
}

/* Returns a class's chunk, which it adds if need be, or null when memory runs out. */
static heap_chunk *reach_chunk(db_heap *heap, heap_class *owner, size_t number) {
    chunk_directory *directory = atomic_load_explicit(&owner->directory, memory_order_relaxed);
    if (directory == NULL || number >= directory->capacity) {
        const size_t capacity = 2 * (number + 1);
        const size_t bytes = sizeof *directory + capacity * sizeof directory->chunks[0] +
                             (capacity / 64 + 1) * sizeof(uint64_t);
        chunk_directory *grown = memory_zeroed(heap->os, bytes);
        if (grown == NULL) {
            return NULL;
        }
        grown->smaller = directory;
        grown->capacity = capacity;
        grown->full = (uint64_t *)&grown->chunks[capacity];
        if (directory != NULL) {
            memcpy(grown->full, directory->full, (directory->capacity / 64 + 1) * sizeof(uint64_t));
        }
        for (size_t i = 0; directory != NULL && i < directory->capacity; i++) {
            atomic_init(&grown->chunks[i], atomic_load(&directory->chunks[i]));
        }
        heap->directory_bytes += bytes;
        directory = grown;
        atomic_store_explicit(&owner->directory, grown, memory_order_release);
    }
    heap_chunk *chunk = atomic_load_explicit(&directory->chunks[number], memory_order_relaxed);
    if (chunk == NULL && (chunk = memory_zeroed(heap->os, sizeof *chunk)) != NULL) {
        heap->directory_bytes += sizeof *chunk;
        atomic_store_explicit(&directory->chunks[number], chunk, memory_order_release);
    }
    return chunk;
}

static void use_slot(heap_class *owner, heap_chunk *chunk, uint32_t slot) {
    bits_add(chunk->used, slot % HEAP_CHUNK_SLOTS);
    if (++chunk->used_count == HEAP_CHUNK_SLOTS) {
        bits_add(atomic_load(&owner->directory)->full, slot / HEAP_CHUNK_SLOTS);
    }
}

/* The lowest bit that is clear, from a word on. There must be one. */
static size_t first_clear(const uint64_t *words, size_t word) {
    while (words[word] == UINT64_MAX) {
        word++;
    }
    return word * 64 + (size_t)__builtin_ctzll(~words[word]);
}

pawl_status heap_take_slot(db_heap *heap, uint32_t size_class, uint32_t *slot) {
    heap_class *owner = &heap->classes[size_class];
    const chunk_directory *directory = atomic_load(&owner->directory);
    if (directory != NULL) {
        owner->first_free_chunk = first_clear(directory->full, owner->first_free_chunk / 64);
    }
    heap_chunk *chunk = reach_chunk(heap, owner, owner->first_free_chunk);
    if (chunk == NULL) {
        return FAIL_MEMORY();
    }
    const uint64_t lowest =
        owner->first_free_chunk * HEAP_CHUNK_SLOTS + first_clear(chunk->used, 0);
    PAWL_TRY(heap_check_slot(size_class, lowest));
    *slot = (uint32_t)lowest;
    use_slot(owner, chunk, *slot);
    return PAWL_OK;
}

pawl_status heap_claim_slot(db_heap *heap, uint64_t place) {
    const uint32_t slot = place_slot(place);
    heap_chunk *chunk =
        reach_chunk(heap, &heap->classes[place_class(place)], slot / HEAP_CHUNK_SLOTS);
    if (chunk == NULL) {
        return FAIL_MEMORY();
    }
    if (bits_have(chunk->used, slot % HEAP_CHUNK_SLOTS)) {
        return FAIL(PAWL_CORRUPT, "two unbounded values lie in one place");
    }
    use_slot(&heap->classes[place_class(place)], chunk, slot);
    return PAWL_OK;
}

void heap_free_slot(db_heap *heap, uint64_t place) {
    heap_class *owner = &heap->classes[place_class(place)];
    const uint32_t slot = place_slot(place);
    heap_chunk *chunk = heap_chunk_of(heap, place);
    ASSERT(bits_have(chunk->used, slot % HEAP_CHUNK_SLOTS) &&
           atomic_load(heap_chain(heap, place)) == NULL);
    chunk->used[slot % HEAP_CHUNK_SLOTS / 64] &= ~bit(slot);
    chunk->used_count--;
    atomic_load(&owner->directory)->full[slot / HEAP_CHUNK_SLOTS / 64] &=
        ~bit(slot / HEAP_CHUNK_SLOTS);
    owner->first_free_chunk = min_u64(owner->first_free_chunk, slot / HEAP_CHUNK_SLOTS);
}

void heap_push(db_heap *heap, uint64_t place, heap_blob *blob) {
    _Atomic(heap_blob *) *chain = heap_chain(heap, place);
    blob->edition = place_edition(place);
    atomic_store_explicit(&blob->older, atomic_load_explicit(chain, memory_order_relaxed),
                          memory_order_relaxed);
    atomic_store_explicit(chain, blob, memory_order_release);
    heap->blob_bytes += blob_weight(blob);
    heap_chunk_of(heap, place)->blob_count++;
}

heap_blob *heap_unlink(db_heap *heap, uint64_t place, heap_blob *successor) {
    _Atomic(heap_blob *) *link = successor != NULL ? &successor->older : heap_chain(heap, place);
    heap_blob *blob = atomic_load_explicit(link, memory_order_relaxed);
    if (blob != NULL) {
        ASSERT(blob->edition == place_edition(place) && atomic_load(&blob->older) == NULL);
        atomic_store_explicit(link, NULL, memory_order_release);
        heap->blob_bytes -= blob_weight(blob);
        heap_chunk_of(heap, place)->blob_count--;
    }
    return blob;
}
