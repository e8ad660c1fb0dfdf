/* Keys and scalars as messages show them: 42, -0.5, true, entity 4096, "Ann\n".
 *
 * A player may have chosen a text, so it is escaped: quotes and backslashes, and whatever a
 * terminal would act on or hide. The result is valid UTF-8 on one line. */
#ifndef PAWL_DB_SCHEMA_KEY_TEXT_H
#define PAWL_DB_SCHEMA_KEY_TEXT_H

#include "db/schema/schema.h"

#include <pawl/query.h>

/* A longer text is shown up to the last whole character within SHOWN_TEXT_BYTES, and then "...".
 * No more of it than EXAMINED_TEXT_BYTES is read. */
enum { SHOWN_TEXT_BYTES = 128, EXAMINED_TEXT_BYTES = SHOWN_TEXT_BYTES + 4 };

typedef struct value_text {
    char text[4 * SHOWN_TEXT_BYTES + sizeof "\"\"..."]; /* a byte takes at most four, as \xff */
} value_text;

/* Returns the value that has this key, of key_words(field) words, in the field. */
value_text key_text(const schema_field *field, const uint64_t *key);

/* Returns a scalar that has passed scalar_check for a field of this type. */
value_text scalar_text(pawl_type type, pawl_scalar scalar);

#endif
