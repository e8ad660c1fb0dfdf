/* Transactions: snapshot isolation, where the first committer wins.
 *
 * A transaction belongs to the thread that began it; from another, every call is PAWL_MISUSE. A
 * call that fails changes nothing, and the transaction goes on, unless it has expired or a page
 * could not be read back: every later call then fails too. Reading Versioned data never waits.
 * Reaching in-place data, and committing, wait for a running system that collides. */
#ifndef PAWL_TXN_H
#define PAWL_TXN_H

#include <pawl/base.h>

enum { PAWL_MAX_TRANSACTIONS = 4096 }; /* open at once */

/* Other transactions see a commit at once in every mode. A crash keeps a prefix of the commits. */
typedef enum pawl_durability {
    PAWL_DEFAULT_DURABILITY = 0, /* Immediate; Deferred for a system's own transaction */
    PAWL_IMMEDIATE = 1,          /* commit returns once it is on disk */
    PAWL_GROUP = 2,              /* returns at once; a crash can lose the last group interval */
    PAWL_DEFERRED = 3 /* returns at once; a crash can lose it until a flush, fence or close */
} pawl_durability;

/* How a transaction writes PAWL_SINGLE_VERSION components. */
typedef enum pawl_discipline {
    PAWL_DEFAULT_DISCIPLINE = 0, /* Commit; TickFence for a system's own transaction */
    /* Staged and atomic with the commit. A value that changed since it was read is a conflict. */
    PAWL_COMMIT = 1,
    /* In place, at once. Gives up rollback, conflicts and atomicity with the commit. */
    PAWL_TICK_FENCE = 2
} pawl_discipline;

typedef struct pawl_txn_options {
    pawl_durability durability;
    pawl_discipline discipline;
    bool read_only;
} pawl_txn_options;

/* A component's value for a spawn; for a batch, an array with a value per entity. */
typedef struct pawl_initial {
    const char *component;
    const void *data;
    size_t size; /* of one value */
} pawl_initial;

/* `options` may be null. Inside a system, use pawl_context_begin_side instead. */
PAWL_API pawl_status pawl_txn_begin(pawl_db *db, const pawl_txn_options *options, pawl_txn **txn);

/* Ends the transaction and its cursors, whatever the status (PAWL_MISUSE aside). `tsn` may be null;
 * a transaction that wrote nothing gets its snapshot's. On PAWL_OUTCOME_UNKNOWN, reopen to learn
 * whether the commit survived. After every other failure it was rolled back: PAWL_CONFLICT,
 * PAWL_DUPLICATE, PAWL_NOT_FOUND (a cascading link names no entity), PAWL_LIMIT and so on. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_commit(pawl_txn *txn, pawl_tsn *tsn);

/* Ends the transaction and its cursors, and drops what it staged. In-place writes stay. It leaves
 * pawl_last_error as it was. A null `txn` is ignored. */
PAWL_API pawl_status pawl_txn_rollback(pawl_txn *txn);

/* Begins, calls `body` and commits; on PAWL_CONFLICT it starts again, `attempts` times in all (0
 * means 100). Any other failure rolls back and is returned. `body` must not end the transaction. */
typedef pawl_status pawl_txn_body(pawl_txn *txn, void *user);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_retry(pawl_db *db, const pawl_txn_options *options,
                                                  uint32_t attempts, pawl_txn_body *body,
                                                  void *user, pawl_tsn *tsn);

/* Spawns `count` entities, all or none, and stores their final ids in `entities` (which may be
 * null). Components that `values` leaves out are zeroed and disabled. */
PAWL_API pawl_status pawl_txn_spawn(pawl_txn *txn, const char *archetype,
                                    const pawl_initial *values, size_t value_count, size_t count,
                                    pawl_entity *entities);

/* Also destroys whatever reaches the entity through PAWL_CASCADE links. */
PAWL_API pawl_status pawl_txn_destroy(pawl_txn *txn, pawl_entity entity);

/* Copy a component out or in. PAWL_NOT_FOUND for an entity that this transaction does not see,
 * PAWL_DISABLED for a disabled component, PAWL_INVALID for one that the archetype lacks. */
PAWL_API pawl_status pawl_txn_read(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_write(pawl_txn *txn, pawl_entity entity,
                                                  const char *component, const void *value,
                                                  size_t size);

/* A disabled component keeps its value, and is absent from queries and indexes. */
PAWL_API pawl_status pawl_txn_enable(pawl_txn *txn, pawl_entity entity, const char *component);
PAWL_API pawl_status pawl_txn_disable(pawl_txn *txn, pawl_entity entity, const char *component);

/* The name of the entity's archetype, which lives as long as the database; or null, with PAWL_OK,
 * when this transaction sees no such entity. */
PAWL_API pawl_status pawl_txn_archetype(pawl_txn *txn, pawl_entity entity, const char **archetype);

/* Makes the commit a conflict if another commit has changed or destroyed the entity since the
 * snapshot: the cure for write skew. A system's own transaction must have declared all of its
 * components. */
PAWL_API pawl_status pawl_txn_guard(pawl_txn *txn, pawl_entity entity);

/* The same calls by struct name. The last argument points to one, or it does not compile. */
/* clang-format off */
#ifdef __cplusplus
#define PAWL_TYPED_(Type, ...) (true ? (__VA_ARGS__) : (Type *)0)
#else
#define PAWL_TYPED_(Type, ...) \
    _Generic((__VA_ARGS__), Type *: (__VA_ARGS__), const Type *: (__VA_ARGS__))
#endif
/* clang-format on */
#define PAWL_READ(txn, entity, Struct, pointer) \
    pawl_txn_read(txn, entity, #Struct, PAWL_TYPED_(Struct, pointer), sizeof(Struct))
#define PAWL_WRITE(txn, entity, Struct, ...) \
    pawl_txn_write(txn, entity, #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct))
#define PAWL_INITIAL(Struct, ...) \
    { #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct) }

/* Spawns one entity (C only): PAWL_SPAWN(txn, "Player", &id, PAWL_INITIAL(Wallet, &wallet)). */
#define PAWL_SPAWN(txn, archetype, entity, ...)                         \
    pawl_txn_spawn(txn, archetype, (const pawl_initial[]){__VA_ARGS__}, \
                   sizeof((const pawl_initial[]){__VA_ARGS__}) / sizeof(pawl_initial), 1, entity)

#endif
