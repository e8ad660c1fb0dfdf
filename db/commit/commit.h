/* Commit, in steps under the mutex: validate; prepare everything that can fail, where no reader
 * sees it; then log, link and publish, which cannot fail. */
#ifndef PAWL_DB_COMMIT_COMMIT_H
#define PAWL_DB_COMMIT_COMMIT_H

#include "db/txn/rows.h"

/* What a system queued for the fence. It counts exactly if the system's commit does. */
typedef struct queued_commands {
    const byte_buffer *parts;
    size_t part_count;
    const access_set *lingering; /* the rights behind its destroys, or null */
} queued_commands;

/* Closes the cursors and commits. After it the transaction can only be ended. It neither does that
 * nor waits for the disk. `point` is set only if something was logged. `commands` may be null. */
pawl_status txn_commit(pawl_txn *txn, const queued_commands *commands, wal_point *point);
/* The same for a caller that holds the mutex and all rights. */
pawl_status txn_commit_locked(pawl_txn *txn, const queued_commands *commands, wal_point *point);

/* A transaction of the fence's own, for such a caller. The second calls `stage` in one, and
 * commits. */
pawl_status txn_begin_for_fence(pawl_db *db, pawl_txn **txn);
pawl_status commit_for_fence(pawl_db *db, pawl_status (*stage)(pawl_txn *txn, void *user),
                             void *user);

/* PAWL_CONFLICT if another commit came first. */
pawl_status commit_validate(const pawl_txn *txn);
/* What a commit by the application must wait for. */
void commit_access(const pawl_txn *txn, access_set *wanted);

/* As versions_add. */
row_version *commit_add_state(pawl_db *db, const staged_row *row, uint64_t tsn, row_state state);

/* Adds a row's new index entries, and queues the dropping of its old ones. */
pawl_status commit_index_row(pawl_txn *txn, const row_ref *ref, uint64_t tsn);
/* Unique keys and cascading links, against the latest state. `began` is the snapshot it had. */
pawl_status commit_check_constraints(pawl_txn *txn, const queued_commands *commands,
                                     uint64_t began);
void commit_finish_indexes(pawl_db *db, bool committed);

/* The same two for realms and places, once the rows have their slots. */
pawl_status commit_prepare_space(pawl_txn *txn, uint64_t tsn);
void commit_finish_space(pawl_db *db, bool committed);

/* At most this many bytes of records for a row. */
size_t commit_record_bound(const staged_row *row);
/* Writes the records, once the versions are linked, and returns their end. */
uint8_t *commit_put_records(staged_row *const *rows, size_t row_count, uint8_t *at);

#endif
