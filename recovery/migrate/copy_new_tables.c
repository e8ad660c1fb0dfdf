/* Fills a new side table or singleton with the values that other tables had of its component. */

#include "recovery/migrate/copier.h"
#include "recovery/migrate/plan.h"

#include <inttypes.h>
#include <stdio.h>

/* Writes a row of a table that is new and has one column. */
static pawl_status add_row(copier *copying, const schema_archetype *archetype, draft_row row,
                           uint8_t *from) {
    if (is_stored(archetype->columns[0].component)) {
        PAWL_TRY(copier_convert(copying, archetype, 0, &row, from, copying->declared.data));
        row.values = copying->declared.data;
    }
    return copying->into != NULL
               ? copier_note_write(copying, draft_put_row(copying->into, archetype, &row))
               : PAWL_OK;
}

/* Reads a stored block's ids and enabled bits, and its page of one column. */
static pawl_status read_block(copier *copying, const schema_archetype *stored, uint32_t column,
                              uint32_t number) {
    PAWL_TRY(copier_read_identity(copying, stored, number));
    return stream_row_bytes(stored, column) > 0
               ? source_read_blocks(copying->source, stored, column, number, 1,
                                    copying->stored.data)
               : PAWL_OK;
}

/* Whether a row of that block has the column enabled, or keeps more than zeroes in it. */
static bool holds_value(const copier *copying, size_t row, uint32_t column, size_t size) {
    return copying->ids[row].id != 0 &&
           ((copying->enabled[row] & bit(column)) != 0 ||
            (size > 0 && piece_trim(copying->stored.data + row * size, size) > 0));
}

/* Attaches a stored column's values. One that is disabled stays so, and goes if it is all zeroes.
 */
static pawl_status gather_column(copier *copying, const schema_archetype *side,
                                 const schema_archetype *stored, uint32_t column, uint64_t *slot) {
    const size_t size = stream_row_bytes(stored, column);
    for (uint32_t number = 0; number < copying->source->block_counts[stored->number]; number++) {
        PAWL_TRY(read_block(copying, stored, column, number));
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            uint8_t *from = size > 0 ? copying->stored.data + row * size : NULL;
            const uint64_t enabled = copying->enabled[row] >> column & 1;
            if (holds_value(copying, row, column, size)) {
                PAWL_TRY(copier_fetch_contents(copying, side->attached, copying->ids[row], from));
                PAWL_TRY(add_row(copying, side,
                                 (draft_row){(*slot)++, copying->ids[row], enabled, NULL}, from));
            }
        }
    }
    return PAWL_OK;
}

pawl_status copy_new_side_table(copier *copying, const schema_archetype *side) {
    const migration *plan = copying->plan;
    const schema_component *from = plan->components[side->attached->number].from;
    PAWL_TRY(copier_reserve_pages(copying, side->attached));
    uint64_t slot = 0;
    for (uint32_t i = 0; from != NULL && i < plan->to.archetype_count; i++) {
        const archetype_plan *host = &plan->archetypes[i];
        const uint32_t column =
            host->moved_away != 0 ? host->from->column_of[from->number] : NO_COLUMN;
        if (column != NO_COLUMN && (host->moved_away & bit(column)) != 0) {
            PAWL_TRY(gather_column(copying, side, host->from, column, &slot));
        }
    }
    return PAWL_OK;
}

/* The stored rows that hold a value of a component, and where the last of them has it. */
typedef struct value_holders {
    uint64_t count;
    pawl_entity entity;
    bool is_enabled;
    uint32_t stream;
    uint64_t offset;
} value_holders;

static pawl_status count_holders(copier *copying, const schema_archetype *stored, uint32_t column,
                                 value_holders *found) {
    const size_t size = stream_row_bytes(stored, column);
    for (uint32_t number = 0; size > 0 && number < copying->source->block_counts[stored->number];
         number++) {
        PAWL_TRY(read_block(copying, stored, column, number));
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            if (holds_value(copying, row, column, size)) {
                *found = (value_holders){
                    found->count + 1, copying->ids[row], (copying->enabled[row] & bit(column)) != 0,
                    stream_of(stored, column), ((uint64_t)number * BLOCK_ROWS + row) * size};
            }
        }
    }
    return PAWL_OK;
}

/* Finds the value that a new singleton takes over. `found->count` is 0 if there is none. */
static pawl_status find_holder(copier *copying, const schema_component *singleton,
                               value_holders *found) {
    migration *plan = copying->plan;
    const schema_component *from = plan->components[singleton->number].from;
    const subject about = {.component = singleton->name};
    for (uint32_t i = 0; from != NULL && is_stored(singleton) && i < plan->from->archetype_count;
         i++) {
        const schema_archetype *stored = &plan->from->archetypes[i];
        PAWL_TRY(count_holders(copying, stored, stored->column_of[from->number], found));
    }
    if (found->count == 0 || (found->count == 1 && found->is_enabled)) {
        return PAWL_OK;
    }
    phrase happens = {"becomes a singleton, and its only value is disabled"};
    if (found->count > 1) {
        (void)snprintf(happens.text, sizeof happens.text,
                       "becomes a singleton, and %" PRIu64 " entities have a value of it",
                       found->count);
    }
    found->count = 0;
    if (lineage_discards(&plan->rules.changes, about)) {
        migration_step(plan, PAWL_DISCARDED, "%s %s, so it starts afresh", phrase_of(about).text,
                       happens.text);
    } else {
        migration_step(plan, PAWL_REFUSED,
                       "%s %s; to start it afresh, that needs a change with `discard`",
                       phrase_of(about).text, happens.text);
    }
    return migration_verdict(plan);
}

/* Gives a singleton the id of the entity in the archetype that it continues, if there is one. */
static pawl_status keep_id(copier *copying, const schema_archetype *stored, pawl_entity *entity) {
    uint64_t count = 0;
    for (uint32_t number = 0; number < copying->source->block_counts[stored->number]; number++) {
        PAWL_TRY(copier_read_identity(copying, stored, number));
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            count += copying->ids[row].id != 0;
            *entity = copying->ids[row].id != 0 ? copying->ids[row] : *entity;
        }
    }
    if (count > 1) {
        migration_step(copying->plan, PAWL_REFUSED,
                       "archetype \"%s\" has several entities, and a singleton has one; to drop "
                       "them, that needs a change with `discard`",
                       stored->name);
    }
    return migration_verdict(copying->plan);
}

pawl_status copy_new_singleton(copier *copying, const schema_archetype *archetype) {
    const schema_archetype *forerunner = copying->plan->archetypes[archetype->number].from;
    const schema_component *component = archetype->columns[0].component;
    const schema_component *stored = copying->plan->components[component->number].from;
    draft_row row = singleton_row(
        archetype,
        copying->source->registers[sequence_register(archetype->number, LANE_TRANSACTIONS)], NULL);
    value_holders found = {0};
    PAWL_TRY(copier_reserve_pages(copying, component));
    PAWL_TRY(forerunner != NULL ? keep_id(copying, forerunner, &row.entity) : PAWL_OK);
    PAWL_TRY(find_holder(copying, component, &found));
    if (found.count == 0) {
        return add_row(copying, archetype, row, NULL);
    }
    uint8_t *from = copying->stored.data;
    PAWL_TRY(image_read(&copying->source->image, found.stream, found.offset, from, stored->size));
    PAWL_TRY(copier_fetch_contents(copying, component, found.entity, from));
    return add_row(copying, archetype, row, from);
}
