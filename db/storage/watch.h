/* Watchers, which tell a change filter or a view what has changed. A watcher is a bit for each row
 * of one table. A spawn sets the row's bit, and so does a write to one of the watched columns;
 * whoever owns the watcher clears the bits that it has seen.
 *
 * `watched` is an array by archetype, with a bit for each column to watch. The caller of each
 * function here holds the commit lock. */
#ifndef PAWL_DB_STORAGE_WATCH_H
#define PAWL_DB_STORAGE_WATCH_H

#include "db/storage/storage.h"

/* Adds a watcher to each table that has watched columns, and writes its number to `watchers`, by
 * archetype. Every row starts as unseen. No system may be running. */
pawl_status watch_begin(db_storage *storage, const uint64_t *watched, uint8_t *watchers);

/* From now on, lists the entities that are destroyed in the tables that have watched columns. */
void watch_deaths(db_storage *storage, const uint64_t *watched);

/* Ends all watchers, and the listing of deaths. No system may be running. */
void watch_end_all(db_storage *storage);

void watch_note_death(db_storage *storage, pawl_entity entity);

/* Swaps the list of deaths with the caller's buffer. Returns false if some are missing from it,
 * because there were too many. */
bool watch_take_deaths(db_storage *storage, byte_buffer *deaths);

#endif
