#include "db/abi.h"
#include "recovery/audit.h"
#include "recovery/repair.h"

static pawl_status check(world_load *load, const char *path, pawl_check_report *report) {
    audit_counts counts;
    PAWL_TRY(load_lock_folder(load, path, FOLDER_OPEN));
    PAWL_TRY(load_world(load, NULL));
    PAWL_TRY(audit_world(load, &counts));
    const pawl_recovery *found = &load->db->recovery;
    const store_pages *pages = store_get_pages(load->files->store);
    *report = (pawl_check_report){.tsn = found->tsn,
                                  .ticks_fenced = found->ticks_fenced,
                                  .ticks_begun = found->ticks_begun,
                                  .entities = found->entities,
                                  .queued_commands = found->commands_applied,
                                  .replayed_bytes = found->replayed_bytes,
                                  .discarded_bytes = found->discarded_bytes,
                                  .store_pages = pages->total,
                                  .store_free_pages = pages->free,
                                  .store_pieces = pages->entries,
                                  .values = counts.values,
                                  .index_entries = counts.index_entries,
                                  .clean = found->clean};
    return PAWL_OK;
}

pawl_status db_check(const os_table *os, const char *path, pawl_check_report *report) {
    REQUIRE(path);
    world_load load = {.os = os, .access = ACCESS_READ};
    const pawl_status status = check(&load, path, report);
    load_close(&load);
    return status;
}

pawl_status pawl_check_sized(const char *path, const pawl_options *options,
                             pawl_check_report *report, size_t options_size, size_t size) {
    (void)options;
    (void)options_size;
    pawl_check_report own = {0};
    const pawl_status status = db_check(&os_linux, path, &own);
    if (report != NULL) {
        abi_write(report, size, &own, sizeof own);
    }
    return status;
}
