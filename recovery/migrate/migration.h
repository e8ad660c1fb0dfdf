/* The plan for turning a stored schema into a declared one. A plain copy is the plan with no
 * steps. Throughout, `from` is stored and `to` is declared.
 *
 * 1. A field that `keeps_values` has a stored field that widens to it, and no function.
 * 2. A component that `is_same` has its stored size, and every field keeps its values and its
 *    offset.
 * 3. An archetype or a side table that is kept has its stored number, so ids stay valid. A
 *    singleton may continue an archetype that had only its component.
 * 4. Each column of a kept archetype has a blank. It either continues a stored column or is new,
 *    and only a new one is in `gained_enabled`. */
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

typedef pawl_status field_function(const pawl_conversion *conversion);

typedef enum number_fate {
    NUMBER_MOVES,
    NUMBER_IS_DISCARDED,
    NUMBER_IS_LOST, /* its name is gone, or its names have parted */
    NUMBER_IS_TAKEN /* it had no name, and is now that of another value */
} number_fate;

/* What becomes of a stored number of an enum that does not stay as it is. */
typedef struct number_plan {
    int64_t from;
    int64_t to;
    const char *name;
    number_fate fate;
} number_plan;

typedef struct field_plan {
    const schema_field *from; /* null if the field is new */
    field_function *convert;  /* the application's function, or null */
    uint32_t convert_version; /* the last that lists the function; UINT32_MAX if it has none */
    bool keeps_values;
    uint32_t since; /* the version before which changes were about other data */
    /* The stored bytes that go to the gap after the field; see gaps.h. */
    uint32_t gap_offset;
    uint32_t gap_size;
    uint32_t gap_slack;             /* by how much the stored gap is longer */
    struct component_plan *element; /* of an array or a list of structs */
    number_plan *numbers;           /* sorted */
    uint32_t number_count;
} field_plan;

typedef struct component_plan {
    const schema_component *from; /* or null */
    field_plan *fields;
    uint8_t *blank;   /* the defaults */
    uint32_t since;   /* as for a field */
    bool is_same;     /* its bytes can be copied */
    bool needs_check; /* even if it is the same, since its values have new rules */
    bool gains_entities;
} component_plan;

typedef struct archetype_plan {
    const schema_archetype *from;                       /* or null */
    uint8_t from_column[PAWL_MAX_ARCHETYPE_COMPONENTS]; /* or NO_COLUMN */
    const uint8_t *blanks[PAWL_MAX_ARCHETYPE_COMPONENTS];
    uint32_t since[PAWL_MAX_ARCHETYPE_COMPONENTS]; /* earlier functions skip a new column */
    uint8_t *own_blanks; /* a row, for the new columns to which not all defaults apply; or null */
    uint64_t gained_enabled; /* a bit for each new column that starts enabled */
    uint64_t was_attached;   /* a bit for each column whose values are in a stored side table */
    uint64_t moved_away; /* a bit for each stored column that a side table or a singleton takes */
} archetype_plan;

typedef struct migration {
    const os_table *os;
    const db_schema *from;
    db_schema to; /* with the stored archetypes' numbers */
    byte_buffer to_bytes;
    migration_rules rules;
    component_plan *components; /* this and `archetypes` are indexed by number in `to` */
    archetype_plan *archetypes;
    allocation_list parts;   /* of the plan */
    allocation_list scratch; /* for the value that is being converted */
    uint8_t *decoy;          /* `to` for the functions of unbounded fields */
    bool drops_archetypes;

    uint32_t refusals;
    uint32_t listed_refusals;
    char refused[MESSAGE_BYTES - 512];
} migration;

static inline bool migration_is_needed(const db_schema *stored, const db_schema *declared) {
    return stored->digest != declared->digest || stored->version != declared->version;
}

/* Makes the plan, passes each step to the visitor, and returns migration_verdict. `stored` must
 * outlive the plan. The caller closes it even after a failure. */
pawl_status migration_open(migration *plan, const os_table *os, const db_schema *stored,
                           const db_schema *declared, const migration_rules *rules);
void migration_close(migration *closed);

/* Returns zeroed memory that lasts as long as the plan, or null when memory runs out. */
static inline void *migration_allocate(migration *plan, size_t size) {
    return allocations_add(&plan->parts, plan->os, size);
}

/* Passes a step to the visitor, and remembers it if it is refused. */
__attribute__((format(printf, 3, 4))) void migration_step(migration *plan, pawl_verdict verdict,
                                                          const char *format, ...);

/* Returns PAWL_SCHEMA_MISMATCH if any step was refused, with a message that lists those steps. */
pawl_status migration_verdict(const migration *plan);

/* Asserts invariants 1 to 4 of a complete plan. */
void migration_check_invariants(const migration *plan);

#endif
