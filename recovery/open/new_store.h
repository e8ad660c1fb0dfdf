/* Migration at open. The migrated world is written to NEW_STORE_FILE, beside the store. The
 * caller then loads that file, and only if that succeeds renames it over the store.
 *
 * A migration that moves no stored byte is one commit of the store itself instead. */
#ifndef PAWL_RECOVERY_OPEN_NEW_STORE_H
#define PAWL_RECOVERY_OPEN_NEW_STORE_H

#include "recovery/migrate/changes.h"
#include "recovery/open/files.h"

/* Writes the open source of `files` in the declared schema to NEW_STORE_FILE or in place, and
 * reports each step to the log callback. `was_closed` says whether the world was closed cleanly.
 * Returns PAWL_SCHEMA_MISMATCH if a step is refused or the open is read-only. A failure removes
 * what was written. */
pawl_status new_store_write(db_files *files, const db_schema *declared, change_list changes,
                            bool was_closed, bool *is_in_place);

/* Removes NEW_STORE_FILE if it can, and leaves the thread's error message alone. */
void new_store_discard(const folder *directory);

#endif
