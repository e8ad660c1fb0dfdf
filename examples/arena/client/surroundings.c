#include "client.h"

Surroundings surroundings_of(const pawl_mirror *mirror) {
    Surroundings around = {
        .self = pawl_mirror_find(mirror, "near", pawl_mirror_get_state(mirror)->entity)};
    around.position = PAWL_MIRRORED(around.self, Position);
    int64_t least = INT64_MAX;
    const pawl_mirrored *other = NULL;
    for (size_t i = 0; around.position && (other = pawl_mirror_at(mirror, "near", i)) != NULL;
         i++) {
        const Position *position = PAWL_MIRRORED(other, Position);
        if (position != NULL && PAWL_MIRRORED(other, Health) != NULL &&
            squared_distance(*around.position, *position) < least) {
            least = squared_distance(*around.position, *position);
            around.monster = other;
            around.monster_position = position;
        }
    }
    return around;
}
