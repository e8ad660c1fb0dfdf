#include "recovery/open/new_store.h"

#include "os/notify.h"
#include "recovery/migrate/copy.h"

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

pawl_status new_store_write(db_files *files, const db_schema *declared, change_list changes,
                            bool was_closed) {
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
        draft migrated = {.is_unclosed = !was_closed};
        status = fill_draft(files, &plan, &migrated);
        draft_close(&migrated);
        if (status != PAWL_OK) {
            new_store_discard(&files->folder);
        }
    }
    migration_close(&plan);
    return status;
}
