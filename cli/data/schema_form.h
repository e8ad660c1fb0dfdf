/* A schema as JSON. Offsets and a component's size are left out where they are those that a C
 * compiler would choose. */
#ifndef CLI_DATA_SCHEMA_FORM_H
#define CLI_DATA_SCHEMA_FORM_H

#include "cli/data/documents.h"
#include "cli/data/layout.h"

#include <stdio.h>

/* Reads a schema and checks its JSON form. The library validates the schema itself later. */
pawl_status schema_form_read(Layout *layout, const Documents *documents, const Node *object);
/* Writes the schema with a line for each field, or all on one line. No line end follows it. */
void schema_form_write(FILE *file, const Layout *layout, bool one_line);

/* Begins a new world with a schema that was read from `documents`. If the library refuses the
 * schema, the message names that file. */
pawl_status schema_form_build(const Layout *layout, const Documents *documents, const char *path,
                              const pawl_options *options, pawl_builder **builder);

#endif
