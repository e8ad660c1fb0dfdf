/* Chooses which parts of a statement Pawl's query does. SQLite checks every condition again, so a
 * plan may give too many rows but never too few. An order that it promises must be exactly
 * SQLite's. */
#ifndef CLI_SQL_TABLES_PLAN_H
#define CLI_SQL_TABLES_PLAN_H

#include "world.h"

/* One of a query's filters is reserved, to exclude NaN from an ordered scan. */
enum { MAX_CONDITIONS = PAWL_MAX_FILTERS - 1 };

typedef enum {
    ACCESS_QUERY,
    ACCESS_ID,       /* the one argument is an id */
    ACCESS_TEXT_LIST /* the one argument is the list of an IN, on an indexed text or enum */
} SqlAccess;

typedef struct {
    int column;
    pawl_comparison comparison;
} SqlCondition;

/* A plan has no padding, so that two can be compared with memcmp. */
typedef struct {
    SqlAccess access;
    int order_count;
    int order_columns[PAWL_MAX_ORDER_FIELDS]; /* all of one part */
    int is_descending;
    int condition_count;
    SqlCondition conditions[MAX_CONDITIONS]; /* one for each argument */
} SqlPlan;

typedef struct {
    sqlite3_vtab base;
    SqlWorld *world;
    const SqlTable *table;
    uint64_t row_estimate; /* 0: not counted yet */
    SqlPlan *plans;        /* every distinct one so far; SQLite remembers its number */
    size_t plan_count, plan_capacity;
} SqlVirtualTable;

int sql_plan_choose(sqlite3_vtab *base, sqlite3_index_info *request);

/* Returns the query for all rows of the table. */
pawl_query sql_table_query(const SqlTable *table);

typedef struct {
    char text[PAWL_MAX_ORDER_FIELDS * FIELD_PATH_SIZE];
} SqlOrder;

/* Gives the query the plan's order, if it has one. `room` must outlive the query. */
void sql_plan_order(const SqlTable *table, const SqlPlan *plan, SqlOrder *room, pawl_query *query);

/* Whether the plan has a condition on the column, which no NULL passes. */
bool sql_plan_compares(const SqlPlan *plan, int column);

#endif
