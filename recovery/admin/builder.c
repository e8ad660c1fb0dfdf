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
};

static void release(pawl_builder *builder, bool discards) {
    draft_close(&builder->draft);
    agenda_release(&builder->counters.agenda);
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

/* Checks one initial value, and adds it to `sources` and `enabled`. The contents of a component
 * that is SingleVersion or Transient are not checked, because a running world may hold any bytes
 * there. */
static pawl_status take_value(const db_schema *schema, const schema_archetype *archetype,
                              const pawl_initial *initial, const uint8_t **sources,
                              uint64_t *enabled) {
    uint32_t column = 0;
    PAWL_TRY(initial_check(schema, archetype, initial, 0, &column));
    const schema_component *component = archetype->columns[column].component;
    if (is_checked(component)) {
        PAWL_TRY(value_check(component, initial->data));
    }
    return initial_take(initial, column, sources, enabled);
}

static pawl_status disable_listed(const db_schema *schema, const schema_archetype *archetype,
                                  const char *list, uint64_t *enabled) {
    for (name_view name; name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(schema, name, &component));
        if (archetype->column_of[component->number] == NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                        component->name);
        }
        *enabled &= ~bit(archetype->column_of[component->number]);
    }
    return PAWL_OK;
}

static pawl_status write_row(pawl_builder *builder, const schema_archetype *archetype,
                             const uint8_t *const *sources) {
    const uint64_t slot = builder->row_counts[archetype->number]++;
    for (uint32_t column = 0; column <= COLUMN_ENABLED; column++) {
        const size_t size = sources[column] != NULL ? stream_row_bytes(archetype, column) : 0;
        if (size > 0) {
            PAWL_TRY(draft_put(&builder->draft, stream_of(archetype, column), slot * size,
                               sources[column], size));
        }
    }
    return PAWL_OK;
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
    uint64_t enabled = 0;
    const uint8_t *sources[COLUMN_ENABLED + 1] = {
        [COLUMN_IDS] = (const uint8_t *)&entity, [COLUMN_ENABLED] = (const uint8_t *)&enabled};
    for (size_t i = 0; i < value_count; i++) {
        REQUIRE(values);
        PAWL_TRY(take_value(&builder->given.schema, found, &values[i], sources, &enabled));
    }
    PAWL_TRY(disable_listed(&builder->given.schema, found, disabled, &enabled));
    error_save(&builder->failure, write_row(builder, found, sources));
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

static pawl_status finish_folder(pawl_builder *builder) {
    PAWL_TRY(start(builder));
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
