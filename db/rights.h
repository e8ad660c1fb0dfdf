/* Who may touch what, and the queue in which they wait for it.
 *
 * A system holds its rights while it runs. Another thread holds the database's mutex instead, from
 * the moment nothing earlier in the queue collides with it until its one call ends.
 *
 * Using a component reads each archetype that has it. Spawning or destroying writes the archetype.
 */
#ifndef PAWL_DB_RIGHTS_H
#define PAWL_DB_RIGHTS_H

#include "db/schema.h"

enum {
    RIGHT_WORDS = (PAWL_MAX_COMPONENTS + PAWL_MAX_ARCHETYPES) / 64,
    ARCHETYPE_WORDS = PAWL_MAX_ARCHETYPES / 64
};

/* A bit for each component, and then for each archetype. Only `words` of each array are in use. */
typedef struct rights {
    uint32_t words;
    uint64_t read[RIGHT_WORDS]; /* includes `write` */
    uint64_t write[RIGHT_WORDS];
} rights;

static inline bool bits_have(const uint64_t *words, uint32_t number) {
    return (words[number / 64] & bit(number)) != 0;
}

static inline void bits_add(uint64_t *words, uint32_t number) {
    words[number / 64] |= bit(number);
}

static inline uint32_t archetype_right(const schema *in, const schema_archetype *archetype) {
    return in->component_count + archetype->number;
}

void rights_clear(rights *set, const schema *in);
void rights_add(rights *set, uint32_t right, bool write);
void rights_add_all(rights *set, bool write);
void rights_merge(rights *set, const rights *other);
bool rights_collide(const rights *a, const rights *b);

/* To read which realms there are, in a schema that has them. */
void rights_add_realms(rights *set, const schema *in);

/* These three add all that the access implies. */
void rights_add_component(rights *set, const schema *in, const schema_component *component,
                          bool write);
void rights_add_spawn(rights *set, const schema *in, const schema_archetype *archetype);
void rights_add_destroy(rights *set, const schema *in, const schema_archetype *archetype);

/* What a running system is allowed. */
typedef struct owner {
    const char *name;
    rights allowed; /* what it declared */
    rights rights;  /* and what that implies, for collisions */
    uint64_t spawns[ARCHETYPE_WORDS];
    uint64_t destroys[ARCHETYPE_WORDS];
    uint64_t picks[ARCHETYPE_WORDS]; /* those whose rows its query chooses by their places */
    /* Of its change filter, or null; see watch.h. */
    const uint64_t *watched;
    const uint8_t *watchers;
    bool is_parallel;
    bool writes_in_place; /* its own transaction's discipline is TickFence */
} owner;

typedef struct rights_request {
    struct rights_request *next;
    const rights *wanted;
    bool from_runtime;
    bool granted;
} rights_request;

/* Guarded by `mutex`. */
typedef struct rights_queue {
    pthread_mutex_t *mutex;
    rights_request *first;
    uint32_t waiting;
    bool has_lingering;
    pthread_cond_t changed;
    rights lingering; /* behind queued destroys: held against other threads until the fence */
} rights_queue;

static inline bool rights_idle(const rights_queue *queue) {
    return queue->first == NULL && !queue->has_lingering;
}

/* These are called with the mutex held, and may let it go while they wait. */
void rights_acquire(rights_queue *queue, rights_request *request);
void rights_release(rights_queue *queue, rights_request *request);
/* Grants a request for part of what `holder` has, which must be released next. */
void rights_hand_on(rights_request *holder, rights_request *heir);
/* For another thread, which has the rights for as long as it then keeps the mutex. */
pawl_status rights_await(rights_queue *queue, const rights *wanted);
void rights_linger(rights_queue *queue, const rights *held);
void rights_end_lingering(rights_queue *queue, const schema *in);

/* Marks the calling thread as running a tick of this queue's database, or with null as not. Such a
 * thread would wait for itself. Returns the mark it had. */
const rights_queue *rights_set_ticking(const rights_queue *queue);
pawl_status rights_check_not_ticking(const rights_queue *queue);

#endif
