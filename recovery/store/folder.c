#include "recovery/store/folder.h"

#include "os/base/error.h"

#include <stdio.h>
#include <string.h>

/* A killed writer's lock lasts until its last write has landed. */
enum { LOCK_WAIT_MS = 1000, LOCK_RETRY_MS = 5 };

file_path folder_path(const char *folder_name, const char *name) {
    file_path path;
    (void)snprintf(path.text, sizeof path.text, "%.*s/%.20s", MAX_FOLDER_BYTES, folder_name, name);
    return path;
}

static pawl_status lock(const folder *in, os_file file) {
    const os_table *os = in->os;
    const int64_t deadline_ns = os->monotonic_ns(os) + LOCK_WAIT_MS * OS_MILLISECOND_NS;
    int code = 0;
    while ((code = os->lock(os, file)) == EWOULDBLOCK) {
        const int64_t now_ns = os->monotonic_ns(os);
        if (now_ns >= deadline_ns) {
            return FAIL(PAWL_LOCKED,
                        "%s is already open for writing, in this process or another; a database "
                        "has one writer",
                        in->path.text);
        }
        os->sleep_until(os, now_ns + LOCK_RETRY_MS * OS_MILLISECOND_NS);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot lock", in->path.text);
}

typedef struct contents {
    bool log;
    bool new_log;
    bool copy_log;
    bool store;
    char foreign[64];
} contents;

static void note_file(void *user, const char *name) {
    contents *found = user;
    if (strcmp(name, LOG_FILE) == 0) {
        found->log = true;
    } else if (strcmp(name, NEW_LOG_FILE) == 0) {
        found->new_log = true;
    } else if (strcmp(name, COPY_LOG_FILE) == 0) {
        found->copy_log = true;
    } else if (strcmp(name, STORE_FILE) == 0 || strcmp(name, STORE_LOCK_FILE) == 0) {
        found->store = true;
    } else if (strcmp(name, "lost+found") != 0) {
        (void)snprintf(found->foreign, sizeof found->foreign, "%s", name);
    }
}

static bool may_create(const folder *in) {
    return in->purpose == FOLDER_OPEN_OR_CREATE || in->purpose == FOLDER_COPY_INTO;
}

static pawl_status inspect(folder *in) {
    const char *path = in->path.text;
    contents found = {0};
    const int code = in->os->list_folder(in->os, path, note_file, &found);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot list the folder", path);
    }
    const bool lost_log = found.store && !found.log && !found.new_log && !found.copy_log;
    in->holds_database = found.log || lost_log;
    if (in->purpose == FOLDER_COPY_INTO && (in->holds_database || found.new_log)) {
        return FAIL(PAWL_INVALID, "%s holds a database; give an empty or a new folder", path);
    }
    if (found.log || (lost_log && in->purpose == FOLDER_SALVAGE_FROM)) {
        return PAWL_OK;
    }
    if (found.copy_log && in->purpose != FOLDER_COPY_INTO) {
        return FAIL(PAWL_FOREIGN,
                    "%s holds a backup, salvage or load that was interrupted; run that again",
                    path);
    }
    if (lost_log) {
        return FAIL(PAWL_CORRUPT,
                    "%s is missing: the folder holds a damaged database, or another program's "
                    "LMDB files",
                    in->log_path.text);
    }
    if (found.foreign[0] != '\0') {
        return FAIL(PAWL_FOREIGN, "%s holds \"%s\" and no Pawl database%s", path, found.foreign,
                    may_create(in) ? "; give an empty or a new folder" : "");
    }
    return may_create(in) ? PAWL_OK : FAIL(PAWL_NOT_FOUND, "%s holds no database", path);
}

pawl_status folder_open(const os_table *os, const char *path, folder_purpose purpose,
                        folder *opened) {
    opened->purpose = purpose;
    opened->store_file = STORE_FILE;
    opened->os = os;
    opened->lock = OS_NO_FILE;
    const size_t length = strnlen(path, MAX_FOLDER_BYTES + 1);
    if (length == 0 || length > MAX_FOLDER_BYTES) {
        return FAIL(PAWL_INVALID, "the folder's path must have 1 to %d bytes", MAX_FOLDER_BYTES);
    }
    memcpy(opened->path.text, path, length + 1);
    opened->log_path = folder_path(path, LOG_FILE);
    int code = os->open(os, path, OS_OPEN_FOLDER, &opened->lock);
    if (code == ENOENT && may_create(opened)) {
        code = os->make_folder(os, path);
        opened->was_made = code == 0;
        code =
            code != 0 && code != EEXIST ? code : os->open(os, path, OS_OPEN_FOLDER, &opened->lock);
    }
    if (code != 0) {
        opened->lock = OS_NO_FILE;
    }
    if (code == ENOENT) {
        return FAIL(PAWL_NOT_FOUND, "%s: %s does not exist", path,
                    may_create(opened) ? "the parent folder" : "the folder");
    }
    if (code != 0) {
        return code == ENOTDIR ? FAIL(PAWL_FOREIGN, "%s is not a folder", path)
                               : FAIL_OS(code, "%s: cannot open the folder", path);
    }
    /* A copy onto a database is refused for that, rather than for the lock that it may have. */
    if (purpose == FOLDER_COPY_INTO) {
        PAWL_TRY(inspect(opened));
    }
    if (purpose != FOLDER_READ) {
        PAWL_TRY(lock(opened, opened->lock));
    }
    return inspect(opened);
}

void folder_close(folder *closed) {
    if (closed->lock.handle >= 0) {
        closed->os->close(closed->os, closed->lock);
        closed->lock = OS_NO_FILE;
    }
}

pawl_status folder_sync(const folder *in) {
    const int code = in->os->sync(in->os, in->lock);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync the folder", in->path.text);
}

static pawl_status sync_path(const folder *in, const char *name, os_open_mode mode) {
    const file_path path = folder_path(in->path.text, name);
    os_file file = OS_NO_FILE;
    int code = in->os->open(in->os, path.text, mode, &file);
    if (code == 0) {
        code = in->os->sync(in->os, file);
        in->os->close(in->os, file);
    } else if (code == ENOENT || code == EACCES) {
        code = 0; /* a missing store is reported later, and a parent may be unreadable */
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync", path.text);
}

pawl_status folder_remove(const folder *in, const char *name) {
    const file_path path = folder_path(in->path.text, name);
    const int code = in->os->remove(in->os, path.text);
    return code == 0 || code == ENOENT ? PAWL_OK : FAIL_OS(code, "%s: cannot remove", path.text);
}

file_path folder_new_log_path(const folder *in) {
    return folder_path(in->path.text,
                       in->purpose == FOLDER_COPY_INTO ? COPY_LOG_FILE : NEW_LOG_FILE);
}

pawl_status folder_begin_database(const folder *in, uint64_t segment_bytes, uint64_t identity) {
    const os_table *os = in->os;
    const file_path new_path = folder_new_log_path(in);

    wal_file log = {os, new_path.text, OS_NO_FILE, identity, segment_bytes};
    PAWL_TRY(folder_remove(in, STORE_FILE));
    PAWL_TRY(folder_remove(in, STORE_LOCK_FILE));
    int code = os->open(os, new_path.text, OS_OPEN_CREATE, &log.file);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot create", new_path.text);
    }
    const pawl_status created = wal_file_create(&log);
    os->close(os, log.file);
    PAWL_TRY(created);
    PAWL_TRY(sync_path(in, "..", OS_OPEN_FOLDER));
    return folder_sync(in);
}

/* The log's name is what says that the rest is unfinished, so it goes last. */
void folder_discard_database(const folder *in) {
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    if (folder_remove(in, STORE_FILE) == PAWL_OK && folder_sync(in) == PAWL_OK &&
        folder_remove(in, COPY_LOG_FILE) == PAWL_OK && in->was_made) {
        (void)in->os->remove(in->os, in->path.text);
    }
    (void)error_restore(&before);
}

static pawl_status rename_file(const folder *in, const file_path *from, const file_path *to) {
    const int code = in->os->rename(in->os, from->text, to->text);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot rename", from->text);
}

pawl_status folder_finish_database(const folder *in) {
    const file_path new_path = folder_new_log_path(in);
    PAWL_TRY(folder_sync(in));
    return rename_file(in, &new_path, &in->log_path);
}

pawl_status folder_finish_copy(const folder *in) {
    PAWL_TRY(folder_finish_database(in));
    const pawl_status status = folder_sync(in);
    if (status != PAWL_OK) {
        (void)in->os->rename(in->os, in->log_path.text, folder_new_log_path(in).text);
    }
    return status;
}

pawl_status folder_replace_store(const folder *in) {
    const file_path from = folder_path(in->path.text, NEW_STORE_FILE);
    const file_path to = folder_path(in->path.text, STORE_FILE);
    PAWL_TRY(folder_sync(in));
    PAWL_TRY(rename_file(in, &from, &to));
    return folder_sync(in);
}

static pawl_status sync_files(const folder *in, const wal_file *log) {
    PAWL_TRY(folder_sync(in));
    PAWL_TRY(sync_path(in, STORE_FILE, OS_OPEN_READ));
    const int code = in->os->sync(in->os, log->file);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync", log->path);
}

pawl_status folder_open_log(const folder *in, file_access access, wal_file *log) {
    const os_table *os = in->os;
    *log = (wal_file){.os = os, .path = in->log_path.text, .file = OS_NO_FILE};
    const int code =
        os->open(os, log->path, access == ACCESS_WRITE ? OS_OPEN_WRITE : OS_OPEN_READ, &log->file);
    if (code != 0) {
        log->file = OS_NO_FILE;
        return code == ENOENT ? FAIL(PAWL_CORRUPT, "%s is missing", log->path)
                              : FAIL_OS(code, "%s: cannot open", log->path);
    }
    /* The ring writes through this descriptor, so its lock outlasts a killed writer's last write.
     */
    if (access != ACCESS_READ) {
        PAWL_TRY(lock(in, log->file));
    }
    if (access == ACCESS_WRITE) {
        PAWL_TRY(sync_files(in, log));
    }
    /* After a failed sync the cache can hold what the disk does not. */
    os->drop_cache(os, log->file);
    return wal_file_load(log);
}
