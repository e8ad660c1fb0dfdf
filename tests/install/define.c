/* Every form of define.h, in source that is both C17 and C++17. Each run adds a step to a path and
 * prints what the world holds. A world refuses a schema that it had before. So if builds in the two
 * languages take turns and describe the structs differently, the third run fails. */
#include <pawl/pawl.h>

#include <stdio.h>
#include <string.h>

typedef enum Weather { CLEAR, STORMY = 7 } Weather;
typedef struct Span {
    int16_t from, to;
} Span;

static const pawl_field span_fields[] = {PAWL_FIELD(Span, from), PAWL_FIELD(Span, to)};
PAWL_DESCRIBE(Span, span_fields);
PAWL_DESCRIBE_ENUM(Weather, CLEAR, STORMY);

PAWL_DEFINE_ENUM(Rarity, COMMON, (CURSED, -2), BLESSED, (EPIC, 10));
PAWL_DEFINE(Point, (float, x), (double, y));
PAWL_DEFINE(Numbers, (int8_t, a), (int16_t, b), (int32_t, c), (int64_t, d), (uint8_t, e),
            (uint16_t, f), (uint32_t, g), (uint64_t, h), (int, i), (unsigned, j), (bool, k));
PAWL_DEFINE(Hero, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS), (pawl_bytes, portrait),
            (Rarity, rarity, PAWL_INDEXED), (Weather, weather), (Point, home), (Span, shift),
            (Numbers, numbers), (pawl_entity, lord, PAWL_CASCADE),
            PAWL_ARRAY(char, title, 24, PAWL_INDEXED), PAWL_ARRAY(Point, camps, 2),
            PAWL_ARRAY(Rarity, finds, 3), PAWL_LIST(Point, path), PAWL_LIST(pawl_entity, friends));
PAWL_DEFINE(Rules, (int32_t, most));

static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Player", "Hero")};
static const Rules first_rules = {60};

static pawl_status open_world(const char *folder, pawl_db **db) {
#ifdef __cplusplus
    static const pawl_index indexes[] = {{"rarity, home.x", false}};
    pawl_component components[] = {PAWL_COMPONENT(Hero, PAWL_VERSIONED, Hero_fields),
                                   PAWL_COMPONENT(Rules, PAWL_VERSIONED, Rules_fields),
                                   PAWL_TAG("Stunned")};
    components[0].indexes = indexes;
    components[0].index_count = PAWL_COUNT(indexes);
    components[1].singleton = true;
    components[1].default_value = &first_rules;
#else
    const pawl_component components[] = {
        PAWL_DEFINED(Hero, PAWL_INDEXES({"rarity, home.x", false})),
        PAWL_DEFINED(Rules, .singleton = true, .default_value = &first_rules), PAWL_TAG("Stunned")};
#endif
    pawl_options options;
    memset(&options, 0, sizeof options);
    options.components = components;
    options.component_count = PAWL_COUNT(components);
    options.archetypes = archetypes;
    options.archetype_count = PAWL_COUNT(archetypes);
    return pawl_db_open(folder, &options, db);
}

static pawl_status take_step(pawl_txn *txn, void *user) {
    (void)user;
    const Point step = {1, 2};
    pawl_entity hero;
    if (pawl_txn_find(txn, "Hero.name", pawl_text("SCOUT"), &hero) == PAWL_NOT_FOUND) {
        const pawl_initial values[] = {PAWL_INITIAL_TEXT("Hero.name", "Scout"),
                                       PAWL_INITIAL_LIST("Hero.path", &step, 1),
                                       PAWL_INITIAL_TAG("Stunned")};
        PAWL_TRY(pawl_txn_spawn(txn, "Player", values, PAWL_COUNT(values), 1, &hero));
    } else {
        PAWL_TRY(PAWL_APPEND(txn, hero, "Hero.path", &step, 1));
    }
    Rules rules;
    const Point *path = NULL;
    size_t count = 0;
    PAWL_TRY(PAWL_READ(txn, PAWL_SINGLETON, Rules, &rules));
    PAWL_TRY(PAWL_GET_LIST(txn, hero, "Hero.path", &path, &count));
    printf("step %zu of %d at y = %g\n", count, (int)rules.most, path[count - 1].y);
    return PAWL_OK;
}

int main(int argc, char **argv) {
    pawl_db *db = NULL;
    if (argc != 2 || open_world(argv[1], &db) != PAWL_OK ||
        pawl_txn_retry(db, NULL, 1, take_step, NULL, NULL) != PAWL_OK ||
        pawl_db_close(db) != PAWL_OK) {
        (void)fprintf(stderr, "define: %s\n", pawl_last_error());
        return 1;
    }
    return 0;
}
