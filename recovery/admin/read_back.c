#include "recovery/admin/read_back.h"

/* The store is synced, so after this its bytes come from the disk. */
static void drop_cached_store(const folder *directory) {
    const os_table *os = directory->os;
    os_file file = OS_NO_FILE;
    if (os->open(os, folder_path(directory->path.text, STORE_FILE).text, OS_OPEN_READ, &file) ==
        0) {
        os->drop_cache(os, file);
        os->close(os, file);
    }
}

static pawl_status read_pieces(image *contents, progress *meter) {
    PAWL_TRY(progress_begin(meter, "reading the copy back", contents->stored_count * PIECE_BYTES));
    for (size_t i = 0; i < contents->stored_count; i++) {
        const piece_key key = piece_of_word(contents->stored[i].word);
        uint8_t bytes[PIECE_BYTES];
        PAWL_TRY(image_read(contents, key.stream, key.number * PIECE_BYTES, bytes, sizeof bytes));
        PAWL_TRY(progress_add(meter, PIECE_BYTES));
    }
    return progress_end(meter);
}

static pawl_status read_copy(db_files *copy, uint64_t digest) {
    drop_cached_store(&copy->folder);
    PAWL_TRY(source_open(&copy->source, &copy->folder, ACCESS_READ, &copy->log, &copy->meter));
    if (copy->source.image.head.digest != digest) {
        return FAIL(PAWL_CORRUPT, "%s lacks its last writes", copy->source.image.store_path.text);
    }
    return read_pieces(&copy->source.image, &copy->meter);
}

pawl_status read_back(db_files *copy, draft *written) {
    ASSERT(copy->folder.purpose == FOLDER_COPY_INTO);
    const uint64_t digest = store_get_head(written->store)->digest;
    draft_close(written);
    /* The log has yet to get its name. */
    const file_path log_path = copy->folder.log_path;
    copy->folder.log_path = folder_new_log_path(&copy->folder);
    const pawl_status status = read_copy(copy, digest);
    copy->folder.log_path = log_path;
    return status == PAWL_CORRUPT || status == PAWL_FOREIGN
               ? FAIL(PAWL_IO,
                      "the copy in %s does not read back as it was written, and is discarded; "
                      "check that disk: %s",
                      copy->folder.path.text, pawl_last_error())
               : status;
}
