/* Checks that the files a game writes to are still the ones that its next open would find. Writes
 * to a deleted or replaced file succeed, so nothing else would tell.
 *
 * A folder that was only moved has lost nothing, and gets one warning. It counts as replaced once
 * something else has its path. */
#ifndef PAWL_RECOVERY_CHECKPOINT_WATCH_H
#define PAWL_RECOVERY_CHECKPOINT_WATCH_H

#include "os/notify.h"
#include "recovery/store/store.h"
#include "wal/wal.h"

/* One thread at a time may use it. */
typedef struct file_watch {
    const folder *folder;
    os_file log_file;
    store *store;
    notifier notices;
    file_path real_path; /* the folder's at the open, which no chdir affects; empty if unknown */
    bool has_moved;
    /* When watch_check_if_due next checks, or NO_DEADLINE without threads. It is a time of
     * os_linux, because reading a simulated clock at odd moments would change a simulation. */
    int64_t due_ns;
} file_watch;

/* Completes a watch whose first four members are set. */
void watch_start(file_watch *watch);

/* Returns PAWL_IO if the folder, the log or the store was deleted, replaced or cut short. */
pawl_status watch_check(file_watch *watch, wal *log);

/* Does the same four times a second, and otherwise only reads the clock. */
pawl_status watch_check_if_due(file_watch *watch, wal *log);

bool watch_is_due(const file_watch *watch);

#endif
