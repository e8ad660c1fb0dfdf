/* Checking, backing up, salvaging, and rehearsing a migration. */
#include "recovery/admin/admin.h"

#include "os/allocator.h"
#include "recovery/admin/audit.h"
#include "recovery/migrate/copy.h"

#include <stdio.h>

static pawl_status use_folder(const os_table *os, const char *path, const pawl_options *options,
                              folder_purpose purpose,
                              pawl_status (*use)(db_files *files, void *user), void *user) {
    REQUIRE(path);
    db_files *files = NULL;
    pawl_status status = allocator_open(os, options, &os);
    if (status == PAWL_OK) {
        status = files_open(os, path, options, purpose, &files);
    }
    if (status == PAWL_OK) {
        status = files_use(files, use, user);
    }
    if (status == PAWL_CORRUPT && files != NULL && purpose == FOLDER_SALVAGE_FROM) {
        error_set("no consistent prefix is left%s; restore a backup: %s",
                  files->source.image.head.version == 0
                      ? ": only the store holds the schema, so the log cannot be read "
                        "without it, however far back it reaches"
                      : "",
                  pawl_last_error());
    }
    files_close(files);
    allocator_close(os);
    return status;
}

pawl_status db_check(const os_table *os, const char *path, const pawl_options *options,
                     pawl_check_report *report) {
    return use_folder(os, path, options, FOLDER_READ, audit_files, report);
}

typedef struct backup {
    const char *destination;
    pawl_backup_report *report;
} backup;

static pawl_status fill_folder(db_files *files, const folder *into, uint64_t *store_bytes) {
    world_source *from = &files->source;
    draft copy = {0};
    migration plan;
    pawl_status status =
        migration_open(&plan, files->os, &from->schema, &from->schema, &(migration_rules){0});
    if (status == PAWL_OK) {
        status = draft_open_database(&copy, into,
                                     or_default(files->log.segment_bytes, WAL_USUAL_SEGMENT_BYTES),
                                     from->image.reader.cursor.sequence, &plan.to_bytes);
    }
    if (status == PAWL_OK) {
        status = copy_world(from, &plan, &copy, &files->meter);
    }
    *store_bytes = status == PAWL_OK ? store_get_stats(copy.store).file_bytes : 0;
    draft_close(&copy);
    migration_close(&plan);
    if (status == PAWL_OK) {
        status = folder_finish_copy(into);
    }
    if (status != PAWL_OK) {
        folder_discard_database(into);
    }
    return status;
}

static pawl_status back_up(db_files *files, void *user) {
    const backup *wanted = user;
    const world_source *from = &files->source;
    folder into = {0};
    uint64_t store_bytes = 0;
    if (files->os->is_below(files->os, wanted->destination, files->folder.path.text)) {
        return FAIL(PAWL_INVALID, "%s is inside the world's own folder, %s; give one outside it",
                    wanted->destination, files->folder.path.text);
    }
    pawl_status status = folder_open(files->os, wanted->destination, FOLDER_COPY_INTO, &into);
    if (status == PAWL_OK) {
        status = fill_folder(files, &into, &store_bytes);
    }
    folder_close(&into);
    PAWL_TRY(status);
    *wanted->report = (pawl_backup_report){{from->image.reader.cursor.sequence},
                                           from->registers[REGISTER_TICKS_FENCED],
                                           from->registers[REGISTER_TICKS_BEGUN],
                                           store_bytes};
    return PAWL_OK;
}

pawl_status db_backup(const os_table *os, const char *path, const char *destination,
                      const pawl_options *options, pawl_backup_report *report) {
    REQUIRE(destination);
    return use_folder(os, path, options, FOLDER_READ, back_up, &(backup){destination, report});
}

typedef struct salvage {
    const char *destination;
    pawl_salvage_report *report;
} salvage;

/* It audits what is left, and only then writes. */
static pawl_status rescue(db_files *files, void *user) {
    const salvage *wanted = user;
    const image *found = &files->source.image;
    pawl_check_report kept;
    pawl_backup_report copied;
    PAWL_TRY(audit_files(files, &kept));
    PAWL_TRY(back_up(files, &(backup){wanted->destination, &copied}));
    pawl_salvage_report *report = wanted->report;
    *report = (pawl_salvage_report){
        .tsn = kept.tsn,
        .ticks_fenced = kept.ticks_fenced,
        .ticks_begun = kept.ticks_begun,
        .entities = kept.entities,
        .vouched_tsn = {max_u64(kept.tsn.number, found->reader.last_sequence)},
        .dropped_bytes = kept.discarded_bytes,
        .log_lost = found->log_lost};
    (void)snprintf(report->damage, sizeof report->damage, "%.*s", (int)sizeof report->damage - 1,
                   found->log_damage.message);
    return PAWL_OK;
}

pawl_status db_salvage(const os_table *os, const char *path, const char *destination,
                       const pawl_options *options, pawl_salvage_report *report) {
    REQUIRE(destination);
    return use_folder(os, path, options, FOLDER_SALVAGE_FROM, rescue,
                      &(salvage){destination, report});
}

pawl_status pawl_check(const char *path, const pawl_options *options, pawl_check_report *report) {
    const pawl_options chosen = options != NULL ? *options : (pawl_options){0};
    pawl_check_report own = {0};
    const pawl_status status = db_check(&os_linux, path, &chosen, &own);
    if (report != NULL) {
        *report = own;
    }
    return status;
}

pawl_status pawl_backup(const char *path, const char *destination, const pawl_options *options,
                        pawl_backup_report *report) {
    const pawl_options chosen = options != NULL ? *options : (pawl_options){0};
    pawl_backup_report own = {0};
    const pawl_status status = db_backup(&os_linux, path, destination, &chosen, &own);
    if (report != NULL) {
        *report = own;
    }
    return status;
}

pawl_status pawl_salvage(const char *path, const char *destination, const pawl_options *options,
                         pawl_salvage_report *report) {
    const pawl_options chosen = options != NULL ? *options : (pawl_options){0};
    pawl_salvage_report own = {0};
    const pawl_status status = db_salvage(&os_linux, path, destination, &chosen, &own);
    if (report != NULL) {
        *report = own;
    }
    return status;
}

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
        status = use_folder(&os_linux, path, &given.options, FOLDER_READ, rehearse, &wanted);
    }
    declaration_close(&given);
    allocator_close(given.os);
    return status;
}
