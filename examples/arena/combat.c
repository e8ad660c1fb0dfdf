/* A monster's death and respawn. After any fence or crash, each monster is either alive or
 * represented by a respawn timer: never both, and never neither. */
#include "items.h"
#include "populate.h"
#include "systems.h"

#include <stdlib.h>

enum { LEAST_RESPAWN_MS = 5000, DECAY_MS = 2000, SIGHT_TILES = 14, REACH_TILES = 8 };

/* One swing in so many sets fire, which then does a share of the blow's damage at each scorch. */
enum { SWINGS_PER_FIRE = 32, FIRE_MS = 500, SCORCH_TICKS = 15, SCORCHES_PER_BLOW = 8 };

static int64_t time_in(const pawl_context *context, int64_t delay_ms) {
    return context->time_ns + delay_ms * 1000000;
}

static void wound(Health *health, int32_t damage) {
    health->points = health->points > damage ? health->points - damage : 0;
}

/* Every monster that sees the swing turns to the player, and those within reach take the blow.
 * They also catch the fire, unless that is null. One that burns already then burns for longer. */
static pawl_status swing(pawl_txn *txn, pawl_entity map, const Target *player, int32_t damage,
                         const Burning *fire) {
    const pawl_query in_sight = {.reads = "Position",
                                 .writes = "Health, Target",
                                 .area = PAWL_IN_RADIUS,
                                 .realm = map,
                                 .center = {player->x, player->y},
                                 .radius = SIGHT_TILES};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &in_sight, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Position *positions = PAWL_COLUMN(run, Position);
        Health *healths = PAWL_COLUMN_MUT(run, Health);
        Target *targets = PAWL_COLUMN_MUT(run, Target);
        for (uint32_t i = 0; i < run->count; i++) {
            targets[i] = *player;
            if (abs(positions[i].x - player->x) <= REACH_TILES &&
                abs(positions[i].y - player->y) <= REACH_TILES) {
                wound(&healths[i], damage);
                if (fire != NULL && healths[i].points > 0) {
                    PAWL_TRY(PAWL_ATTACH(txn, run->entities[i], Burning, fire));
                }
            }
        }
    }
    return pawl_cursor_close(cursor);
}

/* A bot swings whenever it can, and a client's player as often as it was told to. */
static bool takes_swing(const World *world, pawl_entity player) {
    Session *session = world_session(world, player);
    if (session != NULL && session->blows > 0) {
        session->blows--;
        return true;
    }
    return session == NULL;
}

/* The few players who swing search the grid, so the many monsters need not look for players. */
static pawl_status strike(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const Position *positions = PAWL_COLUMN(run, Position);
    const Hunter *hunters = PAWL_COLUMN(run, Hunter);
    for (uint32_t i = 0; i < run->count; i++) {
        if (context->tick % SWING_TICKS == hunters[i].phase &&
            takes_swing(world, run->entities[i])) {
            const Target player = {run->entities[i], context->tick + SWING_TICKS + 1,
                                   positions[i].x, positions[i].y};
            const Burning fire = {time_in(context, FIRE_MS),
                                  hunters[i].damage / SCORCHES_PER_BLOW + 1};
            Dice dice =
                dice_for(world->genesis.seed, DICE_FIRE, context->tick, run->entities[i].id);
            PAWL_TRY(swing(pawl_context_txn(context), run->realm, &player, hunters[i].damage,
                           dice_below(&dice, SWINGS_PER_FIRE) == 0 ? &fire : NULL));
        }
    }
    return PAWL_OK;
}

/* The query visits only the monsters that burn. One that dies of it is its Target's kill. */
static pawl_status scorch(pawl_context *context, pawl_run *run) {
    (void)context;
    const Burning *fires = PAWL_COLUMN(run, Burning);
    Health *healths = PAWL_COLUMN_MUT(run, Health);
    for (uint32_t i = 0; i < run->count; i++) {
        wound(&healths[i], fires[i].damage);
    }
    return PAWL_OK;
}

/* Queues a claimed monster's corpse, its loot and its respawn timer. Commands apply only if their
 * system commits, so these and the monster's destruction all happen, or none. */
static pawl_status queue_kill(pawl_context *context, pawl_entity monster, pawl_entity killer,
                              const Position *position, pawl_entity spawn_point) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Place place;
    Brood brood;
    PAWL_TRY(PAWL_READ(txn, spawn_point, Place, &place));
    PAWL_TRY(PAWL_READ(txn, spawn_point, Brood, &brood));
    Dice dice = dice_for(world->genesis.seed, DICE_KILL, context->tick, monster.id);
    const int64_t delay_ms =
        (int64_t)brood.respawn_ms + dice_below(&dice, brood.respawn_jitter_ms + 1);
    const Respawn timer = {
        time_in(context, delay_ms > LEAST_RESPAWN_MS ? delay_ms : LEAST_RESPAWN_MS), spawn_point};
    const Corpse corpse = {time_in(context, DECAY_MS), killer};

    /* The corpse is not alive until the fence, but its id is final, so the loot can link to it. */
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_entity remains =
        PAWL_QUEUE_SPAWN(commands, "Remains", PAWL_INITIAL(Place, &place),
                         PAWL_INITIAL(Position, position), PAWL_INITIAL(Corpse, &corpse));
    const Item loot = {remains, monster, items_price(brood.level, &dice)};
    const bool queued =
        remains.id != 0 && PAWL_QUEUE_SPAWN(commands, "Loot", PAWL_INITIAL(Item, &loot)).id != 0 &&
        PAWL_QUEUE_SPAWN(commands, "RespawnTimer", PAWL_INITIAL(Respawn, &timer)).id != 0;
    /* A refused spawn does not fail the system by itself, and would leave half a kill. */
    return queued ? PAWL_OK : PAWL_ABORTED;
}

/* Kills each monster of the run. A kill is paid for, so it begins with a claim, which only one
 * caller can win. Two parallel units may not write the same player's Tally, so each kill is sent as
 * an event to the `score` system. */
static pawl_status slay(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const Target *targets = PAWL_COLUMN(run, Target);
    const Position *positions = PAWL_COLUMN(run, Position);
    const Origin *origins = PAWL_COLUMN(run, Origin);
    pawl_writer *kills = NULL;
    PAWL_TRY(PAWL_WRITER(context, world->kill_queue, Kill, &kills));
    for (uint32_t i = 0; i < run->count; i++) {
        if (!pawl_commands_claim(pawl_context_commands(context), run->entities[i])) {
            continue;
        }
        const Kill kill = {targets[i].player};
        PAWL_TRY(queue_kill(context, run->entities[i], kill.killer, &positions[i],
                            origins[i].spawn_point));
        PAWL_PUSH(kills, Kill, &kill);
    }
    return PAWL_OK;
}

/* The events are taken with this commit, so a crash neither loses a kill nor counts one twice. */
static pawl_status score(pawl_context *context) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    size_t count = 0;
    const Kill *kills = NULL;
    PAWL_TRY(PAWL_BORROW(context, world->kill_queue, Kill, &kills, &count));
    for (size_t i = 0; i < count; i++) {
        Tally tally;
        PAWL_TRY(PAWL_READ(txn, kills[i].killer, Tally, &tally));
        tally.kills++;
        PAWL_TRY(PAWL_WRITE(txn, kills[i].killer, Tally, &tally));
    }
    return PAWL_OK;
}

/* Gives each new corpse's loot to its killer. After an open, the change filter also gives the old
 * corpses. That does no harm, because they are empty. */
static pawl_status pick_up(pawl_context *context, pawl_run *run) {
    pawl_txn *txn = pawl_context_txn(context);
    const Corpse *corpses = PAWL_COLUMN(run, Corpse);
    for (uint32_t i = 0; i < run->count; i++) {
        pawl_entity loot;
        const pawl_status found = items_oldest(txn, run->entities[i], &loot);
        if (found != PAWL_NOT_FOUND) {
            PAWL_TRY(found);
            PAWL_TRY(items_give(txn, loot, corpses[i].killer));
        }
    }
    return PAWL_OK;
}

/* A corpse and a fire are their own timers, and need nothing but to end. The runtime destroys the
 * corpse. It detaches the fire, and the monster lives on. */
static pawl_status let_end(pawl_context *context, const pawl_firing *firing) {
    (void)context;
    (void)firing;
    return PAWL_OK;
}

/* Spawns a timer's monster. The runtime destroys the timer in the same commit. */
static pawl_status respawn(pawl_context *context, const pawl_firing *firing) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Respawn timer;
    PAWL_TRY(PAWL_READ(txn, firing->timer, Respawn, &timer));
    Dice dice = dice_for(world->genesis.seed, DICE_RESPAWN, context->tick, firing->timer.id);
    return populate_monster(txn, timer.spawn_point, &dice);
}

pawl_status combat_add_systems(pawl_runtime *runtime, World *world) {
    const pawl_queue_options kills = PAWL_QUEUE("kills", Kill, 0);
    PAWL_TRY(pawl_runtime_add_queue(runtime, &kills, &world->kill_queue));
    const pawl_filter killed = {"Health.points", PAWL_LE, pawl_int(0)};
    const pawl_system systems[] = {
        {.name = "strike",
         .user = world,
         .each = strike,
         .query = &(pawl_query){.reads = "Position, Hunter"},
         .writes = "Health, Target, Burning"},
        {.name = "scorch",
         .each = scorch,
         .query = &(pawl_query){.reads = "Burning", .writes = "Health"},
         .divisor = SCORCH_TICKS},
        {.name = "burn_out",
         .fire = let_end,
         .timers = &(pawl_timers){.expiry = "Burning.ends_ns", .clock = PAWL_GAME_TIME}},
        {.name = "slay",
         .user = world,
         .each = slay,
         .query = &(pawl_query){.reads = "Target, Position, Origin",
                                .filters = &killed,
                                .filter_count = 1},
         .parallel = true,
         .reads = "Place, Brood",
         .spawns = "Remains, Loot, RespawnTimer",
         .destroys = "Monster",
         .emits = "kills"},
        {.name = "score",
         .user = world,
         .run = score,
         .writes = "Tally",
         .consumes = "kills",
         .after = "slay"},
        {.name = "pick_up",
         .each = pick_up,
         .query = &(pawl_query){.reads = "Corpse"},
         .changed = "Corpse",
         .writes = "Item",
         .destroys = "Loot"},
        {.name = "decay",
         .fire = let_end,
         .timers = &(pawl_timers){.expiry = "Corpse.decay_ns", .clock = PAWL_GAME_TIME},
         .after = "pick_up"},
        {.name = "respawn",
         .user = world,
         .fire = respawn,
         .timers = &(pawl_timers){.expiry = "Respawn.due_ns", .clock = PAWL_GAME_TIME},
         .reads = "Place, Area, Brood",
         .spawns = "Monster"},
    };
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        PAWL_TRY(pawl_runtime_add(runtime, &systems[i]));
    }
    return PAWL_OK;
}
