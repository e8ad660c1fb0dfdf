#include "recovery/open/files.h"

#include "os/thread.h"

enum { READ_ATTEMPTS = 20 };

static pawl_status settle_options(pawl_options *options) {
    options->group_interval_ms = (uint32_t)or_default(options->group_interval_ms, 5);
    options->log_segment_bytes = or_default(options->log_segment_bytes, WAL_USUAL_SEGMENT_BYTES);
    options->checkpoint_bytes = min_u64(or_default(options->checkpoint_bytes, 64 << 20), bit(60));
    options->log_limit_bytes = or_default(options->log_limit_bytes, 4 * options->checkpoint_bytes);
    options->transaction_limit_bytes = or_default(options->transaction_limit_bytes, 1 << 30);
    options->version_limit_bytes = or_default(options->version_limit_bytes, 1 << 30);
    options->move_budget_bytes = or_default(options->move_budget_bytes, 128 << 10);
    options->closing_budget = (uint32_t)or_default(options->closing_budget, 1024);
    if ((uint32_t)options->log_backend > PAWL_LOG_PWRITE) {
        return FAIL(PAWL_INVALID, "log_backend is not a valid one");
    }
    if (!wal_segment_bytes_valid(options->log_segment_bytes)) {
        return FAIL(PAWL_INVALID, "log_segment_bytes must be a power of two from 16 KiB to 64 MiB");
    }
    return PAWL_OK;
}

pawl_status files_open(const os_table *os, const char *path, const pawl_options *options,
                       folder_purpose purpose, db_files **opened) {
    db_files *files = *opened = memory_zeroed(os, sizeof *files);
    if (files == NULL) {
        return FAIL_MEMORY();
    }
    files->os = os;
    files->opener = process_identity();
    files->options = *options;
    files->options.components = NULL;
    files->options.archetypes = NULL;
    files->options.changes = NULL;
    files->options.component_count = files->options.archetype_count = files->options.change_count =
        0;
    files->meter = progress_of(options);
    files->log.file = OS_NO_FILE;
    files->folder.lock = OS_NO_FILE;
    PAWL_TRY(settle_options(&files->options));
    return folder_open(os, path, purpose, &files->folder);
}

static void close_source(db_files *files) {
    source_close(&files->source);
    if (files->log.file.handle >= 0) {
        files->os->unlock(files->os, files->log.file);
        files->os->close(files->os, files->log.file);
        files->log.file = OS_NO_FILE;
    }
}

void files_close(db_files *closed) {
    if (closed != NULL) {
        store_close(closed->store);
        close_source(closed);
        folder_close(&closed->folder);
        memory_release(closed->os, closed);
    }
}

static pawl_status use_once(db_files *files, file_access access,
                            pawl_status (*use)(db_files *files, void *user), void *user) {
    close_source(files);
    PAWL_TRY(source_open(&files->source, &files->folder, access, &files->log, &files->meter));
    return use(files, user);
}

/* Tries the store's newer LMDB commit, and then the older. The log is kept for one checkpoint
 * more than is needed, so the older may still lead to its end. If both are damaged, returns the
 * first error. */
static pawl_status rescue(db_files *files, pawl_status (*use)(db_files *files, void *user),
                          void *user) {
    saved_error first = {0};
    error_save(&first, use_once(files, ACCESS_RESCUE, use, user));
    if (first.status != PAWL_CORRUPT) {
        return error_restore(&first);
    }
    const pawl_status second = use_once(files, ACCESS_RESCUE_OLDER, use, user);
    return second == PAWL_CORRUPT ? error_restore(&first) : second;
}

pawl_status files_use(db_files *files, pawl_status (*use)(db_files *files, void *user),
                      void *user) {
    if (files->folder.purpose != FOLDER_READ) {
        return files->folder.purpose == FOLDER_SALVAGE_FROM
                   ? rescue(files, use, user)
                   : use_once(files, ACCESS_WRITE, use, user);
    }
    for (uint32_t attempt = 1;; attempt++) {
        const pawl_status status = use_once(files, ACCESS_READ, use, user);
        if (status != PAWL_CORRUPT || !image_is_overtaken(&files->source.image)) {
            return status;
        }
        if (attempt == READ_ATTEMPTS) {
            return FAIL(PAWL_TIMEOUT,
                        "the running game overtook each of %d readings, or its files are damaged; "
                        "try again, or check them while it is stopped: %s",
                        READ_ATTEMPTS, pawl_last_error());
        }
    }
}
