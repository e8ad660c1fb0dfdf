/* Finding rows through an index, as a transaction sees them. */
#ifndef PAWL_DB_TXN_SEEK_H
#define PAWL_DB_TXN_SEEK_H

#include "db/txn/row_list.h"

typedef struct index_seek {
    const db_index *index;
    uint32_t entry_words; /* that the bounds have */
    bool descending;
    bool exhausted;
    /* A further condition, or null. */
    pawl_status (*accepts)(const void *user, const row_ref *ref, bool *is_accepted);
    const void *user;
    const read_terms
        *noted; /* if not null, the part of the range that is searched is noted as read */

    uint64_t low[BTREE_MAX_ENTRY_WORDS]; /* entries, of which the range holds both */
    uint64_t high[BTREE_MAX_ENTRY_WORDS];
} index_seek;

/* Starts a seek over all keys. */
void seek_open(index_seek *seek, const db_index *index);

/* Appends the first `limit` rows of the range, in order. If the transaction has staged nothing,
 * a further call goes on from there. For an index on in-place data, the caller must have access
 * to the component. */
pawl_status seek_collect(pawl_txn *txn, index_seek *seek, uint64_t limit, row_list *found);

/* Narrows a seek to one key. */
void seek_only(index_seek *seek, const uint64_t *key);

/* Appends the first `limit` rows that have the key, in the order of their ids. */
pawl_status seek_equal(pawl_txn *txn, const db_index *index, const uint64_t *key, uint64_t limit,
                       row_list *found);

/* Tells whether the transaction sees the entry's entity with the entry's key. */
pawl_status seek_verify(pawl_txn *txn, const db_index *index, const uint64_t *entry, bool *is_seen);

/* Moves the range past an entry. */
void seek_pass(index_seek *seek, const uint64_t *entry);

/* Gives the entity with the lowest id that has the key in an indexed field, or null. */
pawl_status seek_holder(pawl_txn *txn, const schema_field *field, const uint64_t *key,
                        pawl_entity *holder);

#endif
