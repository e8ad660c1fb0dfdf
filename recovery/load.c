/* The log is read twice. The first pass finds its end and the registers, which say how large the
 * world can be; so damage shows before much is allocated, and no offset is taken on trust. */
#include "recovery/load.h"

#include "recovery/replay.h"

#include <inttypes.h>

static pawl_status blame(const char *path, pawl_status status) {
    return status == PAWL_CORRUPT ? FAIL(status, "%s: %s", path, pawl_last_error()) : status;
}

/* A rescue notes damage to the log, and goes on. */
static pawl_status endure(world_load *load, pawl_status status) {
    if (status != PAWL_CORRUPT || load->access != ACCESS_RESCUE) {
        return status;
    }
    error_save(&load->log_damage, status);
    return PAWL_OK;
}

pawl_status load_lock_folder(world_load *load, const char *path, folder_purpose purpose) {
    load->files = memory_zeroed(load->os, sizeof *load->files);
    if (load->files == NULL) {
        return FAIL_MEMORY();
    }
    load->files->log.file = OS_NO_FILE;
    return folder_open(load->os, path, purpose, &load->files->folder);
}

static pawl_status open_files(world_load *load) {
    db_files *files = load->files;
    PAWL_TRY(endure(load, folder_open_log(&files->folder, load->access, &files->log)));
    PAWL_TRY(store_open_for(load->os, files->folder.path.text, load->access, &files->store));
    if (load->log_damage.status == PAWL_OK) {
        PAWL_TRY(endure(load, store_check_identity(files->store, files->log.identity)));
    }
    load->log_lost = load->log_damage.status != PAWL_OK;
    return PAWL_OK;
}

static pawl_status create_world(world_load *load, const schema *declared) {
    store *from = load->files->store;
    schema stored = {0};
    PAWL_TRY(store_read_schema(from, &load->schema_bytes));
    pawl_status status = blame(store_path(from), schema_decode(load->os, load->schema_bytes.data,
                                                               load->schema_bytes.size, &stored));
    status = status != PAWL_OK || declared == NULL ? status : schema_compare(&stored, declared);
    status = status != PAWL_OK ? status : db_create(load->os, &stored, &load->db);
    schema_release(load->os, &stored);
    return status;
}

static pawl_status replay_up_to(wal_reader *reader, uint64_t limit, stream_sink *sink, void *user) {
    for (bool found = true; found;) {
        PAWL_TRY(wal_reader_next(reader, limit, &found));
        if (found) {
            PAWL_TRY(blame(reader->log.path,
                           replay_span(reader->span.data, reader->span.size, sink, user)));
        }
    }
    return PAWL_OK;
}

static pawl_status read_registers(world_load *load) {
    piece read = {.key = {STREAM_REGISTERS, 0}};
    for (size_t at = 0; at < REGISTER_BYTES; at += PIECE_BYTES, read.key.number++) {
        PAWL_TRY(store_read(load->files->store, &read));
        PAWL_TRY(loader_write_registers(&load->loader, STREAM_REGISTERS, at, read.bytes,
                                        min_u64(PIECE_BYTES, REGISTER_BYTES - at)));
    }
    return PAWL_OK;
}

static pawl_status survey_log(world_load *load) {
    const wal_file *log = &load->files->log;
    const store_head *head = store_get_head(load->files->store);
    wal_reader *reader = &load->reader;
    pawl_recovery *recovery = &load->db->recovery;
    reader->cursor = head->replay_from;
    if (!load->log_lost) {
        PAWL_TRY(wal_reader_open(reader, log, NULL, &head->replay_from));
        PAWL_TRY(replay_up_to(reader, UINT64_MAX, loader_write_registers, &load->loader));
        PAWL_TRY(endure(load, wal_reader_check_end(reader, &recovery->discarded_bytes)));
    }
    if (reader->cursor.position < head->must_reach) {
        return FAIL(PAWL_CORRUPT,
                    "%s is damaged: it ends at position %" PRIu64 ", and the store, which was in "
                    "the middle of a checkpoint, needs it up to %" PRIu64,
                    log->path, reader->cursor.position, head->must_reach);
    }
    recovery->tsn.number = reader->cursor.sequence;
    recovery->replayed_bytes = reader->cursor.position - head->replay_from.position;
    recovery->clean =
        head->closed && recovery->replayed_bytes == 0 && load->log_damage.status == PAWL_OK;
    /* What lies past the end that a close stored is a tail that an earlier open dropped. */
    recovery->discarded_bytes = recovery->clean ? 0 : recovery->discarded_bytes;
    atomic_store(&load->db->tsn, recovery->tsn.number);
    return PAWL_OK;
}

pawl_status load_streams(world_load *load, stream_sink *sink, void *user) {
    const wal_cursor *from = &store_get_head(load->files->store)->replay_from;
    const wal_cursor *end = &load->reader.cursor;
    PAWL_TRY(store_read_all(load->files->store, sink, user));
    if (from->position == end->position) {
        return PAWL_OK;
    }
    wal_reader again;
    pawl_status status = wal_reader_open(&again, &load->files->log, NULL, from);
    status = status != PAWL_OK ? status : replay_up_to(&again, end->position, sink, user);
    if (status == PAWL_OK && again.cursor.chain != end->chain) {
        status = FAIL(PAWL_CORRUPT, "%s changed while it was read", again.log.path);
    }
    wal_reader_close(&again);
    return status;
}

pawl_status load_world(world_load *load, const schema *declared) {
    PAWL_TRY(open_files(load));
    PAWL_TRY(create_world(load, declared));
    PAWL_TRY(loader_open(&load->loader, load->db));
    PAWL_TRY(read_registers(load));
    PAWL_TRY(survey_log(load));
    PAWL_TRY(load_streams(load, loader_write, &load->loader));
    PAWL_TRY(blame(store_path(load->files->store), loader_finish(&load->loader)));
    load->db->recovery.entities = db_entity_count(load->db);
    return PAWL_OK;
}

void files_close(const os_table *os, db_files *files) {
    if (files != NULL) {
        store_close(files->store);
        if (files->log.file.handle >= 0) {
            os->close(os, files->log.file);
        }
        folder_close(&files->folder);
        memory_release(os, files);
    }
}

void load_close(world_load *load) {
    loader_close(&load->loader);
    wal_reader_close(&load->reader);
    buffer_release(load->os, &load->schema_bytes);
    if (load->db == NULL || load->db->files == NULL) {
        files_close(load->os, load->files);
        if (load->db != NULL) {
            db_destroy(load->db);
        }
    }
}
