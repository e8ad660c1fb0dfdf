/* The arena's components. Whatever must be conserved is Versioned; schema.c gives each its mode. */
#ifndef ARENA_SCHEMA_H
#define ARENA_SCHEMA_H

#include <pawl/pawl.h>

enum { MAP_NAME_BYTES = 32, MONSTER_NAME_BYTES = 64 };

/* The one World entity. It is spawned with everything else, so it marks a populated database. */

PAWL_DEFINE(Genesis, (uint64_t, seed), (uint64_t, spawns_fingerprint));
PAWL_DEFINE(Ledger, (uint64_t, trades));

/* The spawn table. A Map has the built-in pawl_realm too. */

/* The size is in tiles. */
PAWL_DEFINE(Terrain, PAWL_ARRAY(char, name, MAP_NAME_BYTES), (int16_t, width), (int16_t, height));

/* A link to a Map, which is a realm. */
PAWL_DEFINE(Place, (pawl_entity, map));

/* All four bounds are inclusive. */
PAWL_DEFINE(Area, (int16_t, min_x), (int16_t, min_y), (int16_t, max_x), (int16_t, max_y));

/* With a `step_ms` of 0 the monster never moves. A Brood is also the answer to a Look. */
PAWL_DEFINE(Brood, PAWL_ARRAY(char, monster, MONSTER_NAME_BYTES), (int32_t, level), (int32_t, hp),
            (float, step_ms), (uint32_t, count), (uint32_t, respawn_ms),
            (uint32_t, respawn_jitter_ms));

/* Monsters and players also have a Place, and an Area that they keep to. */

/* Position is the one column that every tick writes and every fence logs, so it is kept small. */
PAWL_DEFINE(Position, (int16_t, x), (int16_t, y));

/* The pace is in tiles per 65,536 ticks. */
PAWL_DEFINE(Gait, (uint16_t, pace));

/* Each is -1, 0 or 1. */
PAWL_DEFINE(Heading, (int16_t, x), (int16_t, y));

PAWL_DEFINE(Origin, (pawl_entity, spawn_point));
PAWL_DEFINE(Health, (int32_t, points));

/* The player whose swing a monster saw last, when it loses interest, and where the player stood. */
PAWL_DEFINE(Target, (pawl_entity, player), (uint64_t, until_tick), (int16_t, x), (int16_t, y));

/* It is attached to a monster while that burns, and is its own timer, in game time. */
PAWL_DEFINE(Burning, (int64_t, ends_ns, PAWL_INDEXED), (int32_t, damage));

/* `phase` is the tick of SWING_TICKS in which the player swings. */
PAWL_DEFINE(Hunter, (uint32_t, phase), (int32_t, damage));

PAWL_DEFINE(Wallet, (int64_t, gold));
PAWL_DEFINE(Tally, (uint64_t, kills));
PAWL_DEFINE(Name, (pawl_string, text, PAWL_UNIQUE | PAWL_CASELESS));

/* A letter. Its wares are what the sender had in its bag when it wrote. */

PAWL_DEFINE(Ware, (pawl_entity, item), (int64_t, price));
PAWL_DEFINE(Mail, (pawl_entity, to, PAWL_INDEXED), (pawl_string, sender), (pawl_string, text),
            PAWL_LIST(Ware, wares));

/* What a dead monster leaves: a corpse, its loot, and the timer that stands in for it. Both times
 * are in game time. */

PAWL_DEFINE(Corpse, (int64_t, decay_ns, PAWL_INDEXED), (pawl_entity, killer));

/* The owner is a player or a corpse. `dropped_by` is null for what a player started with. It is
 * unique, so that the database itself would refuse a second drop from one monster. */
PAWL_DEFINE(Item, (pawl_entity, owner, PAWL_INDEXED), (pawl_entity, dropped_by, PAWL_UNIQUE),
            (int64_t, price));

PAWL_DEFINE(Respawn, (int64_t, due_ns, PAWL_INDEXED), (pawl_entity, spawn_point));

/* An event, which is never stored. */
typedef struct {
    pawl_entity killer;
} Kill;

extern const pawl_options arena_schema;

#endif
