/* The camp's lives: its power losses, its other faults and its migrations. */
#include "camp.h"
#include "modes.h"

#include "recovery/open/open.h"
#include "recovery/open/testing.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LIVES = 12, MAX_ACTIONS = 30, SWEPT_ACTIONS = 8 };

static uint64_t ticks_of(const camp *game) {
    pawl_db_stats stats;
    DEMAND_OK(pawl_db_get_stats(game->db, &stats));
    return stats.ticks;
}

static void step(camp *game) {
    if (!camp_accepts(game, pawl_runtime_step(game->runtime, OS_MILLISECOND_NS)) ||
        game->host.has_struck) {
        return;
    }
    const uint64_t ticks = ticks_of(game);
    const camp_state *state = camp_check(game, ticks);
    for (const folk *who = state->folks; who < state->folks + FOLKS; who++) {
        for (effect each = BURNING; each <= SHIELD; each++) {
            DEMAND(who->effects[each].state != ENABLED ||
                       who->effects[each].until >= (int64_t)ticks,
                   "the timer of %s of entity %" PRIu64 " did not fire", effect_names[each],
                   who->entity.id);
        }
    }
}

static void commit_from_outside(camp *game) {
    const pawl_txn_options options = {.durability = PAWL_IMMEDIATE + dice_below(&game->random, 3)};
    pawl_txn *txn = NULL;
    if (!camp_accepts(game, pawl_txn_begin(game->db, &options, &txn))) {
        return;
    }
    if (!camp_accepts(game, camp_do_deed(game, txn, ticks_of(game))) ||
        dice_one_in(&game->random, 8)) {
        DEMAND_OK(pawl_txn_rollback(txn));
    } else if (camp_accepts(game, pawl_txn_commit(txn, NULL)) &&
               options.durability == PAWL_IMMEDIATE) {
        game->durable_deeds = game->states.count - 1;
    }
}

/* Calls something that makes all deeds so far durable. */
static void make_durable(camp *game, pawl_status (*call)(pawl_db *db)) {
    const uint64_t deeds = camp_check(game, ticks_of(game))->deeds;
    if (camp_accepts(game, call(game->db))) {
        game->durable_deeds = deeds;
    }
}

static void act(camp *game) {
    const uint32_t choice = dice_below(&game->random, 12);
    if (choice < 4) {
        step(game);
    } else if (choice < 8) {
        commit_from_outside(game);
    } else if (choice == 8) {
        db_pump_log(game->db);
    } else if (choice == 9) {
        db_pump_checkpoints(game->db);
    } else {
        make_durable(game, choice == 10 ? pawl_db_flush : pawl_db_checkpoint);
    }
}

/* The first step finishes a cut tick, and leaves no commands that a commit would have to apply. */
static void work(camp *game, uint32_t actions) {
    if (camp_accepts(game, camp_attach(game))) {
        step(game);
    }
    for (; actions > 0 && !game->host.has_struck; actions--) {
        act(game);
    }
    if (dice_one_in(&game->random, 2) && !game->host.has_struck) {
        /* The power fails within the next tick, so that it is often cut. */
        machine_plan(&game->host, (fault){FAULT_CRASH, dice_below(&game->random, 3), .late = true});
        step(game);
    }
    camp_accepts(game, pawl_runtime_destroy(game->runtime));
    game->runtime = NULL;
}

/* Returns whether the open succeeded. */
static bool live(camp *game, uint32_t edition, fault planned, uint32_t actions) {
    const pawl_options options = camp_options(game->options, edition);
    pawl_recovery recovery;
    machine_plan(&game->host, planned);
    if (!camp_accepts(game,
                      db_open(&game->host.os, game->host.drive.folder.text, &options, &game->db))) {
        machine_check_leaks(&game->host);
        return false;
    }
    db_tolerate_holes(game->db, 0);
    DEMAND_OK(pawl_db_recovery(game->db, &recovery));
    game->edition = edition;
    const camp_state *state = camp_check(game, recovery.ticks_fenced);
    game->durable_deeds = state->deeds;
    LIST_RESIZE(&game->states, state->deeds + 1);
    tally(CUT_TICKS_FOUND, recovery.ticks_begun > recovery.ticks_fenced);
    tally("transitions that waited through a restart", state->news_count);
    tally(edition % 2 != 0 ? MIGRATIONS_IN_PLACE : MIGRATIONS, recovery.migrated);
    work(game, actions);
    if (!game->host.has_struck && dice_one_in(&game->random, 3)) {
        make_durable(game, pawl_db_close);
    } else {
        db_abandon(game->db);
    }
    machine_check_leaks(&game->host);
    return true;
}

/* Checks the world as a tool sees it, with its commands applied, and returns its edition. */
static uint32_t inspect(camp *game) {
    const pawl_options options = {.read_only = true,
                                  .page_budget_bytes = dice_below(&game->random, 2)};
    pawl_recovery recovery;
    machine_plan(&game->host, (fault){0});
    DEMAND_OK(db_open(&game->host.os, game->host.drive.folder.text, &options, &game->db));
    DEMAND_OK(pawl_db_recovery(game->db, &recovery));
    game->edition = recovery.schema_version;
    camp_check(game, UINT64_MAX);
    DEMAND_OK(pawl_db_close(game->db));
    return game->edition;
}

static void open_camp(camp *game, const file_path *folder, uint64_t seed) {
    *game = (camp){.random = {seed}};
    machine_open(&game->host, folder, dice_roll(&game->random));
    game->options.log_segment_bytes = 16 << 10;
    game->options.checkpoint_bytes = UINT64_C(32768) << dice_below(&game->random, 3);
    game->options.page_budget_bytes = dice_one_in(&game->random, 3);
    *LIST_ADD(&game->states) = (camp_state){0};
}

static void close_camp(camp *game) {
    free(game->states.items);
    machine_close(&game->host);
}

void mode_camp(const file_path *folder, uint64_t seed) {
    camp game;
    uint32_t edition = 0;
    bool has_opened = false;
    open_camp(&game, folder, seed);
    tally("power losses", 0);
    /* Three failures in a row would set the watcher's transitions aside. */
    game.watcher_stumbles = seed % 2 == 0;
    for (int life = 0; life <= LIVES; life++) {
        fault planned = {life < LIVES ? FAULT_CRASH : FAULT_NONE, dice_below(&game.random, 60),
                         .late = life % 4 != 0};
        if (!game.watcher_stumbles && life % 6 == 3) {
            planned = (fault){FAULT_NO_MEMORY, dice_below(&game.random, 1500)};
        }
        verdict_detail("life %d", life);
        edition += has_opened && dice_one_in(&game.random, 3);
        has_opened = live(&game, edition, planned, dice_below(&game.random, MAX_ACTIONS));
        if (!dice_one_in(&game.random, 6)) {
            disk_lose_power(&game.host.drive);
            tally("power losses", 1);
            DEMAND(!has_opened || inspect(&game) == edition, "a migration was lost");
        }
    }
    close_camp(&game);
}

/* Returns whether the fault struck the open that migrates. */
static bool migrate_under(const file_path *folder, uint64_t seed, fault planned) {
    const uint32_t edition = 1 + seed % 2;
    camp game;
    open_camp(&game, folder, seed);
    live(&game, edition - 1, (fault){0}, SWEPT_ACTIONS);
    const bool has_opened = live(&game, edition, planned, 0);
    game.host.drive.random.state += planned.at;
    disk_lose_power(&game.host.drive);
    const uint32_t found = inspect(&game);
    DEMAND(found == edition || (found == edition - 1 && !has_opened), "the world has edition %u",
           found);
    tally(found == edition ? "that left the new world" : "that left the old world", 1);
    live(&game, edition, (fault){0}, SWEPT_ACTIONS / 2);
    close_camp(&game);
    return !has_opened;
}

/* Eight seeds in a row are every fault, in a migration in place and in one that rewrites. */
void mode_editions(const file_path *folder, uint64_t seed) {
    static const fault faults[] = {{FAULT_CRASH},
                                   {FAULT_CRASH, .late = true},
                                   {FAULT_IO, .lasting = true, .late = true},
                                   {FAULT_NO_SPACE, .lasting = true}};
    fault planned = faults[seed / 2 % PAWL_COUNT(faults)];
    tally("points", 0);
    do {
        verdict_detail("fault %d, at operation %" PRIu64, planned.kind, planned.at);
    } while (migrate_under(folder, seed, planned) && ++planned.at > 0);
    DEMAND(planned.at > 0, "the fault never struck");
    tally("points", planned.at + 1);
}
