#include "recovery/open/open.h"

#include "db/tick/commands.h"
#include "os/allocator.h"
#include "recovery/checkpoint/checkpointer.h"
#include "recovery/load/loader.h"
#include "recovery/migrate/migration.h"
#include "recovery/open/close.h"
#include "recovery/open/connect.h"
#include "recovery/open/create.h"
#include "recovery/open/declaration.h"
#include "recovery/open/new_store.h"

#include <inttypes.h>

typedef struct opening {
    const db_schema *declared; /* or null */
    change_list changes;
    bool has_migrated;
    bool is_in_place;
    pawl_recovery found; /* what the log held before the migration */
    db_files *files;
    pawl_db *db;
} opening;

static pawl_status unload_unless_ok(opening *state, pawl_status status) {
    if (status != PAWL_OK && state->db != NULL) {
        db_destroy(state->db);
        state->db = NULL;
    }
    return status;
}

/* For files_use. Loads the world, or writes a migrated store if the declared schema differs. */
static pawl_status load(db_files *files, void *user) {
    opening *state = user;
    ASSERT(state->db == NULL);
    if (state->declared == NULL || !migration_is_needed(&files->source.schema, state->declared)) {
        return unload_unless_ok(
            state, load_world(&files->source, &files->options, &files->meter, &state->db));
    }
    if (state->has_migrated) {
        return FAIL(PAWL_CORRUPT, "%s changed while it was migrated", files->folder.path.text);
    }
    load_describe_log(&files->source.image, &state->found);
    PAWL_TRY(new_store_write(files, state->declared, state->changes, state->found.clean,
                             &state->is_in_place));
    state->has_migrated = true;
    return PAWL_OK;
}

/* Loads the migrated store, and only then renames it over the old one. */
static pawl_status load_migrated(opening *state) {
    db_files *files = state->files;
    files->folder.store_file = NEW_STORE_FILE;
    pawl_status status = files_use(files, load, state);
    files->folder.store_file = STORE_FILE;
    if (status == PAWL_OK) {
        status = folder_replace_store(&files->folder);
    }
    if (status != PAWL_OK) {
        new_store_discard(&files->folder);
    }
    return unload_unless_ok(state, status);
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
        notify(notifier_of(&state->files->options), PAWL_WARNING,
               "%s was not closed; it resumes after commit %" PRIu64 " and %" PRIu64
               " whole ticks; unfinished log: %" PRIu64 " bytes",
               state->files->folder.path.text, recovery->tsn.number, recovery->ticks_fenced,
               recovery->discarded_bytes);
    }
}

/* Gives the store this format's number, in one commit, before the log can get a record that an
 * older Pawl would misread. All that an older format holds means the same in this one. */
static pawl_status upgrade_format(store *target) {
    store_head head = *store_get_head(target);
    if (head.version == FORMAT_VERSION) {
        return PAWL_OK;
    }
    head.version = FORMAT_VERSION;
    return store_write(target, NULL, 0, head);
}

/* Opens the store and the log for writing, and starts the checkpointer. */
static pawl_status start_writing(pawl_db *db) {
    db_files *files = db->files;
    const pawl_options *options = &files->options;
    const image *found = &files->source.image;
    mutex_lock(&db->world.lock);
    register_set(&db->committer.sealer.registers, REGISTER_GENERATION, found->head.generation);
    mutex_unlock(&db->world.lock);
    PAWL_TRY(folder_remove(&files->folder, NEW_STORE_FILE));
    PAWL_TRY(store_open(db->world.os, files->folder.path.text, &found->head, &files->store));
    PAWL_TRY(upgrade_format(files->store));
    const checkpointer_settings checkpoints = {
        .os = db->world.os,
        .folder = &files->folder,
        .log_file = files->log.file,
        .store = files->store,
        .pager = &db->world.storage.pager,
        .notices = notifier_of(options),
        .checkpoint_bytes = options->checkpoint_bytes,
        .segment_bytes = files->log.segment_bytes,
    };
    PAWL_TRY(checkpointer_create(&checkpoints, &files->checkpointer));
    const wal_settings settings = {
        .backend = options->log_backend,
        .group_interval_ns = options->group_interval_ms * OS_MILLISECOND_NS,
        .file_limit_bytes = options->log_limit_bytes,
        .unsealed_limit_bytes = options->transaction_limit_bytes,
        .on_progress = checkpointer_notify,
        .user = files->checkpointer,
        .notices = notifier_of(options),
        .coder = page_coder_for_log(&db->committer.coder),
        .restart_bytes = min_u64(options->checkpoint_bytes, options->log_limit_bytes / 4),
        /* Even an empty tail may follow open chains, which a replay from an earlier checkpoint
           meets. */
        .must_restart = found->reader.cursor.position > 0,
    };
    PAWL_TRY(
        wal_open(&found->reader, &settings, db->committer.sealer.logged_ticks, &db->world.log));
    return checkpointer_start(files->checkpointer, db->world.log);
}

/* Gives a loaded world its log, and applies the commands that were waiting for a fence. Those of a
 * cut tick go on waiting if this is the game, which will finish that tick. */
static pawl_status start(pawl_db *db) {
    db_files *files = db->files;
    connect_files(db);
    PAWL_TRY(db->world.read_only ? wal_open_idle(&files->source.image.reader,
                                                 db->committer.sealer.logged_ticks, &db->world.log)
                                 : start_writing(db));
    if (!db->world.read_only || db->world.storage.pager.budget_bytes == 0) {
        source_close(&files->source);
    }
    if (db->committer.sealer.commands.size == 0) {
        return PAWL_OK;
    }
    if (db->committer.sealer.phase == CUT_TICK && files->was_declared && !db->world.read_only) {
        atomic_store(&db->ticker.has_cut_commands, true);
        db->recovery.commands_applied = 0;
        return PAWL_OK;
    }
    mutex_lock(&db->world.lock);
    const pawl_status applied = commands_apply(&db->committer, &db->ticker.dropped_spawns);
    db->recovery.entities = storage_entity_count(&db->world.storage);
    mutex_unlock(&db->world.lock);
    PAWL_TRY(applied);
    return db->world.read_only ? PAWL_OK : pawl_db_flush(db);
}

static pawl_status recover(opening *state, const os_table *os, const char *path,
                           const pawl_options *options) {
    const folder_purpose writing = state->declared != NULL ? FOLDER_OPEN_OR_CREATE : FOLDER_OPEN;
    PAWL_TRY(
        files_open(os, path, options, options->read_only ? FOLDER_READ : writing, &state->files));
    state->files->was_declared = state->declared != NULL;
    const bool created = !state->files->folder.holds_database;
    if (created) {
        PAWL_TRY(create_database(&state->files->folder, state->declared,
                                 state->files->options.log_segment_bytes));
    }
    PAWL_TRY(files_use(state->files, load, state));
    if (state->has_migrated) {
        PAWL_TRY(state->is_in_place ? files_use(state->files, load, state) : load_migrated(state));
    }
    report(state, created);
    state->db->files = state->files;
    PAWL_TRY(start(state->db));
    /* A new key may hold only with the log's last span. A span after that one proves that it was
     * whole, so damage to it cannot pass for a torn tail. */
    return state->is_in_place && state->found.replayed_bytes > 0 ? pawl_db_flush(state->db)
                                                                 : PAWL_OK;
}

static pawl_status open_declared(const os_table *os, const char *path, const pawl_options *options,
                                 opening state, pawl_db **db) {
    const pawl_status status = recover(&state, os, path, options);
    if (status == PAWL_OK) {
        *db = state.db;
    } else if (state.db != NULL) {
        db_shut_down(state.db);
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

pawl_status db_open_again(const pawl_db *old, pawl_db **db) {
    ASSERT(old->world.read_only);
    const db_files *files = old->files;
    return open_declared(old->world.os, files->folder.path.text, &files->options,
                         (opening){.declared = files->was_declared ? &old->world.schema : NULL},
                         db);
}
