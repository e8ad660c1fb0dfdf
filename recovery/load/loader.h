/* Builds the world in memory from a source: its tables, entity map, indexes, realms and grids. */
#ifndef PAWL_RECOVERY_LOAD_LOADER_H
#define PAWL_RECOVERY_LOAD_LOADER_H

#include "db/api/db.h"
#include "recovery/load/source.h"

/* Creates a database without a log, and loads the source into it. If `*db` is set, the caller
 * destroys it even after a failure. */
pawl_status load_world(world_source *source, const pawl_options *options, progress *meter,
                       pawl_db **db);

/* Points `*values` at the bytes of a loaded world's page. If the page is not resident, it reads
 * them from the source into `spare`. */
pawl_status load_view(world_source *source, const db_page *page, byte_buffer *spare,
                      const uint8_t **values);

/* Sets `replayed_bytes`, `discarded_bytes` and `clean`. */
void load_describe_log(const image *found, pawl_recovery *recovery);

/* Builds the realms and the grids, for load_world. The caller holds the commit lock. */
pawl_status load_space(world_source *source, db_world *world);

/* Builds the heap from the handles of the loaded rows, likewise. */
pawl_status load_heap(world_source *source, db_world *world);

#endif
