/* Plans archetypes and their columns. */
#include "recovery/migrate/plan.h"

#include "db/schema/keys.h"

/* Whether the defaults of a gained component or of its fields enable it. Those of fields do not if
 * they would give every entity the same unique key. */
static bool has_enabling_default(const migration *plan, const schema_component *component,
                                 version_range range) {
    const change_list *list = &plan->rules.changes;
    bool repeats_key = false;
    for (uint32_t i = 0; i < component->index_count; i++) {
        const schema_field *index = component->indexes[i];
        bool is_fixed = (index->flags & PAWL_UNIQUE) != 0;
        for (uint32_t k = 0; k < key_part_count(index); k++) {
            const schema_field *part = key_part(index, k);
            is_fixed &=
                part->type != PAWL_LINK &&
                plan->components[component->number].fields[part - component->fields].convert ==
                    NULL;
        }
        repeats_key |= is_fixed;
    }
    return (lineage_has_field_default(list, component->name, range) && !repeats_key) ||
           lineage_default(list, (subject){.component = component->name}, range) != NULL;
}

/* Whether only defaults that have a version would enable a gained component, and none of the whole
 * component. */
static bool depends_on_when(const migration *plan, const schema_component *component,
                            version_range range) {
    const version_range none = {UINT32_MAX, 0};
    return has_enabling_default(plan, component, range) &&
           !has_enabling_default(plan, component, none) &&
           lineage_default(&plan->rules.changes, (subject){.component = component->name}, range) ==
               NULL;
}

static pawl_status plan_gained_column(migration *plan, const schema_archetype *to, uint32_t column,
                                      lifetime life) {
    archetype_plan *planned = &plan->archetypes[to->number];
    const schema_component *component = to->columns[column].component;
    const subject about = {to->name, component->name, NULL};
    component_plan *values = &plan->components[component->number];
    const version_range range = {
        (uint32_t)max_u64(values->since, max_u64(life.added, life.discarded)),
        life.added != 0 && life.discarded == 0 ? life.added : UINT32_MAX};
    const pawl_change *own = lineage_default(&plan->rules.changes, about, range);
    planned->since[column] = range.first;
    if (own != NULL) {
        planned->blanks[column] = own->default_value;
    } else if (range.first > values->since) {
        if (planned->own_blanks == NULL) {
            planned->own_blanks = migration_allocate(plan, to->row_bytes);
        }
        if (planned->own_blanks == NULL) {
            return FAIL_MEMORY();
        }
        uint8_t *blank = planned->own_blanks + to->columns[column].offset;
        plan_blank(plan, component, range.first, blank);
        planned->blanks[column] = blank;
    }
    const bool enables =
        own != NULL || to->is_singleton || has_enabling_default(plan, component, range);
    if (own == NULL && life.added == 0 && plan_skips_versions(plan) &&
        depends_on_when(plan, component, range)) {
        migration_step(plan, PAWL_REFUSED,
                       "%s gets other defaults in some of the skipped versions than in others; say "
                       "when the archetype gained it, with `is_new`",
                       phrase_of(about).text);
    }
    planned->gained_enabled |= enables ? bit(column) : 0;
    values->gains_entities |= enables;
    migration_step(plan, PAWL_AUTOMATIC, "%s is added, %s", phrase_of(about).text,
                   enables ? "with its default" : "disabled");
    return PAWL_OK;
}

static pawl_status plan_columns(migration *plan, const schema_archetype *to,
                                archetype_plan *planned) {
    const schema_archetype *from = planned->from;
    uint64_t dropped = low_bits(from->column_count);
    for (uint32_t i = 0; i < to->column_count; i++) {
        const schema_component *component = to->columns[i].component;
        const subject about = {to->name, component->name, NULL};
        const component_plan *values = &plan->components[component->number];
        const lifetime life = lineage_lifetime(&plan->rules.changes, about);
        const bool continues = values->from != NULL && life.added == 0 && !life.has_restarted;
        planned->from_column[i] = continues ? from->column_of[values->from->number] : NO_COLUMN;
        planned->blanks[i] = values->blank;
        if (continues && values->from->is_attachable &&
            archetype_may_have(plan->from, from, values->from)) {
            planned->was_attached |= bit(i);
            continue;
        }
        if (planned->from_column[i] == NO_COLUMN) {
            PAWL_TRY(plan_gained_column(plan, to, i, life));
            continue;
        }
        dropped &= ~bit(planned->from_column[i]);
        if (life.discarded != 0 && plan_skips_versions(plan)) {
            plan_refuse_revival(plan, about, life.discarded);
        }
    }
    while (dropped != 0) {
        const uint32_t column = take_bit(&dropped);
        const schema_component *stored = from->columns[column].component;
        const schema_component *heir = plan_heir(plan, stored);
        if (heir != NULL && (heir->is_singleton ||
                             (heir->is_attachable && archetype_may_have(&plan->to, to, heir)))) {
            planned->moved_away |= bit(column);
        } else if (heir != NULL) {
            plan_loss(plan, (subject){to->name, heir->name, NULL}, "is no longer listed",
                      !is_stored(stored));
        }
    }
    return PAWL_OK;
}

static void plan_order(migration *plan, const schema_archetype *from, const schema_archetype *to) {
    const space_layout *stored = &from->space;
    const space_layout *declared = &to->space;
    if (!name_equals(name_of(stored->position), name_of(declared->position).text) ||
        !name_equals(name_of(stored->realm), name_of(declared->realm).text) ||
        stored->observes != declared->observes) {
        migration_step(plan, PAWL_AUTOMATIC,
                       "archetype \"%s\" gets the position \"%s\" and the realm \"%s\", and %s",
                       to->name, name_of(declared->position).text, name_of(declared->realm).text,
                       declared->observes ? "observes" : "does not observe");
    }
}

/* The number of the stored singleton's archetype or side table that a component's continues, or
 * ANY_NUMBER. */
static uint32_t find_own_table(const migration *plan, const schema_component *to) {
    const schema_component *from = plan->components[to->number].from;
    return from != NULL && from->is_singleton == to->is_singleton &&
                   from->is_attachable == to->is_attachable
               ? from->table
               : ANY_NUMBER;
}

/* The number of the stored archetype that an entry of schema_renumber's `numbers` continues, or
 * ANY_NUMBER. */
static uint32_t find_origin(migration *plan, uint32_t position) {
    const db_schema *from = plan->from;
    if (position >= plan->to.name_count) {
        return find_own_table(plan, plan->to.attachables[position - plan->to.name_count]);
    }
    const schema_archetype *to = &plan->to.archetypes[plan->to.names[position].number];
    if (to->is_singleton) {
        return find_own_table(plan, to->columns[0].component);
    }
    const subject about = {.archetype = to->name};
    const archetype_name *stored =
        plan_origin(plan, about, (name_table){from->names, from->name_count, sizeof *stored});
    const uint32_t discarded = lineage_lifetime(&plan->rules.changes, about).discarded;
    if (stored != NULL && discarded != 0 && plan_skips_versions(plan)) {
        plan_refuse_revival(plan, about, discarded);
    }
    return stored != NULL ? stored->number : ANY_NUMBER;
}

/* The number of the one stored archetype that has only the component of a new singleton, and would
 * otherwise be dropped without consent; or ANY_NUMBER. */
static uint32_t find_forerunner(const migration *plan, const schema_component *singleton,
                                const bool *is_kept) {
    uint32_t found = ANY_NUMBER;
    uint32_t count = 0;
    for (const archetype_name *name = plan->from->names;
         name < plan->from->names + plan->from->name_count; name++) {
        const schema_archetype *stored = &plan->from->archetypes[name->number];
        if (!is_kept[name->number] && stored->column_count == 1 &&
            stored->columns[0].component == plan->components[singleton->number].from &&
            !lineage_discards_stored(&plan->rules.changes, (subject){.archetype = name->text})) {
            found = name->number;
            count++;
        }
    }
    return count == 1 ? found : ANY_NUMBER;
}

static void plan_forerunners(migration *plan, uint32_t *numbers, bool *is_kept) {
    for (uint32_t i = 0; i < plan->to.name_count; i++) {
        const schema_archetype *to = &plan->to.archetypes[plan->to.names[i].number];
        if (to->is_singleton && numbers[i] == ANY_NUMBER &&
            (numbers[i] = find_forerunner(plan, to->columns[0].component, is_kept)) != ANY_NUMBER) {
            is_kept[numbers[i]] = true;
            migration_step(plan, PAWL_AUTOMATIC, "archetype \"%s\" becomes the singleton \"%s\"",
                           plan->from->archetypes[numbers[i]].name, to->name);
        }
    }
}

/* Adds steps for the archetypes that a component which stays attachable attaches to. */
static void plan_hosts(migration *plan, const schema_component *from, const schema_component *to) {
    if ((from->attaches_to == NULL) != (to->attaches_to == NULL)) {
        migration_step(plan, PAWL_AUTOMATIC, "component \"%s\" attaches to %s", to->name,
                       to->attaches_to == NULL ? "every archetype" : "only some archetypes");
    }
    for (const archetype_name *name = plan->to.names; name < plan->to.names + plan->to.name_count;
         name++) {
        const schema_archetype *stored = plan->archetypes[name->number].from;
        const bool may_have = archetype_may_have(&plan->to, &plan->to.archetypes[name->number], to);
        if (stored != NULL && archetype_may_have(plan->from, stored, from) != may_have) {
            migration_step(plan, PAWL_AUTOMATIC, "%s can %s attached",
                           phrase_of((subject){name->text, to->name, NULL}).text,
                           may_have ? "be" : "no longer be");
        }
    }
}

/* The loss of a singleton that nothing continues is planned with its component. */
static void plan_dropped(migration *plan, const bool *is_kept) {
    for (uint32_t i = 0; i < plan->from->name_count; i++) {
        const uint32_t number = plan->from->names[i].number;
        if (is_kept[number]) {
            continue;
        }
        const schema_archetype *stored = &plan->from->archetypes[number];
        plan->drops_archetypes = true;
        if (!stored->is_singleton || plan_heir(plan, stored->columns[0].component) != NULL) {
            plan_loss(plan, (subject){.archetype = stored->name}, "is no longer declared", false);
        }
    }
}

pawl_status plan_archetypes(migration *plan) {
    uint32_t numbers[PAWL_MAX_ARCHETYPES] = {0};
    bool is_kept[PAWL_MAX_ARCHETYPES] = {false};
    for (uint32_t i = 0; i < plan->to.name_count + plan->to.attachable_count; i++) {
        numbers[i] = find_origin(plan, i);
        if (numbers[i] != ANY_NUMBER && is_kept[numbers[i]]) {
            const schema_archetype *stored = &plan->from->archetypes[numbers[i]];
            migration_step(plan, PAWL_REFUSED, "%s \"%s\" is the former name of several",
                           stored->attached != NULL ? "component" : "archetype", stored->name);
            numbers[i] = ANY_NUMBER;
        } else if (numbers[i] != ANY_NUMBER) {
            is_kept[numbers[i]] = true;
        }
    }
    plan_forerunners(plan, numbers, is_kept);
    plan_dropped(plan, is_kept);
    /* A dropped archetype's number may pass to a new one. Its sequences go on counting, so no id
     * comes twice. */
    PAWL_TRY(schema_renumber(plan->os, &plan->to, numbers));
    plan->archetypes =
        migration_allocate(plan, plan->to.archetype_count * sizeof *plan->archetypes);
    if (plan->archetypes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        const schema_archetype *to = &plan->to.archetypes[i];
        archetype_plan *planned = &plan->archetypes[i];
        planned->from = is_kept[i] ? &plan->from->archetypes[i] : NULL;
        if (to->attached != NULL || (to->is_singleton && !is_kept[i])) {
            planned->blanks[0] = plan->components[to->columns[0].component->number].blank;
        } else if (is_kept[i]) {
            PAWL_TRY(plan_columns(plan, to, planned));
            plan_order(plan, planned->from, to);
        }
    }
    for (uint32_t i = 0; i < plan->to.attachable_count; i++) {
        const schema_component *to = plan->to.attachables[i];
        if (is_kept[to->table]) {
            plan_hosts(plan, plan->components[to->number].from, to);
        }
    }
    return PAWL_OK;
}
