/* What a system has declared that it touches, and which systems collide because of that. */
#ifndef PAWL_ECS_SCHEDULE_ACCESS_H
#define PAWL_ECS_SCHEDULE_ACCESS_H

#include "ecs/schedule/catalog.h"

/* Fills in the plan's access sets and queues from its declaration. A system that declares nothing
 * gets everything. Without a schema, new names join the catalog's resources. */
pawl_status system_declare_access(system_catalog *catalog, system_plan *plan);

/* Lets the system destroy entities of the archetype. */
void system_allow_destroy(const db_schema *schema, system_plan *plan,
                          const schema_archetype *archetype);

/* Gives the system all access, and makes it run alone. `schema` may be null. */
void system_allow_everything(const db_schema *schema, system_plan *plan);

/* Whether two systems must not run at the same time. */
bool systems_collide(const system_plan *a, const system_plan *b);

/* Whether the system may spawn, destroy, or write a component that is not Transient. */
bool system_may_change_stored(const db_schema *schema, const system_plan *plan);

#endif
