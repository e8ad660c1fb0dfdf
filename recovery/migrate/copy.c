#include "recovery/migrate/copy.h"

#include "db/storage/geometry.h"
#include "recovery/migrate/convert.h"
#include "recovery/migrate/rules.h"

enum { AGENDA_PART_BYTES = 1 << 20 };

typedef struct copier {
    world_source *source;
    migration *plan;
    draft *into;           /* null in a rehearsal */
    bool has_draft_failed; /* so the source is not to blame */
    rule_check rules;
    byte_buffer stored; /* a page, the commands, or a part of the agenda */
    byte_buffer declared;

    /* These describe the block that is being copied. */
    pawl_entity ids[BLOCK_ROWS];
    uint64_t enabled[BLOCK_ROWS]; /* declared columns */
} copier;

static pawl_status put(copier *copying, uint32_t stream, uint64_t offset, const void *bytes,
                       size_t size) {
    const pawl_status status =
        copying->into != NULL ? draft_put(copying->into, stream, offset, bytes, size) : PAWL_OK;
    copying->has_draft_failed = status != PAWL_OK;
    return status;
}

static pawl_status put_page(copier *copying, const schema_archetype *archetype, uint32_t column,
                            uint32_t number, const void *bytes) {
    const uint64_t size = (uint64_t)BLOCK_ROWS * stream_row_bytes(archetype, column);
    return put(copying, stream_of(archetype, column), number * size, bytes, size);
}

static pawl_status copy_identity(copier *copying, const schema_archetype *archetype,
                                 uint32_t number) {
    const schema_archetype *stored = copying->plan->archetypes[archetype->number].from;
    uint8_t bits[BLOCK_ROWS * sizeof(uint64_t)];
    PAWL_TRY(source_read_blocks(copying->source, stored, COLUMN_IDS, number, 1, copying->ids));
    PAWL_TRY(source_read_blocks(copying->source, stored, COLUMN_ENABLED, number, 1, bits));
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        copying->enabled[row] =
            copying->ids[row].id != 0
                ? convert_enabled(copying->plan, archetype, enabled_at(stored, bits, row))
                : 0;
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        memcpy(bits + row * enabled_bytes(archetype), &copying->enabled[row],
               enabled_bytes(archetype));
    }
    PAWL_TRY(put_page(copying, archetype, COLUMN_IDS, number, copying->ids));
    return put_page(copying, archetype, COLUMN_ENABLED, number, bits);
}

static pawl_status copy_column(copier *copying, const schema_archetype *archetype, uint32_t column,
                               uint32_t number) {
    const os_table *os = copying->plan->os;
    const archetype_plan *planned = &copying->plan->archetypes[archetype->number];
    const schema_component *component = archetype->columns[column].component;
    const size_t stored_size = stream_row_bytes(planned->from, planned->from_column[column]);
    PAWL_TRY(MEMORY_RESERVE(os, copying->stored.data, copying->stored.capacity,
                            stored_size * BLOCK_ROWS));
    PAWL_TRY(MEMORY_RESERVE(os, copying->declared.data, copying->declared.capacity,
                            (size_t)component->size * BLOCK_ROWS));
    if (stored_size > 0) {
        PAWL_TRY(source_read_blocks(copying->source, planned->from, planned->from_column[column],
                                    number, 1, copying->stored.data));
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        uint8_t *value = copying->declared.data + row * component->size;
        if (copying->ids[row].id == 0) {
            memset(value, 0, component->size);
            continue;
        }
        PAWL_TRY(convert_value(copying->plan, archetype, column, copying->ids[row],
                               stored_size > 0 ? copying->stored.data + row * stored_size : NULL,
                               value));
        if (copying->rules.has_risk && (copying->enabled[row] & bit(column)) != 0) {
            PAWL_TRY(rules_note(&copying->rules, component, copying->ids[row], value));
        }
    }
    return put_page(copying, archetype, column, number, copying->declared.data);
}

static pawl_status copy_table(copier *copying, const schema_archetype *archetype, progress *meter) {
    const schema_archetype *stored = copying->plan->archetypes[archetype->number].from;
    for (uint32_t number = 0;
         stored != NULL && number < copying->source->block_counts[stored->number]; number++) {
        PAWL_TRY(copy_identity(copying, archetype, number));
        for (uint32_t column = 0; column < archetype->column_count; column++) {
            if (is_stored(archetype->columns[column].component)) {
                PAWL_TRY(copy_column(copying, archetype, column, number));
            }
        }
        PAWL_TRY(progress_add(meter, (uint64_t)BLOCK_ROWS * stored->stored_row_bytes));
    }
    return PAWL_OK;
}

/* The turns of a cut tick and the stored events do not depend on the schema, so their journal is
 * copied as it is. */
static pawl_status copy_agenda(copier *copying) {
    const uint64_t size = copying->source->registers[REGISTER_AGENDA_BYTES];
    byte_buffer *part = &copying->stored;
    for (uint64_t offset = 0; offset < size; offset += AGENDA_PART_BYTES) {
        const size_t bytes = min_u64(size - offset, AGENDA_PART_BYTES);
        PAWL_TRY(MEMORY_RESERVE(copying->plan->os, part->data, part->capacity, bytes));
        PAWL_TRY(image_read(&copying->source->image, STREAM_AGENDA, offset, part->data, bytes));
        PAWL_TRY(put(copying, STREAM_AGENDA, offset, part->data, bytes));
    }
    return PAWL_OK;
}

/* Writes the registers. The generation is cleared, because the next open for writing sets it
 * from the store's head. */
static pawl_status copy_registers(copier *copying) {
    byte_buffer *copied = &copying->stored;
    copied->size = 0;
    PAWL_TRY(buffer_append(copying->plan->os, copied, copying->source->registers, REGISTER_BYTES));
    uint64_t *registers = (uint64_t *)copied->data;
    registers[REGISTER_COMMAND_BYTES] = copying->declared.size;
    registers[REGISTER_GENERATION] = 0;
    return put(copying, STREAM_REGISTERS, 0, registers, REGISTER_BYTES);
}

static pawl_status copy_all(copier *copying, progress *meter) {
    migration *plan = copying->plan;
    PAWL_TRY(rules_open(&copying->rules, plan));
    PAWL_TRY(progress_begin(meter,
                            migration_is_needed(plan->from, &plan->to) ? "migrating" : "copying",
                            copying->source->page_bytes));
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        PAWL_TRY(copy_table(copying, &plan->to.archetypes[i], meter));
    }
    PAWL_TRY(source_read_commands(copying->source, &copying->stored));
    PAWL_TRY(convert_commands(plan, &copying->stored, &copying->declared));
    PAWL_TRY(rules_judge(&copying->rules, copying->source, &copying->declared));
    PAWL_TRY(put(copying, STREAM_COMMANDS, 0, copying->declared.data, copying->declared.size));
    PAWL_TRY(copy_agenda(copying));
    PAWL_TRY(copy_registers(copying));
    return progress_end(meter);
}

pawl_status copy_world(world_source *source, migration *plan, draft *into, progress *meter) {
    copier copying = {.source = source, .plan = plan, .into = into};
    ASSERT(plan->from == &source->schema && plan->refusals == 0);
    const pawl_status status = copy_all(&copying, meter);
    rules_close(&copying.rules);
    buffer_release(plan->os, &copying.stored);
    buffer_release(plan->os, &copying.declared);
    PAWL_TRY(copying.has_draft_failed ? status : image_blame(&source->image, status));
    return into != NULL ? draft_finish(into) : PAWL_OK;
}
