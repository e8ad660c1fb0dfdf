#include "schema.h"

static const pawl_field genesis[] = {PAWL_FIELD(Genesis, seed),
                                     PAWL_FIELD(Genesis, spawns_fingerprint)};
static const pawl_field ledger[] = {PAWL_FIELD(Ledger, trades)};
static const pawl_field tally[] = {PAWL_FIELD(Tally, kills)};
static const pawl_field terrain[] = {PAWL_FIELD(Terrain, name), PAWL_FIELD(Terrain, width),
                                     PAWL_FIELD(Terrain, height)};
static const pawl_field place[] = {PAWL_FIELD(Place, map)};
static const pawl_field area[] = {PAWL_FIELD(Area, min_x), PAWL_FIELD(Area, min_y),
                                  PAWL_FIELD(Area, max_x), PAWL_FIELD(Area, max_y)};
const pawl_field brood_fields[] = {
    PAWL_FIELD(Brood, monster),          PAWL_FIELD(Brood, level), PAWL_FIELD(Brood, hp),
    PAWL_FIELD(Brood, step_ms),          PAWL_FIELD(Brood, count), PAWL_FIELD(Brood, respawn_ms),
    PAWL_FIELD(Brood, respawn_jitter_ms)};
static const pawl_field position[] = {PAWL_FIELD(Position, x), PAWL_FIELD(Position, y)};
static const pawl_field gait[] = {PAWL_FIELD(Gait, pace)};
static const pawl_field heading[] = {PAWL_FIELD(Heading, x), PAWL_FIELD(Heading, y)};
static const pawl_field origin[] = {PAWL_FIELD(Origin, spawn_point)};
static const pawl_field health[] = {PAWL_FIELD(Health, points)};
static const pawl_field target[] = {PAWL_FIELD(Target, player), PAWL_FIELD(Target, until_tick),
                                    PAWL_FIELD(Target, x), PAWL_FIELD(Target, y)};
static const pawl_field hunter[] = {PAWL_FIELD(Hunter, phase), PAWL_FIELD(Hunter, damage)};
static const pawl_field wallet[] = {PAWL_FIELD(Wallet, gold)};
static const pawl_field corpse[] = {PAWL_FIELD_WITH(Corpse, decay_ns, PAWL_INDEXED),
                                    PAWL_FIELD(Corpse, killer)};
/* Unique, so that the database itself would refuse a second drop from one monster. */
static const pawl_field item[] = {PAWL_FIELD_WITH(Item, owner, PAWL_INDEXED),
                                  PAWL_FIELD_WITH(Item, dropped_by, PAWL_UNIQUE),
                                  PAWL_FIELD(Item, price)};
static const pawl_field respawn[] = {PAWL_FIELD_WITH(Respawn, due_ns, PAWL_INDEXED),
                                     PAWL_FIELD(Respawn, spawn_point)};

static const pawl_component components[] = {
    /* These are changed only by commits, or never. */
    PAWL_COMPONENT(Genesis, PAWL_VERSIONED, genesis),
    PAWL_COMPONENT(Ledger, PAWL_VERSIONED, ledger),
    PAWL_COMPONENT(Tally, PAWL_VERSIONED, tally),
    PAWL_COMPONENT(Terrain, PAWL_VERSIONED, terrain),
    PAWL_COMPONENT(Area, PAWL_VERSIONED, area),
    PAWL_COMPONENT(Brood, PAWL_VERSIONED, brood_fields),
    PAWL_COMPONENT(Gait, PAWL_VERSIONED, gait),
    PAWL_COMPONENT(Origin, PAWL_VERSIONED, origin),
    PAWL_COMPONENT(Hunter, PAWL_VERSIONED, hunter),
    PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet),
    PAWL_COMPONENT(Corpse, PAWL_VERSIONED, corpse),
    PAWL_COMPONENT(Item, PAWL_VERSIONED, item),
    PAWL_COMPONENT(Respawn, PAWL_VERSIONED, respawn),
    /* Commit-only, so that it is read live like Position, and nobody sees half of a teleport. */
    PAWL_COMPONENT(Place, PAWL_COMMIT_ONLY, place),
    /* These change in every tick, and nobody needs a snapshot of them. */
    PAWL_COMPONENT(Position, PAWL_SINGLE_VERSION, position),
    PAWL_COMPONENT(Health, PAWL_SINGLE_VERSION, health),
    PAWL_COMPONENT(Target, PAWL_SINGLE_VERSION, target),
    /* Zero after open, so each tick writes it before it reads it. */
    PAWL_COMPONENT(Heading, PAWL_TRANSIENT, heading),
};

#define ON_A_MAP .position = "Position.x, Position.y", .realm = "Place.map"

static const pawl_archetype archetypes[] = {
    PAWL_ARCHETYPE("World", "Genesis, Ledger"),
    PAWL_ARCHETYPE("Map", "pawl_realm, Terrain"),
    PAWL_ARCHETYPE("SpawnPoint", "Place, Area, Brood"),
    {"Monster", "Place, Area, Position, Gait, Origin, Health, Target", ON_A_MAP},
    {"Player", "Place, Area, Position, Gait, Heading, Hunter, Wallet, Tally", ON_A_MAP,
     .observes = true},
    {"Remains", "Place, Position, Corpse", ON_A_MAP},
    PAWL_ARCHETYPE("Loot", "Item"),
    PAWL_ARCHETYPE("RespawnTimer", "Respawn"),
};

const pawl_options arena_schema = {PAWL_SCHEMA(components, archetypes)};
