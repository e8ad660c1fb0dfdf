/* Changes under which a value could lose its meaning: it must keep that, or be refused. */
#include "support/sketch.h"

#include <string.h>

#define HERO "; Hero = Stats"

static pawl_entity first_hero(fixture *test, const char *sketch) {
    test->options.schema_version = 1;
    open_as(test, sketch);
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_number(test, hero, "Stats.a", 1);
    set_number(test, hero, "Stats.b", 2);
    return hero;
}

static pawl_status lengthen(const pawl_conversion *conversion) {
    memcpy(conversion->to, conversion->from, conversion->from_size);
    return PAWL_OK;
}

static void longer_bytes_need_a_function_or_consent(fixture *test) {
    const pawl_entity hero = first_hero(test, "Stats versioned a:bytes[2] b:bytes[2]" HERO);
    assert_migration_refused(test, "Stats versioned a:bytes[4] b:bytes[2]" HERO);
    assert_error_mentions("another layout");
    CHANGES(test, {.component = "Stats", .field = "a", .convert = lengthen},
            {.component = "Stats", .field = "b", .discard = true});
    migrate_to(test, "Stats versioned a:bytes[4] b:bytes[4]" HERO);
    assert_number(test, hero, "Stats.a", 1);
    assert_number(test, hero, "Stats.b", 0);
}

/* Reads or writes one byte of a hero's Stats, which no field need describe. */
static uint8_t exchange_byte(const fixture *test, pawl_entity hero, size_t offset, uint8_t byte) {
    uint8_t value[64];
    const size_t size = test->options.components[0].size;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_read(txn, hero, "Stats", value, size));
    const uint8_t before = value[offset];
    value[offset] = byte;
    assert_ok(pawl_txn_write(txn, hero, "Stats", value, size));
    commit(txn);
    return before;
}

static void a_member_in_padding_is_carried_along(fixture *test) {
    static const struct {
        const char *sketch;
        size_t offset;
    } layouts[] = {{"Stats versioned a:i64 b:i32 c:i64" HERO, 13},
                   {"Stats versioned d:i64 a:i64 b:i32 c:i64" HERO, 21},
                   {"Stats single c:i64 a:i64 d:i64 b:i32" HERO, 29},
                   {"Stats single c:i64 a:i64 d:i64 b:i32 e:i64 f:i32" HERO, 29},
                   {"Stats single c:i64 a:i64 d:i64 b:i32 g:i32 h:i32 e:i64 f:i32" HERO, 37}};
    const pawl_entity hero = first_hero(test, "Stats versioned a:i64 b:i32" HERO);
    exchange_byte(test, hero, 13, 77);
    for (size_t i = 0; i < PAWL_COUNT(layouts); i++) {
        name_variant(test, "%s", layouts[i].sketch);
        migrate_to(test, layouts[i].sketch);
        assert_int_equal(exchange_byte(test, hero, layouts[i].offset, 77), 77);
    }
    /* What lay in the padding never shows in a new field. */
    assert_number(test, hero, "Stats.g", 0);
}

typedef struct Letter {
    uint8_t kind;
    uint8_t forgotten[7];
    char body[8];
    int64_t sent;
} Letter;

typedef struct Stamp {
    char code[4];
    uint8_t kind;
    uint8_t forgotten[3];
} Stamp;

static void a_gap_that_the_compiler_would_not_leave_is_refused(fixture *test) {
    static const pawl_field letter[] = {PAWL_FIELD(Letter, kind), PAWL_BYTES_FIELD(Letter, body),
                                        PAWL_FIELD(Letter, sent)};
    static const pawl_field stamp[] = {PAWL_BYTES_FIELD(Stamp, code), PAWL_FIELD(Stamp, kind)};
    static const pawl_component components[] = {PAWL_COMPONENT(Letter, PAWL_VERSIONED, letter),
                                                PAWL_COMPONENT(Stamp, PAWL_VERSIONED, stamp)};
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        const pawl_archetype archetype = PAWL_ARCHETYPE("Mail", components[i].name);
        test->options = (pawl_options){&components[i], 1, &archetype, 1};
        assert_status(PAWL_INVALID, try_open_db(test));
        assert_error_mentions(i == 0 ? "bytes 1 to 7" : "bytes 5 to 7");
    }
}

static void names_swap_once_and_only_with_a_version(fixture *test) {
    static const char *const sketch = "Stats versioned a:i32 b:i32" HERO;
    const pawl_entity hero = first_hero(test, sketch);
    CHANGES(test, {NULL, "Stats", "a", "b"}, {NULL, "Stats", "b", "a"});
    declare(test, sketch);
    assert_status(PAWL_INVALID, try_open_db(test));
    assert_error_mentions("give these changes a version");
    CHANGES(test, {NULL, "Stats", "a", "b", .version = 2}, {NULL, "Stats", "b", "a", .version = 2});
    for (uint32_t version = 2; version < 4; version++) {
        test->options.schema_version = version;
        migrate_to(test, sketch);
        assert_number(test, hero, "Stats.a", 2);
        assert_number(test, hero, "Stats.b", 1);
    }
}

static void chains_of_renames_need_no_version(fixture *test) {
    const pawl_entity hero = first_hero(test, "Stats versioned a:i32 b:i32" HERO);
    CHANGES(test, {NULL, "Stats", "b", "a"}, {NULL, "Stats", "c", "b"}, {NULL, "Stats", "d", "c"});
    migrate_to(test, "Stats versioned b:i32 d:i32" HERO);
    migrate_to(test, "Stats versioned b:i64 d:i32" HERO);
    assert_number(test, hero, "Stats.b", 1);
    assert_number(test, hero, "Stats.d", 2);
}

static void discarded_data_never_comes_back(fixture *test) {
    static const char *const sketch = "Stats versioned a:i32 b:i32" HERO;
    static const pawl_change changes[] = {{NULL, "Stats", "b", .discard = true, .version = 2},
                                          {NULL, "Stats", "b", .version = 3, .is_new = true}};
    const pawl_entity hero = first_hero(test, sketch);
    test->options.schema_version = 3;
    set_changes(test, changes, 1);
    assert_migration_refused(test, sketch);
    assert_error_mentions("`is_new`");
    set_changes(test, changes + 1, 1);
    assert_migration_refused(test, sketch);
    assert_error_mentions("`discard`");
    set_changes(test, changes, 2);
    migrate_to(test, sketch);
    assert_number(test, hero, "Stats.a", 1);
    assert_number(test, hero, "Stats.b", 0);
}

static void consent_alone_loses_nothing(fixture *test) {
    const pawl_entity hero = first_hero(test, "Stats versioned a:i32 b:i32" HERO);
    test->options.schema_version = 2;
    CHANGES(test, {NULL, "Stats", "b", .discard = true, .version = 2}, {"Hero", .discard = true});
    migrate_to(test, "Stats versioned a:i32 b:i64" HERO);
    assert_number(test, hero, "Stats.b", 2);
}

static void a_component_that_was_transient_meanwhile_is_refused(fixture *test) {
    static const char *const sketch = "Stats versioned a:i32 b:i32" HERO;
    first_hero(test, sketch);
    test->options.schema_version = 3;
    CHANGES(test, {.component = "Stats", .discard = true, .version = 2});
    assert_migration_refused(test, sketch);
    migrate_to(test, "Stats transient a:i32 b:i32" HERO);
}

static void defaults_of_fields_enable_unless_a_key_would_repeat(fixture *test) {
    const pawl_entity hero = first_hero(test, "Stats versioned a:i32 b:i32" HERO);
    spawn_bare(test, "Hero");
    CHANGES(test, {NULL, "Ore", "n", PAWL_DEFAULT(&(int8_t){9})},
            {NULL, "Login", "n", PAWL_DEFAULT(&(int8_t){9})});
    migrate_to(test, "Stats versioned a:i32 b:i32; Ore single m:i8 n:i8; Login versioned "
                     "key:i8:unique n:i8; Hero = Stats Ore Login");
    assert_true(is_enabled(test, hero, "Ore") && !is_enabled(test, hero, "Login"));
    assert_number(test, hero, "Ore.n", 9);
}

static void a_gap_that_shrinks_keeps_an_aligned_member(fixture *test) {
    const pawl_entity hero = first_hero(test, "Stats versioned a:i8 b:i32" HERO);
    exchange_byte(test, hero, 2, 77);
    exchange_byte(test, hero, 3, 78);
    migrate_to(test, "Stats versioned a:i16 b:i32" HERO);
    assert_int_equal(exchange_byte(test, hero, 2, 0), 77);
    assert_int_equal(exchange_byte(test, hero, 3, 0), 78);
}

static void a_skip_must_know_when_a_component_with_defaults_was_gained(fixture *test) {
    static const char *const sketch =
        "Stats versioned a:i32 b:i32; Ore single n:i8; Hero = Stats Ore";
    static const int8_t nine = 9;
    static const pawl_change changes[] = {{NULL, "Ore", "n", PAWL_DEFAULT(&nine), .version = 2},
                                          {"Hero", "Ore", .version = 3, .is_new = true}};
    const pawl_entity hero = first_hero(test, "Stats versioned a:i32 b:i32" HERO);
    test->options.schema_version = 3;
    set_changes(test, changes, 1);
    assert_migration_refused(test, sketch);
    assert_error_mentions("`is_new`");
    set_changes(test, changes, 2);
    migrate_to(test, sketch);
    assert_false(is_enabled(test, hero, "Ore"));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(longer_bytes_need_a_function_or_consent),
        TEST_UNOPENED(a_member_in_padding_is_carried_along),
        TEST_UNOPENED(a_gap_that_the_compiler_would_not_leave_is_refused),
        TEST_UNOPENED(names_swap_once_and_only_with_a_version),
        TEST_UNOPENED(chains_of_renames_need_no_version),
        TEST_UNOPENED(discarded_data_never_comes_back),
        TEST_UNOPENED(consent_alone_loses_nothing),
        TEST_UNOPENED(a_component_that_was_transient_meanwhile_is_refused),
        TEST_UNOPENED(defaults_of_fields_enable_unless_a_key_would_repeat),
        TEST_UNOPENED(a_gap_that_shrinks_keeps_an_aligned_member),
        TEST_UNOPENED(a_skip_must_know_when_a_component_with_defaults_was_gained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
