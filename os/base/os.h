/* Everything that Pawl asks of the operating system, as one table that tests replace.
 * File functions return 0 or an errno value. */
#ifndef PAWL_OS_BASE_OS_H
#define PAWL_OS_BASE_OS_H

#include <pawl/db.h>

#include <pthread.h>

typedef struct os_file {
    int32_t handle; /* negative: none */
} os_file;

#define OS_NO_FILE ((os_file){-1})
#define OS_SECOND_NS INT64_C(1000000000)
#define OS_MILLISECOND_NS INT64_C(1000000)

enum { OS_SECTOR_BYTES = 4096, OS_HUGE_PAGE_BYTES = 2 << 20 };

typedef enum os_open_mode {
    OS_OPEN_READ,
    OS_OPEN_WRITE,
    OS_OPEN_CREATE,
    OS_OPEN_FOLDER
} os_open_mode;

/* Writes to one file through one back end, one write at a time. */
typedef struct os_writer os_writer;

typedef struct os_table os_table;
struct os_table {
    void *context;

    void *(*allocate)(const os_table *os, size_t size, size_t alignment);
    void (*release)(const os_table *os, void *memory);
    /* Zeroed whole pages. Those `for_io` are safe for direct I/O while the host forks. */
    void *(*map)(const os_table *os, size_t size, bool for_io);
    void (*unmap)(const os_table *os, void *memory, size_t size, bool for_io);
    /* A hint that some whole pages of a map hold nothing that matters. */
    void (*discard)(const os_table *os, void *memory, size_t size);

    int64_t (*monotonic_ns)(const os_table *os);
    int64_t (*wall_ns)(const os_table *os);
    /* May return early, as on a signal. */
    void (*sleep_until)(const os_table *os, int64_t monotonic_ns);
    uint64_t (*random)(const os_table *os);

    /* Null: the log and checkpoints get no threads, and whoever waits for them does their work. */
    int (*start_thread)(const os_table *os, pthread_t *thread, const char *name,
                        void *(*body)(void *), void *argument);

    int (*make_folder)(const os_table *os, const char *path);
    int (*list_folder)(const os_table *os, const char *path,
                       void (*visit)(void *user, const char *name), void *user);
    /* Whether `path`, of which only the parent need exist, lies anywhere below `folder`. */
    bool (*is_below)(const os_table *os, const char *path, const char *folder);
    int (*open)(const os_table *os, const char *path, os_open_mode mode, os_file *file);
    void (*close)(const os_table *os, os_file file);
    /* Keeps a descriptor that a dependency opened from the programs that the host starts. */
    void (*close_on_exec)(const os_table *os, os_file file);
    /* Exclusive until the file is closed. EWOULDBLOCK if someone else holds it. */
    int (*lock)(const os_table *os, os_file file);
    /* Marks a file with a number until it is closed or marked anew. Nobody ever waits for a mark.
     */
    void (*lock_byte)(const os_table *os, os_file file, uint64_t number);
    /* Whether another descriptor has marked it with a number in [first, end). */
    bool (*has_locked_byte)(const os_table *os, os_file file, uint64_t first, uint64_t end);
    int (*rename)(const os_table *os, const char *from, const char *to);
    /* A file, or an empty folder. */
    int (*remove)(const os_table *os, const char *path);
    int (*size)(const os_table *os, os_file file, uint64_t *size);
    /* Grows the file to `size` with its space reserved, or cuts it. */
    int (*resize)(const os_table *os, os_file file, uint64_t size);
    /* All of it, or ENODATA at the end of the file. */
    int (*read)(const os_table *os, os_file file, void *data, size_t size, uint64_t offset);
    int (*write)(const os_table *os, os_file file, const void *data, size_t size, uint64_t offset);
    int (*sync)(const os_table *os, os_file file);
    void (*drop_cache)(const os_table *os, os_file file);
    /* A hint that these bytes will be read soon. */
    void (*read_ahead)(const os_table *os, os_file file, uint64_t offset, uint64_t size);
    int (*set_direct)(const os_table *os, os_file file, bool direct);

    /* `backend` is PAWL_LOG_IO_URING or PAWL_LOG_PWRITE. */
    int (*open_writer)(const os_table *os, os_file file, pawl_log_backend backend,
                       os_writer **writer);
    void (*close_writer)(const os_table *os, os_writer *writer);
    /* Writes some of the bytes, and returns once those are on disk. */
    int (*write_synced)(const os_table *os, os_writer *writer, const void *data, size_t size,
                        uint64_t offset, size_t *written);

    /* LMDB does its own I/O, so a simulation sees it here: `commit` must be called at most once. */
    int (*commit_store)(const os_table *os, int (*commit)(void *transaction), void *transaction);
};

extern const os_table os_linux;

#endif
