#include "recovery/store/store.h"

#include "os/base/error.h"
#include "os/thread.h"
#include "recovery/store/libraries.h"
#include "recovery/store/lock_file.h"
#include "recovery/store/store_pages.h"

#include <lmdb.h>

enum { FIRST_MAP_BYTES = 64 << 20, MAP_GROWTH = 4 };
enum { STEPS_IN_ADDRESS_LIMIT = 64, MAP_UNIT_BYTES = 1 << 20 };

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
    lock_file lock;
    os_mutex mapping;      /* guards the next four, and keeps the map in place during a read */
    int lost_map_code;     /* see grow_map */
    uint64_t commit;       /* the number of the last LMDB commit */
    uint64_t length_bytes; /* of the file after that commit */
    saved_error tampering; /* see check_maps */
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

static pawl_status tampered(const store *target, const char *how) {
    return FAIL(PAWL_IO, "%s %s while the world was open", target->path.text, how);
}

static pawl_status read_length(const store *target, uint64_t *bytes) {
    os_file_facts facts;
    const int code = target->os->examine(target->os, target->file, NULL, &facts);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot read the size", target->path.text);
    }
    *bytes = facts.size;
    return facts.size >= target->length_bytes ? PAWL_OK : tampered(target, "was cut short");
}

static pawl_status inspect_files(const store *target) {
    uint64_t bytes = 0;
    PAWL_TRY(read_length(target, &bytes));
    if (!lock_file_is_whole(target->os, &target->lock)) {
        return tampered(target, "has a " STORE_LOCK_FILE " that was cut short");
    }
    /* The thread that writes may have made one commit that it has not yet counted. */
    MDB_envinfo info;
    mdb_env_info(target->environment, &info);
    return info.me_last_txnid - target->commit <= 1 ? PAWL_OK : tampered(target, "was overwritten");
}

/* Comes before each use of LMDB, which gets SIGBUS from a map that is longer than its file. A
 * failure is final, because a file that has its length again does not have its bytes. */
static pawl_status check_maps(store *target) {
    ASSERT_LOCKED(&target->mapping);
    PAWL_TRY(
        lmdb_status(target, target->lost_map_code, "use the store until the database is reopened"));
    if (target->tampering.status == PAWL_OK) {
        error_save(&target->tampering, inspect_files(target));
    }
    return error_restore(&target->tampering);
}

static pawl_status check_maps_unlocked(store *target) {
    mutex_lock(&target->mapping);
    const pawl_status status = check_maps(target);
    mutex_unlock(&target->mapping);
    return status;
}

static pawl_status read_mapped(store *target, piece *read) {
    MDB_txn *txn = NULL;
    PAWL_TRY(check_maps(target));
    PAWL_TRY(
        lmdb_status(target, mdb_txn_begin(target->environment, NULL, MDB_RDONLY, &txn), "read"));
    if (mdb_txn_id(txn) - target->commit > 1) { /* LMDB takes that number from the lock file */
        mdb_txn_abort(txn);
        return tampered(target, "has a " STORE_LOCK_FILE " that was overwritten");
    }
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

pawl_status store_check(store *target) {
    piece read = {.key = {STREAM_HEAD, 0}};
    store_head head;
    mutex_lock(&target->mapping);
    pawl_status status = read_mapped(target, &read);
    memcpy(&head, read.bytes, sizeof head);
    if (status == PAWL_CORRUPT || (status == PAWL_OK && head.identity != target->identity)) {
        status = tampered(target, "was overwritten");
        error_save(&target->tampering, status);
    }
    mutex_unlock(&target->mapping);
    return status;
}

os_file store_get_file(const store *target) {
    return target->file;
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
    (void)mdb_reader_check(target->environment,
                           NULL); /* frees the snapshots of killed LMDB tools */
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

/* Notes the state of the file after the open or a commit. */
static pawl_status measure(store *target) {
    ASSERT_LOCKED(&target->mapping);
    MDB_envinfo info;
    MDB_stat sizes;
    uint64_t length_bytes = 0;
    PAWL_TRY(read_length(target, &length_bytes));
    mdb_env_info(target->environment, &info);
    mdb_env_stat(target->environment, &sizes);
    const uint64_t bytes = (info.me_last_pgno + 1) * (uint64_t)sizes.ms_psize;
    atomic_store(&target->file_bytes, bytes);
    atomic_store(&target->held_bytes, target->held[1] != NULL ? bytes - target->unheld_bytes : 0);
    target->commit = info.me_last_txnid;
    target->length_bytes = length_bytes;
    return PAWL_OK;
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

/* Returns the size for a map that must hold more than `bytes`. Growing a map disturbs readers, so
 * it is generous. Under a limit on the address space it is the next of some small steps instead.
 * An open then maps no more than the game that wrote the file did. */
static uint64_t map_size_above(const os_table *os, uint64_t bytes) {
    const uint64_t limit = os->address_limit(os);
    if (limit == UINT64_MAX) {
        return bytes <= FIRST_MAP_BYTES / 2 ? FIRST_MAP_BYTES
                                            : round_up(MAP_GROWTH * bytes, MAP_UNIT_BYTES);
    }
    const uint64_t step = round_up(limit / STEPS_IN_ADDRESS_LIMIT + 1, MAP_UNIT_BYTES);
    return (bytes / step + 1) * step;
}

/* Enlarges LMDB's map. That needs every snapshot closed, so a reader may have to start again.
 * LMDB gives up the old map first, so after a failure any call but the close would read unmapped
 * memory; `lost_map_code` prevents those calls. */
static int grow_map(store *target) {
    MDB_envinfo info;
    mdb_env_info(target->environment, &info);
    release_snapshots(target);
    mutex_lock(&target->mapping);
    const int code =
        mdb_env_set_mapsize(target->environment, map_size_above(target->os, info.me_mapsize));
    target->lost_map_code = code;
    mutex_unlock(&target->mapping);
    return code;
}

pawl_status store_write(store *target, piece *const *pieces, size_t count, store_head head) {
    ASSERT(head.identity == target->identity);
    int code = 0;
    PAWL_TRY(check_maps_unlocked(target));
    while ((code = try_write(target, pieces, count, &head)) == MDB_MAP_FULL) {
        PAWL_TRY(lmdb_status(target, grow_map(target), "grow"));
    }
    PAWL_TRY(lmdb_status(target, code, "write"));
    target->head = head;
    mutex_lock(&target->mapping);
    const pawl_status status = measure(target);
    mutex_unlock(&target->mapping);
    return status;
}

/* Given a map size, LMDB ignores the one in the file, and only raises it to hold the last page. */
static pawl_status open_environment(store *target, const char *path, unsigned flags) {
    const os_table *os = target->os;
    MDB_txn *txn = NULL;
    MDB_stat sizes;
    PAWL_TRY(lmdb_status(target, mdb_env_create(&target->environment), "open"));
    MDB_env *environment = target->environment;
    PAWL_TRY(lmdb_status(target, mdb_env_set_mapsize(environment, MAP_UNIT_BYTES), "open"));
    PAWL_TRY(lmdb_status(target, mdb_env_open(environment, path, flags | MDB_NOTLS, 0600), "open"));
    PAWL_TRY(lmdb_status(target, mdb_env_get_fd(environment, &target->file.handle), "open"));
    os->close_on_exec(os, target->file); /* LMDB does so for its other files */
    mdb_env_stat(environment, &sizes);
    PAWL_TRY(libraries_check_page_size(target->path.text, sizes.ms_psize));
    PAWL_TRY(lmdb_status(target, mdb_txn_begin(environment, NULL, MDB_RDONLY, &txn), "open"));
    const int code = mdb_dbi_open(txn, NULL, 0, &target->table);
    mdb_txn_abort(txn);
    PAWL_TRY(lmdb_status(target, code, "open"));
    mutex_lock(&target->mapping);
    const pawl_status status = measure(target);
    mutex_unlock(&target->mapping);
    PAWL_TRY(status);
    const uint64_t map_bytes = map_size_above(os, atomic_load(&target->file_bytes));
    return lmdb_status(target, mdb_env_set_mapsize(environment, map_bytes), "open");
}

static pawl_status allocate_store(const os_table *os, file_path path, const store_head *head,
                                  store **allocated) {
    store *target = *allocated = memory_zeroed(os, sizeof *target);
    if (target == NULL) {
        return FAIL_MEMORY();
    }
    target->os = os;
    target->path = path;
    target->lock.file = OS_NO_FILE;
    target->head = *head;
    target->identity = head->identity;
    mutex_init(&target->mapping);
    return PAWL_OK;
}

pawl_status store_open(const os_table *os, const char *folder_name, const store_head *head,
                       store **opened) {
    PAWL_TRY(allocate_store(os, folder_path(folder_name, STORE_FILE), head, opened));
    store *target = *opened;
    target->has_readers = true;
    PAWL_TRY(lock_file_open(os, folder_name, &target->lock));
    const pawl_status status = open_environment(target, target->lock.home.text, 0);
    lock_file_hide(os, &target->lock);
    return status;
}

pawl_status store_create(const os_table *os, const char *folder_name, const char *name,
                         store_head head, const byte_buffer *schema_bytes, store **created) {
    head.digest = 0;
    head.schema_bytes = schema_bytes->size;
    PAWL_TRY(allocate_store(os, folder_path(folder_name, name), &head, created));
    store *target = *created;
    PAWL_TRY(store_pages_create(os, target->path.text));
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
        /* LMDB's close writes to the lock file. If that was cut short and cannot be restored,
         * leaking the environment is the only way round SIGBUS. */
        if (closed->environment != NULL && lock_file_allocate(closed->os, &closed->lock) == 0) {
            release_snapshots(closed);
            mdb_env_close(closed->environment);
        }
        lock_file_close(closed->os, &closed->lock);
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
