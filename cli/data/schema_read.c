/* Reads the components and archetypes of a schema's JSON form. */
#include "cli/data/schema_words.h"
#include "cli/data/values.h"
#include "cli/table/cell.h"

#include <string.h>

enum { MAX_AXES = 3 };

/* Reads an array of names as a list with commas. The library checks what they name. */
static pawl_status read_names(const SchemaReader *reader, const Node *array, size_t least,
                              size_t most, bool are_fields, const char **names) {
    void *list = NULL;
    PAWL_TRY(schema_begin_list(reader, array, least, most, PAWL_MAX_NAME_BYTES + 1, &list));
    *names = list;
    char *end = list;
    FOR_EACH_CHILD(element, array) {
        const char *name = NULL;
        PAWL_TRY(schema_read_name(reader, element, are_fields, &name));
        end = stpcpy(stpcpy(end, end != list ? "," : ""), name);
    }
    return PAWL_OK;
}

static pawl_status read_indexes(const SchemaReader *reader, const Node *array,
                                pawl_component *component) {
    enum { FIELDS, UNIQUE, KEYS };
    static const char *const keys[KEYS] = {"fields", "unique"};
    void *elements = NULL;
    PAWL_TRY(schema_begin_list(reader, array, 0, PAWL_MAX_COMPONENT_INDEXES, sizeof(pawl_index),
                               &elements));
    component->indexes = elements;
    FOR_EACH_CHILD(object, array) {
        pawl_index *index = (pawl_index *)elements + component->index_count++;
        const Node *members[KEYS];
        PAWL_TRY(
            documents_members(reader->documents, object, "an index", keys, KEYS, UNIQUE, members));
        PAWL_TRY(
            read_names(reader, members[FIELDS], 2, PAWL_MAX_INDEX_FIELDS, true, &index->fields));
        PAWL_TRY(schema_read_switch(reader, members[UNIQUE], &index->unique));
        if (index->unique && component->storage != PAWL_VERSIONED) {
            return REFUSE_AT(reader->documents, object->text,
                             "a unique index needs a component whose mode is \"versioned\"");
        }
    }
    return PAWL_OK;
}

static pawl_status read_default(const SchemaReader *reader, const Node *object,
                                pawl_component *component) {
    if (!component->singleton) {
        return REFUSE_AT(reader->documents, object->name,
                         "only a component with \"singleton\":true has a \"default\"");
    }
    if (component->size > PAWL_MAX_COMPONENT_BYTES) {
        return PAWL_OK; /* the library refuses the component */
    }
    uint8_t *value = layout_allocate(reader->layout, component->size, 1);
    component->default_value = value;
    return value != NULL ? value_from_object(component, reader->documents, object, value)
                         : OUT_OF_MEMORY();
}

static pawl_status read_component(const SchemaReader *reader, const Node *object,
                                  pawl_component *component) {
    enum { NAME, FIELDS, MODE, SIZE, ATTACHABLE, ATTACHES_TO, SINGLETON, DEFAULT, INDEXES, KEYS };
    static const char *const keys[KEYS] = {"name",      "fields",     "mode",
                                           "size",      "attachable", "attaches_to",
                                           "singleton", "default",    "indexes"};
    const Node *members[KEYS];
    uint32_t mode = PAWL_VERSIONED;
    pawl_shape shape = {0};
    PAWL_TRY(
        documents_members(reader->documents, object, "a component", keys, KEYS, FIELDS, members));
    PAWL_TRY(schema_read_name(reader, members[NAME], false, &component->name));
    PAWL_TRY(schema_read_word(reader, members[MODE], mode_words, PAWL_COUNT(mode_words), &mode));
    component->storage = (pawl_storage)mode;
    PAWL_TRY(
        schema_read_struct(reader, members[FIELDS], members[SIZE], component->storage, 0, &shape));
    component->fields = shape.field_count > 0 ? shape.fields : NULL;
    component->field_count = shape.field_count;
    component->size = shape.size;
    PAWL_TRY(schema_read_switch(reader, members[ATTACHABLE], &component->attachable));
    PAWL_TRY(schema_read_switch(reader, members[SINGLETON], &component->singleton));
    if (members[ATTACHES_TO] != NULL && !component->attachable) {
        return REFUSE_AT(reader->documents, members[ATTACHES_TO]->name,
                         "\"attaches_to\" needs \"attachable\":true");
    }
    if (members[ATTACHES_TO] != NULL) {
        PAWL_TRY(read_names(reader, members[ATTACHES_TO], 1, PAWL_MAX_ARCHETYPES, false,
                            &component->attaches_to));
    }
    if (members[INDEXES] != NULL) {
        PAWL_TRY(read_indexes(reader, members[INDEXES], component));
    }
    return members[DEFAULT] != NULL ? read_default(reader, members[DEFAULT], component) : PAWL_OK;
}

/* Appends "Component.field" to a list with commas. The library checks what it names. */
static pawl_status append_field(const SchemaReader *reader, const Node *node, char *list) {
    PAWL_TRY(documents_expect(reader->documents, node, JSON_STRING));
    const char *name = json_string_value(node->value);
    if (strlen(name) >= FIELD_PATH_SIZE || strchr(name, '.') == NULL || strchr(name, ',') != NULL) {
        return REFUSE_AT(reader->documents, node->text, "%s is not a \"Component.field\"",
                         cell_excerpt(name).text);
    }
    stpcpy(stpcpy(list + strlen(list), list[0] != '\0' ? "," : ""), name);
    return PAWL_OK;
}

/* Reads one field name, or an array of up to `most`. A null node leaves `fields` unchanged. */
static pawl_status read_fields(const SchemaReader *reader, const Node *node, size_t most,
                               const char **fields) {
    void *list = NULL;
    if (node == NULL) {
        return PAWL_OK;
    }
    if (most > 1 && json_is_array(node->value)) {
        PAWL_TRY(schema_begin_list(reader, node, 1, most, FIELD_PATH_SIZE, &list));
        *fields = list;
        FOR_EACH_CHILD(element, node) {
            PAWL_TRY(append_field(reader, element, list));
        }
        return PAWL_OK;
    }
    *fields = list = layout_allocate(reader->layout, 1, FIELD_PATH_SIZE);
    return list != NULL ? append_field(reader, node, list) : OUT_OF_MEMORY();
}

static pawl_status read_archetype(const SchemaReader *reader, const Node *object,
                                  pawl_archetype *archetype) {
    enum { NAME, COMPONENTS, POSITION, REALM, OBSERVES, KEYS };
    static const char *const keys[KEYS] = {"name", "components", "position", "realm", "observes"};
    const Documents *documents = reader->documents;
    const Node *members[KEYS];
    void *list = NULL;
    PAWL_TRY(documents_members(documents, object, "an archetype", keys, KEYS, POSITION, members));
    PAWL_TRY(schema_read_name(reader, members[NAME], false, &archetype->name));
    PAWL_TRY(schema_begin_list(reader, members[COMPONENTS], 1, PAWL_MAX_ARCHETYPE_COMPONENTS,
                               PAWL_MAX_NAME_BYTES + 1, &list));
    archetype->components = list;
    char *end = list;
    FOR_EACH_CHILD(element, members[COMPONENTS]) {
        PAWL_TRY(documents_expect(documents, element, JSON_STRING));
        const char *name = json_string_value(element->value);
        /* The library declares its own component where the schema does not. */
        if (layout_find_component(reader->layout, name, strlen(name)) == NULL &&
            strcmp(name, "pawl_realm") != 0) {
            return REFUSE_AT(documents, element->text, "the schema has no component %s",
                             cell_excerpt(name).text);
        }
        end = stpcpy(stpcpy(end, end != list ? "," : ""), name);
    }

    PAWL_TRY(read_fields(reader, members[POSITION], MAX_AXES, &archetype->position));
    PAWL_TRY(read_fields(reader, members[REALM], 1, &archetype->realm));
    return schema_read_switch(reader, members[OBSERVES], &archetype->observes);
}

/* A singleton has an archetype of its own name, which the form need not list. */
static pawl_status add_singleton_archetypes(Layout *layout) {
    pawl_archetype *archetypes = layout_allocate(
        layout, layout->archetype_count + layout->component_count, sizeof *archetypes);
    if (archetypes == NULL) {
        return OUT_OF_MEMORY();
    }
    layout->archetypes =
        memcpy(archetypes, layout->archetypes, layout->archetype_count * sizeof *archetypes);
    for (size_t i = 0; i < layout->component_count; i++) {
        const char *name = layout->components[i].name;
        size_t number = 0;
        if (layout->components[i].singleton &&
            layout_find_archetype(layout, name, &number) != PAWL_OK) {
            archetypes[layout->archetype_count++] = (pawl_archetype)PAWL_ARCHETYPE(name, name);
        }
    }
    return PAWL_OK;
}

pawl_status schema_form_read(Layout *layout, const Documents *documents, const Node *object) {
    enum { COMPONENTS, ARCHETYPES, VERSION, KEYS };
    static const char *const keys[KEYS] = {"components", "archetypes", "schema_version"};
    const SchemaReader reader = {layout, documents};
    const Node *members[KEYS];
    void *elements = NULL;
    PAWL_TRY(documents_members(documents, object, "a schema", keys, KEYS, VERSION, members));
    uint64_t version = 0;
    if (members[VERSION] != NULL) {
        PAWL_TRY(documents_integer(documents, members[VERSION], 0, UINT32_MAX, &version));
    }
    layout->version = (uint32_t)version;
    PAWL_TRY(schema_begin_list(&reader, members[COMPONENTS], 1, PAWL_MAX_COMPONENTS,
                               sizeof(pawl_component), &elements));
    layout->components = elements;
    FOR_EACH_CHILD(element, members[COMPONENTS]) {
        PAWL_TRY(read_component(&reader, element, &layout->components[layout->component_count++]));
    }
    PAWL_TRY(schema_begin_list(&reader, members[ARCHETYPES], 0, PAWL_MAX_ARCHETYPES,
                               sizeof(pawl_archetype), &elements));
    layout->archetypes = elements;
    FOR_EACH_CHILD(element, members[ARCHETYPES]) {
        PAWL_TRY(read_archetype(&reader, element, &layout->archetypes[layout->archetype_count++]));
    }
    return add_singleton_archetypes(layout);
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
