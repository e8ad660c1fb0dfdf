/* Carries the gaps of a component along: the bytes between and after its fields. They are mostly
 * padding, but may hold a member that nobody has described, such as a bit-field. */
#ifndef PAWL_RECOVERY_MIGRATE_GAPS_H
#define PAWL_RECOVERY_MIGRATE_GAPS_H

#include "recovery/migrate/migration.h"

/* Finds a declared gap for each stored one, once the component's fields are planned. Adds a step
 * for stored bytes that have no place to go. */
pawl_status gaps_plan(migration *plan, component_plan *planned, const schema_component *to);

#endif
