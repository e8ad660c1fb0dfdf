/* Scans for attached components in tables of several blocks, which join sparse blocks into runs. */
#include "support/task.h"
#include "support/ticks.h"

enum { BLOCK = PAWL_MAX_RUN_ROWS, ANTS = 3 * BLOCK, BEES = 10 * BLOCK, INSECTS = ANTS + BEES };

typedef enum part_kind { BODY, BURNING, SOAKED, STUNNED, PARTS } part_kind;

static const char *const names[PARTS] = {"Body", "Burning", "Soaked", "Stunned"};

typedef struct insect {
    bool is_alive;
    bool is_attached[PARTS];
    bool is_enabled[PARTS];
    int64_t amounts[PARTS];
} insect;

typedef struct swarm {
    insect insects[INSECTS];
} swarm;

/* So wide that copying it costs more than a run does. */
typedef struct shell {
    uint8_t bytes[512];
} shell;

static pawl_entity ids[INSECTS];

static void spawn_insects(pawl_txn *txn, const char *archetype, int64_t first, int64_t count) {
    for (int64_t seat = first; seat < first + count; seat++) {
        assert_ok(PAWL_SPAWN(txn, archetype, &ids[seat], {"Seat", &seat, 8}, {"Body", &seat, 8}));
    }
}

static void declare(fixture *test) {
    static const pawl_field amount[] = {{"amount", PAWL_I64, 0, 8}};
    static const pawl_field unique[] = {{"amount", PAWL_I64, 0, 8, PAWL_UNIQUE}};
    static const pawl_field bytes[] = {{"bytes", PAWL_BYTES, 0, sizeof(shell)}};
    static const pawl_component components[] = {
        {"Seat", amount, 1, 8},
        {"Body", amount, 1, 8},
        {"Badge", unique, 1, 8},
        {"Shell", bytes, 1, sizeof(shell)},
        {"Burning", amount, 1, 8, .attachable = true},
        {"Soaked", amount, 1, 8, PAWL_SINGLE_VERSION, .attachable = true},
        {"Stunned", .attachable = true}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Ant", "Seat, Body"),
                                                PAWL_ARCHETYPE("Bee", "Seat, Body"),
                                                PAWL_ARCHETYPE("Snail", "Shell, Badge")};
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
}

static void open_swarm(fixture *test) {
    declare(test);
    open_db(test);
    pawl_txn *txn = begin(test);
    spawn_insects(txn, "Ant", 0, ANTS);
    spawn_insects(txn, "Bee", ANTS, BEES);
    commit(txn);
}

/* ---- Against a model ---- */

static bool has(const insect *one, part_kind kind) {
    return one->is_alive && one->is_attached[kind] && one->is_enabled[kind];
}

static pawl_status attach(pawl_txn *txn, swarm *model, size_t seat, part_kind kind,
                          int64_t amount) {
    insect *one = &model->insects[seat];
    one->is_attached[kind] = one->is_enabled[kind] = true;
    one->amounts[kind] = amount;
    return kind == STUNNED ? PAWL_ATTACH_TAG(txn, ids[seat], "Stunned")
                           : pawl_txn_attach(txn, ids[seat], names[kind], &amount, 8);
}

static pawl_status detach(pawl_txn *txn, swarm *model, size_t seat, part_kind kind) {
    model->insects[seat].is_attached[kind] = false;
    return pawl_txn_detach(txn, ids[seat], names[kind]);
}

static pawl_status change(pawl_txn *txn, swarm *model, size_t seat, dice *random) {
    insect *one = &model->insects[seat];
    const part_kind kind = (part_kind)dice_below(random, PARTS);
    const uint32_t deed = dice_below(random, 8);
    const int64_t amount = dice_below(random, 1000);
    if (!one->is_alive) {
        return PAWL_OK;
    }
    if (deed == 0) {
        one->is_alive = false;
        return pawl_txn_destroy(txn, ids[seat]);
    }
    if (deed < 3 && one->is_attached[kind]) {
        one->is_enabled[kind] = !one->is_enabled[kind];
        return (one->is_enabled[kind] ? pawl_txn_enable : pawl_txn_disable)(txn, ids[seat],
                                                                            names[kind]);
    }
    if (deed < 5 && kind != STUNNED && has(one, kind)) {
        one->amounts[kind] = amount;
        return pawl_txn_write(txn, ids[seat], names[kind], &amount, 8);
    }
    if (kind == BODY) {
        return PAWL_OK;
    }
    return one->is_attached[kind] ? detach(txn, model, seat, kind)
                                  : attach(txn, model, seat, kind, amount);
}

/* Gives about a block's worth of neighbours no carriers, few, as many as still join, or many. */
static void scatter(pawl_txn *txn, swarm *model, dice *random) {
    static const uint32_t in_a_block[] = {0, 0, 3, 20, 28, 33, 500, BLOCK};
    const uint32_t share = DICE_PICK(random, in_a_block);
    const part_kind kind = (part_kind)(BURNING + dice_below(random, PARTS - BURNING));
    const size_t first = (size_t)dice_below(random, INSECTS / BLOCK) * BLOCK;
    const bool makes_holes = dice_one_in(random, 12);
    for (size_t seat = first; seat < first + BLOCK; seat++) {
        insect *one = &model->insects[seat];
        if (one->is_alive && makes_holes && dice_one_in(random, 5)) {
            one->is_alive = false;
            assert_ok(pawl_txn_destroy(txn, ids[seat]));
        } else if (one->is_alive && dice_below(random, BLOCK) < share) {
            assert_ok(attach(txn, model, seat, kind, (int64_t)seat));
        } else if (one->is_alive && one->is_attached[kind]) {
            assert_ok(detach(txn, model, seat, kind));
        }
    }
}

typedef struct sweep {
    pawl_txn *txn;
    swarm *model;
    dice *random;
    bool is_old;  /* so it writes nothing, and sees later values of what is not Versioned */
    bool meddles; /* it changes entities by id between its runs */
    part_kind needed;
    part_kind other;
    enum { IGNORED, REQUIRED, REFUSED, OPTIONAL, ROLES } role; /* of `other` */
    bool is_filtered;                                          /* by the Body */
    bool is_visited[INSECTS];
    bool is_due[INSECTS]; /* it has matched all along */
} sweep;

static uint64_t joined_runs;

static bool matches(const sweep *self, size_t seat) {
    const insect *one = &self->model->insects[seat];
    return has(one, BODY) && has(one, self->needed) &&
           (self->role != REQUIRED || has(one, self->other)) &&
           (self->role != REFUSED || !has(one, self->other)) &&
           (!self->is_filtered || one->amounts[BODY] >= 500);
}

static pawl_status check_column(sweep *self, pawl_run *run, const int64_t *seats, part_kind kind,
                                bool raises) {
    if (kind == STUNNED || (kind == SOAKED && self->is_old)) {
        return PAWL_OK;
    }
    const int64_t *amounts = pawl_run_column(run, names[kind], 8);
    EXPECT(amounts != NULL);
    for (uint32_t i = 0; i < run->count; i++) {
        const insect *one = &self->model->insects[seats[i]];
        EXPECT(amounts[i] == (has(one, kind) ? one->amounts[kind] : 0));
    }
    int64_t *raised = raises ? pawl_run_column_mut(run, names[kind], 8) : NULL;
    EXPECT(raises == (raised != NULL));
    for (uint32_t i = 0; raises && i < run->count; i++) {
        raised[i] = ++self->model->insects[seats[i]].amounts[kind];
    }
    return PAWL_OK;
}

static pawl_status check_run(sweep *self, pawl_run *run) {
    const int64_t *seats = pawl_run_column(run, "Seat", 8);
    EXPECT(seats != NULL);
    for (uint32_t i = 0; i < run->count; i++) {
        EXPECT(ids[seats[i]].id == run->entities[i].id && !self->is_visited[seats[i]]);
        EXPECT(matches(self, (size_t)seats[i]));
        self->is_visited[seats[i]] = true;
    }
    joined_runs += seats[run->count - 1] - seats[0] > 2L * BLOCK;
    if (self->role == OPTIONAL) {
        const bool *present = pawl_run_has(run, names[self->other]);
        for (uint32_t i = 0; i < run->count; i++) {
            EXPECT(present[i] == has(&self->model->insects[seats[i]], self->other));
        }
        PAWL_TRY(check_column(self, run, seats, self->other, false));
    }
    PAWL_TRY(check_column(self, run, seats, BODY, !self->is_old && dice_one_in(self->random, 3)));
    return check_column(self, run, seats, self->needed,
                        !self->is_old && dice_one_in(self->random, 3));
}

/* Changes some entities that are still to come, carriers above all, and undoes a few of them. */
static pawl_status meddle(sweep *self) {
    for (int i = 0; i < 4; i++) {
        size_t seat = dice_below(self->random, INSECTS);
        while (i > 0 && seat + 1 < INSECTS && (!self->is_due[seat] || self->is_visited[seat])) {
            seat++;
        }
        if (self->is_visited[seat]) {
            continue;
        }
        const insect before = self->model->insects[seat];
        const bool undoes = dice_one_in(self->random, 4);
        pawl_savepoint mark = {0};
        PAWL_TRY(undoes ? pawl_txn_savepoint(self->txn, &mark) : PAWL_OK);
        PAWL_TRY(change(self->txn, self->model, seat, self->random));
        if (undoes) {
            PAWL_TRY(pawl_txn_rollback_to(self->txn, mark));
            PAWL_TRY(pawl_txn_release(self->txn, mark));
            self->model->insects[seat] = before;
        }
        self->is_due[seat] &= matches(self, seat);
    }
    return PAWL_OK;
}

static pawl_status run_sweep(sweep *self) {
    static const char *const columns[PARTS] = {NULL, "Seat, Body, Burning", "Seat, Body, Soaked",
                                               "Seat, Body"};
    static const char *const tagged[PARTS] = {NULL, "Stunned, Burning", "Stunned, Soaked"};
    static const uint64_t limits[] = {0, 0, 0, 40, BLOCK + 40};
    const pawl_filter filter = {"Body.amount", PAWL_GE, pawl_int(500)};
    const char *with = self->role == REQUIRED ? names[self->other] : NULL;
    if (self->needed == STUNNED) {
        with = with != NULL ? tagged[self->other] : "Stunned";
    }
    const pawl_query query = {.reads = self->is_old ? columns[self->needed] : NULL,
                              .writes = self->is_old ? NULL : columns[self->needed],
                              .with = with,
                              .without = self->role == REFUSED ? names[self->other] : NULL,
                              .optional = self->role == OPTIONAL ? names[self->other] : NULL,
                              .filters = &filter,
                              .filter_count = self->is_filtered,
                              .limit = DICE_PICK(self->random, limits)};
    for (size_t seat = 0; seat < INSECTS; seat++) {
        self->is_due[seat] = matches(self, seat);
    }
    pawl_cursor *cursor = NULL;
    uint64_t count = 0;
    PAWL_TRY(pawl_cursor_open(self->txn, &query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        count += run->count;
        PAWL_TRY(check_run(self, run));
        PAWL_TRY(self->meddles && dice_one_in(self->random, 2) ? meddle(self) : PAWL_OK);
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    EXPECT(query.limit == 0 || count <= query.limit);
    for (size_t seat = 0; (query.limit == 0 || count < query.limit) && seat < INSECTS; seat++) {
        EXPECT(self->is_visited[seat] || !self->is_due[seat]);
    }
    return PAWL_OK;
}

static pawl_status sweep_twice(pawl_txn *txn, swarm *model, dice *random, bool is_old) {
    static sweep self;
    for (int i = 0; i < 2; i++) {
        const uint32_t needed = dice_below(random, 3);
        self = (sweep){.txn = txn, .model = model, .random = random, .is_old = is_old};
        self.needed = (part_kind)(BURNING + needed);
        self.other = (part_kind)(BURNING + (needed + 1 + dice_below(random, 2)) % 3);
        self.role = dice_one_in(random, 3) ? IGNORED : dice_below(random, ROLES);
        self.meddles = !is_old && dice_one_in(random, 2);
        self.is_filtered = dice_one_in(random, 5);
        PAWL_TRY(run_sweep(&self));
    }
    return PAWL_OK;
}

static swarm now;
static swarm then;

static pawl_status sweep_in_system(pawl_context *context) {
    dice random = {dice_seed() + context->tick};
    return sweep_twice(pawl_context_txn(context), &now, &random, false);
}

/* What the change filter has let through of each entity's Burning, or -1 while it has none. */
static int64_t noticed[INSECTS];

static pawl_status notice(pawl_context *context, pawl_run *run) {
    (void)context;
    const int64_t *seats = pawl_run_column(run, "Seat", 8);
    const int64_t *amounts = pawl_run_column(run, "Burning", 8);
    if (seats == NULL || amounts == NULL) {
        return PAWL_INVALID;
    }
    for (uint32_t i = 0; i < run->count; i++) {
        EXPECT(has(&now.insects[seats[i]], BURNING));
        noticed[seats[i]] = amounts[i];
    }
    return PAWL_OK;
}

static void assert_changes_were_noticed(void) {
    for (size_t seat = 0; seat < INSECTS; seat++) {
        if (has(&now.insects[seat], BURNING)) {
            assert_int_equal(noticed[seat], now.insects[seat].amounts[BURNING]);
        } else {
            noticed[seat] = -1;
        }
    }
}

static void follow_the_model(fixture *test) {
    pawl_txn *reader = NULL;
    open_swarm(test);
    for (size_t seat = 0; seat < INSECTS; seat++) {
        now.insects[seat] = (insect){true, {true}, {true}, {(int64_t)seat}};
        noticed[seat] = -1;
    }
    add_system(test, (pawl_system){"sweep", .run = sweep_in_system, .destroys = "Ant, Bee",
                                   .writes = "Seat, Body, Burning, Soaked, Stunned"});
    add_system(test, (pawl_system){"notice", .each = notice, .changed = "Burning",
                                   .query = &(pawl_query){.reads = "Seat, Burning"}});
    joined_runs = 0;
    for (int round = 0; round < WORKLOAD(160, 10); round++) {
        name_variant(test, "round %d", round);
        pawl_txn *txn = begin(test);
        for (uint32_t left = round == 0 ? 40 : dice_below(&test->random, 3); left > 0; left--) {
            scatter(txn, &now, &test->random);
        }
        assert_ok(sweep_twice(txn, &now, &test->random, false));
        commit(txn);
        step(test, 1, 1);
        assert_changes_were_noticed();
        if (reader != NULL) {
            assert_ok(sweep_twice(reader, &then, &test->random, true));
        }
        if (reader != NULL && dice_one_in(&test->random, 2)) {
            roll_back(reader);
            reader = NULL;
        } else if (reader == NULL && dice_one_in(&test->random, 4)) {
            reader = begin_with(test, (pawl_txn_options){.read_only = true});
            then = now;
        }
    }
    if (reader != NULL) {
        roll_back(reader);
    }
    assert_true(joined_runs > 0);
    reopen_db(test);
    reader = begin(test);
    assert_ok(sweep_twice(reader, &now, &test->random, false));
    roll_back(reader);
}

static void scans_follow_the_model(fixture *test) {
    follow_the_model(test);
}

static void scans_follow_the_model_under_a_page_budget(fixture *test) {
    test->random.state += 1000;
    test->options.page_budget_bytes = 256 << 10;
    follow_the_model(test);
}

/* ---- While other threads commit ---- */

enum { FLAMES = 60, PLAYERS = 3 };

typedef struct player {
    pawl_db *db;
    dice random;
} player;

/* Each flame holds the seat of its carrier. */
static pawl_status find_flames(pawl_txn *txn, void *user) {
    pawl_entity *carriers = user;
    pawl_cursor *cursor = NULL;
    size_t count = 0;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Seat, Burning"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const int64_t *seats = pawl_run_column(run, "Seat", 8);
        const int64_t *flames = pawl_run_column(run, "Burning", 8);
        for (uint32_t i = 0; seats != NULL && flames != NULL && i < run->count; i++) {
            EXPECT(count < FLAMES && flames[i] == seats[i]);
            carriers[count++] = run->entities[i];
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    EXPECT(count == FLAMES);
    return PAWL_OK;
}

/* It also destroys a few entities, so that the fences move carriers into the holes. */
static pawl_status pass_flame(pawl_txn *txn, void *user) {
    player *self = user;
    pawl_entity carriers[FLAMES] = {{0}};
    const int64_t seat = dice_below(&self->random, INSECTS);
    bool is_burning = false;
    PAWL_TRY(find_flames(txn, carriers));
    const pawl_status status = pawl_txn_has(txn, ids[seat], "Burning", &is_burning);
    if (status == PAWL_NOT_FOUND || is_burning) {
        return PAWL_OK;
    }
    PAWL_TRY(status);
    PAWL_TRY(pawl_txn_attach(txn, ids[seat], "Burning", &seat, 8));
    const pawl_entity giver = DICE_PICK(&self->random, carriers);
    return dice_one_in(&self->random, 3) ? pawl_txn_destroy(txn, giver)
                                         : pawl_txn_detach(txn, giver, "Burning");
}

static pawl_status play(void *user) {
    player *self = user;
    for (int i = 0; i < WORKLOAD(2000, 8); i++) {
        PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.durability = PAWL_DEFERRED},
                                UINT32_MAX, pass_flame, self, NULL));
        PAWL_TRY(i % 16 == 0 ? pawl_db_fence(self->db, 0) : PAWL_OK);
    }
    return PAWL_OK;
}

static void every_snapshot_has_all_flames_while_threads_pass_them_on(fixture *test) {
    player players[PLAYERS];
    task tasks[PLAYERS];
    pawl_entity carriers[FLAMES];
    open_swarm(test);
    pawl_txn *txn = begin(test);
    for (int64_t i = 0; i < FLAMES; i++) {
        const int64_t seat = i * (INSECTS / FLAMES);
        assert_ok(pawl_txn_attach(txn, ids[seat], "Burning", &seat, 8));
    }
    commit(txn);
    for (size_t i = 0; i < PLAYERS; i++) {
        players[i] = (player){test->db, {dice_roll(&test->random)}};
        start_task(&tasks[i], play, &players[i]);
    }
    assert_ok(join_tasks(tasks, PLAYERS));
    reopen_db(test);
    assert_ok(pawl_txn_retry(test->db, NULL, 1, find_flames, carriers, NULL));
}

/* ---- The same runs for the same world ---- */

static void set_stunned(const fixture *test, pawl_entity entity, bool is_stunned) {
    pawl_txn *txn = begin(test);
    assert_ok(is_stunned ? PAWL_ATTACH_TAG(txn, entity, "Stunned")
                         : pawl_txn_detach(txn, entity, "Stunned"));
    commit(txn);
}

/* Gives the sizes of a scan's runs, as two decimal digits each. During the first run it stuns
 * `victim`, unless that is null. */
static uint64_t sizes_of_runs(const fixture *test, const char *reads, pawl_entity victim) {
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = NULL;
    uint64_t sizes = 0;
    assert_ok(pawl_cursor_open(txn, &(pawl_query){.reads = reads, .with = "Stunned"}, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        if (sizes == 0 && victim.id != 0) {
            assert_ok(PAWL_ATTACH_TAG(txn, victim, "Stunned"));
        }
        sizes = sizes * 100 + run->count;
    }
    assert_ok(pawl_cursor_close(cursor));
    roll_back(txn);
    return sizes;
}

/* The reader stands for a system that another worker is still running. */
static void assert_same_runs_after_a_detach(fixture *test, pawl_entity former, pawl_entity victim,
                                            uint64_t sizes) {
    assert_int_equal(sizes_of_runs(test, NULL, victim), sizes);
    set_stunned(test, former, true);
    pawl_txn *reader = begin_with(test, (pawl_txn_options){.read_only = true});
    set_stunned(test, former, false);
    const uint64_t while_it_is_seen = sizes_of_runs(test, NULL, victim);
    roll_back(reader);
    assert_int_equal(while_it_is_seen, sizes);
}

static void a_carrier_that_only_others_see_splits_no_run(fixture *test) {
    open_swarm(test);
    set_stunned(test, ids[ANTS], true);
    set_stunned(test, ids[ANTS + BLOCK], true);
    assert_same_runs_after_a_detach(test, ids[0], (pawl_entity){0}, 2);
}

static void an_attach_in_a_later_archetype_is_visited_whatever_others_see(fixture *test) {
    open_swarm(test);
    set_stunned(test, ids[0], true);
    assert_same_runs_after_a_detach(test, ids[ANTS + 1], ids[ANTS], 101);
}

static void an_empty_last_block_changes_no_run_across_a_restart(fixture *test) {
    static const shell plain;
    declare(test);
    open_db(test);
    pawl_txn *txn = begin(test);
    for (int64_t i = 0; i < BLOCK; i++) {
        assert_ok(
            PAWL_SPAWN(txn, "Snail", &ids[i], {"Shell", &plain, sizeof plain}, {"Badge", &i, 8}));
        if (i < 21 && i != 10) {
            assert_ok(PAWL_ATTACH_TAG(txn, ids[i], "Stunned"));
        }
    }
    commit(txn);
    /* The block that this adds is never stored. */
    txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Snail", NULL, {"Badge", &(int64_t){0}, 8}));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    fence_durably(test);
    const uint64_t sizes = sizes_of_runs(test, "Shell", (pawl_entity){0});
    reopen_db(test);
    assert_int_equal(sizes_of_runs(test, "Shell", (pawl_entity){0}), sizes);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(scans_follow_the_model),
        TEST_UNOPENED(scans_follow_the_model_under_a_page_budget),
        TEST_UNOPENED(every_snapshot_has_all_flames_while_threads_pass_them_on),
        TEST_UNOPENED(a_carrier_that_only_others_see_splits_no_run),
        TEST_UNOPENED(an_attach_in_a_later_archetype_is_visited_whatever_others_see),
        TEST_UNOPENED(an_empty_last_block_changes_no_run_across_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
