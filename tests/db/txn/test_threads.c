/* Threads that trade and read at once, alone and beside a ticking runtime. */
#include "support/market.h"
#include "support/task.h"

#include "recovery/open/testing.h"

#include <sched.h>

enum { TRADERS = 3, TRADES_EACH = WORKLOAD(1500, 3), MANY_ATTEMPTS = 1000000 };

typedef struct visitor {
    pawl_db *db;
    market_trader trader;
    const atomic_bool *closing;
} visitor;

/* The yield makes transactions overlap even on one core. */
static pawl_status trade_slowly(pawl_txn *txn, void *trader) {
    PAWL_TRY(trade_once(txn, trader));
    if (dice_one_in(&((market_trader *)trader)->random, 64)) {
        sched_yield();
    }
    return PAWL_OK;
}

static pawl_status keep_trading(void *user) {
    visitor *self = user;
    for (int i = 1; i <= TRADES_EACH; i++) {
        const pawl_txn_options options = {.durability = i % 100 == 0 ? PAWL_IMMEDIATE : PAWL_GROUP};
        PAWL_TRY(
            pawl_txn_retry(self->db, &options, MANY_ATTEMPTS, trade_slowly, &self->trader, NULL));
    }
    return PAWL_OK;
}

static pawl_status keep_auditing(void *user) {
    const visitor *self = user;
    market place = *self->trader.place;
    do {
        PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.read_only = true}, 1, audit_market,
                                &place, NULL));
    } while (!*self->closing);
    return PAWL_OK;
}

/* Spawns and destroys beside the traders' rows, so that pages, maps and trees change under them. */
static pawl_status keep_churning(void *user) {
    const visitor *self = user;
    static const Owner nobody[WORKLOAD(300, 4)];
    const pawl_initial owners = PAWL_INITIAL(Owner, nobody);
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    pawl_entity items[PAWL_COUNT(nobody)];
    do {
        pawl_txn *txn = NULL;
        PAWL_TRY(pawl_txn_begin(self->db, &options, &txn));
        PAWL_TRY(pawl_txn_spawn(txn, "Item", &owners, 1, PAWL_COUNT(items), items));
        PAWL_TRY(pawl_txn_commit(txn, NULL));
        PAWL_TRY(pawl_txn_begin(self->db, &options, &txn));
        for (size_t i = 0; i < PAWL_COUNT(items); i++) {
            PAWL_TRY(pawl_txn_destroy(txn, items[i]));
        }
        PAWL_TRY(pawl_txn_commit(txn, NULL));
        sleep_ms(1);
    } while (!*self->closing);
    return PAWL_OK;
}

static pawl_status keep_house(void *user) {
    const visitor *self = user;
    do {
        uint64_t hash = 0;
        PAWL_TRY(pawl_db_fence(self->db, 1));
        PAWL_TRY(pawl_db_hash(self->db, &hash));
        PAWL_TRY(pawl_db_checkpoint(self->db));
    } while (!*self->closing);
    return PAWL_OK;
}

/* Runs the traders, and the `companions` for as long, and audits the outcome across a restart. */
static void hold_market(fixture *test, market *place, task_body *const *companions, size_t count) {
    atomic_bool closing = false;
    visitor visitors[TRADERS + 4];
    task tasks[PAWL_COUNT(visitors)];
    assert_true(TRADERS + count <= PAWL_COUNT(tasks));
    for (size_t i = TRADERS + count; i-- > 0;) {
        visitors[i] = (visitor){test->db, {place, {dice_roll(&test->random)}}, &closing};
        start_task(&tasks[i], i < TRADERS ? keep_trading : companions[i - TRADERS], &visitors[i]);
    }
    const pawl_status traded = join_tasks(tasks, TRADERS);
    closing = true;
    assert_ok(join_tasks(tasks + TRADERS, count));
    assert_ok(traded);
    assert_true(stats_of(test).commits >= TRADERS * TRADES_EACH);
}

static void assert_market_survives_a_restart(fixture *test, market *place) {
    assert_ok(pawl_txn_retry(test->db, NULL, 1, audit_market, place, NULL));
    const uint64_t hash = hash_of(test);
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
}

static void every_snapshot_conserves_versioned_gold(fixture *test) {
    market place = found_market(test, "Wallet");
    task_body *const companions[] = {keep_auditing, keep_auditing, keep_churning, keep_house};
    hold_market(test, &place, companions, PAWL_COUNT(companions));
    assert_market_survives_a_restart(test, &place);
}

static void commits_conserve_single_version_gold(fixture *test) {
    static const char *const purses[] = {"Bank", "Health"};
    for (size_t i = 0; i < PAWL_COUNT(purses); i++) {
        name_variant(test, "%s", purses[i]);
        open_db(test);
        market place = found_market(test, purses[i]);
        task_body *const companions[] = {keep_churning, keep_house};
        hold_market(test, &place, companions, PAWL_COUNT(companions));
        assert_market_survives_a_restart(test, &place);
        erase_db(test);
    }
}

enum { HOLES = 2000 };

/* The market's rows lie behind holes, and move one at a time while they are traded. */
static void gold_is_conserved_while_rows_move_and_pages_are_dropped(fixture *test) {
    static const char *const purses[] = {"Wallet", "Health"};
    test->options.move_budget_bytes = test->options.page_budget_bytes = 1;
    for (size_t i = 0; i < PAWL_COUNT(purses); i++) {
        name_variant(test, "%s", purses[i]);
        open_db(test);
        db_tolerate_holes(test->db, 0);
        pawl_entity holes[HOLES];
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_spawn(txn, "Player", NULL, 0, HOLES / 2, holes));
        assert_ok(pawl_txn_spawn(txn, "Item", NULL, 0, HOLES / 2, holes + HOLES / 2));
        commit(txn);
        market place = found_market(test, purses[i]);
        remove_entities(test, holes, HOLES);
        task_body *const companions[] = {keep_house, keep_churning, keep_auditing};
        hold_market(test, &place, companions, PAWL_COUNT(companions) - (i > 0));
        assert_true(stats_of(test).rows_moved > 0 && stats_of(test).pages_dropped > 0);
        assert_market_survives_a_restart(test, &place);
        erase_db(test);
    }
}

static pawl_status trade_in_own_transaction(pawl_context *context) {
    return trade_once(pawl_context_txn(context), context->user);
}

static pawl_status trade_on_the_side(pawl_context *context) {
    pawl_txn *side = NULL;
    PAWL_TRY(
        pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_GROUP}, &side));
    PAWL_TRY(trade_once(side, context->user));
    return pawl_txn_commit(side, NULL);
}

static pawl_status read_and_write_in_place(pawl_txn *txn, void *trader) {
    market_trader *self = trader;
    const pawl_entity player = DICE_PICK(&self->random, self->place->players);
    PAWL_TRY(add_amount(txn, player, "Threat", 1));
    /* One system raises every player's Health, so a single run shows one value. */
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Health"}, &cursor));
    pawl_run *run = pawl_cursor_next(cursor);
    EXPECT(run != NULL && run->count == MARKET_PLAYERS);
    const int64_t *amounts = pawl_run_column(run, "Health", sizeof(int64_t));
    EXPECT(amounts[0] == amounts[MARKET_PLAYERS - 1]);
    return pawl_cursor_close(cursor);
}

static pawl_status keep_meddling(void *user) {
    visitor *self = user;
    /* A serializable commit would rightly conflict whenever a system healed after the scan. */
    const pawl_txn_options options = {.isolation = PAWL_SNAPSHOT_ISOLATION};
    do {
        PAWL_TRY(
            pawl_txn_retry(self->db, &options, 1, read_and_write_in_place, &self->trader, NULL));
    } while (!*self->closing);
    return PAWL_OK;
}

static pawl_status keep_ticking(void *runtime) {
    return pawl_runtime_run(runtime, &(pawl_loop){.flat_out = true});
}

static void a_system_never_loses_a_conflict_to_another_thread(fixture *test) {
    market place = found_market(test, "Wallet");
    market_trader trader = {&place, {dice_roll(&test->random)}};
    add_system(test, (pawl_system){"own", &trader, .run = trade_in_own_transaction,
                                   .writes = "Wallet, Owner"});
    add_system(test,
               (pawl_system){"side", &trader, .run = trade_on_the_side, .writes = "Wallet, Owner"});
    add_system(test, (pawl_system){"undeclared", &trader, .run = trade_in_own_transaction});
    add_system(test, (pawl_system){"heal", "Health", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Health"}});
    add_system(test, (pawl_system){"menace", "Threat", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Threat"}});
    task ticker;
    start_task(&ticker, keep_ticking, test->runtime);
    assert_ok(pawl_db_wait_ticks(test->db, 1, PATIENCE_MS));
    task_body *const companions[] = {keep_auditing, keep_churning, keep_meddling};
    hold_market(test, &place, companions, PAWL_COUNT(companions));
    pawl_runtime_stop(test->runtime);
    assert_ok(join_task(&ticker));

    const int64_t health = MARKET_GOLD_EACH + (int64_t)stats_of(test).ticks;
    assert_int_equal(stored_count_of_amount(test, "Health", health), MARKET_PLAYERS);
    assert_market_survives_a_restart(test, &place);
}

typedef struct standoff {
    pawl_db *db;
    pawl_entity player;
    task writer, reader;
} standoff;

static pawl_status deposit(pawl_txn *txn, void *user) {
    return add_amount(txn, ((standoff *)user)->player, "Wallet", 100);
}

static pawl_status deposit_from_outside(void *user) {
    return pawl_txn_retry(((standoff *)user)->db, NULL, 0, deposit, user, NULL);
}

static pawl_status read_whole_mana(pawl_txn *txn, void *user) {
    int64_t mana = 0;
    PAWL_TRY(read_amount(txn, ((standoff *)user)->player, "Mana", &mana));
    EXPECT(mana == 2);
    return PAWL_OK;
}

static pawl_status read_mana_from_outside(void *user) {
    return pawl_txn_retry(((standoff *)user)->db, NULL, 1, read_whole_mana, user, NULL);
}

static pawl_status touch_what_is_free(pawl_txn *txn, void *user) {
    int64_t gold = -1;
    PAWL_TRY(sum_amounts(txn, "Wallet", &gold));
    EXPECT(gold == 0);
    pawl_entity found;
    PAWL_TRY(pawl_txn_find(txn, "Wallet.amount", pawl_int(0), &found));
    EXPECT(found.id == ((standoff *)user)->player.id);
    return add_amount(txn, found, "Bank", 1);
}

static pawl_status pass_by(void *user) {
    return pawl_txn_retry(((standoff *)user)->db, NULL, 1, touch_what_is_free, user, NULL);
}

static pawl_status hold_the_line(pawl_context *context) {
    standoff *scene = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(add_amount(txn, scene->player, "Wallet", 1));
    PAWL_TRY(add_amount(txn, scene->player, "Mana", 1));
    PAWL_TRY(run_on_another_thread(pass_by, scene));
    start_task(&scene->writer, deposit_from_outside, scene);
    start_task(&scene->reader, read_mana_from_outside, scene);
    EXPECT(!await_flag(&scene->writer.done, 50) && !scene->reader.done);
    return add_amount(txn, scene->player, "Mana", 1);
}

static void only_those_who_collide_wait_for_a_running_system(fixture *test) {
    standoff scene = {test->db, .player = add_player(test, 0)};
    add_system(test, (pawl_system){"hold", &scene, .run = hold_the_line, .writes = "Wallet Mana"});
    step(test, 1, 1);
    assert_ok(join_task(&scene.writer));
    assert_ok(join_task(&scene.reader));
    assert_int_equal(stored_amount(test, scene.player, "Wallet"), 101);
    assert_int_equal(stored_amount(test, scene.player, "Bank"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_snapshot_conserves_versioned_gold),
        TEST_UNOPENED(commits_conserve_single_version_gold),
        TEST_UNOPENED(gold_is_conserved_while_rows_move_and_pages_are_dropped),
        TEST(a_system_never_loses_a_conflict_to_another_thread),
        TEST(only_those_who_collide_wait_for_a_running_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
