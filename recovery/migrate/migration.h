/* The plan for turning a stored schema into a declared one. A plain copy is the plan with no steps.
 */
#ifndef PAWL_RECOVERY_MIGRATE_MIGRATION_H
#define PAWL_RECOVERY_MIGRATE_MIGRATION_H

#include "os/base/error.h"
#include "recovery/migrate/changes.h"

typedef struct migration_rules {
    change_list changes;
    void *user;                    /* for the conversions */
    pawl_migration_visitor *visit; /* may be null */
    void *visit_user;
} migration_rules;

typedef struct field_plan {
    const schema_field *from; /* null: it starts afresh */
    field_function *convert;  /* null: `from` widens to it */
    bool keeps_values;
} field_plan;

typedef struct component_plan {
    const schema_component *from; /* or null */
    field_plan *fields;
    uint8_t *blank;   /* the defaults */
    bool has_default; /* as a whole */
    bool is_same;     /* its bytes can be copied */
    bool gains_entities;
} component_plan;

typedef struct archetype_plan {
    const schema_archetype *from;                       /* or null */
    uint8_t from_column[PAWL_MAX_ARCHETYPE_COMPONENTS]; /* or NO_COLUMN */
    const uint8_t *blanks[PAWL_MAX_ARCHETYPE_COMPONENTS];
    uint64_t gained_enabled; /* columns */
} archetype_plan;

typedef struct migration {
    const os_table *os;
    const db_schema *from;
    db_schema to; /* with the stored archetypes' numbers */
    byte_buffer to_bytes;
    migration_rules rules;
    component_plan *components; /* these two by their numbers in `to` */
    archetype_plan *archetypes;
    bool drops_archetypes;

    uint32_t refusals;
    uint32_t listed_refusals;
    char refused[MESSAGE_BYTES - 512];
} migration;

static inline bool migration_is_needed(const db_schema *stored, const db_schema *declared) {
    return stored->digest != declared->digest || stored->version != declared->version;
}

/* Visits the steps, and returns migration_verdict. The caller closes it in any case. */
pawl_status migration_open(migration *plan, const os_table *os, const db_schema *stored,
                           const db_schema *declared, const migration_rules *rules);
void migration_close(migration *closed);

__attribute__((format(printf, 3, 4))) void migration_step(migration *plan, pawl_verdict verdict,
                                                          const char *format, ...);

/* PAWL_SCHEMA_MISMATCH, with their list, if any step was refused. */
pawl_status migration_verdict(const migration *plan);

#endif
