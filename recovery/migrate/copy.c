#include "recovery/migrate/copy.h"

#include "db/storage/journal.h"
#include "recovery/migrate/copier.h"

#include "recovery/migrate/queued.h"

enum { AGENDA_PART_BYTES = 1 << 20 };

static pawl_status copy_journal(copier *copying) {
    const uint64_t size = copying->source->registers[REGISTER_AGENDA_BYTES];
    byte_buffer *part = &copying->stored;
    for (uint64_t offset = 0; offset < size; offset += AGENDA_PART_BYTES) {
        const size_t bytes = min_u64(size - offset, AGENDA_PART_BYTES);
        PAWL_TRY(MEMORY_RESERVE(copying->plan->os, part->data, part->capacity, bytes));
        PAWL_TRY(image_read(&copying->source->image, STREAM_AGENDA, offset, part->data, bytes));
        PAWL_TRY(copier_put(copying, STREAM_AGENDA, offset, part->data, bytes));
    }
    return PAWL_OK;
}

static pawl_status convert_agenda(copier *copying, db_agenda *agenda, uint64_t *size) {
    byte_buffer *journal = &copying->stored;
    journal->size = 0;
    PAWL_TRY(convert_transitions(copying->plan, agenda));
    PAWL_TRY(journal_encode(agenda, journal));
    *size = journal->size;
    return copier_put(copying, STREAM_AGENDA, 0, journal->data, journal->size);
}

/* Only the transitions in the agenda depend on the schema. Gives the size of the new journal. */
static pawl_status copy_agenda(copier *copying, uint64_t *size) {
    const migration *plan = copying->plan;
    db_agenda agenda = {.os = plan->os};
    pawl_status status = migration_is_needed(plan->from, &plan->to)
                             ? source_read_agenda(copying->source, &agenda)
                             : PAWL_OK;
    *size = copying->source->registers[REGISTER_AGENDA_BYTES];
    if (status == PAWL_OK) {
        status = transitions_are_affected(plan, &agenda) ? convert_agenda(copying, &agenda, size)
                                                         : copy_journal(copying);
    }
    agenda_release(&agenda);
    return status;
}

/* Writes the registers. The generation is cleared, because the next open for writing sets it
 * from the store's head. */
static pawl_status copy_registers(copier *copying, uint64_t agenda_bytes) {
    byte_buffer *copied = &copying->stored;
    copied->size = 0;
    PAWL_TRY(buffer_append(copying->plan->os, copied, copying->source->registers, REGISTER_BYTES));
    uint64_t *registers = (uint64_t *)copied->data;
    registers[REGISTER_COMMAND_BYTES] = copying->declared.size;
    registers[REGISTER_AGENDA_BYTES] = agenda_bytes;
    registers[REGISTER_GENERATION] = 0;
    return copier_put(copying, STREAM_REGISTERS, 0, registers, REGISTER_BYTES);
}

static pawl_status copy_all(copier *copying, progress *meter) {
    migration *plan = copying->plan;
    PAWL_TRY(rules_open(&copying->rules, plan));
    PAWL_TRY(progress_begin(meter,
                            migration_is_needed(plan->from, &plan->to) ? "migrating" : "copying",
                            copying->source->page_bytes));
    PAWL_TRY(copy_check_carriers(copying));
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        PAWL_TRY(copy_table(copying, &plan->to.archetypes[i], meter));
    }
    PAWL_TRY(source_read_commands(copying->source, &copying->stored));
    PAWL_TRY(convert_commands(plan, &copying->stored, &copying->declared));
    PAWL_TRY(rules_judge(&copying->rules, copying->source, &copying->declared));
    PAWL_TRY(
        copier_put(copying, STREAM_COMMANDS, 0, copying->declared.data, copying->declared.size));
    uint64_t agenda_bytes = 0;
    PAWL_TRY(copy_agenda(copying, &agenda_bytes));
    PAWL_TRY(copy_registers(copying, agenda_bytes));
    return progress_end(meter);
}

pawl_status copy_world(world_source *source, migration *plan, draft *into, progress *meter) {
    copier copying = {.source = source, .plan = plan, .into = into};
    ASSERT(plan->from == &source->schema && plan->refusals == 0);
    const pawl_status status = copy_all(&copying, meter);
    rules_close(&copying.rules);
    for (uint32_t i = 0; i < PAWL_MAX_ARCHETYPE_COMPONENTS; i++) {
        hash_map_release(&copying.side_slots[i], plan->os);
    }
    buffer_release(plan->os, &copying.stored);
    buffer_release(plan->os, &copying.declared);
    PAWL_TRY(copying.has_draft_failed ? status : image_blame(&source->image, status));
    return into != NULL ? draft_finish(into) : PAWL_OK;
}

pawl_status copy_new_singletons(world_source *source, migration *plan, draft *into) {
    copier copying = {.source = source, .plan = plan, .into = into};
    pawl_status status = PAWL_OK;
    for (uint32_t i = 0; i < plan->to.archetype_count && status == PAWL_OK; i++) {
        if (plan->to.archetypes[i].is_singleton && plan->archetypes[i].from == NULL) {
            status = copy_table(&copying, &plan->to.archetypes[i], NULL);
        }
    }
    buffer_release(plan->os, &copying.stored);
    buffer_release(plan->os, &copying.declared);
    return status == PAWL_OK ? draft_finish(into) : status;
}
