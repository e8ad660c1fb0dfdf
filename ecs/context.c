#include "ecs/context.h"

#include "db/abi.h"
#include "db/commit.h"

pawl_status context_begin(context *running) {
    const system_plan *plan = running->system;
    return running->txn != NULL ? PAWL_OK
                                : txn_begin(running->db, TXN_SYSTEM, &plan->owner,
                                            &plan->txn_options, &running->txn);
}

pawl_status context_after_body(context *running, pawl_status returned) {
    if (LIKELY(returned == PAWL_OK && running->sides == NULL &&
               running->failure.status == PAWL_OK)) {
        return PAWL_OK;
    }
    if (running->failure.status != PAWL_OK) {
        returned = error_restore(&running->failure);
        running->failure.status = PAWL_OK;
    } else if (returned == PAWL_OK) {
        returned = FAIL(PAWL_MISUSE, "it left a side-transaction open, which was rolled back");
    }
    while (running->sides != NULL) {
        txn_end(running->sides);
    }
    return returned;
}

pawl_status context_end(context *running, pawl_status status) {
    if (running->txn == NULL) {
        return status;
    }
    wal_mark mark;
    status = status != PAWL_OK ? status : txn_commit(running->txn, NULL, &mark);
    txn_end(running->txn);
    running->txn = NULL;
    return status;
}

pawl_txn *pawl_context_txn(pawl_context *shown) {
    context *running = (context *)shown;
    if (running == NULL) {
        return NULL;
    }
    error_save(&running->failure, context_begin(running));
    return running->txn;
}

pawl_status pawl_context_begin_side_sized(pawl_context *shown, const pawl_txn_options *options,
                                          pawl_txn **txn, size_t options_size) {
    context *running = (context *)shown;
    REQUIRE(txn);
    *txn = NULL;
    REQUIRE(shown);
    pawl_txn_options chosen;
    PAWL_TRY(abi_read(&chosen, sizeof chosen, options, options_size));
    PAWL_TRY(txn_check_options(&chosen));
    /* The system's snapshot comes first, so that it never sees the side-transaction. */
    PAWL_TRY(context_begin(running));
    PAWL_TRY(txn_begin(running->db, TXN_SIDE, &running->system->owner, &chosen, txn));
    txn_enlist(*txn, &running->sides);
    return PAWL_OK;
}
