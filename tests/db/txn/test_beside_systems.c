/* What a transaction may see and commit in the middle of a system's tick. */
#include "support/task.h"
#include "support/ticks.h"

typedef struct scene {
    fixture *test;
    pawl_entity first;
    pawl_entity second;
    pawl_query query;
    bool by_query;
    bool reads_first;
    pawl_status status;
} scene;

static pawl_status queue_an_item(pawl_context *context) {
    EXPECT(PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Item",
                            {"Wallet", &(int64_t){7}, sizeof(int64_t)})
               .id != 0);
    return PAWL_OK;
}

/* Spawns a player only if the query finds nothing. */
static pawl_status join_if_empty(void *user) {
    scene *stage = user;
    pawl_txn *txn = NULL;
    uint64_t count = 0;
    PAWL_TRY(
        pawl_txn_begin(stage->test->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
    PAWL_TRY(pawl_query_count(txn, &stage->query, &count));
    PAWL_TRY(count == 0 ? spawn_player(txn, 0, NULL) : PAWL_OK);
    stage->status = pawl_txn_commit(txn, NULL);
    return PAWL_OK;
}

static pawl_status let_another_thread_join(pawl_context *context) {
    task other;
    start_task(&other, join_if_empty, context->user);
    return join_tasks(&other, 1);
}

static void a_query_that_misses_a_queued_spawn_conflicts(fixture *test) {
    const struct {
        pawl_query query;
        pawl_status status;
    } cases[] = {{{.archetype = "Item"}, PAWL_CONFLICT},
                 {{PAWL_WHERE({"Wallet.amount", PAWL_EQ, pawl_int(7)})}, PAWL_CONFLICT},
                 {{PAWL_WHERE({"Wallet.amount", PAWL_GT, pawl_int(7)})}, PAWL_OK},
                 {{.archetype = "Chest"}, PAWL_OK}};
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "query %zu", i);
        scene stage = {.test = test, .query = cases[i].query};
        erase_db(test);
        open_db(test);
        add_system(test, (pawl_system){"queue", .run = queue_an_item, .spawns = "Item"});
        add_system(test, (pawl_system){"wait", &stage, let_another_thread_join, .reads = "Blob",
                                       .after = "queue"});
        step(test, 1, 1);
        assert_int_equal(stage.status, cases[i].status);
        assert_int_equal(stored_count(test, "Player"), cases[i].status == PAWL_OK);
    }
}

static pawl_status audit_round_a_transfer(pawl_context *context) {
    scene *stage = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_txn *side = NULL;
    int64_t amount = 0;
    if (stage->reads_first) {
        PAWL_TRY(stage->by_query ? sum_amounts(txn, "Bank", &amount)
                                 : read_amount(txn, stage->first, "Bank", &amount));
    }
    PAWL_TRY(
        pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &side));
    PAWL_TRY(add_amount(side, stage->first, "Bank", -5));
    PAWL_TRY(add_amount(side, stage->second, "Bank", 5));
    PAWL_TRY(pawl_txn_commit(side, NULL));
    stage->status = read_amount(txn, stage->second, "Bank", &amount);
    EXPECT(stage->status != PAWL_OK || amount == 15);
    return PAWL_OK;
}

static void a_system_sees_no_half_of_its_side_transaction(fixture *test) {
    for (unsigned variant = 0; variant < 3; variant++) {
        name_variant(test, "variant %u", variant);
        scene stage = {.first = add_player(test, 10),
                       .second = add_player(test, 10),
                       .reads_first = variant > 0,
                       .by_query = variant > 1};
        start_runtime(test, (pawl_runtime_options){0});
        add_system(test, (pawl_system){"audit", &stage, audit_round_a_transfer, .writes = "Bank"});
        step(test, 1, 1);
        assert_int_equal(stage.status, stage.reads_first ? PAWL_CONFLICT : PAWL_OK);
    }
}

enum { WAITERS = 6 };

typedef struct waiter {
    fixture *test;
    pawl_entity player;
    atomic_bool is_ready;
    task thread;
} waiter;

static pawl_status pay_one(void *user) {
    waiter *self = user;
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(self->test->db, &(pawl_txn_options){.durability = PAWL_GROUP}, &txn));
    PAWL_TRY(add_amount(txn, self->player, "Wallet", 1));
    atomic_store(&self->is_ready, true);
    return pawl_txn_commit(txn, NULL);
}

/* It takes the first waiter's wallet, and lets all of them queue up. */
static pawl_status hold_wallets(pawl_context *context) {
    waiter *waiters = context->user;
    PAWL_TRY(add_amount(pawl_context_txn(context), waiters[0].player, "Wallet", 100));
    for (size_t i = 0; i < WAITERS; i++) {
        start_task(&waiters[i].thread, pay_one, &waiters[i]);
        EXPECT(await_flag(&waiters[i].is_ready, PATIENCE_MS));
    }
    sleep_ms(30);
    for (size_t i = 0; i < WAITERS; i++) {
        EXPECT(!atomic_load(&waiters[i].thread.done));
    }
    return PAWL_OK;
}

static void commits_that_waited_for_a_system_each_get_their_own_outcome(fixture *test) {
    waiter waiters[WAITERS] = {0};
    for (size_t i = 0; i < WAITERS; i++) {
        waiters[i].test = test;
        waiters[i].player = add_player(test, 0);
    }
    add_system(test, (pawl_system){"hold", waiters, hold_wallets, .writes = "Wallet"});
    step(test, 1, 1);
    assert_status(PAWL_CONFLICT, join_task(&waiters[0].thread));
    assert_error_mentions("was written by another commit");
    for (size_t i = 1; i < WAITERS; i++) {
        assert_ok(join_task(&waiters[i].thread));
    }
    reopen_db(test);
    for (size_t i = 0; i < WAITERS; i++) {
        assert_int_equal(stored_amount(test, waiters[i].player, "Wallet"), i == 0 ? 100 : 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(commits_that_waited_for_a_system_each_get_their_own_outcome),

        TEST(a_query_that_misses_a_queued_spawn_conflicts),
        TEST(a_system_sees_no_half_of_its_side_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
