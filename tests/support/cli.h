/* Runs the `pawl` command to its end, and keeps all that it printed. */
#ifndef PAWL_TESTS_SUPPORT_CLI_H
#define PAWL_TESTS_SUPPORT_CLI_H

#include "program.h"

/* Both texts are terminated, and live until the test program ends. */
typedef struct cli_result {
    const char *output;
    size_t output_length;
    const char *errors;
} cli_result;

typedef struct cli_streams {
    const char *input;       /* standard input; null for an empty one */
    size_t input_length;     /* 0: up to its terminator */
    const char *output_path; /* a file that takes standard output instead of the result */
} cli_streams;

/* Fails the test unless it exits with `expected_status`. arguments[0] is as for start_program. */
cli_result run_cli(int expected_status, cli_streams streams, const char *const *arguments);

/* PAWL(0, "info", path).output */
#define PAWL(expected_status, ...) PAWL_WITH_INPUT(expected_status, NULL, __VA_ARGS__)
#define PAWL_WITH_INPUT(expected_status, text, ...) \
    run_cli(expected_status, (cli_streams){.input = (text)}, ARGUMENTS("pawl", __VA_ARGS__))

/* Lives as a result's texts do. */
const char *read_text_file(const file_path *path);

#endif
