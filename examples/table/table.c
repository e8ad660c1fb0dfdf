#include "table.h"

#include "lines.h"
#include "number.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CELLS = 16384, /* as many as a spreadsheet has */
    MAX_TITLE_LINES = 1000,
    CAUSE_BYTES = 512,
    SHOWN_BYTES = 48,
    STRICT_PARSING = CSV_REPALL_NL | CSV_STRICT,
    LENIENT_PARSING = CSV_REPALL_NL
};

static const size_t absent = SIZE_MAX;

struct Table {
    const char *path;
    const char *const *names;
    size_t name_count;
    LineReader *lines;
    struct csv_parser parser;
    size_t header_width;    /* up to its last cell that is not empty */
    size_t first_row_width; /* empty cells included */
    char error[PATH_MAX + 2 * CAUSE_BYTES];

    /* The current row. */
    uint64_t line;
    bool complete;
    size_t width;        /* may pass MAX_CELLS; such cells are counted, not kept */
    size_t filled_width; /* up to the last cell that is not empty */
    size_t text_length;
    const char *cells[MAX_CELLS];
    char text[LINE_MAX_BYTES + 1];

    size_t positions[]; /* of each name in the header, or `absent` */
};

/* Messages */

static size_t name_at(const Table *table, size_t position) {
    for (size_t column = 0; column < table->name_count; column++) {
        if (table->positions[column] == position) {
            return column;
        }
    }
    return absent;
}

static void fail_at(Table *table, size_t position, const char *cause) {
    if (table_error(table) != NULL) {
        return;
    }
    const size_t column = table->header_width > 0 ? name_at(table, position) : absent;
    char name[CAUSE_BYTES / 2] = "";
    if (column != absent) {
        (void)snprintf(name, sizeof name, " (%s)", table->names[column]);
    }
    (void)snprintf(table->error, sizeof table->error, "%s: line %" PRIu64 ", column %zu%s: %s",
                   table->path, table->line, position + 1, name, cause);
}

void table_fail(Table *table, size_t column, const char *format, ...) {
    char cause[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fail_at(table, table->positions[column], cause);
}

const char *table_error(const Table *table) {
    return table->error[0] != '\0' ? table->error : NULL;
}

/* The length of the UTF-8 character at `text`, or 0 if there is no valid one. */
static size_t character_length(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t first = (uint8_t)text[0];
    if (first < 0x80) {
        return 1;
    }
    if (first < 0xC0 || first >= 0xF8) {
        return 0;
    }
    const size_t length = 2U + (first >= 0xE0) + (first >= 0xF0);
    uint32_t code = first & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | ((uint8_t)text[i] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

/* Fails with the cell's value before `cause`: shortened, and with nothing that steers a terminal.
 */
static void fail_value(Table *table, size_t column, const char *cause) {
    const char *cell = table->cells[table->positions[column]];
    char shown[SHOWN_BYTES + 4] = "";
    for (size_t used = 0; *cell != '\0' && used < SHOWN_BYTES;) {
        const size_t length = character_length(cell);
        const uint8_t first = (uint8_t)cell[0];
        if (length == 0 || iscntrl(first) || (first == 0xC2 && (uint8_t)cell[1] < 0xA0)) {
            shown[used++] = '?';
        } else {
            memcpy(shown + used, cell, length);
            used += length;
        }
        cell += length > 0 ? length : 1;
    }
    table_fail(table, column, "\"%s%s\" %s", shown, *cell != '\0' ? "..." : "", cause);
}

/* Rows */

/* The length of the blank that starts `text`, or that ends it. */
static size_t blank_length(const char *text, size_t length, bool at_end) {
    static const char *const blanks[] = {" ", "\t", "\n", "\u00A0", "\u200B", "\u3000", "\uFEFF"};
    for (size_t i = 0; i < sizeof blanks / sizeof blanks[0]; i++) {
        const size_t size = strlen(blanks[i]);
        if (size <= length && memcmp(at_end ? text + length - size : text, blanks[i], size) == 0) {
            return size;
        }
    }
    return 0;
}

static void on_cell(void *data, size_t length, void *user) {
    Table *table = user;
    const char *cell = length > 0 ? data : "";
    for (size_t blank; (blank = blank_length(cell, length, false)) > 0; length -= blank) {
        cell += blank;
    }
    for (size_t blank; (blank = blank_length(cell, length, true)) > 0;) {
        length -= blank;
    }
    if (table->width < MAX_CELLS) {
        /* It fits: a row is no longer than `text`, and each cell drops a delimiter. */
        char *copy = table->text + table->text_length;
        memcpy(copy, cell, length);
        copy[length] = '\0';
        table->text_length += length + 1;
        table->cells[table->width] = copy;
    }
    table->width++;
    if (length > 0) {
        table->filled_width = table->width;
    }
}

static void on_row_end(int terminator, void *user) {
    (void)terminator;
    ((Table *)user)->complete = true;
}

static void begin_row(Table *table, uint64_t line) {
    (void)csv_fini(&table->parser, NULL, NULL, NULL);
    table->line = line;
    table->complete = false;
    table->width = table->filled_width = table->text_length = 0;
}

/* Adds a line to the current row. Returns null, or what is wrong with it. */
static const char *parse_line(Table *table, const Line *line) {
    struct csv_parser *parser = &table->parser;
    for (size_t done = 0;;) {
        done +=
            csv_parse(parser, line->text + done, line->length - done, on_cell, on_row_end, table);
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
        done += csv_parse(parser, line->text + done, 1, on_cell, on_row_end, table);
        (void)csv_set_opts(parser, STRICT_PARSING);
    }
}

static bool read_row(Table *table) {
    Line line;
    if (!lines_next(table->lines, &line)) {
        return false;
    }
    begin_row(table, line.number);
    for (size_t length = line.length; length <= sizeof table->text; length += line.length) {
        const char *problem = parse_line(table, &line);
        if (problem != NULL) {
            fail_at(table, table->width, problem);
            return false;
        }
        if (table->complete) {
            return true;
        }
        if (!lines_next(table->lines, &line)) {
            break;
        }
    }
    fail_at(table, table->width, "the quote that opens this cell is never closed");
    return false;
}

/* A stray delimiter shifts the cells after it. That shows as a value beyond the header, unless the
 * last column is one that may be empty: then only the row's width gives it away. */
static bool row_is_shifted(const Table *table) {
    const bool last_may_be_empty = name_at(table, table->header_width - 1) == absent;
    return table->filled_width > table->header_width ||
           (last_may_be_empty && table->width > table->header_width &&
            table->width != table->first_row_width);
}

bool table_next(Table *table) {
    do {
        if (table_error(table) != NULL || !read_row(table)) {
            return false;
        }
    } while (table->filled_width == 0);
    if (table->first_row_width == 0) {
        table->first_row_width = table->width;
    }
    if (row_is_shifted(table)) {
        fail_at(table, table->header_width,
                "the row has more cells than the header; put quotes round a value that holds the "
                "delimiter");
    }
    return table_error(table) == NULL;
}

/* The header */

static const char *skip_joiners(const char *name) {
    for (;;) {
        const size_t blank = blank_length(name, strnlen(name, 4), false);
        if (blank == 0 && *name != '_' && *name != '-') {
            return name;
        }
        name += blank > 0 ? blank : 1;
    }
}

static bool names_match(const char *left, const char *right) {
    for (;; left++, right++) {
        left = skip_joiners(left);
        right = skip_joiners(right);
        if (*left == '\0' || tolower((uint8_t)*left) != tolower((uint8_t)*right)) {
            return *left == *right;
        }
    }
}

static size_t find_cell(const Table *table, const char *name, size_t from) {
    for (size_t position = from; position < table->width && position < MAX_CELLS; position++) {
        if (names_match(table->cells[position], name)) {
            return position;
        }
    }
    return absent;
}

/* Reads the line as a header with this delimiter, and returns how many of the names it has. */
static size_t try_header(Table *table, const Line *line, char delimiter) {
    csv_set_delim(&table->parser, (uint8_t)delimiter);
    begin_row(table, line->number);
    (void)parse_line(table, line); /* a title need not be well formed */
    size_t found = 0;
    for (size_t column = 0; column < table->name_count; column++) {
        table->positions[column] = find_cell(table, table->names[column], 0);
        found += table->positions[column] != absent;
    }
    return found;
}

static void accept_header(Table *table) {
    if (!table->complete) {
        fail_at(table, table->width, "a quote in the header is not closed at the end of its cell");
    }
    for (size_t column = 0; column < table->name_count; column++) {
        const size_t twin = find_cell(table, table->names[column], table->positions[column] + 1);
        if (twin != absent) {
            table_fail(table, column, "\"%s\" heads both this column and column %zu; rename one",
                       table->names[column], twin + 1);
        }
    }
    table->header_width = table->filled_width;
}

static void describe_missing(const Table *table, const char *opening, char cause[CAUSE_BYTES]) {
    size_t used = (size_t)snprintf(cause, CAUSE_BYTES, "%s", opening);
    const char *separator = " ";
    for (size_t column = 0; column < table->name_count && used < CAUSE_BYTES; column++) {
        if (table->positions[column] == absent) {
            used += (size_t)snprintf(cause + used, CAUSE_BYTES - used, "%s%s", separator,
                                     table->names[column]);
            separator = ", ";
        }
    }
}

static void find_header(Table *table) {
    struct {
        size_t found;
        size_t position;
        uint64_t line;
        char cause[CAUSE_BYTES];
    } nearest = {.line = 1};
    describe_missing(table, "found no header; it needs the columns", nearest.cause);
    for (Line line; lines_next(table->lines, &line) && line.number <= MAX_TITLE_LINES;) {
        if (line.problem != NULL) {
            table->line = line.number;
            fail_at(table, 0, line.problem);
            return;
        }
        for (const char *delimiter = ",;\t|"; *delimiter != '\0'; delimiter++) {
            const size_t found = try_header(table, &line, *delimiter);
            if (found == table->name_count) {
                accept_header(table);
                return;
            }
            if (found > nearest.found) {
                nearest.found = found;
                nearest.line = line.number;
                /* The likeliest culprit is the first cell that names nothing. */
                for (nearest.position = 0; name_at(table, nearest.position) != absent;) {
                    nearest.position++;
                }
                describe_missing(table, "the header has no column named", nearest.cause);
            }
        }
    }
    table->line = nearest.line;
    fail_at(table, nearest.position, nearest.cause);
}

Table *table_open(const char *path, const char *const *names, size_t name_count) {
    Table *table = calloc(1, sizeof *table + name_count * sizeof table->positions[0]);
    if (table == NULL) {
        return NULL;
    }
    table->path = path;
    table->names = names;
    table->name_count = name_count;
    for (size_t column = 0; column < name_count; column++) {
        table->positions[column] = absent;
    }
    (void)csv_init(&table->parser, STRICT_PARSING);
    table->lines = lines_open(path);
    if (table->lines == NULL) {
        (void)snprintf(table->error, sizeof table->error, "%s: %s", path, strerror(errno));
    } else {
        find_header(table);
    }
    return table;
}

void table_close(Table *table) {
    if (table != NULL) {
        csv_free(&table->parser);
        lines_close(table->lines);
        free(table);
    }
}

/* Values */

/* Null after a failure. */
static const char *filled_cell(Table *table, size_t column) {
    const size_t position = table->positions[column];
    if (position >= table->width) {
        table_fail(table, column, "the row ends before this column");
    } else if (table->cells[position][0] == '\0') {
        table_fail(table, column, "the cell is empty");
    }
    return table_error(table) == NULL ? table->cells[position] : NULL;
}

static void fail_number(Table *table, size_t column, NumberStatus status, const char *range) {
    static const char ambiguous[] =
        "is ambiguous: its mark may group thousands or start decimals; write it without grouping, "
        "or with more or fewer than three decimals";
    const char *const causes[] = {[NUMBER_MALFORMED] = "is not a number",
                                  [NUMBER_AMBIGUOUS] = ambiguous,
                                  [NUMBER_FRACTIONAL] = "is not a whole number",
                                  [NUMBER_OUT_OF_RANGE] = range};
    fail_value(table, column, causes[status]);
}

int64_t table_integer(Table *table, size_t column, int64_t least, int64_t most) {
    const char *cell = filled_cell(table, column);
    if (cell == NULL) {
        return 0;
    }
    int64_t value = 0;
    const NumberStatus status = number_parse_integer(cell, &value);
    if (status == NUMBER_OK && value >= least && value <= most) {
        return value;
    }
    char range[CAUSE_BYTES];
    (void)snprintf(range, sizeof range, "is out of range: use %" PRId64 " to %" PRId64, least,
                   most);
    fail_number(table, column, status == NUMBER_OK ? NUMBER_OUT_OF_RANGE : status, range);
    return 0;
}

double table_real(Table *table, size_t column, double least, double most) {
    const char *cell = filled_cell(table, column);
    if (cell == NULL) {
        return 0;
    }
    double value = 0;
    const NumberStatus status = number_parse_real(cell, &value);
    if (status == NUMBER_OK && value >= least && value <= most) {
        return value;
    }
    char range[CAUSE_BYTES];
    (void)snprintf(range, sizeof range, "is out of range: use %.15g to %.15g", least, most);
    fail_number(table, column, status == NUMBER_OK ? NUMBER_OUT_OF_RANGE : status, range);
    return 0;
}

void table_text(Table *table, size_t column, char *text, size_t size) {
    memset(text, 0, size);
    const char *cell = filled_cell(table, column);
    if (cell == NULL) {
        return;
    }
    size_t length = 0;
    while (cell[length] != '\0') {
        const size_t step = character_length(cell + length);
        if (step == 0) {
            fail_value(table, column, "is not UTF-8; save the file as UTF-8 or UTF-16");
            return;
        }
        length += step;
    }
    if (length >= size) {
        char cause[CAUSE_BYTES];
        (void)snprintf(cause, sizeof cause, "is too long: %zu bytes, where %zu fit", length,
                       size - 1);
        fail_value(table, column, cause);
        return;
    }
    memcpy(text, cell, length);
}
