#include "db/access/access_set.h"

#include "os/base/error.h"

void access_clear(access_set *set, const db_schema *schema) {
    set->words = (schema->component_count + schema->archetype_count + 63) / 64;
    memset(set->read, 0, set->words * sizeof *set->read);
    memset(set->write, 0, set->words * sizeof *set->write);
}

void access_add(access_set *set, uint32_t resource, bool write) {
    bits_add(set->read, resource);
    if (write) {
        bits_add(set->write, resource);
    }
}

void access_add_all(access_set *set, bool write) {
    memset(set->read, 0xff, set->words * sizeof *set->read);
    if (write) {
        memset(set->write, 0xff, set->words * sizeof *set->write);
    }
}

void access_merge(access_set *set, const access_set *other) {
    for (uint32_t i = 0; i < set->words; i++) {
        set->read[i] |= other->read[i];
        set->write[i] |= other->write[i];
    }
}

bool access_collides(const access_set *a, const access_set *b) {
    for (uint32_t i = 0; i < a->words; i++) {
        if (((a->write[i] & b->read[i]) | (a->read[i] & b->write[i])) != 0) {
            return true;
        }
    }
    return false;
}

void access_add_realms(access_set *set, const db_schema *schema) {
    access_add(set, schema->realm_component->number, false);
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        if (schema->archetypes[i].own_realm_column != NO_COLUMN) {
            access_add(set, archetype_resource(schema, &schema->archetypes[i]), false);
        }
    }
}

void access_add_component(access_set *set, const db_schema *schema,
                          const schema_component *component, bool write) {
    access_add(set, component->number, write);
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        const schema_archetype *archetype = &schema->archetypes[i];
        const uint32_t column = archetype->column_of[component->number];
        if (archetype_may_have(schema, archetype, component)) {
            access_add(set, archetype_resource(schema, archetype), false);
        }
        /* A location follows from the realm and the position together, and the realm must admit
         * it. */
        if (write && column != NO_COLUMN && archetype->space.realm_column != NO_COLUMN) {
            if (column == archetype->space.position_column) {
                access_add(set, archetype->columns[archetype->space.realm_column].component->number,
                           false);
            }
            if (column == archetype->space.realm_column) {
                access_add(set,
                           archetype->columns[archetype->space.position_column].component->number,
                           false);
                access_add_realms(set, schema);
            }
        }
    }
}

/* Spawns and destroys of any archetype compete for a unique key, so they write its component. */
void access_add_spawn(access_set *set, const db_schema *schema, const schema_archetype *archetype) {
    access_add(set, archetype_resource(schema, archetype), true);
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        if (archetype->columns[i].component->has_unique) {
            access_add(set, archetype->columns[i].component->number, true);
        }
    }
    /* Whether a realm lets an entity in must not depend on how two systems overlap. */
    if (archetype->space.realm_column != NO_COLUMN) {
        access_add_realms(set, schema);
    }
}

/* The destroy of one entity frees the unique keys of what is attached to it. */
static void add_death(access_set *set, const db_schema *schema, const schema_archetype *archetype) {
    access_add_spawn(set, schema, archetype);
    for (uint32_t i = 0; i < schema->attachable_count; i++) {
        const schema_component *component = schema->attachables[i];
        if (component->has_unique && archetype_may_have(schema, archetype, component)) {
            access_add(set, component->number, true);
        }
    }
}

/* A link may name any entity, so a destroy can cascade into every archetype that can have such a
 * link. */
void access_add_destroy(access_set *set, const db_schema *schema,
                        const schema_archetype *archetype) {
    add_death(set, schema, archetype);
    for (uint32_t i = 0; i < schema->component_count; i++) {
        for (uint32_t word = 0; schema->components[i].has_cascade && word < archetype_words(schema);
             word++) {
            for (uint64_t left = schema_holders(schema, i)[word]; left != 0;) {
                add_death(set, schema, &schema->archetypes[word * 64 + take_bit(&left)]);
            }
        }
    }
}
