/* The workload's ticks.
 *
 * The runtime commits a system after its body returns. So the model learns the result in the next
 * callback, and a last system that never runs gives it one before the fence. */
#include "modes.h"
#include "trial.h"

#include "recovery/open/testing.h"

#include <inttypes.h>
#include <string.h>

/* After three in a row, the listener's events would be set aside. */
enum { MAX_LISTENER_FAILURES = 2, MAX_EVENTS = 1024 };

static trial *trial_of(const pawl_context *context) {
    return ((const system_user *)context->user)->run;
}

static void drop_draft(trial *run) {
    run->tick.changes.count = 0;
    run->tick.commands.count = 0;
    run->seal_owed = PAWL_DEFAULT_DURABILITY;
    run->is_doomed = false;
}

/* A run that only writes the values that were there need not commit. */
static bool alters_world(const world *live, const draft *done) {
    bool alters = done->commands.count > 0;
    for (size_t i = 0; !alters && i < done->changes.count; i++) {
        const change *made = &done->changes.items[i];
        alters =
            made->kind != WRITE || world_find(live, made->subject.entity)->numbers[made->part] !=
                                       made->subject.numbers[made->part];
    }
    return alters;
}

static void settle_commit(trial *run) {
    model *expected = &run->expected;
    const draft *done = &run->tick;
    const bool has_committed = trial_stats(run).tsn.number > expected->next.tsn;
    if (run->is_doomed) {
        drop_draft(run);
    }
    DEMAND(!has_committed || done->changes.count + done->commands.count > 0,
           "a system's commit was made of nothing, or of a run that failed");
    if (!has_committed && alters_world(&expected->live, done)) {
        DEMAND(run->host.has_struck, "a system's commit was lost");
        run->lost_runs |= 1U << (run->next_turn - 1);
    }
    expected->next.turns_over = run->next_turn;
    if (has_committed) {
        /* Only now, because those of a failed system were promised to nobody. */
        for (size_t i = 0; i < done->commands.count; i++) {
            if (done->commands.items[i].kind == SPAWN) {
                model_issue(expected, done->commands.items[i].subject.entity);
            }
        }
        model_commit(expected, &done->changes, &done->commands);
    }
    if (run->seal_owed != PAWL_DEFAULT_DURABILITY) {
        model_seal(expected);
    }
    if (run->seal_owed == PAWL_IMMEDIATE && !run->host.has_struck) {
        model_acknowledge_all(expected);
    }
    drop_draft(run);
}

static const thing *first_due(const trial *run) {
    const world *live = &run->expected.live;
    const thing *first = NULL;
    for (size_t i = 0; i < live->count; i++) {
        const thing *timer = &live->items[i];
        if ((timer->enabled & part_bit(ALARM)) != 0 &&
            timer->numbers[ALARM] <= run->expected.next.time_ns &&
            (first == NULL || timer->numbers[ALARM] < first->numbers[ALARM])) {
            first = timer;
        }
    }
    return first;
}

/* The background threads do not wait for a tick to end. The tick's own dice must not notice. */
static void work_in_background(trial *run) {
    if (dice_one_in(&run->host.random, 12)) {
        db_pump_log(run->db);
    }
    if (dice_one_in(&run->host.random, 24)) {
        db_pump_checkpoints(run->db);
    }
}

static void begin_tick(trial *run, const pawl_context *context) {
    outcome *next = &run->expected.next;
    run->is_ticking = true;
    run->is_finishing = is_in_tick(next);
    if (run->is_finishing) {
        tally(CUT_TICKS_FINISHED, 1);
    } else {
        model_begin_tick(&run->expected, next->ticks_begun == 0 ? 0 : run->delta_ns);
        next->wall_ns = context->wall_ns;
    }
    run->next_turn = next->turns_over;
}

/* Every gate comes here first. */
static trial *between_systems(pawl_context *context) {
    const system_user *self = context->user;
    trial *run = self->run;
    outcome *next = &run->expected.next;
    run->host.is_paused = false;
    if (!run->is_ticking) {
        begin_tick(run, context);
    }
    DEMAND(context->tick + 1 == next->ticks_begun && context->time_ns == next->time_ns &&
               context->delta_ns == next->delta_ns && context->wall_ns == next->wall_ns,
           "tick %" PRIu64 " runs where tick %" PRIu64 " should, or at the wrong time",
           context->tick, next->ticks_begun - 1);
    settle_commit(run);
    /* The listener's divisor passes over its gate too. */
    run->next_turn += run->next_turn == LISTENER && self->number != LISTENER;
    DEMAND(self->number == run->next_turn, "%s has its turn in place of system %u", self->name,
           run->next_turn);
    next->turns_over = run->next_turn++;
    DEMAND(!run->timers_ran || run->host.has_struck || first_due(run) == NULL,
           "a timer that is due did not fire");
    run->timers_ran = false;
    work_in_background(run);
    return run;
}

static bool sometimes(pawl_context *context) {
    return dice_one_in(&between_systems(context)->random, 2);
}

static bool sometimes_to_fail(pawl_context *context) {
    trial *run = between_systems(context);
    run->is_doomed = dice_one_in(&run->random, 8);
    return dice_one_in(&run->random, 2);
}

/* For a system that makes no commit, from which the model could tell whether a fault failed it. */
static bool always_unharmed(pawl_context *context) {
    between_systems(context)->host.is_paused = true;
    return true;
}

static bool sometimes_if_sealing(pawl_context *context) {
    trial *run = between_systems(context);
    return !run->only_fences && dice_one_in(&run->random, 4);
}

static bool always_timers(pawl_context *context) {
    between_systems(context)->timers_ran = true;
    return true;
}

static bool always(pawl_context *context) {
    between_systems(context);
    return true;
}

static bool never(pawl_context *context) {
    between_systems(context);
    return false;
}

static pawl_status begin_system(pawl_context *context) {
    trial *run = trial_of(context);
    pawl_txn *txn = pawl_context_txn(context);
    draft_begin(run, &run->tick, txn, false);
    return txn != NULL ? PAWL_OK : pawl_fail(PAWL_NO_MEMORY, "the system has no transaction");
}

/* A side-transaction seals while the system's changes and commands are still its own. */
static void write_on_the_side(trial *run, pawl_context *context) {
    const pawl_txn_options options = own_random_options(run);
    if (own_begin(run, context, options)) {
        trial_accepts(run, draft_spawn(run, &run->own, BOOK));
        own_commit(run, options.durability);
    }
}

static pawl_status do_business(pawl_context *context, pawl_durability durability) {
    trial *run = trial_of(context);
    PAWL_TRY(begin_system(context));
    trial_accepts(run, draft_random_changes(run, &run->tick));
    if (dice_one_in(&run->random, 4)) {
        draft_detour(run, &run->tick, pawl_context_commands(context));
    }
    draft_random_commands(run, &run->tick, pawl_context_commands(context));
    if (!run->only_fences && dice_one_in(&run->random, 4)) {
        write_on_the_side(run, context);
    }
    if (dice_one_in(&run->random, 10)) {
        drop_draft(run);
        return pawl_fail(PAWL_ABORTED, "on purpose");
    }
    run->seal_owed = durability;
    return PAWL_OK;
}

static pawl_status clerk(pawl_context *context) {
    return do_business(context, PAWL_DEFAULT_DURABILITY);
}

static pawl_status notary(pawl_context *context) {
    return do_business(context, PAWL_IMMEDIATE);
}

static pawl_status courier(pawl_context *context) {
    return do_business(context, PAWL_GROUP);
}

static pawl_status banker(pawl_context *context) {
    own_random_transaction(trial_of(context), context);
    return PAWL_OK;
}

static pawl_status breeder(pawl_context *context) {
    trial *run = trial_of(context);
    world_copy(&run->tick.view, &run->expected.live);
    draft_random_commands(run, &run->tick, pawl_context_commands(context));
    return PAWL_OK;
}

static pawl_status stir(pawl_context *context, pawl_run *rows, part which) {
    trial *run = trial_of(context);
    const pawl_component *declared = &part_declarations[which];
    uint8_t *column = pawl_run_column_mut(rows, declared->name, declared->size);
    for (uint32_t i = 0; i < rows->count; i++, column += declared->size) {
        const thing *subject = world_find(&run->expected.live, rows->entities[i]);
        DEMAND(subject != NULL && subject->numbers[which] == part_decode(which, column),
               "a system sees the wrong %s of entity %" PRIu64, declared->name,
               rows->entities[i].id);
        change made = {WRITE, which, *subject};
        made.subject.numbers[which] = subject->numbers[which] / 2 + (int64_t)context->tick;
        part_encode(which, made.subject.numbers[which], column);
        *LIST_ADD(&run->tick.changes) = made;
    }
    return run->is_doomed ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

static pawl_status mover(pawl_context *context, pawl_run *rows) {
    return stir(context, rows, PLACE);
}

static pawl_status pacer(pawl_context *context, pawl_run *rows) {
    const trial *run = trial_of(context);
    const thing *map = world_find(&run->expected.live, rows->realm);
    DEMAND(rows->realm.id == 0 || map != NULL, "a run lies in a realm that is gone");
    for (uint32_t i = 0; i < rows->count; i++) {
        const thing *walker = world_find(&run->expected.live, rows->entities[i]);
        DEMAND(walker != NULL && (uint64_t)walker->numbers[HOME] == rows->realm.id,
               "entity %" PRIu64 " is in a run of another realm", rows->entities[i].id);
    }
    tally("rows stepped by tier", rows->count);
    return stir(context, rows, SPOT);
}

/* Afresh in every tick, because tiers are not stored. */
static pawl_status painter(pawl_context *context) {
    const world *live = &trial_of(context)->expected.live;
    pawl_grid *grid = pawl_context_grid(context);
    PAWL_TRY(pawl_grid_reset_tiers(grid, context->tick % PAWL_TIERS));
    for (size_t i = 0; i < live->count; i++) {
        PAWL_TRY(live->items[i].kind == MAP
                     ? pawl_grid_promote_box(grid, live->items[i].entity, (double[3]){0},
                                             (double[3]){0x1p61, 0x1p62}, 1)
                     : PAWL_OK);
    }
    return PAWL_OK;
}

static pawl_status loader(pawl_context *context, pawl_run *rows) {
    return stir(context, rows, CARGO);
}

/* Pays someone, so that a firing that is lost or repeated shows in the world. */
static pawl_status ring(pawl_context *context, const pawl_firing *firing) {
    trial *run = trial_of(context);
    settle_commit(run);
    const thing *timer = world_find(&run->expected.live, firing->timer);
    DEMAND(timer != NULL && timer->numbers[ALARM] == firing->due &&
               (run->host.has_struck || timer == first_due(run)),
           "timer %" PRIu64 " fires out of turn", firing->timer.id);
    change settled = {alarm_period(firing->due) > 0 ? WRITE : DESTROY, ALARM, *timer};
    settled.subject.numbers[ALARM] += alarm_period(firing->due);
    PAWL_TRY(begin_system(context));
    const thing *paid = draft_pick(run, &run->tick, VAULT);
    if (paid != NULL) {
        PAWL_TRY(draft_write(run, &run->tick, paid->entity, VAULT, paid->numbers[VAULT] + 1));
    }
    *LIST_ADD(&run->tick.changes) = settled;
    return PAWL_OK;
}

static pawl_status herald(pawl_context *context) {
    trial *run = trial_of(context);
    outcome *next = &run->expected.next;
    pawl_writer *writer = NULL;
    DEMAND_OK(PAWL_WRITER(context, run->news, uint64_t, &writer));
    const uint64_t end = next->events_sent + dice_below(&run->random, 4);
    for (uint64_t number = next->events_sent; number < end; number++) {
        PAWL_PUSH(writer, uint64_t, &number);
    }
    if (dice_one_in(&run->random, 8)) {
        return pawl_fail(PAWL_ABORTED, "on purpose");
    }
    next->events_sent = end;
    return PAWL_OK;
}

/* Gets each event, and each moment of game time, in exactly one run that counts. */
static pawl_status listener(pawl_context *context) {
    trial *run = trial_of(context);
    outcome *next = &run->expected.next;
    uint64_t events[MAX_EVENTS];
    size_t count = 0;
    DEMAND_OK(PAWL_DRAIN(context, run->news, uint64_t, events, MAX_EVENTS, &count));
    DEMAND(count == next->events_sent - next->events_taken,
           "%zu events wait, and %" PRIu64 " should", count,
           next->events_sent - next->events_taken);
    for (size_t i = 0; i < count; i++) {
        DEMAND(events[i] == next->events_taken + i, "event %" PRIu64 " comes out of turn",
               events[i]);
    }
    const float dt = (float)((double)(next->time_ns - next->stepped_ns) / OS_SECOND_NS);
    DEMAND(!next->knows_stepped || context->dt == dt, "a system steps by %g s, and should by %g s",
           (double)context->dt, (double)dt);
    if (dice_one_in(&run->random, 4) && next->consumer_failures < MAX_LISTENER_FAILURES) {
        next->consumer_failures++;
        return pawl_fail(PAWL_ABORTED, "on purpose");
    }
    tally(EVENTS_TAKEN, count);
    next->events_taken = next->events_sent;
    next->consumer_failures = 0;
    next->stepped_ns = next->time_ns;
    next->knows_stepped = true;
    return PAWL_OK;
}

/* The step that finishes a cut tick goes on to a tick of its own. */
static pawl_status after_tick(void *user, uint64_t ticks) {
    (void)ticks;
    trial *run = user;
    if (run->is_finishing) {
        run->is_ticking = run->is_finishing = false;
        trial_note_fence(run);
    }
    return PAWL_OK;
}

static void on_failure(void *user, const pawl_failure *failure) {
    trial *run = user;
    for (system_number i = 0; i < SYSTEMS; i++) {
        run->lost_runs &= strcmp(failure->system, run->systems[i].name) == 0 ? ~(1U << i) : ~0U;
    }
    if (failure->status != PAWL_ABORTED) {
        trial_accepts(run, pawl_fail(failure->status, "%s", failure->message));
    }
}

static pawl_status attach(trial *run) {
    static const char all_kinds[] = "Player, Item, Walker, Book, Timer, Map";
    const pawl_system systems[SYSTEMS] = {
        {"clerk", .run = clerk, .should_run = sometimes},
        {"breeder", .run = breeder, .chunks = 2, .spawns = all_kinds, .destroys = all_kinds,
         .should_run = sometimes},
        {"mover", .each = mover, .query = &(pawl_query){.writes = "Place"}, .parallel = true,
         .should_run = sometimes_to_fail},
        {"painter", .run = painter, .should_run = always},
        {"pacer", .each = pacer, .query = &(pawl_query){.writes = "Spot"},
         .tiers = PAWL_TIER(0) | PAWL_TIER(1) | PAWL_TIER(2), .amortize = 2, .should_run = always},
        {"herald", .run = herald, .writes = "Vault", .emits = "news",
         .should_run = always_unharmed},
        {"notary", .run = notary, .durability = PAWL_IMMEDIATE, .should_run = sometimes_if_sealing},
        {"listener", .run = listener, .writes = "Vault", .consumes = "news", .divisor = 2,
         .should_run = always_unharmed},
        {"alarms", .fire = ring, .timers = &(pawl_timers){"Alarm.number", "Alarm.rest"},
         .writes = "Vault", .should_run = always_timers},
        {"banker", .run = banker, .should_run = sometimes_if_sealing},
        {"loader", .each = loader, .query = &(pawl_query){.writes = "Cargo"},
         .should_run = sometimes_to_fail},
        {"courier", .run = courier, .durability = PAWL_GROUP, .should_run = sometimes_if_sealing},
        {"last", .run = banker, .should_run = never},
    };
    run->runtime_options.user = run;
    run->runtime_options.on_failure = on_failure;
    run->runtime_options.after_tick = after_tick;
    PAWL_TRY(pawl_runtime_create(run->db, &run->runtime_options, &run->runtime));
    PAWL_TRY(pawl_runtime_add_queue(
        run->runtime, &(pawl_queue_options)PAWL_QUEUE("news", uint64_t, MAX_EVENTS), &run->news));
    for (system_number i = 0; i < SYSTEMS; i++) {
        pawl_system system = systems[i];
        run->systems[i] = (system_user){run, system.name, i};
        system.user = &run->systems[i];
        system.dag = system.name; /* so that a failure skips no other */
        PAWL_TRY(pawl_runtime_add(run->runtime, &system));
    }
    return pawl_runtime_build(run->runtime);
}

void trial_detach(trial *run) {
    const outcome *next = &run->expected.next;
    const bool fences = run->owes_fence;
    const bool succeeded = trial_accepts(run, pawl_runtime_destroy(run->runtime));
    /* A failure of the log that a step has reported is not reported again. */
    const bool is_stuck = run->fence_has_failed && trial_stats(run).tsn.number == next->tsn &&
                          model_commands_commit(&run->expected);
    if (fences && succeeded && !is_stuck) {
        model_log_fence(&run->expected);
    } else if (fences && trial_stats(run).tsn.number > next->tsn) {
        model_apply_commands(&run->expected);
    }
    run->runtime = NULL;
    run->owes_fence = run->fence_has_failed = false;
}

static void end_tick(trial *run, bool is_fenced, bool has_waited) {
    model *expected = &run->expected;
    const pawl_runtime_options *options = &run->runtime_options;
    const uint64_t ticks = expected->next.ticks_begun;
    const bool is_logged = is_fenced && (run->is_finishing || ticks % options->fence_interval == 0);
    run->is_ticking = run->is_finishing = false;
    run->owes_fence = !is_logged;
    run->fence_has_failed = !is_fenced;
    if (!is_logged) {
        trial_note_tick_end(run, !is_fenced);
        return;
    }
    trial_note_fence(run);
    const uint64_t in_flight = (uint64_t)options->fences_in_flight * options->fence_interval;
    if (has_waited && options->wait_for_fence) {
        model_acknowledge(expected, 0, ticks);
    } else if (has_waited && ticks > in_flight) {
        model_acknowledge_changes(expected, ticks - in_flight);
    }
}

void trial_step(trial *run) {
    model *expected = &run->expected;
    if (run->runtime == NULL && !trial_accepts(run, attach(run))) {
        trial_detach(run);
        return;
    }
    const dice outside = run->random;
    if (run->only_fences) {
        run->random = (dice){run->seed << 20 ^ expected->next.ticks_begun};
    }
    run->delta_ns = dice_below(&run->random, 16 * ALARM_STEP_NS);
    const pawl_status status = pawl_runtime_step(run->runtime, run->delta_ns);
    const bool is_fenced = trial_accepts(run, status) || status == PAWL_OUTCOME_UNKNOWN;
    run->random = run->only_fences ? outside : run->random;
    DEMAND(run->lost_runs == 0, "a system lost its writes and did not fail");
    DEMAND(status != PAWL_OK || (run->is_ticking && run->next_turn == SYSTEMS),
           "a step did not run its own tick to the end");
    if (run->is_ticking) {
        end_tick(run, is_fenced, status == PAWL_OK);
    }
}
