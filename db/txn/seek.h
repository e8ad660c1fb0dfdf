/* Finding rows through an index, as a transaction sees them. */
#ifndef PAWL_DB_TXN_SEEK_H
#define PAWL_DB_TXN_SEEK_H

#include "db/txn/rows.h"

/* It cannot be moved, since a short one lies in itself. */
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
    void (*key_of)(const void *user, const pawl_txn *txn, const row_ref *ref, uint64_t *key);
    const void *user;
    uint32_t key_words;
    bool descending;
} row_order;

/* Orders the rows from `first` on by a key and then by id, and drops repeats. */
pawl_status row_list_sort_by(pawl_txn *txn, row_list *list, size_t first, row_order order);
/* The same by a field. */
pawl_status row_list_sort(pawl_txn *txn, row_list *list, size_t first,
                          const schema_component *component, const schema_field *field,
                          bool descending);

typedef struct index_seek {
    const db_index *index;
    bool descending;
    bool exhausted;
    /* A further condition, or null. */
    bool (*accepts)(const void *user, const row_ref *ref);
    const void *user;
    uint64_t low[BTREE_MAX_ENTRY_WORDS]; /* entries, of which the range holds both */
    uint64_t high[BTREE_MAX_ENTRY_WORDS];
} index_seek;

/* Starts a seek over all keys. */
void seek_open(index_seek *seek, const db_index *index);

/* Appends the first `limit` rows of the range, in order. If the transaction has staged nothing, a
 * further call goes on from there. For an index on in-place data the caller has the right to it. */
pawl_status seek_collect(pawl_txn *txn, index_seek *seek, uint64_t limit, row_list *found);

pawl_status seek_equal(pawl_txn *txn, const db_index *index, const uint64_t *key, uint64_t limit,
                       row_list *found);

/* Whether the transaction sees the entry's entity with the entry's key. */
bool seek_verify(pawl_txn *txn, const db_index *index, const uint64_t *entry, row_ref *ref);

/* Moves the range past an entry. */
void seek_pass(index_seek *seek, const uint64_t *entry);

#endif
