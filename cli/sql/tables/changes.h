/* The changes that SQL makes to a world whose write transaction is open. After a failure, roll back
 * to a savepoint from before the call. */
#ifndef CLI_SQL_TABLES_CHANGES_H
#define CLI_SQL_TABLES_CHANGES_H

#include "values.h"
#include "world.h"

/* What a statement has given to one field. */
typedef struct {
    bool is_given;
    SqlContents contents; /* if the field is unbounded */
} SqlGiven;

/* What a component is to become. */
typedef struct {
    const pawl_component *component;
    const uint8_t *value;  /* null: disabled, or detached if it is attachable */
    const SqlGiven *given; /* for each of its fields; contents that are not given stay */
} SqlChange;

pawl_status sql_change_spawn(SqlWorld *world, const char *archetype, const SqlChange *changes,
                             size_t count, pawl_entity *entity);
pawl_status sql_change_set(SqlWorld *world, pawl_entity entity, SqlChange change);

/* An entity that a cascade has destroyed already is no failure. */
pawl_status sql_change_destroy(SqlWorld *world, pawl_entity entity);

#endif
