/* A failure's message names the value or the object that is at fault. */
#include "support/sketch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static pawl_status spawn_key(pawl_txn *txn, const void *value, size_t size) {
    pawl_entity entity;
    const pawl_initial initial = {.component = "Key", .data = value, .size = size};
    return pawl_txn_spawn(txn, "Thing", &initial, 1, 1, &entity);
}

static void assert_duplicate_shows(fixture *test, const char *type, const void *value, size_t size,
                                   const char *shown) {
    char text[128];
    (void)snprintf(text, sizeof text, "Key versioned id:%s:unique; Thing = Key", type);
    open_as(test, text);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_key(txn, value, size));
    assert_ok(spawn_key(txn, value, size));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    (void)snprintf(text, sizeof text, "the value %s, which entity", shown);
    assert_error_mentions(text);
    erase_db(test);
}

#define SHOWS(type, Type, value, shown) \
    assert_duplicate_shows(test, type, &(Type){value}, sizeof(Type), shown)

static void a_duplicate_names_its_value(fixture *test) {
    SHOWS("i8", int8_t, -128, "-128");
    SHOWS("i16", int16_t, -300, "-300");
    SHOWS("i32", int32_t, 70000, "70000");
    SHOWS("i64", int64_t, INT64_MIN, "-9223372036854775808");
    SHOWS("u8", uint8_t, 255, "255");
    SHOWS("u64", uint64_t, UINT64_MAX, "18446744073709551615");
    SHOWS("f32", float, 0.17F, "0.17");
    SHOWS("f32", float, -INFINITY, "-inf");
    SHOWS("f64", double, -0.30000000000000004, "-0.30000000000000004");
    SHOWS("f64", double, NAN, "nan");
    SHOWS("bool", bool, true, "true");
    SHOWS("link", pawl_entity, 4096, "entity 4096");
    SHOWS("text[16]", Name, "Zo\xc3\xab \"\x1b[2J\n", "\"Zo\xc3\xab \\\"\\x1b[2J\\n\"");
}

static pawl_status queue_duplicates(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial taken = PAWL_INITIAL(Name, &(Name){"taken"});
    const pawl_initial twin = PAWL_INITIAL(Name, &(Name){"twin"});
    if (context->tick == 0) {
        (void)pawl_commands_spawn(commands, "Player", &taken, 1);
    } else {
        (void)pawl_commands_spawn_many(commands, "Player", &twin, 1, 2, NULL, 0);
    }
    (void)snprintf(context->user, 256, "%s", pawl_last_error());
    return PAWL_OK;
}

static void a_queued_duplicate_names_its_value(fixture *test) {
    static char message[256];
    pawl_entity entity;
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Player", (Name){"taken"}, &entity));
    commit(txn);
    add_system(test, (pawl_system){.name = "queue", .run = queue_duplicates, .user = message});
    step(test, 1, 1);
    assert_non_null(strstr(message, "the value \"taken\", which entity"));
    step(test, 1, 1);
    assert_non_null(strstr(message, "2 spawns would share the value \"twin\""));
}

static void assert_miss_shows(pawl_txn *txn, const char *field, pawl_scalar key,
                              const char *shown) {
    pawl_entity entity;
    char expected[1024];
    (void)snprintf(expected, sizeof expected, "no entity has the value %s in \"%s\"", shown, field);
    assert_status(PAWL_NOT_FOUND, pawl_txn_find(txn, field, key, &entity));
    assert_string_equal(pawl_last_error(), expected);
}

static void a_missing_key_names_its_value(fixture *test) {
    pawl_txn *txn = begin(test);
    assert_miss_shows(txn, "Wallet.amount", pawl_int(-7), "-7");
    assert_miss_shows(txn, "Wallet.amount", pawl_uint(UINT64_MAX), "18446744073709551615");
    assert_miss_shows(txn, "Wallet.amount", pawl_float(0.1), "0.1");
    assert_miss_shows(txn, "Rival.entity", pawl_link((pawl_entity){8192}), "entity 8192");
    assert_miss_shows(txn, "Name.text", pawl_text(""), "\"\"");
    /* An invalid byte, a C1 control, a line separator, a hidden tag, and half a character. */
    assert_miss_shows(txn, "Name.text", pawl_text("\xff\xc2\x9b\xe2\x80\xa8\xf3\xa0\x81\x81\\\xc3"),
                      "\"\\xff\\u009b\\u2028\\U000e0041\\\\\\xc3\"");
    roll_back(txn);
}

static void a_long_text_is_cut_between_characters(fixture *test) {
    char text[400] = "";
    char shown[600];
    pawl_txn *txn = begin(test);
    for (size_t at = 0; at + 3 < sizeof text; at += 3) {
        (void)snprintf(text + at, sizeof text - at, "\xe2\x82\xac");
    }
    (void)snprintf(shown, sizeof shown, "\"%.126s\"...", text);
    assert_miss_shows(txn, "Name.text", pawl_text(text), shown);
    memset(text, 1, sizeof text - 1);
    for (size_t i = 0; i < 128; i++) {
        (void)snprintf(shown + 1 + 4 * i, sizeof shown - 1 - 4 * i, "\\x01\"...");
    }
    assert_miss_shows(txn, "Name.text", pawl_text(text), shown);
    roll_back(txn);
}

static void a_miss_is_described_after_its_key_and_its_world_are_gone(fixture *test) {
    char key[] = "nobody";
    pawl_entity entity;
    pawl_txn *txn = begin(test);
    assert_true(pawl_txn_find(txn, "Name.text", pawl_text(key), &entity) == PAWL_NOT_FOUND);
    key[0] = 'X';
    assert_true(pawl_txn_rollback(txn) == PAWL_OK);
    assert_true(pawl_db_close(test->db) == PAWL_OK);
    test->db = NULL;
    assert_string_equal(pawl_last_error(), "no entity has the value \"nobody\" in \"Name.text\"");
}

static void a_later_failure_replaces_a_miss_that_nobody_read(fixture *test) {
    pawl_entity entity;
    pawl_txn *txn = begin(test);
    assert_true(pawl_txn_find(txn, "Name.text", pawl_text("a"), &entity) == PAWL_NOT_FOUND);
    assert_status(PAWL_ABORTED, pawl_fail(PAWL_ABORTED, "later"));
    assert_string_equal(pawl_last_error(), "later");
    roll_back(txn);
}

static void a_dead_entity_names_its_archetype(fixture *test) {
    int64_t amount = 0;
    const pawl_entity player = add_player(test, 1);
    remove_entity(test, player);
    pawl_txn *txn = begin(test);
    assert_status(PAWL_NOT_FOUND, read_amount(txn, player, "Wallet", &amount));
    assert_error_mentions("of archetype \"Player\" is not alive");
    assert_status(PAWL_NOT_FOUND, pawl_txn_destroy(txn, (pawl_entity){6000}));
    assert_error_mentions("entity 6000 is not alive: its id is of no archetype");
    roll_back(txn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_duplicate_names_its_value),
        TEST(a_queued_duplicate_names_its_value),
        TEST(a_missing_key_names_its_value),
        TEST(a_long_text_is_cut_between_characters),
        TEST(a_miss_is_described_after_its_key_and_its_world_are_gone),
        TEST(a_later_failure_replaces_a_miss_that_nobody_read),
        TEST(a_dead_entity_names_its_archetype),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
