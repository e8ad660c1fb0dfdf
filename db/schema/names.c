#include "db/schema/names.h"

#include "os/base/error.h"

#include <stdlib.h>

static bool is_separator(char letter) {
    return letter == ',' || letter == ' ' || letter == '\t' || letter == '\n';
}

bool name_list_next(const char **list, name_view *name) {
    const char *at = *list;
    if (at == NULL) {
        return false;
    }
    while (is_separator(*at)) {
        at++;
    }
    name->text = at;
    while (*at != '\0' && !is_separator(*at)) {
        at++;
    }
    name->length = (size_t)(at - name->text);
    *list = at;
    return name->length > 0;
}

static bool is_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_';
}

pawl_status name_adopt(char to[NAME_BYTES], const char *name, const char *kind) {
    if (name == NULL || name[0] == '\0') {
        return FAIL(PAWL_INVALID, "every %s needs a name", kind);
    }
    const size_t length = strnlen(name, NAME_BYTES);
    if (length == NAME_BYTES) {
        return FAIL(PAWL_LIMIT, "%s \"%.63s...\": a name has at most %d bytes", kind, name,
                    PAWL_MAX_NAME_BYTES);
    }
    for (size_t i = 0; i < length; i++) {
        if (!is_letter(name[i]) && (i == 0 || name[i] < '0' || name[i] > '9')) {
            return FAIL(PAWL_INVALID,
                        "%s \"%s\": a name has letters, digits and '_', and no digit first", kind,
                        name);
        }
    }
    memset(to, 0, NAME_BYTES);
    memcpy(to, name, length);
    return PAWL_OK;
}

const void *name_search(name_view name, const void *array, size_t count, size_t element_size) {
    size_t low = 0;
    size_t high = name.length > 0 && name.length < NAME_BYTES ? count : 0;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const char *element = (const char *)array + middle * element_size;
        int order = (unsigned char)element[0] - (unsigned char)name.text[0];
        order = order != 0 ? order : memcmp(element, name.text, name.length);
        if (order == 0 && element[name.length] == '\0') {
            return element;
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return NULL;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *name_sort(void *array, size_t count, size_t element_size) {
    if (count == 0) {
        return NULL;
    }
    qsort(array, count, element_size, compare_names);
    for (size_t i = 1; i < count; i++) {
        const char *name = (const char *)array + i * element_size;
        if (strcmp(name - element_size, name) == 0) {
            return name;
        }
    }
    return NULL;
}
