/* Spawning and destroying. */
#include "db/txn/rows.h"
#include "db/txn/seek.h"

pawl_status spawn_check_initial(const db_schema *schema, const schema_archetype *archetype,
                                const pawl_initial *initial, size_t count, uint32_t *column) {
    const char *name = initial->component != NULL ? initial->component : "";
    const schema_component *component = NULL;
    for (*column = 0; *column < archetype->column_count; ++*column) {
        component = archetype->columns[*column].component;
        if (component->name[0] == name[0] && strcmp(component->name, name) == 0) {
            break;
        }
    }
    if (*column == archetype->column_count) {
        PAWL_TRY(schema_find_component(schema, name_of(name), &component));
        return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                    name);
    }
    if (initial->size != component->size || initial->data == NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\" needs values of %u bytes, and got %zu",
                    component->name, component->size, initial->data != NULL ? initial->size : 0);
    }
    for (size_t i = 0; i < count && (component->has_text || component->has_bool); i++) {
        PAWL_TRY(value_check(component, (const uint8_t *)initial->data + i * component->size));
    }
    return PAWL_OK;
}

pawl_status spawn_take_initial(const pawl_initial *initial, uint32_t column,
                               const uint8_t **sources, uint64_t *enabled) {
    if ((*enabled & bit(column)) != 0) {
        return FAIL(PAWL_INVALID, "component \"%s\" is given twice", initial->component);
    }
    sources[column] = initial->data;
    *enabled |= bit(column);
    return PAWL_OK;
}

pawl_status spawn_check_values(const db_schema *schema, const schema_archetype *archetype,
                               const pawl_initial *values, size_t value_count, size_t count,
                               const uint8_t **sources, uint64_t *enabled) {
    if (value_count > 0) {
        REQUIRE(values);
    }
    *enabled = 0;
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        sources[i] = NULL;
    }
    for (size_t i = 0; i < value_count; i++) {
        uint32_t column = 0;
        PAWL_TRY(spawn_check_initial(schema, archetype, &values[i], count, &column));
        PAWL_TRY(spawn_take_initial(&values[i], column, sources, enabled));
    }
    return PAWL_OK;
}

void spawn_fill_row(const schema_archetype *archetype, const uint8_t *const *sources, size_t number,
                    uint8_t *row) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        if (sources[i] != NULL) {
            bytes_copy(row + column->offset, sources[i] + number * column->size, column->size);
        } else {
            memset(row + column->offset, 0, column->size);
        }
    }
}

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

static pawl_status check_may_change(const pawl_txn *txn, const schema_archetype *archetype,
                                    bool spawning) {
    const access_grant *grant = txn->grant;
    PAWL_TRY(txn_check_writable(txn));
    if (grant == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(grant_check_lifetime(grant, archetype, spawning));
    if (grant->is_parallel && txn->role == TXN_SYSTEM) {
        return FAIL(PAWL_DENIED, "parallel system \"%s\" spawns and destroys through commands",
                    grant->name);
    }
    return PAWL_OK;
}

HOT_PATH OUT_OF_LINE static pawl_status spawn(pawl_txn *txn, const char *name,
                                              const pawl_initial *values, size_t value_count,
                                              size_t count, pawl_entity *entities) {
    pawl_db *db = txn->db;
    const schema_archetype *archetype = NULL;
    const uint8_t *sources[PAWL_MAX_ARCHETYPE_COMPONENTS];
    uint64_t enabled = 0;
    uint64_t first = 0;
    PAWL_TRY(schema_find_archetype(&db->schema, name_of(name), &archetype));
    PAWL_TRY(check_may_change(txn, archetype, true));
    if (count > db->transaction_limit_bytes / (sizeof(staged_row) + archetype->row_bytes)) {
        return FAIL(PAWL_LIMIT, "%zu spawns exceed transaction_limit_bytes; split them", count);
    }
    PAWL_TRY(
        spawn_check_values(&db->schema, archetype, values, value_count, count, sources, &enabled));
    db_table *table = &db->tables[archetype->number];
    PAWL_TRY(db_take_sequences(db, table, LANE_TRANSACTIONS, count, &first));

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
        spawn_fill_row(archetype, sources, i, staged->values);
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

/* Marks the holders of cascading links to the doomed rows, which then are doomed too. A marked row
 * is no longer found, so a cycle ends. `*marked` says how many of the list to unmark on failure. */
static pawl_status doom_holders(pawl_txn *txn, row_list *doomed, size_t *marked) {
    const pawl_db *db = txn->db;
    for (size_t next = 0; next < doomed->count; next++) {
        for (uint32_t i = 0; i < db->schema.index_count; i++) {
            if ((db->indexes[i].field->flags & PAWL_CASCADE) == 0) {
                continue;
            }
            const uint64_t key = doomed->refs[next].entity.id;
            PAWL_TRY(seek_equal(txn, &db->indexes[i], &key, UINT64_MAX, doomed));
            for (; *marked < doomed->count; (*marked)++) {
                PAWL_TRY(row_stage(txn, &doomed->refs[*marked]));
                doomed->refs[*marked].staged->destroyed = true;
            }
        }
    }
    return PAWL_OK;
}

static pawl_status cascade(pawl_txn *txn, const row_ref *first) {
    row_list doomed;
    row_list_open(&doomed, txn->db->os);
    size_t marked = 1;
    pawl_status status = row_list_add(&doomed, first);
    if (status == PAWL_OK) {
        status = doom_holders(txn, &doomed, &marked);
    }
    for (size_t i = 0; status != PAWL_OK && i < min_u64(marked, doomed.count); i++) {
        doomed.refs[i].staged->destroyed = false;
    }
    row_list_close(&doomed);
    return status;
}

pawl_status row_destroy_now(pawl_txn *txn, row_ref *ref) {
    PAWL_TRY(row_stage(txn, ref));
    ref->staged->destroyed = true;
    if (txn->db->has_cascade) {
        PAWL_TRY(cascade(txn, ref));
    }
    txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}

/* Its other components go at once, with their timers and unique keys. */
static pawl_status close_realm(pawl_txn *txn, row_ref *ref) {
    const schema_archetype *archetype = ref->table->archetype;
    pawl_realm value;
    memcpy(&value, row_value(txn, ref, archetype->own_realm_column), sizeof value);
    value.closing = true;
    PAWL_TRY(row_write(txn, ref, archetype->own_realm_column, &value));
    const uint64_t others = low_bits(archetype->column_count) & ~bit(archetype->own_realm_column);
    ref->staged->enabled &= ~others;
    ref->staged->disabled |= others;
    return PAWL_OK;
}

pawl_status row_destroy(pawl_txn *txn, row_ref *ref) {
    return ref->table->archetype->own_realm_column != NO_COLUMN ? close_realm(txn, ref)
                                                                : row_destroy_now(txn, ref);
}

static pawl_status destroy(pawl_txn *txn, pawl_entity entity) {
    const db_table *table = entity.id != 0 ? db_table_of(txn->db, entity) : NULL;
    if (table != NULL) {
        PAWL_TRY(check_may_change(txn, table->archetype, false));
    }
    row_ref ref;
    return row_locate(txn, entity, &ref) ? row_destroy(txn, &ref) : row_explain_missing(entity);
}

pawl_status pawl_txn_destroy(pawl_txn *txn, pawl_entity entity) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, destroy(txn, entity));
}
