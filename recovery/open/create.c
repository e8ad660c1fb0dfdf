#include "recovery/open/create.h"

#include "os/base/error.h"
#include "recovery/store/store.h"

static pawl_status write_files(const folder *directory, const db_schema *declared,
                               uint64_t segment_bytes, byte_buffer *schema_bytes, store **created) {
    const os_table *os = directory->os;
    const store_head head = {.version = FORMAT_VERSION, .closed = 1, .identity = os->random(os)};
    PAWL_TRY(schema_encode(os, declared, schema_bytes));
    PAWL_TRY(folder_begin_database(directory, segment_bytes, head.identity));
    return store_create(os, directory->path.text, STORE_FILE, head, schema_bytes, created);
}

pawl_status create_database(const folder *directory, const db_schema *declared,
                            uint64_t segment_bytes) {
    ASSERT(declared != NULL && !directory->holds_database);
    byte_buffer schema_bytes = {0};
    store *created = NULL;
    const pawl_status status =
        write_files(directory, declared, segment_bytes, &schema_bytes, &created);
    store_close(created);
    buffer_release(directory->os, &schema_bytes);
    PAWL_TRY(status);
    return folder_finish_database(directory);
}
