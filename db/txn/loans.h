/* Lends a value for writing: a pointer into a draft, a staged value or a Transient page.
 *
 * The caller writes later, and unseen. For most components that needs nothing more. One that has
 * keys, a position, text or bools is listed as a loan, and looked at before a search and before the
 * commit. */
#ifndef PAWL_DB_TXN_LOANS_H
#define PAWL_DB_TXN_LOANS_H

#include "db/txn/rows.h"

/* Whether a draft's row can be lent without a loan. */
static inline bool page_is_plain(const db_page *page, const schema_component *component) {
    return !page->is_position && !page->is_indexed && !needs_inspection(component);
}

/* Lends an enabled value, which the caller has read into `current` and has the right to write. */
pawl_status loan_take(pawl_txn *txn, row_ref *ref, uint32_t column, const void *current,
                      void **value);

/* The slow part of loans_follow. */
void loans_follow_new(pawl_txn *txn);

/* Lets searches find what has been written through the loans since the last search. */
static inline void loans_follow(pawl_txn *txn) {
    if (UNLIKELY(txn->loans_taken < txn->loans.size)) {
        loans_follow_new(txn);
    }
}

/* Checks and follows all loans, and ends them. An invalid value becomes the transaction's failure.
 */
void loans_end(pawl_txn *txn);

#endif
