/* A database's folder: what it holds, who has it, and how it comes to be.
 *
 * The log is created under another name and renamed last. So:
 *
 *     it holds                           the folder is
 *     pawl.log                           a database, whose store must be whole
 *     else pawl.log.copy                 a copy that was cut short, which only another takes
 *     else the store, no pawl.log.new    a database that lost its log, or another program's
 *     else a file that is not ours       foreign
 *     else pawl.log.new                  a creation that was cut short, and is done again
 *     nothing                            empty */
#ifndef PAWL_RECOVERY_STORE_FOLDER_H
#define PAWL_RECOVERY_STORE_FOLDER_H

#include "wal/format.h"

#define LOG_FILE "pawl.log"
#define NEW_LOG_FILE "pawl.log.new"
#define COPY_LOG_FILE "pawl.log.copy"
#define STORE_FILE "data.mdb"
#define NEW_STORE_FILE "data.mdb.new" /* of a migration, until it replaces the store */
#define STORE_LOCK_FILE "lock.mdb"

enum { MAX_FOLDER_BYTES = 4000 };

typedef struct file_path {
    char text[MAX_FOLDER_BYTES + 32];
} file_path;

file_path folder_path(const char *folder_name, const char *name);

typedef enum folder_purpose {
    FOLDER_OPEN,
    FOLDER_OPEN_OR_CREATE,
    FOLDER_READ,         /* takes no lock */
    FOLDER_SALVAGE_FROM, /* the log may be missing */
    FOLDER_COPY_INTO     /* it must hold no database */
} folder_purpose;

typedef enum file_access {
    ACCESS_WRITE,
    ACCESS_READ,        /* a game may be writing meanwhile */
    ACCESS_RESCUE,      /* reads, and puts up with the damage that leaves a prefix of the commits */
    ACCESS_RESCUE_OLDER /* the same, from the store's commit before the last */
} file_access;

typedef struct folder {
    const os_table *os;
    os_file lock;
    folder_purpose purpose;
    bool holds_database;
    bool was_made;
    const char *store_file; /* that images are read from */
    file_path path;
    file_path log_path;
} folder;

/* Locks the folder against other writers, and sees what it holds. The caller closes it in any case.
 */
pawl_status folder_open(const os_table *os, const char *path, folder_purpose purpose,
                        folder *opened);
void folder_close(folder *closed);

/* Makes an empty log under the other name, durably, and clears the way for its store. */
pawl_status folder_begin_database(const folder *in, uint64_t segment_bytes, uint64_t identity);
file_path folder_new_log_path(const folder *in);
/* Takes back a copy that was begun, as far as it can. */
void folder_discard_database(const folder *in);

/* Gives the log its name. That is durable after folder_sync. */
pawl_status folder_finish_database(const folder *in);
pawl_status folder_sync(const folder *in);
/* Both of those for a copy, which after a failure is still unfinished. */
pawl_status folder_finish_copy(const folder *in);
pawl_status folder_replace_store(const folder *in);

/* Opens the log, and unless for ACCESS_READ locks it. A writer syncs what the last one left. The
 * caller closes `log->file`. */
pawl_status folder_open_log(const folder *in, file_access access, wal_file *log);

/* A file that is not there is no failure. */
pawl_status folder_remove(const folder *in, const char *name);

#endif
