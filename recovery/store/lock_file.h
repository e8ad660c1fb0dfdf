/* LMDB's lock file, which holds the table of snapshots. LMDB writes it through a map, so a write
 * that the file system has no room for raises SIGBUS. Pawl therefore allocates the file first.
 *
 * That is no protection on a file system that copies on write. There LMDB is given a short-lived
 * folder in memory instead, which holds the lock file and a link to the store. */
#ifndef PAWL_RECOVERY_STORE_LOCK_FILE_H
#define PAWL_RECOVERY_STORE_LOCK_FILE_H

#include "recovery/store/folder.h"

typedef struct lock_file {
    os_file file;
    file_path home; /* the folder for LMDB to open */
    bool is_in_memory;
} lock_file;

/* Prepares the lock file of the world in `folder_name`. A new one gets the store's owner and mode.
 * `opened->file` must be OS_NO_FILE. The caller calls lock_file_close even after a failure. */
pawl_status lock_file_open(const os_table *os, const char *folder_name, lock_file *opened);

/* Removes the folder in memory, if there is one. For when LMDB has opened its files, or failed. */
void lock_file_hide(const os_table *os, lock_file *lock);

/* Returns whether LMDB can touch all of the file. That is so too if none was opened. */
bool lock_file_is_whole(const os_table *os, const lock_file *lock);

/* Gives the file its full length. Returns 0 or an errno value. */
int lock_file_allocate(const os_table *os, const lock_file *lock);

/* Must follow LMDB's close, because closing any descriptor of the file ends LMDB's locks on it. */
void lock_file_close(const os_table *os, lock_file *closed);

#endif
