/* Access sets: the resources that someone reads and writes. A resource is a component or an
 * archetype. Two sets collide if one writes a resource that the other reads or writes; queue.h
 * makes those who collide take turns.
 *
 * Using a component reads each archetype that can have it. Spawning or destroying writes the
 * archetype. */
#ifndef PAWL_DB_ACCESS_ACCESS_SET_H
#define PAWL_DB_ACCESS_ACCESS_SET_H

#include "db/schema/schema.h"

enum {
    ACCESS_WORDS = (PAWL_MAX_COMPONENTS + PAWL_MAX_ARCHETYPES) / 64,
    ARCHETYPE_WORDS = PAWL_MAX_ARCHETYPES / 64
};

/* A bit for each component, and then for each archetype. Only `words` of each array are in use. */
typedef struct access_set {
    uint32_t words;
    uint64_t read[ACCESS_WORDS]; /* includes `write` */
    uint64_t write[ACCESS_WORDS];
} access_set;

static inline uint32_t archetype_resource(const db_schema *schema,
                                          const schema_archetype *archetype) {
    return schema->component_count + archetype->number;
}

/* Empties a set, and sizes it for the schema. A set must be cleared before any other use. */
void access_clear(access_set *set, const db_schema *schema);
void access_add(access_set *set, uint32_t resource, bool write);
void access_add_all(access_set *set, bool write);
void access_merge(access_set *set, const access_set *other);
bool access_collides(const access_set *a, const access_set *b);

/* Adds the access for reading which realms exist. The schema must have realms. */
void access_add_realms(access_set *set, const db_schema *schema);

/* These three add an operation together with all the access that it implies. */
void access_add_component(access_set *set, const db_schema *schema,
                          const schema_component *component, bool write);
void access_add_spawn(access_set *set, const db_schema *schema, const schema_archetype *archetype);
void access_add_destroy(access_set *set, const db_schema *schema,
                        const schema_archetype *archetype);

/* One holder's or waiter's entry in the access queue. */
typedef struct access_request {
    struct access_request *next;
    const access_set *wanted;
    struct access_waiter *waiter; /* while it waits */
    bool from_runtime;
    bool is_passing; /* it is for one call, which holds the commit lock instead */
    bool granted;
} access_request;

#endif
