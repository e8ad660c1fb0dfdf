/* Notes what a transaction reads, and checks later that it is still so. There are three reasons:
 *
 * 1. A serializable commit checks all of it. That places the transaction at its commit in the
 *    serial order.
 * 2. A commit under snapshot isolation checks the live values.
 * 3. A Commit-only value may be newer than the snapshot. Before a transaction reads such a value it
 *    catches up: it checks that all else that it has read is the same at the last commit. From then
 *    on, what it reads from its snapshot must be the same there too. Both are needed only once
 *    there is a commit that it could see by half; see `divisible_tsn`.
 *
 * A system owns what it reads, so its own transaction needs only the third, against its
 * side-transactions. It notes nothing before it asks for a Commit-only value. The caller of each
 * function has the access that the read needs. */
#ifndef PAWL_DB_TXN_READS_H
#define PAWL_DB_TXN_READS_H

#include "db/storage/commands.h"
#include "db/txn/modes.h"

/* Whether a change to the component's values can make the transaction's reads out of date. */
static inline bool reads_depend_on(const pawl_txn *txn, const schema_component *component) {
    return is_checked(component) || txn_validates_reads(txn, component);
}

/* The slow part of reads_note_entity. */
pawl_status reads_note_entity_slowly(pawl_txn *txn, entity_read read);

/* Notes that the transaction has looked for an entity, and at whether some of its columns are
 * enabled. It has read the values of those that have snapshots or are Commit-only. */
static inline pawl_status reads_note_entity(pawl_txn *txn, pawl_entity entity, uint64_t columns) {
    read_set *set = &txn->reads;
    if (!set->is_kept || entity.id == 0) {
        return PAWL_OK;
    }
    if (UNLIKELY(set->recent_count == RECENT_READS || set->caught_up_to != 0)) {
        return reads_note_entity_slowly(txn, (entity_read){entity, columns, NULL});
    }
    set->recent[set->recent_count++] = (entity_read){entity, columns, NULL};
    return PAWL_OK;
}

/* Does the same for an attachable component, whether the entity has it or not. */
pawl_status reads_note_attached(pawl_txn *txn, db_table *side, pawl_entity entity);

/* PAWL_CONFLICT if a commit since the snapshot has changed what the entity has in a side table. The
 * caller holds the commit lock. */
pawl_status reads_check_attached(pawl_txn *txn, db_table *side, pawl_entity entity);

/* Call it whenever stored values that have no snapshots are read. */
static inline void reads_note_live(pawl_txn *txn) {
    txn->reads.has_read_live = true;
    txn->reads.has_read_later |=
        txn->snapshot != atomic_load_explicit(&txn->world->mvcc.tsn, memory_order_relaxed);
}

/* Notes a live value that the transaction was given, if its commit must check that. */
static inline void reads_note_value(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                    const void *value) {
    db_page *page = &ref->block->pages[column];
    if (txn_validates_reads(txn, page_component(page))) {
        read_set_add_value(&txn->reads, &txn->world->storage,
                           (value_read){.entity = ref->entity, .page = page, .row = ref->row},
                           value);
    }
}

/* Call these before reading a Commit-only column: of one row, or of any rows of a table. They catch
 * up if need be. */
pawl_status reads_admit_row(pawl_txn *txn, const row_ref *ref, uint32_t column);
pawl_status reads_admit_table(pawl_txn *txn, const db_table *table, uint32_t column);

/* What a query looks at in the rows that it examines. */
typedef struct read_terms {
    const read_term *terms;
    uint32_t count;
    const schema_archetype *archetype; /* it examines only rows of this one; or null */
} read_terms;

/* These three note a search: of all of a table, of an index from one entry to another, and of some
 * cells of a table's grid. */
pawl_status reads_note_scan(pawl_txn *txn, const db_table *table, const read_terms *terms);
pawl_status reads_note_keys(pawl_txn *txn, const db_index *index, const uint64_t *low,
                            const uint64_t *high, const read_terms *terms);
pawl_status reads_note_cells(pawl_txn *txn, const db_table *table, const searched_cells *cells,
                             const read_terms *terms);

/* Whether a scan or a range that the transaction has noted would find a row that is yet to be
 * spawned or attached. */
bool reads_would_find(const pawl_txn *txn, const command *spawn);

/* PAWL_CONFLICT unless all that the commit must check is still as it was read. The caller holds the
 * commit lock. */
pawl_status reads_validate(pawl_txn *txn);

#endif
