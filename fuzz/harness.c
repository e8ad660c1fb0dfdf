#include "fuzz/harness.h"

#include "recovery/store/folder.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    size_t used_bytes;
    size_t cap_bytes;
    int64_t now_ns;
    uint64_t randoms;
} machine;

void check_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\nThe last error was: %s\n", file, line, condition,
            pawl_last_error());
    abort();
}

void cap_memory(size_t bytes) {
    machine.cap_bytes = bytes;
}

static void *capped_allocate(const os_table *os, size_t size, size_t alignment) {
    if (size > machine.cap_bytes || machine.used_bytes > machine.cap_bytes - size) {
        return NULL;
    }
    void *memory = os_linux.allocate(os, size, alignment);
    machine.used_bytes += malloc_usable_size(memory);
    return memory;
}

static void capped_release(const os_table *os, void *memory) {
    machine.used_bytes -= malloc_usable_size(memory);
    os_linux.release(os, memory);
}

/* From the heap, where the address sanitizer knows the bounds. */
static void *capped_map(const os_table *os, size_t size, bool for_io) {
    (void)for_io;
    void *memory = capped_allocate(os, size, OS_SECTOR_BYTES);
    return memory != NULL ? memset(memory, 0, size) : NULL;
}

static void capped_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    (void)for_io;
    (void)size;
    capped_release(os, memory);
}

static int64_t counted_ns(const os_table *os) {
    (void)os;
    return machine.now_ns += 1000;
}

static void skip_until(const os_table *os, int64_t monotonic_ns) {
    (void)os;
    machine.now_ns = monotonic_ns > machine.now_ns ? monotonic_ns : machine.now_ns;
}

static uint64_t counted_random(const os_table *os) {
    (void)os;
    return ++machine.randoms * UINT64_C(0x9e3779b97f4a7c15);
}

static void spoil_memory(const os_table *os, void *memory, size_t size) {
    (void)os;
    memset(memory, 0xa5, size);
}

static int skip_sync(const os_table *os, os_file file) {
    (void)os;
    (void)file;
    return 0;
}

const os_table *fuzz_os(void) {
    static os_table table;
    if (table.allocate == NULL) {
        table = os_linux;
        table.allocate = capped_allocate;
        table.release = capped_release;
        table.map = capped_map;
        table.unmap = capped_unmap;
        table.discard = spoil_memory;
        table.monotonic_ns = table.wall_ns = counted_ns;
        table.sleep_until = skip_until;
        table.random = counted_random;
        table.start_thread = NULL;
        table.sync = skip_sync;
    }
    return &table;
}

static void remove_file(void *user, const char *name) {
    (void)user;
    CHECK(remove(folder_path(scratch_folder(), name).text) == 0);
}

void empty_scratch_folder(void) {
    CHECK(os_linux.list_folder(&os_linux, scratch_folder(), remove_file, NULL) == 0);
}

static void remove_scratch_folder(void) {
    empty_scratch_folder();
    CHECK(remove(scratch_folder()) == 0);
}

const char *scratch_folder(void) {
    static file_path path;
    if (path.text[0] == '\0') {
        path = folder_path(access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp", "pawl-fuzz-XXXXXX");
        CHECK(mkdtemp(path.text) != NULL);
        CHECK(atexit(remove_scratch_folder) == 0);
    }
    return path.text;
}

static os_file open_scratch_file(const char *name, os_open_mode mode) {
    os_file file = OS_NO_FILE;
    CHECK(os_linux.open(&os_linux, folder_path(scratch_folder(), name).text, mode, &file) == 0);
    return file;
}

void write_scratch_file(const char *name, const void *bytes, size_t size) {
    const os_file file = open_scratch_file(name, OS_OPEN_CREATE);
    CHECK(os_linux.write(&os_linux, file, bytes, size, 0) == 0);
    CHECK(os_linux.resize(&os_linux, file, size) == 0);
    os_linux.close(&os_linux, file);
}

size_t read_scratch_file(const char *name, void *bytes, size_t capacity) {
    const os_file file = open_scratch_file(name, OS_OPEN_READ);
    uint64_t size = 0;
    CHECK(os_linux.size(&os_linux, file, &size) == 0 && size <= capacity);
    CHECK(os_linux.read(&os_linux, file, bytes, size, 0) == 0);
    os_linux.close(&os_linux, file);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    memset(&machine, 0, sizeof machine);
    cap_memory(TIGHT_MEMORY_BYTES);
    fuzz_one(&(input){data, size});
    CHECK(machine.used_bytes == 0);
    return 0;
}
