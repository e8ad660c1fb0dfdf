/* The extension's answers, against SQLite's own on a plain copy of the same data. */
#include "cli/sql/zoo.h"

#include <string.h>

enum { CREATURES = 90, ROUNDS = 2000 };

typedef struct {
    const char *name;
    const char *columns[16]; /* up to a null; a repeat is picked more often */
} table_shape;

static const table_shape shapes[] = {
    {"Beast",
     {"id", "Body_big", "Body_wide", "Body_speed", "Body_friend", "Body_level", "Body_ratio",
      "Body_flag", "Label_name", "Label_name", "Label_note", "Gear_heat", "Gear_slots",
      "Gear_tag"}},
    {"Plant", {"rowid", "Body_level", "Body_speed", "Body_tiny", "Label_name", "Label_note"}},
    {"Body",
     {"id", "archetype", "big", "wide", "wide", "speed", "speed", "friend", "friend", "level",
      "ratio", "count", "small", "tiny", "flag"}},
    {"Label", {"id", "archetype", "name", "name", "note"}},
    {"Gear", {"id", "archetype", "heat", "heat", "slots", "tag"}},
};

/* clang-format off */
static const char *const literals[] = {
    "NULL", "0", "1", "-1", "5", "10", "255", "65535", "4294967295", "5.0", "2.5", "-2.5", "0.1",
    "-0.0", "9e999", "-9e999", "9007199254740992", "9007199254740993", "9007199254740992.0",
    "9223372036854775807", "9223372036854775808", "18446744073709551615", "-9223372036854775808",
    "''", "'5'", "'5.0'", "' 5'", "'2.5'", "'1e1'", "'!'", "'a'", "'A'", "'a '", "'ab'", "'abcde'",
    "'abcdef'", "'abcdefg'", "'\xc3\xa9'", "'Beast'", "'plant'", "'Keeper'", "'[0,1,0]'", "x'0100'",
    "x'61'", "('a' || char(0) || 'b')", "CAST(5 AS INTEGER)", "CAST(5 AS TEXT)", "CAST(5 AS REAL)",
    "(SELECT min(id) FROM Beast)", "(SELECT max(id) || '' FROM Body)",
    "(SELECT max(id) + 0.0 FROM Plant)", "(SELECT min(id) + 0.5 FROM Plant)",
    "(SELECT number FROM odd WHERE number = '!')"};
/* clang-format on */

static const char *const operators[] = {"=", "=", "=", "!=", "<", "<=", ">", ">=", "IS", "IS NOT"};

/* An ordinary table on both sides, whose columns hold what their affinity does not expect. */
static const char odd_table[] =
    "CREATE TABLE odd (number INTEGER, word TEXT, anything, folded TEXT COLLATE NOCASE);"
    "WITH given(v) AS (VALUES (5), (2.5), ('!'), ('5'), ('a'), ('AB'), (x'61'), (NULL), (''))"
    "INSERT INTO odd SELECT v, v, v, v FROM given";
static const table_shape odd_shape = {"odd", {"number", "word", "anything", "folded"}};

static const char *pick_column(dice *random, const table_shape *shape) {
    size_t count = 0;
    while (shape->columns[count] != NULL) {
        count++;
    }
    return shape->columns[dice_below(random, count)];
}

static const char *pick_collation(dice *random) {
    static const char *const collations[] = {" COLLATE NOCASE", " COLLATE RTRIM",
                                             " COLLATE BINARY"};
    return dice_one_in(random, 6) ? DICE_PICK(random, collations) : "";
}

static void add_condition(sqlite3_str *text, dice *random, const table_shape *shape) {
    const char *column = pick_column(random, shape);
    const char *relation = DICE_PICK(random, operators);
    const char *collation = pick_collation(random);
    const char *values[3];
    for (size_t i = 0; i < PAWL_COUNT(values); i++) {
        values[i] = DICE_PICK(random, literals);
    }
    switch (dice_below(random, 10)) {
    case 0:
        sqlite3_str_appendf(text, "a.%s%s IN (%s, %s, %s)", column, collation, values[0], values[1],
                            values[2]);
        break;
    case 1:
        sqlite3_str_appendf(text, "a.%s IN (SELECT %s FROM odd)", column,
                            odd_shape.columns[dice_below(random, 3)]);
        break;
    case 2:
        sqlite3_str_appendf(text, "a.%s BETWEEN %s AND %s%s", column, values[0], values[1],
                            collation);
        break;
    case 3:
        sqlite3_str_appendf(text, "%s%s %s a.%s", values[0], collation, relation, column);
        break;
    case 4:
        sqlite3_str_appendf(text, "(a.%s, a.%s) %s (%s%s, %s)", column, pick_column(random, shape),
                            relation, values[0], collation, values[1]);
        break;
    default:
        sqlite3_str_appendf(text, "a.%s %s %s%s", column, relation, values[0], collation);
    }
}

static void add_where(sqlite3_str *text, dice *random, const table_shape *shape) {
    const uint32_t count = dice_below(random, 4);
    for (uint32_t i = 0; i < count; i++) {
        sqlite3_str_appendall(text, i == 0 ? " WHERE " : dice_one_in(random, 3) ? " OR " : " AND ");
        add_condition(text, random, shape);
    }
}

/* Each of these writes a query, and returns whether that settles the order of its rows. */
typedef bool query_maker(sqlite3_str *text, dice *random, const table_shape *shape);

static bool make_filter(sqlite3_str *text, dice *random, const table_shape *shape) {
    sqlite3_str_appendf(text, "SELECT * FROM %s a WHERE ", shape->name);
    add_condition(text, random, shape);
    if (dice_one_in(random, 3)) {
        sqlite3_str_appendall(text, dice_one_in(random, 2) ? " AND " : " OR ");
        add_condition(text, random, shape);
    }
    return false;
}

static bool make_order(sqlite3_str *text, dice *random, const table_shape *shape) {
    static const char *const directions[] = {"",      " DESC",       "",
                                             " DESC", " NULLS LAST", " DESC NULLS FIRST"};
    const char *column = pick_column(random, shape);
    const bool breaks_ties = dice_one_in(random, 2);
    sqlite3_str_appendf(text, "SELECT %s FROM %s a", breaks_ties ? "*" : column, shape->name);
    add_where(text, random, shape);
    sqlite3_str_appendf(text, " ORDER BY %s%s", column, breaks_ties ? pick_collation(random) : "");
    sqlite3_str_appendall(text, DICE_PICK(random, directions));
    if (breaks_ties) {
        sqlite3_str_appendf(text, ", id%s", directions[dice_below(random, 2)]);
    }
    if (dice_one_in(random, 2)) {
        sqlite3_str_appendf(text, " LIMIT %d", (int)dice_below(random, 30));
        sqlite3_str_appendf(text, " OFFSET %d", (int)dice_below(random, 5));
    }
    return true;
}

static bool make_groups(sqlite3_str *text, dice *random, const table_shape *shape) {
    const char *column = pick_column(random, shape);
    const bool is_distinct = dice_one_in(random, 3);
    sqlite3_str_appendf(text, is_distinct ? "SELECT DISTINCT %s" : "SELECT %s, count(*), sum(id)",
                        column);
    sqlite3_str_appendf(text, " FROM %s a", shape->name);
    add_where(text, random, shape);
    sqlite3_str_appendf(text, is_distinct ? "" : " GROUP BY %s", column);
    return false;
}

static bool make_join(sqlite3_str *text, dice *random, const table_shape *shape) {
    static const char *const joins[] = {"JOIN", "LEFT JOIN", "CROSS JOIN"};
    const table_shape *other = dice_one_in(random, 2) ? &odd_shape : &DICE_PICK(random, shapes);
    char sides[2][32];
    const size_t left = dice_below(random, 2);
    sqlite3_snprintf(sizeof sides[0], sides[left], "a.%s", pick_column(random, shape));
    sqlite3_snprintf(sizeof sides[0], sides[1 - left], "b.%s", pick_column(random, other));
    sqlite3_str_appendf(text, "SELECT b.rowid, count(*), sum(a.id) FROM %s b %s %s a", other->name,
                        DICE_PICK(random, joins), shape->name);
    sqlite3_str_appendf(text, " ON %s %s %s", sides[0], DICE_PICK(random, operators), sides[1]);
    if (dice_one_in(random, 4)) {
        add_where(text, random, shape);
    }
    sqlite3_str_appendall(text, " GROUP BY 1");
    return false;
}

static bool make_subquery(sqlite3_str *text, dice *random, const table_shape *shape) {
    const char *column = pick_column(random, shape);
    const char *relation = DICE_PICK(random, operators);
    sqlite3_str_appendf(text, "SELECT (SELECT id FROM %s a WHERE a.%s %s b.%s", shape->name, column,
                        relation, pick_column(random, &odd_shape));
    sqlite3_str_appendf(text, " ORDER BY %s, id) FROM odd b ORDER BY rowid",
                        pick_column(random, shape));
    return true;
}

static void random_queries_agree_with_ordinary_tables(fixture *test) {
    static query_maker *const makers[] = {make_filter, make_filter, make_order,   make_order,
                                          make_groups, make_join,   make_subquery};
    sqlite3 *plain = populate_zoo(test, CREATURES);
    sqlite3 *reader = connect_reader(test);
    assert_runs(plain, odd_table);
    assert_runs(reader, odd_table);
    /* The reference should compare row by row, and take no short cuts of its own. */
    assert_runs(plain, "PRAGMA automatic_index = 0");
    const size_t rounds = WORKLOAD(ROUNDS, 6);
    size_t with_rows = 0;
    for (size_t round = 0; round < rounds; round++) {
        sqlite3_str *text = sqlite3_str_new(NULL);
        const table_shape *shape = &DICE_PICK(&test->random, shapes);
        const bool is_ordered = DICE_PICK(&test->random, makers)(text, &test->random, shape);
        char *query = sqlite3_str_finish(text);
        with_rows += assert_same_answer(reader, plain, query, is_ordered) > 0;
        sqlite3_free(query);
    }
    assert_true(with_rows > rounds / 2);
    disconnect(reader);
    disconnect(plain);
}

static void every_comparison_with_every_literal_agrees(fixture *test) {
    static const char *const columns[] = {"id",          "Body_big",   "Body_wide",  "Body_speed",
                                          "Body_friend", "Body_ratio", "Label_name", "Label_note"};
    static const char *const relations[] = {"=", "!=", "<", "<=", ">", ">="};
    sqlite3 *plain = populate_zoo(test, CREATURES);
    sqlite3 *reader = connect_reader(test);
    assert_runs(plain, odd_table);
    assert_runs(reader, odd_table);
    for (size_t i = 0; i < PAWL_COUNT(columns) * PAWL_COUNT(relations); i++) {
        for (size_t j = 0; j < PAWL_COUNT(literals); j++) {
            char *query = sqlite3_mprintf("SELECT count(*), sum(id) FROM Beast WHERE %s %s %s",
                                          columns[i / PAWL_COUNT(relations)],
                                          relations[i % PAWL_COUNT(relations)], literals[j]);
            assert_same_answer(reader, plain, query, true);
            sqlite3_free(query);
        }
    }
    disconnect(reader);
    disconnect(plain);
}

static void results_span_runs_and_pages(fixture *test) {
    static const char *const queries[] = {
        "SELECT * FROM Beast ORDER BY Body_speed, id",
        "SELECT * FROM Beast ORDER BY Label_name DESC, id DESC",
        "SELECT * FROM Body WHERE tiny >= 0 ORDER BY id",
        "SELECT a.id, b.name FROM Body a JOIN Label b ON b.id = a.friend ORDER BY a.id"};
    sqlite3 *plain = populate_zoo(test, 3000);
    sqlite3 *reader = connect_reader(test);
    for (size_t i = 0; i < PAWL_COUNT(queries); i++) {
        assert_true(assert_same_answer(reader, plain, queries[i], true) > PAWL_MAX_RUN_ROWS);
    }
    disconnect(reader);
    disconnect(plain);
}

static void the_plan_shows_lookups_indexes_and_scans(fixture *test) {
    static const char *const plans[][2] = {
        {"Beast WHERE id = 7", "id lookup"},
        {"Body WHERE id IN (1, 2)", "id lookup"},
        {"Beast WHERE Body_level > 3 AND Body_level <= 9",
         "index Body.level where Body_level > ? and Body_level <= ?"},
        {"Label WHERE name IN ('a', 'b')", "index Label.name where name in ?"},
        {"Label WHERE name = 'a' COLLATE NOCASE", "column scan'"},
        {"Body WHERE tiny = 1 AND archetype = 'Plant'",
         "column scan where tiny = ? and archetype = ?"},
        {"Beast ORDER BY Body_speed DESC LIMIT 3", "index Body.speed, descending"},
        {"Label ORDER BY name, id", "index Label.name, ascending"},
        {"Plant JOIN Body ON friend = Plant.id WHERE Label_name = 'a'",
         "index Body.friend where friend = ?"},
    };
    disconnect(populate_zoo(test, CREATURES));
    sqlite3 *reader = connect_reader(test);
    for (size_t i = 0; i < PAWL_COUNT(plans); i++) {
        char *query = sqlite3_mprintf("EXPLAIN QUERY PLAN SELECT * FROM %s", plans[i][0]);
        char *plan = answer_of(reader, query);
        assert_answer_has(reader, query, plans[i][1]);
        assert_null(strstr(plan, "TEMP B-TREE"));
        sqlite3_free(plan);
        sqlite3_free(query);
    }
    disconnect(reader);
}

/* SQLite checks every condition again, so only a count of the rows shows that Pawl filtered. */
static void filtered_rows_never_reach_sqlite(fixture *test) {
    static const char *const conditions[] = {"id = 4096", "Body_level = 3", "Body_big = 5",
                                             "Label_name IN ('a', 'ab')", "Label_note = 'a'"};
    disconnect(populate_zoo(test, 600));
    sqlite3 *reader = connect_reader(test);
    for (size_t i = 0; i < PAWL_COUNT(conditions); i++) {
        char *query = sqlite3_mprintf("SELECT 1 FROM Beast WHERE %s", conditions[i]);
        sqlite3_stmt *statement = NULL;
        assert_int_equal(sqlite3_prepare_v2(reader, query, -1, &statement, NULL), SQLITE_OK);
        int rows = 0;
        while (sqlite3_step(statement) == SQLITE_ROW) {
            rows++;
        }
        assert_true(rows > 0);
        assert_in_range(sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0), 1,
                        30 + 10 * rows);
        sqlite3_finalize(statement);
        sqlite3_free(query);
    }
    disconnect(reader);
}

static void declare(fixture *test, const pawl_component *components, size_t component_count,
                    const pawl_archetype *archetypes, size_t archetype_count) {
    test->options = (pawl_options){components, component_count, archetypes, archetype_count,
                                   .log_segment_bytes = SEGMENT_BYTES};
    open_db(test);
}

#define NAMES_OF(table) "SELECT group_concat(name, ' ') FROM pragma_table_info('" table "')"

static void names_that_sql_cannot_tell_apart_are_numbered(fixture *test) {
    static const pawl_field order[] = {
        {"id", PAWL_U8, 0, 1, 0},   {"Archetype", PAWL_U8, 1, 1, 0}, {"select", PAWL_U8, 2, 1, 0},
        {"id_2", PAWL_U8, 3, 1, 0}, {"by_x", PAWL_U8, 4, 1, 0},      {"rowid", PAWL_U8, 5, 1, 0}};
    static const pawl_field x[] = {{"x", PAWL_U8, 0, 1, 0}, {"X", PAWL_U8, 1, 1, 0}};
    static const pawl_component components[] = {{"Order", order, 6, 6, PAWL_VERSIONED},
                                                {"Order_by", x, 2, 2, PAWL_VERSIONED},
                                                {"sqlite_master", x, 2, 2, PAWL_VERSIONED}};
    static const pawl_archetype archetypes[] = {{"Order", "Order, Order_by"},
                                                {"order", "sqlite_master"}};
    declare(test, components, 3, archetypes, 2);
    pawl_txn *txn = begin(test);
    const pawl_initial values[] = {{"Order", "\1\2\3\4\5\6", 6}, {"Order_by", "\7\10", 2}};
    assert_ok(pawl_txn_spawn(txn, "Order", values, 2, 1, NULL));
    commit(txn);
    close_db(test);
    sqlite3 *reader = connect_reader(test);
    assert_answer(reader, "SELECT group_concat(name, ' ') FROM sqlite_master",
                  "'Order order_2 Order_component Order_by _sqlite_master'\n");
    assert_answer(reader, NAMES_OF("Order_component"),
                  "'id archetype id_3 Archetype_2 select id_2 by_x rowid'\n");
    assert_answer(reader, "SELECT Order_by_x, Order_by_x_2, Order_by_X_3 FROM \"Order\"",
                  "5|7|8\n");
    assert_answer(reader, "SELECT id_3, \"select\", archetype FROM Order_component WHERE rowid = 6",
                  "1|3|'Order'\n");
    disconnect(reader);
}

static void an_archetype_too_wide_for_sqlite_is_read_through_its_components(fixture *test) {
    enum { FIELDS = PAWL_MAX_COMPONENT_FIELDS };
    static pawl_field fields[FIELDS];
    static char names[FIELDS][8];
    static const uint8_t value[FIELDS] = {[FIELDS - 1] = 9};
    for (uint32_t i = 0; i < FIELDS; i++) {
        fields[i] =
            (pawl_field){sqlite3_snprintf(sizeof names[i], names[i], "f%u", i), PAWL_U8, i, 1, 0};
    }
    const pawl_component components[] = {{"Left", fields, FIELDS, FIELDS, PAWL_VERSIONED},
                                         {"Right", fields, FIELDS, FIELDS, PAWL_VERSIONED}};
    declare(test, components, 2, &(pawl_archetype){"Wide", "Left, Right"}, 1);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Wide", &(pawl_initial){"Right", value, FIELDS}, 1, 1, NULL));
    commit(txn);
    close_db(test);
    sqlite3 *reader = connect_reader(test);
    assert_answer(reader, NAMES_OF("Wide"), "'id'\n");
    assert_answer(reader, "SELECT f1023 FROM Wide JOIN \"Right\" USING (id)", "9\n");
    disconnect(reader);
}

static void attaching_leaves_the_host_as_it_was(fixture *test) {
    disconnect(populate_zoo(test, 10));
    const file_path file = path_within(&test->folder, "host.db");
    const file_path missing = path_within(&test->folder, "missing");
    sqlite3 *host = connect_extended(file.text);
    char *own = sqlite3_mprintf("CREATE TABLE paths AS SELECT %Q AS world, %Q AS missing",
                                test->path.text, missing.text);
    assert_runs(host, own);
    sqlite3_free(own);
    assert_answer_has(host, "SELECT pawl_attach(missing) FROM paths", "error: ");
    assert_false(path_exists(&missing));
    assert_answer_has(host, "SELECT pawl_attach(NULL)", "takes a folder");
    assert_answer_has(host, "SELECT pawl_attach(world, 'a b') FROM paths", "a prefix has");

    char *attach = sqlite3_mprintf("SELECT pawl_attach(%Q); SELECT pawl_attach(%Q, 'old_')",
                                   test->path.text, test->path.text);
    assert_runs(host, "CREATE TEMP TABLE Tie (mine)");
    assert_answer_has(host, attach, "already exists");
    assert_answer(host, "SELECT name FROM sqlite_temp_master; DROP TABLE Tie", "'Tie'\n");
    assert_answer(host, attach, "10\n10\n");
    assert_answer(host, attach, "10\n10\n");
    assert_answer(host,
                  "SELECT count(*) FROM (SELECT id FROM Beast UNION ALL SELECT id FROM old_Plant)",
                  "10\n");
    assert_answer_has(host, "DELETE FROM Beast", "read-only");
    assert_answer_has(host, "BEGIN; SELECT count(*) FROM Beast; DELETE FROM Beast", "read-only");
    assert_answer_has(host, attach, "inside a transaction");
    assert_answer(host, "COMMIT; SELECT name FROM sqlite_master", "'paths'\n");
    sqlite3_free(attach);
    disconnect(host);
}

static void text_is_compared_with_a_number_field_as_a_number(fixture *test) {
    static const char *const queries[] = {
        "SELECT id FROM Body WHERE level = '1'", "SELECT id FROM Body WHERE id = '4096'",
        "SELECT id FROM Body WHERE level IN ('1', '2.0', 'x') AND tiny >= '0'",
        "SELECT id, typeof(v), v FROM (SELECT '01' v UNION SELECT '2') CROSS JOIN Body ON level = "
        "v"};
    sqlite3 *plain = populate_zoo(test, 300);
    sqlite3 *reader = connect_reader(test);
    size_t rows = 0;
    for (size_t i = 0; i < PAWL_COUNT(queries); i++) {
        rows += assert_same_answer(reader, plain, queries[i], false);
    }
    assert_true(rows > 10);
    disconnect(reader);
    disconnect(plain);
}

static void views_and_triggers_work_where_the_schema_is_not_trusted(fixture *test) {
    disconnect(populate_zoo(test, 10));
    sqlite3 *reader = connect_reader(test);
    assert_answer(reader,
                  "PRAGMA trusted_schema = 0; CREATE TABLE seen (n);"
                  "CREATE VIEW alive AS SELECT id FROM Beast UNION ALL SELECT id FROM Plant;"
                  "CREATE TRIGGER look AFTER INSERT ON seen BEGIN "
                  "UPDATE seen SET n = (SELECT count(*) FROM alive); END;"
                  "INSERT INTO seen VALUES (0); SELECT n, count(*) FROM seen, alive",
                  "10|10\n");
    disconnect(reader);
}

static void a_mistyped_name_in_double_quotes_is_an_error(fixture *test) {
    create_zoo(test);
    sqlite3 *reader = connect_reader(test);
    assert_answer(reader, "SELECT sum(\"level\") FROM \"Body\"", "NULL\n");
    assert_answer_has(reader, "SELECT sum(\"levle\") FROM Body", "error: no such column");
    assert_answer_has(reader, "CREATE VIEW v AS SELECT \"levle\" FROM Body; SELECT * FROM v",
                      "error: no such column");
    disconnect(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(random_queries_agree_with_ordinary_tables),
        TEST_UNOPENED(every_comparison_with_every_literal_agrees),
        TEST_UNOPENED(results_span_runs_and_pages),
        TEST_UNOPENED(the_plan_shows_lookups_indexes_and_scans),
        TEST_UNOPENED(filtered_rows_never_reach_sqlite),
        TEST_UNOPENED(names_that_sql_cannot_tell_apart_are_numbered),
        TEST_UNOPENED(an_archetype_too_wide_for_sqlite_is_read_through_its_components),
        TEST_UNOPENED(attaching_leaves_the_host_as_it_was),
        TEST_UNOPENED(text_is_compared_with_a_number_field_as_a_number),
        TEST_UNOPENED(views_and_triggers_work_where_the_schema_is_not_trusted),
        TEST_UNOPENED(a_mistyped_name_in_double_quotes_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
