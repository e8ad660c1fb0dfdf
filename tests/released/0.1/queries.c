/* Queries, as release 0.1 has them. Frozen: see ../README.md. */
#include "check.h"

typedef struct Hero {
    char name[8];
    int32_t level;
    float speed;
    pawl_entity friend;
} Hero;
typedef struct Banned {
    uint8_t days;
} Banned;

static const pawl_field hero_fields[] = {PAWL_FIELD_WITH(Hero, name, PAWL_UNIQUE),
                                         PAWL_FIELD_WITH(Hero, level, PAWL_INDEXED),
                                         PAWL_FIELD(Hero, speed), PAWL_FIELD(Hero, friend)};
static const pawl_field banned_fields[] = {PAWL_FIELD(Banned, days)};
static const pawl_component components[] = {
    PAWL_COMPONENT(Hero, PAWL_VERSIONED, hero_fields),
    PAWL_COMPONENT(Banned, PAWL_COMMIT_ONLY, banned_fields)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Player", "Hero Banned")};

enum { HEROES = 10 };

static pawl_db *db;
static pawl_txn *txn;
static pawl_entity heroes[HEROES];

/* Hero N is named "hN", has level N and half that speed, and befriends hero N - 1. Hero 3 is
 * banned. */
static void populate(void) {
    OK(pawl_txn_begin(db, NULL, &txn));
    for (int i = 0; i < HEROES; i++) {
        const Hero hero = {{'h', (char)('0' + i)}, i, (float)i / 2, heroes[i > 0 ? i - 1 : 0]};
        OK(PAWL_SPAWN(txn, "Player", &heroes[i], PAWL_INITIAL(Hero, &hero)));
    }
    OK(pawl_txn_enable(txn, heroes[3], "Banned"));
    OK(pawl_txn_commit(txn, NULL));
}

static uint64_t count(const pawl_query *query) {
    uint64_t matches = 0;
    OK(pawl_query_count(txn, query, &matches));
    return matches;
}

#define COUNT(...) count(&(pawl_query){__VA_ARGS__})

static bool is_other(pawl_txn *asking, pawl_entity entity, void *excluded) {
    return asking == txn && entity.id != ((pawl_entity *)excluded)->id;
}

static void filter(void) {
    CHECK(COUNT("Player", "Hero") == HEROES);
    CHECK(COUNT(.with = "Banned") == 1 && COUNT(.with = "Hero", .without = "Banned") == 9);
    CHECK(COUNT(.disabled = "Banned") == 9);
    CHECK(COUNT(PAWL_WHERE({"Hero.level", PAWL_GE, pawl_int(2)},
                           {"Hero.level", PAWL_LT, pawl_uint(5)})) == 3);
    CHECK(COUNT(PAWL_WHERE({"Hero.level", PAWL_GT, pawl_float(6.5)}), .no_index = true) == 3);
    CHECK(COUNT(PAWL_WHERE({"Hero.speed", PAWL_LE, pawl_float(1.5)})) == 4);
    CHECK(COUNT(PAWL_WHERE({"Hero.name", PAWL_NE, pawl_text("h1")})) == 9);
    CHECK(COUNT(PAWL_WHERE({"Hero.friend", PAWL_EQ, pawl_link(heroes[4])})) == 1);
    CHECK(COUNT(.with = "Hero", .predicate = is_other, .user = &heroes[0]) == 9);
    CHECK(pawl_int(-1).as.i == -1 && pawl_uint(2).as.u == 2 && pawl_float(0.5).as.f == 0.5);
    const pawl_scalar text = pawl_text("a");
    CHECK(text.kind == PAWL_SCALAR_TEXT && same(text.as.text, "a"));
}

static void order(void) {
    const pawl_query best = {.order_by = "Hero.level", .descending = true, .limit = 2};
    pawl_entity found[HEROES];
    size_t found_count = 0;
    OK(pawl_query_entities(txn, &best, found, HEROES, &found_count));
    CHECK(found_count == 2 && found[0].id == heroes[9].id && found[1].id == heroes[8].id);
    OK(pawl_txn_find(txn, "Hero.name", pawl_text("h6"), &found[0]));
    CHECK(found[0].id == heroes[6].id);
    CHECK(pawl_txn_find(txn, "Hero.level", pawl_int(99), &found[0]) == PAWL_NOT_FOUND);

    pawl_plan plan;
    OK(pawl_query_plan(db, &best, &plan));
    CHECK(same(plan.index, "Hero.level") && !plan.sorts && !plan.uses_grid);
    OK(pawl_query_plan(db, &(pawl_query){.order_by = "Hero.speed"}, &plan));
    CHECK(plan.index == NULL && plan.sorts);
}

static void iterate(void) {
    pawl_cursor *cursor = NULL;
    OK(pawl_cursor_open(txn, &(pawl_query){.writes = "Hero"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        Hero *column = PAWL_COLUMN_MUT(run, Hero);
        CHECK(same(run->archetype, "Player") && run->count <= PAWL_MAX_RUN_ROWS);
        for (uint32_t i = 0; i < run->count; i++) {
            CHECK(run->entities[i].id == heroes[column[i].level].id);
            column[i].level += 100;
        }
    }
    OK(pawl_cursor_close(cursor));

    int32_t levels = 0;
    OK(pawl_cursor_open(txn, &(pawl_query){.reads = "Hero"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Hero *column = PAWL_COLUMN(run, Hero);
        for (uint32_t i = 0; i < run->count; i++) {
            levels += column[i].level;
        }
    }
    OK(pawl_cursor_close(cursor));
    CHECK(levels == 1045);

    OK(pawl_cursor_open(txn, &(pawl_query){.reads = "Hero"}, &cursor));
    pawl_run *run = pawl_cursor_next(cursor);
    CHECK(run != NULL && pawl_run_column(run, "Hero", sizeof(Hero)) != NULL);
    CHECK(pawl_run_column_mut(run, "Hero", sizeof(Hero)) == NULL && run->count == 0);
    CHECK(pawl_cursor_close(cursor) != PAWL_OK);
}

int main(void) {
    enter_scratch();
    OK(pawl_db_open("world", &(pawl_options){components, 2, archetypes, 1}, &db));
    populate();
    OK(pawl_txn_begin(db, NULL, &txn));
    filter();
    order();
    iterate();
    OK(pawl_txn_rollback(txn));
    OK(pawl_db_close(db));
}
