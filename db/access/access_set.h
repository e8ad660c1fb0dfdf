/* Who may touch what, and the queue in which they wait for it.
 *
 * A system holds its rights while it runs. Another thread holds the database's mutex instead, from
 * the moment nothing earlier in the queue collides with it until its one call ends.
 *
 * Using a component reads each archetype that has it. Spawning or destroying writes the archetype.
 */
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

void access_clear(access_set *set, const db_schema *schema);
void access_add(access_set *set, uint32_t right, bool write);
void access_add_all(access_set *set, bool write);
void access_merge(access_set *set, const access_set *other);
bool access_collides(const access_set *a, const access_set *b);

/* To read which realms there are, in a schema that has them. */
void access_add_realms(access_set *set, const db_schema *schema);

/* These three add all that the access implies. */
void access_add_component(access_set *set, const db_schema *schema,
                          const schema_component *component, bool write);
void access_add_spawn(access_set *set, const db_schema *schema, const schema_archetype *archetype);
void access_add_destroy(access_set *set, const db_schema *schema,
                        const schema_archetype *archetype);

/* One holder's or waiter's entry in the access queue. */
typedef struct access_request {
    struct access_request *next;
    const access_set *wanted;
    bool from_runtime;
    bool granted;
} access_request;

#endif
