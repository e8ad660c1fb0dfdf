/* Links between entities: finding their holders, and cascading a destroy. */
#include "support/fixture.h"
#include "support/heap.h"
#include "support/task.h"

static pawl_entity add_item(const fixture *test, pawl_entity owner) {
    pawl_txn *txn = begin(test);
    pawl_entity item;
    assert_ok(spawn_item(txn, owner, &item));
    commit(txn);
    return item;
}

static void anchor_to(pawl_txn *txn, pawl_entity item, pawl_entity target) {
    assert_ok(pawl_txn_enable(txn, item, "Anchor"));
    assert_ok(PAWL_WRITE(txn, item, Anchor, &(Anchor){target}));
}

static void a_destroy_cascades_down_a_tree(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    const pawl_entity bag = add_item(test, player);
    const pawl_entity coin = add_item(test, bag);
    const pawl_entity unowned = add_item(test, (pawl_entity){0});
    const pawl_entity foreign = add_item(test, add_player(test, 1));
    pawl_txn *reader = begin(test);

    pawl_txn *txn = begin(test);
    anchor_to(txn, coin, player);
    assert_ok(spawn_item(txn, coin, NULL));
    assert_ok(pawl_txn_destroy(txn, player));
    assert_false(sees(txn, coin));
    assert_int_equal(count_of(txn, (pawl_query){.archetype = "Item"}), 2);
    commit(txn);

    assert_int_equal(count_where(reader, "Owner.entity", PAWL_EQ, pawl_link(bag)), 1);
    roll_back(reader);
    reopen_db(test);
    assert_int_equal(stored_count(test, "Item"), 2);
    assert_true(is_alive(test, unowned));
    assert_true(is_alive(test, foreign));
}

static void a_cascade_follows_the_links_as_the_transaction_sees_them(fixture *test) {
    const pawl_entity doomed = add_player(test, 1);
    const pawl_entity heir = add_player(test, 1);
    const pawl_entity given_away = add_item(test, doomed);
    const pawl_entity taken = add_item(test, heir);
    const pawl_entity detached = add_item(test, doomed);
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, given_away, Owner, &(Owner){heir}));
    assert_ok(PAWL_WRITE(txn, taken, Owner, &(Owner){doomed}));
    assert_ok(pawl_txn_disable(txn, detached, "Owner"));
    assert_ok(pawl_txn_enable(txn, heir, "Rival"));
    assert_ok(PAWL_WRITE(txn, heir, Rival, &(Rival){doomed}));
    assert_ok(pawl_txn_destroy(txn, doomed));
    commit(txn);
    assert_true(is_alive(test, given_away));
    assert_false(is_alive(test, taken));
    assert_true(is_alive(test, detached));
    assert_true(is_alive(test, heir));

    txn = begin(test);
    assert_ok(pawl_txn_enable(txn, detached, "Owner"));
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(txn, NULL));
}

static void cycles_hold_across_restarts_and_die_together(fixture *test) {
    /* The last is deeper than a recursive cascade's stack could go. */
    const uint64_t lengths[] = {1, 2, WORKLOAD(50000, 25)};
    for (size_t i = 0; i < PAWL_COUNT(lengths); i++) {
        pawl_txn *txn = begin(test);
        pawl_entity first;
        assert_ok(spawn_item(txn, (pawl_entity){0}, &first));
        Owner last = {first};
        for (uint64_t length = 1; length < lengths[i]; length++) {
            assert_ok(spawn_item(txn, last.entity, &last.entity));
        }
        assert_ok(PAWL_WRITE(txn, first, Owner, &last));
        commit(txn);
        reopen_db(test);

        txn = begin(test);
        Owner next = {first};
        for (uint64_t hops = 1; hops <= lengths[i]; hops++) {
            assert_ok(PAWL_READ(txn, next.entity, Owner, &next));
            assert_int_equal(next.entity.id == first.id, hops == lengths[i]);
        }
        assert_ok(pawl_txn_destroy(txn, first));
        commit(txn);
        assert_int_equal(stats_of(test).entities, 0);
    }
}

static void a_cascading_link_must_name_an_entity(fixture *test) {
    const pawl_entity gone = add_player(test, 1);
    remove_entity(test, gone);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_item(txn, gone, NULL));
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(txn, NULL));
    assert_error_mentions("Owner");

    const pawl_entity player = add_player(test, 1);
    txn = begin(test);
    assert_ok(pawl_txn_destroy(txn, player));
    assert_ok(spawn_item(txn, player, NULL));
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(txn, NULL));
    assert_int_equal(stats_of(test).entities, 1);
}

/* Whatever the order of commits, every item's owner exists. */
static pawl_status check_no_orphans(pawl_txn *txn, void *unused) {
    (void)unused;
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Owner"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Owner *owners = PAWL_COLUMN(run, Owner);
        for (uint32_t i = 0; i < run->count; i++) {
            const char *archetype = NULL;
            PAWL_TRY(pawl_txn_archetype(txn, owners[i].entity, &archetype));
            EXPECT(archetype != NULL);
        }
    }
    return pawl_cursor_close(cursor);
}

static void a_gift_that_races_a_destroy_leaves_no_orphan(fixture *test) {
    for (int round = 0; round < 4; round++) {
        name_variant(test, "round %d", round);
        const pawl_entity player = add_player(test, 1);
        const pawl_entity bag = add_item(test, player);
        pawl_txn *rivals[] = {begin(test), begin(test)};
        assert_ok(spawn_item(rivals[0], round < 2 ? player : bag, NULL));
        assert_ok(pawl_txn_destroy(rivals[1], player));
        commit(rivals[round % 2]);
        const pawl_status late = pawl_txn_commit(rivals[1 - round % 2], NULL);
        assert_true(late == PAWL_CONFLICT || late == (round % 2 == 0 ? PAWL_OK : PAWL_NOT_FOUND));
        assert_ok(pawl_txn_retry(test->db, NULL, 1, check_no_orphans, NULL, NULL));
    }
}

static void a_cascade_never_takes_an_item_that_was_sold_meanwhile(fixture *test) {
    const pawl_entity seller = add_player(test, 1);
    const pawl_entity buyer = add_player(test, 1);
    const pawl_entity item = add_item(test, seller);
    pawl_txn *destroyer = begin(test);
    assert_ok(pawl_txn_destroy(destroyer, seller));
    pawl_txn *sale = begin(test);
    assert_ok(PAWL_WRITE(sale, item, Owner, &(Owner){buyer}));
    commit(sale);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(destroyer, NULL));
    assert_true(is_alive(test, item));
}

typedef struct gardener {
    pawl_db *db;
    dice random;
} gardener;

/* Grows a twig on one of the newest entities, or cuts that entity off with all that it bears. */
static pawl_status grow_or_prune(pawl_txn *txn, void *user) {
    gardener *self = user;
    const pawl_query newest = {.order_by = "Owner.entity", .descending = true, .limit = 6};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &newest, &cursor));
    const pawl_run *run = pawl_cursor_next(cursor);
    pawl_entity branch;
    if (run == NULL) {
        PAWL_TRY(spawn_player(txn, 1, &branch));
        return spawn_item(txn, branch, NULL);
    }
    branch = run->entities[dice_below(&self->random, run->count)];
    PAWL_TRY(pawl_cursor_close(cursor));
    PAWL_TRY(check_no_orphans(txn, NULL));
    return dice_one_in(&self->random, 3) ? pawl_txn_destroy(txn, branch)
                                         : spawn_item(txn, branch, NULL);
}

static pawl_status tend(void *user) {
    gardener *self = user;
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    for (int i = 0; i < 1000; i++) {
        const pawl_status status = pawl_txn_retry(self->db, &options, 1, grow_or_prune, self, NULL);
        EXPECT(status == PAWL_OK || status == PAWL_CONFLICT || status == PAWL_NOT_FOUND);
    }
    return PAWL_OK;
}

static void threads_that_link_and_destroy_leave_no_orphan(fixture *test) {
    gardener gardeners[3];
    task tasks[PAWL_COUNT(gardeners)];
    for (size_t i = 0; i < PAWL_COUNT(tasks); i++) {
        gardeners[i] = (gardener){test->db, {dice_roll(&test->random)}};
        start_task(&tasks[i], tend, &gardeners[i]);
    }
    assert_ok(join_tasks(tasks, PAWL_COUNT(tasks)));
    assert_true(stats_of(test).commits >= 1000);
    assert_ok(pawl_txn_retry(test->db, NULL, 1, check_no_orphans, NULL, NULL));
}

static void a_cascade_that_finds_no_memory_destroys_nothing(fixture *test) {
    enum { ITEMS = 600 };
    heap *memory = use_counted_heap(&test->options);
    open_db(test);
    const pawl_entity player = add_player(test, 1);
    const pawl_entity bag = add_item(test, player);
    for (int i = 1; i < ITEMS; i++) {
        add_item(test, bag);
    }
    uint32_t failures = 0;
    for (pawl_status status = PAWL_NO_MEMORY; status != PAWL_OK; failures += status != PAWL_OK) {
        name_variant(test, "allocation %u", failures + 1);
        reopen_db(test); /* or the transaction would have memory left from the last round */
        pawl_txn *txn = begin(test);
        memory->failing_call = memory->calls + failures + 1;
        status = pawl_txn_destroy(txn, player);
        memory->failing_call = 0;
        assert_status(sees(txn, player) ? PAWL_NO_MEMORY : PAWL_OK, status);
        commit(txn);
        assert_int_equal(is_alive(test, player), status != PAWL_OK);
        assert_int_equal(stored_count(test, "Item"), status != PAWL_OK ? ITEMS : 0);
    }
    assert_true(failures > 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_destroy_cascades_down_a_tree),
        TEST(a_cascade_follows_the_links_as_the_transaction_sees_them),
        TEST(cycles_hold_across_restarts_and_die_together),
        TEST(a_cascading_link_must_name_an_entity),
        TEST(a_gift_that_races_a_destroy_leaves_no_orphan),
        TEST(a_cascade_never_takes_an_item_that_was_sold_meanwhile),
        TEST(threads_that_link_and_destroy_leave_no_orphan),
        TEST_UNOPENED(a_cascade_that_finds_no_memory_destroys_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
