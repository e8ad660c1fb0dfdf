/* The simulated disk takes the table's word that it syncs, and a kill cannot tell. So this watches
 * what the real table asks of the kernel; the linker routes those calls through here. */
#include "modes.h"
#include "verdict.h"

#include "os/base/os.h"

#include <liburing.h>
#include <sys/uio.h>

/* Only the calling thread's are of interest, and other modes have many threads. */
static _Thread_local uint32_t syncs;

int __real_fsync(int descriptor);
int __real_fdatasync(int descriptor);
int __real_io_uring_submit_and_wait(struct io_uring *ring, unsigned count);

int __wrap_fsync(int descriptor) {
    syncs++;
    return __real_fsync(descriptor);
}

int __wrap_fdatasync(int descriptor) {
    syncs++;
    return __real_fdatasync(descriptor);
}

int __wrap_io_uring_submit_and_wait(struct io_uring *ring, unsigned count) {
    for (unsigned at = ring->sq.sqe_head; at != ring->sq.sqe_tail; at++) {
        const struct io_uring_sqe *request = &ring->sq.sqes[at & *ring->sq.kring_mask];
        syncs += request->opcode == IORING_OP_WRITE && (request->rw_flags & RWF_DSYNC) != 0;
    }
    return __real_io_uring_submit_and_wait(ring, count);
}

static void expect_one_sync(const char *of) {
    DEMAND(syncs == 1, "%s asked for %u syncs", of, syncs);
    syncs = 0;
    tally(of, 1);
}

static void check_back_end(os_file file, pawl_log_backend backend, const char *name) {
    static const uint8_t sector[OS_SECTOR_BYTES];
    const os_table *os = &os_linux;
    os_writer *writer = NULL;
    size_t written = 0;
    if (os->open_writer(os, file, backend, &writer) != 0) {
        DEMAND(backend == PAWL_LOG_IO_URING, "the pwrite back end does not start");
        tally("skipped, as the kernel refuses io_uring", 1);
        return;
    }
    DEMAND_SYSTEM(os->write_synced(os, writer, sector, sizeof sector, 0, &written) == 0);
    expect_one_sync(name);
    os->close_writer(os, writer);
}

void mode_syncs(const file_path *folder, uint64_t seed) {
    (void)seed;
    const os_table *os = &os_linux;
    os_file file = OS_NO_FILE;
    DEMAND_SYSTEM(os->open(os, path_within(folder, "file").text, OS_OPEN_CREATE, &file) == 0);
    DEMAND_SYSTEM(os->sync(os, file) == 0);
    expect_one_sync("a file's sync");
    check_back_end(file, PAWL_LOG_PWRITE, "a write through pwrite");
    check_back_end(file, PAWL_LOG_IO_URING, "a write through io_uring");
    os->close(os, file);
}
