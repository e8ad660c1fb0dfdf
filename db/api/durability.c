/* The public calls that make changes durable, or wait until they are. */
#include "db/api/db.h"

/* A Deferred commit in mid-tick has no seal, so whoever waits for one must make it. */
static pawl_status seal_if_lacking(pawl_db *db, uint64_t tsn) {
    db_sealer *sealer = &db->committer.sealer;
    PAWL_TRY(db_world_check_writable(&db->world));
    if (tsn <= wal_get_stats(db->world.log).sealed.sequence) {
        return PAWL_OK;
    }
    wal_point point;
    mutex_lock(&db->world.lock);
    const bool lacks_one =
        tsn <= sealer->outside_tsn && tsn > wal_get_stats(db->world.log).sealed.sequence;
    const pawl_status status = lacks_one ? seal_now(sealer, WAL_LAZY, &point) : PAWL_OK;
    mutex_unlock(&db->world.lock);
    return status;
}

static pawl_status wait_for(db_world *world, wal_point point, int32_t timeout_ms) {
    PAWL_TRY(db_world_check_writable(world));
    if (timeout_ms >= 0) {
        return world_wait_until_durable(
            world, point, world->os->monotonic_ns(world->os) + timeout_ms * OS_MILLISECOND_NS);
    }
    /* A system that waited for a seal which has yet to come would wait for its own tick. */
    const wal_point sealed = wal_get_stats(world->log).sealed;
    if (point.sequence > sealed.sequence || point.ticks > sealed.ticks) {
        PAWL_TRY(access_check_not_ticking(&world->access));
    }
    return world_wait_until_durable(world, point, NO_DEADLINE);
}

pawl_status pawl_db_wait_tsn(pawl_db *db, pawl_tsn tsn, int32_t timeout_ms) {
    REQUIRE(db);
    PAWL_TRY(seal_if_lacking(db, tsn.number));
    return wait_for(&db->world, (wal_point){.sequence = tsn.number}, timeout_ms);
}

pawl_status pawl_db_wait_ticks(pawl_db *db, uint64_t ticks, int32_t timeout_ms) {
    REQUIRE(db);
    return wait_for(&db->world, (wal_point){.ticks = ticks}, timeout_ms);
}

pawl_status pawl_db_durable_fd(pawl_db *db, int *fd) {
    REQUIRE(db);
    REQUIRE(fd);
    PAWL_TRY(db_world_check_writable(&db->world));
    os_file event = OS_NO_FILE;
    PAWL_TRY(wal_event(db->world.log, &event));
    *fd = event.handle;
    return PAWL_OK;
}

pawl_status pawl_db_flush(pawl_db *db) {
    REQUIRE(db);
    db_world *world = &db->world;
    PAWL_TRY(db_world_check_writable(world));
    wal_point point;
    mutex_lock(&world->lock);
    const pawl_status status = seal_now(&db->committer.sealer, WAL_LAZY, &point);
    mutex_unlock(&world->lock);
    PAWL_TRY(status);
    return world_wait_until_durable(world, point, NO_DEADLINE);
}

pawl_status pawl_db_fence(pawl_db *db, int64_t elapsed_ns) {
    REQUIRE(db);
    PAWL_TRY(db_world_check_writable(&db->world));
    PAWL_TRY(access_check_not_ticking(&db->world.access));
    fence_hold hold;
    fence_enter(&db->world, &hold);
    const pawl_status status = fence_whole_tick(&db->ticker, elapsed_ns);
    fence_leave(&db->world, &hold, NULL);
    return status;
}
