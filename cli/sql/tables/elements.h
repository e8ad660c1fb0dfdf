/* Stores one number, name or text in a field or in an element of it, at `to`. PAWL_INVALID for what
 * that cannot hold; only a real is ever rounded. */
#ifndef CLI_SQL_TABLES_ELEMENTS_H
#define CLI_SQL_TABLES_ELEMENTS_H

#include "values.h"

#define SPACES " \t\r\n"

/* Takes a number off the front of `*text`, with the spaces around it. Integers stay exact, which is
 * the way to write one above 2^63. */
bool sql_take_number(const char **text, pawl_scalar *number);

pawl_status sql_store_number(const pawl_field *field, uint8_t *to, pawl_scalar number);

/* Stores the number that a text spells, or that it names in an enum. */
pawl_status sql_store_word(const pawl_field *field, uint8_t *to, const char *text);

/* The field is text of a fixed size. */
pawl_status sql_store_text(const pawl_field *field, uint8_t *to, const char *text);

#endif
