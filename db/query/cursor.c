/* A cursor's life, and the choice of its runs. */
#include "db/query/noting.h"
#include "db/txn/loans.h"

enum { KEEP_LIST_ROWS = 4096, KEEP_COLUMN_BYTES = 256 << 10, FIRST_SEEK_ROWS = 128 };

void cursor_fail(pawl_cursor *cursor, pawl_status status) {
    error_save(&cursor->failure, status);
    cursor->run.count = 0;
}

pawl_status cursor_take(pawl_txn *txn, pawl_cursor **taken) {
    pawl_cursor *cursor = txn->spare_cursors;
    if (cursor != NULL) {
        txn->spare_cursors = cursor->next;
    } else {
        cursor = memory_zeroed(txn->world->os, sizeof *cursor);
        if (cursor == NULL) {
            return FAIL_MEMORY();
        }
        cursor->txn = txn;
        row_list_open(&cursor->list, txn->world->os);
    }
    cursor->next = txn->cursors;
    txn->cursors = cursor;
    cursor->is_open = true;
    cursor->is_undone = false;
    cursor->fetches = true;
    cursor->query = NULL;
    cursor->count = cursor->run.count = 0;
    cursor->failure.status = PAWL_OK;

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
        hash_map_release(&cursor->passed, txn->world->os);
    }
    if (cursor->query != NULL) {
        columns_trim(cursor, KEEP_COLUMN_BYTES);
    }
}

void txn_free_cursors(pawl_txn *txn) {
    const os_table *os = txn->world->os;
    while (txn->spare_cursors != NULL) {
        pawl_cursor *cursor = txn->spare_cursors;
        txn->spare_cursors = cursor->next;
        for (uint32_t i = 0; i < MAX_QUERY_TERMS; i++) {
            buffer_release(os, &cursor->columns[i].copy);
            buffer_release(os, &cursor->columns[i].has);
        }
        row_list_close(&cursor->list);
        buffer_release(os, &cursor->compiled.texts);
        memory_release(os, cursor);
    }
}

/* A unit's own query reads through drafts what a side-transaction could change, and so takes no
 * lock. Attached values lie in pages that are no unit's own, and need it. */
static pawl_status pin_unit(pawl_cursor *cursor, const cluster_range *range) {
    pawl_txn *txn = cursor->txn;
    drafts_begin_unit(txn, range);
    cursor->locks = false;
    db_block *block = table_block(txn->unit_block->table, txn->unit_block->number);
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        const uint32_t column = block->table->column_of[term->component->number];
        const bool is_live =
            (term->flags & cursor_value_uses(cursor)) != 0 && txn_needs_lock(txn, term->component);
        cursor->locks |= is_live && term->component->is_attachable;
        if (column != NO_COLUMN && is_live) {
            PAWL_TRY(drafts_pin(txn, &block->pages[column]));
        }
    }
    cursor->fetches_early = cursor->locks;
    return PAWL_OK;
}

static void choose_locking(pawl_cursor *cursor) {
    cursor->locks = cursor->fetches_early = false;
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        cursor->fetches_early |= cursor->fetches && column_is_early(cursor, term);
        if ((term->flags & cursor_value_uses(cursor)) != 0 &&
            txn_needs_lock(cursor->txn, term->component)) {
            if (!cursor->locks) {
                access_clear(&cursor->wanted, &cursor->txn->world->schema);
            }
            cursor->locks = true;
            access_add(&cursor->wanted, term->component->number, false);
        }
    }
}

/* The bytes that are copied for a row of a packed run. A written value is copied out, kept for
 * comparing, and copied back. */
static uint64_t packing_cost(const pawl_cursor *cursor) {
    uint64_t bytes = cursor->fetches ? sizeof(pawl_entity) : 0;
    for (uint32_t i = 0; cursor->fetches && i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        const uint64_t copies =
            (term->flags & TERM_WRITTEN) != 0 ? 3 : (term->flags & TERM_COLUMN) != 0;
        bytes += copies * term->component->size;
    }
    return bytes;
}

pawl_status cursor_start(pawl_cursor *cursor, const db_query *query, cursor_scope scope) {
    pawl_txn *txn = cursor->txn;
    cursor->query = query;
    cursor->rows_left = query->limit;
    cursor->changes = txn->changes;
    cursor->staged_at_start = txn->writes.count;
    cursor->list.count = cursor->list_position = 0;
    cursor->batch_rows = 0;
    cursor->is_scanning = true;
    cursor->is_seeking = cursor->is_cut = false;
    cursor->turn = scope.turn;
    cursor->partition.has_block = false;
    cursor->is_unit = scope.range != NULL;
    cursor->opened_after = txn->undo.last_id;
    noting_begin(cursor);
    if (cursor->is_unit) {
        PAWL_TRY(pin_unit(cursor, scope.range));
    } else {
        choose_locking(cursor);
    }
    if (query->indexed_field == NULL) {
        scan_open(&cursor->scan, query, txn, scope.range, scope.watchers);
        /* Partitioning takes whole blocks, which a predicate or a limit would cut short. */
        const bool cuts =
            scope.turn != NULL && (query->predicate != NULL || query->limit < UINT64_MAX);
        if (!query->sorts && !query->uses_grid && !query->area.nearest_first && !cuts) {
            cursor->scan.row_cost = packing_cost(cursor);
            return PAWL_OK;
        }
    }
    PAWL_TRY(cursor_lock(cursor));
    return cursor_unlock(cursor, list_matches(cursor));
}

pawl_status cursor_open(pawl_txn *txn, const db_query *query, cursor_scope scope,
                        pawl_cursor **cursor) {
    PAWL_TRY(cursor_take(txn, cursor));
    const pawl_status status = cursor_start(*cursor, query, scope);
    if (status != PAWL_OK) {
        cursor_discard(*cursor);
        *cursor = NULL;
    }
    return status;
}

/* Where few entities carry a component that the query needs, a run for each block would cost more
 * than its rows. */
static bool joins_blocks(const pawl_cursor *cursor) {
    return cursor->scan.needed_side != NULL && !cursor->is_unit &&
           cursor->query->predicate == NULL && cursor->rows_left >= BLOCK_ROWS &&
           table_block_count(cursor->scan.table) > 1;
}

/* Chooses the next run from the scan. Like choose_listed, it may find none and leave `count` at
 * 0. */
static pawl_status choose_scanned(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    if (UNLIKELY(cursor->lacks_note)) {
        PAWL_TRY(noting_add_scan(cursor));
    }
    const bool is_stale = cursor->locks || cursor->changes != txn->changes;
    if (is_stale) {
        scan_forget(&cursor->scan);
        columns_forget_sources(cursor);
        cursor->changes = txn->changes;
    }
    if (txn->writes.count > 0) {
        PAWL_TRY(write_set_map_clusters(&txn->writes));
    }
    cursor->list.count = cursor->list_position = 0;
    if (!scan_has_more(&cursor->scan)) {
        return list_own_spawns(cursor);
    }
    if (UNLIKELY(joins_blocks(cursor)) && !partition_is_needed(cursor->turn, cursor->scan.table)) {
        cursor->table = cursor->scan.table;
        PAWL_TRY(list_sparse_blocks(cursor));
        if (cursor->list.count > 0 || !scan_has_more_in_table(&cursor->scan)) {
            cursor->listed = cursor->list.refs;
            cursor->list_position = cursor->list.count;
            cursor->count = (uint32_t)cursor->list.count;
            cursor->kind = (run_kind){0};
            return PAWL_OK;
        }
    }
    if (partition_is_needed(cursor->turn, cursor->scan.table)) {
        PAWL_TRY(partition_next(&cursor->partition, cursor->turn, &cursor->scan, &cursor->span));
        cursor->kind = cursor->partition.kind;
    } else {
        /* A predicate may cut the span short, and what it leaves is looked at again. */
        const uint64_t most = cursor->query->predicate != NULL ? CLUSTER_ROWS : BLOCK_ROWS;
        PAWL_TRY(scan_step(&cursor->scan, min_u64(cursor->rows_left, most), &cursor->span));
        cursor->kind = (run_kind){0};
    }
    cursor->table = cursor->scan.table;
    cursor->listed = NULL;
    cursor->has_row_numbers = false;
    cursor->count = cursor->span.count;
    if (cursor->span.bits != NULL && run_is_short(cursor)) {
        run_number_rows(cursor);
    }
    return PAWL_OK;
}

/* Adds a row to the listed run. The row whose place it takes stays in the list, so that a
 * replacement does not bring that again. */
static void keep_listed(pawl_cursor *cursor, row_ref *kept) {
    row_ref *place = &cursor->listed[cursor->count++];
    if (place != kept) {
        const row_ref dropped = *place;
        *place = *kept;
        *kept = dropped;
    }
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
        PAWL_TRY(noting_seek(cursor, min_u64(cursor->rows_left, batch)));
        cursor->is_seeking = !cursor->seek.exhausted;
    }
    const bool is_stale = cursor->locks || cursor->changes != txn->changes;
    const uint64_t most = min_u64(cursor->rows_left, MAX_LISTED_RUN_ROWS);
    cursor->listed = &list->refs[cursor->list_position];
    for (; cursor->list_position < list->count && cursor->count < most; cursor->list_position++) {
        row_ref *ref = &list->refs[cursor->list_position];
        run_kind kind = {0};
        bool is_match = !is_stale;
        if (is_stale && row_locate(txn, ref->entity, ref)) {
            PAWL_TRY(listing_accepts(cursor, ref, &is_match));
            if (!is_match && cursor->reads_live && txn->is_serializable) {
                PAWL_TRY(noting_add_dropped(cursor, ref));
            }
        }
        if (!is_match || (cursor->turn != NULL &&
                          !partition_takes(cursor->turn, cursor->txn->world->realms, ref, &kind))) {
            continue;
        }
        if (cursor->count > 0 && (ref->table != cursor->table || kind.realm != cursor->kind.realm ||
                                  kind.tier != cursor->kind.tier)) {
            break;
        }
        cursor->table = ref->table;
        cursor->kind = kind;
        keep_listed(cursor, ref);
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
                keep_listed(cursor, &cursor->listed[i]);
            } else if (cursor->count++ == 0) {
                cursor->span.first = first + i;
            }
        } else if (cursor->listed == NULL && cursor->count > 0) {
            scan_rewind(&cursor->scan, offered - i - 1);
            break;
        }
    }
    cursor->span = adjacent_rows(cursor->span.block, cursor->span.first, cursor->count);
    txn->in_predicate = was_in_predicate;
    txn->is_calling_out = was_calling_out;
}

/* In-place columns are copied under the same lock that chose their rows, unless a predicate, which
 * must run without it, comes between. */
static pawl_status choose_run(pawl_cursor *cursor) {
    PAWL_TRY(cursor_lock(cursor));
    pawl_status status = noting_admit(cursor);
    if (status == PAWL_OK) {
        status = cursor->is_scanning ? choose_scanned(cursor) : choose_listed(cursor);
    }
    if (status == PAWL_OK && cursor->count > 0 && cursor->query->predicate != NULL) {
        (void)cursor_unlock(cursor, PAWL_OK);
        apply_predicate(cursor);
        PAWL_TRY(cursor_lock(cursor));
        status = noting_admit(cursor);
    }
    if (status == PAWL_OK && cursor->count > 0 && cursor->fetches_early) {
        status = columns_fetch_early(cursor);
    }
    return cursor_unlock(cursor, status);
}

static const pawl_entity *list_ids(pawl_cursor *cursor) {
    const row_selection *span = &cursor->span;
    if (!cursor->fetches) {
        return NULL;
    }
    if (cursor->listed != NULL) {
        for (uint32_t i = 0; i < cursor->count; i++) {
            cursor->entities[i] = cursor->listed[i].entity;
        }
    } else if (span->bits != NULL) {
        run_pack(cursor, (uint8_t *)cursor->entities, (const uint8_t *)block_ids(span->block),
                 sizeof(pawl_entity));
    } else if (cursor->txn->grant == NULL) {
        cursor->shared_ids = image_share(page_latest(&span->block->identity));
        return (const pawl_entity *)cursor->shared_ids->bytes + span->first;
    } else {
        return block_ids(span->block) + span->first;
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
        pawl_status status = choose_run(cursor);
        if (status == PAWL_OK) {
            /* A predicate or the caller may have ignored a failure to read a page back. */
            status = txn_check_intact(cursor->txn);
        }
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
        cursor->run.realm = realm_at(cursor->txn->world->realms, cursor->kind.realm)->entity;
    }
    return &cursor->run;
}

pawl_status cursor_close(pawl_cursor *cursor) {
    columns_let_go(cursor);
    cursor_discard(cursor);
    return error_restore(&cursor->failure);
}

const realm_entry *cursor_realm(const pawl_cursor *cursor) {
    return realm_at(cursor->txn->world->realms, cursor->kind.realm);
}

pawl_status txn_close_cursors(pawl_txn *txn) {
    while (txn->cursors != NULL) {
        error_save(&txn->failure, cursor_close(txn->cursors));
    }
    if (UNLIKELY(txn->loans.size > 0)) {
        loans_end(txn);
    }
    return error_restore(&txn->failure);
}

void txn_abandon_cursors(pawl_txn *txn) {
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    while (txn->cursors != NULL) {
        (void)cursor_close(txn->cursors);
    }
    (void)error_restore(&before);
}
