/* A handle: the member that stands for the contents of an unbounded field. It is a pawl_string, a
 * pawl_bytes or a pawl_list, and may be unaligned. The low bits of `owner` give its kind, and the
 * rest is a hash of the entity's id, the field's offset and the count.
 *
 * 1. Empty contents have a handle of zeroes.
 * 2. Every handle in a page, a version or a staged value was put there by Pawl. One that a caller
 *    gives is compared, and never followed.
 * 3. Pages and versions hold only the kind HANDLE_STORED. */
#ifndef PAWL_DB_HEAP_HANDLE_H
#define PAWL_DB_HEAP_HANDLE_H

#include "os/base/bits.h"

#include <pawl/schema.h>

#include <string.h>

typedef enum handle_kind {
    HANDLE_STORED,  /* `place` is one in the heap; see heap.h */
    HANDLE_POINTER, /* `place` is the address of the contents */
    HANDLE_PACKED,  /* the contents lie `place` bytes after the handle; see db/schema/packed.h */
    HANDLE_KIND_MASK
} handle_kind;

typedef struct value_handle {
    union {
        uint64_t place;
        const uint8_t *pointer;
    };
    uint32_t count; /* of elements */
    uint32_t owner;
} value_handle;

_Static_assert(sizeof(value_handle) == sizeof(pawl_string), "a handle is the public member");

static inline value_handle handle_at(const uint8_t *member) {
    value_handle handle;
    memcpy(&handle, member, sizeof handle);
    return handle;
}

static inline void handle_put(uint8_t *member, value_handle handle) {
    memcpy(member, handle.count > 0 ? &handle : &(value_handle){0}, sizeof handle);
}

static inline bool handle_is_zero(value_handle handle) {
    return (handle.place | handle.count | handle.owner) == 0;
}

static inline handle_kind handle_kind_of(value_handle handle) {
    return (handle_kind)(handle.owner & HANDLE_KIND_MASK);
}

/* The `owner` of a stored handle. */
static inline uint32_t handle_owner(pawl_entity entity, uint32_t offset, size_t count) {
    return ((uint32_t)(hash_word(hash_word(entity.id) + ((uint64_t)count << 16 | offset)) >> 32) |
            4U) &
           ~(uint32_t)HANDLE_KIND_MASK;
}

static inline value_handle handle_of_pointer(const void *contents, size_t count, uint32_t owner) {
    return (value_handle){
        .pointer = contents, .count = (uint32_t)count, .owner = owner | HANDLE_POINTER};
}

#endif
