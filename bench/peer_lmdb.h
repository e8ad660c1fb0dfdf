/* LMDB as a baseline: tables with integer keys. Every function fails the run on an error. */
#ifndef PAWL_BENCH_PEER_LMDB_H
#define PAWL_BENCH_PEER_LMDB_H

#include "harness.h"

#include <lmdb.h>
#include <string.h>

/* Whether MDB_WRITEMAP is faster depends on the work and the machine, so a workload that writes
 * enters LMDB both ways. The setting is for lmdb_create's flags. */
/* clang-format off */
#define LMDB_CONTENDERS(open, step, close) \
    {"lmdb", NULL, open, step, close, 0}, {"lmdb", "MDB_WRITEMAP", open, step, close, MDB_WRITEMAP}
/* clang-format on */

typedef struct lmdb_table {
    MDB_env *environment;
    MDB_dbi handle;
} lmdb_table;

static inline void check_lmdb(int code) {
    if (code != MDB_SUCCESS) {
        fail("LMDB: %s", mdb_strerror(code));
    }
}

/* Creates an environment in the new folder `path`, for mdb_env_close. */
MDB_env *lmdb_create(const char *path, uint32_t flags);

/* A null `name` is the main table, which saves a page in each commit but must be the only one. */
lmdb_table lmdb_create_table(MDB_env *environment, const char *name);

/* Appends in batches. `keys` ascend; with null, the key of a row is its index. */
void lmdb_append(lmdb_table table, const uint64_t *keys, const void *rows, size_t row_size,
                 size_t count);

/* Does lmdb_append, and then syncs. */
void lmdb_load(lmdb_table table, const uint64_t *keys, const void *rows, size_t row_size,
               size_t count);

/* A cursor in a transaction of its own, which lmdb_commit ends. */
MDB_cursor *lmdb_begin(lmdb_table table, uint32_t flags);
void lmdb_commit(MDB_cursor *cursor);

/* Returns all rows of a table whose keys are the numbers below `count`. The caller frees them. */
void *lmdb_dump(lmdb_table table, size_t row_size, size_t count);

/* Moves the cursor to `key` and copies the row out, because LMDB does not align it. */
static inline void lmdb_read(MDB_cursor *cursor, uint64_t key, void *row, size_t row_size) {
    MDB_val value;
    check_lmdb(mdb_cursor_get(cursor, &(MDB_val){sizeof key, &key}, &value, MDB_SET));
    memcpy(row, value.mv_data, row_size);
}

/* Replaces the row under the cursor, without a second search. */
static inline void lmdb_replace(MDB_cursor *cursor, uint64_t key, void *row, size_t row_size) {
    check_lmdb(mdb_cursor_put(cursor, &(MDB_val){sizeof key, &key}, &(MDB_val){row_size, row},
                              MDB_CURRENT));
}

#endif
