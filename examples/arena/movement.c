/* Who goes where. These are query systems: a body gets a run of rows as plain arrays, and no run
 * depends on another, so they can be parallel. */
#include "dice.h"
#include "systems.h"

enum {
    LEG_TICKS = 128, /* how long a heading is kept */
    SWING_TICKS = 20,
    SIGHT_TILES = 14,
    REACH_TILES = 8
};

static int16_t least(int16_t left, int16_t right) {
    return (int16_t)(left < right ? left : right);
}

static int16_t most(int16_t left, int16_t right) {
    return (int16_t)(left > right ? left : right);
}

static int16_t gap(int16_t left, int16_t right) {
    return most((int16_t)(left - right), (int16_t)(right - left));
}

static int16_t towards(int16_t from, int16_t to) {
    return (int16_t)((to > from) - (to < from));
}

/* Everyone picks a heading, and keeps it for a leg. Legs end at different ticks for each. */
static pawl_status roam(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const uint32_t key = (uint32_t)dice_for(world->genesis.seed, DICE_ROAM, 0, 0).key;
    const uint32_t tick = (uint32_t)context->tick;
    const pawl_entity *entities = run->entities;
    Heading *restrict headings = PAWL_COLUMN_MUT(run, Heading);
    const uint32_t count = run->count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t own = dice_scramble(key ^ (uint32_t)(entities[i].id ^ entities[i].id >> 32));
        const uint32_t roll = dice_scramble(own + (tick + own % LEG_TICKS) / LEG_TICKS);
        headings[i].x = (int16_t)((int32_t)((roll & 0xFFFF) * 3 >> 16) - 1);
        headings[i].y = (int16_t)((int32_t)((roll >> 16) * 3 >> 16) - 1);
    }
    return PAWL_OK;
}

/* Each player writes to its own seat where it stands, and whether it swings in this tick. */
static pawl_status muster(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const Place *places = PAWL_COLUMN(run, Place);
    const Position *positions = PAWL_COLUMN(run, Position);
    const Hunter *hunters = PAWL_COLUMN(run, Hunter);
    for (uint32_t i = 0; i < run->count; i++) {
        const uint32_t seat = hunters[i].seat;
        if (places[i].map >= world->map_count || seat >= PARTY_SEATS) {
            return pawl_fail(PAWL_ABORTED, "a player has a map or a seat that does not exist");
        }
        const bool swings = (context->tick + places[i].map + seat) % SWING_TICKS == 0;
        Party *party = &world->parties[places[i].map];
        party->x[seat] = positions[i].x;
        party->y[seat] = positions[i].y;
        party->blow[seat] = swings ? hunters[i].damage : 0;
        party->player[seat] = run->entities[i];
    }
    return PAWL_OK;
}

/* The nearest player, as distance x PARTY_SEATS + seat: one minimum finds both, and breaks ties. */
static int16_t nearest_player(const Party *party, Position position) {
    static const int16_t seats[PARTY_SEATS] = {0, 1, 2, 3, 4, 5, 6, 7};
    int16_t nearest = INT16_MAX;
#pragma GCC unroll 1 /* unrolled, it would not become one vector */
    for (uint32_t i = 0; i < PARTY_SEATS; i++) {
        const int16_t distance = most(gap(party->x[i], position.x), gap(party->y[i], position.y));
        nearest =
            least(nearest, (int16_t)(least(distance, SIGHT_TILES + 1) * PARTY_SEATS + seats[i]));
    }
    return nearest;
}

/* A monster that sees a player turns to the nearest, and within reach takes that player's blows. */
static pawl_status target(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const Place *places = PAWL_COLUMN(run, Place);
    const Position *positions = PAWL_COLUMN(run, Position);
    Heading *restrict headings = PAWL_COLUMN_MUT(run, Heading);
    Target *restrict targets = PAWL_COLUMN_MUT(run, Target);
    const uint32_t count = run->count;
    for (uint32_t i = 0; i < count; i++) {
        if (places[i].map >= world->map_count) {
            return pawl_fail(PAWL_ABORTED, "a monster is on a map that does not exist");
        }
        const Party *party = &world->parties[places[i].map];
        const uint32_t nearest = (uint32_t)nearest_player(party, positions[i]);
        const uint32_t distance = nearest / PARTY_SEATS;
        const uint32_t seat = nearest % PARTY_SEATS;
        if (distance > SIGHT_TILES) {
            targets[i] = (Target){0};
            continue;
        }
        targets[i] = (Target){party->player[seat], distance <= REACH_TILES ? party->blow[seat] : 0};
        headings[i] = (Heading){towards(positions[i].x, party->x[seat]),
                                towards(positions[i].y, party->y[seat])};
    }
    return PAWL_OK;
}

/* Progress over a tile is tick x pace in 16 bits, so it need not be stored: a wrap is a step. */
static pawl_status walk(pawl_context *context, pawl_run *run) {
    const uint32_t tick = (uint16_t)context->tick;
    const Area *areas = PAWL_COLUMN(run, Area);
    const Gait *gaits = PAWL_COLUMN(run, Gait);
    const Heading *headings = PAWL_COLUMN(run, Heading);
    Position *restrict positions = PAWL_COLUMN_MUT(run, Position);
    const uint32_t count = run->count;
    for (uint32_t i = 0; i < count; i++) {
        const int16_t steps = (int16_t)((uint16_t)(tick * gaits[i].pace) < gaits[i].pace);
        const int16_t x = (int16_t)(positions[i].x + steps * headings[i].x);
        const int16_t y = (int16_t)(positions[i].y + steps * headings[i].y);
        positions[i].x = least(most(x, areas[i].min_x), areas[i].max_x);
        positions[i].y = least(most(y, areas[i].min_y), areas[i].max_y);
    }
    return PAWL_OK;
}

pawl_status movement_add_systems(pawl_runtime *runtime, World *world) {
    const pawl_system systems[] = {
        {.name = "roam",
         .user = world,
         .each = roam,
         .query = &(pawl_query){.writes = "Heading"},
         .parallel = true},
        {.name = "muster",
         .user = world,
         .each = muster,
         .query = &(pawl_query){.reads = "Place, Position, Hunter"}},
        /* The parties are outside the database, so no declared access orders these two. */
        {.name = "target",
         .user = world,
         .each = target,
         .query = &(pawl_query){.reads = "Place, Position", .writes = "Heading, Target"},
         .parallel = true,
         .after = "muster"},
        {.name = "walk",
         .each = walk,
         .query = &(pawl_query){.reads = "Area, Gait, Heading", .writes = "Position"},
         .parallel = true},
    };
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        PAWL_TRY(pawl_runtime_add(runtime, &systems[i]));
    }
    return PAWL_OK;
}
