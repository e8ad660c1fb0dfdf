/* A world's schema as SQL tables and columns. It is a copy, because a refresh frees the database
 * that it was read from. */
#ifndef CLI_SQL_TABLES_CATALOG_H
#define CLI_SQL_TABLES_CATALOG_H

#include "cli/fields.h"

#include <pawl/pawl.h>

enum {
    PAWL_NAME_SIZE = PAWL_MAX_NAME_BYTES + 1,
    SQL_NAME_SIZE = 2 * PAWL_NAME_SIZE + 32, /* two names, and a suffix that makes it unique */
    ID_COLUMN = 0,
    ARCHETYPE_COLUMN = 1 /* of a component's table */
};

typedef enum {
    COLUMN_OWN, /* `id` or `archetype` */
    COLUMN_FIELD,
    COLUMN_NUMBER, /* a hidden one, with the number of an enum whose own column has its name */
    COLUMN_TAG     /* whether an archetype's tag is enabled */
} SqlColumnKind;

typedef struct {
    char name[SQL_NAME_SIZE];
    SqlColumnKind kind;
    const pawl_field *field; /* or null; that of a COLUMN_NUMBER has no named values */
    size_t field_number;     /* in its component */
    size_t part;
    bool leads_index; /* its field is the only or the first one of an index */
} SqlColumn;

/* One component of a table: where its columns and its bytes are. The columns of its fields come
 * first, in their order. */
typedef struct {
    const pawl_component *component;
    size_t first_column;
    size_t column_count;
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
    pawl_component *components; /* their fields have names of the form "Component.field" */
    size_t table_count;
    SqlTable *tables; /* the archetypes come first; a singleton has only its component's */
    void **blocks;    /* all the memory that these point to */
    size_t block_count, block_capacity;
} SqlCatalog;

/* Fills a zeroed catalog, which needs sql_catalog_release even after a failure. */
pawl_status sql_catalog_read(SqlCatalog *catalog, const pawl_db *db, const char *prefix,
                             size_t column_limit);
void sql_catalog_release(SqlCatalog *catalog);

/* PAWL_SCHEMA_MISMATCH if the database has another schema by now. */
pawl_status sql_catalog_check(const SqlCatalog *catalog, const pawl_db *db);

/* Whether there is such an archetype, and it has the component or can have it attached. */
bool sql_catalog_has_part(const SqlCatalog *catalog, const char *archetype,
                          const pawl_component *component);

/* What the table shows, in words such as "archetype" or "attachable tag". */
const char *sql_table_kind(const SqlTable *table);

#endif
