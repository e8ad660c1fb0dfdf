/* A query with its names resolved, and its plan. */
#ifndef PAWL_DB_QUERY_QUERY_H
#define PAWL_DB_QUERY_QUERY_H

#include "db/access/access_set.h"
#include "db/schema/key_range.h"
#include "db/schema/keys.h"
#include "index/grid.h"
#include "os/base/bits.h"

enum {
    TERM_ENABLED = 1,
    TERM_DISABLED = 2,
    TERM_WITHOUT = 4,
    TERM_COLUMN = 8, /* runs hand it out */
    TERM_WRITTEN = 16,
    TERM_COMPARED = 32, /* a filter or the order reads it */
    TERM_LOCATES = 64,  /* it is the position or the realm of an archetype */
    TERM_OPTIONAL = 128,
    MAX_QUERY_TERMS = 128
};

typedef struct query_term {
    const schema_component *component;
    uint32_t flags;
} query_term;

typedef struct query_filter {
    const schema_component *component;
    const schema_field *field;
    pawl_comparison comparison;
    key_range keys;   /* unless the field is text */
    const char *text; /* lies in the query's `texts`, and is folded if the field is caseless */
} query_filter;

typedef struct query_area {
    pawl_area kind;
    bool nearest_first;
    pawl_entity realm;
    double low[AXES];
    double high[AXES];
    double center[AXES];
    double radius;
} query_area;

typedef struct db_query {
    const db_schema *schema;
    const schema_archetype *archetype; /* or null */
    uint32_t term_count;
    uint32_t filter_count;
    bool (*predicate)(pawl_txn *txn, pawl_entity entity, void *user);
    void *user;
    uint32_t order_count;
    uint64_t limit; /* UINT64_MAX for none */
    bool descending;
    bool sorts;
    bool index_decides;                /* every row within the seek's bounds matches */
    const schema_field *indexed_field; /* whose index finds the rows; null for a scan */
    bool needs_position;               /* it takes only archetypes that have one */
    bool is_narrowed;                  /* to the archetypes that have some component */
    bool uses_grid;
    bool has_attached; /* a match must have, or lack, some attachable component */
    bool tests_rows;   /* some filter cannot be tested on the bytes of a page */
    query_area area;
    byte_buffer texts;
    uint64_t archetypes[ARCHETYPE_WORDS]; /* those whose rows can match */
    query_term terms[MAX_QUERY_TERMS];
    query_filter filters[PAWL_MAX_FILTERS];
    order_term orders[PAWL_MAX_ORDER_FIELDS]; /* the last is never reversed */
} db_query;

struct pawl_prepared {
    const os_table *os;
    uint64_t world_serial;
    db_query query;
};

/* Checks a declared query, resolves its names and chooses its plan. `query->texts` must be empty
 * or from an earlier use, and the caller releases it. */
pawl_status query_compile(const os_table *os, const db_schema *schema, const pawl_query *declared,
                          db_query *query);

/* Adds a list of components with the given flags. */
pawl_status query_add_terms(const db_schema *schema, db_query *query, const char *list,
                            uint32_t flags);

/* Adds the components that give the realms of its archetypes, and if wanted their positions. */
pawl_status query_add_location_terms(const db_schema *schema, db_query *query, bool with_positions);

/* PAWL_INVALID if the query names an archetype that lacks one of its components, or a position
 * that it needs. */
pawl_status query_check_archetype(const db_query *query);

/* Narrows the query to the archetypes that have a position. */
void query_need_position(db_query *query);

/* Whether rows of the archetype can match the query. */
static inline bool query_takes(const db_query *query, const schema_archetype *archetype) {
    return bits_have(query->archetypes, archetype->number);
}

/* The lowest number from `number` on of an archetype that the query takes, or the schema's count.
 */
static inline uint32_t query_next_archetype(const db_query *query, uint32_t number) {
    for (; number < query->schema->archetype_count; number = (number / 64 + 1) * 64) {
        uint64_t rest = query->archetypes[number / 64] >> number % 64;
        if (rest != 0) {
            return number + take_bit(&rest);
        }
    }
    return query->schema->archetype_count;
}

#define FOR_EACH_TAKEN(number, query)                      \
    for (uint32_t number = query_next_archetype(query, 0); \
         (number) < (query)->schema->archetype_count;      \
         (number) = query_next_archetype(query, (number) + 1))

/* Makes `query` a copy of `original` with other values. `query->texts` is as for query_compile. */
pawl_status query_bind(const os_table *os, const db_query *original, const pawl_bindings *bindings,
                       db_query *query);
/* Adds all the access that running the query implies. */
void query_add_access(const db_query *query, const db_schema *schema, access_set *set);

/* Whether the values that a filter tests lie in the pages of the query's own tables. */
static inline bool filter_reads_page(const query_filter *filter) {
    return !filter->component->is_attachable && !filter->field->is_unbounded;
}

#endif
