#include "populate.h"

#include "items.h"
#include "world.h"

#include <stdlib.h>

enum {
    CELL_TILES = 16,
    UNWATCHED_DIVISOR = 4, /* a map without players gets every fourth tick */
    MAX_PLAYERS = 1000,
    PLAYERS_PER_MAP = 8,
    TOTAL_GOLD = 1000000,
    STARTING_ITEMS = 2,
    PLAYER_STEP_MS = 150,
    PLAYER_MARGIN_TILES = 6,
    BLOWS_PER_KILL = 3
};

typedef struct {
    Place place;
    uint32_t players;
} FoundedMap;

typedef struct {
    const SpawnTable *spawns;
    uint64_t seed;
    FoundedMap *maps;
    bool populated;
} Founding;

/* Nothing walks faster than a tile a tick. */
static Gait gait_for(float step_ms) {
    if (step_ms <= 0) {
        return (Gait){0};
    }
    const float pace = 65536.0F * 1000.0F / TICKS_PER_SECOND / step_ms;
    return (Gait){pace < UINT16_MAX ? (uint16_t)pace : UINT16_MAX};
}

static Position somewhere_in(const Area *area, Dice *dice) {
    const int16_t x = (int16_t)dice_between(dice, area->min_x, area->max_x);
    const int16_t y = (int16_t)dice_between(dice, area->min_y, area->max_y);
    return (Position){x, y};
}

pawl_status populate_monster(pawl_txn *txn, pawl_entity spawn_point, Dice *dice) {
    Place place;
    Area area;
    Brood brood;
    PAWL_TRY(PAWL_READ(txn, spawn_point, Place, &place));
    PAWL_TRY(PAWL_READ(txn, spawn_point, Area, &area));
    PAWL_TRY(PAWL_READ(txn, spawn_point, Brood, &brood));
    const Position position = somewhere_in(&area, dice);
    const Gait gait = gait_for(brood.step_ms);
    const Origin origin = {spawn_point};
    const Health health = {brood.hp};
    /* The zero Target must be given, because a component that a spawn leaves out is disabled. */
    static const Target target;
    return PAWL_SPAWN(txn, "Monster", NULL, PAWL_INITIAL(Place, &place), PAWL_INITIAL(Area, &area),
                      PAWL_INITIAL(Position, &position), PAWL_INITIAL(Gait, &gait),
                      PAWL_INITIAL(Origin, &origin), PAWL_INITIAL(Health, &health),
                      PAWL_INITIAL(Target, &target));
}

pawl_status populate_player(pawl_txn *txn, Place place, Area area, Hunter hunter, Wallet wallet,
                            Dice *dice, pawl_entity *player) {
    const Position position = somewhere_in(&area, dice);
    const Gait gait = gait_for(PLAYER_STEP_MS);
    const Heading heading = {0};
    const Tally tally = {0};
    return PAWL_SPAWN(txn, "Player", player, PAWL_INITIAL(Place, &place), PAWL_INITIAL(Area, &area),
                      PAWL_INITIAL(Position, &position), PAWL_INITIAL(Gait, &gait),
                      PAWL_INITIAL(Heading, &heading), PAWL_INITIAL(Hunter, &hunter),
                      PAWL_INITIAL(Wallet, &wallet), PAWL_INITIAL(Tally, &tally));
}

static pawl_status spawn_map(pawl_txn *txn, const Terrain *terrain, pawl_entity *map) {
    const pawl_realm realm = {.high = {terrain->width - 1, terrain->height - 1},
                              .cell_size = CELL_TILES,
                              .divisor = UNWATCHED_DIVISOR};
    return PAWL_SPAWN(txn, "Map", map, PAWL_INITIAL(pawl_realm, &realm),
                      PAWL_INITIAL(Terrain, terrain));
}

static pawl_status spawn_table(pawl_txn *txn, Founding *founding, Dice *dice) {
    const SpawnTable *spawns = founding->spawns;
    for (uint32_t map = 0; map < spawns->map_count; map++) {
        PAWL_TRY(spawn_map(txn, &spawns->maps[map], &founding->maps[map].place.map));
    }
    for (const SpawnRow *row = spawns->rows; row < spawns->rows + spawns->row_count; row++) {
        pawl_entity spawn_point;
        PAWL_TRY(PAWL_SPAWN(txn, "SpawnPoint", &spawn_point,
                            PAWL_INITIAL(Place, &founding->maps[row->map].place),
                            PAWL_INITIAL(Area, &row->area), PAWL_INITIAL(Brood, &row->brood)));
        for (uint32_t i = 0; i < row->brood.count; i++) {
            PAWL_TRY(populate_monster(txn, spawn_point, dice));
        }
    }
    return PAWL_OK;
}

/* Chooses the spawn row of a random monster or, if its map is full of players, the next row whose
 * map has room. There is always such a row. */
static const SpawnRow *choose_hunting_ground(const Founding *founding, Dice *dice) {
    const SpawnTable *spawns = founding->spawns;
    uint32_t row = 0;
    for (uint32_t monster = dice_below(dice, spawns->monster_count);
         monster >= spawns->rows[row].brood.count; row++) {
        monster -= spawns->rows[row].brood.count;
    }
    while (founding->maps[spawns->rows[row].map].players == PLAYERS_PER_MAP) {
        row = (row + 1) % spawns->row_count;
    }
    return &spawns->rows[row];
}

/* A bot hunts round one spawn point, and is strong enough for what lives there. */
static pawl_status spawn_player(pawl_txn *txn, Founding *founding, int64_t gold, Dice *dice) {
    const SpawnRow *row = choose_hunting_ground(founding, dice);
    FoundedMap *map = &founding->maps[row->map];
    const Area area = area_widen(row->area, PLAYER_MARGIN_TILES, PLAYER_MARGIN_TILES,
                                 &founding->spawns->maps[row->map]);
    const Hunter hunter = {.phase = (row->map + map->players++) % SWING_TICKS,
                           .damage = row->brood.hp / BLOWS_PER_KILL + 1};
    pawl_entity player;
    PAWL_TRY(populate_player(txn, map->place, area, hunter, (Wallet){gold}, dice, &player));
    for (uint32_t i = 0; i < STARTING_ITEMS; i++) {
        const Item item = {.owner = player, .price = items_price(row->brood.level, dice)};
        PAWL_TRY(PAWL_SPAWN(txn, "Loot", NULL, PAWL_INITIAL(Item, &item)));
    }
    return PAWL_OK;
}

static pawl_status found(pawl_txn *txn, void *user) {
    Founding *founding = user;
    const SpawnTable *spawns = founding->spawns;
    pawl_entity world;
    PAWL_TRY(world_find(txn, &world));
    founding->populated = world.id == 0;
    if (!founding->populated) {
        return PAWL_OK;
    }
    const Genesis genesis = {founding->seed, spawns_fingerprint(spawns)};
    const Ledger ledger = {0};
    PAWL_TRY(PAWL_SPAWN(txn, "World", NULL, PAWL_INITIAL(Genesis, &genesis),
                        PAWL_INITIAL(Ledger, &ledger)));

    Dice dice = dice_for(founding->seed, DICE_POPULATE, 0, 0);
    PAWL_TRY(spawn_table(txn, founding, &dice));
    const uint32_t wanted = spawns->map_count * PLAYERS_PER_MAP;
    const uint32_t players = wanted < MAX_PLAYERS ? wanted : MAX_PLAYERS;
    for (uint32_t i = 0; i < players; i++) {
        /* Shares that differ by at most one coin, and add up exactly. */
        PAWL_TRY(spawn_player(txn, founding, (TOTAL_GOLD + i) / players, &dice));
    }
    return PAWL_OK;
}

pawl_status populate_if_empty(pawl_db *db, const SpawnTable *spawns, uint64_t seed,
                              bool *populated) {
    Founding founding = {spawns, seed, calloc(spawns->map_count, sizeof(FoundedMap)), false};
    if (founding.maps == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the maps");
    }
    const pawl_status status = pawl_txn_retry(db, NULL, 1, found, &founding, NULL);
    free(founding.maps);
    *populated = founding.populated;
    return status;
}
