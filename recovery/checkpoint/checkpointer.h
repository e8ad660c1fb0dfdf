/* Replays the durable log into the store, in the background. It never touches the live world,
 * apart from telling the pager how far the store has come. Its thread also watches the
 * files (watch.h). Callers hold no lock of the checkpointer's.
 *
 * 1. One thread at a time does a round of work. It sets `is_working` under the mutex, and then
 *    owns the log reader, the piece cache, the watch and the writing of the store.
 * 2. The store's `replay_from` is always a restart point (see wal/attachment.h). So coded records
 *    are decoded against the log's own earlier bytes, and never against the store's.
 * 3. Between rounds, unless one has failed, the log from `replay_from` to the reader, with the work
 *    of decoding it, is less than `checkpoint_bytes`, or else holds no later restart point.
 * 4. Requests for a checkpoint are counted, and no more are served than were made. */
#ifndef PAWL_RECOVERY_CHECKPOINT_CHECKPOINTER_H
#define PAWL_RECOVERY_CHECKPOINT_CHECKPOINTER_H

#include "db/storage/pager.h"
#include "os/notify.h"
#include "recovery/store/store.h"
#include "wal/wal.h"

typedef struct checkpointer checkpointer;

/* What the pointers name must outlive the checkpointer. */
typedef struct checkpointer_settings {
    const os_table *os;
    const folder *folder;
    os_file log_file;
    store *store;
    db_pager *pager;
    notifier notices;
    uint64_t checkpoint_bytes; /* of log and decoding work between two checkpoints */
    uint64_t segment_bytes;    /* the log's */
} checkpointer_settings;

/* Creates an idle checkpointer. It must exist before the log, which calls checkpointer_notify.
 * The caller destroys it even after a failure. */
pawl_status checkpointer_create(const checkpointer_settings *settings, checkpointer **created);

/* Notes in the store that the database is open, and starts the thread that follows `log`. */
pawl_status checkpointer_start(checkpointer *worker, wal *log);

/* Stops the thread and frees `worker`, which may be null. The log must be stopped, not closed. */
void checkpointer_destroy(checkpointer *worker);

/* For wal_settings.on_progress, with the checkpointer as `user`. */
void checkpointer_notify(void *user, uint64_t position, bool starved);

/* Waits until the store holds all that is durable now. If `closing`, the store's head also
 * records a clean close. Returns the checkpointer's first failure, if it has had one. */
pawl_status checkpointer_catch_up(checkpointer *worker, bool closing);

/* Requests a checkpoint of all that is durable, and does not wait for it. */
void checkpointer_ask(checkpointer *worker);

/* Returns the memory of the chains, and of the piece cache as of its last write. Any thread may
 * call it. */
uint64_t checkpointer_buffer_bytes(const checkpointer *worker);

/* Returns the number of completed checkpoints. Any thread may call it. */
uint64_t checkpointer_count(const checkpointer *worker);

/* Does one round of the background thread's work. For tests without threads. */
void checkpointer_pump(checkpointer *worker);

/* Lowers the cache's limit to `pieces`, or to what it holds. For tests without threads. */
void checkpointer_limit_cache(checkpointer *worker, size_t pieces);

#endif
