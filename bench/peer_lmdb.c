#include "peer_lmdb.h"

#include "world.h"

#include <sys/stat.h>

#define MAP_BYTES (256 * MEBIBYTE)

enum { MAX_TABLES = 2 };

MDB_env *lmdb_create(const char *path, uint32_t flags) {
    check_system(mkdir(path, 0777) == 0, "make LMDB's folder");
    MDB_env *environment = NULL;
    check_lmdb(mdb_env_create(&environment));
    check_lmdb(mdb_env_set_mapsize(environment, MAP_BYTES));
    check_lmdb(mdb_env_set_maxdbs(environment, MAX_TABLES));
    check_lmdb(mdb_env_open(environment, path, flags, 0666));
    return environment;
}

lmdb_table lmdb_create_table(MDB_env *environment, const char *name) {
    lmdb_table table = {.environment = environment};
    MDB_txn *txn = NULL;
    check_lmdb(mdb_txn_begin(environment, NULL, 0, &txn));
    check_lmdb(mdb_dbi_open(txn, name, MDB_CREATE | MDB_INTEGERKEY, &table.handle));
    check_lmdb(mdb_txn_commit(txn));
    return table;
}

void lmdb_append(lmdb_table table, const uint64_t *keys, const void *rows, size_t row_size,
                 size_t count) {
    for (size_t first = 0; first < count; first += LOAD_BATCH) {
        MDB_cursor *cursor = lmdb_begin(table, 0);
        for (size_t i = first; i < first + LOAD_BATCH && i < count; i++) {
            uint64_t key = keys != NULL ? keys[i] : i;
            MDB_val row = {row_size, (uint8_t *)rows + i * row_size};
            check_lmdb(mdb_cursor_put(cursor, &(MDB_val){sizeof key, &key}, &row, MDB_APPEND));
        }
        lmdb_commit(cursor);
    }
}

void lmdb_load(lmdb_table table, const uint64_t *keys, const void *rows, size_t row_size,
               size_t count) {
    lmdb_append(table, keys, rows, row_size, count);
    check_lmdb(mdb_env_sync(table.environment, true));
}

MDB_cursor *lmdb_begin(lmdb_table table, uint32_t flags) {
    MDB_txn *txn = NULL;
    MDB_cursor *cursor = NULL;
    check_lmdb(mdb_txn_begin(table.environment, NULL, flags, &txn));
    check_lmdb(mdb_cursor_open(txn, table.handle, &cursor));
    return cursor;
}

void lmdb_commit(MDB_cursor *cursor) {
    MDB_txn *txn = mdb_cursor_txn(cursor);
    mdb_cursor_close(cursor);
    check_lmdb(mdb_txn_commit(txn));
}

void *lmdb_dump(lmdb_table table, size_t row_size, size_t count) {
    uint8_t *rows = allocate(count, row_size);
    MDB_cursor *cursor = lmdb_begin(table, MDB_RDONLY);
    MDB_stat stats;
    check_lmdb(mdb_stat(mdb_cursor_txn(cursor), table.handle, &stats));
    verify_equal("LMDB's count of rows", (int64_t)stats.ms_entries, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        lmdb_read(cursor, i, rows + i * row_size, row_size);
    }
    lmdb_commit(cursor);
    return rows;
}
