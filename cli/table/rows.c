#include "rows.h"

#include "cell.h"

#include <stdlib.h>
#include <string.h>

enum {
    LENIENT_PARSING = CSV_REPALL_NL | CSV_EMPTY_IS_NULL,
    STRICT_PARSING = LENIENT_PARSING | CSV_STRICT
};

Rows *rows_open(LineReader *lines, char delimiter) {
    Rows *rows = lines != NULL ? calloc(1, sizeof *rows) : NULL;
    if (rows == NULL) {
        lines_close(lines);
        return NULL;
    }
    rows->lines = lines;
    (void)csv_init(&rows->parser, STRICT_PARSING);
    csv_set_delim(&rows->parser, (uint8_t)delimiter);
    return rows;
}

Rows *rows_fork(Rows *rows) {
    return rows_open(lines_fork(rows->lines), (char)csv_get_delim(&rows->parser));
}

void rows_close(Rows *rows) {
    if (rows != NULL) {
        csv_free(&rows->parser);
        lines_close(rows->lines);
        free(rows);
    }
}

/* Copies a cell into the row's text. It always fits: a cell is kept at most twice, `text` has room
 * for two rows, and each terminator replaces a delimiter. */
static const char *keep(Rows *rows, const char *text, size_t length) {
    char *copy = rows->text + rows->text_length;
    memcpy(copy, text, length);
    copy[length] = '\0';
    rows->text_length += length + 1;
    return copy;
}

static void on_cell(void *data, size_t size, void *user) {
    Rows *rows = user;
    const char *const whole = size > 0 ? data : "";
    const char *cell = whole;
    size_t length = size;
    for (size_t blank; (blank = cell_blank_length(cell, length, false)) > 0; length -= blank) {
        cell += blank;
    }
    for (size_t blank; (blank = cell_blank_length(cell, length, true)) > 0;) {
        length -= blank;
    }
    /* Without quotes the parser drops ASCII blanks, and gives null for an empty cell. */
    const bool keeps_padding = size == 0 ? data != NULL
                                         : cell_blank_length(whole, size, false) == 1 ||
                                               cell_blank_length(whole, size, true) == 1;
    if (rows->width < MAX_CELLS) {
        rows->cells[rows->width] =
            (Cell){keep(rows, cell, length), keeps_padding ? keep(rows, whole, size) : NULL};
    }
    rows->width++;
    if (length > 0) {
        rows->filled_width = rows->width;
    }
}

static void on_row_end(int terminator, void *user) {
    (void)terminator;
    ((Rows *)user)->complete = true;
}

static void begin_row(Rows *rows, uint64_t line) {
    (void)csv_fini(&rows->parser, NULL, NULL, NULL);
    rows->line = line;
    rows->complete = false;
    rows->width = rows->filled_width = rows->text_length = 0;
}

/* Adds a line to the current row. Returns null, or what is wrong with it. */
static const char *parse_line(Rows *rows, const Line *line) {
    struct csv_parser *parser = &rows->parser;
    for (size_t done = 0;;) {
        done +=
            csv_parse(parser, line->text + done, line->length - done, on_cell, on_row_end, rows);
        if (done == line->length) {
            return line->problem;
        }
        if (csv_error(parser) != CSV_EPARSE) {
            return "out of memory";
        }
        if (parser->quoted) {
            return "text follows the closing quote; write a quote inside quotes as \"\"";
        }
        /* A quote in the middle of an unquoted cell can only be meant as itself. */
        (void)csv_set_opts(parser, LENIENT_PARSING);
        done += csv_parse(parser, line->text + done, 1, on_cell, on_row_end, rows);
        (void)csv_set_opts(parser, STRICT_PARSING);
    }
}

void rows_split(Rows *rows, const Line *line, char delimiter) {
    csv_set_delim(&rows->parser, (uint8_t)delimiter);
    begin_row(rows, line->number);
    (void)parse_line(rows, line);
}

bool rows_next(Rows *rows) {
    Line line;
    if (!lines_next(rows->lines, &line)) {
        return false;
    }
    begin_row(rows, line.number);
    for (size_t length = line.length; length <= LINE_MAX_BYTES + 1; length += line.length) {
        rows->problem = parse_line(rows, &line);
        if (rows->problem != NULL || rows->complete) {
            return rows->problem == NULL;
        }
        if (!lines_next(rows->lines, &line)) {
            break;
        }
    }
    rows->problem = "the quote that opens this cell is never closed";
    return false;
}
