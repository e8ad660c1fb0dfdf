#include "raw.h"

#include "world.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define FILE_BYTES CHECKPOINT_BYTES

enum { BLOCK_BYTES = 4096 };

typedef struct raw_file {
    int descriptor;
    bool has_ring;
    struct io_uring ring;
    uint64_t *buffer;
    uint32_t size; /* of a write: whole blocks, as direct I/O needs */
    uint64_t writes;
} raw_file;

/* Random bytes, because some disks treat zeroes specially. */
static uint64_t *allocate_noise(size_t size) {
    uint64_t *words = allocate(1, size);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        words[i] = scramble(i);
    }
    return words;
}

/* Writing over written blocks changes no metadata, so a sync has only the data to wait for. */
static void fill_file(int descriptor) {
    uint64_t *noise = allocate_noise(MEBIBYTE);
    errno = posix_fallocate(descriptor, 0, FILE_BYTES);
    check_system(errno == 0, "allocate the raw file");
    for (uint64_t done = 0; done < FILE_BYTES; done += MEBIBYTE) {
        check_system(write(descriptor, noise, MEBIBYTE) == MEBIBYTE, "fill the raw file");
    }
    check_system(fsync(descriptor) == 0, "sync the raw file");
    free(noise);
}

void *raw_open(bench_venue *venue) {
    const pawl_db_stats stats = world_stats(venue->pawl->db);
    raw_file *raw = allocate(1, sizeof *raw);
    raw->size = (venue->setting + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    raw->buffer = allocate_noise(raw->size);
    raw->descriptor = open(venue->path, O_RDWR | O_CREAT | (stats.direct_io ? O_DIRECT : 0), 0666);
    check_system(raw->descriptor >= 0, "create the raw file");
    fill_file(raw->descriptor);
    raw->has_ring = stats.log_backend == PAWL_LOG_IO_URING;
    if (raw->has_ring) {
        errno = -io_uring_queue_init(1, &raw->ring, 0);
        check_system(errno == 0, "set up io_uring");
    }
    return raw;
}

static off_t offset_of(const raw_file *raw, uint64_t write_number) {
    return (off_t)(write_number % (FILE_BYTES / raw->size) * raw->size);
}

static bool write_through_ring(raw_file *raw, off_t offset) {
    struct io_uring_sqe *request = io_uring_get_sqe(&raw->ring);
    io_uring_prep_write(request, raw->descriptor, raw->buffer, raw->size, (uint64_t)offset);
    request->rw_flags = RWF_DSYNC;
    struct io_uring_cqe *completion = NULL;
    while (io_uring_peek_cqe(&raw->ring, &completion) != 0) {
        const int submitted = io_uring_submit_and_wait(&raw->ring, 1);
        if (submitted < 0 && submitted != -EINTR) {
            errno = -submitted;
            return false;
        }
    }
    const int written = completion->res;
    io_uring_cqe_seen(&raw->ring, completion);
    errno = written < 0 ? -written : EIO;
    return written == (int)raw->size;
}

static bool write_plainly(const raw_file *raw, off_t offset) {
    return pwrite(raw->descriptor, raw->buffer, raw->size, offset) == raw->size &&
           fdatasync(raw->descriptor) == 0;
}

lap raw_step(void *state) {
    raw_file *raw = state;
    raw->buffer[0] = ++raw->writes; /* so raw_close can tell that the last write arrived */
    const off_t offset = offset_of(raw, raw->writes);
    const int64_t start = now_ns();
    check_system(raw->has_ring ? write_through_ring(raw, offset) : write_plainly(raw, offset),
                 "write the raw file");
    return lap_since(start, 1);
}

void raw_close(void *state) {
    raw_file *raw = state;
    void *stored = allocate(1, raw->size);
    check_system(pread(raw->descriptor, stored, raw->size, offset_of(raw, raw->writes)) ==
                     raw->size,
                 "read the raw file");
    if (memcmp(stored, raw->buffer, raw->size) != 0) {
        fail("wrong result: the raw file lacks its last write");
    }
    if (raw->has_ring) {
        io_uring_queue_exit(&raw->ring);
    }
    close(raw->descriptor);
    free(stored);
    free(raw->buffer);
    free(raw);
}
