/* Systems detach a component and attach it again within a tick, while they also write its pages.
 * The log holds differences, so each way of reading it must still give the world that was. */
#include "support/sketch.h"
#include "support/ticks.h"
#include "support/wreck.h"

#include <pawl/admin.h>

#include <stdio.h>
#include <string.h>

enum { HEROES = 300, ROUNDS = WORKLOAD(60, 10), WORDS = 5, KINDS = 4, LONGEST = 9000 };

static const char *const kinds[KINDS] = {"Aura", "Chill", "Curse", "Note"};
static pawl_entity heroes[HEROES];

typedef struct held {
    int64_t words[WORDS];
    pawl_bytes bytes; /* only in a Note */
} held;

static size_t size_of(uint32_t kind) {
    return kind == KINDS - 1 ? sizeof(held) : offsetof(held, bytes);
}

static pawl_status change_note(pawl_txn *txn, pawl_entity hero, dice *random) {
    uint8_t bytes[LONGEST];
    const void *old = NULL;
    size_t size = 0;
    const size_t count = dice_below(random, dice_one_in(random, 4) ? LONGEST : 40);
    memset(bytes, (int)dice_below(random, 3), count);
    PAWL_TRY(pawl_txn_get(txn, hero, "Note.bytes", 1, &old, &size));
    const size_t first = dice_below(random, size + 1);
    const size_t part = count < size - first ? count : size - first;
    switch (dice_below(random, 4)) {
    case 0:
        return pawl_txn_set(txn, hero, "Note.bytes", 1, bytes, count);
    case 1:
        return pawl_txn_append(txn, hero, "Note.bytes", 1, bytes, count);
    case 2:
        return pawl_txn_patch(txn, hero, "Note.bytes", 1, first, bytes, part);
    default:
        return pawl_txn_remove(txn, hero, "Note.bytes", first, part);
    }
}

static pawl_status meddle(pawl_context *context, dice *random) {
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_entity hero = DICE_PICK(random, heroes);
    const uint32_t kind = dice_below(random, KINDS);
    held value = {{0}, {0}};
    value.words[dice_below(random, WORDS)] = dice_below(random, 3);
    const uint32_t choice = dice_below(random, 8);
    if (choice == 0) {
        EXPECT(pawl_commands_attach(pawl_context_commands(context), hero, kinds[kind], &value,
                                    size_of(kind)));
        return PAWL_OK;
    }
    if (choice < 4) {
        return pawl_txn_detach(txn, hero, kinds[kind]);
    }
    PAWL_TRY(pawl_txn_attach(txn, hero, kinds[kind], &value, size_of(kind)));
    for (uint32_t left = kind == KINDS - 1 ? dice_below(random, 4) : 0; left > 0; left--) {
        PAWL_TRY(change_note(txn, hero, random));
    }
    return choice == 4 ? pawl_txn_disable(txn, hero, kinds[kind]) : PAWL_OK;
}

static pawl_status write_pages(pawl_txn *txn, uint32_t kind, dice *random) {
    pawl_cursor *cursor = NULL;
    const uint32_t odds = 1 + dice_below(random, 20);
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.writes = kinds[kind]}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        uint8_t *values = pawl_run_column_mut(run, kinds[kind], size_of(kind));
        EXPECT(values != NULL);
        for (uint32_t i = 0; i < run->count; i++) {
            values[i * size_of(kind)] ^= dice_one_in(random, odds);
        }
    }
    return pawl_cursor_close(cursor);
}

static pawl_status stir(pawl_context *context) {
    dice *random = context->user;
    for (int pass = 0; pass < 3; pass++) {
        for (uint32_t left = dice_below(random, 150); left > 0; left--) {
            PAWL_TRY(meddle(context, random));
        }
        PAWL_TRY(write_pages(pawl_context_txn(context), dice_below(random, KINDS), random));
    }
    return PAWL_OK;
}

static void start(fixture *test) {
    static const char *const names[] = {"first", "second", "third"};
    test->options.page_budget_bytes = dice_one_in(&test->random, 2) ? 256 << 10 : 0;
    open_without_threads(test);
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        add_system(test, (pawl_system){names[i], &test->random, stir,
                                       .writes = "Aura, Chill, Curse, Note"});
    }
}

static void assert_folder(const fixture *test, file_path path, uint64_t hash) {
    fixture tool = {
        .path = path,
        .options = {.read_only = true, .page_budget_bytes = test->options.page_budget_bytes}};
    open_db(&tool);
    assert_int_equal(hash_of(&tool), hash);
    close_db(&tool);
}

static void a_reader_a_backup_and_a_recovery_give_the_same_world(fixture *test) {
    declare(test, "Aura versioned+attachable words:i64[5]; Chill single+attachable words:i64[5]; "
                  "Curse commit+attachable words:i64[5]; Note versioned+attachable words:i64[5] "
                  "bytes:bytes[]; Gold versioned amount:i32; Hero = Gold");
    start(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", NULL, 0, HEROES, heroes));
    commit(txn);
    for (int round = 0; round < ROUNDS; round++) {
        name_variant(test, "round %d", round);
        txn = dice_one_in(&test->random, 3) ? begin(test) : NULL;
        step(test, 1 + dice_below(&test->random, 3), 1);
        if (txn != NULL) {
            roll_back(txn);
        }
        assert_ok(dice_one_in(&test->random, 4) ? pawl_db_checkpoint(test->db)
                                                : pawl_db_flush(test->db));
        const uint64_t hash = hash_of(test);
        assert_folder(test, test->path, hash);
        if (round % 10 == 5) {
            char name[16];
            (void)snprintf(name, sizeof name, "copy%d", round);
            const file_path copy = path_within(&test->folder, name);
            assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
            assert_folder(test, copy, hash);
        }
        if (dice_one_in(&test->random, 4)) {
            assert_ok(pawl_runtime_destroy(test->runtime));
            test->runtime = NULL;
            abandon_db(test);
            start(test);
            assert_int_equal(hash_of(test), hash);
        }
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_reader_a_backup_and_a_recovery_give_the_same_world)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
