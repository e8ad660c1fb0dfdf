/* The parts of making a plan. Each adds its steps, and goes on after one that is refused. */
#ifndef PAWL_RECOVERY_MIGRATE_PLAN_H
#define PAWL_RECOVERY_MIGRATE_PLAN_H

#include "recovery/migrate/lineage.h"
#include "recovery/migrate/migration.h"

/* A subject or a type, in words for a step. */
typedef struct phrase {
    char text[4 * NAME_BYTES];
} phrase;

phrase phrase_of(subject about);

/* Adds a step for something that `happens` to the subject. Unless it `is_harmless` it loses
 * data, and is refused without a change with `discard`. */
void plan_loss(migration *plan, subject about, const char *happens, bool is_harmless);

/* Refuses a declared subject that a change may or may not mean, and then returns false. */
bool plan_is_clear(migration *plan, subject about, name_table stored);

/* Returns the element of `stored` that a declared archetype, component or field continues, or null.
 * Each element starts with its name. */
const void *plan_origin(migration *plan, subject about, name_table stored);

/* Whether the world has missed versions between its own and the declared one. */
static inline bool plan_skips_versions(const migration *plan) {
    return plan->to.version - plan->from->version > 1;
}

/* Refuses a subject that is both stored and declared, though a version that the world has missed
 * may have discarded its data. */
void plan_refuse_revival(migration *plan, subject about, uint32_t version);

/* Plans the fields of a component or an element, whose plan has its `from` and its `since`. */
pawl_status plan_fields(migration *plan, component_plan *planned, const schema_component *to,
                        bool is_element);

/* Plans the numbers of a field that keeps its values, if it was and is an enum. */
pawl_status plan_enum(migration *plan, subject about, const schema_field *to, field_plan *planned);

/* Plans the declared components, and the loss of the others. */
pawl_status plan_components(migration *plan);

/* Returns the first declared component that continues a stored one, or null. */
const schema_component *plan_heir(const migration *plan, const schema_component *stored);

/* Writes the defaults from version `since` on into a component's zeroed value. */
void plan_blank(const migration *plan, const schema_component *component, uint32_t since,
                uint8_t *blank);

/* Plans the archetypes, once the components are planned. */
pawl_status plan_archetypes(migration *plan);

#endif
