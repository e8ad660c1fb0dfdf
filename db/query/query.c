#include "db/query/query.h"

#include "db/query/area.h"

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
    flags = query->terms[at].flags |= flags;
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

static pawl_status add_field(const db_schema *schema, db_query *query, const char *name,
                             const schema_component **component, const schema_field **field) {
    PAWL_TRY(schema_find_field(schema, name, component, field));
    if (!field_is_comparable(*field)) {
        return FAIL(PAWL_INVALID, "field \"%s\" is an array or bytes; use a predicate", name);
    }
    return add_term(query, *component, TERM_ENABLED | TERM_COMPARED);
}

static pawl_status add_filter(const pawl_db *db, db_query *query, const pawl_filter *declared) {
    query_filter *filter = &query->filters[query->filter_count];
    PAWL_TRY(add_field(&db->schema, query, declared->field, &filter->component, &filter->field));
    PAWL_TRY(scalar_check(filter->component, filter->field, declared->value));
    if ((uint32_t)declared->comparison > PAWL_GE) {
        return FAIL(PAWL_INVALID, "the filter on \"%s\" has no valid comparison", declared->field);
    }
    filter->comparison = declared->comparison;
    filter->text = NULL;
    query->filter_count++;
    if (filter->field->type != PAWL_TEXT) {
        filter->keys = key_range_of(filter->field, filter->comparison, declared->value);
        return PAWL_OK;
    }
    /* Whatever is longer than the field compares as its start does. */
    const char *text = declared->value.as.text;
    PAWL_TRY(buffer_append(db->os, &query->texts, text, strnlen(text, filter->field->size)));
    return buffer_append(db->os, &query->texts, "", 1);
}

static pawl_status add_filters(const pawl_db *db, db_query *query, const pawl_query *declared) {
    if (declared->filter_count > PAWL_MAX_FILTERS) {
        return FAIL(PAWL_LIMIT, "a query has at most %d filters", PAWL_MAX_FILTERS);
    }
    for (size_t i = 0; i < declared->filter_count; i++) {
        REQUIRE(declared->filters);
        PAWL_TRY(add_filter(db, query, &declared->filters[i]));
    }
    const char *text = (const char *)query->texts.data;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        if (query->filters[i].field->type == PAWL_TEXT) {
            query->filters[i].text = text;
            text += strlen(text) + 1;
        }
    }
    return PAWL_OK;
}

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

/* By rule and never by statistics: the plan decides the order of iteration, which must be the same
 * after a restart, when the trees have another shape. */
static void plan(const pawl_db *db, db_query *query, bool no_index) {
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
    query->index = best != NULL ? &db->indexes[best->index] : NULL;
    query->sorts = order != NULL && order != best;
    query->index_decides = best != NULL && best->type != PAWL_TEXT && query->term_count == 1 &&
                           query->archetype == NULL;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        query->index_decides &=
            query->filters[i].field == best && query->filters[i].comparison != PAWL_NE;
    }
}

pawl_status query_add_location_terms(const db_schema *schema, db_query *query,
                                     bool with_positions) {
    for (const schema_archetype *archetype = schema->archetypes;
         archetype < schema->archetypes + schema->archetype_count; archetype++) {
        const space_layout *layout = &archetype->space;
        if (layout->axis_count == 0 || !query_takes(query, archetype)) {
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

pawl_status query_check_archetype(const db_query *query) {
    if (query->archetype != NULL && query->needs_position &&
        query->archetype->space.axis_count == 0) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" names no position", query->archetype->name);
    }
    for (uint32_t i = 0; query->archetype != NULL && i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0 &&
            query->archetype->column_of[term->component->number] == NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"",
                        query->archetype->name, term->component->name);
        }
    }
    return PAWL_OK;
}

pawl_status query_compile(const pawl_db *db, const pawl_query *declared, db_query *query) {
    const db_schema *schema = &db->schema;
    memset(query, 0, offsetof(db_query, texts));
    query->texts.size = 0;
    query->predicate = declared->predicate;
    query->user = declared->user;
    query->limit = declared->limit > 0 ? declared->limit : UINT64_MAX;
    query->descending = declared->descending && declared->order_by != NULL;
    if (declared->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(schema, name_of(declared->archetype), &query->archetype));
    }
    PAWL_TRY(query_add_terms(schema, query, declared->reads, TERM_ENABLED | TERM_COLUMN));
    PAWL_TRY(query_add_terms(schema, query, declared->writes,
                             TERM_ENABLED | TERM_COLUMN | TERM_WRITTEN));
    PAWL_TRY(query_add_terms(schema, query, declared->with, TERM_ENABLED));
    PAWL_TRY(query_add_terms(schema, query, declared->without, TERM_WITHOUT));
    PAWL_TRY(query_add_terms(schema, query, declared->disabled, TERM_DISABLED | TERM_COLUMN));
    PAWL_TRY(add_filters(db, query, declared));
    if (declared->order_by != NULL) {
        PAWL_TRY(add_field(schema, query, declared->order_by, &query->order_component,
                           &query->order_field));
    }
    if (UNLIKELY(declared->area != PAWL_ANYWHERE || declared->nearest_first ||
                 declared->realm.id != 0)) {
        PAWL_TRY(area_read(declared, &query->area));
        query->needs_position = true;
        query->uses_grid = !declared->no_index;
        PAWL_TRY(query_add_location_terms(schema, query, true));
    }
    plan(db, query, declared->no_index || query->needs_position);
    return query_check_archetype(query);
}

bool query_takes(const db_query *query, const schema_archetype *archetype) {
    if (query->needs_position && archetype->space.axis_count == 0) {
        return false;
    }
    if (query->archetype != NULL) {
        return query->archetype == archetype;
    }
    for (uint32_t i = 0; i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0 &&
            archetype->column_of[term->component->number] == NO_COLUMN) {
            return false;
        }
    }
    return true;
}

void query_add_access(const db_query *query, const db_schema *schema, access_set *set) {
    for (uint32_t i = 0; i < query->term_count; i++) {
        const query_term *term = &query->terms[i];
        access_add_component(set, schema, term->component, (term->flags & TERM_WRITTEN) != 0);
    }
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        if (query_takes(query, &schema->archetypes[i])) {
            access_add(set, archetype_resource(schema, &schema->archetypes[i]), false);
        }
    }
}

bool filter_holds(const query_filter *filter, const uint8_t *value) {
    const schema_field *field = filter->field;
    if (filter->text == NULL) {
        const uint64_t key = key_of_number(field, value);
        return (key >= filter->keys.low && key <= filter->keys.high) !=
               (filter->comparison == PAWL_NE);
    }
    const int order = strncmp((const char *)value + field->offset, filter->text, field->size);
    const bool holds[] = {
        [PAWL_EQ] = order == 0,
        [PAWL_NE] = order != 0,
        [PAWL_LT] = order<0, [PAWL_LE] = order <= 0, [PAWL_GT] = order> 0,
        [PAWL_GE] = order >= 0,
    };
    return holds[filter->comparison];
}

OUT_OF_LINE bool query_matches_values(const db_query *query, const pawl_txn *txn,
                                      const row_ref *ref) {
    const db_table *table = ref->table;
    if (query->archetype != NULL && query->archetype != table->archetype) {
        return false;
    }
    for (uint32_t i = 0; i < query->term_count; i++) {
        const uint32_t flags = query->terms[i].flags;
        const uint32_t column = table->column_of[query->terms[i].component->number];
        uint32_t excluded = TERM_ENABLED | TERM_DISABLED;
        if (column != NO_COLUMN) {
            excluded = row_is_enabled(ref, column) ? TERM_DISABLED | TERM_WITHOUT : TERM_ENABLED;
        }
        if ((flags & excluded) != 0) {
            return false;
        }
    }
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        if (!filter_holds(filter,
                          row_value(txn, ref, table->column_of[filter->component->number]))) {
            return false;
        }
    }
    return true;
}

bool query_matches(const db_query *query, const pawl_txn *txn, const row_ref *ref) {
    return query_matches_values(query, txn, ref) &&
           (query->area.kind == PAWL_ANYWHERE || area_holds(&query->area, txn, ref));
}

/* For text the bounds include the text itself; the filter has the last word. */
void query_bound_seek(const db_query *query, index_seek *seek) {
    const uint32_t words = seek->index->words;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        if (filter->field != seek->index->field || filter->comparison == PAWL_NE) {
            continue;
        }
        uint64_t text_key[BTREE_MAX_KEY_WORDS];
        const uint64_t *low = &filter->keys.low;
        const uint64_t *high = &filter->keys.high;
        if (filter->text != NULL) {
            key_of_text(filter->text, filter->field->size, words, text_key);
            low = filter->comparison == PAWL_EQ || filter->comparison >= PAWL_GT ? text_key : NULL;
            high = filter->comparison < PAWL_GT ? text_key : NULL;
        }
        if (low != NULL && key_compare(low, seek->low, words) > 0) {
            memcpy(seek->low, low, words * sizeof *low);
        }
        if (high != NULL && key_compare(high, seek->high, words) < 0) {
            memcpy(seek->high, high, words * sizeof *high);
        }
    }
    seek->exhausted = key_compare(seek->low, seek->high, words) > 0;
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

pawl_status pawl_query_plan(pawl_db *db, const pawl_query *declared, pawl_plan *planned) {
    REQUIRE(db);
    REQUIRE(declared);
    REQUIRE(planned);
    db_query query;
    query.texts = (byte_buffer){0};
    const pawl_status status = query_compile(db, declared, &query);
    buffer_release(db->os, &query.texts);
    PAWL_TRY(status);
    *planned = (pawl_plan){query.index != NULL ? query.index->name : NULL,
                           query.sorts || query.area.nearest_first, query.uses_grid};
    return PAWL_OK;
}

/* Null if the field can hold no such value. */
static const uint64_t *key_to_find(const schema_field *field, pawl_scalar scalar, uint64_t *key) {
    if (field->type == PAWL_TEXT) {
        key_of_text(scalar.as.text, field->size, key_words(field), key);
        return key;
    }
    const key_range keys = key_range_of(field, PAWL_EQ, scalar);
    key[0] = keys.low;
    return keys.low == keys.high ? key : NULL;
}

static pawl_status find_index(pawl_txn *txn, const char *name) {
    if (txn->last_index != NULL && name != NULL && strcmp(txn->last_index->name, name) == 0) {
        return PAWL_OK;
    }
    const schema_component *component = NULL;
    const schema_field *field = NULL;
    PAWL_TRY(schema_find_field(&txn->db->schema, name, &component, &field));
    if (field->flags == 0) {
        return FAIL(PAWL_INVALID, "field \"%s\" has no index; add PAWL_INDEXED, or use a query",
                    name);
    }
    txn->last_index = &txn->db->indexes[field->index];
    return PAWL_OK;
}

static pawl_status find(pawl_txn *txn, const char *name, pawl_scalar scalar, pawl_entity *entity) {
    PAWL_TRY(find_index(txn, name));
    const schema_component *component = txn->last_index->component;
    const schema_field *field = txn->last_index->field;
    PAWL_TRY(scalar_check(component, field, scalar));
    PAWL_TRY(txn_check_access(txn, component, false));
    uint64_t words[BTREE_MAX_KEY_WORDS];
    const uint64_t *key = key_to_find(field, scalar, words);
    const bool locks = txn_needs_lock(txn, component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, false));
    }
    row_list found;
    row_list_open(&found, txn->db->os);
    const pawl_status status =
        key != NULL ? seek_equal(txn, txn->last_index, key, 1, &found) : PAWL_OK;
    if (locks) {
        db_unlock(txn->db);
    }
    if (status == PAWL_OK && found.count > 0) {
        *entity = found.refs[0].entity;
    }
    row_list_close(&found);
    return status != PAWL_OK || entity->id != 0
               ? status
               : FAIL(PAWL_NOT_FOUND, "no entity has that value in \"%s\"", name);
}

pawl_status pawl_txn_find(pawl_txn *txn, const char *field, pawl_scalar key, pawl_entity *entity) {
    REQUIRE(entity);
    entity->id = 0;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, find(txn, field, key, entity));
}
