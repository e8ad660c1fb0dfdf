#include "cli/data/dump.h"

#include "cli/data/dump_queues.h"
#include "cli/data/schema_form.h"
#include "cli/data/values.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Documents *documents;
    Layout layout;
    pawl_builder *builder;
    Draft *drafts; /* one for each archetype, prepared for its first entity */
    uint64_t entities;
    uint64_t events;
} Loader;

/* Passes on the builder's status. If the builder refused a value, the message gains the node's line
 * and column. */
static pawl_status blame(const Loader *loader, const Node *node, pawl_status status) {
    return status == PAWL_INVALID
               ? REFUSE_AT(loader->documents, node->name, "%s", pawl_last_error())
               : status;
}

static pawl_status read_counters(const Loader *loader, const Node *counters) {
    PAWL_TRY(documents_expect(loader->documents, counters, JSON_OBJECT));
    FOR_EACH_CHILD(counter, counters) {
        uint64_t value = 0;
        PAWL_TRY(documents_integer(loader->documents, counter, 0, INT64_MAX, &value));
        PAWL_TRY(
            blame(loader, counter, pawl_builder_set_counter(loader->builder, counter->key, value)));
    }
    return PAWL_OK;
}

static pawl_status read_header(Loader *loader, const char *path, const pawl_options *options) {
    enum { VERSION, SCHEMA, COUNTERS, KEYS };
    static const char *const keys[KEYS] = {"pawl_dump", "schema", "counters"};
    Documents *documents = loader->documents;
    const Node *header = NULL;
    const Node *members[KEYS];
    PAWL_TRY(documents_next(documents, &header));
    const json_t *version = header != NULL ? json_object_get(header->value, keys[VERSION]) : NULL;
    if (version == NULL) {
        return REFUSE_AT(documents, header != NULL ? header->text : NULL,
                         "this is not the first line of a `pawl dump`; `pawl import` takes rows");
    }
    if (json_number_value(version) != 1 && json_number_value(version) != DUMP_VERSION) {
        return REFUSE_AT(
            documents, header->text,
            "this pawl reads dumps whose \"pawl_dump\" is 1 or %d; a later form needs a later pawl",
            DUMP_VERSION);
    }
    PAWL_TRY(documents_members(documents, header, "the header", keys, KEYS, KEYS, members));
    PAWL_TRY(schema_form_read(&loader->layout, documents, members[SCHEMA]));
    PAWL_TRY(schema_form_build(&loader->layout, documents, path, options, &loader->builder));
    loader->drafts =
        layout_allocate(&loader->layout, loader->layout.archetype_count, sizeof(Draft));
    return loader->drafts != NULL ? read_counters(loader, members[COUNTERS]) : OUT_OF_MEMORY();
}

static pawl_status read_fields(const Documents *documents, const Node *object,
                               const pawl_component *component, uint8_t *value) {
    const size_t count = component->field_count;
    const char *keys[PAWL_MAX_COMPONENT_FIELDS];
    const Node *members[PAWL_MAX_COMPONENT_FIELDS];
    for (size_t i = 0; i < count; i++) {
        keys[i] = component->fields[i].name;
    }
    PAWL_TRY(documents_members(documents, object, component->name, keys, count, count, members));
    for (size_t i = 0; i < count; i++) {
        const pawl_field *field = &component->fields[i];
        PAWL_TRY(value_from_node(field, documents, members[i], (ValueRules){.unchecked = true},
                                 value + field->offset));
    }
    return PAWL_OK;
}

static pawl_status read_components(const Documents *documents, const Node *object, Draft *draft) {
    const char *keys[PAWL_MAX_ARCHETYPE_COMPONENTS];
    const Node *members[PAWL_MAX_ARCHETYPE_COMPONENTS];
    size_t parts[PAWL_MAX_ARCHETYPE_COMPONENTS];
    size_t count = 0;
    for (size_t part = 0; part < draft->count; part++) {
        if (draft->components[part]->storage != PAWL_TRANSIENT) {
            keys[count] = draft->components[part]->name;
            parts[count++] = part;
        }
    }
    PAWL_TRY(documents_members(documents, object, draft->archetype, keys, count, count, members));
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(read_fields(documents, members[i], draft->components[parts[i]],
                             draft->values[parts[i]]));
    }
    return PAWL_OK;
}

typedef struct {
    char text[PAWL_MAX_ARCHETYPE_COMPONENTS * (PAWL_MAX_NAME_BYTES + 1)];
} NameList;

static pawl_status read_disabled(const Documents *documents, const Node *array, const Draft *draft,
                                 NameList *list) {
    PAWL_TRY(documents_expect(documents, array, JSON_ARRAY));
    bool listed[PAWL_MAX_ARCHETYPE_COMPONENTS] = {false};
    char *end = list->text;
    FOR_EACH_CHILD(element, array) {
        PAWL_TRY(documents_expect(documents, element, JSON_STRING));
        const char *name = json_string_value(element->value);
        size_t part = 0;
        while (part < draft->count && strcmp(draft->components[part]->name, name) != 0) {
            part++;
        }
        if (part == draft->count || listed[part]) {
            return REFUSE_AT(documents, element->text, "%s is no component of %s, or comes twice",
                             cell_excerpt(name).text, draft->archetype);
        }
        listed[part] = true;
        end = stpcpy(stpcpy(end, end != list->text ? "," : ""), name);
    }
    return PAWL_OK;
}

static pawl_status find_draft(Loader *loader, const Node *name, Draft **draft) {
    size_t number = 0;
    PAWL_TRY(documents_expect(loader->documents, name, JSON_STRING));
    PAWL_TRY(
        blame(loader, name,
              layout_find_archetype(&loader->layout, json_string_value(name->value), &number)));
    *draft = &loader->drafts[number];
    return (*draft)->archetype != NULL ? PAWL_OK : draft_prepare(*draft, &loader->layout, number);
}

static pawl_status read_entity(Loader *loader, const Node *object) {
    enum { ID, ARCHETYPE, COMPONENTS, DISABLED, KEYS };
    static const char *const keys[KEYS] = {"id", "archetype", "components", "disabled"};
    const Documents *documents = loader->documents;
    const Node *members[KEYS];
    pawl_entity entity = {0};
    Draft *draft = NULL;
    NameList disabled;
    disabled.text[0] = '\0';
    PAWL_TRY(documents_members(documents, object, "an entity", keys, KEYS, DISABLED, members));
    PAWL_TRY(documents_integer(documents, members[ID], 1, INT64_MAX, &entity.id));
    PAWL_TRY(find_draft(loader, members[ARCHETYPE], &draft));
    PAWL_TRY(read_components(documents, members[COMPONENTS], draft));
    if (members[DISABLED] != NULL) {
        PAWL_TRY(read_disabled(documents, members[DISABLED], draft, &disabled));
    }
    pawl_initial values[PAWL_MAX_ARCHETYPE_COMPONENTS];
    for (size_t part = 0; part < draft->count; part++) {
        values[part] = draft_initial(draft, part);
    }
    loader->entities++;
    return blame(loader, object,
                 pawl_builder_add(loader->builder, entity, draft->archetype, values, draft->count,
                                  disabled.text));
}

static pawl_status read_trailer(const Loader *loader, const Node *object) {
    enum { END, ENTITIES, EVENTS, KEYS };
    static const char *const keys[KEYS] = {"end", "entities", "events"};
    Documents *documents = loader->documents;
    const Node *members[KEYS];
    uint64_t count = 0;
    PAWL_TRY(documents_members(documents, object, "the trailer", keys, KEYS, EVENTS, members));
    PAWL_TRY(documents_integer(documents, members[ENTITIES], 0, INT64_MAX, &count));
    if (count != loader->entities) {
        return REFUSE_AT(documents, members[ENTITIES]->text,
                         "the dump should have %" PRIu64 " entities, and has %" PRIu64
                         "; if you added or removed some, correct this number",
                         count, loader->entities);
    }
    count = 0;
    if (members[EVENTS] != NULL) {
        PAWL_TRY(documents_integer(documents, members[EVENTS], 0, INT64_MAX, &count));
    }
    if (count != loader->events) {
        return REFUSE_AT(documents, object->text,
                         "the dump should have %" PRIu64 " events, and has %" PRIu64
                         "; if you added or removed some, correct \"events\" in this line",
                         count, loader->events);
    }
    PAWL_TRY(documents_next(documents, &object));
    return object == NULL ? PAWL_OK
                          : REFUSE_AT(documents, object->text, "more follows the dump's last line");
}

static pawl_status read_body(Loader *loader, const pawl_options *options) {
    const LineReader *lines = loader->documents->lines;
    for (;;) {
        const Node *object = NULL;
        PAWL_TRY(documents_next(loader->documents, &object));
        if (object == NULL) {
            return REFUSE_AT(loader->documents, NULL,
                             "the dump is cut short: its last line, with \"end\", is missing");
        }
        if (json_object_get(object->value, "end") != NULL) {
            return read_trailer(loader, object);
        }
        PAWL_TRY(json_object_get(object->value, "queue") != NULL
                     ? dump_read_queue(loader->documents, object, loader->builder, &loader->events)
                     : read_entity(loader, object));
        PAWL_TRY(
            note_progress(options, "reading", lines_bytes_read(lines), lines_bytes_total(lines)));
    }
}

pawl_status dump_load(Documents *documents, const char *path, const pawl_options *options,
                      uint64_t *entities) {
    Loader loader = {.documents = documents};
    pawl_status status = read_header(&loader, path, options);
    status = status == PAWL_OK ? read_body(&loader, options) : status;
    if (status == PAWL_OK) {
        status = pawl_builder_finish(loader.builder);
    } else {
        pawl_builder_cancel(loader.builder);
    }
    *entities = loader.entities;
    layout_free(&loader.layout);
    return status;
}
