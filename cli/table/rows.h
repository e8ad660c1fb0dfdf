/* Splits lines into cells, with libcsv. */
#ifndef TABLE_ROWS_H
#define TABLE_ROWS_H

#include "lines.h"

#include <csv.h>

enum { MAX_CELLS = 16384 }; /* as many as a spreadsheet has */

typedef struct {
    const char *text;   /* without its padding */
    const char *quoted; /* all that its quotes held, if that was padded or empty; or null */
} Cell;

typedef struct {
    LineReader *lines;
    struct csv_parser parser;
    const char *problem; /* why rows_next stopped before the end, at the cell `width` */

    /* The current row. */
    uint64_t line;
    bool complete;
    size_t width;        /* may pass MAX_CELLS; such cells are counted, not kept */
    size_t filled_width; /* up to the last cell that is not empty */
    size_t text_length;
    Cell cells[MAX_CELLS];
    char text[2 * (LINE_MAX_BYTES + 1)];
} Rows;

/* rows_open takes ownership of `lines`. Both return null on failure, with errno set. Null `lines`
 * count as a failure. */
Rows *rows_open(LineReader *lines, char delimiter);
Rows *rows_fork(Rows *rows);
void rows_close(Rows *rows);

/* Makes one line the current row, well formed or not. The delimiter stays for later rows. */
void rows_split(Rows *rows, const Line *line, char delimiter);
bool rows_next(Rows *rows);

#endif
