/* Creating the world in memory, and the calls that only ask about it. */
#include "db/api/db.h"

#include "db/txn/txn.h"

#include <stdio.h>

static pawl_status open_indexes(pawl_db *db) {
    db->indexes = memory_zeroed(db->os, db->schema.index_count * sizeof *db->indexes);
    if (db->indexes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < db->schema.component_count; i++) {
        const schema_component *component = &db->schema.components[i];
        db->has_cascade |= component->has_cascade;
        db->has_unique |= component->has_unique;
        for (uint32_t k = 0; k < component->field_count; k++) {
            const schema_field *field = &component->fields[k];
            if (field->flags == 0) {
                continue;
            }
            db_index *index = &db->indexes[field->index];
            *index = (db_index){btree_create(db->os, key_words(field)), component, field,
                                key_words(field), ""};
            if (index->tree == NULL) {
                return FAIL_MEMORY();
            }
            (void)snprintf(index->name, sizeof index->name, "%s.%s", component->name, field->name);
        }
    }
    return PAWL_OK;
}

static pawl_status open_parts(pawl_db *db, const pawl_options *options) {
    PAWL_TRY(snapshots_open(&db->snapshots, db->os));
    PAWL_TRY(entity_map_open(&db->entities, &db->garbage));
    PAWL_TRY(versions_open(&db->versions, &db->garbage));
    db->registers.values = memory_zeroed(db->os, REGISTER_COUNT * sizeof(uint64_t));
    db->tables = memory_zeroed(db->os, db->schema.archetype_count * sizeof *db->tables);
    if (db->registers.values == NULL || db->tables == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        PAWL_TRY(table_open(&db->tables[i], &db->schema.archetypes[i], &db->garbage,
                            db->pager.budget_bytes > 0));
    }
    if (db->schema.axis_count > 0 || db->schema.realm_component != NULL) {
        PAWL_TRY(
            realms_create(&db->garbage, db->schema.axis_count, options->cell_size, &db->realms));
    }
    PAWL_TRY(reflection_open(&db->reflection, db->os, &db->schema));
    return open_indexes(db);
}

pawl_status db_create(const os_table *os, db_schema *adopted, const pawl_options *options,
                      pawl_db **db) {
    pawl_db *created = memory_zeroed(os, sizeof *created);
    if (created == NULL) {
        return FAIL_MEMORY();
    }
    created->os = os;
    created->read_only = options->read_only;
    created->transaction_limit_bytes = options->transaction_limit_bytes;
    created->version_limit_bytes = options->version_limit_bytes;
    created->move_budget_bytes = options->move_budget_bytes;
    created->closing_budget = options->closing_budget;
    created->tolerated_holes = CLUSTER_ROWS / 2;
    created->notices = notifier_of(options);
    pager_open(&created->pager, options->page_budget_bytes);
    created->schema = *adopted;
    *adopted = (db_schema){0};
    created->garbage = (garbage_queue){.os = os, .tsn = &created->tsn};
    mutex_init(&created->mutex);
    created->access.mutex = &created->mutex;
    condition_init(&created->access.changed);
    access_clear(&created->access.lingering, &created->schema);
    const pawl_status status = open_parts(created, options);
    if (status != PAWL_OK) {
        db_destroy(created);
        return status;
    }
    *db = created;
    return PAWL_OK;
}

void db_destroy(pawl_db *db) {
    const os_table *os = db->os;
    if (db->versions.last != NULL) {
        db_reclaim(db, UINT64_MAX);
    }
    garbage_collect(&db->garbage, NO_SNAPSHOT);
    for (uint32_t i = 0; i < atomic_load(&db->snapshots.used); i++) {
        txn_free(db->snapshots.entries[i].txn);
    }
    for (uint32_t i = 0; db->indexes != NULL && i < db->schema.index_count; i++) {
        if (db->indexes[i].tree != NULL) {
            btree_destroy(db->indexes[i].tree);
        }
    }
    pager_close(db);
    for (uint32_t i = 0; db->tables != NULL && i < db->schema.archetype_count; i++) {
        table_close(&db->tables[i]);
    }
    versions_close(&db->versions);
    entity_map_close(&db->entities);
    realms_destroy(os, db->realms);
    buffer_release(os, &db->location_changes);
    snapshots_close(&db->snapshots, os);
    buffer_release(os, &db->index_changes);
    buffer_release(os, &db->moves);
    buffer_release(os, &db->commands);
    memory_release(os, db->registers.values);
    memory_release(os, db->indexes);
    memory_release(os, db->tables);
    reflection_close(&db->reflection, os);
    schema_release(os, &db->schema);
    pthread_cond_destroy(&db->access.changed);
    mutex_destroy(&db->mutex);
    memory_release(os, db);
}

static pawl_status note_sequence(pawl_db *db, const db_table *table, uint64_t last) {
    if (!atomic_load(&db->sequences_changed)) {
        atomic_store(&db->sequences_changed, true);
    }
    return last <= ID_MAX_SEQUENCE
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "archetype \"%s\" has used its 2^51 ids", table->archetype->name);
}

pawl_status db_take_sequences(pawl_db *db, db_table *table, id_lane lane, uint64_t count,
                              uint64_t *first) {
    *first = atomic_fetch_add(&table->last_sequence[lane], count) + 1;
    return note_sequence(db, table, *first + count - 1);
}

pawl_status db_raise_sequence(pawl_db *db, db_table *table, id_lane lane, uint64_t last) {
    uint64_t seen = atomic_load(&table->last_sequence[lane]);
    while (seen < last && !atomic_compare_exchange_weak(&table->last_sequence[lane], &seen, last)) {
    }
    return note_sequence(db, table, last);
}

uint64_t db_entity_count(const pawl_db *db) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        count += db->tables[i].live_count;
    }
    return count;
}

static pawl_status wait_for(pawl_db *db, wal_point point, int32_t timeout_ms) {
    PAWL_TRY(db_check_writable(db));
    if (timeout_ms < 0) {
        const wal_point sealed = wal_get_stats(db->log).sealed;
        if (point.sequence > sealed.sequence || point.ticks > sealed.ticks) {
            PAWL_TRY(access_check_not_ticking(&db->access));
        }
        return wal_wait(db->log, point, NO_DEADLINE);
    }
    return wal_wait(db->log, point, db->os->monotonic_ns(db->os) + timeout_ms * OS_MILLISECOND_NS);
}

pawl_status pawl_db_wait_tsn(pawl_db *db, pawl_tsn tsn, int32_t timeout_ms) {
    REQUIRE(db);
    return wait_for(db, (wal_point){.sequence = tsn.number}, timeout_ms);
}

pawl_status pawl_db_wait_ticks(pawl_db *db, uint64_t ticks, int32_t timeout_ms) {
    REQUIRE(db);
    return wait_for(db, (wal_point){.ticks = ticks}, timeout_ms);
}

pawl_status pawl_db_durable_fd(pawl_db *db, int *fd) {
    REQUIRE(db);
    REQUIRE(fd);
    PAWL_TRY(db_check_writable(db));
    os_file event = OS_NO_FILE;
    PAWL_TRY(wal_event(db->log, &event));
    *fd = event.handle;
    return PAWL_OK;
}

pawl_status pawl_db_recovery(const pawl_db *db, pawl_recovery *recovery) {
    REQUIRE(db);
    REQUIRE(recovery);
    *recovery = db->recovery;
    return PAWL_OK;
}
