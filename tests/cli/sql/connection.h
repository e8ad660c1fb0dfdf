/* SQLite connections, and their results as text. */
#ifndef PAWL_TESTS_SQL_CONNECTION_H
#define PAWL_TESTS_SQL_CONNECTION_H

#include "support/fixture.h"

#include <sqlite3.h>

/* In memory, with nothing in it. */
sqlite3 *connect_plain(void);
/* With the extension's file loaded, and then with the fixture's world attached too. */
sqlite3 *connect_extended(const char *file);
sqlite3 *connect_reader(const fixture *test);
/* As `pawl sql --write` does, but it goes on after a failure. */
sqlite3 *connect_writer(const fixture *test);
void disconnect(sqlite3 *connection);

/* The rows of all the statements, as in "1|2.5|'text'|x'00'|NULL\n", for sqlite3_free. A failure
 * gives "error: " and its message instead. */
char *answer_of(sqlite3 *connection, const char *statements);

#define assert_answer(connection, statements, expected) \
    check_answer(connection, statements, expected, true, __FILE__, __LINE__)
#define assert_answer_has(connection, statements, part) \
    check_answer(connection, statements, part, false, __FILE__, __LINE__)
#define assert_runs(connection, statements) assert_answer(connection, statements, "")

void check_answer(sqlite3 *connection, const char *statements, const char *expected, bool is_whole,
                  const char *file, int line);

/* Both connections give the same rows; unless `is_ordered`, in any order. Returns their number. */
size_t assert_same_answer(sqlite3 *actual, sqlite3 *expected, const char *query, bool is_ordered);

#endif
