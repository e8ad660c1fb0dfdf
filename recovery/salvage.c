/* A salvage loads and audits what is left, and only then writes: it replays the same bytes into a
 * new store, beside an empty log that gets its name last. The new database has its own identity, so
 * its files cannot be mixed with the old ones. */
#include "db/abi.h"
#include "recovery/audit.h"
#include "recovery/piece_cache.h"
#include "recovery/repair.h"

#include <stdio.h>

enum { CACHE_PIECES = 4096 };

typedef struct new_world {
    folder folder;
    store *store;
    store_head head;
    piece_cache cache;
} new_world;

static pawl_status drain_cache(void *user) {
    new_world *into = user;
    piece_cache_sort(&into->cache);
    PAWL_TRY(store_write(into->store, into->cache.pieces, into->cache.count, into->head));
    piece_cache_clear(&into->cache);
    return PAWL_OK;
}

static pawl_status write_stream(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                                size_t size) {
    new_world *into = user;
    return piece_cache_write(&into->cache, stream, offset, bytes, size, drain_cache, into);
}

static pawl_status fill_folder(world_load *load, const char *destination, new_world *into) {
    const os_table *os = load->os;
    PAWL_TRY(folder_open(os, destination, FOLDER_SALVAGE_INTO, &into->folder));
    PAWL_TRY(folder_begin_database(
        &into->folder, or_default(load->files->log.segment_bytes, WAL_USUAL_SEGMENT_BYTES),
        &load->schema_bytes));
    PAWL_TRY(store_open(os, destination, into->folder.new_identity, &into->store));
    into->head = *store_get_head(into->store);
    into->head.replay_from.sequence = load->db->recovery.tsn.number;
    PAWL_TRY(piece_cache_open(&into->cache, os, into->store, CACHE_PIECES));
    PAWL_TRY(load_streams(load, write_stream, into));
    PAWL_TRY(drain_cache(into));
    PAWL_TRY(folder_finish_database(&into->folder));
    return folder_sync(&into->folder);
}

static pawl_status write_world(world_load *load, const char *destination) {
    new_world into = {0};
    const pawl_status status = fill_folder(load, destination, &into);
    piece_cache_close(&into.cache);
    store_close(into.store);
    folder_close(&into.folder);
    return status;
}

static pawl_status load_prefix(world_load *load) {
    audit_counts counts;
    pawl_status status = load_world(load, NULL);
    status = status != PAWL_OK ? status : audit_world(load, &counts);
    if (status != PAWL_CORRUPT) {
        return status;
    }
    return FAIL(status, "no consistent prefix is left%s; restore a backup: %s",
                load->db == NULL ? ": only the store holds the schema, so the log cannot be read "
                                   "without it, however far back it reaches"
                                 : "",
                pawl_last_error());
}

static pawl_status salvage(world_load *load, const char *path, const char *destination,
                           pawl_salvage_report *report) {
    PAWL_TRY(load_lock_folder(load, path, FOLDER_SALVAGE_FROM));
    PAWL_TRY(load_prefix(load));
    PAWL_TRY(write_world(load, destination));
    const pawl_recovery *kept = &load->db->recovery;
    *report = (pawl_salvage_report){
        .tsn = kept->tsn,
        .ticks_fenced = kept->ticks_fenced,
        .ticks_begun = kept->ticks_begun,
        .entities = kept->entities,
        .vouched_tsn = {max_u64(kept->tsn.number, load->reader.last_sequence)},
        .dropped_bytes = kept->discarded_bytes,
        .log_lost = load->log_lost};
    (void)snprintf(report->damage, sizeof report->damage, "%.*s", (int)sizeof report->damage - 1,
                   load->log_damage.message);
    return PAWL_OK;
}

pawl_status db_salvage(const os_table *os, const char *path, const char *destination,
                       pawl_salvage_report *report) {
    REQUIRE(path);
    REQUIRE(destination);
    world_load load = {.os = os, .access = ACCESS_RESCUE};
    const pawl_status status = salvage(&load, path, destination, report);
    load_close(&load);
    return status;
}

pawl_status pawl_salvage_sized(const char *path, const char *destination,
                               const pawl_options *options, pawl_salvage_report *report,
                               size_t options_size, size_t size) {
    (void)options;
    (void)options_size;
    pawl_salvage_report own = {0};
    const pawl_status status = db_salvage(&os_linux, path, destination, &own);
    if (report != NULL) {
        abi_write(report, size, &own, sizeof own);
    }
    return status;
}
