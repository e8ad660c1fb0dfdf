/* pawl info, check, salvage and backup. */
#include "support/cli.h"
#include "support/wreck.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GOLD = 1000000 };

static uint64_t number_in(const json_t *object, const char *key) {
    assert_true(json_is_integer(json_object_get(object, key)));
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void info_describes_a_world_open_or_closed(fixture *test) {
    add_players(test, 1200, 5, NULL);
    fence_durably(test);
    fence_durably(test);
    const char *live = PAWL(0, "info", test->path.text).output;
    assert_contains(live, "entities     1,200\nticks        2\n");
    assert_contains(live, "open in a game");
    assert_contains(live, "\nPlayer        1,200      64 B  75.0 KiB  Bank,Health,Mana,Name,");
    const pawl_db_stats stats = stats_of(test);
    const uint32_t format = recovery_of(test).format;
    close_db(test);

    world_image image = take_image(test);
    json_t *info = json_loads(PAWL(0, "info", "--json", test->path.text).output, 0, NULL);
    assert_image_stands(test, &image, WORLD_LOCK);
    assert_true(json_is_true(json_object_get(info, "clean")));
    assert_int_equal(number_in(info, "entities"), 1200);
    assert_int_equal(number_in(info, "ticks"), 2);
    assert_int_equal(number_in(info, "tsn"), stats.tsn.number);
    assert_int_equal(number_in(info, "game_time_ns"), stats.game_time_ns);
    assert_int_equal(number_in(info, "store_bytes"), image.files[WORLD_STORE].size);
    assert_int_equal(number_in(info, "log_bytes"), image.files[WORLD_LOG].size);
    assert_true(format > 0 && number_in(info, "format") == format);
    json_t *alarm = json_loads("{\"name\":\"Alarm\",\"entities\":0,\"entity_bytes\":24,"
                               "\"components\":[\"Timer\",\"Wallet\"]}",
                               0, NULL);
    assert_true(json_equal(json_array_get(json_object_get(info, "archetypes"), 0), alarm));
    json_decref(alarm);
    json_decref(info);
    free_image(&image);
}

static uint64_t hash_at(fixture *test, const file_path *path) {
    assert_ok(pawl_db_open(path->text, &(pawl_options){0}, &test->db));
    const uint64_t hash = hash_of(test);
    close_db(test);
    return hash;
}

static void check_finds_damage_and_salvage_says_what_is_lost(fixture *test) {
    world_past past = {0};
    build_past(test, &past, 10);
    abandon_db(test);
    const file_path saved = path_within(&test->folder, "saved");
    assert_contains(PAWL(0, "check", test->path.text).output, "is sound");
    assert_contains(PAWL(0, "salvage", test->path.text, saved.text).output, "No commit is known");
    assert_contains(PAWL(1, "salvage", test->path.text, saved.text).errors, saved.text);
    assert_int_equal(hash_at(test, &saved), past.hashes[past.last_tsn]);
    remove_path(&saved);

    world_image image = take_image(test);
    *(uint8_t *)(frame_of_commit(image.files[WORLD_LOG], past.last_tsn - 2) + 1) ^= 1;
    install_image(test, &image);
    const cli_result checked = PAWL(1, "check", test->path.text);
    assert_string_equal(checked.output, "");
    assert_contains(checked.errors, "pawl.log is damaged");
    assert_contains(checked.errors, "pawl salvage");
    assert_contains(PAWL(1, "info", test->path.text).errors, "pawl.log is damaged");
    assert_contains(PAWL(1, "backup", test->path.text, saved.text).errors, "pawl.log is damaged");
    assert_contains(PAWL(0, "salvage", test->path.text, saved.text).output, "at least 3 commits");
    assert_image_stands(test, &image, WORLD_LOCK);
    assert_int_equal(hash_at(test, &saved), past.hashes[past.last_tsn - 3]);
    remove_path(&saved);

    install_image(test, &(world_image){{[WORLD_STORE] = image.files[WORLD_STORE]}});
    assert_contains(PAWL(0, "salvage", test->path.text, saved.text).output, "the last checkpoint");
    assert_int_equal(hash_at(test, &saved), past.hashes[past.last_tsn - 10]);
    free_image(&image);
}

static void backups_beside_a_flat_out_arena_hold_all_the_gold(fixture *test) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    const file_path copy = path_within(&test->folder, "copy");
    write_text_file(&spawns, SPAWNS_HEADER "fen,150,150,0,0,0,0,Newt,3,90,200,400,5000,500\n");
    program arena;
    start_program(&arena, OUTPUT_PIPE, ARENA(test, "--spawns", spawns.text));
    uint64_t ticks = 0;
    for (int round = 0; round < WORKLOAD(8, 2); round++) {
        /* Reading its events also keeps the arena from blocking on its output. */
        follow_to_durable_tick(&arena, ticks + 10);
        assert_contains(PAWL(0, "backup", test->path.text, copy.text).output, "Backed up to");
        assert_ok(pawl_check(copy.text, NULL, NULL));
        assert_ok(pawl_db_open(copy.text, &(pawl_options){0}, &test->db));
        ticks = stats_of(test).ticks;
        assert_true(ticks >= arena.durable.tick);
        int64_t gold = 0;
        pawl_txn *txn = begin(test);
        assert_ok(sum_amounts(txn, "Wallet", &gold));
        roll_back(txn);
        assert_int_equal(gold, GOLD);
        close_db(test);
        remove_path(&copy);
    }
    assert_contains(PAWL(0, "check", test->path.text).output, "A game has it open");
    assert_contains(PAWL(1, "salvage", test->path.text, copy.text).errors, test->path.text);
    assert_int_equal(kill(arena.pid, SIGINT), 0);
    finish_program(&arena, 0);
    assert_true(arena.done.trades > 0);
}

/* Kills a backup once it has written some of the store. It may be too late. */
static void kill_backup(const fixture *test, const file_path *copy) {
    const file_path store = path_within(copy, world_file_names[WORLD_STORE]);
    program child;
    start_program(&child, OUTPUT_PIPE, ARGUMENTS("pawl", "backup", test->path.text, copy->text));
    siginfo_t ended = {0};
    while (ended.si_pid == 0 && !(path_exists(&store) && size_of_file(&store) > 0)) {
        assert_int_equal(waitid(P_PID, (id_t)child.pid, &ended, WEXITED | WNOHANG | WNOWAIT), 0);
    }
    assert_int_equal(kill(child.pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, (id_t)child.pid, &ended, WEXITED | WNOWAIT), 0);
    finish_program(&child, ended.si_code == CLD_KILLED ? -SIGKILL : 0);
}

static void a_killed_backup_is_no_world_and_can_be_run_again(fixture *test) {
    add_players(test, WORKLOAD(40000, 4), 3, NULL);
    const uint64_t hash = hash_of(test);
    close_db(test);
    const file_path copy = path_within(&test->folder, "copy");
    kill_backup(test, &copy);
    for (int late = 0; pawl_check(copy.text, NULL, NULL) == PAWL_OK; late++) {
        assert_in_range(late, 0, 50);
        assert_int_equal(hash_at(test, &copy), hash);
        remove_path(&copy);
        kill_backup(test, &copy);
    }
    assert_true(path_exists(&copy));
    PAWL(1, "info", copy.text);
    /* Not even a game, which would make a new world in an empty folder, takes it. */
    assert_int_not_equal(pawl_db_open(copy.text, &test->options, &test->db), PAWL_OK);

    PAWL(0, "backup", test->path.text, copy.text);
    assert_contains(PAWL(1, "backup", test->path.text, copy.text).errors, copy.text);
    assert_int_equal(hash_at(test, &copy), hash);
    PAWL(1, "backup", test->path.text, test->path.text);
    assert_int_equal(hash_at(test, &test->path), hash);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(info_describes_a_world_open_or_closed),
        TEST_UNOPENED(check_finds_damage_and_salvage_says_what_is_lost),
        TEST_UNOPENED(backups_beside_a_flat_out_arena_hold_all_the_gold),
        TEST(a_killed_backup_is_no_world_and_can_be_run_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
