#include "recovery/open/create.h"

#include "os/base/error.h"
#include "recovery/migrate/draft.h"

static pawl_status write_files(const folder *directory, const db_schema *declared,
                               uint64_t segment_bytes, byte_buffer *schema_bytes, draft *created) {
    PAWL_TRY(schema_encode(directory->os, declared, schema_bytes));
    PAWL_TRY(draft_open_database(created, directory, segment_bytes, 0, schema_bytes));
    for (uint32_t i = 0; i < declared->archetype_count; i++) {
        const schema_archetype *archetype = &declared->archetypes[i];
        if (archetype->is_singleton) {
            const draft_row row =
                singleton_row(archetype, 0, archetype->columns[0].component->default_value);
            PAWL_TRY(draft_put_row(created, archetype, &row));
        }
    }
    return draft_finish(created);
}

pawl_status create_database(const folder *directory, const db_schema *declared,
                            uint64_t segment_bytes) {
    ASSERT(declared != NULL && !directory->holds_database);
    byte_buffer schema_bytes = {0};
    draft created = {0};
    const pawl_status status =
        write_files(directory, declared, segment_bytes, &schema_bytes, &created);
    draft_close(&created);
    buffer_release(directory->os, &schema_bytes);
    PAWL_TRY(status);
    return folder_finish_database(directory);
}
