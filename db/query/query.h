/* A query with its names resolved, and its plan. */
#ifndef PAWL_DB_QUERY_QUERY_H
#define PAWL_DB_QUERY_QUERY_H

#include "db/txn/seek.h"

enum {
    TERM_ENABLED = 1,
    TERM_DISABLED = 2,
    TERM_WITHOUT = 4,
    TERM_COLUMN = 8, /* runs hand it out */
    TERM_WRITTEN = 16,
    TERM_COMPARED = 32, /* a filter or the order reads it */
    TERM_LOCATES = 64,  /* it tells where some of the archetypes are */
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
    const char *text; /* lies in the query's `texts` */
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
    const schema_archetype *archetype; /* or null */
    uint32_t term_count;
    uint32_t filter_count;
    bool (*predicate)(pawl_txn *txn, pawl_entity entity, void *user);
    void *user;
    const schema_component *order_component;
    const schema_field *order_field;
    uint64_t limit; /* UINT64_MAX for none */
    bool descending;
    bool sorts;
    bool index_decides;    /* every row within the seek's bounds matches */
    const db_index *index; /* null for a scan */
    bool needs_position;   /* it takes only archetypes that have one */
    bool uses_grid;
    query_area area;
    byte_buffer texts;
    query_term terms[MAX_QUERY_TERMS];
    query_filter filters[PAWL_MAX_FILTERS];
} db_query;

/* `compiled->texts` must be empty or from an earlier use, and the caller releases it. */
pawl_status query_compile(const pawl_db *db, const pawl_query *declared, db_query *query);

/* Adds a list of components with the given flags. */
pawl_status query_add_terms(const db_schema *schema, db_query *query, const char *list,
                            uint32_t flags);

/* Adds the components that give the realms of its archetypes, and if wanted their positions. */
pawl_status query_add_location_terms(const db_schema *schema, db_query *query, bool with_positions);

/* Whether the archetype that it names, if any, has its components. */
pawl_status query_check_archetype(const db_query *query);

bool query_takes(const db_query *query, const schema_archetype *archetype);
void query_add_access(const db_query *query, const db_schema *schema, access_set *set);

/* `value` is the whole component's. */
bool filter_holds(const query_filter *filter, const uint8_t *value);

/* Everything but the predicate, for a living row. */
bool query_matches(const db_query *query, const pawl_txn *txn, const row_ref *ref);
/* And but the area. */
bool query_matches_values(const db_query *query, const pawl_txn *txn, const row_ref *ref);

/* Narrows a seek to the filters on its index. */
void query_bound_seek(const db_query *query, index_seek *seek);

#endif
