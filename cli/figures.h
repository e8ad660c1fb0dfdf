/* Numbers, and small tables of them, for people to read. */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include <stdint.h>
#include <stdio.h>

typedef struct {
    char text[48];
} Figure;

Figure count_figure(uint64_t count);                               /* 1,234,567 */
Figure counted(uint64_t count, const char *one, const char *many); /* 1 tick; 2 ticks */
Figure bytes_figure(uint64_t bytes);                               /* 1.2 MiB */
Figure time_figure(double nanoseconds);                            /* 1.23 ms */

enum { MAX_FIGURE_COLUMNS = 16 };

/* A table whose first row is its heading. */
typedef struct {
    const char *alignments; /* 'l' or 'r' for each column */
    char **cells;
    size_t cell_count;
} FigureTable;

/* Adds cells, separated by tabs in the formatted text. A new row starts when one is full. */
void figures_add(FigureTable *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Each of these frees the table. */
void figures_print(FigureTable *table);
void figures_write_html(FigureTable *table, FILE *file);

#endif
