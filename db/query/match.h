/* Tests single rows against a query, as a transaction sees them. Each row must be alive, and the
 * caller has access to the components that the query compares. */
#ifndef PAWL_DB_QUERY_MATCH_H
#define PAWL_DB_QUERY_MATCH_H

#include "db/query/query.h"
#include "db/txn/seek.h"

/* Whether a component's value passes a filter on a field that is not unbounded. */
bool filter_holds(const query_filter *filter, const uint8_t *value);

/* Tests every condition of the query except its predicate. */
pawl_status query_matches(const db_query *query, pawl_txn *txn, const row_ref *ref, bool *is_match);

/* Tests every condition of the query except its predicate and its area. */
pawl_status query_matches_values(const db_query *query, pawl_txn *txn, const row_ref *ref,
                                 bool *is_match);

/* Narrows a seek to the range that the query's filters allow on its index. */
void query_bound_seek(const db_query *query, index_seek *seek);

/* Tests the row's realm. A link that names no realm counts as null. */
pawl_status row_is_in_realm(pawl_txn *txn, const row_ref *ref, pawl_entity realm, bool *is_inside);

static inline double area_distance_squared(const query_area *area, const double *point,
                                           uint32_t axis_count) {
    const double x = point[0] - area->center[0];
    const double y = point[1] - area->center[1];
    const double z = axis_count == AXES ? point[2] - area->center[2] : 0;
    return x * x + y * y + z * z;
}

/* Whether a point lies in the area. A search for the nearest first also limits the square of the
 * distance to `reach`. */
static inline bool area_holds_point(const query_area *area, double reach, const double *point,
                                    uint32_t axis_count) {
    bool holds = true;
    for (uint32_t axis = 0; area->kind == PAWL_IN_BOX && axis < axis_count; axis++) {
        holds &= point[axis] >= area->low[axis] && point[axis] <= area->high[axis];
    }
    if (area->kind == PAWL_IN_RADIUS && area->radius * area->radius < reach) {
        reach = area->radius * area->radius;
    }
    return holds && ((area->kind != PAWL_IN_RADIUS && !area->nearest_first) ||
                     area_distance_squared(area, point, axis_count) <= reach);
}

/* Tests the row's realm, and that its position is enabled and passes area_holds_point. */
pawl_status area_holds_row(const query_area *area, double reach, pawl_txn *txn, const row_ref *ref,
                           bool *is_inside);

#endif
