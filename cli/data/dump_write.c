#include "cli/data/dump.h"

#include "cli/data/dump_queues.h"
#include "cli/data/schema_form.h"
#include "cli/data/values.h"
#include "cli/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An entity's line has contents of at most this size in all, and so has each line after it. Even as
 * structs with long names, they then make a line that is short enough to be read back. */
enum { LINE_CONTENTS_BYTES = 1 << 20 };

/* Entities in the order of their ids. */
typedef struct {
    pawl_entity *entities;
    size_t count;
    size_t capacity;
    size_t taken;
} EntityList;

typedef struct {
    FILE *file;
    const pawl_options *options;
    Layout layout;
    pawl_txn *txn;
    size_t counters;
    uint64_t written;
    uint64_t total;
    /* These are of the current archetype. */
    Draft draft;
    EntityList members;
    EntityList *carriers; /* for each part that is attachable, the members that have it */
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

/* Whether a field's value goes on the entity's own line, whose `room` it then takes. */
static bool fits_line(const Slot *slot, size_t *room) {
    const size_t size = field_is_unbounded(slot->field) ? slot->size : 0;
    const bool fits = size <= *room;
    *room -= fits ? size : 0;
    return fits;
}

static size_t stored_field_count(const Part *part) {
    return part->is_present && part->component->storage != PAWL_TRANSIENT
               ? part->component->field_count
               : 0;
}

/* The size of the piece of contents that starts at `at`. It has whole elements or characters. */
static size_t piece_size(const Slot *slot, size_t at) {
    if (slot->size - at <= LINE_CONTENTS_BYTES) {
        return slot->size - at;
    }
    size_t size = LINE_CONTENTS_BYTES - LINE_CONTENTS_BYTES % field_stride(slot->field);
    while (slot->field->type == PAWL_TEXT && (slot->bytes[at + size] & 0xC0) == 0x80) {
        size--;
    }
    return size;
}

/* Writes the lines that follow an entity's, unless `file` is null, and returns their number. */
static size_t write_pieces(FILE *file, const Draft *draft) {
    size_t room = LINE_CONTENTS_BYTES;
    size_t count = 0;
    for (const Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        for (const Slot *slot = part->slots; slot < part->slots + stored_field_count(part);
             slot++) {
            for (size_t at = fits_line(slot, &room) ? slot->size : 0; at < slot->size; count++) {
                const size_t size = piece_size(slot, at);
                if (file != NULL) {
                    fprintf(file, "{\"append\":\"%s\",\"value\":", slot->name);
                    value_write(file, slot->field, slot->bytes + at, size);
                    fputs("}\n", file);
                }
                at += size;
            }
        }
    }
    return count;
}

static void write_components(FILE *file, const Draft *draft) {
    const char *separator = "";
    size_t room = LINE_CONTENTS_BYTES;
    for (const Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        const pawl_component *component = part->component;
        if (!part->is_present || (component->storage == PAWL_TRANSIENT && !component->attachable)) {
            continue;
        }
        write_key(file, separator, component->name);
        putc('{', file);
        for (size_t i = 0; i < stored_field_count(part); i++) {
            const Slot *slot = &part->slots[i];
            write_key(file, i == 0 ? "" : ",", slot->field->name);
            value_write(file, slot->field, slot->bytes, fits_line(slot, &room) ? slot->size : 0);
        }
        putc('}', file);
        separator = ",";
    }
}

static void write_entity(FILE *file, pawl_entity entity, const Draft *draft) {
    write_key(file, "{", "id");
    value_write_unsigned(file, entity.id);
    fprintf(file, ",\"archetype\":\"%s\",\"components\":{", draft->archetype);
    write_components(file, draft);
    putc('}', file);
    bool has_disabled = false;
    for (const Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        if (part->is_present && !part->is_enabled) {
            fprintf(file, "%s\"%s\"", has_disabled ? "," : ",\"disabled\":[",
                    part->component->name);
            has_disabled = true;
        }
    }
    fputs(has_disabled ? "]" : "", file);
    const size_t more = write_pieces(NULL, draft);
    if (more == 0) {
        fputs("}\n", file);
        return;
    }
    fprintf(file, ",\"more\":%zu}\n", more);
    (void)write_pieces(file, draft);
}

static int compare_ids(const void *a, const void *b) {
    const uint64_t left = ((const pawl_entity *)a)->id;
    const uint64_t right = ((const pawl_entity *)b)->id;
    return (left > right) - (left < right);
}

/* Adds a query's matches to a list. The list is sorted by id, so that equal worlds give equal dumps
 * whatever the order of their rows. */
static pawl_status list_entities(pawl_txn *txn, const pawl_query *query, EntityList *list) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, query, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        pawl_entity *entities = reserve_elements(list->entities, &list->capacity,
                                                 list->count + run->count, sizeof *entities);
        if (entities == NULL) {
            return OUT_OF_MEMORY();
        }
        memcpy(entities + list->count, run->entities, run->count * sizeof *entities);
        list->entities = entities;
        list->count += run->count;
    }
    if (list->count > 1) {
        qsort(list->entities, list->count, sizeof(pawl_entity), compare_ids);
    }
    return pawl_cursor_close(cursor);
}

static pawl_status list_archetype(Dumper *dumper) {
    const Draft *draft = &dumper->draft;
    const char *archetype = draft->archetype;
    dumper->members.count = 0;
    for (size_t i = draft->declared_count; i < draft->count; i++) {
        const char *name = draft->parts[i].component->name;
        EntityList *carriers = &dumper->carriers[i];
        carriers->count = carriers->taken = 0;
        PAWL_TRY(list_entities(dumper->txn, &(pawl_query){.archetype = archetype, .with = name},
                               carriers));
        PAWL_TRY(list_entities(dumper->txn, &(pawl_query){.archetype = archetype, .disabled = name},
                               carriers));
    }
    return list_entities(dumper->txn, &(pawl_query){.archetype = archetype}, &dumper->members);
}

static pawl_status read_part(pawl_txn *txn, pawl_entity entity, Part *part) {
    const pawl_component *component = part->component;
    PAWL_TRY(pawl_txn_peek(txn, entity, component->name, part->value, component->size,
                           &part->is_enabled));
    for (Slot *slot = part->slots; slot < part->slots + component->field_count; slot++) {
        if (!field_is_unbounded(slot->field)) {
            continue;
        }
        slot->size = 0;
        if (slot_extend(slot, field_contents_size(slot->field, part->value)) == NULL) {
            return OUT_OF_MEMORY();
        }
        PAWL_TRY(pawl_txn_peek_contents(txn, entity, slot->name, slot->bytes, slot->size));
    }
    return PAWL_OK;
}

/* Entities must come in the order of their ids. */
static pawl_status read_entity(Dumper *dumper, pawl_entity entity) {
    const Draft *draft = &dumper->draft;
    for (size_t i = 0; i < draft->count; i++) {
        Part *part = &draft->parts[i];
        EntityList *carriers = &dumper->carriers[i];
        part->is_present =
            i < draft->declared_count || (carriers->taken < carriers->count &&
                                          carriers->entities[carriers->taken].id == entity.id);
        if (part->is_present) {
            carriers->taken++;
            PAWL_TRY(read_part(dumper->txn, entity, part));
        }
    }
    return PAWL_OK;
}

static pawl_status check_written(FILE *file) {
    return ferror(file) ? FAILURE(PAWL_IO, "cannot write the dump: %s", strerror(errno)) : PAWL_OK;
}

static pawl_status write_archetype(Dumper *dumper, size_t number) {
    entity_draft_free(&dumper->draft);
    PAWL_TRY(entity_draft_prepare(&dumper->draft, &dumper->layout, number));
    PAWL_TRY(list_archetype(dumper));
    for (size_t i = 0; i < dumper->members.count; i++) {
        PAWL_TRY(read_entity(dumper, dumper->members.entities[i]));
        write_entity(dumper->file, dumper->members.entities[i], &dumper->draft);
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
    dumper->carriers =
        layout_allocate(&dumper->layout, dumper->layout.component_count, sizeof(EntityList));
    if (dumper->carriers == NULL) {
        return OUT_OF_MEMORY();
    }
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
    for (size_t i = 0; dumper.carriers != NULL && i < dumper.layout.component_count; i++) {
        free(dumper.carriers[i].entities);
    }
    free(dumper.members.entities);
    entity_draft_free(&dumper.draft);
    layout_free(&dumper.layout);
    return status;
}
