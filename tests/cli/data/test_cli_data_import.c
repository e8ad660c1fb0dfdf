/* pawl import: files as people save them give the right values, and bad ones change nothing. */
#include "support/cli.h"
#include "support/specimen.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define IMPORT(status, test, file, ...) \
    PAWL_WITH_INPUT(status, file, "import", (test)->path.text, __VA_ARGS__)

static void make_empty_world(fixture *test) {
    erase_db(test);
    test->options = specimen_schema();
    open_db(test);
    close_db(test);
}

static pawl_entity entity_named(pawl_txn *txn, const char *name) {
    pawl_entity entity = {0};
    assert_ok(pawl_txn_find(txn, "Stats.name", pawl_text(name), &entity));
    return entity;
}

/* The world has these heroes and no others. */
static void assert_heroes(fixture *test, const Stats *expected, size_t count) {
    open_db(test);
    assert_int_equal(stored_count(test, "Hero"), count);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        Stats stats;
        assert_ok(PAWL_READ(txn, entity_named(txn, expected[i].name), Stats, &stats));
        assert_int_equal(stats.level, expected[i].level);
        assert_true(stats.speed == expected[i].speed);
    }
    roll_back(txn);
    close_db(test);
}

static const Stats pair[] = {{"Ada", 1234, 1.125}, {"Zo\u00EB, \"Z\"", -7, 2.5}};
#define ZOE_CELL "\"Zo\u00EB, \"\"Z\"\"\""
#define ZOE_JSON "\"Zo\u00EB, \\\"Z\\\"\""

static void every_form_gives_the_same_heroes(fixture *test) {
    static const char *const forms[] = {
        "Stats_name,Stats_level,Stats_speed\nAda,1234,1.125\n" ZOE_CELL ",-7,2.5\n",
        /* Only a later row shows that commas are decimal and points group. */
        "\uFEFFHeroes, \"draft\r\n;;\r\n NAME ; Stats.Level ;speed;\r\n Ada "
        ";1.234;1,125;\r\n;;;\r\n"
        "Zo\u00EB, \"Z\";\u22127;2,5;\r\n\r\n",
        /* A title that is a field's name, tabs, an id, and CR for line ends. */
        "Level\r\rspeed\tid\tname\tlevel\r1.125\t9\tAda\t1,234\r2.5\t9\t" ZOE_CELL "\t-7.0",
        "name,level,speed\n\"Ada\",\"\uFF11 \uFF12\uFF13\uFF14\",\"1,125\"\n" ZOE_CELL
        ",\"-7\",\"2,50\"\n",
        "# Heroes\n{\"name\":\"Ada\",\"level\":1234,\"speed\":1.125}\n"
        "{\"speed\":25e-1,\"Stats_level\":-7.000,\"name\":" ZOE_JSON "}\n",
        "\uFEFF\r\n{\"Name\": \"Ada\", \"LEVEL\": \"1234\", \"speed\": \"1.125\"}\r\n\r\n"
        "{\"Stats\":{\"name\":" ZOE_JSON ",\"level\":-7,\"speed\":\"2,5\"}}",
        "[\n {\"id\":4096,\"name\":\"Ada\",\n  \"level\":1234,\"speed\":1.125},\n"
        " {\"name\":" ZOE_JSON ",\"level\":-7,\"speed\":2.5}\n]\n",
    };
    for (size_t i = 0; i < PAWL_COUNT(forms); i++) {
        name_variant(test, "form %zu", i);
        make_empty_world(test);
        assert_contains(IMPORT(0, test, forms[i], "Hero", "-").output, "Imported 2 entities");
        assert_heroes(test, pair, 2);
    }
}

static void unicode_spaces_and_letter_case_are_understood(fixture *test) {
    make_empty_world(test);
    IMPORT(0, test, "name;level\u2003;\u00C9TAT\n\u2002Ada\u202F;1\u2007234;x\n", "Hero", "-",
           "--ignore", "\u00E9tat");
    assert_heroes(test, &(Stats){"Ada", 1234, 0}, 1);
    assert_contains(IMPORT(1, test, "name;level\nBo;10\u00B2\n", "Hero", "-").errors,
                    "is not a number");
}

static void utf16_is_read_in_both_formats(fixture *test) {
    static const uint16_t table[] = u"\uFEFFname\tspeed\r\n\U0001F451\t0,5\r\n";
    static const uint16_t objects[] = u"\uFEFF{\"name\":\"\U0001F451\",\"speed\":0.5}\r\n";
    const cli_streams inputs[] = {{(const char *)table, sizeof table - 2, NULL},
                                  {(const char *)objects, sizeof objects - 2, NULL}};
    for (size_t i = 0; i < PAWL_COUNT(inputs); i++) {
        make_empty_world(test);
        const cli_result result =
            run_cli(0, inputs[i], ARGUMENTS("pawl", "import", test->path.text, "Hero", "-"));
        assert_contains(result.output, "so zero: Stats.level\n");
        assert_heroes(test, &(Stats){"\U0001F451", 0, 0.5}, 1);
    }
}

static void a_pipe_is_read_ahead_to_settle_its_mark(fixture *test) {
    enum { ROWS = 5000 };
    make_empty_world(test);
    char *command = NULL;
    assert_true(asprintf(&command,
                         "{ echo 'name;speed'; seq -f 'h%%g;1,250' %d; echo 'last;0,5'; } | "
                         "'" PAWL_BIN_DIR "/pawl' import '%s' Hero - > /dev/null",
                         ROWS, test->path.text) > 0);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): the shell makes the pipe */
    free(command);
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_int_equal(count_where(txn, "Stats.speed", PAWL_EQ, pawl_float(1.25)), ROWS);
    assert_int_equal(count_where(txn, "Stats.speed", PAWL_EQ, pawl_float(0.5)), 1);
    roll_back(txn);
}

static void options_settle_what_the_file_cannot(fixture *test) {
    static const char file[] = ";name;speed;remark\n0;'=A;1,250;fast\n";
    make_empty_world(test);
    IMPORT(2, test, file, "Hero", "-", "--decimal", "dot");
    IMPORT(0, test, file, "Hero", "-", "--ignore", "Remark,1", "--decimal", "comma");
    IMPORT(0, test, file, "Hero", "-", "--ignore", "1,4", "--decimal", "point", "--raw");
    IMPORT(0, test, "name,speed\n\" pad \",1.250\n", "Hero", "-");
    IMPORT(0, test, "speed\n7,5\n", "Hero", "-");
    IMPORT(0, test, "{\"name\":\"'=B\",\"tags\":[{}]}", "Hero", "-", "--ignore", "tags");
    const Stats expected[] = {
        {"=A", 0, 1.25}, {"'=A", 0, 1250}, {" pad ", 0, 1.25}, {"", 0, 7.5}, {"'=B", 0, 0}};
    assert_heroes(test, expected, PAWL_COUNT(expected));
}

static void every_type_arrives_exactly(fixture *test) {
    static const char *const forms[] = {
        "name,i8,i16,u8,u16,u32,i64,u64,f32,flag,blob,reals,trio,owner,rival,note,lit\n"
        "T,-128,32767,255,65535,4294967295,-9223372036854775808,18446744073709551615,1e-45,YES,"
        "00aBff,\"[-0,5; -Inf]\",\"[1, -2,3]\",4096,,,\n",
        "{\"name\":\"T\",\"i8\":-128,\"i16\":32767,\"u8\":255,\"u16\":65535,\"u32\":4294967295,"
        "\"i64\":-9223372036854775808,\"u64\":18446744073709551615,\"f32\":1e-45,\"flag\":true,"
        "\"blob\":\"00abff\",\"reals\":[-0.5,-Infinity],\"trio\":\"[1,-2,3]\",\"owner\":4096,"
        "\"rival\":null,\"note\":null,\"lit\":null}"};
    static const Wide expected = {INT8_MIN,   INT16_MAX,       UINT8_MAX,         UINT16_MAX,
                                  UINT32_MAX, INT64_MIN,       UINT64_MAX,        1e-45F,
                                  true,       {0, 0xAB, 0xFF}, {-0.5, -INFINITY}, {1, -2, 3}};
    for (size_t i = 0; i < PAWL_COUNT(forms); i++) {
        make_empty_world(test);
        IMPORT(0, test, "name\nAda\n", "Hero", "-");
        assert_contains(IMPORT(0, test, forms[i], "Thing", "-").output, "so disabled: Scratch\n");
        open_db(test);
        pawl_txn *txn = begin(test);
        const pawl_entity thing = entity_named(txn, "T");
        Wide wide;
        Bond bond;
        assert_ok(PAWL_READ(txn, thing, Wide, &wide));
        assert_memory_equal(&wide, &expected, sizeof wide);
        assert_ok(PAWL_READ(txn, thing, Bond, &bond));
        assert_int_equal(bond.owner.id, entity_named(txn, "Ada").id);
        assert_int_equal(bond.rival.id, 0);
        assert_status(PAWL_DISABLED, PAWL_READ(txn, thing, Loose, &(Loose){0}));
        roll_back(txn);
    }
}

static void what_sql_wrote_comes_back(fixture *test) {
    static const char rows[] =
        "{\"name\":\"=1+1\",\"speed\":1.234,\"u64\":9223372036854775807,\"f32\":0.1,"
        "\"blob\":\"0012e4\",\"reals\":[1e-300,1.125],\"trio\":[-1,2,3],\"flag\":true}\n"
        "{\"name\":\" a;\\\"b\\\"\\nc \",\"note\":\"\",\"lit\":false,\"rival\":4097}\n"
        "{\"name\":\"\",\"speed\":\"-inf\"}\n{\"Scratch_level\":0}\n";
    static const char *const formats[] = {"csv", "json"};
    for (size_t i = 0; i < PAWL_COUNT(formats); i++) {
        name_variant(test, "%s", formats[i]);
        make_empty_world(test);
        IMPORT(0, test, rows, "Thing", "-");
        open_db(test);
        const uint64_t hash = hash_of(test);
        const char *written = PAWL(0, "sql", test->path.text, "SELECT * FROM Thing ORDER BY id",
                                   "--format", formats[i])
                                  .output;
        make_empty_world(test);
        assert_contains(IMPORT(0, test, written, "Thing", "-").output, "a new entity: id\n");
        open_db(test);
        assert_int_equal(hash_of(test), hash);
    }
}

#define HEAD "Title\nname;Stats_level;speed\nFine;1;2\n"
#define FINE "{\"name\":\"Fine\"}\n"

static void a_bad_file_is_named_by_line_and_column_and_adds_nothing(fixture *test) {
    static const char *const cases[][2] = {
        {HEAD "B;1;1,234\n", "line 4, column 3 (speed): \"1,234\" is ambiguous"},
        {HEAD "B;1;1,234\nC;1;1,5\nD;1;1.5\n", "line 4, column 3 (speed): \"1,234\" is ambiguous"},
        {HEAD "B;5.000;1.5\n", "line 4, column 2 (level): \"5.000\" is ambiguous"},
        {HEAD "B;2147483648;1\n", "column 2 (level): \"2147483648\" is out of range: use -2147"},
        {HEAD "B;1,5;1\n", "line 4, column 2 (level): \"1,5\" is not a whole number"},
        {HEAD "B;;1\n", "line 4, column 2 (level): level is empty"},
        {HEAD "B;1\n", "line 4, column 3 (speed): the row ends before"},
        {HEAD "B;1;2;3\n", "line 4, column 4: the row has more cells"},
        {HEAD "Sixteen letters!;1;2\n", "column 1 (name): \"Sixteen letters!\" is too long: 16"},
        {HEAD "R\xE9;1;2\n", "line 4, column 1 (name): \"R?\" is not UTF-8"},
        {HEAD "Fine;1;2\n",
         "line 4, column 1 (name): Stats.name is unique, and line 3 has the value \"Fine\""},
        {HEAD "Old;1;2\n", "line 4, column 1 (name): Stats.name is unique, and entity 4096"},
        {"speed\n1\n2\n", "line 3: Stats.name is unique, and line 2 has no value for it either"},
        {"speed,name\n1,5,\n2,B\n", "line 3, column 3: the first row has more cells"},
        {"nmae,speed\nA,1\n", "line 1, column 1: \"nmae\" names no field"},
        {"nmae\nA\n", "found no header"},
        {"name,level\nA,1\n", "column 2: \"level\" is ambiguous: write Scratch.level or Stats."},
        {"name,Stats_name\nA,B\n", "\"name\" heads both this column and column 2"},
        {",name\n7,A\n", "line 2, column 1: this column has values and no heading"},
        {"f32\n1e39\n", "line 2, column 1 (f32): \"1e39\" is out of range"},
        {"u64\n-1\n", "\"-1\" is out of range: use 0 to 18446744073709551615"},
        {"i64\n1.5E+12\n1.23457E+12\n", "line 3, column 1 (i64): \"1.23457E+12\" looks rounded"},
        {"[" FINE "] 1", "more follows the end of the array"},
        {FINE "{\"name\":\"R\xE9\"}\n", "is not UTF-8"},
        {FINE "{\"name\":\"a\\u0000\"}\n", "text cannot hold \\u0000"},
        {FINE "{\"speed\":{}}\n", "expected one value"},
        {"flag\n2\n", "\"2\" is not a bool"},
        {"blob\nabcd\n", "\"abcd\" is not 3 bytes"},
        {"trio\n\"[1,2]\"\n", "is not an array of 3 values"},
        {"trio\n\"1,2,40000\"\n", "holds \"40000\", which is out of range"},
        {"owner\n77\n", "line 2, column 1 (owner): Bond.owner cascades, and the world has no"},
        {FINE "{\"name\":\"\u00E9\",\"u8\":256}", "line 2, column 18: u8: \"256\" is out of range"},
        {FINE "{\"nmae\":\"A\"}", "line 2, column 2: \"nmae\" names no field"},
        {FINE "{\"u8\":1,\"U8\":2}", "line 2, column 9: an earlier key means"},
        {FINE "{\"u8\":1,\"u16\":null}", "line 2, column 15: u16 is empty"},
        {FINE "{\"name\":5}", "line 2, column 9: name: \"5\" needs quotes"},
        {FINE "{\"trio\":[1,2]}", "line 2, column 9: trio: the array has 2 values, and needs 3"},
        {FINE FINE, "line 2, column 9: Stats.name is unique, and line 1 has"},
        {FINE "{\"name\":\"A\"", "line 2, column 1: the file ends inside this object"},
        {FINE "name\n", "line 2, column 1: expected a JSON object"},
        {"[" FINE, "the file ends before its array does"},
    };
    make_empty_world(test);
    IMPORT(0, test, "name\nOld\n", "Hero", "-");
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][1]);
        assert_contains(IMPORT(1, test, cases[i][0], "Thing", "-").errors, cases[i][1]);
    }
    assert_contains(IMPORT(1, test, FINE, "Heor", "-").errors, "it has Hero, Thing");
    open_db(test);
    IMPORT(1, test, FINE, "Hero", "-");
    assert_int_equal(stats_of(test).entities, 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(every_form_gives_the_same_heroes),
        TEST_UNOPENED(unicode_spaces_and_letter_case_are_understood),
        TEST_UNOPENED(utf16_is_read_in_both_formats),
        TEST_UNOPENED(a_pipe_is_read_ahead_to_settle_its_mark),
        TEST_UNOPENED(options_settle_what_the_file_cannot),
        TEST_UNOPENED(every_type_arrives_exactly),
        TEST_UNOPENED(what_sql_wrote_comes_back),
        TEST_UNOPENED(a_bad_file_is_named_by_line_and_column_and_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
