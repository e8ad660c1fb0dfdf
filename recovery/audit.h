/* Checks the rules that every commit keeps, and that an open therefore takes on trust. */
#ifndef PAWL_RECOVERY_AUDIT_H
#define PAWL_RECOVERY_AUDIT_H

#include "recovery/load.h"

typedef struct audit_counts {
    uint64_t values;
    uint64_t index_entries;
} audit_counts;

pawl_status audit_world(const world_load *load, audit_counts *counts);

#endif
