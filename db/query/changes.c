#include "db/query/changes.h"

#include "db/query/scan.h"
#include "db/storage/watch.h"

pawl_status changes_exist(pawl_txn *txn, const db_query *query, bool *has_changes) {
    PAWL_TRY(write_set_map_clusters(&txn->writes));
    table_scan scan;
    scan_open(&scan, query, txn, NULL, txn->grant->watchers);
    row_selection span = {0};
    while (span.count == 0 && scan_has_more(&scan)) {
        PAWL_TRY(scan_step(&scan, 1, &span));
    }
    *has_changes = span.count > 0;
    return PAWL_OK;
}

/* Some rows that have been counted as seen. */
typedef struct seen_rows {
    _Atomic uint64_t *word;
    uint64_t rows;
} seen_rows;

static pawl_status forget_block(const pawl_txn *txn, const db_block *block, uint8_t watcher,
                                byte_buffer *seen) {
    _Atomic uint64_t *words = block->changed[watcher].words;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint64_t word = atomic_load_explicit(&words[cluster], memory_order_relaxed);
        if (word != 0) {
            const uint64_t later_spawns = versioned_rows(&block->identity, cluster) &
                                          ~cluster_alive_rows(block, cluster, txn->snapshot);
            PAWL_TRY(buffer_append(txn->world->os, seen, &(seen_rows){&words[cluster], word},
                                   sizeof(seen_rows)));
            atomic_store_explicit(&words[cluster], word & later_spawns, memory_order_relaxed);
        }
    }
    return PAWL_OK;
}

pawl_status changes_forget(pawl_txn *txn, byte_buffer *seen) {
    const db_world *world = txn->world;
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        const db_table *table = &world->storage.tables[i];
        for (uint32_t number = 0;
             txn->grant->watchers[i] != NO_WATCHER && number < table_block_count(table); number++) {
            PAWL_TRY(forget_block(txn, table_block(table, number), txn->grant->watchers[i], seen));
        }
    }
    return PAWL_OK;
}

void changes_restore(const byte_buffer *seen) {
    for (size_t i = 0; i < seen->size / sizeof(seen_rows); i++) {
        const seen_rows *restored = (const seen_rows *)seen->data + i;
        atomic_fetch_or_explicit(restored->word, restored->rows, memory_order_relaxed);
    }
}
