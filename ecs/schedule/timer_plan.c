#include "ecs/schedule/timer_plan.h"

#include "ecs/schedule/access.h"

enum { DEFAULT_TIMERS_PER_TICK = 1 << 16 };

static pawl_status find_timer_field(const db_schema *schema, const char *name,
                                    const schema_component **component,
                                    const schema_field **field) {
    PAWL_TRY(schema_find_field(schema, name_of(name), component, field));
    if ((*field)->type != PAWL_I64 || !field_is_comparable(*field) || !is_stored(*component)) {
        return FAIL(PAWL_INVALID, "timer field \"%s\" must be an int64_t, and not Transient", name);
    }
    return PAWL_OK;
}

pawl_status timers_plan(const db_schema *schema, system_plan *plan) {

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
    *timers = (timer_plan){.component = component,
                           .expiry = expiry,
                           .clock = declared.clock,
                           .max_per_tick = declared.max_per_tick > 0 ? declared.max_per_tick
                                                                     : DEFAULT_TIMERS_PER_TICK,
                           .skip_missed = declared.skip_missed,
                           .ends_component = declared.ends_component || component->is_attachable};
    if (component->is_singleton) {
        return FAIL(PAWL_INVALID,
                    "\"%s\" is a singleton, which cannot end; give the timer an entity of its own",
                    component->name);
    }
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
        PAWL_TRY(archetype_check_component(schema, timers->archetype, component));
    }
    access_add_component(&plan->grant.declared, schema, component, true);
    for (uint32_t i = 0; !timers->ends_component && i < schema->archetype_count; i++) {
        const schema_archetype *archetype = &schema->archetypes[i];
        if (archetype->column_of[component->number] != NO_COLUMN &&
            (timers->archetype == NULL || timers->archetype == archetype)) {
            system_allow_destroy(schema, plan, archetype);
        }
    }
    return PAWL_OK;
}
