/* What stands behind a pawl_context. */
#ifndef PAWL_ECS_CONTEXT_H
#define PAWL_ECS_CONTEXT_H

#include "ecs/system.h"

typedef struct context {
    pawl_context shown; /* first, so that it leads back here */
    pawl_db *db;
    const system_plan *system;
    pawl_txn *txn; /* begun when it is first needed */
    pawl_txn *sides;
    saved_error failure;
} context;

pawl_status context_begin(context *running);

/* Calls a body, in two halves. The second turns what the body left behind into its failure. */
static inline void context_before_body(void) {
    error_clear();
}
pawl_status context_after_body(context *running, pawl_status returned);

/* Commits the transaction if `status` is PAWL_OK, and ends it. */
pawl_status context_end(context *running, pawl_status status);

/* Fires the system's due timers. */
pawl_status timers_fire(context *running);

#endif
