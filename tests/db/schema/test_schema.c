/* What a schema may declare, and how a declaration is compared with the stored one. */
#include "support/fixture.h"

#include <stdio.h>
#include <string.h>

typedef struct Hero {
    int64_t gold;
    pawl_entity guild;
    float position[2];
    char title[8];
    bool online;
    uint8_t avatar[3];
    int16_t level;
} Hero;

enum { GOLD, GUILD, POSITION, TITLE, ONLINE, AVATAR, LEVEL, HERO_FIELDS };

/* A valid schema for a test to spoil. The spare elements are valid too, and not counted. */
typedef struct draft {
    pawl_field fields[HERO_FIELDS];
    pawl_component components[3];
    pawl_archetype archetypes[3];
} draft;

static const pawl_field score_fields[] = {{"points", PAWL_I64, 0, sizeof(int64_t), 0}};

static void reset_draft(fixture *test, draft *schema) {
    *schema = (draft){
        .fields = {PAWL_FIELD(Hero, gold), PAWL_FIELD(Hero, guild), PAWL_FIELD(Hero, position),
                   PAWL_FIELD(Hero, title), PAWL_FIELD(Hero, online),
                   PAWL_BYTES_FIELD(Hero, avatar), PAWL_FIELD(Hero, level)},
        .components = {PAWL_COMPONENT(Hero, PAWL_VERSIONED, schema->fields),
                       {"Score", score_fields, 1, sizeof(int64_t), PAWL_SINGLE_VERSION},
                       {"Spare", score_fields, 1, sizeof(int64_t), PAWL_VERSIONED}},
        .archetypes = {{"Knight", "Hero, Score"}, {"Ghost", "Score"}, {"Squire", "Hero"}},
    };
    test->options.components = schema->components;
    test->options.component_count = 2;
    test->options.archetypes = schema->archetypes;
    test->options.archetype_count = 2;
}

/* Applies a change to `schema`, and expects open to refuse it with a message that names `word`. */
#define assert_refused(status, word, ...)                                               \
    (reset_draft(test, &schema), __VA_ARGS__, assert_status(status, try_open_db(test)), \
     assert_error_mentions(word))
#define assert_invalid(word, ...) assert_refused(PAWL_INVALID, word, __VA_ARGS__)
#define assert_over_limit(word, ...) assert_refused(PAWL_LIMIT, word, __VA_ARGS__)
#define assert_mismatch(word, ...) assert_refused(PAWL_SCHEMA_MISMATCH, word, __VA_ARGS__)

static const Hero arthur = {-5, {0}, {1.5F, -2.0F}, "K\xc3\xb6nig", true, {1, 0, 255}, 60};

static pawl_entity create_with_arthur(fixture *test, draft *schema) {
    reset_draft(test, schema);
    open_db(test);
    pawl_txn *txn = begin(test);
    pawl_entity knight;
    assert_ok(PAWL_SPAWN(txn, "Knight", &knight, PAWL_INITIAL(Hero, &arthur)));
    commit(txn);
    return knight;
}

static void assert_is_arthur(const fixture *test, pawl_entity knight) {
    pawl_txn *txn = begin(test);
    Hero hero;
    assert_ok(PAWL_READ(txn, knight, Hero, &hero));
    assert_memory_equal(&hero, &arthur, offsetof(Hero, level) + sizeof hero.level);
    roll_back(txn);
}

static void field_macros_infer_types(fixture *test) {
    draft schema;
    reset_draft(test, &schema);
    const pawl_type types[] = {PAWL_I64,  PAWL_LINK,  PAWL_F32, PAWL_TEXT,
                               PAWL_BOOL, PAWL_BYTES, PAWL_I16};
    for (size_t i = 0; i < HERO_FIELDS; i++) {
        assert_int_equal(schema.fields[i].type, types[i]);
    }
    assert_int_equal(schema.fields[POSITION].size, 2 * sizeof(float));
}

static void bad_layouts_are_refused(fixture *test) {
    draft schema;
    assert_invalid("guild", schema.fields[GUILD].offset = 0);
    assert_invalid("level", schema.fields[LEVEL].offset = sizeof(Hero));
    assert_invalid("level", schema.fields[LEVEL].offset = UINT32_MAX - 1);
    assert_invalid("position", schema.fields[POSITION].size = 7);
    assert_invalid("gold", schema.fields[GOLD].size = 0);
    assert_invalid("gold", schema.fields[GOLD].type = (pawl_type)0);
    assert_invalid("gold", schema.fields[GOLD].type = (pawl_type)99);
    assert_invalid("Hero", schema.fields[GUILD] = schema.fields[LEVEL],
                   schema.components[0].field_count--);
    assert_invalid("Hero", schema.components[0].size += 8);
    assert_over_limit("Hero", schema.components[0].size = PAWL_MAX_COMPONENT_BYTES + 8);
    assert_invalid("Hero", schema.components[0].fields = NULL);
    assert_invalid("Hero", schema.components[0].storage = (pawl_storage)9);
    assert_false(path_exists(&test->path));
}

static void bad_names_are_refused(fixture *test) {
    char too_long[PAWL_MAX_NAME_BYTES + 2] = {0};
    memset(too_long, 'x', PAWL_MAX_NAME_BYTES + 1);
    draft schema;
    assert_invalid("9lives", schema.fields[GOLD].name = "9lives");
    assert_invalid("a-b", schema.fields[GOLD].name = "a-b");
    assert_invalid("field", schema.fields[GOLD].name = "a..b");
    assert_invalid("level", schema.fields[GOLD].name = "level.part");
    assert_invalid("a.b", schema.components[1].name = "a.b");
    assert_invalid("Hero", schema.fields[GOLD].name = "");
    assert_invalid("Hero", schema.fields[GOLD].name = NULL);
    assert_over_limit("xxx", schema.fields[GOLD].name = too_long);
    assert_invalid("level", schema.fields[GOLD].name = "level");
    assert_invalid("component", schema.components[1].name = NULL);
    assert_invalid("Score", schema.components[2].name = "Score", test->options.component_count++);
    assert_invalid("Knight", schema.archetypes[1].name = "Knight");
    assert_invalid("two words", schema.archetypes[1].name = "two words");
    assert_invalid("Horse", schema.archetypes[0].components = "Hero, Horse");
    assert_invalid("Hero", schema.archetypes[0].components = "Hero Hero");

    reset_draft(test, &schema);
    schema.fields[GOLD].name = too_long + 1;
    open_db(test);
}

static void bad_index_flags_are_refused(fixture *test) {
    draft schema;
    assert_invalid("position", schema.fields[POSITION].flags = PAWL_INDEXED);
    assert_invalid("avatar", schema.fields[AVATAR].flags = PAWL_INDEXED);
    assert_invalid("gold", schema.fields[GOLD].flags = PAWL_CASCADE);
    assert_invalid("gold", schema.fields[GOLD].flags = 64);
    const pawl_storage unversioned[] = {PAWL_SINGLE_VERSION, PAWL_TRANSIENT, PAWL_COMMIT_ONLY};
    for (size_t i = 0; i < PAWL_COUNT(unversioned); i++) {
        assert_invalid("gold", schema.fields[GOLD].flags = PAWL_UNIQUE,
                       schema.components[0].storage = unversioned[i]);
        assert_invalid("guild", schema.fields[GUILD].flags = PAWL_CASCADE,
                       schema.components[0].storage = unversioned[i]);
    }
    const pawl_field essay = {"essay", PAWL_TEXT, 0, 2 * PAWL_MAX_KEY_BYTES, PAWL_INDEXED};
    assert_over_limit("essay", schema.components[1].fields = &essay,
                      schema.components[1].size = essay.size);
}

static void an_archetype_holds_up_to_its_limit_of_components(fixture *test) {
    enum { LIMIT = PAWL_MAX_ARCHETYPE_COMPONENTS };
    char names[LIMIT + 1][8];
    char list[sizeof names];
    pawl_component components[LIMIT + 1];
    size_t length = 0;
    for (int i = 0; i <= LIMIT; i++) {
        (void)snprintf(names[i], sizeof names[i], "C%02d", i);
        length += (size_t)snprintf(list + length, sizeof list - length, "C%02d ", i);
        components[i] = (pawl_component){names[i], score_fields, 1, sizeof(int64_t), 0};
    }
    pawl_archetype wide = {"Wide", list};
    test->options.components = components;
    test->options.component_count = LIMIT + 1;
    test->options.archetypes = &wide;
    test->options.archetype_count = 1;
    assert_status(PAWL_LIMIT, try_open_db(test));

    wide.components = list + strlen("C00 ");
    open_db(test);
    pawl_txn *txn = begin(test);
    pawl_entity entity;
    assert_ok(pawl_txn_spawn(txn, "Wide", NULL, 0, 1, &entity));
    commit(txn);
    txn = begin(test);
    for (int i = 1; i <= LIMIT; i++) {
        assert_ok(pawl_txn_enable(txn, entity, names[i]));
        assert_ok(write_amount(txn, entity, names[i], i));
    }
    commit(txn);
    reopen_db(test);
    for (int i = 1; i <= LIMIT; i++) {
        assert_int_equal(stored_amount(test, entity, names[i]), i);
    }
}

static void the_largest_component_is_stored(fixture *test) {
    static uint8_t written[PAWL_MAX_COMPONENT_BYTES];
    static uint8_t read[PAWL_MAX_COMPONENT_BYTES];
    for (size_t i = 0; i < sizeof written; i++) {
        written[i] = (uint8_t)dice_roll(&test->random);
    }
    draft schema;
    reset_draft(test, &schema);
    const pawl_field bytes = {"bytes", PAWL_BYTES, 0, sizeof written, 0};
    schema.components[1] = (pawl_component){"Score", &bytes, 1, sizeof written, PAWL_VERSIONED};
    open_db(test);
    pawl_txn *txn = begin(test);
    pawl_entity ghost;
    assert_ok(PAWL_SPAWN(txn, "Ghost", &ghost, {"Score", written, sizeof written}));
    commit(txn);
    reopen_db(test);
    txn = begin(test);
    assert_ok(pawl_txn_read(txn, ghost, "Score", read, sizeof read));
    assert_memory_equal(read, written, sizeof read);
    roll_back(txn);
}

static void a_schema_that_would_lose_data_is_a_mismatch(fixture *test) {
    draft schema;
    const pawl_entity knight = create_with_arthur(test, &schema);
    close_db(test);
    assert_mismatch("gold", schema.fields[GOLD].type = PAWL_U64);
    assert_mismatch("Hero", schema.fields[GOLD].name = "silver");
    assert_mismatch("Hero", schema.components[0].storage = PAWL_TRANSIENT);
    assert_mismatch("Ghost", test->options.archetype_count--);
    assert_mismatch("Ghost", schema.archetypes[1].components = "Hero");
    reset_draft(test, &schema);
    open_db(test);
    assert_is_arthur(test, knight);
}

static void the_order_of_declarations_never_matters(fixture *test) {
    draft schema;
    const pawl_entity knight = create_with_arthur(test, &schema);
    const uint64_t hash = hash_of(test);
    close_db(test);
    const draft original = schema;
    for (size_t i = 0; i < HERO_FIELDS; i++) {
        schema.fields[i] = original.fields[HERO_FIELDS - 1 - i];
    }
    schema.components[0] = original.components[1];
    schema.components[1] = original.components[0];
    schema.archetypes[0] = original.archetypes[1];
    schema.archetypes[1] = (pawl_archetype){"Knight", " Score ,Hero"};
    open_db(test);
    assert_is_arthur(test, knight);
    assert_int_equal(hash_of(test), hash);
}

static void the_schema_is_copied_and_stored(fixture *test) {
    draft schema;
    const pawl_entity knight = create_with_arthur(test, &schema);
    memset(&schema, 0xff, sizeof schema);
    assert_is_arthur(test, knight);
    test->options = (pawl_options){0};
    reopen_db(test);
    assert_is_arthur(test, knight);
}

static void text_must_be_terminated_utf8(fixture *test) {
    /* No terminator, a stray continuation, a cut sequence, an overlong form, a surrogate, and a
     * code point past U+10FFFF. */
    static const char titles[][sizeof arthur.title] = {
        "12345678", "\x80", "\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    draft schema;
    const pawl_entity knight = create_with_arthur(test, &schema);
    for (size_t i = 0; i < PAWL_COUNT(titles); i++) {
        name_variant(test, "title %zu", i);
        Hero hero = arthur;
        memcpy(hero.title, titles[i], sizeof hero.title);
        pawl_txn *txn = begin(test);
        assert_status(PAWL_INVALID, PAWL_WRITE(txn, knight, Hero, &hero));
        assert_error_mentions("title");
        assert_status(PAWL_INVALID, PAWL_SPAWN(txn, "Knight", NULL, PAWL_INITIAL(Hero, &hero)));
        commit(txn);

        txn = begin(test);
        pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = "Hero"});
        *PAWL_COLUMN_MUT(pawl_cursor_next(cursor), Hero) = hero;
        assert_status(PAWL_INVALID, pawl_cursor_close(cursor));
        assert_status(PAWL_INVALID, pawl_txn_commit(txn, NULL));
    }
    assert_is_arthur(test, knight);
    assert_int_equal(stored_count(test, "Knight"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(field_macros_infer_types),
        TEST_UNOPENED(bad_layouts_are_refused),
        TEST_UNOPENED(bad_names_are_refused),
        TEST_UNOPENED(bad_index_flags_are_refused),
        TEST_UNOPENED(an_archetype_holds_up_to_its_limit_of_components),
        TEST_UNOPENED(the_largest_component_is_stored),
        TEST_UNOPENED(a_schema_that_would_lose_data_is_a_mismatch),
        TEST_UNOPENED(the_order_of_declarations_never_matters),
        TEST_UNOPENED(the_schema_is_copied_and_stored),
        TEST_UNOPENED(text_must_be_terminated_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
