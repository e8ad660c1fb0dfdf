/* Checking a world's files, and saving what is left of damaged ones. Both calls load the whole
 * world into memory on the calling thread, need no schema, and change nothing in `path`, which may
 * be read-only. They fail with PAWL_LOCKED while a game has it open, and keep games out meanwhile.
 */
#ifndef PAWL_REPAIR_H
#define PAWL_REPAIR_H

#include <pawl/base.h>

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
 * values, unique keys, cascading links and the indexes. PAWL_CORRUPT describes the first fault;
 * also PAWL_NOT_FOUND or PAWL_FOREIGN, as for an open. `report` may be null, and is zero on
 * failure. */
PAWL_API pawl_status pawl_check_sized(const char *path, pawl_check_report *report, size_t size);
static inline pawl_status pawl_check(const char *path, pawl_check_report *report) {
    return pawl_check_sized(path, report, sizeof(pawl_check_report));
}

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

/* Writes the commits before the first damage to `destination`, as a new database. That folder must
 * be missing, empty or an interrupted salvage, which no open accepts; its parent must exist.
 * PAWL_CORRUPT, with nothing written, if no consistent prefix is left.
 *
 * Ids and TSNs that the lost commits handed out will be issued again: drop those that are kept
 * outside the world. `report` may be null, and is zero on failure. */
PAWL_API pawl_status pawl_salvage_sized(const char *path, const char *destination,
                                        pawl_salvage_report *report, size_t size);
static inline pawl_status pawl_salvage(const char *path, const char *destination,
                                       pawl_salvage_report *report) {
    return pawl_salvage_sized(path, destination, report, sizeof(pawl_salvage_report));
}

#endif
