/* os_linux: the table of os/base/os.h, implemented with Linux's system calls. */
#include "os/base/memory.h"
#include "os/base/spawn.h"
#include "os/writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

/* Turns a system call's result into 0 or an errno value. */
static int code_of(int result) {
    return result == 0 ? 0 : errno;
}

static void *linux_allocate(const os_table *os, size_t size, size_t alignment) {
    (void)os;
    void *memory = NULL;
    return posix_memalign(&memory, alignment, size > 0 ? size : 1) == 0 ? memory : NULL;
}

static void linux_release(const os_table *os, void *memory) {
    (void)os;
    free(memory);
}

static void *linux_map(const os_table *os, size_t size, bool for_io) {
    (void)os;
    /* Huge pages need an aligned address, so map more and trim. */
    const size_t slack = size % OS_HUGE_PAGE_BYTES == 0 ? OS_HUGE_PAGE_BYTES : 0;
    uint8_t *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    if (slack > 0) {
        const size_t before = round_up((uintptr_t)start, slack) - (uintptr_t)start;
        if (before > 0) {
            munmap(start, before);
        }
        start += before;
        munmap(start + size, slack - before);
        madvise(start, size, MADV_HUGEPAGE);
    }
    if (for_io) {
        madvise(start, size, MADV_DONTFORK);
    }
    return start;
}

static void linux_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    (void)for_io;
    (void)os;
    munmap(memory, size);
}

static void linux_discard(const os_table *os, void *memory, size_t size) {
    (void)os;
    madvise(memory, size, MADV_DONTNEED);
}

static uint64_t linux_address_limit(const os_table *os) {
    (void)os;
    struct rlimit limit;
    const bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_limited ? limit.rlim_cur : UINT64_MAX;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * OS_SECOND_NS + now.tv_nsec;
}

static int64_t linux_monotonic_ns(const os_table *os) {
    (void)os;
    return read_clock(CLOCK_MONOTONIC);
}

static int64_t linux_wall_ns(const os_table *os) {
    (void)os;
    return read_clock(CLOCK_REALTIME);
}

static void linux_sleep_until(const os_table *os, int64_t monotonic_ns) {
    (void)os;
    const struct timespec until = {monotonic_ns / OS_SECOND_NS, monotonic_ns % OS_SECOND_NS};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static uint64_t linux_random(const os_table *os) {
    uint64_t value = 0;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) != (ssize_t)sizeof value) {
        value = (uint64_t)linux_wall_ns(os) ^ ((uint64_t)getpid() << 40);
    }
    return value;
}

static int linux_start_thread(const os_table *os, pthread_t *thread, const char *name,
                              void *(*body)(void *), void *argument) {
    (void)os;
    const int code = spawn_thread(thread, body, argument);
    if (code == 0) {
        pthread_setname_np(*thread, name);
    }
    return code;
}

static int linux_make_folder(const os_table *os, const char *path) {
    (void)os;
    return code_of(mkdir(path, 0700));
}

static int linux_make_link(const os_table *os, const char *target, const char *path) {
    (void)os;
    char real[PATH_MAX];
    return realpath(target, real) == NULL ? errno : code_of(symlink(real, path));
}

static int linux_resolve(const os_table *os, const char *path, char *real, size_t size) {
    (void)os;
    char found[PATH_MAX];
    if (realpath(path, found) == NULL) {
        return errno;
    }
    return (size_t)snprintf(real, size, "%s", found) < size ? 0 : ENAMETOOLONG;
}

static int linux_examine(const os_table *os, os_file file, const char *name, os_file_facts *facts) {
    (void)os;
    struct stat found;
    if ((name == NULL ? fstat(file.handle, &found) : fstatat(file.handle, name, &found, 0)) != 0) {
        return errno;
    }
    *facts = (os_file_facts){found.st_dev, found.st_ino, (uint64_t)found.st_size,
                             found.st_ctim.tv_sec * OS_SECOND_NS + found.st_ctim.tv_nsec};
    return 0;
}

/* Turns the result of a change of owner or rights into 0 or an errno value. It is no failure that
 * the user may not make the change, or that the file system cannot record it. */
static int code_unless_refused(int result) {
    const int code = code_of(result);
    return code == EPERM || code == EINVAL || code == EOPNOTSUPP || code == ENOSYS ? 0 : code;
}

static int copy_access_list(const char *model, os_file file) {
    static const char name[] = "system.posix_acl_access";
    uint8_t list[OS_SECTOR_BYTES];
    const ssize_t size = getxattr(model, name, list, sizeof list);
    if (size >= 0) {
        return code_unless_refused(fsetxattr(file.handle, name, list, (size_t)size, 0));
    }
    if (errno != ENODATA) {
        return code_unless_refused(-1);
    }
    (void)fremovexattr(file.handle, name); /* the folder may have handed one down */
    return 0;
}

static int linux_copy_access(const os_table *os, const char *model, os_file file) {
    (void)os;
    struct stat wanted;
    if (stat(model, &wanted) != 0) {
        return errno;
    }
    const int grouped = fchown(file.handle, (uid_t)-1, wanted.st_gid);
    int code = code_unless_refused(grouped);
    if (code == 0) {
        code = copy_access_list(model, file);
    }
    if (code == 0) {
        code = code_unless_refused(
            fchmod(file.handle, wanted.st_mode & (grouped == 0 ? 0777U : 0707U)));
    }
    return code != 0 ? code : code_unless_refused(fchown(file.handle, wanted.st_uid, (gid_t)-1));
}

static bool linux_copies_on_write(const os_table *os, const char *path) {
    (void)os;
    const uint32_t btrfs = 0x9123683e;
    const uint32_t zfs = 0x2fc12fc1;
    const uint32_t bcachefs = 0xca451a4e;
    struct statfs found;
    const uint32_t type = statfs(path, &found) == 0 ? (uint32_t)found.f_type : 0;
    return type == btrfs || type == zfs || type == bcachefs;
}

static int linux_list_folder(const os_table *os, const char *path,
                             void (*visit)(void *user, const char *name), void *user) {
    (void)os;
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return errno;
    }
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL) {
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            visit(user, entry->d_name);
        }
    }
    const int code = errno;
    closedir(folder);
    return code;
}

static bool is_same_file(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Compares devices and inodes rather than paths, because links and mounts give a folder many
 * names. */
static bool linux_is_below(const os_table *os, const char *path, const char *folder) {
    (void)os;
    char real[PATH_MAX];
    char copy[PATH_MAX];
    struct stat wanted;
    struct stat found;
    (void)snprintf(copy, sizeof copy, "%s", path);
    const bool exists = realpath(path, real) != NULL;
    if (stat(folder, &wanted) != 0 || (!exists && realpath(dirname(copy), real) == NULL)) {
        return false;
    }
    for (char *above = exists ? dirname(real) : real;; above = dirname(above)) {
        if (stat(above, &found) == 0 && is_same_file(&found, &wanted)) {
            return true;
        }
        if (strcmp(above, "/") == 0) {
            return false;
        }
    }
}

/* Opens /dev/null as each standard stream that is closed. Otherwise a database file could get that
 * descriptor, and the host would print into it. The stand-in is read-only, so writes to the stream
 * still fail. */
static void occupy_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            (void)open("/dev/null", O_RDONLY | O_CLOEXEC);
        }
    }
}

static int linux_open(const os_table *os, const char *path, os_open_mode mode, os_file *file) {
    (void)os;
    static const int flags[] = {
        [OS_OPEN_READ] = O_RDONLY,
        [OS_OPEN_WRITE] = O_RDWR,
        [OS_OPEN_OUTPUT] = O_RDWR | O_CREAT,
        [OS_OPEN_CREATE] = O_RDWR | O_CREAT | O_NOFOLLOW,
        [OS_OPEN_FOLDER] = O_RDONLY | O_DIRECTORY,
    };
    occupy_standard_streams();
    file->handle = open(path, flags[mode] | O_CLOEXEC, 0600);
    return file->handle >= 0 ? 0 : errno;
}

static void linux_close(const os_table *os, os_file file) {
    (void)os;
    close(file.handle);
}

static void linux_close_on_exec(const os_table *os, os_file file) {
    (void)os;
    (void)fcntl(file.handle, F_SETFD, FD_CLOEXEC);
}

static int linux_lock(const os_table *os, os_file file) {
    (void)os;
    return code_of(flock(file.handle, LOCK_EX | LOCK_NB));
}

static void linux_unlock(const os_table *os, os_file file) {
    (void)os;
    (void)flock(file.handle, LOCK_UN);
    (void)fcntl(file.handle, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

/* Uses a read lock of the open file description: it needs no write permission, and belongs to the
 * descriptor rather than the process. */
static void linux_lock_byte(const os_table *os, os_file file, uint64_t number) {
    (void)os;
    (void)fcntl(file.handle, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    (void)fcntl(file.handle, F_OFD_SETLK,
                &(struct flock){.l_type = F_RDLCK, .l_start = (off_t)number, .l_len = 1});
}

static bool linux_has_locked_byte(const os_table *os, os_file file, uint64_t first, uint64_t end) {
    (void)os;
    struct flock range = {
        .l_type = F_WRLCK, .l_start = (off_t)first, .l_len = (off_t)(end - first)};
    return first < end && fcntl(file.handle, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

static int linux_rename(const os_table *os, const char *from, const char *to) {
    (void)os;
    return code_of(rename(from, to));
}

static int linux_remove(const os_table *os, const char *path) {
    (void)os;
    return code_of(remove(path));
}

static int linux_size(const os_table *os, os_file file, uint64_t *size) {
    (void)os;
    struct stat status;
    if (fstat(file.handle, &status) != 0) {
        return errno;
    }
    *size = (uint64_t)status.st_size;
    return 0;
}

static int linux_resize(const os_table *os, os_file file, uint64_t size) {
    uint64_t before = 0;
    int code = linux_size(os, file, &before);
    if (code == 0 && size > before) {
        do {
            code = code_of(fallocate(file.handle, 0, (off_t)before, (off_t)(size - before)));
        } while (code == EINTR);
        if (code != EOPNOTSUPP) {
            return code;
        }
        code = 0;
    }
    return code != 0 ? code : code_of(ftruncate(file.handle, (off_t)size));
}

static int linux_read(const os_table *os, os_file file, void *data, size_t size, uint64_t offset) {
    (void)os;
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pread(file.handle, (uint8_t *)data + done, size - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return count == 0 ? ENODATA : errno;
        }
    }
    return 0;
}

static int linux_write(const os_table *os, os_file file, const void *data, size_t size,
                       uint64_t offset) {
    (void)os;
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(file.handle, (const uint8_t *)data + done, size - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            return count == 0 ? EIO : errno;
        }
    }
    return 0;
}

static int linux_sync(const os_table *os, os_file file) {
    (void)os;
    return code_of(fsync(file.handle));
}

static void linux_drop_cache(const os_table *os, os_file file) {
    (void)os;
    posix_fadvise(file.handle, 0, 0, POSIX_FADV_DONTNEED);
}

static void linux_read_ahead(const os_table *os, os_file file, uint64_t offset, uint64_t size) {
    (void)os;
    posix_fadvise(file.handle, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

static int linux_set_direct(const os_table *os, os_file file, bool direct) {
    (void)os;
    return code_of(fcntl(file.handle, F_SETFL, direct ? O_DIRECT : 0));
}

static int linux_commit_store(const os_table *os, int (*commit)(void *transaction),
                              void *transaction) {
    (void)os;
    return commit(transaction);
}

const os_table os_linux = {
    .allocate = linux_allocate,
    .release = linux_release,
    .map = linux_map,
    .unmap = linux_unmap,
    .discard = linux_discard,
    .address_limit = linux_address_limit,
    .monotonic_ns = linux_monotonic_ns,
    .wall_ns = linux_wall_ns,
    .sleep_until = linux_sleep_until,
    .random = linux_random,
    .start_thread = linux_start_thread,
    .make_folder = linux_make_folder,
    .make_link = linux_make_link,
    .resolve = linux_resolve,
    .examine = linux_examine,
    .copy_access = linux_copy_access,
    .copies_on_write = linux_copies_on_write,
    .list_folder = linux_list_folder,
    .is_below = linux_is_below,
    .open = linux_open,
    .close = linux_close,
    .close_on_exec = linux_close_on_exec,
    .lock = linux_lock,
    .unlock = linux_unlock,
    .lock_byte = linux_lock_byte,
    .has_locked_byte = linux_has_locked_byte,
    .rename = linux_rename,
    .remove = linux_remove,
    .size = linux_size,
    .resize = linux_resize,
    .read = linux_read,
    .write = linux_write,
    .sync = linux_sync,
    .drop_cache = linux_drop_cache,
    .read_ahead = linux_read_ahead,
    .set_direct = linux_set_direct,
    .open_writer = linux_open_writer,
    .close_writer = linux_close_writer,
    .write_synced = linux_write_synced,
    .commit_store = linux_commit_store,
};

int64_t pawl_wall_ns(void) {
    return linux_wall_ns(&os_linux);
}
