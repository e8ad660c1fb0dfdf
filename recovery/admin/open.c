/* Every open is a recovery: load the store, replay the log after it, and build what follows.
 * Nothing is written before all of that has succeeded, but for a migration: that builds a second
 * store beside the first, and takes effect by one rename once that has loaded. */
#include "recovery/admin/open.h"

#include "db/api/runtime.h"
#include "db/tick/commands.h"
#include "os/allocator.h"
#include "recovery/admin/files.h"
#include "recovery/admin/storage.h"
#include "recovery/checkpoint/checkpointer.h"
#include "recovery/load/loader.h"
#include "recovery/migrate/copy.h"

#include <inttypes.h>

typedef struct opening {
    const db_schema *declared; /* or null */
    change_list changes;
    bool has_migrated;
    pawl_recovery found; /* before that */
    db_files *files;
    pawl_db *db;
} opening;

static pawl_status create_database(const db_files *files, const db_schema *declared) {
    const os_table *os = files->os;
    const store_head head = {.version = FORMAT_VERSION, .closed = 1, .identity = os->random(os)};
    byte_buffer schema_bytes = {0};
    store *created = NULL;
    pawl_status status = schema_encode(os, declared, &schema_bytes);
    if (status == PAWL_OK) {
        status =
            folder_begin_database(&files->folder, files->options.log_segment_bytes, head.identity);
    }
    if (status == PAWL_OK) {
        status =
            store_create(os, files->folder.path.text, STORE_FILE, head, &schema_bytes, &created);
    }
    store_close(created);
    buffer_release(os, &schema_bytes);
    /* folder_open_log syncs the rename, as it must when a writer was killed just after it. */
    return status != PAWL_OK ? status : folder_finish_database(&files->folder);
}

static void log_step(void *files, const pawl_migration_step *step) {
    static const pawl_severity severities[] = {
        [PAWL_DISCARDED] = PAWL_WARNING, [PAWL_REFUSED] = PAWL_ERROR};
    notify(notifier_of(&((const db_files *)files)->options), severities[step->verdict],
           "migration: %s", step->text);
}

static pawl_status discard_unless_ok(const db_files *files, pawl_status status) {
    if (status != PAWL_OK) {
        (void)files->os->remove(files->os,
                                folder_path(files->folder.path.text, NEW_STORE_FILE).text);
    }
    return status;
}

/* The new store holds the whole log, which goes on after it. */
static pawl_status write_migrated(db_files *files, migration *plan, bool was_closed) {
    const image *found = &files->source.image;
    const store_head head = {.identity = found->head.identity,
                             .replay_from = found->reader.cursor,
                             .generation = found->head.generation + 1};
    draft migrated = {.is_unclosed = !was_closed};
    pawl_status status = folder_remove(&files->folder, NEW_STORE_FILE);
    if (status == PAWL_OK) {
        status = draft_open(&migrated, &files->folder, NEW_STORE_FILE, head, &plan->to_bytes);
    }
    if (status == PAWL_OK) {
        status = copy_world(&files->source, plan, &migrated, &files->meter);
    }
    draft_close(&migrated);
    return discard_unless_ok(files, status);
}

static pawl_status migrate(opening *state) {
    db_files *files = state->files;
    if (files->options.read_only) {
        return FAIL(PAWL_SCHEMA_MISMATCH,
                    "%s has another schema, and a read-only open cannot migrate it; declare none, "
                    "or see pawl_migration_plan",
                    files->folder.path.text);
    }
    load_describe_log(&files->source.image, &state->found);
    migration plan;
    pawl_status status =
        migration_open(&plan, files->os, &files->source.schema, state->declared,
                       &(migration_rules){state->changes, files->options.user, log_step, files});
    if (status == PAWL_OK) {
        status = write_migrated(files, &plan, state->found.clean);
    }
    migration_close(&plan);
    state->has_migrated = status == PAWL_OK;
    return status;
}

static pawl_status unload_unless_ok(opening *state, pawl_status status) {
    if (status != PAWL_OK && state->db != NULL) {
        db_destroy(state->db);
        state->db = NULL;
    }
    return status;
}

static pawl_status load(db_files *files, void *user) {
    opening *state = user;
    if (state->declared != NULL && migration_is_needed(&files->source.schema, state->declared)) {
        return state->has_migrated
                   ? FAIL(PAWL_CORRUPT, "%s changed while it was migrated", files->folder.path.text)
                   : migrate(state);
    }
    return unload_unless_ok(state,
                            load_world(&files->source, &files->options, &files->meter, &state->db));
}

/* The new store replaces the old one only once it has loaded. */
static pawl_status load_migrated(opening *state) {
    db_files *files = state->files;
    files->folder.store_file = NEW_STORE_FILE;
    pawl_status status = files_use(files, load, state);
    files->folder.store_file = STORE_FILE;
    if (status == PAWL_OK) {
        status = folder_replace_store(&files->folder);
    }
    return unload_unless_ok(state, discard_unless_ok(files, status));
}

static void report(const opening *state, bool created) {
    const pawl_db *db = state->db;
    pawl_recovery *recovery = &state->db->recovery;
    recovery->created = created;
    recovery->migrated = state->has_migrated;
    if (state->has_migrated) {
        recovery->replayed_bytes = state->found.replayed_bytes;
        recovery->discarded_bytes = state->found.discarded_bytes;
        recovery->clean = state->found.clean;
    }
    if (!recovery->clean && !db->world.read_only) {
        notify(db->committer.reclaimer.notices, PAWL_WARNING,
               "%s was not closed; it resumes after commit %" PRIu64 " and %" PRIu64
               " whole ticks; unfinished log: %" PRIu64 " bytes",
               state->files->folder.path.text, recovery->tsn.number, recovery->ticks_fenced,
               recovery->discarded_bytes);
    }
}

static pawl_status start_writing(pawl_db *db) {
    db_files *files = db->files;
    const pawl_options *options = &files->options;
    const image *found = &files->source.image;
    mutex_lock(&db->world.lock);
    register_set(&db->committer.sealer.registers, REGISTER_GENERATION, found->head.generation);
    mutex_unlock(&db->world.lock);
    PAWL_TRY(folder_remove(&files->folder, NEW_STORE_FILE));
    PAWL_TRY(store_open(db->world.os, files->folder.path.text, &found->head, &files->store));
    PAWL_TRY(checkpointer_create(db, files->store, options->checkpoint_bytes,
                                 files->log.segment_bytes, &files->checkpointer));
    const wal_settings settings = {
        .backend = options->log_backend,
        .group_interval_ns = options->group_interval_ms * OS_MILLISECOND_NS,
        .file_limit_bytes = options->log_limit_bytes,
        .unsealed_limit_bytes = options->transaction_limit_bytes,
        .on_progress = checkpointer_notify,
        .user = files->checkpointer,
        .notices = db->committer.reclaimer.notices,
    };
    PAWL_TRY(
        wal_open(&found->reader, &settings, db->committer.sealer.logged_ticks, &db->world.log));
    return checkpointer_start(files->checkpointer);
}

static pawl_status start(pawl_db *db) {
    db_files *files = db->files;
    storage_connect(db);
    PAWL_TRY(db->world.read_only ? wal_open_idle(&files->source.image.reader,
                                                 db->committer.sealer.logged_ticks, &db->world.log)
                                 : start_writing(db));
    if (!db->world.read_only || db->world.storage.pager.budget_bytes == 0) {
        source_close(&files->source);
    }
    if (db->committer.sealer.commands.size == 0) {
        return PAWL_OK;
    }
    mutex_lock(&db->world.lock);
    const pawl_status applied = commands_apply(&db->committer, &db->ticker.dropped_spawns);
    db->recovery.entities = storage_entity_count(&db->world.storage);
    mutex_unlock(&db->world.lock);
    return applied != PAWL_OK || db->world.read_only ? applied : pawl_db_flush(db);
}

static pawl_status recover(opening *state, const os_table *os, const char *path,
                           const pawl_options *options) {
    const folder_purpose writing = state->declared != NULL ? FOLDER_OPEN_OR_CREATE : FOLDER_OPEN;
    PAWL_TRY(
        files_open(os, path, options, options->read_only ? FOLDER_READ : writing, &state->files));
    state->files->was_declared = state->declared != NULL;
    const bool created = !state->files->folder.holds_database;
    if (created) {
        PAWL_TRY(create_database(state->files, state->declared));
    }
    PAWL_TRY(files_use(state->files, load, state));
    if (state->has_migrated) {
        PAWL_TRY(load_migrated(state));
    }
    report(state, created);
    state->db->files = state->files;
    return start(state->db);
}

static void release(pawl_db *db) {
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

static pawl_status open_declared(const os_table *os, const char *path, const pawl_options *options,
                                 opening state, pawl_db **db) {
    const pawl_status status = recover(&state, os, path, options);
    if (status == PAWL_OK) {
        *db = state.db;
    } else if (state.db != NULL) {
        release(state.db);
    } else {
        files_close(state.files);
    }
    return status;
}

pawl_status db_open(const os_table *os, const char *path, const pawl_options *options,
                    pawl_db **db) {
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    declaration given;
    pawl_status status = declaration_open(&given, os, options);
    const opening state = {.declared = schema_is_declared(&given.options) ? &given.schema : NULL,
                           .changes = given.changes};
    if (status == PAWL_OK) {
        status = open_declared(given.os, path, &given.options, state, db);
    }
    declaration_close(&given);
    allocator_close(status != PAWL_OK ? given.os : NULL);
    return status;
}

pawl_status pawl_db_open(const char *path, const pawl_options *options, pawl_db **db) {
    return db_open(&os_linux, path, options, db);
}

void db_abandon(pawl_db *db) {
    const os_table *os = db->world.os;
    release(db);
    allocator_close(os);
}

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

pawl_status pawl_db_checkpoint(pawl_db *db) {
    PAWL_TRY(pawl_db_flush(db));
    return checkpointer_catch_up(db->files->checkpointer, false);
}

static pawl_status check_unused(const pawl_db *db) {
    if (db->world.has_runtime) {
        return FAIL(PAWL_MISUSE, "a runtime is still attached; destroy it first");
    }
    const uint32_t open = snapshots_count(&db->world.mvcc.snapshots);
    return open == 0 ? PAWL_OK
                     : FAIL(PAWL_MISUSE, "%u transactions are still open; end them first", open);
}

pawl_status pawl_db_refresh(pawl_db **db) {
    REQUIRE(db);
    pawl_db *old = *db;
    REQUIRE(old);
    if (!old->world.read_only) {
        return FAIL(PAWL_MISUSE, "only a read-only database falls behind its folder");
    }
    PAWL_TRY(check_unused(old));
    const db_files *files = old->files;
    bool is_outdated = false;
    PAWL_TRY(image_is_outdated(&files->source.image, &files->folder, &is_outdated));
    if (is_outdated) {
        PAWL_TRY(open_declared(
            old->world.os, files->folder.path.text, &files->options,
            (opening){.declared = files->was_declared ? &old->world.schema : NULL}, db));
        release(old);
    }
    return PAWL_OK;
}

pawl_status pawl_db_close(pawl_db *db) {
    if (db == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_unused(db));
    if (db->world.read_only) {
        db_abandon(db);
        return PAWL_OK;
    }
    db_progress progress;
    pawl_status status = db_fence(db, true, NULL, &progress);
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
