/* Fences move rows to close holes, and nobody but the statistics can tell. */
#include "support/ticks.h"
#include "support/wreck.h"

#include "db/api/db.h"
#include "db/txn/rows.h"

#include <lmdb.h>
#include <stdio.h>
#include <string.h>

enum { HOLES = WORKLOAD(1100, 5), STAYERS = 100 };

static const char *const amounts[] = {AMOUNT_COMPONENTS};

/* Players whose amounts are their numbers, behind holes that the next fence moves them into. */
static void strand_players(const fixture *test, pawl_entity *players) {
    pawl_entity holes[HOLES];
    add_players(test, HOLES, -1, holes);
    pawl_txn *txn = begin(test);
    for (int64_t i = 0; i < STAYERS; i++) {
        assert_ok(spawn_player(txn, i, &players[i]));
    }
    commit(txn);
    remove_entities(test, holes, HOLES);
}

static void move_players(const fixture *test) {
    const pawl_db_stats before = stats_of(test);
    assert_ok(pawl_db_fence(test->db, 1));
    assert_int_equal(stats_of(test).rows_moved - before.rows_moved, STAYERS);
    assert_int_equal(stats_of(test).tsn.number, before.tsn.number + 1);
}

/* By id, by scan, by filter and by index, player `i` has the amount `i + offset`. */
static void assert_amounts(pawl_txn *txn, const pawl_entity *players, const char *component,
                           int64_t offset) {
    char field[32];
    (void)snprintf(field, sizeof field, "%s.amount", component);
    pawl_entity ordered[STAYERS];
    int64_t sum = 0;
    assert_int_equal(collect(txn, (pawl_query){.order_by = field}, ordered, STAYERS), STAYERS);
    assert_memory_equal(ordered, players, sizeof ordered);
    assert_int_equal(count_where(txn, field, PAWL_LT, pawl_int(offset + 30)), 30);
    assert_ok(sum_amounts(txn, component, &sum));
    assert_int_equal(sum, STAYERS * offset + STAYERS * (STAYERS - 1) / 2);
    for (int64_t i = 0; i < STAYERS; i++) {
        assert_int_equal(amount_of(txn, players[i], component), i + offset);
    }
}

static void assert_stored_amounts(const fixture *test, const pawl_entity *players,
                                  const char *component, int64_t offset) {
    pawl_txn *txn = begin(test);
    assert_amounts(txn, players, component, offset);
    roll_back(txn);
}

static void raise_all(pawl_txn *txn, const char *component) {
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = component});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        raise_column(run, component);
    }
    assert_ok(pawl_cursor_close(cursor));
}

static void a_move_keeps_values_of_every_mode_and_what_is_disabled(fixture *test) {
    pawl_entity players[STAYERS];
    strand_players(test, players);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_enable(txn, players[7], "Name"));
    commit(txn);
    const uint64_t hash = hash_of(test);
    move_players(test);
    for (size_t i = 0; i < PAWL_COUNT(amounts); i++) {
        assert_stored_amounts(test, players, amounts[i], 0);
    }
    assert_int_equal(hash_of(test), hash);
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    open_db(test);
    assert_int_equal(hash_of(test), hash);
}

static void an_older_snapshot_keeps_its_versions_and_follows_live_values(fixture *test) {
    pawl_entity players[STAYERS];
    strand_players(test, players);
    pawl_txn *oldest = begin(test);
    pawl_txn *txn = begin(test);
    raise_all(txn, "Wallet");
    commit(txn);
    pawl_txn *older = begin(test);
    pawl_txn *banker = begin(test);
    move_players(test);
    txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(amounts); i++) {
        raise_all(txn, amounts[i]);
    }
    commit(txn);
    for (size_t i = 0; i < PAWL_COUNT(amounts); i++) {
        name_variant(test, "%s", amounts[i]);
        if (strcmp(amounts[i], "Bank") == 0) {
            /* With the Wallets that these two have read, that would be half of a commit. */
            int64_t amount = 0;
            assert_status(PAWL_CONFLICT, read_amount(oldest, players[0], "Bank", &amount));
            assert_status(PAWL_CONFLICT, read_amount(older, players[0], "Bank", &amount));
            assert_amounts(banker, players, "Bank", 1);
            roll_back(banker);
        } else {
            assert_amounts(oldest, players, amounts[i], i == 0 ? 0 : 1);
            assert_amounts(older, players, amounts[i], 1);
        }
        assert_stored_amounts(test, players, amounts[i], i == 0 ? 2 : 1);
    }

    /* Neither the slots that they still read nor the rows themselves go to others. */
    remove_entities(test, players, STAYERS);
    add_players(test, 2 * (size_t)HOLES, -5, NULL);
    assert_ok(pawl_db_fence(test->db, 1));
    assert_amounts(oldest, players, "Wallet", 0);
    assert_amounts(older, players, "Health", 1);
    roll_back(oldest);
    roll_back(older);
}

static void writes_from_before_a_move_land_in_the_new_slot(fixture *test) {
    for (size_t i = 0; i < 2 * PAWL_COUNT(amounts); i++) {
        const char *component = amounts[i / 2];
        name_variant(test, "%s, %s", component, i % 2 == 0 ? "staged" : "in place");
        pawl_entity players[STAYERS];
        open_db(test);
        strand_players(test, players);
        pawl_txn *txn = i % 2 == 0 ? begin(test) : begin_in_place(test);
        raise_all(txn, component);
        /* This run is taken before the move, and let go after it. */
        pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = component});
        pawl_run *run = pawl_cursor_next(cursor);
        assert_int_equal(run->count, STAYERS);
        raise_column(run, component);
        move_players(test);
        assert_ok(pawl_cursor_close(cursor));
        raise_all(txn, component);
        for (size_t each = 0; each < STAYERS; each++) {
            assert_ok(add_amount(txn, players[each], component, 1));
        }
        assert_amounts(txn, players, component, 4);
        commit(txn);
        assert_stored_amounts(test, players, component, 4);
        const uint64_t hash = hash_of(test);
        reopen_db(test);
        assert_int_equal(hash_of(test), hash);
        erase_db(test);
    }
}

typedef enum deed { PAY, BANK, HEAL, DISABLE, DESTROY, GUARD, DEEDS } deed;

static void perform(pawl_txn *txn, pawl_entity player, deed done) {
    assert_ok(done <= HEAL      ? add_amount(txn, player, amounts[done], 1000)
              : done == DISABLE ? pawl_txn_disable(txn, player, "Wallet")
              : done == DESTROY ? pawl_txn_destroy(txn, player)
                                : pawl_txn_guard(txn, player));
}

/* Every pair of deeds, with the winner's before the move and after it. */
static void a_move_neither_makes_a_conflict_nor_hides_one(fixture *test) {
    enum { PAIRS = DEEDS * DEEDS };
    pawl_entity players[STAYERS];
    pawl_txn *late[2 * PAIRS];
    strand_players(test, players);
    for (size_t i = 0; i < PAWL_COUNT(late); i++) {
        late[i] = begin(test);
        perform(late[i], players[i], i % DEEDS);
    }
    for (size_t i = 0; i < PAWL_COUNT(late); i++) {
        if (i == PAIRS) {
            assert_ok(pawl_db_fence(test->db, 1));
            /* A row waits while a snapshot does not see its last toggle or destroy. */
            assert_int_equal(stats_of(test).rows_moved, STAYERS - 2 * DEEDS);
        }
        pawl_txn *txn = begin(test);
        perform(txn, players[i], i % PAIRS / DEEDS);
        commit(txn);
    }
    for (size_t i = 0; i < PAWL_COUNT(late); i++) {
        const deed first = i % PAIRS / DEEDS;
        const deed second = i % DEEDS;
        name_variant(test, "deed %d and then %d, player %zu", first, second, i);
        const bool collides = first != GUARD && (first == DESTROY || second >= DESTROY ||
                                                 (first == DISABLE ? PAY : first) ==
                                                     (second == DISABLE ? PAY : second));
        assert_status(collides ? PAWL_CONFLICT : PAWL_OK, pawl_txn_commit(late[i], NULL));
        assert_int_equal(is_alive(test, players[i]),
                         first != DESTROY && (collides || second != DESTROY));
    }
}

/* A reader finds a dead entity's slot in the map, and then loses its core for a whole fence. */
static void a_stale_slot_does_not_lead_to_the_row_that_moved_in(fixture *test) {
    pawl_entity players[STAYERS];
    const pawl_entity dead = add_player(test, -1);
    db_table *rows = &test->db->world.storage.tables[id_archetype(dead)];
    row_ref stale = {.entity = dead, .table = rows, .block = table_block(rows, 0), .row = 0};
    strand_players(test, players);
    remove_entity(test, dead);
    pawl_txn *reader = begin(test);
    move_players(test);
    assert_false(row_resolve(&stale, reader->snapshot));
    assert_false(row_resolve_before_move(&stale, reader->snapshot));
    roll_back(reader);
}

static pawl_status add_up_ids(pawl_context *context, pawl_run *run) {
    for (uint32_t i = 0; i < run->count; i++) {
        *(uint64_t *)context->user += run->entities[i].id;
    }
    return PAWL_OK;
}

static pawl_status wound(pawl_context *context) {
    const pawl_entity *players = context->user;
    return context->tick == 0 ? add_amount(pawl_context_txn(context), players[9], "Mana", 1)
                              : PAWL_OK;
}

static void a_change_filter_follows_the_row_and_takes_no_move_for_a_change(fixture *test) {
    pawl_entity players[STAYERS];
    uint64_t id_sum = 0;
    strand_players(test, players);
    add_system(test, (pawl_system){"watch", &id_sum, .each = add_up_ids, .changed = "Mana",
                                   .query = &(pawl_query){.reads = "Mana"}});
    add_system(test, (pawl_system){"wound", players, .run = wound, .writes = "Mana"});
    step(test, 1, 1);
    assert_int_equal(stats_of(test).rows_moved, STAYERS);
    id_sum = 0;
    step(test, 3, 1);
    assert_int_equal(id_sum, players[9].id);
}

static void only_a_logged_fence_moves_rows_and_only_within_its_budget(fixture *test) {
    pawl_entity players[STAYERS];
    test->options.move_budget_bytes = 1;
    open_db(test);
    strand_players(test, players);
    start_runtime(test, (pawl_runtime_options){.fence_interval = 3});
    add_system(test, (pawl_system){"raise", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    for (uint64_t ticks = 1; ticks <= 8; ticks++) {
        step(test, 1, 1);
        assert_int_equal(stats_of(test).rows_moved, ticks / 3);
    }
    const pawl_tsn tsn = stats_of(test).tsn;
    reopen_db(test);
    assert_int_equal(stats_of(test).tsn.number, tsn.number);
    assert_stored_amounts(test, players, "Mana", 8);
}

static pawl_status cull(pawl_context *context, pawl_run *run) {
    raise_column(run, "Mana");
    for (uint32_t i = 0; i < run->count; i++) {
        if ((run->entities[i].id + context->tick) % 7 == 0) {
            EXPECT(pawl_commands_destroy(pawl_context_commands(context), run->entities[i]));
        }
    }
    return PAWL_OK;
}

static pawl_status breed(pawl_context *context) {
    for (uint64_t i = 0; i < (context->tick % 4 == 0 ? WORKLOAD(700, 4) : 0); i++) {
        PAWL_TRY(spawn_player(pawl_context_txn(context), 0, NULL));
    }
    return PAWL_OK;
}

enum { CULLED_TICKS = 12, MOST_CULLED = 4000 };

static void play_culling(fixture *test, uint32_t workers, uint64_t restart_every,
                         pawl_entity *order) {
    uint64_t rows_moved = 0;
    open_for_slicing(test);
    add_players(test, WORKLOAD(2000, 4), 0, NULL);
    for (uint64_t tick = 0; tick < CULLED_TICKS; tick += restart_every) {
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"cull", .each = cull, .parallel = true, .destroys = "Player",
                                       .query = &(pawl_query){.writes = "Mana"}});
        add_system(test, (pawl_system){"breed", .run = breed, .spawns = "Player"});
        step(test, restart_every, 1);
        rows_moved += stats_of(test).rows_moved;
        reopen_db(test);
    }
    assert_true(rows_moved > 100);
    pawl_txn *txn = begin(test);
    assert_true(collect(txn, (pawl_query){.archetype = "Player"}, order, MOST_CULLED) >
                WORKLOAD(100, 4));
    roll_back(txn);
    erase_db(test);
}

static void rows_land_in_the_same_slots_whatever_the_workers_and_restarts(fixture *test) {
    test->options.move_budget_bytes = WORKLOAD(20000, 4); /* some fences leave work for the next */
    pawl_entity expected[MOST_CULLED] = {0};
    play_culling(test, 1, CULLED_TICKS, expected);
    FOR_EACH_WORKER_COUNT (workers) {
        name_variant(test, "%u workers", workers);
        pawl_entity order[MOST_CULLED] = {0};
        play_culling(test, workers, workers == 1 ? 1 : workers == 2 ? 3 : CULLED_TICKS, order);
        assert_memory_equal(order, expected, sizeof order);
    }
}

enum { CROWD = WORKLOAD(40000, 4), KEPT_EVERY = 200 };

/* A crowd comes, and leaves a few in every block. Returns the statistics at its height. */
static pawl_db_stats swell_and_ebb(const fixture *test, pawl_entity *kept, bool replaces) {
    static pawl_entity crowd[CROWD];
    add_players(test, CROWD, -1, crowd);
    assert_ok(pawl_db_checkpoint(test->db));
    const pawl_db_stats height = stats_of(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < CROWD; i++) {
        if (i % KEPT_EVERY != 0 || replaces) {
            assert_ok(pawl_txn_destroy(txn, i % KEPT_EVERY != 0 ? crowd[i] : kept[i / KEPT_EVERY]));
        }
        kept[i / KEPT_EVERY] = crowd[i - i % KEPT_EVERY];
    }
    commit(txn);
    for (int i = 0; i < 8; i++) {
        assert_ok(pawl_db_fence(test->db, 1));
    }
    assert_ok(pawl_db_checkpoint(test->db));
    return height;
}

static void pages_go_back_and_the_footprint_levels_off(fixture *test) {
    pawl_entity kept[CROWD / KEPT_EVERY];
    const pawl_db_stats height = swell_and_ebb(test, kept, false);
    const pawl_db_stats first = stats_of(test);
    assert_true(first.page_bytes < height.page_bytes / 4);
    for (int round = 0; round < 3; round++) {
        swell_and_ebb(test, kept, true);
    }
    const pawl_db_stats last = stats_of(test);
    assert_int_equal(last.entities, PAWL_COUNT(kept));
    assert_true(last.page_bytes <= first.page_bytes);
    assert_true(last.entity_bytes < height.entity_bytes);
    assert_true(last.store_file_bytes < 2 * first.store_file_bytes);

    /* An open makes a block for every piece that the store still has. */
    reopen_db(test);
    assert_true(stats_of(test).page_bytes <= last.page_bytes);
}

static size_t count_pieces(fixture *test) {
    MDB_env *environment = NULL;
    MDB_stat found;
    close_db(test);
    assert_int_equal(mdb_env_create(&environment), 0);
    assert_int_equal(mdb_env_open(environment, test->path.text, MDB_RDONLY | MDB_NOLOCK, 0), 0);
    assert_int_equal(mdb_env_stat(environment, &found), 0);
    mdb_env_close(environment);
    open_db(test);
    return found.ms_entries;
}

static void the_store_lets_go_of_the_blocks_that_went(fixture *test) {
    pawl_entity kept[CROWD / KEPT_EVERY];
    /* The block that is in use, and the empty one that stays. */
    add_players(test, 2 * (size_t)BLOCK_ROWS, -1, NULL);
    const size_t two_blocks = count_pieces(test);
    erase_db(test);
    open_db(test);
    swell_and_ebb(test, kept, false);
    assert_in_range(count_pieces(test), 1, two_blocks);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(a_move_keeps_values_of_every_mode_and_what_is_disabled),
        TEST(an_older_snapshot_keeps_its_versions_and_follows_live_values),
        TEST_UNOPENED(writes_from_before_a_move_land_in_the_new_slot),
        TEST(a_move_neither_makes_a_conflict_nor_hides_one),
        TEST(a_stale_slot_does_not_lead_to_the_row_that_moved_in),
        TEST(a_change_filter_follows_the_row_and_takes_no_move_for_a_change),
        TEST_UNOPENED(only_a_logged_fence_moves_rows_and_only_within_its_budget),
        TEST_UNOPENED(rows_land_in_the_same_slots_whatever_the_workers_and_restarts),
        TEST(pages_go_back_and_the_footprint_levels_off),
        TEST(the_store_lets_go_of_the_blocks_that_went),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
