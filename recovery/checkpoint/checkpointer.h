/* Replays the durable log into the store, in the background. It never touches the live world. */
#ifndef PAWL_RECOVERY_CHECKPOINT_CHECKPOINTER_H
#define PAWL_RECOVERY_CHECKPOINT_CHECKPOINTER_H

#include "db/api/db.h"
#include "recovery/store/store.h"

typedef struct checkpointer checkpointer;

/* It exists before the log does, which calls checkpointer_notify. */
pawl_status checkpointer_create(pawl_db *db, store *into, uint64_t checkpoint_bytes,
                                uint64_t segment_bytes, checkpointer **created);
pawl_status checkpointer_start(checkpointer *worker);
/* Once nobody writes the log any more. */
void checkpointer_destroy(checkpointer *worker);

/* For wal_settings.on_progress. */
void checkpointer_notify(void *user, uint64_t position, bool starved);

/* Waits until the store holds all that is durable now. If `closing`, it also notes that the log
 * ends. */
pawl_status checkpointer_catch_up(checkpointer *worker, bool closing);

/* The same without the wait. */
void checkpointer_ask(checkpointer *worker);

uint64_t checkpointer_buffer_bytes(const checkpointer *worker);

/* Does one round of the background thread's work, where there is no such thread. */
void checkpointer_pump(checkpointer *worker);
/* Also only where there is none. */
void checkpointer_limit_cache(checkpointer *worker, size_t pieces);

/* How many checkpoints it has completed. */
uint64_t checkpointer_count(const checkpointer *worker);

#endif
