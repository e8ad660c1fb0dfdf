/* Checking a world's files, copying them, and saving what is left of damaged ones. These calls run
 * on the calling thread, need no schema, and change nothing in `path`, which may be read-only.
 * `options` may be null; they take its callbacks, and ignore what concerns the
 * schema or the log. A `report` may be null too, and is zero on failure. */
#ifndef PAWL_ADMIN_H
#define PAWL_ADMIN_H

#include <pawl/db.h>

/* The members that pawl_recovery has too mean the same: they are what an open would find. */
typedef struct pawl_check_report {
    pawl_tsn tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t entities; /* before queued commands apply */
    uint64_t queued_commands;
    uint64_t replayed_bytes;
    uint64_t discarded_bytes; /* a torn tail is no damage */

    uint64_t store_pages; /* LMDB's, free ones included */
    uint64_t store_free_pages;
    uint64_t store_pieces;
    uint64_t values; /* of enabled components */
    uint64_t index_entries;
    bool clean;
} pawl_check_report;

/* Checks all that an open does (LMDB's pages, every checksum, the log, the ids), and then field
 * values, unique keys, cascading links and the indexes, also beside a running game. PAWL_CORRUPT
 * describes the first fault; also PAWL_NOT_FOUND or PAWL_FOREIGN, as for an open. */
PAWL_API pawl_status pawl_check(const char *path, const pawl_options *options,
                                pawl_check_report *report);

typedef struct pawl_backup_report {
    pawl_tsn tsn; /* the last commit in the copy */
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t store_bytes; /* of the copy */
} pawl_backup_report;

/* Writes what a crash at this moment would leave to `destination`, as a new, compact database. It
 * works beside a running game, in its process or another, and needs little memory. That folder must
 * be missing, empty or an interrupted copy, which no open accepts; its parent must exist. */
PAWL_API pawl_status pawl_backup(const char *path, const char *destination,
                                 const pawl_options *options, pawl_backup_report *report);

typedef struct pawl_salvage_report {
    /* What was kept. */
    pawl_tsn tsn;
    uint64_t ticks_fenced;
    uint64_t ticks_begun;
    uint64_t entities; /* before queued commands apply */

    /* What was lost: the commits after `tsn`, up to the highest that later frames vouch for. Damage
     * may have hidden more, so these two are the least that it can be. */
    pawl_tsn vouched_tsn;
    uint64_t dropped_bytes; /* of log */
    bool log_lost;          /* none of it could be used: the world is the last checkpoint */
    char damage[512];       /* what is wrong with the log; empty if nothing, or only a torn tail */
} pawl_salvage_report;

/* Writes the commits before the first damage to `destination`, which is as for a backup.
 * PAWL_CORRUPT, with nothing written, if no consistent prefix is left. PAWL_LOCKED while a game has
 * the world open; it keeps games out meanwhile.
 *
 * Ids and TSNs that the lost commits handed out will be issued again: drop those that are kept
 * outside the world. */
PAWL_API pawl_status pawl_salvage(const char *path, const char *destination,
                                  const pawl_options *options, pawl_salvage_report *report);

/* A dry run of a migration, for which `options` must hold the schema and its changes. It visits the
 * steps that an open would take, if there are any, converts the data and checks it, and writes
 * nothing. It works beside a running game. Returns what the migration would: PAWL_OK, or
 * PAWL_SCHEMA_MISMATCH for a refusal. `visit` may be null. */
PAWL_API pawl_status pawl_migration_plan(const char *path, const pawl_options *options,
                                         pawl_migration_visitor *visit, void *user);

#endif
