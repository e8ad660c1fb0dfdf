#include "db/tick/commands.h"

#include "db/commit/commit.h"
#include "db/space/spatial_index.h"
#include "db/txn/seek.h"

enum { KEEP_COMMAND_BYTES = 16 << 20 };

static size_t row_room(const schema_archetype *archetype, const command_header *header) {
    return header->kind == COMMAND_SPAWN ? round_up(archetype->row_bytes, sizeof(uint64_t)) : 0;
}

pawl_entity *commands_add(const os_table *os, byte_buffer *queue, const schema_archetype *archetype,
                          command_header header, uint8_t **row) {
    const size_t room = row_room(archetype, &header);
    uint8_t *at =
        buffer_extend(os, queue, sizeof header + room + header.count * sizeof(pawl_entity));
    if (at == NULL) {
        return NULL;
    }
    memcpy(at, &header, sizeof header);
    *row = at + sizeof header;
    if (room > 0) {
        memset(*row + room - sizeof(uint64_t), 0, sizeof(uint64_t));
    }
    return (pawl_entity *)(*row + room);
}

static command command_at(const db_schema *schema, const byte_buffer *queue, size_t offset) {
    command found;
    memcpy(&found.header, queue->data + offset, sizeof found.header);
    found.archetype = &schema->archetypes[found.header.archetype];
    found.row = queue->data + offset + sizeof found.header;
    const size_t room = row_room(found.archetype, &found.header);
    found.entities = (const pawl_entity *)(found.row + room);
    found.bytes = sizeof found.header + room + found.header.count * sizeof(pawl_entity);
    return found;
}

bool command_parse(const db_schema *schema, const byte_buffer *queue, size_t offset,
                   command *found) {
    command_header header = {0};
    if (sizeof header <= queue->size - offset) {
        memcpy(&header, queue->data + offset, sizeof header);
    }
    if (header.archetype >= schema->archetype_count ||
        (header.kind != COMMAND_SPAWN && (header.kind != COMMAND_DESTROY || header.count != 1))) {
        return false;
    }
    const schema_archetype *archetype = &schema->archetypes[header.archetype];
    if (archetype->column_count == 0 ||
        sizeof header + row_room(archetype, &header) > queue->size - offset) {
        return false;
    }
    *found = command_at(schema, queue, offset);
    return found->bytes <= queue->size - offset &&
           (header.enabled & ~low_bits(archetype->column_count)) == 0;
}

static bool ids_are_new(const pawl_db *db, const command *spawn, hash_map *seen, bool *has_memory) {
    for (uint32_t i = 0; i < spawn->header.count; i++) {
        const pawl_entity entity = spawn->entities[i];
        if (id_archetype(entity) != spawn->header.archetype ||
            id_lane_of(entity) != LANE_COMMANDS || id_sequence(entity) == 0 ||
            id_sequence(entity) >
                atomic_load(&db->tables[spawn->header.archetype].last_sequence[LANE_COMMANDS]) ||
            entity_map_find(&db->entities, entity) != NO_SLOT) {
            return false;
        }
        uint64_t *times = hash_map_put(seen, db->os, entity.id);
        *has_memory = times != NULL;
        if (times == NULL || ++*times > 1) {
            return false;
        }
    }
    return true;
}

pawl_status commands_check(const pawl_db *db, uint64_t *count) {
    hash_map seen = {0};
    bool has_memory = true;
    size_t offset = 0;
    for (command next;
         command_parse(&db->schema, &db->commands, offset, &next) &&
         (next.header.kind != COMMAND_SPAWN || ids_are_new(db, &next, &seen, &has_memory));
         offset += next.bytes) {
        *count += next.header.count;
    }
    hash_map_release(&seen, db->os);
    if (!has_memory) {
        return FAIL_MEMORY();
    }
    return offset == db->commands.size ? PAWL_OK
                                       : FAIL(PAWL_CORRUPT, "the queued commands are malformed");
}

pawl_status commands_list_spawns(const pawl_db *db, const byte_buffer *queue, hash_map *spawns) {
    for (size_t offset = 0; offset < queue->size;) {
        const command next = command_at(&db->schema, queue, offset);
        for (uint32_t i = 0; next.header.kind == COMMAND_SPAWN && i < next.header.count; i++) {
            uint64_t *listed = hash_map_put(spawns, db->os, next.entities[i].id);
            if (listed == NULL) {
                return FAIL_MEMORY();
            }
            *listed = 1;
        }
        offset += next.bytes;
    }
    return PAWL_OK;
}

OUT_OF_LINE uint8_t *commands_put_records(const pawl_db *db, uint8_t *at) {
    for (size_t offset = db->logged_command_bytes; offset < db->commands.size;) {
        const command next = command_at(&db->schema, &db->commands, offset);
        at = record_put(at, STREAM_COMMANDS, offset, next.bytes, 1, db->commands.data + offset);
        if (next.header.kind == COMMAND_SPAWN) {
            const schema_archetype *archetype = next.archetype;
            memset(at - next.bytes + sizeof next.header + archetype->stored_row_bytes, 0,
                   archetype->row_bytes - archetype->stored_row_bytes);
        }
        offset += next.bytes;
    }
    return at;
}

/* Whether a value of a spawn breaks its index's rule. Of two with one unique key the first wins, so
 * that is asked before the spawn is staged; links may point forward, so they are asked after all.
 */
OUT_OF_LINE static pawl_status breaks_rule(pawl_txn *txn, const db_index *index, const void *value,
                                           uint32_t rule, bool *breaks) {
    uint64_t key[BTREE_MAX_KEY_WORDS];
    key_of(index->field, value, key);
    if ((index->field->flags & rule) == 0 || (index->field->type == PAWL_LINK && key[0] == 0)) {
        return PAWL_OK;
    }
    if (rule == PAWL_CASCADE) {
        row_ref target;
        *breaks |= !row_locate(txn, (pawl_entity){key[0]}, &target);
        return PAWL_OK;
    }
    row_list holders;
    row_list_open(&holders, txn->db->os);
    const pawl_status status = seek_equal(txn, index, key, 1, &holders);
    *breaks |= holders.count > 0;
    row_list_close(&holders);
    return status;
}

static pawl_status spawn_breaks(pawl_txn *txn, const command *spawn, uint32_t rule, bool *breaks) {
    const schema_archetype *archetype = spawn->archetype;
    for (uint64_t columns = archetype->indexed_columns & spawn->header.enabled; columns != 0;) {
        const schema_column *column = &archetype->columns[take_bit(&columns)];
        for (uint32_t i = 0; i < column->component->index_count; i++) {
            PAWL_TRY(breaks_rule(txn, &txn->db->indexes[column->component->first_index + i],
                                 spawn->row + column->offset, rule, breaks));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status destroy_if_alive(pawl_txn *txn, pawl_entity entity) {
    row_ref ref;
    return row_locate(txn, entity, &ref) ? row_destroy(txn, &ref) : PAWL_OK;
}

/* Destroys also go first, which frees their unique keys and changes nothing else. */
typedef enum pass { PASS_DESTROY_OLD, PASS_SPAWN, PASS_DROP, PASS_DESTROY, PASS_COUNT } pass;

static pawl_status stage_entity(pawl_txn *txn, const command *next, pawl_entity entity,
                                pass stage) {
    bool breaks = false;
    if (next->header.kind == COMMAND_DESTROY) {
        return destroy_if_alive(txn, entity);
    }
    if (stage == PASS_SPAWN) {
        /* A duplicate lives on with nothing enabled until the next pass, where its destruction
         * takes along whatever cascades from it. */
        staged_row *staged = NULL;
        PAWL_TRY(spawn_breaks(txn, next, PAWL_UNIQUE, &breaks));
        return spawn_stage(txn, &txn->db->tables[next->header.archetype], entity,
                           breaks ? 0 : next->header.enabled, next->row, &staged);
    }
    PAWL_TRY(spawn_breaks(txn, next, PAWL_CASCADE, &breaks));
    const staged_row *staged = write_set_find(&txn->writes, entity);
    breaks |= staged != NULL && staged->enabled != next->header.enabled;
    return breaks ? destroy_if_alive(txn, entity) : PAWL_OK;
}

static bool takes_part(const command *next, pass stage) {
    if (next->header.kind == COMMAND_DESTROY) {
        return stage == PASS_DESTROY_OLD || stage == PASS_DESTROY;
    }
    return stage == PASS_SPAWN ||
           (stage == PASS_DROP && (next->archetype->indexed_columns & next->header.enabled) != 0);
}

HOT_PATH static pawl_status stage_all(pawl_txn *txn, void *user) {
    uint64_t *dropped = user;
    const pawl_db *db = txn->db;
    /* The pass that spawns sees every command, and so which later ones have work. */
    bool is_needed[PASS_COUNT] = {[PASS_DESTROY_OLD] = db->has_unique, [PASS_SPAWN] = true};
    for (pass stage = PASS_DESTROY_OLD; stage < PASS_COUNT; stage++) {
        for (size_t offset = 0; is_needed[stage] && offset < db->commands.size;) {
            const command next = command_at(&db->schema, &db->commands, offset);
            is_needed[PASS_DROP] |= takes_part(&next, PASS_DROP);
            is_needed[PASS_DESTROY] |= takes_part(&next, PASS_DESTROY);
            for (uint32_t i = 0; i < next.header.count && takes_part(&next, stage); i++) {
                PAWL_TRY(stage_entity(txn, &next, next.entities[i], stage));
            }
            offset += next.bytes;
        }
        /* With what cascades from them, or the count would follow the order of the commits. */
        for (size_t i = 0; stage == PASS_DROP && is_needed[stage] && i < txn->writes.count; i++) {
            *dropped += txn->writes.rows[i]->spawned && txn->writes.rows[i]->destroyed;
        }
    }
    return PAWL_OK;
}

pawl_status commands_apply(pawl_db *db) {
    if (db->commands.size == 0) {
        return PAWL_OK;
    }
    uint64_t dropped = 0;
    const pawl_status status = commit_for_fence(db, stage_all, &dropped);
    if (status == PAWL_OK) {
        db->dropped_spawns += dropped;
        db->commands.size = db->logged_command_bytes = 0;
        if (db->commands.capacity > KEEP_COMMAND_BYTES) {
            buffer_release(db->os, &db->commands);
        }
    }
    return status;
}
