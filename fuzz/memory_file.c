#include "fuzz/memory_file.h"

#include "fuzz/harness.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

LineReader *open_memory_file(const void *bytes, size_t size, const char *encoding) {
    static char path[32]; /* the reader keeps it as the file's name */
    const int file = memfd_create("input", MFD_CLOEXEC);
    CHECK(file >= 0 && write(file, bytes, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    LineReader *lines = lines_open(path, encoding);
    CHECK(lines != NULL && close(file) == 0);
    return lines;
}
