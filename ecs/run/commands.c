/* Queues entity commands, in a context's own buffer.
 *
 * A system that may spawn in an archetype is alone in doing so, and lays out the ids after the
 * last one in rounds: each round holds ID_BLOCK ids for each of its units. The database hears
 * only when some unit doubles the rounds in use, so that a seal in mid-system covers every id
 * that was handed out. */
#include "ecs/run/runner.h"

enum {
    ID_BLOCK = 8,
    ENTITY_BYTES = 64 /* what the fence needs for a spawn or a destroy, beside a spawn's row */
};

pawl_commands *pawl_context_commands(pawl_context *exposed) {
    context *running = (context *)exposed;
    return running != NULL && running->takes_commands ? &running->commands : NULL;
}

void commands_begin_unit(pawl_commands *commands, uint32_t unit) {
    commands->unit = unit;
    commands->pending = 0;
    command_index_clear(&commands->own.index, commands->context->execution->runner->os,
                        commands->own.queued.size);

    for (size_t i = 0; i < commands->supply_count; i++) {
        commands->supplies[i].taken = 0;
    }
}

size_t pawl_commands_pending(const pawl_commands *commands) {
    return commands != NULL ? (size_t)commands->pending : 0;
}

void commands_cut(pawl_commands *commands, size_t offset) {
    command_index_cut(&commands->own.index, commands->context->execution->runner->schema,
                      &commands->own.queued, offset);
    commands->own.queued.size = offset;
}

pawl_status commands_check_bytes(const system_execution *running, uint64_t bytes) {
    return LIKELY(bytes <= running->runner->command_limit_bytes)
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "its commands would take more than transaction_limit_bytes; "
                                  "queue fewer in a tick, or raise that");
}

/* Fails unless there is room for `count` commands of so many bytes each. */
static pawl_status check_room(const pawl_commands *commands, size_t count, uint64_t bytes) {
    const system_execution *execution = commands->context->execution;
    const uint32_t limit = execution->runner->options.command_limit;
    if (limit > 0 && count > limit - commands->pending) {
        return FAIL(PAWL_LIMIT, "a unit queues at most %u commands a tick; raise command_limit",
                    limit);
    }
    uint64_t total = 0;
    if (UNLIKELY(__builtin_mul_overflow(count, bytes, &total) ||
                 __builtin_add_overflow(total, commands->bytes, &total))) {
        total = UINT64_MAX;
    }
    const pawl_status status = commands_check_bytes(execution, total);
    if (UNLIKELY(status != PAWL_OK)) {
        error_save(&commands->context->misuse, status);
    }
    return status;
}

static pawl_status find_supply(pawl_commands *commands, const schema_archetype *archetype,
                               id_supply **supply) {
    const system_execution *execution = commands->context->execution;
    for (size_t i = 0; i < commands->supply_count; i++) {
        if (commands->supplies[i].archetype == archetype) {
            *supply = &commands->supplies[i];
            return PAWL_OK;
        }
    }
    PAWL_TRY(MEMORY_RESERVE(execution->runner->os, commands->supplies, commands->supply_capacity,
                            commands->supply_count + 1));
    *supply = &commands->supplies[commands->supply_count++];
    **supply = (id_supply){.archetype = archetype,
                           .base = execution->plan->is_parallel
                                       ? execution->id_bases[archetype->number]
                                       : db_last_queued_sequence(execution->db, archetype)};
    return PAWL_OK;
}

static pawl_status reserve_ids(const system_execution *execution, id_supply *supply, size_t count) {
    uint64_t reserved = max_u64(supply->reserved, ID_BLOCK);
    while (reserved < supply->taken + count) {
        reserved *= 2;
    }
    if (reserved > supply->reserved) {
        PAWL_TRY(db_raise_queued_sequence(execution->db, supply->archetype,
                                          supply->base + reserved * execution->unit_count));
        supply->reserved = reserved;
    }
    return PAWL_OK;
}

static pawl_entity take_id(const pawl_commands *commands, id_supply *supply) {
    ASSERT(supply->taken < supply->reserved);
    const uint64_t units = commands->context->execution->unit_count;
    const uint64_t number = supply->taken++;
    const uint64_t offset =
        (number / ID_BLOCK * units + commands->unit) * ID_BLOCK + number % ID_BLOCK;
    return id_make(supply->archetype->number, LANE_COMMANDS, supply->base + 1 + offset);
}

/* Counts commands as accepted or refused, and returns `status`. Running out of memory and failing
 * to read a page depend on timing, so each fails the whole system instead of being a refusal. */
static pawl_status conclude(pawl_commands *commands, size_t count, pawl_status status) {
    if (status == PAWL_OK) {
        commands->pending += count;
        commands->accepted += count;
    } else if (status == PAWL_NO_MEMORY || status == PAWL_IO || status == PAWL_CORRUPT) {
        error_save(&commands->context->misuse, status);
    } else {
        commands->refused++;
    }
    return status;
}

/* Refuses a spawn that breaks the rules of realms now, because the fence's commit must not fail. */
OUT_OF_LINE static pawl_status check_space(context *running, const schema_archetype *archetype,
                                           const uint8_t *const *sources) {
    const space_layout *layout = &archetype->space;
    if (archetype->own_realm_column != NO_COLUMN) {
        return FAIL(
            PAWL_INVALID,
            "a \"%s\" is a realm; spawn it in a transaction, so that entities can enter it at once",
            archetype->name);
    }
    if (layout->realm_column == NO_COLUMN || sources[layout->realm_column] == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(context_begin(running));
    return db_check_entering(running->txn, archetype, sources);
}

static void fill_row(const schema_archetype *archetype, const spawn_values *taken, uint8_t *row) {
    initial_fill_row(archetype, taken, 0, row);
    if (UNLIKELY(archetype->unbounded_columns != 0)) {
        initial_pack(archetype, taken, row, command_contents(archetype, row));
    }
}

/* Appends a command that has a row, and returns where its ids go, or null when memory runs out. */
static pawl_entity *add_with_row(pawl_commands *commands, const schema_archetype *archetype,
                                 command_header header, const spawn_values *taken) {
    uint8_t *row = NULL;
    pawl_entity *ids = commands_add(
        commands->context->execution->runner->os, &commands->own.queued, archetype, header,
        UNLIKELY(taken->has_extras) ? initial_packed_room(archetype, taken) : 0, &row);
    if (ids != NULL) {
        fill_row(archetype, taken, row);
    }
    return ids;
}

/* The fence cannot refuse an attach, so it must have no rule to break. */
static pawl_status check_may_attach(const pawl_commands *commands,
                                    const schema_component *component) {
    if (component->has_unique || component->has_cascade) {
        return FAIL(PAWL_INVALID,
                    "component \"%s\" has a unique key or a cascading link, so its attach cannot "
                    "be queued; use pawl_txn_attach",
                    component->name);
    }
    return grant_check_component(&commands->context->execution->plan->grant, component, true, true);
}

/* Checks what a spawn attaches, and adds what its extras take for each entity to `bytes`. */
OUT_OF_LINE static pawl_status check_extras(const pawl_commands *commands,
                                            const schema_archetype *archetype,
                                            const spawn_values *taken, uint64_t *bytes) {
    const db_schema *schema = commands->context->execution->runner->schema;
    size_t position = 0;
    *bytes += initial_packed_room(archetype, taken);
    for (const schema_component *component = NULL;
         (component = initial_next_attached(schema, taken, &position)) != NULL;) {
        PAWL_TRY(check_may_attach(commands, component));
        *bytes += ENTITY_BYTES + component->size +
                  initial_packed_room(&schema->archetypes[component->table], taken);
    }
    return PAWL_OK;
}

/* Queues the attaches of the spawns whose `count` ids end the queue. */
OUT_OF_LINE static pawl_status add_attaches(pawl_commands *commands, const spawn_values *taken,
                                            uint32_t count) {
    const db_schema *schema = commands->context->execution->runner->schema;
    const size_t ids_offset = commands->own.queued.size - count * sizeof(pawl_entity);
    size_t position = 0;
    for (const schema_component *component = NULL;
         (component = initial_next_attached(schema, taken, &position)) != NULL;) {
        spawn_values attached;
        initial_of_attached(taken, component, &attached);
        pawl_entity *ids = add_with_row(
            commands, &schema->archetypes[component->table],
            (command_header){COMMAND_ATTACH, (uint16_t)component->table, count, 1}, &attached);
        if (ids == NULL) {
            return PAWL_NO_MEMORY;
        }
        memcpy(ids, commands->own.queued.data + ids_offset, count * sizeof *ids);
    }
    return PAWL_OK;
}

/* Refuses a spawn that the fence could not apply, because of a unique key or a cascading link. */
OUT_OF_LINE static pawl_status check_keys(pawl_commands *commands,
                                          const schema_archetype *archetype, command_header header,
                                          const spawn_values *taken) {
    bool has_keys = false;
    bool has_links = false;
    for (uint64_t columns = header.enabled & archetype->indexed_columns; columns != 0;) {
        const schema_component *component = archetype->columns[take_bit(&columns)].component;
        has_keys |= component->has_unique;
        has_links |= component->has_cascade;
    }
    if (!has_keys && !has_links) {
        return PAWL_OK;
    }
    byte_buffer *row = &commands->scratch;
    PAWL_TRY(MEMORY_RESERVE(commands->context->execution->runner->os, row->data, row->capacity,
                            round_up(archetype->row_bytes, sizeof(uint64_t)) +
                                initial_packed_room(archetype, taken)));
    fill_row(archetype, taken, row->data);
    commands->has_keys |= has_keys;
    PAWL_TRY(context_begin(commands->context));
    return db_check_queued_spawn(
        commands->context->txn, &commands->own,
        &(command){.header = header, .archetype = archetype, .row = row->data});
}

static pawl_status add_spawns(pawl_commands *commands, id_supply *supply, command_header header,
                              const spawn_values *taken, pawl_entity *entities) {
    pawl_entity *ids = add_with_row(commands, supply->archetype, header, taken);
    if (ids == NULL) {
        return PAWL_NO_MEMORY;
    }
    for (size_t i = 0; i < header.count; i++) {
        ids[i] = take_id(commands, supply);
        if (entities != NULL) {
            entities[i] = ids[i];
        }
    }
    return UNLIKELY(taken->has_extras) ? add_attaches(commands, taken, header.count) : PAWL_OK;
}

static pawl_status queue_spawns(pawl_commands *commands, const char *name,
                                const pawl_initial *values, size_t value_count, size_t count,
                                pawl_entity *entities) {
    const system_execution *execution = commands->context->execution;
    const db_schema *schema = execution->runner->schema;
    const schema_archetype *archetype = commands->last_archetype;
    spawn_values taken;
    command_header header = {.kind = COMMAND_SPAWN,
                             .count = (uint32_t)min_u64(count, MAX_COMMAND_IDS)};
    id_supply *supply = NULL;
    if (archetype == NULL || name == NULL || strcmp(archetype->name, name) != 0) {
        PAWL_TRY(schema_find_archetype(schema, name_of(name), &archetype));
        commands->last_archetype = archetype;
    }
    PAWL_TRY(grant_check_lifetime(&execution->plan->grant, archetype, true));
    uint64_t bytes = ENTITY_BYTES + archetype->row_bytes;
    PAWL_TRY(initial_take_all(schema, archetype, values, value_count, 1, &taken));
    header.enabled = taken.enabled;
    if (UNLIKELY(taken.has_extras)) {
        PAWL_TRY(check_extras(commands, archetype, &taken, &bytes));
    }
    PAWL_TRY(check_room(commands, count, bytes));
    if (UNLIKELY(schema->realm_component != NULL || schema->axis_count > 0)) {
        PAWL_TRY(check_space(commands->context, archetype, taken.sources));
    }
    if ((header.enabled & archetype->indexed_columns) != 0) {
        PAWL_TRY(check_keys(commands, archetype, header, &taken));
    }
    PAWL_TRY(find_supply(commands, archetype, &supply));

    PAWL_TRY(reserve_ids(execution, supply, count));
    header.archetype = (uint16_t)archetype->number;
    for (size_t done = 0; done < count; done += header.count) {
        header.count = (uint32_t)min_u64(count - done, MAX_COMMAND_IDS);
        PAWL_TRY(add_spawns(commands, supply, header, &taken,
                            entities != NULL ? entities + done : NULL));
    }
    commands->bytes += count * bytes;

    return PAWL_OK;
}

HOT_PATH size_t pawl_commands_spawn_many(pawl_commands *commands, const char *archetype,
                                         const pawl_initial *values, size_t value_count,
                                         size_t count, pawl_entity *entities, size_t capacity) {
    if (commands == NULL || count == 0) {
        return 0;
    }
    const pawl_status status =
        (entities != NULL ? capacity < count : capacity > 0)
            ? FAIL(PAWL_INVALID, "the buffer holds %zu ids, and is too short for %zu",
                   entities != NULL ? capacity : 0, count)
            : queue_spawns(commands, archetype, values, value_count, count, entities);
    return conclude(commands, count, status) == PAWL_OK ? count : 0;
}

pawl_entity pawl_commands_spawn(pawl_commands *commands, const char *archetype,
                                const pawl_initial *values, size_t value_count) {
    pawl_entity entity = {0};
    pawl_commands_spawn_many(commands, archetype, values, value_count, 1, &entity, 1);
    return entity;
}

static pawl_status queue_destroy(pawl_commands *commands, pawl_entity entity, bool claims) {
    const system_execution *execution = commands->context->execution;
    const schema_archetype *archetype = schema_archetype_of(execution->runner->schema, entity);
    if (archetype == NULL) {
        return db_explain_missing(execution->runner->schema, entity);
    }
    PAWL_TRY(grant_check_lifetime(&execution->plan->grant, archetype, false));
    if (claims) {
        PAWL_TRY(context_begin(commands->context));
        PAWL_TRY(db_check_claim(commands->context->txn, &commands->own, entity));
    }
    PAWL_TRY(check_room(commands, 1, ENTITY_BYTES));

    const command_header header = {COMMAND_DESTROY, (uint16_t)archetype->number, 1, claims};
    uint8_t *row = NULL;
    pawl_entity *id =
        commands_add(execution->runner->os, &commands->own.queued, archetype, header, 0, &row);
    if (id == NULL) {
        return PAWL_NO_MEMORY;
    }
    *id = entity;
    commands->has_destroys = true;
    commands->bytes += ENTITY_BYTES;
    return PAWL_OK;
}

bool pawl_commands_destroy(pawl_commands *commands, pawl_entity entity) {
    return commands != NULL &&
           conclude(commands, 1, queue_destroy(commands, entity, false)) == PAWL_OK;
}

/* A claim that comes second has its answer, and is not counted as refused. One that could never
 * succeed fails the system, or it would pass for one that came second. */
bool pawl_commands_claim(pawl_commands *commands, pawl_entity entity) {
    if (commands == NULL) {
        return false;
    }
    const pawl_status status = queue_destroy(commands, entity, true);
    if (status == PAWL_DENIED) {
        error_save(&commands->context->misuse, status);
    }
    return status != PAWL_NOT_FOUND && conclude(commands, 1, status) == PAWL_OK;
}

static pawl_status queue_attach(pawl_commands *commands, pawl_entity entity, const char *name,
                                const void *value, size_t size) {
    const db_schema *schema = commands->context->execution->runner->schema;
    const schema_component *component = NULL;
    PAWL_TRY(schema_find_component(schema, name_of(name), &component));
    PAWL_TRY(db_check_attach(schema, entity, component, value, size));
    PAWL_TRY(check_may_attach(commands, component));
    PAWL_TRY(check_room(commands, 1, ENTITY_BYTES + size));
    spawn_values given;
    spawn_values taken;
    const pawl_initial initial = {name, value, size, 0};
    given.given = &initial;
    given.given_count = 1;
    initial_of_attached(&given, component, &taken);
    pawl_entity *id =
        add_with_row(commands, &schema->archetypes[component->table],
                     (command_header){COMMAND_ATTACH, (uint16_t)component->table, 1, 1}, &taken);
    if (id == NULL) {
        return PAWL_NO_MEMORY;
    }
    *id = entity;
    commands->bytes += ENTITY_BYTES + size;
    return PAWL_OK;
}

/* A command that the system has no right to is its fault, and no answer about the entity. */
static bool conclude_one(pawl_commands *commands, pawl_status status) {
    if (status == PAWL_DENIED) {
        error_save(&commands->context->misuse, status);
    }
    return conclude(commands, 1, status) == PAWL_OK;
}

bool pawl_commands_attach(pawl_commands *commands, pawl_entity entity, const char *component,
                          const void *value, size_t size) {
    return commands != NULL &&
           conclude_one(commands, queue_attach(commands, entity, component, value, size));
}

static pawl_status queue_detach(pawl_commands *commands, pawl_entity entity, const char *name) {
    const system_execution *execution = commands->context->execution;
    const db_schema *schema = execution->runner->schema;
    const schema_component *component = NULL;
    PAWL_TRY(schema_find_component(schema, name_of(name), &component));
    PAWL_TRY(db_check_detach(schema, entity, component));
    PAWL_TRY(grant_check_component(&execution->plan->grant, component, true, true));
    PAWL_TRY(check_room(commands, 1, ENTITY_BYTES));
    uint8_t *row = NULL;
    pawl_entity *id = commands_add(
        execution->runner->os, &commands->own.queued, &schema->archetypes[component->table],
        (command_header){COMMAND_DETACH, (uint16_t)component->table, 1, 0}, 0, &row);
    if (id == NULL) {
        return PAWL_NO_MEMORY;
    }
    *id = entity;
    commands->bytes += ENTITY_BYTES;
    return PAWL_OK;
}

bool pawl_commands_detach(pawl_commands *commands, pawl_entity entity, const char *component) {
    return commands != NULL && conclude_one(commands, queue_detach(commands, entity, component));
}
