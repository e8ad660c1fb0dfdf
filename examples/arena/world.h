/* What the process keeps in memory about an open world. It is derived from the stored state, so a
 * restart changes nothing. The one exception is what clients have asked for, which ends with their
 * connections. */
#ifndef ARENA_WORLD_H
#define ARENA_WORLD_H

#include "schema.h"

enum { TICKS_PER_SECOND = 60, TICK_NS = 16666667, SWING_TICKS = 20 };

/* What the client who steers a player has asked for. */
typedef struct {
    uint64_t client; /* 0: the player is a bot */
    Heading heading;
    uint64_t walks_until_tick;
    uint32_t blows;
} Session;

typedef struct {
    pawl_entity entity;
    Genesis genesis;
    pawl_entity *players; /* ordered by id */
    Session *sessions;    /* one for each of those; null without --listen */
    uint32_t player_count;
    pawl_queue *kill_queue;  /* empty between ticks */
    uint64_t durable_trades; /* for reports only */
} World;

typedef struct {
    uint64_t ticks;
    uint64_t entities;
    uint64_t trades;
    uint64_t kills;
    uint64_t monsters;
    uint64_t awaiting_respawn;
    uint64_t items;
    int64_t gold;
} Census;

/* The World entity, which is null in a database that has not been populated. */
pawl_status world_find(pawl_txn *txn, pawl_entity *entity);

/* Starts from a zeroed `world`, which the caller frees whatever the status. */
pawl_status world_load(World *world, pawl_db *db);
void world_free(World *world);

/* Null unless a client steers the player. */
Session *world_session(const World *world, pawl_entity player);

/* Counts the stored state. Call it between ticks. */
pawl_status world_census(const World *world, pawl_db *db, Census *census);

#endif
