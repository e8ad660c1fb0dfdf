/* The columns that a caller knows, and which of them a heading means. */
#ifndef TABLE_COLUMNS_H
#define TABLE_COLUMNS_H

#include "number.h"

#define NO_COLUMN_FOUND SIZE_MAX

typedef enum { HOLDS_INTEGER, HOLDS_REAL, HOLDS_TEXT } ColumnKind;

typedef struct {
    const char *name;
    ColumnKind kind;
    const char *group; /* what a heading may put before the name; null if it is no field */
} TableColumn;

typedef struct {
    const TableColumn *columns;
    size_t column_count;
    /* False: the file has all of the columns, and others are passed over. True: it has any of them,
     * and others are refused, because they may be mistyped. */
    bool partial;
    const char *ignored; /* null, or headings and positions to pass over, with commas between */
    DecimalMark mark;    /* unknown: the file's own numbers decide */
} TableForm;

typedef struct {
    size_t column; /* or NO_COLUMN_FOUND */
    size_t rival;  /* another that fits as well, or NO_COLUMN_FOUND */
} ColumnMatch;

/* A heading is "group_name", "group.name" or "name". Failing those, letter case, blanks, '_', '-'
 * and '.' do not count. */
ColumnMatch columns_match(const TableForm *form, const char *heading);
bool columns_ignore(const TableForm *form, const char *heading);
/* Why a heading with no column, or with a rival, is refused. */
Cause columns_explain(const TableForm *form, const char *heading);

#endif
