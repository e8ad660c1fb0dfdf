/* Checks the declaration of one component, and lists its indexes. fields.c checks its fields. */
#include "db/schema/schema.h"
#include "os/base/error.h"

#include "db/schema/values.h"
#include <stdio.h>
#include <stdlib.h>

static const char *kind_fault(const pawl_component *declared) {
    const bool is_tag = declared->size == 0 && declared->field_count == 0;
    if (!is_tag &&
        (declared->size == 0 || declared->field_count == 0 || declared->fields == NULL)) {
        return "needs a size and a field, or neither if it is a tag";
    }
    if ((uint32_t)declared->storage > PAWL_COMMIT_ONLY) {
        return "has no valid storage mode";
    }
    if (declared->singleton && (declared->attachable || is_tag)) {
        return "is a singleton, and so cannot be attachable or a tag";
    }
    if (declared->attaches_to != NULL && !declared->attachable) {
        return "has `attaches_to`, and is not `attachable`";
    }
    if (declared->default_value != NULL &&
        (!declared->singleton || declared->storage == PAWL_TRANSIENT)) {
        return "has a default, which is for a singleton that is not Transient";
    }
    return declared->index_count > 0 && declared->indexes == NULL
               ? "has an `index_count`, and no `indexes`"
               : NULL;
}

static pawl_status add_part(schema_component *component, schema_field *compound, name_view name) {
    schema_field *part = (schema_field *)component_field(component, name);
    if (part == NULL || !field_is_comparable(part)) {
        return FAIL(PAWL_INVALID,
                    "\"%.*s\" is no field of it that can be indexed; give the names of numbers, "
                    "links or text, with no component before them and no sign",
                    NAME_ARGUMENTS(name));
    }
    for (uint32_t i = 0; i < compound->part_count; i++) {
        if (compound->parts[i] == part) {
            return FAIL(PAWL_INVALID, "it has field \"%s\" twice", part->name);
        }
    }
    if (compound->part_count == PAWL_MAX_INDEX_FIELDS) {
        return FAIL(PAWL_LIMIT, "it has over %d fields", PAWL_MAX_INDEX_FIELDS);
    }
    const size_t length = strlen(compound->name);
    const uint64_t end = max_u64(compound->offset + compound->size, part->offset + part->size);
    (void)snprintf(compound->name + length, NAME_BYTES - length, "%s%.*s", length > 0 ? "," : "",
                   NAME_ARGUMENTS(name));
    compound->offset =
        compound->part_count > 0 ? (uint32_t)min_u64(compound->offset, part->offset) : part->offset;
    compound->size = (uint32_t)end - compound->offset;
    compound->parts[compound->part_count++] = part;
    part->is_keyed = true;
    return PAWL_OK;
}

/* Unbounded texts share the room that the other parts leave in the key. */
static pawl_status share_key(const schema_field *compound) {
    uint32_t words = 0;
    uint32_t texts = 0;
    for (uint32_t i = 0; i < compound->part_count; i++) {
        texts += compound->parts[i]->is_unbounded;
        words += compound->parts[i]->is_unbounded ? 0 : compound->parts[i]->key_words;
    }
    if (words + texts > PAWL_MAX_KEY_BYTES / 8) {
        return FAIL(PAWL_LIMIT, "its key has over %d bytes", PAWL_MAX_KEY_BYTES);
    }
    for (uint32_t i = 0; texts > 0 && i < compound->part_count; i++) {
        schema_field *part = (schema_field *)compound->parts[i];
        if (part->is_unbounded) {
            part->key_words =
                (uint32_t)min_u64(part->key_words, (PAWL_MAX_KEY_BYTES / 8 - words) / texts);
        }
    }
    return PAWL_OK;
}

static pawl_status build_compound(schema_component *component, const pawl_index *declared,
                                  schema_field *compound) {
    const char *list = declared->fields;
    for (name_view name; name_list_next(&list, &name);) {
        PAWL_TRY(add_part(component, compound, name));
    }
    if (compound->part_count < 2) {
        return FAIL(PAWL_INVALID, "it needs two fields; give a single one PAWL_INDEXED");
    }
    if (declared->unique && is_single(component)) {
        return FAIL(PAWL_INVALID, "it is unique, which needs PAWL_VERSIONED storage");
    }
    compound->flags = declared->unique ? PAWL_INDEXED | PAWL_UNIQUE : PAWL_INDEXED;
    return share_key(compound);
}

/* The fields are sorted by name, so their addresses give the order. */
static int compare_compounds(const void *a, const void *b) {
    const schema_field *left = a;
    const schema_field *right = b;
    for (uint32_t i = 0; i < left->part_count && i < right->part_count; i++) {
        if (left->parts[i] != right->parts[i]) {
            return left->parts[i] < right->parts[i] ? -1 : 1;
        }
    }
    return (int)left->part_count - (int)right->part_count;
}

static pawl_status build_compounds(const os_table *os, const pawl_component *declared,
                                   schema_component *component) {
    if (declared->index_count > PAWL_MAX_COMPONENT_INDEXES) {
        return FAIL(PAWL_LIMIT, "it has over %d indexes on several fields",
                    PAWL_MAX_COMPONENT_INDEXES);
    }
    schema_field *compounds = component->compounds =
        memory_zeroed(os, declared->index_count * sizeof *compounds);
    if (compounds == NULL) {
        return FAIL_MEMORY();
    }
    component->compound_count = (uint32_t)declared->index_count;
    for (uint32_t i = 0; i < component->compound_count; i++) {
        const pawl_status status = build_compound(component, &declared->indexes[i], &compounds[i]);
        if (status != PAWL_OK) {
            return FAIL(status, "index \"%.200s\": %s", name_of(declared->indexes[i].fields).text,
                        pawl_last_error());
        }
    }
    qsort(compounds, component->compound_count, sizeof *compounds, compare_compounds);
    for (uint32_t i = 0; i < component->compound_count; i++) {
        if (i > 0 && compare_compounds(&compounds[i - 1], &compounds[i]) == 0) {
            return FAIL(PAWL_INVALID, "index \"%s\" is declared twice", compounds[i].name);
        }
        for (uint32_t k = 0; k < compounds[i].part_count; k++) {
            compounds[i].key_words += compounds[i].parts[k]->key_words;
        }
    }
    return PAWL_OK;
}

static void list_index(schema_component *component, const schema_field *field) {
    component->has_unique |= (field->flags & PAWL_UNIQUE) != 0;
    component->has_cascade |= (field->flags & PAWL_CASCADE) != 0;
    if (field->flags != 0) {
        component->indexes[component->index_count++] = field;
    }
}

/* Fills `indexes` and `unbounded`, which share one allocation. */
static pawl_status list_fields(const os_table *os, schema_component *component) {
    const size_t most_indexes = component->field_count + component->compound_count;
    component->indexes =
        memory_zeroed(os, (most_indexes + component->field_count) * sizeof(schema_field *));
    if (component->indexes == NULL) {
        return FAIL_MEMORY();
    }
    component->unbounded = component->indexes + most_indexes;
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        list_index(component, field);
        if (field->is_unbounded) {
            uint32_t at = component->unbounded_count++;
            for (; at > 0 && component->unbounded[at - 1]->offset > field->offset; at--) {
                component->unbounded[at] = component->unbounded[at - 1];
            }
            component->unbounded[at] = field;
        }
    }
    for (uint32_t i = 0; i < component->compound_count; i++) {
        list_index(component, &component->compounds[i]);
    }
    return PAWL_OK;
}

static pawl_status build_parts(const os_table *os, const pawl_component *declared,
                               schema_component *component) {
    if (!component->is_tag) {
        PAWL_TRY(schema_build_fields(os,
                                     &(pawl_shape){.fields = declared->fields,
                                                   .field_count = declared->field_count,
                                                   .size = declared->size,
                                                   .alignment = declared->alignment},
                                     component));
    }
    if (declared->index_count > 0) {
        PAWL_TRY(build_compounds(os, declared, component));
    }
    PAWL_TRY(list_fields(os, component));
    if (component->is_singleton && component->has_cascade) {
        return FAIL(PAWL_INVALID, "it is a singleton, which no cascading link may destroy");
    }
    if (declared->attaches_to != NULL &&
        (component->attaches_to = memory_copy_text(os, declared->attaches_to)) == NULL) {
        return FAIL_MEMORY();
    }
    if (declared->default_value == NULL) {
        return PAWL_OK;
    }
    if ((component->default_value = memory_allocate(os, component->size)) == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(component->default_value, declared->default_value, component->size);
    return value_check_new(component, component->default_value);
}

pawl_status schema_build_component(const os_table *os, const pawl_component *declared,
                                   schema_component *component) {
    PAWL_TRY(name_adopt(component->name, declared->name, "component"));
    if (declared->size > PAWL_MAX_COMPONENT_BYTES ||
        declared->field_count > PAWL_MAX_COMPONENT_FIELDS) {
        return FAIL(PAWL_LIMIT, "component \"%s\": the limits are %d bytes and %d fields",
                    component->name, PAWL_MAX_COMPONENT_BYTES, PAWL_MAX_COMPONENT_FIELDS);
    }
    const char *fault = kind_fault(declared);
    if (fault != NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\" %s", component->name, fault);
    }
    component->is_tag = declared->size == 0;
    component->is_attachable = declared->attachable;
    component->is_singleton = declared->singleton;
    component->size = component->is_tag ? 1 : declared->size;
    component->storage = declared->storage;
    const pawl_status status = build_parts(os, declared, component);
    return status == PAWL_OK
               ? status
               : FAIL(status, "component \"%s\": %s", component->name, pawl_last_error());
}

void schema_release_component(const os_table *os, schema_component *released) {
    for (uint32_t i = 0; i < released->field_count; i++) {
        if (released->fields[i].element != NULL) {
            schema_release_component(os, released->fields[i].element);
        }
        memory_release(os, released->fields[i].element);
        memory_release(os, released->fields[i].values);
    }
    memory_release(os, released->fields);
    memory_release(os, released->compounds);
    memory_release(os, (void *)released->indexes);
    memory_release(os, released->attaches_to);
    memory_release(os, released->default_value);
}
