#include "machine.h"

#include "verdict.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum operation { READS, CHANGES, ALLOCATES } operation;

static machine *host_of(const os_table *os) {
    return os->context;
}

bool machine_has_crashed(const machine *host) {
    return host->has_struck && host->planned.kind == FAULT_CRASH;
}

/* The errno value that the operation fails with, or 0. */
static int strike(machine *host, operation attempted) {
    const fault *planned = &host->planned;
    if (machine_has_crashed(host)) {
        return attempted == ALLOCATES ? 0 : EIO;
    }
    const bool applies = planned->kind == FAULT_NO_MEMORY ? attempted == ALLOCATES
                         : planned->kind == FAULT_IO      ? attempted != ALLOCATES
                                                          : attempted == CHANGES;
    if (host->is_paused || planned->kind == FAULT_NONE || planned->kind == FAULT_REAL || !applies) {
        return 0;
    }
    const uint64_t number = host->operations++;
    if (number < planned->at || (number > planned->at && !planned->lasting)) {
        return 0;
    }
    host->has_struck = true;
    return planned->kind == FAULT_NO_SPACE ? ENOSPC : EIO;
}

/* As `strike`, and says whether the change goes ahead. */
static int strike_change(machine *host, bool *happens) {
    const bool was_down = machine_has_crashed(host);
    const int code = strike(host, CHANGES);
    *happens = code == 0 || (host->planned.late && !was_down);
    return code;
}

#define UNLESS_STRUCK(os, attempted)                        \
    do {                                                    \
        const int struck_ = strike(host_of(os), attempted); \
        if (struck_ != 0) {                                 \
            return struck_;                                 \
        }                                                   \
    } while (0)

static void *allocate(const os_table *os, size_t size, size_t alignment) {
    machine *host = host_of(os);
    void *memory = strike(host, ALLOCATES) != 0 ? NULL : os_linux.allocate(os, size, alignment);
    host->allocations += memory != NULL;
    return memory;
}

static void release(const os_table *os, void *memory) {
    host_of(os)->allocations -= memory != NULL;
    os_linux.release(os, memory);
}

/* Small worlds touch little of a slab, and clearing huge pages would take a third of the time. */
static void *map(const os_table *os, size_t size, bool for_io) {
    machine *host = host_of(os);
    void *memory = strike(host, ALLOCATES) != 0 ? NULL : os_linux.map(os, size, for_io);
    if (memory != NULL) {
        host->allocations++;
        madvise(memory, size, MADV_NOHUGEPAGE);
    }
    return memory;
}

static void unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    host_of(os)->allocations--;
    os_linux.unmap(os, memory, size, for_io);
}

static int64_t read_clock(const os_table *os) {
    return atomic_fetch_add(&host_of(os)->now_ns, 1000) + 1000;
}

static void sleep_until(const os_table *os, int64_t monotonic_ns) {
    if (monotonic_ns > host_of(os)->now_ns) {
        host_of(os)->now_ns = monotonic_ns;
    }
}

static uint64_t roll(const os_table *os) {
    return dice_roll(&host_of(os)->random);
}

static int make_folder(const os_table *os, const char *path) {
    UNLESS_STRUCK(os, CHANGES);
    return os_linux.make_folder(os, path);
}

/* A seed must give the same run on every file system. */
static bool copies_on_write(const os_table *os, const char *path) {
    (void)os, (void)path;
    return false;
}

static int list_folder(const os_table *os, const char *path,
                       void (*visit)(void *user, const char *name), void *user) {
    UNLESS_STRUCK(os, READS);
    return os_linux.list_folder(os, path, visit, user);
}

static int open_file(const os_table *os, const char *path, os_open_mode mode, os_file *file) {
    UNLESS_STRUCK(os, mode == OS_OPEN_CREATE ? CHANGES : READS);
    const int code = os_linux.open(os, path, mode, file);
    if (code == 0) {
        DEMAND_SYSTEM(file->handle < MACHINE_DESCRIPTORS);
        host_of(os)->descriptors++;
        host_of(os)->is_direct[file->handle] = false;
    }
    return code;
}

static void close_file(const os_table *os, os_file file) {
    host_of(os)->descriptors--;
    os_linux.close(os, file);
}

static int lock_file(const os_table *os, os_file file) {
    UNLESS_STRUCK(os, READS);
    return os_linux.lock(os, file);
}

/* Renames, or with a null `to` removes. */
static int rename_file(const os_table *os, const char *from, const char *to) {
    UNLESS_STRUCK(os, CHANGES);
    disk_notice_names(&host_of(os)->drive);
    const int code = to != NULL ? os_linux.rename(os, from, to) : os_linux.remove(os, from);
    disk_notice_names(&host_of(os)->drive);
    return code;
}

static int remove_file(const os_table *os, const char *path) {
    return rename_file(os, path, NULL);
}

static int size_file(const os_table *os, os_file file, uint64_t *size) {
    UNLESS_STRUCK(os, READS);
    return os_linux.size(os, file, size);
}

static int resize_file(const os_table *os, os_file file, uint64_t size) {
    bool happens = false;
    const int code = strike_change(host_of(os), &happens);
    const int real = happens ? os_linux.resize(os, file, size) : 0;
    return code != 0 ? code : real;
}

static void check_alignment(const machine *host, os_file file, const void *data, size_t size,
                            uint64_t offset) {
    DEMAND(!host->is_direct[file.handle] ||
               ((uintptr_t)data | size | offset) % OS_SECTOR_BYTES == 0,
           "direct I/O of %zu bytes at %" PRIu64 " is not aligned", size, offset);
}

static int read_file(const os_table *os, os_file file, void *data, size_t size, uint64_t offset) {
    UNLESS_STRUCK(os, READS);
    check_alignment(host_of(os), file, data, size, offset);
    return os_linux.read(os, file, data, size, offset);
}

static size_t some_of(machine *host, size_t size) {
    return 1 + dice_below(&host->random, size);
}

static int write_file(const os_table *os, os_file file, const void *data, size_t size,
                      uint64_t offset) {
    machine *host = host_of(os);
    bool happens = false;
    const int code = strike_change(host, &happens);
    if (!happens) {
        return code;
    }
    check_alignment(host, file, data, size, offset);
    size = code != 0 && dice_one_in(&host->random, 3) ? some_of(host, size) : size;
    disk_before_write(&host->drive, disk_file_of(&host->drive, file.handle), offset, size);
    const int real = os_linux.write(os, file, data, size, offset);
    return code != 0 ? code : real;
}

static int lose_write(machine *host, os_file file, int code) {
    host->lost_a_write = true;
    if (!machine_has_crashed(host)) {
        disk_fail_sync(&host->drive, disk_file_of(&host->drive, file.handle));
    }
    return code;
}

static int sync_file(const os_table *os, os_file file) {
    machine *host = host_of(os);
    const int code = strike(host, CHANGES);
    if (code != 0) {
        return lose_write(host, file, code);
    }
    disk_sync(&host->drive, file.handle);
    return 0;
}

static void drop_cache(const os_table *os, os_file file) {
    disk *drive = &host_of(os)->drive;
    disk_drop_cache(drive, disk_file_of(drive, file.handle));
}

static int set_direct(const os_table *os, os_file file, bool direct) {
    UNLESS_STRUCK(os, READS);
    if (direct && !host_of(os)->allows_direct_io) {
        return EINVAL;
    }
    host_of(os)->is_direct[file.handle] = direct;
    return 0;
}

static int open_writer(const os_table *os, os_file file, pawl_log_backend backend,
                       os_writer **writer) {
    UNLESS_STRUCK(os, READS);
    host_of(os)->written = file;
    return os_linux.open_writer(
        os, file, host_of(os)->uses_real_back_end ? backend : PAWL_LOG_PWRITE, writer);
}

static int write_synced(const os_table *os, os_writer *writer, const void *data, size_t size,
                        uint64_t offset, size_t *written) {
    machine *host = host_of(os);
    const os_file file = host->written;
    int code = 0;
    *written = size;
    if (host->uses_real_back_end) {
        code = os_linux.write_synced(os, writer, data, size, offset, written);
    } else {
        code = write_file(os, file, data, size, offset);
    }
    if (code != 0) {
        return lose_write(host, file, code);
    }
    /* The rest lies in the cache, and is not synced. */
    if (host->writes_short && dice_one_in(&host->random, 3)) {
        *written = some_of(host, *written);
    }
    disk_sync_range(&host->drive, disk_file_of(&host->drive, file.handle), offset, *written);
    return 0;
}

/* LMDB syncs its new pages and then writes a meta page. A late fault comes before that is synced.
 */
static int commit_store(const os_table *os, int (*commit)(void *transaction), void *transaction) {
    machine *host = host_of(os);
    bool happens = false;
    int code = strike_change(host, &happens);
    if (happens) {
        /* An open removes what a migration has left before it writes to the store. */
        const file_path migrated = path_within(&host->drive.folder, "data.mdb.new");
        disk_file *data =
            disk_file_named(&host->drive, path_exists(&migrated) ? "data.mdb.new" : "data.mdb");
        const uint64_t meta_bytes = 2 * (uint64_t)sysconf(_SC_PAGESIZE);
        data->whole_sectors = true;
        if (code != 0) {
            disk_sync_range(&host->drive, data, 0, meta_bytes);
            disk_before_write(&host->drive, data, 0, meta_bytes);
        }
        const int real = commit(transaction);
        if (code == 0 && real == 0) {
            disk_sync_range(&host->drive, data, 0, meta_bytes);
        }
        disk_sync_size(data);
        code = code != 0 ? code : real;
    }
    host->lost_a_write |= code > 0;
    return code;
}

void machine_open(machine *host, const file_path *parent, uint64_t seed) {
    *host = (machine){.os = os_linux, .random = {seed}};
    disk_open(&host->drive, parent, dice_roll(&host->random));
    host->allows_direct_io = dice_one_in(&host->random, 2);
    host->writes_short = dice_one_in(&host->random, 3);
    os_table *os = &host->os;
    os->context = host;
    os->allocate = allocate;
    os->release = release;
    os->map = map;
    os->unmap = unmap;
    os->monotonic_ns = read_clock;
    os->wall_ns = read_clock;
    os->sleep_until = sleep_until;
    os->random = roll;
    os->start_thread = NULL;
    os->make_folder = make_folder;
    os->copies_on_write = copies_on_write;
    os->list_folder = list_folder;
    os->open = open_file;
    os->close = close_file;
    os->lock = lock_file;
    os->rename = rename_file;
    os->remove = remove_file;
    os->size = size_file;
    os->resize = resize_file;
    os->read = read_file;
    os->write = write_file;
    os->sync = sync_file;
    os->drop_cache = drop_cache;
    os->set_direct = set_direct;
    os->open_writer = open_writer;
    os->write_synced = write_synced;
    os->commit_store = commit_store;
}

void machine_close(machine *host) {
    disk_close(&host->drive);
}

void machine_plan(machine *host, fault planned) {
    host->planned = planned;
    host->operations = 0;
    host->has_struck = planned.kind == FAULT_REAL;
    host->lost_a_write = false;
}

void machine_check_leaks(const machine *host) {
    DEMAND(host->allocations == 0 && host->descriptors == 0,
           "%" PRId64 " allocations and %" PRId64 " descriptors have leaked",
           (int64_t)host->allocations, host->descriptors);
}
