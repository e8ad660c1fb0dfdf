#include "db/txn/row_list.h"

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

pawl_status row_list_sort_by(pawl_txn *txn, row_list *list, size_t first, row_order order) {
    const size_t count = list->count - first;
    const size_t entry_words = order.key_words + 1;
    if (count < 2) {
        return PAWL_OK;
    }
    uint64_t *entries = memory_allocate(list->os, count * entry_words * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    pawl_status status = PAWL_OK;
    for (size_t i = 0; status == PAWL_OK && i < count; i++) {
        const row_ref *ref = &list->refs[first + i];
        status = order.key_of(order.user, txn, ref, &entries[i * entry_words]);
        entries[i * entry_words + entry_words - 1] = ref->entity.id;
    }
    if (status == PAWL_OK) {
        status = sort_entries(list->os, entries, count, order.key_words);
    }
    list->count = first;
    for (size_t i = 0; status == PAWL_OK && i < count; i++) {
        const pawl_entity entity = {
            entries[(order.descending ? count - i : i + 1) * entry_words - 1]};
        if (list->count == first || list->refs[list->count - 1].entity.id != entity.id) {
            list->count += row_locate(txn, entity, &list->refs[list->count]);
        }
    }
    memory_release(list->os, entries);
    return status;
}

typedef struct sorted_field {
    const schema_component *component;
    const schema_field *field;
} sorted_field;

static pawl_status field_key(const void *user, pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    const sorted_field *sorted = user;
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, row_column(ref, sorted->component), &value));
    key_of(sorted->field, value, key);
    return PAWL_OK;
}

pawl_status row_list_sort(pawl_txn *txn, row_list *list, size_t first,
                          const schema_component *component, const schema_field *field,
                          bool descending) {
    return row_list_sort_by(
        txn, list, first,
        (row_order){field_key, &(sorted_field){component, field}, key_words(field), descending});
}
