#include "plan.h"

#include "api.h"
#include "values.h"

#include <math.h>
#include <string.h>

static const struct {
    unsigned char operation;
    const char *symbol;
    double share; /* of the rows, as a guess */
} comparisons[] = {
    [PAWL_EQ] = {SQLITE_INDEX_CONSTRAINT_EQ, "=", 0.01},
    [PAWL_NE] = {SQLITE_INDEX_CONSTRAINT_NE, "!=", 0.9},
    [PAWL_LT] = {SQLITE_INDEX_CONSTRAINT_LT, "<", 0.3},
    [PAWL_LE] = {SQLITE_INDEX_CONSTRAINT_LE, "<=", 0.3},
    [PAWL_GT] = {SQLITE_INDEX_CONSTRAINT_GT, ">", 0.3},
    [PAWL_GE] = {SQLITE_INDEX_CONSTRAINT_GE, ">=", 0.3},
};

/* What a scan pays for a row that it filters out, where handing one to SQLite costs 1. */
#define SCANNED_ROW_COST 0.05

pawl_query sql_table_query(const SqlTable *table) {
    return table->is_archetype ? (pawl_query){.archetype = table->source}
                               : (pawl_query){.with = table->source};
}

void sql_plan_order(const SqlTable *table, const SqlPlan *plan, SqlOrder *room, pawl_query *query) {
    char *end = room->text;
    for (int i = 0; i < plan->order_count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? "," : ""),
                     table->columns[plan->order_columns[i]].field->name);
    }
    query->order_by = plan->order_count > 0 ? room->text : NULL;
    query->descending = plan->is_descending;
}

/* Whether SQLite orders the field's values as Pawl does. */
static bool has_same_order(const pawl_field *field) {
    return field != NULL && !field_is_enum(field) && (field->flags & PAWL_CASELESS) == 0 &&
           (field->type == PAWL_TEXT || field_is_scalar(field));
}

static pawl_status estimate_rows(SqlVirtualTable *virtual) {
    if (virtual->row_estimate > 0 || virtual->world->is_outdated) {
        return PAWL_OK;
    }
    const pawl_query query = sql_table_query(virtual->table);
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(virtual->world->db, &(pawl_txn_options){.read_only = true}, &txn));
    const pawl_status status = pawl_query_count(txn, &query, &virtual->row_estimate);
    (void)pawl_txn_rollback(txn);
    return status;
}

/* Translates one of SQLite's constraints. False if Pawl cannot help with it. */
static bool read_condition(const SqlTable *table, sqlite3_index_info *request, int number,
                           SqlCondition *condition) {
    const struct sqlite3_index_constraint *constraint = &request->aConstraint[number];
    size_t comparison = 0;
    while (comparison < PAWL_COUNT(comparisons) &&
           comparisons[comparison].operation != constraint->op) {
        comparison++;
    }
    if (!constraint->usable || comparison == PAWL_COUNT(comparisons)) {
        return false;
    }
    /* A negative column is the rowid, which is the id. */
    const int column = constraint->iColumn < 0 ? ID_COLUMN : constraint->iColumn;
    const pawl_field *field = table->columns[column].field;
    *condition = (SqlCondition){column, (pawl_comparison)comparison};
    if (column == ID_COLUMN) {
        return comparison == PAWL_EQ;
    }
    /* An IN is a search for each value, which only an index makes worth while. */
    const bool is_list = sqlite3_vtab_in(request, number, -1);
    if (table->columns[column].kind == COLUMN_TAG ||
        (is_list && !table->columns[column].leads_index)) {
        return false;
    }
    if (field != NULL && !sql_field_is_text(field)) {
        return field_is_scalar(field);
    }
    /* SQLite does not name the collation of a != reliably. */
    if (has_same_order(field) ? comparison == PAWL_NE : comparison != PAWL_EQ) {
        return false;
    }
    /* Texts that are equal under either of these collations have the same caseless key. */
    const char *collation = sqlite3_vtab_collation(request, number);
    return sqlite3_stricmp(collation, "BINARY") == 0 ||
           (sqlite3_stricmp(collation, "NOCASE") == 0 && !is_list && field != NULL &&
            (field->flags & PAWL_CASELESS) != 0);
}

static bool is_text_list(const SqlTable *table, sqlite3_index_info *request, int number,
                         SqlCondition condition) {
    const pawl_field *field = table->columns[condition.column].field;
    return field != NULL && sql_field_is_text(field) && sqlite3_vtab_in(request, number, -1);
}

static void add_condition(SqlPlan *plan, sqlite3_index_info *request, int number,
                          SqlCondition condition) {
    plan->conditions[plan->condition_count++] = condition;
    request->aConstraintUsage[number].argvIndex = plan->condition_count;
}

/* Returns the number of a constraint that gives the rows directly, as an id or a list of texts, and
 * sets `access`. Returns -1 if there is none. */
static int find_direct(const SqlTable *table, sqlite3_index_info *request, SqlAccess *access) {
    int list = -1;
    bool has_equality = false;
    for (int i = 0; i < request->nConstraint; i++) {
        SqlCondition condition;
        if (!read_condition(table, request, i, &condition)) {
            continue;
        }
        if (condition.column == ID_COLUMN) {
            *access = ACCESS_ID;
            return i;
        }
        if (is_text_list(table, request, i, condition)) {
            list = list < 0 ? i : list;
        } else {
            has_equality |=
                table->columns[condition.column].leads_index && condition.comparison == PAWL_EQ;
        }
    }
    *access = list >= 0 && !has_equality ? ACCESS_TEXT_LIST : ACCESS_QUERY;
    return list;
}

static void choose_conditions(const SqlTable *table, sqlite3_index_info *request, SqlPlan *plan) {
    const int direct = find_direct(table, request, &plan->access);
    bool has_list = false; /* a second IN would need a search for every combination */
    for (int i = 0; i < request->nConstraint && plan->condition_count < MAX_CONDITIONS; i++) {
        SqlCondition condition;
        if (!read_condition(table, request, i, &condition)) {
            continue;
        }
        const bool is_list = sqlite3_vtab_in(request, i, -1);
        if (plan->access != ACCESS_QUERY
                ? i == direct
                : !(is_list && has_list) && !is_text_list(table, request, i, condition)) {
            add_condition(plan, request, i, condition);
            has_list |= is_list;
        }
    }
    if (plan->access == ACCESS_TEXT_LIST) {
        (void)sqlite3_vtab_in(request, direct, 1);
    }
}

/* Asks Pawl which index it will use, so that EXPLAIN QUERY PLAN shows what will really run. */
static pawl_status find_index(const SqlVirtualTable *virtual, const SqlPlan *plan,
                              pawl_plan *chosen) {
    const SqlColumn *columns = virtual->table->columns;
    pawl_filter filters[MAX_CONDITIONS];
    pawl_query query = sql_table_query(virtual->table);
    query.filters = filters;
    SqlOrder order;
    sql_plan_order(virtual->table, plan, &order, &query);
    for (int i = 0; i < plan->condition_count; i++) {
        const pawl_field *field = columns[plan->conditions[i].column].field;
        if (field != NULL) {
            const pawl_scalar number =
                field->type == PAWL_LINK ? pawl_link((pawl_entity){0}) : pawl_int(0);
            filters[query.filter_count++] =
                (pawl_filter){field->name, plan->conditions[i].comparison,
                              field->type == PAWL_TEXT ? pawl_text("") : number};
        }
    }
    *chosen = (pawl_plan){0};
    /* An outdated table fails as soon as it is opened, with a better message. */
    return virtual->world->is_outdated ? PAWL_OK
                                       : pawl_query_plan(virtual->world->db, &query, chosen);
}

/* The position of a column's field in the index that pawl_plan names, or -1. */
static int position_in_index(const SqlColumn *column, const char *index) {
    if (column->field == NULL || index == NULL) {
        return -1;
    }
    const size_t prefix = strcspn(index, ".") + 1;
    return strncmp(column->field->name, index, prefix) == 0
               ? list_find_name(index + prefix, column->field->name + prefix)
               : -1;
}

bool sql_plan_compares(const SqlPlan *plan, int column) {
    for (int i = 0; i < plan->condition_count; i++) {
        if (plan->conditions[i].column == column) {
            return true;
        }
    }
    return false;
}

/* Copies the statement's order to the plan. False unless a query could give exactly that order,
 * which has its ties by id. */
static bool read_order(const SqlTable *table, const sqlite3_index_info *request, SqlPlan *plan) {
    const struct sqlite3_index_orderby *terms = request->aOrderBy;
    const int count = request->nOrderBy -
                      (request->nOrderBy > 0 && terms[request->nOrderBy - 1].iColumn <= ID_COLUMN);
    if (count < 1 || count > PAWL_MAX_ORDER_FIELDS ||
        terms[request->nOrderBy - 1].desc != terms[0].desc) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        const SqlColumn *column =
            &table->columns[terms[i].iColumn < 0 ? ID_COLUMN : terms[i].iColumn];
        if (!has_same_order(column->field) || terms[i].desc != terms[0].desc ||
            column->part != table->columns[terms[0].iColumn].part) {
            return false;
        }
        /* Numbers of 2^63 or more can differ but round to the same real, and the next key must then
         * decide. */
        if (sql_field_can_be_wide(column->field) && i + 1 < request->nOrderBy) {
            return false;
        }
        /* SQL puts a NaN first, as NULL. A scan can list those of one field apart, and a condition
         * drops them. */
        if (field_is_real(column->field) && count > 1 &&
            !sql_plan_compares(plan, terms[i].iColumn)) {
            return false;
        }
        plan->order_columns[i] = terms[i].iColumn;
    }
    plan->order_count = count;
    plan->is_descending = terms[0].desc;
    return true;
}

/* An index gives its order, unless it leaves out no rows where the index in `chosen` would. */
static pawl_status choose_order(const SqlVirtualTable *virtual, sqlite3_index_info *request,
                                SqlPlan *plan, pawl_plan *chosen) {
    for (int i = 0; i < request->nConstraint; i++) {
        if (request->aConstraintUsage[i].argvIndex != 0 && sqlite3_vtab_in(request, i, -1)) {
            return PAWL_OK; /* each value of an IN has a search of its own */
        }
    }
    SqlPlan ordered = *plan;
    if (plan->access != ACCESS_QUERY || !read_order(virtual->table, request, &ordered)) {
        return PAWL_OK;
    }
    pawl_plan with_order;
    PAWL_TRY(find_index(virtual, &ordered, &with_order));
    bool narrows = false;
    for (int i = 0; i < plan->condition_count; i++) {
        const SqlCondition condition = plan->conditions[i];
        narrows |=
            condition.comparison != PAWL_NE &&
            position_in_index(&virtual->table->columns[condition.column], with_order.index) == 0;
    }
    if (with_order.index != NULL && !with_order.sorts && (narrows || chosen->index == NULL)) {
        *plan = ordered;
        *chosen = with_order;
        request->orderByConsumed = 1;
    }
    return PAWL_OK;
}

static void estimate_cost(const SqlVirtualTable *virtual, const SqlPlan *plan, const char *index,
                          sqlite3_index_info *request) {
    /* The rows are counted only once and the table may have grown since, so the estimate has a
     * margin. */
    const double total = (double)virtual->row_estimate + 100;
    double rows = total;
    double sought = total;
    for (int i = 0; i < plan->condition_count; i++) {
        const SqlCondition condition = plan->conditions[i];
        const pawl_field *field = virtual->table->columns[condition.column].field;
        const bool is_sought =
            position_in_index(&virtual->table->columns[condition.column], index) >= 0;
        double share = field != NULL ? comparisons[condition.comparison].share : 0.5;
        if (is_sought && condition.comparison == PAWL_EQ && strchr(index, ',') == NULL) {
            share = (field->flags & PAWL_UNIQUE) != 0 ? 1 / total : fmin(share, 10 / total);
        }
        rows *= share;
        sought *= is_sought ? share : 1;
    }
    const double search = index != NULL ? 2 + sought / 2 : 2 + total * SCANNED_ROW_COST;
    request->estimatedRows = plan->access == ACCESS_ID ? 1 : (sqlite3_int64)ceil(rows);
    request->estimatedCost = plan->access == ACCESS_ID ? 1 : search + rows;
}

static char *describe(const SqlTable *table, const SqlPlan *plan, const char *index) {
    if (plan->access == ACCESS_ID) {
        return sqlite3_mprintf("id lookup");
    }
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, index != NULL ? "index %s" : "column scan", index);
    for (int i = 0; i < plan->condition_count; i++) {
        const SqlCondition condition = plan->conditions[i];
        sqlite3_str_appendf(
            text, " %s %s %s ?", i == 0 ? "where" : "and", table->columns[condition.column].name,
            plan->access == ACCESS_TEXT_LIST ? "in" : comparisons[condition.comparison].symbol);
    }
    if (plan->order_count > 0) {
        sqlite3_str_appendall(text, plan->is_descending ? ", descending" : ", ascending");
    }
    return sqlite3_str_finish(text);
}

static pawl_status remember(SqlVirtualTable *virtual, const SqlPlan *plan, int *number) {
    size_t at = 0;
    while (at < virtual->plan_count && memcmp(&virtual->plans[at], plan, sizeof *plan) != 0) {
        at++;
    }
    if (at == virtual->plan_count) {
        PAWL_TRY(SQL_RESERVE(virtual->plans, virtual->plan_capacity, at + 1));
        virtual->plans[virtual->plan_count++] = *plan;
    }
    *number = (int)at;
    return PAWL_OK;
}

static pawl_status choose(SqlVirtualTable *virtual, sqlite3_index_info *request) {
    SqlPlan plan = {0};
    pawl_plan chosen;
    choose_conditions(virtual->table, request, &plan);
    PAWL_TRY(estimate_rows(virtual));
    PAWL_TRY(find_index(virtual, &plan, &chosen));
    PAWL_TRY(choose_order(virtual, request, &plan, &chosen));
    const char *index = chosen.index;
    PAWL_TRY(remember(virtual, &plan, &request->idxNum));
    estimate_cost(virtual, &plan, index, request);
    request->idxStr = describe(virtual->table, &plan, index);
    request->needToFreeIdxStr = 1;
    return request->idxStr != NULL ? PAWL_OK : SQL_FAIL_MEMORY();
}

int sql_plan_choose(sqlite3_vtab *base, sqlite3_index_info *request) {
    return sql_result_code(base, choose((SqlVirtualTable *)base, request));
}
