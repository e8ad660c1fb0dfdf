/* What one client sees of one view. That follows from its viewpoint and the replicas alone, so the
 * difference between two ticks needs no list of what it was sent.
 *
 * `buckets` has two halves. The first starts with the `held_count` buckets around the viewpoint.
 * The second starts with the `former_count` buckets that the client has moved from in this tick. */
#ifndef PAWL_ECS_CLIENTS_SUBSCRIPTION_H
#define PAWL_ECS_CLIENTS_SUBSCRIPTION_H

#include "ecs/clients/encode.h"
#include "ecs/clients/replicas.h"

typedef struct viewpoint {
    bool is_open;
    uint64_t owner; /* 0: it owns nothing */
    pawl_entity realm;
    double center[AXES];
} viewpoint;

typedef struct subscription {
    viewpoint now;
    viewpoint before;
    bucket_key key;
    uint32_t held_count;
    uint32_t former_count; /* 0 between ticks */
    bucket *buckets[2 * MAX_BUCKETS_AROUND];
} subscription;

/* Sets this tick's viewpoint, and holds the buckets around it. Call it before the
 * replicas are refreshed. */
pawl_status subscription_move(subscription *moved, replica_set *set, const viewpoint *to);

/* Appends the items that tell the client what entered, changed and left. Call it after the
 * replicas are refreshed. */
void subscription_encode(const subscription *subscribed, replica_set *set, uint32_t view_number,
                         encoder *out);

/* Gives up the former buckets. Call it after the replicas are settled. */
void subscription_settle(subscription *settled, replica_set *set);

#endif
