#include "db/query/query.h"

#include "db/query/plan.h"

#include <math.h>

static void keep_archetypes(db_query *query, const uint64_t *kept) {
    for (uint32_t i = 0; i < archetype_words(query->schema); i++) {
        query->archetypes[i] &= kept[i];
    }
}

void query_need_position(db_query *query) {
    query->needs_position = true;
    keep_archetypes(query, archetypes_with_position(query->schema));
}

static pawl_status add_term(db_query *query, const schema_component *component, uint32_t flags) {
    uint32_t at = 0;
    while (at < query->term_count && query->terms[at].component != component) {
        at++;
    }
    if (at == MAX_QUERY_TERMS) {
        return FAIL(PAWL_LIMIT, "a query names at most %d components", MAX_QUERY_TERMS);
    }
    if (at == query->term_count) {
        query->terms[query->term_count++] = (query_term){component, 0};
    }
    if ((query->terms[at].flags & TERM_OPTIONAL) != 0 && (flags & TERM_COLUMN) != 0) {
        flags &= ~(uint32_t)TERM_ENABLED;
    }
    if ((flags & (TERM_ENABLED | TERM_DISABLED)) != 0) {
        /* A query that has named nothing else so far takes a singleton only now. */
        if (component->is_singleton && query->archetype == NULL && !query->is_narrowed) {
            bits_add(query->archetypes, component->table);
        }
        keep_archetypes(query, schema_holders(query->schema, component->number));
        query->is_narrowed = true;
    }
    query->has_attached |=
        component->is_attachable && (flags & (TERM_ENABLED | TERM_DISABLED | TERM_WITHOUT)) != 0;
    flags = query->terms[at].flags |= flags;
    if ((flags & TERM_OPTIONAL) != 0 &&
        (flags & (TERM_ENABLED | TERM_DISABLED | TERM_WITHOUT)) != 0) {
        return FAIL(PAWL_INVALID,
                    "the query has component \"%s\" as optional, and also needs it, excludes it, "
                    "or filters or orders by it",
                    component->name);
    }
    if ((flags & TERM_ENABLED) != 0 && (flags & (TERM_DISABLED | TERM_WITHOUT)) != 0) {
        return FAIL(PAWL_INVALID, "the query wants component \"%s\" both enabled and not",
                    component->name);
    }
    return PAWL_OK;
}

pawl_status query_add_terms(const db_schema *schema, db_query *query, const char *list,
                            uint32_t flags) {
    for (name_view name; list != NULL && name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(schema, name, &component));
        PAWL_TRY(add_term(query, component, flags));
    }
    return PAWL_OK;
}

static pawl_status add_field(const db_schema *schema, db_query *query, name_view name,
                             const schema_component **component, const schema_field **field) {
    PAWL_TRY(schema_find_field(schema, name, component, field));
    if (!field_is_comparable(*field)) {
        return FAIL(PAWL_INVALID, "field \"%.*s\" is an array or bytes, or a list; use a predicate",
                    NAME_ARGUMENTS(name));
    }
    return add_term(query, *component, TERM_ENABLED | TERM_COMPARED);
}

/* Gives a filter its value. A text goes to the end of the query's texts. */
static pawl_status set_value(const os_table *os, db_query *query, query_filter *filter,
                             pawl_scalar value) {
    PAWL_TRY(scalar_check(filter->component, filter->field, &value));
    if (filter->field->type != PAWL_TEXT) {
        filter->keys = key_range_of(filter->field, filter->comparison, value);
        return PAWL_OK;
    }
    const schema_field *field = filter->field;
    const char *text = value.as.text;
    folded_text folded;
    if (field->is_caseless) {
        if (!text_fold(text, strlen(text), &folded) && filter->comparison > PAWL_NE) {
            return FAIL(
                PAWL_INVALID,
                "the bound for caseless field \"%s\" is not UTF-8, or has over %d characters",
                field->name, MAX_FOLDED_CHARACTERS);
        }
        text = folded.text;
    }
    /* Whatever is longer than the field compares as its start does. */
    PAWL_TRY(buffer_append(os, &query->texts, text,
                           strnlen(text, field->is_unbounded || field->is_caseless
                                             ? PAWL_MAX_VALUE_BYTES + 1
                                             : field->size)));
    return buffer_append(os, &query->texts, "", 1);
}

/* Call it once every filter has its value, since the texts may move until then. */
static void point_to_texts(db_query *query) {
    const char *text = (const char *)query->texts.data;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        if (query->filters[i].field->type == PAWL_TEXT) {
            query->filters[i].text = text;
            text += strlen(text) + 1;
        }
    }
}

static pawl_status add_filter(const os_table *os, const db_schema *schema, db_query *query,
                              const pawl_filter *declared) {
    query_filter *filter = &query->filters[query->filter_count];
    PAWL_TRY(
        add_field(schema, query, name_of(declared->field), &filter->component, &filter->field));
    if ((uint32_t)declared->comparison > PAWL_GE) {
        return FAIL(PAWL_INVALID, "the filter on \"%s\" has no valid comparison", declared->field);
    }
    filter->comparison = declared->comparison;
    filter->text = NULL;
    query->tests_rows |= !filter_reads_page(filter);
    query->filter_count++;
    return set_value(os, query, filter, declared->value);
}

static pawl_status add_filters(const os_table *os, const db_schema *schema, db_query *query,
                               const pawl_query *declared) {
    if (declared->filter_count > PAWL_MAX_FILTERS) {
        return FAIL(PAWL_LIMIT, "a query has at most %d filters", PAWL_MAX_FILTERS);
    }
    for (size_t i = 0; i < declared->filter_count; i++) {
        REQUIRE(declared->filters);
        PAWL_TRY(add_filter(os, schema, query, &declared->filters[i]));
    }
    point_to_texts(query);
    return PAWL_OK;
}

pawl_status query_add_location_terms(const db_schema *schema, db_query *query,
                                     bool with_positions) {
    FOR_EACH_TAKEN (number, query) {
        const schema_archetype *archetype = &schema->archetypes[number];
        const space_layout *layout = &archetype->space;
        if (layout->axis_count == 0) {
            continue;
        }
        if (with_positions) {
            PAWL_TRY(add_term(query, archetype->columns[layout->position_column].component,
                              TERM_LOCATES));
        }
        if (layout->realm_column != NO_COLUMN) {
            PAWL_TRY(
                add_term(query, archetype->columns[layout->realm_column].component, TERM_LOCATES));
        }
    }
    return PAWL_OK;
}

static pawl_status check_area(const query_area *area) {
    bool is_sound = area->radius >= 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        is_sound &=
            isfinite(area->center[axis]) && !isnan(area->low[axis]) && !isnan(area->high[axis]);
    }
    return is_sound
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "an area needs a finite center, a radius of 0 or more, "
                      "and corners that are numbers; its center is (%g, %g, %g), and its radius %g",
                      (double)area->center[0], (double)area->center[1], (double)area->center[2],
                      (double)area->radius);
}

static pawl_status read_area(const pawl_query *declared, query_area *area) {
    *area = (query_area){.kind = declared->area,
                         .nearest_first = declared->nearest_first,
                         .realm = declared->realm,
                         .radius = declared->radius};
    memcpy(area->low, declared->low, sizeof area->low);
    memcpy(area->high, declared->high, sizeof area->high);
    memcpy(area->center, declared->center, sizeof area->center);
    if (area->kind < PAWL_IN_REALM || area->kind > PAWL_IN_RADIUS) {
        return FAIL(PAWL_INVALID, "`realm`, `nearest_first`, a box and a radius need an `area`: "
                                  "PAWL_IN_REALM, PAWL_IN_BOX or PAWL_IN_RADIUS");
    }
    if (area->nearest_first && declared->order_by != NULL) {
        return FAIL(PAWL_INVALID, "a query has `nearest_first` or `order_by`, and not both");
    }
    return check_area(area);
}

/* No entity has a singleton and another component. */
static pawl_status check_singleton(const db_query *query) {
    const schema_component *singleton = NULL;
    uint32_t needed = 0;
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0) {
            needed++;
            singleton = term->component->is_singleton ? term->component : singleton;
        }
    }
    return singleton == NULL || needed == 1
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "the query needs the singleton \"%s\" and another component, which no entity "
                      "has; name it in the system's own `reads` or `writes`, and reach it with "
                      "PAWL_SINGLETON",
                      singleton->name);
}

pawl_status query_check_archetype(const db_query *query) {
    if (query->archetype != NULL && query->needs_position &&
        query->archetype->space.axis_count == 0) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" names no position", query->archetype->name);
    }
    for (uint32_t i = 0; query->archetype != NULL && i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0) {
            PAWL_TRY(archetype_check_component(query->schema, query->archetype, term->component));
        }
    }
    return PAWL_OK;
}

/* Reversing all fields and the whole order changes only that of the ties. */
static pawl_status add_order(const db_schema *schema, db_query *query, const char *list) {
    for (name_view name; name_list_next(&list, &name);) {
        if (query->order_count == PAWL_MAX_ORDER_FIELDS) {
            return FAIL(PAWL_LIMIT, "a query is ordered by at most %d fields",
                        PAWL_MAX_ORDER_FIELDS);
        }
        order_term *term = &query->orders[query->order_count++];
        term->is_reversed = name.text[0] == '-';
        PAWL_TRY(
            add_field(schema, query,
                      (name_view){name.text + term->is_reversed, name.length - term->is_reversed},
                      &term->component, &term->field));
    }
    if (query->order_count == 0) {
        return FAIL(PAWL_INVALID, "`order_by` names no field; write \"Component.field\"");
    }
    const bool flips = query->orders[query->order_count - 1].is_reversed;
    for (uint32_t i = 0; i < query->order_count; i++) {
        query->orders[i].is_reversed ^= flips;
    }
    query->descending ^= flips;
    return PAWL_OK;
}

static bool speaks_of_area(const pawl_query *declared) {
    bool speaks = declared->area != PAWL_ANYWHERE || declared->nearest_first ||
                  declared->realm.id != 0 || declared->radius != 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        speaks |=
            declared->low[axis] != 0 || declared->high[axis] != 0 || declared->center[axis] != 0;
    }
    return speaks;
}

pawl_status query_compile(const os_table *os, const db_schema *schema, const pawl_query *declared,
                          db_query *query) {

    memset(query, 0, offsetof(db_query, texts));
    query->texts.size = 0;
    query->schema = schema;
    query->predicate = declared->predicate;
    query->user = declared->user;
    query->limit = declared->limit > 0 ? declared->limit : UINT64_MAX;
    query->descending =
        declared->descending && (declared->order_by != NULL || declared->nearest_first);
    if (declared->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(schema, name_of(declared->archetype), &query->archetype));
    }
    for (uint32_t i = 0; i < archetype_words(schema); i++) {
        query->archetypes[i] = query->archetype == NULL ? archetypes_in_use(schema)[i] : 0;
    }
    if (query->archetype != NULL) {
        bits_add(query->archetypes, query->archetype->number);
    }
    PAWL_TRY(query_add_terms(schema, query, declared->optional, TERM_OPTIONAL | TERM_COLUMN));
    PAWL_TRY(query_add_terms(schema, query, declared->reads, TERM_ENABLED | TERM_COLUMN));
    PAWL_TRY(query_add_terms(schema, query, declared->writes,
                             TERM_ENABLED | TERM_COLUMN | TERM_WRITTEN));
    PAWL_TRY(query_add_terms(schema, query, declared->with, TERM_ENABLED));
    PAWL_TRY(query_add_terms(schema, query, declared->without, TERM_WITHOUT));
    PAWL_TRY(query_add_terms(schema, query, declared->disabled, TERM_DISABLED | TERM_COLUMN));
    PAWL_TRY(add_filters(os, schema, query, declared));
    if (declared->order_by != NULL) {
        PAWL_TRY(add_order(schema, query, declared->order_by));
    }
    if (UNLIKELY(speaks_of_area(declared))) {
        PAWL_TRY(read_area(declared, &query->area));
        query_need_position(query);
        query->uses_grid = !declared->no_index;
        PAWL_TRY(query_add_location_terms(schema, query, true));
    }
    if (UNLIKELY(query->term_count > 1)) {
        PAWL_TRY(check_singleton(query));
    }
    query_choose_plan(query, declared->no_index || query->needs_position);
    return query_check_archetype(query);
}

static pawl_status bind_area(const pawl_bindings *bindings, query_area *area) {
    if (area->kind == PAWL_ANYWHERE || (bindings->radius != NULL && area->kind != PAWL_IN_RADIUS) ||
        ((bindings->low != NULL || bindings->high != NULL) && area->kind != PAWL_IN_BOX)) {
        return FAIL(
            PAWL_INVALID,
            "the bindings give a part of an area that the prepared query's `area` does not have");
    }
    area->realm = bindings->realm != NULL ? *bindings->realm : area->realm;
    area->radius = bindings->radius != NULL ? *bindings->radius : area->radius;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        area->low[axis] = bindings->low != NULL ? bindings->low[axis] : area->low[axis];
        area->high[axis] = bindings->high != NULL ? bindings->high[axis] : area->high[axis];
        area->center[axis] = bindings->center != NULL ? bindings->center[axis] : area->center[axis];
    }
    return check_area(area);
}

pawl_status query_bind(const os_table *os, const db_query *original, const pawl_bindings *bindings,
                       db_query *query) {
    const bool has_values = bindings->values != NULL;
    if (bindings->value_count != (has_values ? original->filter_count : 0)) {
        return FAIL(
            PAWL_INVALID, "the prepared query has %u filters, and the bindings have %zu values%s",
            original->filter_count, bindings->value_count, has_values ? "" : " at a null pointer");
    }
    memcpy(query, original, offsetof(db_query, texts));
    query->texts.size = 0;
    for (uint32_t i = 0; i < archetype_words(query->schema); i++) {
        query->archetypes[i] = original->archetypes[i];
    }
    for (uint32_t i = 0; i < query->term_count; i++) {
        query->terms[i] = original->terms[i];
    }
    for (uint32_t i = 0; i < query->order_count; i++) {
        query->orders[i] = original->orders[i];
    }
    for (uint32_t i = 0; i < query->filter_count; i++) {
        query_filter *filter = &query->filters[i];
        *filter = original->filters[i];
        if (has_values || filter->text != NULL) {
            PAWL_TRY(set_value(os, query, filter,
                               has_values ? bindings->values[i] : pawl_text(filter->text)));
        }
    }
    point_to_texts(query);
    query->limit = or_default(bindings->limit, query->limit);
    query->user = bindings->user != NULL ? bindings->user : query->user;
    const bool moves_area = bindings->realm != NULL || bindings->low != NULL ||
                            bindings->high != NULL || bindings->center != NULL ||
                            bindings->radius != NULL;
    return moves_area ? bind_area(bindings, &query->area) : PAWL_OK;
}

void query_add_access(const db_query *query, const db_schema *schema, access_set *set) {
    for (uint32_t i = 0; i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        access_add_component(set, schema, term->component, (term->flags & TERM_WRITTEN) != 0);
    }
    FOR_EACH_TAKEN (i, query) {
        access_add(set, archetype_resource(schema, &schema->archetypes[i]), false);
    }
}

pawl_scalar pawl_int(int64_t x) {
    return (pawl_scalar){PAWL_SCALAR_INT, {.i = x}};
}

pawl_scalar pawl_uint(uint64_t x) {
    return (pawl_scalar){PAWL_SCALAR_UINT, {.u = x}};
}

pawl_scalar pawl_float(double x) {
    return (pawl_scalar){PAWL_SCALAR_FLOAT, {.f = x}};
}

pawl_scalar pawl_text(const char *x) {
    return (pawl_scalar){PAWL_SCALAR_TEXT, {.text = x}};
}

pawl_scalar pawl_link(pawl_entity x) {
    return (pawl_scalar){PAWL_SCALAR_LINK, {.u = x.id}};
}
