/* Describes a schema with the public descriptor structs, for tools that have no game binary. */
#ifndef PAWL_DB_SCHEMA_REFLECTION_H
#define PAWL_DB_SCHEMA_REFLECTION_H

#include "db/schema/schema.h"

typedef struct db_reflection {
    byte_buffer bytes;
    stored_declaration declared; /* with its fields in the order of their offsets */
    pawl_component *components;  /* the same, without their fields */
} db_reflection;

/* Fills a zeroed reflection. On failure, too, the caller closes
 * it. */
pawl_status reflection_open(db_reflection *opened, const os_table *os, const db_schema *schema);
void reflection_close(db_reflection *closed, const os_table *os);

#endif
