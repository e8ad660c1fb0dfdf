/* A folder with its files open. Opening, checking and copying all begin here. */
#ifndef PAWL_RECOVERY_ADMIN_FILES_H
#define PAWL_RECOVERY_ADMIN_FILES_H

#include "os/allocator.h"
#include "recovery/load/source.h"
#include "recovery/migrate/changes.h"
#include "recovery/store/store.h"

typedef struct db_files {
    const os_table *os;
    pawl_options options; /* without the schema and its changes */
    bool was_declared;    /* the schema was given */
    progress meter;
    folder folder;
    wal_file log;
    world_source source;
    store *store; /* this and the next are a writer's */
    struct checkpointer *checkpointer;
} db_files;

/* The caller's options, with their allocator at work and their schema built. */
typedef struct declaration {
    const os_table *os;
    pawl_options options;
    db_schema schema; /* empty if there is none */
    change_list changes;
} declaration;

/* The caller closes it in any case, and then calls allocator_close on its table. */
pawl_status declaration_open(declaration *opened, const os_table *base,
                             const pawl_options *options);
void declaration_close(declaration *closed);

/* The caller closes them in any case. */
pawl_status files_open(const os_table *os, const char *path, const pawl_options *options,
                       folder_purpose purpose, db_files **opened);
void files_close(db_files *closed);

/* Opens the source, and calls `use`. Beside a running game it starts again if it was overtaken, so
 * `use` must leave nothing behind when it fails. */
pawl_status files_use(db_files *files, pawl_status (*use)(db_files *files, void *user), void *user);

#endif
