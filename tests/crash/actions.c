/* What the application does between crashes. */
#include "trial.h"

#include "recovery/open/testing.h"

#include <inttypes.h>

/* A cut tick's commands apply before it commits, so it writes nothing that they could destroy. */
static void write_into_cut_tick(trial *run) {
    const pawl_txn_options options = own_random_options(run);
    if (own_begin(run, NULL, options)) {
        trial_accepts(run, draft_spawn(run, &run->own, BOOK));
        own_commit(run, options.durability);
    }
}

static void transact(trial *run) {
    if (has_cut_commands(run)) {
        write_into_cut_tick(run);
    } else {
        own_random_transaction(run, NULL);
    }
}

/* Two transactions write one value, and the second to commit must lose. */
static void race(trial *run) {
    if (has_cut_commands(run)) {
        return;
    }
    pawl_txn *loser = NULL;
    const pawl_txn_options options = {.durability = own_random_options(run).durability};
    if (!trial_accepts(run, pawl_txn_begin(run->db, &options, &loser))) {
        return;
    }
    const uint64_t before = run->expected.next.tsn;
    bool has_written = false;
    if (own_begin(run, NULL, options)) {
        const part which = DICE_PICK(&run->random, ((part[]){GOLD, VAULT, CARGO}));
        const thing *prize = draft_pick(run, &run->own, which);
        has_written = prize != NULL &&
                      trial_accepts(run, part_write(loser, prize->entity, which, 7)) &&
                      trial_accepts(run, draft_write(run, &run->own, prize->entity, which, 8));
        own_commit(run, options.durability);
    }
    if (has_written && run->expected.next.tsn > before) {
        const pawl_status status = pawl_txn_commit(loser, NULL);
        DEMAND(status == PAWL_CONFLICT || !trial_accepts(run, status),
               "an update was lost: two commits wrote one value from one snapshot");
    } else {
        DEMAND_OK(pawl_txn_rollback(loser));
    }
}

void trial_fence(trial *run) {
    trial_detach(run);
    const int64_t delta_ns = dice_below(&run->random, 16 * ALARM_STEP_NS);
    /* This gives up a cut tick, and with it what its runs did to their clocks. */
    run->expected.next.knows_stepped &= !is_in_tick(&run->expected.next);
    if (trial_accepts(run, pawl_db_fence(run->db, delta_ns))) {
        model_begin_tick(&run->expected, delta_ns);
        trial_note_fence(run);
    } else {
        trial_note_tick_end(run, true);
    }
}

static void seal_by(trial *run, pawl_status (*call)(pawl_db *db)) {
    model_seal(&run->expected);
    if (trial_accepts(run, call(run->db))) {
        model_acknowledge_all(&run->expected);
    }
}

static void flush(trial *run) {
    seal_by(run, pawl_db_flush);
}

void trial_checkpoint(trial *run) {
    seal_by(run, pawl_db_checkpoint);
}

static void wait_for_last_commit(trial *run) {
    const pawl_tsn tsn = {run->expected.next.tsn};
    const model *expected = &run->expected;
    if (tsn.number == run->outside_tsn &&
        tsn.number > expected->seals.items[expected->seals.count - 1].tsn) {
        model_seal(&run->expected);
    }
    const pawl_status status = pawl_db_wait_tsn(run->db, tsn, 0);
    if (status != PAWL_TIMEOUT && trial_accepts(run, status)) {
        model_acknowledge(&run->expected, tsn.number, 0);
    }
}

static void toggle_reader(trial *run) {
    if (run->reader == NULL) {
        trial_accepts(
            run, pawl_txn_begin(run->db, &(pawl_txn_options){.read_only = true}, &run->reader));
    } else {
        DEMAND_OK(pawl_txn_rollback(run->reader));
        run->reader = NULL;
    }
}

static void pump_log(trial *run) {
    db_pump_log(run->db);
}

static void pass_group_interval(trial *run) {
    run->host.now_ns += 5 * OS_MILLISECOND_NS;
    db_pump_log(run->db);
    if (!run->host.has_struck) {
        model_acknowledge(&run->expected, run->group_tsn, 0);
    }
}

static void pump_checkpoints(trial *run) {
    db_pump_checkpoints(run->db);
}

static const struct {
    void (*perform)(trial *run);
    uint32_t weight;
    uint32_t weight_with_only_fences;
} actions[] = {
    {transact, 32, 0},
    {trial_step, 22, 55},
    {race, 4, 0},
    {flush, 2, 0},
    {trial_fence, 3, 0},
    {trial_checkpoint, 1, 0},
    {pump_log, 12, 20},
    {pass_group_interval, 5, 0},
    {toggle_reader, 3, 0},
    {pump_checkpoints, 13, 20},
    {wait_for_last_commit, 3, 5},
};

static void act_once(trial *run) {
    uint32_t roll = dice_below(&run->random, 100);
    for (size_t i = 0; i < PAWL_COUNT(actions); i++) {
        const uint32_t weight =
            run->only_fences ? actions[i].weight_with_only_fences : actions[i].weight;
        if (roll < weight) {
            actions[i].perform(run);
            return;
        }
        roll -= weight;
    }
}

void trial_act(trial *run, uint32_t count) {
    for (; count > 0 && !machine_has_crashed(&run->host); count--) {
        act_once(run);
        const pawl_db_stats stats = trial_stats(run);
        model_acknowledge(&run->expected, stats.durable_tsn.number, stats.durable_ticks);
    }
}
