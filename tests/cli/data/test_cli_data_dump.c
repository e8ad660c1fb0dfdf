/* pawl dump and pawl load. */
#include "support/cli.h"
#include "support/sketch.h"
#include "support/specimen.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static file_path copy_path(const fixture *test) {
    return path_within(&test->folder, "copy");
}

static uint64_t hash_at(const file_path *path) {
    pawl_db *db = NULL;
    uint64_t hash = 0;
    assert_ok(pawl_db_open(path->text, &(pawl_options){0}, &db));
    assert_ok(pawl_db_hash(db, &hash));
    assert_ok(pawl_db_close(db));
    return hash;
}

/* Returns the dump. */
static const char *assert_round_trip(const fixture *test, uint64_t hash) {
    const file_path copy = copy_path(test);
    const char *dump = PAWL(0, "dump", test->path.text).output;
    PAWL_WITH_INPUT(0, dump, "load", copy.text, "-");
    assert_string_equal(PAWL(0, "dump", copy.text).output, dump);
    assert_int_equal(hash_at(&copy), hash);
    return dump;
}

static void open_specimen(fixture *test) {
    test->options = specimen_schema();
    open_db(test);
}

static void set_bits(void *value, uint64_t bits, size_t size) {
    memcpy(value, &bits, size);
}

static void edge_values_keep_the_hash(fixture *test) {
    open_specimen(test);
    Wide wides[] = {{INT8_MIN,
                     INT16_MIN,
                     0,
                     0,
                     0,
                     INT64_MIN,
                     (1ULL << 53) + 1,
                     FLT_TRUE_MIN,
                     true,
                     {0, 0xAB, 0xFF},
                     {-0.0, DBL_TRUE_MIN},
                     {-1, 0, 1}},
                    {INT8_MAX, INT16_MAX, UINT8_MAX, UINT16_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX,
                     FLT_MAX, .reals = {INFINITY, -INFINITY}},
                    {.f32 = 7.038531e-26F, .reals = {NAN, DBL_MAX}},
                    {.i8 = 0}};
    set_bits(&wides[3].f32, 0x7F800001, sizeof(float));
    set_bits(&wides[3].reals[0], 0xFFF8000000000ABC, sizeof(double));
    const Stats stats = {"\"\\\n\x1B\u202E\U0001F451", -3, 0.1};
    const Loose loose[2] = {{"a"}, {"b"}};
    pawl_entity things[PAWL_COUNT(wides)];
    pawl_entity hero;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Hero", &hero, PAWL_INITIAL(Stats, &stats)));
    assert_ok(pawl_txn_spawn(txn, "Thing", &(pawl_initial)PAWL_INITIAL(Wide, wides), 1,
                             PAWL_COUNT(wides), things));
    assert_ok(pawl_txn_disable(txn, things[1], "Wide"));
    assert_ok(pawl_txn_spawn(txn, "Thing", &(pawl_initial)PAWL_INITIAL(Loose, loose), 1, 2, NULL));
    assert_ok(pawl_txn_spawn(txn, "Thing", NULL, 0, 1, NULL));
    const Bond bond = {hero, {UINT64_MAX}};
    assert_ok(PAWL_SPAWN(txn, "Thing", NULL, PAWL_INITIAL(Bond, &bond),
                         PAWL_INITIAL(Scratch, &(Scratch){9})));
    commit(txn);
    fence_durably(test);
    const uint64_t hash = hash_of(test);
    close_db(test);

    const char *dump = assert_round_trip(test, hash);
    static const char *const spellings[] = {"\"u64\":\"18446744073709551615\"",
                                            "[-0.0,5e-324]",
                                            "[\"inf\",\"-inf\"]",
                                            "\"nan:7f800001\"",
                                            "\"blob\":\"00abff\"",
                                            "{\"end\":true,\"entities\":9}\n"};
    for (size_t i = 0; i < PAWL_COUNT(spellings); i++) {
        assert_contains(dump, spellings[i]);
    }
}

static void what_only_a_write_in_place_leaves_is_kept(fixture *test) {
    static const char spoiled[][sizeof(Loose) + 1] = {"full\x07", "\xFF\0x\0\x01"};
    const pawl_options options = specimen_schema();
    pawl_builder *builder = NULL;
    assert_ok(pawl_builder_begin(test->path.text, &options, &builder));
    assert_ok(pawl_builder_set_counter(builder, "last_id:Thing", 8193));
    for (size_t i = 0; i < PAWL_COUNT(spoiled); i++) {
        assert_ok(pawl_builder_add(builder, (pawl_entity){4097 + 4096 * i}, "Thing",
                                   &(pawl_initial){"Loose", spoiled[i], sizeof(Loose)}, 1, NULL));
    }
    assert_ok(pawl_builder_finish(builder));
    const char *dump = assert_round_trip(test, hash_at(&test->path));
    assert_contains(dump, "{\"note\":{\"hex\":\"66756c6c\"},\"lit\":7}");
    assert_contains(dump, "{\"note\":{\"hex\":\"ff\"},\"lit\":true}");
}

static void random_bits_keep_the_hash_beside_a_running_game(fixture *test) {
    open_specimen(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < WORKLOAD(1500, 5); i++) {
        Wide wide;
        for (size_t byte = 0; byte < sizeof wide; byte++) {
            ((uint8_t *)&wide)[byte] = (uint8_t)dice_below(&test->random, 256);
        }
        wide.flag = i % 2 == 0;
        assert_ok(PAWL_SPAWN(txn, "Thing", NULL, PAWL_INITIAL(Wide, &wide)));
    }
    commit(txn);
    fence_durably(test);
    assert_round_trip(test, hash_of(test));
}

/* The moths are far from the players, so their next steps span ticks from before the dump.
 * They come first, because a load closes holes and the ids of parallel spawns follow the rows. */
static void a_loaded_arena_goes_on_as_the_original(fixture *test) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    write_text_file(&spawns, SPAWNS_HEADER "tor,900,900,0,0,0,0,Moth,3,9,20,40,5000,500\n"
                                           "fen,20,20,0,0,0,0,Newt,3,9,200,40,5000,500\n");
    const program first =
        run_program(0, ARENA(test, "--spawns", spawns.text, "--no-trades", "--ticks", "60"));
    assert_round_trip(test, first.done.hash);
    const program original = run_program(0, ARENA(test, "--no-trades", "--ticks", "200"));
    test->path = copy_path(test);
    const program loaded = run_program(0, ARENA(test, "--no-trades", "--ticks", "200"));
    assert_int_equal(loaded.open.tick, 60);
    assert_int_not_equal(original.done.hash, first.done.hash);
    assert_int_equal(loaded.done.hash, original.done.hash);
}

#define SPATIAL_ARCHETYPES                                                                         \
    "{\"name\":\"Buoy\",\"components\":[\"Spot\"],\"position\":[\"Spot.at\"]},"                    \
    "{\"name\":\"Sea\",\"components\":[\"pawl_realm\"]},"                                          \
    "{\"name\":\"Ship\",\"components\":[\"Berth\",\"Spot\"],\"position\":[\"Spot.x\",\"Spot.y\"]," \
    "\"realm\":\"Berth.sea\",\"observes\":true}"
#define SPATIAL_SCHEMA(archetypes)                                                               \
    "{\"components\":[{\"name\":\"Berth\",\"fields\":[{\"name\":\"sea\",\"type\":\"link\"}]},"   \
    "{\"name\":\"Spot\",\"fields\":[{\"name\":\"x\",\"type\":\"f32\"},{\"name\":\"y\",\"type\":" \
    "\"f32\"},"                                                                                  \
    "{\"name\":\"at\",\"type\":\"i32\",\"count\":2}]}],\"archetypes\":[" archetypes "]}"

static void a_spatial_world_keeps_its_hash_and_its_grid(fixture *test) {
    PAWL_WITH_INPUT(0, SPATIAL_SCHEMA(SPATIAL_ARCHETYPES), "create", test->path.text, "-");
    test->options = (pawl_options){0};
    open_db(test);
    pawl_entity sea;
    pawl_txn *txn = begin(test);
    const pawl_realm bounds = {.high = {99, 49}, .cell_size = 8, .divisor = 3};
    assert_ok(PAWL_SPAWN(txn, "Sea", &sea, PAWL_INITIAL(pawl_realm, &bounds)));
    for (uint32_t x = 0; x < 100; x++) {
        const float spot[4] = {(float)x, 20};
        assert_ok(PAWL_SPAWN(txn, "Ship", NULL, {"Berth", &sea, sizeof sea},
                             {"Spot", spot, sizeof spot}));
    }
    commit(txn);
    fence_durably(test);
    assert_contains(assert_round_trip(test, hash_of(test)), SPATIAL_ARCHETYPES);
    close_db(test);

    test->path = copy_path(test);
    assert_contains(PAWL(0, "schema", test->path.text).output, "\"Berth.sea\",\"observes\":true}");
    const char *query = "SELECT cell_size, divisor, count(*) FROM pawl_realm JOIN Ship ON "
                        "Berth_sea = pawl_realm.id";
    assert_contains(PAWL(0, "sql", test->path.text, "--format", "csv", query).output,
                    "\n8.0,3,100");
    open_db(test);
    txn = begin(test);
    uint64_t found = 0;
    const pawl_query near = {.area = PAWL_IN_RADIUS, .realm = sea, .center = {50, 20}, .radius = 9};
    assert_ok(pawl_query_count(txn, &near, &found));
    assert_int_equal(found, 19);
    roll_back(txn);
}

#define BUOY(members) SPATIAL_SCHEMA("{\"name\":\"Buoy\",\"components\":[\"Spot\"]," members "}")

static void wrong_places_are_refused(fixture *test) {
    const char *const mistakes[][2] = {
        {BUOY("\"position\":\"Spot\""), "is not a \"Component.field\""},
        {BUOY("\"position\":\"Spot.x\""), "two or three numbers"},
        {BUOY("\"position\":[]"), "needs 1 to 3"},
        {BUOY("\"position\":\"Spot.at\",\"realm\":\"Berth.sea\""), "no component \"Berth\""},
        {BUOY("\"observes\":true"), "needs a `realm`"}};
    for (size_t i = 0; i < PAWL_COUNT(mistakes); i++) {
        assert_contains(PAWL_WITH_INPUT(1, mistakes[i][0], "create", test->path.text, "-").errors,
                        mistakes[i][1]);
        assert_false(path_exists(&test->path));
    }
}

static const char *dump_two_heroes(fixture *test) {
    open_specimen(test);
    const Stats stats[] = {{"Ada", 3, 1.5}, {"Bo", 4, 2}};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", &(pawl_initial)PAWL_INITIAL(Stats, stats), 1, 2, NULL));
    commit(txn);
    close_db(test);
    return PAWL(0, "dump", test->path.text).output;
}

/* The caller frees the result. */
static char *replace(const char *text, const char *from, const char *to) {
    const char *at = strstr(text, from);
    char *result = NULL;
    assert_non_null(at);
    assert_true(asprintf(&result, "%.*s%s%s", (int)(at - text), text, to, at + strlen(from)) > 0);
    return result;
}

static void a_dump_that_is_cut_or_wrong_leaves_nothing(fixture *test) {
    const char *dump = dump_two_heroes(test);
    const file_path copy = copy_path(test);
    for (const char *end = dump; (end = strchr(end + 1, '\n')) != NULL;) {
        const size_t length = (size_t)(end - dump) + (end[1] != '\0' ? 1 : -1);
        const cli_result cut = run_cli(1, (cli_streams){.input = dump, .input_length = length},
                                       ARGUMENTS("pawl", "load", copy.text, "-"));
        assert_contains(cut.errors, "cut short");
        assert_false(path_exists(&copy));
    }
    static const char *const cases[][3] = {
        {"\"pawl_dump\":2", "\"pawl_dump\":3", "needs a later pawl"},
        {"pawl_dump", "name", "not the first line of a `pawl dump`"},
        {"\"tsn\"", "\"tns\"", "line 1, column"},
        {"\"entities\":2", "\"entities\":3", "line 4, column 24: the dump should have 3"},
        {"\"entities\":2}", "\"entities\":2}\n{}", "line 5, column 1: more follows"},
        {"\"level\":4", "\"level\":4e10", "line 3, column 74: level: \"4e10\" is out of range"},
        {"\"level\":4,", "", "line 3, column 53: Stats needs the key \"level\""},
        {"\"archetype\":\"Hero\"", "\"archetype\":\"Her\"", "line 2, column 12: the schema has no"},
        {"1.5}}", "1.5}},\"disabled\":[\"Wide\"]", "\"Wide\" is no component of Hero"},
        {"\"id\":8192", "\"id\":4096000", "line 3, column 1: "},
        {"\"id\":8192", "\"id\":4096", "4096"},
        {"\"Bo\"", "\"Ada\"", "Stats.name"},
        {"\"Bo\"", "{\"hex\":\"ff\"}", "UTF-8"},
    };
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i][1]);
        char *wrong = replace(dump, cases[i][0], cases[i][1]);
        assert_contains(PAWL_WITH_INPUT(1, wrong, "load", copy.text, "-").errors, cases[i][2]);
        assert_false(path_exists(&copy));
        free(wrong);
    }
    PAWL_WITH_INPUT(1, dump, "load", test->path.text, "-");
    assert_string_equal(PAWL(0, "dump", test->path.text).output, dump);
}

static void ids_above_the_range_of_doubles_are_kept(fixture *test) {
    const char *dump = dump_two_heroes(test);
    char *counted = replace(dump, "\"last_id:Hero\":8192", "\"last_id:Hero\":9223372036854767616");
    char *large = replace(counted, "\"id\":8192", "\"id\":9223372036854767616");
    erase_db(test);
    PAWL_WITH_INPUT(0, large, "load", test->path.text, "-");
    free(counted);
    free(large);
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_true(sees(txn, (pawl_entity){9223372036854767616U}));
    roll_back(txn);
    assert_contains(assert_round_trip(test, hash_of(test)), "\"id\":\"9223372036854767616\"");
}

static void a_full_disk_fails_the_dump(fixture *test) {
    const cli_result result = run_cli(1, (cli_streams){.output_path = "/dev/full"},
                                      ARGUMENTS("pawl", "dump", test->path.text));
    assert_contains(result.errors, "No space left");
}

static void a_migrated_world_keeps_its_version_and_its_numbers(fixture *test) {
    open_as(test, "Pal versioned of:link; Hero = Pal; Snowman = Pal; Witch = Pal; Yeti = Pal");
    const pawl_entity witch = spawn_bare(test, "Witch");
    const pawl_entity snowman = spawn_bare(test, "Snowman");
    set_number(test, witch, "Pal.of", snowman.id);
    spawn_bare(test, "Yeti");
    CHANGES(test, {.archetype = "Hero", .discard = true}, {.archetype = "Snowman", .discard = true},
            {.archetype = "Yeti", .discard = true});
    test->options.schema_version = UINT32_MAX;
    migrate_to(test, "Pal versioned of:link; Witch = Pal; Zombie = Pal");
    assert_round_trip(test, hash_of(test));
    close_db(test);
    const file_path made = path_within(&test->folder, "made");
    test->path = copy_path(test);
    PAWL_WITH_INPUT(0, PAWL(0, "schema", test->path.text).output, "create", made.text, "-");
    assert_non_null(strstr(PAWL(0, "info", made.text).output, "version 4294967295"));
    assert_non_null(
        strstr(PAWL(0, "info", "--json", made.text).output, "\"schema_version\":4294967295"));
    open_db(test);
    assert_false(recovery_of(test).migrated);
    migrate_to(test, "Pal versioned of:link; Witch = Pal; Zombie = Pal; Heir = Pal");
    assert_int_equal(spawn_bare(test, "Heir").id, snowman.id + (1 << 12));
}

static pawl_status rest(pawl_context *context) {
    (void)context;
    return PAWL_OK;
}

static void the_mark_of_a_stride_survives(fixture *test) {
    open_specimen(test);
    add_system(test, (pawl_system){.name = "rest", .run = rest, .divisor = 2});
    step(test, 4, 1000);
    reopen_db(test);
    assert_contains(assert_round_trip(test, hash_of(test)), "stride:");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(edge_values_keep_the_hash),
        TEST_UNOPENED(what_only_a_write_in_place_leaves_is_kept),
        TEST_UNOPENED(random_bits_keep_the_hash_beside_a_running_game),
        TEST_UNOPENED(a_loaded_arena_goes_on_as_the_original),
        TEST_UNOPENED(a_spatial_world_keeps_its_hash_and_its_grid),
        TEST_UNOPENED(wrong_places_are_refused),
        TEST_UNOPENED(a_dump_that_is_cut_or_wrong_leaves_nothing),
        TEST_UNOPENED(ids_above_the_range_of_doubles_are_kept),
        TEST_UNOPENED(a_migrated_world_keeps_its_version_and_its_numbers),
        TEST(a_full_disk_fails_the_dump),
        TEST_UNOPENED(the_mark_of_a_stride_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
