#include "db/txn/world.h"

#include "db/space/spatial_index.h"
#include "db/storage/draft.h"

pawl_status db_world_open(db_world *world, const os_table *os, db_schema *adopted,
                          const pawl_options *options) {
    static _Atomic uint64_t last_serial;
    world->serial = atomic_fetch_add(&last_serial, 1) + 1;
    world->os = os;
    world->schema = *adopted;
    *adopted = (db_schema){0};
    world->read_only = options->read_only;
    world->transaction_limit_bytes = options->transaction_limit_bytes;
    world->mvcc.version_limit_bytes = options->version_limit_bytes;
    mutex_init(&world->lock);
    access_queue_open(&world->access, &world->lock, &world->schema);

    db_storage *storage = &world->storage;
    PAWL_TRY(storage_open(storage, os, &world->schema, options->page_budget_bytes, &world->mvcc.tsn,
                          &world->lock));
    PAWL_TRY(snapshots_open(&world->mvcc.snapshots, os));
    PAWL_TRY(versions_open(&world->mvcc.versions, &storage->garbage));
    if (world->schema.axis_count > 0 || world->schema.realm_component != NULL) {
        PAWL_TRY(realms_create(&storage->garbage, world->schema.axis_count, options->cell_size,
                               &world->realms));
    }
    return spatial_open(storage);
}

void db_world_close(db_world *world) {
    mutex_lock(&world->lock);
    garbage_collect(&world->storage.garbage, NO_SNAPSHOT);
    images_release_retired(&world->storage);
    drafts_sweep(&world->storage, true);
    mutex_unlock(&world->lock);
    realms_destroy(world->os, world->realms);
    versions_close(&world->mvcc.versions);
    snapshots_close(&world->mvcc.snapshots, world->os);
    storage_close(&world->storage);
    schema_release(world->os, &world->schema);
    mutex_destroy(&world->lock);
}

/* Returns the time if the calling thread holds up a tick, or else -1. */
static int64_t begin_wait(const db_world *world) {
    ASSERT_UNLOCKED(&world->lock);
    const bool holds_up_tick =
        access_is_ticking(&world->access) ||
        atomic_load_explicit(&world->stepper, memory_order_relaxed) == thread_identity();
    return holds_up_tick ? world->os->monotonic_ns(world->os) : -1;
}

static void end_wait(db_world *world, int64_t start_ns) {
    if (start_ns >= 0) {
        atomic_fetch_add(&world->tick_disk_wait_ns, world->os->monotonic_ns(world->os) - start_ns);
    }
}

pawl_status world_wait_until_durable(db_world *world, wal_point point, int64_t deadline_ns) {
    const int64_t start_ns = begin_wait(world);
    const pawl_status status = wal_wait(world->log, point, deadline_ns);
    end_wait(world, start_ns);
    return status;
}

void world_wait_for_room(db_world *world, bool for_pages) {
    db_pager *pager = &world->storage.pager;
    if (LIKELY(!wal_is_congested(world->log) &&
               !(for_pages && atomic_load_explicit(&pager->is_congested, memory_order_relaxed)))) {
        return;
    }
    const int64_t start_ns = begin_wait(world);
    wal_wait_for_room(world->log);
    if (for_pages) {
        pager_wait_for_room(pager);
    }
    end_wait(world, start_ns);
}
