#include "recovery/audit.h"

#include <inttypes.h>

enum { BATCH_ENTRIES = 64 };

static pawl_status audit_column(const table *rows, uint32_t column, audit_counts *counts) {
    const schema_component *component = rows->archetype->columns[column].component;
    /* Nothing checks what is written in place, so any bytes are right there. */
    const bool is_checked =
        component->storage == PAWL_VERSIONED || component->storage == PAWL_COMMIT_ONLY;
    for (uint32_t number = 0; number < table_block_count(rows); number++) {
        const block *in = table_block(rows, number);
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (!page_is_enabled(&in->pages[column], row)) {
                continue;
            }
            if (is_checked &&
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

static pawl_status audit_index(const pawl_db *db, const db_index *index, audit_counts *counts) {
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

static pawl_status audit_all(const pawl_db *db, audit_counts *counts) {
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

pawl_status audit_world(const world_load *load, audit_counts *counts) {
    *counts = (audit_counts){0};
    return audit_all(load->db, counts) == PAWL_OK
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "%s holds an impossible world: %s",
                      load->files->folder.path.text, pawl_last_error());
}
