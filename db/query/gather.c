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

/* These two give the values of `count` rows that the short way finds, and null for the others.
 * Entities that follow each other often got the component in that order, so the next rows of the
 * side table are tried before the map. */
static void find_attached(pawl_txn *txn, const db_table *side, const pawl_entity *entities,
                          uint32_t count, const uint8_t **values) {
    for (uint32_t i = 0; i < count;) {
        uint32_t row = 0;
        const db_page *page = side_plain_page(txn, side, entities[i], &row);
        const uint8_t *value = values[i++] = page != NULL ? resident_value(txn, page, row) : NULL;
        __builtin_prefetch(value);
        if (page == NULL || txn->writes.count > 0 || page_has_versions(&page->block->identity) ||
            page_has_versions(page) || txn->sees_drafts) {
            continue;
        }
        const uint8_t *bytes = page_bytes_at(page, txn->snapshot);
        const pawl_entity *ids = block_ids(page->block);
        uint64_t enabled = page_enabled_word(page, row / CLUSTER_ROWS) >> row % CLUSTER_ROWS;
        while (((enabled >>= 1) & 1) != 0 && i < count && ids[++row].id == entities[i].id) {
            values[i++] = bytes + (size_t)row * page->size;
        }
    }
}

static void find_listed(pawl_txn *txn, uint32_t column, const row_ref *refs, uint32_t count,
                        const uint8_t **values) {
    const bool has_staged = txn->writes.count > 0;
    for (uint32_t i = 0; i < count; i++) {
        const row_ref *ref = &refs[i];
        values[i] = NULL;
        if (LIKELY(!has_staged) ||
            (ref->staged == NULL && write_set_find(&txn->writes, ref->entity) == NULL)) {
            (void)unstaged_value(txn, ref->block, column, ref->row, &values[i]);
            __builtin_prefetch(values[i]);
        }
    }
}

/* Copies the values that were found, and returns whether those were all. */
SPECIALISED bool copy_found(uint8_t *to, const uint8_t *const *values, uint32_t count,
                            size_t size) {
    bool is_whole = true;
    for (uint32_t i = 0; i < count; i++) {
        if (LIKELY(values[i] != NULL)) {
            bytes_copy(to + i * size, values[i], size);
        } else {
            is_whole = false;
        }
    }
    return is_whole;
}

/* Copies up to BATCH_ROWS values from row `first` on by the short way, where there is one. Returns
 * whether it found all, and leaves a null in `values` for each that it did not. */
static bool gather_quickly(pawl_cursor *cursor, const query_term *term, uint32_t first,
                           uint32_t count, const uint8_t **values, uint8_t *to) {
    const schema_component *component = term->component;
    /* A value in a paged table is valid only until the next is looked up. */
    if (cursor->table->is_paged ||
        (!component->is_attachable &&
         (cursor->listed == NULL || (term->flags & TERM_OPTIONAL) != 0))) {
        memset((void *)values, 0, count * sizeof *values);
        return false;
    }
    if (component->is_attachable) {
        pawl_entity entities[BATCH_ROWS];
        for (uint32_t i = 0; i < count; i++) {
            entities[i] = run_entity(cursor, first + i);
        }
        find_attached(cursor->txn, side_table(&cursor->txn->world->storage, component), entities,
                      count, values);
    } else {
        find_listed(cursor->txn, cursor->table->column_of[component->number],
                    cursor->listed + first, count, values);
    }
    switch (component->size) {
    case 8:
        return copy_found(to, values, count, 8);
    case 12:
        return copy_found(to, values, count, 12);
    case 16:
        return copy_found(to, values, count, 16);
    default:
        return copy_found(to, values, count, component->size);
    }
}

HOT_PATH OUT_OF_LINE pawl_status column_gather(pawl_cursor *cursor, uint32_t term, uint8_t *to) {
    const query_term *gathered = &cursor->query->terms[term];
    const size_t size = gathered->component->size;
    const bool is_optional = (gathered->flags & TERM_OPTIONAL) != 0;
    for (uint32_t first = 0; first < cursor->count; first += BATCH_ROWS) {
        const uint8_t *values[BATCH_ROWS];
        const uint32_t count = (uint32_t)min_u64(BATCH_ROWS, cursor->count - first);
        const bool is_whole =
            gather_quickly(cursor, gathered, first, count, values, to + first * size);
        for (uint32_t i = first; (!is_whole || is_optional) && i < first + count; i++) {
            bool has = values[i - first] != NULL;
            if (!has) {
                PAWL_TRY(gather_row(cursor, gathered, i, to + i * size, &has));
            }
            if (is_optional) {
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
