/* A field's value to and from text and JSON. Its bytes may have any alignment. */
#ifndef CLI_DATA_VALUES_H
#define CLI_DATA_VALUES_H

#include "cli/data/documents.h"
#include "cli/data/draft.h"
#include "cli/table/number.h"

#include <stdio.h>

typedef struct {
    DecimalMark mark; /* of numbers that are written as text */
    /* Also accepts what only a system's SingleVersion column can store: a bool above 1, and invalid
     * text, written as {"hex":"ff"}. */
    bool unchecked;
} ValueRules;

/* These two fill a field of a fixed size, and append to the contents of an unbounded one. */
bool value_from_text(Slot *slot, const char *text, DecimalMark mark, Cause *cause);
pawl_status value_from_node(Slot *slot, const Documents *documents, const Node *node,
                            ValueRules rules);

/* Reads an object that has any of a component's fields, apart from unbounded ones. */
pawl_status value_from_object(const pawl_component *component, const Documents *documents,
                              const Node *object, uint8_t *value);

/* Writes JSON that value_from_node reads back bit for bit, apart from any bytes after a text's
 * terminator. */
void value_write(FILE *file, const pawl_field *field, const uint8_t *bytes, size_t size);
/* Writes a number, in quotes if it is above 2^53, where a reader with only doubles would round
 * it. */
void value_write_unsigned(FILE *file, uint64_t number);

/* Reads text, or one number, bool or link. */
pawl_scalar value_scalar(pawl_type type, const uint8_t *value);

#endif
