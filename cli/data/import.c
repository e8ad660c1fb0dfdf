#include "cli/data/import.h"

#include "cli/data/importer.h"
#include "cli/data/values.h"
#include "cli/table/table.h"

#include <stdlib.h>
#include <string.h>

/* Whether "" is a value of the field. */
static bool may_be_empty(const pawl_field *field) {
    return field->type == PAWL_TEXT || (field->type == PAWL_BYTES && field_is_unbounded(field));
}

/* CSV */

/* Whether the text starts with the apostrophe that write_csv_cell and spreadsheets put before text
 * that looks like a formula. */
static bool is_guarded(const char *text) {
    return text[0] == '\'' && (strspn(text + 1, "\t\n") > 0 ||
                               strspn(text + 1 + strspn(text + 1, " \t\n"), "=+-@") > 0);
}

static void read_cell(Importer *importer, Table *table, size_t column) {
    Target *target = &importer->targets[column];
    const Cell cell = table_cell(table, column);
    const pawl_field *field = target->slot != NULL ? target->slot->field : NULL;
    const bool is_text = field != NULL && field->type == PAWL_TEXT;
    const char *text = is_text && cell.quoted != NULL ? cell.quoted : cell.text;
    if (*text == '\0' || field == NULL) {
        const bool can_be_empty = field != NULL && may_be_empty(field);
        target->given = can_be_empty && cell.quoted != NULL ? GIVEN_EMPTY_TEXT : GIVEN_EMPTY;
        return;
    }
    target->given = GIVEN_VALUE;
    if (!importer->request->raw && is_guarded(text)) {
        importer->report->unguarded++;
        text++;
    }
    DecimalMark mark = importer->form.columns[column].kind != HOLDS_TEXT ? table_mark(table, column)
                                                                         : importer->form.mark;
    Cause cause;
    if (!value_from_text(target->slot, text, mark, &cause)) {
        if (!is_text && !field_is_unbounded(field) && mark == MARK_UNKNOWN &&
            number_find_mark(text, &mark) == NUMBER_AMBIGUOUS) {
            cause_list(&cause, "or use --decimal point or --decimal comma");
        }
        table_fail_value(table, column, &cause);
    }
}

static pawl_status read_table(Importer *importer, Table *table, const LineReader *lines) {
    importer->report->title_lines = table_line(table) - 1;
    while (table_next(table)) {
        importer_clear_row(importer);
        for (size_t column = 0; column < importer->form.column_count; column++) {
            if (table_has(table, column)) {
                read_cell(importer, table, column);
            }
        }
        if (table_error(table) != NULL) {
            break;
        }
        Refusal refusal;
        const pawl_status status = importer_add_row(importer, lines, table_line(table), &refusal);
        if (status == PAWL_ABORTED) {
            table_fail(table, refusal.column, "%s", refusal.cause.text);
        } else if (status != PAWL_OK) {
            return status;
        }
    }
    return table_error(table) == NULL ? PAWL_OK : pawl_fail(PAWL_INVALID, "%s", table_error(table));
}

static pawl_status import_table(Importer *importer, LineReader *lines) {
    Table *table = table_begin(lines, &importer->form);
    if (table == NULL) {
        return OUT_OF_MEMORY();
    }
    const pawl_status status = read_table(importer, table, lines);
    table_end(table);
    return status;
}

/* JSON */

/* Caches the column that a key matched. Objects mostly repeat their keys in the same order, so
 * there is an entry for the first key, the second, and so on. */
typedef struct {
    Cause heading;
    size_t column;
} KnownKey;

typedef struct {
    Importer *importer;
    Documents documents;
    const char **value_texts; /* where each column's value is written in the current object */
    KnownKey known[64];
    size_t key_count; /* in the current object so far */
} ObjectReader;

static pawl_status find_column(ObjectReader *reader, const Node *member, const char *heading,
                               size_t *column) {
    const TableForm *form = &reader->importer->form;
    KnownKey *known = &reader->known[reader->key_count++ % PAWL_COUNT(reader->known)];
    if (*heading == '\0' || strcmp(known->heading.text, heading) != 0) {
        const ColumnMatch match = columns_match(form, heading);
        if (match.column == NO_COLUMN_FOUND || match.rival != NO_COLUMN_FOUND) {
            return REFUSE_AT(&reader->documents, member->name, "%s",
                             columns_explain(form, heading).text);
        }
        cause_set(&known->heading, "%s", heading);
        known->column = match.column;
    }
    *column = known->column;
    return PAWL_OK;
}

/* Whether the member groups those of a struct: {"home":{"x":1}} means {"home.x":1}. */
static bool is_struct(const Importer *importer, const Node *member, const char *heading) {
    return json_object_size(member->value) > 0 && strlen(heading) < FIELD_PATH_SIZE &&
           columns_match(&importer->form, heading).column == NO_COLUMN_FOUND;
}

static pawl_status read_member(ObjectReader *reader, const Node *member, const char *heading) {
    Importer *importer = reader->importer;
    size_t column = 0;
    if (columns_ignore(&importer->form, heading) || columns_ignore(&importer->form, member->key)) {
        return PAWL_OK;
    }
    if (is_struct(importer, member, heading)) {
        FOR_EACH_CHILD(inner, member) {
            Cause longer;
            cause_set(&longer, "%s.%s", heading, inner->key);
            PAWL_TRY(read_member(reader, inner, longer.text));
        }
        return PAWL_OK;
    }
    PAWL_TRY(find_column(reader, member, heading, &column));
    Target *target = &importer->targets[column];
    if (target->given != GIVEN_NOTHING) {
        return REFUSE_AT(&reader->documents, member->name, "an earlier key means \"%s\" too",
                         importer->form.columns[column].name);
    }
    reader->value_texts[column] = member->text;
    const char *text = json_string_value(member->value);
    if (target->slot == NULL || json_is_null(member->value) ||
        (text != NULL && *text == '\0' && !may_be_empty(target->slot->field))) {
        target->given = GIVEN_EMPTY;
        return PAWL_OK;
    }
    target->given = GIVEN_VALUE;
    if (component_is_tag(importer->draft.parts[target->part].component) &&
        json_is_object(member->value) && json_object_size(member->value) == 0) {
        *target->slot->bytes = true; /* as a dump writes a tag */
        return PAWL_OK;
    }
    return value_from_node(target->slot, &reader->documents, member,
                           (ValueRules){.mark = importer->form.mark});
}

/* Whether the member groups a component's fields: {"Stats":{"level":3}} means {"Stats.level":3}. */
static bool is_component(const Importer *importer, const Node *member) {
    const bool may_be = json_is_object(member->value) || json_is_null(member->value);
    for (size_t part = 0; may_be && part < importer->draft.count; part++) {
        const pawl_component *component = importer->draft.parts[part].component;
        if (!component_is_tag(component) && strcasecmp(component->name, member->key) == 0) {
            return !columns_ignore(&importer->form, member->key) &&
                   (json_is_object(member->value) ||
                    columns_match(&importer->form, member->key).column == NO_COLUMN_FOUND);
        }
    }
    return false;
}

static pawl_status read_object(ObjectReader *reader, const Node *object) {
    Importer *importer = reader->importer;
    const Documents *documents = &reader->documents;
    if (json_object_get(object->value, "pawl_dump") != NULL) {
        return REFUSE_AT(documents, object->text, "this is a dump, which `pawl load` reads");
    }
    importer_clear_row(importer);
    reader->key_count = 0;
    FOR_EACH_CHILD(member, object) {
        if (!is_component(importer, member)) {
            PAWL_TRY(read_member(reader, member, member->key));
            continue;
        }
        FOR_EACH_CHILD(inner, member) {
            Cause heading;
            cause_set(&heading, "%s.%s", member->key, inner->key);
            PAWL_TRY(read_member(reader, inner, heading.text));
        }
    }
    if (json_object_size(object->value) == 0) {
        return PAWL_OK; /* an empty row */
    }
    Refusal refusal;
    const pawl_status status =
        importer_add_row(importer, documents->lines, documents->start.line, &refusal);
    if (status != PAWL_ABORTED) {
        return status;
    }
    const bool is_given = importer->targets[refusal.column].given != GIVEN_NOTHING;
    return REFUSE_AT(documents, is_given ? reader->value_texts[refusal.column] : object->text, "%s",
                     refusal.cause.text);
}

static pawl_status import_objects(Importer *importer, LineReader *lines) {
    ObjectReader reader = {.importer = importer,
                           .documents = documents_begin(lines),
                           .value_texts = layout_allocate(
                               &importer->layout, importer->form.column_count, sizeof(char *))};
    const Node *object = NULL;
    pawl_status status = reader.value_texts != NULL ? PAWL_OK : OUT_OF_MEMORY();
    while (status == PAWL_OK && (status = documents_next(&reader.documents, &object)) == PAWL_OK &&
           object != NULL) {
        status = read_object(&reader, object);
    }
    documents_end(&reader.documents);
    return status;
}

pawl_status import_file(pawl_db *db, LineReader *lines, const ImportRequest *request,
                        ImportReport *report) {
    *report = (ImportReport){0};
    Importer importer = {.request = request, .report = report};
    pawl_status status = importer_begin(&importer, db);
    if (status != PAWL_OK) {
        lines_close(lines);
    } else {
        status = documents_detect(lines) ? import_objects(&importer, lines)
                                         : import_table(&importer, lines);
    }
    if (status == PAWL_OK) {
        importer_report_unseen(&importer);
        status = pawl_txn_commit(importer.txn, NULL);
        importer.txn = NULL;
    }
    importer_end(&importer);
    return status;
}
