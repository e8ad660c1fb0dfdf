/* The changes that SQL makes to a world whose write transaction is open. After a failure, roll back
 * to a savepoint from before the call. */
#ifndef CLI_SQL_TABLES_CHANGES_H
#define CLI_SQL_TABLES_CHANGES_H

#include "world.h"

/* `values` has an entry for each part of `table`. In both calls, a null value means a disabled
 * component. */
pawl_status sql_change_spawn(SqlWorld *world, const char *archetype, const SqlTable *table,
                             const uint8_t *const *values, pawl_entity *entity);
pawl_status sql_change_set(SqlWorld *world, pawl_entity entity, const SqlComponent *component,
                           const uint8_t *value);

/* An entity that a cascade has destroyed already is no failure. */
pawl_status sql_change_destroy(SqlWorld *world, pawl_entity entity);

#endif
