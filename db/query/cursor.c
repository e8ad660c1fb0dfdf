#include "db/query/cursor.h"

#include "db/query/area.h"

enum { KEEP_LIST_ROWS = 4096, KEEP_COLUMN_BYTES = 256 << 10, FIRST_SEEK_ROWS = 128 };

void cursor_fail(pawl_cursor *cursor, pawl_status status) {
    error_save(&cursor->failure, status);
    cursor->run.count = 0;
}

static pawl_status take_cursor(pawl_txn *txn, pawl_cursor **taken) {
    pawl_cursor *cursor = txn->spare_cursors;
    if (cursor != NULL) {
        txn->spare_cursors = cursor->next;
    } else {
        cursor = memory_zeroed(txn->db->os, sizeof *cursor);
        if (cursor == NULL) {
            return FAIL_MEMORY();
        }
        cursor->txn = txn;
        row_list_open(&cursor->list, txn->db->os);
    }
    cursor->next = txn->cursors;
    txn->cursors = cursor;
    cursor->is_open = true;
    cursor->fetches = true;
    cursor->query = NULL;
    cursor->count = cursor->run.count = 0;
    cursor->failure.status = PAWL_OK;
    snapshot_hold(txn->entry);
    *taken = cursor;
    return PAWL_OK;
}

OUT_OF_LINE void cursor_discard(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    pawl_cursor **link = &txn->cursors;
    while (*link != cursor) {
        link = &(*link)->next;
    }
    *link = cursor->next;
    cursor->next = txn->spare_cursors;
    txn->spare_cursors = cursor;
    cursor->is_open = false;
    cursor->count = cursor->run.count = 0;
    if (cursor->list.capacity > KEEP_LIST_ROWS) {
        row_list_close(&cursor->list);
    }
    if (UNLIKELY(cursor->passed.count > 0)) {
        hash_map_release(&cursor->passed, txn->db->os);
    }
    if (cursor->query != NULL) {
        columns_trim(cursor, KEEP_COLUMN_BYTES);
    }
    snapshot_leave(txn->entry);
}

void cursor_free_spares(pawl_txn *txn) {
    const os_table *os = txn->db->os;
    while (txn->spare_cursors != NULL) {
        pawl_cursor *cursor = txn->spare_cursors;
        txn->spare_cursors = cursor->next;
        for (uint32_t i = 0; i < MAX_QUERY_TERMS; i++) {
            buffer_release(os, &cursor->columns[i].copy);
        }
        row_list_close(&cursor->list);
        buffer_release(os, &cursor->compiled.texts);
        memory_release(os, cursor);
    }
}

static pawl_status lock(pawl_cursor *cursor) {
    return cursor->locks ? txn_lock(cursor->txn, &cursor->wanted) : PAWL_OK;
}

static pawl_status unlock(const pawl_cursor *cursor, pawl_status status) {
    if (cursor->locks) {
        db_unlock(cursor->txn->db);
    }
    return status;
}

static void choose_locking(pawl_cursor *cursor) {
    cursor->locks = cursor->fetches_early = false;
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        const uint32_t uses = (cursor->fetches ? TERM_COLUMN : 0) | TERM_COMPARED |
                              (cursor->query->area.kind != PAWL_ANYWHERE ? TERM_LOCATES : 0);
        cursor->fetches_early |= cursor->fetches && column_is_early(cursor->txn, term);
        if ((term->flags & uses) != 0 && txn_needs_lock(cursor->txn, term->component)) {
            if (!cursor->locks) {
                access_clear(&cursor->wanted, &cursor->txn->db->schema);
            }
            cursor->locks = true;
            access_add(&cursor->wanted, term->component->number, false);
        }
    }
}

static bool accepts(const void *user, const row_ref *ref) {
    const pawl_cursor *cursor = user;
    run_kind kind;
    return query_matches(cursor->query, cursor->txn, ref) &&
           (cursor->picker == NULL || picker_takes(cursor->picker, ref, &kind)) &&
           (cursor->passed.count == 0 || hash_map_get(&cursor->passed, ref->entity.id) == 0);
}

static pawl_status list_own_spawns(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    for (size_t i = 0; i < cursor->staged_at_start; i++) {
        staged_row *staged = txn->writes.rows[i];
        row_ref ref;
        if (staged->spawned && row_locate_staged(txn, staged, &ref) && accepts(cursor, &ref)) {
            PAWL_TRY(row_list_add(&cursor->list, &ref));
        }
    }
    cursor->is_scanning = false;
    cursor->changes = txn->changes;
    return PAWL_OK;
}

static pawl_status list_span(pawl_cursor *cursor, row_span span) {
    row_list *list = &cursor->list;
    PAWL_TRY(row_list_reserve(list, span.count));
    for (uint32_t i = 0; i < span.count; i++) {
        list->count +=
            row_locate_in(cursor->txn, span.block, span.first + i, &list->refs[list->count]);
    }
    return PAWL_OK;
}

static pawl_status list_scan(pawl_cursor *cursor) {
    PAWL_TRY(write_set_map_clusters(&cursor->txn->writes));
    for (row_span span; scan_step(&cursor->scan, BLOCK_ROWS, &span);) {
        PAWL_TRY(list_span(cursor, span));
    }
    return list_own_spawns(cursor);
}

static pawl_status list_seek(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    const pawl_txn *txn = cursor->txn;
    seek_open(&cursor->seek, query->index);
    query_bound_seek(query, &cursor->seek);
    cursor->seek.descending = query->descending && !query->sorts;
    cursor->seek.accepts = query->index_decides && cursor->passed.count == 0 ? NULL : accepts;
    cursor->seek.user = cursor;
    cursor->is_scanning = false;
    /* Where nothing can change the order, rows are listed only as they are needed. */
    cursor->is_seeking = txn->read_only && txn->touched_count == 0 && !query->sorts &&
                         !is_single(query->index->component);
    const bool needs_all = query->sorts || query->predicate != NULL;
    if (cursor->is_seeking) {
        return PAWL_OK;
    }
    const uint64_t wanted = needs_all ? UINT64_MAX : cursor->rows_left;
    PAWL_TRY(seek_collect(cursor->txn, &cursor->seek, wanted, &cursor->list));
    cursor->is_cut = cursor->list.count == wanted;
    return PAWL_OK;
}

static pawl_status pass_over(pawl_cursor *cursor, pawl_entity entity) {
    uint64_t *passed = hash_map_put(&cursor->passed, cursor->txn->db->os, entity.id);
    if (passed == NULL) {
        return FAIL_MEMORY();
    }
    *passed = 1;
    return PAWL_OK;
}

/* Keys may have moved either way, so the seek starts again, without the rows that it listed before
 * and those spawned since. */
static pawl_status list_replacements(pawl_cursor *cursor) {
    const write_set *writes = &cursor->txn->writes;
    for (size_t i = 0; i < cursor->list.count; i++) {
        PAWL_TRY(pass_over(cursor, cursor->list.refs[i].entity));
    }
    for (size_t i = cursor->staged_at_start; i < writes->count; i++) {
        if (writes->rows[i]->spawned) {
            PAWL_TRY(pass_over(cursor, writes->rows[i]->entity));
        }
    }
    cursor->list.count = cursor->list_position = 0;
    return list_seek(cursor);
}

static pawl_status list_area(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    const bool needs_all = query->predicate != NULL || cursor->picker != NULL;
    row_ref realm;
    cursor->is_scanning = false;
    /* Only the snapshot keeps a realm's grid for a reader that holds neither the mutex nor a tick.
     */
    if (!cursor->locks && cursor->txn->grant == NULL && query->area.realm.id != 0 &&
        !row_locate(cursor->txn, query->area.realm, &realm)) {
        return PAWL_OK;
    }
    return area_search(cursor->txn, query, needs_all ? UINT64_MAX : query->limit, &cursor->list);
}

static pawl_status list_matches(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    if (query->index != NULL) {
        PAWL_TRY(list_seek(cursor));
    } else {
        PAWL_TRY(area_can_search(cursor->txn->db, query) ? list_area(cursor) : list_scan(cursor));
    }
    if (query->area.nearest_first) {
        return area_sort(cursor->txn, &query->area, &cursor->list);
    }
    return query->sorts ? row_list_sort(cursor->txn, &cursor->list, 0, query->order_component,
                                        query->order_field, query->descending)
                        : PAWL_OK;
}

static pawl_status start(pawl_cursor *cursor, const db_query *query, cursor_scope scope) {
    pawl_txn *txn = cursor->txn;
    cursor->query = query;
    cursor->rows_left = query->limit;
    cursor->changes = txn->changes;
    cursor->staged_at_start = txn->writes.count;
    cursor->list.count = cursor->list_position = 0;
    cursor->packs = scope.packs && query->limit == UINT64_MAX && !query->sorts;
    cursor->is_scanning = true;
    cursor->is_seeking = cursor->is_cut = false;
    cursor->picker = scope.picker;
    cursor->picking.has_block = false;
    choose_locking(cursor);
    if (query->index == NULL) {
        scan_open(&cursor->scan, query, txn, scope.range, scope.watchers);
        /* Picking takes whole blocks, which these would cut. */
        const bool cuts =
            scope.picker != NULL && (query->predicate != NULL || query->limit < UINT64_MAX);
        if (!query->sorts && !query->uses_grid && !query->area.nearest_first && !cuts) {
            return PAWL_OK;
        }
    }
    PAWL_TRY(lock(cursor));
    return unlock(cursor, list_matches(cursor));
}

pawl_status cursor_open(pawl_txn *txn, const db_query *query, cursor_scope scope,
                        pawl_cursor **cursor) {
    PAWL_TRY(take_cursor(txn, cursor));
    const pawl_status status = start(*cursor, query, scope);
    if (status != PAWL_OK) {
        cursor_discard(*cursor);
        *cursor = NULL;
    }
    return status;
}

/* This and the next may find nothing this time, and leave `count` at 0. */
static pawl_status choose_scanned(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    const bool is_stale = cursor->locks || cursor->changes != txn->changes;
    if (is_stale) {
        scan_forget(&cursor->scan);
        cursor->changes = txn->changes;
    }
    if (txn->writes.count > 0) {
        PAWL_TRY(write_set_map_clusters(&txn->writes));
    }
    if (!scan_has_more(&cursor->scan)) {
        return list_own_spawns(cursor);
    }
    if (picker_minds(cursor->picker, cursor->scan.table)) {
        cursor->span = partition_next(&cursor->picking, cursor->picker, &cursor->scan, is_stale);
        cursor->kind = cursor->picking.kind;
    } else {
        /* A predicate may cut the span short, and what it leaves is looked at again. */
        const uint64_t most = cursor->query->predicate != NULL ? CLUSTER_ROWS : BLOCK_ROWS;
        row_span span = {0};
        (void)scan_step(&cursor->scan, min_u64(cursor->rows_left, most), &span);
        if (cursor->packs && span.count < CLUSTER_ROWS) {
            return list_span(cursor, span);
        }
        cursor->span = (row_selection){span.block, span.first, span.count, NULL};
        cursor->kind = (run_kind){0};
    }
    cursor->table = cursor->scan.table;
    cursor->listed = NULL;
    cursor->count = cursor->span.count;
    return PAWL_OK;
}

static pawl_status choose_listed(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    row_list *list = &cursor->list;
    if (cursor->list_position == list->count && cursor->is_cut) {
        PAWL_TRY(list_replacements(cursor));
    } else if (cursor->list_position == list->count) {
        const uint64_t batch = list->count == 0 ? FIRST_SEEK_ROWS : MAX_LISTED_RUN_ROWS;
        list->count = cursor->list_position = 0;
        if (!cursor->is_seeking) {
            return PAWL_OK;
        }
        PAWL_TRY(seek_collect(txn, &cursor->seek, min_u64(cursor->rows_left, batch), list));
        cursor->is_seeking = !cursor->seek.exhausted;
    }
    const bool is_stale = cursor->locks || cursor->changes != txn->changes;
    const uint64_t most = min_u64(cursor->rows_left, MAX_LISTED_RUN_ROWS);
    cursor->listed = &list->refs[cursor->list_position];
    for (; cursor->list_position < list->count && cursor->count < most; cursor->list_position++) {
        row_ref *ref = &list->refs[cursor->list_position];
        run_kind kind = {0};
        if ((is_stale && !(row_locate(txn, ref->entity, ref) && accepts(cursor, ref))) ||
            (cursor->picker != NULL && !picker_takes(cursor->picker, ref, &kind))) {
            continue;
        }
        if (cursor->count > 0 && (ref->table != cursor->table || kind.realm != cursor->kind.realm ||
                                  kind.tier != cursor->kind.tier)) {
            break;
        }
        cursor->table = ref->table;
        cursor->kind = kind;
        cursor->listed[cursor->count++] = *ref;
    }
    return PAWL_OK;
}

static void apply_predicate(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    const db_query *query = cursor->query;
    const bool was_in_predicate = txn->in_predicate;
    const bool was_calling_out = txn->is_calling_out;
    txn->in_predicate = txn->is_calling_out = true;
    const uint32_t offered = cursor->count;
    const uint32_t first = cursor->span.first;
    cursor->count = 0;
    for (uint32_t i = 0; i < offered; i++) {
        const pawl_entity entity = cursor->listed != NULL
                                       ? cursor->listed[i].entity
                                       : block_ids(cursor->span.block)[first + i];
        if (query->predicate(txn, entity, query->user)) {
            if (cursor->listed != NULL) {
                cursor->listed[cursor->count] = cursor->listed[i];
            }
            cursor->span.first = cursor->count++ == 0 ? first + i : cursor->span.first;
        } else if (cursor->listed == NULL && cursor->count > 0) {
            scan_rewind(&cursor->scan, offered - i - 1);
            break;
        }
    }
    txn->in_predicate = was_in_predicate;
    txn->is_calling_out = was_calling_out;
}

/* In-place columns are copied under the same lock that chose their rows, unless a predicate, which
 * must run without it, comes between. */
static pawl_status choose_run(pawl_cursor *cursor) {
    PAWL_TRY(lock(cursor));
    const bool has_batch = cursor->list.count > MAX_LISTED_RUN_ROWS - CLUSTER_ROWS;
    pawl_status status =
        cursor->is_scanning && !has_batch ? choose_scanned(cursor) : choose_listed(cursor);
    if (status == PAWL_OK && cursor->count > 0 && cursor->query->predicate != NULL) {
        (void)unlock(cursor, PAWL_OK);
        apply_predicate(cursor);
        PAWL_TRY(lock(cursor));
    }
    if (status == PAWL_OK && cursor->count > 0 && cursor->fetches_early) {
        status = columns_fetch_early(cursor);
    }
    return unlock(cursor, status);
}

static const pawl_entity *list_ids(pawl_cursor *cursor) {
    if (cursor->listed == NULL && cursor->span.listed == NULL) {
        return &block_ids(cursor->span.block)[cursor->span.first];
    }
    for (uint32_t i = 0; i < cursor->count; i++) {
        cursor->entities[i] = cursor->listed != NULL
                                  ? cursor->listed[i].entity
                                  : block_ids(cursor->span.block)[cursor->span.listed[i]];
    }
    return cursor->entities;
}

pawl_run *cursor_next(pawl_cursor *cursor) {
    columns_let_go(cursor);
    while (cursor->count == 0) {
        const bool has_more = cursor->is_scanning || cursor->is_seeking || cursor->is_cut ||
                              cursor->list_position < cursor->list.count;
        if (!has_more || cursor->rows_left == 0 || cursor->failure.status != PAWL_OK) {
            return NULL;
        }
        const pawl_status status = txn_unless_lost(cursor->txn, choose_run(cursor));
        if (UNLIKELY(status != PAWL_OK)) {
            cursor_fail(cursor, status);
            return NULL;
        }
    }
    cursor->rows_left -= cursor->count;
    cursor->run = (pawl_run){.count = cursor->count,
                             .entities = list_ids(cursor),
                             .archetype = cursor->table->archetype->name,
                             .tier = cursor->kind.tier};
    if (cursor->kind.realm != NULL_REALM) {
        cursor->run.realm = realm_at(cursor->txn->db->realms, cursor->kind.realm)->entity;
    }
    return &cursor->run;
}

pawl_status cursor_close(pawl_cursor *cursor) {
    columns_let_go(cursor);
    cursor_discard(cursor);
    return error_restore(&cursor->failure);
}

static pawl_status check_access(const pawl_txn *txn, const db_query *query) {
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
    const db_schema *schema = &txn->db->schema;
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
    PAWL_TRY(take_cursor(txn, &cursor));
    cursor->fetches = fetches;
    pawl_status status = query_compile(txn->db, declared, &cursor->compiled);
    if (status == PAWL_OK) {
        status = check_access(txn, &cursor->compiled);
    }
    /* The order changes no count. */
    cursor->compiled.sorts &= fetches;
    if (status == PAWL_OK) {
        status = start(cursor, &cursor->compiled, (cursor_scope){0});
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
    const pawl_status status = txn_enter(cursor->txn);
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
