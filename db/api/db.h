/* An open database: the parts of the folders below, joined. Only the public calls of db/api and
 * recovery/ see it whole. Everything else is passed the part that it needs. */
#ifndef PAWL_DB_API_DB_H
#define PAWL_DB_API_DB_H

#include "db/schema/reflection.h"
#include "db/tick/fence.h"

/* What has gone wrong in ticks since the database was opened. */
typedef struct runtime_failures {
    uint64_t systems;
    uint64_t timers;
    uint64_t requests_failed;
    uint64_t requests_unhandled;
    uint64_t commands_refused;
    uint64_t events_overflowed;
    uint64_t events_set_aside;
} runtime_failures;

struct pawl_db {
    db_world world; /* first, so that db_of leads back here */
    db_committer committer;
    db_ticker ticker;
    db_reflection reflection;
    runtime_failures failures; /* under the commit lock */

    /* These belong to recovery/, and are fixed once it is open. */
    struct db_files *files;
    void (*measure_files)(const struct db_files *files, pawl_db_stats *stats);
    pawl_recovery recovery;
};

static inline pawl_db *db_of(db_world *world) {
    return (pawl_db *)world;
}

/* Creates an empty world without a log. It takes over the schema, and leaves `adopted` empty. */
pawl_status db_create(const os_table *os, db_schema *adopted, const pawl_options *options,
                      pawl_db **db);

/* Frees a database. Its log must be closed, and no transaction may be open. */
void db_destroy(pawl_db *db);

pawl_status db_apply_cut_commands(pawl_txn *txn);

/* Call it before a transaction commits. In a cut tick that no runtime has resumed, the first write
 * applies the queued commands, so that it cannot undercut them. */
static inline pawl_status db_admit_write(pawl_txn *txn) {
    return UNLIKELY(atomic_load_explicit(&db_of(txn->world)->ticker.has_cut_commands,
                                         memory_order_acquire))
               ? db_apply_cut_commands(txn)
               : PAWL_OK;
}

#endif
