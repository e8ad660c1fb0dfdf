#include "db/txn/spawn.h"

#include "db/schema/initial.h"
#include "db/txn/attach.h"
#include "db/txn/contents.h"
#include "db/txn/own_grid.h"

pawl_status spawn_stage(pawl_txn *txn, db_table *table, pawl_entity entity, uint64_t enabled,
                        uint8_t *values, staged_row **staged) {
    PAWL_TRY(write_set_add(&txn->writes, table, entity,
                           values != NULL ? 0 : table->archetype->row_bytes, staged));
    (*staged)->spawned = true;
    (*staged)->enabled = enabled;
    (*staged)->values = values != NULL ? values : (uint8_t *)(*staged + 1);
    txn->has_changes = true;
    txn->changes++;
    return (enabled & table->archetype->indexed_columns) != 0 ? txn_touch(txn, *staged) : PAWL_OK;
}

static pawl_status set_given_contents(pawl_txn *txn, row_ref *ref, const spawn_values *taken) {
    const schema_archetype *archetype = ref->table->archetype;
    for (uint64_t columns = archetype->unbounded_columns; columns != 0;) {
        const uint32_t column = take_bit(&columns);
        const schema_component *component = archetype->columns[column].component;
        for (uint32_t i = 0; i < component->unbounded_count; i++) {
            const pawl_initial *given = initial_find(taken, component, component->unbounded[i]);
            if (given != NULL) {
                PAWL_TRY(contents_set(txn, ref, column, component->unbounded[i], given->data,
                                      given->size));
            }
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status stage_extras(pawl_txn *txn, staged_row *staged,
                                            const spawn_values *taken, size_t number) {
    row_ref host;
    (void)row_locate_staged(txn, staged, &host);
    PAWL_TRY(set_given_contents(txn, &host, taken));
    size_t position = 0;
    for (const schema_component *component = NULL;
         (component = initial_next_attached(&txn->world->schema, taken, &position)) != NULL;) {
        const pawl_initial *given = initial_find(taken, component, NULL);
        row_ref attached;
        PAWL_TRY(txn_check_access(txn, component, true));
        PAWL_TRY(row_attach(txn, &host, component,
                            given != NULL && given->size > 0
                                ? (const uint8_t *)given->data + number * given->size
                                : NULL,
                            &attached));
        PAWL_TRY(set_given_contents(txn, &attached, taken));
    }
    return PAWL_OK;
}

static pawl_status stage_entity(pawl_txn *txn, db_table *table, pawl_entity entity,
                                const spawn_values *taken, size_t number) {
    staged_row *staged = NULL;
    PAWL_TRY(spawn_stage(txn, table, entity, taken->enabled, NULL, &staged));
    initial_fill_row(table->archetype, taken, number, staged->values);
    return UNLIKELY(taken->has_extras) ? stage_extras(txn, staged, taken, number) : PAWL_OK;
}

HOT_PATH OUT_OF_LINE static pawl_status spawn(pawl_txn *txn, const char *name,
                                              const pawl_initial *values, size_t value_count,
                                              size_t count, pawl_entity *entities) {
    db_world *world = txn->world;
    const schema_archetype *archetype = NULL;
    spawn_values taken;
    uint64_t first = 0;
    PAWL_TRY(schema_find_archetype(&world->schema, name_of(name), &archetype));
    PAWL_TRY(txn_check_lifetime(txn, archetype, true));
    if (count > world->transaction_limit_bytes / (sizeof(staged_row) + archetype->row_bytes)) {
        return FAIL(PAWL_LIMIT, "%zu spawns exceed transaction_limit_bytes; split them", count);
    }
    PAWL_TRY(initial_take_all(&world->schema, archetype, values, value_count, count, &taken));
    db_table *table = &world->storage.tables[archetype->number];
    PAWL_TRY(storage_take_sequences(&world->storage, table, LANE_TRANSACTIONS, count, &first));

    const size_t rows_before = txn->writes.count;
    const size_t touched_before = txn->touched_count;
    const bool had_changes = txn->has_changes;
    for (size_t i = 0; i < count; i++) {
        const pawl_status status = stage_entity(
            txn, table, id_make(archetype->number, LANE_TRANSACTIONS, first + i), &taken, i);
        if (status != PAWL_OK) {
            write_set_drop_rows(&txn->writes, rows_before);
            txn->touched_count = touched_before;
            txn->has_changes = had_changes;
            return status;
        }
    }
    for (size_t i = 0; UNLIKELY(txn->own_grid.is_mapped) && i < count; i++) {
        own_grid_follow(txn, id_make(archetype->number, LANE_TRANSACTIONS, first + i));
    }
    for (size_t i = 0; entities != NULL && i < count; i++) {
        entities[i] = id_make(archetype->number, LANE_TRANSACTIONS, first + i);
    }
    return PAWL_OK;
}

pawl_status pawl_txn_spawn(pawl_txn *txn, const char *archetype, const pawl_initial *values,
                           size_t value_count, size_t count, pawl_entity *entities) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, spawn(txn, archetype, values, value_count, count, entities));
}
