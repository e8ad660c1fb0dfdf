/* The checked schema, in an order that does not depend on the declaration: components, fields and
 * an archetype's columns are each sorted by name. So are a new world's archetypes, but ids hold
 * their numbers, which therefore outlast migrations. A number that is out of use has an archetype
 * with no name and no columns. */
#ifndef PAWL_DB_SCHEMA_SCHEMA_H
#define PAWL_DB_SCHEMA_SCHEMA_H

#include "db/schema/ids.h"
#include "db/schema/names.h"
#include "os/base/buffer.h"

enum { NO_COLUMN = 0xff, MAX_FORMER_SCHEMAS = 128 };

typedef struct schema_field {
    char name[NAME_BYTES];
    pawl_type type;
    uint32_t offset;
    uint32_t size;
    uint32_t flags; /* PAWL_INDEXED is set wherever another flag implies it */
    uint32_t index; /* its number among the schema's indexes */
} schema_field;

typedef struct schema_component {
    char name[NAME_BYTES];
    uint32_t number;
    uint32_t size;
    pawl_storage storage;
    uint32_t field_count;
    schema_field *fields;
    uint32_t first_index;
    uint32_t index_count;
    bool has_text;
    bool has_bool;
    bool has_unique;
    bool has_cascade;
} schema_component;

typedef struct schema_column {
    const schema_component *component;
    uint32_t size;
    uint32_t offset; /* in a row of all columns, where the Transient ones come last */
} schema_column;

/* Where an archetype's entities are. */
typedef struct space_layout {
    uint32_t axis_count; /* 0: not on the grid */
    uint32_t position_column;
    pawl_type types[3];
    uint32_t offsets[3];
    uint32_t realm_column; /* or NO_COLUMN */
    uint32_t realm_offset;
    bool observes;
    char *position; /* this and `realm` are the stored field names, or null */
    char *realm;
} space_layout;

typedef struct schema_archetype {
    char name[NAME_BYTES];
    uint32_t number; /* part of every entity id */
    uint32_t column_count;
    schema_column *columns;
    uint8_t *column_of; /* by component number, or NO_COLUMN */
    uint32_t row_bytes;
    uint32_t stored_row_bytes; /* without the Transient columns */
    uint64_t indexed_columns;
    space_layout space;
    uint32_t own_realm_column; /* of pawl_realm, which makes its entities realms; or NO_COLUMN */
} schema_archetype;

typedef struct archetype_name {
    char text[NAME_BYTES];
    uint32_t number;
} archetype_name;

typedef struct db_schema {
    schema_component *components;
    schema_archetype *archetypes; /* by number */
    archetype_name *names;        /* sorted */
    uint64_t *holders;            /* see schema_holders */
    uint32_t name_count;
    uint32_t component_count;
    uint32_t archetype_count;
    uint32_t index_count;
    uint32_t version;
    const schema_component *realm_component; /* pawl_realm, or null */
    uint32_t axis_count;                     /* the most that any position has */
    uint64_t digest;                         /* of the whole declaration except its version */
    uint32_t former_count;
    uint64_t former[MAX_FORMER_SCHEMAS]; /* the digests of earlier schemas, oldest first */
} db_schema;

/* Checks the declaration in `options`, and builds its schema. On failure, too, the caller
 * releases `built`. */
pawl_status schema_build(const os_table *os, const pawl_options *options, db_schema *built);
/* Checks one component's declaration, and fills all of `component` except its number and what
 * concerns indexes. On failure, too, the caller releases its fields. */
pawl_status schema_build_component(const os_table *os, const pawl_component *declared,
                                   schema_component *component);
/* Whether the options hold any part of a schema. */
static inline bool schema_is_declared(const pawl_options *options) {
    return options->components != NULL || options->archetypes != NULL ||
           options->component_count + options->archetype_count > 0;
}
void schema_release(const os_table *os, db_schema *released);

enum { ANY_NUMBER = INT32_MAX };

/* Gives the archetype of each of `names` its number from `numbers`, where ANY_NUMBER becomes the
 * lowest that is free. PAWL_INVALID unless the others are distinct and in range. */
pawl_status schema_renumber(const os_table *os, db_schema *changed, uint32_t *numbers);

/* Returns the built-in pawl_realm if an archetype uses it and the options do not declare it, and
 * otherwise null. */
const pawl_component *schema_missing_realm(const pawl_options *options);
/* Sets `realm_component`, once the components are built. PAWL_INVALID if a declared pawl_realm
 * differs from the built-in one. */
pawl_status schema_find_realm(db_schema *built);
/* Checks an archetype's position and realm fields, and sets its `space`. Its columns must be
 * built already. */
pawl_status schema_build_space_layout(const os_table *os, db_schema *built,
                                      const pawl_archetype *declared, schema_archetype *archetype);

/* Appends the names of the archetype's components, with commas and a terminator. */
pawl_status archetype_put_list(const os_table *os, const schema_archetype *archetype,
                               byte_buffer *bytes);

/* Computes the schema's digest. */
pawl_status schema_sum_up(const os_table *os, db_schema *summed);
/* Appends the schema in its stored form, which codec.c describes. */
pawl_status schema_encode(const os_table *os, const db_schema *encoded, byte_buffer *bytes);
/* PAWL_CORRUPT for bytes that are no valid schema. On failure, too, the
 * caller releases `decoded`. */
pawl_status schema_decode(const os_table *os, const uint8_t *bytes, size_t size,
                          db_schema *decoded);

/* Each of the three searches by name gives PAWL_INVALID if the schema has no such name. */
pawl_status schema_find_component(const db_schema *schema, name_view name,
                                  const schema_component **component);
pawl_status schema_find_archetype(const db_schema *schema, name_view name,
                                  const schema_archetype **archetype);
/* `name` has the form "Component.field". */
pawl_status schema_find_field(const db_schema *schema, const char *name,
                              const schema_component **component, const schema_field **field);

/* The bytes of one element of the type, which is 1 for text and bytes. */
uint32_t type_size(pawl_type type);
const char *type_name(pawl_type type);

/* Whether the field can be a key: it is text or one number, and not an array or bytes. */
static inline bool field_is_comparable(const schema_field *field) {
    return field->type == PAWL_TEXT ||
           (field->type != PAWL_BYTES && field->size == type_size(field->type));
}

/* Whether the component has only a live value, in its page, and no older versions. */
static inline bool is_single(const schema_component *component) {
    return component->storage != PAWL_VERSIONED;
}

static inline bool is_stored(const schema_component *component) {
    return component->storage != PAWL_TRANSIENT;
}

/* Whether every stored value of the component has passed value_check. Nothing checks what is
 * written in place, so any bytes are valid in the other components. */
static inline bool is_checked(const schema_component *component) {
    return component->storage == PAWL_VERSIONED || component->storage == PAWL_COMMIT_ONLY;
}

/* The archetype that issued an id, or null if none could have. */
static inline const schema_archetype *schema_archetype_of(const db_schema *schema,
                                                          pawl_entity entity) {
    const uint32_t number = id_archetype(entity);
    return entity.id != 0 && number < schema->archetype_count &&
                   schema->archetypes[number].column_count > 0
               ? &schema->archetypes[number]
               : NULL;
}

/* The length of an array with a bit for each archetype. */
static inline uint32_t archetype_words(const db_schema *schema) {
    return (schema->archetype_count + 63) / 64;
}

/* The archetypes that have the component of a number, a bit for each. The two numbers after the
 * components' give those that have a position, and those that are in use. */
static inline uint64_t *schema_holders(const db_schema *schema, uint32_t number) {
    return schema->holders + (size_t)number * archetype_words(schema);
}

static inline uint64_t *archetypes_with_position(const db_schema *schema) {
    return schema_holders(schema, schema->component_count);
}

static inline uint64_t *archetypes_in_use(const db_schema *schema) {
    return schema_holders(schema, schema->component_count + 1);
}

#endif
