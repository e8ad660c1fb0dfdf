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

/* Letter case counts only where it tells two names apart. */
static bool read_enum_name(const pawl_field *field, const char *text, uint64_t *bits,
                           Cause *cause) {
    const pawl_enum_value *exact = enum_value_of(field, text);
    if (exact != NULL) {
        *bits = (uint64_t)exact->value;
        return true;
    }
    size_t matches = 0;
    Cause known = {""};
    for (size_t i = 0; i < field->shape->value_count; i++) {
        const pawl_enum_value *named = &field->shape->values[i];
        if (strcasecmp(named->name, text) == 0) {
            *bits = (uint64_t)named->value;
            matches++;
        }
        cause_list(&known, named->name);
    }
    return matches == 1 || cause_set(cause, "is none of the names %s", known.text);
}

static bool read_element(const pawl_field *field, const char *text, ValueRules rules,
                         uint8_t *value, Cause *cause) {
    const pawl_type type = field->type;
    const uint32_t size = element_size(type);
    const uint64_t all = UINT64_MAX >> (64 - 8 * size);
    const bool is_signed = type <= PAWL_I64;
    uint64_t bits = 0;
    bool read = false;
    if (field_is_enum(field) && strspn(text + strspn(text, " "), "+-.0123456789") == 0) {
        read = read_enum_name(field, text, &bits, cause);
    } else if (type == PAWL_BOOL) {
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
static bool read_elements(const pawl_field *field, const char *text, bool ends_in_semicolon,
                          ValueRules rules, uint8_t *value, Cause *cause) {
    const char *end = text + strlen(text);
    const char separator = strchr(text, ';') != NULL ? ';' : ',';
    if (*text == '[' && end[-1] == ']') {
        text++;
        end--;
    }
    end = ends_in_semicolon ? strrchr(text, ';') : end;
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
        if (!read_element(field, element.text, rules_for_lone(field->type, element.text, rules),
                          value + (size_t)i * element_size(field->type), &inner)) {
            return cause_set(cause, "holds %s, which %s", cell_excerpt(element.text).text,
                             inner.text);
        }
        text = next != NULL ? next + 1 : end;
    }
    return true;
}

static const char *skip_hex_prefix(const char *text) {
    return text + (strncasecmp(text, "0x", 2) == 0 ? 2 : 0);
}

/* Reads a field of a fixed size that holds no structs. */
static bool read_fixed(const pawl_field *field, const char *text, ValueRules rules, uint8_t *value,
                       Cause *cause) {
    if (field->type == PAWL_TEXT) {
        return cell_read_text(text, (char *)value, field->size, cause);
    }
    if (field->type == PAWL_BYTES) {
        return read_hex(skip_hex_prefix(text), field->size, field->size, value, cause);
    }
    return element_count(field) > 1 ? read_elements(field, text, false, rules, value, cause)
                                    : read_element(field, text, rules, value, cause);
}

/* Unbounded fields. Once their length is known, they are read as fields of that size. */

/* Makes room for `count` more elements, and describes that room in `fixed`. */
static uint8_t *add_elements(Slot *slot, size_t count, pawl_field *fixed, Cause *cause) {
    const size_t stride = field_stride(slot->field);
    *fixed = *slot->field;
    if (count > (PAWL_MAX_VALUE_BYTES - slot->size) / stride) {
        cause_set(cause, "is too long: a value has at most %d bytes", PAWL_MAX_VALUE_BYTES);
        return NULL;
    }
    fixed->flags = 0;
    fixed->size = (uint32_t)(count * stride) + (fixed->type == PAWL_TEXT);
    uint8_t *room = slot_extend(slot, count * stride);
    if (room == NULL) {
        cause_set(cause, "does not fit in memory");
    }
    return room;
}

static size_t count_character(const char *text, char character) {
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == character;
    }
    return count;
}

/* No length tells a list's commas apart, as it does an array's. So one that could be a decimal mark
 * or a thousands separator is refused. */
static bool count_list(const pawl_field *field, const char *text, DecimalMark mark, size_t *count,
                       Cause *cause) {
    const size_t commas = count_character(text, ',');
    const size_t semicolons = count_character(text, ';');
    const bool has_brackets = *text == '[' && text[strlen(text) - 1] == ']';
    if (commas > 0 && semicolons > 0 && mark == MARK_UNKNOWN) {
        return cause_set(cause,
                         "has commas and semicolons; for decimal commas, use --decimal comma");
    }
    if (commas > 0 && semicolons == 0 && !has_brackets && !field_is_enum(field)) {
        return cause_set(cause, "is ambiguous: put a list with commas in brackets, as in [1,2]");
    }
    if (commas == 1 && semicolons == 0 && mark == MARK_COMMA && field_is_real(field)) {
        return cause_set(cause, "is ambiguous: write [1; 5] for two numbers, and [1,5;] for one");
    }
    const char *inside = text + has_brackets;
    const bool is_empty = inside[strspn(inside, " ")] == (has_brackets ? ']' : '\0') &&
                          strspn(inside, " ") + has_brackets == strlen(inside);
    *count = is_empty ? 0 : 1 + (semicolons > 0 ? semicolons : commas);
    return true;
}

static bool read_list(Slot *slot, const char *text, ValueRules rules, Cause *cause) {
    size_t count = 0;
    if (!count_list(slot->field, text, rules.mark, &count, cause)) {
        return false;
    }
    const char *last = strrchr(text, ';');
    const bool ends_in_semicolon = last != NULL && last[1 + strspn(last + 1, " ]")] == '\0';
    pawl_field fixed;
    uint8_t *room = add_elements(slot, count - ends_in_semicolon, &fixed, cause);
    return room != NULL && read_elements(&fixed, text, ends_in_semicolon, rules, room, cause);
}

static bool read_contents(Slot *slot, const char *text, ValueRules rules, Cause *cause) {
    const pawl_type type = slot->field->type;
    if (!is_byte_string(type)) {
        return read_list(slot, text, rules, cause);
    }
    pawl_field fixed;
    uint8_t *room = add_elements(
        slot, type == PAWL_TEXT ? strlen(text) : strlen(skip_hex_prefix(text)) / 2, &fixed, cause);
    return room != NULL &&
           (read_fixed(&fixed, text, rules, room, cause) ||
            (type == PAWL_BYTES && cause_set(cause, "is not bytes, with two hex digits for each")));
}

/* Reading from JSON */

static pawl_status from_node(const pawl_field *field, const Documents *documents, const Node *node,
                             ValueRules rules, uint8_t *value);

static Slot slot_of(const pawl_field *field, uint8_t *value) {
    return (Slot){.field = field, .bytes = value, .size = field->size};
}

/* The members of one struct, as they are being read. */
typedef struct {
    const char *name;
    const pawl_field *fields;
    size_t count;
    const Documents *documents;
    ValueRules rules;
    uint8_t *value;
    bool *is_given;
} Members;

static pawl_status refuse_member(const Members *members, const Node *node, const char *name) {
    Cause known = {""};
    for (size_t i = 0; i < members->count; i++) {
        cause_list(&known, members->fields[i].name);
    }
    return REFUSE_AT(members->documents, node->name, "%s has no member %s; its members are %s",
                     members->name, cell_excerpt(name).text, known.text);
}

/* {"cost":{"gold":1}} means {"cost.gold":1}. */
static pawl_status read_members(const Members *members, const Node *object, const char *prefix) {
    FOR_EACH_CHILD(node, object) {
        char name[PAWL_MAX_NAME_BYTES + 3];
        (void)snprintf(name, sizeof name - 1, "%s%s", prefix, node->key);
        size_t number = 0;
        while (number < members->count && strcmp(members->fields[number].name, name) != 0) {
            number++;
        }
        if (number < members->count && members->is_given[number]) {
            return REFUSE_AT(members->documents, node->name, "an earlier key means \"%s\" too",
                             name);
        }
        if (number < members->count) {
            const pawl_field *member = &members->fields[number];
            members->is_given[number] = true;
            PAWL_TRY(from_node(member, members->documents, node, members->rules,
                               members->value + member->offset));
        } else if (json_object_size(node->value) > 0 && strlen(name) < PAWL_MAX_NAME_BYTES) {
            memcpy(name + strlen(name), ".", sizeof ".");
            PAWL_TRY(read_members(members, node, name));
        } else {
            return refuse_member(members, node, name);
        }
    }
    return PAWL_OK;
}

static pawl_status from_struct(const pawl_field *field, const Documents *documents,
                               const Node *object, ValueRules rules, uint8_t *value) {
    const pawl_shape *shape = field->shape;
    if (!json_is_object(object->value)) {
        return REFUSE_AT(documents, object->text, "%s: expected an object, such as {\"%s\":...}",
                         field->name, shape->fields[0].name);
    }
    bool is_given[PAWL_MAX_COMPONENT_FIELDS];
    memset(is_given, 0, shape->field_count);
    PAWL_TRY(read_members(&(Members){field->name, shape->fields, shape->field_count, documents,
                                     rules, value, is_given},
                          object, ""));
    for (size_t i = 0; i < shape->field_count; i++) {
        if (!is_given[i]) {
            return REFUSE_AT(documents, object->text, "%s needs the member \"%s\"", field->name,
                             shape->fields[i].name);
        }
    }
    return PAWL_OK;
}

pawl_status value_from_object(const pawl_component *component, const Documents *documents,
                              const Node *object, uint8_t *value) {
    bool is_given[PAWL_MAX_COMPONENT_FIELDS] = {false};
    PAWL_TRY(documents_expect(documents, object, JSON_OBJECT));
    return read_members(&(Members){component->name, component->fields, component->field_count,
                                   documents, (ValueRules){0}, value, is_given},
                        object, "");
}

/* Structs in a cell or a string are JSON, as `pawl sql` prints them. */
static bool read_structs(Slot *slot, const char *text, ValueRules rules, Cause *cause) {
    Documents documents;
    const Node *node = NULL;
    pawl_status status = documents_parse_text(&documents, slot->field->name, text, &node);
    if (status == PAWL_OK) {
        status = documents_expect(&documents, node, JSON_ARRAY);
    }
    if (status == PAWL_OK) {
        status = value_from_node(slot, &documents, node, rules);
    }
    documents_end(&documents);
    return status == PAWL_OK ||
           cause_set(cause, "is not an array of such structs: %s", pawl_last_error());
}

static bool read_slot(Slot *slot, const char *text, ValueRules rules, Cause *cause) {
    if (slot->field->type == PAWL_STRUCT) {
        return read_structs(slot, text, rules, cause);
    }
    return field_is_unbounded(slot->field)
               ? read_contents(slot, text, rules, cause)
               : read_fixed(slot->field, text, rules, slot->bytes, cause);
}

bool value_from_text(Slot *slot, const char *text, DecimalMark mark, Cause *cause) {
    return read_slot(slot, text, (ValueRules){.mark = mark}, cause);
}

static pawl_status from_scalar(Slot *slot, const Documents *documents, const Node *node,
                               ValueRules rules) {
    const pawl_field *field = slot->field;
    Spelling room;
    Cause cause;
    const char *text = node_text(node, &room);
    const bool is_string = json_is_string(node->value);
    const json_t *hex = json_object_get(node->value, "hex");
    bool read = false;
    if (field->type == PAWL_TEXT && !field_is_unbounded(field) && rules.unchecked &&
        json_is_string(hex)) {
        text = json_string_value(hex);
        read = read_hex(text, 0, field->size, slot->bytes, &cause);
    } else if (!is_string && !json_is_number(node->value) && !json_is_boolean(node->value)) {
        const bool is_many = !field_is_scalar(field) && !is_byte_string(field->type);
        return REFUSE_AT(documents, node->text, "%s: expected %s, and found %s", field->name,
                         is_many ? "an array" : "one value",
                         json_is_null(node->value) ? "null"
                         : is_many                 ? "an object"
                                                   : "an array or an object");
    } else if (!is_string && is_byte_string(field->type)) {
        cause_set(&cause, "needs quotes to be text or bytes");
    } else {
        rules.mark = is_string ? rules_for_lone(field->type, text, rules).mark : MARK_POINT;
        read = read_slot(slot, text, rules, &cause);
    }
    return read ? PAWL_OK
                : REFUSE_AT(documents, node->text, "%s: %s %s", field->name,
                            cell_excerpt(text).text, cause.text);
}

static pawl_status from_array(const pawl_field *field, const Documents *documents,
                              const Node *array, ValueRules rules, uint8_t *value) {
    if (json_array_size(array->value) != element_count(field)) {
        return REFUSE_AT(documents, array->text, "%s: the array has %zu values, and needs %" PRIu32,
                         field->name, json_array_size(array->value), element_count(field));
    }
    pawl_field single = *field;
    single.size = field_stride(field);
    Slot slot = slot_of(&single, value);
    FOR_EACH_CHILD(element, array) {
        PAWL_TRY(field->type == PAWL_STRUCT
                     ? from_struct(field, documents, element, rules, slot.bytes)
                     : from_scalar(&slot, documents, element, rules));
        slot.bytes += single.size;
    }
    return PAWL_OK;
}

static pawl_status from_node(const pawl_field *field, const Documents *documents, const Node *node,
                             ValueRules rules, uint8_t *value) {
    if (field_is_unbounded(field)) {
        return REFUSE_AT(documents, node->name,
                         "%s is unbounded, and so starts empty; set it with `pawl sql --write`",
                         field->name);
    }
    if (field->type == PAWL_STRUCT && element_count(field) == 1) {
        return from_struct(field, documents, node, rules, value);
    }
    Slot slot = slot_of(field, value);
    return json_is_array(node->value) && !is_byte_string(field->type)
               ? from_array(field, documents, node, rules, value)
               : from_scalar(&slot, documents, node, rules);
}

pawl_status value_from_node(Slot *slot, const Documents *documents, const Node *node,
                            ValueRules rules) {
    const pawl_field *field = slot->field;
    if (!field_is_unbounded(field)) {
        return from_node(field, documents, node, rules, slot->bytes);
    }
    if (!json_is_array(node->value) || is_byte_string(field->type)) {
        return from_scalar(slot, documents, node, rules);
    }
    pawl_field fixed;
    Cause cause;
    uint8_t *room = add_elements(slot, json_array_size(node->value), &fixed, &cause);
    return room != NULL
               ? from_array(&fixed, documents, node, rules, room)
               : REFUSE_AT(documents, node->text, "%s: the list %s", field->name, cause.text);
}
