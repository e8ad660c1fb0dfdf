/* Checks the unique keys and cascading links that a migration may break. It takes as much memory as
 * building those indexes does. */
#ifndef PAWL_RECOVERY_MIGRATE_RULES_H
#define PAWL_RECOVERY_MIGRATE_RULES_H

#include "recovery/load/source.h"
#include "recovery/migrate/migration.h"

typedef struct rule_check {
    migration *plan;
    byte_buffer *entries; /* by index */
    bool *is_at_risk;
    bool has_risk;
} rule_check;

/* Finds the indexes whose rules the plan may break. The caller closes it even after a failure. */
pawl_status rules_open(rule_check *opened, migration *plan);
void rules_close(rule_check *closed);

/* Collects the keys of one value for the indexes at risk. Call it for each enabled value, in its
 * declared form. */
pawl_status rules_note(rule_check *check, const schema_component *component, pawl_entity entity,
                       const uint8_t *value);

/* Adds a refused step for each broken rule, and returns migration_verdict. `commands` are the
 * converted ones. */
pawl_status rules_judge(rule_check *check, world_source *from, const byte_buffer *commands);

#endif
