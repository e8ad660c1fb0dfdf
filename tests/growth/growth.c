/* pawl-growth FOLDER SCALE: runs each kind of call in a world whose size follows from the scale. It
 * prints a line for each time that it enters make_counted_calls, whose instructions check.sh
 * counts. */
#include <pawl/pawl.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 3000,
    OTHER_KINDS = 20,
    MAX_SCALE = 10,
    REPEATS = 40,
    FEW = 20,
    SPACING = 8,
    LINE = 64
};

typedef struct Key {
    int64_t value;
} Key;
typedef struct Spot {
    float x, y;
} Spot;
typedef struct Gold {
    int64_t amount;
} Gold;
typedef struct Owner {
    pawl_entity entity;
} Owner;

PAWL_DEFINE(Rank, (int32_t, season), (int32_t, points), (pawl_string, motto));
PAWL_DEFINE(Rules, (int64_t, most));

static pawl_db *db;
static pawl_runtime *runtime;
static pawl_prepared *by_key;
static int64_t rows;
static pawl_entity mobs[ROWS * MAX_SCALE]; /* alive, and untouched by the large write set */
static pawl_entity others[ROWS * MAX_SCALE];
static size_t turn;

static void check(pawl_status status) {
    if (status != PAWL_OK) {
        fprintf(stderr, "pawl-growth: %s\n", pawl_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Keys also say where an entity is, so that the density is the same at every scale. */
static Spot spot_of(int64_t key) {
    const int64_t line = key / LINE;
    return (Spot){(float)(key % LINE * SPACING), (float)(line * SPACING)};
}

static void spawn_mobs(pawl_txn *txn, int64_t first_key, int64_t count, pawl_entity *spawned) {
    for (int64_t i = 0; i < count; i++) {
        const Spot spot = spot_of(first_key + i);
        check(PAWL_SPAWN(txn, "Mob", spawned != NULL ? &spawned[i] : NULL,
                         PAWL_INITIAL(Key, &(Key){first_key + i}), PAWL_INITIAL(Spot, &spot),
                         PAWL_INITIAL(Gold, &(Gold){i})));
    }
}

static void take_some(pawl_txn *txn, pawl_query query) {
    pawl_entity found[FEW];
    size_t count = 0;
    check(pawl_query_entities(txn, &query, found, FEW, &count));
    check(count > 0 ? PAWL_OK : pawl_fail(PAWL_ABORTED, "a query found nothing"));
}

static void read_one(pawl_txn *txn) {
    Gold gold;
    check(PAWL_READ(txn, mobs[turn], Gold, &gold));
}

static void write_one(pawl_txn *txn) {
    check(PAWL_WRITE(txn, mobs[turn], Gold, &(Gold){1}));
}

static void lend_one(pawl_txn *txn) {
    pawl_accessor *purses = NULL;
    const Gold *seen = NULL;
    Gold *gold = NULL;
    check(PAWL_ACCESSOR(txn, Gold, &purses));
    check(PAWL_GET(purses, mobs[turn], &seen));
    check(PAWL_GET_MUT(purses, mobs[turn], &gold));
    gold->amount = seen->amount + 1;
}

static void toggle_one(pawl_txn *txn) {
    check(pawl_txn_disable(txn, mobs[turn], "Key"));
    check(pawl_txn_enable(txn, mobs[turn], "Key"));
}

static void find_one(pawl_txn *txn) {
    pawl_entity found;
    check(pawl_txn_find(txn, "Key.value", pawl_int(2 * rows + (int64_t)turn), &found));
}

static void spawn_find_and_destroy(pawl_txn *txn) {
    pawl_entity spawned;
    spawn_mobs(txn, 9 * rows + (int64_t)turn, 1, &spawned);
    check(pawl_txn_find(txn, "Key.value", pawl_int(9 * rows + (int64_t)turn), &spawned));
    check(pawl_txn_destroy(txn, spawned));
}

static void take_lowest(pawl_txn *txn) {
    take_some(txn, (pawl_query){.order_by = "Key.value", .limit = 1});
}

static bool is_anyone(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)txn, (void)entity, (void)user;
    return true;
}

static void take_lowest_that_passes(pawl_txn *txn) {
    take_some(txn, (pawl_query){.order_by = "Key.value", .limit = 1, .predicate = is_anyone});
}

static void count_prepared(pawl_txn *txn) {
    uint64_t count = 0;
    check(pawl_prepared_count(txn, by_key, &(pawl_bindings){PAWL_VALUES(pawl_int(2 * rows + FEW))},
                              &count));
}

static void move_and_look_around(pawl_txn *txn) {
    Spot spot = spot_of(2 * rows + LINE * 8 + (int64_t)turn % LINE);
    spot.x += 1;
    check(PAWL_WRITE(txn, mobs[turn], Spot, &spot));
    take_some(txn, (pawl_query){.area = PAWL_IN_RADIUS,
                                .center = {spot.x, spot.y},
                                .radius = SPACING,
                                .limit = 1000});
}

static void take_nearest_of_a_crowd(pawl_txn *txn) {
    take_some(txn, (pawl_query){.area = PAWL_IN_REALM,
                                .center = {-100, spot_of(5 * rows / 2).y},
                                .nearest_first = true,
                                .limit = 1});
}

static void scan_small_table(pawl_txn *txn) {
    take_some(txn, (pawl_query){.archetype = "Chest", .reads = "Owner"});
}

static void scan_by_component(pawl_txn *txn) {
    take_some(txn, (pawl_query){.reads = "Owner"});
}

static void roll_back_a_write(pawl_txn *txn) {
    pawl_savepoint before;
    check(pawl_txn_savepoint(txn, &before));
    check(PAWL_WRITE(txn, mobs[turn], Key, &(Key){-1}));
    check(pawl_txn_rollback_to(txn, before));
    check(pawl_txn_release(txn, before));
    find_one(txn);
}

static void rank(pawl_txn *txn, pawl_entity mob, int64_t number) {
    check(PAWL_ATTACH(txn, mob, Rank, &(Rank){(int32_t)(number % 3), (int32_t)number}));
    check(pawl_txn_set_text(txn, mob, "Rank.motto", "onward"));
}

static void attach_again(pawl_txn *txn) {
    check(pawl_txn_detach(txn, mobs[turn], "Rank"));
    rank(txn, mobs[turn], (int64_t)turn);
}

static void append_and_get(pawl_txn *txn) {
    const char *motto = NULL;
    check(pawl_txn_append_text(txn, mobs[turn], "Rank.motto", "!"));
    check(pawl_txn_get_text(txn, mobs[rows - 1 - (int64_t)turn], "Rank.motto", &motto));
}

static void take_top_of_a_season(pawl_txn *txn) {
    take_some(txn, (pawl_query){PAWL_WHERE({"Rank.season", PAWL_EQ, pawl_int(1)}),
                                .order_by = "-Rank.points", .limit = FEW});
}

static void scan_carriers(pawl_txn *txn) {
    uint64_t count = 0;
    check(pawl_query_count(txn, &(pawl_query){.archetype = "Mob", .with = "Marked"}, &count));
    check(count == FEW ? PAWL_OK : pawl_fail(PAWL_ABORTED, "a query missed a carrier"));
}

static void read_singleton(pawl_txn *txn) {
    check(PAWL_READ(txn, PAWL_SINGLETON, Rules, &(Rules){0}));
}

static void commit_one(pawl_txn *unused) {
    (void)unused;
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
    write_one(txn);
    spawn_find_and_destroy(txn);
    check(pawl_txn_commit(txn, NULL));
}

static void commit_lowest(pawl_txn *unused) {
    (void)unused;
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
    take_lowest(txn);
    write_one(txn);
    check(pawl_txn_commit(txn, NULL));
}

static void commit_attach(pawl_txn *unused) {
    (void)unused;
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
    attach_again(txn);
    scan_carriers(txn);
    check(pawl_txn_commit(txn, NULL));
}

/* It frees a low place among those of the texts, and takes two. */
static void commit_texts(pawl_txn *unused) {
    (void)unused;
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
    check(pawl_txn_detach(txn, mobs[turn], "Rank"));
    for (int i = 0; i < 2; i++) {
        check(PAWL_SPAWN(txn, "Chest", NULL, PAWL_INITIAL_TEXT("Rank.motto", "onward")));
    }
    check(pawl_txn_commit(txn, NULL));
}

static pawl_status take_transitions(pawl_context *context) {
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    return PAWL_TRANSITIONS(context, Rank, &transitions, &count);
}

static void step_with_transitions(pawl_txn *unused) {
    commit_texts(unused);
    check(pawl_runtime_step(runtime, 1000));
}

static void step_idly(pawl_txn *unused) {
    (void)unused;
    check(pawl_runtime_step(runtime, 1000));
}

typedef struct call {
    const char *name;
    void (*make)(pawl_txn *txn);
} call;

#define CALL(function) \
    { #function, function }

static const call calls_within[] = {CALL(read_one),
                                    CALL(write_one),
                                    CALL(lend_one),
                                    CALL(toggle_one),
                                    CALL(find_one),
                                    CALL(spawn_find_and_destroy),
                                    CALL(take_lowest),
                                    CALL(take_lowest_that_passes),
                                    CALL(count_prepared),
                                    CALL(move_and_look_around),
                                    CALL(take_nearest_of_a_crowd),
                                    CALL(scan_small_table),
                                    CALL(scan_by_component),
                                    CALL(roll_back_a_write),
                                    CALL(attach_again),
                                    CALL(append_and_get),
                                    CALL(take_top_of_a_season),
                                    CALL(scan_carriers),
                                    CALL(read_singleton)};
static const call calls_without[] = {CALL(commit_one), CALL(commit_lowest), CALL(step_idly),
                                     CALL(commit_attach)};

__attribute__((noinline)) void make_counted_calls(const call *measured, pawl_txn *txn);

void make_counted_calls(const call *measured, pawl_txn *txn) {
    for (turn = REPEATS; turn < (size_t)2 * REPEATS; turn++) {
        measured->make(txn);
    }
}

/* The first calls may catch up with the earlier writes, which are paid for only once. */
static void measure_all(const char *where, const call *calls, size_t count, pawl_txn *txn) {
    for (size_t i = 0; i < count; i++) {
        for (turn = 0; turn < REPEATS; turn++) {
            calls[i].make(txn);
        }
        printf("%s/%s\n", where, calls[i].name);
        make_counted_calls(&calls[i], txn);
    }
}

static void measure_beside_writes(const char *where, pawl_txn *txn) {
    for (int64_t i = 0; i < rows; i++) {
        check(pawl_txn_destroy(txn, others[i]));
    }
    static pawl_entity spawned[ROWS * MAX_SCALE];
    spawn_mobs(txn, 4 * rows, rows, spawned);
    for (int64_t i = 0; i < rows; i++) {
        rank(txn, spawned[i], i);
    }
    measure_all(where, calls_within, PAWL_COUNT(calls_within), txn);
}

static pawl_status measure_in_system(pawl_context *context) {
    static bool is_done;
    if (is_done) {
        return PAWL_OK;
    }
    is_done = true;
    measure_beside_writes("system", pawl_context_txn(context));
    return pawl_fail(PAWL_ABORTED, "it keeps nothing");
}

static void open_world(const char *path, int64_t scale) {
    static const pawl_field key[] = {PAWL_FIELD_WITH(Key, value, PAWL_INDEXED)};
    static const pawl_field spot[] = {PAWL_FIELD(Spot, x), PAWL_FIELD(Spot, y)};
    static const pawl_field gold[] = {PAWL_FIELD(Gold, amount)};
    static const pawl_field owner[] = {PAWL_FIELD_WITH(Owner, entity, PAWL_CASCADE)};
    static const pawl_index by_season = {"season, points", false};
    static const pawl_component components[] = {PAWL_COMPONENT(Key, PAWL_VERSIONED, key),
                                                PAWL_COMPONENT(Spot, PAWL_VERSIONED, spot),
                                                PAWL_COMPONENT(Gold, PAWL_VERSIONED, gold),
                                                PAWL_COMPONENT(Owner, PAWL_VERSIONED, owner),
                                                {"Rank", Rank_fields, PAWL_COUNT(Rank_fields),
                                                 sizeof(Rank), .attachable = true,
                                                 .indexes = &by_season, .index_count = 1},
                                                PAWL_DEFINED(Rules, .singleton = true),
                                                PAWL_TAG("Marked")};
    static char names[OTHER_KINDS * MAX_SCALE][16];
    static pawl_archetype archetypes[2 + OTHER_KINDS * MAX_SCALE] = {
        {"Mob", "Key, Spot, Gold", .position = "Spot.x, Spot.y"}, PAWL_ARCHETYPE("Chest", "Owner")};
    const size_t kinds = (size_t)scale * OTHER_KINDS;
    for (size_t i = 0; i < kinds; i++) {
        snprintf(names[i], sizeof names[i], "Other%zu", i);
        archetypes[2 + i] = (pawl_archetype)PAWL_ARCHETYPE(names[i], "Gold");
    }
    check(pawl_db_open(path,
                       &(pawl_options){.components = components,
                                       .component_count = PAWL_COUNT(components),
                                       .archetypes = archetypes,
                                       .archetype_count = 2 + kinds},
                       &db));
    check(pawl_query_prepare(
        db, &(pawl_query){PAWL_WHERE({"Key.value", PAWL_LT, pawl_int(0)}), .limit = FEW}, &by_key));
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, NULL, &txn));
    for (size_t i = 0; i < kinds; i++) {
        check(PAWL_SPAWN(txn, names[i], NULL, PAWL_INITIAL(Gold, &(Gold){0})));
    }
    for (size_t i = 0; i < FEW; i++) {
        check(PAWL_SPAWN(txn, "Chest", NULL, PAWL_INITIAL(Owner, &(Owner){{0}})));
    }
    spawn_mobs(txn, 2 * rows, rows, mobs);
    spawn_mobs(txn, 0, rows, others);
    for (int64_t i = 0; i < rows; i++) {
        rank(txn, mobs[i], i);
    }
    for (size_t i = 0; i < FEW; i++) {
        check(PAWL_ATTACH_TAG(txn, mobs[i], "Marked"));
    }
    check(pawl_txn_commit(txn, NULL));
}

int main(int count, char **words) {
    const int64_t scale = count == 3 ? strtol(words[2], NULL, 10) : 0;
    check(scale >= 1 && scale <= MAX_SCALE
              ? PAWL_OK
              : pawl_fail(PAWL_INVALID, "give a folder, and a scale from 1 to 10"));
    rows = scale * (ROWS / LINE * LINE);
    open_world(words[1], scale);

    /* Only the old snapshot sees the lowest keys, and the next ones are destroyed by the write set.
     */
    pawl_txn *old = NULL;
    pawl_txn *txn = NULL;
    check(pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &old));
    check(pawl_txn_begin(db, NULL, &txn));
    for (int64_t i = 0; i < rows; i++) {
        check(pawl_txn_destroy(txn, others[i]));
    }
    spawn_mobs(txn, rows, rows, others);
    check(pawl_txn_commit(txn, NULL));
    for (size_t i = 0; i < FEW; i++) {
        check(pawl_db_fence(db, 0));
    }

    check(pawl_txn_begin(db, NULL, &txn));
    measure_beside_writes("application", txn);
    check(pawl_txn_rollback(txn));

    check(pawl_runtime_create(db, NULL, &runtime));
    check(pawl_runtime_add(runtime, &(pawl_system){.name = "measure", .run = measure_in_system}));
    check(pawl_runtime_step(runtime, 0) == PAWL_SYSTEM_FAILED
              ? PAWL_OK
              : pawl_fail(PAWL_ABORTED, "the system did not run"));
    measure_all("alone", calls_without, PAWL_COUNT(calls_without), NULL);

    check(pawl_runtime_destroy(runtime));
    check(pawl_txn_rollback(old));

    /* The places of old texts become free only without the old snapshot. */
    measure_all("alone", &(call)CALL(commit_texts), 1, NULL);
    check(pawl_runtime_create(db, NULL, &runtime));
    check(pawl_runtime_add(
        runtime, &(pawl_system){.name = "take", .run = take_transitions, .transitions = "Rank"}));
    measure_all("alone", &(call)CALL(step_with_transitions), 1, NULL);
    check(pawl_runtime_destroy(runtime));
    pawl_prepared_free(by_key);
    check(pawl_db_close(db));
    return EXIT_SUCCESS;
}
