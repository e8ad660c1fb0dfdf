#include "recovery/load/source.h"

#include "db/storage/geometry.h"

pawl_status source_read_blocks(world_source *from, const schema_archetype *archetype,
                               uint32_t column, uint32_t first, uint32_t count, void *bytes) {
    const uint64_t page_bytes = (uint64_t)BLOCK_ROWS * stream_row_bytes(archetype, column);
    return image_read(&from->image, stream_of(archetype, column), first * page_bytes, bytes,
                      count * page_bytes);
}

static pawl_status append_stream(world_source *from, uint32_t stream, uint64_t size,
                                 byte_buffer *bytes) {
    uint8_t *room = buffer_extend(from->image.os, bytes, size);
    return room != NULL ? image_read(&from->image, stream, 0, room, size) : PAWL_NO_MEMORY;
}

/* What lies past the register's count was applied long ago. */
pawl_status source_read_commands(world_source *from, byte_buffer *commands) {
    return append_stream(from, STREAM_COMMANDS, from->registers[REGISTER_COMMAND_BYTES], commands);
}

static pawl_status read_registers(world_source *from) {
    uint64_t command_bytes = 0;
    PAWL_TRY(image_read(&from->image, STREAM_REGISTERS, 0, from->registers, REGISTER_BYTES));
    const uint64_t *registers = from->registers;
    if (registers[REGISTER_COMMAND_BYTES] > 0) {
        PAWL_TRY(image_stream_size(&from->image, STREAM_COMMANDS, &command_bytes));
    }
    /* Nothing needs the commands that were applied, but a later checkpoint would stumble on them.
     */
    if (from->image.access < ACCESS_RESCUE) {
        PAWL_TRY(image_verify(&from->image, STREAM_COMMANDS));
    }
    if (registers[REGISTER_GENERATION] > from->image.head.generation) {
        return FAIL(PAWL_CORRUPT, "the store is a copy from before a migration");
    }
    /* The store drops the zeroes that end the last command's id. */
    if (registers[REGISTER_TICKS_FENCED] > registers[REGISTER_TICKS_BEGUN] ||
        registers[REGISTER_TICKS_BEGUN] >= bit(62) || registers[REGISTER_GAME_TIME] > INT64_MAX ||
        registers[REGISTER_COMMAND_BYTES] > command_bytes + sizeof(pawl_entity)) {
        return FAIL(PAWL_CORRUPT, "the registers are impossible");
    }
    return PAWL_OK;
}

/* A spawn takes the lowest free slot and a new id, so rows cannot lie far past the number of ids.
 */
static uint64_t most_blocks(const world_source *from, uint32_t archetype) {
    uint64_t ids = 0;
    for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
        ids += min_u64(from->registers[sequence_register(archetype, lane)], ID_MAX_SEQUENCE);
    }
    return min_u64(2 * (ids / BLOCK_ROWS + 1), MAX_TABLE_BLOCKS);
}

static pawl_status measure_stream(world_source *from, uint32_t stream) {
    const uint32_t number = stream >> 8;
    uint64_t size = 0;
    if (stream != STREAM_SCHEMA && stream != STREAM_COMMANDS) {
        PAWL_TRY(image_stream_size(&from->image, stream, &size));
    }
    if (size == 0 || (stream == STREAM_REGISTERS && size <= REGISTER_BYTES)) {
        return PAWL_OK;
    }
    const uint64_t page_bytes =
        number < from->schema.archetype_count
            ? (uint64_t)BLOCK_ROWS *
                  stream_row_bytes(&from->schema.archetypes[number], stream & 0xff)
            : 0;
    if (page_bytes == 0) {
        return FAIL(PAWL_CORRUPT, "stream %#x does not fit the schema", stream);
    }
    const uint64_t blocks = (size - 1) / page_bytes + 1;
    if (blocks > most_blocks(from, number)) {
        return FAIL(PAWL_CORRUPT, "a record lies past the end of archetype \"%s\"",
                    from->schema.archetypes[number].name);
    }
    from->block_counts[number] = (uint32_t)max_u64(from->block_counts[number], blocks);
    return PAWL_OK;
}

static pawl_status describe(world_source *from) {
    const os_table *os = from->image.os;
    PAWL_TRY(
        append_stream(from, STREAM_SCHEMA, from->image.head.schema_bytes, &from->schema_bytes));
    PAWL_TRY(schema_decode(os, from->schema_bytes.data, from->schema_bytes.size, &from->schema));
    from->registers = memory_allocate(os, REGISTER_BYTES);
    from->block_counts = memory_zeroed(os, from->schema.archetype_count * sizeof(uint32_t));
    if (from->registers == NULL || from->block_counts == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(read_registers(from));
    for (uint64_t word = 0; (word = image_next_piece(&from->image, word)) != NO_PIECE;
         word |= low_bits(PIECE_NUMBER_BITS)) {
        PAWL_TRY(measure_stream(from, piece_of_word(word).stream));
    }
    for (uint32_t i = 0; i < from->schema.archetype_count; i++) {
        from->page_bytes += (uint64_t)from->block_counts[i] * BLOCK_ROWS *
                            from->schema.archetypes[i].stored_row_bytes;
    }
    return PAWL_OK;
}

pawl_status source_open(world_source *opened, const folder *in, file_access access, wal_file *log,
                        progress *meter) {
    *opened = (world_source){0};
    PAWL_TRY(image_open(&opened->image, in, access, log, meter));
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
