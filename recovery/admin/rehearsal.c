/* Rehearses a migration: plans it and converts every value, but writes nothing. */
#include "os/allocator.h"
#include "recovery/admin/job.h"
#include "recovery/migrate/copy.h"
#include "recovery/open/declaration.h"

#include <pawl/admin.h>

typedef struct rehearsal {
    const db_schema *declared;
    migration_rules rules;
} rehearsal;

static pawl_status rehearse(db_files *files, void *user) {
    const rehearsal *wanted = user;
    if (!migration_is_needed(&files->source.schema, wanted->declared)) {
        return PAWL_OK;
    }
    migration plan;
    pawl_status status =
        migration_open(&plan, files->os, &files->source.schema, wanted->declared, &wanted->rules);
    if (status == PAWL_OK) {
        status = copy_world(&files->source, &plan, NULL, &files->meter);
    }
    migration_close(&plan);
    return status;
}

pawl_status pawl_migration_plan(const char *path, const pawl_options *options,
                                pawl_migration_visitor *visit, void *user) {
    declaration given;
    pawl_status status = declaration_open(&given, &os_linux, options);
    if (status == PAWL_OK && !schema_is_declared(&given.options)) {
        status = FAIL(PAWL_INVALID, "a migration needs the schema that it leads to");
    }
    rehearsal wanted = {&given.schema, {given.changes, given.options.user, visit, user}};
    if (status == PAWL_OK) {
        status = job_run(&os_linux, path, &given.options, FOLDER_READ, rehearse, &wanted);
    }
    declaration_close(&given);
    allocator_close(given.os);
    return status;
}
