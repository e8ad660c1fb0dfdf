#include "recovery/store/store.h"

#include "os/base/error.h"
#include "os/thread.h"

#include <lmdb.h>

enum { FIRST_MAP_BYTES = 64 << 20, MAP_GROWTH = 4 };

struct store {
    const os_table *os;
    MDB_env *environment;
    MDB_dbi table;
    os_file file; /* LMDB's own descriptor */
    uint64_t identity;
    store_head head;
    bool has_readers;      /* other processes may read it */
    MDB_txn *held[2];      /* for them: the older snapshot, and one to move up to */
    uint64_t unheld_bytes; /* the file's size when none was */
    _Atomic uint64_t file_bytes;
    _Atomic uint64_t held_bytes;
    os_mutex mapping;  /* keeps the map in place under store_read */
    int lost_map_code; /* see grow_map */
    file_path path;
};

static pawl_status lmdb_status(const store *in, int code, const char *doing) {
    if (code == 0) {
        return PAWL_OK;
    }
    if (code > 0) {
        return FAIL_OS(code, "%s: cannot %s", in->path.text, doing);
    }
    /* MDB_PANIC follows a failed write of a meta page. */
    const bool is_whole = code == MDB_MAP_FULL || code == MDB_READERS_FULL ||
                          code == MDB_TXN_FULL || code == MDB_PANIC;
    return FAIL(is_whole ? PAWL_IO : PAWL_CORRUPT, "%s: cannot %s: %s", in->path.text, doing,
                mdb_strerror(code));
}

static pawl_status read_mapped(store *in, piece *read) {
    MDB_txn *txn = NULL;
    PAWL_TRY(lmdb_status(in, in->lost_map_code, "read until the database is reopened"));
    PAWL_TRY(lmdb_status(in, mdb_txn_begin(in->environment, NULL, MDB_RDONLY, &txn), "read"));
    stored_key encoded = piece_encode_key(read->key);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    const int code = mdb_get(txn, in->table, &key, &value);
    pawl_status status = PAWL_OK;
    if (code == 0) {
        status = piece_unwrap(in->path.text, in->identity, read->key, value.mv_data, value.mv_size,
                              read->bytes);
    } else if (code == MDB_NOTFOUND) {
        memset(read->bytes, 0, PIECE_BYTES);
    } else {
        status = lmdb_status(in, code, "read");
    }
    mdb_txn_abort(txn);
    return status;
}

pawl_status store_read(store *in, piece *read) {
    mutex_lock(&in->mapping);
    const pawl_status status = read_mapped(in, read);
    mutex_unlock(&in->mapping);
    return status;
}

static void let_go_of_oldest(store *in) {
    if (in->held[0] != NULL) {
        mdb_txn_abort(in->held[0]);
    }
    in->held[0] = in->held[1];
    in->held[1] = NULL;
}

static void let_go_of_all(store *in) {
    while (in->held[0] != NULL) {
        let_go_of_oldest(in);
    }
}

/* Two snapshots, so that readers who overlap without end do not keep the first one for ever. */
static int hold_for_readers(store *in) {
    MDB_envinfo info;
    mdb_env_info(in->environment, &info);
    while (in->held[0] != NULL &&
           !in->os->has_locked_byte(in->os, in->file, mdb_txn_id(in->held[0]),
                                    in->held[1] != NULL ? mdb_txn_id(in->held[1])
                                                        : info.me_last_txnid)) {
        let_go_of_oldest(in);
    }
    in->unheld_bytes = in->held[0] == NULL ? atomic_load(&in->file_bytes) : in->unheld_bytes;
    MDB_txn **next = &in->held[in->held[0] != NULL];
    return *next != NULL ? 0 : mdb_txn_begin(in->environment, NULL, MDB_RDONLY, next);
}

static void measure(store *in) {
    MDB_envinfo info;
    MDB_stat sizes;
    mdb_env_info(in->environment, &info);
    mdb_env_stat(in->environment, &sizes);
    const uint64_t bytes = (info.me_last_pgno + 1) * (uint64_t)sizes.ms_psize;
    atomic_store(&in->file_bytes, bytes);
    atomic_store(&in->held_bytes, in->held[1] != NULL ? bytes - in->unheld_bytes : 0);
}

static int put(const store *in, MDB_txn *txn, piece_key at, const void *bytes, size_t size,
               uint64_t *digest) {
    size = piece_trim(bytes, size);
    stored_key encoded = piece_encode_key(at);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    const uint64_t sum = size > 0 ? piece_checksum(in->identity, at, bytes, size) : 0;
    uint64_t old_sum = 0;
    int code = mdb_get(txn, in->table, &key, &value);
    if (code == 0) {
        memcpy(&old_sum, value.mv_data, min_u64(value.mv_size, sizeof old_sum));
    } else if (code != MDB_NOTFOUND) {
        return code;
    }
    *digest += sum - old_sum;
    if (sum == old_sum) {
        return 0;
    }
    if (size == 0) {
        return mdb_del(txn, in->table, &key, NULL);
    }
    value.mv_size = CHECKSUM_BYTES + size;
    code = mdb_put(txn, in->table, &key, &value, MDB_RESERVE);
    if (code == 0) {
        memcpy(value.mv_data, &sum, sizeof sum);
        memcpy((uint8_t *)value.mv_data + CHECKSUM_BYTES, bytes, size);
    }
    return code;
}

typedef struct lmdb_commit {
    MDB_txn *txn; /* null once LMDB has freed it */
} lmdb_commit;

static int commit(void *transaction) {
    lmdb_commit *pending = transaction;
    MDB_txn *txn = pending->txn;
    pending->txn = NULL;
    return mdb_txn_commit(txn);
}

static int try_write(store *in, piece *const *pieces, size_t count, store_head *head) {
    lmdb_commit pending = {NULL};
    int code = in->has_readers ? hold_for_readers(in) : 0;
    code = code != 0 ? code : mdb_txn_begin(in->environment, NULL, 0, &pending.txn);
    head->digest = in->head.digest;
    for (size_t i = 0; code == 0 && i < count; i++) {
        code = put(in, pending.txn, pieces[i]->key, pieces[i]->bytes, PIECE_BYTES, &head->digest);
    }
    uint64_t unused = 0;
    code = code != 0
               ? code
               : put(in, pending.txn, (piece_key){STREAM_HEAD, 0}, head, sizeof *head, &unused);
    code = code != 0 ? code : in->os->commit_store(in->os, commit, &pending);
    if (pending.txn != NULL) {
        mdb_txn_abort(pending.txn);
    }
    return code;
}

/* LMDB moves its map only with no snapshot open, so a reader may have to start again. It gives up
 * the old map first: after a failure, any call but the close would read unmapped memory. */
static int grow_map(store *in) {
    MDB_envinfo info;
    mdb_env_info(in->environment, &info);
    let_go_of_all(in);
    mutex_lock(&in->mapping);
    const int code = mdb_env_set_mapsize(in->environment, MAP_GROWTH * info.me_mapsize);
    in->lost_map_code = code;
    mutex_unlock(&in->mapping);
    return code;
}

pawl_status store_write(store *in, piece *const *pieces, size_t count, store_head head) {
    int code = in->lost_map_code;
    PAWL_TRY(lmdb_status(in, code, "write"));
    while ((code = try_write(in, pieces, count, &head)) == MDB_MAP_FULL) {
        PAWL_TRY(lmdb_status(in, grow_map(in), "grow"));
    }
    PAWL_TRY(lmdb_status(in, code, "write"));
    in->head = head;
    measure(in);
    return PAWL_OK;
}

/* LMDB would leave its lock file sparse and write it through a map: SIGBUS on a full disk. */
static pawl_status reserve_lock_file(const os_table *os, const char *folder_name) {
    enum { LOCK_FILE_BYTES = 8192 }; /* for LMDB's default of 126 readers */
    const file_path path = folder_path(folder_name, STORE_LOCK_FILE);
    os_file file = OS_NO_FILE;
    uint64_t size = 0;
    int code = os->open(os, path.text, OS_OPEN_CREATE, &file);
    if (code == 0) {
        code = os->size(os, file, &size);
        code = code != 0 || size >= LOCK_FILE_BYTES ? code : os->resize(os, file, LOCK_FILE_BYTES);
        os->close(os, file);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot create", path.text);
}

/* Given a map size, LMDB ignores the one in the file, and only raises it to hold the last page. */
static pawl_status open_environment(store *in, const char *path, unsigned flags) {
    MDB_txn *txn = NULL;
    int code = mdb_env_create(&in->environment);
    code = code != 0 ? code : mdb_env_set_mapsize(in->environment, FIRST_MAP_BYTES);
    code = code != 0 ? code : mdb_env_open(in->environment, path, flags | MDB_NOTLS, 0666);
    code = code != 0 ? code : mdb_env_get_fd(in->environment, &in->file.handle);
    code = code != 0 ? code : mdb_txn_begin(in->environment, NULL, MDB_RDONLY, &txn);
    if (code == 0) {
        in->os->close_on_exec(in->os, in->file); /* LMDB sees to its other descriptors */
        code = mdb_dbi_open(txn, NULL, 0, &in->table);
        mdb_txn_abort(txn);
        measure(in);
    }
    if (code == 0 && atomic_load(&in->file_bytes) > FIRST_MAP_BYTES / 2) {
        code = grow_map(in);
    }
    return lmdb_status(in, code, "open");
}

static pawl_status allocate_store(const os_table *os, file_path path, const store_head *head,
                                  store **allocated) {
    store *in = *allocated = memory_zeroed(os, sizeof *in);
    if (in == NULL) {
        return FAIL_MEMORY();
    }
    in->os = os;
    in->path = path;
    in->head = *head;
    in->identity = head->identity;
    mutex_init(&in->mapping);
    return PAWL_OK;
}

pawl_status store_open(const os_table *os, const char *folder_name, const store_head *head,
                       store **opened) {
    PAWL_TRY(allocate_store(os, folder_path(folder_name, STORE_FILE), head, opened));
    (*opened)->has_readers = true;
    PAWL_TRY(reserve_lock_file(os, folder_name));
    return open_environment(*opened, folder_name, 0);
}

pawl_status store_create(const os_table *os, const char *folder_name, const char *name,
                         store_head head, const byte_buffer *schema_bytes, store **created) {
    head.digest = 0;
    head.schema_bytes = schema_bytes->size;
    PAWL_TRY(allocate_store(os, folder_path(folder_name, name), &head, created));
    store *in = *created;
    PAWL_TRY(open_environment(in, in->path.text, MDB_NOSUBDIR | MDB_NOLOCK));
    piece written = {.key = {STREAM_SCHEMA, 0}};
    piece *const pieces[] = {&written};
    for (size_t at = 0; at < schema_bytes->size; at += PIECE_BYTES, written.key.number++) {
        memset(written.bytes, 0, PIECE_BYTES);
        memcpy(written.bytes, schema_bytes->data + at,
               min_u64(PIECE_BYTES, schema_bytes->size - at));
        PAWL_TRY(store_write(in, pieces, 1, head));
    }
    return PAWL_OK;
}

void store_close(store *closed) {
    if (closed != NULL) {
        let_go_of_all(closed);
        if (closed->environment != NULL) {
            mdb_env_close(closed->environment);
        }
        mutex_destroy(&closed->mapping);
        memory_release(closed->os, closed);
    }
}

const store_head *store_get_head(const store *in) {
    return &in->head;
}

store_stats store_get_stats(store *in) {
    return (store_stats){atomic_load(&in->file_bytes), atomic_load(&in->held_bytes)};
}
