#include "db/watch.h"

#include "db/scan.h"

enum { MAX_LISTED_DEATHS = 1 << 16 };

static pawl_status add_watcher(table *rows, uint64_t columns, uint8_t *watcher) {
    const os_table *os = rows->garbage->os;
    if (rows->watcher_count == MAX_TABLE_WATCHERS) {
        return FAIL(PAWL_LIMIT, "at most %d change filters can watch archetype \"%s\"",
                    MAX_TABLE_WATCHERS, rows->archetype->name);
    }
    const size_t bytes = (rows->watcher_count + 1) * sizeof(watch_bits);
    for (uint32_t i = 0; i < rows->made_count; i++) {
        block *in = table_block(rows, i);
        void *changed = os->allocate(os, bytes, CACHE_LINE_BYTES);
        if (changed == NULL) {
            return FAIL_MEMORY();
        }
        memory_release(os, in->changed);
        in->changed = memset(changed, 0xff, bytes); /* no watcher has looked yet */
    }
    *watcher = (uint8_t)rows->watcher_count++;
    while (columns != 0) {
        rows->watchers_of[take_bit(&columns)] |= bit(*watcher);
    }
    return PAWL_OK;
}

pawl_status watch_begin(pawl_db *db, const uint64_t *watched, uint8_t *watchers) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        PAWL_TRY(watched[i] != 0 ? add_watcher(&db->tables[i], watched[i], &watchers[i]) : PAWL_OK);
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
        table *rows = &db->tables[i];
        rows->watcher_count = 0;
        rows->reports_deaths = false;
        memset(rows->watchers_of, 0, rows->archetype->column_count * sizeof *rows->watchers_of);
    }
}

pawl_status watch_has_changes(pawl_txn *txn, const query *compiled, bool *has_changes) {
    PAWL_TRY(write_set_map_clusters(&txn->writes));
    scan rows;
    scan_open(&rows, compiled, txn, NULL, txn->owner->watchers);
    row_span span = {0};
    while (span.count == 0 && scan_step(&rows, 1, &span)) {
    }
    *has_changes = span.count > 0;
    return PAWL_OK;
}

/* With NO_SNAPSHOT it sets every bit, and otherwise clears all but those of later spawns. */
static void rewrite_bits(const pawl_db *db, const owner *holder, uint64_t snapshot) {
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        const table *rows = &db->tables[i];
        for (uint32_t number = 0; holder->watched[i] != 0 && number < table_block_count(rows);
             number++) {
            const block *in = table_block(rows, number);
            _Atomic uint64_t *words = in->changed[holder->watchers[i]].words;
            for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
                uint64_t word = atomic_load_explicit(&words[cluster], memory_order_relaxed);
                if (snapshot == NO_SNAPSHOT) {
                    word = UINT64_MAX;
                } else if (word != 0) {
                    word &=
                        versioned_rows(&in->identity, cluster) & ~rows_alive(in, cluster, snapshot);
                }
                atomic_store_explicit(&words[cluster], word, memory_order_relaxed);
            }
        }
    }
}

void watch_forget(const pawl_txn *txn) {
    rewrite_bits(txn->db, txn->owner, txn->snapshot);
}

void watch_restore(const pawl_db *db, const owner *holder) {
    rewrite_bits(db, holder, NO_SNAPSHOT);
}
