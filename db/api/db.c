#include "db/api/db.h"

#include "db/query/cursor.h"

static pawl_status open_parts(pawl_db *db, const os_table *os, db_schema *adopted,
                              const pawl_options *options) {
    PAWL_TRY(db_world_open(&db->world, os, adopted, options));
    PAWL_TRY(committer_open(&db->committer, &db->world, notifier_of(options)));
    ticker_open(&db->ticker, &db->committer, options);
    return reflection_open(&db->reflection, os, &db->world.schema);
}

pawl_status db_create(const os_table *os, db_schema *adopted, const pawl_options *options,
                      pawl_db **db) {
    pawl_db *created = memory_zeroed(os, sizeof *created);
    if (created == NULL) {
        return FAIL_MEMORY();
    }
    const pawl_status status = open_parts(created, os, adopted, options);
    if (status != PAWL_OK) {
        db_destroy(created);
        return status;
    }
    *db = created;
    return PAWL_OK;
}

static void free_transactions(const snapshot_set *snapshots) {
    for (uint32_t i = 0; i < atomic_load(&snapshots->used); i++) {
        pawl_txn *txn = snapshots->entries[i].txn;
        if (txn != NULL) {
            txn_free_cursors(txn);
            txn_free(txn);
        }
    }
}

void db_destroy(pawl_db *db) {
    const os_table *os = db->world.os;
    reflection_close(&db->reflection, os);
    ticker_close(&db->ticker, os);
    committer_close(&db->committer);
    free_transactions(&db->world.mvcc.snapshots);
    db_world_close(&db->world);
    memory_release(os, db);
}

pawl_status pawl_db_recovery(const pawl_db *db, pawl_recovery *recovery) {
    REQUIRE(db);
    REQUIRE(recovery);
    *recovery = db->recovery;
    return PAWL_OK;
}
