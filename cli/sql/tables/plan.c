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
    const SqlField *field = table->columns[column].field;
    *condition = (SqlCondition){column, (pawl_comparison)comparison};
    if (column == ID_COLUMN) {
        return comparison == PAWL_EQ;
    }
    /* An IN is a search for each value, which only an index makes worth while. */
    if (sqlite3_vtab_in(request, number, -1) && (field == NULL || field->flags == 0)) {
        return false;
    }
    if (field != NULL && field->type != PAWL_TEXT) {
        return sql_field_is_number(field);
    }
    /* SQLite does not name the collation of a != reliably. */
    return (field != NULL ? comparison != PAWL_NE : comparison == PAWL_EQ) &&
           sqlite3_stricmp(sqlite3_vtab_collation(request, number), "BINARY") == 0;
}

static bool is_text_list(const SqlTable *table, sqlite3_index_info *request, int number,
                         SqlCondition condition) {
    const SqlField *field = table->columns[condition.column].field;
    return field != NULL && field->type == PAWL_TEXT && sqlite3_vtab_in(request, number, -1);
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
        const SqlField *field = table->columns[condition.column].field;
        if (condition.column == ID_COLUMN) {
            *access = ACCESS_ID;
            return i;
        }
        if (is_text_list(table, request, i, condition)) {
            list = list < 0 ? i : list;
        } else {
            has_equality |= field != NULL && field->flags != 0 && condition.comparison == PAWL_EQ;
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

/* An index gives its field's order, with ties by id, unless another index narrows the rows. */
static void choose_order(const SqlTable *table, sqlite3_index_info *request, SqlPlan *plan) {
    const struct sqlite3_index_orderby *terms = request->aOrderBy;
    if (plan->access != ACCESS_QUERY || request->nOrderBy < 1 || request->nOrderBy > 2 ||
        terms[0].iColumn <= ID_COLUMN) {
        return;
    }
    const SqlField *field = table->columns[terms[0].iColumn].field;
    if (field == NULL || field->flags == 0) {
        return;
    }
    /* With the id as a second key, the index's order is not SQLite's if numbers of 2^63 or more
     * differ but round to the same real. */
    if (request->nOrderBy == 2 && (terms[1].iColumn > ID_COLUMN || terms[1].desc != terms[0].desc ||
                                   sql_field_can_be_wide(field))) {
        return;
    }
    for (int i = 0; i < request->nConstraint; i++) {
        const int argument = request->aConstraintUsage[i].argvIndex;
        if (argument == 0) {
            continue;
        }
        const SqlCondition condition = plan->conditions[argument - 1];
        const SqlField *other = table->columns[condition.column].field;
        if (sqlite3_vtab_in(request, i, -1) ||
            (other != NULL && other != field && other->flags != 0 &&
             condition.comparison != PAWL_NE)) {
            return;
        }
    }
    plan->order_column = terms[0].iColumn;
    plan->is_descending = terms[0].desc;
    request->orderByConsumed = 1;
}

/* Asks Pawl which index it will use, so that EXPLAIN QUERY PLAN shows what will really run. */
static pawl_status find_index(const SqlVirtualTable *virtual, const SqlPlan *plan,
                              const char **index) {
    const SqlColumn *columns = virtual->table->columns;
    pawl_filter filters[MAX_CONDITIONS];
    pawl_query query = sql_table_query(virtual->table);
    query.filters = filters;
    query.order_by = plan->order_column > 0 ? columns[plan->order_column].field->path : NULL;
    for (int i = 0; i < plan->condition_count; i++) {
        const SqlField *field = columns[plan->conditions[i].column].field;
        if (field != NULL) {
            const pawl_scalar number =
                field->type == PAWL_LINK ? pawl_link((pawl_entity){0}) : pawl_int(0);
            filters[query.filter_count++] =
                (pawl_filter){field->path, plan->conditions[i].comparison,
                              field->type == PAWL_TEXT ? pawl_text("") : number};
        }
    }
    pawl_plan chosen = {0};
    /* An outdated table fails as soon as it is opened, with a better message. */
    PAWL_TRY(virtual->world->is_outdated ? PAWL_OK
                                         : pawl_query_plan(virtual->world->db, &query, &chosen));
    *index = chosen.index;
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
        const SqlField *field = virtual->table->columns[condition.column].field;
        const bool is_sought = field != NULL && index != NULL && strcmp(field->path, index) == 0;
        double share = field != NULL ? comparisons[condition.comparison].share : 0.5;
        if (is_sought && condition.comparison == PAWL_EQ) {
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
    if (plan->order_column > 0) {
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
    const char *index = NULL;
    choose_conditions(virtual->table, request, &plan);
    choose_order(virtual->table, request, &plan);
    PAWL_TRY(estimate_rows(virtual));
    PAWL_TRY(find_index(virtual, &plan, &index));
    PAWL_TRY(remember(virtual, &plan, &request->idxNum));
    estimate_cost(virtual, &plan, index, request);
    request->idxStr = describe(virtual->table, &plan, index);
    request->needToFreeIdxStr = 1;
    return request->idxStr != NULL ? PAWL_OK : SQL_FAIL_MEMORY();
}

int sql_plan_choose(sqlite3_vtab *base, sqlite3_index_info *request) {
    return sql_result_code(base, choose((SqlVirtualTable *)base, request));
}
