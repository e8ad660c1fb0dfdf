/* Change filters. Each has a watcher in every table that it looks at: a bit per row, which a spawn
 * or a write of a watched column sets. */
#ifndef PAWL_DB_STORAGE_WATCH_H
#define PAWL_DB_STORAGE_WATCH_H

#include "db/query/query.h"

/* By archetype: takes the columns to watch, and gives the watcher. To each, every row is new. These
 * two run under the mutex, while no system does. */
pawl_status watch_begin(pawl_db *db, const uint64_t *watched, uint8_t *watchers);
void watch_end_all(pawl_db *db);

/* The ids of those destroyed in the watched archetypes are listed from now on. Taking them swaps
 * the list with the caller's, and returns false if there were too many to keep. */
void watch_deaths(pawl_db *db, const uint64_t *watched);
void watch_note_death(pawl_db *db, pawl_entity entity);
bool watch_take_deaths(pawl_db *db, byte_buffer *deaths);

/* The rest are for the transaction of the system that watches. */
pawl_status watch_has_changes(pawl_txn *txn, const db_query *query, bool *has_changes);

/* Marks the snapshot's rows as seen. Those spawned since stay new. */
void watch_forget(const pawl_txn *txn);

/* Makes every row new again, after a commit that was to cover them has failed. */
void watch_restore(const pawl_db *db, const access_grant *grant);

#endif
