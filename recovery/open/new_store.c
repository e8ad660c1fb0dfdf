#include "recovery/open/new_store.h"

#include "os/notify.h"
#include "recovery/load/loader.h"
#include "recovery/migrate/copy.h"
#include "recovery/migrate/in_place.h"

static void log_step(void *files, const pawl_migration_step *step) {
    static const pawl_severity severities[] = {
        [PAWL_DISCARDED] = PAWL_WARNING, [PAWL_REFUSED] = PAWL_ERROR};
    notify(notifier_of(&((const db_files *)files)->options), severities[step->verdict],
           "migration: %s", step->text);
}

void new_store_discard(const folder *directory) {
    (void)directory->os->remove(directory->os,
                                folder_path(directory->path.text, NEW_STORE_FILE).text);
}

/* The new store takes in the whole log, so replay starts at the log's present end. */
static pawl_status fill_draft(db_files *files, migration *plan, draft *migrated) {
    const image *found = &files->source.image;
    const store_head head = {.identity = found->head.identity,
                             .replay_from = found->reader.cursor,
                             .generation = found->head.generation + 1};
    PAWL_TRY(folder_remove(&files->folder, NEW_STORE_FILE));
    PAWL_TRY(draft_open(migrated, &files->folder, NEW_STORE_FILE, head, &plan->to_bytes));
    return copy_world(&files->source, plan, migrated, &files->meter);
}

/* A commit in place cannot be taken back. So this first rehearses the migration, and loads the
 * world without its values, to find all that would fail the open. */
static pawl_status fill_in_place(db_files *files, migration *plan, draft *migrated) {
    pawl_db *trial = NULL;
    PAWL_TRY(copy_world(&files->source, plan, NULL, &files->meter));
    const pawl_status status =
        load_world(&files->source, &(pawl_options){.read_only = true, .page_budget_bytes = 1},
                   &(progress){0}, &trial);
    if (trial != NULL) {
        db_destroy(trial);
    }
    PAWL_TRY(status);
    PAWL_TRY(folder_remove(&files->folder, NEW_STORE_FILE));
    PAWL_TRY(draft_open_in_place(migrated, &files->folder, &files->source.image.head, &plan->to,
                                 &plan->to_bytes));
    return copy_new_singletons(&files->source, plan, migrated);
}

pawl_status new_store_write(db_files *files, const db_schema *declared, change_list changes,
                            bool was_closed, bool *is_in_place) {
    if (files->options.read_only) {
        return FAIL(PAWL_SCHEMA_MISMATCH,
                    "%s has another schema, and a read-only open cannot migrate it; declare none, "
                    "or see pawl_migration_plan",
                    files->folder.path.text);
    }
    migration plan;
    pawl_status status =
        migration_open(&plan, files->os, &files->source.schema, declared,
                       &(migration_rules){changes, files->options.user, log_step, files});
    if (status == PAWL_OK) {
        status = migration_fits_in_place(&plan, &files->source, is_in_place);
    }
    if (status == PAWL_OK) {
        draft migrated = {.is_unclosed = !was_closed};
        status = (*is_in_place ? fill_in_place : fill_draft)(files, &plan, &migrated);
        draft_close(&migrated);
        if (status != PAWL_OK) {
            new_store_discard(&files->folder);
        }
    }
    migration_close(&plan);
    return status;
}
