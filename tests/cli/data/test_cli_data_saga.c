/* schema, create, dump, load and info on unbounded values, structs, enums, attached components,
 * tags, singletons and transitions. */
#include "support/cli.h"
#include "support/saga.h"
#include "support/wreck.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t hash_at(const file_path *path) {
    pawl_db *db = NULL;
    uint64_t hash = 0;
    assert_ok(pawl_db_open(path->text, &(pawl_options){.read_only = true}, &db));
    assert_ok(pawl_db_hash(db, &hash));
    assert_ok(pawl_db_close(db));
    return hash;
}

/* Replaces the closed world by what its dump loads as, and returns the dump. */
static const char *dump_and_load(fixture *test) {
    const uint64_t hash = hash_at(&test->path);
    const char *dump = PAWL(0, "dump", test->path.text).output;
    erase_db(test);
    PAWL_WITH_INPUT(0, dump, "load", test->path.text, "-");
    assert_int_equal(hash_at(&test->path), hash);
    assert_true(strcmp(PAWL(0, "dump", test->path.text).output, dump) == 0);
    return dump;
}

static void a_printed_schema_makes_the_same_schema(fixture *test) {
    open_saga(test);
    const char *form = PAWL(0, "schema", test->path.text).output;
    static const char *const parts[] = {
        "{\"name\":\"name\",\"type\":\"text\",\"index\":\"unique\",\"caseless\":true}",
        "\"values\":{\"COMMON\":0,\"RARE\":1,\"EPIC\":10,\"ANCIENT\":11}",
        "{\"name\":\"home.y\",\"type\":\"f32\"}",
        "{\"name\":\"camps\",\"type\":\"struct\",\"count\":2,\"fields\":[",
        "{\"name\":\"friends\",\"type\":\"link\",\"list\":true}",
        "{\"name\":\"crest\",\"type\":\"bytes\"}",
        "\"attachable\":true,\"attaches_to\":[\"Rider\"]",
        "{\"name\":\"Stunned\",\"mode\":\"versioned\",\"attachable\":true,\"fields\":[]}",
        "{\"name\":\"Rules\",\"mode\":\"versioned\",\"singleton\":true,",
        "{\"fields\":[\"bench\",\"chair\"],\"unique\":true}"};
    for (size_t i = 0; i < PAWL_COUNT(parts); i++) {
        assert_contains(form, parts[i]);
    }
    erase_db(test);
    PAWL_WITH_INPUT(0, form, "create", test->path.text, "-");
    assert_string_equal(PAWL(0, "schema", test->path.text).output, form);
    open_saga(test);
    assert_false(recovery_of(test).created || recovery_of(test).migrated);
}

PAWL_DEFINE(Price, (int64_t, gold), (uint8_t, tax));
PAWL_DEFINE(Shop, (uint8_t, level), (Price, rent), (uint8_t, doors), (Rarity, stock),
            PAWL_ARRAY(Price, offers, 2), (bool, is_open), (pawl_string, sign));

static void nested_structs_are_laid_out_as_a_compiler_would(fixture *test) {
#define PRICE                                                                                 \
    "\"type\":\"struct\",\"fields\":[{\"name\":\"gold\",\"type\":\"i64\"},{\"name\":\"tax\"," \
    "\"type\":\"u8\"}]"
    static const char form[] =
        "{\"archetypes\":[],\"components\":[{\"name\":\"Shop\",\"singleton\":true,\"fields\":["
        "{\"name\":\"level\",\"type\":\"u8\"},{\"name\":\"rent\"," PRICE "},"
        "{\"name\":\"doors\",\"type\":\"u8\"},{\"name\":\"stock\",\"type\":\"i32\","
        "\"values\":{\"EPIC\":10,\"RARE\":1,\"COMMON\":0,\"ANCIENT\":11}},"
        "{\"name\":\"offers\",\"count\":2," PRICE "},{\"name\":\"is_open\",\"type\":\"bool\"},"
        "{\"name\":\"sign\",\"type\":\"text\"}],"
        "\"default\":{\"rent\":{\"gold\":50,\"tax\":2},\"stock\":\"EPIC\"}}]}";
    static const pawl_component components[] = {PAWL_DEFINED(Shop, .singleton = true)};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Shop", "Shop")};
    PAWL_WITH_INPUT(0, form, "create", test->path.text, "-");
    dump_and_load(test);
    test->options = (pawl_options){components, 1, archetypes, 1};
    open_db(test);
    assert_false(recovery_of(test).migrated);
    Shop shop;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_READ(txn, PAWL_SINGLETON, Shop, &shop));
    roll_back(txn);
    assert_true(shop.rent.gold == 50 && shop.rent.tax == 2 && shop.stock == EPIC &&
                shop.doors == 0);
}

#define WITH_KEYS(keys)                      \
    "{\"components\":[{\"name\":\"C\"," keys \
    "}],\"archetypes\":[{\"name\":\"A\",\"components\":[\"C\"]}]}"
#define WITH_FIELD(keys) WITH_KEYS("\"fields\":[{\"name\":\"x\"," keys "}]")
#define X_AND_Y "\"fields\":[{\"name\":\"x\",\"type\":\"u8\"},{\"name\":\"y\",\"type\":\"text\"}]"

static void a_mistake_in_a_schema_is_named(fixture *test) {
    static const char *const cases[][2] = {
        {WITH_FIELD("\"type\":\"text\",\"list\":true"),
         "text and bytes take no \"count\" or \"list\""},
        {WITH_FIELD("\"type\":\"u8\",\"list\":true,\"count\":2"), "and so no \"count\""},
        {WITH_FIELD("\"type\":\"u8\",\"list\":true,\"index\":\"range\""), "cannot have an index"},
        {WITH_FIELD("\"type\":\"u8\",\"caseless\":true"), "only text can be caseless"},
        {WITH_FIELD("\"type\":\"struct\""), "a struct needs \"fields\""},
        {WITH_FIELD("\"type\":\"struct\",\"fields\":[]"), "\"fields\" needs 1 to"},
        {WITH_FIELD("\"type\":\"struct\",\"list\":true," X_AND_Y), "lies in an array or a list"},
        {WITH_FIELD("\"type\":\"struct\",\"size\":8," X_AND_Y), "the fields take 24 bytes"},
        {WITH_FIELD("\"type\":\"struct\",\"count\":65536," X_AND_Y), "has over 65536 bytes"},
        {WITH_FIELD("\"type\":\"f32\",\"values\":[\"A\"]"), "only an integer has named"},
        {WITH_FIELD("\"type\":\"u8\",\"values\":{\"A\":256}"), "\"256\" is out of range"},
        {WITH_FIELD("\"type\":\"u8\",\"values\":[\"A\",\"A\"]"), "has the value \"A\" twice"},
        {WITH_FIELD("\"type\":\"u8\",\"values\":[\"A B\"]"), "\"A B\" is no name"},
        {WITH_KEYS("\"mode\":\"transient\"," X_AND_Y),
         "without a \"size\", needs a component whose"},
        {WITH_KEYS("\"attaches_to\":[\"A\"]"), "needs \"attachable\":true"},
        {WITH_KEYS("\"attachable\":true"), "attachable"},
        {WITH_KEYS(X_AND_Y ",\"default\":{}"), "only a component with \"singleton\":true"},
        {WITH_KEYS(X_AND_Y ",\"singleton\":true,\"default\":{\"y\":\"a\"}"),
         "y is unbounded, and so starts empty"},
        {WITH_KEYS(X_AND_Y ",\"singleton\":true,\"default\":{\"z\":1}"), "its members are x, y"},
        {WITH_KEYS(X_AND_Y ",\"indexes\":[{\"fields\":[\"x\"]}]"), "\"fields\" needs 2 to 8"},
        {WITH_KEYS(X_AND_Y ",\"indexes\":[{\"fields\":[\"x\",\"z\"]}]"), "\"z\" is no field of it"},
    };
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][1]);
        assert_contains(PAWL_WITH_INPUT(1, cases[i][0], "create", test->path.text, "-").errors,
                        cases[i][1]);
        assert_false(path_exists(&test->path));
    }
}

static void assert_loaded_saga(fixture *test) {
    const char *dump = dump_and_load(test);
    assert_contains(dump, "\"name\":\"Straße\",\"rarity\":\"EPIC\",\"home.x\":8.0,\"home.y\":9.0,"
                          "\"camps\":[{\"x\":1.0,\"y\":2.0},{\"x\":3.0,\"y\":4.0}],\"bag\":[{"
                          "\"rarity\":\"EPIC\",\"at.x\":1.5,");
    assert_contains(dump, "\"tastes\":[\"RARE\",7,\"COMMON\"],\"marks\":[0.5,-0.17],\"crest\":"
                          "\"00ff10\",\"story\":\"\"},\"Noble\":{}");
    assert_contains(dump,
                    "\"Glow\":{},\"Seat\":{\"bench\":1,\"chair\":3}},\"disabled\":[\"Seat\"]}");
    assert_contains(
        dump, "{\"queue\":\"Noble\",\"type\":\"pawl_transition\",\"event_size\":16,\"events\":0,");
    assert_contains(dump, "{\"event\":\"0100000000000000\"}");
    open_saga(test);
    assert_false(recovery_of(test).migrated);
    assert_saga(test);
    assert_saga_transitions(test);
}

static void a_closed_world_loads_with_all_that_waits_in_it(fixture *test) {
    live_saga(test, NULL);
    close_db(test);
    assert_loaded_saga(test);
}

static pawl_status keep_files(pawl_context *context) {
    fixture *test = context->user;
    *(world_image *)test->shared = take_image(test);
    return PAWL_OK;
}

static void a_cut_tick_loads_with_its_commands_applied(fixture *test) {
    world_image *crashed = share_memory(test, sizeof *crashed);
    live_saga(test, keep_files);
    close_db(test);
    install_image(test, crashed);
    free_image(crashed);
    assert_contains(PAWL(0, "info", test->path.text).output, "cut tick");
    assert_loaded_saga(test);
}

static void long_values_come_in_pieces(fixture *test) {
    /* No piece can end after a whole number of these characters, or of these structs. */
    enum { CHARACTERS = 700000, TROPHIES = 27000 };
    char *story = calloc(CHARACTERS + 1, 3);
    Trophy *bag = calloc(TROPHIES, sizeof *bag);
    assert_true(story != NULL && bag != NULL);
    for (size_t i = 0; i < CHARACTERS; i++) {
        stpcpy(story + 3 * i, "€");
    }
    for (size_t i = 0; i < TROPHIES; i++) {
        bag[i].serial = i;
    }
    open_saga(test);
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Rider", NULL, PAWL_INITIAL_TEXT("Knight.story", story),
                         PAWL_INITIAL_LIST("Knight.bag", bag, TROPHIES),
                         PAWL_INITIAL_TEXT("Burning.cause", "lava")));
    commit(txn);
    free(story);
    free(bag);
    close_db(test);
    const char *dump = dump_and_load(test);
    assert_contains(dump, "\"Burning\":{\"until\":0,\"cause\":\"lava\"}},\"disabled\":[\"Noble\","
                          "\"Rank\"],\"more\":5}\n{\"append\":\"Knight.bag\",\"value\":[{");
}

/* Returns the text with its first `part` replaced, for the caller to free. */
static char *edited(const char *text, const char *part, const char *replacement) {
    assert_contains(text, part);
    const char *found = strstr(text, part);
    char *result = NULL;
    assert_true(found != NULL && asprintf(&result, "%.*s%s%s", (int)(found - text), text,
                                          replacement, found + strlen(part)) > 0);
    return result;
}

static void a_mistake_in_a_dump_is_named_and_leaves_nothing(fixture *test) {
    static const char *const cases[][3] = {
        {"\"rarity\":\"EPIC\"", "\"rarity\":\"EPOCH\"",
         "line 3, column 81: rarity: \"EPOCH\" is none of the names"},
        {"\"at.x\":1.5,", "", "bag needs the member \"at.x\""},
        {"\"at.x\":1.5,", "\"at.z\":1.5,", "bag has no member \"at.z\""},
        {"\"crest\":\"00ff10\"", "\"crest\":\"00ff1\"", "two hex digits for each"},
        {"\"marks\":[0.5,", "\"marks\":[null,", "marks: expected one value, and found null"},
        {"\"name\":\"Bo\"", "\"name\":\"STRASSE\"", "strasse"},
        {"\"Glow\":{},", "\"Burning\":{\"until\":1,\"cause\":\"\"},",
         "Horse has no key \"Burning\""},
        {"\"Noble\":{}", "\"Noble\":true", "Noble stores no value"},
        {"[\"Seat\"]", "[\"Stunned\"]", "\"Stunned\" is no component of this Horse"},
        {"\"welcome\"}}", "\"welcome\"}},\"disabled\":[\"Rules\"]", "is a singleton"},
        {"\"welcome\"}}", "\"welcome\"}},\"more\":1", "a line with \"append\" is missing"},
        {"\"welcome\"}}}", "\"welcome\"}},\"more\":1}{\"append\":\"Rules.most\",\"value\":1}",
         "\"Rules.most\" is no unbounded field"},
        {"{\"queue\":\"Burning\"", "{\"queue\":\"Seat\"", "Seat"},
    };
    live_saga(test, NULL);
    const char *dump = (close_db(test), PAWL(0, "dump", test->path.text).output);
    erase_db(test);
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][1]);
        char *broken = edited(dump, cases[i][0], cases[i][1]);
        const char *errors = PAWL_WITH_INPUT(1, broken, "load", test->path.text, "-").errors;
        free(broken);
        assert_contains(errors, cases[i][2]);
        assert_false(path_exists(&test->path));
    }
}

static void the_other_commands_take_in_every_kind(fixture *test) {
    live_saga(test, NULL);
    close_db(test);
    const char *info = PAWL(0, "info", test->path.text, "--json").output;
    assert_contains(info, "{\"entities\":5,");
    assert_contains(info, "\"waiting_transition_bytes\":96,");
    assert_contains(info, "\"waiting_events\":1,");
    assert_contains(info, "{\"name\":\"Burning\",\"entities\":2,\"entity_bytes\":24}");
    assert_contains(info, "{\"name\":\"Seat\",\"entities\":2,\"entity_bytes\":8}");
    assert_contains(PAWL(0, "info", test->path.text).output, "any archetype");
    assert_contains(PAWL(0, "check", test->path.text).output, "Checked 5 entities");
    static const char *const copiers[] = {"backup", "salvage"};
    for (size_t i = 0; i < PAWL_COUNT(copiers); i++) {
        const file_path copy = path_within(&test->folder, copiers[i]);
        PAWL(0, copiers[i], test->path.text, copy.text);
        assert_int_equal(hash_at(&copy), hash_at(&test->path));
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_printed_schema_makes_the_same_schema),
        TEST_UNOPENED(nested_structs_are_laid_out_as_a_compiler_would),
        TEST_UNOPENED(a_mistake_in_a_schema_is_named),
        TEST_UNOPENED(a_closed_world_loads_with_all_that_waits_in_it),
        TEST_UNOPENED(a_cut_tick_loads_with_its_commands_applied),
        TEST_UNOPENED(long_values_come_in_pieces),
        TEST_UNOPENED(a_mistake_in_a_dump_is_named_and_leaves_nothing),
        TEST_UNOPENED(the_other_commands_take_in_every_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
