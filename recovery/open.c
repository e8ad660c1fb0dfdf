/* Every open is a recovery: load the store, replay the log after it, and build what follows.
 * Nothing is written before all of that has succeeded, but for LMDB's reader table. */
#include "recovery/open.h"

#include "db/abi.h"
#include "db/commands.h"
#include "db/fence.h"
#include "recovery/checkpointer.h"
#include "recovery/load.h"

/* What only opening needs. */
typedef struct opening {
    pawl_options options;
    schema declared;
    world_load load;
} opening;

static pawl_status settle_options(pawl_options *options) {
    options->group_interval_ms = (uint32_t)or_default(options->group_interval_ms, 5);
    options->log_segment_bytes = or_default(options->log_segment_bytes, WAL_USUAL_SEGMENT_BYTES);
    options->checkpoint_bytes = min_u64(or_default(options->checkpoint_bytes, 64 << 20), bit(60));
    options->log_limit_bytes = or_default(options->log_limit_bytes, 4 * options->checkpoint_bytes);
    options->transaction_limit_bytes = or_default(options->transaction_limit_bytes, 1 << 30);
    options->version_limit_bytes = or_default(options->version_limit_bytes, 1 << 30);
    if ((uint32_t)options->log_backend > PAWL_LOG_PWRITE) {
        return FAIL(PAWL_INVALID, "log_backend is not a valid one");
    }
    if (!wal_segment_bytes_valid(options->log_segment_bytes)) {
        return FAIL(PAWL_INVALID, "log_segment_bytes must be a power of two from 16 KiB to 64 MiB");
    }
    return PAWL_OK;
}

static pawl_status create_database(opening *state) {
    const os_table *os = state->load.os;
    folder *in = &state->load.files->folder;
    byte_buffer schema_bytes = {0};
    pawl_status status = schema_encode(os, &state->declared, &schema_bytes);
    status = status != PAWL_OK
                 ? status
                 : folder_begin_database(in, state->options.log_segment_bytes, &schema_bytes);
    buffer_release(os, &schema_bytes);
    /* folder_open_log syncs the rename, as it must when a writer was killed just after it. */
    return status != PAWL_OK ? status : folder_finish_database(in);
}

static pawl_status start_writing(opening *state) {
    const pawl_options *options = &state->options;
    db_files *files = state->load.files;
    pawl_db *db = state->load.db;
    db->files = files;
    db->transaction_limit_bytes = options->transaction_limit_bytes;
    db->version_limit_bytes = options->version_limit_bytes;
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
    PAWL_TRY(wal_open(&state->load.reader, &settings, db->logged_ticks, &db->log));
    PAWL_TRY(checkpointer_start(files->checkpointer));
    if (db->commands.size == 0) {
        return PAWL_OK;
    }
    db_lock(db);
    const pawl_status applied = commands_apply(db);
    db->recovery.entities = db_entity_count(db);
    db_unlock(db);
    return applied != PAWL_OK ? applied : pawl_db_flush(db);
}

static pawl_status recover(opening *state, const char *path, schema_sizes sizes) {
    const pawl_options *options = &state->options;
    world_load *load = &state->load;
    PAWL_TRY(settle_options(&state->options));
    if (options->components != NULL || options->archetypes != NULL ||
        options->component_count + options->archetype_count > 0) {
        PAWL_TRY(schema_build(load->os, options, sizes, &state->declared));
    }
    const schema *declared = state->declared.component_count > 0 ? &state->declared : NULL;
    PAWL_TRY(load_lock_folder(load, path, declared != NULL ? FOLDER_OPEN_OR_CREATE : FOLDER_OPEN));
    const bool created = !load->files->folder.holds_database;
    PAWL_TRY(created ? create_database(state) : PAWL_OK);
    PAWL_TRY(load_world(load, declared));
    load->db->recovery.created = created;
    return start_writing(state);
}

static pawl_status open_sized(const os_table *os, const char *path, const pawl_options *options,
                              size_t options_size, schema_sizes sizes, pawl_db **db) {
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    opening state = {.load = {.os = os, .access = ACCESS_WRITE}};
    PAWL_TRY(abi_read(&state.options, sizeof state.options, options, options_size));
    const pawl_status status = recover(&state, path, sizes);
    pawl_db *taken = state.load.db != NULL && state.load.db->files != NULL ? state.load.db : NULL;
    load_close(&state.load);
    schema_release(os, &state.declared);
    if (status == PAWL_OK) {
        *db = taken;
    } else if (taken != NULL) {
        db_abandon(taken);
    }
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
    files_close(db->os, db->files);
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

pawl_status pawl_db_close(pawl_db *db) {
    if (db == NULL) {
        return PAWL_OK;
    }
    if (db->has_runtime) {
        return FAIL(PAWL_MISUSE, "a runtime is still attached; destroy it before closing");
    }
    const uint32_t open = snapshots_count(&db->snapshots);
    if (open > 0) {
        return FAIL(PAWL_MISUSE, "%u transactions are still open; end them before closing", open);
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
