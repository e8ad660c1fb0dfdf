/* What the process keeps about an open world. All of it follows from the stored state: nothing that
 * steers the game lives outside the database, so a restart changes nothing. */
#ifndef ARENA_WORLD_H
#define ARENA_WORLD_H

#include "schema.h"

enum { TICKS_PER_SECOND = 60, TICK_NS = 16666667, SWING_TICKS = 20 };

typedef struct {
    pawl_entity entity;
    Genesis genesis;
    pawl_entity *players; /* ordered by id */
    uint32_t player_count;
    pawl_queue *kill_queue;  /* empty between ticks */
    Kill *kills;             /* where the queue is drained to */
    uint32_t monster_count;  /* alive or dead, and so the most kills in a tick */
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

/* Counts the stored state. Call it between ticks. */
pawl_status world_census(const World *world, pawl_db *db, Census *census);

#endif
