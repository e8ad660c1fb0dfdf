/* Routes a database's allocations through the application's allocator. */
#ifndef PAWL_OS_ALLOCATOR_H
#define PAWL_OS_ALLOCATOR_H

#include "os/base/os.h"

/* Sets `*os` to the table that the database should use: `base` itself if the options give no
 * allocator, and otherwise a copy of `base` that allocates through it. On failure `*os` is
 * `base`. */
pawl_status allocator_open(const os_table *base, const pawl_options *options, const os_table **os);
/* Frees a table that allocator_open made. Ignores any other table, and null. */
void allocator_close(const os_table *os);

#endif
