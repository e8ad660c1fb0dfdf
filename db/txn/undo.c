#include "db/txn/undo.h"

#include "db/txn/contents.h"
#include "db/txn/overlay.h"
#include "db/txn/own_grid.h"

/* A record is the old bytes, padded to 8, and then this. */
typedef struct undo_record {
    uint8_t *address;
    size_t size;
    staged_row *row;   /* if the bytes are a staged row */
    page_draft *draft; /* if they lie in a draft */
} undo_record;

static pawl_status check_room(const pawl_txn *txn, size_t bytes) {
    const undo_log *log = &txn->undo;
    return log->records.size + log->depth * sizeof(savepoint_state) + bytes <=
                   txn->writes.room_bytes
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "the transaction and its savepoints would take more than "
                                  "transaction_limit_bytes; release the savepoints, or raise that");
}

static pawl_status keep(pawl_txn *txn, undo_record record) {
    ASSERT(txn->undo.depth > 0);
    const size_t padded = round_up(record.size, sizeof(uint64_t));
    PAWL_TRY(check_room(txn, padded + sizeof record));
    uint8_t *at = buffer_extend(txn->world->os, &txn->undo.records, padded + sizeof record);
    if (at == NULL) {
        return PAWL_NO_MEMORY;
    }
    memcpy(at, record.address, record.size);
    memcpy(at + padded, &record, sizeof record);
    return PAWL_OK;
}

OUT_OF_LINE pawl_status undo_keep_row(pawl_txn *txn, staged_row *row) {
    return keep(txn, (undo_record){.address = (uint8_t *)row, .size = sizeof *row, .row = row});
}

OUT_OF_LINE pawl_status undo_keep_value(pawl_txn *txn, uint8_t *value, size_t size) {
    return keep(txn, (undo_record){.address = value, .size = size});
}

OUT_OF_LINE pawl_status undo_keep_drafted(pawl_txn *txn, page_draft *draft, uint32_t row,
                                          uint32_t count) {
    const size_t size = draft->page->size;
    return keep(txn, (undo_record){.address = draft->after->bytes + row * size,
                                   .size = count * size,
                                   .draft = draft});
}

/* Gives the companion's state the form of a record, so that going back further passes over it. */
static pawl_status save_companion(pawl_txn *txn) {
    byte_buffer *records = &txn->undo.records;
    const size_t start = records->size;
    pawl_status status = txn->companion->save(txn->companion_user, records);
    ASSERT(status != PAWL_OK || records->size % sizeof(uint64_t) == 0);
    if (status == PAWL_OK) {
        status = buffer_append(txn->world->os, records,
                               &(undo_record){.size = records->size - start}, sizeof(undo_record));
    }
    records->size = status == PAWL_OK ? records->size : start;
    return status;
}

pawl_status undo_push(pawl_txn *txn, pawl_savepoint *added) {
    undo_log *log = &txn->undo;
    const size_t start = log->records.size;
    PAWL_TRY(check_room(txn, sizeof(savepoint_state)));
    PAWL_TRY(MEMORY_RESERVE(txn->world->os, log->savepoints, log->capacity, log->depth + 1));
    if (txn->companion != NULL) {
        PAWL_TRY(save_companion(txn));
    }
    /* The low bits tell apart the savepoints of transactions that are open at once. */
    log->last_id += PAWL_MAX_TRANSACTIONS;
    added->id = log->last_id + (uint64_t)(txn->entry - txn->world->mvcc.snapshots.entries);
    log->savepoints[log->depth++] = (savepoint_state){.id = added->id,
                                                      .companion_offset = start,
                                                      .log_bytes = log->records.size,
                                                      .writes = write_set_get_extent(&txn->writes),
                                                      .touched_count = txn->touched_count,
                                                      .contents = txn->contents,
                                                      .has_changes = txn->has_changes,
                                                      .has_guards = txn->has_guards};
    return PAWL_OK;
}

pawl_status undo_find(const undo_log *log, pawl_savepoint sought, size_t *position) {
    size_t count = log->depth;
    while (count > 0 && log->savepoints[count - 1].id > sought.id) {
        count--;
    }
    *position = count - 1;
    return count > 0 && log->savepoints[count - 1].id == sought.id
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "the savepoint has ended, or belongs to another transaction");
}

/* Returns the record that ends at `*end`, and moves that to its start. */
static undo_record step_back(const byte_buffer *records, size_t *end) {
    undo_record record;
    memcpy(&record, records->data + *end - sizeof record, sizeof record);
    *end -= sizeof record + round_up(record.size, sizeof(uint64_t));
    return record;
}

/* The transaction's searches must find a row as it is again. */
static void follow_row(pawl_txn *txn, pawl_entity entity) {
    overlays_follow(txn, entity);
    own_grid_follow(txn, entity);
}

static void follow(pawl_txn *txn, const undo_record *record) {
    if (record->draft != NULL) {
        const db_page *page = record->draft->page;
        const size_t row = (size_t)(record->address - record->draft->after->bytes) / page->size;
        const row_selection rows =
            adjacent_rows(page->block, (uint32_t)row, (uint32_t)(record->size / page->size));
        drafts_follow(txn, record->draft, &rows);
    } else if (record->row != NULL) {
        follow_row(txn, record->row->entity);
    }
}

void undo_to(pawl_txn *txn, size_t position) {
    undo_log *log = &txn->undo;
    const savepoint_state *state = &log->savepoints[position];
    for (size_t end = log->records.size; end > state->log_bytes;) {
        const undo_record record = step_back(&log->records, &end);
        if (record.address != NULL) {
            memcpy(record.address, log->records.data + end, record.size);
        }
    }
    const size_t count = txn->writes.count;
    write_set_drop_rows(&txn->writes, state->writes.count);
    for (size_t i = state->writes.count; i < count; i++) {
        follow_row(txn, txn->writes.rows[i]->entity);
    }
    txn->loans.size = txn->loans_taken = 0;
    txn->touched_count = state->touched_count;
    for (uint32_t i = 0; txn->overlays != NULL && i < txn->world->schema.index_count; i++) {
        txn->overlays[i].touched = min_u64(txn->overlays[i].touched, state->touched_count);
    }
    for (size_t end = log->records.size; end > state->log_bytes;) {
        const undo_record record = step_back(&log->records, &end);
        follow(txn, &record);
    }
    contents_drop_until(txn, state->contents);
    write_set_rewind(&txn->writes, &state->writes);
    txn->has_changes = state->has_changes;
    txn->has_guards = state->has_guards;
    txn->changes++;
    if (txn->companion != NULL) {
        txn->companion->restore(txn->companion_user, log->records.data + state->companion_offset);
    }
    log->records.size = state->log_bytes;
    log->depth = position + 1;
}

void undo_pop(undo_log *log, const os_table *os, size_t position) {
    log->depth = position;
    if (position == 0) {
        buffer_clear(os, &log->records);
    }
}

void undo_release(undo_log *log, const os_table *os) {
    memory_release(os, log->savepoints);
    buffer_release(os, &log->records);
}
