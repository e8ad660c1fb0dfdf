#include "ecs/clients/contents.h"

#include "os/base/bytes.h"

/* Differences that lie closer than this share a patch, so patches never take much more than the
 * whole would. */
enum { PATCH_GAP_BYTES = 2 * sizeof(contents_patch) };

/* Gives the copy room for `size` bytes and not far more, and keeps its first `kept`. Contents that
 * have grown are likely to grow again. */
static pawl_status fit(const os_table *os, contents_copy *copy, size_t size) {
    if (copy->bytes != NULL && size <= copy->capacity && size >= copy->capacity / 2) {
        return PAWL_OK;
    }
    const size_t capacity = copy->size > 0 && size > copy->size ? size + size / 4 : size;
    uint8_t *bytes = memory_allocate(os, capacity);
    if (bytes == NULL) {
        return FAIL_MEMORY();
    }
    if (copy->bytes != NULL) {
        memcpy(bytes, copy->bytes, copy->kept);
    }
    memory_release(os, copy->bytes);
    copy->bytes = bytes;
    copy->capacity = (uint32_t)capacity;
    return PAWL_OK;
}

/* Makes the copy's first `kept` bytes those of `contents`, and lists the patches that do so. */
static pawl_status patch(const os_table *os, contents_editor *editor, size_t element_size,
                         const uint8_t *contents, contents_copy *copy) {
    for (size_t from = 0, to = 0;
         (from = bytes_find_difference(contents, copy->bytes, from, copy->kept)) < copy->kept;
         from = to) {
        to = bytes_find_agreement(contents, copy->bytes, from, copy->kept, PATCH_GAP_BYTES);
        from -= from % element_size;
        to += (element_size - to % element_size) % element_size;
        const contents_patch found = {(uint32_t)from, (uint32_t)(to - from)};
        PAWL_TRY(buffer_append(os, &editor->patches, &found, sizeof found));
        memcpy(copy->bytes + from, contents + from, to - from);
        copy->patch_count++;
        copy->edit_bytes += sizeof found + found.size;
    }
    return PAWL_OK;
}

pawl_status contents_refresh(const os_table *os, contents_editor *editor, pawl_txn *txn,
                             const schema_field *field, const uint8_t *value, contents_copy *copy,
                             bool *has_changed) {
    const uint64_t place = handle_at(value + field->offset).place;
    const size_t size = contents_size(field, value);
    if (size == 0) {
        *has_changed |= copy->size > 0;
        contents_release(os, copy);
        return PAWL_OK;
    }
    copy->kept = (uint32_t)min_u64(size, copy->size);
    copy->patch_count = 0;
    copy->edit_bytes = size - copy->kept;
    copy->first_patch = editor->patches.size / sizeof(contents_patch);
    if (place == copy->place && size == copy->size) {
        return PAWL_OK;
    }
    const uint8_t *contents = NULL;
    PAWL_TRY(db_contents(txn, field, value, &contents));
    if (!elements_are_always_clean(field)) {
        PAWL_TRY(MEMORY_RESERVE(os, editor->cleaned.data, editor->cleaned.capacity, size));
        elements_clean(field, contents, size, editor->cleaned.data);
        contents = editor->cleaned.data;
    }
    PAWL_TRY(fit(os, copy, size));
    PAWL_TRY(patch(os, editor, field->element_size, contents, copy));
    memcpy(copy->bytes + copy->kept, contents + copy->kept, size - copy->kept);
    *has_changed |= copy->edit_bytes > 0 || size != copy->size;
    copy->place = place;
    copy->size = (uint32_t)size;
    return PAWL_OK;
}

void contents_release(const os_table *os, contents_copy *copy) {
    memory_release(os, copy->bytes);
    *copy = (contents_copy){0};
}

void contents_encode_edit(const contents_editor *editor, const contents_copy *copy, encoder *out) {
    encode_number(out, copy->kept, 4);
    encode_number(out, copy->patch_count, 4);
    for (uint32_t i = 0; i < copy->patch_count; i++) {
        const contents_patch *next =
            (const contents_patch *)editor->patches.data + copy->first_patch + i;
        encode_bytes(out, next, sizeof *next);
        encode_bytes(out, copy->bytes + next->offset, next->size);
    }
    if (copy->size > copy->kept) {
        encode_bytes(out, copy->bytes + copy->kept, copy->size - copy->kept);
    }
}

void contents_encode_whole(const contents_copy *copy, encoder *out) {
    encode_number(out, 0, EDIT_HEAD_BYTES);
    encode_bytes(out, copy->bytes, copy->size);
}
