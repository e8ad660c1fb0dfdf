/* How a parallel system's work is cut up. */
#include "ecs/run/execute.h"
#include "ecs/run/runner.h"

enum {
    WANTED_UNITS = 64, /* enough to balance many workers; beyond that, longer runs are worth more */
    SLICES_PER_WORKER = 8,
    MIN_SLICE_NS = 50000 /* about what waking a worker takes */
};

void units_plan(system_execution *running) {
    const db_schema *schema = running->runner->schema;
    uint32_t group_count = 0;
    uint64_t clusters = 0;
    FOR_EACH_TAKEN (i, running->plan->query) {
        const uint32_t used = db_clusters_in_use(running->lead.txn, &schema->archetypes[i]);
        running->groups[group_count++] = (unit_group){i, used, 0};
        clusters += used;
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

cluster_range units_range(const system_execution *running, uint32_t unit) {
    ASSERT(unit < running->unit_count);
    const unit_group *group = running->groups;
    uint32_t first_unit = 0;
    for (; unit >= group->end_unit; group++) {
        first_unit = group->end_unit;
    }
    const uint32_t first = (unit - first_unit) * running->unit_clusters;
    return (cluster_range){group->archetype, first,
                           (uint32_t)min_u64(running->unit_clusters, group->clusters - first)};
}

uint32_t units_max_slices(const system_runner *runner) {
    /* The upper limit is there because each slice may keep a transaction open until the commit. */
    return runner->options.workers == 1
               ? 1
               : (uint32_t)min_u64((uint64_t)runner->options.workers * SLICES_PER_WORKER,
                                   PAWL_MAX_WORKERS);
}

uint32_t units_slice_count(const system_execution *running) {
    uint64_t count = min_u64(running->unit_count, units_max_slices(running->runner));
    if (running->plan->query != NULL && running->cost_ns > 0) {
        count = min_u64(count, max_u64((uint64_t)running->cost_ns / MIN_SLICE_NS, 1));
    }
    return (uint32_t)count;
}
