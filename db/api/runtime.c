/* The runtime's calls for attaching, ticks and access. */
#include "db/api/runtime.h"

#include "db/api/db.h"
#include "db/space/spatial_index.h"
#include "db/storage/watch.h"

const os_table *db_get_os(const pawl_db *db) {
    return db->world.os;
}

const db_schema *db_get_schema(const pawl_db *db) {
    return &db->world.schema;
}

static db_progress read_progress(const pawl_db *db) {
    ASSERT_LOCKED(&db->world.lock);
    const db_sealer *sealer = &db->committer.sealer;
    return (db_progress){.ticks = db->ticker.ticks,
                         .logged_ticks = sealer->logged_ticks,
                         .time_ns = clock_read(&sealer->registers).time_ns,
                         .dropped_spawns = db->ticker.dropped_spawns,
                         .has_ticked = db->ticker.has_ticked,
                         .is_cut = sealer->phase == CUT_TICK,
                         .cut = sealer->phase == CUT_TICK ? tick_cut(&db->ticker)
                                                          : (tick_start){.delta_ns = 0}};
}

pawl_status db_attach(pawl_db *db, db_progress *progress) {
    db_world *world = &db->world;
    PAWL_TRY(db_world_check_writable(world));
    mutex_lock(&world->lock);
    const bool is_taken = world->has_runtime;
    world->has_runtime = true;
    *progress = read_progress(db);
    mutex_unlock(&world->lock);
    return is_taken ? FAIL(PAWL_MISUSE, "the database has a runtime already") : PAWL_OK;
}

void db_detach(pawl_db *db) {
    db_world *world = &db->world;
    mutex_lock(&world->lock);
    ASSERT(world->has_runtime);
    watch_end_all(&world->storage);
    world->has_runtime = false;
    mutex_unlock(&world->lock);
}

bool db_is_new(pawl_db *db) {
    const uint64_t *registers = db->committer.sealer.registers.values;
    mutex_lock(&db->world.lock);
    const bool is_new =
        registers[REGISTER_TICKS_BEGUN] == 0 &&
        (atomic_load(&db->world.mvcc.tsn) == 0 || registers[REGISTER_STILL_NEW] != 0);
    mutex_unlock(&db->world.lock);
    return is_new;
}

void db_end_newness(pawl_db *db) {
    register_set(&db->committer.sealer.registers, REGISTER_STILL_NEW, 0);
}

pawl_status db_watch(pawl_db *db, const uint64_t *watched, uint8_t *watchers, bool lists_deaths) {
    db_world *world = &db->world;
    mutex_lock(&world->lock);
    const pawl_status status = watch_begin(&world->storage, watched, watchers);
    if (status == PAWL_OK && lists_deaths) {
        watch_deaths(&world->storage, watchers);
    }
    mutex_unlock(&world->lock);
    return status;
}

bool db_take_deaths(pawl_db *db, byte_buffer *deaths) {
    mutex_lock(&db->world.lock);
    const bool is_whole = watch_take_deaths(&db->world.storage, deaths);
    mutex_unlock(&db->world.lock);
    return is_whole;
}

void db_resume_clocks(pawl_db *db, system_clock *clocks, size_t count) {
    mutex_lock(&db->world.lock);
    clocks_resume(&db->committer.sealer.registers, clocks, count);
    mutex_unlock(&db->world.lock);
}

void db_store_clocks(pawl_db *db, const system_clock *clocks, size_t count) {
    if (count > 0) {
        mutex_lock(&db->world.lock);
        clocks_store(&db->committer.sealer.registers, clocks, count);
        mutex_unlock(&db->world.lock);
    }
}

notifier db_get_notifier(const pawl_db *db) {
    return db->committer.reclaimer.notices;
}

static void begin_in_space(pawl_db *db, bool notes_time, tick_clock clock) {
    db_world *world = &db->world;
    ASSERT(world->has_runtime);
    db_registers *registers = &db->committer.sealer.registers;
    if (world->realms != NULL) {
        spatial_begin_tick(world->realms, &world->storage);
        if (notes_time && registers->values[REGISTER_TIMES_UNTIL] != clock.tick + 1) {
            clock_note_tick(registers, clock);
        }
    }
}

pawl_status db_begin_tick(pawl_db *db, bool notes_time, tick_start *start) {
    mutex_lock(&db->world.lock);
    db->ticker.has_ticked = true;
    const pawl_status status = tick_begin(&db->ticker, start->delta_ns, &start->clock);
    if (status == PAWL_OK) {
        db->committer.sealer.delta_ns = start->delta_ns;
        db->committer.sealer.wall_ns = start->wall_ns;
        begin_in_space(db, notes_time, start->clock);
    }
    mutex_unlock(&db->world.lock);
    return status;
}

pawl_status db_resume_tick(pawl_db *db, bool notes_time) {
    mutex_lock(&db->world.lock);
    db->ticker.has_ticked = true;
    const tick_clock clock = tick_cut(&db->ticker).clock;
    const pawl_status status = tick_resume(&db->ticker);
    if (status == PAWL_OK) {
        begin_in_space(db, notes_time, clock);
    }
    mutex_unlock(&db->world.lock);
    return status;
}

double db_recent_ns(const pawl_db *db, uint64_t tick, uint64_t ticks) {
    return clock_recent_ns(&db->committer.sealer.registers, tick, ticks);
}

pawl_db *db_set_ticking(pawl_db *db) {
    access_queue *before = access_set_ticking(db != NULL ? &db->world.access : NULL);
    return before != NULL ? (pawl_db *)((uint8_t *)before - offsetof(pawl_db, world.access)) : NULL;
}

pawl_status db_fence(pawl_db *db, fence_mode mode, access_request *kept, db_progress *progress) {
    fence_hold hold;
    fence_enter(&db->world, &hold);
    const pawl_status status = fence_run(&db->ticker, mode);
    *progress = read_progress(db);
    fence_leave(&db->world, &hold, kept);
    return status;
}

pawl_status db_await_ticks(pawl_db *db, uint64_t ticks) {
    return world_wait_until_durable(
        &db->world, (wal_point){.ticks = ticks_worth_waiting_for(&db->ticker, ticks)}, NO_DEADLINE);
}

uint64_t db_ticks_begun(pawl_db *db) {
    mutex_lock(&db->world.lock);
    const uint64_t ticks = clock_read(&db->committer.sealer.registers).tick;
    mutex_unlock(&db->world.lock);
    return ticks;
}

uint64_t db_durable_ticks(pawl_db *db) {
    return wal_get_stats(db->world.log).durable.ticks;
}

uint64_t db_written_bytes(pawl_db *db) {
    return wal_get_stats(db->world.log).written_bytes;
}

int64_t db_disk_wait_ns(const pawl_db *db) {
    return atomic_load_explicit(&db->world.tick_disk_wait_ns, memory_order_relaxed);
}

void db_set_stepping(pawl_db *db, bool is_stepping) {
    atomic_store_explicit(&db->world.stepper, is_stepping ? thread_identity() : 0,
                          memory_order_relaxed);
}

void db_count_failures(pawl_db *db, const pawl_runtime_stats *before,
                       const pawl_runtime_stats *after) {
    const runtime_failures gained = {
        .systems = after->system_failures - before->system_failures,
        .timers = after->timer_failures - before->timer_failures,
        .requests_failed = after->requests_failed - before->requests_failed,
        .requests_unhandled = after->requests_unhandled - before->requests_unhandled,
        .commands_refused = after->commands_refused - before->commands_refused,
        .events_overflowed = after->events_overflowed - before->events_overflowed,
        .events_set_aside = after->events_set_aside - before->events_set_aside};
    if (LIKELY(memcmp(&gained, &(runtime_failures){0}, sizeof gained) == 0)) {
        return;
    }
    runtime_failures *total = &db->failures;
    mutex_lock(&db->world.lock);
    total->systems += gained.systems;
    total->timers += gained.timers;
    total->requests_failed += gained.requests_failed;
    total->requests_unhandled += gained.requests_unhandled;
    total->commands_refused += gained.commands_refused;
    total->events_overflowed += gained.events_overflowed;
    total->events_set_aside += gained.events_set_aside;
    mutex_unlock(&db->world.lock);
}

void db_share_progress(pawl_db *db, os_file event) {
    wal_share_progress(db->world.log, event);
}

void db_acquire(pawl_db *db, access_request *request) {
    mutex_lock(&db->world.lock);
    access_acquire(&db->world.access, request);
    mutex_unlock(&db->world.lock);
}

void db_release(pawl_db *db, access_request *request) {
    mutex_lock(&db->world.lock);
    access_release_and_serve(&db->world.access, request);
    mutex_unlock(&db->world.lock);
}

pawl_status db_release_and_seal(pawl_db *db, access_request *request, pawl_durability durability) {
    ASSERT(durability == PAWL_IMMEDIATE || durability == PAWL_GROUP);
    db_world *world = &db->world;
    wal_point point;
    mutex_lock(&world->lock);
    access_release(&world->access, request);
    const pawl_status status =
        seal_now(&db->committer.sealer, durability == PAWL_GROUP ? WAL_SOON : WAL_LAZY, &point);
    mutex_unlock(&world->lock);
    PAWL_TRY(status);
    return durability == PAWL_IMMEDIATE ? world_wait_until_durable(world, point, NO_DEADLINE)
                                        : PAWL_OK;
}

static void count_client(realm_registry *realms, pawl_entity realm, int32_t change) {
    realm_entry *found = realm.id != 0 ? realm_find(realms, realm) : NULL;
    if (found != NULL) {
        found->clients += (uint32_t)change;
        realm_note_change(realms, found);
    }
}

void db_move_client(pawl_db *db, pawl_entity from, pawl_entity to) {
    mutex_lock(&db->world.lock);
    count_client(db->world.realms, from, -1);
    count_client(db->world.realms, to, 1);
    mutex_unlock(&db->world.lock);
}
