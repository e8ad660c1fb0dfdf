/* Checks a transaction's options. */
#ifndef PAWL_DB_TXN_OPTIONS_H
#define PAWL_DB_TXN_OPTIONS_H

#include "os/base/error.h"

#include <pawl/txn.h>

static inline pawl_status txn_check_options(const pawl_txn_options *options) {
    return (uint32_t)options->durability <= PAWL_DEFERRED &&
                   (uint32_t)options->discipline <= PAWL_TICK_FENCE &&
                   (uint32_t)options->isolation <= PAWL_SNAPSHOT_ISOLATION
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "the durability (%d), the discipline (%d) or the isolation (%d) is not a "
                      "valid one",
                      (int)options->durability, (int)options->discipline, (int)options->isolation);
}

#endif
