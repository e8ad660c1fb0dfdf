/* Systems of each kind and their profile, as release 0.1 has them. Frozen: see ../README.md. */
#include "check.h"

#include <stdatomic.h>

typedef struct Body {
    float x, speed;
} Body;
typedef struct Score {
    int64_t points;
} Score;
typedef struct Alarm {
    int64_t due, period;
} Alarm;
typedef struct Hit {
    int64_t damage;
} Hit;

static const pawl_field body_fields[] = {PAWL_FIELD(Body, x), PAWL_FIELD(Body, speed)};
static const pawl_field score_fields[] = {PAWL_FIELD(Score, points)};
static const pawl_field alarm_fields[] = {PAWL_FIELD_WITH(Alarm, due, PAWL_INDEXED),
                                          PAWL_FIELD(Alarm, period)};
static const pawl_component components[] = {PAWL_COMPONENT(Body, PAWL_SINGLE_VERSION, body_fields),
                                            PAWL_COMPONENT(Score, PAWL_VERSIONED, score_fields),
                                            PAWL_COMPONENT(Alarm, PAWL_VERSIONED, alarm_fields)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Ball", "Body"),
                                            PAWL_ARCHETYPE("Board", "Score"),
                                            PAWL_ARCHETYPE("Clock", "Alarm")};

enum { TICKS = 5, WORKERS = 2, HALF_SECOND_NS = 500000000 };
/* The systems, in the order in which they are added. */
enum { MOVE, SLOW_DOWN, SHOOT, TALLY, RING, WATCH, SPLIT, GATED, SYSTEMS };

static pawl_db *db;
static pawl_runtime *runtime;
static pawl_queue *hits;
static pawl_entity ball, board, alarm_clock;
static int64_t start_ns;

static struct {
    uint64_t ticks, firings, changes, shutdowns, failures;
    atomic_uint chunks;
    uint32_t traced_systems, traced_ticks, traced_rows, traced_spans;
} seen;

/* ---- A game ---- */

static pawl_status populate(pawl_context *context, bool world_is_new) {
    pawl_txn *txn = pawl_context_txn(context);
    CHECK(world_is_new && context->user == &seen && context->worker == -1);
    PAWL_TRY(PAWL_SPAWN(txn, "Ball", &ball, PAWL_INITIAL(Body, &(Body){0, 64})));
    PAWL_TRY(PAWL_SPAWN(txn, "Board", &board, PAWL_INITIAL(Score, &(Score){0})));
    return PAWL_SPAWN(txn, "Clock", &alarm_clock, PAWL_INITIAL(Alarm, &(Alarm){1, 2}));
}

static pawl_status move(pawl_context *context, pawl_run *run) {
    Body *bodies = PAWL_COLUMN_MUT(run, Body);
    CHECK(context->worker >= 0 && context->worker < WORKERS && context->worker_count == WORKERS);
    CHECK(context->first_cluster == 0 && context->cluster_count > 0);
    for (uint32_t i = 0; i < run->count; i++) {
        bodies[i].x += bodies[i].speed * context->dt;
    }
    return PAWL_OK;
}

static void slow_down(pawl_run *batch, float dt, void *user) {
    Body *bodies = PAWL_COLUMN_MUT(batch, Body);
    (void)user;
    for (uint32_t i = 0; i < batch->count; i++) {
        bodies[i].speed *= 1 - dt;
    }
}

/* Each tick adds two balls that stand still, and a third that the same fence destroys. */
static pawl_status shoot(pawl_context *context) {
    CHECK(context->delta_ns == (context->tick > 0 ? HALF_SECOND_NS : 0));
    CHECK(context->time_ns == (int64_t)context->tick * HALF_SECOND_NS);
    CHECK(llabs(context->wall_ns - start_ns) < INT64_C(3600000000000));
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial still = PAWL_INITIAL(Body, &(Body){0});
    pawl_entity pair[2];
    CHECK(pawl_commands_spawn_many(commands, "Ball", &still, 1, 2, pair, 2) == 2);
    CHECK(pawl_commands_destroy(commands, PAWL_QUEUE_SPAWN(commands, "Ball", still)));
    CHECK(pawl_commands_pending(commands) == 4 && pair[0].id != pair[1].id);
    CHECK(pawl_commands_spawn(commands, "Ball", &still, 1).id == 0); /* past command_limit */

    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, hits, Hit, &writer));
    PAWL_PUSH(writer, Hit, &(Hit){1});
    PAWL_TRY(pawl_context_writer(context, hits, "Hit", &writer));
    pawl_writer_push(writer, &(Hit){2}, sizeof(Hit));
    return PAWL_OK;
}

static pawl_status tally(pawl_context *context) {
    Hit events[2];
    Score score;
    size_t count = 0;
    CHECK(pawl_context_drain(context, hits, "Hit", events, sizeof(Hit), 1, &count) == PAWL_LIMIT);
    PAWL_TRY(PAWL_DRAIN(context, hits, Hit, events, 2, &count));
    CHECK(count == 2 && events[0].damage == 1 && events[1].damage == 2);
    PAWL_TRY(PAWL_READ(pawl_context_txn(context), board, Score, &score));
    score.points += events[0].damage + events[1].damage;
    return PAWL_WRITE(pawl_context_txn(context), board, Score, &score);
}

static pawl_status ring(pawl_context *context, const pawl_firing *firing) {
    CHECK(firing->timer.id == alarm_clock.id && firing->skipped == 0);
    CHECK(firing->due == (int64_t)context->tick && context->tick % 2 == 1);
    seen.firings++;
    return PAWL_OK;
}

static pawl_status watch(pawl_context *context, pawl_run *run) {
    *(uint64_t *)context->user += run->count;
    return PAWL_OK;
}

static pawl_status choose_chunks(pawl_context *context, uint32_t *chunks) {
    (void)context;
    *chunks = 3;
    return PAWL_OK;
}

static pawl_status count_chunk(pawl_context *context) {
    CHECK(context->chunk < 3 && context->chunk_count == 3);
    seen.chunks++;
    return PAWL_OK;
}

static bool never(pawl_context *context) {
    (void)context;
    return false;
}

static pawl_status refuse(pawl_context *context) {
    (void)context;
    return pawl_fail(PAWL_ABORTED, "no luck");
}

static pawl_status after_tick(void *user, uint64_t ticks) {
    CHECK(user == &seen && ticks == ++seen.ticks);
    if (ticks == 2) {
        pawl_runtime_stop(runtime);
    }
    return PAWL_OK;
}

static pawl_status shut_down(pawl_context *context) {
    Body body;
    Score score;
    OK(PAWL_READ(pawl_context_txn(context), ball, Body, &body));
    OK(PAWL_READ(pawl_context_txn(context), board, Score, &score));
    CHECK(body.x == 32 + 16 + 8 + 4 && body.speed == 4 && score.points == 3 * TICKS);
    seen.shutdowns++;
    return PAWL_OK;
}

static void on_load(void *user, pawl_load load) {
    CHECK(user == &seen && load == PAWL_LOAD_NORMAL);
}

static void add_systems(void) {
    pawl_kernel *const kernels[] = {slow_down};
    const pawl_query bodies = {.writes = "Body"};
    const pawl_query scores = {.reads = "Score"};
    const pawl_timers alarms = {"Alarm.due", "Alarm.period", "Clock", PAWL_TICK_NUMBER};
    const pawl_system systems[SYSTEMS] = {
        {.name = "move", .each = move, .query = &bodies, .parallel = true, .before = "slow_down"},
        {.name = "slow_down", .kernels = kernels, .kernel_count = 1, .query = &bodies},
        {"shoot", NULL, shoot, .spawns = "Ball", .destroys = "Ball", .emits = "hits"},
        {.name = "tally", .run = tally, .consumes = "hits", .writes = "Score", .after = "shoot"},
        {.name = "ring", .fire = ring, .timers = &alarms, .priority = PAWL_CRITICAL},
        {"watch", &seen.changes, .each = watch, .query = &scores, .changed = "Score",
         .track = "late"},
        {.name = "split",
         .run = count_chunk,
         .prepare = choose_chunks,
         .divisor = 3,
         .reads = "Score",
         .track = "late",
         .dag = "extras"},
        {.name = "gated", .run = refuse, .should_run = never, .track = "late"}};
    OK(pawl_runtime_add_queue(runtime, &(pawl_queue_options)PAWL_QUEUE("hits", Hit, 16), &hits));
    for (size_t i = 0; i < SYSTEMS; i++) {
        OK(pawl_runtime_add(runtime, &systems[i]));
    }
    OK(pawl_runtime_build(runtime));
}

static void read_profile(void) {
    pawl_tick_profile tick;
    pawl_system_profile rows[SYSTEMS];
    CHECK(pawl_runtime_profile(runtime, TICKS, &tick, NULL, 0) == PAWL_NOT_FOUND);
    OK(pawl_runtime_profile(runtime, 4, &tick, rows, SYSTEMS));
    CHECK(tick.tick == 4 && tick.system_count == SYSTEMS && tick.load == PAWL_LOAD_NORMAL);
    CHECK(tick.wall_ns > 0 && tick.fence_ns >= 0 && tick.disk_wait_ns >= 0);
    CHECK(tick.duration_ns >= tick.fence_start_ns && tick.log_bytes < 1048576);
    const pawl_system_profile *row = &rows[MOVE];
    CHECK(row->tick == 4 && same(row->system, "move") && row->skip == PAWL_RAN);
    CHECK(row->ready_ns <= row->start_ns && row->start_ns <= row->end_ns);
    CHECK(row->duration_ns >= 0 && row->cpu_ns >= 0 && row->status == PAWL_OK);
    CHECK(row->entities == 9 && row->chunks >= 1 && row->workers >= 1);
    CHECK(rows[SPLIT].skip == PAWL_SKIP_DIVISOR && rows[GATED].skip == PAWL_SKIP_GATE);

    pawl_runtime_stats stats;
    OK(pawl_runtime_get_stats(runtime, &stats));
    CHECK(stats.ticks == TICKS && stats.system_failures == 0 && stats.load == PAWL_LOAD_NORMAL);
    CHECK(stats.commands_queued == 20 && stats.commands_refused == TICKS);
    CHECK(stats.spawns_dropped == 0 && stats.events_overflowed == 0);
    CHECK(stats.ticks_given_up == 0 && stats.trace_ticks_dropped == 0);
}

static void play(void) {
    const pawl_runtime_options options = {&seen,
                                          WORKERS,
                                          "early, late",
                                          populate,
                                          shut_down,
                                          after_tick,
                                          .on_load = on_load,
                                          .wait_for_fence = true,
                                          .command_limit = 4,
                                          .trace_path = "trace"};
    const pawl_loop loop = {TICKS, HALF_SECOND_NS, .flat_out = true};
    OK(pawl_runtime_create(db, &options, &runtime));
    add_systems();
    OK(pawl_runtime_step(runtime, HALF_SECOND_NS));
    OK(pawl_runtime_run(runtime, &loop));
    CHECK(seen.ticks == 2);
    OK(pawl_runtime_run(runtime, &loop));
    CHECK(seen.ticks == TICKS && seen.firings == 2 && seen.changes == TICKS && seen.chunks == 6);
    read_profile();
    OK(pawl_runtime_destroy(runtime));
    CHECK(seen.shutdowns == 1);
}

/* ---- Its trace ---- */

static pawl_status visit_system(void *user, const pawl_trace_system *system) {
    CHECK(user == &seen && system->number == seen.traced_systems++);
    if (system->number == SPLIT) {
        CHECK(same(system->name, "split") && same(system->dag, "extras"));
        CHECK(same(system->track, "late") && system->track_number == 1);
    }
    for (uint32_t i = 0; i < system->successor_count; i++) {
        CHECK(system->successors[i] < SYSTEMS && system->successors[i] != system->number);
    }
    CHECK(system->worker_count == WORKERS &&
          (system->number != MOVE || system->successor_count > 0));
    return PAWL_OK;
}

static pawl_status visit_tick(void *user, const pawl_tick_profile *tick) {
    CHECK(user == &seen && tick->tick == seen.traced_ticks++);
    return PAWL_OK;
}

static pawl_status visit_row(void *user, uint32_t system, const pawl_system_profile *row) {
    CHECK(user == &seen && (system != GATED || row->skip == PAWL_SKIP_GATE));
    seen.traced_rows++;
    return PAWL_OK;
}

static pawl_status visit_span(void *user, const pawl_trace_span *span) {
    CHECK(user == &seen && span->start_ns <= span->end_ns);
    CHECK(span->system < SYSTEMS && span->worker < WORKERS);
    seen.traced_spans++;
    return PAWL_OK;
}

static void read_trace(void) {
    OK(pawl_trace_read(
        "trace", &(pawl_trace_visitor){&seen, visit_system, visit_tick, visit_row, visit_span}));
    CHECK(seen.traced_systems == SYSTEMS && seen.traced_ticks == TICKS);
    CHECK(seen.traced_rows == SYSTEMS * TICKS && seen.traced_spans > 0);
}

/* ---- A failure, which undoes the system's transaction and keeps its side-transaction ---- */

static pawl_status gamble(pawl_context *context) {
    pawl_txn *side = NULL;
    Body body;
    CHECK(PAWL_READ(pawl_context_txn(context), ball, Body, &body) == PAWL_DENIED);
    OK(pawl_context_begin_side(context, NULL, &side));
    OK(PAWL_WRITE(side, board, Score, &(Score){100}));
    OK(pawl_txn_commit(side, NULL));
    OK(PAWL_WRITE(pawl_context_txn(context), alarm_clock, Alarm, &(Alarm){0, 0}));
    return refuse(context);
}

static void on_failure(void *user, const pawl_failure *failure) {
    CHECK(user == &seen && failure->tick == TICKS && same(failure->system, "gamble"));
    CHECK(failure->status == PAWL_ABORTED && strstr(failure->message, "no luck") != NULL);
    seen.failures++;
}

static void fail(void) {
    const pawl_runtime_options options = {.user = &seen, .on_failure = on_failure, .strict = true};
    OK(pawl_runtime_create(db, &options, &runtime));
    OK(pawl_runtime_add(runtime, &(pawl_system){"gamble", NULL, gamble, .writes = "Score, Alarm"}));
    CHECK(pawl_runtime_step(runtime, 1) == PAWL_SYSTEM_FAILED && seen.failures == 1);
    OK(pawl_runtime_destroy(runtime));

    pawl_txn *txn = NULL;
    Score score;
    Alarm next;
    OK(pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &txn));
    OK(PAWL_READ(txn, board, Score, &score));
    OK(PAWL_READ(txn, alarm_clock, Alarm, &next));
    CHECK(score.points == 100 && next.due == 5);
    OK(pawl_txn_rollback(txn));
}

int main(void) {
    enter_scratch();
    start_ns = pawl_wall_ns();
    OK(pawl_db_open("world", &(pawl_options){PAWL_SCHEMA(components, archetypes)}, &db));
    play();
    read_trace();
    fail();
    OK(pawl_db_close(db));
}
