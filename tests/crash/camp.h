/* A small game with unbounded values, attached components, a singleton, and timers that end a
 * component. Each of its commits is a numbered deed, and the singleton counts them. The model keeps
 * the state after every deed, so a world says itself which state it must be in. */
#ifndef PAWL_TESTS_CRASH_CAMP_H
#define PAWL_TESTS_CRASH_CAMP_H

#include "machine.h"
#include "verdict.h"
#include "world.h"

#include <pawl/pawl.h>

enum { FOLKS = 8, MAX_STORY_BYTES = 6000, MAX_CAUSE_BYTES = 200, MAX_TRAIL = 40, MAX_NEWS = 512 };

PAWL_DEFINE(Folk, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS), (pawl_bytes, story));
PAWL_DEFINE(Shield, (int64_t, until, PAWL_INDEXED));
PAWL_DEFINE(Burning, (int64_t, until, PAWL_INDEXED), (int64_t, heat), (pawl_string, cause));
PAWL_DEFINE(Diary, (uint64_t, deeds), PAWL_LIST(uint64_t, trail));

/* What a system hears of. Burning and Stunned are attached, and Shield is declared. */
typedef enum effect { BURNING, SHIELD, STUNNED, EFFECTS } effect;
typedef enum effect_state { LACKED, DISABLED, ENABLED } effect_state;
extern const char *const effect_names[EFFECTS];
extern const size_t effect_sizes[EFFECTS];

typedef struct effect_value {
    effect_state state;
    int64_t until; /* a tick */
    int64_t heat;  /* without what the migrations have added */
    uint32_t cause_length;
} effect_value;

typedef struct folk {
    pawl_entity entity; /* null: none */
    uint64_t serial;    /* in its name */
    effect_value effects[EFFECTS];
    size_t story_size;
    uint8_t story[MAX_STORY_BYTES];
} folk;

typedef struct news_item {
    pawl_entity entity;
    effect subject;
    effect_value lost; /* LACKED for an arrival */
} news_item;

typedef enum order_verb {
    ORDERS_NOTHING,
    ORDERS_SPAWN,
    ORDERS_DESTROY,
    ORDERS_ATTACH,
    ORDERS_DETACH
} order_verb;

/* A queued command. A spawn has a story, and burns. */
typedef struct camp_order {
    order_verb verb;
    pawl_entity entity;
    uint64_t serial;
    effect subject;
    effect_value value;
} camp_order;

typedef struct camp_state {
    uint64_t deeds;
    uint64_t trail_start; /* the trail lists the deeds after this one */
    folk folks[FOLKS];
    camp_order orders[FOLKS]; /* each for the folk of its number */
    uint64_t orders_tick;
    size_t news_count;
    news_item news[MAX_NEWS]; /* the transitions that wait, oldest first */
} camp_state;

typedef struct camp {
    machine host;
    dice random;
    pawl_options options;
    pawl_db *db;
    pawl_runtime *runtime;
    LIST(camp_state) states; /* by their deeds */
    uint64_t durable_deeds;
    uint32_t edition;      /* of the schema of the open database */
    bool watcher_stumbles; /* it may fail on purpose, but never twice in a row */
    bool watcher_has_run;
} camp;

/* ---- camp_model.c ---- */

/* Every second edition rewrites the store, and adds 1 to each heat. The others migrate in place.
 * What the declaration points to is valid until the next call. */
pawl_options camp_options(pawl_options settings, uint32_t edition);
Burning camp_burning(const camp *game, const effect_value *value);
/* Both are valid until the next call. */
const char *camp_name(uint64_t serial);
const char *camp_cause(uint32_t length);

/* Gives a folk another state of an effect, and notes the transition. */
void camp_set_effect(camp_state *state, folk *who, effect subject, effect_value value);
void camp_destroy(camp_state *state, folk *who);
/* Applies the orders of any tick before this one. */
void camp_settle(camp_state *state, uint64_t tick);

/* Whether a call succeeded. A failure that no fault explains is a violation. */
bool camp_accepts(const camp *game, pawl_status status);
/* Compares the open database with the model, in which so many ticks have had their fence. Returns
 * the state that it is in, which is valid until the next call. */
const camp_state *camp_check(camp *game, uint64_t ticks);

/* ---- camp_game.c ---- */

/* Makes some random changes as the next deed. The ticks before `tick` have had their fence. */
pawl_status camp_do_deed(camp *game, pawl_txn *txn, uint64_t tick);
pawl_status camp_attach(camp *game);

#endif
