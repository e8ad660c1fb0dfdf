/* The timer system: one seek, one handler and one commit for each firing. */
#include "ecs/run/context.h"

#include <inttypes.h>

static int64_t field_value(const schema_field *field, const uint8_t *value) {
    return key_to_signed(key_of_number(field, value));
}

static int64_t clock_now(const context *running) {
    const pawl_context *exposed = &running->exposed;
    const int64_t readings[] = {[PAWL_GAME_TIME] = exposed->time_ns,
                                [PAWL_TICK_NUMBER] = (int64_t)exposed->tick,
                                [PAWL_WALL_TIME] = exposed->wall_ns};
    return readings[running->execution->plan->timers.clock];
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

/* Destroys or re-arms a fired timer, unless its handler has removed it or changed its expiry. */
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
    const uint64_t period = period_of(timers, value);
    if (period == 0) {
        return db_row_destroy(running->txn, &ref);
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

static pawl_status fire_one(context *running, const pawl_firing *firing) {
    context_before_body();
    PAWL_TRY(context_after_body(
        running, running->execution->plan->declared.fire(&running->exposed, firing)));
    return settle(running, firing);
}

/* The walk only moves forward. So a timer that fails is passed, and one that is re-armed and still
 * due comes up again in its turn. In the finish of a cut tick, the walk goes on where it was. */
pawl_status timers_fire(context *running) {
    const timer_plan *timers = &running->execution->plan->timers;
    system_execution *execution = running->execution;
    const turn_record *turn = execution->turn;
    const bool resumes =
        turn != NULL && turn_record_state(turn, running->exposed.tick) == TURN_FIRING;
    const firing_progress start = resumes ? turn->progress : (firing_progress){0};
    index_walk walk = {timers->expiry,
                       timers->archetype,
                       key_of_signed(clock_now(running)),
                       {start.next[0], start.next[1]}};
    saved_error first_failure;
    first_failure.status = PAWL_OK;
    for (uint64_t fired = start.fired; fired < timers->max_per_tick;) {
        pawl_firing firing = {0};
        PAWL_TRY(context_begin(running));
        PAWL_TRY(next_due(running, &walk, &firing));
        if (firing.timer.id == 0) {
            break;
        }
        execution->firings = (firing_progress){fired + 1, {walk.next[0], walk.next[1]}};
        const pawl_status status =
            execution_commit(execution, fire_one(running, &firing), TURN_FIRING);
        fired += status == PAWL_OK;
        running->entities = fired - start.fired;
        if (status != PAWL_OK && first_failure.status == PAWL_OK) {
            error_save(&first_failure,
                       FAIL(status, "timer %" PRIu64 ": %s", firing.timer.id, pawl_last_error()));
        }
    }
    return error_restore(&first_failure);
}
