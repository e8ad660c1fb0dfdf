#include "assign.h"

#include "elements.h"
#include "json.h"

static pawl_status assign_contents(const pawl_field *field, SqlContents *contents,
                                   const void *bytes, size_t size) {
    uint8_t *room = NULL;
    PAWL_TRY(sql_contents_extend(contents, field, size, &room));
    memcpy(room, bytes, size);
    return PAWL_OK;
}

static pawl_status assign_text(sqlite3 *connection, const pawl_field *field, uint8_t *to,
                               SqlContents *contents, sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (text == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const size_t length = strlen(text);
    if (length != (size_t)sqlite3_value_bytes(value)) {
        return pawl_fail(PAWL_INVALID, "%s cannot hold text with a zero byte in it", field->name);
    }
    if (field_is_scalar(field)) {
        return sql_store_word(field, to, text);
    }
    if (field->type != PAWL_TEXT) {
        return sql_store_json(connection, field, text, to, contents);
    }
    return field_is_unbounded(field) ? assign_contents(field, contents, text, length)
                                     : sql_store_text(field, to, text);
}

static pawl_status assign_blob(const pawl_field *field, uint8_t *to, SqlContents *contents,
                               sqlite3_value *value) {
    const bool is_blob = sqlite3_value_type(value) == SQLITE_BLOB;
    const size_t size = is_blob ? (size_t)sqlite3_value_bytes(value) : 0;
    if (field_is_unbounded(field) && !is_blob) {
        return pawl_fail(PAWL_INVALID, "%s takes a blob, such as x'00ff'", field->name);
    }
    if (!field_is_unbounded(field) && size != field->size) {
        return pawl_fail(PAWL_INVALID, "%s takes a blob of exactly %u bytes", field->name,
                         field->size);
    }
    const void *bytes = size > 0 ? sqlite3_value_blob(value) : "";
    if (bytes == NULL) {
        return SQL_FAIL_MEMORY();
    }
    if (field_is_unbounded(field)) {
        return assign_contents(field, contents, bytes, size);
    }
    memcpy(to, bytes, size);
    return PAWL_OK;
}

pawl_status sql_field_assign(sqlite3 *connection, const pawl_field *field, uint8_t *component,
                             SqlContents *contents, sqlite3_value *value) {
    uint8_t *to = component + field->offset;
    const int type = sqlite3_value_type(value);
    if (field->type == PAWL_BYTES) {
        return assign_blob(field, to, contents, value);
    }
    if (type == SQLITE_BLOB) {
        return pawl_fail(PAWL_INVALID, "%s is %s, and takes no blob", field->name,
                         type_words[field->type]);
    }
    if (type == SQLITE_TEXT || !field_is_scalar(field)) {
        return assign_text(connection, field, to, contents, value);
    }
    return sql_store_number(field, to,
                            type == SQLITE_INTEGER ? pawl_int(sqlite3_value_int64(value))
                                                   : pawl_float(sqlite3_value_double(value)));
}
