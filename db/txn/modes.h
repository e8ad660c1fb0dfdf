/* How a transaction reaches a component. That follows from the component's storage mode and from
 * the transaction's role and discipline. */
#ifndef PAWL_DB_TXN_MODES_H
#define PAWL_DB_TXN_MODES_H

#include "db/txn/txn.h"

/* Whether a write goes straight to the page. */
static inline bool txn_writes_in_place(const pawl_txn *txn, const schema_component *component) {
    return component->storage == PAWL_TRANSIENT ||
           (component->storage == PAWL_SINGLE_VERSION && txn->in_place);
}

/* Whether a side-transaction writes in place what its system would stage. */
static inline bool txn_undercuts_parent(const pawl_txn *txn, const schema_component *component) {
    return txn->parent != NULL && !txn_writes_in_place(txn->parent, component);
}

/* Whether commit checks that a value which was read is still the live one. A system owns what it
 * reads, so its own transaction need not. */
static inline bool txn_validates_reads(const pawl_txn *txn, const schema_component *component) {
    return is_single(component) && txn->role <= TXN_SIDE && !txn->read_only &&
           !txn_writes_in_place(txn, component);
}

/* Whether the component's pages may change under this thread unless it holds the commit lock. In a
 * parallel system, another unit's side-transaction could change them. */
static inline bool txn_needs_lock(const pawl_txn *txn, const schema_component *component) {
    return is_single(component) &&
           (txn->grant == NULL || (txn->grant->is_parallel && is_stored(component) &&
                                   bits_have(txn->grant->implied.write, component->number)));
}

static inline pawl_status txn_check_writable(const pawl_txn *txn) {
    return LIKELY(!txn->read_only && !txn->in_predicate)
               ? PAWL_OK
               : FAIL(PAWL_MISUSE,
                      "the transaction or its database is read-only, or it is running a predicate");
}

static inline pawl_status txn_check_access(const pawl_txn *txn, const schema_component *component,
                                           bool write) {
    if (write) {
        PAWL_TRY(txn_check_writable(txn));
    }
    return txn->grant == NULL ? PAWL_OK
                              : grant_check_component(txn->grant, component, write, false);
}

/* Takes the commit lock. An application's transaction also waits until no system collides with
 * `wanted`. After a failure the lock is not held. */
pawl_status txn_lock(const pawl_txn *txn, const access_set *wanted);
/* Does what txn_lock does, for access to one component. */
pawl_status txn_lock_component(const pawl_txn *txn, const schema_component *component, bool write);

/* Fails unless the transaction may spawn in the archetype or, if not `spawning`, destroy in it. */
pawl_status txn_check_lifetime(const pawl_txn *txn, const schema_archetype *archetype,
                               bool spawning);

#endif
