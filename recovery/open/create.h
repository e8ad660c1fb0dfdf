/* Creates an empty database. */
#ifndef PAWL_RECOVERY_OPEN_CREATE_H
#define PAWL_RECOVERY_OPEN_CREATE_H

#include "db/schema/schema.h"
#include "recovery/store/folder.h"

/* Writes an empty log, and a store that holds the schema and the singletons, into a locked folder
 * that holds no database. The last step is a rename, which folder_open_log makes durable, as it
 * must anyway for a writer that was killed just after that rename. */
pawl_status create_database(const folder *directory, const db_schema *declared,
                            uint64_t segment_bytes);

#endif
