#include "recovery/store/folder.h"

#include "os/base/error.h"
#include "recovery/store/libraries.h"

#include <stdio.h>
#include <string.h>

/* A killed writer's lock lasts until its last write has landed, so a lock is retried for a
 * while. */
enum { LOCK_WAIT_MS = 1000, LOCK_RETRY_MS = 5 };

file_path folder_path(const char *folder_name, const char *name) {
    file_path path;
    (void)snprintf(path.text, sizeof path.text, "%.*s/%.20s", MAX_FOLDER_BYTES, folder_name, name);
    return path;
}

static pawl_status lock(const folder *directory, os_file file) {
    const os_table *os = directory->os;
    const int64_t deadline_ns = os->monotonic_ns(os) + LOCK_WAIT_MS * OS_MILLISECOND_NS;
    int code = 0;
    while ((code = os->lock(os, file)) == EWOULDBLOCK) {
        const int64_t now_ns = os->monotonic_ns(os);
        if (now_ns >= deadline_ns) {
            return FAIL(PAWL_LOCKED,
                        "%s is already open for writing, in this process or another; a database "
                        "has one writer",
                        directory->path.text);
        }
        os->sleep_until(os, now_ns + LOCK_RETRY_MS * OS_MILLISECOND_NS);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot lock", directory->path.text);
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

static bool may_create(const folder *directory) {
    return directory->purpose == FOLDER_OPEN_OR_CREATE || directory->purpose == FOLDER_COPY_INTO;
}

static pawl_status inspect(folder *directory) {
    const char *path = directory->path.text;
    contents found = {0};
    const int code = directory->os->list_folder(directory->os, path, note_file, &found);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot list the folder", path);
    }
    const bool lost_log = found.store && !found.log && !found.new_log && !found.copy_log;
    directory->holds_database = found.log || lost_log;
    if (directory->purpose == FOLDER_COPY_INTO && (directory->holds_database || found.new_log)) {
        return FAIL(PAWL_INVALID, "%s holds a database; give an empty or a new folder", path);
    }
    if (found.log || (lost_log && directory->purpose == FOLDER_SALVAGE_FROM)) {
        return PAWL_OK;
    }
    if (found.copy_log && directory->purpose != FOLDER_COPY_INTO) {
        return FAIL(PAWL_FOREIGN,
                    "%s holds a backup, salvage or load that was interrupted; run that again",
                    path);
    }
    if (lost_log) {
        return FAIL(PAWL_CORRUPT,
                    "%s is missing: the folder holds a damaged database, or another program's "
                    "LMDB files",
                    directory->log_path.text);
    }
    if (found.foreign[0] != '\0') {
        return FAIL(PAWL_FOREIGN, "%s holds \"%s\" and no Pawl database%s", path, found.foreign,
                    may_create(directory) ? "; give an empty or a new folder" : "");
    }
    return may_create(directory) ? PAWL_OK : FAIL(PAWL_NOT_FOUND, "%s holds no database", path);
}

pawl_status folder_open(const os_table *os, const char *path, folder_purpose purpose,
                        folder *opened) {
    opened->purpose = purpose;
    opened->store_file = STORE_FILE;
    opened->os = os;
    opened->lock = OS_NO_FILE;
    PAWL_TRY(libraries_check());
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
        if (code == 0 || code == EEXIST) {
            code = os->open(os, path, OS_OPEN_FOLDER, &opened->lock);
        }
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
    /* A copy inspects before it locks, so that a running database is refused as a database and
     * not as locked. */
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
        closed->os->unlock(closed->os, closed->lock);
        closed->os->close(closed->os, closed->lock);
        closed->lock = OS_NO_FILE;
    }
}

pawl_status folder_sync(const folder *directory) {
    const int code = directory->os->sync(directory->os, directory->lock);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync the folder", directory->path.text);
}

static int sync_path(const os_table *os, const file_path *path, os_open_mode mode) {
    os_file file = OS_NO_FILE;
    int code = os->open(os, path->text, mode, &file);
    if (code == 0) {
        code = os->sync(os, file);
        os->close(os, file);
    } else if (code == ENOENT || code == EACCES) {
        code = 0; /* a missing store is reported later, and a parent may be unreadable */
    }
    return code;
}

static pawl_status sync_store(const folder *directory) {
    const file_path path = folder_path(directory->path.text, STORE_FILE);
    const int code = sync_path(directory->os, &path, OS_OPEN_READ);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync", path.text);
}

/* The folder may be the root of a mount on a read-only file system, which refuses a sync and has
 * nothing to save. */
static pawl_status sync_parent(const folder *directory) {
    const file_path path = folder_path(directory->path.text, "..");
    const int code = sync_path(directory->os, &path, OS_OPEN_FOLDER);
    const bool is_read_only = !directory->was_made && (code == EROFS || code == EINVAL);
    return code == 0 || is_read_only ? PAWL_OK : FAIL_OS(code, "%s: cannot sync", path.text);
}

pawl_status folder_remove(const folder *directory, const char *name) {
    ASSERT(directory->purpose != FOLDER_READ);
    const file_path path = folder_path(directory->path.text, name);
    const int code = directory->os->remove(directory->os, path.text);
    return code == 0 || code == ENOENT ? PAWL_OK : FAIL_OS(code, "%s: cannot remove", path.text);
}

file_path folder_new_log_path(const folder *directory) {
    return folder_path(directory->path.text,
                       directory->purpose == FOLDER_COPY_INTO ? COPY_LOG_FILE : NEW_LOG_FILE);
}

pawl_status folder_begin_database(const folder *directory, uint64_t segment_bytes,
                                  uint64_t identity) {
    ASSERT(may_create(directory) && !directory->holds_database);
    const os_table *os = directory->os;
    const file_path new_path = folder_new_log_path(directory);

    wal_file log = {os, new_path.text, OS_NO_FILE, identity, segment_bytes};
    PAWL_TRY(folder_remove(directory, STORE_FILE));
    PAWL_TRY(folder_remove(directory, STORE_LOCK_FILE));
    int code = os->open(os, new_path.text, OS_OPEN_CREATE, &log.file);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot create", new_path.text);
    }
    const pawl_status created = wal_file_create(&log);
    os->close(os, log.file);
    PAWL_TRY(created);
    PAWL_TRY(sync_parent(directory));
    return folder_sync(directory);
}

/* The log goes last, because its name shows that the other files are unfinished. */
void folder_discard_database(const folder *directory) {
    ASSERT(directory->purpose == FOLDER_COPY_INTO);
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    if (folder_remove(directory, STORE_FILE) == PAWL_OK && folder_sync(directory) == PAWL_OK &&
        folder_remove(directory, COPY_LOG_FILE) == PAWL_OK && directory->was_made) {
        (void)directory->os->remove(directory->os, directory->path.text);
    }
    (void)error_restore(&before);
}

static pawl_status rename_file(const folder *directory, const file_path *from,
                               const file_path *to) {
    const int code = directory->os->rename(directory->os, from->text, to->text);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot rename", from->text);
}

pawl_status folder_finish_database(const folder *directory) {
    const file_path new_path = folder_new_log_path(directory);
    PAWL_TRY(folder_sync(directory));
    return rename_file(directory, &new_path, &directory->log_path);
}

pawl_status folder_finish_copy(const folder *directory) {
    PAWL_TRY(folder_finish_database(directory));
    const pawl_status status = folder_sync(directory);
    if (status != PAWL_OK) {
        (void)directory->os->rename(directory->os, directory->log_path.text,
                                    folder_new_log_path(directory).text);
    }
    return status;
}

static pawl_status inherit_access(const os_table *os, const file_path *heir,
                                  const file_path *model) {
    os_file file = OS_NO_FILE;
    int code = os->open(os, heir->text, OS_OPEN_CREATE, &file);
    if (code == 0) {
        code = os->copy_access(os, model->text, file);
        if (code == 0) {
            code = os->sync(os, file);
        }
        os->close(os, file);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot set the owner and mode", heir->text);
}

pawl_status folder_replace_store(const folder *directory) {
    const file_path from = folder_path(directory->path.text, NEW_STORE_FILE);
    const file_path to = folder_path(directory->path.text, STORE_FILE);
    PAWL_TRY(inherit_access(directory->os, &from, &to));
    PAWL_TRY(folder_sync(directory));
    PAWL_TRY(rename_file(directory, &from, &to));
    return folder_sync(directory);
}

static pawl_status sync_files(const folder *directory, const wal_file *log) {
    PAWL_TRY(folder_sync(directory));
    PAWL_TRY(sync_store(directory));
    const int code = directory->os->sync(directory->os, log->file);
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot sync", log->path);
}

pawl_status folder_open_log(const folder *directory, file_access access, wal_file *log) {
    const os_table *os = directory->os;
    *log = (wal_file){.os = os, .path = directory->log_path.text, .file = OS_NO_FILE};
    const int code =
        os->open(os, log->path, access == ACCESS_WRITE ? OS_OPEN_WRITE : OS_OPEN_READ, &log->file);
    if (code != 0) {
        log->file = OS_NO_FILE;
        return code == ENOENT ? FAIL(PAWL_CORRUPT, "%s is missing", log->path)
                              : FAIL_OS(code, "%s: cannot open", log->path);
    }
    /* io_uring writes through this descriptor, so a lock on it outlasts a killed writer's last
     * write. */
    if (access != ACCESS_READ) {
        PAWL_TRY(lock(directory, log->file));
    }
    if (access == ACCESS_WRITE) {
        PAWL_TRY(sync_files(directory, log));
    }
    /* After a failed sync the kernel's cache can hold bytes that the disk does not. */
    os->drop_cache(os, log->file);
    return wal_file_load(log);
}
