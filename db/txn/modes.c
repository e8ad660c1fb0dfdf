#include "db/txn/modes.h"

pawl_status txn_lock(const pawl_txn *txn, const access_set *wanted) {
    db_world *world = txn->world;
    mutex_lock(&world->lock);
    if (txn->grant != NULL || access_queue_is_idle(&world->access)) {
        return PAWL_OK;
    }
    const pawl_status status = access_await(&world->access, wanted);
    if (status != PAWL_OK) {
        mutex_unlock(&world->lock);
    }
    return status;
}

pawl_status txn_lock_component(const pawl_txn *txn, const schema_component *component, bool write) {
    access_set wanted;
    access_clear(&wanted, &txn->world->schema);
    access_add(&wanted, component->number, write);
    return txn_lock(txn, &wanted);
}

pawl_status txn_check_lifetime(const pawl_txn *txn, const schema_archetype *archetype,
                               bool spawning) {
    const access_grant *grant = txn->grant;
    PAWL_TRY(txn_check_writable(txn));
    if (grant == NULL) {
        return archetype_check_mortal(archetype);
    }
    PAWL_TRY(grant_check_lifetime(grant, archetype, spawning));
    if (grant->is_parallel && txn->role == TXN_SYSTEM) {
        return FAIL(PAWL_DENIED, "parallel system \"%s\" spawns and destroys through commands",
                    grant->name);
    }
    return PAWL_OK;
}
