#include "edits.h"

#include "failure.h"

pawl_status edit_check(reader *from, const pawl_field *field, size_t old_size, uint64_t size) {
    const uint32_t element = element_bytes(field);
    const uint64_t kept = read_number(from, 4);
    WELL_FORMED(size <= PAWL_MAX_VALUE_BYTES && kept <= size && kept <= old_size &&
                    kept % element == 0,
                "a frame with contents that are too large, or that keep what is not there");
    for (uint64_t patches = read_number(from, 4), end = 0; patches > 0; patches--) {
        const uint64_t offset = read_number(from, 4);
        const uint64_t bytes = read_number(from, 4);
        WELL_FORMED(offset >= end && bytes > 0 && offset + bytes <= kept && offset % element == 0 &&
                        bytes % element == 0,
                    "a frame with a patch out of place");
        (void)read_bytes(from, bytes);
        end = offset + bytes;
    }
    (void)read_bytes(from, size - kept);
    WELL_FORMED(!from->ran_out, "a frame that is cut short");
    return PAWL_OK;
}

/* Takes the next `size` bytes for the contents at an offset. Returns whether that changed them. */
static bool overwrite(reader *from, const pawl_field *field, size_t offset, size_t size,
                      held_contents *held) {
    const uint8_t *bytes = read_bytes(from, size);
    if (bytes == NULL || size == 0 ||
        (offset + size <= held->size && memcmp(held->bytes + offset, bytes, size) == 0)) {
        return false;
    }
    sanitize_elements(field, memcpy(held->bytes + offset, bytes, size), size);
    return true;
}

bool edit_apply(reader *from, const pawl_field *field, size_t size, held_contents *held) {
    const size_t kept = read_number(from, 4);
    bool has_changed = size != held->size;
    for (uint64_t patches = read_number(from, 4); patches > 0; patches--) {
        const size_t offset = read_number(from, 4);
        const size_t bytes = read_number(from, 4);
        has_changed |= overwrite(from, field, offset, bytes, held);
    }
    has_changed |= overwrite(from, field, kept, size - kept, held);
    held->size = (uint32_t)size;
    if (size > 0) {
        held->bytes[size] = 0;
    }
    return has_changed;
}
