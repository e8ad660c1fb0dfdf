#include "db/txn/spawn.h"

#include "db/schema/initial.h"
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

HOT_PATH OUT_OF_LINE static pawl_status spawn(pawl_txn *txn, const char *name,
                                              const pawl_initial *values, size_t value_count,
                                              size_t count, pawl_entity *entities) {
    db_world *world = txn->world;
    const schema_archetype *archetype = NULL;
    const uint8_t *sources[PAWL_MAX_ARCHETYPE_COMPONENTS];
    uint64_t enabled = 0;
    uint64_t first = 0;
    PAWL_TRY(schema_find_archetype(&world->schema, name_of(name), &archetype));
    PAWL_TRY(txn_check_lifetime(txn, archetype, true));
    if (count > world->transaction_limit_bytes / (sizeof(staged_row) + archetype->row_bytes)) {
        return FAIL(PAWL_LIMIT, "%zu spawns exceed transaction_limit_bytes; split them", count);
    }
    PAWL_TRY(
        initial_take_all(&world->schema, archetype, values, value_count, count, sources, &enabled));
    db_table *table = &world->storage.tables[archetype->number];
    PAWL_TRY(storage_take_sequences(&world->storage, table, LANE_TRANSACTIONS, count, &first));

    const size_t rows_before = txn->writes.count;
    const size_t touched_before = txn->touched_count;
    const bool had_changes = txn->has_changes;
    for (size_t i = 0; i < count; i++) {
        staged_row *staged = NULL;
        const pawl_status status =
            spawn_stage(txn, table, id_make(archetype->number, LANE_TRANSACTIONS, first + i),
                        enabled, NULL, &staged);
        if (status != PAWL_OK) {
            txn->writes.count = rows_before;
            txn->touched_count = touched_before;
            txn->has_changes = had_changes;
            return status;
        }
        initial_fill_row(archetype, sources, i, staged->values);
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
