/* Nested savepoints against a stack of models, in every kind of transaction. */
#include "support/board.h"
#include "support/heap.h"

enum { DEPTH = 5, POPULATION = 60 };

static const pawl_storage stored_modes[] = {PAWL_VERSIONED, PAWL_SINGLE_VERSION, PAWL_COMMIT_ONLY};

typedef struct game {
    dice random;
    pawl_txn *txn;
    board model;
    board saved[DEPTH];
    pawl_savepoint savepoints[DEPTH];
    uint32_t depth;
    uint32_t steps;
    uint32_t rollbacks;

    /* The run in hand is a unit's own, or else the cursor's. */
    bool is_unit;
    pawl_cursor *cursor;
    uint32_t older_savepoints; /* those that were set before the cursor was opened */
    pawl_run *run;
    uint32_t part;
    pair *column; /* fetched once, so that it stays in hand across savepoints */
} game;

static pawl_status close_cursor(game *play) {
    pawl_cursor *cursor = play->cursor;
    play->cursor = NULL;
    play->run = NULL;
    play->column = NULL;
    return pawl_cursor_close(cursor);
}

static pawl_status move_cursor(game *play) {
    if (play->cursor == NULL) {
        play->part = dice_below(&play->random, PARTS);
        play->older_savepoints = play->depth;
        const pawl_query query = {.writes = part_names[play->part],
                                  .order_by = dice_one_in(&play->random, 3) ? "Stock.first" : NULL};
        PAWL_TRY(pawl_cursor_open(play->txn, &query, &play->cursor));
    }
    play->column = NULL;
    play->run = pawl_cursor_next(play->cursor);
    return play->run == NULL ? close_cursor(play) : PAWL_OK;
}

/* Checks the column in hand, and may write to it. The next call must take that in. */
static pawl_status use_column(game *play, bool writes) {
    const pawl_run *run = play->run;
    if (run == NULL) {
        return PAWL_OK;
    }
    if (play->column == NULL && writes) {
        play->column = pawl_run_column_mut(play->run, part_names[play->part], sizeof(pair));
        PAWL_TRY(play->column != NULL ? PAWL_OK : close_cursor(play));
    }
    for (uint32_t i = 0; play->column != NULL && i < run->count; i++) {
        piece *row = piece_of(&play->model, run->entities[i]);
        if (row == NULL) {
            continue;
        }
        pair *value = &row->values[play->part];
        EXPECT(play->column[i].first == value->first && play->column[i].second == value->second);
        if (writes && dice_one_in(&play->random, 8)) {
            *value = random_move(&play->random, &play->model, MOVE_WRITE, MOVE_WRITE).value;
            play->column[i] = *value;
        }
    }
    return PAWL_OK;
}

static pawl_status set_savepoint(game *play) {
    PAWL_TRY(use_column(play, dice_one_in(&play->random, 2)));
    PAWL_TRY(pawl_txn_savepoint(play->txn, &play->savepoints[play->depth]));
    play->saved[play->depth++] = play->model;
    return PAWL_OK;
}

static pawl_status roll_back_to(game *play, uint32_t level) {
    PAWL_TRY(use_column(play, dice_one_in(&play->random, 2)));
    PAWL_TRY(pawl_txn_rollback_to(play->txn, play->savepoints[level]));
    EXPECT(level + 1 == play->depth ||
           pawl_txn_rollback_to(play->txn, play->savepoints[level + 1]) == PAWL_INVALID);
    play->model = play->saved[level];
    play->depth = level + 1;
    play->rollbacks++;
    if (play->cursor != NULL && level < play->older_savepoints) {
        EXPECT(pawl_cursor_next(play->cursor) == NULL);
        EXPECT(close_cursor(play) == PAWL_MISUSE);
    }
    return use_column(play, false);
}

static pawl_status release(game *play, uint32_t level) {
    PAWL_TRY(pawl_txn_release(play->txn, play->savepoints[level]));
    EXPECT(pawl_txn_release(play->txn, play->savepoints[level]) == PAWL_INVALID);
    play->depth = level;
    play->older_savepoints = play->older_savepoints < level ? play->older_savepoints : level;
    return PAWL_OK;
}

/* A part that is in hand is written only through its column. */
static pawl_status change_something(game *play) {
    move made = random_move(&play->random, &play->model, MOVE_WRITE,
                            play->is_unit ? MOVE_TELEPORT : MOVE_DESTROY);
    made.kind = dice_one_in(&play->random, 3) ? MOVE_WRITE : made.kind;
    made.part = made.kind == MOVE_TELEPORT ? SPOT : made.part;
    const bool writes = made.kind <= MOVE_WRITE_IN_COLUMN || made.kind == MOVE_TELEPORT;
    return writes && play->run != NULL && made.part == play->part
               ? PAWL_OK
               : check_move(play->txn, &play->model, made);
}

static pawl_status take_step(game *play) {
    const uint32_t choice = dice_below(&play->random, 40);
    if (choice < 4 && play->depth < DEPTH) {
        return set_savepoint(play);
    }
    if (choice < 7 && play->depth > 0) {
        return roll_back_to(play, dice_below(&play->random, play->depth));
    }
    if (choice < 9 && play->depth > 0) {
        return release(play, dice_below(&play->random, play->depth));
    }
    return choice < 11 && !play->is_unit ? move_cursor(play) : change_something(play);
}

static pawl_status play_steps(game *play, pawl_txn *txn) {
    play->txn = txn;
    play->depth = 0;
    /* So many staged keys give the transaction an index of its own. */
    for (uint32_t i = dice_one_in(&play->random, 2) ? 40 : 0; i > 0; i--) {
        move made = random_move(&play->random, &play->model, MOVE_WRITE, MOVE_WRITE);
        made.part = play->is_unit && play->part == STOCK ? EXTRA : STOCK;
        PAWL_TRY(check_move(txn, &play->model, made));
    }
    for (uint32_t i = 0; i < play->steps; i++) {
        PAWL_TRY(take_step(play));
        /* Without a query in between, that index falls behind. */
        if (i / 50 % 2 == 0 || dice_one_in(&play->random, 10)) {
            PAWL_TRY(check_board(txn, &play->model));
            PAWL_TRY(check_move(txn, &play->model,
                                random_move(&play->random, &play->model, MOVE_READ, MOVE_COUNT)));
            PAWL_TRY(check_move(txn, &play->model,
                                random_move(&play->random, &play->model, MOVE_BOX, MOVE_NEAREST)));
        }
    }
    return close_cursor(play);
}

static pawl_status play_in_a_transaction(pawl_txn *txn, void *user) {
    return play_steps(user, txn);
}

static pawl_status play_in_a_side_transaction(pawl_context *context) {
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_context_begin_side(context, &(pawl_txn_options){PAWL_DEFERRED}, &txn));
    PAWL_TRY(play_steps(context->user, txn));
    return pawl_txn_commit(txn, NULL);
}

static pawl_status play_in_a_system(pawl_context *context) {
    return play_steps(context->user, pawl_context_txn(context));
}

/* The pieces fit in one cluster, so one unit has them all. Only its first run plays. */
static pawl_status play_in_a_unit(pawl_context *context, pawl_run *run) {
    game *play = context->user;
    if (play->txn != NULL) {
        return PAWL_OK;
    }
    play->run = run;
    return play_steps(play, pawl_context_txn(context));
}

static void assert_stored(const fixture *test, board *model) {
    pawl_txn *txn = begin(test);
    assert_ok(check_board(txn, model));
    roll_back(txn);
}

static void play_games(fixture *test, pawl_system system) {
    game *play = share_memory(test, sizeof *play);
    play->random.state = dice_roll(&test->random);
    play->is_unit = system.parallel;
    play->steps = WORKLOAD(200, 4);
    for (uint32_t round = 0; round < 9; round++) {
        open_board(test, stored_modes[round % 3], stored_modes[round % 3], &play->model);
        fill_board(test, &play->model, POPULATION);
        play->part = round / 3;
        const pawl_query query = {.writes = part_names[play->part]};
        system.query = system.parallel ? &query : NULL;
        system.user = play;
        if (system.name != NULL) {
            add_system(test, system);
        }
        for (uint32_t turn = 0; turn < WORKLOAD(6, 3); turn++) {
            name_variant(test, "round %u, turn %u", round, turn);
            play->txn = NULL;
            assert_ok(system.name != NULL
                          ? pawl_runtime_step(test->runtime, 1)
                          : pawl_txn_retry(test->db, &(pawl_txn_options){PAWL_DEFERRED}, 1,
                                           play_in_a_transaction, play, NULL));
            assert_stored(test, &play->model);
        }
        reopen_db(test);
        assert_stored(test, &play->model);
        erase_db(test);
    }
    assert_true(play->rollbacks > 20);
}

static void an_application_agrees_with_the_model(fixture *test) {
    play_games(test, (pawl_system){0});
}

static void a_side_transaction_agrees_with_the_model(fixture *test) {
    play_games(test, (pawl_system){"side", .run = play_in_a_side_transaction});
}

static void a_serial_system_agrees_with_the_model(fixture *test) {
    play_games(test, (pawl_system){"serial", .run = play_in_a_system});
}

static void a_parallel_unit_agrees_with_the_model(fixture *test) {
    play_games(test, (pawl_system){"units", .each = play_in_a_unit, .parallel = true,
                                   .writes = "Stock, Extra, Spot, Place"});
}

static pawl_savepoint savepoint_in(pawl_txn *txn) {
    pawl_savepoint savepoint;
    assert_ok(pawl_txn_savepoint(txn, &savepoint));
    return savepoint;
}

static void ended_and_foreign_savepoints_are_refused(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    pawl_txn *txn = begin(test);
    const pawl_savepoint ended = savepoint_in(txn);
    commit(txn);
    txn = begin(test);
    pawl_txn *other = begin(test);
    const pawl_savepoint own = savepoint_in(txn);
    assert_ok(write_amount(txn, player, "Wallet", 2));
    const pawl_savepoint refused[] = {ended, savepoint_in(other), {0}, {UINT64_MAX}};
    for (size_t i = 0; i < PAWL_COUNT(refused); i++) {
        assert_status(PAWL_INVALID, pawl_txn_rollback_to(txn, refused[i]));
        assert_status(PAWL_INVALID, pawl_txn_release(txn, refused[i]));
    }
    assert_int_equal(amount_of(txn, player, "Wallet"), 2);
    assert_ok(pawl_txn_rollback_to(txn, own));
    const pawl_tsn before = stats_of(test).tsn;
    assert_int_equal(commit(txn).number, before.number);
    roll_back(other);
}

static void writes_in_place_stay_and_no_id_is_given_again(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    pawl_entity spawned[2];
    pawl_txn *txn = begin_in_place(test);
    const pawl_savepoint savepoint = savepoint_in(txn);
    assert_ok(write_amount(txn, player, "Threat", 2));
    assert_ok(write_amount(txn, player, "Health", 2));
    assert_ok(write_amount(txn, player, "Bank", 2));
    assert_ok(spawn_player(txn, 1, &spawned[0]));
    assert_ok(pawl_txn_rollback_to(txn, savepoint));
    assert_ok(spawn_player(txn, 1, &spawned[1]));
    commit(txn);
    assert_int_equal(stored_amount(test, player, "Threat"), 2);
    assert_int_equal(stored_amount(test, player, "Health"), 2);
    assert_int_equal(stored_amount(test, player, "Bank"), 1);
    assert_true(!is_alive(test, spawned[0]) && is_alive(test, spawned[1]));
}

static void savepoints_count_towards_the_limit_and_give_their_room_back(fixture *test) {
    enum { LIMIT_BYTES = 256 << 10 };
    test->options.transaction_limit_bytes = LIMIT_BYTES;
    open_db(test);
    const pawl_entity player = add_player(test, 0);
    pawl_txn *txn = begin(test);
    const pawl_savepoint first = savepoint_in(txn);
    for (int round = 0; round < 9; round++) {
        pawl_status status = PAWL_OK;
        pawl_savepoint nested;
        int64_t done = 0;
        for (; status == PAWL_OK && done < LIMIT_BYTES; done += status == PAWL_OK) {
            status = round % 3 == 0   ? write_amount(txn, player, "Mana", done + 1)
                     : round % 3 == 1 ? spawn_player(txn, 1, NULL)
                                      : pawl_txn_savepoint(txn, &nested);
        }
        assert_status(PAWL_LIMIT, status);
        assert_true(done > 100);
        assert_int_equal(amount_of(txn, player, "Mana"), round % 3 == 0 ? done : 0);
        assert_ok(pawl_txn_rollback_to(txn, first));
    }
    assert_ok(write_amount(txn, player, "Mana", 7));
    commit(txn);
    assert_int_equal(stored_amount(test, player, "Mana"), 7);
    assert_int_equal(stored_count(test, "Player"), 1);
}

typedef struct shortage {
    game play;
    heap *memory;
    uint64_t failing_call;
    bool has_failed;
} shortage;

/* After a failure, going back to the first savepoint either works or forbids the commit. */
static pawl_status play_short_of_memory(pawl_txn *txn, void *user) {
    shortage *plan = user;
    game *play = &plan->play;
    const board start = play->model;
    pawl_savepoint first;
    PAWL_TRY(pawl_txn_savepoint(txn, &first));
    plan->memory->failing_call = plan->memory->calls + plan->failing_call;
    const pawl_status status = play_steps(play, txn);
    plan->has_failed = plan->memory->calls >= plan->memory->failing_call;
    plan->memory->failing_call = 0;
    if (status != PAWL_NO_MEMORY) {
        return status;
    }
    (void)close_cursor(play);
    play->model = start;
    return pawl_txn_rollback_to(txn, first) == PAWL_OK ? check_board(txn, &play->model) : PAWL_OK;
}

static pawl_status play_short_in_a_system(pawl_context *context) {
    return play_short_of_memory(pawl_context_txn(context), context->user);
}

static void a_failed_allocation_leaves_nothing_half_done(fixture *test) {
    shortage *plan = share_memory(test, sizeof *plan);
    plan->memory = use_counted_heap(&test->options);
    plan->play.steps = 100;
    for (int in_system = 0; in_system < 2; in_system++) {
        const dice seed = {dice_roll(&test->random)};
        plan->has_failed = true;
        for (plan->failing_call = 1; plan->has_failed; plan->failing_call += 7 - WORKLOAD(6, 6)) {
            name_variant(test, "system %d, call %u", in_system, (unsigned)plan->failing_call);
            test->random = plan->play.random = seed;
            open_board(test, PAWL_VERSIONED, PAWL_SINGLE_VERSION, &plan->play.model);
            fill_board(test, &plan->play.model, POPULATION);
            add_system(test, (pawl_system){"short", plan, .run = play_short_in_a_system});
            const pawl_status status =
                in_system ? pawl_runtime_step(test->runtime, 1)
                          : pawl_txn_retry(test->db, &(pawl_txn_options){PAWL_DEFERRED}, 1,
                                           play_short_of_memory, plan, NULL);
            if (status != PAWL_OK) {
                assert_error_mentions("memory");
            }
            assert_stored(test, &plan->play.model);
            erase_db(test);
            assert_int_equal(plan->memory->bytes, 0);
        }
        assert_true(plan->failing_call > 10);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(an_application_agrees_with_the_model),
        TEST_UNOPENED(a_side_transaction_agrees_with_the_model),
        TEST_UNOPENED(a_serial_system_agrees_with_the_model),
        TEST_UNOPENED(a_parallel_unit_agrees_with_the_model),
        TEST(ended_and_foreign_savepoints_are_refused),
        TEST(writes_in_place_stay_and_no_id_is_given_again),
        TEST_UNOPENED(savepoints_count_towards_the_limit_and_give_their_room_back),
        TEST_UNOPENED(a_failed_allocation_leaves_nothing_half_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
