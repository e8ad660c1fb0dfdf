/* Finds out which part of the declared schema each change means. A change may use the declared
 * name, or the one that its subject had in the change's version. */
#ifndef PAWL_RECOVERY_MIGRATE_RENAMES_H
#define PAWL_RECOVERY_MIGRATE_RENAMES_H

#include "recovery/migrate/changes.h"

/* Sets `about` and `ambiguous` in each change, whose `about` holds the given names. */
pawl_status renames_resolve(const os_table *os, change_list *list, const db_schema *declared);

/* Whether the change is one of a ring of renames without a version, among declared names. */
bool renames_swap_for_ever(const change_list *list, const listed_change *change,
                           const db_schema *declared);

#endif
