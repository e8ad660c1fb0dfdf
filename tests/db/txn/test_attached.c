/* Attached components: conflicts, misuse, cursors, realms and memory. */
#include "support/camp.h"

#include <stdio.h>
#include <stdlib.h>

enum { HEROES = 4 };

static void open_with_heroes(fixture *test, pawl_entity *heroes, size_t count) {
    camp_declare(&test->options);
    open_db(test);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(PAWL_SPAWN(txn, "Hero", &heroes[i], {"Body", &(int64_t){(int64_t)i}, 8}));
    }
    commit(txn);
}

static pawl_status attach(pawl_txn *txn, pawl_entity hero, const char *name, int64_t amount) {
    return pawl_txn_attach(txn, hero, name, &amount, sizeof amount);
}

/* The deeds up to DESTROY change something, or would if the entity were in another state. */
typedef enum deed {
    ATTACH,
    DETACH,
    DISABLE,
    DESTROY,
    HAS,
    READ,
    SCAN_WITH,
    SCAN_WITHOUT,
    SCAN_OPTIONAL,
    SEEK,
    FIND,
    GUARD,
    TRY_ATTACH,
    DEEDS
} deed;

static void scan_optional(pawl_txn *txn, const char *name) {
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.optional = name});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        assert_non_null(pawl_run_column(run, name, sizeof(int64_t)));
    }
    assert_ok(pawl_cursor_close(cursor));
}

static void perform(pawl_txn *txn, pawl_entity hero, camp_kind kind, deed what, int64_t amount) {
    const char *name = camp_names[kind];
    char field[32];
    pawl_savepoint savepoint;
    uint64_t count = 0;
    pawl_status status = PAWL_OK;
    snprintf(field, sizeof field, "%s.amount", name);
    const pawl_query queries[DEEDS] = {
        [SCAN_WITH] = {.with = name},
        [SCAN_WITHOUT] = {.without = name},
        [SEEK] = {PAWL_WHERE({field, PAWL_GE, pawl_int(0)}), .reads = name}};
    switch (what) {
    case ATTACH:
        status = attach(txn, hero, name, amount);
        break;
    case DETACH:
    case DISABLE:
        status = (what == DETACH ? pawl_txn_detach : pawl_txn_disable)(txn, hero, name);
        break;
    case DESTROY:
    case GUARD:
        status = (what == DESTROY ? pawl_txn_destroy : pawl_txn_guard)(txn, hero);
        break;
    case HAS:
        status = pawl_txn_has(txn, hero, name, &(bool){false});
        break;
    case READ:
        status = read_amount(txn, hero, name, &amount);
        break;
    case SCAN_OPTIONAL:
        scan_optional(txn, name);
        break;
    case FIND:
        (void)pawl_txn_find(txn, field, pawl_int(1), &(pawl_entity){0});
        status = pawl_txn_find(txn, field, pawl_int(2), &(pawl_entity){0});
        break;
    case TRY_ATTACH:
        assert_ok(pawl_txn_savepoint(txn, &savepoint));
        assert_ok(attach(txn, hero, name, amount));
        status = pawl_txn_rollback_to(txn, savepoint);
        break;
    default:
        status = pawl_query_count(txn, &queries[what], &count);
    }
    assert_true(status == PAWL_OK || status == PAWL_DISABLED || status == PAWL_NOT_FOUND);
}

typedef struct race {
    camp_kind kind;
    bool is_attached;
    deed first;  /* of the transaction that commits first */
    deed second; /* of the one that began before that */
    bool is_on_another;
    pawl_isolation isolation;
} race;

static pawl_status run_race(fixture *test, race held) {
    pawl_entity heroes[2];
    name_variant(test, "kind %d, attached %d, deeds %d and %d, on another %d, isolation %d",
                 held.kind, held.is_attached, held.first, held.second, held.is_on_another,
                 held.isolation);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", NULL, 0, 2, heroes));
    for (size_t i = 0; held.is_attached && i < 2; i++) {
        assert_ok(attach(txn, heroes[i], camp_names[held.kind], 1));
    }
    commit(txn);
    pawl_txn *late = begin_with(
        test, (pawl_txn_options){.durability = PAWL_DEFERRED, .isolation = held.isolation});
    perform(late, heroes[0], held.kind, held.second, 3);
    assert_ok(pawl_txn_spawn(late, "Beast", NULL, 0, 1, NULL));
    txn = begin(test);
    perform(txn, heroes[held.is_on_another], held.kind, held.first, 2);
    commit(txn);
    const pawl_status status = pawl_txn_commit(late, NULL);

    txn = begin(test);
    for (size_t i = 0; i < 2; i++) {
        assert_true(!sees(txn, heroes[i]) || pawl_txn_destroy(txn, heroes[i]) == PAWL_OK);
    }
    commit(txn);
    return status;
}

static void a_commit_conflicts_with_a_change_to_what_it_read_or_wrote(fixture *test) {
    static const camp_kind kinds[] = {CAMP_BURNING, CAMP_CHILLED, CAMP_CURSED};
    camp_declare(&test->options);
    open_db(test);
    const uint64_t empty = hash_of(test);
    for (size_t round = 0; round < PAWL_COUNT(kinds) * 2 * (DESTROY + 1) * DEEDS; round++) {
        race held = {kinds[round % 3], round / 3 % 2 != 0, round / 6 % (DESTROY + 1),
                     round / 6 / (DESTROY + 1)};
        const bool changes_value = held.first == ATTACH && held.is_attached;
        const bool changes_nothing =
            !held.is_attached && held.first != ATTACH && held.first != DESTROY;
        const bool only_counts =
            held.second == SCAN_WITH || held.second == SCAN_WITHOUT || held.second == SEEK;
        const bool goes_by_key = held.second == SEEK || held.second == FIND;
        const pawl_status status = run_race(test, held);
        if (changes_nothing || (held.first == DESTROY && !held.is_attached && goes_by_key)) {
            assert_status(PAWL_OK, status);
        } else if (!changes_value || !(only_counts || held.second == HAS ||
                                       held.second == DISABLE || held.second == TRY_ATTACH)) {
            assert_status(PAWL_CONFLICT, status);
        }

        /* Without serializability, only what both change is a conflict. */
        held.isolation = PAWL_SNAPSHOT_ISOLATION;
        const bool writes = held.second == ATTACH || held.second == DESTROY ||
                            held.second == GUARD || (held.second < DESTROY && held.is_attached);
        const pawl_status isolated = run_race(test, held);
        if (writes || held.kind == CAMP_BURNING) {
            assert_status(writes && !changes_nothing ? PAWL_CONFLICT : PAWL_OK, isolated);
        }

        held.isolation = PAWL_SERIALIZABLE;
        held.is_on_another = true;
        if (held.second <= READ || held.second >= GUARD) {
            assert_ok(run_race(test, held));
        }
    }

    /* No row is left in a side table. */
    pawl_txn *txn = begin(test);
    for (pawl_entity beast; collect(txn, (pawl_query){.limit = 1}, &beast, 1) > 0;) {
        assert_ok(pawl_txn_destroy(txn, beast));
    }
    commit(txn);
    assert_int_equal(hash_of(test), empty);
}

static void assert_refused(pawl_status expected, pawl_status actual, const char *cause) {
    assert_status(expected, actual);
    assert_error_mentions(cause);
}

static void misuse_is_refused_with_its_cause(fixture *test) {
    pawl_entity hero;
    pawl_entity beast;
    int64_t amount = 0;
    uint64_t count = 0;
    bool has = true;
    open_with_heroes(test, &hero, 1);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Beast", NULL, 0, 1, &beast));
    assert_refused(PAWL_INVALID, attach(txn, hero, "Body", 1), "attachable");
    assert_refused(PAWL_INVALID, pawl_txn_detach(txn, hero, "Body"), "attachable");
    assert_refused(PAWL_INVALID, attach(txn, hero, "Nothing", 1), "Nothing");
    assert_refused(PAWL_INVALID, attach(txn, hero, "Stunned", 1), "tag");
    assert_refused(PAWL_INVALID, PAWL_ATTACH_TAG(txn, hero, "Armed"), "8 bytes");
    assert_refused(PAWL_INVALID, pawl_txn_attach(txn, hero, "Armed", NULL, 8), "value");
    assert_refused(PAWL_INVALID, PAWL_ATTACH_TAG(txn, beast, "Stunned"), "attaches_to");
    assert_refused(PAWL_INVALID, PAWL_SPAWN(txn, "Beast", NULL, PAWL_INITIAL_TAG("Stunned")),
                   "attaches_to");
    assert_refused(PAWL_INVALID, pawl_txn_spawn(txn, "Armed", NULL, 0, 1, NULL), "no archetype");
    assert_refused(PAWL_INVALID,
                   pawl_query_count(txn, &(pawl_query){"Beast", .with = "Stunned"}, &count),
                   "attaches_to");
    assert_refused(
        PAWL_INVALID,
        pawl_query_count(txn, &(pawl_query){.with = "Armed", .optional = "Armed"}, &count),
        "optional");
    assert_refused(PAWL_NOT_FOUND, attach(txn, (pawl_entity){0}, "Armed", 1), "null");
    assert_refused(PAWL_DISABLED, read_amount(txn, hero, "Armed", &amount), "not attached");
    assert_refused(PAWL_DISABLED, write_amount(txn, hero, "Armed", 1), "not attached");
    assert_ok(pawl_txn_has(txn, beast, "Stunned", &has));
    assert_false(has);

    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = "Armed", .optional = "Armed"});
    raise_column(pawl_cursor_next(cursor), "Armed");
    assert_refused(PAWL_DISABLED, pawl_cursor_close(cursor), "pawl_run_has");
    assert_status(PAWL_DISABLED, pawl_txn_commit(txn, NULL));

    txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_refused(PAWL_MISUSE, attach(txn, hero, "Armed", 1), "read-only");
    cursor = open_cursor(txn, (pawl_query){.reads = "Body"});
    assert_null(pawl_run_has(pawl_cursor_next(cursor), "Body"));
    assert_refused(PAWL_DENIED, pawl_cursor_close(cursor), "optional");
    roll_back(txn);
}

static void a_limit_is_filled_up_with_an_entity_that_got_a_component_meanwhile(fixture *test) {
    enum { COUNT = 400, LIMIT = 300 };
    pawl_entity heroes[COUNT];
    open_with_heroes(test, heroes, COUNT);
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.order_by = "Body.amount", .limit = LIMIT});
    size_t count = pawl_cursor_next(cursor)->count;
    assert_true(count < LIMIT);
    assert_ok(pawl_txn_destroy(txn, heroes[LIMIT - 1]));
    assert_ok(attach(txn, heroes[LIMIT], "Armed", 1));
    pawl_entity last = {0};
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL; count += run->count) {
        last = run->entities[run->count - 1];
    }
    assert_int_equal(count, LIMIT);
    assert_int_equal(last.id, heroes[LIMIT].id);
    roll_back(txn);
}

static void a_transient_value_stays_through_a_rollback_and_its_attach_does_not(fixture *test) {
    pawl_entity heroes[HEROES];
    open_with_heroes(test, heroes, HEROES);
    pawl_txn *txn = begin(test);
    assert_ok(attach(txn, heroes[0], "Glowing", 1));
    commit(txn);
    txn = begin(test);
    assert_ok(write_amount(txn, heroes[0], "Glowing", 2));
    assert_ok(attach(txn, heroes[1], "Glowing", 2));
    roll_back(txn);
    assert_int_equal(stored_amount(test, heroes[0], "Glowing"), 2);
    assert_int_equal(stored_count_of_amount(test, "Glowing", 2), 1);
}

static void a_write_in_place_reaches_an_attached_value_and_its_index(fixture *test) {
    pawl_entity hero;
    open_with_heroes(test, &hero, 1);
    pawl_txn *txn = begin_in_place(test);
    assert_ok(attach(txn, hero, "Chilled", 1));
    commit(txn);
    txn = begin_in_place(test);
    assert_ok(write_amount(txn, hero, "Chilled", 2));
    roll_back(txn);
    assert_int_equal(stored_count_of_amount(test, "Chilled", 2), 1);
    reopen_db(test);
    assert_int_equal(stored_amount(test, hero, "Chilled"), 2);
}

static void open_with_maps(fixture *test, pawl_entity maps[2]) {
    static const pawl_field owner[] = {{"amount", PAWL_I64, 0, 8, PAWL_UNIQUE}};
    static const pawl_component components[] = {{"Banner", owner, 1, 8, .attachable = true}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Map", "pawl_realm")};
    const pawl_realm plain = {.high = {100, 100}, .cell_size = 10};
    test->options =
        (pawl_options){PAWL_SCHEMA(components, archetypes), .log_segment_bytes = SEGMENT_BYTES};
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Map", &maps[0], PAWL_INITIAL(pawl_realm, &plain)));
    assert_ok(PAWL_SPAWN(txn, "Map", &maps[1], PAWL_INITIAL(pawl_realm, &plain)));
    assert_ok(attach(txn, maps[0], "Banner", 1));
    commit(txn);
}

static void a_closing_realm_has_what_is_attached_to_it_disabled(fixture *test) {
    pawl_entity maps[2];
    open_with_maps(test, maps);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_destroy(txn, maps[0]));
    assert_int_equal(count_of(txn, (pawl_query){.with = "Banner"}), 0);
    assert_ok(attach(txn, maps[1], "Banner", 1));
    commit(txn);
    fence_durably(test);
    assert_false(is_alive(test, maps[0]));
    assert_int_equal(stored_count_of_amount(test, "Banner", 1), 1);
}

/* In either order, one of the two would have left the realm without an enabled banner. */
static void closing_a_realm_conflicts_with_an_attach_that_found_it_open(fixture *test) {
    pawl_entity maps[2];
    pawl_realm seen;
    open_with_maps(test, maps);
    pawl_txn *closer = begin(test);
    assert_ok(pawl_txn_destroy(closer, maps[1]));
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_READ(txn, maps[1], pawl_realm, &seen));
    assert_false(seen.closing);
    assert_ok(attach(txn, maps[1], "Banner", 2));
    commit(txn);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(closer, NULL));
}

static void an_attach_that_fails_leaves_the_component_disabled(fixture *test) {
    static const pawl_field bytes[] = {PAWL_BYTES_FIELD(Blob, bytes)};
    static const pawl_component components[] = {
        {"Blob", bytes, 1, sizeof(Blob), .attachable = true}, {.name = "Bare"}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Chest", "Bare")};
    static const Blob blob;
    pawl_entity chests[30];
    test->options =
        (pawl_options){PAWL_SCHEMA(components, archetypes), .log_segment_bytes = SEGMENT_BYTES,
                       .transaction_limit_bytes = 64 << 10};
    open_db(test);
    for (size_t i = 0; i < PAWL_COUNT(chests); i++) {
        pawl_txn *txn = begin(test);
        assert_ok(PAWL_SPAWN(txn, "Chest", &chests[i], PAWL_INITIAL(Blob, &blob)));
        assert_ok(pawl_txn_disable(txn, chests[i], "Blob"));
        commit(txn);
    }
    size_t count = 0;
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(chests); i++) {
        const pawl_status status = PAWL_ATTACH(txn, chests[i], Blob, &blob);
        assert_true(status == PAWL_OK || status == PAWL_LIMIT);
        count += status == PAWL_OK;
    }
    assert_in_range(count, 1, PAWL_COUNT(chests) - 1);
    assert_int_equal(count_of(txn, (pawl_query){.with = "Blob"}), count);
    commit(txn);
    txn = begin(test);
    assert_int_equal(count_of(txn, (pawl_query){.with = "Blob"}), count);
    roll_back(txn);
}

static uint64_t memory_of(const fixture *test) {
    const pawl_db_stats stats = stats_of(test);
    return stats.page_bytes + stats.entity_bytes + stats.index_bytes + stats.version_bytes;
}

static void memory_follows_the_carriers_and_levels_off(fixture *test) {
    enum { COUNT = WORKLOAD(100000, 5), CARRIERS = 100, ROUNDS = COUNT / CARRIERS };
    pawl_entity *heroes = calloc(COUNT, sizeof *heroes);
    open_with_heroes(test, heroes, COUNT);
    fence_durably(test);
    const uint64_t bare = memory_of(test);
    uint64_t settled = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        pawl_txn *txn = begin(test);
        for (size_t i = round; i < COUNT; i += ROUNDS) {
            assert_ok(attach(txn, heroes[i], "Burning", (int64_t)round));
            assert_ok(pawl_txn_detach(txn, heroes[round > 0 ? i - 1 : i + 1], "Burning"));
        }
        commit(txn);
        assert_ok(pawl_db_fence(test->db, 0));
        settled = round == 10 ? memory_of(test) : settled;
    }
    assert_int_equal(stored_count_of_amount(test, "Burning", ROUNDS - 1), CARRIERS);
    assert_in_range(settled - bare, 1, CARRIERS * 1024 + (64 << 10));
    assert_true(memory_of(test) <= settled + (16 << 10));
    free(heroes);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_commit_conflicts_with_a_change_to_what_it_read_or_wrote),
        TEST_UNOPENED(misuse_is_refused_with_its_cause),
        TEST_UNOPENED(a_limit_is_filled_up_with_an_entity_that_got_a_component_meanwhile),
        TEST_UNOPENED(a_transient_value_stays_through_a_rollback_and_its_attach_does_not),
        TEST_UNOPENED(a_write_in_place_reaches_an_attached_value_and_its_index),
        TEST_UNOPENED(a_closing_realm_has_what_is_attached_to_it_disabled),
        TEST_UNOPENED(closing_a_realm_conflicts_with_an_attach_that_found_it_open),
        TEST_UNOPENED(an_attach_that_fails_leaves_the_component_disabled),
        TEST_UNOPENED(memory_follows_the_carriers_and_levels_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
