/* Builds the heap of a world whose rows are loaded. Their handles tell which slots are in use. */

#include "db/schema/values.h"
#include "recovery/load/loader.h"

/* Under a budget, a writer reads contents back from the store alone. So those that the log's tail
 * changes must be in memory. */
static pawl_status claim_field(world_source *source, db_world *world, pawl_entity entity,
                               const schema_field *field, const uint8_t *value) {
    db_storage *storage = &world->storage;
    const uint64_t place = handle_at(value + field->offset).place;
    const size_t size = contents_size(field, value);
    PAWL_TRY(source_check_handle(entity, field, value));
    if (size == 0) {
        return PAWL_OK;
    }
    PAWL_TRY(heap_claim_slot(&storage->heap, place));
    const bool stays = storage->pager.budget_bytes == 0 || field->is_keyed;
    if (!stays &&
        (world->read_only || !image_is_patched(&source->image, STREAM_HEAP + place_class(place),
                                               place_offset(place), size))) {
        return PAWL_OK;
    }
    heap_blob *blob = blob_create(storage->os, size);
    if (blob == NULL) {
        return FAIL_MEMORY();
    }
    memset(blob->bytes, 0, size + 1);
    blob->stored_at = stays ? NEVER_PAGED_OUT : STORED_AT_OPEN;
    heap_push(&storage->heap, place, blob);
    return PAWL_OK;
}

static pawl_status claim_page(world_source *source, db_world *world, const db_page *page,
                              byte_buffer *spare) {
    const schema_component *component = page_component(page);
    const uint8_t *values = NULL;
    PAWL_TRY(load_view(source, page, spare, &values));
    for (uint32_t row = 0; row < page->block->capacity; row++) {
        for (uint32_t i = 0;
             i < component->unbounded_count && page_is_enabled(&page->block->identity, row); i++) {
            PAWL_TRY(claim_field(source, world, block_ids(page->block)[row],
                                 component->unbounded[i], values + (size_t)row * page->size));
        }
    }
    return PAWL_OK;
}

static pawl_status claim_slots(world_source *source, db_world *world, byte_buffer *spare) {
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        const db_table *table = &world->storage.tables[i];
        for (uint64_t columns = table->archetype->unbounded_columns; columns != 0;) {
            const uint32_t column = take_bit(&columns);
            for (uint32_t number = 0; number < table_block_count(table); number++) {
                PAWL_TRY(
                    claim_page(source, world, &table_block(table, number)->pages[column], spare));
            }
        }
    }
    return PAWL_OK;
}

/* Copies the piece at `start` into the blobs that it overlaps. Without a budget it reads even a
 * piece that has none, because a later checkpoint would fail if that is damaged. */
static pawl_status fill_from_piece(image *contents, const db_storage *storage, uint32_t size_class,
                                   uint64_t start) {
    const uint64_t slot_bytes = heap_slot_bytes(size_class);
    uint8_t bytes[PIECE_BYTES];
    bool is_read = storage->pager.budget_bytes == 0;
    if (is_read) {
        PAWL_TRY(image_read(contents, STREAM_HEAP + size_class, start, bytes, sizeof bytes));
    }
    for (uint64_t slot = start / slot_bytes; slot * slot_bytes < start + PIECE_BYTES; slot++) {
        heap_blob *blob = heap_newest(&storage->heap, size_class, slot);
        const uint64_t first = max_u64(slot * slot_bytes, start);
        const uint64_t end =
            blob != NULL ? min_u64(slot * slot_bytes + blob->capacity, start + PIECE_BYTES) : 0;
        if (first >= end) {
            continue;
        }
        if (!is_read) {
            PAWL_TRY(image_read(contents, STREAM_HEAP + size_class, start, bytes, sizeof bytes));
            is_read = true;
        }
        memcpy(blob->bytes + (first - slot * slot_bytes), bytes + (first - start), end - first);
    }
    return PAWL_OK;
}

static bool is_claimed(const db_heap *heap, uint64_t slot) {
    const chunk_directory *directory = atomic_load(&heap->classes[LARGE_CLASS].directory);
    const heap_chunk *chunk = directory != NULL && slot / HEAP_CHUNK_SLOTS < directory->capacity
                                  ? atomic_load(&directory->chunks[slot / HEAP_CHUNK_SLOTS])
                                  : NULL;
    return chunk != NULL && bits_have(chunk->used, slot % HEAP_CHUNK_SLOTS);
}

/* The last process may have ended before it had cleared the large slots that it had freed. A
 * smaller value in such a slot would leave the old bytes in the store for good. */
static pawl_status drop_abandoned_slots(const image *contents, db_storage *storage) {
    _Static_assert((int)MAX_SMALL_BYTES == (int)PIECE_BYTES, "a large slot is whole pieces");
    const uint64_t slot_pieces = heap_slot_bytes(LARGE_CLASS) / PIECE_BYTES;
    const uint64_t first = piece_word((piece_key){STREAM_HEAP + LARGE_CLASS, 0});
    for (uint64_t word = image_next_piece(contents, first);
         word - first < bit(PIECE_NUMBER_BITS);) {
        const uint64_t slot = (word - first) / slot_pieces;
        const uint64_t start = first + slot * slot_pieces;
        uint64_t size = 0;
        for (; word < start + slot_pieces; word = image_next_piece(contents, word + 1)) {
            size = (word + 1 - start) * PIECE_BYTES;
        }
        const uint64_t place = place_make(LARGE_CLASS, (uint32_t)slot, 0);
        if (!is_claimed(&storage->heap, slot) &&
            heap_handle_is_possible((value_handle){.place = place, .count = 1}, 1)) {
            PAWL_TRY(heap_claim_slot(&storage->heap, place));
            heap_drop(storage, &(contents_drop){.place = place, .size = size});
        }
    }
    return PAWL_OK;
}

pawl_status load_heap(world_source *source, db_world *world) {
    ASSERT_LOCKED(&world->lock);
    byte_buffer spare = {0};
    const pawl_status status = claim_slots(source, world, &spare);
    buffer_release(world->os, &spare);
    PAWL_TRY(status);
    const uint64_t end = piece_word((piece_key){STREAM_HEAP + HEAP_CLASSES, 0});
    for (uint64_t word = piece_word((piece_key){STREAM_HEAP, 0});
         (word = image_next_piece(&source->image, word)) < end; word++) {
        const piece_key key = piece_of_word(word);
        PAWL_TRY(fill_from_piece(&source->image, &world->storage, key.stream - STREAM_HEAP,
                                 key.number * PIECE_BYTES));
    }
    return world->read_only ? PAWL_OK : drop_abandoned_slots(&source->image, &world->storage);
}
