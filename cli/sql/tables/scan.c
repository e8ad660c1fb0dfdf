/* Rows come from a Pawl query, from a list of ids, or from both: in an index's order, the rows that
 * read as NULL are listed apart, because SQL puts them first and the index has them last (NaN) or
 * not at all (disabled). */
#include "scan.h"

#include "api.h"
#include "filters.h"
#include "plan.h"
#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Scan {
    sqlite3_vtab_cursor base;
    SqlWorld *world;
    struct Scan *next; /* in the world's list */
    const SqlTable *table;
    pawl_txn *txn; /* null after a detach, until the next use */
    bool is_lost;  /* a detach has failed */

    pawl_entity *listed;
    size_t listed_count, listed_capacity, listed_taken;
    bool is_descending; /* the list then comes after the query, and from its end */

    pawl_cursor *cursor;
    pawl_run *run;
    uint32_t run_taken;
    uint64_t queried_parts; /* enabled in every row of the query, whose runs have their columns */
    const uint8_t *columns[PAWL_MAX_ARCHETYPE_COMPONENTS];

    pawl_entity entity; /* null at the end */
    const char *archetype;
    bool is_in_run;
    uint64_t peeked_parts;
    uint64_t enabled_parts; /* among the parts read by id */
    SqlContents contents;   /* room for those of one field */
    uint8_t copies[];       /* the values of the parts read by id */
} Scan;

static uint64_t bit_of(size_t part) {
    return UINT64_C(1) << part;
}

int sql_scan_open(sqlite3_vtab *table, sqlite3_vtab_cursor **opened) {
    const SqlVirtualTable *virtual = (const SqlVirtualTable *)table;
    Scan *scan = sqlite3_malloc64(sizeof *scan + virtual->table->row_bytes);
    if (scan == NULL) {
        return SQLITE_NOMEM;
    }
    const pawl_status status = sql_world_enter(virtual->world, virtual->table);
    if (status != PAWL_OK) {
        sqlite3_free(scan);
        return sql_result_code(table, status);
    }
    *scan = (Scan){.world = virtual->world, .next = virtual->world->scans, .table = virtual->table};
    scan->world->scans = scan;
    *opened = &scan->base;
    return SQLITE_OK;
}

static pawl_status end_query(Scan *scan) {
    pawl_cursor *cursor = scan->cursor;
    scan->cursor = NULL;
    scan->run = NULL;
    return pawl_cursor_close(cursor);
}

int sql_scan_close(sqlite3_vtab_cursor *base) {
    Scan *scan = (Scan *)base;
    (void)end_query(scan);
    Scan **link = &scan->world->scans;
    while (*link != scan) {
        link = &(*link)->next;
    }
    *link = scan->next;
    sql_world_leave(scan->world);
    sqlite3_free(scan->listed);
    sqlite3_free(scan->contents.bytes);
    sqlite3_free(scan);
    return SQLITE_OK;
}

/* Gives a cursor that was detached the transaction that is open now. */
static pawl_status resume(Scan *scan) {
    if (scan->is_lost) {
        return pawl_fail(PAWL_ABORTED, "the query could not go on after a commit or a rollback");
    }
    return scan->txn == NULL ? sql_world_txn(scan->world, &scan->txn) : PAWL_OK;
}

/* An entity that is gone by now reads as if its components were disabled. */
static pawl_status peek(Scan *scan, size_t part) {
    const SqlPart *described = &scan->table->parts[part];
    bool is_enabled = false;
    PAWL_TRY(resume(scan));
    const pawl_status status = sql_component_peek(scan->txn, scan->entity, described->component,
                                                  scan->copies + described->offset, &is_enabled);
    PAWL_TRY(status == PAWL_NOT_FOUND ? PAWL_OK : status);
    scan->peeked_parts |= bit_of(part);
    scan->enabled_parts = (scan->enabled_parts & ~bit_of(part)) | (is_enabled ? bit_of(part) : 0);
    return PAWL_OK;
}

/* Moves to the next listed id, and sets `is_row` if it is a row of this table. An id from a
 * statement may be any number. */
static pawl_status take_listed(Scan *scan, bool *is_row) {
    const size_t taken = scan->listed_taken++;
    scan->entity = scan->listed[scan->is_descending ? scan->listed_count - 1 - taken : taken];
    scan->is_in_run = false;
    PAWL_TRY(pawl_txn_archetype(scan->txn, scan->entity, &scan->archetype));
    if (scan->archetype == NULL) {
        return PAWL_OK;
    }
    if (scan->table->is_archetype) {
        *is_row = strcmp(scan->archetype, scan->table->source) == 0;
    } else if (sql_catalog_has_part(&scan->world->catalog, scan->archetype,
                                    scan->table->parts[0].component)) {
        PAWL_TRY(peek(scan, 0));
        *is_row = scan->enabled_parts != 0;
    }
    return PAWL_OK;
}

static pawl_status take_queried(Scan *scan, bool *is_row) {
    if (scan->run == NULL || scan->run_taken >= scan->run->count) {
        scan->run = pawl_cursor_next(scan->cursor);
        scan->run_taken = 0;
        memset((void *)scan->columns, 0, scan->table->part_count * sizeof *scan->columns);
        if (scan->run == NULL) {
            return end_query(scan);
        }
    }
    scan->entity = scan->run->entities[scan->run_taken++];
    scan->archetype = scan->run->archetype;
    scan->is_in_run = true;
    if (scan->world->has_destroyed) { /* perhaps since the run was handed out */
        PAWL_TRY(pawl_txn_archetype(scan->txn, scan->entity, &scan->archetype));
    }
    *is_row = scan->archetype != NULL;
    return PAWL_OK;
}

static pawl_status advance(Scan *scan) {
    PAWL_TRY(resume(scan));
    for (;;) {
        const bool has_listed = scan->listed_taken < scan->listed_count;
        if (!has_listed && scan->cursor == NULL) {
            scan->entity.id = 0;
            return PAWL_OK;
        }
        bool is_row = false;
        scan->peeked_parts = scan->enabled_parts = 0;
        PAWL_TRY(scan->cursor == NULL || (has_listed && !scan->is_descending)
                     ? take_listed(scan, &is_row)
                     : take_queried(scan, &is_row));
        if (is_row && !sql_world_hides(scan->world, scan->archetype, scan->entity)) {
            return PAWL_OK;
        }
    }
}

static pawl_status list_entities(Scan *scan, const pawl_entity *entities, size_t count) {
    PAWL_TRY(SQL_RESERVE(scan->listed, scan->listed_capacity, scan->listed_count + count));
    memcpy(scan->listed + scan->listed_count, entities, count * sizeof *entities);
    scan->listed_count += count;
    return PAWL_OK;
}

/* Moves the rest of the query's rows to the list, in the order that keeps their turns. */
static pawl_status list_rest(Scan *scan) {
    const size_t first = scan->listed_count;
    const pawl_run *run = scan->run;
    if (run != NULL && scan->run_taken < run->count) {
        PAWL_TRY(
            list_entities(scan, run->entities + scan->run_taken, run->count - scan->run_taken));
    }
    while ((run = pawl_cursor_next(scan->cursor)) != NULL) {
        PAWL_TRY(list_entities(scan, run->entities, run->count));
    }
    for (size_t low = first, end = scan->listed_count; scan->is_descending && low + 1 < end;
         low++, end--) {
        const pawl_entity swapped = scan->listed[low];
        scan->listed[low] = scan->listed[end - 1];
        scan->listed[end - 1] = swapped;
    }
    return PAWL_OK;
}

void sql_scan_detach_all(const SqlWorld *world) {
    for (Scan *scan = world->scans; world->writing != NULL && scan != NULL; scan = scan->next) {
        if (scan->cursor != NULL) {
            scan->is_lost |= list_rest(scan) != PAWL_OK;
            scan->is_lost |= end_query(scan) != PAWL_OK;
        }
        scan->txn = NULL;
        scan->is_in_run = false;
        scan->peeked_parts = scan->enabled_parts = 0;
    }
}

static pawl_status list_matches(Scan *scan, const pawl_query *query) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(scan->txn, query, &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run; status == PAWL_OK && (run = pawl_cursor_next(cursor)) != NULL;) {
        status = list_entities(scan, run->entities, run->count);
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    return status;
}

/* Sorts the list and drops repeats, which arise when two texts are truncated to the same key. */
static void sort_list(Scan *scan) {
    if (scan->listed_count < 2) {
        return;
    }
    qsort(scan->listed, scan->listed_count, sizeof *scan->listed, sql_compare_entities);
    size_t kept = 1;
    for (size_t i = 1; i < scan->listed_count; i++) {
        if (scan->listed[i].id != scan->listed[kept - 1].id) {
            scan->listed[kept++] = scan->listed[i];
        }
    }
    scan->listed_count = kept;
}

static pawl_status open_query(Scan *scan, const pawl_query *query) {
    char reads[PAWL_MAX_ARCHETYPE_COMPONENTS * PAWL_NAME_SIZE + 1];
    char *end = reads;
    for (size_t i = 0; i < scan->table->part_count; i++) {
        if ((scan->queried_parts & bit_of(i)) != 0 &&
            !component_is_tag(scan->table->parts[i].component)) {
            end = stpcpy(end, scan->table->parts[i].component->name);
            *end++ = ',';
        }
    }
    *end = '\0';
    pawl_query reading = *query;
    reading.reads = reads;
    return pawl_cursor_open(scan->txn, &reading, &scan->cursor);
}

static pawl_status start_text_list(Scan *scan, const pawl_field *field, sqlite3_value *list) {
    sqlite3_value *value = NULL;
    int code = sqlite3_vtab_in_first(list, &value);
    for (; code == SQLITE_OK && value != NULL; code = sqlite3_vtab_in_next(list, &value)) {
        pawl_filter filter;
        const SqlMatch match = sql_filter_make(field, PAWL_EQ, value, &filter);
        if (match == MATCH_UNKNOWN) {
            const pawl_query all = sql_table_query(scan->table);
            scan->listed_count = 0;
            return open_query(scan, &all);
        }
        pawl_query query = sql_table_query(scan->table);
        query.filters = &filter;
        query.filter_count = 1;
        PAWL_TRY(match == MATCH_FILTERED ? list_matches(scan, &query) : PAWL_OK);
    }
    sort_list(scan);
    return code == SQLITE_OK || code == SQLITE_DONE
               ? PAWL_OK
               : pawl_fail(PAWL_ABORTED, "%s", sqlite3_errstr(code));
}

/* Lists the rows whose first ordering column reads as NULL, and keeps them out of the query. No
 * NULL passes a condition, so the list is needed only if that column has none. */
static pawl_status list_nulls(Scan *scan, const SqlPlan *plan, pawl_query *query,
                              pawl_filter *filters) {
    const SqlColumn *column = &scan->table->columns[plan->order_columns[0]];
    if ((scan->queried_parts & bit_of(column->part)) == 0) {
        pawl_query lacking = *query;
        lacking.without = scan->table->parts[column->part].component->name;
        PAWL_TRY(list_matches(scan, &lacking));
    }
    if (field_is_real(column->field)) {
        pawl_filter *added = &filters[query->filter_count++];
        *added = (pawl_filter){column->field->name, PAWL_EQ, pawl_float(NAN)};
        PAWL_TRY(sql_plan_compares(plan, plan->order_columns[0]) ? PAWL_OK
                                                                 : list_matches(scan, query));
        *added = (pawl_filter){column->field->name, PAWL_LE, pawl_float(INFINITY)};
    }
    sort_list(scan);
    scan->queried_parts |= bit_of(column->part);
    return PAWL_OK;
}

static SqlMatch choose_archetype(const Scan *scan, sqlite3_value *value, pawl_query *query) {
    const char *name =
        sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    if (name == NULL) {
        return MATCH_UNKNOWN;
    }
    query->archetype = name;
    return sql_catalog_has_part(&scan->world->catalog, name, scan->table->parts[0].component)
               ? MATCH_FILTERED
               : MATCH_NONE;
}

static pawl_status start_query(Scan *scan, const SqlPlan *plan, sqlite3_value **arguments) {
    pawl_filter filters[PAWL_MAX_FILTERS];
    pawl_query query = sql_table_query(scan->table);
    query.filters = filters;
    for (int i = 0; i < plan->condition_count; i++) {
        const SqlColumn *column = &scan->table->columns[plan->conditions[i].column];
        const SqlMatch match = column->field == NULL
                                   ? choose_archetype(scan, arguments[i], &query)
                                   : sql_filter_make(column->field, plan->conditions[i].comparison,
                                                     arguments[i], &filters[query.filter_count]);
        if (match == MATCH_NONE) {
            return PAWL_OK;
        }
        query.filter_count += column->field != NULL && match == MATCH_FILTERED;
        scan->queried_parts |= bit_of(column->part);
    }
    PAWL_TRY(plan->order_count > 0 ? list_nulls(scan, plan, &query, filters) : PAWL_OK);
    SqlOrder order;
    sql_plan_order(scan->table, plan, &order, &query);
    return open_query(scan, &query);
}

static pawl_status start(Scan *scan, const SqlPlan *plan, sqlite3_value **arguments) {
    PAWL_TRY(end_query(scan));
    PAWL_TRY(sql_world_txn(scan->world, &scan->txn));
    scan->is_lost = false;
    scan->listed_count = scan->listed_taken = 0;
    scan->is_descending = plan->is_descending;
    scan->queried_parts = scan->table->is_archetype ? 0 : bit_of(0);
    if (plan->access == ACCESS_ID) {
        const pawl_entity entity = sql_value_entity(arguments[0]);
        PAWL_TRY(entity.id != 0 ? list_entities(scan, &entity, 1) : PAWL_OK);
    } else if (plan->access == ACCESS_TEXT_LIST) {
        const pawl_field *field = scan->table->columns[plan->conditions[0].column].field;
        PAWL_TRY(start_text_list(scan, field, arguments[0]));
    } else {
        PAWL_TRY(start_query(scan, plan, arguments));
    }
    return advance(scan);
}

int sql_scan_start(sqlite3_vtab_cursor *base, int plan_number, const char *description, int count,
                   sqlite3_value **arguments) {
    (void)description;
    (void)count;
    const SqlVirtualTable *virtual = (const SqlVirtualTable *)base->pVtab;
    return sql_result_code(base->pVtab,
                           start((Scan *)base, &virtual->plans[plan_number], arguments));
}

int sql_scan_next(sqlite3_vtab_cursor *base) {
    const pawl_status status = advance((Scan *)base);
    return status == PAWL_OK ? SQLITE_OK : sql_result_code(base->pVtab, status);
}

int sql_scan_is_over(sqlite3_vtab_cursor *base) {
    return ((const Scan *)base)->entity.id == 0;
}

int sql_scan_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    *rowid = (sqlite3_int64)((const Scan *)base)->entity.id;
    return SQLITE_OK;
}

/* `*value` stays null for a disabled component. */
static pawl_status find_value(Scan *scan, size_t part, const uint8_t **value) {
    const SqlPart *described = &scan->table->parts[part];
    if (scan->is_in_run && (scan->queried_parts & bit_of(part)) != 0) {
        if (scan->columns[part] == NULL) {
            scan->columns[part] =
                pawl_run_column(scan->run, described->component->name, described->component->size);
        }
        if (scan->columns[part] == NULL) {
            return end_query(scan);
        }
        *value = scan->columns[part] + (size_t)(scan->run_taken - 1) * described->component->size;
        return PAWL_OK;
    }
    PAWL_TRY((scan->peeked_parts & bit_of(part)) == 0 ? peek(scan, part) : PAWL_OK);
    *value = (scan->enabled_parts & bit_of(part)) != 0 ? scan->copies + described->offset : NULL;
    return PAWL_OK;
}

/* The component is read again, since a write may have changed the contents' size by now. */
static pawl_status give_contents(Scan *scan, const SqlColumn *column, sqlite3_context *context) {
    PAWL_TRY(peek(scan, column->part));
    if ((scan->enabled_parts & bit_of(column->part)) != 0) {
        PAWL_TRY(sql_contents_peek(&scan->contents, scan->txn, scan->entity, column->field,
                                   scan->copies + scan->table->parts[column->part].offset));
        sql_field_result(context, column->field, scan->contents.bytes, scan->contents.size);
    }
    return PAWL_OK;
}

static inline pawl_status give_column(Scan *scan, const SqlColumn *column,
                                      sqlite3_context *context) {
    const pawl_field *field = column->field;
    if (field != NULL && field_is_unbounded(field)) {
        return give_contents(scan, column, context);
    }
    const uint8_t *value = NULL;
    PAWL_TRY(find_value(scan, column->part, &value));
    if (field == NULL) {
        sqlite3_result_int(context, value != NULL); /* a tag */
    } else if (value != NULL) {
        sql_field_result(context, field, value + field->offset, field->size);
    }
    return PAWL_OK;
}

int sql_scan_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int number) {
    Scan *scan = (Scan *)base;
    const SqlColumn *column = &scan->table->columns[number];
    if (number == ID_COLUMN) {
        sqlite3_result_int64(context, (sqlite3_int64)scan->entity.id);
        return SQLITE_OK;
    }
    if (column->kind == COLUMN_OWN) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
        sqlite3_result_text(context, scan->archetype, -1, SQLITE_TRANSIENT);
        return SQLITE_OK;
    }
    const pawl_status status = give_column(scan, column, context);
    return status == PAWL_OK ? SQLITE_OK : sql_result_code(base->pVtab, status);
}
