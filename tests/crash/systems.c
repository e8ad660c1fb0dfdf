/* The workload's ticks.
 *
 * The runtime commits a system after its body returns. So the model learns the result in the next
 * callback, and a last system that never runs gives it one before the fence. */
#include "modes.h"
#include "trial.h"

#include "recovery/open/testing.h"

#include <inttypes.h>
#include <string.h>

static void drop_draft(trial *run) {
    run->tick.changes.count = 0;
    run->tick.commands.count = 0;
    run->seal_owed = PAWL_DEFAULT_DURABILITY;
}

static void settle_commit(trial *run) {
    model *expected = &run->expected;
    const draft *done = &run->tick;
    const bool has_committed = trial_stats(run).tsn.number > expected->next.tsn;
    const bool has_changes = done->changes.count + done->commands.count > 0;
    DEMAND(has_committed == has_changes || (has_changes && run->host.has_struck),
           "a system's commit was %s", has_changes ? "lost" : "made of nothing");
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

/* Every gate comes here first. */
static trial *between_systems(pawl_context *context) {
    trial *run = context->user;
    outcome *next = &run->expected.next;
    run->host.is_paused = false;
    if (!run->tick_has_begun) {
        run->tick_has_begun = run->runtime_has_ticked = true;
        model_begin_tick(&run->expected, next->ticks_begun == 0 ? 0 : run->delta_ns);
    }
    DEMAND(context->tick + 1 == next->ticks_begun && context->time_ns == next->time_ns,
           "tick %" PRIu64 " runs where tick %" PRIu64 " should, or at the wrong time",
           context->tick, next->ticks_begun - 1);
    settle_commit(run);
    DEMAND(!run->timers_ran || run->host.has_struck || first_due(run) == NULL,
           "a timer that is due did not fire");
    run->timers_ran = false;
    work_in_background(run);
    return run;
}

static bool sometimes(pawl_context *context) {
    return dice_one_in(&between_systems(context)->random, 2);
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

static pawl_status begin_system(pawl_context *context, bool in_place) {
    trial *run = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    draft_begin(run, &run->tick, txn, in_place);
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
    trial *run = context->user;
    PAWL_TRY(begin_system(context, durability != PAWL_GROUP));
    trial_accepts(run, draft_random_changes(run, &run->tick));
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
    own_random_transaction(context->user, context);
    return PAWL_OK;
}

static pawl_status breeder(pawl_context *context) {
    trial *run = context->user;
    world_copy(&run->tick.view, &run->expected.live);
    draft_random_commands(run, &run->tick, pawl_context_commands(context));
    return PAWL_OK;
}

static pawl_status stir(pawl_context *context, pawl_run *rows, part which) {
    trial *run = context->user;
    const pawl_component *declared = &part_declarations[which];
    uint8_t *column = pawl_run_column_mut(rows, declared->name, declared->size);
    for (uint32_t i = 0; i < rows->count; i++, column += declared->size) {
        thing *subject = world_find(&run->expected.live, rows->entities[i]);
        DEMAND(subject != NULL && subject->numbers[which] == part_decode(which, column),
               "a system sees the wrong %s of entity %" PRIu64, declared->name,
               rows->entities[i].id);
        subject->numbers[which] = subject->numbers[which] / 2 + (int64_t)context->tick;
        part_encode(which, subject->numbers[which], column);
    }
    return PAWL_OK;
}

static pawl_status mover(pawl_context *context, pawl_run *rows) {
    return stir(context, rows, PLACE);
}

static pawl_status pacer(pawl_context *context, pawl_run *rows) {
    const trial *run = context->user;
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
    const world *live = &((const trial *)context->user)->expected.live;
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

static bool sometimes_from_here(pawl_context *context) {
    trial *run = between_systems(context);
    world_copy(&run->before_move, &run->expected.live);
    return dice_one_in(&run->random, 2);
}

/* A fault may drop a run's writes to an indexed column or a position, so the model asks which it
 * kept. */
static bool after_fault(pawl_context *context) {
    trial *run = between_systems(context);
    run->host.is_paused = run->host.has_struck;
    return run->host.has_struck;
}

static void audit_part(pawl_context *context, part which) {
    trial *run = context->user;
    for (size_t i = 0; i < run->before_move.count; i++) {
        const thing *before = &run->before_move.items[i];
        int64_t *moved = &run->expected.live.items[i].numbers[which];
        int64_t found = *moved;
        if ((before->enabled & part_bit(which)) != 0) {
            DEMAND_OK(part_read(pawl_context_txn(context), before->entity, which, &found));
        }
        DEMAND(found == *moved || found == before->numbers[which],
               "the %s of entity %" PRIu64 " is neither old nor new", part_declarations[which].name,
               before->entity.id);
        run->move_was_dropped |= found != *moved;
        *moved = found;
    }
}

static pawl_status audit_move(pawl_context *context) {
    audit_part(context, PLACE);
    audit_part(context, SPOT);
    return PAWL_OK;
}

/* Pays someone, so that a firing that is lost or repeated shows in the world. */
static pawl_status ring(pawl_context *context, const pawl_firing *firing) {
    trial *run = context->user;
    settle_commit(run);
    const thing *timer = world_find(&run->expected.live, firing->timer);
    DEMAND(timer != NULL && timer->numbers[ALARM] == firing->due &&
               (run->host.has_struck || timer == first_due(run)),
           "timer %" PRIu64 " fires out of turn", firing->timer.id);
    change settled = {alarm_period(firing->due) > 0 ? WRITE : DESTROY, ALARM, *timer};
    settled.subject.numbers[ALARM] += alarm_period(firing->due);
    PAWL_TRY(begin_system(context, false));
    const thing *paid = draft_pick(run, &run->tick, VAULT);
    if (paid != NULL) {
        PAWL_TRY(draft_write(run, &run->tick, paid->entity, VAULT, paid->numbers[VAULT] + 1));
    }
    *LIST_ADD(&run->tick.changes) = settled;
    return PAWL_OK;
}

static void on_failure(void *user, const pawl_failure *failure) {
    trial *run = user;
    run->move_was_dropped &=
        strcmp(failure->system, "mover") != 0 && strcmp(failure->system, "pacer") != 0;
    if (failure->status != PAWL_ABORTED) {
        trial_accepts(run, pawl_fail(failure->status, "%s", failure->message));
    }
}

static pawl_status attach(trial *run) {
    static const char all_kinds[] = "Player, Item, Walker, Book, Timer, Map";
    const pawl_system systems[] = {
        {"clerk", .run = clerk, .should_run = sometimes},
        {"breeder", .run = breeder, .chunks = 2, .spawns = all_kinds, .destroys = all_kinds,
         .should_run = sometimes},
        {"mover", .each = mover, .query = &(pawl_query){.writes = "Place"}, .parallel = true,
         .should_run = sometimes_from_here},
        {"painter", .run = painter, .should_run = always},
        {"pacer", .each = pacer, .query = &(pawl_query){.writes = "Spot"},
         .tiers = PAWL_TIER(0) | PAWL_TIER(1) | PAWL_TIER(2), .amortize = 2, .should_run = always},
        {"auditor", .run = audit_move, .should_run = after_fault},
        {"notary", .run = notary, .durability = PAWL_IMMEDIATE, .should_run = sometimes_if_sealing},
        {"alarms", .fire = ring, .timers = &(pawl_timers){"Alarm.number", "Alarm.rest"},
         .writes = "Vault", .should_run = always_timers},
        {"banker", .run = banker, .should_run = sometimes_if_sealing},
        {"loader", .each = loader, .query = &(pawl_query){.writes = "Cargo"},
         .should_run = sometimes},
        {"courier", .run = courier, .durability = PAWL_GROUP, .discipline = PAWL_COMMIT,
         .should_run = sometimes_if_sealing},
        {"last", .run = banker, .should_run = never},
    };
    run->runtime_options.user = run;
    run->runtime_options.on_failure = on_failure;
    PAWL_TRY(pawl_runtime_create(run->db, &run->runtime_options, &run->runtime));
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        pawl_system system = systems[i];
        system.user = run;
        system.dag = system.name; /* so that a failure skips no other */
        PAWL_TRY(pawl_runtime_add(run->runtime, &system));
    }
    return pawl_runtime_build(run->runtime);
}

void trial_detach(trial *run) {
    const outcome *next = &run->expected.next;
    const bool fences = run->runtime_has_ticked && next->ticks_fenced < next->ticks_begun;
    const bool succeeded = trial_accepts(run, pawl_runtime_destroy(run->runtime));
    if (fences && succeeded) {
        model_log_fence(&run->expected);
    } else if (fences && trial_stats(run).tsn.number > next->tsn) {
        model_apply_commands(&run->expected);
    }
    run->runtime = NULL;
    run->runtime_has_ticked = false;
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
    run->tick_has_begun = false;
    const pawl_status status = pawl_runtime_step(run->runtime, run->delta_ns);
    run->random = run->only_fences ? outside : run->random;
    DEMAND(!run->move_was_dropped, "a system lost its writes and did not fail");

    const pawl_runtime_options *options = &run->runtime_options;
    const uint64_t ticks = expected->next.ticks_begun;
    const bool is_fenced = trial_accepts(run, status) || status == PAWL_OUTCOME_UNKNOWN;
    const bool is_logged = is_fenced && ticks % options->fence_interval == 0;
    if (is_logged) {
        trial_note_fence(run);
    } else {
        trial_note_tick_end(run, !is_fenced);
    }
    const uint64_t in_flight = (uint64_t)options->fences_in_flight * options->fence_interval;
    if (is_logged && status == PAWL_OK && ticks > in_flight) {
        model_acknowledge(expected, 0, ticks - in_flight);
    }
}
