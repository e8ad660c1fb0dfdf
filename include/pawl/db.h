/* Opening a world, making it durable, and reading its statistics. Any thread may call these.
 *
 * A world is a folder with a log and a store. Changes are appended to the log, and a checkpoint
 * brings the store up to date from it. Two more words say when changes count:
 * - A fence ends a tick. It applies the spawns and destroys that systems queued.
 * - A seal is a point in the log that recovery may stop at. Logged fences and flushes are seals,
 *   and so are Immediate and Group commits, and Deferred ones between ticks. A commit is durable
 *   once a seal at or after it is on disk. */
#ifndef PAWL_DB_H
#define PAWL_DB_H

#include <pawl/migration.h>

/* How the log is written. */
typedef enum pawl_log_backend {
    PAWL_LOG_AUTO = 0,     /* io_uring, or pwrite where the kernel refuses it */
    PAWL_LOG_IO_URING = 1, /* open fails where the kernel refuses it */
    PAWL_LOG_PWRITE = 2    /* pwrite and fdatasync */
} pawl_log_backend;

/* How far a long call has come. A call has several stages, each of which counts up to its total. */
typedef struct pawl_progress {
    const char *stage; /* a static string such as "loading" */
    uint64_t done;
    uint64_t total;
} pawl_progress;

typedef enum pawl_severity { PAWL_NOTE = 0, PAWL_WARNING = 1, PAWL_ERROR = 2 } pawl_severity;

/* For pawl_db_open, and for the calls of admin.h and tools.h. */
typedef struct pawl_options {
    /* The schema. Without one, an existing database opens with the schema that it stores. */
    const pawl_component *components;
    size_t component_count;
    const pawl_archetype *archetypes;
    size_t archetype_count;
    /* How to migrate from an earlier schema; see migration.h. */
    const pawl_change *changes;
    size_t change_count;
    /* The game's own number for the schema. A world refuses a number below the one that it stores.
     * It also refuses a schema that it has migrated away from, since that points to an old program,
     * unless this number is above the stored one. */
    uint32_t schema_version;

    pawl_log_backend log_backend;
    uint32_t group_interval_ms; /* how long a PAWL_GROUP commit may wait for its write; 0: 5 */
    /* Log space is allocated and recycled in segments of this size: a power of two from 16 KiB to
     * 64 MiB, fixed when the database is created; 0: 8 MiB. */
    uint64_t log_segment_bytes;
    /* The bytes of log between checkpoints, which bound the time of a recovery. The work of
     * decoding compressed pages counts as log too; 0: 64 MiB. */
    uint64_t checkpoint_bytes;
    /* Once the log has this size, writers wait for a checkpoint; 0: 4 x checkpoint_bytes. */
    uint64_t log_limit_bytes;
    /* The most bytes that one transaction may stage, that one system may queue as commands in a
     * tick, and that systems may commit between two seals. A serializable transaction that has read
     * too much to record in this many bytes conflicts with any other commit; 0: 1 GiB. */
    uint64_t transaction_limit_bytes;
    /* The most memory for the old versions that open transactions still need. Past it, the oldest
     * transaction is ended with PAWL_EXPIRED; 0: 1 GiB. */
    uint64_t version_limit_bytes;
    /* Past this many bytes of component pages in memory, cold ones are dropped, and read back on
     * demand. The limit is soft: pages that are in use, or changed since the last checkpoint, stay.
     * 0: no limit. */
    uint64_t page_budget_bytes;
    /* A logged fence moves rows to close holes and to bring neighbours together. This limits the
     * bytes that it moves, with each row counted as 64 bytes more than its size; 0: 128 KiB. */
    uint64_t move_budget_bytes;
    /* How many entities of closing realms (space.h) one fence destroys; 0: 1,024. */
    uint32_t closing_budget;
    double cell_size; /* the width of a cell in the null realm's grid (space.h); 0: 32 */

    /* Loads what a crash at this moment would leave, and never writes to the folder. That works
     * beside a running game, which it never holds up, and on read-only media. Every transaction is
     * read-only, and sees that one state until pawl_db_refresh. Fencing, flushing, checkpointing,
     * waiting for the disk and attaching a runtime are PAWL_MISUSE. */
    bool read_only;

    void *user; /* passed to the callbacks below, and to pawl_change.convert */
    /* Reports on a long call, on the calling thread, at most every few megabytes. Returning a
     * failure ends the call with that status, and loses no data. */
    pawl_status (*on_progress)(void *user, const pawl_progress *progress);
    /* Gets the messages that an operator should see. It is called on any thread, perhaps under a
     * lock, so it must be quick and must not call Pawl. */
    void (*on_log)(void *user, pawl_severity severity, const char *message);
    /* An allocator: give both functions or neither. Any thread may call them until the database is
     * closed. They serve all memory except the log's I/O buffers and LMDB's own. `alignment` is a
     * power of two up to 4,096. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
} pawl_options;

/* C only. Sets the schema from two arrays: (pawl_options){PAWL_SCHEMA(components, archetypes)}. */
#define PAWL_SCHEMA(described, composed)                                                           \
    .components = (described), .component_count = PAWL_COUNT(described), .archetypes = (composed), \
    .archetype_count = PAWL_COUNT(composed)

/* What pawl_db_open found. Ticks are counted, so ticks_fenced = 3 means that ticks 0, 1 and 2 are
 * whole. */
typedef struct pawl_recovery {
    pawl_tsn tsn;          /* the last commit that survived; 0 if the world is still to be filled */
    uint64_t ticks_fenced; /* the whole ticks */
    /* The number of the next new tick. It is above `ticks_fenced` if a crash cut a tick short,
     * which the first pawl_runtime_step finishes. */
    uint64_t ticks_begun;
    uint64_t entities;
    uint64_t replayed_bytes;  /* of log after the last checkpoint */
    uint64_t discarded_bytes; /* at the log's end, which were torn or not sealed */
    /* Spawns and destroys that open applied: their systems' commits had survived, and their fence
     * had not. A writer that declares a schema leaves those of a cut tick to that tick's fence. */
    uint64_t commands_applied;
    bool created;    /* the database is new */
    bool clean;      /* it is new, or was closed by pawl_db_close */
    uint32_t format; /* the version of its files */
    uint32_t schema_version;
    bool migrated; /* this open changed the schema */
} pawl_recovery;

typedef struct pawl_db_stats {
    pawl_tsn tsn;           /* the last commit */
    pawl_tsn durable_tsn;   /* every commit up to here is on disk */
    uint64_t ticks;         /* completed in the world's life */
    uint64_t durable_ticks; /* those of `ticks` whose fence is on disk */
    int64_t game_time_ns;
    uint64_t entities;

    /* An upper bound on how long the oldest sealed bytes have waited for the disk. */
    int64_t durable_lag_ns;

    /* Counted since open. */
    uint64_t commits;
    uint64_t conflicts;
    uint64_t log_bytes; /* written, headers and padding included */
    uint64_t log_syncs;
    uint64_t checkpoints;
    uint64_t expired_snapshots;
    uint64_t rows_moved; /* by fences; see move_budget_bytes */
    uint64_t pages_read; /* back from the store, after page_budget_bytes dropped them */
    uint64_t pages_dropped;

    uint64_t log_file_bytes;
    uint64_t store_file_bytes;
    /* The part of `store_file_bytes` by which the store has grown because another process holds a
     * snapshot of it. */
    uint64_t store_held_bytes;
    uint64_t open_transactions;
    pawl_tsn oldest_snapshot; /* equals `tsn` when none is open */

    /* Memory in use, by kind. */
    uint64_t page_bytes;   /* component values */
    uint64_t entity_bytes; /* ids, the map from them, and the rows' bits */
    uint64_t index_bytes;
    uint64_t version_bytes; /* retained for open snapshots */
    uint64_t buffer_bytes;  /* of the log and of checkpoints */

    pawl_log_backend log_backend; /* the one in use; PAWL_LOG_AUTO only when read-only */
    bool direct_io;               /* the log's writes bypass the kernel's page cache */

    /* As in pawl_runtime_stats (profile.h), summed over all runtimes since open. */
    uint64_t system_failures;
    uint64_t timer_failures;
    uint64_t requests_failed;
    uint64_t requests_unhandled;
    uint64_t commands_refused;
    uint64_t events_overflowed;
    uint64_t events_set_aside;
    int64_t tick_disk_wait_ns; /* how long ticks have waited for the disk since open */
} pawl_db_stats;

/* Opens the world in the folder `path`, and recovers it if it was not closed. With a schema, a
 * missing or empty folder becomes a new world (its parent must exist), and a world with another
 * schema is migrated. `options` may be null. The caller ends `*db` with pawl_db_close; on failure
 * it is null.
 *
 * Fails with PAWL_LOCKED, PAWL_FOREIGN, PAWL_SCHEMA_MISMATCH, PAWL_CORRUPT or PAWL_NOT_FOUND, none
 * of which changes the stored data, or with PAWL_INVALID or PAWL_LIMIT for a bad schema or
 * option. */
PAWL_API pawl_status pawl_db_open(const char *path, const pawl_options *options, pawl_db **db);

/* Brings a read-only database up to date. If more has become durable in its folder, this opens the
 * folder again, closes `*db` and replaces it, so the schema may be another afterwards. That costs
 * as much as an open; finding nothing new costs a few reads. No other thread may be calling `*db`.
 *
 * PAWL_MISUSE if the database is writable, or has a transaction open. On failure `*db` stays as it
 * is. */
PAWL_API pawl_status pawl_db_refresh(pawl_db **db);

/* Logs a fence, makes everything durable and frees `db`. No other thread may be calling it. With a
 * transaction open or a runtime attached it returns PAWL_MISUSE, and `db` stays open. After any
 * other status `db` is gone. A null `db` is ignored. */
PAWL_API pawl_status pawl_db_close(pawl_db *db);

/* Ends a tick of `elapsed_ns` game time with a logged fence, for an application that has no
 * runtime. It does not wait for the disk, and a tick that changed nothing is written within a
 * second. A tick that a crash had cut is given up. PAWL_MISUSE inside a system. */
PAWL_API pawl_status pawl_db_fence(pawl_db *db, int64_t elapsed_ns);

/* Seals every commit and in-place write so far, and waits until they are on disk. */
PAWL_API pawl_status pawl_db_flush(pawl_db *db);

/* Flushes, then waits until the store holds everything, so that the next open replays nothing.
 * Checkpoints also run by themselves. */
PAWL_API pawl_status pawl_db_checkpoint(pawl_db *db);

#define PAWL_FOREVER (-1)

/* Wait until the commit `tsn` is durable, or until the world's first `ticks` ticks are. They return
 * PAWL_TIMEOUT after `timeout_ms`: 0 only asks, and PAWL_FOREVER has no limit. Even with 0, what is
 * already sealed starts on its way to the disk.
 *
 * Waiting for a Deferred commit of the application or a side-transaction seals the log if need
 * be. A system's own commit waits for the next seal, usually its tick's fence. A system that would
 * wait for ever on something not yet sealed gets PAWL_MISUSE. */
PAWL_API pawl_status pawl_db_wait_tsn(pawl_db *db, pawl_tsn tsn, int32_t timeout_ms);
PAWL_API pawl_status pawl_db_wait_ticks(pawl_db *db, uint64_t ticks, int32_t timeout_ms);

/* Gives a descriptor for poll(), which is readable whenever more has become durable or the log has
 * failed. Read 8 bytes from it to reset it, then ask pawl_db_get_stats. The database owns and
 * closes it. */
PAWL_API pawl_status pawl_db_durable_fd(pawl_db *db, int *fd);

/* Copies out what pawl_db_open found. */
PAWL_API pawl_status pawl_db_recovery(const pawl_db *db, pawl_recovery *recovery);

/* Copies out the current statistics. */
PAWL_API pawl_status pawl_db_get_stats(pawl_db *db, pawl_db_stats *stats);

/* Writes the statistics to `text` in Prometheus's text format, with a terminator. PAWL_LIMIT if
 * they do not fit in `capacity`; PAWL_METRICS_BYTES is always enough. */
enum { PAWL_METRICS_BYTES = 16384 };
PAWL_API pawl_status pawl_db_metrics(pawl_db *db, char *text, size_t capacity);

/* Hashes every entity's id, archetype, enabled states and stored fields. The hash does not depend
 * on where rows lie, on padding or on Transient values. It waits for running systems, so inside a
 * system it is PAWL_MISUSE. */
PAWL_API pawl_status pawl_db_hash(pawl_db *db, uint64_t *hash);

#endif
