/* Fills a cursor's list: from an index, from the grid, or from a scan. */
#include "db/query/area.h"
#include "db/query/noting.h"

pawl_status listing_accepts(const void *user, const row_ref *ref, bool *is_accepted) {
    const pawl_cursor *cursor = user;
    run_kind kind;
    PAWL_TRY(query_matches(cursor->query, cursor->txn, ref, is_accepted));
    *is_accepted = *is_accepted &&
                   (cursor->turn == NULL ||
                    partition_takes(cursor->turn, cursor->txn->world->realms, ref, &kind)) &&
                   hash_map_get(&cursor->passed, ref->entity.id) == 0;
    return PAWL_OK;
}

/* Appends the spawns of one table, or those with a row in a side table, in the order in which
 * they were made. */
static pawl_status list_spawns_of(pawl_cursor *cursor, const db_table *table) {
    pawl_txn *txn = cursor->txn;
    row_list *list = &cursor->list;
    size_t low = list->count;
    for (size_t number = write_set_spawn_before(&txn->writes, table); number != 0;
         number = write_set_spawn_before(&txn->writes, txn->writes.rows[number - 1])) {
        row_ref ref;
        bool is_accepted = false;
        staged_row *staged = txn->writes.rows[number - 1];
        if (number <= cursor->staged_at_start &&
            (staged->is_side ? row_locate(txn, staged->entity, &ref) &&
                                   query_takes(cursor->query, ref.table->archetype)
                             : row_locate_staged(txn, staged, &ref))) {
            PAWL_TRY(listing_accepts(cursor, &ref, &is_accepted));
        }
        if (is_accepted) {
            PAWL_TRY(row_list_add(list, &ref));
        }
    }
    for (size_t high = list->count; low + 1 < high; low++, high--) {
        const row_ref swapped = list->refs[low];
        list->refs[low] = list->refs[high - 1];
        list->refs[high - 1] = swapped;
    }
    return PAWL_OK;
}

pawl_status list_own_spawns(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    if (cursor->staged_at_start > 0 && cursor->scan.needed_side != NULL) {
        PAWL_TRY(list_spawns_of(cursor, cursor->scan.needed_side));
    } else if (cursor->staged_at_start > 0) {
        FOR_EACH_TAKEN (number, cursor->query) {
            PAWL_TRY(list_spawns_of(cursor, &txn->world->storage.tables[number]));
        }
    }
    cursor->is_scanning = false;
    cursor->changes = txn->changes;
    return PAWL_OK;
}

static pawl_status list_rows(pawl_cursor *cursor, const row_selection *rows) {
    row_list *list = &cursor->list;
    PAWL_TRY(row_list_reserve(list, rows->count));
    FOR_EACH_CLUSTER (cluster, rows) {
        for (uint64_t left = rows->count > 0 ? selected_in(rows, cluster) : 0; left != 0;) {
            row_ref *ref = &list->refs[list->count];
            list->count += row_locate_in(cursor->txn, rows->block,
                                         cluster * CLUSTER_ROWS + take_bit(&left), ref) &&
                           hash_map_get(&cursor->passed, ref->entity.id) == 0;
        }
    }
    return PAWL_OK;
}

HOT_PATH OUT_OF_LINE pawl_status list_sparse_blocks(pawl_cursor *cursor) {
    table_scan *scan = &cursor->scan;
    db_table *table = scan->table;
    row_list *list = &cursor->list;
    uint32_t slots[MAX_LISTED_RUN_ROWS + 1];
    uint32_t count = 0;
    PAWL_TRY(row_list_reserve(list, MAX_LISTED_RUN_ROWS));
    while (count + SPARSE_BLOCK_ROWS <= MAX_LISTED_RUN_ROWS && scan_has_more_in_table(scan)) {
        uint32_t added = 0;
        PAWL_TRY(scan_take_sparse_block(scan, slots + count, &added));
        if (added == NO_SLOT) {
            break;
        }
        count += added;
    }
    const bool has_staged = cursor->txn->writes.count > 0;
    row_ref *ref = list->refs;
    for (const uint32_t *slot = slots; slot < slots + count; slot++) {
        db_block *block = table_block(table, *slot / BLOCK_ROWS);
        const uint32_t row = *slot % BLOCK_ROWS;
        if (UNLIKELY(has_staged || page_has_versions(&block->identity))) {
            ref += row_locate_in(cursor->txn, block, row, ref);
        } else {
            *ref++ = (row_ref){block_ids(block)[row], table, block, NULL, NULL, row};
        }
    }
    list->count = (size_t)(ref - list->refs);
    return PAWL_OK;
}

/* Puts the list in the query's order, and keeps a batch of it. */
static pawl_status sort_list(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    if (query->area.nearest_first) {
        PAWL_TRY(area_sort(cursor->txn, query, &cursor->list, cursor->batch_rows));
    } else if (query->sorts) {
        PAWL_TRY(row_list_sort(cursor->txn, &cursor->list, 0, query->orders, query->order_count,
                               query->descending, cursor->batch_rows));
    }
    cursor->list.count = min_u64(cursor->list.count, cursor->batch_rows);
    return PAWL_OK;
}

/* Lets the scan leave out the rows that would come after the last of a full, sorted list. */
static pawl_status bound_scan(pawl_cursor *cursor, query_filter *bound) {
    const db_query *query = cursor->query;
    const row_ref *last = &cursor->list.refs[cursor->list.count - 1];
    const uint8_t *value = NULL;
    const order_term *first = &query->orders[0];
    PAWL_TRY(row_value(cursor->txn, last, row_column(last, first->component), &value));
    const uint64_t key = key_of_number(first->field, value);
    *bound = (query_filter){first->component, first->field, PAWL_EQ,
                            query->descending != first->is_reversed ? (key_range){key, UINT64_MAX}
                                                                    : (key_range){0, key},
                            NULL};
    cursor->scan.bound = bound;
    return PAWL_OK;
}

/* `bound` is room for the scan's bound. */
static pawl_status list_blocks(pawl_cursor *cursor, query_filter *bound) {
    const db_query *query = cursor->query;
    const bool has_order = query->sorts || query->area.nearest_first;
    while ((has_order || cursor->list.count < cursor->batch_rows) && scan_has_more(&cursor->scan)) {
        row_selection rows;
        PAWL_TRY(scan_step(&cursor->scan, BLOCK_ROWS, &rows));
        PAWL_TRY(list_rows(cursor, &rows));
        if (has_order && cursor->list.count / 2 > cursor->batch_rows) {
            PAWL_TRY(sort_list(cursor));
            if (query->sorts && query->orders[0].field->type != PAWL_TEXT &&
                !query->orders[0].component->is_attachable) {
                PAWL_TRY(bound_scan(cursor, bound));
            }
        }
    }
    return PAWL_OK;
}

static pawl_status list_scan(pawl_cursor *cursor) {
    query_filter bound;
    PAWL_TRY(noting_add_scan(cursor));
    PAWL_TRY(write_set_map_clusters(&cursor->txn->writes));

    const pawl_status status = list_blocks(cursor, &bound);
    cursor->scan.bound = NULL;
    return status == PAWL_OK ? list_own_spawns(cursor) : status;
}

static pawl_status list_seek(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    pawl_txn *txn = cursor->txn;
    seek_open(&cursor->seek, storage_index(&txn->world->storage, query->indexed_field));
    query_bound_seek(query, &cursor->seek);
    cursor->seek.descending = query->descending && !query->sorts;
    cursor->seek.accepts =
        query->index_decides && cursor->passed.count == 0 ? NULL : listing_accepts;
    cursor->seek.user = cursor;
    cursor->is_scanning = false;
    /* Where nothing can change the order, rows are listed only as they are needed. */
    cursor->is_seeking = txn->read_only && txn->touched_count == 0 && !query->sorts &&
                         !is_single(cursor->seek.index->component);
    return cursor->is_seeking ? PAWL_OK
                              : noting_seek(cursor, query->sorts ? UINT64_MAX : cursor->batch_rows);
}

static pawl_status pass_over(pawl_cursor *cursor, pawl_entity entity) {
    uint64_t *passed = hash_map_put(&cursor->passed, cursor->txn->world->os, entity.id);
    if (passed == NULL) {
        return FAIL_MEMORY();
    }
    *passed = 1;
    return PAWL_OK;
}

/* Keys may have moved either way, so the search starts again, without the rows that it listed
 * before and those spawned since. */
pawl_status list_replacements(pawl_cursor *cursor) {
    const write_set *writes = &cursor->txn->writes;
    for (size_t i = 0; i < cursor->list.count; i++) {
        PAWL_TRY(pass_over(cursor, cursor->list.refs[i].entity));
    }
    for (size_t i = cursor->staged_at_start; i < writes->count; i++) {
        if (writes->rows[i]->spawned && !writes->rows[i]->is_side) {
            PAWL_TRY(pass_over(cursor, writes->rows[i]->entity));
        }
    }
    cursor->list.count = cursor->list_position = 0;
    ASSERT(!cursor->is_unit);
    scan_open(&cursor->scan, cursor->query, cursor->txn, NULL,
              cursor->query->indexed_field == NULL ? cursor->scan.watchers : NULL);
    return list_matches(cursor);
}

static pawl_status list_area(pawl_cursor *cursor) {
    const db_query *query = cursor->query;

    row_ref realm;
    double reach = 0;
    cursor->is_scanning = false;
    PAWL_TRY(reads_note_entity(cursor->txn, query->area.realm, 0));
    /* Without the commit lock or a grant, only the snapshot keeps the realm's entry valid, so
     * the snapshot must see the realm. */
    if (!cursor->locks && cursor->txn->grant == NULL && query->area.realm.id != 0 &&
        !row_locate(cursor->txn, query->area.realm, &realm)) {
        return PAWL_OK;
    }
    PAWL_TRY(area_search(cursor->txn, query,
                         query->sorts || query->descending ? UINT64_MAX : cursor->batch_rows,
                         &cursor->passed, &cursor->list, &reach));
    return noting_add_area(cursor, reach);
}

/* A predicate or a turn refuses listed rows, so the batches grow until the limit is reached. */
static uint64_t next_batch_rows(const pawl_cursor *cursor) {
    enum { FIRST_BATCH_ROWS = 16, GROWTH = 8 };
    if (cursor->query->limit > UINT32_MAX || cursor->batch_rows > UINT32_MAX) {
        return UINT64_MAX;
    }
    const bool refuses = cursor->query->predicate != NULL || cursor->turn != NULL;
    return max_u64(max_u64(cursor->rows_left, refuses ? FIRST_BATCH_ROWS : 0),
                   GROWTH * cursor->batch_rows);
}

pawl_status list_matches(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    PAWL_TRY(noting_admit(cursor));
    cursor->batch_rows = next_batch_rows(cursor);
    if (query->indexed_field != NULL) {
        PAWL_TRY(list_seek(cursor));
    } else {
        PAWL_TRY(area_can_search(cursor->txn->world, query) ? list_area(cursor)
                                                            : list_scan(cursor));
    }
    cursor->is_cut = cursor->list.count >= cursor->batch_rows;
    cursor->changes = cursor->txn->changes;
    return sort_list(cursor);
}
