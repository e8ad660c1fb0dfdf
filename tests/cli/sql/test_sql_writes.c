/* INSERT, UPDATE and DELETE as Pawl transactions. */
#include "cli/sql/zoo.h"

#include <string.h>

static uint64_t stored_hash(fixture *test) {
    open_db(test);
    const uint64_t hash = hash_of(test);
    close_db(test);
    return hash;
}

static void finish(const fixture *test, sqlite3 *writer) {
    disconnect(writer);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

static sqlite3 *connect_to_empty_zoo(fixture *test) {
    create_zoo(test);
    return connect_writer(test);
}

static void values_at_the_limits_are_stored(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer,
                "INSERT INTO Beast VALUES (NULL, -9223372036854775808, '18446744073709551615', "
                "9e999, 7, ' -2147483648 ', 0.5, 4294967295, 65535.0, -128, true, 2, "
                "' [-32768, true, 3e2] ', x'00ff', 'caf\xc3\xa9', 12.5)");
    finish(test, writer);
    sqlite3 *reader = connect_reader(test);
    assert_answer(
        reader, "SELECT * FROM Beast",
        "4096|-9223372036854775808|1.8446744073709552e+19|inf|7|-2147483648|0.5|4294967295|"
        "65535|-128|1|2.0|'[-32768,1,300]'|x'00ff'|'caf\xc3\xa9'|'12.5'\n");
    disconnect(reader);
}

static void a_value_that_does_not_fit_is_an_error(fixture *test) {
    static const char *const refusals[][2] = {
        {"Body_tiny = 128", "Body.tiny is i8, a whole number from -128 to 127, and 128 does not"},
        {"Body_tiny = -129", "-129 does not fit"},
        {"Body_small = -1", "-1 does not fit"},
        {"Body_count = 4294967296", "does not fit"},
        {"Body_level = 1.5", "1.5 does not fit"},
        {"Body_big = 9223372036854775807 + 1", "does not fit"},
        {"Body_big = -9223372036854775809", "does not fit"},
        {"Body_big = '9223372036854775808'", "does not fit"},
        {"Body_wide = 18446744073709551000", "in quotes"},
        {"Body_wide = '18446744073709551616'", "does not fit"},
        {"Body_wide = '-1'", "does not fit"},
        {"Body_friend = -1", "does not fit"},
        {"Body_flag = 2", "from 0 to 1"},
        {"Body_level = '12abc'", "is no number"},
        {"Body_level = ''", "is no number"},
        {"Body_speed = 'nan'", "is no number"},
        {"Body_level = x'01'", "takes no blob"},
        {"Body_level = NULL", "cannot be NULL"},
        {"Body_ratio = 1e39", "out of its range"},
        {"Body_ratio = 1e-60", "out of its range"},
        {"Label_name = 'abcdef'", "at most 5 bytes"},
        {"Label_name = 'a' || char(0)", "zero byte"},
        {"Label_name = CAST(x'ff' AS TEXT)", "not valid UTF-8"},
        {"Gear_slots = '[1,2]'", "exactly 3 numbers"},
        {"Gear_slots = '[1,2,3,4]'", "exactly 3 numbers"},
        {"Gear_slots = '[1,2,3]x'", "exactly 3 numbers"},
        {"Gear_slots = '[1,2,32768]'", "does not fit"},
        {"Gear_tag = x'01'", "exactly 2 bytes"},
        {"id = id + 1", "keeps its id"},
        {"rowid = 1", "keeps its id"},
    };
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer, "INSERT INTO Beast (Body_big, Gear_heat, Label_name) VALUES (1, 1, 'a')");
    char *before = answer_of(writer, "SELECT * FROM Beast");
    assert_runs(writer, "BEGIN");
    for (size_t i = 0; i < PAWL_COUNT(refusals); i++) {
        char *update =
            sqlite3_mprintf("UPDATE Beast SET Gear_heat = 2, %s WHERE id = 4096", refusals[i][0]);
        assert_answer_has(writer, update, refusals[i][1]);
        sqlite3_free(update);
    }
    assert_answer_has(writer, "INSERT INTO Keeper (Mood_joy) VALUES (1)", "transient");
    assert_answer_has(writer, "INSERT INTO Beast (id) VALUES (5)", "Pawl chooses");
    assert_answer_has(writer, "INSERT OR IGNORE INTO Beast DEFAULT VALUES", "no OR IGNORE");
    assert_answer_has(writer, "UPDATE Body SET archetype = 'Plant'",
                      "keeps its id and its archetype");
    assert_answer_has(writer, "ALTER TABLE Beast RENAME TO Pet", "cannot change a world's schema");
    assert_answer(writer, "COMMIT; SELECT * FROM Beast; SELECT * FROM Keeper", before);
    sqlite3_free(before);
    finish(test, writer);
}

/* The zoo has NaNs and wide numbers, which do not read as what they are. */
static void an_update_leaves_other_fields_exactly_as_they_were(fixture *test) {
    disconnect(populate_zoo(test, 200));
    const uint64_t before = stored_hash(test);
    for (int round = 0; round < 2; round++) {
        sqlite3 *writer = connect_writer(test);
        assert_runs(writer, "UPDATE Beast SET Body_flag = NOT Body_flag;"
                            "UPDATE Body SET tiny = ~tiny FROM (SELECT 1)");
        disconnect(writer);
        assert_int_equal(stored_hash(test) == before, round == 1);
    }
}

static void null_and_rows_of_components_disable_and_enable(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_answer(writer,
                  "INSERT INTO Plant (Label_name) VALUES ('fern');"
                  "SELECT id = last_insert_rowid(), Body_level, Label_note FROM Plant",
                  "1|NULL|''\n");
    assert_runs(writer,
                "UPDATE Plant SET Label_name = NULL, Label_note = NULL; SELECT * FROM Label");
    assert_answer(writer, "UPDATE Plant SET Label_note = 'back'; SELECT name, note FROM Label",
                  "'fern'|'back'\n");
    assert_answer(writer, "DELETE FROM Label; SELECT Label_name FROM Plant", "NULL\n");
    assert_answer(writer,
                  "INSERT INTO Body (id, level) SELECT id, 4 FROM Plant;"
                  "SELECT Body_level, Body_big FROM Plant",
                  "4|0\n");
    assert_answer_has(writer, "INSERT INTO Body (id) SELECT id FROM Plant", "enabled already");
    assert_answer_has(writer, "INSERT INTO Gear (id) SELECT id FROM Plant", "Gear");
    assert_answer_has(writer, "INSERT INTO Gear (id) VALUES (77)", "no entity");
    assert_answer_has(writer, "INSERT INTO Gear (heat) VALUES (1)", "needs an id");
    assert_answer(writer,
                  "INSERT INTO Gear (archetype, heat) VALUES ('Beast', 3);"
                  "SELECT Gear_heat, Body_level FROM Beast",
                  "3.0|NULL\n");
    finish(test, writer);
}

static void a_statement_does_not_read_its_own_spawns(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_answer(writer,
                  "BEGIN; INSERT INTO Plant (Body_level) VALUES (1), (2), (3);"
                  "INSERT INTO Beast (Body_level) SELECT b.level FROM Plant CROSS JOIN Body b;"
                  "COMMIT; SELECT count(*), sum(Body_level) FROM Beast",
                  "9|18\n");
    finish(test, writer);
}

static void cascades_and_unique_keys_hold(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer, "INSERT INTO Keeper (Badge_title) VALUES ('ann'), ('bob');"
                        "INSERT INTO Leash (Tie_holder) SELECT id FROM Keeper;"
                        "INSERT INTO Leash (Tie_holder) SELECT id FROM Leash;"
                        "CREATE TABLE ann AS SELECT id FROM Badge WHERE title = 'ann'");
    assert_answer(writer,
                  "BEGIN; SAVEPOINT s; DELETE FROM Keeper WHERE Badge_title = 'ann';"
                  "SELECT count(*) FROM Tie",
                  "2\n");
    assert_answer_has(writer, "INSERT INTO Leash SELECT NULL, id FROM ann", "there is no entity");
    assert_answer(writer, "ROLLBACK TO s; COMMIT; SELECT count(*) FROM Tie", "4\n");

    assert_answer_has(writer, "INSERT INTO Keeper (Badge_title) VALUES ('cy'), ('bob')",
                      "Badge.title");
    assert_runs(writer, "BEGIN; DELETE FROM Leash; UPDATE Badge SET title = 'same'");
    assert_answer_has(writer, "COMMIT", "Badge.title");
    assert_true(sqlite3_get_autocommit(writer));
    assert_answer(writer,
                  "UPDATE Badge SET title = iif(title = 'ann', 'bob', 'ann');"
                  "SELECT title FROM Badge ORDER BY id; SELECT count(*) FROM Tie",
                  "'bob'\n'ann'\n4\n");
    assert_answer(writer,
                  "BEGIN; DELETE FROM Keeper WHERE Badge_title = 'bob';"
                  "INSERT INTO Keeper (Badge_title) VALUES ('bob'); COMMIT;"
                  "SELECT count(*) FROM Keeper; SELECT count(*) FROM Tie",
                  "2\n2\n");
    finish(test, writer);
}

static void a_rollback_restores_rows_with_their_ids(fixture *test) {
    static const char state[] = "SELECT * FROM Keeper; SELECT * FROM Leash; SELECT * FROM Beast;"
                                "SELECT id FROM Badge WHERE title = 'ann'";
    static const char havoc[] =
        "UPDATE Beast SET Label_name = NULL, Label_note = NULL, Gear_heat = 9; DELETE FROM Mood;"
        "DELETE FROM Keeper; INSERT INTO Keeper (Badge_title) VALUES ('ann');"
        "SELECT count(*) FROM Leash";
    static const char *const starts[] = {"SAVEPOINT s", "BEGIN; SAVEPOINT s",
                                         "BEGIN; UPDATE Gear SET heat = heat + 1; SAVEPOINT s"};
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer, "INSERT INTO Keeper (Badge_title, Mood_joy) VALUES ('ann', 0), ('bob', 0);"
                        "INSERT INTO Leash (Tie_holder) SELECT id FROM Keeper;"
                        "INSERT INTO Beast (Label_name, Gear_heat) VALUES ('rex', 1)");
    for (size_t i = 0; i < PAWL_COUNT(starts); i++) {
        name_variant(test, "%s", starts[i]);
        assert_runs(writer, starts[i]);
        char *before = answer_of(writer, state);
        for (int round = 0; round < 2; round++) {
            assert_answer(writer, havoc, "0\n");
            assert_runs(writer, "SAVEPOINT t; DELETE FROM Beast; ROLLBACK TO t");
            assert_answer(writer, "SELECT Gear_heat FROM Beast", "9.0\n");
            assert_runs(writer, "ROLLBACK TO s");
            assert_answer(writer, state, before);
        }
        assert_runs(writer, "COMMIT");
        assert_answer(writer, state, before);
        sqlite3_free(before);
    }
    finish(test, writer);
}

static void a_query_goes_on_across_a_rollback_or_a_commit(fixture *test) {
    enum { ROWS = 2500 }; /* several runs */
    static const char *const ends[] = {"ROLLBACK TO s", "ROLLBACK", "COMMIT"};
    static const char *const queries[] = {"SELECT Body_level FROM Plant ORDER BY 1",
                                          "SELECT Body_level FROM Plant ORDER BY 1 DESC"};
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer, "WITH RECURSIVE n(i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 2499)"
                        "INSERT INTO Plant (Body_level) SELECT i FROM n;"
                        "INSERT INTO Plant DEFAULT VALUES");
    for (size_t i = 0; i < 2 * PAWL_COUNT(ends); i++) {
        const bool is_descending = i % 2 == 1;
        const bool is_kept = strcmp(ends[i / 2], "COMMIT") == 0;
        name_variant(test, "%s across %s", queries[i % 2], ends[i / 2]);
        assert_runs(writer, "BEGIN; UPDATE Body SET big = big + 1 WHERE level = 0; SAVEPOINT s;"
                            "INSERT INTO Plant (Body_level) VALUES (1000)");
        sqlite3_stmt *query = NULL;
        assert_int_equal(sqlite3_prepare_v2(writer, queries[i % 2], -1, &query, NULL), SQLITE_OK);
        int rows = 0;
        int code = SQLITE_OK;
        for (int last = is_descending ? ROWS : -2; (code = sqlite3_step(query)) == SQLITE_ROW;) {
            const int level =
                sqlite3_column_type(query, 0) == SQLITE_NULL ? -1 : sqlite3_column_int(query, 0);
            assert_true((is_descending ? level < last : level > last) ||
                        (is_kept && level == 1000));
            last = level;
            if (++rows == 10) {
                assert_runs(writer, ends[i / 2]);
            }
        }
        assert_int_equal(code, SQLITE_DONE);
        assert_int_equal(rows, ROWS + 1 + is_kept);
        sqlite3_finalize(query);
        assert_runs(writer, sqlite3_get_autocommit(writer) ? "" : "COMMIT");
        assert_runs(writer, is_kept ? "DELETE FROM Plant WHERE id = last_insert_rowid()" : "");
    }
    finish(test, writer);
}

static void a_query_skips_rows_that_were_deleted_under_it(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_answer(writer,
                  "BEGIN; INSERT INTO Plant (Body_level) VALUES (1), (2), (3);"
                  "SELECT count(*) FROM Plant",
                  "3\n");
    sqlite3_stmt *query = NULL;
    assert_int_equal(sqlite3_prepare_v2(writer, "SELECT level FROM Body", -1, &query, NULL),
                     SQLITE_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_runs(writer, "DELETE FROM Plant WHERE Body_level = 2");
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(query, 0), 3);
    assert_int_equal(sqlite3_step(query), SQLITE_DONE);
    sqlite3_finalize(query);
    finish(test, writer);
}

#define MODEL_TABLE(name)                                                                   \
    "CREATE TABLE " name " (Body_big INTEGER, Body_level INTEGER, Body_tiny INTEGER CHECK " \
    "(Body_tiny BETWEEN -128 AND 127), Label_name TEXT CHECK (length(Label_name) < 6), "    \
    "Label_note TEXT);"
#define COLUMNS "Body_big, Body_level, Body_tiny, Label_name, Label_note"

/* %s is a table and %d a small number. Some of them fail after they have changed other rows. */
static const char *const changes[] = {
    "INSERT INTO %s (" COLUMNS ") VALUES (0, %d, 1, 'a', 'b'), (1, 2, 90, NULL, NULL)",
    "INSERT INTO %s (" COLUMNS ") VALUES (2, 1, 0, 'x', 'y'), (3, 3, %d * 30, 'abc', '')",
    "UPDATE %s SET Body_tiny = Body_tiny + %d * 10",
    "UPDATE %s SET Body_level = (Body_level + 3) %% 8 WHERE Body_level >= %d",
    "UPDATE %s SET Body_big = Body_big + 1, Label_name = Label_name || 'z' WHERE Body_level != %d",
    "UPDATE %s SET Label_name = NULL, Label_note = NULL WHERE Body_level = %d",
    "UPDATE %s SET Label_name = 'on', Label_note = 'n%d' WHERE Label_name IS NULL",
    "DELETE FROM %s WHERE Body_level = %d",
    "DELETE FROM %s WHERE Body_tiny > %d * 20 OR Label_name > 'xz'",
};
static const char *const controls[] = {"BEGIN",         "BEGIN",        "COMMIT",    "ROLLBACK",
                                       "SAVEPOINT a",   "SAVEPOINT b",  "RELEASE a", "RELEASE b",
                                       "ROLLBACK TO a", "ROLLBACK TO b"};

static void assert_same_tables(sqlite3 *actual, sqlite3 *model) {
    assert_same_answer(actual, model, "SELECT " COLUMNS " FROM Beast", false);
    assert_same_answer(actual, model, "SELECT " COLUMNS " FROM Plant WHERE Body_level >= 0", false);
    assert_same_answer(actual, model, "SELECT Label_name FROM Plant ORDER BY Label_name", true);
}

static void random_transactions_agree_with_ordinary_tables(fixture *test) {
    sqlite3 *writer = connect_to_empty_zoo(test);
    sqlite3 *model = connect_plain();
    assert_runs(model, MODEL_TABLE("Beast") MODEL_TABLE("Plant"));
    size_t failures_in_transactions = 0;
    for (size_t round = 0; round < WORKLOAD(2000, 3); round++) {
        const bool is_control = dice_one_in(&test->random, 3);
        const char *form =
            is_control ? DICE_PICK(&test->random, controls) : DICE_PICK(&test->random, changes);
        const char *table = dice_one_in(&test->random, 2) ? "Beast" : "Plant";
        char *statement = sqlite3_mprintf(form, table, (int)dice_below(&test->random, 8));
        name_variant(test, "round %zu: %s", round, statement);
        const bool fails = sqlite3_exec(model, statement, NULL, NULL, NULL) != SQLITE_OK;
        assert_int_equal(sqlite3_exec(writer, statement, NULL, NULL, NULL) != SQLITE_OK, fails);
        failures_in_transactions += fails && !is_control && !sqlite3_get_autocommit(model);
        assert_same_tables(writer, model);
        sqlite3_free(statement);
    }
    assert_true(failures_in_transactions > 0);
    (void)sqlite3_exec(model, "ROLLBACK", NULL, NULL, NULL);
    finish(test, writer);
    sqlite3 *reader = connect_reader(test);
    assert_same_tables(reader, model);
    disconnect(reader);
    disconnect(model);
}

static sqlite3_mem_methods usual_memory;
static int allocations_left = -1; /* before the one that fails */

static void *allocate_or_fail(int size) {
    return allocations_left >= 0 && allocations_left-- == 0 ? NULL : usual_memory.xMalloc(size);
}

static void *reallocate_or_fail(void *old, int size) {
    return allocations_left >= 0 && allocations_left-- == 0 ? NULL
                                                            : usual_memory.xRealloc(old, size);
}

/* Returns how many allocations could fail. */
static int run_short_of_memory(sqlite3 *writer, const char *statement) {
    static const char state[] =
        "SELECT Badge_title FROM Keeper ORDER BY 1; SELECT count(*) FROM Leash";
    char *before = answer_of(writer, state);
    assert_runs(writer, "BEGIN");
    assert_runs(writer, statement);
    char *after = answer_of(writer, state);
    assert_string_not_equal(before, after);
    assert_runs(writer, "ROLLBACK");
    int round = 0;
    for (bool has_failed = true; has_failed; round++) {
        assert_runs(writer, "BEGIN");
        allocations_left = round;
        const int code = sqlite3_exec(writer, statement, NULL, NULL, NULL);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        assert_true(code == SQLITE_OK || (has_failed && code == SQLITE_NOMEM));
        assert_answer(writer, state, code == SQLITE_OK ? after : before);
        assert_runs(writer, sqlite3_get_autocommit(writer) ? "" : "ROLLBACK");
    }
    sqlite3_free(before);
    sqlite3_free(after);
    return round - 1;
}

static void a_statement_short_of_memory_is_whole_or_absent(fixture *test) {
    static const char *const statements[] = {
        "INSERT INTO Keeper (Badge_title) VALUES ('c'), ('d')",
        "UPDATE Keeper SET Badge_title = Badge_title || 'x' WHERE Badge_title IN ('a', 'b')",
        "DELETE FROM Keeper WHERE id > '0'"};
    assert_int_equal(sqlite3_shutdown(), SQLITE_OK);
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual_memory), SQLITE_OK);
    sqlite3_mem_methods failing = usual_memory;
    failing.xMalloc = allocate_or_fail;
    failing.xRealloc = reallocate_or_fail;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &failing), SQLITE_OK);
    sqlite3 *writer = connect_to_empty_zoo(test);
    assert_runs(writer, "INSERT INTO Keeper (Badge_title) VALUES ('a'), ('b'); INSERT INTO Leash "
                        "(Tie_holder) SELECT id FROM Keeper");
    for (size_t i = 0; i < PAWL_COUNT(statements); i++) {
        name_variant(test, "%s", statements[i]);
        assert_true(run_short_of_memory(writer, statements[i]) > 3);
    }
    finish(test, writer);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(values_at_the_limits_are_stored),
        TEST_UNOPENED(a_value_that_does_not_fit_is_an_error),
        TEST_UNOPENED(an_update_leaves_other_fields_exactly_as_they_were),
        TEST_UNOPENED(null_and_rows_of_components_disable_and_enable),
        TEST_UNOPENED(a_statement_does_not_read_its_own_spawns),
        TEST_UNOPENED(cascades_and_unique_keys_hold),
        TEST_UNOPENED(a_rollback_restores_rows_with_their_ids),
        TEST_UNOPENED(a_query_goes_on_across_a_rollback_or_a_commit),
        TEST_UNOPENED(a_query_skips_rows_that_were_deleted_under_it),
        TEST_UNOPENED(random_transactions_agree_with_ordinary_tables),
        TEST_UNOPENED(a_statement_short_of_memory_is_whole_or_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
