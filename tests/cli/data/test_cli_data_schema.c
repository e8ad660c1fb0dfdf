/* pawl create and pawl schema. */
#include "support/cli.h"
#include "support/specimen.h"

#include <string.h>

static void a_game_opens_the_world_that_create_made(fixture *test) {
    PAWL_WITH_INPUT(0, specimen_json, "create", test->path.text, "-");
    assert_string_equal(PAWL(0, "schema", test->path.text).output, specimen_json);
    test->options = specimen_schema();
    open_db(test);
    assert_false(recovery_of(test).created);
}

static void schema_prints_what_a_running_game_declared(fixture *test) {
    test->options = specimen_schema();
    open_db(test);
    assert_string_equal(PAWL(0, "schema", test->path.text).output, specimen_json);
}

static void unnatural_layouts_are_kept(fixture *test) {
    /* A packed struct, and bytes that hide an aligned member. */
    static const pawl_field packed[] = {{"kind", PAWL_U8, 0, 1, 0}, {"sum", PAWL_I64, 1, 8, 0}};
    static const pawl_field hidden[] = {{"kind", PAWL_U8, 0, 1, 0},
                                        {"inner", PAWL_BYTES, 8, 8, 0},
                                        {"owner", PAWL_LINK, 16, 8, PAWL_UNIQUE | PAWL_CASCADE}};
    static const pawl_component components[] = {{"Packed", packed, 2, 9, PAWL_VERSIONED},
                                                {"Hidden", hidden, 3, 24, PAWL_VERSIONED}};
    static const pawl_archetype archetypes[] = {{"Odd", "Packed, Hidden"}};
    test->options = (pawl_options){components, 2, archetypes, 1};
    open_db(test);
    const char *form = PAWL(0, "schema", test->path.text).output;
    assert_contains(form, "\"size\":9,");
    assert_contains(form, "\"type\":\"i64\",\"offset\":1}");
    erase_db(test);
    PAWL_WITH_INPUT(0, form, "create", test->path.text, "-");
    open_db(test);
    assert_false(recovery_of(test).created);
}

#define WITH_COMPONENT(component)     \
    "{\"components\":[\r\n" component \
    "],\n\"archetypes\":[{\"name\":\"A\",\"components\":[\"C\"]}]}"
/* The field starts line 3. */
#define WITH_FIELD(field) WITH_COMPONENT("{\"name\":\"C\",\"fields\":[\n{" field "}]}")
#define X "\"name\":\"x\","

static void a_mistake_is_named_by_its_place(fixture *test) {
    static const char *const cases[][2] = {
        {"", "line 1, column 1: the file holds no schema"},
        {"{\"components\":[]}", "line 1, column 1: a schema needs the key \"archetypes\""},
        {"{\"components\":[],\"archetypes\":[]}", "column 15: \"components\" needs 1 to 2048"},
        {"\uFEFF" WITH_FIELD(X "\"tpye\":\"u8\""),
         "line 3, column 13: a field has no key \"tpye\""},
        {WITH_FIELD(X "\"type\":\"int\""),
         "line 3, column 20: \"type\" cannot be \"int\"; use one"},
        {WITH_FIELD(X "\"type\":\"u8\","), "line 3, column 25: this is not valid JSON"},
        {WITH_FIELD(X X "\"type\":\"u8\""), "duplicate object key"},
        {WITH_FIELD(X "\"type\":\"text\",\"count\":2"),
         "line 3, column 1: field \"x\": text and bytes take no"},
        {WITH_FIELD(X "\"type\":\"u8\",\"size\":4"), "an array has a \"count\""},
        {WITH_FIELD(X "\"type\":\"text\",\"size\":0"),
         "column 34: \"size\": \"0\" is out of range"},
        {WITH_FIELD(X "\"type\":\"u8\",\"cascade\":true"), "only a link can cascade"},
        {WITH_FIELD(X "\"type\":\"u8\",\"count\":2,\"index\":\"range\""), "cannot have an index"},
        {WITH_FIELD(X "\"type\":\"u8\"},{" X "\"type\":\"u8\""), "column 26: an earlier one of"},
        {WITH_FIELD(X "\"type\":\"u64\",\"count\":9000"), "component \"C\": the limits are"},
        {WITH_FIELD("\"name\":\"a b\",\"type\":\"u8\""), "line 3, column 9: \"a b\" is no name"},
        {WITH_COMPONENT("{\"name\":\"D\",\"fields\":[{" X "\"type\":\"u8\"}]}"),
         "line 3, column 41: the schema has no component \"C\""},
        {WITH_FIELD(X "\"type\":\"u8\"") "\n{}", "line 5, column 1: more follows the schema"},
    };
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][1]);
        assert_contains(PAWL_WITH_INPUT(1, cases[i][0], "create", test->path.text, "-").errors,
                        cases[i][1]);
        assert_false(path_exists(&test->path));
    }
}

static void no_world_is_replaced_or_made_by_mistake(fixture *test) {
    add_player(test, 5);
    const uint64_t hash = hash_of(test);
    close_db(test);
    PAWL_WITH_INPUT(1, specimen_json, "create", test->path.text, "-");
    open_db(test);
    assert_int_equal(hash_of(test), hash);

    const file_path mistyped = path_within(&test->folder, "wrold");
    PAWL(1, "schema", mistyped.text);
    assert_string_equal(PAWL(1, "dump", mistyped.text).output, "");
    PAWL_WITH_INPUT(1, "name\nAda\n", "import", mistyped.text, "Hero", "-");
    assert_contains(PAWL(1, "create", mistyped.text, mistyped.text).errors, "No such file");
    assert_false(path_exists(&mistyped));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_game_opens_the_world_that_create_made),
        TEST_UNOPENED(schema_prints_what_a_running_game_declared),
        TEST_UNOPENED(unnatural_layouts_are_kept),
        TEST_UNOPENED(a_mistake_is_named_by_its_place),
        TEST(no_world_is_replaced_or_made_by_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
