#include "spawns.h"

#include "dice.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <table.h>

enum { MAX_LEVEL = 1000000, MAX_STEP_MS = 1000000, MAX_DELAY_MS = INT32_MAX };

enum {
    MAP,
    MAP_WIDTH,
    MAP_HEIGHT,
    X,
    Y,
    SPREAD_X,
    SPREAD_Y,
    MONSTER,
    LEVEL,
    HP,
    STEP_MS,
    COUNT,
    RESPAWN_MS,
    RESPAWN_JITTER_MS
};

static const TableColumn columns[] = {
    [MAP] = {.name = "map", .kind = HOLDS_TEXT},
    [MAP_WIDTH] = {.name = "map_width"},
    [MAP_HEIGHT] = {.name = "map_height"},
    [X] = {.name = "x"},
    [Y] = {.name = "y"},
    [SPREAD_X] = {.name = "spread_x"},
    [SPREAD_Y] = {.name = "spread_y"},
    [MONSTER] = {.name = "monster", .kind = HOLDS_TEXT},
    [LEVEL] = {.name = "level"},
    [HP] = {.name = "hp"},
    [STEP_MS] = {.name = "step_ms", .kind = HOLDS_REAL},
    [COUNT] = {.name = "count"},
    [RESPAWN_MS] = {.name = "respawn_ms"},
    [RESPAWN_JITTER_MS] = {.name = "respawn_jitter_ms"},
};

static int16_t clamp_tile(int32_t tile, int16_t size) {
    return (int16_t)(tile < 0 ? 0 : (tile < size ? tile : size - 1));
}

Area area_widen(Area area, int32_t margin_x, int32_t margin_y, const Terrain *terrain) {
    return (Area){clamp_tile(area.min_x - margin_x, terrain->width),
                  clamp_tile(area.min_y - margin_y, terrain->height),
                  clamp_tile(area.max_x + margin_x, terrain->width),
                  clamp_tile(area.max_y + margin_y, terrain->height)};
}

static Area whole_map(const Terrain *terrain) {
    return area_widen((Area){0}, terrain->width, terrain->height, terrain);
}

/* Makes room for one more element in an array whose capacity is the next power of two. */
static void *grow(void *array, uint32_t count, size_t element_size) {
    const bool full = (count & (count - 1)) == 0;
    return full ? realloc(array, (count > 0 ? 2 * (size_t)count : 1) * element_size) : array;
}

static pawl_status add_map(SpawnTable *spawns, const Terrain *terrain) {
    Terrain *maps = grow(spawns->maps, spawns->map_count, sizeof *maps);
    if (maps == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the spawn table");
    }
    spawns->maps = maps;
    maps[spawns->map_count++] = *terrain;
    return PAWL_OK;
}

static pawl_status add_row(SpawnTable *spawns, const SpawnRow *row) {
    SpawnRow *rows = grow(spawns->rows, spawns->row_count, sizeof *rows);
    if (rows == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the spawn table");
    }
    spawns->rows = rows;
    rows[spawns->row_count++] = *row;
    spawns->monster_count += row->brood.count;
    return PAWL_OK;
}

/* The number of the row's map, which is map_count for a new one. */
static uint16_t read_map(Table *table, const SpawnTable *spawns, Terrain *terrain) {
    table_text(table, MAP, terrain->name, sizeof terrain->name);
    terrain->width = (int16_t)table_integer(table, MAP_WIDTH, 1, MAX_MAP_TILES);
    terrain->height = (int16_t)table_integer(table, MAP_HEIGHT, 1, MAX_MAP_TILES);
    /* Backwards, because a map's rows tend to stand together. */
    for (uint32_t map = spawns->map_count; map-- > 0;) {
        const Terrain *known = &spawns->maps[map];
        if (strcasecmp(known->name, terrain->name) != 0) {
            continue;
        }
        if (known->width != terrain->width || known->height != terrain->height) {
            table_fail(table, known->width != terrain->width ? MAP_WIDTH : MAP_HEIGHT,
                       "this map is %d by %d tiles here, but %d by %d in an earlier row",
                       terrain->width, terrain->height, known->width, known->height);
        }
        return (uint16_t)map;
    }
    if (spawns->map_count == MAX_MAPS) {
        table_fail(table, MAP, "the table has more than %d maps", MAX_MAPS);
    }
    return (uint16_t)spawns->map_count;
}

static Area read_area(Table *table, const Terrain *terrain) {
    const int16_t x = (int16_t)table_integer(table, X, 0, terrain->width - 1);
    const int16_t y = (int16_t)table_integer(table, Y, 0, terrain->height - 1);
    const int32_t spread_x = (int32_t)table_integer(table, SPREAD_X, 0, MAX_MAP_TILES);
    const int32_t spread_y = (int32_t)table_integer(table, SPREAD_Y, 0, MAX_MAP_TILES);
    return x == 0 && y == 0 ? whole_map(terrain)
                            : area_widen((Area){x, y, x, y}, spread_x, spread_y, terrain);
}

static void read_brood(Table *table, Brood *brood) {
    table_text(table, MONSTER, brood->monster, sizeof brood->monster);
    brood->level = (int32_t)table_integer(table, LEVEL, 0, MAX_LEVEL);
    brood->hp = (int32_t)table_integer(table, HP, 1, INT32_MAX);
    brood->step_ms = (float)table_real(table, STEP_MS, 0, MAX_STEP_MS);
    brood->count = (uint32_t)table_integer(table, COUNT, 0, MAX_MONSTERS);
    brood->respawn_ms = (uint32_t)table_integer(table, RESPAWN_MS, 0, MAX_DELAY_MS);
    brood->respawn_jitter_ms = (uint32_t)table_integer(table, RESPAWN_JITTER_MS, 0, MAX_DELAY_MS);
}

static pawl_status read_rows(Table *table, SpawnTable *spawns) {
    while (table_next(table)) {
        Terrain terrain;
        SpawnRow row;
        row.map = read_map(table, spawns, &terrain);
        row.area = read_area(table, &terrain);
        read_brood(table, &row.brood);
        if (spawns->monster_count + row.brood.count > MAX_MONSTERS) {
            table_fail(table, COUNT, "the table has more than %d monsters", MAX_MONSTERS);
        }
        if (spawns->row_count == MAX_SPAWN_ROWS) {
            table_fail(table, MAP, "the table has more than %d rows", MAX_SPAWN_ROWS);
        }
        if (table_error(table) != NULL) {
            break;
        }
        if (row.map == spawns->map_count) {
            PAWL_TRY(add_map(spawns, &terrain));
        }
        PAWL_TRY(add_row(spawns, &row));
    }
    if (spawns->monster_count == 0) {
        table_fail(table, COUNT, "the table has no monsters; add a row with a count above 0");
    }
    return table_error(table) == NULL ? PAWL_OK : pawl_fail(PAWL_INVALID, "%s", table_error(table));
}

pawl_status spawns_read(SpawnTable *spawns, const char *path, const char *encoding) {
    static const TableForm form = {.columns = columns, .column_count = PAWL_COUNT(columns)};
    LineReader *lines = lines_open(path, encoding);
    if (lines == NULL) {
        Cause cause;
        cause_set(&cause, "%s: %s", path, strerror(errno));
        return pawl_fail(PAWL_IO, "%s", cause.text);
    }
    Table *table = table_begin(lines, &form);
    if (table == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the spawn table");
    }
    const pawl_status status = read_rows(table, spawns);
    table_end(table);
    return status;
}

/* Generates a row. Half of the broods roam their whole map, and half stay in a small area. */
static SpawnRow generate_row(Dice *dice, uint16_t map, const Terrain *terrain) {
    static const char *const tempers[] = {"Sullen", "Gilded", "Feral", "Hollow", "Mossy", "Ashen"};
    static const char *const kinds[] = {"Newt", "Boar", "Wisp", "Beetle", "Heron", "Troll", "Moth"};
    SpawnRow row = {.map = map, .area = whole_map(terrain)};
    if (dice_below(dice, 2) == 0) {
        const int16_t x = (int16_t)dice_between(dice, 0, row.area.max_x);
        const int16_t y = (int16_t)dice_between(dice, 0, row.area.max_y);
        row.area = area_widen((Area){x, y, x, y}, 30, 30, terrain);
    }
    Brood *brood = &row.brood;
    const char *temper = tempers[dice_below(dice, PAWL_COUNT(tempers))];
    const char *kind = kinds[dice_below(dice, PAWL_COUNT(kinds))];
    (void)snprintf(brood->monster, sizeof brood->monster, "%s %s", temper, kind);
    brood->level = 1 + 3 * map + dice_between(dice, 0, 5);
    brood->hp = 40 + 6 * brood->level * brood->level;
    brood->step_ms = (float)dice_between(dice, 150, 600);
    brood->count = (uint32_t)dice_between(dice, 10, 60);
    brood->respawn_ms = (uint32_t)dice_between(dice, 5000, 8000);
    brood->respawn_jitter_ms = 2000;
    return row;
}

pawl_status spawns_generate(SpawnTable *spawns, uint64_t seed) {
    enum { MAPS = 24, ROWS_PER_MAP = 6 };
    for (uint32_t map = 0; map < MAPS; map++) {
        Dice dice = dice_for(seed, DICE_GENERATE, 0, map);
        Terrain terrain = {0};
        (void)snprintf(terrain.name, sizeof terrain.name, "wilds%02u", map + 1);
        terrain.width = (int16_t)dice_between(&dice, 200, 400);
        terrain.height = (int16_t)dice_between(&dice, 200, 400);
        PAWL_TRY(add_map(spawns, &terrain));
        for (uint32_t i = 0; i < ROWS_PER_MAP; i++) {
            const SpawnRow row = generate_row(&dice, (uint16_t)map, &terrain);
            PAWL_TRY(add_row(spawns, &row));
        }
    }
    return PAWL_OK;
}

void spawns_free(SpawnTable *spawns) {
    free(spawns->maps);
    free(spawns->rows);
    *spawns = (SpawnTable){0};
}

static uint64_t mix_bytes(uint64_t key, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        key = dice_mix(key, ((const uint8_t *)data)[i]);
    }
    return key;
}

uint64_t spawns_fingerprint(const SpawnTable *spawns) {
    uint64_t key = 0;
    for (uint32_t i = 0; i < spawns->row_count; i++) {
        /* Each member is hashed separately, because SpawnRow has padding and its members have
         * none. */
        const SpawnRow *row = &spawns->rows[i];
        key = mix_bytes(key, &spawns->maps[row->map], sizeof(Terrain));
        key = mix_bytes(key, &row->area, sizeof row->area);
        key = mix_bytes(key, &row->brood, sizeof row->brood);
    }
    return key;
}
