/* Random chains of schemas, in which components change their hosts, their kinds and their types. */
#include "support/sketch.h"
#include "support/wreck.h"

#include <stdio.h>
#include <string.h>

enum { PARTS = 3, HOSTS = 3, ALL_HOSTS = (1 << HOSTS) - 1, ENTITIES = 6, TEXT_BYTES = 5000 };
enum { CHAINS = WORKLOAD(40, 8), MIGRATIONS = 5, WRITES = 8 };

static const char *const part_names[PARTS] = {"Aura", "Fire", "Wet"};
static const char *const host_names[HOSTS] = {"Beast", "Hero", "Pet"};

typedef struct part_plan {
    uint32_t hosts; /* a bit for each */
    bool is_attachable;
    bool is_wide;
    bool is_unbounded;
    bool is_indexed;
    bool is_single;
} part_plan;

typedef struct world_plan {
    part_plan parts[PARTS];
    bool has_rules;
} world_plan;

typedef struct held_value {
    presence state;
    int32_t number;
    uint32_t length; /* of a text that repeats one letter */
} held_value;

typedef struct world_model {
    world_plan plan;
    pawl_entity entities[ENTITIES]; /* whose hosts take turns */
    held_value values[ENTITIES][PARTS];
    held_value rules;
} world_model;

static bool has_host(const part_plan *part, uint32_t host) {
    return (part->hosts >> host & 1) != 0;
}

static void change_part(dice *random, part_plan *part) {
    part->is_attachable ^= dice_one_in(random, 2);
    part->hosts = dice_one_in(random, 2) ? 1 + dice_below(random, ALL_HOSTS) : part->hosts;
    part->is_wide |= dice_one_in(random, 4);
    part->is_unbounded |= dice_one_in(random, 3);
    part->is_indexed = dice_one_in(random, 2);
    part->is_single = !part->is_unbounded && dice_one_in(random, 3);
}

static char *put_part(char *at, const char *name, const part_plan *part) {
    at += sprintf(at, "%s %s%s", name, part->is_single ? "single" : "versioned",
                  part->is_attachable ? "+attachable" : "");
    const char *separator = ">";
    for (uint32_t host = 0; part->is_attachable && part->hosts != ALL_HOSTS && host < HOSTS;
         host++) {
        if (has_host(part, host)) {
            at += sprintf(at, "%s%s", separator, host_names[host]);
            separator = ",";
        }
    }
    return at + sprintf(at, " number:%s%s text:text[%s]; ", part->is_wide ? "i64" : "i32",
                        part->is_indexed ? ":indexed" : "", part->is_unbounded ? "" : "8");
}

static const char *sketch_of(const world_plan *plan) {
    static char sketch[1024];
    char *at = sketch;
    for (uint32_t i = 0; i < PARTS; i++) {
        at = put_part(at, part_names[i], &plan->parts[i]);
    }
    at = stpcpy(at, plan->has_rules ? "Rules versioned+singleton number:i32 text:text[]; " : "");
    at = stpcpy(at, "Gold versioned amount:i32");
    for (uint32_t host = 0; host < HOSTS; host++) {
        at += sprintf(at, "; %s = Gold", host_names[host]);
        for (uint32_t i = 0; i < PARTS; i++) {
            if (!plan->parts[i].is_attachable && has_host(&plan->parts[i], host)) {
                at += sprintf(at, " %s", part_names[i]);
            }
        }
    }
    return sketch;
}

static const char *field_of(const char *component, const char *field) {
    static char name[32];
    (void)snprintf(name, sizeof name, "%s.%s", component, field);
    return name;
}

static const char *text_for(const held_value *value) {
    static char text[TEXT_BYTES + 1];
    memset(text, 'a' + value->number % 26, value->length);
    text[value->length] = '\0';
    return text;
}

static void write_value(fixture *test, pawl_entity entity, const char *component, bool is_unbounded,
                        held_value *value) {
    const uint32_t most = is_unbounded ? (dice_one_in(&test->random, 3) ? TEXT_BYTES : 40) : 8;
    *value = (held_value){IS_ENABLED, (int32_t)dice_below(&test->random, 30),
                          dice_below(&test->random, most)};
    set_number(test, entity, field_of(component, "number"), value->number);
    set_text(test, entity, field_of(component, "text"), text_for(value));
}

static void play(fixture *test, world_model *model) {
    const uint32_t number = dice_below(&test->random, ENTITIES);
    const uint32_t part = dice_below(&test->random, PARTS);
    const pawl_entity entity = model->entities[number];
    held_value *value = &model->values[number][part];
    if (model->plan.has_rules && dice_one_in(&test->random, 6)) {
        write_value(test, PAWL_SINGLETON, "Rules", true, &model->rules);
    } else if (!has_host(&model->plan.parts[part], number % HOSTS)) {
        assert_ok(pawl_db_checkpoint(test->db));
    } else if (model->plan.parts[part].is_attachable && dice_one_in(&test->random, 4)) {
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_detach(txn, entity, part_names[part]));
        commit(txn);
        *value = (held_value){IS_ABSENT};
    } else if (value->state == IS_ENABLED && dice_one_in(&test->random, 2)) {
        set_enabled(test, entity, part_names[part], false);
        value->state = IS_DISABLED;
    } else {
        if (value->state == IS_ABSENT) {
            attach_bare(test, entity, part_names[part]);
        }
        write_value(test, entity, part_names[part], model->plan.parts[part].is_unbounded, value);
    }
}

static void assert_value(const fixture *test, pawl_entity entity, const char *component,
                         const held_value *value) {
    assert_number(test, entity, field_of(component, "number"), value->number);
    assert_string_equal(text_of(test, entity, field_of(component, "text")), text_for(value));
}

static void assert_model(const fixture *test, const world_model *model) {
    for (uint32_t i = 0; i < ENTITIES * PARTS; i++) {
        const pawl_entity entity = model->entities[i / PARTS];
        const held_value *value = &model->values[i / PARTS][i % PARTS];
        if (has_host(&model->plan.parts[i % PARTS], i / PARTS % HOSTS)) {
            assert_int_equal(presence_of(test, entity, part_names[i % PARTS]), value->state);
        }
        if (value->state != IS_ABSENT) {
            assert_value(test, entity, part_names[i % PARTS], value);
        }
    }
    if (model->plan.has_rules) {
        assert_value(test, PAWL_SINGLETON, "Rules", &model->rules);
    }
}

/* Gives the model a plan, and lists the consents that a migration to it needs. */
static size_t follow_plan(world_model *model, const world_plan *plan, pawl_change *consents) {
    size_t count = 0;
    for (uint32_t i = 0; i < HOSTS * PARTS; i++) {
        const uint32_t host = i / PARTS;
        const part_plan *part = &plan->parts[i % PARTS];
        bool loses = false;
        for (uint32_t number = host; number < ENTITIES; number += HOSTS) {
            held_value *value = &model->values[number][i % PARTS];
            const bool is_blank = value->state != IS_ENABLED && value->number + value->length == 0;
            if (!has_host(part, host)) {
                loses |= value->state != IS_ABSENT;
                *value = (held_value){IS_ABSENT};
            } else if (is_blank && !part->is_attachable) {
                value->state = IS_DISABLED;
            } else if (is_blank && !model->plan.parts[i % PARTS].is_attachable) {
                value->state = IS_ABSENT;
            }
        }
        if (loses) {
            consents[count++] = (pawl_change){
                .archetype = host_names[host], .component = part_names[i % PARTS], .discard = true};
        }
    }
    model->plan = *plan;
    return count;
}

static void migrate_at_random(fixture *test, world_model *model) {
    world_plan plan = model->plan;
    pawl_change consents[HOSTS * PARTS];
    change_part(&test->random, &plan.parts[dice_below(&test->random, PARTS)]);
    plan.has_rules |= dice_one_in(&test->random, 3);
    const size_t count = follow_plan(model, &plan, consents);
    assert_ok(pawl_db_flush(test->db));
    (dice_one_in(&test->random, 2) ? abandon_db : close_db)(test);
    test->options.schema_version++;
    test->options.page_budget_bytes = dice_one_in(&test->random, 3) ? 1 << 20 : 0;
    set_changes(test, NULL, 0);
    if (count > 0) {
        assert_migration_refused(test, sketch_of(&plan));
    }
    set_changes(test, consents, count);
    migrate_to(test, sketch_of(&plan));
}

static void a_migration_keeps_every_value_or_needs_consent(fixture *test) {
    for (int chain = 0; chain < CHAINS; chain++) {
        world_model model = {0};
        world_plan plan = {0};
        for (uint32_t i = 0; i < PARTS; i++) {
            plan.parts[i].hosts = ALL_HOSTS;
            change_part(&test->random, &plan.parts[i]);
        }
        assert_int_equal(follow_plan(&model, &plan, (pawl_change[HOSTS * PARTS]){{0}}), 0);
        set_changes(test, NULL, 0);
        open_as(test, sketch_of(&plan));
        for (uint32_t i = 0; i < ENTITIES; i++) {
            model.entities[i] = spawn_bare(test, host_names[i % HOSTS]);
        }
        for (int round = 0; round < MIGRATIONS; round++) {
            name_variant(test, "chain %d, migration %d", chain, round);
            for (int i = 0; i < WRITES; i++) {
                play(test, &model);
            }
            migrate_at_random(test, &model);
            assert_model(test, &model);
        }
        erase_db(test);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_migration_keeps_every_value_or_needs_consent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
