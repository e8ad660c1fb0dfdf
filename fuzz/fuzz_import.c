/* `pawl import`. The input is the file, CSV or JSON, and its length chooses the options. */
#include "cli/data/import.h"
#include "fuzz/memory_file.h"
#include "fuzz/world.h"
#include "recovery/open/testing.h"

#include <string.h>

void fuzz_one(input *from) {
    static const char *const archetypes[] = {"Player", "Loot"};
    static const char *const encodings[] = {"CP1252", "CP1258", "ISO-2022-JP", "UTF-16LE"};
    cap_memory(LOOSE_MEMORY_BYTES);
    empty_scratch_folder();
    const pawl_options options = world_options();
    pawl_db *db = NULL;
    CHECK_OK(world_open(&options, &db));
    CHECK_OK(world_populate(db, 1));
    ImportRequest request = {.ignored = from->left % 5 == 0 ? "note,3" : NULL,
                             .mark = from->left % 7 == 0 ? MARK_COMMA : MARK_UNKNOWN,
                             .options = &options};
    const char *encoding =
        from->left % 11 == 0 ? encodings[from->left / 11 % PAWL_COUNT(encodings)] : NULL;
    for (size_t i = 0; i < PAWL_COUNT(archetypes); i++) {
        const uint64_t hash = world_hash(db);
        pawl_db_stats before;
        pawl_db_stats after;
        ImportReport report;
        request.archetype = archetypes[i];
        CHECK_OK(pawl_db_get_stats(db, &before));
        const pawl_status status =
            import_file(db, open_memory_file(from->at, from->left, encoding), &request, &report);
        /* The commit finds no duplicate, broken link or bad text that had no line to its name. */
        CHECK(status == PAWL_OK || status == PAWL_LIMIT ||
              (status == PAWL_INVALID && strstr(pawl_last_error(), ": line ") != NULL));
        CHECK_OK(pawl_db_get_stats(db, &after));
        CHECK(status == PAWL_OK ? after.entities == before.entities + report.entities
                                : world_hash(db) == hash);
    }
    db_abandon(db);
}
