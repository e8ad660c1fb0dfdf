/* Every point: one short story is told again for each operation that a fault can strike. */
#include "modes.h"
#include "trial.h"

#include <inttypes.h>

enum { ACTIONS = 24, ACTIONS_AFTER = 6 };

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

/* Creation or recovery, work, and a close, under the fault. Returns whether it struck. */
static bool tell_story(const file_path *folder, uint64_t seed, bool recovers, fault planned) {
    trial run;
    trial_open(&run, folder, seed);
    run.population = 12;
    run.cache_pieces = 8;
    run.options.log_segment_bytes = 16 << 10;
    run.options.checkpoint_bytes = 32 << 10;
    run.options.log_limit_bytes = 48 << 10;
    if (recovers) {
        trial_start(&run, (fault){0});
        trial_act(&run, ACTIONS / 2);
        trial_kill(&run);
    }
    if (trial_start(&run, planned)) {
        trial_act(&run, recovers ? ACTIONS / 2 : ACTIONS);
        trial_check(&run);
        trial_shut_down(&run);
    }
    const bool has_struck = run.host.has_struck;
    run.host.drive.random.state += planned.at;
    if (planned.kind == FAULT_CRASH) {
        disk_lose_power(&run.host.drive);
    }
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

/* A seed is one sweep: sixteen in a row are every fault, on a new and on a recovering world. */
void mode_points(const file_path *folder, uint64_t seed) {
    const size_t sweep = seed % PAWL_COUNT(sweeps);
    const uint64_t story = seed / PAWL_COUNT(sweeps);
    fault planned = sweeps[sweep].planned;
    do {
        verdict_detail("%s, at operation %" PRIu64, sweeps[sweep].name, planned.at);
    } while (tell_story(folder, story, story % 2 != 0, planned) && ++planned.at > 0);
    DEMAND(planned.at > 0, "the fault never struck");
    tally("points", planned.at);
    tally(sweeps[sweep].name, planned.at);
}
