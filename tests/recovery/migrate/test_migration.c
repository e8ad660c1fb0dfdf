/* What each change of the schema does to the data, and what is refused. */
#include "support/sketch.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HERO "; Hero = Stats"

static pawl_entity hero_with(const fixture *test, const char *name, long double number) {
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_number(test, hero, name, number);
    return hero;
}

static uint64_t count_equal(const fixture *test, const char *field, int64_t number) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_where(txn, field, PAWL_EQ, pawl_int(number));
    roll_back(txn);
    return count;
}

static void fields_are_added_reordered_and_lengthened(fixture *test) {
    open_as(test, "Stats versioned level:i32 name:text[4] slots:i16[2] raw:u8[2]" HERO);
    const pawl_entity hero = hero_with(test, "Stats.level", -7);
    set_text(test, hero, "Stats.name", "Ada");
    set_number(test, hero, "Stats.slots[1]", -2);
    set_number(test, hero, "Stats.raw[1]", 255);
    set_enabled(test, hero, "Stats", false);
    CHANGES(test, {.component = "Stats", .field = "luck", PAWL_DEFAULT(&(double){0.5})},
            {.component = "Stats", .field = "title", PAWL_DEFAULT("Sir")},
            {.component = "Stats", .field = "name", PAWL_DEFAULT(&"Anonymous")});
    migrate_to(test, "Stats versioned raw:u8[3] luck:f64 slots:i32[3] title:text[9] "
                     "name:text[40] level:i32 fresh:u8" HERO);
    for (int round = 0; round < 2; round++) {
        assert_false(is_enabled(test, hero, "Stats"));
        assert_number(test, hero, "Stats.level", -7);
        assert_string_equal(text_of(test, hero, "Stats.name"), "Ada");
        assert_number(test, hero, "Stats.name[5]", 0);
        assert_string_equal(text_of(test, hero, "Stats.title"), "Sir");
        assert_number(test, hero, "Stats.slots[1]", -2);
        assert_number(test, hero, "Stats.slots[2]", 0);
        assert_number(test, hero, "Stats.raw[1]", 255);
        assert_number(test, hero, "Stats.raw[2]", 0);
        assert_number(test, hero, "Stats.luck", 0.5);
        assert_number(test, hero, "Stats.fresh", 0);
        reopen_db(test);
        assert_false(recovery_of(test).migrated);
    }
    /* A default serves the migration, and no later spawn. */
    assert_number(test, spawn_bare(test, "Hero"), "Stats.luck", 0);
}

typedef struct number_type {
    const char *name;
    const char *widens_to;
    long double extremes[4];
} number_type;

static const number_type number_types[] = {
    {"bool", "i8 i16 i32 i64 u8 u16 u32 u64 f32 f64", {0, 1, 1, 0}},
    {"i8", "i16 i32 i64 f32 f64", {INT8_MIN, INT8_MAX, -1, 0}},
    {"i16", "i32 i64 f32 f64", {INT16_MIN, INT16_MAX, -1, 0}},
    {"i32", "i64 f64", {INT32_MIN, INT32_MAX, -1, 0}},
    {"i64", "", {INT64_MIN, INT64_MAX, -1, 0}},
    {"u8", "i16 i32 i64 u16 u32 u64 f32 f64", {0, UINT8_MAX, 1 << 7, 1}},
    {"u16", "i32 i64 u32 u64 f32 f64", {0, UINT16_MAX, 1 << 15, 1}},
    {"u32", "i64 u64 f64", {0, UINT32_MAX, 1U << 31, 1}},
    {"u64", "", {0, UINT64_MAX, 2, 1}},
    {"f32", "f64", {-FLT_MAX, FLT_TRUE_MIN, INFINITY, NAN}},
    {"f64", "", {-DBL_MAX, DBL_TRUE_MIN, INFINITY, NAN}},
    {"link", "", {0}},
    {"text", "", {0}},
    {"bytes", "", {0}}};

static void try_widening(fixture *test, const number_type *from, const number_type *to) {
    static const char *const elements[] = {"Stats.x[0]", "Stats.x[1]", "Stats.x[2]", "Stats.x[3]"};
    char sketch[64];
    name_variant(test, "%s to %s", from->name, to->name);
    erase_db(test);
    (void)snprintf(sketch, sizeof sketch, "Stats single x:%s[4]" HERO, from->name);
    open_as(test, sketch);
    const pawl_entity hero = spawn_bare(test, "Hero");
    for (size_t i = 0; i < PAWL_COUNT(elements); i++) {
        set_number(test, hero, elements[i], from->extremes[i]);
    }
    (void)snprintf(sketch, sizeof sketch, "Stats single x:%s[5]" HERO, to->name);
    if (from != to ? strstr(from->widens_to, to->name) == NULL : strcmp(to->name, "bytes") == 0) {
        assert_migration_refused(test, sketch);
        assert_error_mentions("`convert`");
        return;
    }
    migrate_to(test, sketch);
    for (size_t i = 0; i < PAWL_COUNT(elements); i++) {
        const long double now = number_of(test, hero, elements[i]);
        assert_true(isnan(from->extremes[i]) ? isnan(now) : now == from->extremes[i]);
    }
}

static void exactly_the_lossless_pairs_widen(fixture *test) {
    for (size_t from = 0; from < PAWL_COUNT(number_types); from++) {
        for (size_t to = 0; to < PAWL_COUNT(number_types); to++) {
            try_widening(test, &number_types[from], &number_types[to]);
        }
    }
}

static void everything_can_be_renamed(fixture *test) {
    open_as(test, "Purse versioned coins:i32:indexed; Knight = Purse");
    const pawl_entity hero = spawn_bare(test, "Knight");
    set_number(test, hero, "Purse.coins", 12);
    CHANGES(test, {.archetype = "Hero", .former_name = "Knight"},
            {.component = "Stats", .former_name = "Bag"},
            {.component = "Stats", .former_name = "Purse"},
            {.component = "Stats", .field = "gold", .former_name = "coins"});
    /* The old names go to new things at once. */
    migrate_to(test, "Stats versioned gold:i64:indexed coins:i8; Knight = Stats" HERO);
    assert_number(test, hero, "Stats.gold", 12);
    assert_number(test, hero, "Stats.coins", 0);
    assert_int_equal(count_equal(test, "Stats.gold", 12), 1);
    assert_int_equal(stored_count(test, "Hero"), 1);
    assert_int_equal(stored_count(test, "Knight"), 0);
    set_number(test, hero, "Stats.coins", 3);
    migrate_to(test, "Stats versioned gold:i64 coins:i16; Knight = Stats" HERO);
    assert_number(test, hero, "Stats.gold", 12);
    assert_number(test, hero, "Stats.coins", 3);
    assert_int_equal(stored_count(test, "Hero"), 1);
}

static void an_archetype_has_one_heir(fixture *test) {
    open_as(test, "Stats versioned x:i8" HERO);
    CHANGES(test, {.archetype = "Mage", .former_name = "Hero"},
            {.archetype = "Thief", .former_name = "Hero"});
    assert_migration_refused(test, "Stats versioned x:i8; Mage = Stats; Thief = Stats");
    assert_error_mentions("\"Hero\"");
}

static void a_gained_component_is_enabled_only_by_a_default(fixture *test) {
    open_as(test, "Stats versioned x:i8; Pet = Stats" HERO);
    const pawl_entity hero = hero_with(test, "Stats.x", 1);
    const pawl_entity pet = spawn_bare(test, "Pet");
    CHANGES(test, {.component = "Aura", PAWL_DEFAULT(&(int32_t){5})},
            {.archetype = "Pet", .component = "Aura", PAWL_DEFAULT(&(int32_t){6})},
            {.component = "Zeal", .field = "x", PAWL_DEFAULT(&(int8_t){9})});
    migrate_to(test,
               "Stats versioned x:i8; Aura single x:i32:indexed; Zeal commit x:i8;"
               "Calm single x:i8; Hero = Aura Calm Stats Zeal; Pet = Aura Stats; Altar = Aura");
    assert_true(is_enabled(test, hero, "Stats") && !is_enabled(test, pet, "Stats"));
    assert_true(is_enabled(test, hero, "Aura") && is_enabled(test, pet, "Aura"));
    assert_true(is_enabled(test, hero, "Zeal"));
    assert_false(is_enabled(test, hero, "Calm"));
    assert_number(test, hero, "Stats.x", 1);
    assert_number(test, hero, "Zeal.x", 9);
    assert_number(test, hero, "Aura.x", 5);
    assert_number(test, pet, "Aura.x", 6);
    assert_int_equal(count_equal(test, "Aura.x", 6), 1);
    assert_true(is_alive(test, spawn_bare(test, "Altar")));
}

static void indexes_and_stored_modes_change_freely(fixture *test) {
    static const char *const sketches[] = {
        "Stats single x:i32:indexed" HERO, "Stats commit x:i32" HERO,
        "Stats versioned x:i32:unique" HERO, "Stats single x:i32" HERO};
    open_as(test, "Stats versioned x:i32" HERO);
    hero_with(test, "Stats.x", 4);
    hero_with(test, "Stats.x", 5);
    const uint64_t hash = hash_of(test);
    for (size_t i = 0; i < PAWL_COUNT(sketches); i++) {
        migrate_to(test, sketches[i]);
        assert_int_equal(hash_of(test), hash);
        assert_int_equal(count_equal(test, "Stats.x", 5), 1);
        assert_int_equal(stats_of(test).index_bytes > 0, i % 2 == 0);
    }
}

static void a_refusal_lists_every_loss_and_each_needs_its_own_consent(fixture *test) {
    static const char *const next = "Stats versioned narrow:i8 name:text[4] kept:i8; Cloak single "
                                    "x:i8; Place transient x:i8; Hero = Stats Place";
    static const pawl_change consents[] = {
        {.component = "Stats", .field = "narrow", .discard = true},
        {.component = "Stats", .field = "name", .discard = true},
        {.component = "Stats", .field = "gone", .discard = true},
        {.component = "Place", .discard = true},
        {.component = "Curse", .discard = true},
        {.archetype = "Hero", .component = "Cloak", .discard = true},
        {.archetype = "Snowman", .discard = true}};
    static const char *const words[PAWL_COUNT(consents)] = {
        "field \"narrow\" is stored as i32 and declared as i8",
        "field \"name\" is stored as text[8] and declared as text[4]",
        "field \"gone\" is no longer declared",
        "\"Place\" was SingleVersion, and becomes Transient",
        "\"Curse\" is no longer declared",
        "archetype \"Hero\": component \"Cloak\" is no longer listed",
        "archetype \"Snowman\" is no longer declared"};
    open_as(test, "Stats versioned narrow:i32 name:text[8] gone:i8 kept:i8; Cloak single x:i8;"
                  "Place single x:i8; Curse commit x:i8; Scratch transient x:i8;"
                  "Hero = Stats Cloak Place Curse Scratch; Snowman = Place");
    const pawl_entity hero = hero_with(test, "Stats.narrow", 3);
    const pawl_entity snowman = spawn_bare(test, "Snowman");
    set_number(test, hero, "Stats.kept", 8);
    set_number(test, hero, "Place.x", 2);
    for (size_t given = 0; given < PAWL_COUNT(consents); given++) {
        set_changes(test, consents, given);
        assert_migration_refused(test, next);
        for (size_t i = 0; i < PAWL_COUNT(words); i++) {
            assert_int_equal(strstr(pawl_last_error(), words[i]) != NULL, i >= given);
        }
    }
    set_changes(test, consents, PAWL_COUNT(consents));
    migrate_to(test, next);
    assert_number(test, hero, "Stats.narrow", 0);
    assert_number(test, hero, "Stats.kept", 8);
    assert_number(test, hero, "Place.x", 0);
    assert_true(is_enabled(test, hero, "Place"));
    assert_false(is_alive(test, snowman));
}

static void count_step(void *verdicts, const pawl_migration_step *step) {
    ((size_t *)verdicts)[step->verdict]++;
}

static void a_list_too_long_for_the_message_is_counted(fixture *test) {
    char sketch[4096] = "Hero = Stats; Stats versioned x:i8";
    for (int i = 0; i < 200; i++) {
        (void)snprintf(strchr(sketch, '\0'), 16, " field%d:i8", i);
    }
    open_as(test, sketch);
    assert_migration_refused(test, "Stats versioned x:i8" HERO);
    assert_error_mentions("more, which pawl_migration_plan lists");
    size_t verdicts[4] = {0};
    assert_status(PAWL_SCHEMA_MISMATCH,
                  pawl_migration_plan(test->path.text, &test->options, count_step, verdicts));
    assert_int_equal(verdicts[PAWL_REFUSED], 200);
}

static pawl_status parse_level(const pawl_conversion *conversion) {
    EXPECT(conversion->from_type == PAWL_TEXT && conversion->from_size == 8);
    EXPECT(*(int32_t *)conversion->to == 100 && conversion->stored_component_size == 12);
    char *end = NULL;
    *(int32_t *)conversion->to = (int32_t)strtol(conversion->from, &end, 10) +
                                 *(const int32_t *)conversion->stored_component;
    *(pawl_entity *)conversion->user = conversion->entity;
    return *end == '\0' ? PAWL_OK : pawl_fail(PAWL_ABORTED, "that is no number");
}

static void a_function_converts_or_refuses_and_a_dry_run_calls_it(fixture *test) {
    static const char *const first = "Stats versioned bonus:i32 level:text[8]" HERO;
    static const char *const next = "Stats versioned level:i32:indexed" HERO;
    pawl_entity seen = {0};
    open_as(test, first);
    const pawl_entity hero = hero_with(test, "Stats.bonus", 2);
    set_text(test, hero, "Stats.level", "forty");
    test->options.user = &seen;
    CHANGES(test, {.component = "Stats", .field = "bonus", .discard = true},
            {.component = "Stats",
             .field = "level",
             .convert = parse_level,
             PAWL_DEFAULT(&(int32_t){100})});
    assert_migration_refused(test, next);
    assert_error_mentions("field \"level\" failed (aborted): that is no number");
    assert_int_equal(seen.id, hero.id);

    const pawl_options wanted = test->options;
    test->options.change_count = 0;
    open_as(test, first);
    set_text(test, hero, "Stats.level", "40");
    set_enabled(test, hero, "Stats", false);
    assert_ok(pawl_db_flush(test->db));
    fixture planner = {.options = wanted};
    size_t verdicts[4] = {0};
    declare(&planner, next);
    test->options.change_count = wanted.change_count;
    assert_ok(pawl_migration_plan(test->path.text, &planner.options, count_step, verdicts));
    /* The index, the offset and the size are automatic. */
    assert_memory_equal(verdicts, ((size_t[]){3, 1, 1, 0}), sizeof verdicts);
    assert_string_equal(text_of(test, hero, "Stats.level"), "40");
    migrate_to(test, next);
    assert_number(test, hero, "Stats.level", 42);
    assert_ok(pawl_migration_plan(test->path.text, &test->options, count_step, verdicts));
    assert_int_equal(verdicts[PAWL_AUTOMATIC], 3);
}

static pawl_status add_stored_version(const pawl_conversion *conversion) {
    *(int32_t *)conversion->to =
        *(const int32_t *)conversion->from + (int32_t)conversion->stored_version;
    return PAWL_OK;
}

static pawl_status write_junk(const pawl_conversion *conversion) {
    *(uint8_t *)conversion->to = 0xff;
    return PAWL_OK;
}

static void a_change_with_a_version_counts_once(fixture *test) {
    test->options.schema_version = 5;
    open_as(test, "Stats versioned x:i32" HERO);
    const pawl_entity hero = hero_with(test, "Stats.x", 100);
    /* The first is left over from an earlier change of type, and must not hide the second. */
    CHANGES(test, {.component = "Stats", .field = "x", .convert = write_junk},
            {.component = "Stats", .field = "x", .convert = add_stored_version, .version = 6});
    close_db(test);
    assert_status(PAWL_INVALID, try_open_db(test));
    for (uint32_t version = 6; version < 8; version++) {
        test->options.schema_version = version;
        migrate_to(test, "Stats versioned x:i32" HERO);
        assert_int_equal(recovery_of(test).schema_version, version);
        assert_number(test, hero, "Stats.x", 105);
    }
}

static void a_world_that_missed_a_patch_skips_no_function(fixture *test) {
    open_as(test, "Stats versioned x:i32" HERO);
    test->options.schema_version = 2;
    CHANGES(test, {.component = "Stats", .field = "x", .convert = add_stored_version, .version = 1},
            {.component = "Stats", .field = "x", .convert = write_junk, .version = 2});
    assert_migration_refused(test, "Stats versioned x:i32" HERO);
    assert_error_mentions("stored_version");
}

static void values_that_a_commit_would_refuse_are_refused(fixture *test) {
    open_as(test, "Stats versioned x:i8" HERO);
    hero_with(test, "Stats.x", 1);
    CHANGES(test, {.component = "Stats", .field = "y", .convert = write_junk});
    assert_migration_refused(test, "Stats versioned x:i8 y:text[4]" HERO);
    assert_error_mentions("UTF-8");
    assert_migration_refused(test, "Stats versioned x:i8 y:bool" HERO);
    migrate_to(test, "Stats single x:i8 y:bool" HERO);
    assert_migration_refused(test, "Stats versioned y:bool x:i8" HERO);
}

static void an_old_program_is_refused(fixture *test) {
    open_as(test, "Stats versioned x:i32" HERO);
    migrate_to(test, "Stats versioned x:i32:indexed" HERO);
    assert_migration_refused(test, "Stats versioned x:i32" HERO);
    assert_error_mentions("an older one");
    test->options.schema_version = 3;
    migrate_to(test, "Stats versioned x:i32" HERO);
    reopen_db(test);
    test->options.schema_version = 2;
    assert_migration_refused(test, "Stats versioned x:i32" HERO);
    assert_error_mentions("schema_version 3");
    test->options = (pawl_options){0};
    open_db(test);
    assert_int_equal(recovery_of(test).schema_version, 3);
}

static void a_unique_index_over_duplicates_is_refused(fixture *test) {
    open_as(test, "Stats versioned x:i32 y:link; Pet = Stats" HERO);
    hero_with(test, "Stats.x", 1);
    hero_with(test, "Stats.x", 2);
    const pawl_entity pet = spawn_bare(test, "Pet");
    set_number(test, pet, "Stats.x", 1);
    assert_migration_refused(test, "Stats versioned x:i32:unique y:link z:i8:unique;"
                                   "Pet = Stats" HERO);
    assert_error_mentions("\"x\" cannot be unique");
    assert_error_mentions("\"z\" cannot be unique");
    open_as(test, "Stats versioned x:i32 y:link; Pet = Stats" HERO);
    set_enabled(test, pet, "Stats", false);
    migrate_to(test, "Stats versioned x:i32:unique y:link:unique; Pet = Stats" HERO);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_enable(txn, pet, "Stats"));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
}

static void a_cascade_never_dangles(fixture *test) {
    static const char *const first = "Stats versioned owner:link; Pet = Stats" HERO;
    static const char *const next = "Stats versioned owner:link:cascade; Pet = Stats" HERO;
    open_as(test, first);
    const pawl_entity pet = spawn_bare(test, "Pet");
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_number(test, pet, "Stats.owner", hero.id + (1 << 20));
    assert_migration_refused(test, next);
    assert_error_mentions("cannot cascade");
    open_as(test, first);
    set_number(test, pet, "Stats.owner", hero.id);
    migrate_to(test, next);
    CHANGES(test, {.archetype = "Hero", .discard = true});
    assert_migration_refused(test, "Stats versioned owner:link:cascade; Pet = Stats");
    open_as(test, next);
    remove_entity(test, hero);
    assert_false(is_alive(test, pet));
}

static void malformed_changes_are_refused(fixture *test) {
    const int32_t number = 0;
    const pawl_change changes[] = {
        {.discard = true},
        {.component = "Stats"},
        {.field = "x", .discard = true},
        {.component = "Stat", .former_name = "Old"},
        {.component = "Stats", .field = "y", .convert = write_junk},
        {.component = "Stats", .convert = write_junk},
        {.component = "Stats", .field = "x", PAWL_DEFAULT(&number)},
        {.component = "Stats", .field = "x", .default_size = 8},
        {.component = "Stats", .field = "x", PAWL_DEFAULT(&(double){7})},
        {.component = "Stats", .field = "speed", PAWL_DEFAULT(&(int32_t){7})},
        {.component = "Stats", .field = "name", PAWL_DEFAULT((const char *)"Sir")},
        {.archetype = "Hero", PAWL_DEFAULT(&number)},
        {.archetype = "Hero", .component = "Stats", .former_name = "Old"}};
    declare(test, "Stats versioned x:i64 speed:f32 name:text[]" HERO);
    for (size_t i = 0; i < PAWL_COUNT(changes); i++) {
        set_changes(test, &changes[i], 1);
        assert_status(PAWL_INVALID, try_open_db(test));
        assert_error_mentions("changes[0]");
    }
    assert_false(path_exists(&test->path));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(fields_are_added_reordered_and_lengthened),
        TEST_UNOPENED(exactly_the_lossless_pairs_widen),
        TEST_UNOPENED(everything_can_be_renamed),
        TEST_UNOPENED(an_archetype_has_one_heir),
        TEST_UNOPENED(a_gained_component_is_enabled_only_by_a_default),
        TEST_UNOPENED(indexes_and_stored_modes_change_freely),
        TEST_UNOPENED(a_refusal_lists_every_loss_and_each_needs_its_own_consent),
        TEST_UNOPENED(a_list_too_long_for_the_message_is_counted),
        TEST_UNOPENED(a_function_converts_or_refuses_and_a_dry_run_calls_it),
        TEST_UNOPENED(a_change_with_a_version_counts_once),
        TEST_UNOPENED(a_world_that_missed_a_patch_skips_no_function),
        TEST_UNOPENED(values_that_a_commit_would_refuse_are_refused),
        TEST_UNOPENED(an_old_program_is_refused),
        TEST_UNOPENED(a_unique_index_over_duplicates_is_refused),
        TEST_UNOPENED(a_cascade_never_dangles),
        TEST_UNOPENED(malformed_changes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
