/* The registers under the names that tools see. */
#ifndef PAWL_DB_API_COUNTERS_H
#define PAWL_DB_API_COUNTERS_H

#include "db/storage/records.h"

typedef struct counter_values {
    uint64_t tsn;
    uint64_t registers[REGISTER_COUNT];
    uint32_t numbers[PAWL_MAX_ARCHETYPES]; /* for schema_renumber */
} counter_values;

/* Sets every counter to 0, and every archetype's number to ANY_NUMBER. */
void counters_clear(counter_values *values);
/* Sets a counter by the name that pawl_db_counters gives it. PAWL_INVALID for an unknown name or
 * an impossible value. */
pawl_status counters_set(counter_values *values, const db_schema *schema, const char *name,
                         uint64_t value);

#endif
