/* What a running system can reach: its transaction, side-transactions, commands and events.
 *
 * A context, and every handle that comes from it, is valid only on the thread that runs the
 * system's body, and only until that body returns. runtime.h explains systems, hooks and units, and
 * db.h fences and seals. */
#ifndef PAWL_CONTEXT_H
#define PAWL_CONTEXT_H

#include <pawl/txn.h>

/* Passed to each body of a system, and to the hooks. Pawl owns it. */
typedef struct pawl_context {
    void *user;       /* pawl_system.user; in a hook, pawl_runtime_options.user */
    uint64_t tick;    /* this tick's number, from 0, over the world's whole life */
    int64_t delta_ns; /* this tick's game time; 0 on the world's first tick */
    /* Game time so far, this tick's included. It stands still while the server is down. */
    int64_t time_ns;
    int64_t wall_ns; /* since 1970, read when the tick began */
    /* The seconds by which to advance the current rows. That is this tick's time, plus that of the
     * ticks in which the rows had no turn because of the system's divisor, its throttling, its
     * `amortize`, a failure or their realm's divisor. */
    float dt;

    /* The calling thread's number, below `worker_count`. Threads that run at once never share one,
     * so it can index an array. -1 in a hook. */
    int32_t worker;
    uint32_t worker_count;

    /* Which of the pieces of a parallel system's work this is; 0 of 1 in a serial system. A
     * parallel query's count follows its measured cost, so a deterministic game must not depend on
     * it. */
    uint32_t chunk;
    uint32_t chunk_count;
    /* In a parallel query: the rows of the current unit, counted in clusters of 64 rows of the
     * run's archetype. */
    uint32_t first_cluster;
    uint32_t cluster_count;
} pawl_context;

/* The system's own transaction; null without a database. The runtime commits it when the system
 * succeeds, and the system cannot end it. Its commit survives a crash only once a seal follows: a
 * logged fence, a flush, or an Immediate or Group commit.
 *
 * In a parallel system each unit sees the snapshot and its own writes, and all commit as one. Two
 * units that write the same component of an entity fail the system with PAWL_CONFLICT. */
PAWL_API pawl_txn *pawl_context_txn(pawl_context *context);

/* Begins a side-transaction: one that has the system's declared access, but commits on its own.
 * `options` may be null, and the defaults are Immediate and PAWL_COMMIT. Its commit survives the
 * system's failure, and the system's snapshot does not see it. The body must end it: one that is
 * left open is rolled back, and fails the system.
 *
 * Where a parallel query chooses its rows by realm or cell, a unit's side-transaction may not spawn
 * or move entities of the query's archetypes: the commit, or a write in place, is PAWL_DENIED. */
PAWL_API pawl_status pawl_context_begin_side(pawl_context *context, const pawl_txn_options *options,
                                             pawl_txn **txn);

/* A command is a change that is queued for the tick's fence. That applies all spawns, then the
 * attaches and detaches in their order, and then all destroys. Commands take effect exactly if the
 * system's commit does, across a crash too.
 *
 * A command that is refused sets pawl_last_error and is counted in pawl_runtime_stats, but does not
 * fail the system. Commands that pass `transaction_limit_bytes` do fail it. On a null handle every
 * call does nothing. */
typedef struct pawl_commands pawl_commands;

/* The handle to queue commands on. Null in a hook, in `should_run`, in `prepare`, and without a
 * database. */
PAWL_API pawl_commands *pawl_context_commands(pawl_context *context);

/* Queues `count` spawns, all or none, which share one value of each given component. Returns
 * `count`, or 0 if they are refused. `entities` gets their final ids, which are not alive until the
 * fence; it may be null, with a `capacity` of 0.
 *
 * The spawns are refused if their realm is missing or closing, or if they lie outside its bounds.
 * They are also refused if a cascading link names no entity that is alive or queued, or if a unique
 * key is taken: by a queued spawn, or by an entity whose destroy is not queued.
 *
 * A spawn that got its id comes alive, and until then its unique keys are reserved. If two units of
 * a parallel system reserve the same key, the system fails with PAWL_DUPLICATE. If the entity that
 * a cascading link names dies in this tick, the spawn goes with it. A system that both queues a key
 * and commits it in a side-transaction fails with PAWL_DUPLICATE too. */
PAWL_API size_t pawl_commands_spawn_many(pawl_commands *commands, const char *archetype,
                                         const pawl_initial *values, size_t value_count,
                                         size_t count, pawl_entity *entities, size_t capacity);

/* Queues one spawn, as pawl_commands_spawn_many does. Returns its id, or null if it is refused. */
PAWL_API pawl_entity pawl_commands_spawn(pawl_commands *commands, const char *archetype,
                                         const pawl_initial *values, size_t value_count);

/* C only: PAWL_QUEUE_SPAWN(commands, "Loot", PAWL_INITIAL(Item, &item)). */
#define PAWL_QUEUE_SPAWN(commands, archetype, ...)                                \
    pawl_commands_spawn(commands, archetype, (const pawl_initial[]){__VA_ARGS__}, \
                        sizeof((const pawl_initial[]){__VA_ARGS__}) / sizeof(pawl_initial))

/* Queues a destroy. Returns false if it is refused, as it is for a null entity. The entity stays
 * usable until the fence, and queuing it twice does no harm. So true does not mean that the caller
 * was first: to pay for a destroy, use pawl_commands_claim. Until the fence, other threads' commits
 * wait if they touch an archetype in the system's `destroys`. */
PAWL_API bool pawl_commands_destroy(pawl_commands *commands, pawl_entity entity);

/* Queues a destroy, and returns true, only if the entity is alive and nobody has queued its destroy
 * before. So exactly one caller gets a pickup. A parallel system may claim only the rows of the
 * unit that is running; any other claim fails the system with PAWL_DENIED, as does one of an
 * archetype that is not in `destroys`. */
PAWL_API PAWL_CHECKED_ bool pawl_commands_claim(pawl_commands *commands, pawl_entity entity);

/* Queue what pawl_txn_attach and pawl_txn_detach do, and return false if it is refused. The entity
 * may be a queued spawn. If it is dead by the fence, nothing happens. A component with a unique key
 * or a cascading link can be attached only in a transaction, since the fence cannot refuse it. A
 * component that is not in `writes` fails the system with PAWL_DENIED. */
PAWL_API PAWL_CHECKED_ bool pawl_commands_attach(pawl_commands *commands, pawl_entity entity,
                                                 const char *component, const void *value,
                                                 size_t size);
PAWL_API bool pawl_commands_detach(pawl_commands *commands, pawl_entity entity,
                                   const char *component);

#define PAWL_QUEUE_ATTACH(commands, entity, Struct, ...)                              \
    pawl_commands_attach(commands, entity, #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), \
                         sizeof(Struct))

/* How many commands this unit, or this serial system, has queued in this tick. A
 * `command_limit` caps that number. */
PAWL_API size_t pawl_commands_pending(const pawl_commands *commands);

/* A queue carries events of one type from the systems that declare it in `emits` to each system
 * that declares it in `consumes`. Events arrive in the order of their systems, and within a system
 * in the order of its rows or chunks, whatever the number of workers. Those that wait for a
 * consumer are stored, unless the queue is Transient; see pawl_queue_options. */
typedef struct pawl_queue pawl_queue;
typedef struct pawl_writer pawl_writer;

/* Gives a writer for the queue. PAWL_DENIED if the system did not declare it in `emits`,
 * PAWL_INVALID if `type` is not the queue's, and PAWL_MISUSE in a hook. A null `queue` gives a null
 * writer, which does nothing. */
PAWL_API pawl_status pawl_context_writer(pawl_context *context, pawl_queue *queue, const char *type,
                                         pawl_writer **writer);

/* Copies one event into the writer. It is delivered with the system's commit. The wrong size fails
 * the system. So does a full queue, with PAWL_LIMIT and the name of the consumer that is behind,
 * unless the queue has `drops_oldest`. */
PAWL_API void pawl_writer_push(pawl_writer *writer, const void *event, size_t size);

/* Copies out all the events that this system has not had yet, and sets `count` to their number.
 * `size` is that of one event. If there are more than `capacity`, it takes none and returns
 * PAWL_LIMIT, still with their number in `count`. If the system fails, it gets the same events
 * again.
 *
 * A parallel system drains in `prepare`; in its chunks that is PAWL_MISUSE, as it is in a hook.
 * PAWL_DENIED if the system did not declare the queue in `consumes`. A null `queue` is empty. */
PAWL_API pawl_status pawl_context_drain(pawl_context *context, pawl_queue *queue, const char *type,
                                        void *events, size_t size, size_t capacity, size_t *count);

/* Takes the same events as pawl_context_drain, under the same rules, but lends them instead of
 * copying them, however many they are. Pawl owns the array, which is valid until the body returns,
 * and from `prepare` until the last chunk has. `*events` is null if there are none. */
PAWL_API pawl_status pawl_context_borrow(pawl_context *context, pawl_queue *queue, const char *type,
                                         size_t size, const void **events, size_t *count);

/* The same four calls, with the type's name and size taken from its struct. For PAWL_BORROW,
 * `events` points to a `const Struct *`. */
#define PAWL_WRITER(context, queue, Struct, writer) \
    pawl_context_writer(context, queue, #Struct, writer)
#define PAWL_PUSH(writer, Struct, ...) \
    pawl_writer_push(writer, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct))
#define PAWL_DRAIN(context, queue, Struct, events, capacity, count)                          \
    pawl_context_drain(context, queue, #Struct, PAWL_TYPED_(Struct, events), sizeof(Struct), \
                       capacity, count)
#define PAWL_BORROW(context, queue, Struct, events, count)       \
    pawl_context_borrow(context, queue, #Struct, sizeof(Struct), \
                        (const void **)(true ? (events) : (const Struct **)0), count)

/* An arrival or a departure: an entity has gained or lost a component. It gains one by a spawn, an
 * attach or an enable, and loses it by a destroy, a cascade, a detach or a disable. What one commit
 * does and undoes again is neither, and nor is what a migration does. */
typedef struct pawl_transition {
    pawl_entity entity;
    /* For a departure, the last value that it had, aligned to 16 bytes; zeroes for a Transient
     * component or a tag. Null for an arrival. */
    const void *lost;
} pawl_transition;

/* Lends the transitions of a component that the system has in `transitions`, since its last run
 * that asked for them and committed. They are ordered by id, and those of one entity as they
 * happened. `size` is that of the component. The array is valid until the body returns, and from
 * `prepare` until the last chunk has. A gate may look at them, which takes none. PAWL_DENIED for
 * another component. A lack of memory here also fails the system. */
PAWL_API pawl_status pawl_context_transitions(pawl_context *context, const char *component,
                                              size_t size, const pawl_transition **transitions,
                                              size_t *count);

#define PAWL_TRANSITIONS(context, Struct, transitions, count) \
    pawl_context_transitions(context, #Struct, sizeof(Struct), transitions, count)

/* Lends the contents of an unbounded field of a lost value, as pawl_txn_get would have. They live
 * as long as the value. PAWL_INVALID unless `member` points to that field's member in a `lost`
 * value which this run was given. */
PAWL_API pawl_status pawl_context_lost_contents(pawl_context *context, const void *member,
                                                const void **elements);

#endif
