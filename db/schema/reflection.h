/* Describes a schema with the public descriptor structs, for tools that have no game binary. */
#ifndef PAWL_DB_SCHEMA_REFLECTION_H
#define PAWL_DB_SCHEMA_REFLECTION_H

#include "db/schema/schema.h"

typedef struct reflected_component {
    pawl_component shown;
    pawl_field *fields; /* in the order of their offsets */
} reflected_component;

typedef struct db_reflection {
    reflected_component *components;
    pawl_archetype *archetypes; /* in the order of their names */
    pawl_field *fields;
    byte_buffer lists;
} db_reflection;

/* Fills a zeroed reflection, which points into the schema. On failure, too, the caller closes
 * it. */
pawl_status reflection_open(db_reflection *opened, const os_table *os, const db_schema *schema);
void reflection_close(db_reflection *closed, const os_table *os);

#endif
