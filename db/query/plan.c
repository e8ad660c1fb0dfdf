#include "db/query/plan.h"

typedef enum reach { REACH_ALL, REACH_OPEN_RANGE, REACH_RANGE, REACH_EQUAL, REACH_ONE } reach;

/* What an index can do for a query. */
typedef struct candidate {
    const schema_field *field;
    reach narrowed;
    uint32_t equal_parts; /* its first so many have one value each */
    uint32_t bound_parts; /* those, and the next if that has a range */
    bool gives_order;
} candidate;

static reach reach_of(const db_query *query, const schema_field *field) {
    bool has_low = false;
    bool has_high = false;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        if (filter->field == field && filter->comparison == PAWL_EQ) {
            return REACH_EQUAL;
        }
        has_low |= filter->field == field && filter->comparison >= PAWL_GT;
        has_high |= filter->field == field &&
                    (filter->comparison == PAWL_LT || filter->comparison == PAWL_LE);
    }
    return (reach)(has_low + has_high);
}

static bool is_among_parts(const schema_field *indexed, uint32_t count, const schema_field *field) {
    while (count > 0 && key_part(indexed, count - 1) != field) {
        count--;
    }
    return count > 0;
}

/* Ties are ordered by id, so the order must use up the parts that have no single value. */
static bool gives_order(const db_query *query, const candidate *index) {
    uint32_t part = index->equal_parts;
    for (const order_term *term = query->orders; term < query->orders + query->order_count;
         term++) {
        if (is_among_parts(index->field, index->equal_parts, term->field)) {
            continue;
        }
        if (part == key_part_count(index->field) || key_part(index->field, part++) != term->field ||
            term->is_reversed) {
            return false;
        }
    }
    return query->order_count > 0 && part == key_part_count(index->field);
}

static candidate judge(const db_query *query, const schema_field *indexed) {
    candidate index = {.field = indexed};
    while (index.equal_parts < key_part_count(indexed) &&
           (index.narrowed = reach_of(query, key_part(indexed, index.equal_parts))) ==
               REACH_EQUAL) {
        index.equal_parts++;
    }
    index.bound_parts =
        index.equal_parts + (index.narrowed != REACH_ALL && index.narrowed != REACH_EQUAL);
    if (index.equal_parts > 0) {
        index.narrowed =
            index.equal_parts == key_part_count(indexed) && (indexed->flags & PAWL_UNIQUE) != 0
                ? REACH_ONE
                : REACH_EQUAL;
    }
    index.gives_order = gives_order(query, &index);
    return index;
}

static bool is_narrower(const candidate *a, const candidate *b) {
    return a->narrowed != b->narrowed
               ? a->narrowed > b->narrowed
               : a->equal_parts + a->bound_parts > b->equal_parts + b->bound_parts;
}

static void consider(const db_query *query, const schema_field *indexed, candidate *narrowest,
                     candidate *ordered) {
    const candidate index = judge(query, indexed);
    *narrowest = is_narrower(&index, narrowest) ? index : *narrowest;
    *ordered = index.gives_order && (ordered->field == NULL || is_narrower(&index, ordered))
                   ? index
                   : *ordered;
}

/* Considers the indexes that start with a field. */
static void consider_field(const db_query *query, const schema_component *component,
                           const schema_field *field, candidate *narrowest, candidate *ordered) {
    if (field->flags != 0) {
        consider(query, field, narrowest, ordered);
    }
    for (uint32_t i = 0; i < component->compound_count; i++) {
        if (component->compounds[i].parts[0] == field) {
            consider(query, &component->compounds[i], narrowest, ordered);
        }
    }
}

void query_choose_plan(db_query *query, bool no_index) {
    candidate best = {0};
    candidate ordered = {0};
    for (uint32_t i = 0; !no_index && i < query->filter_count; i++) {
        consider_field(query, query->filters[i].component, query->filters[i].field, &best,
                       &ordered);
    }
    if (!no_index && query->order_count > 0) {
        consider_field(query, query->orders[0].component, query->orders[0].field, &best, &ordered);
    }
    if (ordered.field != NULL &&
        (best.narrowed < REACH_EQUAL ||
         (ordered.narrowed == best.narrowed && ordered.equal_parts >= best.equal_parts))) {
        best = ordered;
    }
    query->indexed_field = best.field;
    query->sorts = query->order_count > 0 && !best.gives_order;
    query->index_decides = best.field != NULL && query->term_count == 1 && query->archetype == NULL;
    for (uint32_t i = 0; query->index_decides && i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        query->index_decides = is_among_parts(best.field, best.bound_parts, filter->field) &&
                               filter->field->type != PAWL_TEXT && filter->comparison != PAWL_NE;
    }
}
