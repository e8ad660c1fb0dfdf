/* What a client may ask. Its views are "near", "bag", "mail" and "maps"; see guests.c. */
#ifndef ARENA_REQUESTS_H
#define ARENA_REQUESTS_H

#include "schema.h"

enum { VIEW_TILES = 16, MAX_BLOWS = 8, MAX_TELL_BYTES = 8192 };

/* A new Walk or Swing replaces the client's previous one. */

/* `x` and `y` are each -1, 0 or 1. */
PAWL_DEFINE(Walk, (int16_t, x), (int16_t, y), (uint16_t, ticks));

/* Up to MAX_BLOWS, which come at the player's own pace. */
PAWL_DEFINE(Swing, (uint8_t, blows));

/* Answered with the monster's Brood, if it is in view. */
PAWL_DEFINE(Look, (pawl_entity, monster));

/* Sends a letter to the player of that name, in any letter case. The two texts have MAX_TELL_BYTES
 * at most. */
PAWL_DEFINE(Tell, (pawl_string, to), (pawl_string, text));

static inline int64_t squared_distance(Position from, Position to) {
    const int64_t across = to.x - from.x;
    const int64_t down = to.y - from.y;
    return across * across + down * down;
}

#endif
