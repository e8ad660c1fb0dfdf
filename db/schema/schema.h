/* The checked schema, in an order that does not depend on the declaration: components, fields and
 * an archetype's columns are each sorted by name. So are a new world's archetypes, but ids hold
 * their numbers, which therefore outlast migrations. A number that is out of use has an archetype
 * with no name and no columns.
 *
 * An attachable component has a side table: an archetype of its own with that one column, and with
 * a row for each entity that carries it. A side table has a number, but is not among the `names`,
 * and no id holds its number. */
#ifndef PAWL_DB_SCHEMA_SCHEMA_H
#define PAWL_DB_SCHEMA_SCHEMA_H

#include "db/schema/ids.h"
#include "db/schema/names.h"
#include "os/base/allocations.h"
#include "os/base/buffer.h"

enum { NO_COLUMN = 0xff, MAX_FORMER_SCHEMAS = 128 };

typedef struct enum_value {
    char name[NAME_BYTES];
    int64_t value;
} enum_value;

/* A member of a component or of a single struct in it, or else a compound: several of those, which
 * together are the key of an index. A compound's offset and size cover its parts. */
typedef struct schema_field {
    char name[NAME_BYTES];
    pawl_type type; /* 0 for a compound */
    uint32_t offset;
    uint32_t size;
    uint32_t flags; /* those of its own index; PAWL_INDEXED is set wherever another implies it */
    uint32_t index; /* its number among the schema's indexes */
    uint32_t key_words;
    uint32_t element_size; /* 1 for text and bytes */
    bool is_unbounded;
    bool is_caseless;
    bool is_keyed; /* some index holds its values */
    uint32_t value_count;
    enum_value *values; /* of an enum, by name */
    /* The struct of an array or a list. It has its component's name, and the names of its fields
     * start with this one's. */
    struct schema_component *element;
    uint32_t part_count;
    const struct schema_field *parts[PAWL_MAX_INDEX_FIELDS];
} schema_field;

typedef struct schema_component {
    char name[NAME_BYTES];
    uint32_t number;
    uint32_t size; /* 1 for a tag, whose byte is always 0 */
    pawl_storage storage;
    uint32_t field_count;
    schema_field *fields;
    uint32_t first_index;
    uint32_t index_count;
    uint32_t unbounded_count;
    bool has_text; /* of a fixed size */
    bool has_bool;
    bool has_unique;
    bool has_cascade;
    bool is_tag;
    bool is_attachable;
    bool is_singleton;
    uint32_t table;      /* the number of its side table, or of a singleton's archetype */
    uint32_t attachable; /* its position in the schema's `attachables` */
    uint32_t compound_count;
    schema_field *compounds;        /* by their parts' names */
    const schema_field **indexes;   /* the fields and compounds that have one, by its number */
    const schema_field **unbounded; /* by offset */
    char *attaches_to;              /* as it was declared, or null */
    uint8_t *default_value; /* of a singleton that was declared with one; it is not stored */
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
    uint64_t unbounded_columns;
    const schema_component *attached; /* if it is a side table */
    bool is_singleton;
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
    const schema_component **attachables;
    uint32_t attachable_count;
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
/* Checks one component's declaration, and fills all of `component` except the numbers.
 * On failure, too, the caller releases it. */
pawl_status schema_build_component(const os_table *os, const pawl_component *declared,
                                   schema_component *component);
void schema_release_component(const os_table *os, schema_component *released);

/* Checks the fields of a struct, and gives them to a component that has its name, size and storage.
 */
pawl_status schema_build_fields(const os_table *os, const pawl_shape *declared,
                                schema_component *component);
/* Whether the options hold any part of a schema. */
static inline bool schema_is_declared(const pawl_options *options) {
    return options->components != NULL || options->archetypes != NULL ||
           options->component_count + options->archetype_count > 0;
}
void schema_release(const os_table *os, db_schema *released);

enum { ANY_NUMBER = INT32_MAX };

/* Gives the archetype of each of `names`, and then each side table, its number from `numbers`,
 * where ANY_NUMBER becomes the lowest that is free. PAWL_INVALID unless the others are distinct and
 * in range. */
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

/* Computes the schema's digest. */
pawl_status schema_sum_up(const os_table *os, db_schema *summed);
/* Appends the schema in its stored form, which codec.h describes. */
pawl_status schema_encode(const os_table *os, const db_schema *encoded, byte_buffer *bytes);
/* PAWL_CORRUPT for bytes that are no valid schema. On failure, too, the
 * caller releases `decoded`. */
pawl_status schema_decode(const os_table *os, const uint8_t *bytes, size_t size,
                          db_schema *decoded);

/* A stored schema as the declaration that gives it. It points into the stored bytes. */
typedef struct stored_declaration {
    pawl_options options;
    uint32_t *numbers; /* for schema_renumber */
    const uint8_t *former;
    uint32_t former_count;
    allocation_list arrays;
} stored_declaration;

/* PAWL_INVALID if the bytes do not add up. On failure, too, the caller releases `decoded`. */
pawl_status declaration_decode(const os_table *os, const uint8_t *bytes, size_t size,
                               stored_declaration *decoded);
void declaration_release(const os_table *os, stored_declaration *released);

/* Each of the three searches by name gives PAWL_INVALID if the schema has no such name. */
pawl_status schema_find_component(const db_schema *schema, name_view name,
                                  const schema_component **component);
pawl_status schema_find_archetype(const db_schema *schema, name_view name,
                                  const schema_archetype **archetype);
/* `name` has the form "Component.field". */
pawl_status schema_find_field(const db_schema *schema, name_view name,
                              const schema_component **component, const schema_field **field);

/* Returns a component's field, or null. */
static inline const schema_field *component_field(const schema_component *component,
                                                  name_view name) {
    return name_search(name, component->fields, component->field_count, sizeof *component->fields);
}

/* The bytes of one element of the type, which is 1 for text and bytes. */
uint32_t type_size(pawl_type type);
const char *type_name(pawl_type type);

/* Whether the field can be a key: it is text or one number. */
static inline bool field_is_comparable(const schema_field *field) {
    return field->type == PAWL_TEXT ||
           (field->type < PAWL_TEXT && !field->is_unbounded && field->size == field->element_size);
}

/* Whether a value that is written must be looked at, and cannot only be copied. */
static inline bool needs_inspection(const schema_component *component) {
    return component->has_text || component->has_bool || component->unbounded_count > 0;
}

/* The size of the caller's struct. */
static inline uint32_t declared_size(const schema_component *component) {
    return component->is_tag ? 0 : component->size;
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
                   schema->archetypes[number].column_count > 0 &&
                   schema->archetypes[number].attached == NULL
               ? &schema->archetypes[number]
               : NULL;
}

/* The length of an array with a bit for each archetype. */
static inline uint32_t archetype_words(const db_schema *schema) {
    return (schema->archetype_count + 63) / 64;
}

/* The archetypes that have the component of a number or can have it attached, a bit for each. The
 * two numbers after the components' give those that have a position, and all that are in use apart
 * from singletons and side tables. */
static inline uint64_t *schema_holders(const db_schema *schema, uint32_t number) {
    return schema->holders + (size_t)number * archetype_words(schema);
}

static inline uint64_t *archetypes_with_position(const db_schema *schema) {
    return schema_holders(schema, schema->component_count);
}

static inline uint64_t *archetypes_in_use(const db_schema *schema) {
    return schema_holders(schema, schema->component_count + 1);
}

/* Whether entities of the archetype have the component, or can have it attached. */
static inline bool archetype_may_have(const db_schema *schema, const schema_archetype *archetype,
                                      const schema_component *component) {
    return bits_have(schema_holders(schema, component->number), archetype->number);
}

/* PAWL_INVALID unless they do or can. */
pawl_status archetype_check_component(const db_schema *schema, const schema_archetype *archetype,
                                      const schema_component *component);

/* PAWL_INVALID for a singleton's archetype, which is never spawned or destroyed. */
pawl_status archetype_check_mortal(const schema_archetype *archetype);

#endif
