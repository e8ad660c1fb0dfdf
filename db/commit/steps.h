/* The steps of a commit, which commit.c puts in order. The caller of each holds the commit lock. */
#ifndef PAWL_DB_COMMIT_STEPS_H
#define PAWL_DB_COMMIT_STEPS_H

#include "db/commit/commit.h"
#include "db/storage/watch.h"
#include "db/txn/rows.h"

/* ---- validate.c ---- */

/* PAWL_CONFLICT if another commit came first. Staged rows that a fence moved get
 * their new slots. */
pawl_status commit_validate(pawl_txn *txn);

/* PAWL_CONFLICT if an application's transaction has looked for what a system has queued to spawn.
 * The system may have decided on that from what the transaction changes. */
pawl_status commit_check_queued_spawns(const db_sealer *sealer, const pawl_txn *txn);

/* Gives the access that an application's commit must wait for. */
void commit_access(const pawl_txn *txn, access_set *wanted);

/* ---- pages.c. The drafts have been settled. ---- */

/* PAWL_CONFLICT if a unit staged a value that another changed in a draft. This needs no lock. */
pawl_status commit_check_units(const pawl_txn *txn);

/* Takes into the drafts what the system's side-transactions have committed. PAWL_CONFLICT where
 * both wrote one value. */
pawl_status commit_merge_drafts(const pawl_txn *txn);

/* Adds the drafts' versions. It comes before the rows', which are folded on top. */
pawl_status commit_prepare_drafts(db_committer *committer, const pawl_txn *txn, uint64_t tsn);

/* Gives where the commit may write the values of adjacent rows of a cluster: in its draft, or else
 * in the page's latest image, which it holds. Once that has succeeded for a page, it cannot fail
 * for it again in this commit. */
pawl_status commit_open_rows(pawl_txn *txn, db_page *page, uint32_t row, uint32_t count,
                             uint8_t **value);

/* Writes the id of a row that is spawned or moved in. */
pawl_status commit_put_id(pawl_txn *txn, db_block *block, uint32_t row, pawl_entity entity);

/* Publishes the drafts, and attaches them to the log, `log_offset` bytes into the
 * commit's append. */
void commit_publish_drafts(pawl_txn *txn, uint64_t tsn, size_t log_offset);

/* A system's own watchers, or null. Its own writes are no news to them. */
static inline const uint8_t *commit_own_watchers(const pawl_txn *txn) {
    return txn->grant != NULL ? txn->grant->watchers : NULL;
}

/* ---- attached.c, for a schema with attachable components ---- */

/* PAWL_CONFLICT if another commit has destroyed an entity that gets a component, or has attached
 * that too, or has changed what is attached to an entity that is destroyed or guarded. */
pawl_status commit_validate_attached(pawl_txn *txn);

/* Detaches all that the destroyed entities carry, and finds the attaches that revive a row. It
 * comes before all else that is prepared. */
pawl_status commit_prepare_attached(pawl_txn *txn);

/* Brings the carriers' bits up to date, once the spawns have their slots. */
pawl_status commit_mark_carriers(const pawl_txn *txn);

/* ---- contents.c, for a schema with unbounded fields ---- */

/* Gives the staged contents their places, and queues the dropping of those that they replace. Adds
 * the most that their records will take to `log_bytes`. It comes before the rows. */
pawl_status commit_prepare_contents(db_committer *committer, pawl_txn *txn, uint64_t tsn,
                                    size_t *log_bytes);

/* Turns the handles in a copy of a staged value into stored ones. */
void commit_store_handles(const schema_component *component, uint8_t *value);

/* Puts the contents in the heap, and their handles in the staged values. Writes their records, and
 * returns the end of those. */
uint8_t *commit_apply_contents(db_committer *committer, uint8_t *at);
void commit_undo_contents(db_committer *committer);

/* ---- transitions.c, while some queue of transitions is filled ---- */

/* Appends the commit's arrivals and departures. It comes before a seal is prepared. PAWL_LIMIT if
 * it, or one of its `commands`, which may be null, would add to a queue that is full. */
pawl_status commit_report_transitions(db_committer *committer, pawl_txn *txn,
                                      const queued_commands *commands);

/* Keeps them or, if the commit failed, takes them back. */
void commit_finish_transitions(db_committer *committer, bool committed);

/* ---- rows.c ---- */

/* Gives each spawn a slot, and adds the versions and index entries of all staged rows. Adds the
 * most that their records will take to `log_bytes`. */
pawl_status commit_prepare_rows(db_committer *committer, pawl_txn *txn, uint64_t tsn,
                                size_t *log_bytes);

/* Takes the slots of the spawns back, after a failure. */
void commit_undo_spawns(const pawl_txn *txn);

/* Writes the SingleVersion values to their pages, counts the entities, and tells the watchers. */
void commit_apply_rows(pawl_txn *txn, uint64_t tsn);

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

/* Does the same for the rows that the drafts have changed, or else leaves their index stale. It
 * comes before the staged rows, whose old values are those of the drafts. */
pawl_status commit_index_drafts(db_committer *committer, pawl_txn *txn, uint64_t tsn);

/* Returns the index change at `*offset` and moves past it, or returns null at the end. */
const index_change *commit_next_index_change(const db_committer *committer, size_t *offset);

/* Drops the entries that the commit replaced or, if it failed, those that it added. */
void commit_finish_indexes(db_committer *committer, bool committed);

/* ---- constraints.c ---- */

/* Checks unique keys and cascading links against the latest state, once the index entries are in.
 * `began` is the snapshot that the transaction had before its commit. The queued spawns from
 * `own_commands` on are its own, and their keys are checked too. */
pawl_status commit_check_constraints(db_committer *committer, pawl_txn *txn, size_t own_commands,
                                     uint64_t began);

/* ---- space.c ---- */

/* Checks and adds new realms and grid entries, once the rows have their slots. */
pawl_status commit_prepare_space(db_committer *committer, pawl_txn *txn, uint64_t tsn);

/* Sets the rows' new locations or, if the commit failed, takes back what was added. */
void commit_finish_space(db_committer *committer, bool committed);

/* ---- records.c ---- */

/* The most bytes that a row's records take. */
size_t commit_record_bound(const staged_row *row);

/* Writes the rows' records, and returns their end. Their versions must be linked, and their
 * SingleVersion values not yet written. Of a large value it writes only what differs from the one
 * that `txn` sees, which may be null for spawns and destroys. */
uint8_t *commit_put_records(const pawl_txn *txn, staged_row *const *rows, size_t row_count,
                            uint8_t *at);

/* ---- placement.c ---- */

/* A free slot near a row of the spawn's realm, or NO_SLOT. Its archetype has a realm. */
uint32_t commit_place_in_realm(const pawl_txn *txn, const staged_row *spawn);

#endif
