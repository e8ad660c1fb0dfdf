/* Writing text that anyone may have chosen, so that it stays text. Each function takes any bytes,
 * zeros and invalid UTF-8 included, and leaves a failure to write in the file's error flag. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Writes text for a terminal, on one line. Control characters, format characters (which reorder or
 * hide text) and invalid bytes become \n, \t, \r, \x1b, \u202e, \U000e0041 and so on. */
void write_visible(FILE *file, const char *text, size_t length);
/* How many terminal columns the output of write_visible fills. */
size_t visible_width(const char *text, size_t length);

/* Writes a JSON string, with its quotes, that is safe on a terminal too. An invalid byte becomes
 * U+FFFD. */
void write_json_string(FILE *file, const char *text, size_t length);

enum {
    CSV_GUARD_FORMULAS = 1, /* an apostrophe before what a spreadsheet would evaluate */
    CSV_VISIBLE = 2         /* as write_visible, for CSV that goes to a terminal */
};

/* Writes a cell, in quotes if it needs them. Empty text is written as "", to tell it from a cell
 * with no value. */
void write_csv_cell(FILE *file, const char *text, size_t length, unsigned flags);

/* Writes what write_visible would, escaped for an element's content or a quoted attribute. */
void write_html(FILE *file, const char *text, size_t length);

typedef struct {
    char text[32];
} RealText;

/* The fewest digits that read back as the same value, always with a point or an exponent: "1.0",
 * "0.1", "1e+20". The others are "nan", "inf" and "-inf", which JSON does not allow. */
RealText format_f64(double value);
RealText format_f32(float value);

#endif
