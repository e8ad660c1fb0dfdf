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

pawl_status list_own_spawns(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    for (size_t i = 0; i < cursor->staged_at_start; i++) {
        staged_row *staged = txn->writes.rows[i];
        row_ref ref;
        bool is_accepted = false;
        if (staged->spawned && row_locate_staged(txn, staged, &ref)) {
            PAWL_TRY(listing_accepts(cursor, &ref, &is_accepted));
        }
        if (is_accepted) {
            PAWL_TRY(row_list_add(&cursor->list, &ref));
        }
    }
    cursor->is_scanning = false;
    cursor->changes = txn->changes;
    return PAWL_OK;
}

pawl_status list_span(pawl_cursor *cursor, row_span span) {
    row_list *list = &cursor->list;
    PAWL_TRY(row_list_reserve(list, span.count));
    for (uint32_t i = 0; i < span.count; i++) {
        list->count +=
            row_locate_in(cursor->txn, span.block, span.first + i, &list->refs[list->count]);
    }
    return PAWL_OK;
}

static pawl_status list_scan(pawl_cursor *cursor) {
    PAWL_TRY(noting_add_scan(cursor));

    PAWL_TRY(write_set_map_clusters(&cursor->txn->writes));
    while (scan_has_more(&cursor->scan)) {
        row_span span;
        PAWL_TRY(scan_step(&cursor->scan, BLOCK_ROWS, &span));
        PAWL_TRY(list_span(cursor, span));
    }
    return list_own_spawns(cursor);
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
    const bool needs_all = query->sorts || query->predicate != NULL;
    if (cursor->is_seeking) {
        return PAWL_OK;
    }
    const uint64_t wanted = needs_all ? UINT64_MAX : cursor->rows_left;
    PAWL_TRY(noting_seek(cursor, wanted));
    cursor->is_cut = cursor->list.count == wanted;
    return PAWL_OK;
}

static pawl_status pass_over(pawl_cursor *cursor, pawl_entity entity) {
    uint64_t *passed = hash_map_put(&cursor->passed, cursor->txn->world->os, entity.id);
    if (passed == NULL) {
        return FAIL_MEMORY();
    }
    *passed = 1;
    return PAWL_OK;
}

/* Keys may have moved either way, so the seek starts again, without the rows that it listed before
 * and those spawned since. */
pawl_status list_replacements(pawl_cursor *cursor) {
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
    const bool needs_all = query->predicate != NULL || cursor->turn != NULL;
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
    PAWL_TRY(area_search(cursor->txn, query, needs_all ? UINT64_MAX : query->limit, &cursor->list,
                         &reach));
    return noting_add_area(cursor, reach);
}

pawl_status list_matches(pawl_cursor *cursor) {
    const db_query *query = cursor->query;
    PAWL_TRY(noting_admit(cursor));
    if (query->indexed_field != NULL) {
        PAWL_TRY(list_seek(cursor));
    } else {
        PAWL_TRY(area_can_search(cursor->txn->world, query) ? list_area(cursor)
                                                            : list_scan(cursor));
    }
    if (query->area.nearest_first) {
        return area_sort(cursor->txn, &query->area, &cursor->list);
    }
    return query->sorts ? row_list_sort(cursor->txn, &cursor->list, 0, query->order_component,
                                        query->order_field, query->descending)
                        : PAWL_OK;
}
