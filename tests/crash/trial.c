#include "trial.h"

#include "editions.h"
#include "modes.h"
#include "turns.h"

#include "recovery/open/testing.h"

#include <inttypes.h>
#include <stdlib.h>

void trial_open(trial *run, const file_path *parent, uint64_t seed) {
    *run = (trial){.seed = seed, .random = {seed}, .options = options_with_schema()};
    dice *random = &run->random;
    machine_open(&run->host, parent, dice_roll(random));
    model_open(&run->expected);
    run->options.log_segment_bytes = UINT64_C(16384) << dice_below(random, 3);
    run->options.checkpoint_bytes = UINT64_C(16384) << dice_below(random, 5);
    run->options.log_limit_bytes = run->options.checkpoint_bytes << dice_below(random, 3);
    run->runtime_options.fence_interval = dice_one_in(random, 4) ? 3 : 1;
    run->runtime_options.fences_in_flight = dice_below(random, 4);
    run->runtime_options.wait_for_fence = run->runtime_options.fences_in_flight == 0;
    run->runtime_options.profile_ticks = 2;
    run->cache_pieces = DICE_PICK(random, ((size_t[]){8, 16, 64, SIZE_MAX}));
    /* A few worlds outgrow a cluster, and fewer a block. */
    run->population = dice_one_in(random, 50) ? 2400 : dice_one_in(random, 8) ? 200 : 24;
    run->tolerated_holes = dice_one_in(random, 4) ? 8 : 0;
    run->options.move_budget_bytes = DICE_PICK(random, ((uint64_t[]){0, 1, 1 << 30}));
    run->options.page_budget_bytes = DICE_PICK(random, ((uint64_t[]){0, 0, 0, 0, 1, 1 << 20}));
    run->options.closing_budget = DICE_PICK(random, ((uint32_t[]){1, 3, UINT32_MAX}));
}

static void free_draft(draft *freed) {
    free(freed->view.items);
    free(freed->changes.items);
    free(freed->commands.items);
}

void trial_close(trial *run) {
    free_draft(&run->own);
    free_draft(&run->tick);
    free(run->found.items);

    model_close(&run->expected);
    machine_close(&run->host);
}

bool trial_accepts(trial *run, pawl_status status) {
    const bool lacks_memory = run->host.planned.kind == FAULT_NO_MEMORY;
    const bool fits = status == PAWL_IO || status == PAWL_OUTCOME_UNKNOWN ||
                      (status == PAWL_NO_MEMORY && lacks_memory);
    DEMAND(status == PAWL_OK || (run->host.has_struck && fits && pawl_last_error()[0] != '\0'),
           "a call failed with \"%s\", which no fault explains: %s", pawl_status_name(status),
           pawl_last_error());
    return status == PAWL_OK;
}

pawl_db_stats trial_stats(const trial *run) {
    pawl_db_stats stats;
    DEMAND_OK(pawl_db_get_stats(run->db, &stats));
    return stats;
}

static uint64_t observe(trial *run) {
    uint64_t hash = 0;
    run->host.is_paused = true;
    const uint64_t order = world_observe(run->db, &run->found);
    if (run->only_fences) {
        DEMAND_OK(pawl_db_hash(run->db, &hash));
    }
    run->host.is_paused = false;
    return hash ^ order;
}

static void check_counters(const trial *run) {
    const pawl_db_stats stats = trial_stats(run);
    const outcome *next = &run->expected.next;
    DEMAND(stats.tsn.number == next->tsn && stats.game_time_ns == next->time_ns &&
               stats.entities == run->expected.live.count,
           "commit %" PRIu64 ", time %" PRId64 " and %" PRIu64 " entities should be %" PRIu64
           ", %" PRId64 " and %zu",
           stats.tsn.number, stats.game_time_ns, stats.entities, next->tsn, next->time_ns,
           run->expected.live.count);
}

void trial_note_tick_end(trial *run, bool has_failed) {
    model *expected = &run->expected;
    model_end_tick(expected);
    const uint64_t tsn = has_failed ? trial_stats(run).tsn.number : UINT64_MAX;
    if (tsn > expected->next.tsn) {
        model_apply_commands(expected);
    }
    if (tsn > expected->next.tsn) {
        tally("entities destroyed or evicted by closing realms",
              model_close_maps(expected, run->options.closing_budget));
    }
}

void trial_note_fence(trial *run) {
    trial_note_tick_end(run, false);
    const uint64_t rows_moved = trial_stats(run).rows_moved;
    run->expected.next.tsn += rows_moved > run->rows_moved;
    run->rows_moved = rows_moved;
    model_log_fence(&run->expected);
}

uint64_t trial_check(trial *run) {
    const uint64_t hash = observe(run);
    const char *difference = world_difference(&run->expected.live, &run->found);
    DEMAND(difference == NULL, "in the open database, %s", difference);
    check_counters(run);
    return hash;
}

static void check_flag(const char *name, bool reported, expectation expected) {
    DEMAND(expected != (reported ? EXPECT_NO : EXPECT_YES), "open reports %s = %d", name, reported);
}

/* A migration that was cut short leaves the old edition or the new. The model then demands that
 * world whole. */
static void check_edition(trial *run, bool was_to_migrate) {
    const pawl_recovery *recovery = &run->recovery;
    const bool is_new = recovery->schema_version == run->edition + 1;
    DEMAND(is_new ? was_to_migrate || run->may_have_migrated
                  : recovery->schema_version == run->edition && !was_to_migrate,
           "the world has edition %u of the schema, after edition %u", recovery->schema_version,
           run->edition);
    check_flag("migrated", recovery->migrated,
               !was_to_migrate          ? EXPECT_NO
               : run->may_have_migrated ? EXPECT_EITHER
                                        : EXPECT_YES);
    if (is_new) {
        model_migrate(&run->expected);
        tally(MIGRATIONS, 1);
    }
    if (recovery->migrated) {
        tally("migrations of a log tail", recovery->replayed_bytes > 0);
    }
    if (run->may_have_migrated && !was_to_migrate) {
        tally(is_new ? "failed migrations that left the new world"
                     : "failed migrations that left the old world",
              1);
    }
    run->edition = recovery->schema_version;
    run->may_have_migrated = false;
}

bool trial_start(trial *run, fault planned) {
    /* A world that may not exist yet would be created with the new edition. */
    const bool migrates = run->migrates && run->created == EXPECT_NO;
    const pawl_options options = run->may_have_migrated && !migrates
                                     ? options_without_schema(run->options)
                                     : options_of_edition(run->options, run->edition + migrates);
    run->migrates = false;
    machine_plan(&run->host, planned);
    if (!trial_accepts(run,
                       db_open(&run->host.os, run->host.drive.folder.text, &options, &run->db))) {
        machine_check_leaks(&run->host);
        run->may_have_migrated |= migrates;
        run->after_failed_open = true;
        run->clean = run->clean == EXPECT_YES ? EXPECT_EITHER : run->clean;
        return false;
    }
    db_limit_checkpoint_cache(run->db, run->cache_pieces);
    db_tolerate_holes(run->db, run->tolerated_holes);
    const pawl_recovery *recovery = &run->recovery;
    DEMAND_OK(pawl_db_recovery(run->db, &run->recovery));
    check_flag("created", recovery->created, run->created);
    check_flag("clean", recovery->clean, run->clean);
    check_edition(run, migrates);
    observe(run);
    run->host.is_paused = true;
    const finding found = {recovery, &run->found, count_turns_over(run->db, NULL),
                           options.component_count > 0, run->after_failed_open};
    run->host.is_paused = false;
    run->commands_recovered = model_recover(&run->expected, &found);
    if (recovery->migrated) {
        tally("migrations of queued commands", run->commands_recovered > 0);
    }
    check_counters(run);
    DEMAND(!run->only_fences || recovery->ticks_begun == recovery->ticks_fenced,
           "a world that only has fences came back in mid-tick");
    run->created = run->clean = EXPECT_NO;
    run->after_failed_open = false;
    run->group_tsn = run->outside_tsn = run->rows_moved = 0;
    return true;
}

static void let_go(trial *run) {
    DEMAND_OK(pawl_txn_rollback(run->reader));
    run->reader = NULL;
    trial_detach(run);
    const pawl_db_stats stats = trial_stats(run);
    DEMAND(stats.rows_moved == run->rows_moved, "rows were moved outside a tick's logged fence");
    tally(ROWS_MOVED, stats.rows_moved);
    tally(PAGES_DROPPED, stats.pages_dropped);
}

void trial_kill(trial *run) {
    /* The runtime can only be freed by a call that logs a fence. That stays in memory, and the
     * model must not take it for a seal. */
    run->owes_fence = false;
    let_go(run);
    db_abandon(run->db);
    run->db = NULL;
    machine_check_leaks(&run->host);
}

void trial_shut_down(trial *run) {
    let_go(run);
    model_log_fence(&run->expected);
    const bool closed = trial_accepts(run, pawl_db_close(run->db));
    if (closed) {
        model_acknowledge_all(&run->expected);
    }
    run->clean = closed ? EXPECT_YES : EXPECT_EITHER;
    run->db = NULL;
    machine_check_leaks(&run->host);
}
