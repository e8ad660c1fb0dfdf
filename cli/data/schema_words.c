#include "cli/data/schema_words.h"

#include "cli/table/cell.h"

#include <ctype.h>
#include <string.h>

pawl_status schema_read_word(const SchemaReader *reader, const Node *node, const char *const *words,
                             size_t word_count, uint32_t *choice) {
    if (node == NULL) {
        return PAWL_OK;
    }
    Spelling room;
    Cause known = {""};
    const char *text = node_text(node, &room);
    for (uint32_t i = 0; i < word_count; i++) {
        if (words[i] != NULL && strcasecmp(words[i], text) == 0) {
            *choice = i;
            return PAWL_OK;
        }
        if (words[i] != NULL) {
            cause_list(&known, words[i]);
        }
    }
    return REFUSE_AT(reader->documents, node->text, "\"%s\" cannot be %s; use one of %s", node->key,
                     cell_excerpt(text).text, known.text);
}

pawl_status schema_read_switch(const SchemaReader *reader, const Node *node, bool *is_on) {
    static const char *const words[] = {"false", "true"};
    uint32_t choice = *is_on;
    PAWL_TRY(schema_read_word(reader, node, words, PAWL_COUNT(words), &choice));
    *is_on = choice != 0;
    return PAWL_OK;
}

pawl_status schema_read_number(const SchemaReader *reader, const Node *node, int64_t least,
                               uint32_t *number) {
    uint64_t value = *number;
    if (node != NULL) {
        PAWL_TRY(
            documents_integer(reader->documents, node, least, PAWL_MAX_COMPONENT_BYTES, &value));
    }
    *number = (uint32_t)value;
    return PAWL_OK;
}

static bool is_name(const char *text, bool is_field) {
    for (const char *part = text;; part++) {
        const char *start = part;
        while (isalnum((uint8_t)*part) || *part == '_') {
            part++;
        }
        if (part == start || isdigit((uint8_t)*start)) {
            return false;
        }
        if (*part != '.' || !is_field) {
            return *part == '\0' && part - text <= PAWL_MAX_NAME_BYTES;
        }
    }
}

pawl_status schema_copy_name(const SchemaReader *reader, const char *text, const char *at,
                             bool is_field, const char **name) {
    if (!is_name(text, is_field)) {
        return REFUSE_AT(reader->documents, at,
                         "%s is no name: use up to %d ASCII letters, digits and '_', and start "
                         "with no digit",
                         cell_excerpt(text).text, PAWL_MAX_NAME_BYTES);
    }
    const size_t size = strlen(text) + 1;
    char *copy = layout_allocate(reader->layout, size, 1);
    if (copy == NULL) {
        return OUT_OF_MEMORY();
    }
    *name = memcpy(copy, text, size);
    return PAWL_OK;
}

pawl_status schema_read_name(const SchemaReader *reader, const Node *node, bool is_field,
                             const char **name) {
    PAWL_TRY(documents_expect(reader->documents, node, JSON_STRING));
    return schema_copy_name(reader, json_string_value(node->value), node->text, is_field, name);
}

pawl_status schema_begin_list(const SchemaReader *reader, const Node *list, size_t least,
                              size_t most, size_t element_bytes, void **elements) {
    PAWL_TRY(documents_expect(reader->documents, list, JSON_ARRAY));
    const size_t count = json_array_size(list->value);
    if (count < least || count > most) {
        return REFUSE_AT(reader->documents, list->text, "\"%s\" needs %zu to %zu elements",
                         list->key, least, most);
    }
    FOR_EACH_CHILD(element, list) {
        const json_t *name = json_is_string(element->value)
                                 ? element->value
                                 : json_object_get(element->value, "name");
        for (const Node *earlier = list + 1; name != NULL && earlier < element;
             earlier += earlier->span) {
            if (json_equal(name, earlier->value) ||
                json_equal(name, json_object_get(earlier->value, "name"))) {
                return REFUSE_AT(reader->documents, element->text,
                                 "an earlier one of these %s has the same name", list->key);
            }
        }
    }
    *elements = layout_allocate(reader->layout, count, element_bytes);
    return *elements != NULL ? PAWL_OK : OUT_OF_MEMORY();
}
