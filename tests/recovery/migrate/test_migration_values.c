/* Migration of unbounded values, structs, enums, and the indexes on them. */
#include "support/sketch.h"

#include <pawl/admin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SET_LIST(test, entity, name, Type, ...) \
    set_contents(test, entity, name, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))
#define ASSERT_LIST(test, entity, name, Type, ...) \
    assert_contents(test, entity, name, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__}))

static void write_whole(const fixture *test, pawl_entity entity, const void *value, size_t size) {
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_enable(txn, entity, "Bag"));
    assert_ok(pawl_txn_write(txn, entity, "Bag", value, size));
    commit(txn);
}

static void assert_whole(const fixture *test, pawl_entity entity, const void *expected,
                         size_t size) {
    int64_t value[16];
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_read(txn, entity, "Bag", value, size));
    roll_back(txn);
    assert_memory_equal(value, expected, size);
}

static pawl_entity found_by(const fixture *test, const char *field, const char *text) {
    pawl_entity found = {0};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_find(txn, field, pawl_text(text), &found));
    roll_back(txn);
    return found;
}

static void fixed_text_bytes_and_arrays_become_unbounded(fixture *test) {
    open_as(test, "Bag versioned name:text[12]:indexed raw:bytes[3] at:i16[3]; Hero = Bag");
    const pawl_entity heroes[] = {spawn_bare(test, "Hero"), spawn_bare(test, "Hero"),
                                  spawn_bare(test, "Hero")};
    set_text(test, heroes[0], "Bag.name", "eleven byte");
    set_number(test, heroes[0], "Bag.raw[1]", 9);
    set_number(test, heroes[0], "Bag.at[0]", -4);
    set_text(test, heroes[1], "Bag.name", "Zoë");
    set_enabled(test, heroes[1], "Bag", false);
    migrate_to(test, "Bag versioned at:i64[] raw:bytes[] name:text[]:indexed; Hero = Bag");
    assert_int_equal(found_by(test, "Bag.name", "eleven byte").id, heroes[0].id);
    ASSERT_LIST(test, heroes[0], "Bag.raw", uint8_t, 0, 9, 0);
    ASSERT_LIST(test, heroes[0], "Bag.at", int64_t, -4, 0, 0);
    assert_contents(test, heroes[1], "Bag.name", "Zoë", strlen("Zoë"));
    assert_false(is_enabled(test, heroes[1], "Bag"));
    assert_contents(test, heroes[2], "Bag.name", "", 0);
}

static pawl_status copy_if_it_fits(const pawl_conversion *conversion) {
    EXPECT(conversion->from_size == strlen(conversion->from) && conversion->from_type == PAWL_TEXT);
    if (conversion->from_size >= 8) {
        return pawl_fail(PAWL_ABORTED, "too long");
    }
    memcpy(conversion->to, conversion->from, conversion->from_size);
    return PAWL_OK;
}

static void the_way_back_needs_a_function_or_consent(fixture *test) {
    static const char fixed[] = "Bag versioned name:text[8] at:i32[2]; Hero = Bag";
    open_as(test, "Bag versioned name:text[] at:i32[]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_text(test, hero, "Bag.name", "far too long");
    SET_LIST(test, hero, "Bag.at", int32_t, 1, 2);
    assert_migration_refused(test, fixed);
    assert_error_mentions("stored as unbounded text and declared as text[8]");
    assert_error_mentions("stored as list of i32 and declared as i32[2]");
    CHANGES(test, {.component = "Bag", .field = "name", .convert = copy_if_it_fits},
            {.component = "Bag", .field = "at", .discard = true});
    assert_migration_refused(test, fixed);
    assert_error_mentions("too long");
    open_as(test, "Bag versioned name:text[] at:i32[]; Hero = Bag");
    set_text(test, hero, "Bag.name", "short");
    migrate_to(test, fixed);
    assert_string_equal(text_of(test, hero, "Bag.name"), "short");
    assert_number(test, hero, "Bag.at[1]", 0);
}

static void a_list_widens_and_never_narrows(fixture *test) {
    open_as(test, "Bag versioned at:u8[]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    SET_LIST(test, hero, "Bag.at", uint8_t, 200, 0, 7);
    assert_migration_refused(test, "Bag versioned at:i8[]; Hero = Bag");
    assert_migration_refused(test, "Bag versioned at:text[]; Hero = Bag");
    migrate_to(test, "Bag versioned at:f32[]; Hero = Bag");
    ASSERT_LIST(test, hero, "Bag.at", float, 200, 0, 7);
}

static void a_list_that_would_outgrow_the_limit_is_refused(fixture *test) {
    enum { COUNT = PAWL_MAX_VALUE_BYTES / sizeof(uint64_t) + 1 };
    static const uint8_t zeroes[COUNT];
    open_as(test, "Bag versioned at:u8[]; Hero = Bag");
    set_contents(test, spawn_bare(test, "Hero"), "Bag.at", zeroes, COUNT);
    assert_migration_refused(test, "Bag versioned at:u64[]; Hero = Bag");
    assert_error_mentions("field \"at\"");
}

static pawl_status join_names(const pawl_conversion *conversion) {
    const void *parts[2] = {NULL, NULL};
    size_t sizes[2] = {0, 0};
    char whole[64];
    EXPECT(pawl_conversion_get(conversion, "middle", &parts[0], &sizes[0]) == PAWL_NOT_FOUND);
    PAWL_TRY(pawl_conversion_get(conversion, "first", &parts[0], &sizes[0]));
    PAWL_TRY(pawl_conversion_get(conversion, "last", &parts[1], &sizes[1]));
    EXPECT(sizes[0] == strlen(parts[0]) && sizes[1] == 8);
    (void)snprintf(whole, sizeof whole, "%s %s", (const char *)parts[0], (const char *)parts[1]);
    return pawl_conversion_set(conversion, whole, strlen(whole));
}

static pawl_status write_to_the_member(const pawl_conversion *conversion) {
    memcpy(conversion->to, "oops", sizeof "oops");
    return PAWL_OK;
}

static pawl_status give_broken_text(const pawl_conversion *conversion) {
    return pawl_conversion_set(conversion, "\xff", 1);
}

static void a_function_merges_fields_into_an_unbounded_one(fixture *test) {
    static const char merged[] = "Bag versioned name:text[]; Hero = Bag";
    open_as(test, "Bag versioned first:text[] last:text[8]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_text(test, hero, "Bag.first", "Red");
    set_text(test, hero, "Bag.last", "Fox");
    pawl_change changes[] = {{.component = "Bag", .field = "name", .convert = write_to_the_member},
                             {.component = "Bag", .field = "first", .discard = true},
                             {.component = "Bag", .field = "last", .discard = true}};
    set_changes(test, changes, PAWL_COUNT(changes));
    assert_migration_refused(test, merged);
    assert_error_mentions("needs pawl_conversion_set");
    changes[0].convert = give_broken_text;
    set_changes(test, changes, PAWL_COUNT(changes));
    assert_migration_refused(test, merged);
    assert_error_mentions("UTF-8");
    changes[0].convert = join_names;
    set_changes(test, changes, PAWL_COUNT(changes));
    migrate_to(test, merged);
    assert_string_equal(text_of(test, hero, "Bag.name"), "Red Fox");
}

static void each_entity_gets_its_own_copy_of_a_default(fixture *test) {
    open_as(test, "Bag versioned gold:i32; Hero = Bag");
    const pawl_entity heroes[] = {spawn_bare(test, "Hero"), spawn_bare(test, "Hero")};
    CHANGES(test, {.component = "Bag", .field = "motto", PAWL_DEFAULT("onward")},
            {.component = "Bag", .field = "at", PAWL_DEFAULT(((int16_t[]){3, 4}))});
    migrate_to(test, "Bag versioned gold:i32 motto:text[] at:i16[]; Hero = Bag");
    set_text(test, heroes[0], "Bag.motto", "back");
    reopen_db(test);
    assert_string_equal(text_of(test, heroes[0], "Bag.motto"), "back");
    assert_contents(test, heroes[1], "Bag.motto", "onward", strlen("onward"));
    ASSERT_LIST(test, heroes[1], "Bag.at", int16_t, 3, 4);
}

static void contents_of_every_size_move_with_their_field(fixture *test) {
    enum { HEROES = 24, MOST_BYTES = 1 << 16 };
    static uint8_t bytes[MOST_BYTES + HEROES];
    pawl_entity heroes[HEROES];
    size_t sizes[HEROES];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = i % 9000 < 4500 ? (uint8_t)dice_roll(&test->random) : 0;
    }
    open_as(test, "Bag versioned raw:bytes[]; Hero = Bag");
    for (size_t i = 0; i < HEROES; i++) {
        heroes[i] = spawn_bare(test, "Hero");
        sizes[i] = dice_below(&test->random, MOST_BYTES >> i % 12);
        set_contents(test, heroes[i], "Bag.raw", bytes + i, sizes[i]);
    }
    CHANGES(test, {.component = "Sack", .former_name = "Bag"},
            {.component = "Sack", .field = "load", .former_name = "raw"});
    migrate_to(test, "Sack versioned gold:i64 load:bytes[]; Hero = Sack");
    for (size_t i = 0; i < HEROES; i++) {
        assert_contents(test, heroes[i], "Sack.load", bytes + i, sizes[i]);
    }
}

static void a_struct_migrates_member_by_member(fixture *test) {
    open_as(test, "Cost struct gold:i16 wood:i16 iron:i16; Bag versioned cost:Cost; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    write_whole(test, hero, (int16_t[]){-1, 2, 3}, 3 * sizeof(int16_t));
    static const char next[] =
        "Cost struct luck:i32 timber:i32 gold:i32; Bag versioned cost:Cost; Hero = Bag";
    assert_migration_refused(test, next);
    assert_error_mentions("\"cost.iron\" is no longer declared");
    CHANGES(test, {.component = "Bag", .field = "cost.timber", .former_name = "cost.wood"},
            {.component = "Bag", .field = "cost.iron", .discard = true},
            {.component = "Bag", .field = "cost", PAWL_DEFAULT(&((int32_t[]){7, 8, 9}))});
    migrate_to(test, next);
    assert_whole(test, hero, (int32_t[]){7, 2, -1}, 3 * sizeof(int32_t));

    CHANGES(test, {.component = "Bag", .field = "price", .former_name = "cost"});
    migrate_to(test,
               "Cost struct gold:i32 luck:i32 timber:i32; Bag versioned price:Cost; Hero = Bag");
    assert_whole(test, hero, (int32_t[]){-1, 7, 2}, 3 * sizeof(int32_t));

    CHANGES(test, {.component = "Bag", .field = "price", .discard = true},
            {.component = "Bag", .field = "coins", .former_name = "price.gold"});
    migrate_to(test, "Bag versioned coins:i32; Hero = Bag");
    assert_number(test, hero, "Bag.coins", -1);
}

static pawl_status double_it(const pawl_conversion *conversion) {
    if (conversion->from != NULL) {
        *(int32_t *)conversion->to = 2 * *(const int32_t *)conversion->from;
    }
    return PAWL_OK;
}

static void arrays_and_lists_of_structs_migrate_member_by_member(fixture *test) {
    open_as(test, "Spot struct x:i16 y:i16; Bag versioned path:Spot[2]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    write_whole(test, hero, (int16_t[]){1, -2, 3, -4}, 4 * sizeof(int16_t));
    CHANGES(test, {.component = "Bag", .field = "path.z", PAWL_DEFAULT(&(int32_t){9})});
    migrate_to(test, "Spot struct y:i32 z:i32 x:i32; Bag versioned path:Spot[3]; Hero = Bag");
    assert_whole(test, hero, (int32_t[]){-2, 9, 1, -4, 9, 3, 0, 9, 0}, 9 * sizeof(int32_t));

    static const char listed[] =
        "Spot struct x:i32 up:i32 w:i32; Bag versioned route:Spot[]; Hero = Bag";
    const pawl_change changes[] = {
        {.component = "Bag", .field = "route", .former_name = "path"},
        {.component = "Bag", .field = "route.up", .former_name = "route.y"},
        {.component = "Bag", .field = "route.w", PAWL_DEFAULT(&(int32_t){5})},
        {.component = "Bag", .field = "route.x", .convert = double_it, .version = 1},
        {.component = "Bag", .field = "route.z", .discard = true}};
    test->options.schema_version = 1;
    set_changes(test, changes, PAWL_COUNT(changes) - 1);
    assert_migration_refused(test, listed);
    assert_error_mentions("\"route.z\" is no longer declared");
    set_changes(test, changes, PAWL_COUNT(changes));
    migrate_to(test, listed);
    ASSERT_LIST(test, hero, "Bag.route", int32_t, 2, -2, 5, 6, -4, 5, 0, 0, 5);
}

static void bytes_become_the_structs_that_they_hold(fixture *test) {
    open_as(test, "Bag versioned path:bytes[4]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    write_whole(test, hero, (uint8_t[]){1, 0, 2, 3}, 4);
    assert_migration_refused(
        test, "Spot struct x:u8 is_known:bool; Bag versioned path:Spot[2]; Hero = Bag");
    assert_error_mentions("neither 0 nor 1");
    migrate_to(test, "Spot struct x:u8 y:u8; Bag versioned path:Spot[2]; Hero = Bag");
    assert_whole(test, hero, (uint8_t[]){1, 0, 2, 3}, 4);
}

/* The struct has the same size before and after, so only its members tell. */
static void members_that_swap_places_in_a_list_keep_their_values(fixture *test) {
    open_as(test, "In struct a:i8 b:i8; Out struct in:In[2]; Bag versioned all:Out[]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    SET_LIST(test, hero, "Bag.all", int8_t, 1, 2, 3, 4, 5, 6, 7, 8);
    const uint64_t hash = hash_of(test);
    migrate_to(test,
               "In struct b:i8 a:i8; Out struct in:In[2]; Bag versioned all:Out[]; Hero = Bag");
    ASSERT_LIST(test, hero, "Bag.all", int8_t, 2, 1, 4, 3, 6, 5, 8, 7);
    assert_int_equal(hash_of(test), hash);
}

#define MOODS(values)                                                                          \
    "Mood enum " values "; Day struct mood:Mood; Bag versioned now:Mood:indexed week:Mood[2] " \
    "all:Mood[] days:Day[]; Hero = Bag"

static pawl_entity open_moody_world(fixture *test) {
    open_as(test, MOODS("u8 CALM:0 GLAD:1 MAD:2"));
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_number(test, hero, "Bag.now", 1);
    set_number(test, hero, "Bag.week[1]", 2);
    SET_LIST(test, hero, "Bag.all", uint8_t, 2, 0, 1, 77);
    SET_LIST(test, hero, "Bag.days", uint8_t, 1, 2);
    return hero;
}

static void an_enum_keeps_its_names_wherever_it_lies(fixture *test) {
    const pawl_entity hero = open_moody_world(test);
    migrate_to(test, MOODS("i16 SAD:0 MAD:1 GLAD:2 CALM:-300"));
    assert_int_equal(found_by(test, "Bag.now", "GLAD").id, hero.id);
    assert_number(test, hero, "Bag.week[0]", -300);
    assert_number(test, hero, "Bag.week[1]", 1);
    ASSERT_LIST(test, hero, "Bag.all", int16_t, 1, -300, 2, 77);
    ASSERT_LIST(test, hero, "Bag.days", int16_t, 2, 1);
}

static void a_number_never_changes_its_name_unasked(fixture *test) {
    const pawl_entity hero = open_moody_world(test);
    assert_migration_refused(test, MOODS("u8 CALM:0 HAPPY:1 MAD:2"));
    assert_error_mentions("holds \"GLAD\"");
    assert_migration_refused(test, MOODS("u8 CALM:0 GLAD:1 MAD:77"));
    assert_error_mentions("holds 77, which had no name");
    CHANGES(test, {.component = "Bag", .field = "now.HAPPY", .former_name = "now.GLAD"},
            {.component = "Bag", .field = "all.GLAD", .discard = true},
            {.component = "Bag", .field = "days.mood.HAPPY", .former_name = "days.mood.GLAD"});
    migrate_to(test, MOODS("u8 CALM:0 HAPPY:5 MAD:2"));
    assert_number(test, hero, "Bag.now", 5);
    ASSERT_LIST(test, hero, "Bag.all", uint8_t, 2, 0, 0, 77);
    ASSERT_LIST(test, hero, "Bag.days", uint8_t, 5, 2);
}

static void values_that_merge_cannot_break_a_unique_key(fixture *test) {
    open_as(test, "Seat enum u8 A:0 B:1; Bag versioned seat:Seat:unique; Hero = Bag");
    set_number(test, spawn_bare(test, "Hero"), "Bag.seat", 0);
    set_number(test, spawn_bare(test, "Hero"), "Bag.seat", 1);
    assert_migration_refused(test,
                             "Seat enum u8 A:0 B:0; Bag versioned seat:Seat:unique; Hero = Bag");
    assert_error_mentions("cannot be unique");
}

static void a_dry_run_reports_every_difference(fixture *test) {
    static const char *const pairs[][3] = {
        {"Bag versioned a:u8", "E enum u8 A:0; Bag versioned a:E", "named values"},
        {"E enum u8 A:0; Bag versioned a:E", "E enum u8 A:0 B:1; Bag versioned a:E",
         "named values"},
        {"E enum u8 A:0; Bag transient a:E", "E enum u8 A:1; Bag transient a:E", "named values"},
        {"S struct x:u8; Bag transient a:S[2]", "S struct y:u8; Bag transient a:S[2]",
         "\"a.y\" is added"},
        {"Bag versioned a:u8; T versioned+attachable",
         "Bag versioned a:u8; T versioned+attachable>Hero", "attaches to"},
        {"Bag versioned a:u8; T versioned+attachable>Pet",
         "Bag versioned a:u8; T versioned+attachable>Hero", "can no longer be attached"},
        {"Bag versioned a:u8 b:u8 #a,b", "Bag versioned a:u8 b:u8 #b,a",
         "gains the index \"b,a\""}};
    for (size_t i = 0; i < PAWL_COUNT(pairs); i++) {
        char sketch[256];
        name_variant(test, "%s", pairs[i][1]);
        (void)snprintf(sketch, sizeof sketch, "%s; Hero = Bag; Pet = Bag", pairs[i][0]);
        open_as(test, sketch);
        (void)snprintf(sketch, sizeof sketch, "%s; Hero = Bag; Pet = Bag", pairs[i][1]);
        assert_non_null(strstr(steps_to(test, sketch), pairs[i][2]));
        erase_db(test);
    }
}

static void a_new_unique_compound_is_refused_while_the_data_breaks_it(fixture *test) {
    static const char plain[] = "Bag versioned guild:link name:text[]; Hero = Bag";
    static const char keyed[] =
        "Bag versioned guild:link name:text[] #guild,name:unique; Hero = Bag";
    pawl_entity heroes[4];
    open_as(test, plain);
    for (size_t i = 0; i < PAWL_COUNT(heroes); i++) {
        heroes[i] = spawn_bare(test, "Hero");
        set_text(test, heroes[i], "Bag.name", "twin");
        set_number(test, heroes[i], "Bag.guild", i < 2 ? heroes[0].id : 0);
    }
    assert_migration_refused(test, keyed);
    assert_error_mentions("\"guild,name\" cannot be unique");
    open_as(test, plain);
    set_text(test, heroes[1], "Bag.name", "other");
    migrate_to(test, keyed);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_set_text(txn, heroes[1], "Bag.name", "twin"));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
}

static void a_key_becomes_caseless_only_if_it_stays_unique(fixture *test) {
    static const char *const sketches[][2] = {
        {"Bag versioned name:text[]:unique; Hero = Bag",
         "Bag versioned name:text[]:unique:caseless; Hero = Bag"},
        {"Bag versioned name:text[16]:unique; Hero = Bag",
         "Bag versioned name:text[16]:unique:caseless; Hero = Bag"},
        {"Bag versioned n:u8 name:text[]:indexed #n,name:unique; Hero = Bag",
         "Bag versioned n:u8 name:text[]:indexed:caseless #n,name:unique; Hero = Bag"}};
    for (size_t i = 0; i < PAWL_COUNT(sketches); i++) {
        name_variant(test, "%s", sketches[i][1]);
        open_as(test, sketches[i][0]);
        const pawl_entity first = spawn_bare(test, "Hero");
        const pawl_entity second = spawn_bare(test, "Hero");
        set_text(test, first, "Bag.name", "Straße");
        set_text(test, second, "Bag.name", "STRASSE");
        assert_migration_refused(test, sketches[i][1]);
        assert_error_mentions("cannot be unique");
        open_as(test, sketches[i][0]);
        remove_entity(test, second);
        migrate_to(test, sketches[i][1]);
        assert_int_equal(found_by(test, "Bag.name", "strasse").id, first.id);
        assert_string_equal(text_of(test, first, "Bag.name"), "Straße");
        erase_db(test);
    }
}

static void text_that_outgrows_a_new_key_is_refused(fixture *test) {
    char text[PAWL_MAX_KEY_BYTES + 2] = {0};
    open_as(test, "Bag versioned n:u8 name:text[]; Hero = Bag");
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_text(test, hero, "Bag.name", memset(text, 'a', PAWL_MAX_KEY_BYTES + 1));
    assert_migration_refused(test, "Bag versioned n:u8 name:text[]:indexed; Hero = Bag");
    assert_error_mentions("field \"name\"");
    open_as(test, "Bag versioned n:u8 name:text[]; Hero = Bag");
    set_text(test, hero, "Bag.name", text + 4);
    migrate_to(test, "Bag versioned n:u8 name:text[]:indexed; Hero = Bag");
    assert_migration_refused(test, "Bag versioned n:u8 name:text[]:indexed #n,name; Hero = Bag");
    assert_error_mentions("field \"name\"");
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(fixed_text_bytes_and_arrays_become_unbounded),
        TEST_UNOPENED(the_way_back_needs_a_function_or_consent),
        TEST_UNOPENED(a_list_widens_and_never_narrows),
        TEST_UNOPENED(a_list_that_would_outgrow_the_limit_is_refused),
        TEST_UNOPENED(a_function_merges_fields_into_an_unbounded_one),
        TEST_UNOPENED(each_entity_gets_its_own_copy_of_a_default),
        TEST_UNOPENED(contents_of_every_size_move_with_their_field),
        TEST_UNOPENED(a_struct_migrates_member_by_member),
        TEST_UNOPENED(arrays_and_lists_of_structs_migrate_member_by_member),
        TEST_UNOPENED(members_that_swap_places_in_a_list_keep_their_values),
        TEST_UNOPENED(an_enum_keeps_its_names_wherever_it_lies),
        TEST_UNOPENED(a_number_never_changes_its_name_unasked),
        TEST_UNOPENED(values_that_merge_cannot_break_a_unique_key),
        TEST_UNOPENED(bytes_become_the_structs_that_they_hold),
        TEST_UNOPENED(a_dry_run_reports_every_difference),
        TEST_UNOPENED(a_new_unique_compound_is_refused_while_the_data_breaks_it),
        TEST_UNOPENED(a_key_becomes_caseless_only_if_it_stays_unique),
        TEST_UNOPENED(text_that_outgrows_a_new_key_is_refused),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
