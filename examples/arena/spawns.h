/* The spawn table that a new world is populated from: read from a file, or generated. */
#ifndef ARENA_SPAWNS_H
#define ARENA_SPAWNS_H

#include "schema.h"

enum { MAX_MAP_TILES = 16000, MAX_MAPS = 65535, MAX_MONSTERS = 1000000, MAX_SPAWN_ROWS = 1000000 };

typedef struct {
    uint16_t map; /* from 0 */
    Area area;
    Brood brood;
} SpawnRow;

/* A valid table has at least one monster, and every row's area lies on its map. */
typedef struct {
    Terrain *maps;
    SpawnRow *rows;
    uint32_t map_count;
    uint32_t row_count;
    uint32_t monster_count;
} SpawnTable;

/* Both start from a zeroed table, which the caller frees whatever the status. `encoding` is the
 * value of --encoding, or null. */
pawl_status spawns_read(SpawnTable *spawns, const char *path, const char *encoding);
pawl_status spawns_generate(SpawnTable *spawns, uint64_t seed);
void spawns_free(SpawnTable *spawns);

/* A hash of the rows, which does not depend on how the file spelled them. */
uint64_t spawns_fingerprint(const SpawnTable *spawns);

/* `area` with a margin on each side, as far as the map allows. */
Area area_widen(Area area, int32_t margin_x, int32_t margin_y, const Terrain *terrain);

#endif
