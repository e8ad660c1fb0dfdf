/* Savepoints, and the log that takes a transaction back to one. While there is a savepoint, whoever
 * changes a staged row, a staged value or a draft first puts the old bytes in the log. What was
 * added since needs no record: the write set is cut back to its size.
 *
 * 1. Savepoints are in the order of their ids, and no id is used twice.
 * 2. The log is empty unless there is a savepoint. */
#ifndef PAWL_DB_TXN_UNDO_H
#define PAWL_DB_TXN_UNDO_H

#include "db/storage/draft.h"
#include "db/txn/companion.h"
#include "db/txn/write_set.h"

#include <pawl/txn.h>

typedef struct savepoint_state {
    uint64_t id;
    size_t companion_offset; /* in the log, of what the companion saved */
    size_t log_bytes;
    write_set_extent writes;
    size_t touched_count;
    struct staged_contents *contents;
    bool has_changes;
    bool has_guards;
} savepoint_state;

typedef struct undo_log {
    size_t depth; /* the number of savepoints */
    size_t capacity;
    savepoint_state *savepoints;
    uint64_t last_id;
    byte_buffer records;
} undo_log;

/* These three keep what is about to change. The transaction must have a savepoint. */
pawl_status undo_keep_row(pawl_txn *txn, staged_row *row);
pawl_status undo_keep_value(pawl_txn *txn, uint8_t *value, size_t size);
pawl_status undo_keep_drafted(pawl_txn *txn, page_draft *draft, uint32_t row, uint32_t count);

/* Adds a savepoint. */
pawl_status undo_push(pawl_txn *txn, pawl_savepoint *added);

/* Gives the savepoint's position, or fails if it has ended. */
pawl_status undo_find(const undo_log *log, pawl_savepoint sought, size_t *position);

/* Goes back to the savepoint at a position, and ends the later ones. */
void undo_to(pawl_txn *txn, size_t position);

/* Ends the savepoints from a position on. */
void undo_pop(undo_log *log, const os_table *os, size_t position);

void undo_release(undo_log *log, const os_table *os);

#endif
