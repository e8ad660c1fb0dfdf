/* The timer system: one seek, one handler and one commit for each firing. */
#include "ecs/run/context.h"

#include <inttypes.h>

enum { DEFAULT_TIMERS_PER_TICK = 1 << 16 };

static pawl_status find_timer_field(const db_schema *schema, const char *name,
                                    const schema_component **component,
                                    const schema_field **field) {
    PAWL_TRY(schema_find_field(schema, name, component, field));
    if ((*field)->type != PAWL_I64 || !field_is_comparable(*field) || !is_stored(*component)) {
        return FAIL(PAWL_INVALID, "timer field \"%s\" must be an int64_t, and not Transient", name);
    }
    return PAWL_OK;
}

pawl_status timers_plan(const pawl_db *db, system_plan *plan) {
    const db_schema *schema = &db->schema;
    timer_plan *timers = &plan->timers;
    const pawl_timers declared = *plan->declared.timers;
    const schema_component *component = NULL;
    const schema_field *expiry = NULL;
    PAWL_TRY(find_timer_field(schema, declared.expiry, &component, &expiry));
    if (expiry->flags == 0) {
        return FAIL(PAWL_INVALID, "expiry \"%s\" needs PAWL_INDEXED", declared.expiry);
    }
    if ((uint32_t)declared.clock > PAWL_WALL_TIME) {
        return FAIL(PAWL_INVALID, "the timers' clock is not a valid one");
    }
    *timers = (timer_plan){.index = &db->indexes[expiry->index],
                           .clock = declared.clock,
                           .max_per_tick = declared.max_per_tick > 0 ? declared.max_per_tick
                                                                     : DEFAULT_TIMERS_PER_TICK,
                           .skip_missed = declared.skip_missed};
    if (declared.period != NULL) {
        const schema_component *other = NULL;
        PAWL_TRY(find_timer_field(schema, declared.period, &other, &timers->period));
        if (other != component || timers->period == expiry) {
            return FAIL(PAWL_INVALID, "period \"%s\" must be another field of component \"%s\"",
                        declared.period, component->name);
        }
    }
    if (declared.archetype != NULL) {
        PAWL_TRY(schema_find_archetype(schema, name_of(declared.archetype), &timers->archetype));
        if (timers->archetype->column_of[component->number] == NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"",
                        declared.archetype, component->name);
        }
    }
    access_add_component(&plan->grant.declared, schema, component, true);
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        const schema_archetype *archetype = &schema->archetypes[i];
        if (archetype->column_of[component->number] != NO_COLUMN &&
            (timers->archetype == NULL || timers->archetype == archetype)) {
            system_allow_destroy(schema, plan, archetype);
        }
    }
    plan->txn_options.discipline = PAWL_COMMIT;
    return PAWL_OK;
}

static int64_t field_value(const schema_field *field, const uint8_t *value) {
    return key_to_signed(key_of_number(field, value));
}

static int64_t clock_now(const context *running) {
    const pawl_context *shown = &running->shown;
    const int64_t readings[] = {[PAWL_GAME_TIME] = shown->time_ns,
                                [PAWL_TICK_NUMBER] = (int64_t)shown->tick,
                                [PAWL_WALL_TIME] = shown->wall_ns};
    return readings[running->execution->plan->timers.clock];
}

/* The timer's component as the transaction sees it now; null if it is gone or disabled. */
static const uint8_t *timer_value(const context *running, pawl_entity timer, row_ref *ref,
                                  uint32_t *column) {
    if (!row_locate(running->txn, timer, ref)) {
        return NULL;
    }
    *column = ref->table->column_of[running->execution->plan->timers.index->component->number];
    return row_is_enabled(ref, *column) ? row_value(running->txn, ref, *column) : NULL;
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

/* Destroys or re-arms the timer, unless the handler has seen to it. */
static pawl_status settle(context *running, const pawl_firing *firing) {
    const timer_plan *timers = &running->execution->plan->timers;
    const schema_field *expiry = timers->index->field;
    row_ref ref;
    uint32_t column = 0;
    const uint8_t *value = timer_value(running, firing->timer, &ref, &column);
    if (value == NULL || field_value(expiry, value) != firing->due) {
        return PAWL_OK;
    }
    const uint64_t period = period_of(timers, value);
    if (period == 0) {
        return row_destroy(running->txn, &ref);
    }
    const uint64_t skipped = periods_to_skip(running, firing->due, period) * period;
    int64_t next = 0;
    if (__builtin_add_overflow((int64_t)((uint64_t)firing->due + skipped), period, &next)) {
        next = INT64_MAX;
    }
    void *rearmed = NULL;
    PAWL_TRY(write_set_allocate(&running->txn->writes, timers->index->component->size, &rearmed));
    bytes_copy(rearmed, value, timers->index->component->size);
    memcpy((uint8_t *)rearmed + expiry->offset, &next, sizeof next);
    return row_write(running->txn, &ref, column, rearmed);
}

static bool is_in_archetype(const void *archetype, const row_ref *ref) {
    return ref->table->archetype == archetype;
}

/* Leaves the firing's timer null when no more are due. */
static pawl_status next_due(context *running, index_seek *seek, pawl_firing *firing) {
    const timer_plan *timers = &running->execution->plan->timers;
    row_list found;
    row_list_open(&found, running->execution->db->os);
    seek->exhausted = false;
    const pawl_status status = seek_collect(running->txn, seek, 1, &found);
    if (status == PAWL_OK && found.count > 0) {
        const row_ref *ref = &found.refs[0];
        const uint8_t *value =
            row_value(running->txn, ref, ref->table->column_of[timers->index->component->number]);
        firing->timer = ref->entity;
        firing->due = field_value(timers->index->field, value);
        firing->skipped = periods_to_skip(running, firing->due, period_of(timers, value));
    }
    row_list_close(&found);
    return status;
}

static pawl_status fire_one(context *running, const pawl_firing *firing) {
    context_before_body();
    PAWL_TRY(context_after_body(running,
                                running->execution->plan->declared.fire(&running->shown, firing)));
    return settle(running, firing);
}

/* The seek only moves forward. So a timer that fails is passed, and one that is re-armed and still
 * due comes up again in its turn. */
pawl_status timers_fire(context *running) {
    const timer_plan *timers = &running->execution->plan->timers;
    index_seek seek;
    seek_open(&seek, timers->index);
    seek.high[0] = (uint64_t)clock_now(running) ^ bit(63);
    seek.accepts = timers->archetype != NULL ? is_in_archetype : NULL;
    seek.user = timers->archetype;
    saved_error first_failure;
    first_failure.status = PAWL_OK;
    for (uint32_t fired = 0; fired < timers->max_per_tick;) {
        pawl_firing firing = {0};
        PAWL_TRY(context_begin(running));
        PAWL_TRY(next_due(running, &seek, &firing));
        if (firing.timer.id == 0) {
            break;
        }
        const pawl_status status = execution_commit(running->execution, fire_one(running, &firing));
        fired += status == PAWL_OK;
        running->entities = fired;
        if (status != PAWL_OK && first_failure.status == PAWL_OK) {
            error_save(&first_failure,
                       FAIL(status, "timer %" PRIu64 ": %s", firing.timer.id, pawl_last_error()));
        }
    }
    return error_restore(&first_failure);
}
