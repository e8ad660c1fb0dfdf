/* Simulated power loss: one world goes through a row of crashes, kills and failures. */
#include "modes.h"
#include "trial.h"

#include <inttypes.h>

enum { LIVES = 24, MAX_ACTIONS = 50 };

typedef struct sighting {
    uint64_t ticks;
    uint64_t hash;
    uint32_t edition;
} sighting;

static fault random_fault(trial *run, dice *random) {
    fault planned = {.kind = FAULT_CRASH, .late = !dice_one_in(random, 4)};
    /* An open makes about six changes, and a creation or a migration twenty. */
    planned.at = dice_below(random, dice_one_in(random, 5) ? 8 : 50);
    if (!run->only_fences && dice_one_in(random, 6)) {
        planned.kind = FAULT_IO + dice_below(random, 3);
        planned.lasting = dice_one_in(random, 2);
        planned.at = dice_below(random, planned.kind == FAULT_NO_MEMORY ? 400 : 70);
    }
    return planned;
}

/* The same ticks with no crash must pass through the states that the recoveries found. */
static void compare_with_uncrashed(const file_path *folder, uint64_t seed, const sighting *seen,
                                   size_t count) {
    trial twin;
    trial_open(&twin, folder, seed);
    twin.only_fences = true;
    twin.cache_pieces = SIZE_MAX;
    twin.options.checkpoint_bytes = twin.options.log_limit_bytes = 0;
    trial_start(&twin, (fault){0});
    for (size_t i = 0; i < count; i++) {
        verdict_detail("the uncrashed run, up to tick %" PRIu64, seen[i].ticks);
        while (twin.expected.next.ticks_begun < seen[i].ticks) {
            trial_step(&twin);
        }
        if (twin.edition < seen[i].edition) {
            trial_shut_down(&twin);
            twin.migrates = true;
            trial_start(&twin, (fault){0});
        }
        DEMAND(trial_check(&twin) == seen[i].hash,
               "the state hash or the order of rows differs from that of a run without crashes");
    }
    trial_kill(&twin);
    trial_close(&twin);
    tally("recoveries compared with an uncrashed run", count);
}

static void live(trial *run, dice *random) {
    if (!dice_one_in(random, 10)) {
        trial_act(run, dice_below(random, MAX_ACTIONS));
    }
    if (dice_one_in(random, 4)) {
        trial_check(run);
    }
    const pawl_db_stats stats = trial_stats(run);
    tally("commits", stats.commits);
    tally("checkpoints", stats.checkpoints);
    if (!machine_has_crashed(&run->host) && dice_one_in(random, 5)) {
        trial_shut_down(run);
    } else {
        trial_kill(run);
    }
}

void mode_power(const file_path *folder, uint64_t seed) {
    trial run;
    dice random = {~seed};
    sighting seen[LIVES + 1];
    size_t seen_count = 0;
    trial_open(&run, folder, seed);
    run.only_fences = seed % 4 == 0;
    tally("power losses", 0);
    for (int life = 0; life <= LIVES; life++) {
        const fault planned = life < LIVES ? random_fault(&run, &random) : (fault){0};
        verdict_detail("life %d", life);
        run.migrates = dice_one_in(&random, 5);
        const bool opened = trial_start(&run, planned);
        if (opened && run.only_fences) {
            seen[seen_count++] =
                (sighting){run.expected.next.ticks_begun, trial_check(&run), run.edition};
        }
        if (life == LIVES) {
            trial_shut_down(&run);
            break;
        }
        if (opened) {
            live(&run, &random);
        }
        /* Otherwise the next process finds data in the cache that the disk may never get. */
        if (!dice_one_in(&random, 6)) {
            disk_lose_power(&run.host.drive);
            tally("power losses", 1);
            tally("of them in mid-I/O", machine_has_crashed(&run.host));
            tally("of them during an open", !opened);
        }
    }
    trial_close(&run);
    if (run.only_fences) {
        compare_with_uncrashed(folder, seed, seen, seen_count);
    }
}
