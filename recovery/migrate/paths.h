#ifndef PAWL_RECOVERY_MIGRATE_PATHS_H
#define PAWL_RECOVERY_MIGRATE_PATHS_H

/* Finds what the `field` of a change names in a declared component. */

#include "db/schema/schema.h"

typedef enum path_kind {
    PATH_UNKNOWN,
    PATH_FIELD,     /* at any depth */
    PATH_STRUCT,    /* a single one, whose members are `count` fields in a row */
    PATH_ENUM_VALUE /* of the field */
} path_kind;

typedef struct found_path {
    path_kind kind;
    const schema_field *field;
    uint32_t count;
} found_path;

found_path path_find(const schema_component *component, const char *path);

#endif
