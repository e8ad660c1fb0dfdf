/* For tools that do not have the game's structs: reading a world's schema and all of its state, and
 * building a new world from them. Any thread may call the pawl_db_ functions. */
#ifndef PAWL_TOOLS_H
#define PAWL_TOOLS_H

#include <pawl/db.h>
#include <pawl/txn.h>

/* Give the stored schema a part at a time, by `number` from 0, and null past the last. Pawl owns
 * the results, which live as long as the database.
 *
 * Components and archetypes come in the order of their names. So do the names in an archetype's
 * list, which has commas and no spaces. A component's `fields` is null here: ask pawl_db_field.
 * Fields come in the order of their offsets, with PAWL_INDEXED set wherever another flag implies
 * it. The members of a single struct come as fields, such as "cost.gold". The archetypes include
 * those of singletons. All this can be declared again as it is. */
PAWL_API const pawl_component *pawl_db_component(const pawl_db *db, size_t number);
PAWL_API const pawl_field *pawl_db_field(const pawl_db *db, const char *component, size_t number);
PAWL_API const pawl_archetype *pawl_db_archetype(const pawl_db *db, size_t number);

/* As pawl_txn_read, but it also reads the value that a disabled component keeps, and says in
 * `enabled` which it was. For a tag, `value` may be null. PAWL_DISABLED for a component that is not
 * attached. */
PAWL_API pawl_status pawl_txn_peek(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size, bool *enabled);

/* Copies out the contents of an unbounded field, enabled or not, and keeps nothing in memory.
 * `size` must be theirs in bytes, which follows from the field's member. */
PAWL_API pawl_status pawl_txn_peek_contents(pawl_txn *txn, pawl_entity entity, const char *field,
                                            void *contents, size_t size);

/* Counters are what a world holds besides its entities: its clocks, the ids that it has handed out,
 * and the times from which the `dt` of systems and realms with a divisor is worked out. Among the
 * names are "tsn", "ticks_fenced", "ticks_begun" and "game_time_ns". A world whose last tick was
 * cut also has "cut_tick", which is that tick's number, and "turn:NAME" for each of its systems. */
typedef struct pawl_counter {
    const char *name;
    uint64_t value; /* below 2^63 */
} pawl_counter;

/* Calls `visit` for every counter, with the values of one moment. A name is valid until `visit`
 * returns. If `visit` fails, the call ends with that status. */
typedef pawl_status pawl_counter_visitor(void *user, const pawl_counter *counter);
PAWL_API pawl_status pawl_db_counters(pawl_db *db, pawl_counter_visitor *visit, void *user);

/* A system that consumes a stored queue. */
typedef struct pawl_stored_consumer {
    const char *name;
    size_t taken;      /* how many of the queue's events, from the first on, it has had */
    uint32_t failures; /* of its last runs, in a row */
} pawl_stored_consumer;

/* The events that a world holds for one queue, oldest first. The transitions that wait for a system
 * come as a queue too: it has the component's name, the type "pawl_transition", and events of 16
 * bytes, of which a departure takes several. It comes even if it is empty. */
typedef struct pawl_stored_queue {
    const char *name;
    const char *type; /* the name of the events' struct */
    size_t event_size;
    const void *events;
    size_t event_count;
    const pawl_stored_consumer *consumers;
    size_t consumer_count;
    /* No consumer will get these events: the one that is listed kept failing, or is gone. A queue's
     * name comes once for its waiting events of each size, and once for each batch set aside. */
    bool set_aside;
} pawl_stored_queue;

/* Calls `visit` for every queue that holds events, with a copy from one moment, which is valid
 * until `visit` returns. If `visit` fails, the call ends with that status. */
typedef pawl_status pawl_stored_queue_visitor(void *user, const pawl_stored_queue *queue);
PAWL_API pawl_status pawl_db_stored_queues(pawl_db *db, pawl_stored_queue_visitor *visit,
                                           void *user);

/* A builder writes a new world whose entities have given ids. One thread at a time may call it. */
typedef struct pawl_builder pawl_builder;

/* Starts a builder, which the caller ends with pawl_builder_finish or pawl_builder_cancel. `path`
 * follows the rules for the destination of pawl_backup, and no open accepts it before the builder
 * has finished. `options` gives the schema and the callbacks. */
PAWL_API pawl_status pawl_builder_begin(const char *path, const pawl_options *options,
                                        pawl_builder **builder);

/* Call it for each counter that pawl_db_counters gave. PAWL_MISUSE after the first
 * pawl_builder_add. */
PAWL_API pawl_status pawl_builder_set_counter(pawl_builder *builder, const char *name,
                                              uint64_t value);

/* Adds an entity. According to the counters, its id must have been handed out for that archetype.
 * As in a spawn, components that `values` leaves out are zeroed and disabled. Those that the list
 * `disabled` names keep their value, but are disabled. `values` may also attach components, and
 * give the contents of unbounded fields. A singleton that is not added gets its default. A call
 * that fails with PAWL_INVALID changes nothing. */
PAWL_API pawl_status pawl_builder_add(pawl_builder *builder, pawl_entity entity,
                                      const char *archetype, const pawl_initial *values,
                                      size_t value_count, const char *disabled);

/* Adds a copy of a queue that pawl_db_stored_queues gave. PAWL_INVALID if no world could hold it,
 * or if events of that size wait under its name already. A call that fails changes nothing. */
PAWL_API pawl_status pawl_builder_add_queue(pawl_builder *builder, const pawl_stored_queue *queue);

/* Checks the world as pawl_check does, makes it durable and frees the builder. PAWL_INVALID for an
 * id or a unique key that occurs twice, a cascading link that names no entity, or counters that
 * contradict each other. Any failure has the effect of pawl_builder_cancel. */
PAWL_API pawl_status pawl_builder_finish(pawl_builder *builder);

/* Frees the builder and removes what it wrote, with the folder if the builder made it. It leaves
 * pawl_last_error as it was. A null `builder` is ignored. */
PAWL_API void pawl_builder_cancel(pawl_builder *builder);

#endif
