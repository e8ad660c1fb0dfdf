#ifndef PAWL_RECOVERY_MIGRATE_CONVERT_H
#define PAWL_RECOVERY_MIGRATE_CONVERT_H

/* Turns stored values into declared ones. The unbounded fields of both hold pointers, which last
 * until the caller releases the plan's `scratch`. */

#include "recovery/migrate/migration.h"

/* Returns whether `to` can hold every value of `from`. Longer opaque bytes cannot, since they
 * may be an array of structs that have grown. The members of structs are judged apart. */
bool field_widens(const schema_field *from, const schema_field *to);

/* Whether the elements of a field that keeps its values also keep their bytes. */
bool field_keeps_bytes(const field_plan *planned, const schema_field *to);

/* Writes one entity's value of a declared component to `to`. `from` is the stored value, or null
 * if there is none. A failed function or an invalid result refuses the migration. */
pawl_status convert_component(migration *plan, const schema_component *component,
                              pawl_entity entity, const uint8_t *from, uint8_t *to);

/* Does the same with the defaults and functions that hold for a declared column. */
pawl_status convert_value(migration *plan, const schema_archetype *archetype, uint32_t column,
                          pawl_entity entity, const uint8_t *from, uint8_t *to);

/* Returns the declared columns that are enabled, given the stored ones that are. */
uint64_t convert_enabled(const migration *plan, const schema_archetype *archetype,
                         uint64_t enabled);

/* Tells whether an entity keeps the attached component that `heir` continues. It does not if its
 * archetype is dropped, or can no longer have it. The latter is refused without consent. */
pawl_status convert_carrier(migration *plan, const schema_component *heir, pawl_entity entity,
                            bool *keeps);

#endif
