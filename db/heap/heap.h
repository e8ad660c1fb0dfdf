/* The heap holds the contents of unbounded fields.
 *
 * On disk each lies in a slot of a size class, and each class is a stream of equal slots. The last
 * class has slots of the largest size, which cost only what is written to them. So contents can
 * change and grow where they are, and the log gets only the difference. Which slots are in use is
 * not stored: it follows from the handles.
 *
 * In memory, contents are immutable blobs. A slot has a chain of them, newest first, with one
 * edition for each commit whose contents a snapshot may see. A handle's `place` has the class in
 * its top 6 bits, then 32 for the slot, and 26 for the edition.
 *
 * 1. The heap changes under the commit lock. A reader takes no lock, and follows only the handles
 *    that its snapshot sees.
 * 2. An edition is dropped when no snapshot sees it, so the oldest goes first.
 * 3. A slot in use that has no blob is paged out. It has one edition, and the store has that. */
#ifndef PAWL_DB_HEAP_HEAP_H
#define PAWL_DB_HEAP_HEAP_H

#include "db/heap/handle.h"
#include "os/base/os.h"

#include <stdatomic.h>

enum {
    HEAP_CLASSES = 29,
    LARGE_CLASS = HEAP_CLASSES - 1,
    MAX_SMALL_BYTES = 4064, /* the most in any other class */
    HEAP_CHUNK_SLOTS = 512,
    EDITION_BITS = 26,
    BLOB_ALIGNMENT = 16
};

typedef struct heap_blob {
    _Atomic(struct heap_blob *) older;
    union {
        struct staged_contents *staged; /* until it is committed; see db/txn/contents.h */
        uint64_t stored_at;             /* from then on; see db/storage/heap_pager.h */
    };
    _Atomic uint32_t references; /* the heap's or its transaction's, and those of borrowers */
    uint32_t edition;
    uint32_t capacity;
    _Alignas(BLOB_ALIGNMENT) uint8_t bytes[]; /* with room for a zero after `capacity` */
} heap_blob;

typedef struct heap_chunk {
    uint64_t used[HEAP_CHUNK_SLOTS / 64];
    uint32_t used_count;
    uint32_t blob_count;
    _Atomic(heap_blob *) newest[HEAP_CHUNK_SLOTS];
} heap_chunk;

typedef struct chunk_directory {
    struct chunk_directory *smaller; /* which a reader may still be in */
    size_t capacity;
    uint64_t *full; /* a bit for each chunk that is full, and one more; they lie after `chunks` */
    _Atomic(heap_chunk *) chunks[];
} chunk_directory;

typedef struct heap_class {
    _Atomic(chunk_directory *) directory;
    size_t first_free_chunk; /* all before it are full */
} heap_class;

/* A zeroed one whose `os` is set is empty. */
typedef struct db_heap {
    const os_table *os;
    heap_class classes[HEAP_CLASSES];
    uint64_t blob_bytes;
    uint64_t directory_bytes;
} db_heap;

static inline uint64_t place_make(uint32_t size_class, uint32_t slot, uint64_t edition) {
    return ((uint64_t)size_class << 32 | slot) << EDITION_BITS | (edition & low_bits(EDITION_BITS));
}

static inline uint32_t place_class(uint64_t place) {
    return (uint32_t)(place >> (32 + EDITION_BITS));
}

static inline uint32_t place_slot(uint64_t place) {
    return (uint32_t)(place >> EDITION_BITS);
}

static inline uint32_t place_edition(uint64_t place) {
    return (uint32_t)(place & low_bits(EDITION_BITS));
}

/* The smallest class for so many bytes, and the size of a class's slots. */
uint32_t heap_class_for(size_t bytes);
uint32_t heap_slot_bytes(uint32_t size_class);

/* Where a place starts in the stream of its class. */
static inline uint64_t place_offset(uint64_t place) {
    return (uint64_t)place_slot(place) * heap_slot_bytes(place_class(place));
}

/* Whether a handle from the disk can stand for so many bytes. */
bool heap_handle_is_possible(value_handle handle, uint64_t bytes);

/* PAWL_LIMIT unless a class has a slot of this number. */
pawl_status heap_check_slot(uint32_t size_class, uint64_t slot);

/* Returns a blob with one reference, or null when memory runs out. */
heap_blob *blob_create(const os_table *os, size_t capacity);

/* Gives up a reference. `blob` may be null. */
void blob_release(const os_table *os, heap_blob *blob);

static inline heap_blob *blob_of(const uint8_t *bytes) {
    return (heap_blob *)(bytes - offsetof(heap_blob, bytes));
}

static inline uint64_t blob_weight(const heap_blob *blob) {
    return sizeof *blob + blob->capacity + 1;
}

static inline heap_chunk *heap_chunk_of(const db_heap *heap, uint64_t place) {
    chunk_directory *directory =
        atomic_load_explicit(&heap->classes[place_class(place)].directory, memory_order_acquire);
    return atomic_load_explicit(&directory->chunks[place_slot(place) / HEAP_CHUNK_SLOTS],
                                memory_order_acquire);
}

static inline _Atomic(heap_blob *) *heap_chain(const db_heap *heap, uint64_t place) {
    return &heap_chunk_of(heap, place)->newest[place_slot(place) % HEAP_CHUNK_SLOTS];
}

/* The blob of a place, or null if it is paged out. */
static inline heap_blob *heap_find(const db_heap *heap, uint64_t place) {
    heap_blob *blob = atomic_load_explicit(heap_chain(heap, place), memory_order_acquire);
    while (blob != NULL && blob->edition != place_edition(place)) {
        blob = atomic_load_explicit(&blob->older, memory_order_acquire);
    }
    return blob;
}

/* The contents of the handle at `member`, with a zero after them, or null if they are paged out.
 * `heap` may be null unless the handle is a stored one. */
const uint8_t *handle_contents(const db_heap *heap, const uint8_t *member);

/* The newest blob of any slot, in use or not, or null. */
heap_blob *heap_newest(const db_heap *heap, uint32_t size_class, uint64_t slot);

void heap_close(db_heap *heap);

/* The caller of the rest holds the commit lock. */

/* Takes the lowest free slot of a class. */
pawl_status heap_take_slot(db_heap *heap, uint32_t size_class, uint32_t *slot);

/* Takes the slot of a handle from the disk. PAWL_CORRUPT if another has it. */
pawl_status heap_claim_slot(db_heap *heap, uint64_t place);

/* Frees a slot that has no blob. */
void heap_free_slot(db_heap *heap, uint64_t place);

/* Makes a blob the newest edition of its slot, and takes over a reference to it. */
void heap_push(db_heap *heap, uint64_t place, heap_blob *blob);

/* Unlinks the edition before `successor` or, if that is null, the slot's only one. Returns it with
 * its reference, or null if it is paged out. */
heap_blob *heap_unlink(db_heap *heap, uint64_t place, heap_blob *successor);

#endif
