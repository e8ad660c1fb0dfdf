/* The arena's names, mail and fire, in a new world and in one that release 0.1 made. */
#include "support/program.h"

#include <string.h>

enum { PLAYERS = 8, GOLD = 1000000, MAILBOX_LETTERS = 8, BAG_ITEMS = 8, TICKS_PER_LETTER = 30 };

/* As the arena declares them. */
PAWL_DEFINE(Ware, (pawl_entity, item), (int64_t, price));
PAWL_DEFINE(Burning, (int64_t, ends_ns), (int32_t, damage));
PAWL_DEFINE(Item, (pawl_entity, owner), (pawl_entity, dropped_by), (int64_t, price));

static void open_stored(fixture *test) {
    assert_ok(pawl_db_open(test->path.text, &(pawl_options){0}, &test->db));
}

static void create_world(fixture *test, const char *table) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    write_text_file(&spawns, table);
    run_program(0, ARENA(test, "--spawns", spawns.text, "--ticks", "0"));
}

static const char *text_in(pawl_txn *txn, pawl_entity entity, const char *field) {
    const char *text = NULL;
    assert_ok(pawl_txn_get_text(txn, entity, field, &text));
    return text;
}

static size_t list_matches(pawl_txn *txn, pawl_query query, pawl_entity *matches, size_t capacity) {
    size_t count = 0;
    assert_in_range(count_of(txn, query), 0, capacity);
    assert_ok(pawl_query_entities(txn, &query, matches, capacity, &count));
    return count;
}

typedef struct mail_totals {
    uint64_t welcomes;
    uint64_t boasts;
    uint64_t wares;
} mail_totals;

static void count_letter(pawl_txn *txn, pawl_entity letter, pawl_entity to, mail_totals *totals) {
    const char *sender = text_in(txn, letter, "Mail.sender");
    const Ware *wares = NULL;
    size_t count = 0;
    assert_ok(PAWL_GET_LIST(txn, letter, "Mail.wares", &wares, &count));
    if (strcmp(sender, "The arena") == 0) {
        assert_contains(text_in(txn, letter, "Mail.text"), "Welcome");
        totals->welcomes++;
        return;
    }
    pawl_entity from;
    assert_ok(pawl_txn_find(txn, "Name.text", pawl_text(sender), &from));
    assert_int_not_equal(from.id, to.id);
    assert_contains(text_in(txn, letter, "Mail.text"), "Kills so far: ");
    assert_in_range(count, 0, BAG_ITEMS);
    for (size_t i = 0; i < count; i++) {
        Item item;
        const pawl_status status = PAWL_READ(txn, wares[i].item, Item, &item);
        assert_true(status == PAWL_NOT_FOUND ||
                    (status == PAWL_OK && item.price == wares[i].price));
    }
    totals->boasts++;
    totals->wares += count;
}

/* Checks that every player has a name and a mailbox within its size, and counts their letters. */
static mail_totals inspect_mail(fixture *test) {
    mail_totals totals = {0};
    pawl_entity players[PLAYERS];
    open_stored(test);
    pawl_txn *txn = begin(test);
    assert_int_equal(list_matches(txn, (pawl_query){.with = "Name"}, players, PLAYERS), PLAYERS);
    for (size_t i = 0; i < PLAYERS; i++) {
        pawl_entity letters[MAILBOX_LETTERS];
        const pawl_query mailbox = {PAWL_WHERE({"Mail.to", PAWL_EQ, pawl_link(players[i])})};
        const size_t count = list_matches(txn, mailbox, letters, MAILBOX_LETTERS);
        assert_true(strlen(text_in(txn, players[i], "Name.text")) > 0);
        for (size_t k = 0; k < count; k++) {
            count_letter(txn, letters[k], players[i], &totals);
        }
    }
    roll_back(txn);
    assert_int_equal(totals.welcomes + totals.boasts, stored_count(test, "Letter"));
    close_db(test);
    return totals;
}

static void players_are_welcomed_once_and_full_mailboxes_lose_the_oldest(fixture *test) {
    create_world(test, SPAWNS_HEADER "fen,60,60,0,0,0,0,Bog Newt,3,90,200,10,5000,500\n");
    run_program(0, ARENA(test, "--no-trades", "--ticks", "1"));
    run_program(0, ARENA(test, "--no-trades", "--ticks", "120"));
    mail_totals totals = inspect_mail(test);
    assert_int_equal(totals.welcomes, PLAYERS);
    assert_int_equal(totals.boasts, 120 / TICKS_PER_LETTER);
    assert_true(totals.wares >= 2 * totals.boasts); /* each starts with two items */

    run_program(0, ARENA(test, "--no-trades", "--ticks", "3600"));
    totals = inspect_mail(test);
    assert_int_equal(totals.welcomes, 0);
    assert_int_equal(totals.boasts, PLAYERS * MAILBOX_LETTERS);
}

static void assert_monster(fixture *test, pawl_entity monster, int32_t points, bool burns) {
    int32_t health = 0;
    bool has = !burns;
    open_stored(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_read(txn, monster, "Health", &health, sizeof health));
    assert_ok(pawl_txn_has(txn, monster, "Burning", &has));
    assert_int_equal(health, points);
    assert_int_equal(has, burns);
    roll_back(txn);
    close_db(test);
}

/* The map is so large that no player comes near either monster. */
static void a_fire_hurts_across_a_restart_and_then_wears_off(fixture *test) {
    pawl_entity monsters[2];
    create_world(test, SPAWNS_HEADER "tor,16000,16000,0,0,0,0,Crag Moth,9,400,0,2,5000,0\n");
    open_stored(test);
    pawl_txn *txn = begin(test);
    assert_int_equal(list_matches(txn, (pawl_query){.archetype = "Monster"}, monsters, 2), 2);
    assert_ok(
        PAWL_ATTACH(txn, monsters[0], Burning, &(Burning){.ends_ns = 1000000000, .damage = 7}));
    commit(txn);
    close_db(test);

    /* It scorches in ticks 0, 15, 30, 45 and 60, and the last of those is at one second. */
    run_program(0, ARENA(test, "--ticks", "60"));
    assert_monster(test, monsters[0], 400 - 4 * 7, true);
    run_program(0, ARENA(test, "--ticks", "120"));
    assert_monster(test, monsters[0], 400 - 5 * 7, false);
    assert_monster(test, monsters[1], 400, false);
}

/* The archive holds a world of one map that the arena of release 0.1 was playing when it was
 * killed. The figures are those that 0.1 reports when it recovers that world. */
static void a_killed_world_of_release_0_1_plays_on_with_names(fixture *test) {
    run_program(0, ARGUMENTS(PAWL_CMAKE, "-E", "chdir", test->folder.text, PAWL_CMAKE, "-E", "tar",
                             "xf", PAWL_ARENA_0_1));
    test->path = path_within(&test->folder, "world");
    const program resumed = run_program(0, ARENA(test, "--ticks", "240"));
    assert_int_equal(resumed.open.tick, 146);
    assert_int_equal(resumed.open.trades, 37);
    assert_int_equal(resumed.open.entities, 114);
    assert_int_equal(resumed.open.gold, GOLD);
    assert_int_equal(resumed.done.trades, 240 / 4);
    assert_int_equal(resumed.done.gold, GOLD);
    const mail_totals totals = inspect_mail(test);
    assert_int_equal(totals.welcomes, PLAYERS);
    assert_int_equal(totals.boasts, 3); /* in ticks 150, 180 and 210 */
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(players_are_welcomed_once_and_full_mailboxes_lose_the_oldest),
        TEST_UNOPENED(a_fire_hurts_across_a_restart_and_then_wears_off),
        TEST_UNOPENED(a_killed_world_of_release_0_1_plays_on_with_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
