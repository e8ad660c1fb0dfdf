#include "support/counted_os.h"

#include <string.h>

static bool grant(counted_os *counted) {
    if (counted->allowed == 0) {
        return false;
    }
    counted->allowed--;
    counted->held++;
    return true;
}

static void *counted_allocate(const os_table *os, size_t size, size_t alignment) {
    void *memory = grant(os->context) ? os_linux.allocate(os, size, alignment) : NULL;
    return memory != NULL ? memset(memory, 0xa5, size) : NULL;
}

static void counted_release(const os_table *os, void *memory) {
    ((counted_os *)os->context)->held--;
    os_linux.release(os, memory);
}

static void *counted_map(const os_table *os, size_t size, bool for_io) {
    counted_os *counted = os->context;
    if (!grant(counted)) {
        return NULL;
    }
    counted->mapped_bytes += size;
    return os_linux.map(os, size, for_io);
}

static void counted_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    counted_os *counted = os->context;
    counted->held--;
    counted->mapped_bytes -= size;
    os_linux.unmap(os, memory, size, for_io);
}

void counted_os_init(counted_os *os) {
    *os = (counted_os){.table = os_linux, .allowed = SIZE_MAX};
    os->table.context = os;
    os->table.allocate = counted_allocate;
    os->table.release = counted_release;
    os->table.map = counted_map;
    os->table.unmap = counted_unmap;
}
