/* What one client sees of one view. That follows from its viewpoint and the shadows alone, so the
 * difference between two ticks needs no list of what it was sent. */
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
    uint32_t former_count; /* of the buckets behind those, which it holds until the tick ends */
    bucket *buckets[2 * MAX_BUCKETS_AROUND];
} subscription;

/* A tick's steps, in order. The shadows are refreshed before the second, and settled before the
 * third. */
pawl_status subscription_move(subscription *moved, replica_set *all, const viewpoint *to);
void subscription_encode(const subscription *of, replica_set *all, uint32_t view_number,
                         encoder *out);
void subscription_settle(subscription *settled, replica_set *all);

#endif
