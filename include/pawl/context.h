/* What a running system can reach: its transaction, side-transactions, commands and events.
 * A context, and all that comes from it, is for the thread that runs the body, until that returns.
 */
#ifndef PAWL_CONTEXT_H
#define PAWL_CONTEXT_H

#include <pawl/txn.h>

typedef struct pawl_context {
    void *user;       /* the system's; in a hook, the runtime's */
    uint64_t tick;    /* from 0, over the world's whole life */
    int64_t delta_ns; /* this tick's game time; 0 on the world's first tick */
    int64_t time_ns;  /* game time so far, this tick's included; still while the server is down */
    int64_t wall_ns;  /* since 1970, read when the tick began */
    /* The seconds to step the rows in hand by: those of this tick, and of the ticks that the
     * system's divisor, its throttling, its amortising or the realm's divisor passed over. */
    float dt;

    /* Threads that run at once never share a slot, so it can index an array. -1 in a hook. */
    int32_t worker;
    uint32_t worker_count;

    /* 0 of 1 in a serial system. A parallel query's count follows its measured cost, so a
     * deterministic game lets nothing depend on it. */
    uint32_t chunk;
    uint32_t chunk_count;
    /* In a parallel query: the unit in hand, in clusters of 64 rows of the run's archetype. */
    uint32_t first_cluster;
    uint32_t cluster_count;
} pawl_context;

/* The system's own transaction; null without a database. The runtime commits it, and the system
 * cannot end it. Its commit survives a crash only once a seal follows: a logged fence, a flush, or
 * a commit by the application or a side-transaction.
 *
 * In a parallel system each unit sees the snapshot and its own writes, and all commit as one. Two
 * units that write the same component of an entity fail the system with PAWL_CONFLICT. */
PAWL_API pawl_txn *pawl_context_txn(pawl_context *context);

/* Begins a transaction with the system's rights that commits on its own, by default Immediate and
 * under PAWL_COMMIT. It survives the system's failure, and the system's snapshot does not see it.
 * One left open when the body returns is rolled back, and fails the system.
 *
 * Where a parallel query chooses its rows by realm or cell, a unit's side-transaction may not spawn
 * or move entities of the query's archetypes: the commit, or a write in place, is PAWL_DENIED. */
PAWL_API pawl_status pawl_context_begin_side(pawl_context *context, const pawl_txn_options *options,
                                             pawl_txn **txn);

/* Commands queue spawns and destroys for the fence, which applies all spawns and then all destroys.
 * They count exactly if the system's commit does, across a crash too. A refusal sets
 * pawl_last_error, is counted in pawl_runtime_stats, and does not fail the system. On a null handle
 * every call does nothing. */
typedef struct pawl_commands pawl_commands;

/* Null in a hook, a gate or a prepare step, and without a database. */
PAWL_API pawl_commands *pawl_context_commands(pawl_context *context);

/* Queues `count` spawns that share one value of each given component, all or none, and returns
 * `count` or 0. `entities` gets their final ids, which are not alive until the fence. It may be
 * null, with a `capacity` of 0. A realm that is missing or closing, or whose bounds they lie
 * outside, refuses them. The fence drops a spawn that breaks a unique index, or whose cascading
 * link names nothing. */
PAWL_API size_t pawl_commands_spawn_many(pawl_commands *commands, const char *archetype,
                                         const pawl_initial *values, size_t value_count,
                                         size_t count, pawl_entity *entities, size_t capacity);

/* Queues one spawn. Null if it is refused. */
PAWL_API pawl_entity pawl_commands_spawn(pawl_commands *commands, const char *archetype,
                                         const pawl_initial *values, size_t value_count);

/* C only: PAWL_QUEUE_SPAWN(commands, "Loot", PAWL_INITIAL(Item, &item)). */
#define PAWL_QUEUE_SPAWN(commands, archetype, ...)                                \
    pawl_commands_spawn(commands, archetype, (const pawl_initial[]){__VA_ARGS__}, \
                        sizeof((const pawl_initial[]){__VA_ARGS__}) / sizeof(pawl_initial))

/* False if it is refused, as a null entity is. One that is dead by the fence does no harm. Until
 * the fence, other threads' commits on the system's `destroys` wait. */
PAWL_API bool pawl_commands_destroy(pawl_commands *commands, pawl_entity entity);

/* The spawns and destroys that this unit has queued in this tick, which `command_limit` caps. */
PAWL_API size_t pawl_commands_pending(const pawl_commands *commands);

/* A queue carries events of one type from the systems that declare it in `emits` to each of those
 * that declare it in `consumes`. Events come in the order of their systems, and within one in the
 * order of its rows or chunks, whatever the workers. They are never stored. */
typedef struct pawl_queue pawl_queue;
typedef struct pawl_writer pawl_writer;

/* A null `queue` gives a null writer, which does nothing. PAWL_MISUSE in a hook. */
PAWL_API pawl_status pawl_context_writer(pawl_context *context, pawl_queue *queue, const char *type,
                                         pawl_writer **writer);

/* The event counts once the system has committed. If the queue is full by then it is dropped, and
 * counted. The wrong size fails the system. */
PAWL_API void pawl_writer_push(pawl_writer *writer, const void *event, size_t size);

/* Copies out all the events that this system has not had yet. If they are more than `capacity`, it
 * takes none and returns PAWL_LIMIT, with their number in `count`. If the system fails, it gets
 * them again. A parallel system drains in its prepare step. A null `queue` is empty. */
PAWL_API pawl_status pawl_context_drain(pawl_context *context, pawl_queue *queue, const char *type,
                                        void *events, size_t size, size_t capacity, size_t *count);

#define PAWL_WRITER(context, queue, Struct, writer) \
    pawl_context_writer(context, queue, #Struct, writer)
#define PAWL_PUSH(writer, Struct, ...) \
    pawl_writer_push(writer, PAWL_TYPED_(Struct, __VA_ARGS__), sizeof(Struct))
#define PAWL_DRAIN(context, queue, Struct, events, capacity, count)                          \
    pawl_context_drain(context, queue, #Struct, PAWL_TYPED_(Struct, events), sizeof(Struct), \
                       capacity, count)

#endif
