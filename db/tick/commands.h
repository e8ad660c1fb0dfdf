/* Spawns and destroys that wait for the fence. They are the same bytes in memory and in the stream
 * STREAM_COMMANDS, of which REGISTER_COMMAND_BYTES count.
 *
 * Each is a command_header; for a spawn, a whole row (Transient columns last, and zero on disk)
 * padded to 8 bytes; and then `count` ids, of which a destroy has one. */
#ifndef PAWL_DB_TICK_COMMANDS_H
#define PAWL_DB_TICK_COMMANDS_H

#include "db/txn/txn.h"

enum { COMMAND_SPAWN = 1, COMMAND_DESTROY = 2, MAX_COMMAND_IDS = 1 << 24 };

typedef struct command_header {
    uint16_t kind;
    uint16_t archetype;
    uint32_t count;
    uint64_t enabled;
} command_header;

typedef struct command {
    command_header header;
    const schema_archetype *archetype;
    uint8_t *row;
    const pawl_entity *entities;
    size_t bytes;
} command;

/* For bytes from the disk. False if no whole command lies at `offset`. */
bool command_parse(const db_schema *schema, const byte_buffer *queue, size_t offset,
                   command *found);

/* Appends a command, and returns where its ids go. `row` is for a spawn. Null without memory. */
pawl_entity *commands_add(const os_table *os, byte_buffer *queue, const schema_archetype *archetype,
                          command_header header, uint8_t **row);

/* Checks bytes from the disk, and counts the entities that they name. */
pawl_status commands_check(const pawl_db *db, uint64_t *count);

/* Sets the ids that a queue will spawn to 1. */
pawl_status commands_list_spawns(const pawl_db *db, const byte_buffer *queue, hash_map *spawns);

static inline size_t commands_record_bound(size_t bytes) {
    /* A record for each command, none of which is smaller than a record's header. */
    return 2 * bytes;
}

/* Writes those that are not in the log yet. */
uint8_t *commands_put_records(const pawl_db *db, uint8_t *at);

/* Applies them all as one commit, for a caller that holds the mutex and owns everything. A spawn
 * that would break a unique index, or whose cascading link names nothing, is dropped and counted.
 */
pawl_status commands_apply(pawl_db *db);

#endif
