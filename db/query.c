#include "db/query.h"

#include "db/area.h"

static pawl_status add_term(query *compiled, const schema_component *component, uint32_t flags) {
    uint32_t at = 0;
    while (at < compiled->term_count && compiled->terms[at].component != component) {
        at++;
    }
    if (at == MAX_QUERY_TERMS) {
        return FAIL(PAWL_LIMIT, "a query names at most %d components", MAX_QUERY_TERMS);
    }
    if (at == compiled->term_count) {
        compiled->terms[compiled->term_count++] = (query_term){component, 0};
    }
    flags = compiled->terms[at].flags |= flags;
    if ((flags & TERM_ENABLED) != 0 && (flags & (TERM_DISABLED | TERM_WITHOUT)) != 0) {
        return FAIL(PAWL_INVALID, "the query wants component \"%s\" both enabled and not",
                    component->name);
    }
    return PAWL_OK;
}

pawl_status query_add_terms(const schema *in, query *compiled, const char *list, uint32_t flags) {
    for (name_view name; list != NULL && name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(in, name, &component));
        PAWL_TRY(add_term(compiled, component, flags));
    }
    return PAWL_OK;
}

static pawl_status add_field(const schema *in, query *compiled, const char *name,
                             const schema_component **component, const schema_field **field) {
    PAWL_TRY(schema_find_field(in, name, component, field));
    if (!field_is_comparable(*field)) {
        return FAIL(PAWL_INVALID, "field \"%s\" is an array or bytes; use a predicate", name);
    }
    return add_term(compiled, *component, TERM_ENABLED | TERM_COMPARED);
}

static pawl_status add_filter(const pawl_db *db, query *compiled, const pawl_filter *declared) {
    query_filter *filter = &compiled->filters[compiled->filter_count];
    PAWL_TRY(add_field(&db->schema, compiled, declared->field, &filter->component, &filter->field));
    PAWL_TRY(scalar_check(filter->component, filter->field, declared->value));
    if ((uint32_t)declared->comparison > PAWL_GE) {
        return FAIL(PAWL_INVALID, "the filter on \"%s\" has no valid comparison", declared->field);
    }
    filter->comparison = declared->comparison;
    filter->text = NULL;
    compiled->filter_count++;
    if (filter->field->type != PAWL_TEXT) {
        filter->keys = key_range_of(filter->field, filter->comparison, declared->value);
        return PAWL_OK;
    }
    /* Whatever is longer than the field compares as its start does. */
    const char *text = declared->value.as.text;
    PAWL_TRY(buffer_append(db->os, &compiled->texts, text, strnlen(text, filter->field->size)));
    return buffer_append(db->os, &compiled->texts, "", 1);
}

static pawl_status add_filters(const pawl_db *db, query *compiled, const pawl_query *declared) {
    if (declared->filter_count > PAWL_MAX_FILTERS) {
        return FAIL(PAWL_LIMIT, "a query has at most %d filters", PAWL_MAX_FILTERS);
    }
    for (size_t i = 0; i < declared->filter_count; i++) {
        REQUIRE(declared->filters);
        PAWL_TRY(add_filter(db, compiled, &declared->filters[i]));
    }
    const char *text = (const char *)compiled->texts.data;
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        if (compiled->filters[i].field->type == PAWL_TEXT) {
            compiled->filters[i].text = text;
            text += strlen(text) + 1;
        }
    }
    return PAWL_OK;
}

typedef enum reach { REACH_ALL, REACH_OPEN_RANGE, REACH_RANGE, REACH_EQUAL, REACH_ONE } reach;

static reach reach_of(const query *compiled, const schema_field *field) {
    bool has_low = false;
    bool has_high = false;
    for (uint32_t i = 0; field->flags != 0 && i < compiled->filter_count; i++) {
        const query_filter *filter = &compiled->filters[i];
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
static void plan(const pawl_db *db, query *compiled, bool no_index) {
    const schema_field *best = NULL;
    reach narrowest = REACH_ALL;
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        const reach narrowed = reach_of(compiled, compiled->filters[i].field);
        if (narrowed > narrowest) {
            narrowest = narrowed;
            best = compiled->filters[i].field;
        }
    }
    const schema_field *order = compiled->order_field;
    if (order != NULL && order->flags != 0 &&
        (narrowest < REACH_EQUAL || reach_of(compiled, order) == narrowest)) {
        best = order;
    }
    best = no_index ? NULL : best;
    compiled->index = best != NULL ? &db->indexes[best->index] : NULL;
    compiled->sorts = order != NULL && order != best;
    compiled->index_decides = best != NULL && best->type != PAWL_TEXT &&
                              compiled->term_count == 1 && compiled->archetype == NULL;
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        compiled->index_decides &=
            compiled->filters[i].field == best && compiled->filters[i].comparison != PAWL_NE;
    }
}

pawl_status query_add_places(const schema *in, query *compiled, bool with_positions) {
    for (const schema_archetype *archetype = in->archetypes;
         archetype < in->archetypes + in->archetype_count; archetype++) {
        const schema_place *place = &archetype->place;
        if (place->axis_count == 0 || !query_takes(compiled, archetype)) {
            continue;
        }
        PAWL_TRY(with_positions
                     ? add_term(compiled, archetype->columns[place->position_column].component,
                                TERM_PLACES)
                     : PAWL_OK);
        PAWL_TRY(
            place->realm_column != NO_COLUMN
                ? add_term(compiled, archetype->columns[place->realm_column].component, TERM_PLACES)
                : PAWL_OK);
    }
    return PAWL_OK;
}

pawl_status query_check_archetype(const query *compiled) {
    if (compiled->archetype != NULL && compiled->needs_position &&
        compiled->archetype->place.axis_count == 0) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" names no position", compiled->archetype->name);
    }
    for (uint32_t i = 0; compiled->archetype != NULL && i < compiled->term_count; i++) {
        const query_term *term = &compiled->terms[i];
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0 &&
            compiled->archetype->column_of[term->component->number] == NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"",
                        compiled->archetype->name, term->component->name);
        }
    }
    return PAWL_OK;
}

pawl_status query_compile(const pawl_db *db, const pawl_query *declared, query *compiled) {
    const schema *in = &db->schema;
    memset(compiled, 0, offsetof(query, texts));
    compiled->texts.size = 0;
    compiled->predicate = declared->predicate;
    compiled->user = declared->user;
    compiled->limit = declared->limit > 0 ? declared->limit : UINT64_MAX;
    compiled->descending = declared->descending && declared->order_by != NULL;
    if (declared->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(in, name_of(declared->archetype), &compiled->archetype));
    }
    PAWL_TRY(query_add_terms(in, compiled, declared->reads, TERM_ENABLED | TERM_COLUMN));
    PAWL_TRY(
        query_add_terms(in, compiled, declared->writes, TERM_ENABLED | TERM_COLUMN | TERM_WRITTEN));
    PAWL_TRY(query_add_terms(in, compiled, declared->with, TERM_ENABLED));
    PAWL_TRY(query_add_terms(in, compiled, declared->without, TERM_WITHOUT));
    PAWL_TRY(query_add_terms(in, compiled, declared->disabled, TERM_DISABLED | TERM_COLUMN));
    PAWL_TRY(add_filters(db, compiled, declared));
    if (declared->order_by != NULL) {
        PAWL_TRY(add_field(in, compiled, declared->order_by, &compiled->order_component,
                           &compiled->order_field));
    }
    if (UNLIKELY(declared->area != PAWL_ANYWHERE || declared->nearest_first ||
                 declared->realm.id != 0)) {
        PAWL_TRY(area_read(declared, &compiled->area));
        compiled->needs_position = true;
        compiled->uses_grid = !declared->no_index;
        PAWL_TRY(query_add_places(in, compiled, true));
    }
    plan(db, compiled, declared->no_index || compiled->needs_position);
    return query_check_archetype(compiled);
}

bool query_takes(const query *compiled, const schema_archetype *archetype) {
    if (compiled->needs_position && archetype->place.axis_count == 0) {
        return false;
    }
    if (compiled->archetype != NULL) {
        return compiled->archetype == archetype;
    }
    for (uint32_t i = 0; i < compiled->term_count; i++) {
        const query_term *term = &compiled->terms[i];
        if ((term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0 &&
            archetype->column_of[term->component->number] == NO_COLUMN) {
            return false;
        }
    }
    return true;
}

void query_add_rights(const query *compiled, const schema *in, rights *set) {
    for (uint32_t i = 0; i < compiled->term_count; i++) {
        const query_term *term = &compiled->terms[i];
        rights_add_component(set, in, term->component, (term->flags & TERM_WRITTEN) != 0);
    }
    for (uint32_t i = 0; i < in->archetype_count; i++) {
        if (query_takes(compiled, &in->archetypes[i])) {
            rights_add(set, archetype_right(in, &in->archetypes[i]), false);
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

OUT_OF_LINE bool query_matches_values(const query *compiled, const pawl_txn *txn,
                                      const row_ref *ref) {
    const table *rows = ref->table;
    if (compiled->archetype != NULL && compiled->archetype != rows->archetype) {
        return false;
    }
    for (uint32_t i = 0; i < compiled->term_count; i++) {
        const uint32_t flags = compiled->terms[i].flags;
        const uint32_t column = rows->column_of[compiled->terms[i].component->number];
        uint32_t excluded = TERM_ENABLED | TERM_DISABLED;
        if (column != NO_COLUMN) {
            excluded = row_is_enabled(ref, column) ? TERM_DISABLED | TERM_WITHOUT : TERM_ENABLED;
        }
        if ((flags & excluded) != 0) {
            return false;
        }
    }
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        const query_filter *filter = &compiled->filters[i];
        if (!filter_holds(filter,
                          row_value(txn, ref, rows->column_of[filter->component->number]))) {
            return false;
        }
    }
    return true;
}

bool query_matches(const query *compiled, const pawl_txn *txn, const row_ref *ref) {
    return query_matches_values(compiled, txn, ref) &&
           (compiled->area.kind == PAWL_ANYWHERE || area_holds(&compiled->area, txn, ref));
}

/* For text the bounds include the text itself; the filter has the last word. */
void query_bound_seek(const query *compiled, index_seek *seek) {
    const uint32_t words = seek->index->words;
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        const query_filter *filter = &compiled->filters[i];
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
    query compiled;
    compiled.texts = (byte_buffer){0};
    const pawl_status status = query_compile(db, declared, &compiled);
    buffer_release(db->os, &compiled.texts);
    PAWL_TRY(status);
    *planned = (pawl_plan){compiled.index != NULL ? compiled.index->name : NULL,
                           compiled.sorts || compiled.area.nearest_first, compiled.uses_grid};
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
