#include "recovery/audit.h"

#include "recovery/loader.h"

#include <inttypes.h>

enum { BATCH_ENTRIES = 64 };

static pawl_status audit_column(const table *rows, uint32_t column, pawl_check_report *counts) {
    const schema_component *component = rows->archetype->columns[column].component;
    for (uint32_t number = 0; number < table_block_count(rows); number++) {
        const block *in = table_block(rows, number);
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (!page_is_enabled(&in->pages[column], row)) {
                continue;
            }
            if (is_checked(component) &&
                value_check(component, page_value(&in->pages[column], row)) != PAWL_OK) {
                return FAIL(PAWL_CORRUPT, "entity %" PRIu64 ": %s", block_ids(in)[row].id,
                            pawl_last_error());
            }
            counts->values++;
        }
    }
    return PAWL_OK;
}

/* `before` is the entry before it, or null. */
static pawl_status audit_entry(const pawl_db *db, const db_index *index, const uint64_t *before,
                               const uint64_t *entry) {
    const uint32_t flags = index->field->flags;
    const uint64_t id = entry[index->words];
    if (index->field->type == PAWL_LINK && entry[0] == 0) {
        return PAWL_OK;
    }
    if ((flags & PAWL_UNIQUE) != 0 && before != NULL &&
        key_compare(before, entry, index->words) == 0) {
        return FAIL(PAWL_CORRUPT, "entities %" PRIu64 " and %" PRIu64 " share a unique \"%s\"",
                    before[index->words], id, index->name);
    }
    if ((flags & PAWL_CASCADE) != 0 &&
        entity_map_find(&db->entities, (pawl_entity){entry[0]}) == NO_SLOT) {
        return FAIL(PAWL_CORRUPT, "cascading link \"%s\" of entity %" PRIu64 " names no entity",
                    index->name, id);
    }
    return PAWL_OK;
}

static pawl_status audit_index(const pawl_db *db, const db_index *index,
                               pawl_check_report *counts) {
    const char *fault = btree_check(index->tree);
    if (fault != NULL) {
        return FAIL(PAWL_CORRUPT, "index \"%s\": %s", index->name, fault);
    }
    const size_t words = index->words + 1;
    uint64_t low[BTREE_MAX_ENTRY_WORDS] = {0};
    uint64_t high[BTREE_MAX_ENTRY_WORDS];
    uint64_t batch[BATCH_ENTRIES * BTREE_MAX_ENTRY_WORDS];
    memset(high, 0xff, sizeof high);
    /* Each batch but the first starts with the last entry of the one before. */
    for (size_t first = 0, count = BATCH_ENTRIES; count == BATCH_ENTRIES; first = 1) {
        count = btree_scan(index->tree, low, high, false, batch, BATCH_ENTRIES);
        for (size_t i = first; i < count; i++) {
            const uint64_t *entry = batch + i * words;
            PAWL_TRY(audit_entry(db, index, i > 0 ? entry - words : NULL, entry));
            memcpy(low, entry, words * sizeof *entry);
            counts->index_entries++;
        }
    }
    return PAWL_OK;
}

static pawl_status audit_all(const pawl_db *db, pawl_check_report *counts) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        for (uint32_t column = 0; column < db->schema.archetypes[i].column_count; column++) {
            PAWL_TRY(audit_column(&db->tables[i], column, counts));
        }
    }
    for (uint32_t i = 0; i < db->schema.index_count; i++) {
        PAWL_TRY(audit_index(db, &db->indexes[i], counts));
    }
    return PAWL_OK;
}

static pawl_status audit_world(const db_files *files, const pawl_db *db,
                               pawl_check_report *report) {
    const pawl_recovery *found = &db->recovery;
    const store_pages *pages = &files->source.image.pages;
    pawl_check_report counts = {.tsn = found->tsn,
                                .ticks_fenced = found->ticks_fenced,
                                .ticks_begun = found->ticks_begun,
                                .entities = found->entities,
                                .queued_commands = found->commands_applied,
                                .replayed_bytes = found->replayed_bytes,
                                .discarded_bytes = found->discarded_bytes,
                                .store_pages = pages->total,
                                .store_free_pages = pages->free,
                                .store_pieces = pages->entries,
                                .clean = found->clean};
    PAWL_TRY(audit_all(db, &counts));
    *report = counts;
    return PAWL_OK;
}

pawl_status audit_files(db_files *files, void *report) {
    pawl_db *db = NULL;
    pawl_status status = load_world(&files->source, &files->meter, &db);
    status = status != PAWL_OK ? status
                               : image_blame(&files->source.image, audit_world(files, db, report));
    if (db != NULL) {
        db_destroy(db);
    }
    return status;
}
