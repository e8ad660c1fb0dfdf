/* What a commit checks of its reads, and what a reader of Commit-only values can see. */
#include "support/board.h"
#include "support/task.h"

#include "recovery/open/testing.h"

#include <sched.h>
#include <stdlib.h>

enum { PIECES = 6, HOLES = 130, MAX_MOVES = 25 };

static const pawl_storage stored_modes[] = {PAWL_VERSIONED, PAWL_SINGLE_VERSION, PAWL_COMMIT_ONLY};
static const pawl_txn_options deferred = {.durability = PAWL_DEFERRED};

/* Piece `i` has 30 * i + 5 in all its numbers, so no two share a key or a cell. The last one's
 * Stock is disabled. */
typedef struct scene {
    fixture *test;
    board before;
    board after;
    pawl_entity ids[PIECES];
    pawl_entity unborn; /* the id that the next spawn gets */
    move reads[MAX_MOVES];
    size_t read_count;
    move changes[2];
    size_t change_count;
    pawl_txn_options options; /* of the readers */
    bool is_commit_first;
    size_t first_read;
    uint64_t conflicts, commits;
} scene;

static void list_reads(scene *now) {
    const pawl_entity *ids = now->ids;
    const pawl_entity map = now->before.maps[0];
    const move reads[] = {{MOVE_READ, ids[1], STOCK},
                          {MOVE_READ, ids[1], EXTRA},
                          {MOVE_READ, ids[2], STOCK},
                          {MOVE_READ, ids[1], SPOT},
                          {MOVE_READ, ids[5], STOCK},
                          {MOVE_READ, now->unborn, STOCK},
                          {MOVE_ARCHETYPE, ids[1]},
                          {MOVE_ARCHETYPE, now->unborn},
                          {MOVE_FIND, .value = {35}},
                          {MOVE_FIND, .value = {66}},
                          {MOVE_COUNT_KEY, .value = {35}},
                          {MOVE_COUNT_KEY, .value = {66}},
                          {MOVE_RANGE, .value = {30, 70}},
                          {MOVE_RANGE, .value = {30, 200}, .limit = 1},
                          {MOVE_RANGE, .value = {0, 100}, .limit = 2, .descending = true},
                          {MOVE_BOX, .value = {35, 35}, .map = map, .reach = 4},
                          {MOVE_BOX, .value = {35, 35}, .map = map, .reach = 4, .counts = true},
                          {MOVE_RADIUS, .value = {65, 65}, .map = map, .reach = 4},
                          {MOVE_NEAREST, .value = {67, 67}, .map = map, .limit = 2},
                          {MOVE_REALM, .map = now->before.maps[1]},
                          {MOVE_COUNT, .value = {60}},
                          {MOVE_SCAN, .part = STOCK},
                          {MOVE_SCAN, .part = EXTRA},
                          {MOVE_RANGE, .value = {30, 70}, .no_index = true},
                          {MOVE_PREDICATE}};
    for (now->read_count = 0; now->read_count < PAWL_COUNT(reads); now->read_count++) {
        now->reads[now->read_count] = reads[now->read_count];
    }
}

/* Whether only a change to the read's outcome may be a conflict. */
static bool is_exact(const move *read) {
    return read->kind <= MOVE_RADIUS && !read->no_index;
}

enum { CHANGES = 14, WRITES = 7 };

static move change_of(const scene *now, size_t number) {
    const pawl_entity *ids = now->ids;
    const pawl_entity *maps = now->before.maps;
    const move changes[CHANGES] = {{MOVE_WRITE, ids[1], STOCK, {66, 35}},
                                   {MOVE_WRITE, ids[1], STOCK, {35, 36}},
                                   {MOVE_WRITE, ids[2], STOCK, {180, 65}},
                                   {MOVE_WRITE, ids[4], STOCK, {126, 1}},
                                   {MOVE_WRITE, ids[1], EXTRA, {70, 35}},
                                   {MOVE_WRITE, ids[1], SPOT, {66, 66}},
                                   {MOVE_WRITE, ids[4], SPOT, {190, 190}},
                                   {MOVE_DISABLE, ids[1], STOCK},
                                   {MOVE_DISABLE, ids[1], SPOT},
                                   {MOVE_ENABLE, ids[5], STOCK},
                                   {MOVE_TELEPORT, ids[1], .value = {36, 36}, .map = maps[1]},
                                   {MOVE_SPAWN, .value = {66, 66}, .map = maps[0]},
                                   {MOVE_DESTROY, ids[1]},
                                   {MOVE_DESTROY, ids[4]}};
    return changes[number];
}

/* Replaces all pieces. With holes, the next fence moves them. */
static void set_scene(scene *now, uint32_t holes) {
    board *model = &now->before;
    pawl_txn *txn = begin(now->test);
    for (*model = now->after; model->count > 0;) {
        assert_ok(check_move(txn, model, (move){MOVE_DESTROY, model->pieces[0].entity}));
    }
    commit(txn);
    txn = begin(now->test);
    for (uint32_t i = 0; i < holes + PIECES; i++) {
        const int32_t number = i < holes ? 0 : 30 * (int32_t)(i - holes) + 5;
        assert_ok(check_move(txn, model,
                             (move){MOVE_SPAWN, .value = {number, number}, .map = model->maps[0]}));
    }
    for (uint32_t i = 0; i < PIECES; i++) {
        now->ids[i] = model->pieces[holes + i].entity;
    }
    now->unborn.id = 2 * now->ids[PIECES - 1].id - now->ids[PIECES - 2].id;
    assert_ok(check_move(txn, model, (move){MOVE_DISABLE, now->ids[PIECES - 1], STOCK}));
    commit(txn);
    txn = begin(now->test);
    for (uint32_t i = holes; i-- > 0;) {
        assert_ok(check_move(txn, model, (move){MOVE_DESTROY, model->pieces[i].entity}));
    }
    commit(txn);
    now->after = *model;
    list_reads(now);
}

static scene *open_scene(fixture *test, pawl_storage storage, pawl_storage extra_storage) {
    scene *now = test->shared != NULL ? test->shared : share_memory(test, sizeof *now);
    erase_db(test);
    now->test = test;
    now->options = deferred;
    now->change_count = 1;
    open_board(test, storage, extra_storage, &now->after);
    return now;
}

/* A side-transaction if there is a context. */
static pawl_status begin_in(const scene *now, pawl_context *context, pawl_txn_options options,
                            pawl_txn **txn) {
    return context != NULL ? pawl_context_begin_side(context, &options, txn)
                           : pawl_txn_begin(now->test->db, &options, txn);
}

static pawl_status make_changes(scene *now, pawl_txn *txn) {
    for (size_t i = 0; i < now->change_count; i++) {
        PAWL_TRY(check_move(txn, &now->after, now->changes[i]));
    }
    return PAWL_OK;
}

static pawl_status commit_changes(scene *now, pawl_context *context, pawl_discipline discipline) {
    pawl_txn *txn = NULL;
    PAWL_TRY(begin_in(now, context, (pawl_txn_options){PAWL_DEFERRED, discipline}, &txn));
    PAWL_TRY(make_changes(now, txn));
    return pawl_txn_commit(txn, NULL);
}

/* ---- Each read against each change ---- */

static pawl_status begin_readers(scene *now, pawl_context *context, pawl_txn **readers) {
    for (size_t i = 0; i < now->read_count; i++) {
        PAWL_TRY(begin_in(now, context, deferred, &readers[i]));
        PAWL_TRY(check_move(readers[i], &now->before, now->reads[i]));
        PAWL_TRY(spawn_receipt(readers[i]));
    }
    return PAWL_OK;
}

static pawl_status judge_readers(scene *now, pawl_txn **readers) {
    for (size_t i = 0; i < now->read_count; i++) {
        const move *read = &now->reads[i];
        const bool is_touched = model_move(&now->before, read) != model_move(&now->after, read);
        const pawl_status status = pawl_txn_commit(readers[i], NULL);
        now->conflicts += status == PAWL_CONFLICT;
        now->commits += status == PAWL_OK;
        if (status != (is_touched ? PAWL_CONFLICT : PAWL_OK) &&
            (status != PAWL_CONFLICT || is_exact(read))) {
            return pawl_fail(PAWL_ABORTED, "read %zu ended with \"%s\"", i,
                             pawl_status_name(status));
        }
    }
    return PAWL_OK;
}

static pawl_status change_in_a_side_transaction(pawl_context *context) {
    pawl_txn *readers[MAX_MOVES];
    PAWL_TRY(begin_readers(context->user, context, readers));
    PAWL_TRY(commit_changes(context->user, context, PAWL_COMMIT));
    return judge_readers(context->user, readers);
}

static pawl_status change_in_a_system(pawl_context *context) {
    scene *now = context->user;
    for (size_t i = 0; i < now->change_count; i++) {
        move *change = &now->changes[i];
        change->kind = change->kind == MOVE_WRITE ? MOVE_WRITE_IN_COLUMN : change->kind;
    }
    return make_changes(now, pawl_context_txn(context));
}

static pawl_status change_by_command(pawl_context *context) {
    scene *now = context->user;
    move *change = &now->changes[0];
    pawl_commands *commands = pawl_context_commands(context);
    if (change->kind == MOVE_DESTROY) {
        EXPECT(pawl_commands_destroy(commands, change->entity));
    } else {
        const pawl_initial values[] = {{"Stock", &change->value, sizeof(pair)},
                                       {"Extra", &change->value, sizeof(pair)},
                                       {"Spot", &change->value, sizeof(pair)},
                                       {"Place", &change->map, sizeof change->map}};
        change->entity = pawl_commands_spawn(commands, "Piece", values, PAWL_COUNT(values));
        EXPECT(change->entity.id != 0);
    }
    (void)model_move(&now->after, change);
    return PAWL_OK;
}

typedef enum way {
    BY_COMMIT,
    BY_SIDE,
    BY_SYSTEM,
    BY_COMMAND,
    IN_PLACE,
    AFTER_A_MOVE,
    BEFORE_A_MOVE
} way;

static void move_rows(const fixture *test) {
    const uint64_t moved = stats_of(test).rows_moved;
    assert_ok(pawl_db_fence(test->db, 1));
    assert_true(stats_of(test).rows_moved > moved);
}

static void change_under_readers(scene *now, way how) {
    fixture *test = now->test;
    pawl_txn *readers[MAX_MOVES] = {0};
    if (how == BY_SIDE) {
        step(test, 1, 1);
        return;
    }
    assert_ok(begin_readers(now, NULL, readers));
    if (how == AFTER_A_MOVE) {
        move_rows(test);
    }
    if (how == BY_SYSTEM || how == BY_COMMAND) {
        step(test, 1, 1);
    } else {
        assert_ok(commit_changes(now, NULL, how == IN_PLACE ? PAWL_TICK_FENCE : PAWL_COMMIT));
    }
    if (how == BEFORE_A_MOVE) {
        move_rows(test);
    }
    assert_ok(judge_readers(now, readers));
}

static void try_every_change(fixture *test, way how, pawl_status (*system)(pawl_context *)) {
    for (size_t mode = 0; mode < PAWL_COUNT(stored_modes); mode++) {
        scene *now = NULL;
        for (size_t number = 0; number < (how == IN_PLACE ? WRITES : CHANGES); number++) {
            name_variant(test, "storage %d, way %d, change %zu", stored_modes[mode], how, number);
            if (now == NULL || how >= AFTER_A_MOVE) {
                now = open_scene(test, stored_modes[mode], stored_modes[mode]);
                db_tolerate_holes(test->db, 0);
            }
            if (system != NULL && test->runtime == NULL) {
                add_system(test, (pawl_system){"changer", now, .run = system});
            }
            set_scene(now, how >= AFTER_A_MOVE ? HOLES : 0);
            now->changes[0] = change_of(now, number);
            if (how != BY_COMMAND || now->changes[0].kind >= MOVE_SPAWN) {
                change_under_readers(now, how);
            }
        }
        assert_true(now->conflicts > 10 && now->commits > 10);
    }
}

static void a_commit_conflicts_with_the_reads_that_it_touches(fixture *test) {
    try_every_change(test, BY_COMMIT, NULL);
}

static void side_transactions_check_their_reads(fixture *test) {
    try_every_change(test, BY_SIDE, change_in_a_side_transaction);
}

static void a_system_conflicts_with_the_reads_that_it_touches(fixture *test) {
    try_every_change(test, BY_SYSTEM, change_in_a_system);
}

static void a_command_conflicts_with_the_reads_that_it_touches(fixture *test) {
    try_every_change(test, BY_COMMAND, change_by_command);
}

static void a_write_in_place_conflicts_with_the_reads_that_it_touches(fixture *test) {
    try_every_change(test, IN_PLACE, NULL);
}

static void moved_rows_neither_make_a_conflict_nor_hide_one(fixture *test) {
    try_every_change(test, AFTER_A_MOVE, NULL);
    try_every_change(test, BEFORE_A_MOVE, NULL);
}

/* Commits the scene's change, and then the transaction with a receipt. */
static pawl_status commit_after_change(scene *now, pawl_txn *txn, move change) {
    now->changes[0] = change;
    assert_ok(commit_changes(now, NULL, PAWL_COMMIT));
    assert_ok(spawn_receipt(txn));
    return pawl_txn_commit(txn, NULL);
}

static void enabling_what_is_enabled_is_a_read(fixture *test) {
    for (size_t round = 0; round < 2 * PAWL_COUNT(stored_modes); round++) {
        scene *now = open_scene(test, stored_modes[round / 2], stored_modes[round / 2]);
        set_scene(now, 0);
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_enable(txn, now->ids[1], "Stock"));
        const move change = {MOVE_DISABLE, now->ids[1], round % 2 == 0 ? STOCK : EXTRA};
        assert_status(round % 2 == 0 ? PAWL_CONFLICT : PAWL_OK,
                      commit_after_change(now, txn, change));
    }
}

/* A change that succeeds tells that its entity lives, or that its realm is open. */
static void a_change_that_was_undone_still_counts_as_a_read(fixture *test) {
    for (size_t number = 0; number < 7; number++) {
        name_variant(test, "attempt %zu", number);
        scene *now = open_scene(test, PAWL_VERSIONED, PAWL_VERSIONED);
        set_scene(now, 0);
        const pawl_entity target = now->ids[1];
        const pawl_entity map = now->before.maps[1];
        const move attempts[] = {{MOVE_WRITE, target},
                                 {MOVE_DISABLE, target},
                                 {MOVE_DESTROY, target},
                                 {MOVE_TELEPORT, target, .map = map},
                                 {MOVE_TELEPORT, target, .map = map},
                                 {MOVE_READ, target}};
        pawl_savepoint savepoint;
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_savepoint(txn, &savepoint));
        assert_ok(number < PAWL_COUNT(attempts) ? check_move(txn, &now->before, attempts[number])
                                                : pawl_txn_guard(txn, target));
        assert_ok(pawl_txn_rollback_to(txn, savepoint));
        remove_entity(test, number == 4 ? map : target);
        assert_ok(spawn_receipt(txn));
        assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));
    }
}

static void a_live_match_that_was_missed_while_it_was_away_is_a_conflict(fixture *test) {
    scene *now = open_scene(test, PAWL_SINGLE_VERSION, PAWL_SINGLE_VERSION);
    set_scene(now, 0);
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor =
        open_cursor(txn, (pawl_query){PAWL_WHERE({"Stock.first", PAWL_EQ, pawl_int(35)})});
    now->changes[0] = (move){MOVE_WRITE, now->ids[1], STOCK, {36, 35}};
    assert_ok(commit_changes(now, NULL, PAWL_COMMIT));
    assert_null(pawl_cursor_next(cursor));
    assert_status(PAWL_CONFLICT,
                  commit_after_change(now, txn, (move){MOVE_WRITE, now->ids[1], STOCK, {35, 35}}));
}

static void reads_past_the_limit_conflict_with_any_commit_and_with_nothing_else(fixture *test) {
    enum { FEW = 10, MANY = 20000 };
    test->options.transaction_limit_bytes = 256 << 10;
    scene *now = open_scene(test, PAWL_VERSIONED, PAWL_VERSIONED);
    for (size_t round = 0; round < 3; round++) {
        set_scene(now, 0);
        pawl_txn *txn = begin(test);
        for (int32_t key = 0; key < (round == 0 ? FEW : MANY); key++) {
            assert_ok(check_move(txn, &now->before, (move){MOVE_FIND, .value = {1000 + key}}));
        }
        if (round < 2) {
            assert_status(round == 0 ? PAWL_OK : PAWL_CONFLICT,
                          commit_after_change(now, txn, change_of(now, 0)));
        } else {
            assert_ok(spawn_receipt(txn));
            commit(txn);
        }
    }
}

/* ---- Halves of a commit ---- */

/* Two reads with a commit before or between them must both be of one side of it. */
static pawl_status judge_second_read(scene *now, pawl_txn *txn, uint64_t first, size_t second) {
    const move *reads[] = {&now->reads[now->first_read], &now->reads[second]};
    uint64_t outcome = 0;
    const pawl_status status = play_move(txn, &now->reads[second], &outcome);
    now->conflicts += status == PAWL_CONFLICT;
    if (status != PAWL_OK) {
        return status == PAWL_CONFLICT ? PAWL_OK : status;
    }
    board *sides[] = {&now->before, &now->after};
    for (size_t i = 0; i < PAWL_COUNT(sides); i++) {
        if (first == model_move(sides[i], reads[0]) && outcome == model_move(sides[i], reads[1])) {
            return PAWL_OK;
        }
    }
    return pawl_fail(PAWL_ABORTED, "reads %zu and %zu saw half of a commit", now->first_read,
                     second);
}

static pawl_status commit_for_halves(scene *now, pawl_context *context) {
    return context == NULL && now->test->runtime != NULL
               ? pawl_runtime_step(now->test->runtime, 1)
               : commit_changes(now, context, PAWL_COMMIT);
}

static pawl_status read_around_a_commit(scene *now, pawl_context *context) {
    pawl_txn *readers[MAX_MOVES] = {0};
    pawl_status statuses[MAX_MOVES] = {0};
    uint64_t outcomes[MAX_MOVES] = {0};
    const size_t count = now->read_count;
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(begin_in(now, context, now->options, &readers[i]));
    }
    PAWL_TRY(now->is_commit_first ? commit_for_halves(now, context) : PAWL_OK);
    for (size_t i = 0; i < count; i++) {
        statuses[i] = play_move(readers[i], &now->reads[now->first_read], &outcomes[i]);
        EXPECT(statuses[i] == PAWL_OK || (now->is_commit_first && statuses[i] == PAWL_CONFLICT));
    }
    PAWL_TRY(now->is_commit_first ? PAWL_OK : commit_for_halves(now, context));
    for (size_t i = 0; i < count; i++) {
        if (statuses[i] == PAWL_OK) {
            PAWL_TRY(judge_second_read(now, readers[i], outcomes[i], i));
        }
        PAWL_TRY(pawl_txn_rollback(readers[i]));
    }
    return PAWL_OK;
}

static pawl_status read_in_side_transactions(pawl_context *context) {
    return read_around_a_commit(context->user, context);
}

typedef enum onlooker { USUAL, READ_ONLY, SNAPSHOT, SIDE, OF_A_SYSTEM, ONLOOKERS } onlooker;

static void look_for_halves(fixture *test, onlooker who, pawl_storage extra_storage) {
    /* The first of each is a write to a Commit-only value. */
    static const size_t halves[][2] = {{0, 2}, {2, 4},  {2, 5},  {5, 4}, {2, 7},
                                       {2, 9}, {2, 10}, {2, 11}, {2, 12}};
    scene *now = open_scene(test, PAWL_COMMIT_ONLY, extra_storage);
    now->options.read_only = who == READ_ONLY;
    now->options.isolation = who == SNAPSHOT ? PAWL_SNAPSHOT_ISOLATION : PAWL_SERIALIZABLE;
    now->change_count = 2;
    now->conflicts = 0;
    if (who >= SIDE) {
        add_system(test, (pawl_system){"other", now,
                                       .run = who == SIDE ? read_in_side_transactions
                                                          : change_in_a_system});
    }
    for (size_t round = 0; round < 2 * PAWL_COUNT(halves); round++) {
        name_variant(test, "onlooker %d, storage %d, round %zu", who, extra_storage, round);
        now->is_commit_first = round % 2 == 1;
        for (now->first_read = 0; now->first_read < WORKLOAD(MAX_MOVES, 8); now->first_read++) {
            set_scene(now, 0);
            now->changes[0] = change_of(now, halves[round / 2][0]);
            now->changes[1] = change_of(now, halves[round / 2][1]);
            assert_ok(who == SIDE ? pawl_runtime_step(test->runtime, 1)
                                  : read_around_a_commit(now, NULL));
        }
    }
    assert_true(now->conflicts > 0);
}

static void nobody_sees_half_of_a_commit_of_commit_only_values(fixture *test) {
    for (onlooker who = 0; who < ONLOOKERS; who++) {
        look_for_halves(test, who, PAWL_COMMIT_ONLY);
    }
}

static void nobody_sees_half_of_a_commit_that_has_versioned_values_too(fixture *test) {
    for (onlooker who = 0; who < ONLOOKERS; who++) {
        look_for_halves(test, who, PAWL_VERSIONED);
    }
}

static void commit_only_reads_stay_live_where_no_half_can_show(fixture *test) {
    scene *now = open_scene(test, PAWL_COMMIT_ONLY, PAWL_VERSIONED);
    for (onlooker who = 0; who < SIDE; who++) {
        set_scene(now, 0);
        pawl_txn *txn =
            begin_with(test, (pawl_txn_options){PAWL_DEFERRED, PAWL_COMMIT, who == READ_ONLY,
                                                who == SNAPSHOT ? PAWL_SNAPSHOT_ISOLATION
                                                                : PAWL_SERIALIZABLE});
        /* A transfer, of which it has read nothing. */
        assert_ok(check_move(txn, &now->after, (move){MOVE_READ, now->ids[3], STOCK}));
        now->change_count = 2;
        now->changes[0] = change_of(now, 0);
        now->changes[1] = change_of(now, 2);
        assert_ok(commit_changes(now, NULL, PAWL_COMMIT));
        assert_ok(check_board(txn, &now->after));
        /* One value, which it has read before. */
        now->change_count = 1;
        now->changes[0] = change_of(now, 1);
        assert_ok(commit_changes(now, NULL, PAWL_COMMIT));
        assert_ok(check_board(txn, &now->after));
        roll_back(txn);
    }
}

/* ---- Random histories ---- */

enum { PLAYERS = 4, MOVES = 5, POPULATION = 30, MAX_COMMITS = 4000 };

/* A transaction's moves and their outcomes. One that changed nothing comes after its snapshot's
 * commit, or after a later one if it read live values. */
typedef struct record {
    uint64_t tsn;
    uint64_t last_tsn;
    bool has_changes;
    uint32_t count;
    move moves[MOVES];
    uint64_t outcomes[MOVES];
} record;

typedef struct history {
    pawl_db *db;
    board start;
    record records[MAX_COMMITS];
    _Atomic uint32_t count;
    _Atomic uint32_t conflicts;
} history;

typedef struct player {
    history *shared;
    dice random;
    pawl_txn *txn;
    record log;
    board known; /* the ids to choose from, dead ones too */
} player;

static pawl_status finish_turn(player *self) {
    pawl_tsn tsn;
    pawl_db_stats stats;
    self->log.has_changes = self->log.has_changes || dice_one_in(&self->random, 2);
    PAWL_TRY(self->log.has_changes ? spawn_receipt(self->txn) : PAWL_OK);
    const pawl_status status = pawl_txn_commit(self->txn, &tsn);
    self->txn = NULL;
    self->shared->conflicts += status == PAWL_CONFLICT;
    if (status != PAWL_OK) {
        return status == PAWL_CONFLICT || status == PAWL_NOT_FOUND ? PAWL_OK : status;
    }
    PAWL_TRY(pawl_db_get_stats(self->shared->db, &stats));
    self->log.tsn = tsn.number;
    self->log.last_tsn = self->log.has_changes ? tsn.number : stats.tsn.number;
    const uint32_t place = self->shared->count++;
    EXPECT(place < MAX_COMMITS);
    self->shared->records[place] = self->log;
    return PAWL_OK;
}

static pawl_status take_turn(player *self) {
    record *log = &self->log;
    if (self->txn == NULL) {
        *log = (record){0};
        return pawl_txn_begin(self->shared->db, &deferred, &self->txn);
    }
    if (log->count == MOVES || (log->count > 0 && dice_one_in(&self->random, 3))) {
        return finish_turn(self);
    }
    move *made = &log->moves[log->count];
    *made = random_move(&self->random, &self->known, MOVE_READ, MOVE_DESTROY);
    log->has_changes |= made->kind >= MOVE_WRITE;
    const pawl_status status = play_move(self->txn, made, &log->outcomes[log->count++]);
    if (status == PAWL_OK && made->kind == MOVE_SPAWN) {
        self->known.pieces[dice_below(&self->random, POPULATION)].entity = made->entity;
    }
    if (status != PAWL_CONFLICT) {
        return status;
    }
    PAWL_TRY(pawl_txn_rollback(self->txn));
    self->txn = NULL;
    return PAWL_OK;
}

static int compare_records(const void *left, const void *right) {
    const record *a = left;
    const record *b = right;
    return a->tsn != b->tsn ? (a->tsn < b->tsn ? -1 : 1) : b->has_changes - a->has_changes;
}

static bool replays(board *model, const record *log) {
    bool is_same = true;
    for (uint32_t i = 0; i < log->count; i++) {
        is_same &= model_move(model, &log->moves[i]) == log->outcomes[i];
    }
    return is_same;
}

static void replay_in_commit_order(const fixture *test, history *past) {
    static bool is_placed[MAX_COMMITS];
    record *records = past->records;
    const uint32_t count = past->count;
    qsort(records, count, sizeof *records, compare_records);
    for (uint32_t i = 0, waiting = 0; i < count; i++) {
        is_placed[i] = records[i].has_changes;
        if (records[i].has_changes && !replays(&past->start, &records[i])) {
            fail_msg("commit %u of %u read what the replay does not", i, count);
        }
        for (uint32_t k = waiting; k <= i; k++) {
            is_placed[k] = is_placed[k] || (records[i].tsn <= records[k].last_tsn &&
                                            replays(&past->start, &records[k]));
            waiting += k == waiting && is_placed[k];
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        assert_true(is_placed[i]);
    }
    pawl_txn *txn = begin(test);
    assert_ok(check_board(txn, &past->start));
    roll_back(txn);
}

static pawl_status play_on_a_thread(void *user) {
    player *self = user;
    for (int turn = 0; turn < WORKLOAD(2000, 5); turn++) {
        PAWL_TRY(take_turn(self));
        if (dice_one_in(&self->random, 2)) {
            sched_yield();
        }
    }
    return pawl_txn_rollback(self->txn);
}

static void play_histories(fixture *test, bool on_threads, uint32_t rounds) {
    static player players[PLAYERS];
    history *past = share_memory(test, sizeof *past);
    for (uint32_t round = 0; round < rounds; round++) {
        name_variant(test, "round %u", round);
        open_board(test, stored_modes[round % 3], stored_modes[round / 3 % 3], &past->start);
        fill_board(test, &past->start, POPULATION);
        db_tolerate_holes(test->db, 0);
        past->db = test->db;
        past->count = 0;
        task tasks[PLAYERS];
        for (size_t i = 0; i < PLAYERS; i++) {
            players[i] = (player){past, {dice_roll(&test->random)}, .known = past->start};
            if (on_threads) {
                start_task(&tasks[i], play_on_a_thread, &players[i]);
            }
        }
        assert_ok(on_threads ? join_tasks(tasks, PLAYERS) : PAWL_OK);
        for (int turn = 0; !on_threads && turn < WORKLOAD(4000, 5); turn++) {
            assert_ok(take_turn(&DICE_PICK(&test->random, players)));
            assert_ok(dice_one_in(&test->random, 50) ? pawl_db_fence(test->db, 1) : PAWL_OK);
        }
        for (size_t i = 0; !on_threads && i < PLAYERS; i++) {
            roll_back(players[i].txn);
        }
        assert_true(past->count > 50);
        replay_in_commit_order(test, past);
        erase_db(test);
    }
    assert_true(on_threads || past->conflicts > rounds);
}

static void interleaved_histories_equal_a_serial_replay(fixture *test) {
    play_histories(test, false, WORKLOAD(54, 6));
}

static void histories_on_threads_equal_a_serial_replay(fixture *test) {
    play_histories(test, true, 9);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_commit_conflicts_with_the_reads_that_it_touches),
        TEST_UNOPENED(side_transactions_check_their_reads),
        TEST_UNOPENED(a_system_conflicts_with_the_reads_that_it_touches),
        TEST_UNOPENED(a_command_conflicts_with_the_reads_that_it_touches),
        TEST_UNOPENED(a_write_in_place_conflicts_with_the_reads_that_it_touches),
        TEST_UNOPENED(moved_rows_neither_make_a_conflict_nor_hide_one),
        TEST_UNOPENED(enabling_what_is_enabled_is_a_read),
        TEST_UNOPENED(a_change_that_was_undone_still_counts_as_a_read),
        TEST_UNOPENED(a_live_match_that_was_missed_while_it_was_away_is_a_conflict),
        TEST_UNOPENED(reads_past_the_limit_conflict_with_any_commit_and_with_nothing_else),
        TEST_UNOPENED(nobody_sees_half_of_a_commit_of_commit_only_values),
        TEST_UNOPENED(nobody_sees_half_of_a_commit_that_has_versioned_values_too),
        TEST_UNOPENED(commit_only_reads_stay_live_where_no_half_can_show),
        TEST_UNOPENED(interleaved_histories_equal_a_serial_replay),
        TEST_UNOPENED(histories_on_threads_equal_a_serial_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
