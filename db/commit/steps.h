/* The steps of a commit, which commit.c puts in order. The caller of each holds the commit lock. */
#ifndef PAWL_DB_COMMIT_STEPS_H
#define PAWL_DB_COMMIT_STEPS_H

#include "db/commit/commit.h"
#include "db/txn/rows.h"

/* ---- validate.c ---- */

/* PAWL_CONFLICT if another commit came first. Staged rows that a fence moved get
 * their new slots. */
pawl_status commit_validate(pawl_txn *txn);

/* Gives the access that an application's commit must wait for. */
void commit_access(const pawl_txn *txn, access_set *wanted);

/* ---- rows.c ---- */

/* Gives each spawn a slot, and adds the versions and index entries of all staged rows. Adds the
 * most that their records will take to `log_bytes`. */
pawl_status commit_prepare_rows(db_committer *committer, pawl_txn *txn, uint64_t tsn,
                                size_t *log_bytes);

/* Takes the slots of the spawns back, after a failure. */
void commit_undo_spawns(const pawl_txn *txn);

/* Writes the SingleVersion values to their pages, counts the entities, and tells the watchers. */
void commit_apply_rows(const pawl_txn *txn);

/* Adds a version that holds a row's state. Returns null when memory runs out. */
row_version *commit_add_state(db_world *world, const staged_row *row, uint64_t tsn,
                              row_state state);

/* ---- indexes.c ---- */

/* An element of the committer's `index_changes`. */
typedef struct index_change {
    uint32_t index;
    uint32_t references;
    uint64_t was_added; /* dropped if the commit fails; the others if it succeeds */
    uint64_t entry[];
} index_change;

/* Adds a row's new index entries, and queues the dropping of its old ones. */
pawl_status commit_index_row(db_committer *committer, pawl_txn *txn, const row_ref *ref,
                             uint64_t tsn);

/* Returns the index change at `*offset` and moves past it, or returns null at the end. */
const index_change *commit_next_index_change(const db_committer *committer, size_t *offset);

/* Drops the entries that the commit replaced or, if it failed, those that it added. */
void commit_finish_indexes(db_committer *committer, bool committed);

/* ---- constraints.c ---- */

/* Checks unique keys and cascading links against the latest state, once the index entries are in.
 * `began` is the snapshot that the transaction had before its commit. */
pawl_status commit_check_constraints(const db_committer *committer, pawl_txn *txn,
                                     const queued_commands *commands, uint64_t began);

/* ---- space.c ---- */

/* Checks and adds new realms and grid entries, once the rows have their slots. */
pawl_status commit_prepare_space(db_committer *committer, pawl_txn *txn, uint64_t tsn);

/* Sets the rows' new locations or, if the commit failed, takes back what was added. */
void commit_finish_space(db_committer *committer, bool committed);

/* ---- records.c ---- */

/* The most bytes that a row's records take. */
size_t commit_record_bound(const staged_row *row);

/* Writes the rows' records, once their versions are linked, and returns their end. */
uint8_t *commit_put_records(staged_row *const *rows, size_t row_count, uint8_t *at);

#endif
