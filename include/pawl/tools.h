/* For programs that know no structs: reading a world's schema and all of its state, and building a
 * new world from them. Any thread may ask a database. */
#ifndef PAWL_TOOLS_H
#define PAWL_TOOLS_H

#include <pawl/db.h>
#include <pawl/txn.h>

/* The stored schema, a part at a time; null past the last. Components and archetypes come in the
 * order of their names, and so does an archetype's list, which has commas and no spaces. Fields
 * come in the order of their offsets, with PAWL_INDEXED set wherever another flag implies it. A
 * component's `fields` is null here. The results live as long as the database. */
PAWL_API const pawl_component *pawl_db_component(const pawl_db *db, size_t number);
PAWL_API const pawl_field *pawl_db_field(const pawl_db *db, const char *component, size_t number);
PAWL_API const pawl_archetype *pawl_db_archetype(const pawl_db *db, size_t number);

/* As pawl_txn_read, but a disabled component is no failure, and gives the value that it keeps. */
PAWL_API pawl_status pawl_txn_peek(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size, bool *enabled);

/* What a world holds besides its entities: its clocks, the ids that it has handed out, and what
 * steers its strides. Among the names are "tsn", "ticks_fenced", "ticks_begun" and "game_time_ns".
 */
typedef struct pawl_counter {
    const char *name;
    uint64_t value; /* below 2^63 */
} pawl_counter;

/* Visits them all, as of one moment. A name is valid until `visit` returns, and its failure ends
 * the call. */
typedef pawl_status pawl_counter_visitor(void *user, const pawl_counter *counter);
PAWL_API pawl_status pawl_db_counters(pawl_db *db, pawl_counter_visitor *visit, void *user);

/* Builds a new world whose entities have given ids. One thread at a time may call it. */
typedef struct pawl_builder pawl_builder;

/* `path` is as the destination of pawl_backup, and no open accepts it before the builder has
 * finished. `options` gives the schema and the callbacks. */
PAWL_API pawl_status pawl_builder_begin(const char *path, const pawl_options *options,
                                        pawl_builder **builder);

/* Before the first entity, for each counter that pawl_db_counters gave. */
PAWL_API pawl_status pawl_builder_set_counter(pawl_builder *builder, const char *name,
                                              uint64_t value);

/* Adds an entity, whose id must be one that the counters say was handed out for its archetype. As
 * in a spawn, components that `values` leaves out are zeroed and disabled; those in the list
 * `disabled` keep their value. A call that fails with PAWL_INVALID changes nothing. */
PAWL_API pawl_status pawl_builder_add(pawl_builder *builder, pawl_entity entity,
                                      const char *archetype, const pawl_initial *values,
                                      size_t value_count, const char *disabled);

/* Checks the world as pawl_check does, makes it durable and frees the builder. PAWL_INVALID for an
 * id or a unique key that comes twice, or a cascading link that names nothing. After a failure it
 * is as if cancelled. */
PAWL_API pawl_status pawl_builder_finish(pawl_builder *builder);

/* Frees the builder, and removes what it wrote, with the folder if it made that. It leaves
 * pawl_last_error as it was. A null `builder` is ignored. */
PAWL_API void pawl_builder_cancel(pawl_builder *builder);

#endif
