#include "cli/data/schema_form.h"

#include "cli/table/cell.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char *const type_words[] = {
    [PAWL_I8] = "i8",     [PAWL_I16] = "i16",    [PAWL_I32] = "i32",   [PAWL_I64] = "i64",
    [PAWL_U8] = "u8",     [PAWL_U16] = "u16",    [PAWL_U32] = "u32",   [PAWL_U64] = "u64",
    [PAWL_F32] = "f32",   [PAWL_F64] = "f64",    [PAWL_BOOL] = "bool", [PAWL_LINK] = "link",
    [PAWL_TEXT] = "text", [PAWL_BYTES] = "bytes"};
static const char *const mode_words[] = {[PAWL_VERSIONED] = "versioned",
                                         [PAWL_SINGLE_VERSION] = "single_version",
                                         [PAWL_TRANSIENT] = "transient",
                                         [PAWL_COMMIT_ONLY] = "commit_only"};
static const char *const index_words[] = {[PAWL_INDEXED] = "range", [PAWL_UNIQUE] = "unique"};
static const char *const switch_words[] = {"false", "true"};

/* Offsets and sizes, as a C compiler chooses them */

static uint32_t align_up(uint32_t offset, uint32_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static uint32_t natural_offset(const pawl_field *fields, size_t number) {
    return number == 0 ? 0
                       : align_up(fields[number - 1].offset + fields[number - 1].size,
                                  element_size(fields[number].type));
}

static uint32_t natural_size(const pawl_component *component) {
    uint32_t end = 0;
    uint32_t widest = 1;
    for (size_t i = 0; i < component->field_count; i++) {
        const pawl_field *field = &component->fields[i];
        end = field->offset + field->size > end ? field->offset + field->size : end;
        widest = element_size(field->type) > widest ? element_size(field->type) : widest;
    }
    return align_up(end, widest);
}

/* Reading */

enum { FIELD_NAME_BYTES = 2 * (PAWL_MAX_NAME_BYTES + 1), MAX_AXES = 3 };

typedef struct {
    Layout *layout;
    const Documents *documents;
} Reading;

/* Sets `choice` to the index of the node's word in `words`. A null node leaves it unchanged. */
static pawl_status read_word(const Reading *reading, const Node *node, const char *const *words,
                             size_t word_count, uint32_t *choice) {
    if (node == NULL) {
        return PAWL_OK;
    }
    Spelling room;
    Cause known = {""};
    const char *text = node_text(node, &room);
    for (uint32_t i = 0; i < word_count; i++) {
        if (words[i] != NULL && strcasecmp(words[i], text) == 0) {
            *choice = i;
            return PAWL_OK;
        }
        if (words[i] != NULL) {
            cause_list(&known, words[i]);
        }
    }
    return REFUSE_AT(reading->documents, node->text, "\"%s\" cannot be %s; use one of %s",
                     node->key, cell_excerpt(text).text, known.text);
}

static pawl_status read_number(const Reading *reading, const Node *node, int64_t least,
                               uint32_t *number) {
    uint64_t value = *number;
    if (node != NULL) {
        PAWL_TRY(
            documents_integer(reading->documents, node, least, PAWL_MAX_COMPONENT_BYTES, &value));
    }
    *number = (uint32_t)value;
    return PAWL_OK;
}

static pawl_status read_name(const Reading *reading, const Node *node, const char **name) {
    PAWL_TRY(documents_expect(reading->documents, node, JSON_STRING));
    const char *text = json_string_value(node->value);
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_') {
        length++;
    }
    if (length == 0 || length > PAWL_MAX_NAME_BYTES || text[length] != '\0' ||
        isdigit((uint8_t)text[0])) {
        return REFUSE_AT(reading->documents, node->text,
                         "%s is no name: use up to %d ASCII letters, digits and '_', and start "
                         "with no digit",
                         cell_excerpt(text).text, PAWL_MAX_NAME_BYTES);
    }
    char *copy = layout_allocate(reading->layout, length + 1, 1);
    if (copy == NULL) {
        return OUT_OF_MEMORY();
    }
    *name = memcpy(copy, text, length + 1);
    return PAWL_OK;
}

/* Checks an array of names, or of objects with names, and makes room for its elements. */
static pawl_status begin_list(const Reading *reading, const Node *list, size_t most,
                              size_t element_bytes, void **elements) {
    PAWL_TRY(documents_expect(reading->documents, list, JSON_ARRAY));
    const size_t count = json_array_size(list->value);
    if (count == 0 || count > most) {
        return REFUSE_AT(reading->documents, list->text, "\"%s\" needs 1 to %zu elements",
                         list->key, most);
    }
    FOR_EACH_CHILD(element, list) {
        const json_t *name = json_is_string(element->value)
                                 ? element->value
                                 : json_object_get(element->value, "name");
        for (const Node *earlier = list + 1; name != NULL && earlier < element;
             earlier += earlier->span) {
            if (json_equal(name, earlier->value) ||
                json_equal(name, json_object_get(earlier->value, "name"))) {
                return REFUSE_AT(reading->documents, element->text,
                                 "an earlier one of these %s has the same name", list->key);
            }
        }
    }
    *elements = layout_allocate(reading->layout, count, element_bytes);
    return *elements != NULL ? PAWL_OK : OUT_OF_MEMORY();
}

/* Returns what is wrong with a field's flags, or null. The library checks this too, but its
 * messages use the C names and give no line. */
static const char *flags_fault(const pawl_field *field, pawl_storage storage) {
    if (field->flags == 0) {
        return NULL;
    }
    if ((field->flags & PAWL_CASCADE) != 0 && field->type != PAWL_LINK) {
        return "only a link can cascade";
    }
    if (field->type == PAWL_BYTES || (field->type != PAWL_TEXT && element_count(field) > 1)) {
        return "an array or bytes cannot have an index";
    }
    return field->flags != PAWL_INDEXED && storage != PAWL_VERSIONED
               ? "a unique index or a cascade needs a component whose mode is \"versioned\""
               : NULL;
}

static pawl_status read_field(const Reading *reading, const Node *object, pawl_storage storage,
                              pawl_field *fields, size_t number) {
    enum { NAME, TYPE, SIZE, COUNT, INDEX, CASCADE, OFFSET, KEYS };
    static const char *const keys[KEYS] = {"name",  "type",    "size",  "count",
                                           "index", "cascade", "offset"};
    const Documents *documents = reading->documents;
    const Node *members[KEYS];
    pawl_field *field = &fields[number];
    uint32_t type = 0;
    uint32_t count = 1;
    uint32_t cascades = 0;
    PAWL_TRY(documents_members(documents, object, "a field", keys, KEYS, 2, members));
    PAWL_TRY(read_name(reading, members[NAME], &field->name));
    PAWL_TRY(read_word(reading, members[TYPE], type_words, PAWL_COUNT(type_words), &type));
    field->type = (pawl_type)type;
    const bool is_sized = is_byte_string(field->type);
    if (members[is_sized ? COUNT : SIZE] != NULL || (is_sized && members[SIZE] == NULL)) {
        return REFUSE_AT(documents, object->text, "field \"%s\": %s", field->name,
                         is_sized
                             ? "text and bytes need a \"size\" in bytes, and take no \"count\""
                             : "only text and bytes have a \"size\"; an array has a \"count\"");
    }
    PAWL_TRY(read_number(reading, members[is_sized ? SIZE : COUNT], 1, &count));
    field->size = count * element_size(field->type);
    field->offset = natural_offset(fields, number);
    PAWL_TRY(read_number(reading, members[OFFSET], 0, &field->offset));
    PAWL_TRY(
        read_word(reading, members[INDEX], index_words, PAWL_COUNT(index_words), &field->flags));
    PAWL_TRY(read_word(reading, members[CASCADE], switch_words, 2, &cascades));
    field->flags |= cascades != 0 ? PAWL_CASCADE : 0;
    const char *fault = flags_fault(field, storage);
    return fault == NULL
               ? PAWL_OK
               : REFUSE_AT(documents, object->text, "field \"%s\": %s", field->name, fault);
}

static pawl_status read_component(const Reading *reading, const Node *object,
                                  pawl_component *component) {
    enum { NAME, FIELDS, MODE, SIZE, KEYS };
    static const char *const keys[KEYS] = {"name", "fields", "mode", "size"};
    const Node *members[KEYS];
    uint32_t mode = PAWL_VERSIONED;
    void *fields = NULL;
    PAWL_TRY(documents_members(reading->documents, object, "a component", keys, KEYS, 2, members));
    PAWL_TRY(read_name(reading, members[NAME], &component->name));
    PAWL_TRY(read_word(reading, members[MODE], mode_words, PAWL_COUNT(mode_words), &mode));
    PAWL_TRY(begin_list(reading, members[FIELDS], PAWL_MAX_COMPONENT_FIELDS, sizeof(pawl_field),
                        &fields));
    component->storage = (pawl_storage)mode;
    component->fields = fields;
    FOR_EACH_CHILD(field, members[FIELDS]) {
        PAWL_TRY(read_field(reading, field, component->storage, fields, component->field_count++));
    }
    component->size = natural_size(component);
    return read_number(reading, members[SIZE], 1, &component->size);
}

/* Appends "Component.field" to a list with commas. The library checks what it names. */
static pawl_status append_field(const Reading *reading, const Node *node, char *list) {
    PAWL_TRY(documents_expect(reading->documents, node, JSON_STRING));
    const char *name = json_string_value(node->value);
    if (strlen(name) >= FIELD_NAME_BYTES || strchr(name, '.') == NULL ||
        strchr(name, ',') != NULL) {
        return REFUSE_AT(reading->documents, node->text, "%s is not a \"Component.field\"",
                         cell_excerpt(name).text);
    }
    stpcpy(stpcpy(list + strlen(list), list[0] != '\0' ? "," : ""), name);
    return PAWL_OK;
}

/* Reads one field name, or an array of up to `most`. A null node leaves `fields` unchanged. */
static pawl_status read_fields(const Reading *reading, const Node *node, size_t most,
                               const char **fields) {
    void *list = NULL;
    if (node == NULL) {
        return PAWL_OK;
    }
    if (most > 1 && json_is_array(node->value)) {
        PAWL_TRY(begin_list(reading, node, most, FIELD_NAME_BYTES, &list));
        *fields = list;
        FOR_EACH_CHILD(element, node) {
            PAWL_TRY(append_field(reading, element, list));
        }
        return PAWL_OK;
    }
    *fields = list = layout_allocate(reading->layout, 1, FIELD_NAME_BYTES);
    return list != NULL ? append_field(reading, node, list) : OUT_OF_MEMORY();
}

static pawl_status read_archetype(const Reading *reading, const Node *object,
                                  pawl_archetype *archetype) {
    enum { NAME, COMPONENTS, POSITION, REALM, OBSERVES, KEYS };
    static const char *const keys[KEYS] = {"name", "components", "position", "realm", "observes"};
    const Documents *documents = reading->documents;
    const Node *members[KEYS];
    void *list = NULL;
    PAWL_TRY(documents_members(documents, object, "an archetype", keys, KEYS, POSITION, members));
    PAWL_TRY(read_name(reading, members[NAME], &archetype->name));
    PAWL_TRY(begin_list(reading, members[COMPONENTS], PAWL_MAX_ARCHETYPE_COMPONENTS,
                        PAWL_MAX_NAME_BYTES + 1, &list));
    archetype->components = list;
    char *end = list;
    FOR_EACH_CHILD(element, members[COMPONENTS]) {
        PAWL_TRY(documents_expect(documents, element, JSON_STRING));
        const char *name = json_string_value(element->value);
        /* The library declares its own component where the schema does not. */
        if (layout_find_component(reading->layout, name, strlen(name)) == NULL &&
            strcmp(name, "pawl_realm") != 0) {
            return REFUSE_AT(documents, element->text, "the schema has no component %s",
                             cell_excerpt(name).text);
        }
        end = stpcpy(stpcpy(end, end != list ? "," : ""), name);
    }
    uint32_t observes = 0;
    PAWL_TRY(read_fields(reading, members[POSITION], MAX_AXES, &archetype->position));
    PAWL_TRY(read_fields(reading, members[REALM], 1, &archetype->realm));
    PAWL_TRY(read_word(reading, members[OBSERVES], switch_words, 2, &observes));
    archetype->observes = observes != 0;
    return PAWL_OK;
}

pawl_status schema_form_read(Layout *layout, const Documents *documents, const Node *object) {
    enum { COMPONENTS, ARCHETYPES, VERSION, KEYS };
    static const char *const keys[KEYS] = {"components", "archetypes", "schema_version"};
    const Reading reading = {layout, documents};
    const Node *members[KEYS];
    void *elements = NULL;
    PAWL_TRY(documents_members(documents, object, "a schema", keys, KEYS, VERSION, members));
    uint64_t version = 0;
    if (members[VERSION] != NULL) {
        PAWL_TRY(documents_integer(documents, members[VERSION], 0, UINT32_MAX, &version));
    }
    layout->version = (uint32_t)version;
    PAWL_TRY(begin_list(&reading, members[COMPONENTS], PAWL_MAX_COMPONENTS, sizeof(pawl_component),
                        &elements));
    layout->components = elements;
    FOR_EACH_CHILD(element, members[COMPONENTS]) {
        PAWL_TRY(read_component(&reading, element, &layout->components[layout->component_count++]));
    }
    PAWL_TRY(begin_list(&reading, members[ARCHETYPES], PAWL_MAX_ARCHETYPES, sizeof(pawl_archetype),
                        &elements));
    layout->archetypes = elements;
    FOR_EACH_CHILD(element, members[ARCHETYPES]) {
        PAWL_TRY(read_archetype(&reading, element, &layout->archetypes[layout->archetype_count++]));
    }
    return PAWL_OK;
}

pawl_status schema_form_build(const Layout *layout, const Documents *documents, const char *path,
                              const pawl_options *options, pawl_builder **builder) {
    const pawl_options declared = layout_options(layout, options);
    const pawl_status status = pawl_builder_begin(path, &declared, builder);
    return status == PAWL_INVALID || status == PAWL_LIMIT
               ? FAILURE(status, "cannot make a world from %s: %s", lines_name(documents->lines),
                         pawl_last_error())
               : status;
}

/* Writing. Names need no escapes. */

static void write_field(FILE *file, const pawl_field *fields, size_t number) {
    const pawl_field *field = &fields[number];
    fprintf(file, "{\"name\":\"%s\",\"type\":\"%s\"", field->name, type_words[field->type]);
    if (is_byte_string(field->type)) {
        fprintf(file, ",\"size\":%" PRIu32, field->size);
    } else if (element_count(field) > 1) {
        fprintf(file, ",\"count\":%" PRIu32, element_count(field));
    }
    const bool is_unique = (field->flags & PAWL_UNIQUE) != 0;
    if (is_unique || field->flags == PAWL_INDEXED) {
        fprintf(file, ",\"index\":\"%s\"", index_words[is_unique ? PAWL_UNIQUE : PAWL_INDEXED]);
    }
    if ((field->flags & PAWL_CASCADE) != 0) {
        fputs(",\"cascade\":true", file);
    }
    if (field->offset != natural_offset(fields, number)) {
        fprintf(file, ",\"offset\":%" PRIu32, field->offset);
    }
    putc('}', file);
}

static void begin_element(FILE *file, size_t number, bool one_line, int indent) {
    fputs(number > 0 ? "," : "", file);
    if (!one_line) {
        fprintf(file, "\n%*s", indent, "");
    }
}

static void write_component(FILE *file, const pawl_component *component, bool one_line) {
    fprintf(file, "{\"name\":\"%s\",\"mode\":\"%s\",", component->name,
            mode_words[component->storage]);
    if (component->size != natural_size(component)) {
        fprintf(file, "\"size\":%" PRIu32 ",", component->size);
    }
    fputs("\"fields\":[", file);
    for (size_t i = 0; i < component->field_count; i++) {
        begin_element(file, i, one_line, 4);
        write_field(file, component->fields, i);
    }
    fputs("]}", file);
}

static void write_names(FILE *file, const char *key, const char *list) {
    fprintf(file, ",\"%s\":[\"", key);
    for (const char *at = list; *at != '\0'; at++) {
        fputs(*at == ',' ? "\",\"" : (char[]){*at, '\0'}, file);
    }
    fputs("\"]", file);
}

static void write_archetype(FILE *file, const pawl_archetype *archetype) {
    fprintf(file, "{\"name\":\"%s\"", archetype->name);
    write_names(file, "components", archetype->components);
    if (archetype->position != NULL) {
        write_names(file, "position", archetype->position);
    }
    if (archetype->realm != NULL) {
        fprintf(file, ",\"realm\":\"%s\"", archetype->realm);
    }
    fputs(archetype->observes ? ",\"observes\":true}" : "}", file);
}

void schema_form_write(FILE *file, const Layout *layout, bool one_line) {
    putc('{', file);
    if (layout->version > 0) {
        fprintf(file, "\"schema_version\":%" PRIu32 ",%s", layout->version, one_line ? "" : "\n ");
    }
    fputs("\"components\":[", file);
    for (size_t i = 0; i < layout->component_count; i++) {
        begin_element(file, i, one_line, 2);
        write_component(file, &layout->components[i], one_line);
    }
    fputs(one_line ? "],\"archetypes\":[" : "],\n \"archetypes\":[", file);
    for (size_t i = 0; i < layout->archetype_count; i++) {
        begin_element(file, i, one_line, 2);
        write_archetype(file, &layout->archetypes[i]);
    }
    fputs("]}", file);
}
