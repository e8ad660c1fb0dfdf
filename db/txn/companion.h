/* How a system's own transaction reaches the runtime. */
#ifndef PAWL_DB_TXN_COMPANION_H
#define PAWL_DB_TXN_COMPANION_H

#include "os/base/buffer.h"

/* What a system does beside its own transaction, and a savepoint covers too. */
typedef struct txn_companion {
    /* Appends its state. */
    pawl_status (*save)(void *user, byte_buffer *state);
    /* The state is aligned to 8 bytes. */
    void (*restore)(void *user, const void *state);
    /* Called before a side-transaction of the system commits. */
    pawl_status (*inspect_side)(void *user, pawl_txn *side);
    /* Called before the system, or a side-transaction of it, destroys an entity by its id. */
    pawl_status (*allow_destroy)(void *user, pawl_entity entity);
    /* Called when a full queue of transitions refuses its commit, or that of a side-transaction. */
    void (*note_full_queue)(void *user);
} txn_companion;

#endif
