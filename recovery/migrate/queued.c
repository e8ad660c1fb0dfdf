#include "recovery/migrate/queued.h"

#include "db/heap/heap.h"
#include "db/schema/packed.h"
#include "db/schema/values.h"
#include "db/storage/commands.h"
#include "db/storage/transitions.h"
#include "recovery/migrate/convert.h"
#include "recovery/migrate/plan.h"

/* A packed value need not be aligned, and a conversion function may rely on alignment. So this
 * gives a copy, with pointers to the contents; or null if the component is not stored. */
static pawl_status unpack(migration *plan, const schema_component *component, const uint8_t *packed,
                          uint8_t **copy) {
    *copy = NULL;
    if (!is_stored(component)) {
        return PAWL_OK;
    }
    if ((*copy = allocations_add(&plan->scratch, plan->os, component->size)) == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(*copy, packed, component->size);
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const uint32_t offset = component->unbounded[i]->offset;
        handle_put(*copy + offset, handle_of_pointer(handle_contents(NULL, packed + offset),
                                                     handle_at(packed + offset).count, 0));
    }
    return PAWL_OK;
}

/* Packs the contents that a value points to at `at`, and returns their end. */
static uint8_t *pack(const schema_component *component, uint8_t *value, uint8_t *at) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        at = packed_put(field, value, handle_contents(NULL, value + field->offset),
                        contents_size(field, value), at);
    }
    return at;
}

static pawl_status convert_row(migration *plan, const command *stored, pawl_entity entity,
                               uint8_t **row) {
    const schema_archetype *archetype = &plan->to.archetypes[stored->header.archetype];
    *row = allocations_add(&plan->scratch, plan->os, archetype->row_bytes);
    uint8_t *to = allocations_add(&plan->scratch, plan->os, archetype->row_bytes);
    if (*row == NULL || to == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const uint32_t column = plan->archetypes[archetype->number].from_column[i];
        uint8_t *from = NULL;
        if (column != NO_COLUMN) {
            const schema_column *old = &stored->archetype->columns[column];
            PAWL_TRY(unpack(plan, old->component, stored->row + old->offset, &from));
        }
        if (is_stored(archetype->columns[i].component)) {
            PAWL_TRY(convert_value(plan, archetype, i, entity, from, to));
            memcpy(*row + archetype->columns[i].offset, to, archetype->columns[i].size);
        }
    }
    return PAWL_OK;
}

/* Each entity gets a command of its own, because a function may give each a different value. */
static pawl_status convert_command(migration *plan, const command *stored, pawl_entity entity,
                                   byte_buffer *to) {
    const schema_archetype *archetype = &plan->to.archetypes[stored->header.archetype];
    command_header header = stored->header;
    uint8_t *converted = NULL;
    uint8_t *row = NULL;
    header.count = 1;
    if (command_has_row(&header)) {
        header.enabled = convert_enabled(plan, archetype, header.enabled);
        PAWL_TRY(convert_row(plan, stored, entity, &converted));
    }
    pawl_entity *id =
        commands_add(plan->os, to, archetype, header,
                     converted != NULL ? packed_row_room(archetype, converted) : 0, &row);
    if (id == NULL) {
        return PAWL_NO_MEMORY;
    }
    *id = entity;
    if (converted != NULL) {
        memcpy(row, converted, archetype->row_bytes);
        uint8_t *at = command_contents(archetype, row);
        for (uint32_t i = 0; i < archetype->column_count; i++) {
            at = pack(archetype->columns[i].component, row + archetype->columns[i].offset, at);
        }
    }
    allocations_release(&plan->scratch, plan->os);
    return PAWL_OK;
}

/* Whether the declared schema has no command with the effect of a stored one. */
static bool lacks_form(const migration *plan, const command *stored, const archetype_plan *kept) {
    if (stored->archetype->attached == NULL) {
        return kept != NULL && (plan->to.archetypes[stored->header.archetype].is_singleton ||
                                (stored->header.kind == COMMAND_SPAWN && kept->moved_away != 0));
    }
    const schema_component *heir = plan_heir(plan, stored->archetype->attached);
    return heir != NULL && (kept == NULL || (stored->header.kind == COMMAND_ATTACH &&
                                             (heir->has_unique || heir->has_cascade)));
}

pawl_status convert_commands(migration *plan, const byte_buffer *from, byte_buffer *to) {
    command next;
    for (size_t offset = 0; offset < from->size; offset += next.bytes) {
        if (!command_parse(plan->from, from, offset, &next)) {
            return FAIL(PAWL_CORRUPT, "the queued commands are malformed");
        }
        const uint32_t number = next.header.archetype;
        const archetype_plan *kept =
            number < plan->to.archetype_count && plan->archetypes[number].from != NULL
                ? &plan->archetypes[number]
                : NULL;
        if (lacks_form(plan, &next, kept)) {
            migration_step(plan, PAWL_REFUSED,
                           "commands for \"%s\" wait for the end of a tick, and have no form in "
                           "the declared schema; run one tick under the stored one first",
                           next.archetype->name);
            return migration_verdict(plan);
        }
        for (uint32_t i = 0; kept != NULL && i < next.header.count; i++) {
            bool keeps = true;
            if (next.header.kind == COMMAND_ATTACH) {
                PAWL_TRY(convert_carrier(plan, plan->to.archetypes[number].attached,
                                         next.entities[i], &keeps));
            }
            if (keeps) {
                PAWL_TRY(convert_command(plan, &next, next.entities[i], to));
            }
        }
    }
    return PAWL_OK;
}

static bool is_affected(const migration *plan, const event_queue *queue) {
    const schema_component *stored = name_search(name_of(queue->name), plan->from->components,
                                                 plan->from->component_count, sizeof *stored);
    if (queue->is_set_aside || !queue_has_transitions(queue) || stored == NULL) {
        return false;
    }
    const schema_component *heir = plan_heir(plan, stored);
    return heir == NULL || strcmp(heir->name, stored->name) != 0 ||
           (event_queue_oldest(queue) < queue->end &&
            (!plan->components[heir->number].is_same ||
             plan->components[heir->number].needs_check || heir->storage != stored->storage));
}

bool transitions_are_affected(const migration *plan, const db_agenda *agenda) {
    for (size_t i = 0; i < agenda->queue_count; i++) {
        if (is_affected(plan, agenda->queues[i])) {
            return true;
        }
    }
    return false;
}

static pawl_status convert_transition(migration *plan, const schema_component *heir,
                                      const uint8_t *start, byte_buffer *bytes) {
    const transition_header header = transition_at(start);
    if (!header.is_departure) {
        return transition_put_arrival(plan->os, header.entity, bytes);
    }
    uint8_t *from = NULL;
    uint8_t *to = allocations_add(&plan->scratch, plan->os, heir->size);
    uint8_t *copy = NULL;
    uint8_t *contents = NULL;
    if (to == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(unpack(plan, plan->components[heir->number].from, start + sizeof header, &from));
    if (is_stored(heir)) {
        PAWL_TRY(convert_component(plan, heir, header.entity, from, to));
    }
    PAWL_TRY(transition_put_departure(plan->os, heir, header.entity, to, bytes, &copy, &contents));
    (void)pack(heir, copy, contents);
    allocations_release(&plan->scratch, plan->os);
    return PAWL_OK;
}

static pawl_status convert_queue(migration *plan, const schema_component *heir, event_queue *queue,
                                 byte_buffer *bytes) {
    bytes->size = 0;
    for (uint64_t at = event_queue_oldest(queue); at < queue->end;
         at += transition_at(event_queue_at(queue, at)).units) {
        PAWL_TRY(convert_transition(plan, heir, event_queue_at(queue, at), bytes));
    }
    memcpy(queue->name, heir->name, NAME_BYTES);
    queue->consumers[0].position = queue->end;
    return bytes->size > 0 ? transitions_append(plan->os, queue, bytes) : PAWL_OK;
}

static pawl_status convert_queues(migration *plan, db_agenda *agenda, byte_buffer *bytes) {
    for (size_t i = 0; i < agenda->queue_count; i++) {
        event_queue *queue = agenda->queues[i];
        const schema_component *stored = NULL;
        if (!is_affected(plan, queue)) {
            continue;
        }
        PAWL_TRY(transitions_check(plan->from, queue, &stored));
        const schema_component *heir = plan_heir(plan, stored);
        if (heir != NULL) {
            PAWL_TRY(convert_queue(plan, heir, queue, bytes));
        } else if (event_queue_oldest(queue) < queue->end) {
            migration_step(
                plan, PAWL_DISCARDED,
                "the arrivals and departures of \"%s\" that wait for system \"%s\" are set aside",
                queue->name, queue->consumers[0].name);
        }
        queue->component = heir == NULL ? stored : NULL;
    }
    /* Giving up a queue changes the list, so this marked those that are to go. */
    for (size_t i = 0; i < agenda->queue_count;) {
        event_queue *queue = agenda->queues[i++];
        if (queue->component != NULL) {
            queue->component = NULL;
            agenda_give_up_queue(agenda, queue, (notifier){0});
            i = 0;
        }
    }
    return PAWL_OK;
}

pawl_status convert_transitions(migration *plan, db_agenda *agenda) {
    byte_buffer bytes = {0};
    const pawl_status status = convert_queues(plan, agenda, &bytes);
    buffer_release(plan->os, &bytes);
    return status;
}
