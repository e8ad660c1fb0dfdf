#include "db/query/changes.h"

#include "db/query/scan.h"

pawl_status changes_exist(pawl_txn *txn, const db_query *query, bool *has_changes) {
    PAWL_TRY(write_set_map_clusters(&txn->writes));
    table_scan scan;
    scan_open(&scan, query, txn, NULL, txn->grant->watchers);
    row_span span = {0};
    while (span.count == 0 && scan_has_more(&scan)) {
        PAWL_TRY(scan_step(&scan, 1, &span));
    }
    *has_changes = span.count > 0;
    return PAWL_OK;
}

/* With NO_SNAPSHOT it sets every bit, and otherwise clears all but those of later spawns. */
static void rewrite_bits(const db_world *world, const access_grant *grant, uint64_t snapshot) {
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        const db_table *table = &world->storage.tables[i];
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

void changes_forget(pawl_txn *txn) {
    rewrite_bits(txn->world, txn->grant, txn->snapshot);
}

void changes_restore(const db_world *world, const access_grant *grant) {
    rewrite_bits(world, grant, NO_SNAPSHOT);
}
