/* A schema as JSON. Offsets and a component's size are left out where they are those that a C
 * compiler would choose. */
#ifndef CLI_DATA_SCHEMA_FORM_H
#define CLI_DATA_SCHEMA_FORM_H

#include "cli/data/documents.h"
#include "cli/data/layout.h"

#include <stdio.h>

/* Checks the form. The library has the last word on what it describes. */
pawl_status schema_form_read(Layout *layout, const Documents *documents, const Node *object);
/* With a line for each field, or all on one. It ends no line. */
void schema_form_write(FILE *file, const Layout *layout, bool one_line);

/* Begins a world with a schema that came from `documents`, whose file is blamed if it is refused.
 */
pawl_status schema_form_build(const Layout *layout, const Documents *documents, const char *path,
                              const pawl_options *options, pawl_builder **builder);

#endif
