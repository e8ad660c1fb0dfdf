/* Turns stored values into declared ones. */
#ifndef PAWL_RECOVERY_MIGRATE_CONVERT_H
#define PAWL_RECOVERY_MIGRATE_CONVERT_H

#include "recovery/migrate/migration.h"

/* Whether every value of the one is a value of the other. */
bool field_widens(const schema_field *from, const schema_field *to);

/* Fills in one entity's column. `from` is null if nothing is stored for it. A value that cannot be
 * had refuses the migration. */
pawl_status convert_value(migration *plan, const schema_archetype *archetype, uint32_t column,
                          pawl_entity entity, const uint8_t *from, uint8_t *to);

/* Which declared columns are enabled, given the stored ones. */
uint64_t convert_enabled(const migration *plan, const schema_archetype *archetype,
                         uint64_t enabled);

/* Appends the queued commands in their new form, without those for dropped archetypes. */
pawl_status convert_commands(migration *plan, const byte_buffer *from, byte_buffer *to);

#endif
