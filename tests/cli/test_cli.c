/* What every command of `pawl` shares: usage, help, exit statuses and completion. */
#include "support/cli.h"

#include "cli/arguments.h"

#include <stdlib.h>
#include <string.h>

static const char *const commands[] = {"sql",    "info",   "check", "backup", "salvage", "create",
                                       "schema", "import", "dump",  "load",   "profile"};

static void every_command_is_described_everywhere(fixture *test) {
    const char *overview = PAWL(0, "--help").output;
    const char *man_page = PAWL(0, "--print-man-page").output;
    const char *zsh = PAWL(0, "--print-zsh-completion").output;
    for (size_t i = 0; i < PAWL_COUNT(commands); i++) {
        name_variant(test, "%s", commands[i]);
        char part[64];
        const cli_result help = PAWL(0, commands[i], "--nonsense", "--help");
        assert_string_equal(help.errors, "");
        snprintf(part, sizeof part, "pawl %s ", commands[i]);
        assert_contains(help.output, "\nExample:\n");
        assert_contains(strstr(help.output, "\nExample:\n"), part);
        assert_contains(man_page, part);
        snprintf(part, sizeof part, "\n  %s ", commands[i]);
        assert_contains(overview, part);
        snprintf(part, sizeof part, "\n%s) _arguments", commands[i]);
        assert_contains(zsh, part);

        const cli_result bare = PAWL(2, commands[i]);
        snprintf(part, sizeof part, "See \"pawl %s --help\"", commands[i]);
        assert_contains(bare.errors, part);
        assert_string_equal(bare.output, "");
    }
    assert_contains(man_page, "\\fB\\-\\-perfetto\\fR \\fIFILE\\fR");
    assert_string_equal(PAWL(0, "help", "info").output, PAWL(0, "info", "-h").output);
    assert_string_equal(PAWL(0, "--version").output, "pawl " PAWL_VERSION "\n");
    assert_string_equal(run_cli(2, (cli_streams){0}, ARGUMENTS("pawl")).errors, overview);
}

static void wrong_usage_says_what_was_meant(fixture *test) {
    (void)test;
    assert_contains(PAWL(2, "bakcup").errors, "did you mean \"backup\"?");
    assert_contains(PAWL(2, "INFO").errors, "did you mean \"info\"?");
    assert_contains(PAWL(2, "prof").errors, "did you mean \"profile\"?");
    assert_contains(PAWL(2, "\033[2Jdance").errors, "no command \"\\x1b[2Jdance\"\n");
    assert_contains(PAWL(2, "info", "world", "--jsno").errors, "did you mean --json?");
    assert_contains(PAWL(2, "info", "world", "-json").errors, "did you mean --json?");
    assert_contains(PAWL(2, "info", "world", "--json=yes").errors, "--json takes no value");
    assert_contains(PAWL(2, "info", "world", "more").errors, "\"more\" is one argument too many");
    assert_contains(PAWL(2, "info", "").errors, "DIR is empty");
    assert_contains(PAWL(2, "backup", "world").errors, "DEST is missing");
    assert_contains(PAWL(2, "profile", "trace", "--html").errors, "--html needs a value");
    assert_contains(PAWL(2, "profile", "trace", "--html", "--to=3").errors, "--html needs a value");
}

static Arguments parsed(const char *const *words) {
    static const Command command = {.name = "try",
                                    .operands = "DIR [QUERY]",
                                    .flags = {{"format", "NAME", ""}, {"form", NULL, ""}}};
    Arguments arguments;
    assert_int_equal(parse_arguments(&command, (char *const *)words, &arguments), OUTCOME_DONE);
    return arguments;
}

static void options_go_anywhere_before_two_dashes(fixture *test) {
    (void)test;
    Arguments got = parsed(ARGUMENTS("--format", "csv", "world"));
    assert_string_equal(got.flags[0], "csv");
    assert_string_equal(got.operands[0], "world");
    assert_true(got.flags[1] == NULL && got.operands[1] == NULL);

    got = parsed(ARGUMENTS("-", "--form", "-- a remark\nSELECT 1", "--format=a= b"));
    assert_string_equal(got.operands[0], "-");
    assert_string_equal(got.operands[1], "-- a remark\nSELECT 1");
    assert_string_equal(got.flags[0], "a= b");
    assert_string_equal(got.flags[1], "");

    got = parsed(ARGUMENTS("--", "--form", "--"));
    assert_string_equal(got.operands[0], "--form");
    assert_string_equal(got.operands[1], "--");
    assert_null(got.flags[1]);
    assert_contains(PAWL(1, "check", "--", "--help").errors, "--help");
}

static void an_option_is_spelled_in_full(fixture *test) {
    (void)test;
    assert_contains(PAWL(2, "info", "world", "--js").errors, "--js; did you mean --json?");
    assert_contains(PAWL(2, "info", "world", "--js=1").errors, "--js; did you mean --json?");
    assert_contains(PAWL(2, "sql", "world", "--form").errors, "--form; did you mean --format?");
    assert_contains(PAWL(2, "sql", "world", "--form", "csv").errors, "has no option --form;");
    assert_contains(PAWL(2, "info", "world", "-\xC3\xA9").errors, "has no option -\xC3\xA9\n");
}

static void text_that_starts_with_a_dash_is_a_value(fixture *test) {
    (void)test;
    const Arguments got = parsed(ARGUMENTS("- a b", "--format", "-- c", "-1 + 2"));
    assert_string_equal(got.operands[0], "- a b");
    assert_string_equal(got.operands[1], "-1 + 2");
    assert_string_equal(got.flags[0], "-- c");
    assert_string_equal(parsed(ARGUMENTS("world", "--format", "-")).flags[0], "-");
    assert_string_equal(parsed(ARGUMENTS("world", "--format=--form")).flags[0], "--form");
    assert_contains(PAWL(2, "sql", "world", "--format", "--", "csv").errors, "needs a value");
}

static void posixly_correct_changes_nothing(fixture *test) {
    close_db(test);
    assert_int_equal(setenv("POSIXLY_CORRECT", "1", 1), 0);
    const char *output = PAWL(0, "sql", test->path.text, "--format", "csv", "SELECT 7 n").output;
    assert_int_equal(unsetenv("POSIXLY_CORRECT"), 0);
    assert_string_equal(output, "n\n7\n");
}

static void output_that_is_lost_is_a_failure(fixture *test) {
    close_db(test);
    const char *const *info = ARGUMENTS("pawl", "info", test->path.text);
    assert_contains(run_cli(1, (cli_streams){.output_path = "/dev/full"}, info).errors,
                    "cannot write to standard output: No space left");
    program child;
    start_program(&child, OUTPUT_CLOSED, info);
    finish_program(&child, 1);
    assert_contains(child.errors, "cannot write to standard output");
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

static void a_mistyped_folder_is_never_created(fixture *test) {
    const char *typo = test->path.text;
    const file_path copy = path_within(&test->folder, "copy");
    const char *const *lines[] = {
        ARGUMENTS("pawl", "info", typo),
        ARGUMENTS("pawl", "check", typo),
        ARGUMENTS("pawl", "schema", typo),
        ARGUMENTS("pawl", "dump", typo),
        ARGUMENTS("pawl", "profile", typo, "--html", copy.text),
        ARGUMENTS("pawl", "backup", typo, copy.text),
        ARGUMENTS("pawl", "salvage", typo, copy.text),
        ARGUMENTS("pawl", "import", typo, "Hero", "/dev/null"),
        ARGUMENTS("pawl", "sql", typo, "SELECT 1"),
        ARGUMENTS("pawl", "sql", typo, "SELECT 1", "--write"),
    };
    for (size_t i = 0; i < PAWL_COUNT(lines); i++) {
        name_variant(test, "line %zu, %s", i, lines[i][1]);
        const cli_result result = run_cli(1, (cli_streams){0}, lines[i]);
        assert_contains(result.errors, typo);
        assert_string_equal(result.output, "");
        assert_false(path_exists(&test->path) || path_exists(&copy));
    }
}

/* `words` are as bash splits them, and the last is being completed. */
static const char *completions(const fixture *test, const char *words) {
    char script[2048];
    snprintf(
        script, sizeof script,
        "cd \"$1\" && eval \"$(\"$2\"/pawl --print-bash-completion)\" && COMP_WORDS=(pawl %s)\n"
        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _pawl; echo \"${COMPREPLY[*]}\"",
        words);
    const cli_result result =
        run_cli(0, (cli_streams){.input = script},
                ARGUMENTS("/usr/bin/env", "bash", "-s", test->folder.text, PAWL_BIN_DIR));
    assert_string_equal(result.errors, "");
    return result.output;
}

static void bash_completes_commands_options_and_paths(fixture *test) {
    const file_path file = path_within(&test->folder, "my run.trace");
    write_text_file(&file, "");
    char folder[64];
    snprintf(folder, sizeof folder, "%s\n", strrchr(test->path.text, '/') + 1);
    assert_string_equal(completions(test, "s"), "sql salvage schema\n");
    assert_string_equal(completions(test, "--v"), "--version\n");
    assert_string_equal(completions(test, "help ba"), "backup\n");
    assert_string_equal(completions(test, "info --"), "--help --json\n");
    assert_string_equal(completions(test, "info --json ''"), folder);
    assert_string_equal(completions(test, "backup a ''"), folder);
    assert_string_equal(completions(test, "profile --to 5 my"), "my run.trace\n");
    assert_string_equal(completions(test, "profile a --html = my"), "my run.trace\n");
    assert_string_equal(completions(test, "profile a --to ''"), "\n");
    assert_string_equal(completions(test, "sql a --format ''"), "table csv json\n");
    assert_string_equal(completions(test, "sql a --format ="), "table csv json\n");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(every_command_is_described_everywhere),
        TEST_UNOPENED(wrong_usage_says_what_was_meant),
        TEST_UNOPENED(options_go_anywhere_before_two_dashes),
        TEST_UNOPENED(an_option_is_spelled_in_full),
        TEST_UNOPENED(text_that_starts_with_a_dash_is_a_value),
        TEST(posixly_correct_changes_nothing),
        TEST(output_that_is_lost_is_a_failure),
        TEST_UNOPENED(a_mistyped_folder_is_never_created),
        TEST(bash_completes_commands_options_and_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
