/* Loads a folder's world into private memory. It writes nothing and starts no thread; opening,
 * checking and salvaging all begin with it. */
#ifndef PAWL_RECOVERY_LOAD_H
#define PAWL_RECOVERY_LOAD_H

#include "recovery/loader.h"
#include "recovery/store.h"

typedef struct db_files {
    folder folder;
    wal_file log;
    store *store;
    struct checkpointer *checkpointer;
} db_files;

/* The caller sets the first two and zeroes the rest, and calls load_close in any case. */
typedef struct world_load {
    const os_table *os;
    file_access access;

    db_files *files;
    pawl_db *db; /* has no log; whoever sets `db->files` takes over both */
    byte_buffer schema_bytes;
    wal_reader reader; /* at the log's end */
    loader loader;

    /* With ACCESS_RESCUE a damaged log ends at the damage, and one that is lost at the checkpoint.
     */
    saved_error log_damage;
    bool log_lost;
} world_load;

pawl_status load_lock_folder(world_load *load, const char *path, folder_purpose purpose);

/* Compares the stored schema with `declared`, unless that is null. */
pawl_status load_world(world_load *load, const schema *declared);

/* Hands the sink the loaded world's bytes once more: the store's, and then the log's. */
pawl_status load_streams(world_load *load, stream_sink *sink, void *user);

void load_close(world_load *load);

void files_close(const os_table *os, db_files *files);

#endif
