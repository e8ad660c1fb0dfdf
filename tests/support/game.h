/* The common schema, and shorthand for using it.
 *
 * Five components are one int64_t, "amount", so that a test can take its storage mode as a name:
 *
 *     Wallet  Versioned, indexed        Health  SingleVersion, indexed    Mana  SingleVersion
 *     Bank    Commit-only, indexed      Threat  Transient, indexed
 *
 *     Player  those five, Name, Rival   Item   Wallet, Name, Owner, Anchor
 *     Alarm   Timer, Wallet             Spell  Cooldown, Wallet           Chest  Blob
 *
 * Functions that return a status are safe anywhere; the others assert. */
#ifndef PAWL_TESTS_SUPPORT_GAME_H
#define PAWL_TESTS_SUPPORT_GAME_H

#include <pawl/pawl.h>

typedef struct Name {
    char text[16]; /* unique */
} Name;

/* Owner and Anchor cascade. Rival is only indexed. */
typedef struct Link {
    pawl_entity entity;
} Owner, Anchor, Rival;

/* Timer is Versioned, and Cooldown SingleVersion. */
typedef struct Timer {
    int64_t expiry; /* indexed */
    int64_t period;
} Timer;

typedef struct Blob {
    uint8_t bytes[5000]; /* more than a sector of the log or a page of the store */
} Blob;

#define AMOUNT_COMPONENTS "Wallet", "Bank", "Health", "Mana", "Threat"

pawl_options game_schema(void);

/* All five amounts start as `amount`; Name and Rival are disabled. */
pawl_status spawn_player(pawl_txn *txn, int64_t amount, pawl_entity *player);
pawl_status spawn_item(pawl_txn *txn, pawl_entity owner, pawl_entity *item);
pawl_status spawn_named(pawl_txn *txn, const char *archetype, Name name, pawl_entity *entity);
pawl_status read_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t *amount);
pawl_status write_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t amount);
pawl_status add_amount(pawl_txn *txn, pawl_entity entity, const char *component, int64_t change);
pawl_status sum_amounts(pawl_txn *txn, const char *component, int64_t *sum);
/* Adds one to a run's amounts. */
void raise_column(pawl_run *run, const char *component);
/* A query system's body that raises the column named by its `user`. */
pawl_status raise_each(pawl_context *context, pawl_run *run);

int64_t amount_of(pawl_txn *txn, pawl_entity entity, const char *component);
bool sees(pawl_txn *txn, pawl_entity entity);
/* These ask with and without indexes, and assert that the answers agree. */
uint64_t count_of(pawl_txn *txn, pawl_query query);
uint64_t count_where(pawl_txn *txn, const char *field, pawl_comparison comparison,
                     pawl_scalar value);
uint64_t count_of_amount(pawl_txn *txn, const char *component, int64_t amount);

pawl_cursor *open_cursor(pawl_txn *txn, pawl_query query);
/* The matches in the order of their visit. Returns how many. */
size_t collect(pawl_txn *txn, pawl_query query, pawl_entity *entities, size_t capacity);

#endif
