/* A field's value to and from text and JSON. `value` is the field's own bytes, at any alignment. */
#ifndef CLI_DATA_VALUES_H
#define CLI_DATA_VALUES_H

#include "cli/data/documents.h"
#include "cli/data/layout.h"
#include "cli/table/number.h"

#include <stdio.h>

typedef struct {
    DecimalMark mark; /* of numbers that are written as text */
    /* Also accepts what only a system's SingleVersion column can store: a bool above 1, and invalid
     * text, written as {"hex":"ff"}. */
    bool unchecked;
} ValueRules;

bool value_from_text(const pawl_field *field, const char *text, DecimalMark mark, uint8_t *value,
                     Cause *cause);
pawl_status value_from_node(const pawl_field *field, const Documents *documents, const Node *node,
                            ValueRules rules, uint8_t *value);

/* Writes JSON that value_from_node reads back bit for bit, apart from any bytes after a text's
 * terminator. */
void value_write(FILE *file, const pawl_field *field, const uint8_t *value);
/* Writes a number, in quotes if it is above 2^53, where a reader with only doubles would round
 * it. */
void value_write_unsigned(FILE *file, uint64_t number);

/* Reads one element of any type but PAWL_BYTES. */
pawl_scalar value_scalar(pawl_type type, const uint8_t *value);

#endif
