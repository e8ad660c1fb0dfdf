/* Decides which rows of a scan's block match, as the bits of its `selected`. */
#ifndef PAWL_DB_QUERY_SELECT_H
#define PAWL_DB_QUERY_SELECT_H

#include "db/query/scan.h"

static inline bool is_needed_attachable(const query_term *term) {
    return term->component->is_attachable && (term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0;
}

/* Whether the pages' and the carriers' bits alone decide the block's matches, and none has been
 * read yet. */
bool selection_is_plain_and_fresh(const table_scan *scan);

/* For such a block: whether all its rows match. */
bool selection_is_whole_block(const table_scan *scan);

/* For such a block: computes all words of `selected`, but for those with a doubtful carrier. */
void select_plainly(table_scan *scan);

/* Does what select_plainly does for the whole block in one pass, and returns true, if all its
 * carriers are certain and nothing but their bits can rule a row out. */
bool select_sure_carriers(table_scan *scan);

/* Computes a cluster's word of `selected`. Rows with versions or staged changes are tested one
 * by one. The others cannot change meanwhile, so they must be known before their bits and bytes
 * are read. */
pawl_status select_cluster(table_scan *scan, uint32_t cluster);

#endif
