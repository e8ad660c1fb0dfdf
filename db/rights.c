#include "db/rights.h"

#include "os/error.h"

static _Thread_local const rights_queue *ticking;

void rights_clear(rights *set, const schema *in) {
    set->words = (in->component_count + in->archetype_count + 63) / 64;
    memset(set->read, 0, set->words * sizeof *set->read);
    memset(set->write, 0, set->words * sizeof *set->write);
}

void rights_add(rights *set, uint32_t right, bool write) {
    bits_add(set->read, right);
    if (write) {
        bits_add(set->write, right);
    }
}

void rights_add_all(rights *set, bool write) {
    memset(set->read, 0xff, set->words * sizeof *set->read);
    if (write) {
        memset(set->write, 0xff, set->words * sizeof *set->write);
    }
}

void rights_merge(rights *set, const rights *other) {
    for (uint32_t i = 0; i < set->words; i++) {
        set->read[i] |= other->read[i];
        set->write[i] |= other->write[i];
    }
}

bool rights_collide(const rights *a, const rights *b) {
    for (uint32_t i = 0; i < a->words; i++) {
        if (((a->write[i] & b->read[i]) | (a->read[i] & b->write[i])) != 0) {
            return true;
        }
    }
    return false;
}

void rights_add_realms(rights *set, const schema *in) {
    rights_add(set, in->realm_component->number, false);
    for (uint32_t i = 0; i < in->archetype_count; i++) {
        if (in->archetypes[i].own_realm_column != NO_COLUMN) {
            rights_add(set, archetype_right(in, &in->archetypes[i]), false);
        }
    }
}

void rights_add_component(rights *set, const schema *in, const schema_component *component,
                          bool write) {
    rights_add(set, component->number, write);
    for (uint32_t i = 0; i < in->archetype_count; i++) {
        const schema_archetype *archetype = &in->archetypes[i];
        const uint32_t column = archetype->column_of[component->number];
        if (column != NO_COLUMN) {
            rights_add(set, archetype_right(in, archetype), false);
        }
        /* A place follows from the realm and the position together, and the realm must let it in.
         */
        if (write && column != NO_COLUMN && archetype->place.realm_column != NO_COLUMN) {
            if (column == archetype->place.position_column) {
                rights_add(set, archetype->columns[archetype->place.realm_column].component->number,
                           false);
            }
            if (column == archetype->place.realm_column) {
                rights_add(set,
                           archetype->columns[archetype->place.position_column].component->number,
                           false);
                rights_add_realms(set, in);
            }
        }
    }
}

/* A unique key is contested across archetypes, by those who take it and those who give it up. */
void rights_add_spawn(rights *set, const schema *in, const schema_archetype *archetype) {
    rights_add(set, archetype_right(in, archetype), true);
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        if (archetype->columns[i].component->has_unique) {
            rights_add(set, archetype->columns[i].component->number, true);
        }
    }
    /* Whether a realm lets an entity in must not depend on how two systems overlap. */
    if (archetype->place.realm_column != NO_COLUMN) {
        rights_add_realms(set, in);
    }
}

/* A link may name any entity, so a destroy can cascade into every archetype that has such a link.
 */
void rights_add_destroy(rights *set, const schema *in, const schema_archetype *archetype) {
    rights_add_spawn(set, in, archetype);
    for (uint32_t i = 0; i < in->archetype_count; i++) {
        const schema_archetype *holder = &in->archetypes[i];
        for (uint64_t columns = holder->indexed_columns; columns != 0;) {
            if (holder->columns[take_bit(&columns)].component->has_cascade) {
                rights_add_spawn(set, in, holder);
            }
        }
    }
}

static bool waits_for_fence(const rights_queue *queue, const rights_request *request) {
    return queue->has_lingering && !request->from_runtime && !request->granted &&
           rights_collide(request->wanted, &queue->lingering);
}

/* Requests that wait for the fence are passed over, or the tick could never reach it. When the
 * fence comes they are first again, but behind whoever was granted meanwhile. */
static bool is_blocked(const rights_queue *queue, const rights_request *request) {
    bool earlier = true;
    for (const rights_request *other = queue->first; other != NULL; other = other->next) {
        earlier = earlier && other != request;
        if ((other->granted || (earlier && !waits_for_fence(queue, other))) &&
            rights_collide(request->wanted, other->wanted)) {
            return true;
        }
    }
    return waits_for_fence(queue, request);
}

static void wake_waiters(rights_queue *queue) {
    if (queue->waiting > 0) {
        pthread_cond_broadcast(&queue->changed);
    }
}

void rights_acquire(rights_queue *queue, rights_request *request) {
    rights_request **end = &queue->first;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    request->next = NULL;
    request->granted = false;
    *end = request;
    while (is_blocked(queue, request)) {
        queue->waiting++;
        pthread_cond_wait(&queue->changed, queue->mutex);
        queue->waiting--;
    }
    request->granted = true;
}

void rights_release(rights_queue *queue, rights_request *request) {
    rights_request **link = &queue->first;
    while (*link != NULL && *link != request) {
        link = &(*link)->next;
    }
    *link = request->next;
    wake_waiters(queue);
}

void rights_hand_on(rights_request *holder, rights_request *heir) {
    heir->next = holder->next;
    heir->granted = true;
    holder->next = heir;
}

pawl_status rights_await(rights_queue *queue, const rights *wanted) {
    PAWL_TRY(rights_check_not_ticking(queue));
    rights_request request = {.wanted = wanted};
    rights_acquire(queue, &request);
    rights_release(queue, &request);
    return PAWL_OK;
}

void rights_linger(rights_queue *queue, const rights *held) {
    rights_merge(&queue->lingering, held);
    queue->has_lingering = true;
    wake_waiters(queue);
}

void rights_end_lingering(rights_queue *queue, const schema *in) {
    rights_clear(&queue->lingering, in);
    queue->has_lingering = false;
    wake_waiters(queue);
}

const rights_queue *rights_set_ticking(const rights_queue *queue) {
    const rights_queue *before = ticking;
    ticking = queue;
    return before;
}

pawl_status rights_check_not_ticking(const rights_queue *queue) {
    return ticking != queue
               ? PAWL_OK
               : FAIL(PAWL_MISUSE, "this call would wait for the system that makes it; use "
                                   "pawl_context_txn or pawl_context_begin_side");
}
