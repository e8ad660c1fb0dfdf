/* The format of commands, which wait for the fence. A queue of them has the same bytes in memory
 * and in the stream STREAM_COMMANDS, where REGISTER_COMMAND_BYTES gives its size.
 *
 *   - a command_header, whose archetype is a side table for an attach or a detach
 *   - for a spawn or an attach, a whole row, padded to 8 bytes; Transient columns come last, and
 * are 0 on disk. Its unbounded fields are packed behind it; see db/schema/packed.h.
 *   - `count` ids, of which a destroy has one */
#ifndef PAWL_DB_STORAGE_COMMANDS_H
#define PAWL_DB_STORAGE_COMMANDS_H

#include "db/storage/records.h"

enum {
    COMMAND_SPAWN = 1,
    COMMAND_DESTROY = 2,
    COMMAND_ATTACH = 3,
    COMMAND_DETACH = 4,
    MAX_COMMAND_IDS = 1 << 24
};

typedef struct command_header {
    uint16_t kind;
    uint16_t archetype;
    uint32_t count;
    uint64_t enabled; /* for a destroy, 1 if it is a claim */
} command_header;

typedef struct command {
    command_header header;
    const schema_archetype *archetype;
    uint8_t *row;
    const pawl_entity *entities;
    size_t bytes;
} command;

/* The command at `offset` of a queue that is known to be well formed. */
command command_at(const db_schema *schema, const byte_buffer *queue, size_t offset);

/* Does what command_at does, for bytes from the disk. Returns false if no whole, valid command
 * lies at `offset`. */
bool command_parse(const db_schema *schema, const byte_buffer *queue, size_t offset,
                   command *found);

/* Appends a command, and returns where the caller writes its ids. `row` gets where its row
 * goes, which is followed by `packed_bytes` for its contents. Returns null when memory runs out. */
pawl_entity *commands_add(const os_table *os, byte_buffer *queue, const schema_archetype *archetype,
                          command_header header, size_t packed_bytes, uint8_t **row);

static inline bool command_has_row(const command_header *header) {
    return header->kind == COMMAND_SPAWN || header->kind == COMMAND_ATTACH;
}

/* Where the contents of a command's row start. */
static inline uint8_t *command_contents(const schema_archetype *archetype, uint8_t *row) {
    return row + round_up(archetype->row_bytes, sizeof(uint64_t));
}

/* The most that commands_put_records writes for so many bytes of commands. Each gets a record, and
 * none is smaller than a record's header. */
static inline size_t commands_record_bound(size_t bytes) {
    return 2 * bytes;
}

/* Writes records for the commands from `offset` on, and returns their end. */
uint8_t *commands_put_records(const db_schema *schema, const byte_buffer *queue, size_t offset,
                              uint8_t *at);

/* What one run of a system queued. It counts exactly if the system's commit does. */
typedef struct queued_commands {
    const byte_buffer *parts;
    size_t part_count;
    const struct access_set *lingering; /* the access behind its destroys, or null */
    bool has_keys;                      /* some spawn takes a unique key */
} queued_commands;

#endif
