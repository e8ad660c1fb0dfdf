#include "db/storage/watch.h"
#include "db/storage/carriers.h"

enum { MAX_LISTED_DEATHS = 1 << 16 };

static pawl_status add_watcher(db_table *table, uint64_t columns, uint8_t *watcher) {
    const os_table *os = table->garbage->os;
    if (table->watcher_count == MAX_TABLE_WATCHERS) {
        return FAIL(PAWL_LIMIT, "at most %d change filters can watch archetype \"%s\"",
                    MAX_TABLE_WATCHERS, table->archetype->name);
    }
    const size_t bytes = (table->watcher_count + 1) * sizeof(watch_bits);
    for (uint32_t i = 0; i < table->made_count; i++) {
        db_block *block = table_block(table, i);
        void *changed = os->allocate(os, bytes, CACHE_LINE_BYTES);
        if (changed == NULL) {
            return FAIL_MEMORY();
        }
        memory_release(os, block->changed);
        block->changed = memset(changed, 0xff, bytes); /* no watcher has looked yet */
    }
    *watcher = (uint8_t)table->watcher_count++;
    while (columns != 0) {
        table->watchers_of[take_bit(&columns)] |= bit(*watcher);
    }
    return PAWL_OK;
}

/* Makes a host's watcher watch the attachable components that are wanted and that it can carry. */
static pawl_status watch_attached(db_storage *storage, const uint64_t *watched, db_table *host,
                                  uint8_t *watcher) {
    const db_schema *schema = storage->schema;
    for (uint32_t i = 0; i < schema->attachable_count; i++) {
        const schema_component *component = schema->attachables[i];
        if (watched[component->table] == 0 ||
            !archetype_may_have(schema, host->archetype, component)) {
            continue;
        }
        if (*watcher == NO_WATCHER) {
            PAWL_TRY(add_watcher(host, 0, watcher));
        }
        side_table(storage, component)->hosts[host->archetype->number].watchers |= bit(*watcher);
        side_table(storage, component)->watchers_of[0] = 1;
    }
    return PAWL_OK;
}

pawl_status watch_begin(db_storage *storage, const uint64_t *watched, uint8_t *watchers) {
    ASSERT_LOCKED(storage->garbage.lock);
    memset(watchers, NO_WATCHER, storage->schema->archetype_count);
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        if (watched[i] != 0 && !storage->tables[i].is_side) {
            PAWL_TRY(add_watcher(&storage->tables[i], watched[i], &watchers[i]));
        }
        PAWL_TRY(watch_attached(storage, watched, &storage->tables[i], &watchers[i]));
    }
    return PAWL_OK;
}

void page_tell_watchers(const db_storage *storage, const db_page *page, uint32_t cluster,
                        uint64_t rows, const uint8_t *own_watchers) {
    const db_table *table = page->block->table;
    if (!table->is_side) {
        block_tell_watchers(
            page->block, page_watchers(page) & ~watcher_bit(own_watchers, table->archetype->number),
            cluster, rows);
    } else if (page_watchers(page) != 0) {
        carriers_tell_watchers(storage, page->block, cluster, rows, own_watchers);
    }
}

void watch_deaths(db_storage *storage, const uint8_t *watchers) {
    ASSERT_LOCKED(storage->garbage.lock);
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        storage->tables[i].reports_deaths |= watchers[i] != NO_WATCHER;
    }
}

OUT_OF_LINE void watch_note_death(db_storage *storage, pawl_entity entity) {
    ASSERT_LOCKED(storage->garbage.lock);
    storage->deaths.is_incomplete =
        storage->deaths.is_incomplete ||
        storage->deaths.ids.size == MAX_LISTED_DEATHS * sizeof entity ||
        buffer_append(storage->os, &storage->deaths.ids, &entity, sizeof entity) != PAWL_OK;
}

bool watch_take_deaths(db_storage *storage, byte_buffer *deaths) {
    ASSERT_LOCKED(storage->garbage.lock);
    const byte_buffer listed = storage->deaths.ids;
    const bool is_whole = !storage->deaths.is_incomplete;
    storage->deaths.ids = *deaths;
    storage->deaths.ids.size = 0;
    storage->deaths.is_incomplete = false;
    *deaths = listed;
    return is_whole;
}

void watch_end_all(db_storage *storage) {
    ASSERT_LOCKED(storage->garbage.lock);
    buffer_release(storage->os, &storage->deaths.ids);
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        db_table *table = &storage->tables[i];
        table->watcher_count = 0;
        table->reports_deaths = false;
        for (uint32_t k = 0; table->is_side && k < storage->schema->archetype_count; k++) {
            table->hosts[k].watchers = 0;
        }
        memset(table->watchers_of, 0, table->archetype->column_count * sizeof *table->watchers_of);
    }
}
