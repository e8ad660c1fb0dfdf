/* Completes the names of tables and columns, SQL's keywords and the dot commands. */
#ifndef CLI_SQL_COMPLETE_H
#define CLI_SQL_COMPLETE_H

#include "tables/catalog.h"

typedef struct {
    char text[SQL_NAME_SIZE];
} Candidate;

typedef struct {
    size_t typed_length;   /* of the word before the cursor */
    Candidate common;      /* what all candidates start with */
    Candidate *candidates; /* sorted, for the caller to free */
    size_t count;
} WordCompletion;

/* `line` is what stands before the cursor. */
WordCompletion complete_word(const SqlCatalog *catalog, const char *line, size_t length);

#endif
