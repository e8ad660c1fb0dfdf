/* The log's two back ends, io_uring and pwrite. These functions are entries of os_linux, and
 * os/base/os.h describes them. */
#ifndef PAWL_OS_WRITER_H
#define PAWL_OS_WRITER_H

#include "os/base/os.h"

int linux_open_writer(const os_table *os, os_file file, pawl_log_backend backend,
                      os_writer **writer);
void linux_close_writer(const os_table *os, os_writer *writer);
int linux_write_synced(const os_table *os, os_writer *writer, const void *data, size_t size,
                       uint64_t offset, size_t *written);

#endif
