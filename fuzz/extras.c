#include "fuzz/extras.h"

#include <pawl/tools.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

PAWL_DEFINE_ENUM(Mood, CALM, (WILD, 5));
PAWL_DEFINE(Sighting, (int16_t, count), (bool, is_sure), PAWL_ARRAY(char, tag, 3));
PAWL_DEFINE(Journal, (pawl_string, title, PAWL_UNIQUE | PAWL_CASELESS), (pawl_bytes, sketch),
            PAWL_LIST(Sighting, sightings));
PAWL_DEFINE(Rank, (Mood, mood), (int32_t, points), (int64_t, until, PAWL_INDEXED));
PAWL_DEFINE(Zoning, (int64_t, most), (pawl_string, motto));

enum { MAX_CONTENTS_BYTES = 5000, MAX_CHECKED_BYTES = 64 << 10 };

static const pawl_index by_mood = {"mood, points", false};
static const pawl_component extra_components[] = {
    PAWL_DEFINED(Burning, .attachable = true, .attaches_to = "Player, Zoologist"),
    PAWL_DEFINED(Journal), PAWL_DEFINED(Rank, .indexes = &by_mood, .index_count = 1),
    PAWL_DEFINED(Zoning, .singleton = true), PAWL_TAG("Stunned")};

typedef struct unbounded_field {
    const char *name;
    const pawl_component *component;
    size_t offset;
    size_t element_size;
} unbounded_field;

static const unbounded_field unbounded_fields[] = {
    {"Burning.cause", &extra_components[0], offsetof(Burning, cause), 1},
    {"Journal.title", &extra_components[1], offsetof(Journal, title), 1},
    {"Journal.sketch", &extra_components[1], offsetof(Journal, sketch), 1},
    {"Journal.sightings", &extra_components[1], offsetof(Journal, sightings), sizeof(Sighting)},
    {"Zoning.motto", &extra_components[3], offsetof(Zoning, motto), 1}};

static bool are_chosen;

void extras_choose(input *from) {
    are_chosen = from->left > 0 && from->at[0] == EXTRAS_MARK;
    take_bytes(from, &(uint8_t){0}, are_chosen);
}

bool has_extras(void) {
    return are_chosen;
}

void extras_declare(pawl_options *options) {
    static pawl_component components[COMPONENT_COUNT + PAWL_COUNT(extra_components)];
    static pawl_archetype archetypes[] = {[PAWL_COUNT(world_archetypes)] =
                                              PAWL_ARCHETYPE("Zoologist", "Journal Rank")};
    memcpy(components, world_components, sizeof world_components);
    memcpy(components + COMPONENT_COUNT, extra_components, sizeof extra_components);
    memcpy(archetypes, world_archetypes, sizeof world_archetypes);
    options->components = components;
    options->component_count = PAWL_COUNT(components);
    options->archetypes = archetypes;
    options->archetype_count = PAWL_COUNT(archetypes);
}

pawl_status extras_populate(pawl_txn *txn, pawl_entity player) {
    static const Sighting sightings[] = {{3, true, "ox"}, {1, false, "é"}};
    static const uint8_t sketch[MAX_CONTENTS_BYTES] = {1, [MAX_CONTENTS_BYTES - 1] = 2};
    const Burning burning = {.until = 1000};
    const Rank rank = {WILD, 1, 1000};
    char title[32];
    (void)snprintf(title, sizeof title, "Beasts %llx", (unsigned long long)player.id);
    PAWL_TRY(PAWL_SPAWN(txn, "Zoologist", NULL, PAWL_INITIAL_TEXT("Journal.title", title),
                        PAWL_INITIAL_LIST("Journal.sightings", sightings, 2),
                        PAWL_INITIAL(Rank, &rank), PAWL_INITIAL_TAG("Stunned"),
                        {"Journal.sketch", sketch, player.id >> 12 == 2 ? sizeof sketch : 20}));
    PAWL_TRY(PAWL_ATTACH(txn, player, Burning, &burning));
    PAWL_TRY(pawl_txn_set_text(txn, player, "Burning.cause", "lava"));
    return pawl_txn_set_text(txn, PAWL_SINGLETON, "Zoning.motto", title);
}

static size_t size_in(const unbounded_field *field, const uint8_t *value) {
    pawl_list member;
    memcpy(&member, value + field->offset, sizeof member);
    return member.count * field->element_size;
}

/* The members of unbounded fields are left out, since a commit may change them. */
static uint64_t hash_value(pawl_txn *txn, const pawl_component *component, pawl_entity entity) {
    uint8_t value[sizeof(Journal)] = {0};
    uint64_t hash = entity.id;
    CHECK_OK(pawl_txn_peek(txn, entity, component->name, value, component->size, &(bool){false}));
    for (const unbounded_field *field = unbounded_fields;
         field < unbounded_fields + PAWL_COUNT(unbounded_fields); field++) {
        if (field->component == component) {
            const size_t size = size_in(field, value);
            uint8_t *contents = malloc(size + 1);
            CHECK_OK(pawl_txn_peek_contents(txn, entity, field->name, contents, size));
            hash = XXH3_64bits_withSeed(contents, size, hash);
            free(contents);
            memset(value + field->offset, 0, sizeof(pawl_list));
        }
    }
    return XXH3_64bits_withSeed(value, sizeof value, hash + component->size);
}

uint64_t extras_view(pawl_txn *txn) {
    uint64_t view = 0;
    for (const pawl_component *component = extra_components;
         component < extra_components + PAWL_COUNT(extra_components); component++) {
        pawl_cursor *cursor = NULL;
        CHECK_OK(pawl_cursor_open(txn, &(pawl_query){.with = component->name}, &cursor));
        for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            for (uint32_t i = 0; i < run->count; i++) {
                view += hash_value(txn, component, run->entities[i]);
            }
        }
        CHECK_OK(pawl_cursor_close(cursor));
    }
    return view;
}

static void check_titles(pawl_txn *txn) {
    pawl_cursor *cursor = NULL;
    CHECK_OK(pawl_cursor_open(txn, &(pawl_query){.with = "Journal"}, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++) {
            const char *title = NULL;
            pawl_entity first;
            CHECK_OK(pawl_txn_get_text(txn, run->entities[i], "Journal.title", &title));
            CHECK_OK(pawl_txn_find(txn, "Journal.title", pawl_text(title), &first));
            CHECK(first.id == run->entities[i].id);
        }
    }
    CHECK_OK(pawl_cursor_close(cursor));
}

void extras_check_indexes(pawl_txn *txn, bool checks_keys) {
    const pawl_query queries[] = {
        {.order_by = "Burning.until"},
        {.order_by = "Rank.mood, Rank.points"},
        {PAWL_WHERE({"Rank.mood", PAWL_EQ, pawl_text("WILD")}), .order_by = "-Rank.points",
         .without = "Stunned"},
        {PAWL_WHERE({"Journal.title", PAWL_GE, pawl_text("B")}), .optional = "Burning"}};
    for (size_t i = 0; i < PAWL_COUNT(queries); i++) {
        const pawl_status status = check_query(txn, queries[i]);
        CHECK(status == PAWL_OK || is_full(status));
    }
    if (checks_keys) {
        check_titles(txn);
    }
}

/* Short words that differ in case, a run of one byte, or the input's own bytes. The size is in
 * elements. Valid until the next call. */
static const uint8_t *take_contents(input *from, size_t element_size, size_t *count) {
    static const char *const words[] = {"",  "a",  "A",    "é",       "e\xcc\x81",
                                        "ß", "SS", "\xc3", "\1\1\1ab"};
    static uint8_t bytes[MAX_CONTENTS_BYTES];
    const uint32_t choice = take_below(from, 16);
    size_t size = 0;
    memset(bytes, 0, sizeof bytes);
    if (choice < PAWL_COUNT(words)) {
        size = strlen(words[choice]);
        memcpy(bytes, words[choice], size);
    } else if (choice < 15) {
        size = take_number(from) % sizeof bytes;
        memset(bytes, element_size > 1 ? 0 : 'a' + (int)choice, size);
    } else {
        size = take_below(from, 13);
        take_bytes(from, bytes, size);
    }
    *count = (size + element_size / 2) / element_size - (size > sizeof bytes - element_size);
    return bytes;
}

/* Copies out the contents, and returns their size or SIZE_MAX if they cannot be had. */
static size_t copy_contents(pawl_txn *txn, pawl_entity entity, const unbounded_field *field,
                            uint8_t *copy) {
    const void *lent = NULL;
    size_t count = 0;
    if (plausible(pawl_txn_get(txn, entity, field->name, field->element_size, &lent, &count)) !=
            PAWL_OK ||
        count * field->element_size > MAX_CHECKED_BYTES) {
        return SIZE_MAX;
    }
    CHECK((uintptr_t)lent % 16 == 0 && ((const uint8_t *)lent)[count * field->element_size] == 0);
    memcpy(copy, lent, count * field->element_size);
    return count * field->element_size;
}

/* A change is read back, and one that fails leaves the contents as they were. */
static void change_contents(caller *calling, pawl_txn *txn) {
    static uint8_t expected[MAX_CHECKED_BYTES + MAX_CONTENTS_BYTES];
    static uint8_t found[MAX_CHECKED_BYTES];
    input *from = calling->from;
    const unbounded_field *field = &TAKE_FROM(from, unbounded_fields);
    const pawl_entity entity = field->component->singleton ? PAWL_SINGLETON : take_entity(calling);
    const size_t element_size = take_rarely(from, 64) ? 4 : field->element_size;
    size_t count = 0;
    const uint8_t *given = take_contents(from, element_size, &count);
    const uint32_t how = take_below(from, 3);
    const size_t first = how == 2 ? take_number(from) : 0;
    size_t size = take_rarely(from, 4) ? SIZE_MAX : copy_contents(txn, entity, field, expected);
    const pawl_status status = plausible(
        how == 2 ? pawl_txn_patch(txn, entity, field->name, element_size, first, given, count)
                 : (how == 0 ? pawl_txn_set : pawl_txn_append)(txn, entity, field->name,
                                                               element_size, given, count));
    if (size == SIZE_MAX) {
        return;
    }
    if (status == PAWL_OK) {
        CHECK(element_size == field->element_size && first <= size &&
              (how != 2 || (first + count) * element_size <= size));
        const size_t at = how == 1 ? size : first * element_size;
        memcpy(expected + at, given, count * element_size);
        size = how == 2 ? size : at + count * element_size;
    }
    const size_t found_size = copy_contents(txn, entity, field, found);
    CHECK(found_size == SIZE_MAX || (found_size == size && memcmp(found, expected, size) == 0));
}

/* The extras of a spawn. Valid until the next call. */
static const pawl_initial *take_initials(input *from, size_t *count) {
    static Rank rank;
    static Burning burning;
    static pawl_initial values[5];
    size_t size = 0;
    rank.mood = take_rarely(from, 2) ? WILD : (Mood)take_below(from, 3);
    rank.points = (int32_t)take_number(from);
    burning.until = rank.until = (int64_t)take_number(from);
    const uint8_t *contents = take_contents(from, 1, &size);
    const pawl_initial all[] = {{"Journal.title", contents, size},
                                PAWL_INITIAL(Rank, &rank),
                                PAWL_INITIAL(Burning, &burning),
                                {"Burning.cause", contents, size},
                                PAWL_INITIAL_TAG("Stunned")};
    const uint32_t left_out = take_below(from, 32);
    *count = 0;
    for (size_t i = 0; i < PAWL_COUNT(all); i++) {
        if ((left_out >> i & 1) == 0) {
            values[(*count)++] = all[i];
        }
    }
    return values;
}

/* Writes what it has read of one entity to another, with the members that only Pawl may set. */
static void copy_component(caller *calling, pawl_txn *txn, const pawl_component *component,
                           pawl_entity entity) {
    uint8_t value[sizeof(Journal)] = {0};
    plausible(pawl_txn_read(txn, take_entity(calling), component->name, value, component->size));
    if (take_rarely(calling->from, 2)) {
        take_damage(calling->from, value, max_u64(component->size, sizeof(uint64_t)));
    }
    plausible(pawl_txn_write(txn, entity, component->name, value, component->size));
}

static void change_presence(caller *calling, pawl_txn *txn, const pawl_component *component,
                            pawl_entity entity) {
    const int64_t value[sizeof(Journal) / sizeof(int64_t)] = {(int64_t)take_number(calling->from)};
    const uint32_t how = take_below(calling->from, 5);
    pawl_status (*const calls[])(pawl_txn *, pawl_entity, const char *) = {
        pawl_txn_enable, pawl_txn_detach, pawl_txn_disable};
    const pawl_status status =
        how < 2 ? pawl_txn_attach(txn, entity, component->name, component->size > 0 ? value : NULL,
                                  component->size)
                : calls[how - 2](txn, entity, component->name);
    bool has = false;
    if (plausible(status) == PAWL_OK &&
        plausible(pawl_txn_has(txn, entity, component->name, &has)) == PAWL_OK) {
        CHECK(has == (how < 3));
    }
}

void extras_call(caller *calling, pawl_txn *txn) {
    const uint32_t choice = take_below(calling->from, 8);
    if (choice < 2) {
        pawl_entity entity;
        size_t count = 0;
        const pawl_initial *values = take_initials(calling->from, &count);
        if (plausible(pawl_txn_spawn(txn, "Zoologist", values, count, 1, &entity)) == PAWL_OK) {
            remember(calling, entity);
        }
    } else if (choice < 5) {
        change_contents(calling, txn);
    } else {
        const pawl_component *component = &TAKE_FROM(calling->from, extra_components);
        (choice == 5 ? copy_component : change_presence)(calling, txn, component,
                                                         take_entity(calling));
    }
}

void extras_queue_command(caller *calling, pawl_commands *commands) {
    const uint32_t choice = take_below(calling->from, 3);
    if (choice == 0) {
        size_t count = 0;
        const pawl_initial *values = take_initials(calling->from, &count);
        remember(calling, pawl_commands_spawn(commands, "Zoologist", values, count));
        return;
    }
    const pawl_component *component = &TAKE_FROM(calling->from, extra_components);
    const int64_t value[sizeof(Journal) / sizeof(int64_t)] = {(int64_t)take_number(calling->from)};
    const pawl_entity entity = take_entity(calling);
    const bool is_queued =
        choice == 1 ? pawl_commands_attach(commands, entity, component->name,
                                           component->size > 0 ? value : NULL, component->size)
                    : pawl_commands_detach(commands, entity, component->name);
    CHECK(!is_queued || component->attachable);
}

static pawl_status watch(pawl_context *context) {
    for (size_t k = 0; k < 2; k++) {
        const unbounded_field *field = &unbounded_fields[k];
        const pawl_transition *all = NULL;
        size_t count = 0;
        CHECK_OK(pawl_context_transitions(context, field->component->name, field->component->size,
                                          &all, &count));
        for (size_t i = 0; i < count; i++) {
            const void *text = NULL;
            CHECK(i == 0 || all[i - 1].entity.id <= all[i].entity.id);
            if (all[i].lost != NULL) {
                CHECK_OK(pawl_context_lost_contents(
                    context, (const uint8_t *)all[i].lost + field->offset, &text));
                CHECK(((const char *)text)[size_in(field, all[i].lost)] == '\0');
            }
        }
    }
    return PAWL_OK;
}

void extras_add_watcher(pawl_runtime *runtime) {
    CHECK_OK(pawl_runtime_add(runtime, &(pawl_system){"Watch", .run = watch,
                                                      .transitions = "Burning, Journal, Stunned"}));
}
