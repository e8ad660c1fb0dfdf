/* Every open is a recovery: load the store, replay the log after it, and build what follows.
 * Nothing is written before all of that has succeeded. */
#include "recovery/open.h"

#include "db/abi.h"
#include "db/commands.h"
#include "db/fence.h"
#include "recovery/checkpointer.h"
#include "recovery/folder.h"
#include "recovery/loader.h"
#include "recovery/replay.h"

#include <inttypes.h>

typedef struct db_files {
    folder folder;
    wal_file log;
    store *store;
    checkpointer *checkpointer;
} db_files;

/* What only opening needs. */
typedef struct opening {
    const os_table *os;
    pawl_options options;
    schema declared;
    schema stored;
    byte_buffer schema_bytes;
    wal_reader reader;
    loader loader;
    db_files *files;
    pawl_db *db;
} opening;

static pawl_status settle_options(pawl_options *options) {
    options->group_interval_ms = (uint32_t)or_default(options->group_interval_ms, 5);
    options->log_segment_bytes = or_default(options->log_segment_bytes, 8 << 20);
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

static pawl_status open_files(opening *state, const char *path, bool *created) {
    const os_table *os = state->os;
    db_files *files = state->files = memory_zeroed(os, sizeof *files);
    if (files == NULL) {
        return FAIL_MEMORY();
    }
    files->log.file = OS_NO_FILE;
    PAWL_TRY(folder_open(os, path, state->declared.component_count > 0, &files->folder));
    *created = !files->folder.holds_database;
    if (*created) {
        PAWL_TRY(schema_encode(os, &state->declared, &state->schema_bytes));
        PAWL_TRY(folder_create_database(&files->folder, state->options.log_segment_bytes,
                                        &state->schema_bytes));
        state->schema_bytes.size = 0;
    }
    PAWL_TRY(folder_open_log(&files->folder, &files->log));
    return store_open(os, path, files->log.identity, &files->store);
}

static void close_files(const os_table *os, db_files *files) {
    if (files != NULL) {
        store_close(files->store);
        if (files->log.file.handle >= 0) {
            os->close(os, files->log.file);
        }
        folder_close(&files->folder);
        memory_release(os, files);
    }
}

static pawl_status blame(const char *path, pawl_status status) {
    return status == PAWL_CORRUPT ? FAIL(status, "%s: %s", path, pawl_last_error()) : status;
}

static pawl_status load_schema(opening *state) {
    store *from = state->files->store;
    PAWL_TRY(store_read_schema(from, &state->schema_bytes));
    PAWL_TRY(blame(store_path(from), schema_decode(state->os, state->schema_bytes.data,
                                                   state->schema_bytes.size, &state->stored)));
    if (state->declared.component_count > 0) {
        PAWL_TRY(schema_compare(&state->stored, &state->declared));
    }
    return db_create(state->os, &state->stored, &state->db);
}

static pawl_status replay_log(opening *state) {
    const wal_file *log = &state->files->log;
    const store_head *head = store_get_head(state->files->store);
    wal_reader *reader = &state->reader;
    pawl_recovery *recovery = &state->db->recovery;
    PAWL_TRY(wal_reader_open(reader, log, NULL, &head->replay_from));
    for (bool found = true; found;) {
        PAWL_TRY(wal_reader_next(reader, UINT64_MAX, &found));
        if (found) {
            PAWL_TRY(blame(log->path, replay_span(reader->span.data, reader->span.size,
                                                  loader_write, &state->loader)));
        }
    }
    PAWL_TRY(wal_reader_check_end(reader, &recovery->discarded_bytes));
    if (reader->cursor.position < head->must_reach) {
        return FAIL(PAWL_CORRUPT,
                    "%s is damaged: it ends at position %" PRIu64 ", and the store needs it up to "
                    "%" PRIu64,
                    log->path, reader->cursor.position, head->must_reach);
    }
    recovery->tsn.number = reader->cursor.sequence;
    recovery->replayed_bytes = reader->cursor.position - head->replay_from.position;
    recovery->clean = head->closed && recovery->replayed_bytes == 0;
    /* What lies past the end that a close stored is a tail that an earlier open dropped. */
    recovery->discarded_bytes = recovery->clean ? 0 : recovery->discarded_bytes;
    atomic_store(&state->db->tsn, recovery->tsn.number);
    return PAWL_OK;
}

static pawl_status start_writing(opening *state) {
    const pawl_options *options = &state->options;
    db_files *files = state->files;
    pawl_db *db = state->db;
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
    PAWL_TRY(wal_open(&state->reader, &settings, db->logged_ticks, &db->log));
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
    bool created = false;
    PAWL_TRY(settle_options(&state->options));
    if (options->components != NULL || options->archetypes != NULL ||
        options->component_count + options->archetype_count > 0) {
        PAWL_TRY(schema_build(state->os, options, sizes, &state->declared));
    }
    PAWL_TRY(open_files(state, path, &created));
    PAWL_TRY(load_schema(state));
    state->db->recovery.created = created;
    PAWL_TRY(loader_open(&state->loader, state->db));
    PAWL_TRY(store_read_all(state->files->store, loader_write, &state->loader));
    PAWL_TRY(replay_log(state));
    PAWL_TRY(blame(store_path(state->files->store), loader_finish(&state->loader)));
    state->db->recovery.entities = db_entity_count(state->db);
    return start_writing(state);
}

static pawl_status open_sized(const os_table *os, const char *path, const pawl_options *options,
                              size_t options_size, schema_sizes sizes, pawl_db **db) {
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    opening state = {.os = os};
    PAWL_TRY(abi_read(&state.options, sizeof state.options, options, options_size));
    const pawl_status status = recover(&state, path, sizes);
    loader_close(&state.loader);
    wal_reader_close(&state.reader);
    buffer_release(os, &state.schema_bytes);
    schema_release(os, &state.stored);
    schema_release(os, &state.declared);
    if (state.db == NULL) {
        close_files(os, state.files);
        return status;
    }
    state.db->files = state.files;
    if (status == PAWL_OK) {
        *db = state.db;
    } else {
        db_abandon(state.db);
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
    close_files(db->os, db->files);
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
