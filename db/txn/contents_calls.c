/* The public calls that read and change the contents of unbounded fields. */
#include "db/txn/by_id.h"
#include "db/txn/contents.h"

#include <pawl/tools.h>
#include <pawl/values.h>

#include <inttypes.h>

/* One unbounded field of one entity. */
typedef struct found_field {
    const schema_component *component;
    const schema_field *field;
    row_ref ref;
    uint32_t column;
    const uint8_t *value; /* of the component */
} found_field;

typedef enum field_use { USE_PEEK, USE_READ, USE_WRITE, USE_REMOVE } field_use;

/* An `element_size` of 0 stands for text alone, except in a peek or a removal, where it stands for
 * any. */
static pawl_status check_field(const found_field *found, size_t element_size, field_use use) {
    const schema_field *field = found->field;
    if (!field->is_unbounded) {
        return FAIL(PAWL_INVALID,
                    "field \"%s.%s\" has a fixed size; read and write it with its component",
                    found->component->name, field->name);
    }
    if (element_size == 0 && use != USE_PEEK && use != USE_REMOVE && field->type != PAWL_TEXT) {
        return FAIL(PAWL_INVALID, "field \"%s.%s\" is not text", found->component->name,
                    field->name);
    }
    return element_size == 0 ? PAWL_OK
                             : contents_check_element_size(found->component, field, element_size);
}

static pawl_status find(pawl_txn *txn, pawl_entity entity, const char *name, size_t element_size,
                        field_use use, found_field *found) {
    PAWL_TRY(
        schema_find_field(&txn->world->schema, name_of(name), &found->component, &found->field));
    PAWL_TRY(check_field(found, element_size, use));
    PAWL_TRY(txn_check_access(txn, found->component, use >= USE_WRITE));
    PAWL_TRY((use == USE_PEEK ? by_id_find : by_id_find_enabled)(txn, entity, found->component,
                                                                 &found->ref, &found->column));
    PAWL_TRY(row_note_read(txn, &found->ref, found->column));
    return row_value(txn, &found->ref, found->column, &found->value);
}

static pawl_status get(pawl_txn *txn, pawl_entity entity, const char *name, size_t element_size,
                       const void **elements, size_t *count) {
    found_field found;
    const uint8_t *contents = NULL;
    PAWL_TRY(find(txn, entity, name, element_size, USE_READ, &found));
    PAWL_TRY(contents_lend(txn, found.field, found.value, &contents));
    *elements = contents;
    if (count != NULL) {
        *count = handle_at(found.value + found.field->offset).count;
    }
    return PAWL_OK;
}

static pawl_status check_element_size(size_t element_size) {
    return element_size > 0
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "`element_size` must not be 0; it is 1 for text and bytes");
}

pawl_status pawl_txn_get(pawl_txn *txn, pawl_entity entity, const char *field, size_t element_size,
                         const void **elements, size_t *count) {
    REQUIRE(elements);
    *elements = NULL;
    if (count != NULL) {
        *count = 0;
    }
    PAWL_TRY(check_element_size(element_size));
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, get(txn, entity, field, element_size, elements, count));
}

pawl_status pawl_txn_get_text(pawl_txn *txn, pawl_entity entity, const char *field,
                              const char **text) {
    REQUIRE(text);
    *text = NULL;
    const void *contents = NULL;
    PAWL_TRY(txn_enter(txn));
    const pawl_status status = get(txn, entity, field, 0, &contents, NULL);
    *text = contents;
    return txn_leave(txn, status);
}

static pawl_status peek(pawl_txn *txn, pawl_entity entity, const char *name, void *to,
                        size_t size) {
    found_field found;
    const uint8_t *contents = NULL;
    PAWL_TRY(find(txn, entity, name, 0, USE_PEEK, &found));
    if (size != contents_size(found.field, found.value)) {
        return FAIL(PAWL_INVALID, "field \"%s\" of entity %" PRIu64 " has %zu bytes, not %zu", name,
                    entity.id, contents_size(found.field, found.value), size);
    }
    if (size > 0) {
        REQUIRE(to);
        PAWL_TRY(contents_read(txn, found.field, found.value, &contents));
        memcpy(to, contents, size);
    }
    return PAWL_OK;
}

pawl_status pawl_txn_peek_contents(pawl_txn *txn, pawl_entity entity, const char *field,
                                   void *contents, size_t size) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, peek(txn, entity, field, contents, size));
}

typedef enum change_kind { CHANGE_SET, CHANGE_APPEND, CHANGE_PATCH } change_kind;

typedef struct contents_change {
    change_kind kind;
    size_t element_size; /* as for check_field */
    size_t first;
    const void *elements;
    size_t count;
} contents_change;

static pawl_status check_part_is_there(const found_field *found, const char *name, size_t first,
                                       size_t count) {
    const size_t all = handle_at(found->value + found->field->offset).count;
    return first <= all && count <= all - first
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "field \"%s\" of entity %" PRIu64
                      " has %zu elements, so it lacks %zu from position %zu on",
                      name, found->ref.entity.id, all, count, first);
}

static pawl_status apply(pawl_txn *txn, pawl_entity entity, const char *name,
                         contents_change change) {
    found_field found;
    PAWL_TRY(find(txn, entity, name, change.element_size, USE_WRITE, &found));
    const schema_field *field = found.field;
    const size_t old_count = handle_at(found.value + field->offset).count;
    const size_t first = change.kind == CHANGE_APPEND ? old_count : change.first;
    if (change.kind == CHANGE_PATCH) {
        PAWL_TRY(check_part_is_there(&found, name, first, change.count));
    }
    if (change.count > PAWL_MAX_VALUE_BYTES / field->element_size - first) {
        return contents_explain_limit(found.component, field);
    }
    const size_t size = change.count * field->element_size;
    if (change.kind == CHANGE_SET) {
        PAWL_TRY(contents_check(found.component, field, change.elements, size));
        return contents_set(txn, &found.ref, found.column, field, change.elements, size);
    }
    PAWL_TRY(contents_check_part(found.component, field, change.elements, size));
    return size > 0 ? contents_overwrite(txn, &found.ref, found.column, field,
                                         first * field->element_size, change.elements, size)
                    : PAWL_OK;
}

static pawl_status change_elements(pawl_txn *txn, pawl_entity entity, const char *name,
                                   contents_change change) {
    PAWL_TRY(check_element_size(change.element_size));
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, apply(txn, entity, name, change));
}

static pawl_status change_text(pawl_txn *txn, pawl_entity entity, const char *name,
                               change_kind kind, const char *text) {
    REQUIRE(text);
    PAWL_TRY(txn_enter(txn));
    return txn_leave(
        txn, apply(txn, entity, name,
                   (contents_change){kind, 0, 0, text, strnlen(text, PAWL_MAX_VALUE_BYTES + 1)}));
}

pawl_status pawl_txn_set(pawl_txn *txn, pawl_entity entity, const char *field, size_t element_size,
                         const void *elements, size_t count) {
    return change_elements(txn, entity, field,
                           (contents_change){CHANGE_SET, element_size, 0, elements, count});
}

pawl_status pawl_txn_append(pawl_txn *txn, pawl_entity entity, const char *field,
                            size_t element_size, const void *elements, size_t count) {
    return change_elements(txn, entity, field,
                           (contents_change){CHANGE_APPEND, element_size, 0, elements, count});
}

pawl_status pawl_txn_patch(pawl_txn *txn, pawl_entity entity, const char *field,
                           size_t element_size, size_t first, const void *elements, size_t count) {
    return change_elements(txn, entity, field,
                           (contents_change){CHANGE_PATCH, element_size, first, elements, count});
}

static pawl_status remove_elements(pawl_txn *txn, pawl_entity entity, const char *name,
                                   size_t first, size_t count) {
    found_field found;
    PAWL_TRY(find(txn, entity, name, 0, USE_REMOVE, &found));
    const schema_field *field = found.field;
    PAWL_TRY(check_part_is_there(&found, name, first, count));
    return count > 0 ? contents_remove(txn, &found.ref, found.column, field,
                                       first * field->element_size, count * field->element_size)
                     : PAWL_OK;
}

pawl_status pawl_txn_remove(pawl_txn *txn, pawl_entity entity, const char *field, size_t first,
                            size_t count) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, remove_elements(txn, entity, field, first, count));
}

pawl_status pawl_txn_set_text(pawl_txn *txn, pawl_entity entity, const char *field,
                              const char *text) {
    return change_text(txn, entity, field, CHANGE_SET, text);
}

pawl_status pawl_txn_append_text(pawl_txn *txn, pawl_entity entity, const char *field,
                                 const char *text) {
    return change_text(txn, entity, field, CHANGE_APPEND, text);
}
