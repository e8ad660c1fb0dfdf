/* Realms, areas and tiers, as release 0.1 has them. Frozen: see ../README.md. */
#include "check.h"

typedef struct Position {
    float at[2];
} Position;
typedef struct Place {
    pawl_entity map;
} Place;

static const pawl_field position_fields[] = {PAWL_FIELD(Position, at)};
static const pawl_field place_fields[] = {PAWL_FIELD(Place, map)};
static const pawl_component components[] = {
    PAWL_COMPONENT(Position, PAWL_VERSIONED, position_fields),
    PAWL_COMPONENT(Place, PAWL_VERSIONED, place_fields)};
static const pawl_archetype archetypes[] = {
    {"Map", "pawl_realm"},
    {"Monster", "Place, Position", .position = "Position.at", .realm = "Place.map"},
    {"Player", "Place, Position", "Position.at", "Place.map", true}};

static pawl_db *db;
static pawl_entity town, cave, vault; /* observed, simulated and dormant */
static pawl_entity monsters[4];       /* at x = 5, 15, 25 and 35 */
static uint32_t near_rows, amortized_rows, all_rows;

static void populate(void) {
    pawl_txn *txn = NULL;
    pawl_realm bounds = {{0, 0}, {99, 99}, 10};
    OK(pawl_txn_begin(db, NULL, &txn));
    OK(PAWL_SPAWN(txn, "Map", &town, PAWL_INITIAL(pawl_realm, &bounds)));
    OK(PAWL_SPAWN(txn, "Map", &vault, PAWL_INITIAL(pawl_realm, &bounds)));
    bounds.divisor = 2;
    OK(PAWL_SPAWN(txn, "Map", &cave, PAWL_INITIAL(pawl_realm, &bounds)));
    OK(PAWL_SPAWN(txn, "Player", NULL, PAWL_INITIAL(Place, &(Place){town}),
                  PAWL_INITIAL(Position, &(Position){{90, 90}})));
    for (int i = 0; i < 4; i++) {
        const Position position = {{(float)(10 * i + 5), 5}};
        OK(PAWL_SPAWN(txn, "Monster", &monsters[i], PAWL_INITIAL(Place, &(Place){town}),
                      PAWL_INITIAL(Position, &position)));
    }
    OK(pawl_txn_commit(txn, NULL));
}

static void search(void) {
    pawl_txn *txn = NULL;
    pawl_entity found[8];
    size_t count = 0;
    OK(pawl_txn_begin(db, NULL, &txn));
    CHECK(pawl_txn_teleport(txn, monsters[3], vault, &(Position){{500, 5}}, sizeof(Position)) ==
          PAWL_INVALID);
    OK(pawl_txn_teleport(txn, monsters[3], vault, &(Position){{35, 5}}, sizeof(Position)));
    OK(pawl_query_entities(txn, &(pawl_query){.area = PAWL_IN_REALM, .realm = vault}, found, 8,
                           &count));
    CHECK(count == 1 && found[0].id == monsters[3].id);

    const pawl_query box = {.area = PAWL_IN_BOX, .realm = town, .low = {15, 0}, .high = {40, 9}};
    const pawl_query circle = {.area = PAWL_IN_RADIUS,
                               .realm = town,
                               .center = {18, 5},
                               .radius = 8,
                               .nearest_first = true};
    OK(pawl_query_entities(txn, &box, found, 8, &count));
    CHECK(count == 2);
    OK(pawl_query_entities(txn, &circle, found, 8, &count));
    CHECK(count == 2 && found[0].id == monsters[1].id && found[1].id == monsters[2].id);

    pawl_realm realm;
    OK(PAWL_READ(txn, cave, pawl_realm, &realm));
    CHECK(realm.high[0] == 99 && !realm.pinned && !realm.closing);
    OK(pawl_txn_commit(txn, NULL));
}

/* Gives the cells of the town's three monsters the tiers 0, 1 and 2. */
static pawl_status draw_tiers(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    pawl_cell cell;
    double low[3];
    double high[3];
    uint32_t tier = 0;
    OK(pawl_grid_cell(grid, town, (const double[]){25, 5, 0}, &cell));
    OK(pawl_grid_corners(grid, town, cell, low, high));
    CHECK(cell.at[0] == 2 && cell.at[1] == 0 && low[0] == 20 && high[0] == 30);
    OK(pawl_grid_reset_tiers(grid, 3));
    OK(pawl_grid_set_tier(grid, town, cell, 2));
    OK(pawl_grid_promote(grid, town, (pawl_cell){{0, 0, 0}}, 0));
    OK(pawl_grid_promote_box(grid, town, (const double[]){1, 1, 0}, (const double[]){19, 9, 0}, 1));
    OK(pawl_grid_tier(grid, town, cell, &tier));
    CHECK(tier == 2);
    return PAWL_OK;
}

static pawl_status inspect(pawl_context *context) {
    pawl_realm_pace pace;
    OK(pawl_context_realm(context, town, &pace));
    CHECK(pace.state == PAWL_ACTIVE && pace.divisor == 1 && pace.is_due && pace.dt == context->dt);
    OK(pawl_context_realm(context, cave, &pace));
    CHECK(pace.state == PAWL_SIMULATED && pace.divisor == 2);
    OK(pawl_context_realm(context, vault, &pace));
    CHECK(pace.state == PAWL_DORMANT && !pace.is_due);

    pawl_tier_costs costs;
    OK(pawl_context_tier_costs(context, &costs));
    if (context->tick > 0) {
        CHECK(costs.entities[0] == 1 && costs.entities[1] == 1 && costs.entities[2] == 0);
        CHECK(costs.cost_ns[0] >= 0 && costs.budget_ns >= 0 && costs.used_ns > 0);
    }
    return PAWL_OK;
}

static pawl_status visit_near(pawl_context *context, pawl_run *run) {
    (void)context;
    CHECK(run->realm.id == town.id && run->tier < 2 && run->count == 1);
    CHECK(run->entities[0].id == monsters[run->tier].id);
    near_rows++;
    return PAWL_OK;
}

static pawl_status count_rows(pawl_context *context, pawl_run *run) {
    *(uint32_t *)context->user += run->count;
    return PAWL_OK;
}

static void play(void) {
    const pawl_query query = {"Monster", "Position"};
    const pawl_system systems[] = {
        {.name = "draw", .run = draw_tiers, .sets_tiers = true},
        {.name = "inspect", .run = inspect, .reads_tiers = true},
        {.name = "near", .each = visit_near, .query = &query, .tiers = PAWL_TIER(0) | PAWL_TIER(1)},
        {"amortized", &amortized_rows, .each = count_rows, .query = &query, .amortize = 2},
        {"all", &all_rows, .each = count_rows, .query = &query, .all_realms = true}};
    pawl_runtime *runtime = NULL;
    OK(pawl_runtime_create(db, NULL, &runtime));
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        OK(pawl_runtime_add(runtime, &systems[i]));
    }
    OK(pawl_runtime_run(runtime, &(pawl_loop){.until_ticks = 4, .hz = 1000, .never_shed = true}));
    OK(pawl_runtime_destroy(runtime));
    CHECK(near_rows == 2 * 4 && amortized_rows == 3 * 2 && all_rows == 4 * 4);
}

int main(void) {
    enter_scratch();
    OK(pawl_db_open("world", &(pawl_options){PAWL_SCHEMA(components, archetypes)}, &db));
    populate();
    search();
    play();
    OK(pawl_db_close(db));
}
