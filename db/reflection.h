/* The schema in the public descriptors, for tools. */
#ifndef PAWL_DB_REFLECTION_H
#define PAWL_DB_REFLECTION_H

#include "db/schema.h"

typedef struct reflected_component {
    pawl_component shown;
    pawl_field *fields; /* in the order of their offsets */
} reflected_component;

typedef struct reflection {
    reflected_component *components;
    pawl_archetype *archetypes; /* in the order of their names */
    pawl_field *fields;
    byte_buffer lists;
} reflection;

/* It points into the schema. The caller closes it in any case. */
pawl_status reflection_open(reflection *opened, const os_table *os, const schema *of);
void reflection_close(reflection *closed, const os_table *os);

#endif
