#include "schema.h"

static const pawl_component components[] = {
    /* These are Versioned. They change seldom, or never. */
    PAWL_DEFINED(Genesis),
    PAWL_DEFINED(Ledger),
    PAWL_DEFINED(Tally),
    PAWL_DEFINED(Terrain),
    PAWL_DEFINED(Area),
    PAWL_DEFINED(Brood),
    PAWL_DEFINED(Gait),
    PAWL_DEFINED(Origin),
    PAWL_DEFINED(Hunter),
    PAWL_DEFINED(Wallet),
    PAWL_DEFINED(Name),
    PAWL_DEFINED(Mail),
    PAWL_DEFINED(Corpse),
    PAWL_DEFINED(Item),
    PAWL_DEFINED(Respawn),
    /* Attached, so that the many monsters that do not burn pay nothing for it. */
    PAWL_DEFINED(Burning, .attachable = true, .attaches_to = "Monster"),
    /* Commit-only, so that it is read live like Position, and nobody sees half of a teleport. */
    PAWL_DEFINED(Place, .storage = PAWL_COMMIT_ONLY),
    /* These change in every tick, and nobody needs a snapshot of them. */
    PAWL_DEFINED(Position, .storage = PAWL_SINGLE_VERSION),
    PAWL_DEFINED(Health, .storage = PAWL_SINGLE_VERSION),
    PAWL_DEFINED(Target, .storage = PAWL_SINGLE_VERSION),
    /* Zero after open, so each tick writes it before it reads it. */
    PAWL_DEFINED(Heading, .storage = PAWL_TRANSIENT),
};

#define ON_A_MAP .position = "Position.x, Position.y", .realm = "Place.map"

static const pawl_archetype archetypes[] = {
    PAWL_ARCHETYPE("World", "Genesis, Ledger"),
    PAWL_ARCHETYPE("Map", "pawl_realm, Terrain"),
    PAWL_ARCHETYPE("SpawnPoint", "Place, Area, Brood"),
    {"Monster", "Place, Area, Position, Gait, Origin, Health, Target", ON_A_MAP},
    {"Player", "Place, Area, Position, Gait, Heading, Hunter, Wallet, Tally, Name", ON_A_MAP,
     .observes = true},
    {"Remains", "Place, Position, Corpse", ON_A_MAP},
    PAWL_ARCHETYPE("Loot", "Item"),
    PAWL_ARCHETYPE("Letter", "Mail"),
    PAWL_ARCHETYPE("RespawnTimer", "Respawn"),
};

const pawl_options arena_schema = {PAWL_SCHEMA(components, archetypes)};
