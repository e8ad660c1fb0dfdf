/* Opening a world, making it durable, and asking how it is doing. Any thread may call these. */
#ifndef PAWL_DB_H
#define PAWL_DB_H

#include <pawl/migration.h>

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

typedef struct pawl_options {
    /* The schema. With none, an existing database opens with the one it stores. */
    const pawl_component *components;
    size_t component_count;
    const pawl_archetype *archetypes;
    size_t archetype_count;
    /* How to get there from an earlier schema; see migration.h. */
    const pawl_change *changes;
    size_t change_count;
    /* A world refuses a lower one than it has. It also refuses a schema that it has migrated away
     * from, as an old program's, unless this is higher. */
    uint32_t schema_version;

    pawl_log_backend log_backend;
    uint32_t group_interval_ms; /* how long a PAWL_GROUP commit may wait for its write; 5 */
    /* Log space is allocated and recycled in segments: a power of two from 16 KiB to 64 MiB, fixed
     * when the database is created; 8 MiB. */
    uint64_t log_segment_bytes;
    uint64_t checkpoint_bytes; /* of log between checkpoints, which bounds recovery time; 64 MiB */
    uint64_t log_limit_bytes; /* writers wait for a checkpoint at this size; 4 x checkpoint_bytes */
    /* What one transaction may stage, and what systems may commit between two seals; 1 GiB. */
    uint64_t transaction_limit_bytes;
    /* Old versions kept for open snapshots; past it the oldest ends with PAWL_EXPIRED; 1 GiB. */
    uint64_t version_limit_bytes;
    /* Past this many bytes of component pages, cold ones are dropped and read back on demand. It is
     * soft: pages that are in use, or changed since the last checkpoint, stay. 0: no limit. */
    uint64_t page_budget_bytes;
    /* What a logged fence may move to close holes and gather neighbours, counting 64 bytes more for
     * each row; 128 KiB. */
    uint64_t move_budget_bytes;
    uint32_t closing_budget; /* the entities of closing realms that a fence destroys; 1,024 */
    double cell_size;        /* of the null realm's grid; 32 */

    /* Loads what a crash at this moment would leave, and never writes to the folder. It works
     * beside a running game, which it never holds up, and on read-only media. Its transactions are
     * read-only, and all see that one state until pawl_db_refresh. */
    bool read_only;

    void *user; /* for the callbacks */
    /* Called on the opening thread, at most every few megabytes. A failure ends the call with that
     * status, and loses nothing. */
    pawl_status (*on_progress)(void *user, const pawl_progress *progress);
    /* What an operator should hear of. Called on any thread, perhaps under a lock: it must be
     * quick, and must not call Pawl. */
    void (*on_log)(void *user, pawl_severity severity, const char *message);
    /* Give both or neither. Any thread may call them, until the database is closed. They serve all
     * memory but the log's I/O buffers and LMDB's own. `alignment` is a power of two up to 4,096.
     */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
} pawl_options;

/* C only, from two arrays: (pawl_options){PAWL_SCHEMA(components, archetypes)}. */
#define PAWL_SCHEMA(described, composed)                                                           \
    .components = (described), .component_count = PAWL_COUNT(described), .archetypes = (composed), \
    .archetype_count = PAWL_COUNT(composed)

/* What open found. Ticks are counted, so ticks_fenced = 3 means that ticks 0, 1 and 2 are whole. */
typedef struct pawl_recovery {
    pawl_tsn tsn;          /* the last commit that survived; 0 if the world is still to be filled */
    uint64_t ticks_fenced; /* in-place values are those of this many ticks */
    uint64_t ticks_begun;  /* more if commits of a later tick survived; the next tick's number */
    uint64_t entities;
    uint64_t replayed_bytes;   /* of log after the last checkpoint */
    uint64_t discarded_bytes;  /* of a torn or unsealed tail */
    uint64_t commands_applied; /* queued by systems whose commits survived, and not yet fenced */
    bool created;              /* the database is new */
    bool clean;                /* it is new, or was closed by pawl_db_close */
    uint32_t format;           /* the version of its files */
    uint32_t schema_version;
    bool migrated;
} pawl_recovery;

typedef struct pawl_db_stats {
    pawl_tsn tsn;           /* the last commit */
    pawl_tsn durable_tsn;   /* every commit up to here is on disk */
    uint64_t ticks;         /* completed in the world's life */
    uint64_t durable_ticks; /* of them, those whose fence is on disk */
    int64_t game_time_ns;
    uint64_t entities;

    int64_t durable_lag_ns; /* how long the oldest sealed bytes have waited for the disk, at most */

    /* Counted since open. */
    uint64_t commits;
    uint64_t conflicts;
    uint64_t log_bytes; /* written, headers and padding included */
    uint64_t log_syncs;
    uint64_t checkpoints;
    uint64_t expired_snapshots;
    uint64_t rows_moved;
    uint64_t pages_read; /* back from the store */
    uint64_t pages_dropped;

    uint64_t log_file_bytes;
    uint64_t store_file_bytes;
    uint64_t store_held_bytes; /* of them, its growth while another process holds a snapshot */
    uint64_t open_transactions;
    pawl_tsn oldest_snapshot; /* equals `tsn` when none is open */

    /* Memory in use, by kind. */
    uint64_t page_bytes;   /* component values */
    uint64_t entity_bytes; /* ids, the map from them, and the rows' bits */
    uint64_t index_bytes;
    uint64_t version_bytes; /* retained for open snapshots */
    uint64_t buffer_bytes;  /* of the log and of checkpoints */

    pawl_log_backend log_backend; /* the one that runs; PAWL_LOG_AUTO only when read-only */
    bool direct_io;
} pawl_db_stats;

/* Opens the world in the folder `path`, and recovers it if it was not closed. With a schema, a
 * missing or empty folder becomes a new world (its parent must exist), and a world with another
 * schema is migrated.
 * Fails with PAWL_LOCKED, PAWL_FOREIGN, PAWL_SCHEMA_MISMATCH, PAWL_CORRUPT or PAWL_NOT_FOUND, none
 * of which changes the stored data, or PAWL_INVALID or PAWL_LIMIT for a bad schema or option. */
PAWL_API pawl_status pawl_db_open(const char *path, const pawl_options *options, pawl_db **db);

/* For a read-only database with no transaction open: if more has become durable in its folder,
 * opens that again, closes `*db` and replaces it. The schema may then be another. That costs as
 * much as an open; finding nothing new costs a few reads. On failure `*db` stays as it is. */
PAWL_API pawl_status pawl_db_refresh(pawl_db **db);

/* Logs a fence, makes everything durable and frees `db`; no other thread may be calling it. With a
 * transaction open or a runtime attached it returns PAWL_MISUSE and `db` stays open. After any
 * other status `db` is gone. A null `db` is ignored. */
PAWL_API pawl_status pawl_db_close(pawl_db *db);

/* Ends a tick of `elapsed_ns` game time, for an application without a runtime: in-place writes go
 * to the log as one unit, and on to the disk in the background. */
PAWL_API pawl_status pawl_db_fence(pawl_db *db, int64_t elapsed_ns);

/* Seals every commit so far and waits until it is on disk. In-place writes need a fence. */
PAWL_API pawl_status pawl_db_flush(pawl_db *db);

/* Flushes, then waits until the store holds everything, so that the next open replays nothing.
 * Checkpoints also run by themselves. */
PAWL_API pawl_status pawl_db_checkpoint(pawl_db *db);

#define PAWL_FOREVER (-1)

/* Waits until a commit is durable, or the world's first `ticks` ticks are. PAWL_TIMEOUT after
 * `timeout_ms`; 0 only asks. Either way, what is sealed starts on its way to the disk. Neither call
 * seals: a system's commit waits for its tick's fence. */
PAWL_API pawl_status pawl_db_wait_tsn(pawl_db *db, pawl_tsn tsn, int32_t timeout_ms);
PAWL_API pawl_status pawl_db_wait_ticks(pawl_db *db, uint64_t ticks, int32_t timeout_ms);

/* A descriptor for poll(), readable whenever more has become durable or the log has failed. Read 8
 * bytes from it to reset it, then ask pawl_db_get_stats. The database owns and closes it. */
PAWL_API pawl_status pawl_db_durable_fd(pawl_db *db, int *fd);

PAWL_API pawl_status pawl_db_recovery(const pawl_db *db, pawl_recovery *recovery);

PAWL_API pawl_status pawl_db_get_stats(pawl_db *db, pawl_db_stats *stats);

/* Writes the statistics in Prometheus's text format, with a terminator. PAWL_LIMIT if they do not
 * fit, which they always do in PAWL_METRICS_BYTES. */
enum { PAWL_METRICS_BYTES = 16384 };
PAWL_API pawl_status pawl_db_metrics(pawl_db *db, char *text, size_t capacity);

/* A hash of every entity's id, archetype, enabled states and persistent fields. It does not depend
 * on where rows sit, on padding or on Transient values. Waits for running systems, so a system
 * cannot call it. */
PAWL_API pawl_status pawl_db_hash(pawl_db *db, uint64_t *hash);

#endif
