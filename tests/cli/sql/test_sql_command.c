/* pawl sql as a user meets it: arguments, formats, scripts, the shell, and the sqlite3 program. */
#include "cli/sql/zoo.h"
#include "support/cli.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define SQL(status, ...) PAWL(status, "sql", test->path.text, __VA_ARGS__)
#define SCRIPT(status, lines, ...) \
    PAWL_WITH_INPUT(status, lines, "sql", test->path.text, __VA_ARGS__)

static void create_keepers(fixture *test) {
    create_zoo(test);
    assert_string_equal(SQL(0, "--write",
                            ("INSERT INTO Keeper (Badge_title) VALUES ('=1+1'), "
                             "('a,\"b'), (char(27) || '[2J'), (''), (NULL)"))
                            .output,
                        "");
}

static void each_format_keeps_text_as_text(fixture *test) {
    create_keepers(test);
    const char *query = "SELECT Badge_title AS title, -(id >> 12) AS n FROM Keeper ORDER BY id";
    assert_string_equal(SQL(0, query).output, "title     n\n"
                                              "-------  --\n"
                                              "=1+1     -1\n"
                                              "a,\"b     -2\n"
                                              "\\x1b[2J  -3\n"
                                              "         -4\n"
                                              "NULL     -5\n");
    assert_string_equal(SQL(0, query, "--format", "csv").output,
                        "title,n\n'=1+1,-1\n\"a,\"\"b\",-2\n\x1b[2J,-3\n\"\",-4\n,-5\n");
    assert_contains(SQL(0, query, "--format=csv", "--raw").output, "\n=1+1,-1\n");
    assert_contains(SQL(0, query, "--format", "json").output,
                    "{\"title\":\"\\u001b[2J\",\"n\":-3},\n{\"title\":\"\",\"n\":-4},\n{\"title\":"
                    "null,\"n\":-5}]\n");
    assert_string_equal(
        SQL(0, "SELECT 0.1 a, 2.0 a, -9e999 a, x'00ff' b", "--format", "json").output,
        "[{\"a\":0.1,\"a:2\":2.0,\"a:3\":-9e999,\"b\":\"00ff\"}]\n");
    assert_string_equal(SQL(0, "SELECT * FROM Tie", "--format", "json").output, "[]\n");
    assert_string_equal(SQL(0, "SELECT * FROM Tie", "--format", "csv").output,
                        "id,archetype,holder\n");
}

#define COUNTING "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) "

static void long_and_failed_results(fixture *test) {
    create_zoo(test);
    const cli_result table = SQL(0, (COUNTING "SELECT i FROM n LIMIT 2500"));
    assert_int_equal(table.output_length, 2502 * strlen("2500\n"));
    const cli_result cut =
        SQL(1, "--format", "json", (COUNTING "SELECT json(iif(i < 3, i, '{')) j FROM n"));
    assert_string_equal(cut.output, "[{\"j\":\"1\"},\n{\"j\":\"2\"}\n");
    assert_contains(run_cli(1, (cli_streams){.output_path = "/dev/full"},
                            ARGUMENTS("pawl", "sql", test->path.text, (COUNTING "SELECT i FROM n")))
                        .errors,
                    "cannot write to standard output");
}

static void mistakes_are_reported_and_change_nothing(fixture *test) {
    SQL(1, "SELECT 1");
    SQL(1, "SELECT 1", "--write");
    assert_false(path_exists(&test->path));
    create_keepers(test);
    assert_contains(SQL(2, "SELECT 1", "--format", "xml").errors, "table, csv or json");
    assert_contains(SQL(1, "SELEC 1").errors, "syntax error");
    assert_contains(SQL(1, "SELECT * FROM Keepers").errors, ".tables lists them");
    assert_contains(SQL(1, "SELECT sum(\"jyo\") FROM Mood").errors, "no such column");
    assert_contains(SQL(1, "CREATE TABLE t (x CHECK (\"y\" > 0))").errors, "no such column");
    assert_contains(SQL(1, "DELETE FROM Keeper").errors, "--write");
    assert_contains(SQL(1, "DROP TABLE Keeper", "--write").errors,
                    "cannot change a world's schema");
    assert_contains(SQL(1, "BEGIN; DELETE FROM Keeper", "--write").errors, "no COMMIT");
    assert_contains(SQL(1, ".tabels").errors, "no command .tabels");
    const char *script = "BEGIN;\nDELETE FROM Keeper;\n\nINSERT INTO Badge (archetype, title)\n"
                         "VALUES ('Keeper', 'far too long');\nCOMMIT;\n";
    assert_contains(SCRIPT(1, script, "--write").errors, "line 4: Badge.title holds at most 7");
    assert_string_equal(SQL(0, "SELECT count(*) n FROM Keeper", "--format", "csv").output,
                        "n\n5\n");
}

static void a_script_mixes_statements_and_dot_commands(fixture *test) {
    create_keepers(test);
    const cli_result result =
        SCRIPT(0,
               "\xef\xbb\xbf-- a remark; or two\r\n.tables\r\n.schema badge\n.timer on\n"
               "SELECT ';\n.x' AS a; SELECT\n  2 AS b;\n.format json\nSELECT 3 AS c",
               "--format", "csv");
    assert_contains(result.output, "Keeper                   archetype\n");
    assert_contains(result.output, "  title TEXT -- Badge.title: text[8], unique\n);\n"
                                   "a\n\";\n.x\"\nb\n2\n[{\"c\":3}]\n");
    assert_contains(result.errors, "1 row in ");
    assert_string_equal(SCRIPT(0, ".quit\nSELECT nonsense;", "-").output, "");
}

typedef struct {
    pid_t pid;
    int terminal;
} shell;

/* Reads up to and including `text`. */
static void await_text(const shell *session, const char *text) {
    static char seen[16384];
    const size_t length = strlen(text);
    size_t count = 0;
    while (count < length || memcmp(seen + count - length, text, length) != 0) {
        struct pollfd waiting = {session->terminal, POLLIN, 0};
        if (count == sizeof seen || poll(&waiting, 1, PATIENCE_MS) != 1 ||
            read(session->terminal, &seen[count], 1) != 1) {
            fail_msg("\"%s\" is not in: %.*s", text, (int)count, seen);
        }
        count++;
    }
}

static void press(const shell *session, const char *keys) {
    assert_int_equal(write(session->terminal, keys, strlen(keys)), strlen(keys));
}

/* Keys that come before the editor has taken over the terminal would be the kernel's to edit. */
static void await_prompt(const shell *session, const char *prompt) {
    await_text(session, prompt);
    struct termios mode;
    for (int waited_ms = 0;
         tcgetattr(session->terminal, &mode) == 0 && (mode.c_lflag & ICANON) != 0; waited_ms++) {
        assert_true(waited_ms < PATIENCE_MS);
        usleep(1000);
    }
}

static void enter(const shell *session, const char *keys, const char *reply, const char *prompt) {
    press(session, keys);
    await_text(session, reply);
    await_prompt(session, prompt);
}

static shell start_shell(const fixture *test, const char *option) {
    setenv("PAWL_HISTORY", path_within(&test->folder, "history").text, 1);
    setenv("EDITRC", path_within(&test->folder, "none").text, 1);
    setenv("TERM", "dumb", 1);
    int ends[2];
    open_channel(OUTPUT_TERMINAL, ends);
    close(ends[1]);
    const int side = open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_int_equal(ioctl(side, TIOCSWINSZ, &(struct winsize){.ws_row = 50, .ws_col = 200}), 0);
    const shell session = {
        spawn_program(ARGUMENTS("pawl", "sql", test->path.text, "--format=json", option), side,
                      side, side),
        ends[0]};
    close(side);
    await_prompt(&session, "pawl> ");
    return session;
}

static void leave(const shell *session) {
    press(session, "\4");
    assert_int_equal(await_exit(session->pid), 0);
    close(session->terminal);
}

static void the_shell_completes_remembers_and_cancels(fixture *test) {
    create_keepers(test);
    shell session = start_shell(test, "--write");
    enter(&session, "sele\t count(badge_t\t) n FROM kee\t;\n", "[{\"n\":4}]", "pawl> ");
    enter(&session, "SELECT Body_s\t", "Body_small  Body_speed", "pawl> ");
    enter(&session, "\25.sch\t Ti\t\n", "Tie.holder: link, indexed, cascades", "pawl> ");
    enter(&session, "SELECT nothing_here;\n", "no such column", "pawl> ");

    enter(&session, "SELECT 'unfinished\n", "", " ...> ");
    assert_int_equal(kill(session.pid, SIGINT), 0);
    await_prompt(&session, "pawl> ");

    enter(&session, "BEGIN; DELETE FROM Keeper;\n", "5 rows changed", "pawl*> ");
    press(&session, "SELECT 7 AS go; " COUNTING "SELECT count(*) FROM n;\n");
    await_text(&session, "{\"go\":7}");
    assert_int_equal(kill(session.pid, SIGINT), 0);
    enter(&session, "", "interrupted", "pawl*> ");
    enter(&session, "ROLLBACK;\n", "", "pawl> ");
    enter(&session, "SELECT count(*) AS caf\xc3\xa9\n", "", " ...> ");
    enter(&session, "FROM Keeper;\n", "{\"caf\xc3\xa9\":5}", "pawl> ");
    leave(&session);

    session = start_shell(test, NULL);
    enter(&session, "\20\n", "{\"caf\xc3\xa9\":5}", "pawl> ");
    leave(&session);
}

static void a_new_history_is_private(fixture *test) {
    const mode_t mask = umask(0);
    const shell session = start_shell(test, NULL);
    umask(mask);
    enter(&session, "SELECT 7 AS n;\n", "{\"n\":7}", "pawl> ");
    leave(&session);
    const file_path path = path_within(&test->folder, "history");
    struct stat file;
    assert_int_equal(stat(path.text, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    assert_true(file.st_size > 0);
}

/* This test is in the shell's process group, and would not survive a signal that was passed on. */
static void a_terminated_shell_restores_the_terminal(fixture *test) {
    const shell session = start_shell(test, NULL);
    /* ThreadSanitizer can lose a signal that comes as a thread first waits. */
    enter(&session, "SELECT 7 AS n;\n", "{\"n\":7}", "pawl> ");
    assert_int_equal(kill(session.pid, SIGTERM), 0);
    assert_int_equal(await_exit(session.pid), -SIGTERM);
    struct termios mode;
    assert_int_equal(tcgetattr(session.terminal, &mode), 0);
    assert_true((mode.c_lflag & ICANON) != 0);
    close(session.terminal);
}

static void the_shell_follows_the_world_and_its_schema(fixture *test) {
    const shell session = start_shell(test, NULL);
    static const char *const rounds[][3] = {{"", "{\"n\":1}", "pawl> "},
                                            {"BEGIN; ", "{\"n\":2}", "pawl*> "},
                                            {"", "{\"n\":2}", "pawl*> "},
                                            {"COMMIT; ", "{\"n\":4}", "pawl> "}};
    for (size_t i = 0; i < PAWL_COUNT(rounds); i++) {
        add_player(test, 1);
        assert_ok(pawl_db_flush(test->db));
        press(&session, rounds[i][0]);
        enter(&session, "SELECT count(*) n FROM Player;\n", rounds[i][1], rounds[i][2]);
    }
    erase_db(test);
    create_keepers(test);
    enter(&session, "SELECT count(*) n FROM Keeper;\n", "{\"n\":5}", "pawl> ");
    leave(&session);
}

/* `./dev sqlite-check` sets PAWL_TEST_SQLITE3 to the program of the SQLite that it tests. */
static void the_sqlite3_program_loads_the_extension(fixture *test) {
    const char *chosen = getenv("PAWL_TEST_SQLITE3");
    const char *host = chosen != NULL ? chosen : "/usr/bin/sqlite3";
    /* A sanitized library cannot be loaded into a program that is not. */
    if (PAWL_EXTENSION_IS_SANITIZED || (chosen == NULL && access(host, X_OK) != 0)) {
        skip_test(test);
    }
    create_keepers(test);
    char *script =
        sqlite3_mprintf(".load '%s'\nSELECT pawl_attach(%Q);\nSELECT count(*) FROM Badge;\n"
                        "CREATE VIEW one AS SELECT id FROM Keeper WHERE id = (SELECT min(id) || '' "
                        "FROM Badge);\nSELECT count(*) FROM one;\n",
                        PAWL_EXTENSION, test->path.text);
    const cli_streams streams = {.input = script};
    assert_string_equal(run_cli(0, streams, ARGUMENTS(host, "-batch", "-init", "/dev/null")).output,
                        "10\n4\n1\n");
    sqlite3_free(script);
    if (chosen != NULL) { /* the tests and the command must really be using that version */
        assert_contains(run_cli(0, (cli_streams){0}, ARGUMENTS(host, "-version")).output,
                        sqlite3_sourceid());
        assert_contains(SQL(0, "SELECT sqlite_source_id()").output, sqlite3_sourceid());
    }
}

static void a_script_may_end_its_lines_in_cr(fixture *test) {
    const cli_result result =
        PAWL_WITH_INPUT(1,
                        "-- first\r.format csv\rSELECT -- second\rhex('--\r') a; -- third\rSELECT "
                        "2 b;\r\rSELEKT;\r",
                        "sql", test->path.text);
    assert_string_equal(result.output, "a\n2D2D0D\nb\n2\n");
    assert_contains(result.errors, "line 8: ");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(a_script_may_end_its_lines_in_cr),
        TEST_UNOPENED(each_format_keeps_text_as_text),
        TEST_UNOPENED(long_and_failed_results),
        TEST_UNOPENED(mistakes_are_reported_and_change_nothing),
        TEST_UNOPENED(a_script_mixes_statements_and_dot_commands),
        TEST_UNOPENED(the_shell_completes_remembers_and_cancels),
        TEST(a_new_history_is_private),
        TEST(a_terminated_shell_restores_the_terminal),
        TEST(the_shell_follows_the_world_and_its_schema),
        TEST_UNOPENED(the_sqlite3_program_loads_the_extension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
