/* Reports a migration's steps, and collects its refusals into one error message. */
#include "recovery/migrate/migration.h"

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
