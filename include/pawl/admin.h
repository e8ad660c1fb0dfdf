/* Checking a world's files, copying them, and saving what is left of damaged ones.
 *
 * These calls take a folder, not an open database. They run on the calling thread, which may be
 * any, and change nothing in `path`, which may be read-only. Except for pawl_migration_plan, they
 * need no schema: `options` may be null, and they use its callbacks and ignore what concerns the
 * schema or the log. A `report` may be null too, and is zeroed on failure. */
#ifndef PAWL_ADMIN_H
#define PAWL_ADMIN_H

#include <pawl/db.h>

/* Members that pawl_recovery also has mean the same here: they are what an open would find. */
typedef struct pawl_check_report {
    pawl_tsn tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t entities;        /* before the queued commands apply */
    uint64_t queued_commands; /* spawns and destroys that still wait for a fence */
    uint64_t replayed_bytes;
    uint64_t discarded_bytes; /* a torn end of the log is normal after a crash, and not damage */

    uint64_t store_pages; /* LMDB's, free ones included */
    uint64_t store_free_pages;
    uint64_t store_pieces; /* LMDB's entries: the store keeps its data in page-sized pieces */
    uint64_t values;       /* the enabled components that were checked */
    uint64_t index_entries;
    bool clean;
} pawl_check_report;

/* Checks all that an open does (LMDB's pages, every checksum, the log, the ids), and then field
 * values, unique keys, cascading links and the indexes. It works beside a running game.
 * PAWL_CORRUPT describes the first fault; PAWL_NOT_FOUND and PAWL_FOREIGN are as for an open. */
PAWL_API pawl_status pawl_check(const char *path, const pawl_options *options,
                                pawl_check_report *report);

typedef struct pawl_backup_report {
    pawl_tsn tsn; /* the last commit in the copy */
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t store_bytes; /* of the copy */
} pawl_backup_report;

/* Writes what a crash at this moment would leave to the folder `destination`, as a new, compact
 * database. It works beside a running game, in the game's process or another, and needs little
 * memory.
 *
 * `destination` must be missing, empty, or an interrupted copy, and its parent must exist. No open
 * accepts an interrupted copy. The copy is private to its owner, and is read back before the call
 * succeeds: one that does not read as it was written is removed, with PAWL_IO. */
PAWL_API pawl_status pawl_backup(const char *path, const char *destination,
                                 const pawl_options *options, pawl_backup_report *report);

typedef struct pawl_salvage_report {
    /* What was kept. */
    pawl_tsn tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t entities; /* before queued commands apply */

    /* What was lost: the commits after `tsn`, up to `vouched_tsn`, which is the highest that the
     * intact log after the damage proves to have existed. Damage may have hidden more, so this and
     * `dropped_bytes` are lower bounds. */
    pawl_tsn vouched_tsn;
    uint64_t dropped_bytes; /* of log */
    bool log_lost;          /* none of the log was usable: the copy is the last checkpoint */
    /* What is wrong with the log; empty if nothing is, or if only its end is torn. */
    char damage[512];
} pawl_salvage_report;

/* Writes the commits before the first damage to `destination`, whose rules are those of
 * pawl_backup. PAWL_CORRUPT, with nothing written, if no consistent prefix is left. PAWL_LOCKED
 * while a game has the world open; no game can open it during the call.
 *
 * New ids of entities and clients continue far ahead of those that the lost commits handed out.
 * Their TSNs will be issued again, so drop any that are kept outside the world. */
PAWL_API pawl_status pawl_salvage(const char *path, const char *destination,
                                  const pawl_options *options, pawl_salvage_report *report);

/* A dry run of a migration, for which `options` must hold the schema and its changes. It calls
 * `visit`, which may be null, for each step that an open would take. It converts and checks the
 * data, and writes nothing, so it works beside a running game. Returns what the migration would:
 * PAWL_OK, or PAWL_SCHEMA_MISMATCH for a refusal. */
PAWL_API pawl_status pawl_migration_plan(const char *path, const pawl_options *options,
                                         pawl_migration_visitor *visit, void *user);

#endif
