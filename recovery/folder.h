/* A database's folder: what it holds, who has it, and how it comes to be.
 *
 * The log is created under another name and renamed last. So:
 *
 *     pawl.log      pawl.log.new   anything else   the folder is
 *     there         -              -               a database, whose store must be whole
 *     absent        there          only ours       a creation that was cut short, and is done again
 *     absent        absent         none            empty
 *     absent        absent         the store       a database that lost its log, or another
 * program's absent        -              not ours        foreign */
#ifndef PAWL_RECOVERY_FOLDER_H
#define PAWL_RECOVERY_FOLDER_H

#include "wal/format.h"

#define LOG_FILE "pawl.log"
#define NEW_LOG_FILE "pawl.log.new"
#define STORE_FILE "data.mdb"
#define STORE_LOCK_FILE "lock.mdb"

enum { MAX_FOLDER_BYTES = 4000 };

typedef struct file_path {
    char text[MAX_FOLDER_BYTES + 32];
} file_path;

file_path folder_path(const char *folder_name, const char *name);

typedef struct folder {
    const os_table *os;
    os_file lock;
    bool holds_database;
    file_path path;
    file_path log_path;
} folder;

/* Locks the folder against other writers, and sees what it holds. The caller closes it in any case.
 */
pawl_status folder_open(const os_table *os, const char *path, bool may_create, folder *opened);
void folder_close(folder *closed);

/* Makes an empty database, durably. */
pawl_status folder_create_database(folder *in, uint64_t segment_bytes,
                                   const byte_buffer *schema_bytes);

/* Opens and locks the log, and syncs what the last writer left. The caller closes `log->file`. */
pawl_status folder_open_log(const folder *in, wal_file *log);

#endif
