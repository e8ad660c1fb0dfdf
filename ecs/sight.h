/* What one client sees of one view. That follows from its viewpoint and the shadows alone, so the
 * difference between two ticks needs no list of what it was sent. */
#ifndef PAWL_ECS_SIGHT_H
#define PAWL_ECS_SIGHT_H

#include "ecs/encode.h"
#include "ecs/shadows.h"

typedef struct viewpoint {
    bool is_open;
    uint64_t owner; /* 0: it owns nothing */
    pawl_entity realm;
    double center[AXES];
} viewpoint;

typedef struct sight {
    viewpoint now;
    viewpoint before;
    bucket_key key;
    uint32_t held_count;
    uint32_t former_count; /* of the buckets behind those, which it holds until the tick ends */
    bucket *buckets[2 * MAX_BUCKETS_AROUND];
} sight;

/* A tick's steps, in order. The shadows are refreshed before the second, and settled before the
 * third. */
pawl_status sight_move(sight *moved, shadows *all, const viewpoint *to);
void sight_encode(const sight *of, shadows *all, uint32_t view_number, encoder *out);
void sight_settle(sight *settled, shadows *all);

#endif
