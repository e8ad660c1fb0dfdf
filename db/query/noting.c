#include "db/query/noting.h"

#include "db/query/area.h"

enum { MAX_READ_TERMS = MAX_QUERY_TERMS + PAWL_MAX_FILTERS + PAWL_MAX_ORDER_FIELDS };

/* The query of a query system is its turn's own rows, and is never noted. */
void noting_begin(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    const bool is_callers = cursor->query == &cursor->compiled;
    cursor->is_noted_whole = cursor->reads_live = false;
    for (uint32_t i = 0; is_callers && i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        const uint32_t uses = term->flags & cursor_value_uses(cursor);
        if (txn->role <= TXN_SIDE) {
            cursor->reads_live |=
                uses != 0 && is_single(term->component) && is_stored(term->component);
        } else if (txn->role == TXN_SYSTEM && term->component->storage == PAWL_COMMIT_ONLY &&
                   (uses & ~(uint32_t)TERM_LOCATES) != 0) {
            cursor->reads_live = txn->reads.is_kept = true;
        }
    }
    cursor->lacks_note = is_callers && txn->reads.is_kept;
}

/* Whether a Commit-only column must agree with what else the transaction has read. An area follows
 * SingleVersion positions wherever they go, so the realm that goes with one need not. */
static bool must_admit(const pawl_cursor *cursor, const query_term *term, const db_table *table) {
    const schema_archetype *archetype = table->archetype;
    const uint32_t uses = term->flags & cursor_value_uses(cursor);
    if (uses != TERM_LOCATES) {
        return uses != 0;
    }
    return archetype->space.axis_count > 0 &&
           archetype->columns[archetype->space.position_column].component->storage ==
               PAWL_COMMIT_ONLY;
}

OUT_OF_LINE pawl_status noting_admit_live(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    const db_query *query = cursor->query;
    const db_storage *storage = &txn->world->storage;
    reads_note_live(txn);
    for (uint32_t k = 0; txn->reads.is_kept && txn->reads.has_read_later && k < query->term_count;
         k++) {
        const query_term *term = &query->terms[k];
        if (term->component->storage != PAWL_COMMIT_ONLY) {
            continue;
        }
        FOR_EACH_TAKEN (i, cursor->query) {
            const db_table *table =
                &storage->tables[term->component->is_attachable ? term->component->table : i];
            const uint32_t column = table->column_of[term->component->number];
            if (column != NO_COLUMN && must_admit(cursor, term, table)) {
                PAWL_TRY(reads_admit_table(txn, table, column));
            }
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status noting_add_dropped(pawl_cursor *cursor, const row_ref *ref) {
    pawl_txn *txn = cursor->txn;
    const db_query *query = cursor->query;
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        row_ref room;
        const row_ref *holder = row_holder(txn, ref, term->component, &room);
        const uint32_t column = holder != NULL ? row_column(holder, term->component) : NO_COLUMN;
        if ((term->flags & cursor_value_uses(cursor) & ~(uint32_t)TERM_COLUMN) != 0 &&
            txn_validates_reads(txn, term->component) && holder != NULL &&
            row_staged_value(holder, column) == NULL) {
            const uint8_t *value = NULL;
            PAWL_TRY(row_value(txn, holder, column, &value));
            reads_note_value(txn, holder, column, value);
        }
    }
    return PAWL_OK;
}

static void add_field(const pawl_txn *txn, const schema_component *component,
                      const schema_field *field, read_term *terms, uint32_t *count) {
    if (reads_depend_on(txn, component)) {
        terms[(*count)++] = (read_term){component, field->offset, field->size};
    }
}

/* Lists what the query looks at in a row. A search of a range leaves out the SingleVersion columns
 * that it only hands out, because their values are noted one by one. */
static read_terms list_terms(const pawl_cursor *cursor, bool is_range, read_term *terms) {
    const pawl_txn *txn = cursor->txn;
    const db_query *query = cursor->query;
    uint32_t count = 0;
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        const schema_component *component = term->component;
        const uint32_t whole_uses =
            TERM_LOCATES | (is_range && !is_checked(component) ? 0 : TERM_COLUMN);
        const bool is_read = (term->flags & cursor_value_uses(cursor) & whole_uses) != 0 &&
                             reads_depend_on(txn, component);
        terms[count++] = (read_term){component, 0, is_read ? component->size : 0};
    }
    for (uint32_t i = 0; i < query->filter_count; i++) {
        add_field(txn, query->filters[i].component, query->filters[i].field, terms, &count);
    }
    for (uint32_t i = 0; query->sorts && i < query->order_count; i++) {
        add_field(txn, query->orders[i].component, query->orders[i].field, terms, &count);
    }
    return (read_terms){terms, count, query->archetype};
}

OUT_OF_LINE pawl_status noting_add_scan(pawl_cursor *cursor) {
    if (!cursor->lacks_note) {
        return PAWL_OK;
    }
    const db_storage *storage = &cursor->txn->world->storage;
    read_term room[MAX_READ_TERMS];
    const read_terms terms = list_terms(cursor, false, room);
    cursor->lacks_note = false;
    cursor->is_noted_whole = true;
    FOR_EACH_TAKEN (i, cursor->query) {
        PAWL_TRY(reads_note_scan(cursor->txn, &storage->tables[i], &terms));
    }
    return PAWL_OK;
}

/* A range whose keys may change without a conflict cannot be searched again, so it counts as a
 * scan. */
pawl_status noting_seek(pawl_cursor *cursor, uint64_t limit) {
    pawl_txn *txn = cursor->txn;
    index_seek *seek = &cursor->seek;
    read_term room[MAX_READ_TERMS];
    read_terms terms;
    if (cursor->lacks_note && reads_depend_on(txn, seek->index->component)) {
        terms = list_terms(cursor, true, room);
        seek->noted = &terms;
    } else {
        PAWL_TRY(noting_add_scan(cursor));
    }
    const pawl_status status = seek_collect(txn, seek, limit, &cursor->list);
    seek->noted = NULL;
    return status;
}

pawl_status noting_add_area(pawl_cursor *cursor, double reach) {
    pawl_txn *txn = cursor->txn;
    const db_world *world = txn->world;
    const db_query *query = cursor->query;
    const realm_entry *realm = cursor->lacks_note && world->realms != NULL
                                   ? realm_find(world->realms, query->area.realm)
                                   : NULL;
    if (realm == NULL) {
        return PAWL_OK;
    }
    read_term room[MAX_READ_TERMS];
    const read_terms terms = list_terms(cursor, true, room);
    searched_cells cells = {.realm = query->area.realm, .shape = realm->shape};
    FOR_EACH_TAKEN (number, query) {
        const db_table *table = &world->storage.tables[number];
        const space_layout *layout = &table->archetype->space;

        if (!reads_depend_on(txn, table->archetype->columns[layout->position_column].component)) {
            PAWL_TRY(reads_note_scan(txn, table, &terms));
        } else if (area_cells(&query->area, &realm->shape, reach, layout->axis_count, &cells.box)) {
            PAWL_TRY(reads_note_cells(txn, table, &cells, &terms));
        }
    }
    return PAWL_OK;
}
