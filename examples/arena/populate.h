/* Spawning the world's inhabitants. */
#ifndef ARENA_POPULATE_H
#define ARENA_POPULATE_H

#include "dice.h"
#include "spawns.h"

/* Fills a database that has no World entity, and sets `populated` if it did. It is one commit, so
 * a crash leaves all of the world or none of it. */
pawl_status populate_if_empty(pawl_db *db, const SpawnTable *spawns, uint64_t seed,
                              bool *populated);

/* Spawns one monster of a SpawnPoint, somewhere in its area. */
pawl_status populate_monster(pawl_txn *txn, pawl_entity spawn_point, Dice *dice);

/* Spawns a player with an empty bag, somewhere in the area. The system `welcome` names it. */
pawl_status populate_player(pawl_txn *txn, Place place, Area area, Hunter hunter, Wallet wallet,
                            Dice *dice, pawl_entity *player);

#endif
