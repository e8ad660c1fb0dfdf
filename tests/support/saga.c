#include "support/saga.h"

#include "support/ticks.h"

#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>

static const pawl_component components[] = {
    PAWL_DEFINED(Knight),
    PAWL_DEFINED(Rank, PAWL_INDEXES({"season, points"}, {"season, speed"}, {"guild, points"},
                                    {"title, season"}, {"big, points"})),
    {.name = "Noble"},
    PAWL_DEFINED(Burning, .attachable = true, .attaches_to = "Rider"),
    PAWL_DEFINED(Seat, .attachable = true, PAWL_INDEXES({"bench, chair", true})),
    PAWL_DEFINED(Glow, .attachable = true, .storage = PAWL_TRANSIENT),
    PAWL_TAG("Stunned"),
    PAWL_DEFINED(Rules, .singleton = true, .default_value = &(Rules){.most = 7})};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Rider", "Knight, Rank, Noble"),
                                            PAWL_ARCHETYPE("Horse", "Rank")};

static const Trophy trophies[] = {{EPIC, {1.5F, -2}, "a\"\\\né", UINT64_MAX, {-1, 6}, true},
                                  {(Rarity)5, {0, 0.25F}, "", 3, {0, 0}, false}};
static const Rarity tastes[] = {RARE, (Rarity)7, COMMON};
static const float marks[] = {0.5F, -0.17F};
static const uint8_t crest[] = {0, 0xff, 0x10};

/* Longer than a piece of the store. */
enum { TALE_BYTES = 9000, PATCHED_BYTE = 5000, TICK_NS = 1000 };

static void fill_tale(char tale[TALE_BYTES + 1]) {
    for (size_t i = 0; i < TALE_BYTES; i++) {
        tale[i] = (char)('a' + i % 23);
    }
    tale[TALE_BYTES] = '\0';
}

void open_saga(fixture *test) {
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
}

static void add_rider(pawl_txn *txn, const char *name, int32_t points) {
    const Knight knight = {.rarity = EPIC, .home = {8, 9}, .camps = {{1, 2}, {3, 4}}};
    const Rank rank = {.season = 1, .points = points, .guild = "Owls"};
    assert_ok(PAWL_SPAWN(txn, "Rider", NULL, PAWL_INITIAL(Knight, &knight),
                         PAWL_INITIAL_TEXT("Knight.name", name), PAWL_INITIAL(Rank, &rank)));
}

static void ignite(pawl_txn *txn, pawl_entity rider, int64_t until, const char *cause) {
    assert_ok(PAWL_ATTACH(txn, rider, Burning, &(Burning){.until = until}));
    assert_ok(pawl_txn_set_text(txn, rider, "Burning.cause", cause));
}

static void live_before_the_checkpoint(const fixture *test) {
    char tale[TALE_BYTES + 1];
    fill_tale(tale);
    pawl_txn *txn = begin(test);
    add_rider(txn, "Straße", 30);
    add_rider(txn, "Bo", 10);
    add_rider(txn, "Cy", 20);
    assert_ok(PAWL_SPAWN(txn, "Horse", NULL, PAWL_INITIAL(Rank, &(Rank){.season = 2}),
                         PAWL_INITIAL_TAG("Stunned")));
    assert_ok(pawl_txn_enable(txn, RIDER(1), "Noble"));
    assert_ok(PAWL_SET_LIST(txn, RIDER(1), "Knight.bag", trophies, 1));
    assert_ok(PAWL_SET_LIST(txn, RIDER(1), "Knight.tastes", tastes, PAWL_COUNT(tastes)));
    assert_ok(PAWL_SET_LIST(txn, RIDER(1), "Knight.crest", crest, sizeof crest));
    assert_ok(pawl_txn_set_text(txn, RIDER(2), "Knight.story", tale));
    assert_ok(pawl_txn_set_text(txn, RIDER(3), "Knight.story", "soon over"));
    assert_ok(PAWL_ATTACH(txn, RIDER(1), Seat, &(Seat){1, 2}));
    ignite(txn, RIDER(3), 30, "a dragon");
    commit(txn);
}

static void live_after_the_checkpoint(const fixture *test) {
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_APPEND(txn, RIDER(1), "Knight.bag", &trophies[1], 1));
    assert_ok(PAWL_APPEND(txn, RIDER(1), "Knight.friends", &RIDER(2), 1));
    assert_ok(PAWL_APPEND(txn, RIDER(1), "Knight.marks", marks, PAWL_COUNT(marks)));
    assert_ok(pawl_txn_patch(txn, RIDER(2), "Knight.story", 1, PATCHED_BYTE, "!", 1));
    assert_ok(pawl_txn_set_text(txn, RIDER(2), "Rank.title", "squire"));
    assert_ok(pawl_txn_disable(txn, RIDER(2), "Rank"));
    assert_ok(pawl_txn_set_text(txn, PAWL_SINGLETON, "Rules.greeting", "welcome"));
    assert_ok(PAWL_ATTACH(txn, HORSE(1), Seat, &(Seat){1, 3}));
    assert_ok(pawl_txn_disable(txn, HORSE(1), "Seat"));
    assert_ok(PAWL_ATTACH(txn, HORSE(1), Glow, &(Glow){0}));
    assert_ok(pawl_txn_destroy(txn, RIDER(3)));
    ignite(txn, RIDER(1), 10, "lava");
    commit(txn);
}

static pawl_status rest(pawl_context *context) {
    (void)context;
    return PAWL_OK;
}

static bool is_first_tick(pawl_context *context) {
    return context->tick == 0;
}

static bool is_last_tick(pawl_context *context) {
    return context->tick == 1;
}

static pawl_status queue(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial values[] = {PAWL_INITIAL_TEXT("Knight.name", "Queued"),
                                   PAWL_INITIAL_TAG("Stunned")};
    EXPECT(pawl_commands_spawn(commands, "Rider", values, PAWL_COUNT(values)).id != 0);
    EXPECT(pawl_commands_attach(commands, RIDER(2), "Burning", &(Burning){.until = 20},
                                sizeof(Burning)));
    EXPECT(pawl_commands_detach(commands, HORSE(1), "Stunned"));
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, context->user, uint64_t, &writer));
    PAWL_PUSH(writer, uint64_t, &context->tick);
    return PAWL_OK;
}

static pawl_status take_fires(pawl_context *context) {
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    return PAWL_TRANSITIONS(context, Burning, &transitions, &count);
}

static pawl_status take_nobles(pawl_context *context) {
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    return pawl_context_transitions(context, "Noble", 0, &transitions, &count);
}

void live_saga(fixture *test, pawl_status (*in_last_tick)(pawl_context *context)) {
    open_saga(test);
    live_before_the_checkpoint(test);
    assert_ok(pawl_db_checkpoint(test->db));
    add_system(test, (pawl_system){.name = "mourn",
                                   .run = take_fires,
                                   .should_run = is_first_tick,
                                   .transitions = "Burning"});
    /* Its queue stays empty. */
    add_system(test, (pawl_system){.name = "usher", .run = take_nobles, .transitions = "Noble"});
    pawl_queue *news = add_queue(test, (pawl_queue_options)PAWL_QUEUE("news", uint64_t, 4));
    add_system(test, (pawl_system){.name = "queue",
                                   .run = queue,
                                   .should_run = is_last_tick,
                                   .writes = "Burning, Stunned",
                                   .spawns = "Rider",
                                   .emits = "news",
                                   .user = news,
                                   .durability = PAWL_IMMEDIATE});
    add_system(test,
               (pawl_system){
                   .name = "hoard", .run = rest, .should_run = is_first_tick, .consumes = "news"});
    add_system(test, (pawl_system){.name = "last",
                                   .run = in_last_tick != NULL ? in_last_tick : rest,
                                   .should_run = is_last_tick,
                                   .user = test});
    step(test, 1, TICK_NS);
    live_after_the_checkpoint(test);
    step(test, 1, TICK_NS);
}

static void assert_contents(pawl_txn *txn, pawl_entity entity, const char *field,
                            const void *expected, size_t size) {
    static uint8_t contents[TALE_BYTES];
    assert_ok(pawl_txn_peek_contents(txn, entity, field, contents, size));
    assert_memory_equal(contents, expected, size);
}

static void assert_has(pawl_txn *txn, pawl_entity entity, const char *component, bool expected) {
    bool has = false;
    assert_ok(pawl_txn_has(txn, entity, component, &has));
    assert_int_equal(has, expected);
}

static void assert_first_rider(pawl_txn *txn) {
    Knight knight;
    pawl_entity found;
    const Trophy *bag = NULL;
    size_t count = 0;
    assert_ok(pawl_txn_find(txn, "Knight.name", pawl_text("STRASSE"), &found));
    assert_int_equal(found.id, RIDER(1).id);
    assert_ok(PAWL_READ(txn, found, Knight, &knight));
    assert_true(knight.rarity == EPIC && knight.home.y == 9 && knight.camps[1].x == 3);
    assert_ok(PAWL_GET_LIST(txn, found, "Knight.bag", &bag, &count));
    assert_int_equal(count, PAWL_COUNT(trophies));
    for (size_t i = 0; i < PAWL_COUNT(trophies); i++) {
        assert_true(bag[i].rarity == trophies[i].rarity && bag[i].at.y == trophies[i].at.y &&
                    bag[i].serial == trophies[i].serial && bag[i].rolls[1] == trophies[i].rolls[1]);
        assert_string_equal(bag[i].label, trophies[i].label);
    }
    assert_contents(txn, found, "Knight.friends", &RIDER(2), sizeof(pawl_entity));
    assert_contents(txn, found, "Knight.tastes", tastes, sizeof tastes);
    assert_contents(txn, found, "Knight.marks", marks, sizeof marks);
    assert_contents(txn, found, "Knight.crest", crest, sizeof crest);
    assert_contents(txn, found, "Burning.cause", "lava", strlen("lava"));
    assert_has(txn, found, "Noble", true);
    const pawl_query seated = {PAWL_WHERE({"Seat.bench", PAWL_EQ, pawl_int(1)}),
                               .order_by = "Seat.chair"};
    pawl_entity entities[2];
    assert_ok(pawl_query_entities(txn, &seated, entities, PAWL_COUNT(entities), &count));
    assert_int_equal(count, 1);
    assert_int_equal(entities[0].id, found.id);
}

void assert_saga(const fixture *test) {
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_first_rider(txn);
    char tale[TALE_BYTES + 1];
    fill_tale(tale);
    tale[PATCHED_BYTE] = '!';
    assert_contents(txn, RIDER(2), "Knight.story", tale, TALE_BYTES);
    assert_contents(txn, RIDER(2), "Rank.title", "squire", strlen("squire"));
    assert_has(txn, RIDER(2), "Rank", false);
    assert_has(txn, RIDER(2), "Noble", false);
    assert_has(txn, RIDER(2), "Burning", true);
    assert_contents(txn, QUEUED_RIDER, "Knight.name", "Queued", strlen("Queued"));
    assert_has(txn, QUEUED_RIDER, "Stunned", true);
    assert_has(txn, HORSE(1), "Stunned", false);
    assert_has(txn, HORSE(1), "Glow", true);
    Seat seat;
    bool is_enabled = true;
    assert_ok(pawl_txn_peek(txn, HORSE(1), "Seat", &seat, sizeof seat, &is_enabled));
    assert_true(seat.chair == 3 && !is_enabled);
    Rules rules;
    assert_ok(PAWL_READ(txn, PAWL_SINGLETON, Rules, &rules));
    assert_int_equal(rules.most, 7);
    assert_contents(txn, PAWL_SINGLETON, "Rules.greeting", "welcome", strlen("welcome"));
    roll_back(txn);
    assert_int_equal(stored_count(test, "Rider"), 3);
}

enum { REPORT_BYTES = 128 };

static pawl_status mourn(pawl_context *context) {
    char *report = context->user;
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    PAWL_TRY(PAWL_TRANSITIONS(context, Burning, &transitions, &count));
    for (size_t i = 0; i < count; i++) {
        const Burning *lost = transitions[i].lost;
        const void *cause = "arrived";
        PAWL_TRY(lost != NULL ? pawl_context_lost_contents(context, &lost->cause, &cause)
                              : PAWL_OK);
        const size_t used = strlen(report);
        (void)snprintf(report + used, REPORT_BYTES - used, "%d %s; ",
                       (int)(transitions[i].entity.id >> 12), (const char *)cause);
    }
    return PAWL_OK;
}

/* A system that has had its arrivals of Noble does not get them again. */
static pawl_status usher(pawl_context *context) {
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    PAWL_TRY(pawl_context_transitions(context, "Noble", 0, &transitions, &count));
    EXPECT(count == 0);
    return PAWL_OK;
}

void assert_saga_transitions(fixture *test) {
    static char report[REPORT_BYTES];
    report[0] = '\0';
    add_system(test, (pawl_system){
                         .name = "mourn", .run = mourn, .transitions = "Burning", .user = report});
    add_system(test, (pawl_system){.name = "usher", .run = usher, .transitions = "Noble"});
    step(test, 2, TICK_NS);
    assert_string_equal(report, "1 arrived; 2 arrived; 3 a dragon; ");
}
