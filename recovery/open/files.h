/* A folder with its files open. Opening, checking and copying all begin here. */
#ifndef PAWL_RECOVERY_OPEN_FILES_H
#define PAWL_RECOVERY_OPEN_FILES_H

#include "recovery/load/source.h"
#include "recovery/store/store.h"

typedef struct db_files {
    const os_table *os;
    pawl_options options; /* without the schema and its changes */
    int64_t opener;       /* the process */
    bool was_declared;    /* the schema was given */
    progress meter;
    folder folder;
    wal_file log;
    world_source source;
    store *store; /* this and the checkpointer are null unless it is open for writing */
    struct checkpointer *checkpointer;
} db_files;

/* Fills in the options' defaults and opens the folder. The caller calls files_close even after a
 * failure. */
pawl_status files_open(const os_table *os, const char *path, const pawl_options *options,
                       folder_purpose purpose, db_files **opened);
void files_close(db_files *closed);

/* Opens `files->source`, calls `use`, and returns its status. After PAWL_CORRUPT it may do both
 * again: a reader if a running game has overtaken it, and a salvage from the older LMDB commit.
 * So `use` must leave nothing behind when it fails. */
pawl_status files_use(db_files *files, pawl_status (*use)(db_files *files, void *user), void *user);

#endif
