/* The application's list of changes, and what it says about a part of the schema. */
#ifndef PAWL_RECOVERY_MIGRATE_CHANGES_H
#define PAWL_RECOVERY_MIGRATE_CHANGES_H

#include "db/schema/schema.h"

typedef struct change_list {
    pawl_change *changes; /* copies, whose pointers still lead into the application's memory */
    size_t count;
    uint32_t stored_version; /* a change with a version from 1 up to this one does not count */
} change_list;

/* Copies the options' changes into `list`, and checks them against the declared schema. The
 * caller releases `list->changes` even after a failure. */
pawl_status changes_read(const os_table *os, const pawl_options *options, const db_schema *declared,
                         change_list *list);

/* The part of the schema that a change is about, named as in a pawl_change. */
typedef struct subject {
    const char *archetype;
    const char *component;
    const char *field;
} subject;

/* Returns a change with only `discard` and the default set, merged from those that count for the
 * subject. The first default wins. */
pawl_change changes_about(const change_list *list, subject about);

typedef pawl_status field_function(const pawl_conversion *conversion);

/* Sets `*convert` to a field's conversion function, or null. `differs` says that the field is
 * new, or has another type or size. Returns false if several different functions count. */
bool changes_function(const change_list *list, subject about, bool differs,
                      field_function **convert);

/* An array that is sorted by name, as name_search takes it. */
typedef struct name_table {
    const void *array;
    size_t count;
    size_t element_size;
} name_table;

/* Returns the element of `stored` that a declared archetype, component or field continues, under
 * its own or a former name. Returns null if it is new. */
const void *changes_find_stored(const change_list *list, subject about, name_table stored);

#endif
