/* The registers, the notes and the turns of a cut tick, under the names that tools see. */
#ifndef PAWL_DB_API_COUNTERS_H
#define PAWL_DB_API_COUNTERS_H

#include "db/storage/agenda.h"
#include "db/storage/records.h"

typedef struct counter_values {
    uint64_t tsn;
    uint64_t registers[REGISTER_COUNT];
    uint32_t numbers[PAWL_MAX_ARCHETYPES]; /* for schema_renumber */
    db_agenda agenda;                      /* only its turns and notes are counters */
} counter_values;

/* Sets every counter to 0, and every archetype's number to ANY_NUMBER. The caller
 * releases the agenda. */
void counters_clear(counter_values *values, const os_table *os);
/* Sets a counter by the name that pawl_db_counters gives it. PAWL_INVALID for an unknown name or
 * an impossible value. */
pawl_status counters_set(counter_values *values, const db_schema *schema, const char *name,
                         uint64_t value);

/* Call it once, after the last counters_set. PAWL_INVALID if the counters of the cut tick do not
 * agree with the clocks. */
pawl_status counters_finish(counter_values *values);

#endif
