/* Streams a delimited table as people save it: decoded by lines.h, split by commas,
 * semicolons, tabs or bars, with quotes, padding, empty rows and titles above the header, whose
 * names may come in any order.
 *
 * The first failure sticks and makes every later call do nothing, so a caller reads a whole row and
 * asks table_error once. A `column` is an index into the form's columns. */
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "columns.h"
#include "rows.h"

typedef struct Table Table;

/* Owns `lines`, and reads up to the header. `form` must outlive the table. Null only when memory
 * runs out. */
Table *table_begin(LineReader *lines, const TableForm *form);
void table_end(Table *table);

/* Null, or a message such as `a.csv: line 7, column 3 (age): "old" is not a number`. */
const char *table_error(const Table *table);

bool table_has(const Table *table, size_t column);
/* The line number of the header at first, and then of the current row. */
uint64_t table_line(const Table *table);

/* Moves to the next row that is not empty. False at the end, or after a failure. */
bool table_next(Table *table);

/* Returns the current row's cell in a column that the table has. It fails the table if the row is
 * too short. After a failure the cell is empty. */
Cell table_cell(Table *table, size_t column);
/* Returns the decimal mark for the number in that cell. If the number is ambiguous, the other
 * numbers of its column decide, or else those of the whole file, which is read ahead once for
 * that. */
DecimalMark table_mark(Table *table, size_t column);

/* Each fails on an empty cell, and gives zeroes after a failure. `most` is not negative. */
int64_t table_integer(Table *table, size_t column, int64_t least, int64_t most);
double table_real(Table *table, size_t column, double least, double most);
/* Valid UTF-8, padded with zeroes to `size`, which includes the terminator. */
void table_text(Table *table, size_t column, char *text, size_t size);

/* These fail the table at a cell of the current row, for the caller's own checks. The second puts
 * the cell's value before the cause. */
void table_fail(Table *table, size_t column, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void table_fail_value(Table *table, size_t column, const Cause *cause);

#endif
