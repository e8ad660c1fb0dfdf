/* Writes and syncs in one step: through io_uring with RWF_DSYNC, or with pwrite and fdatasync. */
#include "os/writer.h"

#include "os/base/memory.h"

#include <errno.h>
#include <liburing.h>
#include <sys/uio.h>
#include <unistd.h>

struct os_writer {
    int descriptor;
    bool has_ring;
    struct io_uring ring;
};

static bool ring_can_write(struct io_uring *ring) {
    struct io_uring_probe *probe = io_uring_get_probe_ring(ring);
    const bool supported = probe != NULL && io_uring_opcode_supported(probe, IORING_OP_WRITE);
    io_uring_free_probe(probe);
    return supported;
}

int linux_open_writer(const os_table *os, os_file file, pawl_log_backend backend,
                      os_writer **writer) {
    os_writer *opened = memory_zeroed(os, sizeof *opened);
    if (opened == NULL) {
        return ENOMEM;
    }
    opened->descriptor = file.handle;
    if (backend == PAWL_LOG_IO_URING) {
        const int result = io_uring_queue_init(2, &opened->ring, 0);
        opened->has_ring = result == 0;
        if (!opened->has_ring || !ring_can_write(&opened->ring)) {
            linux_close_writer(os, opened);
            return result < 0 ? -result : ENOSYS;
        }
    }
    *writer = opened;
    return 0;
}

void linux_close_writer(const os_table *os, os_writer *writer) {
    if (writer->has_ring) {
        io_uring_queue_exit(&writer->ring);
    }
    memory_release(os, writer);
}

/* Returns the number of bytes written, or a negated errno value. It waits for its own request, so
 * that no request outlives its thread or the ring. */
static int ring_write(os_writer *writer, const void *data, size_t size, uint64_t offset) {
    struct io_uring_sqe *request = io_uring_get_sqe(&writer->ring);
    if (request == NULL) {
        return -EBUSY;
    }
    io_uring_prep_write(request, writer->descriptor, data, (unsigned)size, offset);
    request->rw_flags = RWF_DSYNC; /* io_uring_prep_write clears this, so it comes after */
    for (;;) {
        const int submitted = io_uring_submit_and_wait(&writer->ring, 1);
        struct io_uring_cqe *completion = NULL;
        if (io_uring_peek_cqe(&writer->ring, &completion) == 0) {
            const int result = completion->res;
            io_uring_cqe_seen(&writer->ring, completion);
            return result;
        }
        if (submitted < 0 && submitted != -EINTR && submitted != -EAGAIN) {
            return submitted;
        }
    }
}

/* Returns the number of bytes written, or a negated errno value. */
static ssize_t plain_write(const os_writer *writer, const void *data, size_t size,
                           uint64_t offset) {
    const ssize_t written = pwrite(writer->descriptor, data, size, (off_t)offset);
    return written < 0 || fdatasync(writer->descriptor) != 0 ? -errno : written;
}

/* Returns the number of bytes written, or a negated errno value. */
static ssize_t write_once(os_writer *writer, const void *data, size_t size, uint64_t offset) {
    if (writer->has_ring) {
        /* io_uring needs a kernel worker for each thread that submits. At the limit on threads
         * none can start, and it cancels the request. That is no fault of the disk. */
        const int result = ring_write(writer, data, size, offset);
        if (result != -ECANCELED) {
            return result;
        }
    }
    return plain_write(writer, data, size, offset);
}

int linux_write_synced(const os_table *os, os_writer *writer, const void *data, size_t size,
                       uint64_t offset, size_t *written) {
    (void)os;
    ssize_t result = 0;
    do {
        result = write_once(writer, data, size, offset);
    } while (result == -EINTR);
    if (result <= 0) {
        return result == 0 ? EIO : (int)-result;
    }
    *written = (size_t)result;
    return 0;
}
