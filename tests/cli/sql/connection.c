#include "connection.h"

#include "cli/sql/tables/attach.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sqlite3 *connect_plain(void) {
    sqlite3 *connection = NULL;
    assert_int_equal(sqlite3_open(":memory:", &connection), SQLITE_OK);
    return connection;
}

sqlite3 *connect_extended(const char *file) {
    sqlite3 *connection = NULL;
    char *error = NULL;
    assert_int_equal(sqlite3_open(file, &connection), SQLITE_OK);
    sqlite3_enable_load_extension(connection, 1);
    if (sqlite3_load_extension(connection, PAWL_EXTENSION, NULL, &error) != SQLITE_OK) {
        fail_msg("%s", error);
    }
    return connection;
}

sqlite3 *connect_reader(const fixture *test) {
    sqlite3 *connection = connect_extended(":memory:");
    char *query = sqlite3_mprintf("SELECT pawl_attach(%Q) > 0", test->path.text);
    assert_answer(connection, query, "1\n");
    sqlite3_free(query);
    return connection;
}

sqlite3 *connect_writer(const fixture *test) {
    assert_int_equal(sqlite3_auto_extension((void (*)(void))sql_bind_api), SQLITE_OK);
    sqlite3 *connection = connect_plain();
    sqlite3_reset_auto_extension();
    SqlWorld *world = NULL;
    assert_ok(sql_attach(connection, test->path.text, "", &(pawl_options){0}, &world));
    return connection;
}

void disconnect(sqlite3 *connection) {
    assert_int_equal(sqlite3_close(connection), SQLITE_OK);
}

static void append_value(sqlite3_str *text, sqlite3_stmt *statement, int column) {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_FLOAT) {
        char real[32];
        snprintf(real, sizeof real, "%.17g", sqlite3_column_double(statement, column));
        sqlite3_str_appendf(text, "%s%s", real, strpbrk(real, ".en") == NULL ? ".0" : "");
    } else if (type == SQLITE_BLOB) {
        const uint8_t *bytes = sqlite3_column_blob(statement, column);
        sqlite3_str_appendall(text, "x'");
        for (int i = 0; i < sqlite3_column_bytes(statement, column); i++) {
            sqlite3_str_appendf(text, "%02x", bytes[i]);
        }
        sqlite3_str_appendall(text, "'");
    } else {
        sqlite3_str_appendf(text, type == SQLITE_INTEGER ? "%s" : "%Q",
                            sqlite3_column_text(statement, column));
    }
}

char *answer_of(sqlite3 *connection, const char *statements) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    int code = SQLITE_OK;
    while (code == SQLITE_OK && *statements != '\0') {
        sqlite3_stmt *statement = NULL;
        code = sqlite3_prepare_v2(connection, statements, -1, &statement, &statements);
        while (statement != NULL && sqlite3_step(statement) == SQLITE_ROW) {
            for (int i = 0; i < sqlite3_column_count(statement); i++) {
                append_value(text, statement, i);
                sqlite3_str_appendall(text, i + 1 < sqlite3_column_count(statement) ? "|" : "\n");
            }
        }
        code = statement != NULL ? sqlite3_finalize(statement) : code;
    }
    char *rows = sqlite3_str_finish(text);
    char *answer = code == SQLITE_OK ? sqlite3_mprintf("%s", rows)
                                     : sqlite3_mprintf("error: %s", sqlite3_errmsg(connection));
    sqlite3_free(rows);
    assert_non_null(answer);
    return answer;
}

void check_answer(sqlite3 *connection, const char *statements, const char *expected, bool is_whole,
                  const char *file, int line) {
    char *answer = answer_of(connection, statements);
    if (is_whole ? strcmp(answer, expected) != 0 : strstr(answer, expected) == NULL) {
        print_error("%s\ngave: %s\n not: %s\n", statements, answer, expected);
        _fail(file, line);
    }
    sqlite3_free(answer);
}

static int compare_rows(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Cuts `answer` up. The array ends with a null. */
static char **rows_of(char *answer, bool is_ordered) {
    char **rows = calloc(strlen(answer) / 2 + 2, sizeof *rows);
    assert_non_null(rows);
    size_t count = 0;
    for (char *row; (row = strsep(&answer, "\n")) != NULL && row[0] != '\0';) {
        rows[count++] = row;
    }
    qsort((void *)rows, is_ordered ? 0 : count, sizeof *rows, compare_rows);
    return rows;
}

/* Beside "text = number" SQLite takes an ordinary table's column for a constant, though '5' and
 * '5.0' both match, and then neither sorts nor groups it properly. A plus sign prevents that. */
static char *reference_answer_of(sqlite3 *connection, const char *query) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (const char *word = query; *word != '\0'; word += *word == ' ') {
        const int length = (int)strcspn(word, " ");
        const bool leads = strncmp(word, "BY ", 3) == 0 || strncmp(word, "DISTINCT ", 9) == 0;
        sqlite3_str_appendf(text, "%.*s %s", length, word, leads ? "+" : "");
        word += length;
    }
    char *answer = answer_of(connection, sqlite3_str_value(text));
    sqlite3_free(sqlite3_str_finish(text));
    return answer;
}

size_t assert_same_answer(sqlite3 *actual, sqlite3 *expected, const char *query, bool is_ordered) {
    char *answers[] = {answer_of(actual, query), reference_answer_of(expected, query)};
    if (strncmp(answers[1], "error: ", strlen("error: ")) == 0) {
        fail_msg("%s\n%s", query, answers[1]);
    }
    char **given = rows_of(answers[0], is_ordered);
    char **wanted = rows_of(answers[1], is_ordered);
    size_t count = 0;
    while (given[count] != NULL && wanted[count] != NULL &&
           strcmp(given[count], wanted[count]) == 0) {
        count++;
    }
    if (given[count] != NULL || wanted[count] != NULL) {
        fail_msg("%s\nrow %zu is %s\nand not %s", query, count,
                 given[count] != NULL ? given[count] : "missing",
                 wanted[count] != NULL ? wanted[count] : "missing");
    }
    free((void *)given);
    free((void *)wanted);
    sqlite3_free(answers[0]);
    sqlite3_free(answers[1]);
    return count;
}
