/* Finds the rows in an area through the grid, as a transaction sees them. The caller has access to
 * their positions and realms. */
#ifndef PAWL_DB_QUERY_AREA_H
#define PAWL_DB_QUERY_AREA_H

#include "db/query/match.h"

/* Whether the query is to use the grids, and none of them has fallen behind for lack of memory. */
bool area_can_search(const db_world *world, const db_query *query);

/* Lists the rows that match in all but the predicate, and are not in `passed`. It may stop once it
 * has `wanted`, which are the nearest if the query asks for that. `reach` gets the distance up to
 * which it has looked. */
pawl_status area_search(pawl_txn *txn, const db_query *query, uint64_t wanted,
                        const hash_map *passed, row_list *found, double *reach);

/* Gives the cells of the area that are within a distance of its center. False if there are none. */
bool area_cells(const query_area *area, const grid_shape *shape, double reach, uint32_t axis_count,
                cell_box *box);

/* Orders the list by distance from the area's center, and then by id, and keeps the first `limit`.
 */
pawl_status area_sort(pawl_txn *txn, const db_query *query, row_list *list, uint64_t limit);

#endif
