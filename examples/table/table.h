/* Streams a delimited table as people save it: in any encoding of lines.h, split by commas,
 * semicolons, tabs or bars, with quotes, padding, empty rows, extra columns and titles above the
 * header. Header names match in any order and letter case, with or without spaces, '_' and '-'.
 *
 * The first failure sticks and makes every later call do nothing, so a caller reads a whole row and
 * asks table_error once. A `column` is an index into the names given to table_open. */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Table Table;

/* Reads up to the header: the first line that has all of `names`. `path` and `names` must outlive
 * the table. Null only when memory runs out. */
Table *table_open(const char *path, const char *const *names, size_t name_count);
void table_close(Table *table);

/* Null, or a message such as `a.csv: line 7, column 3 (age): "old" is not a number`. */
const char *table_error(const Table *table);

/* Moves to the next row that is not empty. False at the end, or after a failure. */
bool table_next(Table *table);

/* Each fails on an empty cell, and gives zeroes after a failure. */
int64_t table_integer(Table *table, size_t column, int64_t least, int64_t most);
double table_real(Table *table, size_t column, double least, double most);
/* Valid UTF-8, padded with zeroes to `size`, which includes the terminator. */
void table_text(Table *table, size_t column, char *text, size_t size);

/* Fails the table at a cell of the current row, for the caller's own rules. */
void table_fail(Table *table, size_t column, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
