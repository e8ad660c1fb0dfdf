/* Queries: entities chosen by components and field values, handed out a run at a time. A run is a
 * batch of entities of one archetype, with a dense array (a column) for each listed component.
 *
 *     pawl_cursor *cursor;
 *     PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Wallet"}, &cursor));
 *     for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
 *         const Wallet *wallets = PAWL_COLUMN(run, Wallet);
 *         for (uint32_t i = 0; i < run->count; i++) total += wallets[i].gold;
 *     }
 *     PAWL_TRY(pawl_cursor_close(cursor));
 *
 * A query sees what its transaction sees. Spawning, destroying and changing entities while
 * iterating is safe: no entity is visited twice, none spawned meanwhile is visited, and one that
 * was destroyed or no longer matches is left out of later runs. Only the transaction's thread may
 * use its cursors and runs. */
#ifndef PAWL_QUERY_H
#define PAWL_QUERY_H

#include <pawl/base.h>

enum { PAWL_MAX_RUN_ROWS = 1024, PAWL_MAX_FILTERS = 32, PAWL_MAX_ORDER_FIELDS = 8 };

typedef enum pawl_scalar_kind {
    PAWL_SCALAR_INT = 1,
    PAWL_SCALAR_UINT = 2,
    PAWL_SCALAR_FLOAT = 3,
    PAWL_SCALAR_TEXT = 4,
    PAWL_SCALAR_LINK = 5
} pawl_scalar_kind;

/* A value to compare a field with. Numbers of any kind compare exactly, with -0.0 equal to 0.0. NaN
 * equals NaN, is neither less nor greater than anything, and sorts last. Text compares by bytes,
 * unless its field is PAWL_CASELESS. An enum compares with a number, or with the text of a name.
 * So a float that holds 0.17f equals pawl_float(0.17f), and not pawl_float(0.17). */
typedef struct pawl_scalar {
    pawl_scalar_kind kind;
    union {
        int64_t i;
        uint64_t u; /* also a link's id */
        double f;
        const char *text;
    } as;
} pawl_scalar;

/* Make a scalar. pawl_text keeps the pointer, and the call that takes the query copies the text. */
PAWL_API pawl_scalar pawl_int(int64_t x);
PAWL_API pawl_scalar pawl_uint(uint64_t x);
PAWL_API pawl_scalar pawl_float(double x);
PAWL_API pawl_scalar pawl_text(const char *x);
PAWL_API pawl_scalar pawl_link(pawl_entity x);

typedef enum pawl_comparison {
    PAWL_EQ = 0,
    PAWL_NE = 1,
    PAWL_LT = 2,
    PAWL_LE = 3,
    PAWL_GT = 4,
    PAWL_GE = 5
} pawl_comparison;

/* A condition on one field: `field` `comparison` `value`. */
typedef struct pawl_filter {
    const char *field; /* "Component.field"; no array, list or PAWL_BYTES */
    pawl_comparison comparison;
    pawl_scalar value;
} pawl_filter;

/* Which part of a realm (space.h) a query searches. */
typedef enum pawl_area {
    PAWL_ANYWHERE = 0,
    PAWL_IN_REALM = 1,
    PAWL_IN_BOX = 2,   /* from `low` to `high`, both included */
    PAWL_IN_RADIUS = 3 /* no further than `radius` from `center` */
} pawl_area;

/* An entity matches if every component in `reads`, `writes`, `with`, `filters` and `order_by` is
 * enabled on it, and the other conditions hold. */
typedef struct pawl_query {
    const char *archetype;      /* null: every archetype that has the components */
    const char *reads;          /* columns to read */
    const char *writes;         /* columns to read and write */
    const char *with;           /* components that must be enabled, and get no column */
    const char *without;        /* components that must be absent or disabled */
    const char *disabled;       /* components that must be present and disabled; readable */
    const pawl_filter *filters; /* all must hold */
    size_t filter_count;
    /* A last condition, asked of the entities that meet all the others. It may read through `txn`,
     * and must not write. */
    bool (*predicate)(pawl_txn *txn, pawl_entity entity, void *user);
    void *user; /* passed to `predicate` */
    /* A list of the fields to order by. A '-' before one reverses it: "Score.season,
     * -Score.points". Ties are ordered by id, in the direction of the last field. An index saves a
     * sort. With null the order is unspecified, but the same for the same history. Sorting by
     * unbounded text is PAWL_LIMIT if a text has over PAWL_MAX_KEY_BYTES. */
    const char *order_by;
    uint64_t limit;  /* the most matches to hand out; 0: no limit */
    bool descending; /* reverses the whole order, ties included */
    bool no_index;   /* scan the columns even where an index would serve */

    /* With an area, only entities of `realm` that have an enabled position match, and they are
     * found through the grid. Comparisons are exact, in doubles. Positions of two axes ignore z. A
     * position with a NaN is in no box or radius, and is never near. */
    pawl_area area;
    /* Orders by distance from `center`, and then by id. With `limit`, that finds the nearest k. */
    bool nearest_first;
    pawl_entity realm;
    double low[3];
    double high[3];
    double center[3];
    double radius;

    /* Components that a match need not have enabled. Each gets a column, with zeroes for the
     * entities that lack it; see pawl_run_has. One that is in `writes` too can be written for the
     * others. */
    const char *optional;
} pawl_query;

/* C only: (pawl_query){PAWL_WHERE({"Stats.level", PAWL_GE, pawl_int(10)})}, with any number of
 * filters. */
#define PAWL_WHERE(...)                            \
    .filters = (const pawl_filter[]){__VA_ARGS__}, \
    .filter_count = sizeof((const pawl_filter[]){__VA_ARGS__}) / sizeof(pawl_filter)

/* Up to PAWL_MAX_RUN_ROWS entities of one archetype. Pawl owns a run and its columns. They are
 * valid until the run is released: when the cursor moves on or closes, or the system's body
 * returns.
 *
 * Other calls see what was written to a column only once its run is released. Until then, changing
 * one value both in the column and through another call can fail the cursor with PAWL_CONFLICT. */
typedef struct pawl_run {
    uint32_t count;
    const pawl_entity *entities;
    const char *archetype;
    /* In a query system, all rows of a run have the same realm and tier (space.h). Elsewhere both
     * are zero, and `tier` is also zero in a system that selects no tiers. */
    pawl_entity realm;
    uint32_t tier;
} pawl_run;

/* How a query would be run. */
typedef struct pawl_plan {
    /* The field whose index is searched, as "Component.field", or null for a scan of the columns.
     * An index on several is "Component.first,second". The text lives as long as the database. */
    const char *index;
    bool sorts;     /* the matches are gathered and sorted */
    bool uses_grid; /* the area is searched through the grid */
} pawl_plan;

typedef struct pawl_cursor pawl_cursor;

/* Starts a query. The cursor belongs to the transaction, and ends with pawl_cursor_close or with
 * the transaction. PAWL_INVALID for an unknown name, PAWL_LIMIT for more than PAWL_MAX_FILTERS
 * filters, and PAWL_DENIED for components that the system did not declare. On failure `*cursor` is
 * null. */
PAWL_API pawl_status pawl_cursor_open(pawl_txn *txn, const pawl_query *query, pawl_cursor **cursor);

/* Releases the current run and returns the next. Null at the end, and after a failure, which
 * pawl_cursor_close then returns. */
PAWL_API pawl_run *pawl_cursor_next(pawl_cursor *cursor);

/* Releases the current run and ends the cursor. Returns the first failure of the cursor or its
 * runs. If that failure lost a write to a column, the transaction's commit fails too. A null
 * `cursor` is ignored. */
PAWL_API pawl_status pawl_cursor_close(pawl_cursor *cursor);

/* A column of run->count values, each of `size` bytes. The second form is for a component in
 * `writes`. With the wrong size, or a component that the query does not list, these return null,
 * set run->count to 0, and fail the cursor or the system. So read run->count after the columns. */
PAWL_API const void *pawl_run_column(pawl_run *run, const char *component, size_t size);
PAWL_API void *pawl_run_column_mut(pawl_run *run, const char *component, size_t size);
#define PAWL_COLUMN(run, Struct) ((const Struct *)pawl_run_column(run, #Struct, sizeof(Struct)))
#define PAWL_COLUMN_MUT(run, Struct) ((Struct *)pawl_run_column_mut(run, #Struct, sizeof(Struct)))

/* For a component in `optional`: whether each entity of the run has it enabled. It fails as
 * pawl_run_column does. Changing the value of one that lacks it fails the cursor with
 * PAWL_DISABLED. */
PAWL_API const bool *pawl_run_has(pawl_run *run, const char *component);

/* Counts the matches. It fails as pawl_cursor_open does. */
PAWL_API pawl_status pawl_query_count(pawl_txn *txn, const pawl_query *query, uint64_t *count);

/* Copies out the ids of the first `capacity` matches, or of as many as there are, and sets `count`
 * to their number. It fails as pawl_cursor_open does. */
PAWL_API pawl_status pawl_query_entities(pawl_txn *txn, const pawl_query *query,
                                         pawl_entity *entities, size_t capacity, size_t *count);

/* A query whose names are resolved and whose plan is chosen, for running many times. It never
 * changes, so any transactions of its database may run it at once. */
typedef struct pawl_prepared pawl_prepared;

/* What differs in one use of a prepared query. A member that is zero keeps what was declared. */
typedef struct pawl_bindings {
    const pawl_scalar *values; /* one for each filter, in their order */
    size_t value_count;
    uint64_t limit;
    void *user;
    /* These are for a query with an area. */
    const pawl_entity *realm;
    const double *low; /* three numbers, as are the next two */
    const double *high;
    const double *center;
    const double *radius;
} pawl_bindings;

/* C only: (pawl_bindings){PAWL_VALUES(pawl_int(10), pawl_text("Ann"))}. */
#define PAWL_VALUES(...)                          \
    .values = (const pawl_scalar[]){__VA_ARGS__}, \
    .value_count = sizeof((const pawl_scalar[]){__VA_ARGS__}) / sizeof(pawl_scalar)

/* Prepares a query, and copies all that it needs of it. Any thread may call it. It fails as
 * pawl_cursor_open does. On failure `*prepared` is null. */
PAWL_API pawl_status pawl_query_prepare(pawl_db *db, const pawl_query *query,
                                        pawl_prepared **prepared);

/* Frees it. Cursors that were opened with it go on. It is of no use after the database is closed or
 * refreshed. Null is ignored. */
PAWL_API void pawl_prepared_free(pawl_prepared *prepared);

/* These do what pawl_cursor_open, pawl_query_count and pawl_query_entities do. `bindings` may be
 * null. PAWL_INVALID for a query of another database, and for bindings that do not fit. */
PAWL_API pawl_status pawl_prepared_open(pawl_txn *txn, const pawl_prepared *prepared,
                                        const pawl_bindings *bindings, pawl_cursor **cursor);
PAWL_API pawl_status pawl_prepared_count(pawl_txn *txn, const pawl_prepared *prepared,
                                         const pawl_bindings *bindings, uint64_t *count);
PAWL_API pawl_status pawl_prepared_entities(pawl_txn *txn, const pawl_prepared *prepared,
                                            const pawl_bindings *bindings, pawl_entity *entities,
                                            size_t capacity, size_t *count);

/* Says how the query would run. The plan follows from the query and the schema alone. Any thread
 * may call it. */
PAWL_API pawl_status pawl_query_plan(pawl_db *db, const pawl_query *query, pawl_plan *plan);

/* Finds the entity with the lowest id whose `field`, which must be indexed, equals `key`.
 * PAWL_NOT_FOUND if there is none. */
PAWL_API pawl_status pawl_txn_find(pawl_txn *txn, const char *field, pawl_scalar key,
                                   pawl_entity *entity);

#endif
