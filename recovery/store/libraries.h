/* Checks the versions of the libraries that decide what the files' bytes mean. They are loaded at
 * run time, and so may differ from those that Pawl was built with. */
#ifndef PAWL_RECOVERY_STORE_LIBRARIES_H
#define PAWL_RECOVERY_STORE_LIBRARIES_H

#include <pawl/base.h>

/* Returns PAWL_INVALID unless LMDB has the file format of 0.9, and xxHash has the final XXH3. */
pawl_status libraries_check(void);

/* Returns PAWL_INVALID if this LMDB cannot be trusted to write the store at `path`, whose pages
 * have `page_bytes`. */
pawl_status libraries_check_page_size(const char *path, uint64_t page_bytes);

#endif
