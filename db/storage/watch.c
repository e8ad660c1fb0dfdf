#include "db/storage/watch.h"

#include "db/query/scan.h"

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

pawl_status watch_begin(pawl_db *db, const uint64_t *watched, uint8_t *watchers) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        if (watched[i] != 0) {
            PAWL_TRY(add_watcher(&db->tables[i], watched[i], &watchers[i]));
        }
    }
    return PAWL_OK;
}

void watch_deaths(pawl_db *db, const uint64_t *watched) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        db->tables[i].reports_deaths |= watched[i] != 0;
    }
}

OUT_OF_LINE void watch_note_death(pawl_db *db, pawl_entity entity) {
    db->has_lost_deaths = db->has_lost_deaths ||
                          db->deaths.size == MAX_LISTED_DEATHS * sizeof entity ||
                          buffer_append(db->os, &db->deaths, &entity, sizeof entity) != PAWL_OK;
}

bool watch_take_deaths(pawl_db *db, byte_buffer *deaths) {
    const byte_buffer listed = db->deaths;
    const bool is_whole = !db->has_lost_deaths;
    db->deaths = *deaths;
    db->deaths.size = 0;
    db->has_lost_deaths = false;
    *deaths = listed;
    return is_whole;
}

void watch_end_all(pawl_db *db) {
    buffer_release(db->os, &db->deaths);
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        db_table *table = &db->tables[i];
        table->watcher_count = 0;
        table->reports_deaths = false;
        memset(table->watchers_of, 0, table->archetype->column_count * sizeof *table->watchers_of);
    }
}

pawl_status watch_has_changes(pawl_txn *txn, const db_query *query, bool *has_changes) {
    PAWL_TRY(write_set_map_clusters(&txn->writes));
    table_scan scan;
    scan_open(&scan, query, txn, NULL, txn->grant->watchers);
    row_span span = {0};
    while (span.count == 0 && scan_step(&scan, 1, &span)) {
    }
    *has_changes = span.count > 0;
    return PAWL_OK;
}

/* With NO_SNAPSHOT it sets every bit, and otherwise clears all but those of later spawns. */
static void rewrite_bits(const pawl_db *db, const access_grant *grant, uint64_t snapshot) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        const db_table *table = &db->tables[i];
        for (uint32_t number = 0; grant->watched[i] != 0 && number < table_block_count(table);
             number++) {
            const db_block *block = table_block(table, number);
            _Atomic uint64_t *words = block->changed[grant->watchers[i]].words;
            for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
                uint64_t word = atomic_load_explicit(&words[cluster], memory_order_relaxed);
                if (snapshot == NO_SNAPSHOT) {
                    word = UINT64_MAX;
                } else if (word != 0) {
                    word &= versioned_rows(&block->identity, cluster) &
                            ~cluster_alive_rows(block, cluster, snapshot);
                }
                atomic_store_explicit(&words[cluster], word, memory_order_relaxed);
            }
        }
    }
}

void watch_forget(const pawl_txn *txn) {
    rewrite_bits(txn->db, txn->grant, txn->snapshot);
}

void watch_restore(const pawl_db *db, const access_grant *grant) {
    rewrite_bits(db, grant, NO_SNAPSHOT);
}
