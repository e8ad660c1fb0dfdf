/* What a subcommand of `pawl` declares, and what it is given. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <pawl/pawl.h>

enum { MAX_OPERANDS = 4, MAX_FLAGS = 8 };

typedef enum { OUTCOME_DONE = 0, OUTCOME_FAILED = 1, OUTCOME_USAGE = 2 } Outcome;

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* its placeholder, such as "FILE"; null for a switch */
    const char *help;
} Flag;

typedef struct {
    const char *operands[MAX_OPERANDS]; /* null where an optional one is left out */
    const char *flags[MAX_FLAGS]; /* in the command's order: null, the value, or "" for a switch */
} Arguments;

typedef struct {
    const char *name;
    const char *operands; /* such as "DIR [QUERY]", from which their number follows */
    const char *summary;  /* one line */
    const char *details;  /* wrapped at 80 columns */
    const char *example;  /* a whole command line */
    Flag flags[MAX_FLAGS];
    Outcome (*run)(const Arguments *arguments);
} Command;

/* Each of these prints "pawl: " and a message to standard error, with control characters escaped.
 * The first two return OUTCOME_FAILED. report_usage also points to the command's --help, and
 * returns OUTCOME_USAGE. */
Outcome report_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
Outcome report_last_error(void);
Outcome report_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Draws a line on standard error, if that is a terminal and the work has run for half a second. It
 * is cheap enough to call for every row. A total of 0 is unknown. */
void progress_show(const char *stage, uint64_t done, uint64_t total);
/* Erases the progress line. Call it before printing anything else. */
void progress_end(void);
/* Default options whose on_progress is progress_show. */
pawl_options progress_options(void);

#endif
