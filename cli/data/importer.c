#include "cli/data/importer.h"

#include "cli/data/status.h"
#include "cli/data/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Columns that `pawl sql` writes beside the fields, and that an import skips. */
static const char *const passed_over[] = {"id", "archetype"};

static const pawl_field tag_field = {.name = "a tag", .type = PAWL_BOOL, .size = 1};

static ColumnKind kind_of(const pawl_field *field) {
    if (!field_is_scalar(field) || field_is_enum(field)) {
        return HOLDS_TEXT;
    }
    return field_is_real(field) ? HOLDS_REAL : HOLDS_INTEGER;
}

/* A field of an attachable component needs that component's name in its heading. Otherwise any
 * component that can be attached could take a plain heading from the archetype's own. */
static void list_part(Importer *importer, size_t number, TableColumn *columns) {
    const Part *part = &importer->draft.parts[number];
    const pawl_component *component = part->component;
    const bool is_tag = component_is_tag(component);
    PartColumns *listed = &importer->part_columns[number];
    listed->first_column = importer->form.column_count;
    listed->column_count = is_tag ? 1 : component->field_count;
    listed->tag = (Slot){.field = &tag_field, .bytes = &listed->has_tag, .size = 1};
    (void)snprintf(listed->tag.name, sizeof listed->tag.name, "%s", component->name);
    for (size_t i = 0; i < listed->column_count; i++) {
        Slot *slot = is_tag ? &listed->tag : &part->slots[i];
        const ColumnKind kind = kind_of(slot->field);
        importer->targets[importer->form.column_count] = (Target){.slot = slot, .part = number};
        columns[importer->form.column_count++] =
            is_tag || component->attachable
                ? (TableColumn){slot->name, kind, ""}
                : (TableColumn){slot->field->name, kind, component->name};
        importer->has_unique |= (slot->field->flags & PAWL_UNIQUE) != 0;
    }
    for (size_t i = 0; i < component->index_count; i++) {
        importer->has_unique |= component->indexes[i].unique;
    }
}

static pawl_status list_columns(Importer *importer) {
    const Draft *draft = &importer->draft;
    size_t most = PAWL_COUNT(passed_over);
    for (size_t part = 0; part < draft->count; part++) {
        most += draft->parts[part].component->field_count + 1;
    }
    TableColumn *columns = layout_allocate(&importer->layout, most, sizeof *columns);
    importer->targets = layout_allocate(&importer->layout, most, sizeof(Target));
    importer->part_columns = layout_allocate(&importer->layout, draft->count, sizeof(PartColumns));
    if (columns == NULL || importer->targets == NULL || importer->part_columns == NULL) {
        return OUT_OF_MEMORY();
    }
    TableForm *form = &importer->form;
    *form = (TableForm){columns, 0, true, importer->request->ignored, importer->request->mark};
    for (size_t part = 0; part < draft->count; part++) {
        list_part(importer, part, columns);
    }
    for (size_t i = 0; i < PAWL_COUNT(passed_over); i++) {
        if (columns_match(form, passed_over[i]).column == NO_COLUMN_FOUND) {
            columns[form->column_count++] = (TableColumn){passed_over[i], HOLDS_TEXT, NULL};
        }
    }
    return PAWL_OK;
}

pawl_status importer_begin(Importer *importer, pawl_db *db) {
    size_t archetype = 0;
    PAWL_TRY(layout_of_world(&importer->layout, db));
    PAWL_TRY(layout_find_archetype(&importer->layout, importer->request->archetype, &archetype));
    PAWL_TRY(entity_draft_prepare(&importer->draft, &importer->layout, archetype));
    if (importer->draft.is_singleton) {
        return FAILURE(PAWL_INVALID,
                       "%s is a singleton, and takes no rows; UPDATE it with `pawl sql --write`",
                       importer->draft.archetype);
    }
    PAWL_TRY(list_columns(importer));
    return pawl_txn_begin(db, NULL, &importer->txn);
}

void importer_end(Importer *importer) {
    (void)pawl_txn_rollback(importer->txn);
    entity_draft_free(&importer->draft);
    layout_free(&importer->layout);
    free(importer->origins);
}

void importer_clear_row(Importer *importer) {
    for (size_t part = 0; part < importer->draft.count; part++) {
        part_clear(&importer->draft.parts[part]);
        importer->part_columns[part].has_tag = false;
    }
    for (size_t i = 0; i < importer->form.column_count; i++) {
        importer->targets[i].given = GIVEN_NOTHING;
    }
}

static bool lacks_value(const Target *target) {
    const pawl_field *field = target->slot->field;
    const bool has_empty_value = field->type == PAWL_TEXT || field_is_unbounded(field) ||
                                 (field->type == PAWL_LINK && field_is_scalar(field));
    return target->given == GIVEN_EMPTY && !has_empty_value;
}

/* A component is enabled or attached if the row says anything about it, and a tag if it is true. */
static bool is_chosen(const Importer *importer, size_t part) {
    const PartColumns *columns = &importer->part_columns[part];
    if (component_is_tag(importer->draft.parts[part].component)) {
        return columns->has_tag != 0;
    }
    bool has_value = false;
    bool has_empty_text = false;
    bool has_gap = false;
    for (size_t i = 0; i < columns->column_count; i++) {
        const Target *target = &importer->targets[columns->first_column + i];
        has_value |= target->given == GIVEN_VALUE;
        has_empty_text |= target->given == GIVEN_EMPTY_TEXT;
        has_gap |= lacks_value(target);
    }
    return has_value || (has_empty_text && !has_gap);
}

/* The values of a unique key in the current row. */
typedef struct {
    const Target *targets[PAWL_MAX_INDEX_FIELDS];
    size_t count;
} RowKey;

/* Returns the key's values as a dump would have them, for the caller to free, or null. */
static char *show_key(const RowKey *key) {
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    if (file == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < key->count; i++) {
        const Slot *slot = key->targets[i]->slot;
        fputs(i > 0 ? ", " : "", file);
        value_write(file, slot->field, slot->bytes, slot->size);
    }
    if (fclose(file) != 0) {
        free(text);
        return NULL;
    }
    return text;
}

static pawl_status explain_duplicate(const Importer *importer, const RowKey *key,
                                     pawl_entity holder, Cause *cause) {
    char *values = show_key(key);
    if (values == NULL) {
        return OUT_OF_MEMORY();
    }
    Cause names = {""};
    bool is_caseless = false;
    for (size_t i = 0; i < key->count; i++) {
        cause_list(&names, key->targets[i]->slot->name);
        is_caseless |= (key->targets[i]->slot->field->flags & PAWL_CASELESS) != 0;
    }
    Cause other;
    cause_set(&other, "entity %" PRIu64 " of the world", holder.id);
    for (uint64_t i = 0; i < importer->report->entities; i++) {
        if (importer->origins[i].entity.id == holder.id) {
            cause_set(&other, "line %" PRIu64, importer->origins[i].line);
        }
    }
    const char *words = key->targets[0]->given == GIVEN_NOTHING
                            ? "no value for it either, so both have"
                            : "the value";
    cause_set(cause, "%s %s%s, and %s has %s %s", names.text,
              key->count > 1 ? "are unique together" : "is unique",
              is_caseless ? " in any letter case" : "", other.text,
              key->count > 1 ? "the values" : words, values);
    free(values);
    return PAWL_ABORTED;
}

/* Refuses a duplicate of a unique key. The commit would too, but could not name the line. */
static pawl_status check_unique(const Importer *importer, const RowKey *key, Cause *cause) {
    pawl_filter filters[PAWL_MAX_INDEX_FIELDS];
    for (size_t i = 0; i < key->count; i++) {
        const Slot *slot = key->targets[i]->slot;
        filters[i] =
            (pawl_filter){slot->name, PAWL_EQ, value_scalar(slot->field->type, slot->bytes)};
        if (slot->field->type == PAWL_LINK && filters[i].value.as.u == 0) {
            return PAWL_OK;
        }
    }
    pawl_entity holder = {0};
    size_t count = 0;
    const pawl_status status =
        key->count == 1
            ? pawl_txn_find(importer->txn, filters[0].field, filters[0].value, &holder)
            : pawl_query_entities(importer->txn,
                                  &(pawl_query){.filters = filters, .filter_count = key->count},
                                  &holder, 1, &count);
    PAWL_TRY(status == PAWL_NOT_FOUND ? PAWL_OK : status);
    return holder.id != 0 ? explain_duplicate(importer, key, holder, cause) : PAWL_OK;
}

static pawl_status check_target(const Importer *importer, const Target *target, Cause *cause) {
    const Slot *slot = target->slot;
    const pawl_field *field = slot->field;
    if (lacks_value(target)) {
        const pawl_component *component = importer->draft.parts[target->part].component;
        cause_set(cause, "%s is empty; give it a value, or leave all of %s empty to %s",
                  field->name, component->name,
                  component->attachable ? "do without that" : "disable that");
        return PAWL_ABORTED;
    }
    const pawl_entity linked = {
        (field->flags & PAWL_CASCADE) != 0 ? value_scalar(PAWL_LINK, slot->bytes).as.u : 0};
    if (linked.id != 0) {
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(importer->txn, linked, &archetype));
        if (archetype == NULL) {
            cause_set(cause, "%s cascades, and the world has no entity %" PRIu64, slot->name,
                      linked.id);
            return PAWL_ABORTED;
        }
    }
    return (field->flags & PAWL_UNIQUE) != 0 ? check_unique(importer, &(RowKey){{target}, 1}, cause)
                                             : PAWL_OK;
}

static pawl_status check_part(const Importer *importer, size_t part, Refusal *refusal) {
    const pawl_component *component = importer->draft.parts[part].component;
    const size_t first = importer->part_columns[part].first_column;
    for (size_t i = 0; i < component->field_count; i++) {
        refusal->column = first + i;
        PAWL_TRY(check_target(importer, &importer->targets[first + i], &refusal->cause));
    }
    for (size_t number = 0; number < component->index_count; number++) {
        const pawl_index *index = &component->indexes[number];
        RowKey key = {0};
        for (size_t i = 0; index->unique && i < component->field_count; i++) {
            if (list_find_name(index->fields, component->fields[i].name) >= 0) {
                key.targets[key.count++] = &importer->targets[first + i];
                refusal->column = first + i;
            }
        }
        PAWL_TRY(key.count > 0 ? check_unique(importer, &key, &refusal->cause) : PAWL_OK);
    }
    return PAWL_OK;
}

/* Spawns the current row. Rows are not batched, because they enable different components, and each
 * is checked against those before it. */
static pawl_status spawn_row(Importer *importer, const LineReader *lines, uint64_t line) {
    const Draft *draft = &importer->draft;
    const size_t count = entity_draft_list_initials(draft);
    pawl_entity entity = {0};
    const pawl_status status =
        pawl_txn_spawn(importer->txn, draft->archetype, draft->initials, count, 1, &entity);
    if (status != PAWL_OK) { /* such as for a text that is too long for its key */
        return FAILURE(status, "%s: line %" PRIu64 ": %s", lines_name(lines), line,
                       pawl_last_error());
    }
    const size_t number = importer->report->entities++;
    if (importer->has_unique) {
        Origin *origins = reserve_elements(importer->origins, &importer->origin_capacity,
                                           number + 1, sizeof *origins);
        if (origins == NULL) {
            return OUT_OF_MEMORY();
        }
        origins[number] = (Origin){entity, line};
        importer->origins = origins;
    }
    return PAWL_OK;
}

pawl_status importer_add_row(Importer *importer, const LineReader *lines, uint64_t line,
                             Refusal *refusal) {
    for (size_t i = 0; i < importer->form.column_count; i++) {
        importer->targets[i].seen |= importer->targets[i].given != GIVEN_NOTHING;
    }
    for (size_t i = 0; i < importer->draft.count; i++) {
        importer->draft.parts[i].is_present = is_chosen(importer, i);
        PAWL_TRY(importer->draft.parts[i].is_present ? check_part(importer, i, refusal) : PAWL_OK);
    }
    PAWL_TRY(spawn_row(importer, lines, line));
    return note_progress(importer->request->options, "importing", lines_bytes_read(lines),
                         lines_bytes_total(lines));
}

static void report_part(const Importer *importer, size_t part) {
    ImportReport *report = importer->report;
    const pawl_component *component = importer->draft.parts[part].component;
    const PartColumns *columns = &importer->part_columns[part];
    const Target *targets = &importer->targets[columns->first_column];
    bool seen = false;
    for (size_t i = 0; i < columns->column_count; i++) {
        seen |= targets[i].seen;
    }
    for (size_t i = 0; seen && i < columns->column_count; i++) {
        if (!targets[i].seen) {
            cause_list(&report->zeroed, targets[i].slot->name);
        }
    }
    if (!seen && report->entities > 0 && !component->attachable) {
        cause_list(&report->disabled, component->name);
    }
}

void importer_report_unseen(const Importer *importer) {
    for (size_t part = 0; part < importer->draft.count; part++) {
        report_part(importer, part);
    }
    for (size_t i = 0; i < importer->form.column_count; i++) {
        if (importer->targets[i].slot == NULL && importer->targets[i].seen) {
            cause_list(&importer->report->passed_over, importer->form.columns[i].name);
        }
    }
}
