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
    const db_schema *schema = &txn->world->schema;
    for (uint32_t i = 0; txn->grant != NULL && !is_anchored && i < schema->archetype_count; i++) {
        if (query_takes(query, &schema->archetypes[i])) {
            PAWL_TRY(grant_check_archetype(txn->grant, schema, &schema->archetypes[i]));
        }
    }
    return PAWL_OK;
}

static pawl_status open_declared(pawl_txn *txn, const pawl_query *declared, bool fetches,
                                 pawl_cursor **opened) {
    REQUIRE(declared);
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_take(txn, &cursor));
    cursor->fetches = fetches;
    pawl_status status =
        query_compile(txn->world->os, &txn->world->schema, declared, &cursor->compiled);
    if (status == PAWL_OK) {
        status = check_access(txn, &cursor->compiled);
    }
    /* The order changes no count. */
    cursor->compiled.sorts &= fetches;
    if (status == PAWL_OK) {
        status = cursor_start(cursor, &cursor->compiled, (cursor_scope){0});
    }
    if (status != PAWL_OK) {
        cursor_discard(cursor);
        return status;
    }
    *opened = cursor;
    return PAWL_OK;
}

pawl_status pawl_cursor_open(pawl_txn *txn, const pawl_query *declared, pawl_cursor **cursor) {
    REQUIRE(cursor);
    *cursor = NULL;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, open_declared(txn, declared, true, cursor));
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
    snapshot_leave(cursor->txn->entry); /* the open cursor holds it */
    return cursor_next(cursor);
}

pawl_status pawl_cursor_close(pawl_cursor *cursor) {
    if (cursor == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_open(cursor));
    return cursor_close(cursor);
}

pawl_status pawl_query_count(pawl_txn *txn, const pawl_query *declared, uint64_t *count) {
    REQUIRE(count);
    *count = 0;
    PAWL_TRY(txn_enter(txn));
    pawl_cursor *cursor = NULL;
    PAWL_TRY(txn_leave(txn, open_declared(txn, declared, false, &cursor)));
    for (const pawl_run *run = NULL; (run = cursor_next(cursor)) != NULL;) {
        *count += run->count;
    }
    return cursor_close(cursor);
}

pawl_status pawl_query_entities(pawl_txn *txn, const pawl_query *declared, pawl_entity *entities,
                                size_t capacity, size_t *count) {
    REQUIRE(count);
    *count = 0;
    REQUIRE(entities);
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, declared, &cursor));
    for (const pawl_run *run = NULL; *count < capacity && (run = cursor_next(cursor)) != NULL;) {
        const size_t taken = min_u64(run->count, capacity - *count);
        memcpy(entities + *count, run->entities, taken * sizeof *entities);
        *count += taken;
    }
    return cursor_close(cursor);
}
