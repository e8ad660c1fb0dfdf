/* Builds the world in memory: its pages, and all that follows from them. */
#ifndef PAWL_RECOVERY_LOAD_LOADER_H
#define PAWL_RECOVERY_LOAD_LOADER_H

#include "db/api/db.h"
#include "recovery/load/source.h"

/* The database has no log yet. The caller destroys it, if there is one, in any case. */
pawl_status load_world(world_source *from, const pawl_options *options, progress *meter,
                       pawl_db **db);

/* A loaded world's page, or a copy in `spare` of one that was left in the store. */
pawl_status load_view(world_source *from, const db_page *page, byte_buffer *spare,
                      const uint8_t **values);

/* Sets `replayed_bytes`, `discarded_bytes` and `clean`. */
void load_describe_log(const image *found, pawl_recovery *recovery);

/* The last part of load_world. */
pawl_status load_space(world_source *from, pawl_db *db);

#endif
