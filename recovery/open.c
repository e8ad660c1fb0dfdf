/* Every open is a recovery: load the store, replay the log after it, and build what follows.
 * Nothing is written before all of that has succeeded. */
#include "recovery/open.h"

#include "db/abi.h"
#include "db/commands.h"
#include "db/fence.h"
#include "recovery/checkpointer.h"
#include "recovery/files.h"
#include "recovery/loader.h"

typedef struct opening {
    const schema *declared; /* or null */
    db_files *files;
    pawl_db *db;
} opening;

static pawl_status create_database(const db_files *files, const schema *declared) {
    const os_table *os = files->os;
    const store_head head = {.closed = 1, .identity = os->random(os)};
    byte_buffer schema_bytes = {0};
    store *created = NULL;
    pawl_status status = schema_encode(os, declared, &schema_bytes);
    status = status != PAWL_OK
                 ? status
                 : folder_begin_database(&files->folder, files->options.log_segment_bytes,
                                         head.identity);
    status = status != PAWL_OK ? status
                               : store_create(os, files->folder.path.text, STORE_FILE, head,
                                              &schema_bytes, &created);
    store_close(created);
    buffer_release(os, &schema_bytes);
    /* folder_open_log syncs the rename, as it must when a writer was killed just after it. */
    return status != PAWL_OK ? status : folder_finish_database(&files->folder);
}

static pawl_status load(db_files *files, void *user) {
    opening *state = user;
    PAWL_TRY(state->declared != NULL ? schema_compare(&files->source.schema, state->declared)
                                     : PAWL_OK);
    const pawl_status status = load_world(&files->source, &files->meter, &state->db);
    if (status != PAWL_OK && state->db != NULL) {
        db_destroy(state->db);
        state->db = NULL;
    }
    return status;
}

static void measure_store(const pawl_db *db, pawl_stats *stats) {
    const db_files *files = db->files;
    const store_pages *pages = &files->source.image.pages;
    stats->store_file_bytes = files->store != NULL ? store_get_stats(files->store).file_bytes
                                                   : pages->total * pages->page_bytes;
}

static const db_storage storage_calls = {measure_store};

static pawl_status start_writing(pawl_db *db) {
    db_files *files = db->files;
    const pawl_options *options = &files->options;
    const image *found = &files->source.image;
    PAWL_TRY(store_open(db->os, files->folder.path.text, &found->head, &files->store));
    PAWL_TRY(checkpointer_create(db, files->store, options->checkpoint_bytes,
                                 files->log.segment_bytes, &files->checkpointer));
    const wal_settings settings = {
        .backend = options->log_backend,
        .group_interval_ns = options->group_interval_ms * OS_MILLISECOND_NS,
        .file_limit_bytes = options->log_limit_bytes,
        .unsealed_limit_bytes = options->transaction_limit_bytes,
        .on_progress = checkpointer_notify,
        .user = files->checkpointer,
    };
    PAWL_TRY(wal_open(&found->reader, &settings, db->logged_ticks, &db->log));
    return checkpointer_start(files->checkpointer);
}

static pawl_status start(pawl_db *db) {
    db_files *files = db->files;
    db->storage = &storage_calls;
    db->read_only = files->options.read_only;
    db->transaction_limit_bytes = files->options.transaction_limit_bytes;
    db->version_limit_bytes = files->options.version_limit_bytes;
    PAWL_TRY(db->read_only ? wal_open_idle(&files->source.image.reader, db->logged_ticks, &db->log)
                           : start_writing(db));
    source_close(&files->source);
    if (db->commands.size == 0) {
        return PAWL_OK;
    }
    db_lock(db);
    const pawl_status applied = commands_apply(db);
    db->recovery.entities = db_entity_count(db);
    db_unlock(db);
    return applied != PAWL_OK || db->read_only ? applied : pawl_db_flush(db);
}

static pawl_status recover(opening *state, const os_table *os, const char *path,
                           const pawl_options *options) {
    const folder_purpose writing = state->declared != NULL ? FOLDER_OPEN_OR_CREATE : FOLDER_OPEN;
    PAWL_TRY(
        files_open(os, path, options, options->read_only ? FOLDER_READ : writing, &state->files));
    state->files->was_declared = state->declared != NULL;
    const bool created = !state->files->folder.holds_database;
    PAWL_TRY(created ? create_database(state->files, state->declared) : PAWL_OK);
    PAWL_TRY(files_use(state->files, load, state));
    state->db->recovery.created = created;
    state->db->files = state->files;
    return start(state->db);
}

static pawl_status open_declared(const os_table *os, const char *path, const pawl_options *options,
                                 const schema *declared, pawl_db **db) {
    opening state = {.declared = declared};
    const pawl_status status = recover(&state, os, path, options);
    if (status == PAWL_OK) {
        *db = state.db;
    } else if (state.db != NULL) {
        db_abandon(state.db);
    } else {
        files_close(state.files);
    }
    return status;
}

static pawl_status open_sized(const os_table *os, const char *path, const pawl_options *options,
                              size_t options_size, schema_sizes sizes, pawl_db **db) {
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    pawl_options chosen;
    PAWL_TRY(abi_read(&chosen, sizeof chosen, options, options_size));
    if (!schema_is_declared(&chosen)) {
        return open_declared(os, path, &chosen, NULL, db);
    }
    schema declared;
    pawl_status status = schema_build(os, &chosen, sizes, &declared);
    status = status != PAWL_OK ? status : open_declared(os, path, &chosen, &declared, db);
    schema_release(os, &declared);
    return status;
}

pawl_status db_open(const os_table *os, const char *path, const pawl_options *options,
                    pawl_db **db) {
    return open_sized(os, path, options, sizeof *options, SCHEMA_OWN_SIZES, db);
}

pawl_status pawl_db_open_sized(const char *path, const pawl_options *options, pawl_db **db,
                               size_t options_size, size_t component_size, size_t field_size,
                               size_t archetype_size) {
    return open_sized(&os_linux, path, options, options_size,
                      (schema_sizes){component_size, field_size, archetype_size}, db);
}

void db_abandon(pawl_db *db) {
    /* The log's thread may wait for a checkpoint, and the checkpointer reads the log. */
    if (db->log != NULL) {
        wal_stop(db->log);
    }
    checkpointer_destroy(db->files->checkpointer);
    if (db->log != NULL) {
        wal_close(db->log);
    }
    files_close(db->files);
    db_destroy(db);
}

void db_pump_log(pawl_db *db) {
    wal_pump(db->log);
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
    if (db->has_runtime) {
        return FAIL(PAWL_MISUSE, "a runtime is still attached; destroy it first");
    }
    const uint32_t open = snapshots_count(&db->snapshots);
    return open == 0 ? PAWL_OK
                     : FAIL(PAWL_MISUSE, "%u transactions are still open; end them first", open);
}

pawl_status pawl_db_refresh(pawl_db **db) {
    REQUIRE(db);
    pawl_db *old = *db;
    REQUIRE(old);
    if (!old->read_only) {
        return FAIL(PAWL_MISUSE, "only a read-only database falls behind its folder");
    }
    PAWL_TRY(check_unused(old));
    const db_files *files = old->files;
    bool is_outdated = false;
    PAWL_TRY(image_is_outdated(&files->source.image, &files->log, &is_outdated));
    if (is_outdated) {
        PAWL_TRY(open_declared(old->os, files->folder.path.text, &files->options,
                               files->was_declared ? &old->schema : NULL, db));
        db_abandon(old);
    }
    return PAWL_OK;
}

pawl_status pawl_db_close(pawl_db *db) {
    if (db == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_unused(db));
    if (db->read_only) {
        db_abandon(db);
        return PAWL_OK;
    }
    fence_result fence;
    pawl_status status = db_fence(db, true, &fence);
    /* What was sealed before is owed to the disk, even if the fence has failed. */
    const pawl_status written = wal_wait(db->log, wal_get_stats(db->log).sealed, NO_DEADLINE);
    status = status != PAWL_OK ? status : written;
    status = status != PAWL_OK ? status : checkpointer_catch_up(db->files->checkpointer, true);
    db_abandon(db);
    return status;
}
