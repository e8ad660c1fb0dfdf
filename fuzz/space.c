#include "fuzz/space.h"

#include <string.h>

bool is_zone(pawl_txn *txn, pawl_entity entity) {
    const char *archetype = NULL;
    return plausible(pawl_txn_archetype(txn, entity, &archetype)) == PAWL_OK && archetype != NULL &&
           strcmp(archetype, "Zone") == 0;
}

static void take_point(input *from, double *point) {
    point[0] = take_real(from);
    point[1] = take_real(from);
}

static pawl_realm take_realm(input *from) {
    const uint32_t parts = take_below(from, 256);
    pawl_realm value = {.low = {-128, -128},
                        .high = {128, 128},
                        .cell_size = 4,
                        .divisor = parts % 4,
                        .pinned = (parts & 4) != 0,
                        .closing = (parts & 56) == 56};
    if (parts >= 224) {
        take_point(from, value.low);
        take_point(from, value.high);
        value.cell_size = take_real(from);
    }
    return value;
}

/* It makes a realm to go to, as often as not. */
static void call_teleport(caller *calling, pawl_txn *txn) {
    pawl_entity zone = take_entity(calling);
    if (take_rarely(calling->from, 2)) {
        const pawl_realm value = take_realm(calling->from);
        if (plausible(PAWL_SPAWN(txn, "Zone", &zone, PAWL_INITIAL(pawl_realm, &value))) ==
            PAWL_OK) {
            remember(calling, zone);
        }
    }
    const pawl_entity entity = take_entity(calling);
    Position position = {0};
    Position found;
    position.cell = (int8_t)take_number(calling->from);
    position.x = (float)(int16_t)take_number(calling->from);
    if (plausible(pawl_txn_teleport(txn, entity, zone, &position, sizeof position)) == PAWL_OK) {
        CHECK_OK(PAWL_READ(txn, entity, Position, &found));
        CHECK(found.x == position.x && found.cell == position.cell);
    }
}

static void call_search(caller *calling, pawl_txn *txn) {
    input *from = calling->from;
    const uint32_t parts = take_below(from, 256);
    pawl_query query = {.area = parts % 4, .nearest_first = (parts & 4) != 0, .limit = parts / 64};
    query.realm = (parts & 8) != 0 ? take_entity(calling) : (pawl_entity){0};
    query.radius = take_real(from);
    take_point(from, query.center);
    take_point(from, query.low);
    take_point(from, query.high);
    plausible(check_query(txn, query));
}

void call_on_space(caller *calling, pawl_txn *txn) {
    const uint32_t choice = take_below(calling->from, 8);
    if (choice < 4) {
        call_teleport(calling, txn);
    } else if (choice < 7) {
        call_search(calling, txn);
    } else {
        const pawl_realm value = take_realm(calling->from);
        plausible(PAWL_WRITE(txn, take_entity(calling), pawl_realm, &value));
    }
}

void call_on_grid(caller *calling, pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    const uint32_t parts = take_below(calling->from, 256);
    const pawl_entity zone = (parts & 4) != 0 ? take_entity(calling) : (pawl_entity){0};
    double low[3] = {0};
    pawl_realm_pace pace;
    pawl_cell cell;
    uint32_t tier = 0;
    take_point(calling->from, low);
    const double high[3] = {low[0] + parts, low[1] + parts, 0};
    plausible(pawl_context_realm(context, zone, &pace));
    plausible(parts >= 224 ? pawl_grid_reset_tiers(grid, parts % 5) : PAWL_OK);
    if (plausible(pawl_grid_promote_box(grid, zone, low, high, parts % 4)) == PAWL_OK &&
        low[0] <= high[0] && low[1] <= high[1]) {
        CHECK_OK(pawl_grid_cell(grid, zone, low, &cell));
        CHECK_OK(pawl_grid_tier(grid, zone, cell, &tier));
        CHECK(tier <= parts % 4);
    }
}
