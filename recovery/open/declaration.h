/* What the application declares in its options: its allocator, its schema and its changes. */
#ifndef PAWL_RECOVERY_OPEN_DECLARATION_H
#define PAWL_RECOVERY_OPEN_DECLARATION_H

#include "recovery/migrate/changes.h"

typedef struct declaration {
    const os_table *os; /* allocates through the application's allocator */
    pawl_options options;
    db_schema schema; /* empty if none is declared */
    change_list changes;
} declaration;

/* Opens the allocator, builds the schema and checks the changes. `options` may be null. Even
 * after a failure, the caller calls declaration_close, and later allocator_close on
 * `opened->os`. */
pawl_status declaration_open(declaration *opened, const os_table *base,
                             const pawl_options *options);
void declaration_close(declaration *closed);

#endif
