/* The names of components, fields and archetypes: checking them, reading lists of them, and
 * finding one in a sorted array. */
#ifndef PAWL_DB_SCHEMA_NAMES_H
#define PAWL_DB_SCHEMA_NAMES_H

#include <pawl/schema.h>

#include <string.h>

enum { NAME_BYTES = PAWL_MAX_NAME_BYTES + 1 };

/* A name inside a longer string, without a terminator. It does not own the text. */
typedef struct name_view {
    const char *text;
    size_t length;
} name_view;

#define NAME_ARGUMENTS(name) (int)((name).length < 200 ? (name).length : 200), (name).text

static inline name_view name_of(const char *text) {
    return text != NULL ? (name_view){text, strlen(text)} : (name_view){"", 0};
}

static inline bool name_equals(name_view name, const char *text) {
    return strncmp(text, name.text, name.length) == 0 && text[name.length] == '\0';
}

/* Whether a field's name is that of a member of `outer`, at any depth. */
static inline bool name_is_within(const char *name, const char *outer) {
    const size_t length = strlen(outer);
    return strncmp(name, outer, length) == 0 && name[length] == '.';
}

/* Takes the next name off a list, which may be null. Commas and white space separate the names.
 * Returns false at the end. */
bool name_list_next(const char **list, name_view *name);

/* Checks a declared name, and copies it. `kind` is for the message. */
pawl_status name_adopt(char to[NAME_BYTES], const char *name, const char *kind);

/* Searches an array that is sorted by name, and whose elements start with one. Returns the element,
 * or null. */
const void *name_search(name_view name, const void *array, size_t count, size_t element_size);
/* Sorts an array whose elements start with a name. Returns a name that occurs twice, or null. */
const char *name_sort(void *array, size_t count, size_t element_size);

#endif
