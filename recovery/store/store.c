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
    MDB_txn *held[2];      /* for those readers: the older snapshot, and a newer one or null */
    uint64_t unheld_bytes; /* the file's size when no snapshot was last held */
    _Atomic uint64_t file_bytes;
    _Atomic uint64_t held_bytes;
    os_mutex mapping;  /* keeps grow_map from moving the map during store_read */
    int lost_map_code; /* see grow_map */
    file_path path;
};

static pawl_status lmdb_status(const store *target, int code, const char *doing) {
    if (code == 0) {
        return PAWL_OK;
    }
    if (code > 0) {
        return FAIL_OS(code, "%s: cannot %s", target->path.text, doing);
    }
    /* MDB_PANIC follows a failed write of a meta page. */
    const bool is_whole = code == MDB_MAP_FULL || code == MDB_READERS_FULL ||
                          code == MDB_TXN_FULL || code == MDB_PANIC;
    return FAIL(is_whole ? PAWL_IO : PAWL_CORRUPT, "%s: cannot %s: %s", target->path.text, doing,
                mdb_strerror(code));
}

static pawl_status read_mapped(store *target, piece *read) {
    ASSERT_LOCKED(&target->mapping);
    MDB_txn *txn = NULL;
    PAWL_TRY(lmdb_status(target, target->lost_map_code, "read until the database is reopened"));
    PAWL_TRY(
        lmdb_status(target, mdb_txn_begin(target->environment, NULL, MDB_RDONLY, &txn), "read"));
    stored_key encoded = piece_encode_key(read->key);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    const int code = mdb_get(txn, target->table, &key, &value);
    pawl_status status = PAWL_OK;
    if (code == 0) {
        status = piece_unwrap(target->path.text, target->identity, read->key, value.mv_data,
                              value.mv_size, read->bytes);
    } else if (code == MDB_NOTFOUND) {
        memset(read->bytes, 0, PIECE_BYTES);
    } else {
        status = lmdb_status(target, code, "read");
    }
    mdb_txn_abort(txn);
    return status;
}

pawl_status store_read(store *target, piece *read) {
    mutex_lock(&target->mapping);
    const pawl_status status = read_mapped(target, read);
    mutex_unlock(&target->mapping);
    return status;
}

static void release_oldest_snapshot(store *target) {
    if (target->held[0] != NULL) {
        mdb_txn_abort(target->held[0]);
    }
    target->held[0] = target->held[1];
    target->held[1] = NULL;
}

static void release_snapshots(store *target) {
    while (target->held[0] != NULL) {
        release_oldest_snapshot(target);
    }
}

/* Before a commit, releases the snapshots that no byte lock needs, and takes one of the last
 * commit unless two are held. With two, readers that overlap without end do not keep the oldest
 * for ever. Returns LMDB's code. */
static int hold_for_readers(store *target) {
    ASSERT(target->held[0] != NULL || target->held[1] == NULL);
    MDB_envinfo info;
    mdb_env_info(target->environment, &info);
    while (target->held[0] != NULL &&
           !target->os->has_locked_byte(target->os, target->file, mdb_txn_id(target->held[0]),
                                        target->held[1] != NULL ? mdb_txn_id(target->held[1])
                                                                : info.me_last_txnid)) {
        release_oldest_snapshot(target);
    }
    target->unheld_bytes =
        target->held[0] == NULL ? atomic_load(&target->file_bytes) : target->unheld_bytes;
    MDB_txn **next = &target->held[target->held[0] != NULL];
    return *next != NULL ? 0 : mdb_txn_begin(target->environment, NULL, MDB_RDONLY, next);
}

static void measure(store *target) {
    MDB_envinfo info;
    MDB_stat sizes;
    mdb_env_info(target->environment, &info);
    mdb_env_stat(target->environment, &sizes);
    const uint64_t bytes = (info.me_last_pgno + 1) * (uint64_t)sizes.ms_psize;
    atomic_store(&target->file_bytes, bytes);
    atomic_store(&target->held_bytes, target->held[1] != NULL ? bytes - target->unheld_bytes : 0);
}

/* Stores one piece, or deletes it if it is all zeroes, and updates `*digest`. Returns LMDB's
 * code. */
static int put(const store *target, MDB_txn *txn, piece_key address, const void *bytes, size_t size,
               uint64_t *digest) {
    size = piece_trim(bytes, size);
    stored_key encoded = piece_encode_key(address);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    const uint64_t sum = size > 0 ? piece_checksum(target->identity, address, bytes, size) : 0;
    uint64_t old_sum = 0;
    int code = mdb_get(txn, target->table, &key, &value);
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
        return mdb_del(txn, target->table, &key, NULL);
    }
    value.mv_size = CHECKSUM_BYTES + size;
    code = mdb_put(txn, target->table, &key, &value, MDB_RESERVE);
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

static int try_write(store *target, piece *const *pieces, size_t count, store_head *head) {
    lmdb_commit pending = {NULL};
    int code = target->has_readers ? hold_for_readers(target) : 0;
    if (code == 0) {
        code = mdb_txn_begin(target->environment, NULL, 0, &pending.txn);
    }
    head->digest = target->head.digest;
    for (size_t i = 0; code == 0 && i < count; i++) {
        code =
            put(target, pending.txn, pieces[i]->key, pieces[i]->bytes, PIECE_BYTES, &head->digest);
    }
    uint64_t unused = 0;
    if (code == 0) {
        code = put(target, pending.txn, (piece_key){STREAM_HEAD, 0}, head, sizeof *head, &unused);
    }
    if (code == 0) {
        code = target->os->commit_store(target->os, commit, &pending);
    }
    if (pending.txn != NULL) {
        mdb_txn_abort(pending.txn);
    }
    return code;
}

/* Enlarges LMDB's map. That needs every snapshot closed, so a reader may have to start again.
 * LMDB gives up the old map first, so after a failure any call but the close would read unmapped
 * memory; `lost_map_code` prevents those calls. */
static int grow_map(store *target) {
    MDB_envinfo info;
    mdb_env_info(target->environment, &info);
    release_snapshots(target);
    mutex_lock(&target->mapping);
    const int code = mdb_env_set_mapsize(target->environment, MAP_GROWTH * info.me_mapsize);
    target->lost_map_code = code;
    mutex_unlock(&target->mapping);
    return code;
}

pawl_status store_write(store *target, piece *const *pieces, size_t count, store_head head) {
    ASSERT(head.identity == target->identity);
    int code = target->lost_map_code;
    PAWL_TRY(lmdb_status(target, code, "write"));
    while ((code = try_write(target, pieces, count, &head)) == MDB_MAP_FULL) {
        PAWL_TRY(lmdb_status(target, grow_map(target), "grow"));
    }
    PAWL_TRY(lmdb_status(target, code, "write"));
    target->head = head;
    measure(target);
    return PAWL_OK;
}

/* Allocates the lock file. LMDB would leave it sparse and write it through a map, which raises
 * SIGBUS on a full disk. */
static pawl_status reserve_lock_file(const os_table *os, const char *folder_name) {
    enum { LOCK_FILE_BYTES = 8192 }; /* for LMDB's default of 126 readers */
    const file_path path = folder_path(folder_name, STORE_LOCK_FILE);
    os_file file = OS_NO_FILE;
    uint64_t size = 0;
    int code = os->open(os, path.text, OS_OPEN_CREATE, &file);
    if (code == 0) {
        code = os->size(os, file, &size);
        if (code == 0 && size < LOCK_FILE_BYTES) {
            code = os->resize(os, file, LOCK_FILE_BYTES);
        }
        os->close(os, file);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot create", path.text);
}

/* Given a map size, LMDB ignores the one in the file, and only raises it to hold the last page. */
static pawl_status open_environment(store *target, const char *path, unsigned flags) {
    MDB_txn *txn = NULL;
    PAWL_TRY(lmdb_status(target, mdb_env_create(&target->environment), "open"));
    MDB_env *environment = target->environment;
    PAWL_TRY(lmdb_status(target, mdb_env_set_mapsize(environment, FIRST_MAP_BYTES), "open"));
    PAWL_TRY(lmdb_status(target, mdb_env_open(environment, path, flags | MDB_NOTLS, 0666), "open"));
    PAWL_TRY(lmdb_status(target, mdb_env_get_fd(environment, &target->file.handle), "open"));
    PAWL_TRY(lmdb_status(target, mdb_txn_begin(environment, NULL, MDB_RDONLY, &txn), "open"));
    target->os->close_on_exec(target->os, target->file); /* LMDB does so for its other files */
    int code = mdb_dbi_open(txn, NULL, 0, &target->table);
    mdb_txn_abort(txn);
    measure(target);
    if (code == 0 && atomic_load(&target->file_bytes) > FIRST_MAP_BYTES / 2) {
        code = grow_map(target);
    }
    return lmdb_status(target, code, "open");
}

static pawl_status allocate_store(const os_table *os, file_path path, const store_head *head,
                                  store **allocated) {
    store *target = *allocated = memory_zeroed(os, sizeof *target);
    if (target == NULL) {
        return FAIL_MEMORY();
    }
    target->os = os;
    target->path = path;
    target->head = *head;
    target->identity = head->identity;
    mutex_init(&target->mapping);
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
    store *target = *created;
    PAWL_TRY(open_environment(target, target->path.text, MDB_NOSUBDIR | MDB_NOLOCK));
    piece written = {.key = {STREAM_SCHEMA, 0}};
    piece *const pieces[] = {&written};
    for (size_t offset = 0; offset < schema_bytes->size;
         offset += PIECE_BYTES, written.key.number++) {
        memset(written.bytes, 0, PIECE_BYTES);
        memcpy(written.bytes, schema_bytes->data + offset,
               min_u64(PIECE_BYTES, schema_bytes->size - offset));
        PAWL_TRY(store_write(target, pieces, 1, head));
    }
    return PAWL_OK;
}

void store_close(store *closed) {
    if (closed != NULL) {
        release_snapshots(closed);
        if (closed->environment != NULL) {
            mdb_env_close(closed->environment);
        }
        mutex_destroy(&closed->mapping);
        memory_release(closed->os, closed);
    }
}

const store_head *store_get_head(const store *target) {
    return &target->head;
}

store_stats store_get_stats(store *target) {
    return (store_stats){atomic_load(&target->file_bytes), atomic_load(&target->held_bytes)};
}
