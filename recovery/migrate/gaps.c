#include "recovery/migrate/gaps.h"

typedef struct gap {
    uint32_t offset;
    uint32_t size;
    const schema_field *before;
    const schema_field *after; /* null at the end of the struct */
} gap;

static gap gap_behind(const schema_component *component, const schema_field *field) {
    gap found = {.offset = field->offset + field->size, .before = field};
    uint32_t end = component->size;
    for (const schema_field *other = component->fields;
         other < component->fields + component->field_count; other++) {
        if (other->offset >= found.offset && other->offset < end) {
            end = other->offset;
            found.after = other;
        }
    }
    found.size = end - found.offset;
    return found;
}

/* What two gaps can have in common, from the surest sign that they hold the same member. */
typedef enum likeness { SAME_BEFORE, SAME_AFTER, SAME_OFFSET, LIKENESS_COUNT } likeness;

static bool is_like(const component_plan *planned, const schema_component *to, const gap *declared,
                    const gap *stored, likeness sign) {
    switch (sign) {
    case SAME_BEFORE:
        return planned->fields[declared->before - to->fields].from == stored->before;
    case SAME_AFTER:
        return declared->after == NULL
                   ? stored->after == NULL
                   : stored->after != NULL &&
                         planned->fields[declared->after - to->fields].from == stored->after;
    default:
        return declared->offset == stored->offset;
    }
}

/* Gives a stored gap to the first free declared one that is like it. Returns how many bytes fit. */
static uint32_t place(component_plan *planned, const schema_component *to, const gap *declared,
                      const gap *stored, likeness sign) {
    for (uint32_t i = 0; i < to->field_count; i++) {
        field_plan *field = &planned->fields[i];
        if (declared[i].size > 0 && field->gap_size == 0 &&
            is_like(planned, to, &declared[i], stored, sign)) {
            field->gap_offset = stored->offset;
            field->gap_size = (uint32_t)min_u64(stored->size, declared[i].size);
            field->gap_slack = stored->size - field->gap_size;
            return field->gap_size;
        }
    }
    return 0;
}

static void place_all(migration *plan, component_plan *planned, const schema_component *to,
                      const gap *declared, const gap *stored) {
    const uint32_t count = planned->from->field_count;
    uint32_t placed[PAWL_MAX_COMPONENT_FIELDS] = {0};
    for (likeness sign = SAME_BEFORE; sign < LIKENESS_COUNT; sign++) {
        for (uint32_t i = 0; i < count; i++) {
            if (stored[i].size > 0 && placed[i] == 0) {
                placed[i] = place(planned, to, declared, &stored[i], sign);
            }
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (placed[i] < stored[i].size) {
            migration_step(plan, PAWL_AUTOMATIC,
                           "component \"%s\" loses padding among its bytes %u to %u; if a member "
                           "lay there undescribed, a function can read it from `stored_component`",
                           to->name, stored[i].offset, stored[i].offset + stored[i].size - 1);
        }
    }
}

pawl_status gaps_plan(migration *plan, component_plan *planned, const schema_component *to) {
    const schema_component *from = planned->from;
    if (planned->is_same || from->is_tag || !is_stored(from) || !is_stored(to)) {
        return PAWL_OK;
    }
    gap *gaps = memory_allocate(plan->os, (to->field_count + from->field_count) * sizeof *gaps);
    if (gaps == NULL) {
        return FAIL_MEMORY();
    }
    gap *stored = gaps + to->field_count;
    for (uint32_t i = 0; i < to->field_count; i++) {
        gaps[i] = gap_behind(to, &to->fields[i]);
    }
    for (uint32_t i = 0; i < from->field_count; i++) {
        stored[i] = gap_behind(from, &from->fields[i]);
    }
    place_all(plan, planned, to, gaps, stored);
    memory_release(plan->os, gaps);
    return PAWL_OK;
}
