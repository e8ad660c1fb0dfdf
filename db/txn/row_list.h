/* A list of rows that a transaction has found, and its sorting. */
#ifndef PAWL_DB_TXN_ROW_LIST_H
#define PAWL_DB_TXN_ROW_LIST_H

#include "db/txn/rows.h"

/* A list must not be copied or moved, because a short one points into itself. */
typedef struct row_list {
    const os_table *os;
    row_ref *refs;
    size_t count;
    size_t capacity;
    row_ref few[8];
} row_list;

static inline void row_list_open(row_list *list, const os_table *os) {
    list->os = os;
    list->refs = list->few;
    list->count = 0;
    list->capacity = PAWL_COUNT(list->few);
}

static inline void row_list_close(row_list *list) {
    if (list->refs != list->few) {
        memory_release(list->os, list->refs);
    }
    row_list_open(list, list->os);
}

pawl_status row_list_reserve(row_list *list, size_t more);

static inline pawl_status row_list_add(row_list *list, const row_ref *ref) {
    if (UNLIKELY(list->count == list->capacity)) {
        PAWL_TRY(row_list_reserve(list, 1));
    }
    list->refs[list->count++] = *ref;
    return PAWL_OK;
}

typedef struct row_order {
    pawl_status (*key_of)(const void *user, pawl_txn *txn, const row_ref *ref, uint64_t *key);
    const void *user;
    uint32_t key_words;
    bool descending;
    uint64_t limit; /* if not 0, only so many are kept; there must be no repeats then */
} row_order;

/* Orders the rows from `first` on by their key and then by id, and drops repeats. */
pawl_status row_list_sort_by(pawl_txn *txn, row_list *list, size_t first, row_order order);

/* Does the same with some fields as the key, which every row has enabled. */
pawl_status row_list_sort(pawl_txn *txn, row_list *list, size_t first, const order_term *terms,
                          uint32_t term_count, bool descending, uint64_t limit);

#endif
