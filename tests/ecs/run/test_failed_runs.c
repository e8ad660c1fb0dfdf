/* A failed run leaves nothing behind, whatever the kind of system and the storage mode. */
#include "support/ticks.h"

enum { PLAYERS = 3000 };

typedef struct job {
    const char *component;
    bool fails;
    pawl_entity players[PLAYERS];
    float dt;
} job;

/* Fails in the run of the last player, after it has written that too. */
static pawl_status raise_rows(pawl_context *context, pawl_run *run) {
    const job *work = context->user;
    raise_column(run, work->component);
    const bool is_last = run->entities[run->count - 1].id == work->players[PLAYERS - 1].id;
    return work->fails && is_last ? always_fail(context) : PAWL_OK;
}

static pawl_status raise_by_id(pawl_context *context) {
    const job *work = context->user;
    for (uint32_t i = context->chunk; i < PLAYERS; i += context->chunk_count) {
        PAWL_TRY(add_amount(pawl_context_txn(context), work->players[i], work->component, 1));
    }
    return work->fails && context->chunk == 0 ? always_fail(context) : PAWL_OK;
}

static void assert_all_are(const fixture *test, const job *work, int64_t amount) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PLAYERS; i++) {
        assert_int_equal(amount_of(txn, work->players[i], work->component), amount);
    }
    assert_int_equal(count_of_amount(txn, work->component, amount), PLAYERS);
    roll_back(txn);
}

static void a_failed_run_is_undone(fixture *test) {
    static const char *const components[] = {"Wallet", "Bank", "Health", "Mana"};
    job *work = share_memory(test, sizeof *work);
    open_for_slicing(test);
    add_players(test, PLAYERS, 0, work->players);
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        const char *component = work->component = components[i];
        const pawl_query query = {.writes = component};
        const pawl_system systems[] = {
            {"serial", work, .each = raise_rows, .query = &query},
            {"parallel", work, .each = raise_rows, .query = &query, .parallel = true},
            {"filtered", work, .each = raise_rows, .query = &query, .changed = component},
            {"by_id", work, raise_by_id, .writes = component},
            {"chunked", work, raise_by_id, .writes = component, .chunks = 7}};
        for (int64_t k = 0; k < (int64_t)PAWL_COUNT(systems); k++) {
            name_variant(test, "%s, %s", component, systems[k].name);
            start_runtime(test, (pawl_runtime_options){.workers = 2});
            add_system(test, systems[k]);
            work->fails = true;
            assert_step_fails(test, systems[k].name, "out of luck");
            assert_all_are(test, work, k);
            work->fails = false;
            step(test, 1, 1);
            assert_all_are(test, work, k + 1);
        }
        reopen_db(test);
        assert_all_are(test, work, (int64_t)PAWL_COUNT(systems));
    }
}

static pawl_status note_dt(pawl_context *context) {
    job *work = context->user;
    work->dt = context->dt;
    return work->fails ? always_fail(context) : PAWL_OK;
}

static void the_time_of_a_failed_run_is_owed_across_a_restart(fixture *test) {
    job *work = share_memory(test, sizeof *work);
    const pawl_system system = {"clock", work, .run = note_dt};
    add_system(test, system);
    step(test, 2, OS_SECOND_NS);
    work->fails = true;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(pawl_runtime_step(test->runtime, OS_SECOND_NS), PAWL_SYSTEM_FAILED);
    }
    reopen_db(test);
    work->fails = false;
    add_system(test, system);
    step(test, 1, OS_SECOND_NS);
    assert_true(work->dt == 3);
    reopen_db(test);
    add_system(test, system);
    step(test, 1, OS_SECOND_NS);
    assert_true(work->dt == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_failed_run_is_undone),
        TEST(the_time_of_a_failed_run_is_owed_across_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
