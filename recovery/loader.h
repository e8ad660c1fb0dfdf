/* Builds the world in memory from streams of bytes. */
#ifndef PAWL_RECOVERY_LOADER_H
#define PAWL_RECOVERY_LOADER_H

#include "db/db.h"

typedef struct loader {
    pawl_db *db;
    byte_buffer *enabled; /* by archetype: the stream COLUMN_ENABLED */
} loader;

pawl_status loader_open(loader *loading, pawl_db *db);
void loader_close(loader *loading);

enum { REGISTER_BYTES = REGISTER_COUNT * sizeof(uint64_t) };

/* Two stream_sinks, whose `user` is the loader. The first takes only the registers, and must have
 * seen them all before the second takes the rest. */
pawl_status loader_write_registers(void *user, uint32_t stream, uint64_t offset,
                                   const uint8_t *bytes, size_t size);
pawl_status loader_write(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                         size_t size);

/* Checks what was written, and builds all that follows from it: bits, the entity map, the indexes.
 */
pawl_status loader_finish(loader *loading);

#endif
