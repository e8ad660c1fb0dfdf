/* Transactions. Each reads a snapshot: the world as of the last commit before it began. By default
 * they are serializable: a commit is a conflict if another has changed what it read or wrote.
 *
 * A transaction belongs to the thread that began it; from another thread, every call is
 * PAWL_MISUSE. A call that fails changes nothing, and the transaction goes on. There are two
 * exceptions, after which every later call fails too: the transaction has expired (PAWL_EXPIRED),
 * or a page could not be read back from the store.
 *
 * Reading Versioned data never waits. Reaching any other data, and committing, wait for any running
 * system whose declared access collides with them.
 *
 * Commit-only values (schema.h) are read live, but never with half of a commit. So in a transaction
 * that reads them, read-only or not, any read can be PAWL_CONFLICT. */
#ifndef PAWL_TXN_H
#define PAWL_TXN_H

#include <pawl/base.h>

enum { PAWL_MAX_TRANSACTIONS = 4096 }; /* open at once */

/* When a commit reaches the disk. In every mode other transactions see it at once, and a crash
 * keeps a prefix of the commits. */
typedef enum pawl_durability {
    PAWL_DEFAULT_DURABILITY = 0, /* Immediate; Deferred for a system's own transaction */
    PAWL_IMMEDIATE = 1,          /* commit returns once it is on disk */
    PAWL_GROUP = 2,              /* returns at once; a crash can lose the last group interval */
    PAWL_DEFERRED = 3 /* returns at once; a crash can lose it until a flush, fence or close */
} pawl_durability;

/* How an application's transaction or a side-transaction writes PAWL_SINGLE_VERSION components. */
typedef enum pawl_discipline {
    PAWL_DEFAULT_DISCIPLINE = 0, /* PAWL_COMMIT */
    /* Writes are staged, and atomic with the commit. If a value that the transaction read has
     * changed since, the commit is a conflict. */
    PAWL_COMMIT = 1,
    /* Writes go in place at once, and the next seal (db.h) saves them. This gives up
     * rollback, conflicts and atomicity with the commit. */
    PAWL_TICK_FENCE = 2
} pawl_discipline;

/* What the commit of an application's transaction or a side-transaction checks. */
typedef enum pawl_isolation {
    /* All that it read and wrote: by id or by key, found or not, and by queries and counts. A read
     * by id or by key conflicts only with a change to what it read. An index range conflicts with
     * changes to its entities, an area with those in the cells that it touches, and a scan with
     * those in its columns. Transient values are not checked, nor SingleVersion ones under
     * PAWL_TICK_FENCE. */
    PAWL_SERIALIZABLE = 0,
    /* Only what it wrote or guarded, and the live values that it was given. This gives up
     * serializability: two transactions can each read what the other writes, and both commit. */
    PAWL_SNAPSHOT_ISOLATION = 1
} pawl_isolation;

typedef struct pawl_txn_options {
    pawl_durability durability;
    pawl_discipline discipline;
    bool read_only;
    pawl_isolation isolation;
} pawl_txn_options;

/* A component's first value, for a spawn. PAWL_INITIAL fills it in, and PAWL_INITIAL_TAG for a tag.
 * An attachable component is attached, for which a system needs it in `writes`. With the name
 * "Component.field", it is the contents of an unbounded field; see values.h. */
typedef struct pawl_initial {
    const char *component;
    const void *data;    /* one value; for pawl_txn_spawn, an array of one for each entity */
    size_t size;         /* of one value */
    size_t element_size; /* of an unbounded field, which is checked unless it is 0 */
} pawl_initial;

/* Begins a transaction, which the caller ends with pawl_txn_commit or pawl_txn_rollback. `options`
 * may be null. PAWL_LIMIT if PAWL_MAX_TRANSACTIONS are open. PAWL_MISUSE inside a system, which
 * uses pawl_context_txn or pawl_context_begin_side instead. On failure `*txn` is null. */
PAWL_API pawl_status pawl_txn_begin(pawl_db *db, const pawl_txn_options *options, pawl_txn **txn);

/* Validates and publishes the writes, and waits for the disk if the transaction is Immediate. It
 * ends the transaction and its cursors, whatever the status, except for PAWL_MISUSE.
 *
 * An Immediate transaction that is not read-only waits until what it read is durable, even if it
 * wrote nothing, or broke a unique key or a link.
 *
 * `tsn`, which may be null, gets the commit's TSN, or the snapshot's if nothing was written. After
 * PAWL_OUTCOME_UNKNOWN, reopen to learn whether the commit survived. After every other failure the
 * transaction was rolled back: PAWL_CONFLICT, PAWL_DUPLICATE, PAWL_NOT_FOUND (a cascading link
 * names no entity), PAWL_LIMIT and so on. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_commit(pawl_txn *txn, pawl_tsn *tsn);

/* Ends the transaction and its cursors, and drops what it staged. Transient and PAWL_TICK_FENCE
 * writes stay. It leaves pawl_last_error as it was. A null `txn` is ignored. PAWL_MISUSE for a
 * system's own transaction, which the runtime ends. */
PAWL_API pawl_status pawl_txn_rollback(pawl_txn *txn);

/* Begins a transaction, calls `body` and commits. On PAWL_CONFLICT it starts again, for `attempts`
 * tries in all (0 means 100), so `body` should change nothing outside its transaction. Any other
 * failure rolls back and is returned; an Immediate transaction first waits until what it read is
 * durable. `body` must not end the transaction. `options` and `tsn` may be null. */
typedef pawl_status pawl_txn_body(pawl_txn *txn, void *user);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_retry(pawl_db *db, const pawl_txn_options *options,
                                                  uint32_t attempts, pawl_txn_body *body,
                                                  void *user, pawl_tsn *tsn);

/* A point in a transaction to which it can be rolled back. Zero is null. */
typedef struct pawl_savepoint {
    uint64_t id;
} pawl_savepoint;

/* Sets a savepoint, in any kind of transaction. Savepoints nest. They end with the transaction, and
 * in a system when the body returns. While there is one, each write also keeps what it replaces,
 * which counts towards `transaction_limit_bytes`.
 *
 * This call and the next take in what has been written to the columns of the runs in hand
 * (query.h). They are PAWL_MISUSE in a predicate. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_savepoint(pawl_txn *txn, pawl_savepoint *savepoint);

/* Undoes the writes, spawns, destroys and guards since the savepoint. On a system's own transaction
 * it also undoes the commands, the events that were emitted and taken, and what was done to
 * clients. Transient and PAWL_TICK_FENCE writes stay, the commit still checks what was read, and no
 * id is given again.
 *
 * The savepoint stays, and later ones end. PAWL_INVALID for one that has ended. The runs in hand
 * show the restored values. A cursor that was opened after the savepoint can only be closed. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_rollback_to(pawl_txn *txn, pawl_savepoint savepoint);

/* Ends the savepoint and all later ones, and keeps what was done since. */
PAWL_API pawl_status pawl_txn_release(pawl_txn *txn, pawl_savepoint savepoint);

/* Spawns `count` entities, all or none, and stores their final ids in `entities`, which may be
 * null. Components that `values` leaves out are zeroed and disabled. PAWL_LIMIT past
 * `transaction_limit_bytes`. */
PAWL_API pawl_status pawl_txn_spawn(pawl_txn *txn, const char *archetype,
                                    const pawl_initial *values, size_t value_count, size_t count,
                                    pawl_entity *entities);

/* Destroys the entity, and every entity that reaches it through PAWL_CASCADE links. Returns
 * PAWL_NOT_FOUND if it is not alive, or if a system has claimed it (pawl_commands_claim). */
PAWL_API pawl_status pawl_txn_destroy(pawl_txn *txn, pawl_entity entity);

/* Copy a component of `size` bytes out of or into the world. PAWL_NOT_FOUND for an entity that this
 * transaction does not see, PAWL_DISABLED for a component that is disabled or not attached, and
 * PAWL_INVALID for a component that the archetype lacks or for the wrong size. */
PAWL_API pawl_status pawl_txn_read(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size);
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_write(pawl_txn *txn, pawl_entity entity,
                                                  const char *component, const void *value,
                                                  size_t size);

/* Enable or disable one component of an entity. A disabled component keeps its value, but cannot be
 * read or written by id, and is absent from queries and indexes. */
PAWL_API pawl_status pawl_txn_enable(pawl_txn *txn, pawl_entity entity, const char *component);
PAWL_API pawl_status pawl_txn_disable(pawl_txn *txn, pawl_entity entity, const char *component);

/* Gives a living entity an attachable component, enabled. If it has that already, this writes and
 * enables it. For a tag, `value` is null and `size` is 0. PAWL_INVALID for a component that is not
 * attachable, or not to this archetype. A system needs it in `writes`, and may be parallel. */
PAWL_API PAWL_CHECKED_ pawl_status pawl_txn_attach(pawl_txn *txn, pawl_entity entity,
                                                   const char *component, const void *value,
                                                   size_t size);

/* Removes it with its value, if the entity has it. Destroying an entity detaches all that it has.
 */
PAWL_API pawl_status pawl_txn_detach(pawl_txn *txn, pawl_entity entity, const char *component);

/* Tells whether the entity has a component or a tag, enabled. PAWL_NOT_FOUND for an entity that
 * this transaction does not see. */
PAWL_API pawl_status pawl_txn_has(pawl_txn *txn, pawl_entity entity, const char *component,
                                  bool *has);

/* Gives the name of the entity's archetype, which lives as long as the database. If this
 * transaction sees no such entity, it gives null and returns PAWL_OK. */
PAWL_API pawl_status pawl_txn_archetype(pawl_txn *txn, pawl_entity entity, const char **archetype);

/* Makes the commit a conflict if another commit has changed or destroyed the entity since the
 * snapshot. Under PAWL_SNAPSHOT_ISOLATION, guard what a decision was read from. To call it on its
 * own transaction, a system must have declared all of the entity's components. */
PAWL_API pawl_status pawl_txn_guard(pawl_txn *txn, pawl_entity entity);

/* PAWL_READ, PAWL_WRITE and PAWL_INITIAL take the component's name and size from its struct. The
 * last argument must point to such a struct, or the call does not compile. */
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
    { #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct), 0 }

#define PAWL_INITIAL_TAG(name) \
    { name, NULL, 0, 0 }
#define PAWL_ATTACH(txn, entity, Struct, ...) \
    pawl_txn_attach(txn, entity, #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct))
#define PAWL_ATTACH_TAG(txn, entity, name) pawl_txn_attach(txn, entity, name, NULL, 0)

/* The null entity, which stands for a singleton's own: PAWL_READ(txn, PAWL_SINGLETON, Rules, &r).
 */
#ifdef __cplusplus
#define PAWL_SINGLETON (pawl_entity{0})
#else
#define PAWL_SINGLETON ((pawl_entity){0})
#endif

/* Spawns one entity (C only): PAWL_SPAWN(txn, "Player", &id, PAWL_INITIAL(Wallet, &wallet)). */
#define PAWL_SPAWN(txn, archetype, entity, ...)                         \
    pawl_txn_spawn(txn, archetype, (const pawl_initial[]){__VA_ARGS__}, \
                   sizeof((const pawl_initial[]){__VA_ARGS__}) / sizeof(pawl_initial), 1, entity)

#endif
