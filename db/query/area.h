/* Finds the rows in an area, as a transaction sees them. The caller has the right to their places.
 */
#ifndef PAWL_DB_QUERY_AREA_H
#define PAWL_DB_QUERY_AREA_H

#include "db/query/query.h"

pawl_status area_read(const pawl_query *declared, query_area *area);

bool area_holds(const query_area *area, const pawl_txn *txn, const row_ref *ref);

/* False if a grid that the query needs has fallen behind. */
bool area_can_search(const pawl_db *db, const db_query *query);

/* Lists the matches, but for the predicate. Of the nearest first, it lists at least `wanted`. */
pawl_status area_search(pawl_txn *txn, const db_query *query, uint64_t wanted, row_list *found);

/* By distance, and then id. */
pawl_status area_sort(pawl_txn *txn, const query_area *area, row_list *list);

#endif
