#include "results.h"

#include "cli/command.h"
#include "cli/memory.h"
#include "cli/text.h"
#include "tables/values.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A table's columns take their widths from this many rows, or bytes; the rest is streamed. One long
 * text does not pad the others beyond MAX_WIDTH. */
enum { MEASURED_ROWS = 1000, MEASURED_BYTES = 4 << 20, MAX_WIDTH = 80 };

typedef struct {
    int type;
    char *text; /* numbers and blobs too are spelled out */
    size_t length;
} ResultCell;

typedef struct {
    sqlite3_stmt *statement;
    ResultStyle style;
    bool is_on_terminal;
    size_t column_count;
    ResultCell *cells; /* the headings, then the rows not yet printed */
    size_t cell_count;
    size_t waiting_bytes;
    size_t *widths;
    bool *has_text; /* a column without text is aligned right */
    bool has_begun;
} Printer;

bool result_format_parse(const char *name, ResultFormat *format) {
    static const char *const names[] = {
        [RESULTS_TABLE] = "table", [RESULTS_CSV] = "csv", [RESULTS_JSON] = "json"};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = (ResultFormat)i;
            return true;
        }
    }
    return false;
}

static ResultCell copy_cell(int type, const void *text, size_t length) {
    const ResultCell cell = {type, must_allocate(length + 1, 1), length};
    if (length > 0) {
        memcpy(cell.text, text, length);
    }
    return cell;
}

static ResultCell spell_blob(const uint8_t *bytes, size_t count) {
    const ResultCell cell = {SQLITE_BLOB, must_allocate(2 * count + 1, 1), 2 * count};
    for (size_t i = 0; i < cell.length; i++) {
        cell.text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
    }
    return cell;
}

static ResultCell read_cell(sqlite3_stmt *statement, int column) {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL) {
        return copy_cell(type, "NULL", strlen("NULL"));
    }
    if (type == SQLITE_FLOAT) {
        char text[REAL_TEXT_SIZE];
        sql_format_real(sqlite3_column_double(statement, column), text);
        return copy_cell(type, text, strlen(text));
    }
    const void *bytes = sqlite3_column_blob(statement, column);
    const size_t length = bytes != NULL ? (size_t)sqlite3_column_bytes(statement, column) : 0;
    return type == SQLITE_BLOB ? spell_blob(bytes, length) : copy_cell(type, bytes, length);
}

static void add_cell(Printer *printer, ResultCell cell) {
    printer->cells = must_extend(printer->cells, printer->cell_count, sizeof cell);
    printer->cells[printer->cell_count++] = cell;
    printer->waiting_bytes += cell.length;
}

static bool has_heading(const Printer *printer, const char *name) {
    for (size_t i = 0; i < printer->cell_count; i++) {
        if (strcmp(printer->cells[i].text, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Adds a column's heading and makes it unique. A join repeats names, and a reader of JSON would
 * keep only one of them. */
static void add_heading(Printer *printer, const char *name) {
    const size_t size = strlen(name) + sizeof ":2147483647";
    char *text = must_allocate(size, 1);
    snprintf(text, size, "%s", name);
    for (int repeat = 2; printer->style.format == RESULTS_JSON && has_heading(printer, text);
         repeat++) {
        snprintf(text, size, "%s:%d", name, repeat);
    }
    add_cell(printer, (ResultCell){SQLITE_TEXT, text, strlen(text)});
}

static bool is_number(const ResultCell *cell) {
    return cell->type == SQLITE_INTEGER || cell->type == SQLITE_FLOAT;
}

static void measure(Printer *printer) {
    for (size_t i = 0; i < printer->cell_count; i++) {
        const ResultCell *cell = &printer->cells[i];
        const size_t column = i % printer->column_count;
        const size_t width = visible_width(cell->text, cell->length);
        if (width > printer->widths[column]) {
            printer->widths[column] = width < MAX_WIDTH ? width : MAX_WIDTH;
        }
        printer->has_text[column] |= i != column && !is_number(cell) && cell->type != SQLITE_NULL;
    }
}

static void print_table_row(const Printer *printer, const ResultCell *cells) {
    for (size_t i = 0; i < printer->column_count; i++) {
        const size_t width = visible_width(cells[i].text, cells[i].length);
        const int padding = width < printer->widths[i] ? (int)(printer->widths[i] - width) : 0;
        const bool is_last = i + 1 == printer->column_count;
        printf("%*s", printer->has_text[i] ? 0 : padding, "");
        write_visible(stdout, cells[i].text, cells[i].length);
        printf("%*s%s", printer->has_text[i] && !is_last ? padding : 0, "", is_last ? "\n" : "  ");
    }
}

static void print_rule(const Printer *printer) {
    for (size_t i = 0; i < printer->column_count; i++) {
        for (size_t dash = 0; dash < printer->widths[i]; dash++) {
            putchar('-');
        }
        fputs(i + 1 == printer->column_count ? "\n" : "  ", stdout);
    }
}

static void print_csv_row(const Printer *printer, const ResultCell *cells) {
    const unsigned flags = (printer->style.is_raw ? 0U : CSV_GUARD_FORMULAS) |
                           (printer->is_on_terminal ? CSV_VISIBLE : 0U);
    for (size_t i = 0; i < printer->column_count; i++) {
        if (is_number(&cells[i])) {
            fputs(cells[i].text, stdout);
        } else if (cells[i].type != SQLITE_NULL) {
            write_csv_cell(stdout, cells[i].text, cells[i].length, flags);
        }
        putchar(i + 1 == printer->column_count ? '\n' : ',');
    }
}

static void print_json_row(const Printer *printer, const ResultCell *cells) {
    for (size_t i = 0; i < printer->column_count; i++) {
        putchar(i == 0 ? '{' : ',');
        write_json_string(stdout, printer->cells[i].text, printer->cells[i].length);
        putchar(':');
        if (is_number(&cells[i]) || cells[i].type == SQLITE_NULL) {
            fputs(is_number(&cells[i]) ? cells[i].text : "null", stdout);
        } else {
            write_json_string(stdout, cells[i].text, cells[i].length);
        }
    }
    putchar('}');
}

static void print_opening(Printer *printer) {
    if (printer->style.format == RESULTS_TABLE) {
        measure(printer);
        print_table_row(printer, printer->cells);
        print_rule(printer);
    } else if (printer->style.format == RESULTS_CSV) {
        print_csv_row(printer, printer->cells);
    } else {
        putchar('[');
    }
}

static void drop_cells(Printer *printer, size_t kept) {
    for (size_t i = kept; i < printer->cell_count; i++) {
        free(printer->cells[i].text);
    }
    printer->cell_count = kept;
}

static void print_waiting(Printer *printer) {
    if (printer->is_on_terminal) {
        progress_end();
    }
    if (!printer->has_begun) {
        print_opening(printer);
    }
    for (size_t i = printer->column_count; i < printer->cell_count; i += printer->column_count) {
        if (printer->style.format == RESULTS_TABLE) {
            print_table_row(printer, &printer->cells[i]);
        } else if (printer->style.format == RESULTS_CSV) {
            print_csv_row(printer, &printer->cells[i]);
        } else {
            fputs(printer->has_begun ? ",\n" : "", stdout);
            print_json_row(printer, &printer->cells[i]);
        }
        printer->has_begun = true;
    }
    drop_cells(printer, printer->column_count);
}

/* After a failure JSON's array stays open, so that nobody takes it for the whole result. */
static int print_rows(Printer *printer, int code, uint64_t *rows) {
    for (; code == SQLITE_ROW && ferror(stdout) == 0; code = sqlite3_step(printer->statement)) {
        for (size_t i = 0; i < printer->column_count; i++) {
            add_cell(printer, read_cell(printer->statement, (int)i));
        }
        if (++*rows >= MEASURED_ROWS || printer->waiting_bytes >= MEASURED_BYTES ||
            printer->style.format != RESULTS_TABLE) {
            print_waiting(printer);
        }
    }
    if (code == SQLITE_DONE) {
        print_waiting(printer);
    }
    if (printer->style.format == RESULTS_JSON) {
        fputs(code == SQLITE_DONE ? "]\n" : "\n", stdout);
    }
    return code;
}

int print_results(sqlite3_stmt *statement, ResultStyle style, uint64_t *rows) {
    /* The first step may prepare the statement again, with other columns. */
    int code = sqlite3_step(statement);
    const size_t count = (size_t)sqlite3_column_count(statement);
    if (count < 1 || (code != SQLITE_ROW && code != SQLITE_DONE)) {
        while (code == SQLITE_ROW) {
            code = sqlite3_step(statement);
        }
        return code;
    }
    Printer printer = {.statement = statement,
                       .style = style,
                       .is_on_terminal = isatty(STDOUT_FILENO),
                       .column_count = count,
                       .widths = must_allocate(count, sizeof(size_t)),
                       .has_text = must_allocate(count, sizeof(bool))};
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(statement, (int)i);
        add_heading(&printer, name != NULL ? name : "");
    }
    code = print_rows(&printer, code, rows);
    drop_cells(&printer, 0);
    free(printer.cells);
    free(printer.widths);
    free(printer.has_text);
    return code;
}
