#include "db/schema/values.h"

#include <utf8proc.h>

static const char *value_fault(const schema_field *field, const uint8_t *bytes) {
    for (uint32_t i = 0; field->type == PAWL_BOOL && i < field->size; i++) {
        if (bytes[i] > 1) {
            return "holds a bool that is neither 0 nor 1";
        }
    }
    if (field->type != PAWL_TEXT) {
        return NULL;
    }
    if (memchr(bytes, 0, field->size) == NULL) {
        return "has no terminator: the text is too long for it";
    }
    for (const uint8_t *end = bytes + strlen((const char *)bytes); bytes < end;) {
        utf8proc_int32_t letter = 0;
        const utf8proc_ssize_t length =
            *bytes < 0x80 ? 1 : utf8proc_iterate(bytes, end - bytes, &letter);
        if (length < 0) {
            return "is not valid UTF-8";
        }
        bytes += length;
    }
    return NULL;
}

OUT_OF_LINE pawl_status value_check_fields(const schema_component *component, const void *value) {
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        const char *fault = value_fault(field, (const uint8_t *)value + field->offset);
        if (fault != NULL) {
            return FAIL(PAWL_INVALID, "component \"%s\": field \"%s\" %s", component->name,
                        field->name, fault);
        }
    }
    return PAWL_OK;
}
