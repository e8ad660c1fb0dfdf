/* Copies a world into a new folder: a backup of a sound one, or a salvage of a damaged one. */
#include "recovery/admin/admin.h"
#include "recovery/admin/audit.h"
#include "recovery/admin/id_leap.h"
#include "recovery/admin/job.h"
#include "recovery/admin/read_back.h"

#include <stdio.h>

typedef struct backup {
    const char *destination;
    pawl_backup_report *report;
} backup;

static pawl_status fill_draft(db_files *files, const folder *destination, migration *plan,
                              draft *copy) {
    world_source *source = &files->source;
    PAWL_TRY(
        migration_open(plan, files->os, &source->schema, &source->schema, &(migration_rules){0}));
    PAWL_TRY(draft_open_database(copy, destination,
                                 or_default(files->log.segment_bytes, WAL_USUAL_SEGMENT_BYTES),
                                 source->image.reader.cursor.sequence, &plan->to_bytes));
    return files->folder.purpose == FOLDER_SALVAGE_FROM
               ? copy_world_with_id_leap(source, plan, copy, &files->meter)
               : copy_world(source, plan, copy, &files->meter);
}

/* Writes the copy into an open folder, and reads it back. A failure removes what was written. */
static pawl_status fill_folder(db_files *files, db_files *into, uint64_t *store_bytes) {
    draft copy = {0};
    migration plan;
    pawl_status status = fill_draft(files, &into->folder, &plan, &copy);
    migration_close(&plan);
    if (status == PAWL_OK) {
        *store_bytes = store_get_stats(copy.store).file_bytes;
        /* A running game's store grows for as long as the source is open. */
        source_close(&files->source);
        status = read_back(into, &copy);
    }
    draft_close(&copy);
    if (status == PAWL_OK) {
        status = folder_finish_copy(&into->folder);
    }
    if (status != PAWL_OK) {
        folder_discard_database(&into->folder);
    }
    return status;
}

/* For files_use. It may close `files->source`. */
static pawl_status back_up(db_files *files, void *user) {
    const backup *wanted = user;
    const world_source *source = &files->source;
    if (files->os->is_below(files->os, wanted->destination, files->folder.path.text)) {
        return FAIL(PAWL_INVALID, "%s is inside the world's own folder, %s; give one outside it",
                    wanted->destination, files->folder.path.text);
    }
    pawl_backup_report report = {.tsn = {source->image.reader.cursor.sequence},
                                 .ticks_fenced = source->registers[REGISTER_TICKS_FENCED],
                                 .ticks_begun = source->registers[REGISTER_TICKS_BEGUN]};
    db_files *into = NULL;
    pawl_status status =
        files_open(files->os, wanted->destination, &files->options, FOLDER_COPY_INTO, &into);
    if (status == PAWL_OK) {
        status = fill_folder(files, into, &report.store_bytes);
    }
    files_close(into);
    PAWL_TRY(status);
    *wanted->report = report;
    return PAWL_OK;
}

pawl_status db_backup(const os_table *os, const char *path, const char *destination,
                      const pawl_options *options, pawl_backup_report *report) {
    REQUIRE(destination);
    return job_run(os, path, options, FOLDER_READ, back_up, &(backup){destination, report});
}

typedef struct salvage {
    const char *destination;
    pawl_salvage_report *report;
} salvage;

/* For files_use. Audits what is left of the world, and copies it only if that passes. */
static pawl_status rescue(db_files *files, void *user) {
    const salvage *wanted = user;
    const image *found = &files->source.image;
    pawl_check_report kept;
    pawl_backup_report copied;
    PAWL_TRY(audit_files(files, &kept));
    pawl_salvage_report report = {
        .tsn = kept.tsn,
        .ticks_fenced = kept.ticks_fenced,
        .ticks_begun = kept.ticks_begun,
        .entities = kept.entities,
        .vouched_tsn = {max_u64(kept.tsn.number, found->reader.last_sequence)},
        .dropped_bytes = kept.discarded_bytes,
        .log_lost = found->log_lost};
    (void)snprintf(report.damage, sizeof report.damage, "%.*s", (int)sizeof report.damage - 1,
                   found->log_damage.message);
    PAWL_TRY(back_up(files, &(backup){wanted->destination, &copied}));
    *wanted->report = report;
    return PAWL_OK;
}

pawl_status db_salvage(const os_table *os, const char *path, const char *destination,
                       const pawl_options *options, pawl_salvage_report *report) {
    REQUIRE(destination);
    return job_run(os, path, options, FOLDER_SALVAGE_FROM, rescue, &(salvage){destination, report});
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
