/* Random histories of patches that pass few names around. A world that takes one patch must match
 * the model. One that takes several at once must match it too, or be refused. */
#include "os/base/bits.h"
#include "support/sketch.h"

#include <stdio.h>
#include <string.h>

enum { SLOTS = 3, NAMES = 4, VERSIONS = 7, SPAWNS = 3 };

static const char *const names[NAMES] = {"a", "b", "c", "d"};
static const char *const types[] = {"u8", "u16", "u32"};
static const uint32_t numbers[] = {0, 11, 12, 13, 14, 15, 16, 17};

/* An archetype, a component or a field. The first of each list is never dropped. */
typedef struct part {
    const char *name; /* null if the slot is empty */
    uint32_t born;
} part;

typedef enum field_event { UNCHANGED, DEFAULTED, RESTARTED, CONVERTED } field_event;

typedef struct patch {
    part archetypes[SLOTS];
    part components[SLOTS];
    part fields[SLOTS][SLOTS];
    uint32_t field_types[SLOTS][SLOTS];
    field_event events[SLOTS][SLOTS];
    bool has[SLOTS][SLOTS]; /* by archetype and component */
} patch;

typedef struct being {
    pawl_entity id;
    uint32_t archetype;
    bool is_alive;
    bool enabled[SLOTS];
    bool is_unknown[SLOTS]; /* the program has deleted a default that would have enabled it */
    uint32_t values[SLOTS][SLOTS];
} being;

typedef struct history {
    dice *random;
    patch patches[VERSIONS + 1]; /* by version; the first is empty */
    bool keeps_old_names;        /* a change is not rewritten when its subject is renamed */
    bool says_new;
    being beings[VERSIONS * SPAWNS];
    size_t being_count;
    pawl_change changes[256];
    size_t change_count;
} history;

static bool continues(part before, part after) {
    return before.name != NULL && after.name != NULL && before.born == after.born;
}

static bool holds(const part *list, const char *name) {
    return list[0].name == name || list[1].name == name || list[2].name == name;
}

static const char *free_name(dice *random, const part *list) {
    const char *name = NULL;
    do {
        name = names[dice_below(random, NAMES)];
    } while (holds(list, name));
    return name;
}

static void patch_list(dice *random, part *list, uint32_t version) {
    part dropped[SLOTS] = {0};
    for (uint32_t i = 0; i < SLOTS; i++) {
        const uint32_t other = dice_below(random, SLOTS);
        const char *name = list[i].name;
        if (name != NULL && i > 0 && dice_one_in(random, 6)) {
            dropped[i] = list[i];
            list[i] = (part){0};
        } else if (name != NULL && dice_one_in(random, 8)) {
            list[i].name = free_name(random, list);
        } else if (name != NULL && list[other].name != NULL && dice_one_in(random, 12)) {
            list[i].name = list[other].name;
            list[other].name = name;
        }
    }
    /* No schema can show that one patch drops a name and adds it. */
    for (uint32_t i = 0; i < SLOTS; i++) {
        if (list[i].name == NULL && dropped[i].name == NULL && (i == 0 || dice_one_in(random, 2))) {
            list[i] = (part){free_name(random, list), version};
        }
    }
}

/* Takes back an addition under a name that the same patch has dropped. */
static void patch_parts(dice *random, part *list, uint32_t version) {
    part before[SLOTS];
    memcpy(before, list, sizeof before);
    patch_list(random, list, version);
    for (uint32_t i = 1; i < SLOTS; i++) {
        for (uint32_t k = 1; k < SLOTS; k++) {
            if (list[i].born == version && list[k].name == NULL && before[k].name == list[i].name) {
                list[i] = (part){0};
            }
        }
    }
}

static void patch_field(dice *random, patch *next, uint32_t component, uint32_t field,
                        uint32_t version) {
    uint32_t *type = &next->field_types[component][field];
    field_event *event = &next->events[component][field];
    *event = UNCHANGED;
    if (next->fields[component][field].name == NULL) {
        return;
    }
    if (next->fields[component][field].born == version) {
        *type = dice_below(random, PAWL_COUNT(types));
        *event = dice_one_in(random, 2) ? DEFAULTED : UNCHANGED;
    } else if (*type > 0 && dice_one_in(random, 12)) {
        --*type;
        *event = RESTARTED;
    } else if (dice_one_in(random, 20)) {
        *event = CONVERTED;
    } else {
        *type += *type + 1 < PAWL_COUNT(types) && dice_one_in(random, 5);
    }
}

static void make_patch(history *all, uint32_t version) {
    const patch *before = &all->patches[version - 1];
    patch *next = &all->patches[version];
    *next = *before;
    patch_parts(all->random, next->archetypes, version);
    patch_parts(all->random, next->components, version);
    for (uint32_t i = 0; i < SLOTS; i++) {
        if (next->components[i].name == NULL) {
            memset(next->fields[i], 0, sizeof next->fields[i]);
        } else {
            patch_parts(all->random, next->fields[i], version);
        }
        for (uint32_t k = 0; k < SLOTS; k++) {
            patch_field(all->random, next, i, k, version);
            next->has[k][i] = next->archetypes[k].name != NULL &&
                              next->components[i].name != NULL &&
                              (i == 0 || before->has[k][i] !=
                                             dice_one_in(all->random, before->has[k][i] ? 8 : 2));
        }
    }
}

static pawl_status from_id(const pawl_conversion *conversion) {
    *(uint8_t *)conversion->to = (uint8_t)(conversion->entity.id % 251);
    return PAWL_OK;
}

static void add_change(history *all, pawl_change change, uint32_t version) {
    assert_true(all->change_count < PAWL_COUNT(all->changes));
    change.version = version;
    all->changes[all->change_count++] = change;
}

/* What the program of the `last` patch calls a part in its changes; or null if it has deleted
 * those. */
static const char *called(const history *all, part then, part last) {
    if (all->keeps_old_names) {
        return then.name;
    }
    return continues(then, last) ? last.name : NULL;
}

/* Lists what a patch does to a part. `*name` is the member of `change` that names it. */
static void list_part(history *all, pawl_change *change, const char **name, const part states[3],
                      uint32_t version) {
    const part before = states[0];
    const part then = states[1];
    const char *label = called(all, then, states[2]);
    if (before.name != NULL && before.name != then.name && label == NULL) {
        *name = before.name;
        add_change(
            all,
            (pawl_change){change->archetype, change->component, change->field, .discard = true},
            version);
    }
    *name = label;
    if (label != NULL && (before.name == NULL ? all->says_new : before.name != then.name)) {
        add_change(all,
                   (pawl_change){change->archetype, change->component, change->field, before.name,
                                 .is_new = before.name == NULL},
                   version);
    }
}

static void list_field(history *all, uint32_t component, uint32_t field, uint32_t version,
                       uint32_t last) {
    const patch *before = &all->patches[version - 1];
    const patch *then = &all->patches[version];
    const patch *now = &all->patches[last];
    const part states[] = {before->fields[component][field], then->fields[component][field],
                           now->fields[component][field]};
    pawl_change change = {.component =
                              called(all, then->components[component], now->components[component])};
    list_part(all, &change, &change.field, states, version);
    const field_event event = then->events[component][field];
    if (event == DEFAULTED) {
        change.default_value = &numbers[version];
        change.default_size = (size_t)1 << now->field_types[component][field];
    }
    change.discard = event == RESTARTED;
    change.convert = event == CONVERTED ? from_id : NULL;
    if (change.field != NULL && event != UNCHANGED) {
        add_change(all, change, version);
    }
}

/* A gained column always says when it came, since that decides which defaults it gets. */
static void list_column(history *all, uint32_t archetype, uint32_t component, uint32_t version,
                        uint32_t last) {
    const patch *before = &all->patches[version - 1];
    const patch *then = &all->patches[version];
    const patch *now = &all->patches[last];
    const bool has = then->has[archetype][component];
    const pawl_change change = {
        called(all, then->archetypes[archetype], now->archetypes[archetype]),
        called(all, then->components[component], now->components[component]), .discard = !has,
        .is_new = has};
    if (change.archetype != NULL && change.component != NULL &&
        has != before->has[archetype][component] &&
        continues(before->archetypes[archetype], then->archetypes[archetype])) {
        add_change(all, change, version);
    }
}

static void list_patch(history *all, uint32_t version, uint32_t last) {
    const patch *before = &all->patches[version - 1];
    const patch *then = &all->patches[version];
    const patch *now = &all->patches[last];
    for (uint32_t i = 0; i < SLOTS; i++) {
        pawl_change change = {0};
        list_part(all, &change, &change.archetype,
                  (part[]){before->archetypes[i], then->archetypes[i], now->archetypes[i]},
                  version);
        change.archetype = NULL;
        list_part(all, &change, &change.component,
                  (part[]){before->components[i], then->components[i], now->components[i]},
                  version);
        for (uint32_t k = 0; k < SLOTS && change.component != NULL; k++) {
            list_field(all, i, k, version, last);
            list_column(all, k, i, version, last);
        }
    }
}

static void draw(const patch *drawn, FILE *sketch) {
    for (uint32_t i = 0; i < SLOTS; i++) {
        if (drawn->components[i].name != NULL) {
            fprintf(sketch, "%s versioned", drawn->components[i].name);
            for (uint32_t k = 0; k < SLOTS; k++) {
                if (drawn->fields[i][k].name != NULL) {
                    fprintf(sketch, " %s:%s", drawn->fields[i][k].name,
                            types[drawn->field_types[i][k]]);
                }
            }
            fputs(";", sketch);
        }
        if (drawn->archetypes[i].name != NULL) {
            fprintf(sketch, "%s =", drawn->archetypes[i].name);
            for (uint32_t k = 0; k < SLOTS; k++) {
                fprintf(sketch, " %s", drawn->has[i][k] ? drawn->components[k].name : "");
            }
            fputs(";", sketch);
        }
    }
}

static pawl_status open_version(fixture *test, history *all, uint32_t last) {
    char text[512];
    FILE *sketch = fmemopen(text, sizeof text, "w");
    assert_non_null(sketch);
    draw(&all->patches[last], sketch);
    assert_int_equal(fclose(sketch), 0);
    all->change_count = 0;
    for (uint32_t version = 2; version <= last; version++) {
        list_patch(all, version, last);
    }
    declare(test, text);
    set_changes(test, all->changes, all->change_count);
    test->options.schema_version = last;
    return try_open_db(test);
}

static void advance(const history *all, being *one, uint32_t version, uint32_t last) {
    const patch *before = &all->patches[version - 1];
    const patch *now = &all->patches[version];
    one->is_alive &= now->archetypes[one->archetype].name != NULL;
    for (uint32_t i = 0; i < SLOTS; i++) {
        const bool is_gained = !before->has[one->archetype][i];
        one->enabled[i] &= !is_gained;
        for (uint32_t k = 0; k < SLOTS; k++) {
            const field_event event = now->events[i][k];
            one->enabled[i] |= is_gained && event == DEFAULTED;
            one->is_unknown[i] |=
                is_gained && event == DEFAULTED &&
                called(all, now->fields[i][k], all->patches[last].fields[i][k]) == NULL;
            if (event == CONVERTED) {
                one->values[i][k] = (uint32_t)(one->id.id % 251);
            } else if (is_gained || event == RESTARTED || now->fields[i][k].born == version) {
                one->values[i][k] = event == DEFAULTED ? numbers[version] : 0;
            }
        }
    }
}

/* Compares a component's values, and then writes others. */
static void visit(const fixture *test, const history *all, const patch *now, being *one,
                  uint32_t component) {
    const char *name = now->components[component].name;
    if (!one->is_unknown[component]) {
        assert_int_equal(is_enabled(test, one->id, name), one->enabled[component]);
    }
    one->is_unknown[component] = false;
    for (uint32_t k = 0; k < SLOTS; k++) {
        char field[16];
        uint32_t *value = &one->values[component][k];
        if (now->fields[component][k].name != NULL) {
            (void)snprintf(field, sizeof field, "%s.%s", name, now->fields[component][k].name);
            assert_number(test, one->id, field, *value);
            *value = 20 + dice_below(all->random, 200);
            set_number(test, one->id, field, *value);
        }
    }
    one->enabled[component] = !dice_one_in(all->random, 3);
    set_enabled(test, one->id, name, one->enabled[component]);
}

static void compare_and_play(const fixture *test, history *all, const patch *now) {
    for (uint32_t i = 0; i < SPAWNS; i++) {
        if (now->archetypes[i].name != NULL) {
            all->beings[all->being_count++] =
                (being){spawn_bare(test, now->archetypes[i].name), i, .is_alive = true};
        }
    }
    for (being *one = all->beings; one < all->beings + all->being_count; one++) {
        assert_int_equal(is_alive(test, one->id), one->is_alive);
        for (uint32_t i = 0; one->is_alive && i < SLOTS; i++) {
            if (now->has[one->archetype][i]) {
                visit(test, all, now, one, i);
            }
        }
    }
}

typedef struct tally {
    uint32_t taken;
    uint32_t refused;
} tally;

/* Returns the version that the world has reached. */
static uint32_t upgrade(fixture *test, history *all, uint32_t from, tally *skips) {
    const uint32_t to =
        from == 0 ? 1 : from + 1 + dice_below(all->random, (uint32_t)min_u64(VERSIONS - from, 4));
    if (to > from + 1) {
        const pawl_status status = open_version(test, all, to);
        if (status == PAWL_OK) {
            skips->taken++;
            return to;
        }
        assert_status(PAWL_SCHEMA_MISMATCH, status);
        skips->refused++;
    }
    assert_ok(open_version(test, all, from + 1));
    return from + 1;
}

static void skipping_versions_equals_taking_each(fixture *test) {
    tally skips = {0};
    for (uint32_t number = 0; number < WORKLOAD(200, 10); number++) {
        history all = {.random = &test->random,
                       .keeps_old_names = number % 2 == 1,
                       .says_new = number % 4 >= 2};
        for (uint32_t version = 1; version <= VERSIONS; version++) {
            make_patch(&all, version);
        }
        for (uint32_t version = 0; version < VERSIONS;) {
            name_variant(test, "history %u, from version %u", number, version);
            for (const uint32_t reached = upgrade(test, &all, version, &skips);
                 version < reached;) {
                version++;
                for (size_t i = 0; i < all.being_count; i++) {
                    advance(&all, &all.beings[i], version, reached);
                }
            }
            compare_and_play(test, &all, &all.patches[version]);
        }
        erase_db(test);
    }
    /* With four names for everything, most histories are ambiguous. Refusing all would prove
     * nothing. */
    assert_true(skips.taken * 8 > skips.refused);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(skipping_versions_equals_taking_each)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
