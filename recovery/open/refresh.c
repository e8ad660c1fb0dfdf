/* Replaces a read-only database with the latest state of its folder. */
#include "db/api/db.h"
#include "recovery/open/close.h"
#include "recovery/open/files.h"
#include "recovery/open/open.h"

pawl_status pawl_db_refresh(pawl_db **db) {
    REQUIRE(db);
    pawl_db *old = *db;
    REQUIRE(old);
    if (!old->world.read_only) {
        return FAIL(PAWL_MISUSE, "only a read-only database falls behind its folder");
    }
    PAWL_TRY(db_check_unused(old));
    const db_files *files = old->files;
    bool is_outdated = false;
    PAWL_TRY(image_is_outdated(&files->source.image, &files->folder, &is_outdated));
    if (is_outdated) {
        PAWL_TRY(db_open_again(old, db));
        db_shut_down(old);
    }
    return PAWL_OK;
}
