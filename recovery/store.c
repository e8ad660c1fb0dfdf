#include "recovery/store.h"

#include "os/error.h"
#include "wal/reader.h"

#include <inttypes.h>
#include <lmdb.h>
#include <string.h>
#include <xxhash.h>

enum { CHECKSUM_BYTES = 8, FIRST_MAP_BYTES = 64 << 20 };

struct store {
    const os_table *os;
    MDB_env *environment;
    MDB_dbi table;
    store_head head;
    store_pages pages;
    file_path path;
};

typedef struct stored_key {
    uint8_t bytes[STORE_KEY_BYTES];
} stored_key;

static stored_key encode_key(piece_key key) {
    stored_key encoded;
    const uint32_t stream = __builtin_bswap32(key.stream);
    const uint64_t number = __builtin_bswap64(key.number);
    memcpy(encoded.bytes, &stream, sizeof stream);
    memcpy(encoded.bytes + sizeof stream, &number, sizeof number);
    return encoded;
}

static piece_key decode_key(const uint8_t *bytes) {
    piece_key key;
    memcpy(&key.stream, bytes, sizeof key.stream);
    memcpy(&key.number, bytes + sizeof key.stream, sizeof key.number);
    return (piece_key){__builtin_bswap32(key.stream), __builtin_bswap64(key.number)};
}

static uint64_t checksum(const store *in, piece_key key, const uint8_t *bytes, size_t size) {
    /* The head says whose store this is, so it must be readable without knowing that. */
    const uint64_t identity = key.stream == STREAM_HEAD ? 0 : in->head.identity;
    return XXH3_64bits_withSeed(
        bytes, size, XXH3_64bits_withSeed(encode_key(key).bytes, STORE_KEY_BYTES, identity));
}

static pawl_status lmdb_status(const store *in, int code, const char *doing) {
    if (code == 0) {
        return PAWL_OK;
    }
    if (code > 0) {
        return FAIL_OS(code, "%s: cannot %s", in->path.text, doing);
    }
    const bool is_full = code == MDB_MAP_FULL || code == MDB_READERS_FULL || code == MDB_TXN_FULL;
    return FAIL(is_full ? PAWL_IO : PAWL_CORRUPT, "%s: cannot %s: %s", in->path.text, doing,
                mdb_strerror(code));
}

/* Checks a value, and leaves it as its bytes without the checksum. */
static pawl_status unwrap(const store *in, piece_key key, MDB_val *value, uint64_t *sum) {
    if (value->mv_size > CHECKSUM_BYTES && value->mv_size <= CHECKSUM_BYTES + PIECE_BYTES) {
        memcpy(sum, value->mv_data, sizeof *sum);
        value->mv_data = (uint8_t *)value->mv_data + CHECKSUM_BYTES;
        value->mv_size -= CHECKSUM_BYTES;
        if (*sum == checksum(in, key, value->mv_data, value->mv_size)) {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_CORRUPT, "%s is damaged: piece %" PRIu64 " of stream %#x fails its checksum",
                in->path.text, key.number, key.stream);
}

pawl_status store_read(store *in, piece *read) {
    MDB_txn *txn = NULL;
    PAWL_TRY(lmdb_status(in, mdb_txn_begin(in->environment, NULL, MDB_RDONLY, &txn), "read"));
    stored_key encoded = encode_key(read->key);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    uint64_t sum = 0;
    const int code = mdb_get(txn, in->table, &key, &value);
    pawl_status status = code == MDB_NOTFOUND ? PAWL_OK : lmdb_status(in, code, "read");
    status = code == 0 ? unwrap(in, read->key, &value, &sum) : status;
    memset(read->bytes, 0, PIECE_BYTES);
    if (code == 0 && status == PAWL_OK) {
        memcpy(read->bytes, value.mv_data, value.mv_size);
    }
    mdb_txn_abort(txn);
    return status;
}

static pawl_status visit_all(store *in, MDB_cursor *cursor, stream_sink *sink, void *user) {
    uint64_t digest = 0;
    MDB_val key;
    MDB_val value;
    int code = 0;
    while ((code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        if (key.mv_size != STORE_KEY_BYTES) {
            return FAIL(PAWL_CORRUPT, "%s is damaged: it holds a foreign key", in->path.text);
        }
        const piece_key at = decode_key(key.mv_data);
        uint64_t sum = 0;
        PAWL_TRY(unwrap(in, at, &value, &sum));
        digest += at.stream != STREAM_HEAD ? sum : 0;
        /* A sink relies on an offset that cannot wrap. */
        if (at.number > STREAM_LIMIT_BYTES / PIECE_BYTES) {
            return FAIL(PAWL_CORRUPT, "%s is damaged: a piece lies past the end of its stream",
                        in->path.text);
        }
        if (at.stream < STREAM_SCHEMA) {
            const pawl_status status =
                sink(user, at.stream, at.number * PIECE_BYTES, value.mv_data, value.mv_size);
            PAWL_TRY(status == PAWL_CORRUPT
                         ? FAIL(status, "%s: %s", in->path.text, pawl_last_error())
                         : status);
        }
    }
    PAWL_TRY(code == MDB_NOTFOUND ? PAWL_OK : lmdb_status(in, code, "read"));
    return digest == in->head.digest
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "%s is damaged: pieces are missing or stale", in->path.text);
}

pawl_status store_read_all(store *in, stream_sink *sink, void *user) {
    MDB_txn *txn = NULL;
    MDB_cursor *cursor = NULL;
    PAWL_TRY(lmdb_status(in, mdb_txn_begin(in->environment, NULL, MDB_RDONLY, &txn), "read"));
    pawl_status status = lmdb_status(in, mdb_cursor_open(txn, in->table, &cursor), "read");
    if (status == PAWL_OK) {
        status = visit_all(in, cursor, sink, user);
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(txn);
    return status;
}

pawl_status store_read_schema(store *in, byte_buffer *schema_bytes) {
    piece read = {.key = {STREAM_SCHEMA, 0}};
    for (; schema_bytes->size < in->head.schema_bytes; read.key.number++) {
        PAWL_TRY(store_read(in, &read));
        PAWL_TRY(buffer_append(in->os, schema_bytes, read.bytes,
                               min_u64(PIECE_BYTES, in->head.schema_bytes - schema_bytes->size)));
    }
    return PAWL_OK;
}

static int put(const store *in, MDB_txn *txn, piece_key at, const void *bytes, size_t size,
               uint64_t *digest) {
    while (size > 0 && ((const uint8_t *)bytes)[size - 1] == 0) {
        size--;
    }
    stored_key encoded = encode_key(at);
    MDB_val key = {STORE_KEY_BYTES, encoded.bytes};
    MDB_val value = {0};
    const uint64_t sum = size > 0 ? checksum(in, at, bytes, size) : 0;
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
    int code = mdb_txn_begin(in->environment, NULL, 0, &pending.txn);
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

pawl_status store_write(store *in, piece *const *pieces, size_t count, store_head head) {
    int code = 0;
    while ((code = try_write(in, pieces, count, &head)) == MDB_MAP_FULL) {
        MDB_envinfo info;
        mdb_env_info(in->environment, &info);
        PAWL_TRY(
            lmdb_status(in, mdb_env_set_mapsize(in->environment, 2 * info.me_mapsize), "grow"));
    }
    PAWL_TRY(lmdb_status(in, code, "write"));
    in->head = head;
    return PAWL_OK;
}

static pawl_status allocate_store(const os_table *os, const char *folder_name, store **allocated) {
    store *in = *allocated = memory_zeroed(os, sizeof *in);
    if (in == NULL) {
        return FAIL_MEMORY();
    }
    in->os = os;
    in->path = folder_path(folder_name, STORE_FILE);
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
static pawl_status open_environment(store *in, const char *folder_name, file_access access) {
    const unsigned flags = MDB_NOTLS | (access == ACCESS_WRITE ? 0 : MDB_RDONLY | MDB_NOLOCK);
    PAWL_TRY(access == ACCESS_WRITE ? reserve_lock_file(in->os, folder_name) : PAWL_OK);
    MDB_txn *txn = NULL;
    int code = mdb_env_create(&in->environment);
    code = code != 0 ? code : mdb_env_set_mapsize(in->environment, FIRST_MAP_BYTES);
    code = code != 0 ? code : mdb_env_open(in->environment, folder_name, flags, 0666);
    code = code != 0 ? code : mdb_txn_begin(in->environment, NULL, MDB_RDONLY, &txn);
    if (code == 0) {
        code = mdb_dbi_open(txn, NULL, 0, &in->table);
        mdb_txn_abort(txn);
    }
    return lmdb_status(in, code, "open");
}

void store_close(store *closed) {
    if (closed != NULL) {
        if (closed->environment != NULL) {
            mdb_env_close(closed->environment);
        }
        memory_release(closed->os, closed);
    }
}

static pawl_status write_schema(store *in, const byte_buffer *schema_bytes) {
    piece written = {.key = {STREAM_SCHEMA, 0}};
    piece *const pieces[] = {&written};
    for (size_t at = 0; at < schema_bytes->size; at += PIECE_BYTES, written.key.number++) {
        memset(written.bytes, 0, PIECE_BYTES);
        memcpy(written.bytes, schema_bytes->data + at,
               min_u64(PIECE_BYTES, schema_bytes->size - at));
        PAWL_TRY(store_write(in, pieces, 1, in->head));
    }
    return PAWL_OK;
}

pawl_status store_create(const os_table *os, const char *folder_name, uint64_t identity,
                         const byte_buffer *schema_bytes) {
    store *in = NULL;
    PAWL_TRY(allocate_store(os, folder_name, &in));
    pawl_status status = open_environment(in, folder_name, ACCESS_WRITE);
    if (status == PAWL_OK) {
        in->head = (store_head){.version = FORMAT_VERSION,
                                .closed = 1,
                                .identity = identity,
                                .schema_bytes = schema_bytes->size};
        status = write_schema(in, schema_bytes);
    }
    store_close(in);
    return status;
}

static pawl_status read_head(store *in) {
    piece read = {.key = {STREAM_HEAD, 0}};
    PAWL_TRY(store_read(in, &read));
    memcpy(&in->head, read.bytes, sizeof in->head);
    if (in->head.version > FORMAT_VERSION) {
        return FAIL(PAWL_FOREIGN, "%s has format %u, and Pawl %s reads format %d; use a newer Pawl",
                    in->path.text, in->head.version, PAWL_VERSION, FORMAT_VERSION);
    }
    if (in->head.version == 0 || !wal_cursor_is_possible(&in->head.replay_from) ||
        in->head.schema_bytes > in->pages.entries * PIECE_BYTES) {
        return FAIL(PAWL_CORRUPT, "%s is damaged, or no Pawl store: it has no valid head",
                    in->path.text);
    }
    return PAWL_OK;
}

pawl_status store_open_for(const os_table *os, const char *folder_name, file_access access,
                           store **opened) {
    PAWL_TRY(allocate_store(os, folder_name, opened));
    store *in = *opened;
    PAWL_TRY(store_pages_check(os, in->path.text, access != ACCESS_RESCUE, &in->pages));
    PAWL_TRY(open_environment(in, folder_name, access));
    return read_head(in);
}

pawl_status store_check_identity(const store *in, uint64_t identity) {
    return in->head.identity == identity
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "%s and " LOG_FILE " beside it are not of the same database",
                      in->path.text);
}

pawl_status store_open(const os_table *os, const char *folder_name, uint64_t identity,
                       store **opened) {
    pawl_status status = store_open_for(os, folder_name, ACCESS_WRITE, opened);
    status = status != PAWL_OK ? status : store_check_identity(*opened, identity);
    if (status != PAWL_OK) {
        store_close(*opened);
        *opened = NULL;
    }
    return status;
}

const store_head *store_get_head(const store *in) {
    return &in->head;
}

const store_pages *store_get_pages(const store *in) {
    return &in->pages;
}

const char *store_path(const store *in) {
    return in->path.text;
}
