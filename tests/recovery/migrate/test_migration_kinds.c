/* Migration of attached components, tags and singletons, and of what waits in queues for them. */
#include "support/crash.h"
#include "support/heap.h"
#include "support/sketch.h"
#include "support/ticks.h"
#include "support/wreck.h"

#include <pawl/admin.h>
#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>

#define HEROES "Gold versioned amount:i32; Hero = Gold; Pet = Gold"
#define FIRE(kind) "Fire versioned" kind " heat:i32 cause:text[]; "

static uint64_t carriers_of(const fixture *test, const char *component) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_of(txn, (pawl_query){.with = component});
    roll_back(txn);
    return count;
}

/* Gives entity `i` a fire unless that is a multiple of 3, and disables every second one. */
static void light_fires(const fixture *test, const pawl_entity *heroes, int32_t count) {
    pawl_txn *txn = begin(test);
    for (int32_t i = 0; i < count; i++) {
        const struct {
            int64_t heat;
            pawl_string cause;
        } fire = {i};
        char cause[16];
        (void)snprintf(cause, sizeof cause, "spark %d", i);
        if (i % 3 != 0) {
            assert_ok(pawl_txn_enable(txn, heroes[i], "Fire"));
            assert_ok(pawl_txn_write(txn, heroes[i], "Fire", &fire, sizeof fire));
            assert_ok(pawl_txn_set_text(txn, heroes[i], "Fire.cause", cause));
            assert_ok(i % 2 == 0 ? pawl_txn_disable(txn, heroes[i], "Fire") : PAWL_OK);
            assert_ok(pawl_txn_enable(txn, heroes[i], "Wet"));
        }
    }
    commit(txn);
}

static void assert_fires(const fixture *test, const pawl_entity *heroes, int32_t count,
                         presence unlit) {
    for (int32_t i = 0; i < count; i++) {
        char cause[16];
        (void)snprintf(cause, sizeof cause, "spark %d", i);
        const presence lit = i % 2 == 0 ? IS_DISABLED : IS_ENABLED;
        assert_int_equal(presence_of(test, heroes[i], "Fire"), i % 3 != 0 ? lit : unlit);
        assert_int_equal(presence_of(test, heroes[i], "Wet"), i % 3 != 0 ? IS_ENABLED : unlit);
        if (i % 3 != 0) {
            assert_number(test, heroes[i], "Fire.heat", i);
            assert_string_equal(text_of(test, heroes[i], "Fire.cause"), cause);
        }
    }
}

static void a_declared_component_becomes_attachable_and_returns(fixture *test) {
    enum { EACH = WORKLOAD(1100, 4) };
    static const char declared[] = FIRE(
        "") "Wet versioned; Gold versioned amount:i32; Hero = Gold Fire Wet; Pet = Fire Wet Gold";
    static pawl_entity heroes[2 * EACH];
    open_as(test, declared);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", NULL, 0, EACH, heroes));
    assert_ok(pawl_txn_spawn(txn, "Pet", NULL, 0, EACH, heroes + EACH));
    commit(txn);
    light_fires(test, heroes, 2 * EACH);
    const uint64_t hash = hash_of(test);
    migrate_to(test, FIRE("+attachable") "Wet versioned+attachable;" HEROES);
    assert_fires(test, heroes, 2 * EACH, IS_ABSENT);
    test->options.schema_version = 1;
    migrate_to(test, declared);
    assert_fires(test, heroes, 2 * EACH, IS_DISABLED);
    assert_int_equal(hash_of(test), hash);
}

static void a_carrier_that_can_no_longer_have_it_needs_consent(fixture *test) {
    static const char *const narrower[] = {
        FIRE("+attachable>Hero") HEROES,
        FIRE("") "Gold versioned amount:i32; Hero = Gold Fire; Pet = Gold"};
    for (size_t i = 0; i < PAWL_COUNT(narrower); i++) {
        set_changes(test, NULL, 0);
        open_as(test, FIRE("+attachable") HEROES);
        const pawl_entity hero = spawn_bare(test, "Hero");
        const pawl_entity pet = spawn_bare(test, "Pet");
        attach_bare(test, pet, "Fire");
        attach_bare(test, hero, "Fire");
        set_text(test, hero, "Fire.cause", "lava");
        assert_migration_refused(test, narrower[i]);
        assert_error_mentions("archetype \"Pet\": component \"Fire\" can no longer be attached");
        CHANGES(test, {.archetype = "Pet", .component = "Fire", .discard = true});
        migrate_to(test, narrower[i]);
        assert_int_equal(carriers_of(test, "Fire"), 1);
        assert_string_equal(text_of(test, hero, "Fire.cause"), "lava");
        assert_true(is_alive(test, pet));
        erase_db(test);
    }
}

static void a_tag_is_renamed_gains_a_field_and_is_dropped(fixture *test) {
    open_as(test, "Wet versioned+attachable;" HEROES);
    const pawl_entity hero = spawn_bare(test, "Hero");
    const pawl_entity dry = spawn_bare(test, "Hero");
    attach_bare(test, hero, "Wet");
    CHANGES(test, {.component = "Damp", .former_name = "Wet"},
            {.component = "Damp", .field = "drops", PAWL_DEFAULT(&(uint8_t){4})});
    migrate_to(test, "Damp versioned+attachable drops:u8;" HEROES);
    assert_number(test, hero, "Damp.drops", 4);
    assert_int_equal(presence_of(test, dry, "Damp"), IS_ABSENT);
    CHANGES(test, {.component = "Damp", .field = "drops", .discard = true});
    migrate_to(test, "Damp versioned+attachable;" HEROES);
    assert_int_equal(carriers_of(test, "Damp"), 1);
    assert_migration_refused(test, HEROES);
    CHANGES(test, {.component = "Damp", .discard = true});
    migrate_to(test, "Dusty versioned+attachable;" HEROES);
    assert_int_equal(carriers_of(test, "Dusty"), 0);
}

static void an_archetype_gains_a_tag_enabled_only_with_a_default(fixture *test) {
    open_as(test, HEROES);
    const pawl_entity hero = spawn_bare(test, "Hero");
    CHANGES(test, {.component = "Wet", PAWL_DEFAULT(&(uint8_t){0})});
    migrate_to(
        test,
        "Wet versioned; Dry versioned; Gold versioned amount:i32; Hero = Gold Wet Dry; Pet = Gold");
    assert_int_equal(presence_of(test, hero, "Wet"), IS_ENABLED);
    assert_int_equal(presence_of(test, hero, "Dry"), IS_DISABLED);
}

/* The hero's row in the side table lies far beyond the ids of the archetypes that are left. */
static void a_dropped_archetype_takes_its_attachments_along(fixture *test) {
    enum { MOTES = 5000 };
    open_as(test, "Wet versioned+attachable;" HEROES);
    migrate_to(test, "Wet versioned+attachable; Mote = Gold;" HEROES);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Mote", &(pawl_initial)PAWL_INITIAL_TAG("Wet"), 1, MOTES, NULL));
    commit(txn);
    const pawl_entity hero = spawn_bare(test, "Hero");
    attach_bare(test, hero, "Wet");
    CHANGES(test, {.archetype = "Mote", .discard = true});
    test->options.schema_version = 1;
    migrate_to(test, "Wet versioned+attachable;" HEROES);
    assert_int_equal(carriers_of(test, "Wet"), 1);
    assert_int_equal(presence_of(test, hero, "Wet"), IS_ENABLED);
}

#define RULES(kind) "Rules versioned" kind " most:i32 motto:text[]; "

static pawl_entity only_entity(const fixture *test, const char *archetype) {
    pawl_entity found[2];
    size_t count = 0;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_query_entities(txn, &(pawl_query){.archetype = archetype}, found, 2, &count));
    roll_back(txn);
    assert_int_equal(count, 1);
    return found[0];
}

static void set_rules(const fixture *test, pawl_entity entity) {
    set_number(test, entity, "Rules.most", 12);
    set_text(test, entity, "Rules.motto", "onward");
}

static void assert_rules(const fixture *test, pawl_entity entity) {
    assert_number(test, entity, "Rules.most", 12);
    assert_string_equal(text_of(test, entity, "Rules.motto"), "onward");
}

static void a_singleton_starts_with_its_defaults_and_keeps_its_value(fixture *test) {
    static const int32_t first[6] = {7};
    static const int64_t second[4] = {1, 2};
    open_as(test, HEROES);
    declare(test, RULES("+singleton") HEROES);
    ((pawl_component *)test->options.components)->default_value = first;
    CHANGES(test, {.component = "Rules", .field = "motto", PAWL_DEFAULT(&"hello")});
    open_db(test);
    assert_number(test, PAWL_SINGLETON, "Rules.most", 7);
    assert_string_equal(text_of(test, PAWL_SINGLETON, "Rules.motto"), "hello");
    set_rules(test, PAWL_SINGLETON);
    const pawl_entity own = only_entity(test, "Rules");

    declare(test, "Laws versioned+singleton most:i64 least:i64 motto:text[];" HEROES);
    ((pawl_component *)test->options.components)->default_value = second;
    CHANGES(test, {.component = "Laws", .former_name = "Rules"});
    open_db(test);
    assert_int_equal(only_entity(test, "Laws").id, own.id);
    assert_number(test, PAWL_SINGLETON, "Laws.most", 12);
    assert_number(test, PAWL_SINGLETON, "Laws.least", 2);
    assert_string_equal(text_of(test, PAWL_SINGLETON, "Laws.motto"), "onward");

    test->options.schema_version = 1;
    set_changes(test, NULL, 0);
    assert_migration_refused(test, HEROES);
    CHANGES(test, {.component = "Laws", .discard = true});
    migrate_to(test, HEROES);
    migrate_to(test, "Other versioned+singleton x:i32;" HEROES);
    assert_true(only_entity(test, "Other").id > own.id);
}

static void the_one_entity_of_an_archetype_becomes_the_singleton(fixture *test) {
    static const char *const sketches[] = {RULES("") "World = Rules;" HEROES,
                                           RULES("") "Rules = Rules;" HEROES};
    for (size_t i = 0; i < PAWL_COUNT(sketches); i++) {
        const char *archetype = i == 0 ? "World" : "Rules";
        open_as(test, sketches[i]);
        const pawl_entity earlier = spawn_bare(test, archetype);
        const pawl_entity world = spawn_bare(test, archetype);
        set_rules(test, world);
        assert_migration_refused(test, RULES("+singleton") HEROES);
        assert_error_mentions("has several entities");
        open_as(test, sketches[i]);
        remove_entity(test, earlier);
        migrate_to(test, RULES("+singleton") HEROES);
        assert_rules(test, PAWL_SINGLETON);
        assert_int_equal(only_entity(test, "Rules").id, world.id);
        erase_db(test);
    }
}

static void an_empty_archetype_becomes_a_singleton_with_a_new_id(fixture *test) {
    open_as(test, RULES("") "World = Rules;" HEROES);
    const pawl_entity gone = spawn_bare(test, "World");
    set_rules(test, gone);
    remove_entity(test, gone);
    migrate_to(test, RULES("+singleton") HEROES);
    assert_number(test, PAWL_SINGLETON, "Rules.most", 0);
    assert_false(is_alive(test, gone));
}

static void a_singleton_takes_the_value_of_its_only_holder(fixture *test) {
    open_as(test, RULES("") FIRE(
                      "+attachable") "Gold versioned amount:i32; Hero = Gold Rules; Pet = Gold");
    const pawl_entity bystander = spawn_bare(test, "Hero");
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_rules(test, hero);
    attach_bare(test, bystander, "Fire");
    set_text(test, bystander, "Fire.cause", "lava");
    migrate_to(test, RULES("+singleton") FIRE("+singleton") HEROES);
    assert_rules(test, PAWL_SINGLETON);
    assert_string_equal(text_of(test, PAWL_SINGLETON, "Fire.cause"), "lava");
    assert_true(is_alive(test, hero) && is_alive(test, bystander));
}

static void an_archetype_splits_into_singletons_with_consent(fixture *test) {
    open_as(test, RULES("") FIRE("") "World = Fire Rules;" HEROES);
    const pawl_entity world = spawn_bare(test, "World");
    set_rules(test, world);
    set_number(test, world, "Fire.heat", 3);
    assert_migration_refused(test, RULES("+singleton") FIRE("+singleton") HEROES);
    CHANGES(test, {.archetype = "World", .discard = true});
    migrate_to(test, RULES("+singleton") FIRE("+singleton") HEROES);
    assert_rules(test, PAWL_SINGLETON);
    assert_number(test, PAWL_SINGLETON, "Fire.heat", 3);
}

static void a_singleton_never_picks_among_values_or_enables_one(fixture *test) {
    for (int holders = 1; holders <= 2; holders++) {
        set_changes(test, NULL, 0);
        open_as(test, RULES("") "Gold versioned amount:i32; Hero = Gold Rules; Pet = Gold Rules");
        const pawl_entity hero = spawn_bare(test, "Hero");
        set_rules(test, hero);
        if (holders == 1) {
            set_enabled(test, hero, "Rules", false);
        } else {
            set_rules(test, spawn_bare(test, "Pet"));
        }
        assert_migration_refused(test, RULES("+singleton") HEROES);
        assert_error_mentions(holders == 1 ? "disabled" : "2 entities");
        CHANGES(test, {.component = "Rules", .discard = true});
        migrate_to(test, RULES("+singleton") HEROES);
        assert_number(test, PAWL_SINGLETON, "Rules.most", 0);
        erase_db(test);
    }
}

/* No commit has raised the counter of the singleton's ids. */
static void a_singleton_becomes_the_first_entity_of_an_archetype(fixture *test) {
    open_as(test, RULES("+singleton") HEROES);
    set_rules(test, PAWL_SINGLETON);
    const pawl_entity own = only_entity(test, "Rules");
    migrate_to(test, RULES("") "Rules = Rules;" HEROES);
    assert_rules(test, own);
    assert_true(spawn_bare(test, "Rules").id > own.id);
}

/* ---- What waits in queues ---- */

typedef struct OldFire {
    int32_t heat;
    char cause[12];
} OldFire;
typedef struct NewFire {
    pawl_string cause;
    int64_t heat;
} NewFire;

#define OLD_FIRE "Fire versioned+attachable heat:i32 cause:text[12]; "
#define NEW_FIRE(name) name " versioned+attachable cause:text[] heat:i64; "
#define NAMED "Gold versioned name:text[]; Hero = Gold; Pet = Gold"

typedef struct party {
    pawl_entity lit;
    pawl_entity doused;
    pawl_entity born;
} party;

static pawl_status queue_commands(pawl_context *context) {
    party *heroes = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const OldFire fire = {-5, "torch"};
    heroes->born = PAWL_QUEUE_SPAWN(commands, "Hero", PAWL_INITIAL_TEXT("Gold.name", "newcomer"),
                                    {"Fire", &fire, sizeof fire});
    EXPECT(heroes->born.id != 0);
    EXPECT(pawl_commands_attach(commands, heroes->lit, "Fire", &fire, sizeof fire));
    EXPECT(pawl_commands_detach(commands, heroes->doused, "Fire"));
    return PAWL_OK;
}

static pawl_status die(pawl_context *context) {
    (void)context;
    crash_now();
}

static void crash_before_the_fence(fixture *test) {
    add_system(test, (pawl_system){.name = "queue",
                                   .user = test->shared,
                                   .run = queue_commands,
                                   .durability = PAWL_IMMEDIATE});
    add_system(test, (pawl_system){.name = "die", .run = die});
    step(test, 1, 1);
}

static const party *crash_with_commands(fixture *test) {
    party *heroes = share_memory(test, sizeof *heroes);
    open_as(test, OLD_FIRE NAMED);
    heroes->lit = spawn_bare(test, "Pet");
    heroes->doused = spawn_bare(test, "Hero");
    attach_bare(test, heroes->doused, "Fire");
    crash_after(test, crash_before_the_fence);
    return heroes;
}

static void finish_cut_tick(fixture *test) {
    start_runtime(test, (pawl_runtime_options){0});
    step(test, 1, 1);
    assert_ok(pawl_runtime_destroy(test->runtime));
    test->runtime = NULL;
}

static void assert_commands_applied(fixture *test, const party *heroes) {
    assert_int_equal(presence_of(test, heroes->lit, "Fire"), IS_ABSENT);
    finish_cut_tick(test);
    assert_string_equal(text_of(test, heroes->born, "Gold.name"), "newcomer");
    assert_string_equal(text_of(test, heroes->born, "Fire.cause"), "torch");
    assert_string_equal(text_of(test, heroes->lit, "Fire.cause"), "torch");
    assert_number(test, heroes->lit, "Fire.heat", -5);
    assert_int_equal(presence_of(test, heroes->doused, "Fire"), IS_ABSENT);
}

#define WIDER NEW_FIRE("Fire") "Gold versioned level:u8 name:text[]; Hero = Gold; Pet = Gold"

static void queued_spawns_attaches_and_detaches_are_converted(fixture *test) {
    const party *heroes = crash_with_commands(test);
    migrate_to(test, WIDER);
    assert_commands_applied(test, heroes);
}

static void queued_commands_outlast_a_migration_in_place(fixture *test) {
    const party *heroes = crash_with_commands(test);
    migrate_to(test, "Aura versioned+attachable; Angel = Gold;" OLD_FIRE NAMED);
    assert_commands_applied(test, heroes);
}

static void a_queued_attach_is_never_dropped_unasked(fixture *test) {
    static const char *const refused[][2] = {
        {"Fire versioned+attachable>Hero heat:i32 cause:text[12];" NAMED,
         "can no longer be attached"},
        {"Fire versioned+attachable heat:i32:unique cause:text[12];" NAMED, "run one tick"},
        {"Fire versioned+singleton heat:i32 cause:text[12];" NAMED, "run one tick"},
        {"Fire versioned heat:i32 cause:text[12]; Gold versioned name:text[]; Hero = Gold Fire; "
         "Pet = Gold Fire",
         "run one tick"}};
    const party *heroes = crash_with_commands(test);
    for (size_t i = 0; i < PAWL_COUNT(refused); i++) {
        assert_migration_refused(test, refused[i][0]);
        assert_error_mentions(refused[i][1]);
    }
    CHANGES(test, {.archetype = "Pet", .component = "Fire", .discard = true});
    migrate_to(test, refused[0][0]);
    finish_cut_tick(test);
    assert_int_equal(carriers_of(test, "Fire"), 1);
    assert_int_equal(presence_of(test, heroes->born, "Fire"), IS_ENABLED);
}

static void every_failed_allocation_leaves_a_whole_world(fixture *test) {
    const party *heroes = crash_with_commands(test);
    world_image image = take_image(test);
    declare(test, RULES("+singleton") WIDER);
    bool has_failed = true;
    for (uint64_t call = 1; has_failed; call += UNDER_THREAD_SANITIZER ? 16 : 1) {
        name_variant(test, "allocation %d", (int)call);
        heap *memory = use_counted_heap(&test->options);
        memory->failing_call = call;
        const pawl_status status = try_open_db(test);
        has_failed = memory->calls >= call;
        memory->failing_call = 0;
        if (status != PAWL_OK) {
            assert_status(PAWL_NO_MEMORY, status);
            assert_int_equal(memory->bytes, 0);
            open_db(test);
        }
        assert_commands_applied(test, heroes);
        abandon_db(test);
        assert_int_equal(memory->bytes, 0);
        install_image(test, &image);
    }
    free_image(&image);
}

typedef struct watcher {
    const char *component;
    char heard[128];
} watcher;

static pawl_status watch(pawl_context *context) {
    watcher *self = context->user;
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    PAWL_TRY(
        pawl_context_transitions(context, self->component, sizeof(NewFire), &transitions, &count));
    for (size_t i = 0; i < count; i++) {
        const NewFire *lost = transitions[i].lost;
        const void *cause = "+";
        const size_t used = strlen(self->heard);
        PAWL_TRY(lost != NULL ? pawl_context_lost_contents(context, &lost->cause, &cause)
                              : PAWL_OK);
        (void)snprintf(self->heard + used, sizeof self->heard - used, "%s %d;", (const char *)cause,
                       lost != NULL ? (int)lost->heat : 0);
    }
    return PAWL_OK;
}

static pawl_status take_all(pawl_context *context) {
    const pawl_transition *transitions = NULL;
    size_t count = 0;
    return pawl_context_transitions(context, "Fire", *(const size_t *)context->user, &transitions,
                                    &count);
}

/* Leaves an arrival, a departure and an arrival waiting, behind an arrival that was taken. */
static void leave_transitions(fixture *test, const char *sketch) {
    open_as(test, sketch);
    const pawl_entity first = spawn_bare(test, "Hero");
    attach_bare(test, spawn_bare(test, "Hero"), "Fire");
    static size_t size;
    for (size_t i = 0; pawl_db_component(test->db, i) != NULL; i++) {
        const pawl_component *component = pawl_db_component(test->db, i);
        size = strcmp(component->name, "Fire") == 0 ? component->size : size;
    }
    add_system(test, (pawl_system){
                         .name = "watch", .user = &size, .run = take_all, .transitions = "Fire"});
    step(test, 1, 1);
    attach_bare(test, first, "Fire");
    set_number(test, first, "Fire.heat", -7);
    set_text(test, first, "Fire.cause", "lava");
    remove_entity(test, first);
    attach_bare(test, spawn_bare(test, "Hero"), "Fire");
}

static void waiting_departures_get_the_new_form_and_come_once(fixture *test) {
    static const char *const sketches[][3] = {
        {OLD_FIRE NAMED, NEW_FIRE("Fire") NAMED, "Fire"},
        {FIRE("+attachable") NAMED, NEW_FIRE("Fire") NAMED, "Fire"},
        {NEW_FIRE("Fire") NAMED, NEW_FIRE("Blaze") NAMED, "Blaze"},
        {NEW_FIRE("Fire") NAMED, "Aura versioned+attachable;" NEW_FIRE("Fire") NAMED, "Fire"},
        {OLD_FIRE NAMED,
         "Fire versioned cause:text[] heat:i64; Gold versioned name:text[]; Hero = Gold Fire; Pet "
         "= Gold",
         "Fire"}};
    for (size_t i = 0; i < PAWL_COUNT(sketches); i++) {
        watcher seen = {sketches[i][2]};
        name_variant(test, "%s", sketches[i][1]);
        set_changes(test, NULL, 0);
        leave_transitions(test, sketches[i][0]);
        set_changes(test, &(pawl_change){.component = "Blaze", .former_name = "Fire"},
                    seen.component[0] == 'B');
        migrate_to(test, sketches[i][1]);
        for (int life = 0; life < 2; life++) {
            add_system(test, (pawl_system){.name = "watch",
                                           .user = &seen,
                                           .run = watch,
                                           .transitions = seen.component});
            step(test, 1, 1);
            assert_string_equal(seen.heard, "+ 0;lava -7;+ 0;");
            reopen_db(test);
        }
        erase_db(test);
    }
}

static pawl_status count_set_aside(void *count, const pawl_stored_queue *queue) {
    EXPECT(queue->set_aside && strcmp(queue->name, "Fire") == 0);
    ++*(int *)count;
    return PAWL_OK;
}

static void what_waits_for_a_dropped_component_is_set_aside_and_reported(fixture *test) {
    int batches = 0;
    leave_transitions(test, OLD_FIRE NAMED);
    CHANGES(test, {.component = "Fire", .discard = true});
    assert_non_null(strstr(steps_to(test, NAMED), "wait for system \"watch\" are set aside"));
    migrate_to(test, NAMED);
    assert_ok(pawl_db_stored_queues(test->db, count_set_aside, &batches));
    assert_int_equal(batches, 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_declared_component_becomes_attachable_and_returns),
        TEST_UNOPENED(a_carrier_that_can_no_longer_have_it_needs_consent),
        TEST_UNOPENED(a_tag_is_renamed_gains_a_field_and_is_dropped),
        TEST_UNOPENED(an_archetype_gains_a_tag_enabled_only_with_a_default),
        TEST_UNOPENED(a_dropped_archetype_takes_its_attachments_along),
        TEST_UNOPENED(a_singleton_starts_with_its_defaults_and_keeps_its_value),
        TEST_UNOPENED(the_one_entity_of_an_archetype_becomes_the_singleton),
        TEST_UNOPENED(an_empty_archetype_becomes_a_singleton_with_a_new_id),
        TEST_UNOPENED(a_singleton_takes_the_value_of_its_only_holder),
        TEST_UNOPENED(an_archetype_splits_into_singletons_with_consent),
        TEST_UNOPENED(a_singleton_never_picks_among_values_or_enables_one),
        TEST_UNOPENED(a_singleton_becomes_the_first_entity_of_an_archetype),
        TEST_UNOPENED(queued_spawns_attaches_and_detaches_are_converted),
        TEST_UNOPENED(queued_commands_outlast_a_migration_in_place),
        TEST_UNOPENED(a_queued_attach_is_never_dropped_unasked),
        TEST_UNOPENED(every_failed_allocation_leaves_a_whole_world),
        TEST_UNOPENED(waiting_departures_get_the_new_form_and_come_once),
        TEST_UNOPENED(what_waits_for_a_dropped_component_is_set_aside_and_reported),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
