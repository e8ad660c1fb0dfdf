/* Random histories of patches, play and crashes, against a model that knows no layout. */
#include "support/sketch.h"
#include "support/wreck.h"

#include <stdio.h>
#include <string.h>

enum { COMPONENTS = 5, FIELDS = 3, ELEMENTS = 3, ARCHETYPES = 4, PATCHES = 12, SPAWNS = 6 };

/* Each widens to those after it. */
static const char *const types[] = {"u8", "u16", "i32", "f64"};
static const char *const modes[] = {"versioned", "single", "transient", "commit"};

typedef struct label {
    char text[32]; /* empty: the part does not exist */
} label;

typedef struct model_field {
    label name;
    uint32_t type;
    uint32_t count;
} model_field;

typedef struct model_component {
    label name;
    pawl_storage storage;
    model_field fields[FIELDS];
} model_component;

typedef struct model_archetype {
    label name;
    bool has[COMPONENTS];
} model_archetype;

typedef struct model_schema {
    model_component components[COMPONENTS];
    model_archetype archetypes[ARCHETYPES];
} model_schema;

typedef struct model_entity {
    pawl_entity id;
    uint32_t archetype;
    bool is_alive;
    bool enabled[COMPONENTS];
    uint8_t values[COMPONENTS][FIELDS][ELEMENTS];
} model_entity;

/* The first component, field and archetype are never dropped, so that none is ever empty. */
typedef struct model {
    dice *random;
    model_schema now;
    model_schema before;
    model_entity entities[PATCHES * SPAWNS];
    size_t entity_count;
    pawl_change changes[128];
    size_t change_count;
    uint32_t names;
    uint32_t version;
} model;

#define FOR_EACH_ENTITY(world, entity)                \
    for (model_entity * (entity) = (world)->entities; \
         (entity) < (world)->entities + (world)->entity_count; (entity)++)

static bool exists(label name) {
    return name.text[0] != '\0';
}

static label new_name(model *world) {
    label name;
    (void)snprintf(name.text, sizeof name.text, "%c%u", 'a' + dice_below(world->random, 26),
                   world->names++);
    return name;
}

static void add_change(model *world, pawl_change change) {
    assert_true(world->change_count < PAWL_COUNT(world->changes));
    world->changes[world->change_count++] = change;
}

static void maybe_rename(model *world, label *name, const label *former, pawl_change about) {
    if (dice_one_in(world->random, 5)) {
        *name = new_name(world);
        about.former_name = former->text;
        add_change(world, about);
    }
}

static void fill_field(model *world, uint32_t component, uint32_t field, uint8_t value) {
    FOR_EACH_ENTITY(world, entity) {
        memset(entity->values[component][field], 0, ELEMENTS);
        entity->values[component][field][0] = value;
    }
}

/* For a field of one u8. */
static pawl_status derive_from_id(const pawl_conversion *conversion) {
    *(uint8_t *)conversion->to = (uint8_t)(conversion->entity.id % 251);
    return PAWL_OK;
}

static void patch_field(model *world, uint32_t component, uint32_t number) {
    model_field *field = &world->now.components[component].fields[number];
    const label *former = &world->before.components[component].fields[number].name;
    pawl_change about = {.component = world->now.components[component].name.text,
                         .field = field->name.text};
    if (!exists(field->name)) {
        if (number == 0 || dice_one_in(world->random, 3)) {
            *field = (model_field){new_name(world), 0, 1};
            fill_field(world, component, number, 0);
        }
        return;
    }
    if (number > 0 && dice_one_in(world->random, 8)) {
        add_change(world, (pawl_change){NULL, about.component, former->text, .discard = true});
        *field = (model_field){0};
        return;
    }
    maybe_rename(world, &field->name, former, about);
    if (!dice_one_in(world->random, 8)) {
        field->type += field->type + 1 < PAWL_COUNT(types) && dice_one_in(world->random, 3);
        field->count += field->count < ELEMENTS && dice_one_in(world->random, 6);
        return;
    }
    *field = (model_field){field->name, 0, 1};
    about.convert = derive_from_id;
    about.version = world->version;
    add_change(world, about);
    fill_field(world, component, number, 0);
    FOR_EACH_ENTITY(world, entity) {
        entity->values[component][number][0] = (uint8_t)(entity->id.id % 251);
    }
}

/* What an entity does not store is zero in the model, so only a function can fill it. */
static void forget_unstored(model *world) {
    FOR_EACH_ENTITY(world, entity) {
        for (uint32_t i = 0; i < COMPONENTS; i++) {
            const bool has = world->now.archetypes[entity->archetype].has[i];
            entity->enabled[i] &= has;
            if (!has || world->now.components[i].storage == PAWL_TRANSIENT) {
                memset(entity->values[i], 0, sizeof entity->values[i]);
            }
        }
    }
}

static void patch_component(model *world, uint32_t number) {
    model_component *component = &world->now.components[number];
    const label *former = &world->before.components[number].name;
    if (!exists(component->name)) {
        component->name = new_name(world);
    } else if (number > 0 && dice_one_in(world->random, 10)) {
        add_change(world, (pawl_change){.component = former->text, .discard = true});
        *component = (model_component){0};
        return;
    } else {
        maybe_rename(world, &component->name, former,
                     (pawl_change){.component = component->name.text});
    }
    if (dice_one_in(world->random, 4)) {
        component->storage = (pawl_storage)dice_below(world->random, PAWL_COUNT(modes));
        if (component->storage == PAWL_TRANSIENT) {
            add_change(world, (pawl_change){.component = component->name.text, .discard = true});
        }
    }
    for (uint32_t i = 0; i < FIELDS; i++) {
        patch_field(world, number, i);
    }
}

static void patch_archetype(model *world, uint32_t number) {
    model_archetype *archetype = &world->now.archetypes[number];
    const label *former = &world->before.archetypes[number].name;
    if (!exists(archetype->name)) {
        archetype->name = new_name(world);
    } else if (number > 0 && dice_one_in(world->random, 6)) {
        add_change(world, (pawl_change){.archetype = former->text, .discard = true});
        *archetype = (model_archetype){0};
        FOR_EACH_ENTITY(world, entity) {
            entity->is_alive &= entity->archetype != number;
        }
        return;
    } else {
        maybe_rename(world, &archetype->name, former,
                     (pawl_change){.archetype = archetype->name.text});
    }
    for (uint32_t i = 0; i < COMPONENTS; i++) {
        const label *component = &world->now.components[i].name;
        const bool had = archetype->has[i];
        archetype->has[i] =
            exists(*component) && (i == 0 || had != dice_one_in(world->random, had ? 8 : 2));
        if (had && !archetype->has[i] && exists(*component)) {
            add_change(world,
                       (pawl_change){archetype->name.text, component->text, .discard = true});
        }
    }
}

static void draw_component(const model *world, const model_component *component, FILE *sketch) {
    fprintf(sketch, "%s %s", component->name.text, modes[component->storage]);
    const uint32_t first = dice_below(world->random, FIELDS);
    for (uint32_t i = 0; i < FIELDS; i++) {
        const model_field *field = &component->fields[(first + i) % FIELDS];
        if (exists(field->name)) {
            fprintf(sketch, " %s:%s[%u]%s", field->name.text, types[field->type], field->count,
                    field->count == 1 && dice_one_in(world->random, 2) ? ":indexed" : "");
        }
    }
    fputs(";", sketch);
}

/* The order of fields and the indexes are new each time, since they change no value. */
static void draw(const model *world, char *text, size_t capacity) {
    FILE *sketch = fmemopen(text, capacity, "w");
    assert_non_null(sketch);
    for (uint32_t i = 0; i < COMPONENTS; i++) {
        if (exists(world->now.components[i].name)) {
            draw_component(world, &world->now.components[i], sketch);
        }
    }
    for (const model_archetype *archetype = world->now.archetypes;
         archetype < world->now.archetypes + ARCHETYPES; archetype++) {
        if (exists(archetype->name)) {
            fprintf(sketch, "%s =", archetype->name.text);
            for (uint32_t i = 0; i < COMPONENTS; i++) {
                fprintf(sketch, " %s", archetype->has[i] ? world->now.components[i].name.text : "");
            }
            fputs(";", sketch);
        }
    }
    assert_int_equal(fclose(sketch), 0);
}

static void patch(fixture *test, model *world) {
    char sketch[2048];
    world->before = world->now;
    world->change_count = 0;
    test->options.schema_version = ++world->version;
    for (uint32_t i = 0; i < COMPONENTS; i++) {
        patch_component(world, i);
    }
    for (uint32_t i = 0; i < ARCHETYPES; i++) {
        patch_archetype(world, i);
    }
    forget_unstored(world);
    draw(world, sketch, sizeof sketch);
    set_changes(test, world->changes, world->change_count);
    (world->version > 1 ? migrate_to : open_as)(test, sketch);
}

/* Compares each of a component's values, and then perhaps writes another. */
static void visit_values(const fixture *test, const model *world, model_entity *entity,
                         uint32_t number) {
    const model_component *component = &world->now.components[number];
    const bool writes = dice_one_in(world->random, 2);
    assert_int_equal(is_enabled(test, entity->id, component->name.text), entity->enabled[number]);
    for (uint32_t i = 0; i < FIELDS; i++) {
        for (uint32_t element = 0; element < component->fields[i].count; element++) {
            char name[96];
            uint8_t *value = &entity->values[number][i][element];
            (void)snprintf(name, sizeof name, "%s.%s[%u]", component->name.text,
                           component->fields[i].name.text, element);
            assert_number(test, entity->id, name, *value);
            if (writes) {
                *value = (uint8_t)dice_roll(world->random);
                set_number(test, entity->id, name, *value);
            }
        }
    }
    entity->enabled[number] = !dice_one_in(world->random, 3);
    set_enabled(test, entity->id, component->name.text, entity->enabled[number]);
}

static void spawn_some(const fixture *test, model *world) {
    for (uint32_t i = 0; i < SPAWNS; i++) {
        const uint32_t number = dice_below(world->random, ARCHETYPES);
        if (exists(world->now.archetypes[number].name)) {
            const pawl_entity id = spawn_bare(test, world->now.archetypes[number].name.text);
            FOR_EACH_ENTITY(world, earlier) {
                assert_int_not_equal(earlier->id.id, id.id);
            }
            world->entities[world->entity_count++] =
                (model_entity){.id = id, .archetype = number, .is_alive = true};
        }
    }
}

static void compare_and_play(const fixture *test, model *world) {
    uint64_t living = 0;
    spawn_some(test, world);
    FOR_EACH_ENTITY(world, entity) {
        assert_int_equal(is_alive(test, entity->id), entity->is_alive);
        for (uint32_t i = 0; entity->is_alive && i < COMPONENTS; i++) {
            if (world->now.archetypes[entity->archetype].has[i]) {
                visit_values(test, world, entity, i);
            }
        }
        if (entity->is_alive && dice_one_in(world->random, 10)) {
            remove_entity(test, entity->id);
            entity->is_alive = false;
        }
        living += entity->is_alive;
    }
    assert_int_equal(stats_of(test).entities, living);
    forget_unstored(world);
}

static void random_histories_match_the_model(fixture *test) {
    for (uint32_t history = 0; history < WORKLOAD(30, 10); history++) {
        model world = {.random = &test->random};
        test->options.page_budget_bytes = history % 3 == 0 ? 16 << 10 : 0;
        while (world.version < PATCHES) {
            name_variant(test, "history %u, patch %u", history, world.version + 1);
            patch(test, &world);
            compare_and_play(test, &world);
            if (dice_one_in(world.random, 2)) {
                fence_durably(test);
                abandon_db(test);
            }
        }
        erase_db(test);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(random_histories_match_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
