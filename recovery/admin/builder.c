/* Builds a world from entities with given ids, straight into the store of a new database. */
#include "db/api/counters.h"
#include "db/api/stored_queues.h"
#include "db/schema/initial.h"
#include "db/schema/values.h"
#include "db/storage/journal.h"
#include "os/allocator.h"
#include "recovery/admin/audit.h"
#include "recovery/admin/read_back.h"
#include "recovery/open/declaration.h"

#include <pawl/tools.h>

#include <inttypes.h>

struct pawl_builder {
    declaration given;
    db_files *files;
    draft draft;

    bool has_started; /* the counters are fixed */
    saved_error failure;
    counter_values counters;
    uint64_t row_counts[PAWL_MAX_ARCHETYPES];
    byte_buffer row;
};

static void release(pawl_builder *builder, bool discards) {
    draft_close(&builder->draft);
    agenda_release(&builder->counters.agenda);
    buffer_release(builder->given.os, &builder->row);
    if (discards) {
        folder_discard_database(&builder->files->folder);
    }
    files_close(builder->files);
    const os_table *os = builder->given.os;
    declaration_close(&builder->given);
    memory_release(os, builder);
    allocator_close(os);
}

void pawl_builder_cancel(pawl_builder *builder) {
    if (builder != NULL) {
        release(builder, true);
    }
}

pawl_status pawl_builder_begin(const char *path, const pawl_options *options,
                               pawl_builder **builder) {
    REQUIRE(builder);
    *builder = NULL;
    REQUIRE(path);
    declaration given;
    pawl_status status = declaration_open(&given, &os_linux, options);
    if (status == PAWL_OK && !schema_is_declared(&given.options)) {
        status = FAIL(PAWL_INVALID, "a new world needs a schema");
    }
    pawl_builder *begun = status == PAWL_OK ? memory_zeroed(given.os, sizeof *begun) : NULL;
    if (begun == NULL) {
        declaration_close(&given);
        allocator_close(given.os);
        PAWL_TRY(status);
        return FAIL_MEMORY();
    }
    begun->given = given;
    counters_clear(&begun->counters, given.os);
    status = files_open(given.os, path, &given.options, FOLDER_COPY_INTO, &begun->files);
    if (status == PAWL_OK) {
        *builder = begun;
    } else {
        release(begun, false);
    }
    return status;
}

pawl_status pawl_builder_set_counter(pawl_builder *builder, const char *name, uint64_t value) {
    REQUIRE(builder);
    return builder->has_started
               ? FAIL(PAWL_MISUSE, "counters are set before the first entity is added")
               : counters_set(&builder->counters, &builder->given.schema, name, value);
}

static pawl_status open_draft(pawl_builder *builder, byte_buffer *schema_bytes) {
    const db_files *files = builder->files;
    PAWL_TRY(counters_finish(&builder->counters));
    PAWL_TRY(schema_renumber(files->os, &builder->given.schema, builder->counters.numbers));
    PAWL_TRY(schema_encode(files->os, &builder->given.schema, schema_bytes));
    return draft_open_database(&builder->draft, &files->folder, files->options.log_segment_bytes,
                               builder->counters.tsn, schema_bytes);
}

static pawl_status start(pawl_builder *builder) {
    if (!builder->has_started) {
        byte_buffer schema_bytes = {0};
        builder->has_started = true;
        error_save(&builder->failure, open_draft(builder, &schema_bytes));
        buffer_release(builder->files->os, &schema_bytes);
    }
    return error_restore(&builder->failure);
}

/* The value of a component that is SingleVersion or Transient is not checked, because a running
 * world may hold any bytes there. */
static pawl_status check_values(const schema_archetype *archetype, const spawn_values *taken) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        if (taken->sources[i] != NULL && is_checked(archetype->columns[i].component)) {
            PAWL_TRY(value_check_new(archetype->columns[i].component, taken->sources[i]));
        }
    }
    return PAWL_OK;
}

static pawl_status check_entity(const db_schema *schema, const schema_archetype *archetype,
                                const spawn_values *taken, const char *disabled) {
    uint64_t is_attached[PAWL_MAX_COMPONENTS / 64] = {0};
    PAWL_TRY(check_values(archetype, taken));
    const schema_component *component = NULL;
    for (size_t position = 0;
         (component = initial_next_attached(schema, taken, &position)) != NULL;) {
        spawn_values attached;
        initial_of_attached(taken, component, &attached);
        PAWL_TRY(check_values(&schema->archetypes[component->table], &attached));
        bits_add(is_attached, component->number);
    }
    for (name_view name; name_list_next(&disabled, &name);) {
        PAWL_TRY(schema_find_component(schema, name, &component));
        PAWL_TRY(archetype_check_component(schema, archetype, component));
        PAWL_TRY(archetype_check_mortal(archetype));
        if (component->is_attachable && !bits_have(is_attached, component->number)) {
            return FAIL(PAWL_INVALID, "component \"%s\" is disabled, and is not attached",
                        component->name);
        }
    }
    return PAWL_OK;
}

static bool is_listed(const char *list, const char *wanted) {
    for (name_view name; name_list_next(&list, &name);) {
        if (name_equals(name, wanted)) {
            return true;
        }
    }
    return false;
}

static pawl_status write_row(pawl_builder *builder, const schema_archetype *archetype,
                             pawl_entity entity, const spawn_values *taken, const char *disabled) {
    byte_buffer *bytes = &builder->row;
    PAWL_TRY(MEMORY_RESERVE(builder->given.os, bytes->data, bytes->capacity, archetype->row_bytes));
    draft_row row = {builder->row_counts[archetype->number]++, entity,
                     taken->enabled | archetype->is_singleton, bytes->data};
    initial_fill_row(archetype, taken, 0, bytes->data);
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_component *component = archetype->columns[i].component;
        uint8_t *value = bytes->data + archetype->columns[i].offset;
        for (uint32_t k = 0; k < component->unbounded_count; k++) {
            const schema_field *field = component->unbounded[k];
            const pawl_initial *contents = initial_find(taken, component, field);
            if (contents != NULL) {
                handle_put(
                    value + field->offset,
                    handle_of_pointer(contents->data, contents->size / field->element_size, 0));
            }
        }
        PAWL_TRY(draft_put_contents(&builder->draft, component, entity, value));
        row.enabled &= is_listed(disabled, component->name) ? ~bit(i) : UINT64_MAX;
    }
    return draft_put_row(&builder->draft, archetype, &row);
}

static pawl_status write_entity(pawl_builder *builder, const schema_archetype *archetype,
                                pawl_entity entity, const spawn_values *taken,
                                const char *disabled) {
    const db_schema *schema = &builder->given.schema;
    const schema_component *component = NULL;
    for (size_t position = 0;
         (component = initial_next_attached(schema, taken, &position)) != NULL;) {
        spawn_values attached;
        initial_of_attached(taken, component, &attached);
        PAWL_TRY(
            write_row(builder, &schema->archetypes[component->table], entity, &attached, disabled));
    }
    return write_row(builder, archetype, entity, taken, disabled);
}

pawl_status pawl_builder_add(pawl_builder *builder, pawl_entity entity, const char *archetype,
                             const pawl_initial *values, size_t value_count, const char *disabled) {
    REQUIRE(builder);
    PAWL_TRY(start(builder));
    const schema_archetype *found = NULL;
    PAWL_TRY(schema_find_archetype(&builder->given.schema, name_of(archetype), &found));
    if (id_archetype(entity) != found->number || id_sequence(entity) == 0 ||
        id_sequence(entity) >
            builder->counters.registers[sequence_register(found->number, id_lane_of(entity))]) {
        return FAIL(PAWL_INVALID, "by the counters, the id %" PRIu64 " was never given to a \"%s\"",
                    entity.id, found->name);
    }
    if (found->is_singleton && builder->row_counts[found->number] > 0) {
        return FAIL(PAWL_INVALID, "singleton \"%s\" is given twice", found->name);
    }
    spawn_values taken;
    PAWL_TRY(initial_take_all(&builder->given.schema, found, values, value_count, 0, &taken));
    PAWL_TRY(check_entity(&builder->given.schema, found, &taken, disabled));
    if (found->is_singleton && taken.sources[0] == NULL) {
        taken.sources[0] = found->columns[0].component->default_value;
    }
    error_save(&builder->failure, write_entity(builder, found, entity, &taken, disabled));
    return error_restore(&builder->failure);
}

pawl_status pawl_builder_add_queue(pawl_builder *builder, const pawl_stored_queue *queue) {
    REQUIRE(builder);
    return stored_queue_add(&builder->counters.agenda, queue);
}

/* Writes the agenda's journal, and the registers. */
static pawl_status write_counters(pawl_builder *builder) {
    counter_values *counters = &builder->counters;
    byte_buffer journal = {0};
    pawl_status status = journal_encode(&counters->agenda, &journal);
    if (status == PAWL_OK) {
        status = draft_put(&builder->draft, STREAM_AGENDA, 0, journal.data, journal.size);
    }
    counters->registers[REGISTER_AGENDA_BYTES] = journal.size;
    buffer_release(builder->files->os, &journal);
    PAWL_TRY(status);
    return draft_put(&builder->draft, STREAM_REGISTERS, 0, counters->registers, REGISTER_BYTES);
}

/* Audits the finished store. A fault lies in the caller's entities, so it is PAWL_INVALID. */
static pawl_status audit_draft(db_files *files) {
    pawl_check_report report;
    const pawl_status status = audit_files(files, &report);
    return status == PAWL_CORRUPT
               ? FAIL(PAWL_INVALID, "%s", image_error_cause(&files->source.image))
               : status;
}

static pawl_status add_missing_singletons(pawl_builder *builder) {
    const db_schema *schema = &builder->given.schema;
    for (const schema_archetype *archetype = schema->archetypes;
         archetype < schema->archetypes + schema->archetype_count; archetype++) {
        if (archetype->is_singleton && builder->row_counts[archetype->number] == 0) {
            const draft_row row = singleton_row(
                archetype,
                builder->counters
                    .registers[sequence_register(archetype->number, LANE_TRANSACTIONS)],
                archetype->columns[0].component->default_value);
            PAWL_TRY(draft_put_row(&builder->draft, archetype, &row));
        }
    }
    return PAWL_OK;
}

static pawl_status finish_folder(pawl_builder *builder) {
    PAWL_TRY(start(builder));
    PAWL_TRY(add_missing_singletons(builder));
    PAWL_TRY(write_counters(builder));
    PAWL_TRY(draft_finish(&builder->draft));
    PAWL_TRY(read_back(builder->files, &builder->draft));
    PAWL_TRY(audit_draft(builder->files));
    return folder_finish_copy(&builder->files->folder);
}

pawl_status pawl_builder_finish(pawl_builder *builder) {
    REQUIRE(builder);
    const pawl_status status = finish_folder(builder);
    release(builder, status != PAWL_OK);
    return status;
}
