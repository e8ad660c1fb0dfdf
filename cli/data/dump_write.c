#include "cli/data/dump.h"

#include "cli/data/dump_queues.h"
#include "cli/data/schema_form.h"
#include "cli/data/values.h"
#include "cli/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    FILE *file;
    const pawl_options *options;
    Layout layout;
    pawl_txn *txn;
    size_t counters;
    uint64_t written;
    uint64_t total;
    pawl_entity *entities; /* of the current archetype */
    size_t entity_count;
    size_t entity_capacity;
} Dumper;

static pawl_status write_counter(void *user, const pawl_counter *counter) {
    Dumper *dumper = user;
    fputs(dumper->counters++ > 0 ? "," : "", dumper->file);
    write_json_string(dumper->file, counter->name, strlen(counter->name));
    putc(':', dumper->file);
    value_write_unsigned(dumper->file, counter->value);
    return PAWL_OK;
}

static void write_key(FILE *file, const char *before, const char *name) {
    fputs(before, file);
    putc('"', file);
    fputs(name, file);
    fputs("\":", file);
}

static void write_entity(FILE *file, pawl_entity entity, const Draft *draft) {
    write_key(file, "{", "id");
    value_write_unsigned(file, entity.id);
    fprintf(file, ",\"archetype\":\"%s\",\"components\":{", draft->archetype);
    const char *separator = "";
    for (size_t part = 0; part < draft->count; part++) {
        const pawl_component *component = draft->components[part];
        if (component->storage == PAWL_TRANSIENT) {
            continue;
        }
        write_key(file, separator, component->name);
        for (size_t i = 0; i < component->field_count; i++) {
            const pawl_field *field = &component->fields[i];
            write_key(file, i == 0 ? "{" : ",", field->name);
            value_write(file, field, draft->values[part] + field->offset);
        }
        putc('}', file);
        separator = ",";
    }
    putc('}', file);
    bool has_disabled = false;
    for (size_t part = 0; part < draft->count; part++) {
        if (!draft->enabled[part]) {
            fprintf(file, "%s\"%s\"", has_disabled ? "," : ",\"disabled\":[",
                    draft->components[part]->name);
            has_disabled = true;
        }
    }
    fputs(has_disabled ? "]}\n" : "}\n", file);
}

static int compare_ids(const void *a, const void *b) {
    const uint64_t left = ((const pawl_entity *)a)->id;
    const uint64_t right = ((const pawl_entity *)b)->id;
    return (left > right) - (left < right);
}

/* Lists an archetype's entities by id, so that equal worlds give equal dumps whatever the order of
 * their rows. */
static pawl_status list_entities(Dumper *dumper, const char *archetype) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(dumper->txn, &(pawl_query){.archetype = archetype}, &cursor));
    dumper->entity_count = 0;
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        pawl_entity *entities =
            reserve_elements(dumper->entities, &dumper->entity_capacity,
                             dumper->entity_count + run->count, sizeof *entities);
        if (entities == NULL) {
            return OUT_OF_MEMORY();
        }
        memcpy(entities + dumper->entity_count, run->entities, run->count * sizeof *entities);
        dumper->entities = entities;
        dumper->entity_count += run->count;
    }
    if (dumper->entity_count > 1) {
        qsort(dumper->entities, dumper->entity_count, sizeof(pawl_entity), compare_ids);
    }
    return pawl_cursor_close(cursor);
}

static pawl_status check_written(FILE *file) {
    return ferror(file) ? FAILURE(PAWL_IO, "cannot write the dump: %s", strerror(errno)) : PAWL_OK;
}

static pawl_status write_archetype(Dumper *dumper, size_t number) {
    Draft draft;
    PAWL_TRY(draft_prepare(&draft, &dumper->layout, number));
    PAWL_TRY(list_entities(dumper, draft.archetype));
    for (size_t i = 0; i < dumper->entity_count; i++) {
        for (size_t part = 0; part < draft.count; part++) {
            const pawl_component *component = draft.components[part];
            PAWL_TRY(pawl_txn_peek(dumper->txn, dumper->entities[i], component->name,
                                   draft.values[part], component->size, &draft.enabled[part]));
        }
        write_entity(dumper->file, dumper->entities[i], &draft);
        PAWL_TRY(check_written(dumper->file));
        PAWL_TRY(note_progress(dumper->options, "dumping", ++dumper->written, dumper->total));
    }
    return PAWL_OK;
}

static pawl_status write_world(Dumper *dumper, pawl_db *db) {
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_get_stats(db, &stats));
    dumper->total = stats.entities;
    PAWL_TRY(layout_of_world(&dumper->layout, db));
    fprintf(dumper->file, "{\"pawl_dump\":%d,\"schema\":", DUMP_VERSION);
    schema_form_write(dumper->file, &dumper->layout, true);
    fputs(",\"counters\":{", dumper->file);
    PAWL_TRY(pawl_db_counters(db, write_counter, dumper));
    fputs("}}\n", dumper->file);
    PAWL_TRY(pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &dumper->txn));
    for (size_t i = 0; i < dumper->layout.archetype_count; i++) {
        PAWL_TRY(write_archetype(dumper, i));
    }
    uint64_t events = 0;
    PAWL_TRY(dump_write_queues(dumper->file, db, &events));
    fprintf(dumper->file, "{\"end\":true,\"entities\":%" PRIu64, dumper->written);
    if (events > 0) {
        fprintf(dumper->file, ",\"events\":%" PRIu64, events);
    }
    fputs("}\n", dumper->file);
    (void)fflush(dumper->file);
    return check_written(dumper->file);
}

pawl_status dump_write(FILE *file, pawl_db *db, const pawl_options *options) {
    Dumper dumper = {.file = file, .options = options};
    const pawl_status status = write_world(&dumper, db);
    (void)pawl_txn_rollback(dumper.txn);
    layout_free(&dumper.layout);
    free(dumper.entities);
    return status;
}
