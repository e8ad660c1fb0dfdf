/* What the tools write is private, is read back, and after a salvage repeats no id. */
#include "support/guest.h"
#include "support/wreck.h"

#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum tool { BACKUP, SALVAGE, BUILDER, TOOLS } tool;

static const char marker[] = "a marked value";

static pawl_status build_marked_world(const file_path *path, const pawl_options *options) {
    const pawl_entity player = {4096};
    Name name = {""};
    memcpy(name.text, marker, sizeof marker);
    pawl_builder *builder = NULL;
    assert_ok(pawl_builder_begin(path->text, options, &builder));
    assert_ok(pawl_builder_set_counter(builder, "last_id:Player", player.id));
    const pawl_initial value = PAWL_INITIAL(Name, &name);
    assert_ok(pawl_builder_add(builder, player, "Player", &value, 1, NULL));
    return pawl_builder_finish(builder);
}

static pawl_status run_tool(const fixture *test, tool chosen, const file_path *copy) {
    if (chosen == BUILDER) {
        return build_marked_world(copy, &test->options);
    }
    return chosen == BACKUP ? pawl_backup(test->path.text, copy->text, &test->options, NULL)
                            : pawl_salvage(test->path.text, copy->text, &test->options, NULL);
}

static void assert_mode(file_path path, mode_t mode) {
    struct stat found;
    assert_int_equal(stat(path.text, &found), 0);
    assert_int_equal(found.st_mode & 0777, mode);
}

static pawl_status idle(pawl_context *context) {
    (void)context;
    return PAWL_OK;
}

static void copies_and_traces_are_private(fixture *test) {
    const file_path copy = path_within(&test->folder, "copy");
    const file_path trace = path_within(&test->folder, "trace");
    assert_ok(pawl_runtime_create(test->db, &(pawl_runtime_options){.trace_path = trace.text},
                                  &test->runtime));
    add_system(test, (pawl_system){.name = "idle", .run = idle});
    step(test, 1, 1);
    close_db(test);
    assert_mode(trace, 0600);
    assert_int_equal(chmod(test->path.text, 0755), 0);
    assert_int_equal(chmod(path_within(&test->path, "data.mdb").text, 0644), 0);
    for (tool chosen = 0; chosen < TOOLS; chosen++) {
        assert_ok(run_tool(test, chosen, &copy));
        assert_mode(copy, 0700);
        assert_mode(path_within(&copy, "data.mdb"), 0600);
        assert_mode(path_within(&copy, "pawl.log"), 0600);
        remove_path(&copy);
    }
}

typedef struct bad_disk {
    file_path copy;
    bool has_struck;
} bad_disk;

/* Changes the marked value in the copy's store, wherever that file holds it by now. */
static pawl_status spoil_the_copy(void *user, const pawl_progress *progress) {
    (void)progress;
    bad_disk *disk = user;
    FILE *file = fopen(path_within(&disk->copy, "data.mdb").text, "r+e");
    char page[4096];
    for (off_t at = 0; file != NULL && pread(fileno(file), page, sizeof page, at) == sizeof page;
         at += (off_t)sizeof page) {
        const char *found = memmem(page, sizeof page, marker, strlen(marker));
        if (found != NULL) {
            disk->has_struck = pwrite(fileno(file), "A", 1, at + (found - page)) == 1;
        }
    }
    EXPECT(file == NULL || fclose(file) == 0);
    return PAWL_OK;
}

static void a_copy_that_does_not_read_back_is_removed(fixture *test) {
    bad_disk disk = {.copy = path_within(&test->folder, "copy")};
    test->options = game_schema();
    assert_ok(build_marked_world(&test->path, &test->options));
    test->options.on_progress = spoil_the_copy;
    test->options.user = &disk;
    for (tool chosen = 0; chosen < TOOLS; chosen++) {
        name_variant(test, "tool %d", (int)chosen);
        disk.has_struck = false;
        assert_status(PAWL_IO, run_tool(test, chosen, &disk.copy));
        assert_error_mentions("does not read back");
        assert_true(disk.has_struck);
        assert_false(path_exists(&disk.copy));
    }
}

typedef struct issued_ids {
    pawl_entity spawned;
    pawl_entity queued;
    pawl_client client;
} issued_ids;

static pawl_status queue_player(pawl_context *context) {
    pawl_entity *queued = context->user;
    *queued = pawl_commands_spawn(pawl_context_commands(context), "Player", NULL, 0);
    return PAWL_OK;
}

/* Opens the world, issues an id of each kind, and closes it. */
static issued_ids play(fixture *test) {
    static guest visitor;
    static issued_ids ids;
    open_db(test);
    ids.spawned = add_player(test, 1);
    add_system(test, (pawl_system){.name = "queue", .run = queue_player, .user = &ids.queued});
    pawl_hub *hub = open_hub(test, (pawl_hub_options){0});
    assert_ok(guest_join(&visitor, hub, PAWL_PLAYER));
    ids.client = visitor.client;
    step(test, 1, 1);
    assert_ok(guest_leave(&visitor));
    close_db(test);
    return ids;
}

/* Plays twice, and then loses all that: the store is put back, and the log is gone. */
static issued_ids play_and_lose(fixture *test) {
    world_image before = take_image(test);
    (void)play(test);
    const issued_ids lost = play(test);
    install_image(test, &(world_image){.files[WORLD_STORE] = before.files[WORLD_STORE]});
    free_image(&before);
    return lost;
}

static void move_to_salvage(fixture *test, const file_path *damaged, const char *name) {
    test->path = path_within(&test->folder, name);
    assert_ok(pawl_salvage(damaged->text, test->path.text, NULL, NULL));
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

static void assert_later(issued_ids next, issued_ids lost) {
    assert_true(next.spawned.id > lost.spawned.id);
    assert_true(next.queued.id > lost.queued.id);
    assert_true(next.client.id > lost.client.id);
}

/* The first round loses the world's first hub, and the others salvage a salvage. */
static void no_salvage_issues_a_lost_id_again(fixture *test) {
    static const char *const names[] = {"first", "second", "third"};
    close_db(test);
    for (size_t round = 0; round < PAWL_COUNT(names); round++) {
        const issued_ids lost = play_and_lose(test);
        const file_path damaged = test->path;
        move_to_salvage(test, &damaged, names[round]);
        assert_later(play(test), lost);
    }
}

static void two_salvages_of_one_folder_issue_different_ids(fixture *test) {
    close_db(test);
    const file_path original = test->path;
    move_to_salvage(test, &original, "first");
    const issued_ids first = play(test);
    move_to_salvage(test, &original, "second");
    const issued_ids second = play(test);
    assert_int_not_equal(first.spawned.id, second.spawned.id);
    assert_int_not_equal(first.queued.id, second.queued.id);
    assert_int_not_equal(first.client.id, second.client.id);
}

static void a_leap_stops_at_the_last_id(fixture *test) {
    const file_path original = test->path;
    pawl_builder *builder = NULL;
    pawl_entity player;
    test->options = game_schema();
    assert_ok(pawl_builder_begin(original.text, &test->options, &builder));
    assert_ok(pawl_builder_set_counter(builder, "last_id:Player", (UINT64_C(1) << 63) - 40960));
    assert_ok(pawl_builder_finish(builder));
    move_to_salvage(test, &original, "saved");
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_status(PAWL_LIMIT, spawn_player(txn, 1, &player));
    roll_back(txn);
}

int main(void) {
    umask(0);
    const struct CMUnitTest tests[] = {
        TEST(copies_and_traces_are_private),
        TEST_UNOPENED(a_copy_that_does_not_read_back_is_removed),
        TEST(no_salvage_issues_a_lost_id_again),
        TEST(two_salvages_of_one_folder_issue_different_ids),
        TEST_UNOPENED(a_leap_stops_at_the_last_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
