/* The part of a database that transactions see: the data, its versions, and who may touch what. The
 * folders above add the state of commits and of ticks; db/api/db.h joins all of it. */
#ifndef PAWL_DB_TXN_WORLD_H
#define PAWL_DB_TXN_WORLD_H

#include "db/access/queue.h"
#include "db/mvcc/mvcc.h"
#include "db/space/realms.h"
#include "db/storage/storage.h"
#include "wal/wal.h"

typedef struct db_world {
    /* These are fixed once it is open. */
    const os_table *os;
    db_schema schema;
    uint64_t serial; /* no other world of this process has had it */
    bool read_only;
    uint64_t transaction_limit_bytes;
    wal *log;               /* recovery/ opens and closes it */
    realm_registry *realms; /* null in a world without positions and realms */

    /* The thread that steps the runtime, and how long it and the running systems have waited for
     * the disk. */
    _Atomic uintptr_t stepper;
    _Atomic int64_t tick_disk_wait_ns;

    db_storage storage;
    db_mvcc mvcc;

    /* The commit lock. It guards every change to tables, versions, indexes and realms, and the two
     * members below. Nothing waits for the log with it held. */
    _Alignas(CACHE_LINE_BYTES) os_mutex lock;
    /* Under a runtime, slots and realm numbers become free only at a fence. Any earlier moment
     * would depend on which systems overlapped. */
    bool has_runtime;
    access_queue access;
} db_world;

/* Opens an empty world in zeroed memory. It takes over the schema, and leaves `adopted` empty. On
 * failure, too, the caller closes it. */
pawl_status db_world_open(db_world *world, const os_table *os, db_schema *adopted,
                          const pawl_options *options);

/* Every version must have been folded, and every transaction freed. */
void db_world_close(db_world *world);

/* These two wait for the disk, and count the time if a tick is waiting. The caller does not hold
 * the commit lock. */

/* Does what wal_wait does. */
pawl_status world_wait_until_durable(db_world *world, wal_point point, int64_t deadline_ns);

/* Waits while the log is too far behind and, if `for_pages`, while too many pages wait for a
 * checkpoint. */
void world_wait_for_room(db_world *world, bool for_pages);

static inline pawl_status db_world_check_writable(const db_world *world) {
    return world->read_only ? FAIL(PAWL_MISUSE, "the database was opened read-only") : PAWL_OK;
}

#endif
