/* The systems that move players and monsters. Most of a tick is spent near the players: monsters
 * elsewhere move less often, in longer steps. A query system's body gets a run of rows as plain
 * arrays, and no run depends on another, so they can be parallel. */
#include "dice.h"
#include "systems.h"

enum {
    LEG_TICKS = 128, /* how long a heading is kept */
    NEAR_TILES = 16,
    NEAR_TIER = 0,
    FAR_TIER = 1,
    FAR_TURNS = 8 /* a far cell gets one of this many of its map's turns */
};

/* Puts the cells around each player in the near tier. Tiers are not stored, so each tick sets them
 * again. */
static pawl_status watch(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_grid_reset_tiers(grid, FAR_TIER));
    PAWL_TRY(pawl_cursor_open(pawl_context_txn(context),
                              &(pawl_query){.archetype = "Player", .reads = "Place, Position"},
                              &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Place *places = PAWL_COLUMN(run, Place);
        const Position *positions = PAWL_COLUMN(run, Position);
        for (uint32_t i = 0; i < run->count; i++) {
            const double low[3] = {positions[i].x - NEAR_TILES, positions[i].y - NEAR_TILES};
            const double high[3] = {positions[i].x + NEAR_TILES, positions[i].y + NEAR_TILES};
            PAWL_TRY(pawl_grid_promote_box(grid, places[i].map, low, high, NEAR_TIER));
        }
    }
    return pawl_cursor_close(cursor);
}

/* What the rows of a run have in common. */
typedef struct {
    uint32_t key; /* for headings */
    uint32_t tick;
    uint32_t ticks_passed;
} Turn;

static Turn turn_of(const pawl_context *context) {
    const World *world = context->user;
    return (Turn){(uint32_t)dice_for(world->genesis.seed, DICE_ROAM, 0, 0).key,
                  (uint32_t)context->tick, (uint32_t)(context->dt * TICKS_PER_SECOND + 0.5F)};
}

/* An entity keeps a random heading for LEG_TICKS. Different entities turn in different ticks. */
static Heading random_heading(Turn turn, pawl_entity entity) {
    const uint32_t own = dice_scramble(turn.key ^ (uint32_t)(entity.id ^ entity.id >> 32));
    const uint32_t roll = dice_scramble(own + (turn.tick + own % LEG_TICKS) / LEG_TICKS);
    return (Heading){(int16_t)((int32_t)((roll & 0xFFFF) * 3 >> 16) - 1),
                     (int16_t)((int32_t)((roll >> 16) * 3 >> 16) - 1)};
}

/* How many tiles an entity moves in this turn. Its progress across a tile is the low 16 bits of
 * tick x pace, so it need not be stored. Each time that wraps around is one step. */
static int32_t steps_in(Turn turn, Gait gait) {
    const uint32_t progress = (uint16_t)((turn.tick - turn.ticks_passed) * gait.pace);
    return (int32_t)((progress + turn.ticks_passed * gait.pace) >> 16);
}

static int16_t within(int32_t tile, int16_t least, int16_t most) {
    return (int16_t)(tile < least ? least : (tile > most ? most : tile));
}

static Position step(Position from, Heading heading, int32_t steps, const Area *area) {
    return (Position){within(from.x + steps * heading.x, area->min_x, area->max_x),
                      within(from.y + steps * heading.y, area->min_y, area->max_y)};
}

static int16_t towards(int16_t from, int16_t to) {
    return (int16_t)((to > from) - (to < from));
}

/* Sets each player's heading: a random one for a bot, and otherwise what its client asked for. */
static pawl_status roam(pawl_context *context, pawl_run *run) {
    const Turn turn = turn_of(context);
    Heading *headings = PAWL_COLUMN_MUT(run, Heading);
    for (uint32_t i = 0; i < run->count; i++) {
        const Session *session = world_session(context->user, run->entities[i]);
        if (session == NULL) {
            headings[i] = random_heading(turn, run->entities[i]);
        } else {
            headings[i] =
                context->tick < session->walks_until_tick ? session->heading : (Heading){0};
        }
    }
    return PAWL_OK;
}

static pawl_status walk(pawl_context *context, pawl_run *run) {
    const Turn turn = turn_of(context);
    const Area *areas = PAWL_COLUMN(run, Area);
    const Gait *gaits = PAWL_COLUMN(run, Gait);
    const Heading *headings = PAWL_COLUMN(run, Heading);
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    for (uint32_t i = 0; i < run->count; i++) {
        positions[i] = step(positions[i], headings[i], steps_in(turn, gaits[i]), &areas[i]);
    }
    return PAWL_OK;
}

/* A monster goes for its target, or else wanders. One body serves every tier and realm, because
 * `dt` is already right for the run. */
static pawl_status prowl(pawl_context *context, pawl_run *run) {
    const Turn turn = turn_of(context);
    const Area *areas = PAWL_COLUMN(run, Area);
    const Gait *gaits = PAWL_COLUMN(run, Gait);
    const Target *targets = PAWL_COLUMN(run, Target);
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    for (uint32_t i = 0; i < run->count; i++) {
        const int32_t steps = steps_in(turn, gaits[i]);
        if (steps > 0) {
            const Heading heading = context->tick < targets[i].until_tick
                                        ? (Heading){towards(positions[i].x, targets[i].x),
                                                    towards(positions[i].y, targets[i].y)}
                                        : random_heading(turn, run->entities[i]);
            positions[i] = step(positions[i], heading, steps, &areas[i]);
        }
    }
    return PAWL_OK;
}

pawl_status movement_add_systems(pawl_runtime *runtime, World *world) {
    const pawl_query monsters = {.reads = "Area, Gait, Target", .writes = "Position"};
    const pawl_system systems[] = {
        {.name = "watch", .run = watch, .reads = "Place, Position", .sets_tiers = true},
        {.name = "roam", .user = world, .each = roam, .query = &(pawl_query){.writes = "Heading"}},
        {.name = "walk",
         .user = world,
         .each = walk,
         .query = &(pawl_query){.reads = "Area, Gait, Heading", .writes = "Position"}},
        {.name = "prowl_near",
         .user = world,
         .each = prowl,
         .query = &monsters,
         .parallel = true,
         .tiers = PAWL_TIER(NEAR_TIER)},
        {.name = "prowl_far",
         .user = world,
         .each = prowl,
         .query = &monsters,
         .parallel = true,
         .tiers = PAWL_TIER(FAR_TIER),
         .amortize = FAR_TURNS},
    };
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        PAWL_TRY(pawl_runtime_add(runtime, &systems[i]));
    }
    return PAWL_OK;
}
