#include "db/txn/contents.h"

#include "db/txn/write.h"

#include <inttypes.h>

pawl_status contents_check_members(const schema_component *component, pawl_entity entity,
                                   const uint8_t *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        const value_handle given = handle_at(value + field->offset);
        if (!handle_is_zero(given) && (given.owner & ~(uint32_t)HANDLE_KIND_MASK) !=
                                          handle_owner(entity, field->offset, given.count)) {
            return FAIL(
                PAWL_INVALID,
                "component \"%s\": the member \"%s\" that is written to entity %" PRIu64
                " was changed, copied from elsewhere, or never set by Pawl; leave it as it was "
                "read, or as zeroes, and change its contents with pawl_txn_set",
                component->name, field->name, entity.id);
        }
    }
    return PAWL_OK;
}

/* Adds a blob to the transaction's own. */
static pawl_status add_blob(pawl_txn *txn, size_t capacity, staged_contents **added) {
    void *memory = NULL;
    PAWL_TRY(write_set_allocate(&txn->writes, sizeof **added, &memory));
    PAWL_TRY(write_set_charge(&txn->writes, capacity));
    heap_blob *blob = blob_create(txn->world->os, capacity);
    if (blob == NULL) {
        txn->writes.room_bytes += capacity;
        return FAIL_MEMORY();
    }
    *added = blob->staged = memory;
    **added = (staged_contents){.next = txn->contents, .blob = blob, .changed_from = UINT32_MAX};
    txn->contents = *added;
    txn->uses_contents = true;
    return PAWL_OK;
}

/* Copies contents that are paged out. A commit that has patched them meanwhile has brought them
 * back. */
OUT_OF_LINE static pawl_status read_back(pawl_txn *txn, value_handle handle, size_t size,
                                         uint8_t *to) {
    db_storage *storage = &txn->world->storage;
    const pawl_status status = heap_read_back(storage, handle.place, to, size);
    const heap_blob *blob = heap_find(&storage->heap, handle.place);
    if (blob != NULL) {
        memcpy(to, blob->bytes, size);
    }
    return blob != NULL ? PAWL_OK : status;
}

pawl_status contents_read(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                          const uint8_t **contents) {
    *contents = handle_contents(&txn->world->storage.heap, value + field->offset);
    if (LIKELY(*contents != NULL)) {
        return PAWL_OK;
    }
    const size_t size = contents_size(field, value);
    txn->uses_contents = true;
    PAWL_TRY(
        MEMORY_RESERVE(txn->world->os, txn->read_back.data, txn->read_back.capacity, size + 1));
    *contents = txn->read_back.data;
    return read_back(txn, handle_at(value + field->offset), size, txn->read_back.data);
}

/* The low bit tells a copy that was read back from a blob that is borrowed. */
static uint64_t key_of_copy(value_handle handle) {
    return (handle.place >> EDITION_BITS) << 1 | 1;
}

/* A snapshot sees one edition of a slot, so one copy serves until a rollback frees it. */
OUT_OF_LINE static pawl_status lend_copy(pawl_txn *txn, value_handle handle, size_t size,
                                         const uint8_t **contents) {
    *contents = hash_map_get_pointer(&txn->borrowed, key_of_copy(handle));
    if (*contents != NULL) {
        return PAWL_OK;
    }
    staged_contents *copy = NULL;
    PAWL_TRY(add_blob(txn, size, &copy));
    PAWL_TRY(read_back(txn, handle, size, copy->blob->bytes));
    if (hash_map_reserve(&txn->borrowed, txn->world->os, txn->borrowed.count + 1)) {
        hash_map_claim(&txn->borrowed, key_of_copy(handle))->pointer = copy->blob->bytes;
        copy->stored = handle;
    }
    *contents = copy->blob->bytes;
    return PAWL_OK;
}

pawl_status contents_lend(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                          const uint8_t **contents) {
    const value_handle handle = handle_at(value + field->offset);
    *contents = handle_contents(&txn->world->storage.heap, value + field->offset);
    if (UNLIKELY(*contents == NULL)) {
        return lend_copy(txn, handle, contents_size(field, value), contents);
    }
    if (txn->grant != NULL || handle.count == 0 || handle_kind_of(handle) != HANDLE_STORED) {
        return PAWL_OK;
    }
    if (!hash_map_reserve(&txn->borrowed, txn->world->os, txn->borrowed.count + 1)) {
        return FAIL_MEMORY();
    }
    heap_blob *blob = blob_of(*contents);
    hash_pair *pair = hash_map_claim(&txn->borrowed, (uintptr_t)blob);
    if (pair->pointer == NULL) {
        pair->pointer = blob;
        atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
        txn->uses_contents = true;
    }
    return PAWL_OK;
}

/* Stages the component as it is, and gives its member for the field. */
static pawl_status stage_member(pawl_txn *txn, row_ref *ref, uint32_t column,
                                const schema_field *field, uint8_t **member) {
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    txn->changes++;
    PAWL_TRY(row_stage_value(txn, ref, column, value));
    *member = staged_value(ref->staged, column) + field->offset;
    return PAWL_OK;
}

static void note_change(staged_contents *staged, size_t from, size_t to) {
    staged->changed_from = (uint32_t)min_u64(staged->changed_from, from);
    staged->changed_to = (uint32_t)max_u64(staged->changed_to, to);
}

static value_handle handle_of_staged(const row_ref *ref, const schema_field *field,
                                     const staged_contents *staged, size_t size) {
    return handle_of_pointer(staged->blob->bytes, size / field->element_size,
                             handle_owner(ref->entity, field->offset, size / field->element_size));
}

pawl_status contents_set(pawl_txn *txn, row_ref *ref, uint32_t column, const schema_field *field,
                         const void *bytes, size_t size) {
    const uint8_t *value = NULL;
    uint8_t *member = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    const uint8_t *old = contents_size(field, value) == size
                             ? handle_contents(&txn->world->storage.heap, value + field->offset)
                             : NULL;
    value_handle handle = {0};
    if (size > 0 && old != NULL && memcmp(old, bytes, size) == 0) {
        handle = handle_at(value + field->offset);
    } else if (size > 0) {
        staged_contents *staged = NULL;
        PAWL_TRY(add_blob(txn, size, &staged));
        memcpy(staged->blob->bytes, bytes, size);
        staged->blob->bytes[size] = 0;
        note_change(staged, 0, size);
        handle = handle_of_staged(ref, field, staged, size);
    }
    PAWL_TRY(stage_member(txn, ref, column, field, &member));
    handle_put(member, handle);
    return PAWL_OK;
}

/* Copies a field's contents into a blob of the transaction's own, with room for `size` bytes. One
 * that it has outgrown is likely to grow again. */
static pawl_status copy_contents(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                                 const staged_contents *own, size_t size, staged_contents **copy) {
    const size_t old_size = contents_size(field, value);
    const uint8_t *old = handle_contents(&txn->world->storage.heap, value + field->offset);
    PAWL_TRY(add_blob(
        txn, own != NULL && size > old_size ? min_u64(2 * size, PAWL_MAX_VALUE_BYTES) : size,
        copy));
    if (own != NULL) {
        note_change(*copy, own->changed_from, own->changed_to);
    }
    if (old == NULL) {
        return read_back(txn, handle_at(value + field->offset), old_size, (*copy)->blob->bytes);
    }
    memcpy((*copy)->blob->bytes, old, old_size);
    return PAWL_OK;
}

static void put_bytes(staged_contents *staged, size_t offset, const void *bytes, size_t size,
                      size_t new_size) {
    memmove(staged->blob->bytes + offset, bytes, size);
    staged->blob->bytes[new_size] = 0;
    note_change(staged, offset, offset + size);
}

static bool starts_character(uint8_t byte) {
    return (byte & 0xc0) != 0x80;
}

static pawl_status check_cut(const schema_component *component, const schema_field *field,
                             const uint8_t *contents, size_t old_size, size_t offset, size_t size) {
    return field->type != PAWL_TEXT || offset >= old_size ||
                   (starts_character(contents[offset]) &&
                    (offset + size >= old_size || starts_character(contents[offset + size])))
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "component \"%s\": a change of field \"%s\" would cut a character in two",
                      component->name, field->name);
}

pawl_status contents_overwrite(pawl_txn *txn, row_ref *ref, uint32_t column,
                               const schema_field *field, size_t offset, const void *bytes,
                               size_t size) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const uint8_t *value = NULL;
    uint8_t *member = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    const value_handle old = handle_at(value + field->offset);
    const size_t old_size = contents_size(field, value);
    const size_t new_size = max_u64(old_size, offset + size);
    ASSERT(offset <= old_size && size > 0 && new_size <= PAWL_MAX_VALUE_BYTES);
    staged_contents *own =
        handle_kind_of(old) == HANDLE_POINTER ? blob_of(old.pointer)->staged : NULL;
    /* A key is checked once it is whole, so it is never changed where it lies. */
    const bool copies =
        own == NULL || new_size > own->blob->capacity || field->is_keyed || field->is_caseless;
    if (copies) {
        PAWL_TRY(copy_contents(txn, field, value, own, new_size, &own));
    }
    uint8_t *contents = own->blob->bytes;
    PAWL_TRY(check_cut(component, field, contents, old_size, offset, size));
    if (copies) {
        put_bytes(own, offset, bytes, size, new_size);
        PAWL_TRY(contents_check_key(component, field, contents, new_size));
    } else if (txn->undo.depth > 0) {
        PAWL_TRY(undo_keep_value(txn, contents + offset, min_u64(size, old_size + 1 - offset)));
    }
    PAWL_TRY(stage_member(txn, ref, column, field, &member));
    if (!copies) {
        put_bytes(own, offset, bytes, size, new_size);
    }
    handle_put(member, handle_of_staged(ref, field, own, new_size));
    return PAWL_OK;
}

/* Pointers that were lent must not show it, so it always makes a copy. */
pawl_status contents_remove(pawl_txn *txn, row_ref *ref, uint32_t column, const schema_field *field,
                            size_t offset, size_t size) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const uint8_t *value = NULL;
    uint8_t *member = NULL;
    staged_contents *copy = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    const value_handle old = handle_at(value + field->offset);
    const size_t old_size = contents_size(field, value);
    const size_t new_size = old_size - size;
    ASSERT(size > 0 && offset + size <= old_size);
    if (new_size == 0) {
        return contents_set(txn, ref, column, field, NULL, 0);
    }
    PAWL_TRY(
        copy_contents(txn, field, value,
                      handle_kind_of(old) == HANDLE_POINTER ? blob_of(old.pointer)->staged : NULL,
                      old_size, &copy));
    uint8_t *contents = copy->blob->bytes;
    PAWL_TRY(check_cut(component, field, contents, old_size, offset, size));
    put_bytes(copy, offset, contents + offset + size, new_size - offset, new_size);
    PAWL_TRY(contents_check_key(component, field, contents, new_size));
    PAWL_TRY(stage_member(txn, ref, column, field, &member));
    handle_put(member, handle_of_staged(ref, field, copy, new_size));
    return PAWL_OK;
}

void contents_drop_until(pawl_txn *txn, const staged_contents *kept) {
    while (txn->contents != kept) {
        const staged_contents *dropped = txn->contents;
        txn->contents = dropped->next;
        if (dropped->changed_to == 0 && dropped->stored.count > 0) {
            hash_map_remove(&txn->borrowed, key_of_copy(dropped->stored));
        }
        txn->writes.room_bytes += dropped->blob->capacity;
        blob_release(txn->world->os, dropped->blob);
    }
}

OUT_OF_LINE void contents_end(pawl_txn *txn) {
    const os_table *os = txn->world->os;
    contents_drop_until(txn, NULL);
    for (size_t i = 0; txn->borrowed.count > 0 && i < txn->borrowed.capacity; i++) {
        blob_release(os, txn->borrowed.pairs[i].pointer);
    }
    hash_map_clear(&txn->borrowed, os);
    buffer_clear(os, &txn->read_back);
    txn->uses_contents = false;
}
