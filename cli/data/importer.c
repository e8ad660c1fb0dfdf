#include "cli/data/importer.h"

#include "cli/data/status.h"
#include "cli/data/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Columns that `pawl sql` writes beside the fields, and that an import skips. */
static const char *const passed_over[] = {"id", "archetype"};

static ColumnKind kind_of(const pawl_field *field) {
    if (is_byte_string(field->type) || element_count(field) > 1) {
        return HOLDS_TEXT;
    }
    return field->type == PAWL_F32 || field->type == PAWL_F64 ? HOLDS_REAL : HOLDS_INTEGER;
}

static pawl_status list_columns(Importer *importer) {
    const Draft *draft = &importer->draft;
    size_t most = PAWL_COUNT(passed_over);
    for (size_t part = 0; part < draft->count; part++) {
        most += draft->components[part]->field_count;
    }
    TableColumn *columns = layout_allocate(&importer->layout, most, sizeof *columns);
    importer->targets = layout_allocate(&importer->layout, most, sizeof(Target));
    if (columns == NULL || importer->targets == NULL) {
        return OUT_OF_MEMORY();
    }
    TableForm *form = &importer->form;
    *form = (TableForm){columns, 0, true, importer->request->ignored, importer->request->mark};
    for (size_t part = 0; part < draft->count; part++) {
        const pawl_component *component = draft->components[part];
        for (size_t i = 0; i < component->field_count; i++) {
            const pawl_field *field = &component->fields[i];
            Target *target = &importer->targets[form->column_count];
            *target = (Target){
                .field = field, .part = part, .value = draft->values[part] + field->offset};
            (void)snprintf(target->name, sizeof target->name, "%s.%s", component->name,
                           field->name);
            columns[form->column_count++] =
                (TableColumn){field->name, kind_of(field), component->name};
            importer->has_unique |= (field->flags & PAWL_UNIQUE) != 0;
        }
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
    PAWL_TRY(draft_prepare(&importer->draft, &importer->layout, archetype));
    PAWL_TRY(list_columns(importer));
    return pawl_txn_begin(db, NULL, &importer->txn);
}

void importer_end(Importer *importer) {
    (void)pawl_txn_rollback(importer->txn);
    layout_free(&importer->layout);
    free(importer->origins);
}

void importer_clear_row(Importer *importer) {
    for (size_t part = 0; part < importer->draft.count; part++) {
        memset(importer->draft.values[part], 0, importer->draft.components[part]->size);
    }
    for (size_t i = 0; i < importer->form.column_count; i++) {
        importer->targets[i].given = GIVEN_NOTHING;
    }
}

static bool lacks_value(const Target *target) {
    const pawl_field *field = target->field;
    const bool has_empty_value =
        field->type == PAWL_TEXT || (field->type == PAWL_LINK && element_count(field) == 1);
    return target->given == GIVEN_EMPTY && !has_empty_value;
}

/* A component is enabled if the row says anything about it. */
static void choose_components(Importer *importer) {
    bool has_value[PAWL_MAX_ARCHETYPE_COMPONENTS] = {false};
    bool has_empty_text[PAWL_MAX_ARCHETYPE_COMPONENTS] = {false};
    bool has_gap[PAWL_MAX_ARCHETYPE_COMPONENTS] = {false};
    for (size_t i = 0; i < importer->form.column_count; i++) {
        Target *target = &importer->targets[i];
        target->seen |= target->given != GIVEN_NOTHING;
        if (target->field != NULL) {
            has_value[target->part] |= target->given == GIVEN_VALUE;
            has_empty_text[target->part] |= target->given == GIVEN_EMPTY_TEXT;
            has_gap[target->part] |= lacks_value(target);
        }
    }
    for (size_t part = 0; part < importer->draft.count; part++) {
        importer->draft.enabled[part] = has_value[part] || (has_empty_text[part] && !has_gap[part]);
    }
}

/* Returns the target's value as a dump would have it, for the caller to free, or null. */
static char *show_value(const Target *target) {
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    if (file == NULL) {
        return NULL;
    }
    value_write(file, target->field, target->value);
    if (fclose(file) != 0) {
        free(text);
        return NULL;
    }
    return text;
}

/* Refuses a duplicate in a unique field. The commit would too, but could not name the line. */
static pawl_status check_unique(const Importer *importer, const Target *target, pawl_scalar key,
                                Cause *cause) {
    pawl_entity holder = {0};
    const pawl_status status = pawl_txn_find(importer->txn, target->name, key, &holder);
    if (status != PAWL_OK) {
        return status == PAWL_NOT_FOUND ? PAWL_OK : status;
    }
    char *value = show_value(target);
    if (value == NULL) {
        return OUT_OF_MEMORY();
    }
    const char *words =
        target->given == GIVEN_NOTHING ? "no value for it either, so both have" : "the value";
    cause_set(cause, "%s is unique, and entity %" PRIu64 " of the world has %s %s", target->name,
              holder.id, words, value);
    for (uint64_t i = 0; i < importer->report->entities; i++) {
        if (importer->origins[i].entity.id == holder.id) {
            cause_set(cause, "%s is unique, and line %" PRIu64 " has %s %s", target->name,
                      importer->origins[i].line, words, value);
        }
    }
    free(value);
    return PAWL_ABORTED;
}

static pawl_status check_target(const Importer *importer, const Target *target, Cause *cause) {
    const pawl_field *field = target->field;
    if (lacks_value(target)) {
        cause_set(cause, "%s is empty; give it a value, or leave all of %s empty to disable that",
                  field->name, importer->draft.components[target->part]->name);
        return PAWL_ABORTED;
    }
    if ((field->flags & (PAWL_UNIQUE | PAWL_CASCADE)) == 0) {
        return PAWL_OK;
    }
    const pawl_scalar key = value_scalar(field->type, target->value);
    if (field->type == PAWL_LINK && key.as.u == 0) {
        return PAWL_OK;
    }
    if ((field->flags & PAWL_CASCADE) != 0) {
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(importer->txn, (pawl_entity){key.as.u}, &archetype));
        if (archetype == NULL) {
            cause_set(cause, "%s cascades, and the world has no entity %" PRIu64, target->name,
                      key.as.u);
            return PAWL_ABORTED;
        }
    }
    return (field->flags & PAWL_UNIQUE) != 0 ? check_unique(importer, target, key, cause) : PAWL_OK;
}

/* Spawns the current row. Rows are not batched, because they enable different components, and each
 * is checked against those before it. */
static pawl_status spawn_row(Importer *importer, uint64_t line) {
    const Draft *draft = &importer->draft;
    pawl_initial values[PAWL_MAX_ARCHETYPE_COMPONENTS];
    size_t count = 0;
    for (size_t part = 0; part < draft->count; part++) {
        if (draft->enabled[part]) {
            values[count++] = draft_initial(draft, part);
        }
    }
    pawl_entity entity = {0};
    PAWL_TRY(pawl_txn_spawn(importer->txn, draft->archetype, values, count, 1, &entity));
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
    choose_components(importer);
    for (refusal->column = 0; refusal->column < importer->form.column_count; refusal->column++) {
        const Target *target = &importer->targets[refusal->column];
        if (target->field != NULL && importer->draft.enabled[target->part]) {
            PAWL_TRY(check_target(importer, target, &refusal->cause));
        }
    }
    PAWL_TRY(spawn_row(importer, line));
    return note_progress(importer->request->options, "importing", lines_bytes_read(lines),
                         lines_bytes_total(lines));
}

void importer_report_unseen(const Importer *importer) {
    ImportReport *report = importer->report;
    bool seen[PAWL_MAX_ARCHETYPE_COMPONENTS] = {false};
    for (size_t i = 0; i < importer->form.column_count; i++) {
        const Target *target = &importer->targets[i];
        seen[target->part] |= target->seen && target->field != NULL;
    }
    for (size_t i = 0; i < importer->form.column_count; i++) {
        const Target *target = &importer->targets[i];
        if (target->field == NULL && target->seen) {
            cause_list(&report->passed_over, importer->form.columns[i].name);
        } else if (target->field != NULL && !target->seen && seen[target->part]) {
            cause_list(&report->zeroed, target->name);
        }
    }
    for (size_t part = 0; report->entities > 0 && part < importer->draft.count; part++) {
        if (!seen[part]) {
            cause_list(&report->disabled, importer->draft.components[part]->name);
        }
    }
}
