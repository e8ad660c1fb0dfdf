/* Attached components and tags against a model, in an application's transactions. */
#include "support/camp.h"
#include "support/heap.h"
#include "support/task.h"

#include <pawl/admin.h>

#include <stdlib.h>

enum { READERS = 3 };

typedef struct reader {
    pawl_txn *txn;
    camp *seen;
} reader;

static camp *open_camp(fixture *test, size_t size) {
    camp_declare(&test->options);
    open_db(test);
    camp *model = camp_copy(NULL);
    model->size = size;
    pawl_txn *txn = begin(test);
    assert_ok(camp_fill(txn, model, &test->random));
    commit(txn);
    return model;
}

static void assert_sees(fixture *test, pawl_txn *txn, const camp *model, bool is_old) {
    assert_ok(camp_check(txn, model, is_old));
    for (int i = 0; i < 6; i++) {
        assert_ok(camp_check_query(txn, model, &test->random, is_old));
    }
}

static void assert_stored(fixture *test, const camp *model) {
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_sees(test, txn, model, false);
    roll_back(txn);
}

static void end_reader(fixture *test, reader *old) {
    if (old->txn != NULL) {
        assert_sees(test, old->txn, old->seen, true);
        roll_back(old->txn);
        free(old->seen);
        *old = (reader){0};
    }
}

static void play_round(fixture *test, camp *model) {
    camp *changed = camp_copy(model);
    pawl_txn *txn = begin(test);
    assert_ok(camp_play(txn, changed, &test->random));
    if (dice_one_in(&test->random, 8)) {
        assert_ok(camp_check(txn, changed, false));
    }
    if (dice_one_in(&test->random, 6)) {
        roll_back(txn);
    } else {
        commit(txn);
        camp_settle(changed);
        *model = *changed;
    }
    free(changed);
}

static void follow_the_model(fixture *test) {
    camp *model = open_camp(test, CAMP_BEINGS);
    reader readers[READERS] = {0};
    uint64_t rows_moved = 0;
    for (int round = 1; round <= WORKLOAD(400, 8); round++) {
        name_variant(test, "round %d", round);
        play_round(test, model);
        reader *old = &readers[dice_below(&test->random, READERS)];
        if (dice_one_in(&test->random, 5)) {
            end_reader(test, old);
            if (dice_one_in(&test->random, 3)) {
                *old = (reader){begin_with(test, (pawl_txn_options){.read_only = true}),
                                camp_copy(model)};
            }
        }
        if (dice_one_in(&test->random, 3)) {
            assert_ok(pawl_db_fence(test->db, 0));
        }
        if (round % 50 != 0) {
            continue;
        }
        for (size_t i = 0; i < READERS; i++) {
            end_reader(test, &readers[i]);
        }
        assert_stored(test, model);
        const uint64_t hash = hash_of(test);
        rows_moved += stats_of(test).rows_moved;
        reopen_db(test);
        assert_int_equal(hash_of(test), hash);
        camp_rekindle(test, model);
        assert_stored(test, model);
    }
    assert_true(rows_moved > 0 || UNDER_THREAD_SANITIZER);
    close_db(test);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    free(model);
}

static void transactions_follow_the_model(fixture *test) {
    follow_the_model(test);
}

static void transactions_follow_the_model_under_a_page_budget(fixture *test) {
    test->random.state += 1000;
    test->options.page_budget_bytes = 32 << 10;
    test->options.checkpoint_bytes = SEGMENT_BYTES;
    follow_the_model(test);
}

/* Goes on after the failure, which must have changed nothing unless it forbids the commit. */
static bool change_without_memory(fixture *test, camp *model, uint64_t failing) {
    dice random = {dice_seed() + failing / 8};
    camp *changed = camp_copy(model);
    pawl_txn *txn = begin(test);
    fail_own_allocation(failing % 8 * 10 + failing / 8 % 10 + 1);
    for (int i = 0; i < 80; i++) {
        const pawl_status status = i % 8 == 7 ? camp_check_query(txn, changed, &random, false)
                                              : camp_change(txn, changed, &random);
        if (status == PAWL_NO_MEMORY && i % 8 != 7) {
            assert_ok(camp_check(txn, changed, false));
        } else if (status != PAWL_NO_MEMORY) {
            assert_ok(status);
        }
    }
    const pawl_status status = pawl_txn_commit(txn, NULL);
    const bool has_failed = fail_own_allocation(0);
    assert_status(status == PAWL_OK || !has_failed ? PAWL_OK : PAWL_NO_MEMORY, status);
    if (status == PAWL_OK) {
        camp_settle(changed);
        *model = *changed;
    }
    free(changed);
    return status != PAWL_OK;
}

/* A transaction keeps its memory for the next, so each round starts from an open. */
static void a_lack_of_memory_changes_nothing(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    camp *model = open_camp(test, 60);
    int failed_commits = 0;
    for (uint64_t round = 0; round < WORKLOAD(160, 5); round++) {
        name_variant(test, "round %d", (int)round);
        failed_commits += change_without_memory(test, model, round);
        assert_stored(test, model);
        close_db(test);
        assert_int_equal(memory->bytes, 0);
        open_db(test);
        camp_rekindle(test, model);
    }
    assert_true(failed_commits > 0 || UNDER_THREAD_SANITIZER);
    free(model);
}

enum { CARRIERS = 200, TOKENS = 70, TRADERS = 3 };

typedef struct trader {
    pawl_db *db;
    const pawl_entity *carriers;
    dice random;
} trader;

/* A token is a Note whose text is as long as its amount, and the tag beside it. */
static pawl_status give_token(pawl_txn *txn, pawl_entity carrier, int64_t length) {
    PAWL_TRY(pawl_txn_attach(txn, carrier, "Note", &(camp_note){length}, sizeof(camp_note)));
    PAWL_TRY(pawl_txn_set(txn, carrier, "Note.text", 1, "abcdefghijklmnopqrstuvwxyz", length));
    return PAWL_ATTACH_TAG(txn, carrier, "Stunned");
}

static pawl_status pass_token(pawl_txn *txn, void *user) {
    trader *self = user;
    const pawl_entity from = self->carriers[dice_below(&self->random, CARRIERS)];
    const pawl_entity to = self->carriers[dice_below(&self->random, CARRIERS)];
    bool gives = false;
    bool has = false;
    PAWL_TRY(pawl_txn_has(txn, from, "Note", &gives));
    PAWL_TRY(pawl_txn_has(txn, to, "Stunned", &has));
    if (!gives || has) {
        return PAWL_OK;
    }
    PAWL_TRY(pawl_txn_detach(txn, from, "Note"));
    PAWL_TRY(pawl_txn_detach(txn, from, "Stunned"));
    return give_token(txn, to, 1 + dice_below(&self->random, 26));
}

static pawl_status count_tokens(pawl_txn *txn, void *user) {
    (void)user;
    pawl_cursor *cursor = NULL;
    uint64_t count = 0;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Note", .with = "Stunned"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL; count += run->count) {
        const camp_note *notes = pawl_run_column(run, "Note", sizeof *notes);
        for (uint32_t i = 0; i < run->count; i++) {
            const char *text = NULL;
            PAWL_TRY(pawl_txn_get_text(txn, run->entities[i], "Note.text", &text));
            EXPECT(text[notes[i].amount - 1] == 'a' + notes[i].amount - 1);
            EXPECT(text[notes[i].amount] == 0);
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    EXPECT(count == TOKENS);
    PAWL_TRY(pawl_query_count(txn, &(pawl_query){.without = "Stunned"}, &count));
    EXPECT(count == CARRIERS - TOKENS);
    PAWL_TRY(pawl_query_count(
        txn, &(pawl_query){PAWL_WHERE({"Note.text", PAWL_GE, pawl_text("a")})}, &count));
    EXPECT(count == TOKENS);
    return PAWL_OK;
}

static pawl_status trade(void *user) {
    trader *self = user;
    for (int i = 0; i < WORKLOAD(6000, 4); i++) {
        PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.durability = PAWL_DEFERRED},
                                UINT32_MAX, pass_token, self, NULL));
        if (i % 20 == 0) {
            PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.read_only = true}, 1,
                                    count_tokens, NULL, NULL));
        }
        if (i % 100 == 0) {
            PAWL_TRY(pawl_db_fence(self->db, 0));
        }
    }
    return PAWL_OK;
}

static void threads_that_pass_tokens_on_neither_lose_nor_copy_one(fixture *test) {
    pawl_entity carriers[CARRIERS];
    trader traders[TRADERS];
    task tasks[TRADERS];
    camp_declare(&test->options);
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", NULL, 0, CARRIERS, carriers));
    for (size_t i = 0; i < TOKENS; i++) {
        assert_ok(give_token(txn, carriers[i], 1));
    }
    commit(txn);
    for (size_t i = 0; i < TRADERS; i++) {
        traders[i] = (trader){test->db, carriers, {dice_roll(&test->random)}};
        start_task(&tasks[i], trade, &traders[i]);
    }
    assert_ok(join_tasks(tasks, TRADERS));
    reopen_db(test);
    assert_ok(pawl_txn_retry(test->db, NULL, 1, count_tokens, NULL, NULL));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(transactions_follow_the_model),
        TEST_UNOPENED(transactions_follow_the_model_under_a_page_budget),
        TEST_UNOPENED(a_lack_of_memory_changes_nothing),
        TEST_UNOPENED(threads_that_pass_tokens_on_neither_lose_nor_copy_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
