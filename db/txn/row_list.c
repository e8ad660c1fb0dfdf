#include "db/txn/row_list.h"
#include "db/txn/contents.h"

#include <inttypes.h>

enum { SPARE_ENTRIES = 8, FEW_WORDS = 256 };

pawl_status row_list_reserve(row_list *list, size_t more) {
    if (list->count + more <= list->capacity) {
        return PAWL_OK;
    }
    const size_t capacity = max_u64(list->count + more, 2 * list->capacity);
    row_ref *refs = memory_allocate(list->os, capacity * sizeof *refs);
    if (refs == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(refs, list->refs, list->count * sizeof *refs);
    if (list->refs != list->few) {
        memory_release(list->os, list->refs);
    }
    list->refs = refs;
    list->capacity = capacity;
    return PAWL_OK;
}

/* Sorts the entries, and keeps the first `limit` of the order, if that is not 0. */
static pawl_status keep_best(const os_table *os, uint64_t *entries, size_t *count,
                             const row_order *order) {
    const size_t entry_words = order->key_words + 1;
    PAWL_TRY(sort_entries(os, entries, *count, order->key_words));
    const size_t kept = min_u64(*count, or_default(order->limit, *count));
    if (order->descending && kept < *count) {
        memmove(entries, entries + (*count - kept) * entry_words,
                kept * entry_words * sizeof *entries);
    }
    *count = kept;
    return PAWL_OK;
}

/* Writes the rows' entries in ascending order. When `room` is used up it keeps only the best, and
 * from then on drops at once what is worse than all of those. */
static pawl_status sort_keys(pawl_txn *txn, const row_list *list, size_t first,
                             const row_order *order, uint64_t *entries, size_t room,
                             size_t *count) {
    const uint32_t entry_words = order->key_words + 1;
    const uint64_t *worst = NULL;
    for (size_t i = first; i < list->count; i++) {
        if (*count == room) {
            PAWL_TRY(keep_best(list->os, entries, count, order));
            worst = entries + (order->descending ? 0 : *count - 1) * entry_words;
        }
        uint64_t *entry = entries + *count * entry_words;
        PAWL_TRY(order->key_of(order->user, txn, &list->refs[i], entry));
        entry[order->key_words] = list->refs[i].entity.id;
        *count +=
            worst == NULL || (key_compare(entry, worst, entry_words) < 0) != order->descending;
    }
    return keep_best(list->os, entries, count, order);
}

pawl_status row_list_sort_by(pawl_txn *txn, row_list *list, size_t first, row_order order) {
    const size_t entry_words = order.key_words + 1;
    size_t room = list->count - first;
    if (room < 2) {
        return PAWL_OK;
    }
    if (order.limit != 0 && order.limit < room / 2) {
        room = min_u64(room, 2 * order.limit + SPARE_ENTRIES);
    }
    uint64_t few[FEW_WORDS];
    uint64_t *entries = room * entry_words <= FEW_WORDS
                            ? few
                            : memory_allocate(list->os, room * entry_words * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    size_t count = 0;
    const pawl_status status = sort_keys(txn, list, first, &order, entries, room, &count);
    list->count = first;
    for (size_t i = 0; status == PAWL_OK && i < count; i++) {
        const pawl_entity entity = {
            entries[(order.descending ? count - i : i + 1) * entry_words - 1]};
        if (list->count == first || list->refs[list->count - 1].entity.id != entity.id) {
            list->count += row_locate(txn, entity, &list->refs[list->count]);
        }
    }
    if (entries != few) {
        memory_release(list->os, entries);
    }
    return status;
}

typedef struct sorted_fields {
    const order_term *terms;
    uint32_t count;
} sorted_fields;

/* Text that no index holds may be paged out, or longer than a key. */
OUT_OF_LINE static pawl_status unbounded_key(pawl_txn *txn, const order_term *term,
                                             const uint8_t *value, uint64_t *key) {
    const size_t length = contents_size(term->field, value);
    const uint8_t *text = NULL;
    if (length > PAWL_MAX_KEY_BYTES && !term->field->is_caseless) {
        return FAIL(
            PAWL_LIMIT,
            "cannot order by \"%s.%s\": a text has %zu bytes, and an order takes at most %d",
            term->component->name, term->field->name, length, PAWL_MAX_KEY_BYTES);
    }
    PAWL_TRY(contents_read(txn, term->field, value, &text));
    key_of_contents(term->field, (const char *)text, length, key);
    return PAWL_OK;
}

static pawl_status fields_key(const void *user, pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    const sorted_fields *sorted = user;
    for (const order_term *term = sorted->terms; term < sorted->terms + sorted->count;
         key += key_words(term++->field)) {
        const uint8_t *value = NULL;
        PAWL_TRY(row_enabled_value(txn, ref, term->component, &value));
        if (UNLIKELY(value == NULL)) {
            return FAIL(PAWL_DISABLED,
                        "entity %" PRIu64 " lacks component \"%s\", by which it is ordered",
                        ref->entity.id, term->component->name);
        }
        if (UNLIKELY(term->field->is_unbounded)) {
            PAWL_TRY(unbounded_key(txn, term, value, key));
        } else {
            key_of(&txn->world->storage.heap, term->field, value, key);
        }
        for (uint32_t i = 0; term->is_reversed && i < key_words(term->field); i++) {
            key[i] = ~key[i];
        }
    }
    return PAWL_OK;
}

pawl_status row_list_sort(pawl_txn *txn, row_list *list, size_t first, const order_term *terms,
                          uint32_t term_count, bool descending, uint64_t limit) {
    uint32_t words = 0;
    for (uint32_t i = 0; i < term_count; i++) {
        words += key_words(terms[i].field);
    }
    return row_list_sort_by(
        txn, list, first,
        (row_order){fields_key, &(sorted_fields){terms, term_count}, words, descending, limit});
}
