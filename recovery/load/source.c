#include "recovery/load/source.h"

#include "db/heap/heap.h"
#include "db/schema/values.h"
#include "db/storage/geometry.h"
#include "db/storage/journal.h"

#include <inttypes.h>

pawl_status source_read_blocks(world_source *source, const schema_archetype *archetype,
                               uint32_t column, uint32_t first, uint32_t count, void *bytes) {
    const uint64_t page_bytes = (uint64_t)BLOCK_ROWS * stream_row_bytes(archetype, column);
    return image_read(&source->image, stream_of(archetype, column), first * page_bytes, bytes,
                      count * page_bytes);
}

pawl_status source_check_handle(pawl_entity entity, const schema_field *field,
                                const uint8_t *value) {
    const value_handle handle = handle_at(value + field->offset);
    return heap_handle_is_possible(handle, contents_size(field, value)) &&
                   (handle.count == 0 ||
                    handle.owner == handle_owner(entity, field->offset, handle.count))
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "entity %" PRIu64 ": field \"%s\" holds an impossible handle",
                      entity.id, field->name);
}

pawl_status source_read_contents(world_source *source, const schema_component *component,
                                 pawl_entity entity, uint8_t *value, allocation_list *memory) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        const value_handle handle = handle_at(value + field->offset);
        const size_t size = contents_size(field, value);
        PAWL_TRY(source_check_handle(entity, field, value));
        if (size == 0) {
            continue;
        }
        uint8_t *contents = allocations_add(memory, source->image.os, size + 1);
        if (contents == NULL) {
            return FAIL_MEMORY();
        }
        PAWL_TRY(image_read(&source->image, STREAM_HEAP + place_class(handle.place),
                            place_offset(handle.place), contents, size));
        handle_put(value + field->offset, handle_of_pointer(contents, handle.count, 0));
    }
    return PAWL_OK;
}

static pawl_status append_stream(world_source *source, uint32_t stream, uint64_t size,
                                 byte_buffer *bytes) {
    uint8_t *room = buffer_extend(source->image.os, bytes, size);
    return room != NULL ? image_read(&source->image, stream, 0, room, size) : PAWL_NO_MEMORY;
}

/* The stream's bytes past the register's count are commands that were already applied. */
pawl_status source_read_commands(world_source *source, byte_buffer *commands) {
    return append_stream(source, STREAM_COMMANDS, source->registers[REGISTER_COMMAND_BYTES],
                         commands);
}

pawl_status source_read_agenda(world_source *source, db_agenda *agenda) {
    if (source->registers[REGISTER_AGENDA_BYTES] == 0) {
        return PAWL_OK;
    }
    byte_buffer journal = {0};
    pawl_status status =
        append_stream(source, STREAM_AGENDA, source->registers[REGISTER_AGENDA_BYTES], &journal);
    if (status == PAWL_OK) {
        status = journal_decode(agenda, journal.data, journal.size);
    }
    buffer_release(source->image.os, &journal);
    return status;
}

/* Checks a stream of which `used_bytes` count. It may seem short by up to `zero_bytes`, because its
 * size leaves out trailing zeroes. */
static pawl_status check_counted(world_source *source, uint32_t stream, uint64_t used_bytes,
                                 uint64_t zero_bytes) {
    uint64_t size = 0;
    if (used_bytes > 0) {
        PAWL_TRY(image_stream_size(&source->image, stream, &size));
    }
    /* The load needs no more than what counts, but a later checkpoint would fail on a damaged piece
     * of the rest. */
    if (source->image.access < ACCESS_RESCUE) {
        PAWL_TRY(image_verify(&source->image, stream));
    }
    return used_bytes <= size + zero_bytes ? PAWL_OK
                                           : FAIL(PAWL_CORRUPT, "the registers are impossible");
}

static pawl_status read_registers(world_source *source) {
    /* The journal may end in a queue's events and the numbers before them, all zeroes. */
    enum { JOURNAL_ZERO_BYTES = MAX_QUEUE_BYTES + 64 };
    PAWL_TRY(image_read(&source->image, STREAM_REGISTERS, 0, source->registers, REGISTER_BYTES));
    const uint64_t *registers = source->registers;
    if (registers[REGISTER_GENERATION] > source->image.head.generation) {
        return FAIL(PAWL_CORRUPT, "the store is a copy from before a migration");
    }
    if (registers[REGISTER_TICKS_FENCED] > registers[REGISTER_TICKS_BEGUN] ||
        registers[REGISTER_TICKS_BEGUN] >= bit(62) || registers[REGISTER_GAME_TIME] > INT64_MAX ||
        registers[REGISTER_CUT_TICKS] > registers[REGISTER_TICKS_BEGUN] ||
        registers[REGISTER_CUT_DELTA] > INT64_MAX) {
        return FAIL(PAWL_CORRUPT, "the registers are impossible");
    }
    PAWL_TRY(check_counted(source, STREAM_COMMANDS, registers[REGISTER_COMMAND_BYTES],
                           sizeof(pawl_entity)));
    return check_counted(source, STREAM_AGENDA, registers[REGISTER_AGENDA_BYTES],
                         JOURNAL_ZERO_BYTES);
}

/* Returns the most blocks that an archetype can have. A spawn takes the lowest free slot and a
 * new id, so rows cannot lie far past the number of ids. A side table may have held those of any
 * archetype, even of one that was dropped. */
static uint64_t most_blocks(const world_source *source, uint32_t archetype) {
    const bool is_side = source->schema.archetypes[archetype].attached != NULL;
    const uint32_t end = is_side ? PAWL_MAX_ARCHETYPES : archetype + 1;
    uint64_t ids = 0;
    for (uint32_t i = is_side ? 0 : archetype; i < end; i++) {
        for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
            ids += min_u64(source->registers[sequence_register(i, lane)], ID_MAX_SEQUENCE);
        }
    }
    return min_u64(2 * (ids / BLOCK_ROWS + 1), MAX_TABLE_BLOCKS);
}

/* Checks that a stream fits the schema, and raises its archetype's block count to cover it. */
static pawl_status measure_stream(world_source *source, uint32_t stream) {
    const uint32_t number = stream >> 8;
    uint64_t size = 0;
    if (stream != STREAM_SCHEMA && stream != STREAM_COMMANDS && stream != STREAM_AGENDA &&
        stream - STREAM_HEAP >= HEAP_CLASSES) {
        PAWL_TRY(image_stream_size(&source->image, stream, &size));
    }
    if (size == 0 || (stream == STREAM_REGISTERS && size <= REGISTER_BYTES)) {
        return PAWL_OK;
    }
    const uint64_t page_bytes =
        number < source->schema.archetype_count
            ? (uint64_t)BLOCK_ROWS *
                  stream_row_bytes(&source->schema.archetypes[number], stream & 0xff)
            : 0;
    if (page_bytes == 0) {
        return FAIL(PAWL_CORRUPT, "stream %#x does not fit the schema", stream);
    }
    const uint64_t blocks = (size - 1) / page_bytes + 1;
    if (blocks > most_blocks(source, number)) {
        return FAIL(PAWL_CORRUPT, "a record lies past the end of archetype \"%s\"",
                    source->schema.archetypes[number].name);
    }
    source->block_counts[number] = (uint32_t)max_u64(source->block_counts[number], blocks);
    return PAWL_OK;
}

/* A singleton's id counts as handed out, though no commit may have raised its register. */
static pawl_status count_singleton(world_source *source, const schema_archetype *archetype) {
    pawl_entity entity;
    PAWL_TRY(
        image_read(&source->image, stream_of(archetype, COLUMN_IDS), 0, &entity, sizeof entity));
    uint64_t *last = &source->registers[sequence_register(archetype->number, id_lane_of(entity))];
    *last = max_u64(*last, id_sequence(entity));
    return PAWL_OK;
}

static pawl_status describe(world_source *source) {
    const os_table *os = source->image.os;
    PAWL_TRY(append_stream(source, STREAM_SCHEMA, source->image.head.schema_bytes,
                           &source->schema_bytes));
    PAWL_TRY(
        schema_decode(os, source->schema_bytes.data, source->schema_bytes.size, &source->schema));
    source->registers = memory_allocate(os, REGISTER_BYTES);
    source->block_counts = memory_zeroed(os, source->schema.archetype_count * sizeof(uint32_t));
    if (source->registers == NULL || source->block_counts == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(read_registers(source));
    for (uint64_t word = 0; (word = image_next_piece(&source->image, word)) != NO_PIECE;
         word |= low_bits(PIECE_NUMBER_BITS)) {
        PAWL_TRY(measure_stream(source, piece_of_word(word).stream));
    }
    for (uint32_t i = 0; i < source->schema.archetype_count; i++) {
        source->page_bytes += (uint64_t)source->block_counts[i] * BLOCK_ROWS *
                              source->schema.archetypes[i].stored_row_bytes;
        if (source->schema.archetypes[i].is_singleton) {
            PAWL_TRY(count_singleton(source, &source->schema.archetypes[i]));
        }
    }
    return PAWL_OK;
}

pawl_status source_open(world_source *opened, const folder *directory, file_access access,
                        wal_file *log, progress *meter) {
    *opened = (world_source){0};
    PAWL_TRY(image_open(&opened->image, directory, access, log, meter));
    return image_blame(&opened->image, describe(opened));
}

void source_close(world_source *closed) {
    const os_table *os = closed->image.os;
    if (os != NULL) {
        buffer_release(os, &closed->schema_bytes);
        schema_release(os, &closed->schema);
        memory_release(os, closed->registers);
        memory_release(os, closed->block_counts);
        image_close(&closed->image);
    }
}
