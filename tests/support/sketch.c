#include "sketch.h"

#include "wreck.h"

#include "db/schema/schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARTS = 256 };

typedef struct named_type {
    const char *name;
    pawl_type type;
    uint32_t size;
    uint32_t alignment;
    pawl_shape shape; /* of a struct or an enum */
} named_type;

static struct {
    char text[16384];
    pawl_component components[MAX_PARTS];
    pawl_field fields[MAX_PARTS];
    pawl_archetype archetypes[MAX_PARTS];
    pawl_change changes[MAX_PARTS];
    pawl_index indexes[MAX_PARTS];
    pawl_enum_value values[MAX_PARTS];
    named_type types[MAX_PARTS];
    size_t field_count;
    size_t index_count;
    size_t value_count;
    size_t type_count;
} drawn;

static const named_type *find_type(const char *name) {
    static named_type plain;
    for (size_t i = 0; i < drawn.type_count; i++) {
        if (strcmp(drawn.types[i].name, name) == 0) {
            return &drawn.types[i];
        }
    }
    plain.type = PAWL_I8;
    while (strcmp(type_name(plain.type), name) != 0) {
        assert_in_range(plain.type++, PAWL_I8, PAWL_TEXT);
    }
    plain.size = plain.alignment = type_size(plain.type);
    return &plain;
}

static uint32_t read_flag(const char *word) {
    if (strcmp(word, "caseless") == 0) {
        return PAWL_CASELESS;
    }
    return word[0] == 'i' ? PAWL_INDEXED : PAWL_UNIQUE << (word[0] == 'c');
}

static pawl_field read_field(char *word, uint32_t offset, uint32_t *alignment) {
    pawl_field field = {.name = strsep(&word, ":")};
    char *count = strsep(&word, ":");
    const named_type *type = find_type(strsep(&count, "["));
    const bool is_unbounded = count != NULL && count[0] == ']';
    const uint32_t own_alignment = is_unbounded ? _Alignof(pawl_list) : type->alignment;
    field.type = type->type;
    field.shape = type->name != NULL ? &type->shape : NULL;
    field.offset = (uint32_t)round_up(offset, own_alignment);
    field.size = is_unbounded
                     ? sizeof(pawl_list)
                     : type->size * (count != NULL ? (uint32_t)strtoul(count, NULL, 10) : 1);
    field.flags = is_unbounded ? PAWL_UNBOUNDED : 0;
    while (word != NULL) {
        field.flags |= read_flag(strsep(&word, ":"));
    }
    *alignment = (uint32_t)max_u64(*alignment, own_alignment);
    return field;
}

/* Returns the alignment that the fields need. */
static uint32_t read_fields(char *words, pawl_component *component) {
    uint32_t alignment = 1;
    component->fields = &drawn.fields[drawn.field_count];
    component->indexes = &drawn.indexes[drawn.index_count];
    for (char *word; (word = strtok_r(NULL, " ", &words)) != NULL;) {
        assert_true(drawn.field_count < MAX_PARTS && drawn.index_count < MAX_PARTS);
        if (word[0] == '#') {
            const char *list = strsep(&word, ":") + 1;
            drawn.indexes[drawn.index_count++] = (pawl_index){list, word != NULL};
            component->index_count++;
            continue;
        }
        pawl_field *field = &drawn.fields[drawn.field_count++];
        *field = read_field(word, component->size, &alignment);
        component->size = field->offset + field->size;
        component->field_count++;
    }
    component->size = (uint32_t)round_up(component->size, alignment);
    return alignment;
}

static void read_enum(const char *name, char *words) {
    named_type type = *find_type(strtok_r(NULL, " ", &words));
    type.name = name;
    type.shape.values = &drawn.values[drawn.value_count];
    for (char *word; (word = strtok_r(NULL, " ", &words)) != NULL; type.shape.value_count++) {
        assert_true(drawn.value_count < MAX_PARTS);
        pawl_enum_value *named = &drawn.values[drawn.value_count++];
        named->name = strsep(&word, ":");
        named->value = word != NULL ? strtoll(word, NULL, 10) : 0;
    }
    drawn.types[drawn.type_count++] = type;
}

/* Reads a component, a struct or an enum. */
static void read_part(char *words, pawl_options *options) {
    static const char modes[] = "vstc";
    pawl_component component = {.name = strtok_r(words, " ", &words)};
    const char *mode = strtok_r(NULL, " ", &words);
    if (strcmp(mode, "enum") == 0) {
        read_enum(component.name, words);
        return;
    }
    const uint32_t alignment = read_fields(words, &component);
    if (strcmp(mode, "struct") == 0) {
        drawn.types[drawn.type_count++] =
            (named_type){component.name,
                         PAWL_STRUCT,
                         component.size,
                         alignment,
                         {component.fields, component.field_count, component.size, alignment}};
        return;
    }
    const char *hosts = strchr(mode, '>');
    component.storage = (pawl_storage)(strchr(modes, *mode) - modes);
    component.attachable = strstr(mode, "+attachable") != NULL;
    component.singleton = strstr(mode, "+singleton") != NULL;
    component.attaches_to = hosts != NULL ? hosts + 1 : NULL;
    drawn.components[options->component_count++] = component;
}

void declare(fixture *test, const char *sketch) {
    close_db(test);
    assert_in_range(snprintf(drawn.text, sizeof drawn.text, "%s", sketch), 1,
                    sizeof drawn.text - 1);
    pawl_options *options = &test->options;
    options->components = drawn.components;
    options->archetypes = drawn.archetypes;
    options->component_count = options->archetype_count = 0;
    drawn.field_count = drawn.index_count = drawn.value_count = drawn.type_count = 0;
    char *rest = drawn.text;
    for (char *part; (part = strtok_r(rest, ";", &rest)) != NULL;) {
        char *list = strchr(part, '=');
        if (list != NULL) {
            *list++ = '\0';
            pawl_archetype *archetype = &drawn.archetypes[options->archetype_count++];
            archetype->name = strtok_r(part, " ", &part);
            archetype->components = strsep(&list, "@");
            archetype->position = strsep(&list, "@");
            archetype->realm = strsep(&list, "@");
            archetype->observes = list != NULL;
        } else {
            read_part(part, options);
        }
    }
}

void open_as(fixture *test, const char *sketch) {
    declare(test, sketch);
    open_db(test);
}

void migrate_to(fixture *test, const char *sketch) {
    open_as(test, sketch);
    assert_true(recovery_of(test).migrated);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

static void count_file(void *count, const char *name) {
    (void)name;
    ++*(size_t *)count;
}

static size_t count_files(const fixture *test) {
    size_t count = 0;
    assert_int_equal(os_linux.list_folder(&os_linux, test->path.text, count_file, &count), 0);
    return count;
}

void assert_migration_refused(fixture *test, const char *sketch) {
    declare(test, sketch);
    const size_t files = count_files(test);
    world_image before = take_image(test);
    assert_status(PAWL_SCHEMA_MISMATCH,
                  pawl_migration_plan(test->path.text, &test->options, NULL, NULL));
    assert_status(PAWL_SCHEMA_MISMATCH, try_open_db(test));
    assert_image_stands(test, &before, WORLD_FILES);
    assert_int_equal(count_files(test), files);
    free_image(&before);
}

static void note_step(void *text, const pawl_migration_step *step) {
    const size_t used = strlen(text);
    (void)snprintf((char *)text + used, sizeof drawn.text - used, "%s\n", step->text);
}

const char *steps_to(fixture *test, const char *sketch) {
    static char text[sizeof drawn.text];
    text[0] = '\0';
    declare(test, sketch);
    assert_ok(pawl_migration_plan(test->path.text, &test->options, note_step, text));
    return text;
}

void set_changes(fixture *test, const pawl_change *changes, size_t count) {
    assert_in_range(count, 0, MAX_PARTS);
    for (size_t i = 0; i < count; i++) {
        drawn.changes[i] = changes[i];
    }
    test->options.changes = drawn.changes;
    test->options.change_count = count;
}

pawl_entity spawn_bare(const fixture *test, const char *archetype) {
    pawl_entity entity = {0};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, archetype, NULL, 0, 1, &entity));
    commit(txn);
    return entity;
}

void set_enabled(const fixture *test, pawl_entity entity, const char *component, bool enabled) {
    pawl_txn *txn = begin(test);
    assert_ok((enabled ? pawl_txn_enable : pawl_txn_disable)(txn, entity, component));
    commit(txn);
}

/* A copy of an entity's component, and the place in it that a name means. */
typedef struct spot {
    const pawl_component *component;
    const pawl_field *field;
    uint8_t *at;
    bool enabled;
} spot;

static _Alignas(8) uint8_t value[PAWL_MAX_COMPONENT_BYTES];

/* `name` ends at one of `ends`. */
static bool is_named(const char *own, const char *name, const char *ends) {
    return strlen(own) == strcspn(name, ends) && strncmp(own, name, strlen(own)) == 0;
}

static const pawl_component *find_component(const fixture *test, const char *name) {
    const pawl_component *found = NULL;
    for (size_t i = 0; found == NULL || !is_named(found->name, name, ".["); i++) {
        found = pawl_db_component(test->db, i);
        assert_non_null(found);
    }
    return found;
}

void attach_bare(const fixture *test, pawl_entity entity, const char *component) {
    const size_t size = find_component(test, component)->size;
    pawl_txn *txn = begin(test);
    assert_ok(
        pawl_txn_attach(txn, entity, component, size > 0 ? memset(value, 0, size) : NULL, size));
    commit(txn);
}

presence presence_of(const fixture *test, pawl_entity entity, const char *component) {
    bool enabled = false;
    pawl_txn *txn = begin(test);
    const pawl_status status = pawl_txn_peek(txn, entity, component, value,
                                             find_component(test, component)->size, &enabled);
    roll_back(txn);
    if (status == PAWL_DISABLED) {
        return IS_ABSENT;
    }
    assert_ok(status);
    return enabled ? IS_ENABLED : IS_DISABLED;
}

static spot find_spot(const fixture *test, pawl_entity entity, const char *name) {
    spot found = {.component = find_component(test, name)};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_peek(txn, entity, found.component->name, value, found.component->size,
                            &found.enabled));
    roll_back(txn);
    const char *dot = strchr(name, '.');
    const char *bracket = strchr(name, '[');
    for (size_t i = 0;
         found.field == NULL || (dot != NULL && !is_named(found.field->name, dot + 1, "[")); i++) {
        found.field = pawl_db_field(test->db, found.component->name, i);
        assert_non_null(found.field);
    }
    found.at =
        value + found.field->offset +
        (bracket != NULL ? strtoul(bracket + 1, NULL, 10) : 0) * type_size(found.field->type);
    return found;
}

static void write_back(const fixture *test, pawl_entity entity, const pawl_component *component) {
    pawl_txn *txn = begin(test);
    assert_ok(component->singleton ? PAWL_OK : pawl_txn_enable(txn, entity, component->name));
    assert_ok(pawl_txn_write(txn, entity, component->name, value, component->size));
    commit(txn);
}

bool is_enabled(const fixture *test, pawl_entity entity, const char *component) {
    return find_spot(test, entity, component).enabled;
}

void set_number(const fixture *test, pawl_entity entity, const char *name, long double number) {
    const spot found = find_spot(test, entity, name);
    if (found.field->type == PAWL_F32) {
        memcpy(found.at, &(float){(float)number}, sizeof(float));
    } else if (found.field->type == PAWL_F64) {
        memcpy(found.at, &(double){(double)number}, sizeof(double));
    } else {
        const uint64_t bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
        memcpy(found.at, &bits, type_size(found.field->type));
    }
    write_back(test, entity, found.component);
}

long double number_of(const fixture *test, pawl_entity entity, const char *name) {
    const spot found = find_spot(test, entity, name);
    const uint32_t spare_bits = 64 - 8 * type_size(found.field->type);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } read = {0};
    memcpy(&read, found.at, type_size(found.field->type));
    if (found.field->type == PAWL_F32 || found.field->type == PAWL_F64) {
        return found.field->type == PAWL_F32 ? read.narrow : read.wide;
    }
    return found.field->type <= PAWL_I64
               ? (long double)((int64_t)(read.bits << spare_bits) >> spare_bits)
               : (long double)read.bits;
}

static size_t element_size_of(const pawl_field *field) {
    return field->type == PAWL_STRUCT ? field->shape->size : type_size(field->type);
}

void set_contents(const fixture *test, pawl_entity entity, const char *name, const void *contents,
                  size_t size) {
    const spot found = find_spot(test, entity, name);
    const size_t element_size = element_size_of(found.field);
    pawl_txn *txn = begin(test);
    assert_ok(found.enabled ? PAWL_OK : pawl_txn_enable(txn, entity, found.component->name));
    assert_ok(pawl_txn_set(txn, entity, name, element_size, contents, size / element_size));
    commit(txn);
}

/* Returns a copy with a zero after it, which is valid until the next call. */
static const uint8_t *contents_of(const fixture *test, pawl_entity entity, const char *name,
                                  size_t *size) {
    static uint8_t *copy;
    const spot found = find_spot(test, entity, name);
    *size = ((const pawl_list *)found.at)->count * element_size_of(found.field);
    free(copy);
    copy = calloc(1, *size + 1);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_peek_contents(txn, entity, name, copy, *size));
    roll_back(txn);
    return copy;
}

void assert_contents(const fixture *test, pawl_entity entity, const char *name,
                     const void *expected, size_t size) {
    size_t found_size = 0;
    const uint8_t *found = contents_of(test, entity, name, &found_size);
    assert_int_equal(found_size, size);
    assert_memory_equal(found, expected, size);
}

void set_text(const fixture *test, pawl_entity entity, const char *name, const char *text) {
    const spot found = find_spot(test, entity, name);
    if ((found.field->flags & PAWL_UNBOUNDED) != 0) {
        set_contents(test, entity, name, text, strlen(text));
        return;
    }
    (void)snprintf((char *)found.at, found.field->size, "%s", text);
    write_back(test, entity, found.component);
}

const char *text_of(const fixture *test, pawl_entity entity, const char *name) {
    const spot found = find_spot(test, entity, name);
    return (const char *)((found.field->flags & PAWL_UNBOUNDED) != 0
                              ? contents_of(test, entity, name, &(size_t){0})
                              : found.at);
}
