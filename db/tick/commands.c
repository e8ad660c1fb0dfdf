#include "db/tick/commands.h"

#include "db/txn/attach.h"
#include "db/txn/contents.h"
#include "db/txn/destroy.h"
#include "db/txn/seek.h"
#include "db/txn/spawn.h"

enum { KEEP_COMMAND_BYTES = 16 << 20 };

static bool ids_are_new(const db_world *world, const command *spawn, hash_map *seen,
                        bool *has_memory) {
    for (uint32_t i = 0; i < spawn->header.count; i++) {
        const pawl_entity entity = spawn->entities[i];
        if (id_archetype(entity) != spawn->header.archetype ||
            id_lane_of(entity) != LANE_COMMANDS || id_sequence(entity) == 0 ||
            id_sequence(entity) >
                atomic_load(
                    &world->storage.tables[spawn->header.archetype].last_sequence[LANE_COMMANDS]) ||
            entity_map_find(&world->storage.entities, entity) != NO_SLOT) {
            return false;
        }
        uint64_t *times = hash_map_put(seen, world->os, entity.id);
        *has_memory = times != NULL;
        if (times == NULL || ++*times > 1) {
            return false;
        }
    }
    return true;
}

pawl_status commands_check(const db_world *world, const byte_buffer *queue, uint64_t *count) {
    hash_map seen = {0};
    bool has_memory = true;
    size_t offset = 0;
    for (command next;
         command_parse(&world->schema, queue, offset, &next) &&
         (next.header.kind != COMMAND_SPAWN || ids_are_new(world, &next, &seen, &has_memory));
         offset += next.bytes) {
        *count += next.header.count;
    }
    hash_map_release(&seen, world->os);
    if (!has_memory) {
        return FAIL_MEMORY();
    }
    return offset == queue->size ? PAWL_OK
                                 : FAIL(PAWL_CORRUPT, "the queued commands are malformed");
}

/* Whether a spawn breaks a rule of its indexes. Of two with one unique key the first wins, so that
 * is asked before the spawn is staged; links may point forward, so they are asked after all. */
static pawl_status spawn_breaks(pawl_txn *txn, const command *spawn, uint32_t rule, bool *breaks) {
    if (LIKELY((spawn->archetype->indexed_columns & spawn->header.enabled) == 0)) {
        return PAWL_OK;
    }
    key_walk walk;
    for (key_walk_open(&walk, spawn, rule); key_walk_next(&walk);) {
        row_ref found;
        if (rule == PAWL_CASCADE) {
            *breaks |= !row_locate(txn, (pawl_entity){walk.key[0]}, &found);
        } else {
            pawl_entity holder;
            PAWL_TRY(seek_holder(txn, walk.field, walk.key, &holder));
            *breaks |= holder.id != 0;
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status destroy_if_alive(pawl_txn *txn, pawl_entity entity) {
    row_ref ref;
    return row_locate(txn, entity, &ref) ? row_destroy(txn, &ref) : PAWL_OK;
}

/* The passes over the queue. Destroys run first as well as last: that frees their unique keys
 * for the spawns, and changes nothing else. */
typedef enum pass {
    PASS_DESTROY_OLD,
    PASS_SPAWN,
    PASS_DROP,
    PASS_ATTACH,
    PASS_DESTROY,
    PASS_COUNT
} pass;

static pawl_status unpack_contents(pawl_txn *txn, row_ref *ref, const command *from) {
    for (uint64_t columns = from->archetype->unbounded_columns; columns != 0;) {
        const uint32_t column = take_bit(&columns);
        const schema_component *component = from->archetype->columns[column].component;
        const uint8_t *value = from->row + from->archetype->columns[column].offset;
        for (uint32_t i = 0; i < component->unbounded_count; i++) {
            const schema_field *field = component->unbounded[i];
            if (contents_size(field, value) > 0) {
                PAWL_TRY(contents_set(txn, ref, column, field,
                                      handle_contents(NULL, value + field->offset),
                                      contents_size(field, value)));
            }
        }
    }
    return PAWL_OK;
}

/* Gives a copy of a command's row, whose unbounded fields are empty. */
static pawl_status copy_bounded(pawl_txn *txn, const command *from, uint8_t **row) {
    const schema_archetype *archetype = from->archetype;
    void *copy = NULL;
    PAWL_TRY(write_set_allocate(&txn->writes, archetype->row_bytes, &copy));
    *row = memset(copy, 0, archetype->row_bytes);
    for (const schema_column *column = archetype->columns;
         column < archetype->columns + archetype->column_count; column++) {
        value_copy_bounded(column->component, *row + column->offset, from->row + column->offset);
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status stage_packed_spawn(pawl_txn *txn, const command *spawn,
                                                  pawl_entity entity, uint64_t enabled) {
    uint8_t *row = NULL;
    staged_row *staged = NULL;
    row_ref ref;
    PAWL_TRY(copy_bounded(txn, spawn, &row));
    PAWL_TRY(spawn_stage(txn, &txn->world->storage.tables[spawn->header.archetype], entity, enabled,
                         row, &staged));
    (void)row_locate_staged(txn, staged, &ref);
    return unpack_contents(txn, &ref, spawn);
}

OUT_OF_LINE static pawl_status attach_or_detach(pawl_txn *txn, const command *next,
                                                pawl_entity entity) {
    const schema_component *component = next->archetype->attached;
    uint8_t *value = next->row;
    row_ref host;
    row_ref attached;
    if (!row_locate(txn, entity, &host) ||
        !archetype_may_have(&txn->world->schema, host.table->archetype, component)) {
        return PAWL_OK;
    }
    if (next->header.kind == COMMAND_DETACH) {
        return row_detach(txn, entity, component);
    }
    if (component->unbounded_count > 0) {
        PAWL_TRY(copy_bounded(txn, next, &value));
    }
    PAWL_TRY(row_attach(txn, &host, component, value, &attached));
    return unpack_contents(txn, &attached, next);
}

static pawl_status stage_entity(pawl_txn *txn, const command *next, pawl_entity entity,
                                pass stage) {
    bool breaks = false;
    if (next->header.kind == COMMAND_DESTROY) {
        return destroy_if_alive(txn, entity);
    }
    if (stage == PASS_ATTACH) {
        return attach_or_detach(txn, next, entity);
    }
    if (stage == PASS_SPAWN) {
        /* A duplicate lives on with nothing enabled until the next pass, where its destruction
         * takes along whatever cascades from it. */
        staged_row *staged = NULL;
        PAWL_TRY(spawn_breaks(txn, next, PAWL_UNIQUE, &breaks));
        if (UNLIKELY(next->archetype->unbounded_columns != 0)) {
            return stage_packed_spawn(txn, next, entity, breaks ? 0 : next->header.enabled);
        }
        return spawn_stage(txn, &txn->world->storage.tables[next->header.archetype], entity,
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
    if (next->header.kind != COMMAND_SPAWN) {
        return stage == PASS_ATTACH;
    }
    return stage == PASS_SPAWN ||
           (stage == PASS_DROP && (next->archetype->indexed_columns & next->header.enabled) != 0);
}

typedef struct staging {
    const byte_buffer *queue;
    uint64_t dropped;
} staging;

HOT_PATH static pawl_status stage_all(pawl_txn *txn, void *user) {
    staging *work = user;
    const byte_buffer *queue = work->queue;
    const db_world *world = txn->world;
    /* The pass that spawns sees every command, and so which later ones have work. */
    bool is_needed[PASS_COUNT] = {
        [PASS_DESTROY_OLD] = world->storage.has_unique, [PASS_SPAWN] = true};
    for (pass stage = PASS_DESTROY_OLD; stage < PASS_COUNT; stage++) {
        for (size_t offset = 0; is_needed[stage] && offset < queue->size;) {
            const command next = command_at(&world->schema, queue, offset);
            is_needed[PASS_DROP] |= takes_part(&next, PASS_DROP);
            is_needed[PASS_ATTACH] |= takes_part(&next, PASS_ATTACH);
            is_needed[PASS_DESTROY] |= takes_part(&next, PASS_DESTROY);
            for (uint32_t i = 0; i < next.header.count && takes_part(&next, stage); i++) {
                PAWL_TRY(stage_entity(txn, &next, next.entities[i], stage));
            }
            offset += next.bytes;
        }
        /* The count includes spawns that were dropped by a cascade, or it would depend on the
         * order of the commits. */
        for (size_t i = 0; stage == PASS_DROP && is_needed[stage] && i < txn->writes.count; i++) {
            work->dropped += txn->writes.rows[i]->spawned && txn->writes.rows[i]->destroyed;
        }
    }
    return PAWL_OK;
}

pawl_status commands_apply(db_committer *committer, uint64_t *dropped_spawns) {
    ASSERT_LOCKED(&committer->world->lock);
    db_sealer *sealer = &committer->sealer;
    if (sealer->commands.size == 0) {
        atomic_store(&sealer->has_no_claims, true);
        return PAWL_OK;
    }
    staging work = {.queue = &sealer->commands};
    PAWL_TRY(commit_for_fence(committer, stage_all, &work));
    *dropped_spawns += work.dropped;
    sealer->commands.size = sealer->logged_command_bytes = 0;
    command_index_clear(&sealer->queued, committer->world->os, 0);
    atomic_store(&sealer->has_no_claims, true);
    if (sealer->commands.capacity > KEEP_COMMAND_BYTES) {
        buffer_release(committer->world->os, &sealer->commands);
    }
    return PAWL_OK;
}
