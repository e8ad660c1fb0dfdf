/* Prints a statement's rows as they come. */
#ifndef CLI_SQL_RESULTS_H
#define CLI_SQL_RESULTS_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { RESULTS_TABLE, RESULTS_CSV, RESULTS_JSON } ResultFormat;

typedef struct {
    ResultFormat format;
    bool is_raw; /* CSV without the guard against formulas */
} ResultStyle;

/* False if no format has that name. */
bool result_format_parse(const char *name, ResultFormat *format);

/* Runs the statement, counting in `*rows` as it goes. Returns SQLITE_DONE or SQLite's error; or
 * SQLITE_ROW if standard output failed first. */
int print_results(sqlite3_stmt *statement, ResultStyle style, uint64_t *rows);

#endif
