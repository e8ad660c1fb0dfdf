/* A monster's death and return. At every commit it is either alive or a timer: never both, and
 * never neither. */
#include "items.h"
#include "populate.h"
#include "systems.h"

enum { LEAST_RESPAWN_MS = 5000, NS_PER_MS = 1000000 };

/* The query picks only the monsters that are hit, so the fence logs little of Health. */
static pawl_status strike(pawl_context *context, pawl_run *run) {
    (void)context;
    const Target *targets = PAWL_COLUMN(run, Target);
    Health *restrict healths = PAWL_COLUMN_MUT(run, Health);
    const uint32_t count = run->count;
    for (uint32_t i = 0; i < count; i++) {
        const int32_t points = healths[i].points;
        healths[i].points = points > targets[i].blow ? points - targets[i].blow : 0;
    }
    return PAWL_OK;
}

static pawl_status kill_monster(pawl_context *context, pawl_entity monster, pawl_entity killer,
                                pawl_entity spawn_point) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Dice dice = dice_for(world->genesis.seed, DICE_KILL, context->tick, monster.id);
    Brood brood;
    PAWL_TRY(PAWL_READ(txn, spawn_point, Brood, &brood));
    const int64_t delay_ms =
        (int64_t)brood.respawn_ms + dice_below(&dice, brood.respawn_jitter_ms + 1);
    const int64_t delay_ns =
        (delay_ms > LEAST_RESPAWN_MS ? delay_ms : LEAST_RESPAWN_MS) * NS_PER_MS;
    const Respawn timer = {context->time_ns + delay_ns, spawn_point};

    PAWL_TRY(pawl_txn_destroy(txn, monster));
    PAWL_TRY(items_grant(txn, killer, monster, brood.level, &dice));
    return PAWL_SPAWN(txn, "RespawnTimer", NULL, PAWL_INITIAL(Respawn, &timer));
}

/* The destroy, the loot and the timer all go into the system's own transaction: one commit. */
static pawl_status slay(pawl_context *context, pawl_run *run) {
    const World *world = context->user;
    const Target *targets = PAWL_COLUMN(run, Target);
    const Origin *origins = PAWL_COLUMN(run, Origin);
    for (uint32_t i = 0; i < run->count; i++) {
        PAWL_TRY(
            kill_monster(context, run->entities[i], targets[i].player, origins[i].spawn_point));
    }
    pawl_txn *txn = pawl_context_txn(context);
    Tally tally;
    PAWL_TRY(PAWL_READ(txn, world->entity, Tally, &tally));
    tally.kills += run->count;
    return PAWL_WRITE(txn, world->entity, Tally, &tally);
}

/* The runtime destroys the timer in the same commit. */
static pawl_status respawn(pawl_context *context, const pawl_firing *firing) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Respawn timer;
    SpawnRow row;
    PAWL_TRY(PAWL_READ(txn, firing->timer, Respawn, &timer));
    PAWL_TRY(PAWL_READ(txn, timer.spawn_point, Place, &row.place));
    PAWL_TRY(PAWL_READ(txn, timer.spawn_point, Area, &row.area));
    PAWL_TRY(PAWL_READ(txn, timer.spawn_point, Brood, &row.brood));
    Dice dice = dice_for(world->genesis.seed, DICE_RESPAWN, context->tick, firing->timer.id);
    return populate_monster(txn, timer.spawn_point, &row, &dice);
}

pawl_status combat_add_systems(pawl_runtime *runtime, World *world) {
    const pawl_filter hit = {"Target.blow", PAWL_GT, pawl_int(0)};
    const pawl_filter killed[] = {{"Health.points", PAWL_LE, pawl_int(0)}, hit};
    const pawl_system systems[] = {
        {.name = "strike",
         .each = strike,
         .query =
             &(pawl_query){
                 .reads = "Target", .writes = "Health", .filters = &hit, .filter_count = 1}},
        {.name = "slay",
         .user = world,
         .each = slay,
         .query = &(pawl_query){.reads = "Target, Origin",
                                .filters = killed,
                                .filter_count = PAWL_COUNT(killed)},
         .reads = "Brood, Item",
         .writes = "Tally",
         .spawns = "Loot, RespawnTimer",
         .destroys = "Monster, Loot"},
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
