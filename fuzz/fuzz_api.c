/* Makes the public calls that the input chooses, valid and not, on several transactions and a
 * runtime at once, and checks what must hold after any such sequence. */
#include "fuzz/extras.h"
#include "fuzz/systems.h"
#include "recovery/open/testing.h"

#include <string.h>

enum { MAX_OPEN = 3, MAX_STEPS = 200, MAX_REOPENS = 2 };

typedef struct application {
    caller calling;
    pawl_options options;
    pawl_db *db;
    pawl_runtime *runtime;
    open_txn open[MAX_OPEN];
    /* What each transaction saw after its own last call, or 0 if that was not noted. */
    uint64_t views[MAX_OPEN];
    uint64_t last_tsn;
    uint32_t reopens;
} application;

static void check_snapshot(application *game, size_t slot) {
    const uint64_t view = view_of(game->open[slot].txn);
    CHECK(view == 0 || game->views[slot] == 0 || view == game->views[slot]);
    game->views[slot] = view;
    if (view != 0) {
        check_indexes(game->open[slot].txn);
    }
}

/* No two wallets share a name, and no item has lost its owner. */
static pawl_status check_rules(pawl_txn *txn, void *user) {
    (void)user;
    pawl_cursor *cursor = NULL;
    CHECK_OK(pawl_cursor_open(txn, &(pawl_query){.reads = "Wallet"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Wallet *wallets = PAWL_COLUMN(run, Wallet);
        for (uint32_t i = 0; i < run->count; i++) {
            pawl_entity first;
            CHECK_OK(pawl_txn_find(txn, "Wallet.name", pawl_text(wallets[i].name), &first));
            CHECK(first.id == run->entities[i].id);
        }
    }
    CHECK_OK(pawl_cursor_close(cursor));
    CHECK_OK(pawl_cursor_open(txn, &(pawl_query){.reads = "Item"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Item *items = PAWL_COLUMN(run, Item);
        for (uint32_t i = 0; i < run->count; i++) {
            const char *archetype = NULL;
            CHECK_OK(pawl_txn_archetype(txn, items[i].owner, &archetype));
            CHECK(items[i].owner.id == 0 || archetype != NULL);
        }
    }
    check_indexes(txn);
    if (has_extras()) {
        extras_check_indexes(txn, true);
    }
    return pawl_cursor_close(cursor);
}

static void end_txn(application *game, size_t slot, bool commits) {
    pawl_txn *txn = game->open[slot].txn;
    pawl_tsn tsn = {0};
    if (txn != NULL && commits) {
        plausible(pawl_txn_commit(txn, &tsn));
    } else {
        CHECK_OK(pawl_txn_rollback(txn));
    }
    game->last_tsn = max_u64(game->last_tsn, tsn.number);
    game->open[slot] = (open_txn){0};
    game->views[slot] = 0;
}

static void step_txn(application *game, size_t slot, uint32_t choice) {
    open_txn *open = &game->open[slot];
    if (open->txn == NULL) {
        const pawl_txn_options options = take_txn_options(game->calling.from);
        if (plausible(pawl_txn_begin(game->db, &options, &open->txn)) != PAWL_OK) {
            return;
        }
        open->checks_views = true;
    }
    if (choice < 9) {
        game->views[slot] = 0;
        call_on(&game->calling, open);
    } else if (choice < 13) {
        end_txn(game, slot, choice < 12);
    } else {
        check_snapshot(game, slot);
    }
}

static void end_runtime(application *game) {
    plausible(pawl_runtime_destroy(game->runtime));
    game->runtime = NULL;
}

static void reopen(application *game, uint32_t how) {
    for (size_t slot = 0; slot < MAX_OPEN; slot++) {
        CHECK(game->open[slot].txn == NULL || pawl_db_close(game->db) == PAWL_MISUSE);
        end_txn(game, slot, true);
    }
    CHECK(game->runtime == NULL || pawl_db_close(game->db) == PAWL_MISUSE);
    end_runtime(game);
    /* One that may write remembers the SingleVersion values it scans, against its limit. */
    const pawl_txn_options reading = {.read_only = true};
    CHECK_OK(pawl_txn_retry(game->db, &reading, 1, check_rules, NULL, NULL));
    if (how < 2) {
        check_reopen(&game->options, &game->db, how == 1);
        return;
    }
    pawl_db_stats before;
    pawl_recovery after;
    CHECK_OK(pawl_db_get_stats(game->db, &before));
    db_abandon(game->db);
    CHECK_OK(world_open(&game->options, &game->db));
    CHECK_OK(pawl_db_recovery(game->db, &after));
    CHECK(after.tsn.number >= before.durable_tsn.number);
    CHECK(after.ticks_fenced >= before.durable_ticks);
    game->last_tsn = after.tsn.number;
}

static void step_world(application *game) {
    input *from = game->calling.from;
    db_tolerate_holes(game->db, 0);
    const uint32_t choice = take_below(from, 16);
    if (choice < 6) {
        game->runtime =
            game->runtime != NULL ? game->runtime : take_runtime(&game->calling, game->db);
        if (game->runtime != NULL) {
            act_as_client(&game->calling);
        }
        plausible(pawl_runtime_step(game->runtime, (int64_t)take_number(from)));
    } else if (choice < 9) {
        plausible(pawl_db_fence(game->db, (int64_t)take_number(from)));
    } else if (choice == 9) {
        end_runtime(game);
    } else if (choice == 10) {
        CHECK_OK(pawl_db_flush(game->db));
        CHECK_OK(pawl_db_wait_tsn(game->db, (pawl_tsn){game->last_tsn}, 0));
    } else if (choice == 11) {
        CHECK_OK(pawl_db_checkpoint(game->db));
    } else if (choice == 12) {
        db_pump_log(game->db);
        db_pump_checkpoints(game->db);
    } else if (choice == 13) {
        plausible(world_populate(game->db, 2));
    } else if (choice == 14) {
        plausible(pawl_db_wait_ticks(game->db, take_number(from), 0));
    } else if (game->reopens++ < MAX_REOPENS) {
        reopen(game, take_below(from, 3));
    }
}

void fuzz_one(input *from) {
    extras_choose(from);
    application game = {.calling = {from}, .options = world_options()};
    const uint32_t parts = take_below(from, 256);
    /* Few inputs get a second block of rows, which makes every check slow. */
    game.calling.spawns_left = parts >= 252 ? MAX_SPAWNS : 100;
    game.options.version_limit_bytes = (parts & 6) == 6 ? 1024 : 0;
    game.options.transaction_limit_bytes = (parts & 24) == 24 ? 2048 : 0;
    game.options.page_budget_bytes = (parts & 96) == 96 ? 1 : 0;
    game.options.closing_budget = parts % 3;
    cap_memory(LOOSE_MEMORY_BYTES);
    empty_scratch_folder();
    CHECK_OK(world_open(&game.options, &game.db));
    for (int step = 0; step < MAX_STEPS && from->left > 0; step++) {
        const uint32_t choice = take_below(from, 18 * MAX_OPEN);
        if (choice / MAX_OPEN < 14) {
            step_txn(&game, choice % MAX_OPEN, choice / MAX_OPEN);
        } else {
            step_world(&game);
        }
    }
    reopen(&game, parts & 1);
    db_abandon(game.db);
}
