#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A list keeps the texts reachable, so that no test need free them. */
typedef struct kept_text {
    struct kept_text *next;
    size_t length;
    char text[];
} kept_text;

static kept_text *kept;

static const kept_text *keep_and_close(FILE *file) {
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    const long length = ftell(file);
    assert_true(length >= 0);
    kept_text *text = calloc(1, sizeof *text + (size_t)length + 1);
    assert_non_null(text);
    text->next = kept;
    text->length = (size_t)length;
    kept = text;
    assert_int_equal(pread(fileno(file), text->text, text->length, 0), length);
    fclose(file);
    return text;
}

const char *read_text_file(const file_path *path) {
    return keep_and_close(fopen(path->text, "rb"))->text;
}

cli_result run_cli(int expected_status, cli_streams streams, const char *const *arguments) {
    FILE *input = tmpfile();
    FILE *output = streams.output_path != NULL ? fopen(streams.output_path, "wb") : tmpfile();
    FILE *errors = tmpfile();
    assert_non_null(input);
    assert_non_null(output);
    assert_non_null(errors);
    if (streams.input != NULL) {
        const size_t length =
            streams.input_length > 0 ? streams.input_length : strlen(streams.input);
        assert_int_equal(pwrite(fileno(input), streams.input, length, 0), length);
    }
    const int status =
        await_exit(spawn_program(arguments, fileno(input), fileno(output), fileno(errors)));
    fclose(input);
    cli_result result = {.output = "", .errors = keep_and_close(errors)->text};
    if (streams.output_path != NULL) {
        fclose(output);
    } else {
        const kept_text *text = keep_and_close(output);
        result.output = text->text;
        result.output_length = text->length;
    }
    assert_exit(status, expected_status, result.errors);
    return result;
}
