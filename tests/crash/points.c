/* Every point: one short story is told again for each operation that a fault can strike. */
#include "modes.h"
#include "trial.h"

#include <inttypes.h>

enum { ACTIONS = 24, ACTIONS_AFTER = 6, MAX_ACTIONS_BEFORE = 1000 };

typedef enum opening { CREATES, RECOVERS, MIGRATES, OPENINGS } opening;

static const struct {
    const char *name;
    fault planned;
} sweeps[] = {
    {"crashes before a change", {FAULT_CRASH}},
    {"crashes within a change", {FAULT_CRASH, .late = true}},
    {"EIO once", {FAULT_IO, .late = true}},
    {"EIO from then on", {FAULT_IO, .lasting = true}},
    {"ENOSPC once", {FAULT_NO_SPACE}},
    {"ENOSPC from then on", {FAULT_NO_SPACE, .lasting = true, .late = true}},
    {"no memory once", {FAULT_NO_MEMORY}},
    {"no memory from then on", {FAULT_NO_MEMORY, .lasting = true}},
};

/* The migration is to meet a log tail and queued commands, and the work after it a page budget. */
static void prepare_migration(trial *run) {
    run->runtime_options =
        (pawl_runtime_options){.fence_interval = 1, .fences_in_flight = 3, .profile_ticks = 2};
    trial_start(run, (fault){0});
    for (int i = 0; run->expected.seals.items[0].commands.count == 0; i++) {
        DEMAND(i < MAX_ACTIONS_BEFORE, "no commands were ever durable before their fence");
        trial_act(run, 1);
    }
    trial_kill(run);
    run->options.page_budget_bytes = 1;
    run->migrates = true;
}

/* Leaves a hole before a row, has a fence close it, and lets the pages go. */
static void close_a_hole(trial *run) {
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    pawl_entity first = {0};
    if (own_begin(run, NULL, options)) {
        if (trial_accepts(run, draft_spawn(run, &run->own, PLAYER))) {
            first = run->own.changes.items[0].subject.entity;
            trial_accepts(run, draft_spawn(run, &run->own, PLAYER));
        }
        own_commit(run, options.durability);
    }
    const thing *doomed = world_find(&run->expected.live, first);
    if (doomed != NULL && own_begin(run, NULL, options)) {
        trial_accepts(run, draft_destroy(&run->own, *doomed));
        own_commit(run, options.durability);
    }
    trial_fence(run);
    trial_checkpoint(run);
}

/* Creation, recovery or migration, work, and a close, under the fault. Returns whether it struck.
 */
static bool tell_story(const file_path *folder, uint64_t seed, opening start, fault planned) {
    trial run;
    trial_open(&run, folder, seed);
    run.population = 12;
    run.cache_pieces = 8;
    run.options.log_segment_bytes = 16 << 10;
    run.options.checkpoint_bytes = 32 << 10;
    run.options.log_limit_bytes = 48 << 10;
    run.options.page_budget_bytes = 0;
    run.tolerated_holes = 0;
    if (start == MIGRATES) {
        prepare_migration(&run);
    } else if (start == RECOVERS) {
        trial_start(&run, (fault){0});
        trial_act(&run, ACTIONS / 2);
        trial_kill(&run);
    }
    if (trial_start(&run, planned)) {
        if (start == MIGRATES) {
            close_a_hole(&run);
        }
        trial_act(&run, start == CREATES ? ACTIONS : start == RECOVERS ? ACTIONS / 2 : ACTIONS / 6);
        trial_check(&run);
        DEMAND(start != MIGRATES || run.host.has_struck ||
                   (run.commands_recovered > 0 && run.recovery.replayed_bytes > 0 &&
                    run.rows_moved > 0 && trial_stats(&run).pages_dropped > 0),
               "the story needs more than %zu queued commands, %" PRIu64 " bytes of log, %" PRIu64
               " moved rows or %" PRIu64 " dropped pages",
               run.commands_recovered, run.recovery.replayed_bytes, run.rows_moved,
               trial_stats(&run).pages_dropped);
        trial_shut_down(&run);
    }
    const bool has_struck = run.host.has_struck;
    run.host.drive.random.state += planned.at;
    if (planned.kind == FAULT_CRASH) {
        disk_lose_power(&run.host.drive);
    }
    run.options.page_budget_bytes = 0;
    /* What that reopen shows must itself be durable, and the database must work again. */
    trial_start(&run, (fault){0});
    trial_act(&run, ACTIONS_AFTER);
    trial_kill(&run);
    disk_lose_power(&run.host.drive);
    trial_start(&run, (fault){0});
    trial_kill(&run);
    trial_close(&run);
    return has_struck;
}

/* A seed is one sweep: 24 in a row are every fault, after every kind of opening. */
void mode_points(const file_path *folder, uint64_t seed) {
    const size_t sweep = seed % PAWL_COUNT(sweeps);
    const uint64_t story = seed / PAWL_COUNT(sweeps);
    fault planned = sweeps[sweep].planned;
    tally("points", 0);
    do {
        verdict_detail("%s, at operation %" PRIu64, sweeps[sweep].name, planned.at);
    } while (tell_story(folder, story, story % OPENINGS, planned) && ++planned.at > 0);
    DEMAND(planned.at > 0, "the fault never struck");
    tally("points", planned.at);
    tally(sweeps[sweep].name, planned.at);
}
