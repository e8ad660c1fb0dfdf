#include "recovery/store/lock_file.h"

#include "os/base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { LOCK_FILE_BYTES = 8192 }; /* for LMDB's default of 126 readers */

bool lock_file_is_whole(const os_table *os, const lock_file *lock) {
    os_file_facts facts;
    return lock->file.handle < 0 ||
           (os->examine(os, lock->file, NULL, &facts) == 0 && facts.size >= LOCK_FILE_BYTES);
}

int lock_file_allocate(const os_table *os, const lock_file *lock) {
    return lock_file_is_whole(os, lock) ? 0 : os->resize(os, lock->file, LOCK_FILE_BYTES);
}

/* Opens and allocates the file in `lock->home`. Returns 0 or an errno value. Only a file that is
 * made here gets the store's owner, so that no link can have root give another one away. */
static int open_at_home(const os_table *os, const file_path *store_path, lock_file *lock) {
    const file_path path = folder_path(lock->home.text, STORE_LOCK_FILE);
    int code = os->open(os, path.text, OS_OPEN_WRITE, &lock->file);
    const bool is_new = code == ENOENT;
    if (is_new) {
        (void)os->remove(os, path.text); /* a link that leads nowhere */
        code = os->open(os, path.text, OS_OPEN_CREATE, &lock->file);
    }
    if (code != 0) {
        lock->file = OS_NO_FILE;
        return code;
    }
    code = is_new ? os->copy_access(os, store_path->text, lock->file) : 0;
    return code != 0 ? code : lock_file_allocate(os, lock);
}

static bool open_in_memory(const os_table *os, const file_path *store_path, lock_file *lock) {
    (void)snprintf(lock->home.text, sizeof lock->home.text, "/dev/shm/pawl-%016" PRIx64,
                   os->random(os));
    lock->is_in_memory = os->make_folder(os, lock->home.text) == 0;
    if (lock->is_in_memory &&
        os->make_link(os, store_path->text, folder_path(lock->home.text, STORE_FILE).text) == 0 &&
        open_at_home(os, store_path, lock) == 0) {
        return true;
    }
    lock_file_close(os, lock);
    return false;
}

pawl_status lock_file_open(const os_table *os, const char *folder_name, lock_file *opened) {
    const file_path store_path = folder_path(folder_name, STORE_FILE);
    if (os->copies_on_write(os, folder_name) && open_in_memory(os, &store_path, opened)) {
        return PAWL_OK;
    }
    (void)snprintf(opened->home.text, sizeof opened->home.text, "%s", folder_name);
    const int code = open_at_home(os, &store_path, opened);
    return code == 0 ? PAWL_OK
                     : FAIL_OS(code, "%s/%s: cannot create", folder_name, STORE_LOCK_FILE);
}

void lock_file_hide(const os_table *os, lock_file *lock) {
    if (lock->is_in_memory) {
        (void)os->remove(os, folder_path(lock->home.text, STORE_FILE).text);
        (void)os->remove(os, folder_path(lock->home.text, STORE_LOCK_FILE).text);
        (void)os->remove(os, lock->home.text);
        lock->is_in_memory = false;
    }
}

void lock_file_close(const os_table *os, lock_file *closed) {
    lock_file_hide(os, closed);
    if (closed->file.handle >= 0) {
        os->close(os, closed->file);
        closed->file = OS_NO_FILE;
    }
}
