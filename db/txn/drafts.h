/* How a system writes a column: through a draft of its page, as db/storage/draft.h describes. The
 * storage mode makes no difference. A few scattered rows are staged instead, as any transaction's
 * are, because copying their pages would cost more.
 *
 * 1. A value that a transaction has staged lies over its draft.
 * 2. The units of a parallel query share a page's draft. Each sees and writes only its own clusters
 * of it, and sees all other rows as they were committed.
 * 3. Side-transactions see no draft. The commit merges what they changed meanwhile into it.
 * 4. A rollback to a savepoint restores a draft's bytes. Its rows stay touched. */
#ifndef PAWL_DB_TXN_DRAFTS_H
#define PAWL_DB_TXN_DRAFTS_H

#include "db/mvcc/row_ref.h"
#include "db/txn/txn.h"

static inline bool txn_owns_row(const pawl_txn *txn, const db_block *block, uint32_t row) {
    return txn->draft_scope == DRAFTS_ALL ||
           (txn->draft_scope == DRAFTS_UNIT && block == txn->unit_block &&
            (txn->unit_clusters >> row / CLUSTER_ROWS & 1) != 0);
}

/* The draft through which the transaction sees a row, or null. */
static inline page_draft *txn_draft(const pawl_txn *txn, const db_page *page, uint32_t row) {
    return UNLIKELY(txn->sees_drafts) && txn_owns_row(txn, page->block, row)
               ? atomic_load_explicit(&page->draft, memory_order_acquire)
               : NULL;
}

/* Gives the bytes of a page that the transaction sees for the cluster with this row. They are right
 * for the rows that it has not staged, and that had no row versions before this call. They are
 * valid until it holds another page. */
static inline pawl_status txn_page_bytes(pawl_txn *txn, db_page *page, uint32_t row,
                                         const uint8_t **bytes) {
    const page_draft *draft = txn_draft(txn, page, row);
    if (draft != NULL) {
        *bytes = draft_bytes(draft, row);
        return PAWL_OK;
    }
    PAWL_TRY(txn_hold(txn, page));
    *bytes = page_bytes_at(page, txn->snapshot);
    return PAWL_OK;
}

/* Makes some clusters of one block the own rows of a unit of a parallel query. */
void drafts_begin_unit(pawl_txn *txn, const cluster_range *range);

/* Opens the draft of a page of the unit's block without writing it. The unit can then read its own
 * rows without the commit lock, whatever a side-transaction commits. */
pawl_status drafts_pin(pawl_txn *txn, db_page *page);

/* The draft, if the transaction has taken it for this row's cluster. */
page_draft *drafts_taken(const pawl_txn *txn, const db_page *page, uint32_t row);

/* Gives the draft in which to write `count` of the transaction's own rows of a page, from `row` on,
 * or null if those are to be staged. */
pawl_status drafts_take(pawl_txn *txn, db_page *page, uint32_t row, uint32_t count,
                        page_draft **draft);

/* Does the same for one row that is written by id. Only many of those make a page worth a draft. */
pawl_status drafts_take_for_row(pawl_txn *txn, db_page *page, uint32_t row, page_draft **draft);

/* Announces writes to some rows of a draft that was taken. */
void drafts_touch(page_draft *draft, const row_selection *rows);

/* The slow part of drafts_follow. */
void drafts_follow_keys(pawl_txn *txn, page_draft *draft, const row_selection *rows);

/* Call it once those rows are written. It notes which have left their cells, and lets the
 * transaction's searches find them. */
static inline void drafts_follow(pawl_txn *txn, page_draft *draft, const row_selection *rows) {
    if (draft->page->is_position || draft->page->is_indexed) {
        drafts_follow_keys(txn, draft, rows);
    }
}

/* Does the same for one row. */
void drafts_follow_row(pawl_txn *txn, page_draft *draft, uint32_t row);

/* Calls `visit` for each row of the transaction's own that it has touched in a draft of the
 * component or, with a null one, that has strayed. Stops at the first failure. */
typedef pawl_status drafted_row_visitor(pawl_txn *txn, const page_draft *draft, uint32_t row,
                                        const void *user);
pawl_status drafts_visit(pawl_txn *txn, const schema_component *component,
                         drafted_row_visitor *visit, const void *user);

/* Touches, writes and follows one row. */
pawl_status drafts_write_row(pawl_txn *txn, page_draft *draft, uint32_t row, const void *value);

/* Whether the transaction has moved a row out of the cell under which the table's grid has it. */
static inline bool drafts_have_stray(const pawl_txn *txn, const db_page *positions, uint32_t row) {
    const page_draft *draft = txn_draft(txn, positions, row);
    return draft != NULL && bits_have(draft->strays, row);
}

/* Moves the drafts of `from`, which is a slice of the same system, to `txn`. */
void drafts_adopt(pawl_txn *txn, pawl_txn *from);

/* Readies a system's drafts for its commit: fills them, and drops those that have no change. */
void drafts_settle(pawl_txn *txn);

/* Drops what drafts a system's transaction still has, as it ends. */
void drafts_end(pawl_txn *txn);

#endif
