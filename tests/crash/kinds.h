/* The schema. Every component is one number and bytes that follow from it, so that a model needs
 * only the number and a torn value still shows. */
#ifndef PAWL_TESTS_CRASH_KINDS_H
#define PAWL_TESTS_CRASH_KINDS_H

#include <pawl/pawl.h>

typedef enum part {
    GOLD,   /* Versioned, indexed */
    BADGE,  /* Versioned, unique */
    OWNER,  /* Versioned, a cascading link to a player */
    SCROLL, /* Versioned, large */
    ALARM,  /* Versioned: a timer's expiry, and its period */
    VAULT,  /* Commit-only, indexed */
    PLACE,  /* SingleVersion, indexed */
    CARGO,  /* SingleVersion, large */
    MOOD,   /* Transient */
    HOME,   /* Commit-only, a link to a map: a walker's realm */
    SPOT,   /* SingleVersion, a walker's position */
    REALM,  /* pawl_realm, whose number is made of the bits below */
    PARTS
} part;

typedef enum kind { PLAYER, ITEM, WALKER, BOOK, TIMER, MAP, KINDS } kind;

enum {
    REALM_CLOSING = 1,
    REALM_HAS_CELLS = 2, /* more than one */
    REALM_PINNED = 4,
    REALM_DIVISOR = 8, /* times 0 to 3 */
    REALM_NUMBERS = 32
};

enum { MAX_PART_WORDS = 320, ALARM_STEP_NS = 1 << 20 };

typedef struct part_bytes {
    int64_t words[MAX_PART_WORDS];
} part_bytes;

extern const pawl_component part_declarations[PARTS];
extern const pawl_archetype kind_declarations[KINDS];

pawl_options options_with_schema(void);

static inline uint32_t part_bit(part which) {
    return 1U << which;
}

uint32_t parts_of_kind(kind which);

/* 0 for a timer that fires once. Adding it to the expiry does not change it. */
int64_t alarm_period(int64_t expiry);

void part_encode(part which, int64_t number, void *bytes);
/* Bytes that follow from no number are a violation. */
int64_t part_decode(part which, const void *bytes);

pawl_status part_read(pawl_txn *txn, pawl_entity entity, part which, int64_t *number);
pawl_status part_write(pawl_txn *txn, pawl_entity entity, part which, int64_t number);

/* An entity, as numbers. */
typedef struct thing {
    pawl_entity entity;
    kind kind;
    uint32_t enabled;
    int64_t numbers[PARTS];
} thing;

/* These set the thing's id. */
pawl_status thing_spawn(pawl_txn *txn, thing *born);
bool thing_queue(pawl_commands *commands, thing *born);

#endif
