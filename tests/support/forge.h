/* Stores that hold what Pawl would never write, under the right checksums. */
#ifndef PAWL_TESTS_SUPPORT_FORGE_H
#define PAWL_TESTS_SUPPORT_FORGE_H

#include <stddef.h>
#include <stdint.h>

/* Changes bytes in the first piece of a stream. The world in the folder must not be open. */
void forge_store(const char *folder_name, uint32_t stream, size_t offset, const void *bytes,
                 size_t size);

#endif
