#include "ecs/clients/ranking.h"

static uint64_t inversion(bool descends) {
    return descends ? UINT64_MAX : 0;
}

pawl_status ranking_key(const hub_view *view, pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    const db_query *query = &view->matching;
    for (const order_term *term = query->orders; term < query->orders + query->order_count;
         term++) {
        const uint8_t *value = NULL;
        PAWL_TRY(db_row_value(txn, ref, term->component, &value));
        ASSERT(value != NULL);
        if (term->field->is_unbounded) {
            const uint8_t *text = NULL;
            PAWL_TRY(db_contents(txn, term->field, value, &text));
            key_of_contents(term->field, (const char *)text, contents_size(term->field, value),
                            key);
        } else {
            key_of(NULL, term->field, value, key);
        }
        for (uint32_t i = 0; i < key_words(term->field); i++) {
            *key++ ^= inversion(term->is_reversed != query->descending);
        }
    }
    *key = ref->entity.id ^ inversion(query->descending);
    return PAWL_OK;
}

static uint64_t *key_at(const ranking *read, const hub_view *view, size_t position) {
    return (uint64_t *)read->keys.data + position * view->key_words;
}

pawl_entity ranking_entity(const ranking *read, const hub_view *view, size_t position) {
    return (pawl_entity){key_at(read, view, position)[view->key_words - 1] ^
                         inversion(view->matching.descending)};
}

/* Returns how many keys come before this one. */
static size_t seek(const ranking *searched, const hub_view *view, const uint64_t *key) {
    size_t low = 0;
    for (size_t high = ranking_count(searched, view); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (key_compare(key_at(searched, view, middle), key, view->key_words) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool ranking_has(const ranking *searched, const hub_view *view, const uint64_t *key) {
    const size_t position = seek(searched, view, key);
    return position < ranking_count(searched, view) &&
           key_compare(key_at(searched, view, position), key, view->key_words) == 0;
}

/* There must be room for the key. */
static void insert_key(ranking *changed, const hub_view *view, const uint64_t *key) {
    const size_t key_bytes = view->key_words * sizeof *key;
    const size_t position = seek(changed, view, key);
    ASSERT(changed->keys.size + key_bytes <= changed->keys.capacity);
    memmove(key_at(changed, view, position + 1), key_at(changed, view, position),
            changed->keys.size - position * key_bytes);
    memcpy(key_at(changed, view, position), key, key_bytes);
    changed->keys.size += key_bytes;
}

static bool comes_too_late(const ranking *asked, const hub_view *view, const uint64_t *key) {
    return ranking_count(asked, view) == view->limit &&
           key_compare(key, key_at(asked, view, view->limit - 1), view->key_words) > 0;
}

pawl_status ranking_offer(const os_table *os, ranking *changed, const hub_view *view,
                          const uint64_t *key, pawl_entity *displaced) {
    const size_t key_bytes = view->key_words * sizeof *key;
    displaced->id = 0;
    if (comes_too_late(changed, view, key) || ranking_has(changed, view, key)) {
        return PAWL_OK;
    }
    if (ranking_count(changed, view) == view->limit) {
        *displaced = ranking_entity(changed, view, view->limit - 1);
        changed->keys.size -= key_bytes;
    }
    PAWL_TRY(MEMORY_RESERVE(os, changed->keys.data, changed->keys.capacity,
                            changed->keys.size + key_bytes));
    insert_key(changed, view, key);
    return PAWL_OK;
}

bool ranking_replace(ranking *changed, const hub_view *view, pawl_entity entity,
                     const uint64_t *successor) {
    if (successor != NULL && ranking_has(changed, view, successor)) {
        return true;
    }
    const size_t key_bytes = view->key_words * sizeof *successor;
    const size_t count = ranking_count(changed, view);
    size_t position = 0;
    while (position < count && ranking_entity(changed, view, position).id != entity.id) {
        position++;
    }
    if (position == count) {
        return true;
    }
    const bool stays = successor != NULL && !comes_too_late(changed, view, successor);
    changed->keys.size -= key_bytes;
    memmove(key_at(changed, view, position), key_at(changed, view, position + 1),
            changed->keys.size - position * key_bytes);
    if (stays) {
        insert_key(changed, view, successor);
    }
    return stays || count < view->limit;
}

pawl_status ranking_publish(const os_table *os, ranking *changed, const hub_view *view,
                            uint64_t refresh) {
    const size_t count = ranking_count(changed, view);
    const size_t count_before = changed->ids.size / sizeof(pawl_entity);
    PAWL_TRY(
        MEMORY_RESERVE(os, changed->ids.data, changed->ids.capacity, count * sizeof(pawl_entity)));
    changed->ids.size = count * sizeof(pawl_entity);
    pawl_entity *ids = (pawl_entity *)changed->ids.data;
    bool differs = count != count_before;
    for (size_t i = 0; i < count; i++) {
        const pawl_entity entity = ranking_entity(changed, view, i);
        differs = differs || ids[i].id != entity.id;
        ids[i] = entity;
    }
    changed->reordered_in = differs ? refresh : changed->reordered_in;
    return PAWL_OK;
}

void ranking_release(const os_table *os, ranking *released) {
    buffer_release(os, &released->keys);
    buffer_release(os, &released->ids);
}
