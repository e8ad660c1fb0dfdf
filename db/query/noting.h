/* Notes what a cursor reads, for db/txn/reads.h. The caller holds the commit lock if the cursor
 * takes it. */
#ifndef PAWL_DB_QUERY_NOTING_H
#define PAWL_DB_QUERY_NOTING_H

#include "db/query/cursor_state.h"

/* Works out what the cursor must note. Call it once the cursor has its query. */
void noting_begin(pawl_cursor *cursor);

/* The slow part of noting_admit. */
pawl_status noting_admit_live(pawl_cursor *cursor);

/* Call it each time before the cursor looks at rows. */
static inline pawl_status noting_admit(pawl_cursor *cursor) {
    return UNLIKELY(cursor->reads_live) ? noting_admit_live(cursor) : PAWL_OK;
}

/* Notes all of the query's tables as read, unless the cursor has done so before. */
pawl_status noting_add_scan(pawl_cursor *cursor);

/* Lists rows through the cursor's seek, as seek_collect does, and notes the range. */
pawl_status noting_seek(pawl_cursor *cursor, uint64_t limit);

/* Notes the live values by which a listed row no longer matches. Its range alone would not tell if
 * they changed back before the commit. */
pawl_status noting_add_dropped(pawl_cursor *cursor, const row_ref *ref);

/* Notes the cells of the query's area, up to a distance from its center. */
pawl_status noting_add_area(pawl_cursor *cursor, double reach);

#endif
