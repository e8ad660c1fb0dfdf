#include "recovery/migrate/convert.h"

#include "db/schema/values.h"
#include "db/storage/commands.h"

#include <inttypes.h>

static bool is_signed(pawl_type type) {
    return type <= PAWL_I64;
}

static bool is_integer(pawl_type type) {
    return type <= PAWL_U64 || type == PAWL_BOOL;
}

static bool type_widens(pawl_type from, pawl_type to) {
    if (from == to || (from == PAWL_BOOL && (to == PAWL_U8 || to == PAWL_I8))) {
        return true;
    }
    const bool takes_all =
        to == PAWL_F32 || to == PAWL_F64 || is_signed(to) || (to <= PAWL_U64 && !is_signed(from));
    return type_size(to) > type_size(from) &&
           (is_integer(from) ? takes_all : from == PAWL_F32 && to == PAWL_F64);
}

bool field_widens(const schema_field *from, const schema_field *to) {
    if (from->type == PAWL_BYTES) {
        return to->type == PAWL_BYTES && to->size == from->size;
    }
    return type_widens(from->type, to->type) &&
           to->size / type_size(to->type) >= from->size / type_size(from->type);
}

static void widen_number(pawl_type from_type, const uint8_t *from, pawl_type to_type, uint8_t *to) {
    /* Only a float or an integer of up to 32 bits can be widened. */
    int64_t integer = 0;
    float narrow = 0;
    memcpy(from_type == PAWL_F32 ? (void *)&narrow : (void *)&integer, from, type_size(from_type));
    if (is_signed(from_type) && integer >> (8 * type_size(from_type) - 1) != 0) {
        integer -= (int64_t)bit(8 * type_size(from_type));
    }
    const double wide = from_type == PAWL_F32 ? narrow : (double)integer;
    narrow = (float)integer;
    const void *sources[] = {&integer, &narrow, &wide};
    memcpy(to, sources[(to_type == PAWL_F32) + 2 * (to_type == PAWL_F64)], type_size(to_type));
}

static void widen(const schema_field *from_field, const uint8_t *from, const schema_field *to_field,
                  uint8_t *to) {
    if (to_field->type == PAWL_TEXT) {
        memset(to, 0, to_field->size);
    }
    if (from_field->type == to_field->type) {
        memcpy(to, from, from_field->size);
        return;
    }
    for (size_t i = 0; i < from_field->size / type_size(from_field->type); i++) {
        widen_number(from_field->type, from + i * type_size(from_field->type), to_field->type,
                     to + i * type_size(to_field->type));
    }
}

static pawl_status call_function(const migration *plan, const component_plan *whole,
                                 const field_plan *field, pawl_entity entity, const uint8_t *from,
                                 uint8_t *to) {
    const schema_field *stored = from != NULL ? field->from : NULL;
    error_clear();
    return field->convert(
        &(pawl_conversion){.user = plan->rules.user,
                           .entity = entity,
                           .to = to,
                           .from = stored != NULL ? from + stored->offset : NULL,
                           .from_type = stored != NULL ? stored->type : 0,
                           .from_size = stored != NULL ? stored->size : 0,
                           .stored_component = from,
                           .stored_component_size = from != NULL ? whole->from->size : 0,
                           .stored_version = plan->from->version});
}

/* A gap that shrinks loses its end, unless it starts with as many zeroes. Those are the padding
 * before an aligned member, which the new layout no longer needs. */
static void carry_gap(const field_plan *field, const uint8_t *from, uint8_t *to) {
    const uint8_t *gap = from + field->gap_offset;
    uint32_t zeroes = 0;
    while (zeroes < field->gap_slack && gap[zeroes] == 0) {
        zeroes++;
    }
    memcpy(to, zeroes == field->gap_slack ? gap + zeroes : gap, field->gap_size);
}

static pawl_status fill_fields(const migration *plan, const schema_component *component,
                               uint32_t since, pawl_entity entity, const uint8_t *from,
                               uint8_t *to) {
    const component_plan *whole = &plan->components[component->number];
    for (uint32_t i = 0; i < component->field_count; i++) {
        const field_plan *field = &whole->fields[i];
        const schema_field *declared = &component->fields[i];
        if (from != NULL) {
            carry_gap(field, from, to + declared->offset + declared->size);
        }
        if (field->convert != NULL && field->convert_version >= since) {
            const pawl_status status =
                call_function(plan, whole, field, entity, from, to + declared->offset);
            if (status != PAWL_OK) {
                return FAIL(
                    status, "component \"%s\": the function for field \"%s\" failed (%s): %s",
                    component->name, declared->name, pawl_status_name(status), pawl_last_error());
            }
        } else if (field->keeps_values && from != NULL) {
            widen(field->from, from + field->from->offset, declared, to + declared->offset);
        }
    }
    return PAWL_OK;
}

pawl_status convert_value(migration *plan, const schema_archetype *archetype, uint32_t column,
                          pawl_entity entity, const uint8_t *from, uint8_t *to) {
    const schema_component *component = archetype->columns[column].component;
    const component_plan *whole = &plan->components[component->number];
    const bool copies = whole->is_same && from != NULL;
    const archetype_plan *planned = &plan->archetypes[archetype->number];
    bytes_copy(to, copies ? from : planned->blanks[column], component->size);
    pawl_status status =
        copies ? PAWL_OK : fill_fields(plan, component, planned->since[column], entity, from, to);
    if (status == PAWL_OK && is_checked(component) && !(copies && is_checked(whole->from))) {
        status = value_check(component, to);
    }
    if (status == PAWL_OK) {
        return PAWL_OK;
    }
    migration_step(plan, PAWL_REFUSED, "entity %" PRIu64 ": %s", entity.id, pawl_last_error());
    return migration_verdict(plan);
}

uint64_t convert_enabled(const migration *plan, const schema_archetype *archetype,
                         uint64_t enabled) {
    const archetype_plan *planned = &plan->archetypes[archetype->number];
    uint64_t converted = planned->gained_enabled;
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        converted |=
            planned->from_column[i] != NO_COLUMN && (enabled & bit(planned->from_column[i])) != 0
                ? bit(i)
                : 0;
    }
    return converted;
}

/* Converts the row of a queued spawn. Its components need not be aligned, and a conversion
 * function may rely on alignment, so each goes through a buffer. */
static pawl_status convert_row(migration *plan, const command *spawn, pawl_entity entity,
                               uint8_t *row) {
    const schema_archetype *archetype = &plan->to.archetypes[spawn->header.archetype];
    uint8_t *from = memory_allocate(plan->os, (size_t)2 * PAWL_MAX_COMPONENT_BYTES);
    pawl_status status = from != NULL ? PAWL_OK : FAIL_MEMORY();
    memset(row, 0, archetype->row_bytes);
    for (uint32_t i = 0; i < archetype->column_count && status == PAWL_OK; i++) {
        const uint32_t column = plan->archetypes[archetype->number].from_column[i];
        const bool has_value =
            column != NO_COLUMN && is_stored(spawn->archetype->columns[column].component);
        uint8_t *to = from + PAWL_MAX_COMPONENT_BYTES;
        if (has_value) {
            memcpy(from, spawn->row + spawn->archetype->columns[column].offset,
                   spawn->archetype->columns[column].size);
        }
        if (is_stored(archetype->columns[i].component)) {
            status = convert_value(plan, archetype, i, entity, has_value ? from : NULL, to);
            memcpy(row + archetype->columns[i].offset, to, archetype->columns[i].size);
        }
    }
    memory_release(plan->os, from);
    return status;
}

/* Gives each entity a command of its own, because a function may give each a different value. */
static pawl_status convert_command(migration *plan, const command *stored, byte_buffer *to) {
    const schema_archetype *archetype = &plan->to.archetypes[stored->header.archetype];
    command_header header = stored->header;
    header.count = 1;
    header.enabled = header.kind == COMMAND_SPAWN ? convert_enabled(plan, archetype, header.enabled)
                                                  : header.enabled;
    for (uint32_t i = 0; i < stored->header.count; i++) {
        uint8_t *row = NULL;
        pawl_entity *id = commands_add(plan->os, to, archetype, header, &row);
        if (id == NULL) {
            return PAWL_NO_MEMORY;
        }
        *id = stored->entities[i];
        if (header.kind == COMMAND_SPAWN) {
            PAWL_TRY(convert_row(plan, stored, *id, row));
        }
    }
    return PAWL_OK;
}

pawl_status convert_commands(migration *plan, const byte_buffer *from, byte_buffer *to) {
    for (size_t offset = 0; offset < from->size;) {
        command next;
        if (!command_parse(plan->from, from, offset, &next)) {
            return FAIL(PAWL_CORRUPT, "the queued commands are malformed");
        }
        const bool is_kept = next.header.archetype < plan->to.archetype_count &&
                             plan->archetypes[next.header.archetype].from != NULL;
        if (is_kept) {
            PAWL_TRY(convert_command(plan, &next, to));
        }
        offset += next.bytes;
    }
    return PAWL_OK;
}
