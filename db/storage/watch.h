/* Watchers, which tell a change filter or a view what has changed. A watcher is a bit for each row
 * of one table. A spawn sets the row's bit, and so does a write to one of the watched columns;
 * whoever owns the watcher clears the bits that it has seen.
 *
 * `watched` is an array by archetype, with a bit for each column to watch. For an attachable
 * component that is the bit of its side table, and every archetype that can carry it gets a
 * watcher. The caller of each function here holds the commit lock. */
#ifndef PAWL_DB_STORAGE_WATCH_H
#define PAWL_DB_STORAGE_WATCH_H

#include "db/storage/storage.h"

enum { NO_WATCHER = 0xff };

/* An archetype's watcher among `watchers`, which may be null, as a bit; or 0. */
static inline uint64_t watcher_bit(const uint8_t *watchers, uint32_t archetype) {
    return watchers != NULL && watchers[archetype] != NO_WATCHER ? bit(watchers[archetype]) : 0;
}

/* Tells the watchers of a page that some rows of a cluster have changed, apart from `own_watchers`,
 * which may be null. It alone here needs no lock. */
void page_tell_watchers(const db_storage *storage, const db_page *page, uint32_t cluster,
                        uint64_t rows, const uint8_t *own_watchers);

/* Adds a watcher to each table that has watched columns, and writes its number or NO_WATCHER to
 * `watchers`, by archetype. Every row starts as unseen. No system may be running. */
pawl_status watch_begin(db_storage *storage, const uint64_t *watched, uint8_t *watchers);

/* From now on, lists the entities that are destroyed in the tables that have such watchers. */
void watch_deaths(db_storage *storage, const uint8_t *watchers);

/* Ends all watchers, and the listing of deaths. No system may be running. */
void watch_end_all(db_storage *storage);

void watch_note_death(db_storage *storage, pawl_entity entity);

/* Swaps the list of deaths with the caller's buffer. Returns false if some are missing from it,
 * because there were too many. */
bool watch_take_deaths(db_storage *storage, byte_buffer *deaths);

#endif
