/* The api target's calls on realms, areas and tiers. */
#ifndef PAWL_FUZZ_SPACE_H
#define PAWL_FUZZ_SPACE_H

#include "fuzz/calls.h"

bool is_zone(pawl_txn *txn, pawl_entity entity);

/* Each makes one call, and checks what it can of the result. */
void call_on_space(caller *calling, pawl_txn *txn);
void call_on_grid(caller *calling, pawl_context *context);

#endif
