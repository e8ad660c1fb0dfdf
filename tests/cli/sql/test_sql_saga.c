/* Reading and writing unbounded values, structs, enums, attached components, tags and singletons.
 */
#include "cli/sql/connection.h"
#include "support/cli.h"
#include "support/saga.h"

static sqlite3 *connect_to_saga(fixture *test, sqlite3 *(*connect)(const fixture *test)) {
    live_saga(test, NULL);
    close_db(test);
    return connect(test);
}

static void the_extension_shows_contents_and_names(fixture *test) {
    sqlite3 *sql = connect_to_saga(test, connect_reader);
    assert_answer(
        sql, "SELECT * FROM Knight WHERE id = 4097",
        "4097|'Rider'|'Straße'|'EPIC'|8.0|9.0|'[{\"x\":1.0,\"y\":2.0},{\"x\":3.0,\"y\":4.0}]'|"
        "'[{\"rarity\":\"EPIC\",\"at.x\":1.5,\"at.y\":-2.0,\"label\":\"a\\\"\\\\\\u000aé\","
        "\"serial\":18446744073709551615,\"rolls\":[-1,6],\"is_bound\":1},"
        "{\"rarity\":5,\"at.x\":0.0,\"at.y\":0.25,\"label\":\"\",\"serial\":3,\"rolls\":[0,0],\"is_"
        "bound\":0}]'|"
        "'[8193]'|'[\"RARE\",7,\"COMMON\"]'|'[0.5,-0.17]'|x'00ff10'|''\n");
    assert_answer(sql,
                  "SELECT home_y, rarity_number, bag ->> '$[0].label' FROM Knight WHERE id = 4097",
                  "9.0|10|'a\"\\\né'\n");
    assert_answer(sql,
                  "SELECT f.name, length(f.story), f.crest, f.bag FROM Knight k, "
                  "json_each(k.friends) j JOIN Knight f ON f.id = j.value",
                  "'Bo'|9000|x''|'[]'\n");
    assert_answer(sql,
                  "SELECT Knight_name, Rank_title, Noble, cause FROM Rider LEFT JOIN Burning USING "
                  "(id) ORDER BY id",
                  "'Straße'|''|1|'lava'\n'Queued'|NULL|0|NULL\n'Bo'|NULL|0|''\n");
    assert_answer(
        sql, "SELECT * FROM Stunned; SELECT * FROM Noble; SELECT * FROM Glow; SELECT * FROM Seat",
        "6145|'Rider'\n4097|'Rider'\n4096|'Horse'|0.0\n4097|'Rider'|1|2\n");
    assert_answer(
        sql, "SELECT * FROM Rules; SELECT most FROM Rules WHERE id = 4098 AND archetype = 'Rules'",
        "4098|'Rules'|7|'welcome'\n7\n");
    assert_answer(
        sql,
        "SELECT * FROM Burning WHERE id IN (4096, 4098, 6145) OR archetype IN ('Horse', 'Rules')",
        "");
    disconnect(sql);
}

static void the_shell_describes_each_kind(fixture *test) {
    open_saga(test);
    const char *schema = PAWL_WITH_INPUT(0, ".tables\n.schema\n", "sql", test->path.text).output;
    static const char *const parts[] = {
        "Stunned                  attachable tag\n",
        "Rules                    singleton\n",
        "name TEXT, -- Knight.name: text, unique, caseless\n",
        "rarity, -- Knight.rarity: i32 {ANCIENT = 11, COMMON = 0, EPIC = 10, RARE = 1}, indexed\n",
        "camps TEXT, -- Knight.camps: struct[2] {x: f32, y: f32}\n",
        "-- Knight.friends: list of link\n",
        "rarity_number INTEGER HIDDEN",
        "-- attachable component Burning, for Rider\n",
        "-- unique index Seat.bench,chair\n"};
    for (size_t i = 0; i < PAWL_COUNT(parts); i++) {
        assert_contains(schema, parts[i]);
    }
}

static void plans_use_an_index_only_where_it_agrees_with_sql(fixture *test) {
    static const char *const cases[][2] = {
        {"Rank WHERE season = 1 ORDER BY points DESC",
         "index Rank.season,points where season = ?, descending'\n"},
        {"Rank WHERE season = 1 AND speed > 2 ORDER BY speed, id",
         "index Rank.season,speed where season = ? and speed > ?, ascending'\n"},
        {"Rank ORDER BY season, points", "index Rank.season,points, ascending'\n"},
        {"Rank ORDER BY season, points DESC", "column scan'\n"},
        {"Rank ORDER BY season, speed", "column scan'\n"},
        {"Rank ORDER BY big, points", "column scan'\n"},
        {"Rank WHERE guild = 'a' ORDER BY points",
         "index Rank.guild,points where guild = ?, ascending'\n"},
        {"Rank WHERE title IN ('a', 'b')", "index Rank.title,season where title in ?'\n"},
        {"Knight WHERE name = 'a' COLLATE NOCASE", "index Knight.name where name = ?'\n"},
        {"Knight WHERE name > 'a' ORDER BY name", "column scan'\n"},
        {"Knight WHERE rarity = 'EPIC'", "index Knight.rarity where rarity = ?'\n"},
        {"Knight ORDER BY rarity", "column scan'\n"},
        {"Knight WHERE rarity_number > 0 ORDER BY rarity_number",
         "index Knight.rarity where rarity_number > ?, ascending'\n"},
        {"Burning WHERE until < 5", "index Burning.until where until < ?'\n"},
    };
    sqlite3 *sql = connect_to_saga(test, connect_reader);
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        char *query = sqlite3_mprintf("EXPLAIN QUERY PLAN SELECT * FROM %s", cases[i][0]);
        assert_answer_has(sql, query, cases[i][1]);
        sqlite3_free(query);
    }
    disconnect(sql);
}

static void writing_each_value_back_gives_the_same_world(fixture *test) {
    live_saga(test, NULL);
    const uint64_t hash = hash_of(test);
    close_db(test);
    sqlite3 *sql = connect_writer(test);
    assert_runs(
        sql, "CREATE TABLE kept AS SELECT * FROM Knight;"
             "UPDATE Knight SET name = id, rarity = 3, camps = '[{\"x\":0,\"y\":0}, "
             "{\"y\":0,\"x\":0}]', bag = '[]',"
             " friends = '[1,2]', tastes = '[ ]', marks = '[null]', crest = x'', story = 'none'");
    assert_answer(
        sql, "SELECT rarity, bag, friends, marks, crest, story FROM Knight WHERE name = '4097'",
        "3|'[]'|'[1,2]'|'[null]'|x''|'none'\n");
    assert_runs(
        sql, "UPDATE Knight SET (name, rarity, camps, bag, friends, tastes, marks, crest, story) = "
             "(SELECT name, rarity, camps, bag, friends, tastes, marks, crest, story FROM kept "
             "WHERE id = Knight.id)");
    disconnect(sql);
    open_db(test);
    assert_int_equal(hash_of(test), hash);
    assert_saga(test);
}

static void rows_attach_detach_and_spawn(fixture *test) {
    sqlite3 *sql = connect_to_saga(test, connect_writer);
    assert_answer(sql,
                  "INSERT INTO Rider (Knight_name, Knight_rarity_number, Knight_marks, Noble) "
                  "VALUES ('Di', 1, '[2]', 1);"
                  "INSERT INTO Burning (id, cause) VALUES (last_insert_rowid(), 'oil');"
                  "SELECT Knight_rarity, Knight_marks, Noble, Rank_title, until, cause FROM Rider "
                  "JOIN Burning USING (id) WHERE Knight_name = 'Di'",
                  "'RARE'|'[2.0]'|1|NULL|0|'oil'\n");
    assert_answer(sql,
                  "INSERT INTO Stunned (archetype) VALUES ('Horse'); SELECT archetype FROM Stunned "
                  "ORDER BY 1",
                  "'Horse'\n'Rider'\n");
    assert_answer(sql, "UPDATE Rider SET Noble = NOT Noble; SELECT id FROM Noble ORDER BY id",
                  "6145\n8193\n");
    assert_answer(sql,
                  "UPDATE Rules SET most = most + 1, greeting = greeting || '!'; SELECT most, "
                  "greeting FROM Rules",
                  "8|'welcome!'\n");
    /* What a disabled component kept comes back with an UPDATE, and not with an INSERT. */
    assert_answer(sql,
                  "SAVEPOINT s; UPDATE Rider SET Rank_season = 5 WHERE id = 8193; SELECT title "
                  "FROM Rank WHERE id = 8193;"
                  "ROLLBACK TO s; INSERT INTO Rank (id) VALUES (8193); SELECT title FROM Rank "
                  "WHERE id = 8193; RELEASE s",
                  "'squire'\n''\n");
    assert_answer(sql,
                  "INSERT INTO Seat (id, bench) VALUES (4096, 4); SELECT bench, chair FROM Seat "
                  "WHERE id = 4096",
                  "4|0\n");
    assert_answer(sql,
                  "BEGIN; DELETE FROM Burning; SELECT count(*) FROM Burning; ROLLBACK; SELECT "
                  "cause FROM Burning WHERE id = 4097",
                  "0\n'lava'\n");
    assert_runs(sql, "DELETE FROM Burning WHERE id = 4097");
    disconnect(sql);
    open_db(test);
    Burning burning;
    bool is_enabled = false;
    pawl_txn *txn = begin(test);
    assert_status(PAWL_DISABLED,
                  pawl_txn_peek(txn, RIDER(1), "Burning", &burning, sizeof burning, &is_enabled));
    roll_back(txn);
}

static void a_value_may_be_as_long_as_the_limit(fixture *test) {
    sqlite3 *sql = connect_to_saga(test, connect_writer);
    assert_answer(sql,
                  "BEGIN; UPDATE Knight SET crest = zeroblob(16 << 20) WHERE id = 4097;"
                  "SELECT length(crest) FROM Knight WHERE id = 4097; ROLLBACK",
                  "16777216\n");
    assert_answer_has(sql, "UPDATE Knight SET crest = zeroblob((16 << 20) + 1)",
                      "Knight.crest holds at most 16777216 bytes");
    disconnect(sql);
}

static void a_refused_write_is_explained_and_changes_nothing(fixture *test) {
    static const char *const cases[][2] = {
        {"UPDATE Knight SET story = 'x', rarity = 'EPOCH'", "Knight.rarity has no value 'EPOCH'"},
        {"UPDATE Knight SET rarity = 'RARE', rarity_number = 11",
         "a name, and another value's number"},
        {"UPDATE Knight SET tastes = '[\"RARE\",\"rare\"]'", "Knight.tastes has no value 'rare'"},
        {"UPDATE Knight SET marks = '[1,]'", "Knight.marks takes a JSON array of numbers"},
        {"UPDATE Knight SET marks = '[1] 2'", "Knight.marks takes a JSON array of numbers"},
        {"UPDATE Knight SET friends = '[-1]'", "Knight.friends is link"},
        {"UPDATE Knight SET camps = '[{\"x\":1,\"y\":1}]'", "exactly 2 objects"},
        {"UPDATE Knight SET bag = '[{\"rarity\":1}]'", "needs the member \"at.x\""},
        {"UPDATE Knight SET bag = '[{\"rarety\":1}]'", "Knight.bag has no member \"rarety\""},
        {"UPDATE Knight SET bag = '[{\"label\":\"too long\"}]'",
         "in Knight.bag, label holds at most 7"},
        {"UPDATE Knight SET bag = '[{\"label\":\"a\\u0000b\"}]'", "zero byte"},
        {"UPDATE Knight SET bag = '[{\"label\":\"\\q\"}]'", "label takes a JSON string"},
        {"UPDATE Knight SET bag = '[{\"label'", "Knight.bag takes a JSON array of objects"},
        {"UPDATE Knight SET crest = 'ff'", "Knight.crest takes a blob"},
        {"UPDATE Knight SET story = CAST(x'ff' AS TEXT)", "is not valid UTF-8"},
        {"UPDATE Knight SET story = 'x', name = hex(zeroblob(200))",
         "is a key, and takes at most 256"},
        {"UPDATE Knight SET story = NULL", "Knight.story cannot be NULL"},
        {"UPDATE Knight SET name = 'STRASSE' WHERE name = 'Bo'", "Knight.name"},
        {"UPDATE Rider SET Noble = 2", "Noble is bool"},
        {"UPDATE Burning SET cause = NULL", "to detach Burning, delete the row"},
        {"INSERT INTO Burning (id) VALUES (4096)", "does not attach to archetype \"Horse\""},
        {"INSERT INTO Burning (id) VALUES (4097)", "has Burning enabled already"},
        {"INSERT INTO Seat VALUES (8193, NULL, 1, 2)", "Seat.bench,chair"},
        {"INSERT INTO Glow VALUES (8193, NULL, 1)", "Glow is transient"},
        {"INSERT INTO Rules (most) VALUES (1)", "Rules is a singleton"},
        {"DELETE FROM Rules", "Rules is a singleton"},
    };
    live_saga(test, NULL);
    const uint64_t hash = hash_of(test);
    close_db(test);
    sqlite3 *sql = connect_writer(test);
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        assert_answer_has(sql, cases[i][0], cases[i][1]);
    }
    disconnect(sql);
    open_db(test);
    assert_int_equal(hash_of(test), hash);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_extension_shows_contents_and_names),
        TEST_UNOPENED(the_shell_describes_each_kind),
        TEST_UNOPENED(plans_use_an_index_only_where_it_agrees_with_sql),
        TEST_UNOPENED(writing_each_value_back_gives_the_same_world),
        TEST_UNOPENED(rows_attach_detach_and_spawn),
        TEST_UNOPENED(a_value_may_be_as_long_as_the_limit),
        TEST_UNOPENED(a_refused_write_is_explained_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
