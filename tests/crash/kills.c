/* Real processes: a child with committers, workers and background threads dies by SIGKILL.
 *
 * No model can know the order of its commits beforehand. So each committer counts its commits in
 * the world, and tells the parent their TSNs through shared memory. */
#include "editions.h"
#include "modes.h"
#include "turns.h"
#include "verdict.h"
#include "world.h"

#include "support/dice.h"

#include "recovery/open/testing.h"

#include <pawl/tools.h>

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILLS = 10,
    COMMITTERS = 3,
    MINTER = COMMITTERS, /* the player whose vault counts the items that a system has queued */
    RINGER,              /* and the one whose vault counts the timer's firings */
    COLLECTOR,           /* the events that were taken */
    TIMEKEEPER,          /* the ticks that a system with a divisor has stepped over */
    PLAYERS = 150,
    BOOKS = 3,
    FAILING_TICKS = 5, /* the smelter fails in one of so many */
    MAX_EVENTS = 64,
    HOLES = 1000, /* before the players, who therefore move while they trade */
    GOLD_EACH = 100,
    MAX_COMMITS = 1 << 14,
    FIRST_EXPIRY_NS = 1, /* which repeats */
    TICK_NS = 10 * ALARM_STEP_NS
};

typedef struct report {
    _Atomic uint64_t tsns[COMMITTERS][MAX_COMMITS]; /* of this life's commits; 0: not told */
    _Atomic uint64_t durable_tsns[COMMITTERS + 1];
    _Atomic uint64_t durable_ticks;
    atomic_bool has_opened;
    _Atomic uint64_t rows_moved;
    _Atomic uint64_t pages_dropped;
} report;

typedef struct game {
    file_path path;
    pawl_options options;
    pawl_db *db;
    pawl_queue *minted;
    report *told;
    pawl_entity players[PLAYERS];
    int64_t counts[COMMITTERS]; /* when this life began */
    uint64_t seed;
    uint32_t edition; /* of the schema */
    bool migrates;    /* the child declares the next */
} game;

typedef struct committer {
    game *shared;
    size_t number;
    dice random;
} committer;

static pawl_status add_to(pawl_txn *txn, pawl_entity entity, part which, int64_t amount) {
    int64_t number = 0;
    PAWL_TRY(part_read(txn, entity, which, &number));
    return part_write(txn, entity, which, number + amount);
}

static pawl_status trade(pawl_txn *txn, void *user) {
    committer *self = user;
    const pawl_entity *players = self->shared->players;
    PAWL_TRY(add_to(txn, players[dice_below(&self->random, 8)], GOLD, -3));
    PAWL_TRY(add_to(txn, players[dice_below(&self->random, PLAYERS)], GOLD, 3));
    return add_to(txn, players[self->number], VAULT, 1);
}

static void *commit_on_and_on(void *argument) {
    committer *self = argument;
    report *told = self->shared->told;
    for (size_t i = 0; i < MAX_COMMITS; i++) {
        const pawl_txn_options options = {PAWL_IMMEDIATE + dice_below(&self->random, 3)};
        pawl_tsn tsn;
        DEMAND_OK(pawl_txn_retry(self->shared->db, &options, UINT32_MAX, trade, self, &tsn));
        told->tsns[self->number][i] = tsn.number;
        if (options.durability == PAWL_IMMEDIATE) {
            told->durable_tsns[self->number] = tsn.number;
        }
    }
    return NULL;
}

static void add_to_column(pawl_run *rows, part which, int64_t amount) {
    const pawl_component *declared = &part_declarations[which];
    uint8_t *value = pawl_run_column_mut(rows, declared->name, declared->size);
    for (uint32_t i = 0; i < rows->count; i++, value += declared->size) {
        part_encode(which, part_decode(which, value) + amount, value);
    }
}

/* Every migration negates gold and cargo. */
static int64_t sign_of(uint32_t edition) {
    return edition % 2 == 0 ? 1 : -1;
}

static pawl_status stamp(pawl_context *context, pawl_run *rows) {
    (void)context;
    add_to_column(rows, PLACE, 1);
    return PAWL_OK;
}

static pawl_status smelt(pawl_context *context, pawl_run *rows) {
    const game *shared = context->user;
    add_to_column(rows, CARGO, sign_of(shared->edition + shared->migrates));
    add_to_column(rows, SCROLL, 1);
    return (context->tick + 1) % FAILING_TICKS == 0 ? pawl_fail(PAWL_ABORTED, "on purpose")
                                                    : PAWL_OK;
}

static void on_failure(void *user, const pawl_failure *failure) {
    (void)user;
    DEMAND(strcmp(failure->system, "smelt") == 0 && failure->status == PAWL_ABORTED,
           "%s failed: %s", failure->system, failure->message);
}

/* An event is the number of its tick, and the first tick takes no time. */
static pawl_status collect(pawl_context *context) {
    const game *shared = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    uint64_t events[MAX_EVENTS];
    size_t count = 0;
    int64_t taken = 0;
    int64_t stepped = 0;
    DEMAND_OK(PAWL_DRAIN(context, shared->minted, uint64_t, events, MAX_EVENTS, &count));
    DEMAND_OK(part_read(txn, shared->players[COLLECTOR], VAULT, &taken));
    DEMAND_OK(part_read(txn, shared->players[TIMEKEEPER], VAULT, &stepped));
    for (size_t i = 0; i < count; i++) {
        DEMAND(events[i] == (uint64_t)taken + i, "an event was lost, or came twice");
    }
    stepped += (int64_t)(((double)context->dt * OS_SECOND_NS + TICK_NS / 2.0) / TICK_NS);
    DEMAND(stepped == (int64_t)context->tick, "game time was lost, or stepped over twice");
    PAWL_TRY(part_write(txn, shared->players[TIMEKEEPER], VAULT, stepped));
    return part_write(txn, shared->players[COLLECTOR], VAULT, taken + (int64_t)count);
}

static pawl_status mint(pawl_context *context) {
    const game *shared = context->user;
    thing item = {.kind = ITEM, .enabled = part_bit(CARGO), .numbers[CARGO] = 1};
    DEMAND(thing_queue(pawl_context_commands(context), &item), "%s", pawl_last_error());
    pawl_writer *writer = NULL;
    DEMAND_OK(PAWL_WRITER(context, shared->minted, uint64_t, &writer));
    PAWL_PUSH(writer, uint64_t, &context->tick);
    return add_to(pawl_context_txn(context), shared->players[MINTER], VAULT, 1);
}

static pawl_status count_firing(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    const game *shared = context->user;
    return add_to(pawl_context_txn(context), shared->players[RINGER], VAULT, 1);
}

static _Noreturn void play(game *shared) {
    const pawl_system systems[] = {
        {"mint", shared, .run = mint, .writes = "Vault", .spawns = "Item", .emits = "minted"},
        {"stamp", .each = stamp, .query = &(pawl_query){.writes = "Place"}, .parallel = true},
        {"ring", shared, .fire = count_firing,
         .timers = &(pawl_timers){"Alarm.number", "Alarm.rest"}, .writes = "Vault"},
        {"collect", shared, .run = collect, .writes = "Vault", .consumes = "minted", .divisor = 3},
        {"smelt", shared, .each = smelt, .query = &(pawl_query){.writes = "Cargo, Scroll"},
         .dag = "smelting"},
    };
    pawl_runtime *runtime = NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const pawl_options options =
        options_of_edition(shared->options, shared->edition + shared->migrates);
    DEMAND_OK(pawl_db_open(shared->path.text, &options, &shared->db));
    shared->told->has_opened = true;
    DEMAND_OK(pawl_runtime_create(
        shared->db, &(pawl_runtime_options){.workers = 2, .on_failure = on_failure}, &runtime));
    DEMAND_OK(pawl_runtime_add_queue(
        runtime, &(pawl_queue_options)PAWL_QUEUE("minted", uint64_t, MAX_EVENTS), &shared->minted));
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        DEMAND_OK(pawl_runtime_add(runtime, &systems[i]));
    }
    committer committers[COMMITTERS];
    for (size_t i = 0; i < COMMITTERS; i++) {
        pthread_t thread;
        committers[i] = (committer){shared, i, {shared->seed + i}};
        DEMAND_SYSTEM(pthread_create(&thread, NULL, commit_on_and_on, &committers[i]) == 0);
    }
    for (;;) {
        pawl_db_stats stats;
        DEMAND_OK(pawl_runtime_step(runtime, TICK_NS));
        DEMAND_OK(pawl_db_get_stats(shared->db, &stats));
        shared->told->durable_tsns[COMMITTERS] = stats.durable_tsn.number;
        shared->told->rows_moved = stats.rows_moved;
        shared->told->pages_dropped = stats.pages_dropped;
        shared->told->durable_ticks = stats.durable_ticks;
    }
}

static void populate(game *shared) {
    pawl_txn *txn = NULL;
    DEMAND_OK(pawl_txn_begin(shared->db, NULL, &txn));
    pawl_entity holes[HOLES];
    DEMAND_OK(pawl_txn_spawn(txn, "Player", NULL, 0, HOLES, holes));
    for (size_t i = 0; i < PLAYERS; i++) {
        thing player = {.kind = PLAYER,
                        .enabled = part_bit(GOLD) | part_bit(VAULT) | part_bit(PLACE),
                        .numbers[GOLD] = GOLD_EACH};
        DEMAND_OK(thing_spawn(txn, &player));
        shared->players[i] = player.entity;
    }
    for (size_t i = 0; i < BOOKS; i++) {
        DEMAND_OK(thing_spawn(
            txn, &(thing){.kind = BOOK, .enabled = part_bit(SCROLL) | part_bit(CARGO)}));
    }
    thing timer = {.kind = TIMER, .enabled = part_bit(ALARM), .numbers[ALARM] = FIRST_EXPIRY_NS};
    DEMAND_OK(thing_spawn(txn, &timer));
    DEMAND_OK(pawl_txn_commit(txn, NULL));
    DEMAND_OK(pawl_txn_begin(shared->db, NULL, &txn));
    for (size_t i = 0; i < HOLES; i++) {
        DEMAND_OK(pawl_txn_destroy(txn, holes[i]));
    }
    DEMAND_OK(pawl_txn_commit(txn, NULL));
}

static int64_t vault_of(const game *shared, const world *found, size_t player) {
    const thing *holder = world_find(found, shared->players[player]);
    DEMAND(holder != NULL, "a player is missing");
    return holder->numbers[VAULT];
}

static void check_prefix(game *shared, const world *found, const pawl_recovery *recovery) {
    const report *told = shared->told;
    DEMAND(recovery->ticks_fenced >= told->durable_ticks, "a durable tick was lost");
    for (size_t who = 0; who <= COMMITTERS; who++) {
        DEMAND(recovery->tsn.number >= told->durable_tsns[who], "a durable commit was lost");
    }
    for (size_t who = 0; who < COMMITTERS; who++) {
        const int64_t kept = vault_of(shared, found, who) - shared->counts[who];
        int64_t count = 0;
        for (; count < MAX_COMMITS && told->tsns[who][count] != 0; count++) {
            DEMAND((count < kept) == (told->tsns[who][count] <= recovery->tsn.number),
                   "what survived is not the commits up to %" PRIu64, recovery->tsn.number);
        }
        DEMAND(kept >= 0 && kept <= count + 1, "%" PRId64 " of %" PRId64 " commits survived", kept,
               count);
        shared->counts[who] += kept;
        tally("commits that survived", (uint64_t)kept);
    }
}

static void check_edition(game *shared, const pawl_recovery *recovery) {
    const report *told = shared->told;
    const bool is_new = recovery->schema_version == shared->edition + 1;
    DEMAND(is_new ? shared->migrates
                  : recovery->schema_version == shared->edition &&
                        !(shared->migrates && told->has_opened),
           "the world has edition %u of the schema, after edition %u", recovery->schema_version,
           shared->edition);
    shared->edition = recovery->schema_version;
    tally("of them during an open that migrates", shared->migrates && !told->has_opened);
    tally(MIGRATIONS, is_new);
    tally(ROWS_MOVED, told->rows_moved);
    tally(PAGES_DROPPED, told->pages_dropped);
}

static int64_t turns_of(const game *shared, const pawl_recovery *recovery, const char *system) {
    return (int64_t)(recovery->ticks_fenced + count_turns_over(shared->db, system));
}

static pawl_status count_waiting(void *user, const pawl_stored_queue *queue) {
    DEMAND(!queue->set_aside && queue->consumer_count == 1, "events were set aside");
    *(int64_t *)user += (int64_t)(queue->event_count - queue->consumers[0].taken);
    return PAWL_OK;
}

static void check_world(const game *shared, const world *found, const pawl_recovery *recovery) {
    const int64_t sign = sign_of(shared->edition);
    const int64_t stamps = turns_of(shared, recovery, "stamp");
    const int64_t tries = turns_of(shared, recovery, "smelt");
    const int64_t smelts = tries - tries / FAILING_TICKS;
    int64_t gold = 0;
    int64_t items = 0;
    int64_t expiry = 0;
    for (size_t i = 0; i < found->count; i++) {
        const thing *each = &found->items[i];
        gold += each->numbers[GOLD];
        items += each->kind == ITEM;
        expiry += each->numbers[ALARM];
        DEMAND(each->kind != PLAYER || each->numbers[PLACE] == stamps,
               "a parallel system's runs do not add up to its turns");
        DEMAND(each->kind != BOOK ||
                   (each->numbers[SCROLL] == smelts && each->numbers[CARGO] == sign * smelts),
               "a run's SingleVersion and Versioned writes came apart, or those of a failed one "
               "stayed");
    }
    DEMAND(gold == sign * PLAYERS * GOLD_EACH, "gold was not conserved");
    DEMAND(items == vault_of(shared, found, MINTER), "a commit and its command came apart");
    DEMAND(items == turns_of(shared, recovery, "mint"),
           "a system's runs do not add up to its turns");
    int64_t waiting = 0;
    DEMAND_OK(pawl_db_stored_queues(shared->db, count_waiting, &waiting));
    DEMAND(items == vault_of(shared, found, COLLECTOR) + waiting,
           "a commit and its events came apart");
    tally("events that waited through a kill", (uint64_t)waiting);
    DEMAND(expiry ==
               FIRST_EXPIRY_NS + vault_of(shared, found, RINGER) * alarm_period(FIRST_EXPIRY_NS),
           "a timer's effect did not commit exactly once");
}

static void pause_for(uint32_t microseconds) {
    os_linux.sleep_until(&os_linux,
                         os_linux.monotonic_ns(&os_linux) + (int64_t)microseconds * 1000);
}

/* A child that it `waits` for gets to a new durable tick. The rest die in or near their open. */
static void run_and_kill(game *shared, dice *random, bool waits, uint64_t ticks_before) {
    memset(shared->told, 0, sizeof *shared->told);
    shared->seed = dice_roll(random);
    const pid_t child = fork();
    DEMAND_SYSTEM(child >= 0);
    if (child == 0) {
        play(shared);
    }
    int status = 0;
    while (waits && shared->told->durable_ticks <= ticks_before) {
        DEMAND(waitpid(child, &status, WNOHANG) == 0, "the child ended by itself");
        pause_for(500);
    }
    pause_for(dice_below(random, waits ? 20000 : 3000));
    DEMAND_SYSTEM(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
    DEMAND(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the child ended by itself");
}

void mode_kills(const file_path *folder, uint64_t seed) {
    dice random = {seed};
    game shared = {.path = path_within(folder, "world"), .options = options_with_schema()};
    shared.told =
        mmap(NULL, sizeof *shared.told, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    DEMAND_SYSTEM(shared.told != MAP_FAILED);
    shared.options.log_segment_bytes = UINT64_C(16384) << dice_below(&random, 3);
    shared.options.checkpoint_bytes = UINT64_C(32768) << dice_below(&random, 4);
    shared.options.move_budget_bytes = 1; /* one row a tick, so that they last for many lives */
    shared.options.page_budget_bytes = seed % 2;
    DEMAND_OK(pawl_db_open(shared.path.text, &shared.options, &shared.db));
    pawl_db_stats stats;
    DEMAND_OK(pawl_db_get_stats(shared.db, &stats));
    populate(&shared);
    DEMAND_OK(pawl_db_close(shared.db));

    world found = {0};
    pawl_recovery recovery = {0};
    for (int life = 0; life < KILLS; life++) {
        verdict_detail("life %d", life);
        shared.options.log_backend = life % 2 == 0 ? stats.log_backend : PAWL_LOG_PWRITE;
        shared.migrates = life % 3 == 1;
        const bool waits = life == 1 || !dice_one_in(&random, shared.migrates ? 2 : 4);
        run_and_kill(&shared, &random, waits, recovery.ticks_begun);
        tally("kills", 1);
        tally("of them on io_uring", shared.options.log_backend == PAWL_LOG_IO_URING);
        /* No close follows, so that the next child has a log to recover as well. */
        const pawl_options as_stored = options_without_schema(shared.options);
        DEMAND_OK(pawl_db_open(shared.path.text, &as_stored, &shared.db));
        DEMAND_OK(pawl_db_recovery(shared.db, &recovery));
        check_edition(&shared, &recovery);
        world_observe(shared.db, &found);
        check_prefix(&shared, &found, &recovery);
        check_world(&shared, &found, &recovery);
        tally("recoveries in mid-tick", recovery.ticks_begun > recovery.ticks_fenced);
        db_abandon(shared.db);
    }
    tally(EVENTS_TAKEN, (uint64_t)vault_of(&shared, &found, COLLECTOR));
    free(found.items);
    munmap(shared.told, sizeof *shared.told);
    remove_path(&shared.path);
}
