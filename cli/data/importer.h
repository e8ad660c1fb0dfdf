/* What importing does with a row, whichever format it came in. */
#ifndef CLI_DATA_IMPORTER_H
#define CLI_DATA_IMPORTER_H

#include "cli/data/draft.h"
#include "cli/data/import.h"
#include "cli/table/columns.h"

typedef enum {
    GIVEN_NOTHING,    /* no column, or no key */
    GIVEN_EMPTY,      /* an empty cell, or null */
    GIVEN_EMPTY_TEXT, /* "" in a cell, which some programs write for every empty one */
    GIVEN_VALUE
} Given;

/* Where a column goes. `slot` is null for one that is passed over. */
typedef struct {
    Slot *slot;
    size_t part;
    Given given; /* in the current row */
    bool seen;   /* in any row */
} Target;

/* The columns of one of the draft's parts. */
typedef struct {
    /* The columns of its fields follow each other from here. A tag has one, a bool in `tag`. */
    size_t first_column;
    size_t column_count;
    Slot tag;
    uint8_t has_tag;
} PartColumns;

typedef struct {
    pawl_entity entity;
    uint64_t line;
} Origin;

typedef struct {
    const ImportRequest *request;
    ImportReport *report;
    pawl_txn *txn;
    Layout layout;
    Draft draft;
    TableForm form;
    Target *targets;           /* one for each of the form's columns */
    PartColumns *part_columns; /* one for each of the draft's parts */
    bool has_unique;
    Origin *origins; /* kept if has_unique, to name the first of two duplicates */
    size_t origin_capacity;
} Importer;

typedef struct {
    size_t column;
    Cause cause;
} Refusal;

/* The importer must be zeroed, apart from its request and report. Call importer_end even after a
 * failure. */
pawl_status importer_begin(Importer *importer, pawl_db *db);
/* Rolls back, unless the caller has taken the transaction. */
void importer_end(Importer *importer);

/* Starts a row. The caller then fills the targets, and calls importer_add_row. */
void importer_clear_row(Importer *importer);
/* Spawns the row's entity. If the row itself is at fault, it returns PAWL_ABORTED and fills
 * `refusal`, without setting an error message. */
pawl_status importer_add_row(Importer *importer, const LineReader *lines, uint64_t line,
                             Refusal *refusal);
void importer_report_unseen(const Importer *importer);

#endif
