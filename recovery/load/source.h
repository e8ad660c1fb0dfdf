/* A source is an image with its schema and registers decoded, and its streams checked against
 * them. So no offset is taken on trust, and damage shows before much is allocated. */
#ifndef PAWL_RECOVERY_LOAD_SOURCE_H
#define PAWL_RECOVERY_LOAD_SOURCE_H

#include "db/storage/agenda.h"
#include "recovery/load/image.h"

enum { REGISTER_BYTES = REGISTER_COUNT * sizeof(uint64_t) };

typedef struct world_source {
    image image;
    byte_buffer schema_bytes;
    db_schema schema;
    uint64_t *registers;
    uint32_t *block_counts; /* by archetype */
    uint64_t page_bytes;    /* of all the stored columns */
} world_source;

/* Opens the image and checks it. Even after a failure, the caller closes the source and then
 * `log->file`. */
pawl_status source_open(world_source *opened, const folder *directory, file_access access,
                        wal_file *log, progress *meter);
void source_close(world_source *closed);

/* Appends the commands that wait for the fence. */
pawl_status source_read_commands(world_source *source, byte_buffer *commands);

/* Fills an empty agenda with the stored turns and events. The caller releases it even after a
 * failure. */
pawl_status source_read_agenda(world_source *source, db_agenda *agenda);

/* Reads one column, COLUMN_IDS or COLUMN_ENABLED of `count` blocks. */
pawl_status source_read_blocks(world_source *source, const schema_archetype *archetype,
                               uint32_t column, uint32_t first, uint32_t count, void *bytes);

/* PAWL_CORRUPT unless a field of an entity's stored value holds a handle that Pawl could have set
 * there. */
pawl_status source_check_handle(pawl_entity entity, const schema_field *field,
                                const uint8_t *value);

/* Gives a stored value pointers in place of its handles. The contents, each with a zero after it,
 * are added to `memory`. */
pawl_status source_read_contents(world_source *source, const schema_component *component,
                                 pawl_entity entity, uint8_t *value, allocation_list *memory);

/* Returns a row's enabled columns, as bits, from a block of the COLUMN_ENABLED stream. */
static inline uint64_t enabled_at(const schema_archetype *archetype, const uint8_t *stream,
                                  uint32_t row) {
    uint64_t enabled = 0;
    for (uint32_t byte = 0; byte < enabled_bytes(archetype); byte++) {
        enabled |= (uint64_t)stream[row * enabled_bytes(archetype) + byte] << 8 * byte;
    }
    return enabled & low_bits(archetype->column_count);
}

#endif
