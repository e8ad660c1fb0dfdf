/* Numbers as people and spreadsheets write them, whatever the locale: 1234.5, 1234,5, 1,234.5,
 * 1.234,5, 1 234,5, 1'234.5 and 1.2345E+03. A single comma or point before three digits, as in
 * 1,234, is ambiguous. Such a number is refused, unless the caller knows the decimal mark. */
#ifndef TABLE_NUMBER_H
#define TABLE_NUMBER_H

#include "cell.h"

typedef enum {
    NUMBER_OK,
    NUMBER_MALFORMED,
    NUMBER_AMBIGUOUS,
    NUMBER_FRACTIONAL,
    NUMBER_OUT_OF_RANGE
} NumberStatus;

/* The values are bits, so that the marks of many numbers can be combined. */
typedef enum { MARK_UNKNOWN = 0, MARK_POINT = 1, MARK_COMMA = 2 } DecimalMark;

/* Finds the decimal mark that a number implies: a comma for 1,5, and also for 1.234.567. */
NumberStatus number_find_mark(const char *text, DecimalMark *mark);

/* Reads an integer exactly: 12.0 and 1.2e1 are 12, and 12.5 is refused. `bits` is in two's
 * complement. */
bool number_read_integer(const char *text, DecimalMark mark, int64_t least, uint64_t most,
                         uint64_t *bits, Cause *cause);
/* Rounds once, to a float if `single`. What would become zero or infinite is refused. */
bool number_read_real(const char *text, DecimalMark mark, bool single, double *value, Cause *cause);

#endif
