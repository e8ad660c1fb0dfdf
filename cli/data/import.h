/* Spawns an entity for each row of CSV or JSON. */
#ifndef CLI_DATA_IMPORT_H
#define CLI_DATA_IMPORT_H

#include "cli/data/status.h"
#include "cli/table/lines.h"
#include "cli/table/number.h"

typedef struct {
    const char *archetype;
    const char *ignored; /* as in TableForm */
    DecimalMark mark;
    bool raw; /* keeps the apostrophe that guards a formula */
    const pawl_options *options;
} ImportRequest;

/* What the import skipped, filled in or changed, for the summary that the user sees. */
typedef struct {
    uint64_t entities;
    uint64_t title_lines;
    uint64_t unguarded; /* cells that lost an apostrophe */
    Cause passed_over;  /* "id" and "archetype" */
    Cause zeroed;       /* fields that no row had */
    Cause disabled;     /* components that no row had */
} ImportReport;

/* Imports the file in one transaction, so the database's transaction limit must be large enough. It
 * takes ownership of `lines`. */
pawl_status import_file(pawl_db *db, LineReader *lines, const ImportRequest *request,
                        ImportReport *report);

#endif
