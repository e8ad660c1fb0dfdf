/* Copies the columns that lie in no single page: those of listed runs, of attached components, and
 * optional ones that some rows lack. */
#include "db/query/cursor_state.h"
#include "db/txn/by_id.h"

/* How many rows are looked up before any is copied, so that their cache misses overlap. */
enum { BATCH_ROWS = 64 };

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

/* These two give the values of the rows from `first` to before `end` that the short way finds, and
 * null for the others. Entities that follow each other often got the component in that order, so
 * the next row of the side table is tried before the map. */
static void find_attached(pawl_cursor *cursor, const db_table *side, uint32_t first, uint32_t end,
                          const uint8_t **values) {
    pawl_txn *txn = cursor->txn;
    const db_page *page = NULL;
    uint32_t row = 0;
    for (uint32_t i = first; i < end; i++) {
        const pawl_entity entity = run_entity(cursor, i);
        const bool is_next = page != NULL && ++row < BLOCK_ROWS && txn->writes.count == 0 &&
                             side_row_is_plain(page->block, row) &&
                             block_ids(page->block)[row].id == entity.id;
        page = is_next ? page : side_plain_page(txn, side, entity, &row);
        values[i - first] = page != NULL ? resident_value(txn, page, row) : NULL;
        __builtin_prefetch(values[i - first]);
    }
}

static void find_listed(const pawl_cursor *cursor, uint32_t column, uint32_t first, uint32_t end,
                        const uint8_t **values) {
    pawl_txn *txn = cursor->txn;
    for (uint32_t i = first; i < end; i++) {
        const row_ref *ref = &cursor->listed[i];
        values[i - first] = NULL;
        if (ref->staged == NULL &&
            (txn->writes.count == 0 || write_set_find(&txn->writes, ref->entity) == NULL)) {
            (void)unstaged_value(txn, ref->block, column, ref->row, &values[i - first]);
            __builtin_prefetch(values[i - first]);
        }
    }
}

HOT_PATH OUT_OF_LINE pawl_status column_gather(pawl_cursor *cursor, uint32_t term, uint8_t *to) {
    const query_term *gathered = &cursor->query->terms[term];
    const size_t size = gathered->component->size;
    const db_table *side = gathered->component->is_attachable
                               ? side_table(&cursor->txn->world->storage, gathered->component)
                               : NULL;
    /* A value in a paged table is valid only until the next is looked up. */
    const bool has_short_way =
        !cursor->table->is_paged &&
        (side != NULL || (cursor->listed != NULL && (gathered->flags & TERM_OPTIONAL) == 0));
    const uint32_t column = cursor->table->column_of[gathered->component->number];
    for (uint32_t first = 0, end = 0; first < cursor->count; first = end) {
        const uint8_t *values[BATCH_ROWS];
        end = (uint32_t)min_u64(first + BATCH_ROWS, cursor->count);
        if (has_short_way && side != NULL) {
            find_attached(cursor, side, first, end, values);
        } else if (has_short_way) {
            find_listed(cursor, column, first, end, values);
        }
        for (uint32_t i = first; i < end; i++) {
            bool has = has_short_way && values[i - first] != NULL;
            if (has) {
                bytes_copy(to + i * size, values[i - first], size);
            } else {
                PAWL_TRY(gather_row(cursor, gathered, i, to + i * size, &has));
            }
            if ((gathered->flags & TERM_OPTIONAL) != 0) {
                cursor->columns[term].has.data[i] = has;
            }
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
