/* A world with an attachable component of every kind, and a model of it.
 *
 * Heroes and beasts declare only a Body. Every component but the tag starts with an int64_t,
 * "amount". The functions that return a status are safe in a system. */
#ifndef PAWL_TESTS_CAMP_H
#define PAWL_TESTS_CAMP_H

#include "fixture.h"

typedef enum camp_kind {
    CAMP_BODY,    /* declared, Versioned, indexed */
    CAMP_BURNING, /* Versioned, indexed */
    CAMP_ARMED,   /* Versioned */
    CAMP_NOTE,    /* a camp_note */
    CAMP_CHILLED, /* SingleVersion, indexed */
    CAMP_SOAKED,  /* SingleVersion */
    CAMP_CURSED,  /* Commit-only, indexed */
    CAMP_GLOWING, /* Transient, indexed; a rollback does not undo it, so it is always the id */
    CAMP_LEASH,   /* a cascading link */
    CAMP_STUNNED, /* a tag, for heroes only */
    CAMP_KINDS
} camp_kind;

enum { CAMP_BEINGS = 1400, CAMP_TEXT_BYTES = 22 };

extern const char *const camp_names[CAMP_KINDS];

typedef struct camp_note {
    int64_t amount;
    pawl_string text; /* indexed */
} camp_note;

/* A part that is detached, or whose being has died, keeps its last value. */
typedef struct camp_part {
    int64_t amount;
    char text[CAMP_TEXT_BYTES];
    bool is_attached;
    bool is_enabled;
} camp_part;

typedef struct camp_being {
    pawl_entity entity;
    bool is_alive;
    bool is_hero;
    bool has_just_died; /* so its place is not used again before camp_settle */
    camp_part parts[CAMP_KINDS];
} camp_being;

typedef struct camp {
    size_t size; /* the places in use */
    camp_being beings[CAMP_BEINGS];
} camp;

/* Gives the options the schema. */
void camp_declare(pawl_options *options);

/* Returns a copy, which the caller frees. With null it is of an empty camp. */
camp *camp_copy(const camp *model);

static inline bool camp_has(const camp_being *being, camp_kind kind) {
    return being->is_alive && being->parts[kind].is_attached && being->parts[kind].is_enabled;
}

size_t camp_size_of(camp_kind kind);

/* These three change the model alone. */
void camp_attach(camp_being *being, camp_kind kind, int64_t amount);
void camp_destroy(camp *model, camp_being *being);
void camp_settle(camp *model);

/* Spawns a being in every place that has none. */
pawl_status camp_fill(pawl_txn *txn, camp *model, dice *random);

/* Makes one random call, or the same for many neighbours, in the world and in the model. After a
 * failure the two still agree. */
pawl_status camp_change(pawl_txn *txn, camp *model, dice *random);

/* Makes many changes, through columns too, with savepoints and queries among them. */
pawl_status camp_play(pawl_txn *txn, camp *model, dice *random);

/* These compare the world with the model: by id, and through one random query. For a snapshot that
 * `is_old`, they leave out the values that are not Versioned. */
pawl_status camp_check(pawl_txn *txn, const camp *model, bool is_old);
pawl_status camp_check_query(pawl_txn *txn, const camp *model, dice *random, bool is_old);

/* Checks that an open has zeroed the Transient values, and writes them again. */
void camp_rekindle(const fixture *test, const camp *model);

#endif
