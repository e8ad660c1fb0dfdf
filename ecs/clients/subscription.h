/* What one client sees of one view. That follows from its viewpoint and the replicas alone, so the
 * difference between two ticks needs no list of what it was sent.
 *
 * A view that starts anew is sent in the order of its replicas' ranks, over as many ticks as it
 * takes. Meanwhile the replicas whose ranks are `unsent` count as invisible, and all others get
 * their differences as usual. A replica that enters a bucket gets a rank above that range, so
 * nothing joins it.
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

typedef struct rank_range {
    uint64_t first;
    uint64_t count;
} rank_range;

typedef struct subscription {
    rank_range unsent;
    bool needs_reset; /* it starts anew in this tick, and the client has entities from before */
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

/* Starts the view anew if it has just opened, or if its viewpoint has jumped and it may have more
 * than `small_bytes`. Returns 0 if nothing is unsent. Otherwise it returns an upper bound on the
 * bytes of what is, or some number above `small_bytes`.
 * Call it after the replicas are refreshed. */
size_t subscription_plan(subscription *planned, const replica_set *set, size_t small_bytes);

/* Appends the items that tell the client what entered, changed and left. Then appends unsent
 * entities until they have taken `allowance` bytes, and returns their bytes. Call it after
 * subscription_plan. */
size_t subscription_encode(subscription *subscribed, replica_set *set, uint32_t view_number,
                           size_t allowance, encoder *out);

/* Gives up the former buckets. Call it after the replicas are settled. */
void subscription_settle(subscription *settled, replica_set *set);

#endif
