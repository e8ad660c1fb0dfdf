/* The public calls that compile a query and run it. */
#include "db/query/cursor_state.h"

static pawl_status check_access(pawl_txn *txn, const db_query *query) {
    bool is_anchored = false;
    for (uint32_t i = 0; i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        const bool write = (term->flags & TERM_WRITTEN) != 0;
        is_anchored |= (term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0;
        if (write) {
            PAWL_TRY(txn_check_writable(txn));
        }
        if (txn->grant != NULL) {
            PAWL_TRY(grant_check_component(
                txn->grant, term->component, write,
                (term->flags & (TERM_COLUMN | TERM_COMPARED | TERM_LOCATES)) == 0));
        }
    }
    if (txn->grant != NULL && !is_anchored) {
        FOR_EACH_TAKEN (i, query) {
            PAWL_TRY(
                grant_check_archetype(txn->grant, query->schema, &query->schema->archetypes[i]));
        }
    }
    return PAWL_OK;
}

/* A query as a call gives it: either declared, or prepared and with bindings. */
typedef struct given_query {
    const pawl_query *declared;
    const pawl_prepared *prepared;
    const pawl_bindings *bindings;
} given_query;

static pawl_status resolve(const db_world *world, given_query given, db_query *query) {
    if (given.declared != NULL) {
        return query_compile(world->os, &world->schema, given.declared, query);
    }
    if (given.prepared == NULL) {
        return FAIL(PAWL_INVALID, "the query is null");
    }
    if (given.prepared->world_serial != world->serial) {
        return FAIL(
            PAWL_INVALID,
            "the query was prepared for another database, or before a refresh; prepare it again");
    }
    return query_bind(world->os, &given.prepared->query,
                      given.bindings != NULL ? given.bindings : &(pawl_bindings){0}, query);
}

/* The caller has entered the transaction, and will take `most` rows at most. */
static pawl_status start(pawl_txn *txn, given_query given, bool fetches, uint64_t most,
                         pawl_cursor **started) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_take(txn, &cursor));
    cursor->fetches = fetches;
    pawl_status status = resolve(txn->world, given, &cursor->compiled);
    if (status == PAWL_OK) {
        status = check_access(txn, &cursor->compiled);
    }
    /* The order changes no count. */
    cursor->compiled.sorts &= fetches;
    cursor->compiled.limit = min_u64(cursor->compiled.limit, most);
    if (status == PAWL_OK) {
        status = cursor_start(cursor, &cursor->compiled, (cursor_scope){0});
    }
    if (status != PAWL_OK) {
        cursor_discard(cursor);
        return status;
    }
    *started = cursor;
    return PAWL_OK;
}

static pawl_status open_given(pawl_txn *txn, given_query given, pawl_cursor **cursor) {
    REQUIRE(cursor);
    *cursor = NULL;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, start(txn, given, true, UINT64_MAX, cursor));
}

pawl_status pawl_cursor_open(pawl_txn *txn, const pawl_query *declared, pawl_cursor **cursor) {
    return open_given(txn, (given_query){.declared = declared}, cursor);
}

pawl_status pawl_prepared_open(pawl_txn *txn, const pawl_prepared *prepared,
                               const pawl_bindings *bindings, pawl_cursor **cursor) {
    return open_given(txn, (given_query){NULL, prepared, bindings}, cursor);
}

static pawl_status check_open(const pawl_cursor *cursor) {
    PAWL_TRY(txn_check_thread(cursor->txn));
    return cursor->is_open ? PAWL_OK : FAIL(PAWL_MISUSE, "the cursor is closed");
}

pawl_run *pawl_cursor_next(pawl_cursor *cursor) {
    if (cursor == NULL || check_open(cursor) != PAWL_OK) {
        return NULL;
    }
    const pawl_status status =
        cursor->is_undone
            ? FAIL(PAWL_MISUSE,
                   "the cursor was opened after a savepoint that has been rolled back to; close it")
            : txn_enter(cursor->txn);
    if (status != PAWL_OK) {
        cursor_fail(cursor, status);
        return NULL;
    }
    pawl_run *run = cursor_next(cursor);
    snapshot_leave(cursor->txn->entry);
    return run;
}

pawl_status pawl_cursor_close(pawl_cursor *cursor) {
    if (cursor == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_open(cursor));
    return cursor_close(cursor);
}

static pawl_status count_given(pawl_txn *txn, given_query given, uint64_t *count) {
    REQUIRE(count);
    *count = 0;
    PAWL_TRY(txn_enter(txn));
    pawl_cursor *cursor = NULL;
    const pawl_status status = start(txn, given, false, UINT64_MAX, &cursor);
    for (const pawl_run *run = NULL; status == PAWL_OK && (run = cursor_next(cursor)) != NULL;) {
        *count += run->count;
    }
    return txn_leave(txn, status == PAWL_OK ? cursor_close(cursor) : status);
}

pawl_status pawl_query_count(pawl_txn *txn, const pawl_query *declared, uint64_t *count) {
    return count_given(txn, (given_query){.declared = declared}, count);
}

pawl_status pawl_prepared_count(pawl_txn *txn, const pawl_prepared *prepared,
                                const pawl_bindings *bindings, uint64_t *count) {
    return count_given(txn, (given_query){NULL, prepared, bindings}, count);
}

static pawl_status list_given(pawl_txn *txn, given_query given, pawl_entity *entities,
                              size_t capacity, size_t *count) {
    REQUIRE(count);
    *count = 0;
    REQUIRE(entities);
    PAWL_TRY(txn_enter(txn));
    pawl_cursor *cursor = NULL;
    const pawl_status status = start(txn, given, true, max_u64(capacity, 1), &cursor);
    for (const pawl_run *run = NULL;
         status == PAWL_OK && *count < capacity && (run = cursor_next(cursor)) != NULL;) {
        ASSERT(run->count <= capacity - *count);
        memcpy(entities + *count, run->entities, run->count * sizeof *entities);
        *count += run->count;
    }
    return txn_leave(txn, status == PAWL_OK ? cursor_close(cursor) : status);
}

pawl_status pawl_query_entities(pawl_txn *txn, const pawl_query *declared, pawl_entity *entities,
                                size_t capacity, size_t *count) {
    return list_given(txn, (given_query){.declared = declared}, entities, capacity, count);
}

pawl_status pawl_prepared_entities(pawl_txn *txn, const pawl_prepared *prepared,
                                   const pawl_bindings *bindings, pawl_entity *entities,
                                   size_t capacity, size_t *count) {
    return list_given(txn, (given_query){NULL, prepared, bindings}, entities, capacity, count);
}
