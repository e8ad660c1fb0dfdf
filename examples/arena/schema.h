/* The arena's components. Whatever must be conserved is Versioned; schema.c gives each its mode. */
#ifndef ARENA_SCHEMA_H
#define ARENA_SCHEMA_H

#include <pawl/pawl.h>

enum { MAP_NAME_BYTES = 32, MONSTER_NAME_BYTES = 64 };

/* The one World entity. It is spawned with everything else, so it marks a populated database. */

typedef struct {
    uint64_t seed;
    uint64_t spawns_fingerprint;
} Genesis;

typedef struct {
    uint64_t trades;
} Ledger;

/* The spawn table. A Map has the built-in pawl_realm too. */

typedef struct {
    char name[MAP_NAME_BYTES];
    int16_t width, height; /* in tiles */
} Terrain;

typedef struct {
    pawl_entity map; /* a Map, which is a realm */
} Place;

typedef struct {
    int16_t min_x, min_y, max_x, max_y; /* inclusive */
} Area;

typedef struct {
    char monster[MONSTER_NAME_BYTES];
    int32_t level;
    int32_t hp;
    float step_ms; /* 0: it never moves */
    uint32_t count;
    uint32_t respawn_ms;
    uint32_t respawn_jitter_ms;
} Brood;

extern const pawl_field brood_fields[7]; /* a Brood is also the answer to a Look */

/* Monsters and players also have a Place, and an Area that they keep to. */

/* Position is the one column that every tick writes and every fence logs, so it is kept small. */
typedef struct {
    int16_t x, y;
} Position;

typedef struct {
    uint16_t pace; /* tiles per 65,536 ticks */
} Gait;

typedef struct {
    int16_t x, y; /* each -1, 0 or 1 */
} Heading;

typedef struct {
    pawl_entity spawn_point;
} Origin;

typedef struct {
    int32_t points;
} Health;

/* The player whose swing a monster saw last. */
typedef struct {
    pawl_entity player;
    uint64_t until_tick; /* then it loses interest */
    int16_t x, y;        /* where the player stood */
} Target;

typedef struct {
    uint32_t phase; /* the tick of SWING_TICKS in which it swings */
    int32_t damage;
} Hunter;

typedef struct {
    int64_t gold;
} Wallet;

typedef struct {
    uint64_t kills;
} Tally;

/* What a dead monster leaves: a corpse, its loot, and the timer that stands in for it. */

typedef struct {
    int64_t decay_ns; /* in game time */
    pawl_entity killer;
} Corpse;

typedef struct {
    pawl_entity owner;      /* a player, or a corpse */
    pawl_entity dropped_by; /* null for what a player started with */
    int64_t price;
} Item;

typedef struct {
    int64_t due_ns; /* in game time */
    pawl_entity spawn_point;
} Respawn;

/* An event, which is never stored. */
typedef struct {
    pawl_entity killer;
} Kill;

extern const pawl_options arena_schema;

#endif
