#include "sketch.h"

#include "wreck.h"

#include "db/schema/schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARTS = 256 };

static struct {
    char text[16384];
    pawl_component components[MAX_PARTS];
    pawl_field fields[MAX_PARTS];
    pawl_archetype archetypes[MAX_PARTS];
    pawl_change changes[MAX_PARTS];
} drawn;

static pawl_field read_field(char *word, uint32_t offset) {
    pawl_field field = {.name = strsep(&word, ":"), .type = PAWL_I8};
    char *count = strsep(&word, ":");
    const char *type = strsep(&count, "[");
    while (strcmp(type_name(field.type), type) != 0) {
        assert_in_range(field.type++, PAWL_I8, PAWL_TEXT);
    }
    field.offset = (uint32_t)round_up(offset, type_size(field.type));
    field.size = type_size(field.type) * (count != NULL ? (uint32_t)strtoul(count, NULL, 10) : 1);
    if (word != NULL) {
        field.flags = word[0] == 'i' ? PAWL_INDEXED : PAWL_UNIQUE << (word[0] == 'c');
    }
    return field;
}

static pawl_component read_component(char *words, pawl_field *fields) {
    static const char modes[] = "vstc";
    pawl_component component = {.name = strtok_r(words, " ", &words), .fields = fields};
    component.storage = (pawl_storage)(strchr(modes, *strtok_r(NULL, " ", &words)) - modes);
    uint64_t alignment = 1;
    for (char *word; (word = strtok_r(NULL, " ", &words)) != NULL;) {
        assert_true(fields < drawn.fields + MAX_PARTS);
        *fields = read_field(word, component.size);
        component.size = fields->offset + fields->size;
        alignment = max_u64(alignment, type_size(fields++->type));
        component.field_count++;
    }
    component.size = (uint32_t)round_up(component.size, alignment);
    return component;
}

void declare(fixture *test, const char *sketch) {
    close_db(test);
    assert_in_range(snprintf(drawn.text, sizeof drawn.text, "%s", sketch), 1,
                    sizeof drawn.text - 1);
    pawl_options *options = &test->options;
    options->components = drawn.components;
    options->archetypes = drawn.archetypes;
    options->component_count = options->archetype_count = 0;
    pawl_field *fields = drawn.fields;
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
            drawn.components[options->component_count] = read_component(part, fields);
            fields += drawn.components[options->component_count++].field_count;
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

static bool is_named(const char *own, const char *name) {
    return strlen(own) == strcspn(name, ".[") && strncmp(own, name, strlen(own)) == 0;
}

static spot find_spot(const fixture *test, pawl_entity entity, const char *name) {
    spot found = {0};
    for (size_t i = 0; found.component == NULL || !is_named(found.component->name, name); i++) {
        found.component = pawl_db_component(test->db, i);
        assert_non_null(found.component);
    }
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_peek(txn, entity, found.component->name, value, found.component->size,
                            &found.enabled));
    roll_back(txn);
    const char *dot = strchr(name, '.');
    const char *bracket = strchr(name, '[');
    for (size_t i = 0;
         found.field == NULL || (dot != NULL && !is_named(found.field->name, dot + 1)); i++) {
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
    assert_ok(pawl_txn_enable(txn, entity, component->name));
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

void set_text(const fixture *test, pawl_entity entity, const char *name, const char *text) {
    const spot found = find_spot(test, entity, name);
    (void)snprintf((char *)found.at, found.field->size, "%s", text);
    write_back(test, entity, found.component);
}

const char *text_of(const fixture *test, pawl_entity entity, const char *name) {
    return (const char *)find_spot(test, entity, name).at;
}
