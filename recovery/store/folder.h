/* A database's folder: its files, its lock, and the steps that create it.
 *
 * The log is created under another name and renamed last. So:
 *
 *     it holds                           the folder is
 *     pawl.log                           a database, whose store must be whole
 *     else pawl.log.copy                 a copy that was cut short, which only a new copy may reuse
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

/* Returns the path of a file in a folder. */
file_path folder_path(const char *folder_name, const char *name);

typedef enum folder_purpose {
    FOLDER_OPEN,
    FOLDER_OPEN_OR_CREATE,
    FOLDER_READ,         /* takes no lock; a game may be writing */
    FOLDER_SALVAGE_FROM, /* the log may be missing */
    FOLDER_COPY_INTO     /* it must hold no database */
} folder_purpose;

typedef enum file_access {
    ACCESS_WRITE,
    ACCESS_READ,        /* a game may be writing meanwhile */
    ACCESS_RESCUE,      /* reads, and tolerates damage that leaves a prefix of the commits */
    ACCESS_RESCUE_OLDER /* the same, from the store's commit before the last */
} file_access;

typedef struct folder {
    const os_table *os;
    os_file lock;
    folder_purpose purpose;
    bool holds_database;
    bool was_made;
    const char *store_file; /* the name of the file that images are read from */
    file_path path;
    file_path log_path;
} folder;

/* Opens the folder, makes it if the purpose allows, locks it against other writers unless for
 * FOLDER_READ, and classifies it by the table above. The caller closes it even after a failure. */
pawl_status folder_open(const os_table *os, const char *path, folder_purpose purpose,
                        folder *opened);
void folder_close(folder *closed);

/* Removes any leftover store, and durably creates an empty log at folder_new_log_path. */
pawl_status folder_begin_database(const folder *directory, uint64_t segment_bytes,
                                  uint64_t identity);

/* Returns the log's path while the database is unfinished: COPY_LOG_FILE for a copy, and
 * otherwise NEW_LOG_FILE. */
file_path folder_new_log_path(const folder *directory);
/* Removes an unfinished copy as far as it can, and the folder if folder_open made it. It keeps
 * the first ERROR_BYTES of the thread's error message. */
void folder_discard_database(const folder *directory);

/* Renames the new log to LOG_FILE, which makes the folder a database. The rename is durable only
 * after folder_sync. */
pawl_status folder_finish_database(const folder *directory);
pawl_status folder_sync(const folder *directory);
/* Calls folder_finish_database and folder_sync. If the sync fails it tries to undo the rename,
 * so that the copy stays unfinished. */
pawl_status folder_finish_copy(const folder *directory);

/* Gives NEW_STORE_FILE the owner and mode of STORE_FILE, and durably renames it over that. */
pawl_status folder_replace_store(const folder *directory);

/* Opens the log and reads its header. It locks the log unless for ACCESS_READ. For ACCESS_WRITE
 * it first syncs what the last writer left. The caller closes `log->file` if it is open, even
 * after a failure. */
pawl_status folder_open_log(const folder *directory, file_access access, wal_file *log);

/* Removes a file of the folder. A missing file is not a failure. */
pawl_status folder_remove(const folder *directory, const char *name);

#endif
