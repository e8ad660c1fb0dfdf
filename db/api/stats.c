/* The statistics, as a struct and as text. */
#include "db/api/db.h"

#include <inttypes.h>
#include <stdio.h>

static pawl_db_stats measure(pawl_db *db) {
    const wal_stats log = wal_get_stats(db->world.log);
    const bool lags = log.sealed.bytes > log.durable.bytes;
    mutex_lock(&db->world.lock);
    pawl_db_stats now = {
        .tsn = {atomic_load(&db->world.mvcc.tsn)},
        .durable_tsn = {log.durable.sequence},
        .ticks = db->ticker.ticks,
        .durable_ticks = log.durable.ticks,
        .game_time_ns = (int64_t)db->committer.sealer.registers.values[REGISTER_GAME_TIME],
        .entities = storage_entity_count(&db->world.storage),
        .commits = db->committer.commits,
        .conflicts = db->committer.conflicts,
        .log_bytes = log.written_bytes,
        .log_syncs = log.syncs,

        .expired_snapshots = db->committer.reclaimer.expired_snapshots,
        .rows_moved = db->ticker.compactor.rows_moved,
        .log_file_bytes = log.file_bytes,
        .open_transactions = snapshots_count(&db->world.mvcc.snapshots),
        .buffer_bytes = log.buffer_bytes + atomic_load(&db->committer.coder.chain_bytes),
        .log_backend = log.backend,
        .direct_io = log.direct,
        .system_failures = db->failures.systems,
        .timer_failures = db->failures.timers,
        .requests_failed = db->failures.requests_failed,
        .requests_unhandled = db->failures.requests_unhandled,
        .commands_refused = db->failures.commands_refused,
        .events_overflowed = db->failures.events_overflowed,
        .events_set_aside = db->failures.events_set_aside,
        .tick_disk_wait_ns = atomic_load(&db->world.tick_disk_wait_ns),
    };
    now.oldest_snapshot.number =
        min_u64(snapshots_oldest(&db->world.mvcc.snapshots), now.tsn.number);
    storage_measure(&db->world.storage, &now);
    now.version_bytes = db->world.mvcc.versions.bytes;
    mutex_unlock(&db->world.lock);
    now.durable_lag_ns = lags ? db->world.os->monotonic_ns(db->world.os) - log.waiting_since_ns : 0;
    pager_measure(&db->world.storage.pager, &now);
    db->measure_files(db->files, &now);
    return now;
}

pawl_status pawl_db_get_stats(pawl_db *db, pawl_db_stats *stats) {
    REQUIRE(db);
    REQUIRE(stats);
    *stats = measure(db);
    return PAWL_OK;
}

typedef struct metric {
    const char *name; /* "_total" tells a counter, and "_seconds" a value in nanoseconds */
    const char *label;
    const char *help; /* null if it goes on with the name before */
    uint64_t value;
} metric;

static bool ends_with(const char *name, const char *ending) {
    return strlen(name) >= strlen(ending) &&
           strcmp(name + strlen(name) - strlen(ending), ending) == 0;
}

/* Prints no float, whose point would follow the host's locale. */
static size_t print_metric(char *text, size_t capacity, const metric *shown) {
    char head[256] = "";
    char fraction[16] = "";
    const uint64_t unit = strstr(shown->name, "_seconds") != NULL ? OS_SECOND_NS : 1;
    if (shown->help != NULL) {
        (void)snprintf(head, sizeof head, "# HELP pawl_%s %s\n# TYPE pawl_%s %s\n", shown->name,
                       shown->help, shown->name,
                       ends_with(shown->name, "_total") ? "counter" : "gauge");
    }
    if (unit > 1) {
        (void)snprintf(fraction, sizeof fraction, ".%09u", (uint32_t)(shown->value % unit));
    }
    return (size_t)snprintf(text, capacity, "%spawl_%s%s %" PRIu64 "%s\n", head, shown->name,
                            shown->label, shown->value / unit, fraction);
}

pawl_status pawl_db_metrics(pawl_db *db, char *text, size_t capacity) {
    REQUIRE(db);
    REQUIRE(text);
    const pawl_db_stats now = measure(db);
    const metric metrics[] = {
        {"tsn", "", "The last commit.", now.tsn.number},
        {"ticks_total", "", "Ticks completed in the world's life.", now.ticks},
        {"game_time_seconds", "", "Game time so far.", (uint64_t)now.game_time_ns},
        {"entities", "", "Living entities.", now.entities},
        {"durable_lag_commits", "", "Commits that are not on disk yet.",
         now.tsn.number - now.durable_tsn.number},
        {"durable_lag_ticks", "", "Ticks whose fence is not on disk yet.",
         now.ticks - now.durable_ticks},
        {"durable_lag_seconds", "", "How long the oldest sealed bytes have waited.",
         (uint64_t)now.durable_lag_ns},
        {"commits_total", "", "Commits since open.", now.commits},
        {"conflicts_total", "", "Commits refused as conflicts.", now.conflicts},
        {"system_failures_total", "", "Runs of systems that failed.", now.system_failures},
        {"timer_failures_total", "", "Firings of timers that failed.", now.timer_failures},
        {"requests_failed_total", "", "Requests refused because their handler failed.",
         now.requests_failed},
        {"requests_unhandled_total", "", "Requests that no system handled.",
         now.requests_unhandled},
        {"commands_refused_total", "", "Spawns and destroys that could not be queued.",
         now.commands_refused},
        {"events_dropped_total", "", "Events lost from queues that drop their oldest.",
         now.events_overflowed},
        {"events_set_aside_total", "", "Events set aside because their consumer kept failing.",
         now.events_set_aside},
        {"tick_disk_wait_seconds_total", "", "How long ticks have waited for the disk.",
         (uint64_t)now.tick_disk_wait_ns},
        {"log_written_bytes_total", "", "Bytes written to the log.", now.log_bytes},
        {"log_syncs_total", "", "Synced writes of the log.", now.log_syncs},
        {"checkpoints_total", "", "Completed checkpoints.", now.checkpoints},
        {"expired_snapshots_total", "", "Snapshots ended for holding too much.",
         now.expired_snapshots},
        {"rows_moved_total", "", "Rows moved by fences.", now.rows_moved},
        {"pages_read_total", "", "Pages read back from the store.", now.pages_read},
        {"pages_dropped_total", "", "Pages dropped to keep the budget.", now.pages_dropped},
        {"open_transactions", "", "Open transactions.", now.open_transactions},
        {"oldest_snapshot_age_commits", "", "Commits since the oldest open snapshot.",
         now.tsn.number - now.oldest_snapshot.number},
        {"file_bytes", "{file=\"log\"}", "Sizes of the files.", now.log_file_bytes},
        {"file_bytes", "{file=\"store\"}", NULL, now.store_file_bytes},
        {"store_held_bytes", "", "Growth of the store under another process's snapshot.",
         now.store_held_bytes},
        {"memory_bytes", "{kind=\"pages\"}", "Memory in use.", now.page_bytes},
        {"memory_bytes", "{kind=\"entities\"}", NULL, now.entity_bytes},
        {"memory_bytes", "{kind=\"indexes\"}", NULL, now.index_bytes},
        {"memory_bytes", "{kind=\"versions\"}", NULL, now.version_bytes},
        {"memory_bytes", "{kind=\"buffers\"}", NULL, now.buffer_bytes},
    };
    for (size_t i = 0, used = 0; i < PAWL_COUNT(metrics); i++) {
        used += print_metric(text + used, capacity - used, &metrics[i]);
        if (used >= capacity) {
            return FAIL(PAWL_LIMIT, "the metrics need more than %zu bytes; give PAWL_METRICS_BYTES",
                        capacity);
        }
    }
    return PAWL_OK;
}
