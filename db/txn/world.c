#include "db/txn/world.h"

#include "db/space/spatial_index.h"
#include "db/storage/draft.h"

pawl_status db_world_open(db_world *world, const os_table *os, db_schema *adopted,
                          const pawl_options *options) {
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
    access_queue_close(&world->access);
    mutex_destroy(&world->lock);
}
