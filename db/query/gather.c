/* Copies the columns that lie in no single page: those of listed runs, of attached components, and
 * optional ones that some rows lack. */
#include "db/query/cursor_state.h"
#include "db/txn/by_id.h"

static pawl_entity run_entity(pawl_cursor *cursor, uint32_t number) {
    const row_selection *span = &cursor->span;
    if (cursor->listed != NULL) {
        return cursor->listed[number].entity;
    }
    if (span->bits != NULL && !cursor->has_row_numbers) {
        run_number_rows(cursor);
    }
    return block_ids(
        span->block)[span->bits != NULL ? cursor->row_numbers[number] : span->first + number];
}

static pawl_status gather_row(pawl_cursor *cursor, const query_term *term, uint32_t number,
                              uint8_t *to, bool *has) {
    const row_ref ref = run_row(cursor, number);
    row_ref room;
    const row_ref *holder = row_holder(cursor->txn, &ref, term->component, &room);
    const uint8_t *value = NULL;
    *has = holder != NULL && ((term->flags & TERM_OPTIONAL) == 0 ||
                              row_is_enabled(holder, row_column(holder, term->component)));
    if (!*has) {
        memset(to, 0, term->component->size);
        return PAWL_OK;
    }
    PAWL_TRY(row_value(cursor->txn, holder, row_column(holder, term->component), &value));
    bytes_copy(to, value, term->component->size);
    return PAWL_OK;
}

static uint32_t count_trailing_ones(uint64_t word) {
    return word != UINT64_MAX ? (uint32_t)__builtin_ctzll(~word) : 64;
}

/* Entities that follow each other often got the component in that order. Returns how many rows of
 * the run, from `number` on, lie side by side in a side table's page from the plain `row` on. */
static uint32_t count_adjacent(pawl_cursor *cursor, uint32_t number, const db_page *page,
                               uint32_t row) {
    const pawl_txn *txn = cursor->txn;
    if (txn->writes.count > 0 || txn->sees_drafts || page_has_versions(&page->block->identity) ||
        page_has_versions(page)) {
        return 1;
    }
    const pawl_entity *ids = block_ids(page->block) + row;
    const uint32_t enabled =
        page_is_full(page) ? BLOCK_ROWS - row
                           : count_trailing_ones(page_enabled_word(page, row / CLUSTER_ROWS) >>
                                                 row % CLUSTER_ROWS);
    const uint32_t most = (uint32_t)min_u64(enabled, cursor->count - number);
    uint32_t count = 1;
    while (count < most && ids[count].id == run_entity(cursor, number + count).id) {
        count++;
    }
    return count;
}

/* These two copy the values from row `number` on for as long as the short way finds them, and
 * return the number of the next row. No branch waits for a value, so their cache misses overlap. */
static uint32_t copy_attached(pawl_cursor *cursor, const db_table *side, uint32_t number,
                              uint8_t *to) {
    pawl_txn *txn = cursor->txn;
    uint32_t row = 0;
    for (const db_page *page = NULL;
         number < cursor->count &&
         (page = side_plain_page(txn, side, run_entity(cursor, number), &row)) != NULL;) {
        const size_t size = page->size;
        const uint32_t count = count_adjacent(cursor, number, page, row);
        bytes_copy(to + number * size,
                   count > 1 ? page_bytes_at(page, txn->snapshot) + row * size
                             : resident_value(txn, page, row),
                   count * size);
        number += count;
    }
    return number;
}

SPECIALISED uint32_t copy_listed(const pawl_cursor *cursor, uint32_t column, uint32_t number,
                                 uint8_t *to, size_t size) {
    pawl_txn *txn = cursor->txn;
    const bool has_staged = txn->writes.count > 0;
    const uint32_t count = cursor->count;
    for (const row_ref *ref = &cursor->listed[number]; number < count; number++, ref++) {
        if (UNLIKELY(has_staged) &&
            (ref->staged != NULL || write_set_find(&txn->writes, ref->entity) != NULL)) {
            break;
        }
        db_block *block = ref->block;
        uint32_t row = ref->row;
        if (block->pages[column].is_single) {
            row_follow_move(&block, &row);
        }
        bytes_copy(to + number * size, resident_value(txn, &block->pages[column], row), size);
    }
    return number;
}

static uint32_t copy_quickly(pawl_cursor *cursor, const query_term *term, uint32_t number,
                             uint8_t *to) {
    const schema_component *component = term->component;
    const uint32_t column = cursor->table->column_of[component->number];
    if (cursor->table->is_paged) {
        return number;
    }
    if (component->is_attachable) {
        return copy_attached(cursor, side_table(&cursor->txn->world->storage, component), number,
                             to);
    }
    if (cursor->listed == NULL || (term->flags & TERM_OPTIONAL) != 0) {
        return number;
    }
    switch (component->size) {
    case 8:
        return copy_listed(cursor, column, number, to, 8);
    case 12:
        return copy_listed(cursor, column, number, to, 12);
    default:
        return copy_listed(cursor, column, number, to, component->size);
    }
}

HOT_PATH OUT_OF_LINE pawl_status column_gather(pawl_cursor *cursor, uint32_t term, uint8_t *to) {
    const query_term *gathered = &cursor->query->terms[term];
    bool *has =
        (gathered->flags & TERM_OPTIONAL) != 0 ? (bool *)cursor->columns[term].has.data : NULL;
    if (has != NULL) {
        memset(has, true, cursor->count);
    }
    for (uint32_t i = 0; (i = copy_quickly(cursor, gathered, i, to)) < cursor->count; i++) {
        bool is_there = false;
        PAWL_TRY(
            gather_row(cursor, gathered, i, to + (size_t)i * gathered->component->size, &is_there));
        if (has != NULL) {
            has[i] = is_there;
        }
    }
    return txn_check_intact(cursor->txn);
}

OUT_OF_LINE pawl_status column_prepare_optional(pawl_cursor *cursor, uint32_t term,
                                                const db_page *page, bool *is_whole) {
    byte_buffer *has = &cursor->columns[term].has;
    PAWL_TRY(MEMORY_RESERVE(cursor->txn->world->os, has->data, has->capacity, BLOCK_ROWS));
    *is_whole = page != NULL && cursor->txn->writes.count == 0 &&
                !page_has_versions(&page->block->identity);
    FOR_EACH_CLUSTER (cluster, &cursor->span) {
        *is_whole = *is_whole &&
                    (selected_in(&cursor->span, cluster) & ~page_enabled_word(page, cluster)) == 0;
    }
    memset(has->data, true, *is_whole ? cursor->count : 0);
    return PAWL_OK;
}
