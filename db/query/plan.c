#include "db/query/plan.h"

typedef enum reach { REACH_ALL, REACH_OPEN_RANGE, REACH_RANGE, REACH_EQUAL, REACH_ONE } reach;

static reach reach_of(const db_query *query, const schema_field *field) {
    bool has_low = false;
    bool has_high = false;
    for (uint32_t i = 0; field->flags != 0 && i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        if (filter->field == field && filter->comparison == PAWL_EQ) {
            return (field->flags & PAWL_UNIQUE) != 0 ? REACH_ONE : REACH_EQUAL;
        }
        has_low |= filter->field == field && filter->comparison >= PAWL_GT;
        has_high |= filter->field == field &&
                    (filter->comparison == PAWL_LT || filter->comparison == PAWL_LE);
    }
    return (reach)(has_low + has_high);
}

void query_choose_plan(db_query *query, bool no_index) {
    const schema_field *best = NULL;
    reach narrowest = REACH_ALL;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const reach narrowed = reach_of(query, query->filters[i].field);
        if (narrowed > narrowest) {
            narrowest = narrowed;
            best = query->filters[i].field;
        }
    }
    const schema_field *order = query->order_field;
    if (order != NULL && order->flags != 0 &&
        (narrowest < REACH_EQUAL || reach_of(query, order) == narrowest)) {
        best = order;
    }
    best = no_index ? NULL : best;
    query->indexed_field = best;
    query->sorts = order != NULL && order != best;
    query->index_decides = best != NULL && best->type != PAWL_TEXT && query->term_count == 1 &&
                           query->archetype == NULL;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        query->index_decides &=
            query->filters[i].field == best && query->filters[i].comparison != PAWL_NE;
    }
}
