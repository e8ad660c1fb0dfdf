#include "db/mvcc/versions.h"

#include "os/base/error.h"

enum { CHUNK_BYTES = 32 << 10, SPARE_CHUNKS = 64, SPARE_HEADS = 64 };

OUT_OF_LINE static version_chunk *new_chunk(version_queue *queue, size_t bytes) {
    const size_t capacity = max_u64(bytes, CHUNK_BYTES);
    version_chunk *chunk = capacity == CHUNK_BYTES ? spare_take(&queue->spare_chunks) : NULL;
    if (chunk == NULL) {
        chunk = memory_allocate(queue->garbage->os, sizeof *chunk + capacity);
    }
    if (chunk != NULL) {
        *chunk = (version_chunk){.capacity = capacity};
    }
    return chunk;
}

static void retire_chunk(version_queue *queue, version_chunk *chunk) {
    garbage_retire(queue->garbage, &chunk->garbage, chunk->capacity,
                   chunk->capacity == CHUNK_BYTES ? &queue->spare_chunks : NULL);
}

pawl_status versions_open(version_queue *queue, garbage_queue *unlinked) {
    queue->garbage = unlinked;
    queue->spare_chunks.limit = SPARE_CHUNKS;
    queue->spare_heads.limit = SPARE_HEADS;
    queue->last = new_chunk(queue, 0);
    queue->oldest = queue->unlinked = (version_position){queue->last, 0};
    return queue->last != NULL ? PAWL_OK : FAIL_MEMORY();
}

void versions_close(version_queue *queue) {
    if (queue->garbage != NULL) {
        memory_release(queue->garbage->os, queue->last);
        spare_release_all(&queue->spare_chunks, queue->garbage->os);
        spare_release_all(&queue->spare_heads, queue->garbage->os);
    }
}

static version_heads *heads_of(const db_page *page) {
    return atomic_load_explicit(&page->heads, memory_order_relaxed);
}

static bool hold_heads(version_queue *queue, db_page *page) {
    version_heads *heads = heads_of(page);
    if (heads == NULL) {
        heads = spare_take(&queue->spare_heads);
        heads = heads != NULL ? heads : memory_zeroed(queue->garbage->os, sizeof *heads);
        if (heads == NULL) {
            return false;
        }
        queue->bytes += sizeof *heads;
        atomic_store_explicit(&page->heads, heads, memory_order_release);
    }
    heads->count++;
    return true;
}

static void let_go_of_heads(version_queue *queue, db_page *page) {
    version_heads *heads = heads_of(page);
    if (--heads->count > 0) {
        return;
    }
    atomic_store_explicit(&page->heads, NULL, memory_order_release);
    queue->bytes -= sizeof *heads;
    if (queue->spare_heads.count < queue->spare_heads.limit) {
        spare_put(&queue->spare_heads, &heads->garbage);
    } else {
        garbage_retire(queue->garbage, &heads->garbage, sizeof *heads, NULL);
    }
}

static bool is_chained(const row_version *version) {
    return version->kind < VERSION_DROP_LIVE;
}

/* Whether the version counts in its page's heads, which keep the page resident. */
static bool needs_page(const row_version *version) {
    return version->kind < VERSION_DROP_KEY;
}

row_version *versions_add(version_queue *queue, version_kind kind, uint64_t tsn, db_page *page,
                          uint32_t row, size_t data_bytes) {
    ASSERT_LOCKED(queue->garbage->lock);
    ASSERT(row < BLOCK_ROWS && tsn == atomic_load(queue->garbage->tsn) + 1);
    const size_t bytes = sizeof(row_version) + round_up(data_bytes, sizeof(uint64_t));
    if (UNLIKELY(queue->last->used + bytes > queue->last->capacity)) {
        version_chunk *chunk = new_chunk(queue, bytes);
        if (chunk == NULL) {
            return NULL;
        }
        queue->last->next = chunk;
        queue->last = chunk;
    }
    row_version *added = (row_version *)(queue->last->data + queue->last->used);
    added->tsn = tsn;
    added->page = page;
    added->newer = NULL;
    added->bytes = (uint32_t)bytes;
    added->row = (uint16_t)row;
    added->rows = 1;
    added->kind = (uint8_t)kind;
    if (needs_page(added) && !hold_heads(queue, page)) {
        return NULL;
    }
    queue->last->used += bytes;
    return added;
}

/* Returns the version at `position` and moves past it; null at the end. */
static row_version *step(version_position *position) {
    while (position->offset == position->chunk->used) {
        if (position->chunk->next == NULL) {
            return NULL;
        }
        *position = (version_position){position->chunk->next, 0};
    }
    row_version *version = (row_version *)(position->chunk->data + position->offset);
    position->offset += version->bytes;
    return version;
}

static void set_chained(version_heads *heads, uint32_t row, uint64_t rows, bool has_chain) {
    _Atomic uint64_t *word = &heads->rows[row / CLUSTER_ROWS];
    const uint64_t others = atomic_load_explicit(word, memory_order_relaxed) & ~rows;
    atomic_store_explicit(word, has_chain ? others | rows : others, memory_order_release);
}

uint64_t versions_link(version_queue *queue) {
    ASSERT_LOCKED(queue->garbage->lock);
    uint64_t bytes = 0;
    for (row_version *version = NULL; (version = step(&queue->unlinked)) != NULL;) {
        bytes += version_weight(version);
        queue->linked_bytes += version->bytes;
        if (!is_chained(version)) {
            continue;
        }
        version_heads *heads = heads_of(version->page);
        row_version *older = NULL;
        /* The bits are likelier to be in the cache than the head. */
        if ((versioned_rows(version->page, version->row / CLUSTER_ROWS) & bit(version->row)) != 0) {
            older = atomic_load_explicit(&heads->newest[version->row], memory_order_relaxed);
            older->newer = version;
        }
        atomic_store_explicit(&version->older, older, memory_order_relaxed);
        for (uint32_t i = 0; i < version->rows; i++) {
            atomic_store_explicit(&heads->newest[version->row + i], version, memory_order_release);
        }
        set_chained(heads, version->row, version_rows(version), true);
    }
    queue->bytes += bytes;
    return bytes;
}

void versions_discard(version_queue *queue) {
    ASSERT_LOCKED(queue->garbage->lock);
    version_position position = queue->unlinked;
    for (const row_version *version = NULL; (version = step(&position)) != NULL;) {
        if (needs_page(version)) {
            let_go_of_heads(queue, version->page);
        }
    }
    queue->last = queue->unlinked.chunk;
    queue->last->used = queue->unlinked.offset;
    while (queue->last->next != NULL) {
        version_chunk *chunk = queue->last->next;
        queue->last->next = chunk->next;
        memory_release(queue->garbage->os, chunk); /* no reader has seen it */
    }
}

row_version *versions_oldest(version_queue *queue) {
    ASSERT_LOCKED(queue->garbage->lock);
    version_position *position = &queue->oldest;
    while (position->offset == position->chunk->used) {
        version_chunk *done = position->chunk;
        if (done->next == NULL) {
            return NULL;
        }
        *position = (version_position){done->next, 0};
        retire_chunk(queue, done);
    }
    return (row_version *)(position->chunk->data + position->offset);
}

const row_version *versions_next_to_pass(version_queue *queue) {
    ASSERT_LOCKED(queue->garbage->lock);
    if (queue->passed_count == 0) {
        queue->unretired = queue->oldest;
    }
    version_position position = queue->unretired;
    return step(&position);
}

void versions_pass(version_queue *queue, const row_version *next) {
    (void)step(&queue->unretired);
    queue->passed_count++;
    queue->passed_bytes += next->bytes;
}

OUT_OF_LINE static void unlink_shared(version_heads *heads, const row_version *shared) {
    uint64_t emptied = 0;
    for (uint32_t row = shared->row; row < (uint32_t)shared->row + shared->rows; row++) {
        _Atomic(row_version *) *link = &heads->newest[row];
        for (row_version *at = NULL;
             (at = atomic_load_explicit(link, memory_order_relaxed)) != shared;) {
            link = &at->older;
        }
        atomic_store_explicit(link, NULL, memory_order_release);
        emptied |= link == &heads->newest[row] ? bit(row) : 0;
    }
    set_chained(heads, shared->row, emptied, false);
}

void versions_pop(version_queue *queue, row_version *oldest) {
    ASSERT_LOCKED(queue->garbage->lock);
    ASSERT(!is_chained(oldest) || version_older(oldest) == NULL);
    queue->oldest.offset += oldest->bytes;
    queue->bytes -= version_weight(oldest);
    queue->linked_bytes -= oldest->bytes;
    if (UNLIKELY(queue->passed_count > 0)) {
        queue->passed_count--;
        queue->passed_bytes -= oldest->bytes;
    }
    if (!is_chained(oldest)) {
        if (needs_page(oldest)) {
            let_go_of_heads(queue, oldest->page);
        }
        return;
    }
    version_heads *heads = heads_of(oldest->page);
    if (oldest->rows > 1) {
        unlink_shared(heads, oldest);
    } else if (oldest->newer != NULL) {
        atomic_store_explicit(&oldest->newer->older, NULL, memory_order_release);
    } else {
        atomic_store_explicit(&heads->newest[oldest->row], NULL, memory_order_release);
        set_chained(heads, oldest->row, bit(oldest->row), false);
    }
    let_go_of_heads(queue, oldest->page);
}

static void check_chained(const row_version *version) {
    const row_version *older = version_older(version);
    ASSERT(older == NULL || (older->page == version->page && older->tsn <= version->tsn));
    ASSERT(version->rows > 1 || version->newer == NULL || version_older(version->newer) == version);
    ASSERT(version->row % CLUSTER_ROWS + version->rows <= CLUSTER_ROWS);
    ASSERT((~versioned_rows(version->page, version->row / CLUSTER_ROWS) & version_rows(version)) ==
           0);
    const row_version *newest = version_newest(version->page, version->row);
    ASSERT(newest != NULL && newest->tsn >= version->tsn);
}

void versions_check_invariants(const version_queue *queue) {
    ASSERT_LOCKED(queue->garbage->lock);
    version_position position = queue->unlinked;
    const row_version *unlinked = step(&position);
    ASSERT(unlinked == NULL);
    uint64_t tsn = 0;
    uint64_t bytes = 0;
    position = queue->oldest;
    for (const row_version *version = NULL; (version = step(&position)) != NULL;) {
        ASSERT(version->tsn >= tsn && version->tsn <= atomic_load(queue->garbage->tsn));
        ASSERT(!needs_page(version) || heads_of(version->page) != NULL);
        if (is_chained(version)) {
            check_chained(version);
        }
        tsn = version->tsn;
        bytes += version_weight(version);
    }
    ASSERT(bytes <= queue->bytes && (queue->bytes - bytes) % sizeof(version_heads) == 0);
    ASSERT(bytes > 0 || queue->bytes == 0);
}
