/* The application's list of changes, and what it says about a part of the schema. */
#ifndef PAWL_RECOVERY_MIGRATE_CHANGES_H
#define PAWL_RECOVERY_MIGRATE_CHANGES_H

#include "db/schema/schema.h"

typedef struct change_list {
    pawl_change *changes; /* whose pointers are the application's */
    size_t count;
    uint32_t stored_version; /* those up to it do not count */
} change_list;

/* Checks them against the declared schema. On failure, too, the caller releases `changes`. */
pawl_status changes_read(const os_table *os, const pawl_options *options, const db_schema *declared,
                         change_list *list);

/* As in a pawl_change. */
typedef struct subject {
    const char *archetype;
    const char *component;
    const char *field;
} subject;

/* The consent and the default that count for the subject, as one change. */
pawl_change changes_about(const change_list *list, subject about);

typedef pawl_status field_function(const pawl_conversion *conversion);

/* Finds the function for a field, or null. `differs`: it is new, or has another type or size. False
 * if different ones count. */
bool changes_function(const change_list *list, subject about, bool differs,
                      field_function **convert);

/* Something sorted by name, as name_search takes it. */
typedef struct name_table {
    const void *array;
    size_t count;
    size_t element_size;
} name_table;

/* What a declared archetype, component or field is stored as, or null. */
const void *changes_find_stored(const change_list *list, subject about, name_table stored);

#endif
