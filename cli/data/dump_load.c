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
    Draft draft;    /* for the archetype of the last entity */
    char *disabled; /* room for a list of all components */
    uint64_t entities;
    uint64_t events;
} Loader;

/* Passes on the builder's status. If the builder refused a value, the message gains the line and
 * column of `at`, as for REFUSE_AT. */
static pawl_status blame(const Loader *loader, const char *at, pawl_status status) {
    return status == PAWL_INVALID || status == PAWL_LIMIT
               ? REFUSE_AT(loader->documents, at, "%s", pawl_last_error())
               : status;
}

static pawl_status read_counters(const Loader *loader, const Node *counters) {
    PAWL_TRY(documents_expect(loader->documents, counters, JSON_OBJECT));
    FOR_EACH_CHILD(counter, counters) {
        uint64_t value = 0;
        PAWL_TRY(documents_integer(loader->documents, counter, 0, INT64_MAX, &value));
        PAWL_TRY(blame(loader, counter->name,
                       pawl_builder_set_counter(loader->builder, counter->key, value)));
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
    loader->disabled =
        layout_allocate(&loader->layout, loader->layout.component_count, PAWL_MAX_NAME_BYTES + 1);
    return loader->disabled != NULL ? read_counters(loader, members[COUNTERS]) : OUT_OF_MEMORY();
}

static pawl_status read_fields(const Documents *documents, const Node *object, Part *part) {
    const pawl_component *component = part->component;
    const size_t count = component->storage != PAWL_TRANSIENT ? component->field_count : 0;
    const char *keys[PAWL_MAX_COMPONENT_FIELDS];
    const Node *members[PAWL_MAX_COMPONENT_FIELDS];
    if (count == 0) {
        return json_is_object(object->value) && json_object_size(object->value) == 0
                   ? PAWL_OK
                   : REFUSE_AT(documents, object->text, "%s stores no value; write it as {}",
                               component->name);
    }
    for (size_t i = 0; i < count; i++) {
        keys[i] = component->fields[i].name;
    }
    PAWL_TRY(documents_members(documents, object, component->name, keys, count, count, members));
    part_clear(part);
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(value_from_node(&part->slots[i], documents, members[i],
                                 (ValueRules){.unchecked = true}));
    }
    return PAWL_OK;
}

static pawl_status read_components(const Documents *documents, const Node *object, Draft *draft) {
    const char *keys[PAWL_MAX_COMPONENTS] = {NULL};
    const Node *members[PAWL_MAX_COMPONENTS];
    Part *parts[PAWL_MAX_COMPONENTS];
    size_t count = 0;
    size_t required = 0;
    for (Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        const pawl_component *component = part->component;
        part->is_present = part->is_enabled = !component->attachable;
        if (component->storage != PAWL_TRANSIENT || component->attachable) {
            keys[count] = component->name;
            parts[count++] = part;
            required += !component->attachable;
        }
    }
    PAWL_TRY(
        documents_members(documents, object, draft->archetype, keys, count, required, members));
    for (size_t i = 0; i < count; i++) {
        if (members[i] != NULL) {
            parts[i]->is_present = parts[i]->is_enabled = true;
            PAWL_TRY(read_fields(documents, members[i], parts[i]));
        }
    }
    return PAWL_OK;
}

static pawl_status read_disabled(Loader *loader, const Node *array) {
    const Documents *documents = loader->documents;
    const Draft *draft = &loader->draft;
    PAWL_TRY(documents_expect(documents, array, JSON_ARRAY));
    char *end = loader->disabled;
    FOR_EACH_CHILD(element, array) {
        PAWL_TRY(documents_expect(documents, element, JSON_STRING));
        const char *name = json_string_value(element->value);
        size_t part = 0;
        while (part < draft->count && strcmp(draft->parts[part].component->name, name) != 0) {
            part++;
        }
        if (part == draft->count || !draft->parts[part].is_enabled) {
            return REFUSE_AT(documents, element->text, "%s is no component of %s%s, or comes twice",
                             cell_excerpt(name).text, part < draft->count ? "this " : "",
                             draft->archetype);
        }
        draft->parts[part].is_enabled = false;
        end = stpcpy(stpcpy(end, end != loader->disabled ? "," : ""), name);
    }
    return PAWL_OK;
}

/* A dump has the entities of each archetype together, so one draft at a time is enough. */
static pawl_status choose_draft(Loader *loader, const Node *node) {
    PAWL_TRY(documents_expect(loader->documents, node, JSON_STRING));
    const char *name = json_string_value(node->value);
    if (loader->draft.archetype != NULL && strcmp(loader->draft.archetype, name) == 0) {
        return PAWL_OK;
    }
    size_t number = 0;
    PAWL_TRY(blame(loader, node->name, layout_find_archetype(&loader->layout, name, &number)));
    entity_draft_free(&loader->draft);
    return entity_draft_prepare(&loader->draft, &loader->layout, number);
}

static Slot *find_unbounded(const Draft *draft, const char *name) {
    for (const Part *part = draft->parts; part < draft->parts + draft->count; part++) {
        for (size_t i = 0; part->is_present && i < part->component->field_count; i++) {
            Slot *slot = &part->slots[i];
            if (field_is_unbounded(slot->field) && strcmp(slot->name, name) == 0) {
                return slot;
            }
        }
    }
    return NULL;
}

/* Reads a line with more of the current entity's contents. */
static pawl_status read_piece(Loader *loader) {
    enum { APPEND, VALUE, KEYS };
    static const char *const keys[KEYS] = {"append", "value"};
    Documents *documents = loader->documents;
    const Node *object = NULL;
    const Node *members[KEYS];
    PAWL_TRY(documents_next(documents, &object));
    if (object == NULL || json_object_get(object->value, keys[APPEND]) == NULL) {
        return REFUSE_AT(
            documents, object != NULL ? object->text : NULL,
            "a line with \"append\" is missing: the entity above counts them in \"more\"");
    }
    PAWL_TRY(documents_members(documents, object, "a piece of a value", keys, KEYS, KEYS, members));
    PAWL_TRY(documents_expect(documents, members[APPEND], JSON_STRING));
    const char *name = json_string_value(members[APPEND]->value);
    Slot *slot = find_unbounded(&loader->draft, name);
    return slot != NULL
               ? value_from_node(slot, documents, members[VALUE], (ValueRules){.unchecked = true})
               : REFUSE_AT(documents, members[APPEND]->text,
                           "%s is no unbounded field of the entity above", cell_excerpt(name).text);
}

static pawl_status read_entity(Loader *loader, const Node *object) {
    enum { ID, ARCHETYPE, COMPONENTS, DISABLED, MORE, KEYS };
    static const char *const keys[KEYS] = {"id", "archetype", "components", "disabled", "more"};
    const Documents *documents = loader->documents;
    Draft *draft = &loader->draft;
    const Node *members[KEYS];
    pawl_entity entity = {0};
    uint64_t more = 0;
    PAWL_TRY(documents_members(documents, object, "an entity", keys, KEYS, DISABLED, members));
    PAWL_TRY(documents_integer(documents, members[ID], 1, INT64_MAX, &entity.id));
    PAWL_TRY(choose_draft(loader, members[ARCHETYPE]));
    PAWL_TRY(read_components(documents, members[COMPONENTS], draft));
    loader->disabled[0] = '\0';
    if (members[DISABLED] != NULL) {
        PAWL_TRY(read_disabled(loader, members[DISABLED]));
    }
    if (members[MORE] != NULL) {
        PAWL_TRY(documents_integer(documents, members[MORE], 0, INT64_MAX, &more));
    }
    /* The entity's nodes end with the next line, and its last line then takes the blame. */
    const char *at = more == 0 ? object->name : NULL;
    for (; more > 0; more--) {
        PAWL_TRY(read_piece(loader));
    }
    loader->entities++;
    const size_t count = entity_draft_list_initials(draft);
    return blame(loader, at,
                 pawl_builder_add(loader->builder, entity, draft->archetype, draft->initials, count,
                                  loader->disabled));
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
    entity_draft_free(&loader.draft);
    layout_free(&loader.layout);
    return status;
}
