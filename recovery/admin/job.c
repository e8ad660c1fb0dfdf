#include "recovery/admin/job.h"

#include "os/allocator.h"

pawl_status job_run(const os_table *os, const char *path, const pawl_options *options,
                    folder_purpose purpose, pawl_status (*use)(db_files *files, void *user),
                    void *user) {
    REQUIRE(path);
    db_files *files = NULL;
    pawl_status status = allocator_open(os, options, &os);
    if (status != PAWL_OK) {
        goto close;
    }
    status = files_open(os, path, options, purpose, &files);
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
close:
    files_close(files);
    allocator_close(os);
    return status;
}
