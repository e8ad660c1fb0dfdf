/* A world's schema as SQL tables and columns. It is a copy, because a refresh frees the database
 * that it was read from. */
#ifndef CLI_SQL_TABLES_CATALOG_H
#define CLI_SQL_TABLES_CATALOG_H

#include <pawl/pawl.h>

enum {
    PAWL_NAME_SIZE = PAWL_MAX_NAME_BYTES + 1,
    SQL_NAME_SIZE = 2 * PAWL_NAME_SIZE + 32, /* two names, and a suffix that makes it unique */
    ID_COLUMN = 0,
    ARCHETYPE_COLUMN = 1 /* of a component's table */
};

typedef struct {
    char path[2 * PAWL_NAME_SIZE]; /* "Component.field" */
    pawl_type type;
    uint32_t offset;
    uint32_t size;
    uint32_t flags;
} SqlField;

typedef struct {
    char name[PAWL_NAME_SIZE];
    uint32_t size;
    bool is_transient;
    size_t field_count;
    SqlField *fields;
} SqlComponent;

typedef struct {
    char name[SQL_NAME_SIZE];
    const SqlField *field; /* null for `id` and `archetype` */
    size_t part;
} SqlColumn;

/* One component of a table: where its columns and its bytes are. */
typedef struct {
    const SqlComponent *component;
    size_t first_column;
    size_t offset; /* in a buffer with room for all parts */
} SqlPart;

typedef struct {
    char name[SQL_NAME_SIZE];
    char source[PAWL_NAME_SIZE]; /* the archetype or component */
    bool is_archetype;
    bool is_too_wide; /* too many columns for SQLite, so it has only `id` */
    size_t part_count;
    SqlPart *parts;
    size_t row_bytes;
    size_t column_count;
    SqlColumn *columns;
} SqlTable;

typedef struct {
    char *signature; /* the whole schema as text */
    size_t component_count;
    SqlComponent *components;
    size_t table_count;
    SqlTable *tables; /* the archetypes come first */
} SqlCatalog;

/* Fills a zeroed catalog, which needs sql_catalog_release even after a failure. */
pawl_status sql_catalog_read(SqlCatalog *catalog, const pawl_db *db, const char *prefix,
                             size_t column_limit);
void sql_catalog_release(SqlCatalog *catalog);

/* PAWL_SCHEMA_MISMATCH if the database has another schema by now. */
pawl_status sql_catalog_check(const SqlCatalog *catalog, const pawl_db *db);

/* Whether there is such an archetype, and it has the component. */
bool sql_catalog_has_part(const SqlCatalog *catalog, const char *archetype,
                          const SqlComponent *component);

/* A CREATE TABLE statement with Pawl's types in comments, for sqlite3_free; or null. */
char *sql_table_declaration(const SqlTable *table);

#endif
