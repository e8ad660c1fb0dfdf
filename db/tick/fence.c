#include "db/tick/fence.h"

#include "db/commit/seal.h"
#include "db/tick/closing.h"
#include "db/tick/commands.h"
#include "db/tick/compaction.h"

/* Beyond its tick's own versions, a fence folds this much of what a long snapshot left. */
enum { RECLAIM_EXTRA_BYTES = 1 << 20 };

pawl_status tick_clock_advance(int64_t *time_ns, int64_t delta_ns) {
    return delta_ns >= 0 && !__builtin_add_overflow(*time_ns, delta_ns, time_ns)
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "a tick's time cannot be negative, or take game time past 2^63 ns");
}

static tick_clock read_clock(const pawl_db *db) {
    return (tick_clock){db->registers.values[REGISTER_TICKS_BEGUN],
                        (int64_t)db->registers.values[REGISTER_GAME_TIME]};
}

pawl_status db_begin_tick(pawl_db *db, int64_t delta_ns, tick_clock *clock) {
    PAWL_TRY(wal_health(db->log));
    *clock = read_clock(db);
    PAWL_TRY(tick_clock_advance(&clock->time_ns, delta_ns));
    register_set(db, REGISTER_TICKS_BEGUN, clock->tick + 1);
    register_set(db, REGISTER_GAME_TIME, (uint64_t)clock->time_ns);
    return PAWL_OK;
}

static size_t page_record_bytes(const db_page *dirty) {
    size_t bytes = 0;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        bytes += sizeof(record_header) + (size_t)(end - row) * dirty->size;
    }
    return bytes;
}

static uint8_t *put_page(const pawl_db *db, uint8_t *at, db_page *dirty) {
    const uint32_t stream = stream_of(dirty->block->table->archetype, dirty->column);
    const uint64_t first_slot = dirty->first_slot;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        at = record_put(at, stream, first_slot + row, end - row, dirty->size,
                        page_value(dirty, row));
    }
    memset(dirty->dirty, 0, sizeof dirty->dirty);
    if (dirty->is_paged) {
        pager_note_write(db, dirty);
    }
    atomic_store_explicit(&dirty->listed, false, memory_order_release);
    return at;
}

static void fold_and_free(pawl_db *db) {
    db_reclaim(db, db->version_bytes_since_fence + RECLAIM_EXTRA_BYTES);
    db->version_bytes_since_fence = 0;
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        table_free_vacated(&db->tables[i]);
    }
    if (db->realms != NULL) {
        realms_free_vacated(db->realms);
    }
}

/* Placement is an optimisation, so the fence does without what cannot be prepared. */
static bool prepare_moves(pawl_db *db, size_t *bytes) {
    if (moves_prepare(db, bytes) == PAWL_OK) {
        return true;
    }
    moves_undo(db);
    return false;
}

/* A move carries in-place values with it, so it goes to the log with all the others or not at all.
 */
static pawl_status log_fence(pawl_db *db, bool may_move, fence_result *result) {
    db_page *first = atomic_load_explicit(&db->dirty_pages, memory_order_relaxed);
    /* With room for the register below, which must not change unless the fence goes in. */
    size_t bytes = seal_prepare(db) + sizeof(record_header) + sizeof(uint64_t);
    for (const db_page *dirty = first; dirty != NULL; dirty = dirty->next_dirty) {
        bytes += page_record_bytes(dirty);
    }
    const bool moves = may_move && prepare_moves(db, &bytes);
    uint8_t *space = NULL;
    const pawl_status reserved = wal_reserve(db->log, bytes, true, &space);
    if (reserved != PAWL_OK) {
        moves_undo(db);
        return reserved;
    }
    uint8_t *at = space;
    for (db_page *dirty = first; dirty != NULL; dirty = dirty->next_dirty) {
        at = put_page(db, at, dirty);
    }
    atomic_store_explicit(&db->dirty_pages, NULL, memory_order_relaxed);
    uint64_t tsn = atomic_load(&db->tsn);
    at = moves ? moves_apply(db, at, &tsn) : at;
    register_set(db, REGISTER_TICKS_FENCED, db->ticks);
    db->logged_ticks = db->ticks;
    result->point =
        wal_append(db->log, (size_t)(seal_put(db, at) - space), tsn, db->ticks, WAL_NOW);
    if (tsn > atomic_load(&db->tsn)) {
        atomic_store(&db->tsn, tsn);
        fold_and_free(db);
    }
    return PAWL_OK;
}

static pawl_status fence_owned(pawl_db *db, bool logged, fence_result *result) {
    /* The fence of a close ends no tick, and a restart must not change where rows go. */
    const bool ends_tick = db->ticks < db->registers.values[REGISTER_TICKS_BEGUN];
    db->ticks = db->registers.values[REGISTER_TICKS_BEGUN];
    const pawl_status applied = commands_apply(db);
    /* Other threads must not wait for ever for a fence that failed. */
    access_end_lingering(&db->access, &db->schema);
    PAWL_TRY(applied);
    if (ends_tick) {
        PAWL_TRY(closing_proceed(db));
    }
    fold_and_free(db);
    return logged ? log_fence(db, ends_tick, result) : PAWL_OK;
}

/* A whole tick for an application without a runtime. If it fails, no time has passed. */
static pawl_status tick_owned(pawl_db *db, int64_t elapsed_ns, fence_result *result) {
    if (db->has_runtime) {
        return FAIL(PAWL_MISUSE, "the attached runtime fences; use pawl_runtime_step");
    }
    const tick_clock before = read_clock(db);
    tick_clock clock;
    PAWL_TRY(db_begin_tick(db, elapsed_ns, &clock));
    const pawl_status status = fence_owned(db, true, result);
    if (status != PAWL_OK) {
        db->ticks = before.tick;
        register_set(db, REGISTER_TICKS_BEGUN, before.tick);
        register_set(db, REGISTER_GAME_TIME, (uint64_t)before.time_ns);
    }
    return status;
}

/* With `elapsed_ns` it begins the tick too. */
static pawl_status own_and_fence(pawl_db *db, const int64_t *elapsed_ns, bool logged,
                                 access_request *kept, fence_result *result) {
    access_set everything;
    access_clear(&everything, &db->schema);
    access_add_all(&everything, true);
    access_request request = {.wanted = &everything, .from_runtime = true};
    *result = (fence_result){0};
    wal_wait_for_room(db->log);
    pager_wait_for_room(db);
    db_lock(db);
    access_acquire(&db->access, &request);
    const pawl_status status =
        elapsed_ns != NULL ? tick_owned(db, *elapsed_ns, result) : fence_owned(db, logged, result);
    result->appended_bytes = wal_appended_bytes(db->log);
    result->dropped_spawns = db->dropped_spawns;
    if (kept != NULL) {
        access_hand_on(&request, kept);
    }
    access_release(&db->access, &request);
    db_unlock(db);
    return status;
}

pawl_status db_fence(pawl_db *db, bool logged, access_request *kept, fence_result *result) {
    return own_and_fence(db, NULL, logged, kept, result);
}

pawl_status pawl_db_fence(pawl_db *db, int64_t elapsed_ns) {
    REQUIRE(db);
    PAWL_TRY(db_check_writable(db));
    PAWL_TRY(access_check_not_ticking(&db->access));
    fence_result result;
    return own_and_fence(db, &elapsed_ns, true, NULL, &result);
}
