/* Structs that cross the API, which the caller may have compiled at another size. */
#ifndef PAWL_DB_ABI_H
#define PAWL_DB_ABI_H

#include "os/error.h"

#include <string.h>

/* Members that the caller lacks read as zero, and so does all of a null `from`. */
static inline pawl_status abi_read(void *to, size_t size, const void *from, size_t from_size) {
    if (LIKELY(from != NULL && from_size == size)) {
        memcpy(to, from, size);
        return PAWL_OK;
    }
    memset(to, 0, size);
    if (from == NULL) {
        return PAWL_OK;
    }
    for (size_t i = size; i < from_size; i++) {
        if (((const uint8_t *)from)[i] != 0) {
            return FAIL(PAWL_INVALID, "a struct sets a member that Pawl %s does not know",
                        PAWL_VERSION);
        }
    }
    memcpy(to, from, from_size < size ? from_size : size);
    return PAWL_OK;
}

static inline void abi_write(void *to, size_t size, const void *from, size_t from_size) {
    memset(to, 0, size);
    memcpy(to, from, from_size < size ? from_size : size);
}

/* In a descriptor, zero means the default. */
static inline uint64_t or_default(uint64_t value, uint64_t usual) {
    return value != 0 ? value : usual;
}

/* Reads element `i` of the caller's array. */
#define ABI_ELEMENT(to, array, i, element_size) \
    abi_read(to, sizeof *(to), (const uint8_t *)(array) + (i) * (element_size), element_size)

#define REQUIRE(pointer)                                                  \
    do {                                                                  \
        if (UNLIKELY((pointer) == NULL)) {                                \
            return FAIL(PAWL_INVALID, "`%s` must not be null", #pointer); \
        }                                                                 \
    } while (0)

#endif
