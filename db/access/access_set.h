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
#include "os/thread.h"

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

/* What a running system is allowed. */
typedef struct access_grant {
    const char *name;
    access_set declared; /* what it declared */
    access_set implied;  /* and what that implies, for collisions */
    uint64_t spawns[ARCHETYPE_WORDS];
    uint64_t destroys[ARCHETYPE_WORDS];
    uint64_t picks[ARCHETYPE_WORDS]; /* those whose rows its query chooses by their places */
    /* Of its change filter, or null; see watch.h. */
    const uint64_t *watched;
    const uint8_t *watchers;
    bool is_parallel;
    bool writes_in_place; /* its own transaction's discipline is TickFence */
} access_grant;

typedef struct access_request {
    struct access_request *next;
    const access_set *wanted;
    bool from_runtime;
    bool granted;
} access_request;

/* Guarded by `mutex`. */
typedef struct access_queue {
    os_mutex *mutex;
    access_request *first;
    uint32_t waiting;
    bool has_lingering;
    pthread_cond_t changed;
    access_set lingering; /* behind queued destroys: held against other threads until the fence */
} access_queue;

static inline bool access_queue_is_idle(const access_queue *queue) {
    return queue->first == NULL && !queue->has_lingering;
}

/* These are called with the mutex held, and may let it go while they wait. */
void access_acquire(access_queue *queue, access_request *request);
void access_release(access_queue *queue, access_request *request);
/* Grants a request for part of what `holder` has, which must be released next. */
void access_hand_on(access_request *holder, access_request *heir);
/* For another thread, which has the rights for as long as it then keeps the mutex. */
pawl_status access_await(access_queue *queue, const access_set *wanted);
void access_linger(access_queue *queue, const access_set *held);
void access_end_lingering(access_queue *queue, const db_schema *schema);

/* Marks the calling thread as running a tick of this queue's database, or with null as not. Such a
 * thread would wait for itself. Returns the mark it had. */
const access_queue *access_set_ticking(const access_queue *queue);
pawl_status access_check_not_ticking(const access_queue *queue);

#endif
