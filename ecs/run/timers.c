/* The timer system: one seek, one handler and one commit for each firing. */
#include "ecs/run/runner.h"

#include <inttypes.h>

static int64_t field_value(const schema_field *field, const uint8_t *value) {
    return key_to_signed(key_of_number(field, value));
}

/* Reads a system's clock. Every system's context has the same times in a tick. */
static int64_t clock_of(const timer_plan *timers, const pawl_context *exposed) {
    const int64_t readings[] = {[PAWL_GAME_TIME] = exposed->time_ns,
                                [PAWL_TICK_NUMBER] = (int64_t)exposed->tick,
                                [PAWL_WALL_TIME] = exposed->wall_ns};
    return readings[timers->clock];
}

static int64_t clock_now(const context *running) {
    return clock_of(&running->execution->plan->timers, &running->execution->runner->tick);
}

static uint64_t period_of(const timer_plan *timers, const uint8_t *value) {
    const int64_t period = timers->period != NULL ? field_value(timers->period, value) : 0;
    return period > 0 ? (uint64_t)period : 0;
}

static uint64_t periods_to_skip(const context *running, int64_t due, uint64_t period) {
    return running->execution->plan->timers.skip_missed && period > 0
               ? ((uint64_t)clock_now(running) - (uint64_t)due) / period
               : 0;
}

/* Tells whether a handler that has left the expiry as it was meant to set it so. A write is of the
 * whole component, and a repeating timer's is often written for its other fields, changed or not.
 * So is that of a timer that ends its component. Taking that for a new expiry would fire it in
 * every tick. */
static pawl_status has_kept_expiry(const context *running, const row_ref *ref, const uint8_t *value,
                                   bool *has) {
    const timer_plan *timers = &running->execution->plan->timers;
    const uint8_t *replaced = NULL;
    PAWL_TRY(db_row_replaced_value(running->txn, ref, timers->component, &replaced));
    *has = !timers->ends_component && replaced != NULL && period_of(timers, replaced) == 0 &&
           period_of(timers, value) == 0;
    return PAWL_OK;
}

/* Ends or re-arms a fired timer, unless its handler has removed it or set its expiry. */
static pawl_status settle(context *running, const pawl_firing *firing) {
    const timer_plan *timers = &running->execution->plan->timers;
    const schema_field *expiry = timers->expiry;
    row_ref ref;
    const uint8_t *value = NULL;
    if (db_find_row(running->txn, firing->timer, &ref)) {
        PAWL_TRY(db_row_value(running->txn, &ref, timers->component, &value));
    }
    if (value == NULL || field_value(expiry, value) != firing->due) {
        return PAWL_OK;
    }
    bool is_set = false;
    const uint64_t period = period_of(timers, value);
    PAWL_TRY(has_kept_expiry(running, &ref, value, &is_set));
    if (is_set) {
        return PAWL_OK;
    }
    if (period == 0) {
        return timers->ends_component ? db_row_end_component(running->txn, &ref, timers->component)
                                      : db_row_destroy(running->txn, &ref);
    }
    const uint64_t skipped = periods_to_skip(running, firing->due, period) * period;
    int64_t next = 0;
    if (__builtin_add_overflow((int64_t)((uint64_t)firing->due + skipped), period, &next)) {
        next = INT64_MAX;
    }
    return db_row_write_field(running->txn, &ref, timers->component, expiry, &next);
}

/* Finds the next due timer. Leaves the firing's timer null if there is none. */
static pawl_status next_due(context *running, index_walk *walk, pawl_firing *firing) {
    const timer_plan *timers = &running->execution->plan->timers;
    row_ref ref;
    PAWL_TRY(db_walk_index(running->txn, walk, &ref));
    if (ref.entity.id != 0) {
        const uint8_t *value = NULL;
        PAWL_TRY(db_row_value(running->txn, &ref, timers->component, &value));
        ASSERT(value != NULL);
        firing->timer = ref.entity;
        firing->due = field_value(timers->expiry, value);
        firing->skipped = periods_to_skip(running, firing->due, period_of(timers, value));
    }
    return PAWL_OK;
}

static pawl_status defer_if_due(void *user, const row_ref *ref, uint64_t key) {
    system_execution *owner = user;
    const timer_plan *timers = &owner->plan->timers;
    const pawl_context *tick = &owner->runner->tick;
    const bool is_its =
        timers->archetype == NULL || timers->archetype->number == id_archetype(ref->entity);
    return is_its && key_to_signed(key) <= clock_of(timers, tick)
               ? timer_waits_defer(&owner->waits, ref->entity, key, tick->tick)
               : PAWL_OK;
}

/* A wait names an expiry, so it does no harm if the commit then fails. */
pawl_status timers_defer(const context *handler, pawl_txn *txn) {
    for (system_execution *owner = handler->execution->runner->first_with_timers; owner != NULL;
         owner = owner->next_with_timers) {
        PAWL_TRY(db_visit_new_keys(txn, owner->plan->timers.expiry, defer_if_due, owner));
    }
    return PAWL_OK;
}

static pawl_status fire_one(context *running, const pawl_firing *firing) {
    context_before_body();
    PAWL_TRY(context_after_body(
        running, running->execution->plan->declared.fire(&running->exposed, firing)));
    PAWL_TRY(db_close_cursors(running->txn));
    PAWL_TRY(timers_defer(running, running->txn));
    return settle(running, firing);
}

static bool must_wait(const void *user, const uint64_t *entry) {
    const system_execution *execution = user;
    return timer_waits_hold(&execution->waits, (pawl_entity){entry[1]}, entry[0],
                            execution->runner->tick.tick);
}

/* Commits a firing, or makes the timer wait. Only the first failure is kept. */
static void conclude(context *running, const pawl_firing *firing, saved_error *first_failure) {
    system_execution *execution = running->execution;
    const uint64_t key = key_of_signed(firing->due);
    const uint64_t failures = timer_waits_failures(&execution->waits, firing->timer, key);
    const pawl_status status = execution_commit(execution, fire_one(running, firing), TURN_FIRING);
    if (LIKELY(status == PAWL_OK)) {
        running->entities++;
        timer_waits_forgive(&execution->waits, firing->timer, key);
        return;
    }
    if (first_failure->status == PAWL_OK) {
        error_save(first_failure,
                   FAIL(status, "timer %" PRIu64 ": %s", firing->timer.id, pawl_last_error()));
    }
    execution->timer_failures++;
    /* Without memory for that, it is tried again in the next tick. */
    (void)timer_waits_back_off(&execution->waits, firing->timer, key, running->exposed.tick,
                               failures);
}

/* The walk only moves forward. So a timer that fails is passed, and one that its period re-arms and
 * that is still due comes up again in its turn. In the finish of a cut tick, the walk goes on where
 * it was. */
pawl_status timers_fire(context *running) {
    const timer_plan *timers = &running->execution->plan->timers;
    system_execution *execution = running->execution;
    const turn_record *turn = execution->turn;
    const bool resumes =
        turn != NULL && turn_record_state(turn, running->exposed.tick) == TURN_FIRING;
    const firing_progress start = resumes ? turn->progress : (firing_progress){0};
    index_walk walk = {.field = timers->expiry,
                       .archetype = timers->archetype,
                       .last_key = key_of_signed(clock_now(running)),
                       .next = {start.next[0], start.next[1]},
                       .user = execution};
    saved_error first_failure;
    first_failure.status = PAWL_OK;
    uint64_t fired = start.fired;
    for (; fired < timers->max_per_tick; fired++) {
        pawl_firing firing = {0};
        walk.skips = execution->waits.count > 0 ? must_wait : NULL;
        PAWL_TRY(context_begin(running));
        PAWL_TRY(next_due(running, &walk, &firing));
        if (firing.timer.id == 0) {
            break;
        }
        execution->firings = (firing_progress){fired + 1, {walk.next[0], walk.next[1]}};
        conclude(running, &firing, &first_failure);
    }
    execution->has_seen_all_timers = fired < timers->max_per_tick;
    return error_restore(&first_failure);
}
