/* `pawl import`. The input is the file, CSV or JSON, and its length chooses the options. */
#include "cli/data/import.h"
#include "fuzz/memory_file.h"
#include "fuzz/world.h"
#include "recovery/open/testing.h"

#include <string.h>

PAWL_DEFINE_ENUM(Rarity, COMMON, RARE, (EPIC, 10));
PAWL_DEFINE(Point, (float, x), (int8_t, y));
PAWL_DEFINE(Trophy, (Rarity, rarity), (Point, at), PAWL_ARRAY(char, label, 4),
            PAWL_ARRAY(Point, corners, 2));
PAWL_DEFINE(Knight, (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS), (Rarity, rarity),
            (Point, home), PAWL_ARRAY(Point, camps, 2), PAWL_LIST(Trophy, bag),
            PAWL_LIST(Rarity, tastes), PAWL_LIST(double, marks), PAWL_LIST(bool, votes),
            (pawl_bytes, crest));
PAWL_DEFINE(Seat, (float, bench), (pawl_string, chair), (pawl_entity, guest));

static const pawl_component knightly_components[] = {
    PAWL_DEFINED(Knight),
    {.name = "Noble"},
    PAWL_TAG("Stunned"),
    PAWL_DEFINED(Seat, .attachable = true,
                 PAWL_INDEXES({"bench, chair", true}, {"guest, bench", true}))};
static const pawl_archetype knightly_archetypes[] = {PAWL_ARCHETYPE("Rider", "Knight, Noble")};

static void import_into(pawl_db *db, const char *archetype, const input *from,
                        const pawl_options *options) {
    static const char *const encodings[] = {"CP1252", "CP1258", "ISO-2022-JP", "UTF-16LE"};
    const ImportRequest request = {.archetype = archetype,
                                   .ignored = from->left % 5 == 0 ? "note,3" : NULL,
                                   .mark = from->left % 7 == 0 ? MARK_COMMA : MARK_UNKNOWN,
                                   .options = options};
    const char *encoding =
        from->left % 11 == 0 ? encodings[from->left / 11 % PAWL_COUNT(encodings)] : NULL;
    const uint64_t hash = world_hash(db);
    pawl_db_stats before;
    pawl_db_stats after;
    ImportReport report;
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

void fuzz_one(input *from) {
    cap_memory(LOOSE_MEMORY_BYTES);
    empty_scratch_folder();
    const pawl_options options = world_options();
    pawl_db *db = NULL;
    CHECK_OK(world_open(&options, &db));
    CHECK_OK(world_populate(db, 1));
    import_into(db, "Player", from, &options);
    import_into(db, "Loot", from, &options);
    db_abandon(db);

    empty_scratch_folder();
    const pawl_options knightly = {.components = knightly_components,
                                   .component_count = PAWL_COUNT(knightly_components),
                                   .archetypes = knightly_archetypes,
                                   .archetype_count = PAWL_COUNT(knightly_archetypes),
                                   .log_segment_bytes = SEGMENT_BYTES};
    CHECK_OK(world_open(&knightly, &db));
    import_into(db, "Rider", from, &knightly);
    db_abandon(db);
}
