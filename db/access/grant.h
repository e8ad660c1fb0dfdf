/* What a running system may do. The fence, the hub and the state hash have grants too. */
#ifndef PAWL_DB_ACCESS_GRANT_H
#define PAWL_DB_ACCESS_GRANT_H

#include "db/access/access_set.h"

typedef struct access_grant {
    const char *name;
    access_set declared; /* what it declared */
    access_set implied;  /* and what that implies, for collisions */
    uint64_t spawns[ARCHETYPE_WORDS];
    uint64_t destroys[ARCHETYPE_WORDS];
    uint64_t
        chooses_by_location[ARCHETYPE_WORDS]; /* the archetypes whose rows it chooses by location */
    /* The watchers of its change filter, or null; see db/storage/watch.h. */
    const uint8_t *watchers;
    bool is_parallel;
    bool has_handler; /* the system commits each firing or request on its own */
    bool has_chunks;  /* the system is parallel, and this grant is for its parts that run on one
                         thread */
} access_grant;

/* The slow part of grant_check_component. */
pawl_status grant_explain_component(const access_grant *grant, const schema_component *component,
                                    bool write, bool own_rows);

/* PAWL_DENIED unless the system may read, or write, the component. `own_rows` says that the access
 * is to no value, or only to the rows that a parallel unit was given. */
static inline pawl_status grant_check_component(const access_grant *grant,
                                                const schema_component *component, bool write,
                                                bool own_rows) {
    ASSERT(grant != NULL);
    return LIKELY(
               bits_have(write ? grant->declared.write : grant->declared.read, component->number) &&
               (!grant->is_parallel || is_stored(component)))
               ? PAWL_OK
               : grant_explain_component(grant, component, write, own_rows);
}

/* PAWL_DENIED unless the system may learn which entities of the archetype live. Without this check,
 * the answer could depend on how two systems overlap. */
pawl_status grant_check_archetype(const access_grant *grant, const db_schema *schema,
                                  const schema_archetype *archetype);

/* PAWL_DENIED unless the system may spawn in the archetype or, if not `spawning`, destroy in it. */
pawl_status grant_check_lifetime(const access_grant *grant, const schema_archetype *archetype,
                                 bool spawning);

#endif
