/* The schema that the log, store and api targets share, and what must hold in any world of it. */
#ifndef PAWL_FUZZ_WORLD_H
#define PAWL_FUZZ_WORLD_H

#include "fuzz/harness.h"

#include <pawl/pawl.h>

typedef struct Item {
    pawl_entity owner;
    double weight;
    uint16_t kind;
    bool bound;
} Item;

typedef struct Position {
    float x;
    int8_t cell;
} Position;

typedef struct Scratch {
    uint32_t mark;
} Scratch;

typedef struct Stock {
    uint64_t count;
    char label[8];
    pawl_entity zone;
} Stock;

typedef struct Timer {
    int64_t expiry;
    int64_t period;
} Timer;

typedef struct Wallet {
    int32_t gold;
    char name[20];
} Wallet;

/* In the order of their names, which is how the files number them. */
enum { ITEM, POSITION, SCRATCH, STOCK, TIMER, WALLET, COMPONENT_COUNT };
enum { ALARM, LOOT, PLAYER, ARCHETYPE_COUNT };
enum { MAX_VALUE_BYTES = 24, SEGMENT_BYTES = 16 << 10 };

extern const pawl_component world_components[COMPONENT_COUNT];
extern const pawl_archetype world_archetypes[ARCHETYPE_COUNT + 1]; /* and the realms' */

bool archetype_has(uint32_t archetype, uint32_t component);

typedef struct field_name {
    char text[32];
} field_name;

field_name name_field(const pawl_component *component, const pawl_field *field);

/* With a log so small that segments and checkpoints come soon. */
pawl_options world_options(void);
/* In the scratch folder. */
pawl_status world_open(const pawl_options *options, pawl_db **db);
uint64_t world_hash(pawl_db *db);

/* Spawns `count` entities of each archetype, whose links and names are valid. */
pawl_status world_populate(pawl_db *db, uint32_t count);

/* The query gives the same entities with and without indexes, and as many as it counts. Returns the
 * status that refused it, if one did. */
pawl_status check_query(pawl_txn *txn, pawl_query query);
void check_indexes(pawl_txn *txn);

/* Ends `*db` by a close, or by a fence, a flush and a crash, and opens the same world again. */
void check_reopen(const pawl_options *options, pawl_db **db, bool crashes);

/* A transaction that may write remembers the SingleVersion values it reads, against its limit. */
bool is_full(pawl_status status);

#endif
