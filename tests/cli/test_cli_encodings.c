/* The encodings of the files that `pawl` reads: a byte-order mark or --encoding names one. */
#include "support/cli.h"

#include <iconv.h>
#include <string.h>

#define SCHEMA                                                                                   \
    "{\"components\":[{\"name\":\"Item\",\"mode\":\"versioned\",\"fields\":["                    \
    "{\"name\":\"name\",\"type\":\"text\",\"size\":32},{\"name\":\"mass\",\"type\":\"f64\"}]}]," \
    "\"archetypes\":[{\"name\":\"Gear\",\"components\":[\"Item\"]}]}\n"
#define TABLE "mass,name\n2,Fl\u00E9au \u20AC\n"
#define OBJECTS "{\"mass\":2,\"name\":\"Fl\u00E9au \u20AC\"}\n"
#define STORED "name,mass\nFl\u00E9au \u20AC,2.0\n"

/* `text` in another encoding, as standard input. It is valid until the next call. */
static cli_streams encoded(const char *text, const char *encoding) {
    static char bytes[1 << 18];
    char *input = (char *)text;
    char *output = bytes;
    size_t input_left = strlen(text);
    size_t output_left = sizeof bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &input, &input_left, &output, &output_left), 0);
    assert_int_equal(iconv(converter, NULL, NULL, &output, &output_left), 0);
    assert_int_equal(iconv_close(converter), 0);
    return (cli_streams){.input = bytes, .input_length = (size_t)(output - bytes)};
}

/* Imports into a new world, and returns the messages. A null `option` leaves --encoding out. */
static const char *import(int status, fixture *test, cli_streams file, const char *option) {
    erase_db(test);
    PAWL_WITH_INPUT(0, SCHEMA, "create", test->path.text, "-");
    return run_cli(status, file,
                   ARGUMENTS("pawl", "import", test->path.text, "Gear", "-",
                             option != NULL ? "--encoding" : NULL, option))
        .errors;
}

static const char *query(const fixture *test, const char *sql) {
    return PAWL(0, "sql", test->path.text, sql, "--format", "csv").output;
}

static const char *items(const fixture *test) {
    return query(test, "SELECT name, mass FROM Item ORDER BY id");
}

static void without_a_mark_the_option_is_needed(fixture *test) {
    static const char *const names[] = {"cp1252", "ISO-8859-15", "UTF-16LE", "utf-16be",
                                        "UTF-32BE"};
    static const char *const texts[] = {TABLE, OBJECTS};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        for (size_t j = 0; j < PAWL_COUNT(texts); j++) {
            name_variant(test, "%s, text %zu", names[i], j);
            assert_contains(import(1, test, encoded(texts[j], names[i]), NULL), "--encoding");
            import(0, test, encoded(texts[j], names[i]), names[i]);
            assert_string_equal(items(test), STORED);
        }
    }
}

static void a_mark_and_the_option_must_agree(fixture *test) {
    static const struct {
        const char *mark;
        const char *option;
        bool agree;
    } cases[] = {{"UTF-8", NULL, true},          {"UTF-8", "utf8", true},
                 {"UTF-16BE", NULL, true},       {"UTF-16BE", "UTF-16", true},
                 {"UTF-16LE", "utf-16le", true}, {"UTF-32BE", "UTF-32", true},
                 {"UTF-8", "cp1252", false},     {"UTF-8", "UTF-16", false},
                 {"UTF-16LE", "UTF-8", false},   {"UTF-16LE", "UTF-16BE", false},
                 {"UTF-32LE", "UTF-16", false},  {"UTF-16LE", "UTF-32", false}};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "case %zu", i);
        const char *errors = import(cases[i].agree ? 0 : 1, test,
                                    encoded("\uFEFF" TABLE, cases[i].mark), cases[i].option);
        if (cases[i].agree) {
            assert_string_equal(items(test), STORED);
        } else {
            char message[128];
            snprintf(message, sizeof message, "byte-order mark of %s, but --encoding says %s",
                     cases[i].mark, cases[i].option);
            assert_contains(errors, message);
        }
    }
}

static void a_refusal_names_the_option_wherever_the_bad_bytes_are(fixture *test) {
    static const char *const texts[] = {"name,mass\nAxe,1\u00A0200\n",
                                        "name,mass,qualit\u00E9\nAxe,1,2\n", "qualit\u00E9\n2\n"};
    for (size_t i = 0; i < PAWL_COUNT(texts); i++) {
        name_variant(test, "text %zu", i);
        assert_contains(import(1, test, encoded(texts[i], "cp1252"), NULL), "--encoding cp1252");
    }
    assert_contains(import(1, test, encoded(TABLE, "UTF-16BE"), "UTF-16LE"),
                    "(read with --encoding UTF-16LE)");
    assert_contains(import(1, test, (cli_streams){.input = "mass,name\n1,A\n2,B\x81\n"}, "cp1252"),
                    "line 3, column 2 (name): the cp1252 text has bytes here that are not valid");
    assert_null(strstr(import(1, test, (cli_streams){.input = "name,mass\n\u00E9,x\n"}, NULL),
                       "--encoding"));
    assert_contains(import(2, test, (cli_streams){.input = TABLE}, "runes"),
                    "--encoding \"runes\" is unknown");
}

static void a_file_cut_inside_a_character_is_refused(fixture *test) {
    static const char *const names[] = {"UTF-8", "UTF-16LE", "SHIFT_JIS"};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        name_variant(test, "%s", names[i]);
        /* The number 1,125 makes the reader look ahead, past the cut. */
        cli_streams file = encoded("mass;name\n1,125;A\n2,5;B\n3;\u5263", names[i]);
        file.input_length--;
        const char *errors = import(1, test, file, names[i]);
        assert_contains(errors, "line 4, column 2 (name)");
        assert_contains(errors, "ends in the middle of a character");
        assert_contains(import(1, test, file, NULL), "--encoding");
    }
}

/* This converter holds each letter back until it knows that no accent follows. */
static void the_last_letter_of_a_file_is_kept(fixture *test) {
    import(0, test, encoded("mass,name\n2,Dao", "cp1258"), "cp1258");
    assert_string_equal(items(test), "name,mass\nDao,2.0\n");
}

/* In ISO-2022-JP an escape sequence changes what the later bytes mean, and these names' bytes
 * include the delimiter. Only the last row settles the decimal mark, so the reader looks ahead. */
static void looking_ahead_keeps_the_converters_state(fixture *test) {
    static char text[1 << 17];
    char *end = stpcpy(text, "mass;name\n1,125;First\n");
    for (int i = 0; i < 3000; i++) {
        end = stpcpy(end, "1;\u5C71\u5C71\u5C71\u5C71\u5C71\u5C71\u5C71\u5C71\u5C71\u5C71\n");
    }
    stpcpy(end, "2,5;Last\n");
    import(0, test, encoded(text, "ISO-2022-JP"), "ISO-2022-JP");
    assert_string_equal(
        query(test, "SELECT substr(name, -5) end, sum(mass) sum FROM Item GROUP BY name"),
        "end,sum\nFirst,1.125\nLast,2.5\n\u5C71\u5C71\u5C71\u5C71\u5C71,3000.0\n");
}

static void create_and_load_take_the_option(fixture *test) {
    const char *path = test->path.text;
    const cli_streams schema = encoded(SCHEMA, "UTF-16BE");
    assert_contains(run_cli(1, schema, ARGUMENTS("pawl", "create", path, "-")).errors,
                    "--encoding UTF-16LE or UTF-16BE");
    run_cli(0, schema, ARGUMENTS("pawl", "create", path, "-", "--encoding", "UTF-16BE"));
    PAWL_WITH_INPUT(0, TABLE, "import", path, "Gear", "-");

    const cli_streams dump = encoded(PAWL(0, "dump", path).output, "cp1252");
    erase_db(test);
    assert_contains(run_cli(1, dump, ARGUMENTS("pawl", "load", path, "-")).errors, "--encoding");
    run_cli(0, dump, ARGUMENTS("pawl", "load", path, "-", "--encoding=cp1252"));
    assert_string_equal(items(test), STORED);
}

static void sql_in_another_encoding_is_refused(fixture *test) {
    import(0, test, (cli_streams){.input = TABLE}, NULL);
    const cli_streams script = encoded(
        "-- d\u00E9but\nSELECT count(*) FROM Item\nWHERE name LIKE 'Fl\u00E9%';\n", "cp1252");
    const cli_result result = run_cli(1, script, ARGUMENTS("pawl", "sql", test->path.text));
    assert_contains(result.errors, "line 3 is not UTF-8");
    assert_string_equal(result.output, "");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(without_a_mark_the_option_is_needed),
        TEST_UNOPENED(a_mark_and_the_option_must_agree),
        TEST_UNOPENED(a_refusal_names_the_option_wherever_the_bad_bytes_are),
        TEST_UNOPENED(a_file_cut_inside_a_character_is_refused),
        TEST_UNOPENED(the_last_letter_of_a_file_is_kept),
        TEST_UNOPENED(looking_ahead_keeps_the_converters_state),
        TEST_UNOPENED(create_and_load_take_the_option),
        TEST_UNOPENED(sql_in_another_encoding_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
