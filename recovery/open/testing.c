#include "recovery/open/testing.h"

#include "db/api/db.h"
#include "recovery/checkpoint/checkpointer.h"
#include "recovery/open/files.h"

void db_tolerate_holes(pawl_db *db, uint32_t holes) {
    db->ticker.compactor.tolerated_holes = holes;
}

void db_pump_log(pawl_db *db) {
    wal_pump(db->world.log);
}

void db_pump_checkpoints(pawl_db *db) {
    checkpointer_pump(db->files->checkpointer);
}

void db_limit_checkpoint_cache(pawl_db *db, size_t pieces) {
    checkpointer_limit_cache(db->files->checkpointer, pieces);
}
