#include "cli/figures.h"

#include "cli/memory.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Figure count_figure(uint64_t count) {
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    Figure figure = {""};
    char *at = figure.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) {
            *at++ = ',';
        }
        *at++ = digits[i];
    }
    return figure;
}

Figure counted(uint64_t count, const char *one, const char *many) {
    Figure figure = count_figure(count);
    const size_t length = strlen(figure.text);
    snprintf(figure.text + length, sizeof figure.text - length, " %s", count == 1 ? one : many);
    return figure;
}

/* Formats three significant digits, in the largest unit that leaves a whole part. */
static Figure scaled(double value, double step, const char *const *units) {
    const char *const *unit = units;
    for (; value >= 999.5 && unit[1] != NULL; unit++) {
        value /= step;
    }
    const int decimals = unit == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, *unit);
    return figure;
}

Figure bytes_figure(uint64_t bytes) {
    return scaled((double)bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

Figure time_figure(double nanoseconds) {
    return scaled(nanoseconds, 1000, (const char *[]){"ns", "µs", "ms", "s", NULL});
}

void figures_add(FigureTable *table, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = must_format(format, values);
    va_end(values);
    char *rest = text;
    for (const char *cell; (cell = strsep(&rest, "\t")) != NULL;) {
        const size_t size = strlen(cell) + 1;
        table->cells = must_extend(table->cells, table->cell_count, sizeof *table->cells);
        table->cells[table->cell_count++] = memcpy(must_allocate(size, 1), cell, size);
    }
    free(text);
}

static void release(FigureTable *table) {
    for (size_t i = 0; i < table->cell_count; i++) {
        free(table->cells[i]);
    }
    free(table->cells);
    *table = (FigureTable){0};
}

void figures_print(FigureTable *table) {
    const size_t columns = strlen(table->alignments);
    size_t widths[MAX_FIGURE_COLUMNS] = {0};
    for (size_t i = 0; i < table->cell_count; i++) {
        const size_t width = visible_width(table->cells[i], strlen(table->cells[i]));
        widths[i % columns] = width > widths[i % columns] ? width : widths[i % columns];
    }
    size_t owed = 0; /* spaces are put off until text follows, so that no line ends in them */
    for (size_t i = 0; i < table->cell_count; i++) {
        const char *cell = table->cells[i];
        const size_t padding = widths[i % columns] - visible_width(cell, strlen(cell));
        const size_t before = table->alignments[i % columns] == 'r' ? padding : 0;
        owed += before;
        if (cell[0] != '\0') {
            printf("%*s", (int)owed, "");
            write_visible(stdout, cell, strlen(cell));
            owed = 0;
        }
        owed += padding - before + 2;
        if ((i + 1) % columns == 0) {
            putchar('\n');
            owed = 0;
        }
    }
    release(table);
}

void figures_write_html(FigureTable *table, FILE *file) {
    const size_t columns = strlen(table->alignments);
    fputs("<table>\n", file);
    for (size_t first = 0; first < table->cell_count; first += columns) {
        const char *tag = first == 0 ? "th" : "td";
        fputs("<tr>", file);
        for (size_t i = 0; i < columns; i++) {
            fprintf(file, "<%s%s>", tag, table->alignments[i] == 'r' ? " class=\"number\"" : "");
            write_html(file, table->cells[first + i], strlen(table->cells[first + i]));
            fprintf(file, "</%s>", tag);
        }
        fputs("</tr>\n", file);
    }
    fputs("</table>\n", file);
    release(table);
}
