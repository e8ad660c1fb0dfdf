/* All that Pawl asks of the operating system for memory, time, threads and files, as one table of
 * functions that tests replace. Each function takes the table first. Those that return int return 0
 * or an errno value, except where a comment says otherwise. */
#ifndef PAWL_OS_BASE_OS_H
#define PAWL_OS_BASE_OS_H

#include <pawl/db.h>

#include <pthread.h>

typedef struct os_file {
    int32_t handle; /* negative if there is no file */
} os_file;

#define OS_NO_FILE ((os_file){-1})
#define OS_SECOND_NS INT64_C(1000000000)
#define OS_MILLISECOND_NS INT64_C(1000000)

enum { OS_SECTOR_BYTES = 4096, OS_HUGE_PAGE_BYTES = 2 << 20 };

typedef enum os_open_mode {
    OS_OPEN_READ,
    OS_OPEN_WRITE,  /* to read and write a file that exists */
    OS_OPEN_OUTPUT, /* the same, but creates a missing file, private to its owner */
    OS_OPEN_CREATE, /* as the last, but refuses a symbolic link, which could lead anywhere */
    OS_OPEN_FOLDER
} os_open_mode;

typedef struct os_file_facts {
    uint64_t device; /* with the inode, it tells one file from another */
    uint64_t inode;
    uint64_t size;
    int64_t changed_ns;
} os_file_facts;

/* Writes to one file through one back end, one write at a time. */
typedef struct os_writer os_writer;

typedef struct os_table os_table;
struct os_table {
    void *context; /* for a table that replaces os_linux */

    /* Returns memory that is not initialised, or null. */
    void *(*allocate)(const os_table *os, size_t size, size_t alignment);
    void (*release)(const os_table *os, void *memory);
    /* Returns whole zeroed pages, or null. Pages `for_io` stay safe for direct I/O while the host
     * process forks. `unmap` takes the same size and flag. */
    void *(*map)(const os_table *os, size_t size, bool for_io);
    void (*unmap)(const os_table *os, void *memory, size_t size, bool for_io);
    /* Hints that the contents of some whole pages from `map` are no longer needed. */
    void (*discard)(const os_table *os, void *memory, size_t size);
    /* Returns the limit on the process's address space in bytes, or UINT64_MAX. */
    uint64_t (*address_limit)(const os_table *os);

    int64_t (*monotonic_ns)(const os_table *os);
    int64_t (*wall_ns)(const os_table *os);
    /* May return early, as on a signal. */
    void (*sleep_until)(const os_table *os, int64_t monotonic_ns);
    uint64_t (*random)(const os_table *os);

    /* May be null. The log and the checkpointer then get no threads, and a thread that waits for
     * them does their work. */
    int (*start_thread)(const os_table *os, pthread_t *thread, const char *name,
                        void *(*body)(void *), void *argument);

    /* The new folder is private to its owner. */
    int (*make_folder)(const os_table *os, const char *path);
    /* Makes `path` a symbolic link to the file that `target` names now. */
    int (*make_link)(const os_table *os, const char *target, const char *path);
    /* Writes the absolute path of an existing file, without links, to `size` bytes at `real`. */
    int (*resolve)(const os_table *os, const char *path, char *real, size_t size);
    /* Describes `file` if `name` is null, and otherwise what has that name in the folder `file`.
     * An absolute name needs no folder. */
    int (*examine)(const os_table *os, os_file file, const char *name, os_file_facts *facts);
    /* Gives `file` the owner, group, mode and access list of the file at `model`, as far as this
     * user and the file system allow. A group that cannot be kept passes its rights to no other. */
    int (*copy_access)(const os_table *os, const char *model, os_file file);
    /* Returns whether the file system of `path` needs new space to overwrite a file's bytes. */
    bool (*copies_on_write)(const os_table *os, const char *path);
    /* Calls `visit` with each name in the folder, except "." and "..". */
    int (*list_folder)(const os_table *os, const char *path,
                       void (*visit)(void *user, const char *name), void *user);
    /* Returns whether `path` lies anywhere below `folder`. Only the parent of `path` need exist. */
    bool (*is_below)(const os_table *os, const char *path, const char *folder);
    int (*open)(const os_table *os, const char *path, os_open_mode mode, os_file *file);
    void (*close)(const os_table *os, os_file file);
    /* Keeps a descriptor that a dependency opened from being inherited by programs that the host
     * starts. */
    void (*close_on_exec)(const os_table *os, os_file file);
    /* Locks the whole file exclusively. Returns EWOULDBLOCK if it is locked already. */
    int (*lock)(const os_table *os, os_file file);
    /* Ends the locks of `lock` and `lock_byte`. Closing the file does not, while a forked child
     * has a copy of the descriptor. */
    void (*unlock)(const os_table *os, os_file file);
    /* Takes a shared lock on the byte at offset `number`, to publish that number to other
     * processes. The lock lasts until `unlock`, or until the next call replaces it. Nobody ever
     * waits for such a lock. */
    void (*lock_byte)(const os_table *os, os_file file, uint64_t number);
    /* Returns whether another descriptor holds a byte lock at an offset in [first, end). */
    bool (*has_locked_byte)(const os_table *os, os_file file, uint64_t first, uint64_t end);
    int (*rename)(const os_table *os, const char *from, const char *to);
    /* Removes a file or an empty folder. */
    int (*remove)(const os_table *os, const char *path);
    int (*size)(const os_table *os, os_file file, uint64_t *size);
    /* Grows the file to `size`, reserving the space where the file system can, or truncates it. */
    int (*resize)(const os_table *os, os_file file, uint64_t size);
    /* Reads all `size` bytes. Returns ENODATA if the file ends first. */
    int (*read)(const os_table *os, os_file file, void *data, size_t size, uint64_t offset);
    int (*write)(const os_table *os, os_file file, const void *data, size_t size, uint64_t offset);
    int (*sync)(const os_table *os, os_file file);
    /* Hints that the kernel should drop the file's cached pages. */
    void (*drop_cache)(const os_table *os, os_file file);
    /* Hints that these bytes will be read soon. */
    void (*read_ahead)(const os_table *os, os_file file, uint64_t offset, uint64_t size);
    /* Turns direct I/O, which bypasses the page cache, on or off for a descriptor. */
    int (*set_direct)(const os_table *os, os_file file, bool direct);

    /* `backend` is PAWL_LOG_IO_URING or PAWL_LOG_PWRITE. */
    int (*open_writer)(const os_table *os, os_file file, pawl_log_backend backend,
                       os_writer **writer);
    void (*close_writer)(const os_table *os, os_writer *writer);
    /* Writes some of the bytes, sets `*written` to how many, and returns once those are on disk. */
    int (*write_synced)(const os_table *os, os_writer *writer, const void *data, size_t size,
                        uint64_t offset, size_t *written);

    /* Calls `commit`, at most once, and returns its result. LMDB does its own I/O, so this is where
     * a simulated disk sees the store's commits. */
    int (*commit_store)(const os_table *os, int (*commit)(void *transaction), void *transaction);
};

extern const os_table os_linux;

#endif
