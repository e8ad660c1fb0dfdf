#include "db/query/match.h"

#include "db/txn/realm_rules.h"

#include <math.h>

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

OUT_OF_LINE pawl_status query_matches_values(const db_query *query, pawl_txn *txn,
                                             const row_ref *ref, bool *is_match) {
    *is_match = false;
    const db_table *table = ref->table;
    if (query->archetype != NULL && query->archetype != table->archetype) {
        return PAWL_OK;
    }
    for (uint32_t i = 0; i < query->term_count; i++) {
        const uint32_t flags = query->terms[i].flags;
        const uint32_t column = table->column_of[query->terms[i].component->number];
        uint32_t excluded = TERM_ENABLED | TERM_DISABLED;
        if (column != NO_COLUMN) {
            excluded = row_is_enabled(ref, column) ? TERM_DISABLED | TERM_WITHOUT : TERM_ENABLED;
        }
        if ((flags & excluded) != 0) {
            return PAWL_OK;
        }
    }
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const query_filter *filter = &query->filters[i];
        const uint8_t *value = NULL;
        PAWL_TRY(row_value(txn, ref, row_column(ref, filter->component), &value));
        if (!filter_holds(filter, value)) {
            return PAWL_OK;
        }
    }
    *is_match = true;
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
