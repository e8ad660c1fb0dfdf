/* pawl import on unbounded values, structs, enums, attached components, tags and compound keys. */
#include "support/cli.h"
#include "support/saga.h"

#include <string.h>

static void create_world(fixture *test) {
    erase_db(test);
    open_saga(test);
    close_db(test);
}

static const char *rows_of(const fixture *test, const char *format, const char *query) {
    return PAWL(0, "sql", test->path.text, "--format", format, query).output;
}

static void each_kind_can_be_written_in_several_ways(fixture *test) {
    static const char *const files[] = {
        "Name,Rarity,Home X,marks,tastes,crest,camps,Noble,Stunned,Burning_until,Burning.cause\n"
        "Ada,epic,1.5,\"[0.5, "
        "2]\",\"RARE,7\",0x00FF,\"[{\"\"x\"\":1,\"\"y\"\":2},{\"\"y\"\":4,\"\"x\"\":3}]\",yes,1,9,"
        "lava\n"
        "Bo,0,0,,[],,\"[{\"\"x\"\":0,\"\"y\"\":0},{\"\"x\"\":0,\"\"y\"\":0}]\",no,,,\n",
        "{\"Knight\":{\"name\":\"Ada\",\"rarity\":\"EPIC\",\"home\":{\"x\":1.5},\"marks\":[0.5,2],"
        "\"tastes\":[\"RARE\",7],\"crest\":\"00ff\",\"camps\":[{\"x\":1,\"y\":2},{\"x\":3,\"y\":4}]"
        "},"
        "\"Noble\":true,\"Stunned\":{},\"Burning\":{\"until\":9,\"cause\":\"lava\"}}\n"
        "{\"name\":\"Bo\",\"marks\":null,\"Stunned\":false,\"Burning\":null}",
        "{\"name\":\"Ada\",\"rarity\":10,\"home\":{\"x\":1.5},\"marks\":\"0.5; "
        "2;\",\"tastes\":\"rare; 7\","
        "\"crest\":\"00ff\",\"camps\":\"[{\\\"x\\\":1,\\\"y\\\":2},{\\\"x\\\":3,\\\"y\\\":4}]\","
        "\"noble\":1,"
        "\"stunned\":true,\"Burning.until\":9,\"Burning_cause\":\"lava\"}\n{\"name\":\"Bo\"}"};
    for (size_t i = 0; i < PAWL_COUNT(files); i++) {
        name_variant(test, "file %zu", i);
        create_world(test);
        PAWL_WITH_INPUT(0, files[i], "import", test->path.text, "Rider", "-");
        assert_string_equal(rows_of(test, "csv",
                                    "SELECT Knight_name n, Knight_rarity r, Knight_home_x x, "
                                    "Knight_marks m, Knight_tastes t, "
                                    "Knight_crest c, Knight_camps ->> '$[1].y' y, Noble, id IN "
                                    "(SELECT id FROM Stunned) s, until, cause "
                                    "FROM Rider LEFT JOIN Burning USING (id) ORDER BY id"),
                            "n,r,x,m,t,c,y,Noble,s,until,cause\n"
                            "Ada,EPIC,1.5,\"[0.5,2.0]\",\"[\"\"RARE\"\",7]\",00ff,4.0,1,1,9,lava\n"
                            "Bo,COMMON,0.0,[],[],\"\",0.0,0,0,,\n");
    }
}

static void what_sql_prints_is_imported_whole(fixture *test) {
    static const char *const formats[] = {"csv", "json"};
    static const char query[] = "SELECT r.*, until Burning_until, cause Burning_cause FROM Rider r "
                                "LEFT JOIN Burning USING (id) WHERE id IN (4097, 8193) ORDER BY id";
    for (size_t i = 0; i < PAWL_COUNT(formats); i++) {
        name_variant(test, "%s", formats[i]);
        erase_db(test);
        live_saga(test, NULL);
        close_db(test);
        const char *rows = rows_of(test, formats[i], query);
        assert_contains(rows, "18446744073709551615");
        create_world(test);
        PAWL_WITH_INPUT(0, rows, "import", test->path.text, "Rider", "-");
        assert_string_equal(rows_of(test, formats[i], query), rows);
    }
}

static void decimal_commas_in_a_list_are_never_guessed(fixture *test) {
    create_world(test);
    const char *path = test->path.text;
    assert_contains(
        PAWL_WITH_INPUT(1, "name\tmarks\nA\t1,5\n", "import", path, "Rider", "-").errors,
        "put a list with commas in brackets");
    assert_contains(
        PAWL_WITH_INPUT(1, "name\tmarks\nA\t[1,5; 2]\n", "import", path, "Rider", "-").errors,
        "use --decimal comma");
    assert_contains(PAWL_WITH_INPUT(1, "name\tmarks\nA\t[1,5]\n", "import", path, "Rider", "-",
                                    "--decimal", "comma")
                        .errors,
                    "[1,5;] for one");
    PAWL_WITH_INPUT(0, "name\tmarks\nA\t[1,5; 2]\nB\t[1,5;]\nC\t3\n", "import", path, "Rider", "-",
                    "--decimal", "comma");
    assert_string_equal(rows_of(test, "csv", "SELECT marks FROM Knight ORDER BY id"),
                        "marks\n\"[1.5,2.0]\"\n[1.5]\n[3.0]\n");
}

#define FIFTY "01234567890123456789012345678901234567890123456789"

static void a_refused_row_is_named_and_changes_nothing(fixture *test) {
    static const char *const cases[][3] = {
        {"Rider", "name\nAda\nADA\n",
         "line 3, column 1 (name): Knight.name is unique in any letter case, and line 2 has"},
        {"Rider", "name\nstrasse\n", "entity 4097 of the world has the value \"strasse\""},
        {"Horse", "Seat.bench,Seat.chair\n2,1\n2,2\n2,1\n",
         "Seat.bench, Seat.chair are unique together, and line 2 has the values 2, 1"},
        {"Horse", "Seat.bench,Seat.chair\n2,\n", "chair is empty"},
        {"Horse", "season,Burning.until\n1,2\n", "\"Burning.until\" names no field"},
        {"Rider", "name,until\nA,2\n", "Burning.until"},
        {"Rider", "name\nA\n" FIFTY FIFTY FIFTY FIFTY FIFTY FIFTY "\n",
         "line 3: component \"Knight\": field \"name\" is a key"},
        {"Rider", "name,rarity\nA,mythic\n",
         "\"mythic\" is none of the names ANCIENT, COMMON, EPIC, RARE"},
        {"Rider", "name,rarity\nA,épique\n", "\"épique\" is none of the names"},
        {"Rider", "name,Stunned\nA,maybe\n", "is not a bool"},
        {"Rider", "name,friends\nA,[1;x]\n", "holds \"x\", which"},
        {"Rider", "name,bag\nA,[{}]\n", "bag needs the member \"rarity\""},
        {"Rider", "name,bag\nA,[{\n", "it is not valid JSON"},
        {"Rider", "{\"name\":\"A\",\"home\":{\"z\":1}}", "\"home.z\" names no field"},
        {"Rider", "{\"name\":\"A\",\"marks\":{}}", "marks: expected an array, and found an object"},
        {"Rules", "most\n1\n", "Rules is a singleton"},
    };
    live_saga(test, NULL);
    const uint64_t hash = hash_of(test);
    close_db(test);
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][2]);
        assert_contains(
            PAWL_WITH_INPUT(1, cases[i][1], "import", test->path.text, cases[i][0], "-").errors,
            cases[i][2]);
    }
    open_db(test);
    assert_int_equal(hash_of(test), hash);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(each_kind_can_be_written_in_several_ways),
        TEST_UNOPENED(what_sql_prints_is_imported_whole),
        TEST_UNOPENED(decimal_commas_in_a_list_are_never_guessed),
        TEST_UNOPENED(a_refused_row_is_named_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
