/* Chooses how a query finds its rows. It goes by rule and never by statistics: the plan decides the
 * order of iteration, which must be the same after a restart, when the trees have another shape. */
#ifndef PAWL_DB_QUERY_PLAN_H
#define PAWL_DB_QUERY_PLAN_H

#include "db/query/query.h"

/* Sets `indexed_field`, `index_decides` and `sorts`, from the filters and the order. */
void query_choose_plan(db_query *query, bool no_index);

#endif
