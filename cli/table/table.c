#include "table.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TITLE_LINES = 1000, NEARBY_LINES = 6 };

static const size_t absent = NO_COLUMN_FOUND;

typedef struct {
    size_t position; /* in the header, or `absent` */
    uint32_t marks;  /* the decimal marks that its numbers have shown */
} ColumnState;

struct Table {
    const TableForm *form;
    Rows *rows;
    size_t header_width;    /* up to its last cell that is not empty */
    size_t header_cells;    /* empty ones included */
    size_t first_row_width; /* likewise */
    bool expects_points;    /* split by commas, so 1.234 has a decimal point by default */
    bool has_read_ahead;
    uint32_t marks; /* of all columns */
    char error[PATH_MAX + 3 * CAUSE_BYTES];
    bool must_be_empty[MAX_CELLS]; /* under an empty heading */
    ColumnState columns[];
};

/* Messages */

static size_t column_at(const Table *table, size_t position) {
    for (size_t column = 0; column < table->form->column_count; column++) {
        if (table->columns[column].position == position) {
            return column;
        }
    }
    return absent;
}

static void fail_at(Table *table, size_t position, const char *cause) {
    if (table_error(table) != NULL) {
        return;
    }
    char location[CAUSE_BYTES / 2] = "";
    if (position != absent) {
        const size_t column = table->header_width > 0 ? column_at(table, position) : absent;
        (void)snprintf(location, sizeof location,
                       column != absent ? ", column %zu (%s)" : ", column %zu%s", position + 1,
                       column != absent ? table->form->columns[column].name : "");
    }
    (void)snprintf(table->error, sizeof table->error, "%s: line %" PRIu64 "%s: %s%s",
                   lines_name(table->rows->lines), table->rows->line, location, cause,
                   lines_advice(table->rows->lines));
}

void table_fail(Table *table, size_t column, const char *format, ...) {
    char cause[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fail_at(table, table->columns[column].position, cause);
}

void table_fail_value(Table *table, size_t column, const Cause *cause) {
    table_fail(table, column, "%s %s", cell_excerpt(table_cell(table, column).text).text,
               cause->text);
}

const char *table_error(const Table *table) {
    return table->error[0] != '\0' ? table->error : NULL;
}

/* Opens a second reader of the remaining rows. If it cannot, it fails the table and returns
 * null. */
static Rows *read_ahead(Table *table, size_t position) {
    Rows *ahead = rows_fork(table->rows);
    if (ahead == NULL) {
        Cause cause;
        cause_set(&cause, "cannot read ahead: %s", strerror(errno));
        fail_at(table, position, cause.text);
    }
    return ahead;
}

/* The header */

static size_t kept_width(const Rows *rows) {
    return rows->filled_width < MAX_CELLS ? rows->filled_width : MAX_CELLS;
}

static bool is_ignored(const Table *table, const Rows *rows, size_t position) {
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", position + 1);
    return columns_ignore(table->form, rows->cells[position].text) ||
           columns_ignore(table->form, number);
}

/* Reads the row as a header, and returns how many of the columns it has. */
static size_t match_columns(Table *table, const Rows *rows) {
    for (size_t column = 0; column < table->form->column_count; column++) {
        table->columns[column].position = absent;
    }
    size_t found = 0;
    for (size_t position = 0; position < kept_width(rows); position++) {
        const size_t column = columns_match(table->form, rows->cells[position].text).column;
        if (column != absent && !table_has(table, column) && !is_ignored(table, rows, position)) {
            table->columns[column].position = position;
            found++;
        }
    }
    return found;
}

/* Reads a line as a header, with the delimiter that matches the most columns, and returns how many
 * that is. The line may be a title, so it need not be well formed. */
static size_t try_header(Table *table, Rows *rows, const Line *line) {
    char best = ',';
    size_t most = 0;
    for (const char *delimiter = ",;\t|"; *delimiter != '\0'; delimiter++) {
        rows_split(rows, line, *delimiter);
        const size_t found = match_columns(table, rows);
        if (found > most) {
            most = found;
            best = *delimiter;
        }
    }
    rows_split(rows, line, best);
    return match_columns(table, rows);
}

/* Whether one of the next lines matches more than one column. A line with a single match is then
 * only a title. */
static bool better_header_follows(Table *table) {
    Rows *ahead = read_ahead(table, 0);
    bool follows = false;
    Line line;
    for (size_t i = 0; ahead != NULL && !follows && i < NEARBY_LINES; i++) {
        follows = lines_next(ahead->lines, &line) && try_header(table, ahead, &line) > 1;
    }
    rows_close(ahead);
    (void)match_columns(table, table->rows);
    return follows;
}

static void check_heading(Table *table, size_t position) {
    const char *heading = table->rows->cells[position].text;
    const ColumnMatch match = columns_match(table->form, heading);
    if (*heading == '\0') {
        table->must_be_empty[position] = table->form->partial;
    } else if (match.rival != absent || (match.column == absent && table->form->partial)) {
        fail_at(table, position, columns_explain(table->form, heading).text);
    } else if (match.column != absent && table->columns[match.column].position != position) {
        table_fail(table, match.column, "\"%s\" heads both this column and column %zu; rename one",
                   table->form->columns[match.column].name, position + 1);
    }
}

static void accept_header(Table *table) {
    Rows *rows = table->rows;
    if (!rows->complete) {
        fail_at(table, rows->width, "a quote in the header is not closed at the end of its cell");
    } else if (rows->filled_width > MAX_CELLS) {
        fail_at(table, MAX_CELLS, "the header has too many columns");
    }
    for (size_t position = 0; position < kept_width(rows); position++) {
        if (!is_ignored(table, rows, position)) {
            check_heading(table, position);
        }
    }
    table->header_width = kept_width(rows);
    table->header_cells = rows->width;
    table->expects_points = csv_get_delim(&rows->parser) == ',';
    /* A table with one column, of numbers, has no delimiter: its commas belong to the numbers. */
    const size_t first = column_at(table, 0);
    if (rows->width == 1 && first != absent && table->form->columns[first].kind != HOLDS_TEXT) {
        csv_set_delim(&rows->parser, ';');
    }
}

static Cause describe_missing(const Table *table, const char *opening) {
    Cause names = {""};
    for (size_t column = 0; column < table->form->column_count; column++) {
        if (!table_has(table, column)) {
            cause_list(&names, table->form->columns[column].name);
        }
    }
    Cause cause;
    cause_set(&cause, "%s %s", opening, names.text);
    return cause;
}

static void find_header(Table *table) {
    const TableForm *form = table->form;
    struct {
        size_t found;
        size_t position;
        uint64_t line;
        Cause cause;
    } nearest = {.line = 1};
    (void)match_columns(table, table->rows);
    nearest.cause =
        describe_missing(table, form->partial ? "found no header; it needs some of the columns"
                                              : "found no header; it needs the columns");
    for (Line line; lines_next(table->rows->lines, &line) && line.number <= MAX_TITLE_LINES;) {
        if (line.problem != NULL) {
            table->rows->line = line.number;
            fail_at(table, 0, line.problem);
            return;
        }
        const size_t found = try_header(table, table->rows, &line);
        if (form->partial ? found > 1 || (found == 1 && !better_header_follows(table))
                          : found == form->column_count) {
            accept_header(table);
            return;
        }
        if (found > nearest.found) {
            nearest.found = found;
            nearest.line = line.number;
            /* The likeliest culprit is the first cell that names nothing. */
            for (nearest.position = 0; column_at(table, nearest.position) != absent;) {
                nearest.position++;
            }
            nearest.cause = describe_missing(table, "the header has no column named");
        }
    }
    table->rows->line = nearest.line;
    fail_at(table, nearest.position, nearest.cause.text);
}

Table *table_begin(LineReader *lines, const TableForm *form) {
    Rows *rows = rows_open(lines, ',');
    Table *table = calloc(1, sizeof *table + form->column_count * sizeof table->columns[0]);
    if (rows == NULL || table == NULL) {
        rows_close(rows);
        free(table);
        return NULL;
    }
    table->form = form;
    table->rows = rows;
    find_header(table);
    return table;
}

void table_end(Table *table) {
    if (table != NULL) {
        rows_close(table->rows);
        free(table);
    }
}

bool table_has(const Table *table, size_t column) {
    return table->columns[column].position != absent;
}

uint64_t table_line(const Table *table) {
    return table->rows->line;
}

/* Rows */

/* A stray delimiter shifts the cells after it. That shows as a value beyond the header, unless the
 * last column is one that may be empty: then only the rows' widths give it away. */
static const char *shift_in_row(const Table *table) {
    const Rows *rows = table->rows;
    const bool is_suspect =
        rows->width != table->first_row_width &&
        (table->form->partial || column_at(table, table->header_width - 1) == absent);
    if (rows->filled_width > table->header_width ||
        (is_suspect && rows->width > table->header_cells)) {
        return "the row has more cells than the header; put quotes round a value that holds the "
               "delimiter";
    }
    return is_suspect && table->first_row_width > table->header_cells
               ? "the first row has more cells than the header and than this row; put quotes round "
                 "a value there that holds the delimiter"
               : NULL;
}

static void gather_marks(Table *table, const Rows *rows) {
    for (size_t column = 0; column < table->form->column_count; column++) {
        ColumnState *state = &table->columns[column];
        if (state->position < kept_width(rows) && table->form->columns[column].kind != HOLDS_TEXT) {
            DecimalMark mark = MARK_UNKNOWN;
            (void)number_find_mark(rows->cells[state->position].text, &mark);
            state->marks |= mark;
            table->marks |= mark;
        }
    }
}

bool table_next(Table *table) {
    Rows *rows = table->rows;
    do {
        if (table_error(table) != NULL || !rows_next(rows)) {
            if (rows->problem != NULL) {
                fail_at(table, rows->width, rows->problem);
            }
            return false;
        }
    } while (rows->filled_width == 0);
    if (table->first_row_width == 0) {
        table->first_row_width = rows->width;
    }
    const char *shift = shift_in_row(table);
    if (shift != NULL) {
        fail_at(table, table->header_width, shift);
    }
    for (size_t position = 0; position < kept_width(rows); position++) {
        if (table->must_be_empty[position] && rows->cells[position].text[0] != '\0') {
            fail_at(table, position,
                    "this column has values and no heading; name it, or give its number to "
                    "--ignore");
        }
    }
    if (!table->has_read_ahead) {
        gather_marks(table, rows);
    }
    return table_error(table) == NULL;
}

/* Values */

Cell table_cell(Table *table, size_t column) {
    const size_t position = table->columns[column].position;
    if (position >= table->rows->width) {
        table_fail(table, column, "the row ends before this column");
    }
    return table_error(table) == NULL ? table->rows->cells[position] : (Cell){"", NULL};
}

static DecimalMark sole_mark(uint32_t marks) {
    return marks == (MARK_POINT | MARK_COMMA) ? MARK_UNKNOWN : (DecimalMark)marks;
}

DecimalMark table_mark(Table *table, size_t column) {
    const char *text = table_cell(table, column).text;
    DecimalMark mark = table->form->mark;
    if (mark != MARK_UNKNOWN || number_find_mark(text, &mark) != NUMBER_AMBIGUOUS) {
        return mark;
    }
    if (!table->has_read_ahead) {
        table->has_read_ahead = true;
        Rows *ahead = read_ahead(table, table->columns[column].position);
        while (ahead != NULL && rows_next(ahead)) {
            gather_marks(table, ahead);
        }
        rows_close(ahead);
    }
    if (table->columns[column].marks != 0) {
        return sole_mark(table->columns[column].marks);
    }
    const DecimalMark written = strchr(text, '.') != NULL ? MARK_POINT : MARK_COMMA;
    mark = table->marks == 0 && table->expects_points && written == MARK_POINT
               ? MARK_POINT
               : sole_mark(table->marks);
    /* An integer is unlikely to have three decimals, so other columns may not decide that it
     * has. */
    return mark == written && table->form->columns[column].kind == HOLDS_INTEGER ? MARK_UNKNOWN
                                                                                 : mark;
}

static const char *filled_cell(Table *table, size_t column) {
    const char *text = table_cell(table, column).text;
    if (*text == '\0') {
        table_fail(table, column, "the cell is empty");
    }
    return text;
}

int64_t table_integer(Table *table, size_t column, int64_t least, int64_t most) {
    const char *text = filled_cell(table, column);
    uint64_t bits = 0;
    Cause cause;
    if (!number_read_integer(text, table_mark(table, column), least, (uint64_t)most, &bits,
                             &cause)) {
        table_fail_value(table, column, &cause);
    }
    return table_error(table) == NULL ? (int64_t)bits : 0;
}

double table_real(Table *table, size_t column, double least, double most) {
    const char *text = filled_cell(table, column);
    double value = 0;
    Cause cause;
    if (!number_read_real(text, table_mark(table, column), false, &value, &cause)) {
        table_fail_value(table, column, &cause);
    } else if (value < least || value > most) {
        cause_set(&cause, "is out of range: use %.15g to %.15g", least, most);
        table_fail_value(table, column, &cause);
    }
    return table_error(table) == NULL ? value : 0;
}

void table_text(Table *table, size_t column, char *text, size_t size) {
    Cause cause;
    if (!cell_read_text(filled_cell(table, column), text, size, &cause)) {
        table_fail_value(table, column, &cause);
    }
}
