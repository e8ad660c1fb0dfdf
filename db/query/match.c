#include "db/query/match.h"

#include "db/txn/realm_rules.h"

#include "db/txn/contents.h"
#include <math.h>

OUT_OF_LINE static int compare_folded(const char *text, size_t length, const char *other) {
    folded_text folded;
    (void)text_fold(text, length, &folded);
    return strcmp(folded.text, other);
}

/* `text` has a terminator within `size` bytes, unless it was written in place. */
static bool text_passes(const query_filter *filter, const char *text, size_t size) {
    const int order = filter->field->is_caseless
                          ? compare_folded(text, strnlen(text, size), filter->text)
                          : strncmp(text, filter->text, size);
    const bool holds[] = {
        [PAWL_EQ] = order == 0, [PAWL_NE] = order != 0,  [PAWL_LT] = (order < 0),
        [PAWL_LE] = order <= 0, [PAWL_GT] = (order > 0), [PAWL_GE] = order >= 0,
    };
    return holds[filter->comparison];
}

bool filter_holds(const query_filter *filter, const uint8_t *value) {
    const schema_field *field = filter->field;
    ASSERT(!field->is_unbounded);
    if (filter->text != NULL) {
        return text_passes(filter, (const char *)value + field->offset, field->size);
    }
    const uint64_t key = key_of_number(field, value);
    return (key >= filter->keys.low && key <= filter->keys.high) != (filter->comparison == PAWL_NE);
}

static pawl_status test_filter(const query_filter *filter, pawl_txn *txn, const row_ref *ref,
                               bool *holds) {
    const uint8_t *value = NULL;
    const uint8_t *text = NULL;
    PAWL_TRY(row_enabled_value(txn, ref, filter->component, &value));
    if (LIKELY(!filter->field->is_unbounded) || value == NULL) {
        *holds = value != NULL && filter_holds(filter, value);
        return PAWL_OK;
    }
    PAWL_TRY(contents_read(txn, filter->field, value, &text));
    *holds = text_passes(filter, (const char *)text, contents_size(filter->field, value) + 1);
    return PAWL_OK;
}

OUT_OF_LINE pawl_status query_matches_values(const db_query *query, pawl_txn *txn,
                                             const row_ref *ref, bool *is_match) {
    *is_match = false;
    const db_table *table = ref->table;
    if (query->archetype != NULL && query->archetype != table->archetype) {
        return PAWL_OK;
    }
    for (uint32_t i = 0; i < query->term_count; i++) {
        const uint32_t flags = query->terms[i].flags;
        const schema_component *component = query->terms[i].component;
        row_ref room;
        const row_ref *holder = (flags & (TERM_ENABLED | TERM_DISABLED | TERM_WITHOUT)) != 0
                                    ? row_holder(txn, ref, component, &room)
                                    : NULL;
        uint32_t excluded = TERM_ENABLED | TERM_DISABLED;
        if (holder != NULL) {
            excluded = row_is_enabled(holder, row_column(holder, component))
                           ? TERM_DISABLED | TERM_WITHOUT
                           : TERM_ENABLED;
        }
        if ((flags & excluded) != 0) {
            return PAWL_OK;
        }
    }
    bool holds = true;
    for (uint32_t i = 0; holds && i < query->filter_count; i++) {
        PAWL_TRY(test_filter(&query->filters[i], txn, ref, &holds));
    }
    *is_match = holds;
    return PAWL_OK;
}

pawl_status row_is_in_realm(pawl_txn *txn, const row_ref *ref, pawl_entity realm, bool *is_inside) {
    pawl_entity link;
    PAWL_TRY(row_realm_link(txn, ref, &link));
    if (link.id == 0 || (link.id != realm.id && realm.id != 0)) {
        *is_inside = link.id == realm.id;
        return PAWL_OK;
    }
    /* A migration can leave a link that names no realm, which counts as null. A staged link may
     * name a realm that is staged too. */
    const bool names_realm =
        realm_find(txn->world->realms, link) != NULL ||
        row_staged_value(ref, ref->table->archetype->space.realm_column) != NULL;
    *is_inside = names_realm == (realm.id != 0);
    return PAWL_OK;
}

pawl_status area_holds_row(const query_area *area, double reach, pawl_txn *txn, const row_ref *ref,
                           bool *is_inside) {
    const space_layout *layout = &ref->table->archetype->space;
    PAWL_TRY(row_is_in_realm(txn, ref, area->realm, is_inside));
    *is_inside =
        *is_inside && layout->axis_count > 0 && row_is_enabled(ref, layout->position_column);
    if (*is_inside) {
        double point[AXES];
        PAWL_TRY(row_position(txn, ref, point));
        *is_inside = area_holds_point(area, reach, point, layout->axis_count);
    }
    return PAWL_OK;
}

pawl_status query_matches(const db_query *query, pawl_txn *txn, const row_ref *ref,
                          bool *is_match) {
    PAWL_TRY(query_matches_values(query, txn, ref, is_match));
    return *is_match && query->area.kind != PAWL_ANYWHERE
               ? area_holds_row(&query->area, INFINITY, txn, ref, is_match)
               : PAWL_OK;
}

/* For text, the bounds include the compared text even for < and >. The filter then removes it. */
static void bound_part(const db_query *query, const schema_field *part, uint64_t *lowest,
                       uint64_t *highest) {
    const uint32_t words = key_words(part);
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        if (filter->field != part || filter->comparison == PAWL_NE) {
            continue;
        }
        uint64_t text_key[BTREE_MAX_KEY_WORDS];
        const uint64_t *low = &filter->keys.low;
        const uint64_t *high = &filter->keys.high;
        if (filter->text != NULL) {
            key_of_text(filter->text, words * sizeof *text_key, words, text_key);
            low = filter->comparison == PAWL_EQ || filter->comparison >= PAWL_GT ? text_key : NULL;
            high = filter->comparison < PAWL_GT ? text_key : NULL;
        }
        if (low != NULL && key_compare(low, lowest, words) > 0) {
            memcpy(lowest, low, words * sizeof *low);
        }
        if (high != NULL && key_compare(high, highest, words) < 0) {
            memcpy(highest, high, words * sizeof *high);
        }
    }
}

void query_bound_seek(const db_query *query, index_seek *seek) {
    const schema_field *indexed = seek->index->field;
    int order = 0;
    for (uint32_t i = 0, at = 0; order == 0 && i < key_part_count(indexed);
         at += key_words(key_part(indexed, i++))) {
        bound_part(query, key_part(indexed, i), seek->low + at, seek->high + at);
        order = key_compare(seek->low + at, seek->high + at, key_words(key_part(indexed, i)));
    }
    seek->exhausted = order > 0;
}
