#include "recovery/admin/audit.h"

#include "db/schema/key_text.h"
#include "db/schema/values.h"
#include "db/storage/commands.h"
#include "recovery/load/loader.h"

#include <inttypes.h>

enum { BATCH_ENTRIES = 64 };

typedef struct auditor {
    world_source *source;
    const db_storage *storage;
    const byte_buffer *commands; /* that wait for a fence */
    command_index queued;        /* ids that queued commands will spawn; a link may name them */
    byte_buffer spare;
    allocation_list contents;
    pawl_check_report counts;
} auditor;

static pawl_status audit_contents(auditor *audit, const schema_component *component,
                                  pawl_entity entity, const uint8_t *value) {
    uint8_t *copy = allocations_add(&audit->contents, audit->storage->os, component->size);
    if (copy == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(copy, value, component->size);
    PAWL_TRY(source_read_contents(audit->source, component, entity, copy, &audit->contents));
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        if (contents_check(component, field, handle_contents(NULL, copy + field->offset),
                           contents_size(field, copy)) != PAWL_OK) {
            return FAIL(PAWL_CORRUPT, "entity %" PRIu64 ": %s", entity.id, pawl_last_error());
        }
    }
    allocations_release(&audit->contents, audit->storage->os);
    return PAWL_OK;
}

static pawl_status audit_page(auditor *audit, const db_page *page,
                              const schema_component *component) {
    const uint8_t *values = NULL;
    PAWL_TRY(load_view(audit->source, page, &audit->spare, &values));
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        if (component->unbounded_count > 0 && page_is_enabled(&page->block->identity, row)) {
            PAWL_TRY(audit_contents(audit, component, block_ids(page->block)[row],
                                    values + (size_t)row * page->size));
        }
        if (!page_is_enabled(page, row)) {
            continue;
        }
        if (is_checked(component) &&
            value_check(component, values + (size_t)row * page->size) != PAWL_OK) {
            return FAIL(PAWL_CORRUPT, "entity %" PRIu64 ": %s", block_ids(page->block)[row].id,
                        pawl_last_error());
        }
        audit->counts.values++;
    }
    return PAWL_OK;
}

/* Checks an index entry against its unique and cascade rules. `before` is the previous entry, or
 * null. */
static pawl_status audit_entry(const auditor *audit, const db_index *index, const uint64_t *before,
                               const uint64_t *entry) {
    const uint32_t flags = index->field->flags;
    const uint64_t id = entry[index->words];
    if (key_has_null_link(index->field, entry)) {
        return PAWL_OK;
    }
    if ((flags & PAWL_UNIQUE) != 0 && before != NULL &&
        key_compare(before, entry, index->words) == 0) {
        return FAIL(PAWL_CORRUPT,
                    "entities %" PRIu64 " and %" PRIu64 " share a unique \"%s\", with the value %s",
                    before[index->words], id, index->name, key_text(index->field, entry).text);
    }
    if ((flags & PAWL_CASCADE) != 0 &&
        entity_map_find(&audit->storage->entities, (pawl_entity){entry[0]}) == NO_SLOT &&
        !command_index_spawns(&audit->queued, (pawl_entity){entry[0]})) {
        return FAIL(PAWL_CORRUPT,
                    "cascading link \"%s\" of entity %" PRIu64 " names no entity: %" PRIu64
                    " is not alive",
                    index->name, id, entry[0]);
    }
    return PAWL_OK;
}

static pawl_status audit_index(auditor *audit, const db_index *index) {
    const char *fault = btree_check(index->tree.present);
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
        count = btree_scan(index->tree.present, low, high, false, batch, BATCH_ENTRIES);
        for (size_t i = first; i < count; i++) {
            const uint64_t *entry = batch + i * words;
            PAWL_TRY(audit_entry(audit, index, i > 0 ? entry - words : NULL, entry));
            memcpy(low, entry, words * sizeof *entry);
            audit->counts.index_entries++;
        }
    }
    return PAWL_OK;
}

static pawl_status audit_storage(auditor *audit) {
    const db_storage *storage = audit->storage;
    for (const db_table *table = storage->tables;
         table < storage->tables + storage->schema->archetype_count; table++) {
        for (uint32_t column = 0; column < table->archetype->column_count; column++) {
            for (uint32_t number = 0; number < table_block_count(table); number++) {
                PAWL_TRY(audit_page(audit, &table_block(table, number)->pages[column],
                                    table->archetype->columns[column].component));
            }
        }
    }
    for (uint32_t i = 0; i < HEAP_CLASSES; i++) {
        PAWL_TRY(image_verify(&audit->source->image, STREAM_HEAP + i));
    }
    PAWL_TRY(command_index_update(&audit->queued, storage->os, storage->schema, audit->commands));
    for (uint32_t i = 0; i < storage->schema->index_count; i++) {
        PAWL_TRY(audit_index(audit, &storage->indexes[i]));
    }
    return PAWL_OK;
}

static pawl_status audit_world(db_files *files, const pawl_db *db, pawl_check_report *report) {
    const pawl_recovery *found = &db->recovery;
    const store_pages *pages = &files->source.image.pages;
    auditor audit = {.source = &files->source,
                     .storage = &db->world.storage,
                     .commands = &db->committer.sealer.commands};
    audit.counts = (pawl_check_report){.tsn = found->tsn,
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
    const pawl_status status = audit_storage(&audit);
    command_index_release(&audit.queued, db->world.os);
    buffer_release(db->world.os, &audit.spare);
    allocations_release(&audit.contents, db->world.os);
    if (status == PAWL_OK) {
        *report = audit.counts;
    }
    return status;
}

pawl_status audit_files(db_files *files, void *report) {
    pawl_db *db = NULL;
    /* The audit reads each page once, so the smallest page budget will do. */
    pawl_status status =
        load_world(&files->source, &(pawl_options){.read_only = true, .page_budget_bytes = 1},
                   &files->meter, &db);
    if (status == PAWL_OK) {
        status = image_blame(&files->source.image, audit_world(files, db, report));
    }
    if (db != NULL) {
        db_destroy(db);
    }
    return status;
}
