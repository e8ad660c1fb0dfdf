/* Reports a migration's steps, and collects its refusals into one error message. */
#include "recovery/migrate/plan.h"

#include <stdarg.h>
#include <stdio.h>

void migration_step(migration *plan, pawl_verdict verdict, const char *format, ...) {
    char text[ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (plan->rules.visit != NULL) {
        plan->rules.visit(plan->rules.visit_user, &(pawl_migration_step){text, verdict});
    }
    const size_t used = strlen(plan->refused);
    plan->refusals += verdict == PAWL_REFUSED;
    if (verdict == PAWL_REFUSED && used + strlen(text) + sizeof "\n- " <= sizeof plan->refused) {
        memcpy(plan->refused + used, "\n- ", sizeof "\n- ");
        memcpy(plan->refused + used + strlen("\n- "), text, strlen(text) + 1);
        plan->listed_refusals++;
    }
}

pawl_status migration_verdict(const migration *plan) {
    if (plan->refusals == 0) {
        return PAWL_OK;
    }
    error_set("the world cannot be migrated to the declared schema, and is unchanged:%s",
              plan->refused);
    if (plan->listed_refusals < plan->refusals) {
        error_set("%s\n- and %u more, which pawl_migration_plan lists", pawl_last_error(),
                  plan->refusals - plan->listed_refusals);
    }
    return PAWL_SCHEMA_MISMATCH;
}

phrase phrase_of(subject about) {
    phrase named;
    if (about.field != NULL) {
        (void)snprintf(named.text, sizeof named.text, "component \"%s\": field \"%s\"",
                       about.component, about.field);
    } else if (about.archetype != NULL && about.component != NULL) {
        (void)snprintf(named.text, sizeof named.text, "archetype \"%s\": component \"%s\"",
                       about.archetype, about.component);
    } else {
        (void)snprintf(named.text, sizeof named.text, "%s \"%s\"",
                       about.component != NULL ? "component" : "archetype",
                       about.component != NULL ? about.component : about.archetype);
    }
    return named;
}

void plan_loss(migration *plan, subject about, const char *happens, bool is_harmless) {
    if (is_harmless) {
        migration_step(plan, PAWL_AUTOMATIC, "%s %s", phrase_of(about).text, happens);
    } else if (lineage_discards_stored(&plan->rules.changes, about)) {
        migration_step(plan, PAWL_DISCARDED, "%s %s, and its data is discarded",
                       phrase_of(about).text, happens);
    } else {
        migration_step(plan, PAWL_REFUSED,
                       "%s %s, which would discard its data; that needs a change with `discard`, "
                       "or a `former_name` if it was renamed",
                       phrase_of(about).text, happens);
    }
}

bool plan_is_clear(migration *plan, subject about, name_table stored) {
    const change_list *list = &plan->rules.changes;
    const listed_change *ambiguous = lineage_find_ambiguous(list, about, stored);
    if (ambiguous != NULL) {
        migration_step(plan, PAWL_REFUSED,
                       "%s has taken its name from another since version %u, so changes[%zu] may "
                       "mean either; migrate the world to that version first",
                       phrase_of(about).text, ambiguous->given.version, ambiguous->number);
    }
    return ambiguous == NULL;
}

const void *plan_origin(migration *plan, subject about, name_table stored) {
    const char *found = lineage_find_stored(&plan->rules.changes, about, stored);
    if (!plan_is_clear(plan, about, stored)) {
        return found;
    }
    /* A field's discard is judged with its values. */
    const uint32_t discarded = found != NULL && about.field == NULL && plan_skips_versions(plan)
                                   ? lineage_spare_discard(&plan->rules.changes, about, stored)
                                   : 0;
    if (discarded != 0) {
        plan_refuse_revival(plan, about, discarded);
    } else if (found == NULL) {
        migration_step(plan, PAWL_AUTOMATIC, "%s is added", phrase_of(about).text);
    } else if (strcmp(subject_name(about), found) != 0) {
        migration_step(plan, PAWL_AUTOMATIC, "%s is renamed from \"%s\"", phrase_of(about).text,
                       found);
    }
    return found;
}

void plan_refuse_revival(migration *plan, subject about, uint32_t version) {
    migration_step(plan, PAWL_REFUSED,
                   "%s is discarded in version %u, and yet is declared; if it was added again, say "
                   "when with `is_new`, and if its data is to stay, remove the `discard`",
                   phrase_of(about).text, version);
}
