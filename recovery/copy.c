#include "recovery/copy.h"

#include "db/table.h"

typedef struct copier {
    world_source *from;
    draft *into;
    byte_buffer page;
    pawl_entity ids[BLOCK_ROWS];
} copier;

static pawl_status copy_page(copier *copying, const schema_archetype *archetype, uint32_t column,
                             uint32_t number) {
    const size_t size = stream_row_bytes(archetype, column);
    if (size == 0) {
        return PAWL_OK;
    }
    byte_buffer *values = &copying->page;
    PAWL_TRY(
        MEMORY_RESERVE(copying->from->image.os, values->data, values->capacity, size * BLOCK_ROWS));
    PAWL_TRY(source_read_blocks(copying->from, archetype, column, number, 1, values->data));
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        if (copying->ids[row].id == 0) {
            memset(values->data + row * size, 0, size);
        }
    }
    return draft_put(copying->into, stream_of(archetype, column), number * size * BLOCK_ROWS,
                       values->data, size * BLOCK_ROWS);
}

static pawl_status copy_all(copier *copying, progress *meter) {
    world_source *from = copying->from;
    PAWL_TRY(progress_begin(meter, "copying", from->page_bytes));
    for (uint32_t i = 0; i < from->schema.archetype_count; i++) {
        const schema_archetype *archetype = &from->schema.archetypes[i];
        for (uint32_t number = 0; number < from->block_counts[i]; number++) {
            PAWL_TRY(source_read_blocks(from, archetype, COLUMN_IDS, number, 1, copying->ids));
            for (uint32_t column = 0; column <= COLUMN_ENABLED; column++) {
                PAWL_TRY(copy_page(copying, archetype, column, number));
            }
            PAWL_TRY(progress_add(meter, (uint64_t)BLOCK_ROWS * archetype->stored_row_bytes));
        }
    }
    PAWL_TRY(source_read_commands(from, &copying->page));
    PAWL_TRY(
        draft_put(copying->into, STREAM_COMMANDS, 0, copying->page.data, copying->page.size));
    from->registers[REGISTER_GENERATION] = 0;
    PAWL_TRY(draft_put(copying->into, STREAM_REGISTERS, 0, from->registers, REGISTER_BYTES));
    PAWL_TRY(draft_flush(copying->into));
    return progress_end(meter);
}

pawl_status copy_world(world_source *from, draft *into, progress *meter) {
    copier copying = {.from = from, .into = into};
    const pawl_status status = copy_all(&copying, meter);
    buffer_release(from->image.os, &copying.page);
    return status;
}
