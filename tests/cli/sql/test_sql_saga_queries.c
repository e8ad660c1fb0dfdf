/* Random queries and writes on compound and caseless indexes, enums, unbounded text and attached
 * components give what they give on a copy in ordinary tables. */
#include "cli/sql/connection.h"
#include "support/saga.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ENTITIES = 120 };

static const char plain_tables[] =
    "CREATE TABLE Knight (id INTEGER, archetype TEXT, name TEXT, rarity, rarity_number INTEGER, "
    "story TEXT);"
    "CREATE TABLE Rank (id INTEGER, archetype TEXT, season INTEGER, points INTEGER, speed REAL, "
    "big INTEGER, guild TEXT, title TEXT);"
    "CREATE TABLE Burning (id INTEGER, archetype TEXT, until INTEGER, cause TEXT);"
    "CREATE TABLE Stunned (id INTEGER, archetype TEXT);"
    "CREATE TABLE Noble (id INTEGER, archetype TEXT);"
    "CREATE VIEW Rider AS SELECT id, name Knight_name, rarity Knight_rarity, season Rank_season,"
    " points Rank_points, speed Rank_speed, guild Rank_guild, title Rank_title,"
    " CAST(id IN (SELECT id FROM Noble) AS INTEGER) Noble FROM Knight LEFT JOIN Rank USING (id)";

/* An ordinary table on both sides, whose columns hold what their affinity does not expect. */
static const char odd_table[] =
    "CREATE TABLE odd (number INTEGER, word TEXT, anything, folded TEXT COLLATE NOCASE);"
    "WITH given(v) AS (VALUES (5), (1), ('5'), ('a'), ('OWLS'), ('EPIC'), ('rare'), ('n1'), "
    "(NULL), (''))"
    "INSERT INTO odd SELECT v, v, v, v FROM given";

#define FIFTY "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LONGEST_TITLE FIFTY FIFTY FIFTY FIFTY "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

static const char *const guilds[] = {"",  "Owls",    "owls", "OWLS", "ß", "ss",
                                     "é", "e\u0301", "5",    "Z",    "a"};
static const char *const titles[] = {"",  "a",          "A", "5", "5.0", "a somewhat longer title",
                                     "é", LONGEST_TITLE};
static const double speeds[] = {0, 1, 1.5, -2, 5, INFINITY, NAN};
static const uint64_t bigs[] = {0, 1, 5, INT64_MAX, UINT64_MAX, UINT64_MAX - 1};
static const struct {
    Rarity number;
    const char *in_sql;
} rarities[] = {{COMMON, "'COMMON'"},
                {RARE, "'RARE'"},
                {EPIC, "'EPIC'"},
                {ANCIENT, "'ANCIENT'"},
                {(Rarity)5, "5"}};

static void run(sqlite3 *connection, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    assert_runs(connection, text);
    sqlite3_free(text);
}

static void add_rank(dice *random, pawl_txn *txn, sqlite3 *plain, pawl_entity entity,
                     const char *archetype) {
    Rank rank = {.season = (int32_t)dice_below(random, 3),
                 .points = (int32_t)dice_below(random, 8) - 2,
                 .speed = DICE_PICK(random, speeds),
                 .big = DICE_PICK(random, bigs)};
    const char *title = DICE_PICK(random, titles);
    (void)snprintf(rank.guild, sizeof rank.guild, "%s", DICE_PICK(random, guilds));
    assert_ok(pawl_txn_enable(txn, entity, "Rank"));
    assert_ok(PAWL_WRITE(txn, entity, Rank, &rank));
    assert_ok(pawl_txn_set_text(txn, entity, "Rank.title", title));
    char speed[32] = "NULL";
    if (!isnan(rank.speed)) {
        (void)snprintf(speed, sizeof speed, isinf(rank.speed) ? "9e999" : "%g", rank.speed);
    }
    run(plain, "INSERT INTO Rank VALUES (%lld, %Q, %d, %d, %s, %llu, %Q, %Q)", (long long)entity.id,
        archetype, rank.season, rank.points, speed, (unsigned long long)rank.big, rank.guild,
        title);
}

static void add_knight(dice *random, pawl_txn *txn, sqlite3 *plain, pawl_entity entity,
                       size_t number) {
    const long long id = (long long)entity.id;
    const size_t rarity = dice_below(random, PAWL_COUNT(rarities));
    const char *story = dice_one_in(random, 8) ? LONGEST_TITLE FIFTY : DICE_PICK(random, titles);
    char name[32];
    (void)snprintf(name, sizeof name, "%s%zu", dice_one_in(random, 2) ? "n" : "N", number);
    assert_ok(pawl_txn_enable(txn, entity, "Knight"));
    assert_ok(PAWL_WRITE(txn, entity, Knight, &(Knight){.rarity = rarities[rarity].number}));
    assert_ok(pawl_txn_set_text(txn, entity, "Knight.name", name));
    assert_ok(pawl_txn_set_text(txn, entity, "Knight.story", story));
    run(plain, "INSERT INTO Knight VALUES (%lld, 'Rider', %Q, %s, %d, %Q)", id, name,
        rarities[rarity].in_sql, (int)rarities[rarity].number, story);
    if (dice_one_in(random, 2)) {
        assert_ok(pawl_txn_enable(txn, entity, "Noble"));
        run(plain, "INSERT INTO Noble VALUES (%lld, 'Rider')", id);
    }
    if (dice_one_in(random, 2)) {
        const Burning burning = {.until = dice_below(random, 6)};
        assert_ok(PAWL_ATTACH(txn, entity, Burning, &burning));
        assert_ok(pawl_txn_set_text(txn, entity, "Burning.cause", story));
        if (dice_one_in(random, 4)) {
            assert_ok(pawl_txn_disable(txn, entity, "Burning"));
        } else {
            run(plain, "INSERT INTO Burning VALUES (%lld, 'Rider', %d, %Q)", id, (int)burning.until,
                story);
        }
    }
}

/* Returns the copy, which is made from the same values and not by reading the world. */
static sqlite3 *populate(fixture *test) {
    dice *random = &test->random;
    sqlite3 *plain = connect_plain();
    assert_runs(plain, plain_tables);
    assert_runs(plain, odd_table);
    open_saga(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < ENTITIES; i++) {
        const char *archetype = i % 4 == 3 ? "Horse" : "Rider";
        pawl_entity entity;
        assert_ok(pawl_txn_spawn(txn, archetype, NULL, 0, 1, &entity));
        if (i % 4 != 3) {
            add_knight(random, txn, plain, entity, i);
        }
        if (!dice_one_in(random, 6)) {
            add_rank(random, txn, plain, entity, archetype);
        }
        if (dice_one_in(random, 3)) {
            assert_ok(PAWL_ATTACH_TAG(txn, entity, "Stunned"));
            run(plain, "INSERT INTO Stunned VALUES (%lld, %Q)", (long long)entity.id, archetype);
        }
    }
    commit(txn);
    close_db(test);
    return plain;
}

/* Columns that go together in an index, or in a question that people would ask. */
static const struct {
    const char *table;
    const char *columns[3];
} topics[] = {{"Rank", {"season", "points", "speed"}},
              {"Rank", {"season", "speed", "title"}},
              {"Rank", {"guild", "points", "archetype"}},
              {"Rank", {"title", "season", "guild"}},
              {"Rank", {"big", "points", "season"}},
              {"Rider", {"Rank_season", "Rank_points", "Noble"}},
              {"Rider", {"Rank_season", "Rank_speed", "Knight_rarity"}},
              {"Rider", {"Rank_title", "Rank_season", "Knight_name"}},
              {"Knight", {"name", "rarity", "story"}},
              {"Knight", {"rarity", "name", "story"}},
              {"Knight", {"rarity_number", "story", "rarity"}},
              {"Burning", {"until", "cause", "archetype"}},
              {"Stunned", {"archetype", "id", "id"}}};

static const char *pick_value(dice *random) {
    static const char *const numbers[] = {
        "0", "1", "2", "5", "10", "-2", "1.5", "5.0", "9e999", "NULL", "18446744073709551615"};
    static const char *const texts[] = {"''",
                                        "'a'",
                                        "'A'",
                                        "'5'",
                                        "'Owls'",
                                        "'owls'",
                                        "'ss'",
                                        "'é'",
                                        "'n1'",
                                        "'N2'",
                                        "'n4 '",
                                        "'EPIC'",
                                        "'RARE'",
                                        "'epic'",
                                        "'Horse'",
                                        "'Rider'",
                                        "'a somewhat longer title'",
                                        "'a somewhat longer'",
                                        "x'61'",
                                        "'a' || char(0)",
                                        "CAST(x'ff' AS TEXT)"};
    static const char *const long_texts[] = {("'" LONGEST_TITLE "'"), ("'" LONGEST_TITLE "a'"),
                                             ("'" LONGEST_TITLE FIFTY "'")};
    if (dice_one_in(random, 10)) {
        return DICE_PICK(random, long_texts);
    }
    return dice_one_in(random, 2) ? DICE_PICK(random, numbers) : DICE_PICK(random, texts);
}

static void append_condition(dice *random, sqlite3_str *text, const char *column) {
    static const char *const operators[] = {"=", "=", "=", "=", "!=", "<", "<=", ">", ">="};
    static const char *const collations[] = {"", "", "", "", " COLLATE NOCASE", " COLLATE RTRIM"};
    static const char *const odd_columns[] = {"number", "word", "anything", "folded"};
    const uint32_t form = dice_below(random, 10);
    if (form == 0) {
        const char *values[] = {pick_value(random), NULL, NULL};
        values[1] = pick_value(random);
        values[2] = pick_value(random);
        sqlite3_str_appendf(text, " AND %s IN (%s, %s, %s)", column, values[0], values[1],
                            values[2]);
    } else if (form == 1) {
        sqlite3_str_appendf(text, " AND %s IN (SELECT %s FROM odd)", column,
                            DICE_PICK(random, odd_columns));
    } else if (form == 2) {
        sqlite3_str_appendf(text, " AND %s %s ", column, DICE_PICK(random, operators));
        sqlite3_str_appendf(text, "(SELECT %s FROM odd", DICE_PICK(random, odd_columns));
        sqlite3_str_appendf(text, " WHERE rowid = %u)", 1 + dice_below(random, 10));
    } else {
        sqlite3_str_appendf(text, " AND %s %s ", column, DICE_PICK(random, operators));
        sqlite3_str_appendall(text, pick_value(random));
        sqlite3_str_appendall(text, DICE_PICK(random, collations));
    }
}

/* Returns the number of rows. */
static size_t compare_random_query(dice *random, sqlite3 *world, sqlite3 *plain) {
    const size_t topic = dice_below(random, PAWL_COUNT(topics));
    const char *const *columns = topics[topic].columns;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT id, %s, %s, %s FROM %s WHERE 1", columns[0], columns[1],
                        columns[2], topics[topic].table);
    for (size_t i = 0; i < 3; i++) {
        if (dice_one_in(random, 2 + 2 * i)) {
            append_condition(random, text, columns[i]);
        }
    }
    const bool is_ordered = !dice_one_in(random, 4);
    if (is_ordered) {
        const bool descends = dice_one_in(random, 2);
        const size_t first = dice_below(random, 2);
        const size_t last = first + dice_below(random, 2);
        sqlite3_str_appendall(text, " ORDER BY ");
        for (size_t i = first; i <= last + 1; i++) {
            sqlite3_str_appendf(text, "%s%s%s", i <= last ? columns[i] : "id",
                                descends != dice_one_in(random, 10) ? " DESC" : "",
                                i <= last ? ", " : "");
        }
    }
    char *query = sqlite3_str_finish(text);
    const size_t rows = assert_same_answer(world, plain, query, is_ordered);
    sqlite3_free(query);
    return rows;
}

static void random_queries_agree(fixture *test) {
    sqlite3 *plain = populate(test);
    sqlite3 *world = connect_reader(test);
    assert_runs(world, odd_table);
    size_t answered = 0;
    for (size_t i = 0; i < WORKLOAD(4000, 10); i++) {
        answered += compare_random_query(&test->random, world, plain) > 0;
    }
    assert_true(answered > WORKLOAD(4000, 10) / 3);
    static const char *const joins[] = {
        "SELECT a.id, b.id FROM Rank a JOIN Rank b ON b.guild = a.guild AND b.points > a.points",
        "SELECT a.id, b.id FROM Rank a JOIN Rank b ON b.title = a.title AND b.season = a.points",
        "SELECT id, folded FROM odd CROSS JOIN Knight ON folded = name",
        "SELECT id, number FROM odd CROSS JOIN Knight ON rarity = number OR rarity = word",
        ("SELECT id, until, s.archetype FROM Rank LEFT JOIN Burning USING (id) LEFT JOIN Stunned s "
         "USING (id)")};
    for (size_t i = 0; i < PAWL_COUNT(joins); i++) {
        assert_true(assert_same_answer(world, plain, joins[i], false) > 0);
    }
    disconnect(world);
    disconnect(plain);
}

static void queries_agree_among_random_writes(fixture *test) {
    /* Each takes a remainder of the id, and then a title. */
    static const char *const writes[] = {
        "UPDATE Rank SET points = points + 1 WHERE id %% 7 = %d AND title != %Q",
        "UPDATE Rank SET season = (season + %d) %% 3, title = %Q WHERE season = 1 AND points > 2",
        "UPDATE Rank SET guild = upper(guild) WHERE id %% 7 = %d AND title != %Q",
        ("UPDATE Knight SET name = iif(name < 'a', lower(name), upper(name)), story = %d || %Q "
         "WHERE rarity = 'RARE'"),
        "UPDATE Knight SET rarity = 'EPIC', rarity_number = 10 WHERE id %% 7 = %d AND story = %Q",
        "DELETE FROM Burning WHERE until = %d OR cause = %Q",
        ("INSERT INTO Burning SELECT id, archetype, %d, %Q FROM Knight WHERE id %% 3 = 0 AND id "
         "NOT IN (SELECT id FROM Burning)"),
        "UPDATE Burning SET until = %d, cause = cause || %Q WHERE until < 2",
        "DELETE FROM Stunned WHERE id %% 7 = %d AND archetype != %Q",
        ("INSERT INTO Stunned SELECT id, archetype FROM Rank WHERE (points = %d OR title = %Q) AND "
         "id NOT IN (SELECT id FROM Stunned)"),
        "DELETE FROM Rank WHERE id %% 29 = %d AND title != %Q",
        ("INSERT INTO Rank SELECT id, archetype, 1, %d, 0, 0, 'owls', %Q FROM Knight WHERE id NOT "
         "IN (SELECT id FROM Rank)")};
    static const char *const endings[] = {"RELEASE s", "RELEASE s", "ROLLBACK TO s; RELEASE s"};
    dice *random = &test->random;
    sqlite3 *sides[] = {populate(test), NULL};
    sides[1] = connect_writer(test);
    assert_runs(sides[1], odd_table);
    for (size_t round = 0; round < WORKLOAD(60, 6); round++) {
        run(sides[0], "SAVEPOINT s");
        run(sides[1], "SAVEPOINT s");
        for (size_t i = 0; i < 4; i++) {
            const char *write = DICE_PICK(random, writes);
            const int number = (int)dice_below(random, 7);
            const char *title = DICE_PICK(random, titles);
            run(sides[0], write, number, title);
            run(sides[1], write, number, title);
            for (size_t k = 0; k < 8; k++) {
                compare_random_query(random, sides[1], sides[0]);
            }
        }
        const char *ending = DICE_PICK(random, endings);
        assert_runs(sides[0], ending);
        assert_runs(sides[1], ending);
    }
    disconnect(sides[1]);
    disconnect(sides[0]);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(random_queries_agree),
                                       TEST_UNOPENED(queries_agree_among_random_writes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
