#include "recovery/open/close.h"

#include "db/api/db.h"
#include "db/api/runtime.h"
#include "os/allocator.h"
#include "recovery/checkpoint/checkpointer.h"
#include "recovery/open/files.h"

void db_shut_down(pawl_db *db) {
    ASSERT_UNLOCKED(&db->world.lock);
    /* The log's thread may wait for a checkpoint, and the checkpointer reads the log. */
    if (db->world.log != NULL) {
        wal_stop(db->world.log);
    }
    checkpointer_destroy(db->files->checkpointer);
    if (db->world.log != NULL) {
        wal_close(db->world.log);
    }
    files_close(db->files);
    db_destroy(db);
}

void db_abandon(pawl_db *db) {
    const os_table *os = db->world.os;
    db_shut_down(db);
    allocator_close(os);
}

pawl_status db_check_unused(const pawl_db *db) {
    if (db->world.has_runtime) {
        return FAIL(PAWL_MISUSE, "a runtime is still attached; destroy it first");
    }
    const uint32_t open = snapshots_count(&db->world.mvcc.snapshots);
    return open == 0 ? PAWL_OK
                     : FAIL(PAWL_MISUSE, "%u transactions are still open; end them first", open);
}

pawl_status pawl_db_checkpoint(pawl_db *db) {
    PAWL_TRY(pawl_db_flush(db));
    return checkpointer_catch_up(db->files->checkpointer, false);
}

pawl_status pawl_db_close(pawl_db *db) {
    if (db == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(db_check_unused(db));
    if (db->world.read_only) {
        db_abandon(db);
        return PAWL_OK;
    }
    if (db->files->opener != process_identity()) {
        return FAIL(PAWL_MISUSE, "a forked child cannot close its parent's world; leave it open");
    }
    db_progress progress;
    pawl_status status = db_fence(db, FENCE_URGENT, NULL, &progress);
    /* What was sealed before is owed to the disk, even if the fence has failed. */
    const pawl_status written =
        wal_wait(db->world.log, wal_get_stats(db->world.log).sealed, NO_DEADLINE);
    if (status == PAWL_OK) {
        status = written;
    }
    if (status == PAWL_OK) {
        status = checkpointer_catch_up(db->files->checkpointer, true);
    }
    db_abandon(db);
    return status;
}
