#include "db/storage/command_index.h"

#include "db/schema/keys.h"

#include <xxhash.h>

void key_walk_open(key_walk *walk, const command *spawn, uint32_t flag) {
    walk->archetype = spawn->archetype;
    walk->row = spawn->row;
    walk->flag = flag;
    walk->columns = spawn->header.kind == COMMAND_SPAWN
                        ? spawn->header.enabled & spawn->archetype->indexed_columns
                        : 0;
    walk->next_field = 0;
}

bool key_walk_next(key_walk *walk) {
    for (; walk->columns != 0; walk->columns &= walk->columns - 1, walk->next_field = 0) {
        const schema_column *column = &walk->archetype->columns[__builtin_ctzll(walk->columns)];
        while (walk->next_field < column->component->index_count) {
            walk->field = column->component->indexes[walk->next_field++];
            if ((walk->field->flags & walk->flag) == 0) {
                continue;
            }
            key_of(NULL, walk->field, walk->row + column->offset, walk->key);
            if (!key_has_null_link(walk->field, walk->key)) {
                return true;
            }
        }
    }
    return false;
}

static uint64_t hash_key(const schema_field *field, const uint64_t *key) {
    return max_u64(XXH3_64bits_withSeed(key, key_words(field) * sizeof *key, field->index), 1);
}

pawl_entity command_index_holder(const command_index *index, const schema_field *field,
                                 const uint64_t *key) {
    return (pawl_entity){index->keys.count > 0 ? hash_map_get(&index->keys, hash_key(field, key))
                                               : 0};
}

static uint64_t weight_of(const command *weighed) {
    if (weighed->header.kind == COMMAND_SPAWN) {
        return SPAWN_WEIGHT;
    }
    return weighed->header.enabled != 0 ? CLAIM_WEIGHT : DESTROY_WEIGHT;
}

static pawl_status add_command(command_index *index, const os_table *os, const command *added) {
    key_walk walk;
    for (key_walk_open(&walk, added, PAWL_UNIQUE);
         added->header.count > 0 && key_walk_next(&walk);) {
        uint64_t *holder = hash_map_put(&index->keys, os, hash_key(walk.field, walk.key));
        if (holder == NULL) {
            return FAIL_MEMORY();
        }
        *holder = *holder != 0 ? *holder : added->entities[0].id;
    }
    if (!hash_map_reserve(&index->entities, os, index->entities.count + added->header.count)) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < added->header.count; i++) {
        if (added->entities[i].id != 0) {
            hash_map_claim(&index->entities, added->entities[i].id)->value += weight_of(added);
        }
    }
    return PAWL_OK;
}

static void remove_keys(command_index *index, const command *removed) {
    key_walk walk;
    for (key_walk_open(&walk, removed, PAWL_UNIQUE);
         removed->header.count > 0 && key_walk_next(&walk);) {
        if (command_index_holder(index, walk.field, walk.key).id == removed->entities[0].id) {
            hash_map_remove(&index->keys, hash_key(walk.field, walk.key));
        }
    }
}

pawl_status command_index_update(command_index *index, const os_table *os, const db_schema *schema,
                                 const byte_buffer *queue) {
    while (index->end < queue->size) {
        const command next = command_at(schema, queue, index->end);
        const pawl_status status =
            next.archetype->attached == NULL ? add_command(index, os, &next) : PAWL_OK;
        if (status != PAWL_OK) {
            remove_keys(index, &next);
            return status;
        }
        index->end += next.bytes;
    }
    return PAWL_OK;
}

void command_index_cut(command_index *index, const db_schema *schema, const byte_buffer *queue,
                       size_t offset) {
    for (size_t at = offset; at < index->end;) {
        const command removed = command_at(schema, queue, at);
        remove_keys(index, &removed);
        for (uint32_t i = 0; removed.archetype->attached == NULL && i < removed.header.count; i++) {
            hash_pair *pair = hash_map_probe(&index->entities, removed.entities[i].id);
            pair->value -= weight_of(&removed);
            if (pair->value == 0) {
                hash_map_remove(&index->entities, pair->key);
            }
        }
        at += removed.bytes;
    }
    index->end = min_u64(index->end, offset);
}

void command_index_clear(command_index *index, const os_table *os, size_t offset) {
    if (index->entities.count > 0) {
        hash_map_clear(&index->entities, os);
        hash_map_clear(&index->keys, os);
    }
    index->end = offset;
}

void command_index_release(command_index *index, const os_table *os) {
    hash_map_release(&index->entities, os);
    hash_map_release(&index->keys, os);
    index->end = 0;
}
