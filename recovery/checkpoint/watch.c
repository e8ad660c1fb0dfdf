#include "recovery/checkpoint/watch.h"

#include "os/base/error.h"
#include "os/thread.h"

#define INTERVAL_NS (250 * OS_MILLISECOND_NS)

typedef enum whereabouts { IN_PLACE, MISSING, REPLACED } whereabouts;

static void set_due(file_watch *watch) {
    const bool has_threads = watch->folder->os->start_thread != NULL;
    watch->due_ns = has_threads ? os_linux.monotonic_ns(&os_linux) + INTERVAL_NS : NO_DEADLINE;
}

void watch_start(file_watch *watch) {
    const os_table *os = watch->folder->os;
    file_path *real = &watch->real_path;
    if (os->resolve(os, watch->folder->path.text, real->text, sizeof real->text) != 0) {
        real->text[0] = '\0';
    }
    set_due(watch);
}

/* Looks `name` up in the folder, and compares it with an open file. A lookup that is not allowed,
 * as after the game has given up its rights, proves nothing. */
static whereabouts locate(const folder *directory, const char *name, os_file file) {
    const os_table *os = directory->os;
    os_file_facts named;
    os_file_facts opened;
    int code = os->examine(os, directory->lock, name, &named);
    if (code == 0) {
        code = os->examine(os, file, NULL, &opened);
    }
    if (code != 0) {
        return code == ENOENT || code == ENOTDIR || code == ESTALE ? MISSING : IN_PLACE;
    }
    return named.device == opened.device && named.inode == opened.inode ? IN_PLACE : REPLACED;
}

static pawl_status check_name(const folder *directory, const char *name, os_file file) {
    const whereabouts found = locate(directory, name, file);
    return found == IN_PLACE
               ? PAWL_OK
               : FAIL(PAWL_IO, "%s/%s was %s while the world was open", directory->path.text, name,
                      found == MISSING ? "deleted or moved" : "replaced");
}

static pawl_status check_folder(file_watch *watch) {
    const char *path = watch->real_path.text;
    const whereabouts found =
        path[0] != '\0' ? locate(watch->folder, path, watch->folder->lock) : IN_PLACE;
    if (found == REPLACED) {
        return FAIL(PAWL_IO, "the folder %s was replaced while the world was open", path);
    }
    if (found == MISSING && !watch->has_moved) {
        notify(watch->notices, PAWL_WARNING,
               "the folder %s was moved while the world was open; writing goes on in its new "
               "place, and an open of the old path will not find this world",
               path);
    }
    watch->has_moved = found == MISSING;
    return PAWL_OK;
}

static pawl_status check(file_watch *watch, wal *log, bool is_routine) {
    set_due(watch);
    PAWL_TRY(check_name(watch->folder, LOG_FILE, watch->log_file));
    PAWL_TRY(check_name(watch->folder, STORE_FILE, store_get_file(watch->store)));
    PAWL_TRY(check_folder(watch));
    PAWL_TRY(wal_check_file(log, is_routine));
    return store_check(watch->store);
}

pawl_status watch_check(file_watch *watch, wal *log) {
    return check(watch, log, false);
}

bool watch_is_due(const file_watch *watch) {
    return watch->due_ns != NO_DEADLINE && os_linux.monotonic_ns(&os_linux) >= watch->due_ns;
}

pawl_status watch_check_if_due(file_watch *watch, wal *log) {
    return watch_is_due(watch) ? check(watch, log, true) : PAWL_OK;
}
