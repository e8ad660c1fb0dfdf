/* Numbers as people and spreadsheets write them, whatever the locale: 1234.5, 1234,5, 1,234.5,
 * 1.234,5, 1 234,5, 1'234.5 and 1.2345E+03. A lone comma or point before three digits, as in 1,234,
 * has two readings and gets neither. */
#ifndef TABLE_NUMBER_H
#define TABLE_NUMBER_H

#include <stdint.h>

typedef enum {
    NUMBER_OK,
    NUMBER_MALFORMED,
    NUMBER_AMBIGUOUS,
    NUMBER_FRACTIONAL,
    NUMBER_OUT_OF_RANGE
} NumberStatus;

/* Exact: 12.0 and 1.2e1 are 12, and 12.5 is NUMBER_FRACTIONAL. */
NumberStatus number_parse_integer(const char *text, int64_t *value);
NumberStatus number_parse_real(const char *text, double *value);

#endif
