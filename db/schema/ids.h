/* An entity id: bits 0-10 are its archetype's number, bit 11 its lane, and bits 12-62 count from 1.
 *
 * Each archetype counts for itself, so systems that spawn in different archetypes can run at once
 * and still get the same ids every time. Queued spawns count apart from transactions, so that a
 * system can lay out its own ids while other threads take theirs. */
#ifndef PAWL_DB_SCHEMA_IDS_H
#define PAWL_DB_SCHEMA_IDS_H

#include <pawl/schema.h>

typedef enum id_lane { LANE_TRANSACTIONS, LANE_COMMANDS, LANE_COUNT } id_lane;

enum { ID_LANE_SHIFT = 11, ID_SEQUENCE_SHIFT = 12 };
_Static_assert(PAWL_MAX_ARCHETYPES == 1 << ID_LANE_SHIFT, "an id holds any archetype's number");

#define ID_MAX_SEQUENCE ((UINT64_C(1) << (63 - ID_SEQUENCE_SHIFT)) - 1)

static inline pawl_entity id_make(uint32_t archetype, id_lane lane, uint64_t sequence) {
    return (pawl_entity){sequence << ID_SEQUENCE_SHIFT | (uint64_t)lane << ID_LANE_SHIFT |
                         archetype};
}

static inline uint32_t id_archetype(pawl_entity entity) {
    return (uint32_t)entity.id % PAWL_MAX_ARCHETYPES;
}

static inline id_lane id_lane_of(pawl_entity entity) {
    return (id_lane)(entity.id >> ID_LANE_SHIFT & 1);
}

static inline uint64_t id_sequence(pawl_entity entity) {
    return entity.id >> ID_SEQUENCE_SHIFT;
}

#endif
