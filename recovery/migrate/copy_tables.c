/* Copies the rows of a table that is kept. A column that was attached gets its values from the
 * stored side table. */

#include "recovery/migrate/convert.h"
#include "recovery/migrate/copier.h"
#include "recovery/migrate/plan.h"

static pawl_status put_page(copier *copying, const schema_archetype *archetype, uint32_t column,
                            uint32_t number, const void *bytes) {
    const uint64_t size = (uint64_t)BLOCK_ROWS * stream_row_bytes(archetype, column);
    return copier_put(copying, stream_of(archetype, column), number * size, bytes, size);
}

pawl_status copier_read_identity(copier *copying, const schema_archetype *stored, uint32_t number) {
    uint8_t bits[BLOCK_ROWS * sizeof(uint64_t)];
    PAWL_TRY(source_read_blocks(copying->source, stored, COLUMN_IDS, number, 1, copying->ids));
    PAWL_TRY(source_read_blocks(copying->source, stored, COLUMN_ENABLED, number, 1, bits));
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        copying->enabled[row] = enabled_at(stored, bits, row);
    }
    return PAWL_OK;
}

pawl_status copier_reserve_pages(copier *copying, const schema_component *component) {
    const os_table *os = copying->plan->os;
    const schema_component *stored = copying->plan->components[component->number].from;
    PAWL_TRY(MEMORY_RESERVE(os, copying->stored.data, copying->stored.capacity,
                            stored != NULL ? (size_t)stored->size * BLOCK_ROWS : 0));
    return MEMORY_RESERVE(os, copying->declared.data, copying->declared.capacity,
                          (size_t)component->size * BLOCK_ROWS);
}

pawl_status copier_fetch_contents(copier *copying, const schema_component *component,
                                  pawl_entity entity, uint8_t *from) {
    migration *plan = copying->plan;
    return from != NULL
               ? source_read_contents(copying->source, plan->components[component->number].from,
                                      entity, from, &plan->scratch)
               : PAWL_OK;
}

pawl_status copier_convert(copier *copying, const schema_archetype *archetype, uint32_t column,
                           const draft_row *row, uint8_t *from, uint8_t *to) {
    migration *plan = copying->plan;
    const schema_component *component = archetype->columns[column].component;

    PAWL_TRY(convert_value(plan, archetype, column, row->entity, from, to));
    if (copying->rules.has_risk && (row->enabled & bit(column)) != 0) {
        PAWL_TRY(rules_note(&copying->rules, component, row->entity, to));
    }
    if (copying->into != NULL) {
        PAWL_TRY(copier_note_write(copying,
                                   draft_put_contents(copying->into, component, row->entity, to)));
    }
    allocations_release(&plan->scratch, plan->os);
    return PAWL_OK;
}

/* The stored side table of a declared column that was attached. */
static const schema_archetype *former_side(const migration *plan, const schema_column *column) {
    return &plan->from->archetypes[plan->components[column->component->number].from->table];
}

static pawl_status map_side(copier *copying, const schema_archetype *archetype, uint32_t column) {
    const schema_archetype *side = former_side(copying->plan, &archetype->columns[column]);
    hash_map_empty(&copying->side_slots[column]);
    for (uint32_t number = 0; number < copying->source->block_counts[side->number]; number++) {
        PAWL_TRY(copier_read_identity(copying, side, number));
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (copying->ids[row].id == 0 || id_archetype(copying->ids[row]) != archetype->number) {
                continue;
            }
            uint64_t *entry =
                hash_map_put(&copying->side_slots[column], copying->plan->os, copying->ids[row].id);
            if (entry == NULL) {
                return FAIL_MEMORY();
            }
            *entry = 2 * ((uint64_t)number * BLOCK_ROWS + row + 1) + copying->enabled[row];
        }
    }
    return PAWL_OK;
}

static pawl_status copy_identity(copier *copying, const schema_archetype *archetype,
                                 uint32_t number) {
    const archetype_plan *planned = &copying->plan->archetypes[archetype->number];
    uint8_t bits[BLOCK_ROWS * sizeof(uint64_t)];
    PAWL_TRY(copier_read_identity(copying, planned->from, number));
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        bool keeps = copying->ids[row].id != 0;
        if (keeps && archetype->attached != NULL) {
            PAWL_TRY(
                convert_carrier(copying->plan, archetype->attached, copying->ids[row], &keeps));
        }
        uint64_t enabled =
            keeps ? convert_enabled(copying->plan, archetype, copying->enabled[row]) : 0;
        for (uint64_t columns = keeps ? planned->was_attached : 0; columns != 0;) {
            const uint32_t column = take_bit(&columns);
            enabled |= hash_map_get(&copying->side_slots[column], copying->ids[row].id) % 2
                       << column;
        }
        copying->ids[row].id = keeps ? copying->ids[row].id : 0;
        copying->enabled[row] = enabled;
        memcpy(bits + row * enabled_bytes(archetype), &enabled, enabled_bytes(archetype));
    }
    PAWL_TRY(put_page(copying, archetype, COLUMN_IDS, number, copying->ids));
    return put_page(copying, archetype, COLUMN_ENABLED, number, bits);
}

/* Gives an entity's value from a stored side table, or null if it has none. */
static pawl_status read_attached(copier *copying, const schema_archetype *archetype,
                                 uint32_t column, pawl_entity entity, uint8_t **from) {
    const schema_archetype *side = former_side(copying->plan, &archetype->columns[column]);
    const uint64_t entry = hash_map_get(&copying->side_slots[column], entity.id);
    const size_t size = stream_row_bytes(side, 0);
    *from = entry != 0 && size > 0 ? copying->stored.data : NULL;
    return *from != NULL ? image_read(&copying->source->image, stream_of(side, 0),
                                      (entry / 2 - 1) * size, *from, size)
                         : PAWL_OK;
}

static pawl_status copy_column(copier *copying, const schema_archetype *archetype, uint32_t column,
                               uint32_t number) {
    const archetype_plan *planned = &copying->plan->archetypes[archetype->number];
    const schema_component *component = archetype->columns[column].component;
    const size_t stored_size = stream_row_bytes(planned->from, planned->from_column[column]);
    PAWL_TRY(copier_reserve_pages(copying, component));
    if (stored_size > 0) {
        PAWL_TRY(source_read_blocks(copying->source, planned->from, planned->from_column[column],
                                    number, 1, copying->stored.data));
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        uint8_t *from = stored_size > 0 ? copying->stored.data + row * stored_size : NULL;
        uint8_t *value = copying->declared.data + row * component->size;
        if (copying->ids[row].id == 0) {
            memset(value, 0, component->size);
            continue;
        }
        if ((planned->was_attached & bit(column)) != 0) {
            PAWL_TRY(read_attached(copying, archetype, column, copying->ids[row], &from));
        }
        PAWL_TRY(copier_fetch_contents(copying, component, copying->ids[row], from));
        PAWL_TRY(copier_convert(
            copying, archetype, column,
            &(draft_row){.entity = copying->ids[row], .enabled = copying->enabled[row]}, from,
            value));
    }
    return put_page(copying, archetype, column, number, copying->declared.data);
}

pawl_status copy_table(copier *copying, const schema_archetype *archetype, progress *meter) {
    const archetype_plan *planned = &copying->plan->archetypes[archetype->number];
    if (archetype->is_singleton && (planned->from == NULL || !planned->from->is_singleton)) {
        return copy_new_singleton(copying, archetype);
    }
    if (planned->from == NULL) {
        return archetype->attached != NULL ? copy_new_side_table(copying, archetype) : PAWL_OK;
    }
    for (uint64_t columns = planned->was_attached; columns != 0;) {
        PAWL_TRY(map_side(copying, archetype, take_bit(&columns)));
    }
    for (uint32_t number = 0; number < copying->source->block_counts[archetype->number]; number++) {
        PAWL_TRY(copy_identity(copying, archetype, number));
        for (uint32_t column = 0; column < archetype->column_count; column++) {
            if (is_stored(archetype->columns[column].component)) {
                PAWL_TRY(copy_column(copying, archetype, column, number));
            }
        }
        PAWL_TRY(progress_add(meter, (uint64_t)BLOCK_ROWS * planned->from->stored_row_bytes));
    }
    return PAWL_OK;
}

pawl_status copy_check_carriers(copier *copying) {
    migration *plan = copying->plan;
    for (uint32_t i = 0; i < plan->from->attachable_count; i++) {
        const schema_archetype *side = &plan->from->archetypes[plan->from->attachables[i]->table];
        const schema_component *heir = plan_heir(plan, side->attached);
        for (uint32_t number = 0; heir != NULL && !heir->is_attachable && !heir->is_singleton &&
                                  number < copying->source->block_counts[side->number];
             number++) {
            PAWL_TRY(copier_read_identity(copying, side, number));
            for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
                bool keeps = false;
                PAWL_TRY(convert_carrier(plan, heir, copying->ids[row], &keeps));
            }
        }
    }
    return PAWL_OK;
}
