/* Checks a folder's files and the world in them. */
#include "recovery/admin/admin.h"
#include "recovery/admin/audit.h"
#include "recovery/admin/job.h"

pawl_status db_check(const os_table *os, const char *path, const pawl_options *options,
                     pawl_check_report *report) {
    return job_run(os, path, options, FOLDER_READ, audit_files, report);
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
