/* An index of a queue of commands (commands.h): which entities it spawns and destroys, and which
 * unique keys its spawns take. It catches up with the queue only when it is asked to. A zeroed one
 * is empty.
 *
 * A key is known by a 64-bit hash. Two keys with the same hash would refuse a spawn,
 * and lose nothing. */
#ifndef PAWL_DB_STORAGE_COMMAND_INDEX_H
#define PAWL_DB_STORAGE_COMMAND_INDEX_H

#include "db/storage/commands.h"
#include "index/btree.h"
#include "os/base/hash_map.h"

/* An entity is spawned once at most, and claimed once at most. */
enum { SPAWN_WEIGHT = 1, CLAIM_WEIGHT = 2, DESTROY_WEIGHT = 4 };

typedef struct command_index {
    size_t end;        /* the offset in the queue up to which it has come */
    hash_map entities; /* from an id to the sum of the weights of its commands */
    hash_map keys;     /* from a key's hash to the first spawn that takes it */
} command_index;

/* Adds the commands from `end` on. */
pawl_status command_index_update(command_index *index, const os_table *os, const db_schema *schema,
                                 const byte_buffer *queue);

/* Removes the commands from `offset` on, which must still be in the queue. */
void command_index_cut(command_index *index, const db_schema *schema, const byte_buffer *queue,
                       size_t offset);

/* Empties the index, which will ignore the commands before `offset`. */
void command_index_clear(command_index *index, const os_table *os, size_t offset);

void command_index_release(command_index *index, const os_table *os);

static inline bool command_index_spawns(const command_index *index, pawl_entity entity) {
    return (hash_map_get(&index->entities, entity.id) & SPAWN_WEIGHT) != 0;
}

static inline bool command_index_claims(const command_index *index, pawl_entity entity) {
    return (hash_map_get(&index->entities, entity.id) & CLAIM_WEIGHT) != 0;
}

static inline bool command_index_destroys(const command_index *index, pawl_entity entity) {
    return hash_map_get(&index->entities, entity.id) > SPAWN_WEIGHT;
}

/* The queued spawn that has reserved a key of a unique field, or null. */
pawl_entity command_index_holder(const command_index *index, const schema_field *field,
                                 const uint64_t *key);

/* Goes through the keys that a row of an archetype has in the fields with a flag, apart
 * from null links. */
typedef struct key_walk {
    const schema_archetype *archetype;
    const uint8_t *row;
    uint32_t flag;
    uint64_t columns; /* that are enabled, and not done */
    uint32_t next_field;

    const schema_field *field;
    uint64_t key[BTREE_MAX_KEY_WORDS];
} key_walk;

void key_walk_open(key_walk *walk, const command *spawn, uint32_t flag);

/* Sets `field` and `key`, or returns false at the end. */
bool key_walk_next(key_walk *walk);

#endif
