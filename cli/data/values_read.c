#include "cli/data/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow number is a wide one's start");

static const char hex_digits[] = "0123456789abcdefABCDEF";

static bool is_word_of(const char *text, const char *const *words) {
    while (*words != NULL && strcasecmp(*words, text) != 0) {
        words++;
    }
    return *words != NULL;
}

#define IS_WORD(text, ...) is_word_of(text, (const char *const[]){__VA_ARGS__, NULL})

static bool is_real(pawl_type type) {
    return type == PAWL_F32 || type == PAWL_F64;
}

static bool read_bool(const char *text, ValueRules rules, uint64_t *bits, Cause *cause) {
    *bits = IS_WORD(text, "true", "yes", "on", "t", "y");
    return *bits != 0 || IS_WORD(text, "false", "no", "off", "f", "n") ||
           number_read_integer(text, rules.mark, 0, rules.unchecked ? UINT8_MAX : 1, bits, cause) ||
           cause_set(cause, "is not a bool: use true or false, yes or no, or 1 or 0");
}

/* Reads a NaN's bits from the hex digits after "nan:", as in nan:ffc00000. */
static bool read_nan(const char *digits, pawl_type type, uint64_t *bits, Cause *cause) {
    const size_t count = 2 * (size_t)element_size(type);
    *bits = strtoull(digits, NULL, 16);
    return (strlen(digits) == count && strspn(digits, hex_digits) == count &&
            isnan(value_scalar(type, (const uint8_t *)bits).as.f)) ||
           cause_set(cause, "is not the %zu hex digits of a NaN", count);
}

static bool read_real(const char *text, pawl_type type, DecimalMark mark, uint64_t *bits,
                      Cause *cause) {
    const char *word = text + (*text == '-' || *text == '+');
    double number = 0;
    if (strncmp(text, "nan:", 4) == 0) {
        return read_nan(text + 4, type, bits, cause);
    }
    /* SQLite, and so `pawl sql`, spells infinity 9e999. */
    if (IS_WORD(word, "inf", "infinity", "9e999", "nan")) {
        number = copysign(IS_WORD(word, "nan") ? NAN : INFINITY, *text == '-' ? -1 : 1);
    } else if (!number_read_real(text, mark, type == PAWL_F32, &number, cause)) {
        return false;
    }
    const float single = (float)number;
    memcpy(bits, type == PAWL_F32 ? (const void *)&single : &number, element_size(type));
    return true;
}

static bool read_element(pawl_type type, const char *text, ValueRules rules, uint8_t *value,
                         Cause *cause) {
    const uint32_t size = element_size(type);
    const uint64_t all = UINT64_MAX >> (64 - 8 * size);
    const bool is_signed = type <= PAWL_I64;
    uint64_t bits = 0;
    bool read = false;
    if (type == PAWL_BOOL) {
        read = read_bool(text, rules, &bits, cause);
    } else if (is_real(type)) {
        read = read_real(text, type, rules.mark, &bits, cause);
    } else {
        read = number_read_integer(text, rules.mark, is_signed ? -(int64_t)(all / 2) - 1 : 0,
                                   is_signed ? all / 2 : all, &bits, cause);
    }
    memcpy(value, &bits, size);
    return read;
}

/* A number in a JSON string or in an array has no column to show its decimal mark. If it is a real
 * and has no comma, the mark is taken to be a point. */
static ValueRules rules_for_lone(pawl_type type, const char *text, ValueRules rules) {
    if (rules.mark == MARK_UNKNOWN && is_real(type) && strchr(text, ',') == NULL) {
        rules.mark = MARK_POINT;
    }
    return rules;
}

/* Reads `least` to `most` bytes from hex digits, and zeroes the rest. */
static bool read_hex(const char *text, size_t least, size_t most, uint8_t *value, Cause *cause) {
    const size_t count = strlen(text) / 2;
    if (strlen(text) != 2 * count || strspn(text, hex_digits) != 2 * count || count < least ||
        count > most) {
        return cause_set(cause, "is not %zu bytes as %zu hex digits", most, 2 * most);
    }
    memset(value, 0, most);
    for (size_t i = 0; i < count; i++) {
        value[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    }
    return true;
}

/* Reads an array such as [1.5,2], or [1,5; 2] with decimal commas. The brackets are optional. */
static bool read_array(const pawl_field *field, const char *text, ValueRules rules, uint8_t *value,
                       Cause *cause) {
    const char *end = text + strlen(text);
    const char separator = strchr(text, ';') != NULL ? ';' : ',';
    if (*text == '[' && end[-1] == ']') {
        text++;
        end--;
    }
    for (uint32_t i = 0; i < element_count(field); i++) {
        const char *next = memchr(text, separator, (size_t)(end - text));
        if ((next == NULL) != (i + 1 == element_count(field))) {
            return cause_set(cause, "is not an array of %" PRIu32 " values, such as [1,2]",
                             element_count(field));
        }
        const char *last = next != NULL ? next : end;
        while (text < last && strchr(" \"", *text) != NULL) {
            text++;
        }
        while (text < last && strchr(" \"", last[-1]) != NULL) {
            last--;
        }
        Spelling element;
        Cause inner;
        (void)snprintf(element.text, sizeof element.text, "%.*s", (int)(last - text), text);
        if (!read_element(field->type, element.text,
                          rules_for_lone(field->type, element.text, rules),
                          value + (size_t)i * element_size(field->type), &inner)) {
            return cause_set(cause, "holds %s, which %s", cell_excerpt(element.text).text,
                             inner.text);
        }
        text = next != NULL ? next + 1 : end;
    }
    return true;
}

static bool read_field(const pawl_field *field, const char *text, ValueRules rules, uint8_t *value,
                       Cause *cause) {
    if (field->type == PAWL_TEXT) {
        return cell_read_text(text, (char *)value, field->size, cause);
    }
    if (field->type == PAWL_BYTES) {
        const size_t prefix = strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
        return read_hex(text + prefix, field->size, field->size, value, cause);
    }
    return element_count(field) > 1 ? read_array(field, text, rules, value, cause)
                                    : read_element(field->type, text, rules, value, cause);
}

bool value_from_text(const pawl_field *field, const char *text, DecimalMark mark, uint8_t *value,
                     Cause *cause) {
    return read_field(field, text, (ValueRules){.mark = mark}, value, cause);
}

static pawl_status from_scalar(const pawl_field *field, const Documents *documents,
                               const Node *node, ValueRules rules, uint8_t *value) {
    Spelling room;
    Cause cause;
    const char *text = node_text(node, &room);
    const bool is_string = json_is_string(node->value);
    const json_t *hex = json_object_get(node->value, "hex");
    bool read = false;
    if (field->type == PAWL_TEXT && rules.unchecked && json_is_string(hex)) {
        text = json_string_value(hex);
        read = read_hex(text, 0, field->size, value, &cause);
    } else if (!is_string && !json_is_number(node->value) && !json_is_boolean(node->value)) {
        return REFUSE_AT(documents, node->text, "%s: expected one value, and found %s", field->name,
                         json_is_null(node->value) ? "null" : "an array or an object");
    } else if (!is_string && is_byte_string(field->type)) {
        cause_set(&cause, "needs quotes to be text or bytes");
    } else {
        rules.mark = is_string ? rules_for_lone(field->type, text, rules).mark : MARK_POINT;
        read = read_field(field, text, rules, value, &cause);
    }
    return read ? PAWL_OK
                : REFUSE_AT(documents, node->text, "%s: %s %s", field->name,
                            cell_excerpt(text).text, cause.text);
}

pawl_status value_from_node(const pawl_field *field, const Documents *documents, const Node *node,
                            ValueRules rules, uint8_t *value) {
    if (is_byte_string(field->type) || !json_is_array(node->value)) {
        return from_scalar(field, documents, node, rules, value);
    }
    if (json_array_size(node->value) != element_count(field)) {
        return REFUSE_AT(documents, node->text, "%s: the array has %zu values, and needs %" PRIu32,
                         field->name, json_array_size(node->value), element_count(field));
    }
    pawl_field single = *field;
    single.size = element_size(field->type);
    FOR_EACH_CHILD(element, node) {
        PAWL_TRY(from_scalar(&single, documents, element, rules, value));
        value += single.size;
    }
    return PAWL_OK;
}
