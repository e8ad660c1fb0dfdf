/* Bytes as a file to read, for targets whose scratch folder holds a world. */
#ifndef PAWL_FUZZ_MEMORY_FILE_H
#define PAWL_FUZZ_MEMORY_FILE_H

#include "cli/table/lines.h"

/* `encoding` is as for lines_open. */
LineReader *open_memory_file(const void *bytes, size_t size, const char *encoding);

#endif
