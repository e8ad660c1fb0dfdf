/* How a parallel system's work is cut up. */
#include "ecs/run/execute.h"
#include "ecs/run/state.h"

enum {
    WANTED_UNITS = 64, /* enough to balance many workers; beyond that, longer runs are worth more */
    SLICES_PER_WORKER = 8,
    MIN_SLICE_NS = 50000 /* about what waking a worker takes */
};

/* Up to the last cluster with a living row. Empty blocks at the end differ after a restart. */
static uint32_t clusters_in_use(const db_table *table, uint64_t snapshot) {
    uint32_t count = table_block_count(table) * BLOCK_CLUSTERS;
    while (count > 0 && cluster_alive_rows(table_block(table, (count - 1) / BLOCK_CLUSTERS),
                                           (count - 1) % BLOCK_CLUSTERS, snapshot) == 0) {
        count--;
    }
    return count;
}

void units_plan(execution *running) {
    const pawl_db *db = running->db;
    uint32_t group_count = 0;
    uint64_t clusters = 0;
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        if (query_takes(running->plan->query, &db->schema.archetypes[i])) {
            const uint32_t used = clusters_in_use(&db->tables[i], running->lead.txn->snapshot);
            running->groups[group_count++] = (unit_group){i, used, 0};
            clusters += used;
        }
    }
    running->unit_clusters = BLOCK_CLUSTERS;
    while (running->unit_clusters > 1 && clusters / running->unit_clusters < WANTED_UNITS) {
        running->unit_clusters /= 2;
    }
    running->unit_count = 0;
    for (uint32_t i = 0; i < group_count; i++) {
        unit_group *group = &running->groups[i];
        running->unit_count +=
            (group->clusters + running->unit_clusters - 1) / running->unit_clusters;
        group->end_unit = running->unit_count;
    }
}

cluster_range units_range(const execution *running, uint32_t unit) {
    const unit_group *group = running->groups;
    uint32_t first_unit = 0;
    for (; unit >= group->end_unit; group++) {
        first_unit = group->end_unit;
    }
    const uint32_t first = (unit - first_unit) * running->unit_clusters;
    return (cluster_range){group->archetype, first,
                           (uint32_t)min_u64(running->unit_clusters, group->clusters - first)};
}

uint32_t units_max_slices(const pawl_runtime *runtime) {
    /* Each may have a transaction open until the system commits. */
    return runtime->options.workers == 1
               ? 1
               : (uint32_t)min_u64((uint64_t)runtime->options.workers * SLICES_PER_WORKER,
                                   PAWL_MAX_WORKERS);
}

uint32_t units_slice_count(const execution *running) {
    uint64_t count = min_u64(running->unit_count, units_max_slices(running->runtime));
    if (running->plan->query != NULL && running->cost_ns > 0) {
        count = min_u64(count, max_u64((uint64_t)running->cost_ns / MIN_SLICE_NS, 1));
    }
    return (uint32_t)count;
}
