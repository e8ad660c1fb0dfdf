/* A world declared with PAWL_DEFINE, with one of each kind of data, through a restart and a copy.
 */
#include "support/fixture.h"

#include <pawl/admin.h>
#include <pawl/tools.h>

#include <string.h>

PAWL_DEFINE_ENUM(Rarity, COMMON, RARE, (EPIC, 10));
PAWL_DEFINE(Point, (float, x), (float, y));
PAWL_DEFINE(Knight, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS),
            (Rarity, rarity, PAWL_INDEXED), (Point, home), PAWL_ARRAY(char, title, 24),
            PAWL_ARRAY(Point, camps, 2), PAWL_LIST(Point, path), (bool, is_awake));
PAWL_DEFINE(Rank, (int32_t, season), (int32_t, points));
PAWL_DEFINE(Burning, (int64_t, until, PAWL_INDEXED), (pawl_string, cause));
PAWL_DEFINE(Rules, (int32_t, most), (pawl_string, greeting));

static const pawl_component components[] = {
    PAWL_DEFINED(Knight), PAWL_DEFINED(Rank, PAWL_INDEXES({"season, points"})),
    PAWL_DEFINED(Burning, .attachable = true),
    PAWL_DEFINED(Rules, .singleton = true, .default_value = &(Rules){.most = 7}),
    PAWL_TAG("Stunned")};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Rider", "Knight, Rank")};

static const Point steps[] = {{1, 2}, {3, 4}, {5, 6}};

static void open_world(fixture *test) {
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
}

static pawl_entity add_rider(pawl_txn *txn, const char *name, Rank rank) {
    pawl_entity rider;
    assert_ok(PAWL_SPAWN(txn, "Rider", &rider,
                         PAWL_INITIAL(Knight, &(Knight){.rarity = EPIC, .home = {8, 9}}),
                         PAWL_INITIAL_TEXT("Knight.name", name), PAWL_INITIAL(Rank, &rank)));
    return rider;
}

static void assert_text(pawl_txn *txn, pawl_entity entity, const char *field,
                        const char *expected) {
    const char *text = NULL;
    assert_ok(pawl_txn_get_text(txn, entity, field, &text));
    assert_string_equal(text, expected);
}

static pawl_entity first_match(pawl_txn *txn, const pawl_query *query) {
    pawl_cursor *cursor = NULL;
    assert_ok(pawl_cursor_open(txn, query, &cursor));
    const pawl_run *run = pawl_cursor_next(cursor);
    const pawl_entity first = run != NULL ? run->entities[0] : (pawl_entity){0};
    assert_ok(pawl_cursor_close(cursor));
    return first;
}

static void assert_world(const fixture *test, const pawl_entity *riders) {
    pawl_txn *txn = begin(test);
    const Point *path = NULL;
    size_t count = 0;
    assert_ok(PAWL_GET_LIST(txn, riders[0], "Knight.path", &path, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(path, steps, sizeof steps);
    assert_text(txn, riders[0], "Knight.name", "Straße");
    assert_text(txn, riders[1], "Burning.cause", "lava");
    assert_text(txn, PAWL_SINGLETON, "Rules.greeting", "welcome");
    Rules rules;
    assert_ok(PAWL_READ(txn, PAWL_SINGLETON, Rules, &rules));
    assert_int_equal(rules.most, 7);
    assert_int_equal(first_match(txn, &(pawl_query){.reads = "Burning, Rank"}).id, riders[1].id);
    assert_int_equal(first_match(txn, &(pawl_query){.reads = "Rank", .with = "Stunned"}).id,
                     riders[2].id);
    assert_int_equal(first_match(txn, &(pawl_query){.order_by = "Rank.season, -Rank.points"}).id,
                     riders[1].id);
    assert_int_equal(first_match(txn, &(pawl_query){.order_by = "Knight.name"}).id, riders[2].id);
    roll_back(txn);
}

static void fill_world(fixture *test, pawl_entity *riders) {
    open_world(test);
    pawl_txn *txn = begin(test);
    riders[0] = add_rider(txn, "Straße", (Rank){1, 5});
    riders[1] = add_rider(txn, "Bo", (Rank){1, 9});
    riders[2] = add_rider(txn, "al", (Rank){2, 50});
    assert_ok(PAWL_SET_LIST(txn, riders[0], "Knight.path", steps, 1));
    commit(txn);
    txn = begin(test);
    assert_ok(PAWL_APPEND(txn, riders[0], "Knight.path", steps + 1, 2));
    assert_ok(PAWL_ATTACH(txn, riders[1], Burning, &(Burning){.until = 3}));
    assert_ok(pawl_txn_set_text(txn, riders[1], "Burning.cause", "lava"));
    assert_ok(PAWL_ATTACH_TAG(txn, riders[2], "Stunned"));
    assert_ok(pawl_txn_set_text(txn, PAWL_SINGLETON, "Rules.greeting", "welcome"));
    commit(txn);
}

static void the_macros_describe_every_member(fixture *test) {
    open_world(test);
    const char *const names[] = {"name",  "rarity", "home.x", "home.y",
                                 "title", "camps",  "path",   "is_awake"};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        assert_string_equal(pawl_db_field(test->db, "Knight", i)->name, names[i]);
    }
    assert_null(pawl_db_field(test->db, "Knight", PAWL_COUNT(names)));
    assert_int_equal(pawl_db_field(test->db, "Knight", 1)->shape->value_count, 3);
    assert_int_equal(pawl_db_field(test->db, "Knight", 3)->offset, offsetof(Knight, home.y));
    assert_int_equal(pawl_db_field(test->db, "Knight", 6)->shape->size, sizeof(Point));
}

static void all_of_it_survives_a_restart_and_a_backup(fixture *test) {
    pawl_entity riders[3];
    fill_world(test, riders);
    assert_world(test, riders);
    const uint64_t hash = hash_of(test);
    for (uint64_t budget = 0; budget <= 1; budget++) {
        test->options.page_budget_bytes = budget << 20;
        reopen_db(test);
        assert_world(test, riders);
        assert_int_equal(hash_of(test), hash);
    }
    close_db(test);
    const file_path copy = path_within(&test->folder, "copy");
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    assert_ok(pawl_check(copy.text, NULL, NULL));
    test->path = copy;
    open_db(test);
    assert_world(test, riders);
    assert_int_equal(hash_of(test), hash);
}

static void a_caseless_name_is_taken_in_every_spelling(fixture *test) {
    pawl_entity riders[3];
    fill_world(test, riders);
    pawl_txn *txn = begin(test);
    add_rider(txn, "STRASSE", (Rank){0});
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_macros_describe_every_member),
        TEST_UNOPENED(all_of_it_survives_a_restart_and_a_backup),
        TEST_UNOPENED(a_caseless_name_is_taken_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
