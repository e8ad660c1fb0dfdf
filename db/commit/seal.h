/* What every seal carries besides commits: the clocks, the highest ids, and the commands that wait
 * for the fence. Only what changed since the last seal is written. All under the database's mutex.
 */
#ifndef PAWL_DB_COMMIT_SEAL_H
#define PAWL_DB_COMMIT_SEAL_H

#include "db/api/db.h"

void register_set(pawl_db *db, uint32_t number, uint64_t value);

/* Forgets the marks under other keys, so that there is room for these. */
void registers_keep_marks(pawl_db *db, const uint64_t *keys, size_t count);
/* The register that holds the value stored under a kept key that is not 0. A new one starts as
 * `initial`. */
uint32_t register_for_mark(pawl_db *db, uint64_t key, uint64_t initial);

/* Returns the most that seal_put will write. */
size_t seal_prepare(pawl_db *db);
uint8_t *seal_put(pawl_db *db, uint8_t *at);

/* Appends a seal if anything lacks one, and gives the mark to wait for. */
pawl_status seal_now(pawl_db *db, wal_urgency urgency, wal_point *point);

#endif
