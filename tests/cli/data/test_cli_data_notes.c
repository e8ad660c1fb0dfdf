/* A world's clients, and whether it is new, through every way of copying it. */
#include "support/cli.h"
#include "support/sketch.h"
#include "support/ticks.h"

#include <pawl/clients.h>
#include <pawl/tools.h>

#include <stdlib.h>
#include <string.h>

#define SCHEMA "Tally versioned n:u64; Hero = Tally"
#define ACCOUNT UINT64_C(0xfedcba9876543210) /* more than one counter can hold */

typedef enum { BY_DUMP, BY_BACKUP, BY_MIGRATION, WAYS } way;

/* Closes the world, copies it, and opens the copy in its place. */
static void move_world(fixture *test, way how) {
    close_db(test);
    if (how == BY_MIGRATION) {
        migrate_to(test, SCHEMA "; Anvil = Tally");
        return;
    }
    const file_path original = test->path;
    const file_path moved = path_within(&test->folder, "moved");
    assert_int_equal(rename(original.text, moved.text), 0);
    if (how == BY_BACKUP) {
        assert_ok(pawl_backup(moved.text, original.text, NULL, NULL));
    } else {
        const char *dump = PAWL(0, "dump", moved.text).output;
        PAWL_WITH_INPUT(0, dump, "load", original.text, "-");
        assert_string_equal(PAWL(0, "dump", original.text).output, dump);
    }
    remove_path(&moved);
    open_db(test);
}

/* ---- Clients ---- */

typedef struct {
    pawl_hub *hub;
    pawl_entity hero;
    size_t departures;
    pawl_client departed;
    pawl_client_info info; /* of that one */
} door;

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user, (void)credentials, (void)size;
    *account = ACCOUNT;
    return PAWL_PLAYER;
}

static pawl_status keep_door(pawl_context *context) {
    door *kept = context->user;
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *listed = NULL;
    for (size_t i = pawl_clients_joined(clients, &listed); i > 0; i--) {
        PAWL_TRY(pawl_clients_bind(clients, listed[i - 1], kept->hero));
    }
    for (size_t i = pawl_clients_left(clients, &listed); i > 0; i--) {
        kept->departures++;
        kept->departed = listed[i - 1];
        PAWL_TRY(pawl_clients_info(clients, kept->departed, &kept->info));
    }
    return PAWL_OK;
}

static void open_door(fixture *test, door *kept) {
    start_runtime(test, (pawl_runtime_options){.workers = 1});
    assert_ok(
        pawl_runtime_open_hub(test->runtime, &(pawl_hub_options){.admit = admit}, &kept->hub));
    add_system(test, (pawl_system){.name = "door", .run = keep_door, .user = kept});
}

static pawl_client let_in(fixture *test, const door *kept) {
    pawl_client client = {0};
    assert_ok(pawl_hub_join(kept->hub, "", 0, &client));
    step(test, 2, 1000);
    return client;
}

static pawl_client host_a_client(fixture *test, door *kept) {
    open_as(test, SCHEMA);
    *kept = (door){.hero = spawn_bare(test, "Hero")};
    open_door(test, kept);
    return let_in(test, kept);
}

static void a_copy_delivers_departures_and_repeats_no_id(fixture *test) {
    for (way how = 0; how < WAYS; how++) {
        name_variant(test, "way %d", how);
        door kept;
        const pawl_client first = host_a_client(test, &kept);
        move_world(test, how);
        assert_int_equal(kept.departures, 0);
        open_door(test, &kept);
        assert_int_not_equal(let_in(test, &kept).id, first.id);
        assert_int_equal(kept.departures, 1);
        assert_int_equal(kept.departed.id, first.id);
        assert_int_equal(kept.info.account, ACCOUNT);
        assert_int_equal(kept.info.entity.id, kept.hero.id);
        close_db(test);
        erase_db(test);
    }
}

static void wrong_notes_are_refused(fixture *test) {
    door kept;
    (void)host_a_client(test, &kept);
    close_db(test);
    const char *dump = PAWL(0, "dump", test->path.text).output;
    const char *end = strstr(dump, "}}\n"); /* of the counters */
    assert_contains(dump, "\"note:2\":");
    assert_null(strstr(dump, "\"note:3\":"));
    const file_path copy = path_within(&test->folder, "copy");
    static const char *const cases[][2] = {
        {"note:3", "0"},    {"note:3", "6"},    {"note:4", "1"},
        {"note:", "1"},     {"note:3x", "1"},   {"note:3:0", "1"},
        {"note:0:", "1"},   {"note:0:12", "1"}, {"note:0:11", "4294967296"},
        {"note:0:1x", "1"}, {"note:-1", "1"},   {"still_new", "2"}};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s of %s", cases[i][0], cases[i][1]);
        char *wrong = NULL;
        assert_true(asprintf(&wrong, "%.*s,\"%s\":%s%s", (int)(end - dump), dump, cases[i][0],
                             cases[i][1], end) > 0);
        const char *errors = PAWL_WITH_INPUT(1, wrong, "load", copy.text, "-").errors;
        assert_contains(errors, cases[i][0]);
        assert_contains(errors, "cannot have the value");
        assert_false(path_exists(&copy));
        free(wrong);
    }
}

/* ---- New worlds ---- */

static pawl_status note_newness(pawl_context *context, bool world_is_new) {
    *(int *)context->user = world_is_new;
    return PAWL_OK;
}

/* Runs a tick, and returns what the first-tick hook was told. */
static bool starts_as_new(fixture *test) {
    int is_new = -1;
    start_runtime(test, (pawl_runtime_options){.on_first_tick = note_newness, .user = &is_new});
    step(test, 1, 1000);
    assert_int_not_equal(is_new, -1);
    return is_new == 1;
}

static void a_copy_is_new_exactly_if_the_original_was(fixture *test) {
    enum { EMPTY, HAS_COMMITS, HAS_TICKED, AGES };
    for (int variant = 0; variant < WAYS * AGES; variant++) {
        const int age = variant % AGES;
        name_variant(test, "way %d, age %d", variant / AGES, age);
        open_as(test, SCHEMA);
        if (age != EMPTY) {
            spawn_bare(test, "Hero");
        }
        if (age == HAS_TICKED) {
            assert_true(starts_as_new(test));
        }
        move_world(test, (way)(variant / AGES));
        assert_int_equal(starts_as_new(test), age != HAS_TICKED);
        close_db(test);
        erase_db(test);
    }
}

/* Its game has seen it as not new, and would populate it a second time. */
static void a_dump_of_version_1_with_commits_is_not_new(fixture *test) {
    static const char dump[] =
        "{\"pawl_dump\":1,\"schema\":{\"components\":[{\"name\":\"Tally\",\"mode\":\"versioned\","
        "\"fields\":[{\"name\":\"n\",\"type\":\"u64\"}]}],\"archetypes\":[{\"name\":\"Hero\","
        "\"components\":[\"Tally\"]}]},\"counters\":{\"tsn\":1,\"ticks_fenced\":0,"
        "\"ticks_begun\":0,\"game_time_ns\":0,\"last_id:Hero\":4096}}\n"
        "{\"id\":4096,\"archetype\":\"Hero\",\"components\":{\"Tally\":{\"n\":9}}}\n"
        "{\"end\":true,\"entities\":1}\n";
    for (way how = 0; how <= WAYS; how++) {
        name_variant(test, "way %d", how);
        PAWL_WITH_INPUT(0, dump, "load", test->path.text, "-");
        open_as(test, SCHEMA);
        spawn_bare(test, "Hero");
        if (how != WAYS) {
            move_world(test, how);
        }
        assert_false(starts_as_new(test));
        close_db(test);
        erase_db(test);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_copy_delivers_departures_and_repeats_no_id),
        TEST_UNOPENED(wrong_notes_are_refused),
        TEST_UNOPENED(a_copy_is_new_exactly_if_the_original_was),
        TEST_UNOPENED(a_dump_of_version_1_with_commits_is_not_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
