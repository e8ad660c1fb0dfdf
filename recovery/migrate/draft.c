#include "recovery/migrate/draft.h"

#include "db/schema/values.h"
#include "db/storage/records.h"

/* A larger commit would keep the disk from a running game for longer. */
enum { CACHE_PIECES = 1024 };

pawl_status draft_open(draft *opened, const folder *directory, const char *name, store_head head,
                       const byte_buffer *schema_bytes) {
    PAWL_TRY(store_create(directory->os, directory->path.text, name, head, schema_bytes,
                          &opened->store));
    opened->head = *store_get_head(opened->store);
    return piece_cache_open(&opened->cache, directory->os, opened->store, CACHE_PIECES);
}

pawl_status draft_open_database(draft *opened, const folder *directory, uint64_t segment_bytes,
                                uint64_t tsn, const byte_buffer *schema_bytes) {
    const store_head head = {.identity = directory->os->random(directory->os),
                             .replay_from = {.sequence = tsn}};
    PAWL_TRY(folder_begin_database(directory, segment_bytes, head.identity));
    return draft_open(opened, directory, STORE_FILE, head, schema_bytes);
}

void draft_close(draft *closed) {
    piece_cache_close(&closed->cache);
    store_close(closed->store);
    *closed = (draft){0};
}

static pawl_status write_cache(draft *into, store_head head) {
    piece_cache_sort(&into->cache);
    PAWL_TRY(store_write(into->store, into->cache.pieces, into->cache.count, head));
    piece_cache_clear(&into->cache);
    return PAWL_OK;
}

static pawl_status drain(void *user) {
    draft *into = user;
    ASSERT(!into->is_in_place);
    return write_cache(into, into->head);
}

/* It takes two commits with a valid head, because damage to a meta page can select the commit
 * before the last. */
pawl_status draft_finish(draft *into) {
    store_head head = into->head;
    head.version = FORMAT_VERSION;
    PAWL_TRY(write_cache(into, head));
    head.closed = !into->is_unclosed;
    return write_cache(into, head);
}

pawl_status draft_put(draft *into, uint32_t stream, uint64_t offset, const void *bytes,
                      size_t size) {
    return piece_cache_write(&into->cache, stream, offset, bytes, piece_trim(bytes, size), drain,
                             into);
}

pawl_status draft_open_in_place(draft *opened, const folder *directory, const store_head *head,
                                const db_schema *schema, const byte_buffer *schema_bytes) {
    const size_t size = schema_bytes->size;
    size_t pieces = max_u64(size, head->schema_bytes) / PIECE_BYTES + 1;
    for (uint32_t i = 0; i < schema->component_count; i++) {
        pieces +=
            schema->components[i].is_singleton ? schema->components[i].size / PIECE_BYTES + 3 : 0;
    }
    *opened = (draft){.is_unclosed = !head->closed, .is_in_place = true, .head = *head};
    opened->head.schema_bytes = size;
    opened->head.generation++;
    PAWL_TRY(store_open(directory->os, directory->path.text, head, &opened->store));
    PAWL_TRY(piece_cache_open(&opened->cache, directory->os, opened->store, pieces));
    opened->cache.keeps_new = true;
    PAWL_TRY(piece_cache_write(&opened->cache, STREAM_SCHEMA, 0, NULL, head->schema_bytes, drain,
                               opened));
    return draft_put(opened, STREAM_SCHEMA, 0, schema_bytes->data, size);
}

pawl_status draft_put_contents(draft *into, const schema_component *component, pawl_entity entity,
                               uint8_t *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        uint8_t *member = value + field->offset;
        const size_t size = contents_size(field, value);
        if (size == 0) {
            continue;
        }
        ASSERT(!into->is_in_place);
        const uint32_t size_class = heap_class_for(size);
        PAWL_TRY(heap_check_slot(size_class, into->heap_slots[size_class]));
        const uint64_t place = place_make(size_class, into->heap_slots[size_class]++, 0);
        PAWL_TRY(draft_put(into, STREAM_HEAP + size_class, place_offset(place),
                           handle_contents(NULL, member), size));
        handle_put(member, (value_handle){.place = place,
                                          .count = handle_at(member).count,
                                          .owner = handle_owner(entity, field->offset,
                                                                handle_at(member).count)});
    }
    return PAWL_OK;
}

static pawl_status put_cell(draft *into, const schema_archetype *archetype, uint32_t column,
                            uint64_t slot, const void *bytes) {
    const size_t size = stream_row_bytes(archetype, column);
    return draft_put(into, stream_of(archetype, column), slot * size, bytes, size);
}

pawl_status draft_put_row(draft *into, const schema_archetype *archetype, const draft_row *row) {
    for (uint32_t i = 0; row->values != NULL && i < archetype->column_count; i++) {
        PAWL_TRY(
            put_cell(into, archetype, i, row->slot, row->values + archetype->columns[i].offset));
    }
    PAWL_TRY(put_cell(into, archetype, COLUMN_IDS, row->slot, &row->entity));
    return put_cell(into, archetype, COLUMN_ENABLED, row->slot, &row->enabled);
}
