#include "world.h"

#include <stdlib.h>
#include <string.h>

static const pawl_txn_options read_only = {.read_only = true};

static pawl_status count(pawl_txn *txn, const char *archetype, uint64_t *total) {
    return pawl_query_count(txn, &(pawl_query){.archetype = archetype}, total);
}

pawl_status world_find(pawl_txn *txn, pawl_entity *entity) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.archetype = "World"}, &cursor));
    const pawl_run *run = pawl_cursor_next(cursor);
    *entity = run != NULL ? run->entities[0] : (pawl_entity){0};
    return pawl_cursor_close(cursor);
}

static int compare_ids(const void *left, const void *right) {
    const uint64_t left_id = ((const pawl_entity *)left)->id;
    const uint64_t right_id = ((const pawl_entity *)right)->id;
    return (left_id > right_id) - (left_id < right_id);
}

static pawl_status list_players(pawl_txn *txn, World *world) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.archetype = "Player"}, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        memcpy(world->players + world->player_count, run->entities,
               run->count * sizeof(pawl_entity));
        world->player_count += run->count;
    }
    qsort(world->players, world->player_count, sizeof(pawl_entity), compare_ids);
    return pawl_cursor_close(cursor);
}

static pawl_status load(pawl_txn *txn, World *world) {
    Ledger ledger;
    uint64_t players = 0;
    uint64_t alive = 0;
    uint64_t dead = 0;
    PAWL_TRY(world_find(txn, &world->entity));
    PAWL_TRY(PAWL_READ(txn, world->entity, Genesis, &world->genesis));
    PAWL_TRY(PAWL_READ(txn, world->entity, Ledger, &ledger));
    PAWL_TRY(count(txn, "Player", &players));
    PAWL_TRY(count(txn, "Monster", &alive));
    PAWL_TRY(count(txn, "RespawnTimer", &dead));
    if (players < 2 || alive + dead == 0) {
        return pawl_fail(PAWL_INVALID, "the stored world needs a monster and two players");
    }
    world->durable_trades = ledger.trades;
    world->players = calloc(players, sizeof *world->players);
    if (world->players == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the world");
    }
    return list_players(txn, world);
}

pawl_status world_load(World *world, pawl_db *db) {
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(db, &read_only, &txn));
    const pawl_status status = load(txn, world);
    pawl_txn_rollback(txn);
    return status;
}

void world_free(World *world) {
    free(world->players);
    free(world->sessions);
    *world = (World){0};
}

Session *world_session(const World *world, pawl_entity player) {
    if (world->sessions == NULL) {
        return NULL;
    }
    const pawl_entity *found =
        bsearch(&player, world->players, world->player_count, sizeof player, compare_ids);
    Session *session = found != NULL ? &world->sessions[found - world->players] : NULL;
    return session != NULL && session->client != 0 ? session : NULL;
}

static pawl_status sum_players(pawl_txn *txn, Census *census) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Wallet, Tally"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Wallet *wallets = PAWL_COLUMN(run, Wallet);
        const Tally *tallies = PAWL_COLUMN(run, Tally);
        for (uint32_t i = 0; i < run->count; i++) {
            census->gold += wallets[i].gold;
            census->kills += tallies[i].kills;
        }
    }
    return pawl_cursor_close(cursor);
}

static pawl_status take_census(pawl_txn *txn, const World *world, Census *census) {
    Ledger ledger;
    PAWL_TRY(PAWL_READ(txn, world->entity, Ledger, &ledger));
    census->trades = ledger.trades;
    PAWL_TRY(count(txn, "Monster", &census->monsters));
    PAWL_TRY(count(txn, "RespawnTimer", &census->awaiting_respawn));
    PAWL_TRY(count(txn, "Loot", &census->items));
    return sum_players(txn, census);
}

pawl_status world_census(const World *world, pawl_db *db, Census *census) {
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_get_stats(db, &stats));
    *census = (Census){.ticks = stats.ticks, .entities = stats.entities};
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(db, &read_only, &txn));
    const pawl_status status = take_census(txn, world, census);
    pawl_txn_rollback(txn);
    return status;
}
