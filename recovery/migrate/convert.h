/* Turns stored values into declared ones. */
#ifndef PAWL_RECOVERY_MIGRATE_CONVERT_H
#define PAWL_RECOVERY_MIGRATE_CONVERT_H

#include "recovery/migrate/migration.h"

/* Returns whether `to` can hold every value of `from`. Longer opaque bytes cannot, since they
 * may be an array of structs that have grown. */
bool field_widens(const schema_field *from, const schema_field *to);

/* Writes one entity's value for a declared column to `to`. `from` is the stored value, or null
 * if there is none. A failed function or an invalid result refuses the migration. */
pawl_status convert_value(migration *plan, const schema_archetype *archetype, uint32_t column,
                          pawl_entity entity, const uint8_t *from, uint8_t *to);

/* Returns the declared columns that are enabled, given the stored ones that are. */
uint64_t convert_enabled(const migration *plan, const schema_archetype *archetype,
                         uint64_t enabled);

/* Appends the queued commands in their new form, without those for dropped archetypes. */
pawl_status convert_commands(migration *plan, const byte_buffer *from, byte_buffer *to);

#endif
