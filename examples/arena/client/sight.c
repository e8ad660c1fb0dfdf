#include "client.h"

Sight sight_of(const pawl_mirror *mirror) {
    Sight sight = {.self = pawl_mirror_find(mirror, "near", pawl_mirror_get_state(mirror)->entity)};
    sight.position = PAWL_MIRRORED(sight.self, Position);
    int64_t least = INT64_MAX;
    const pawl_mirrored *other = NULL;
    for (size_t i = 0; sight.position && (other = pawl_mirror_at(mirror, "near", i)) != NULL; i++) {
        const Position *position = PAWL_MIRRORED(other, Position);
        if (position != NULL && PAWL_MIRRORED(other, Health) != NULL &&
            squared_distance(*sight.position, *position) < least) {
            least = squared_distance(*sight.position, *position);
            sight.monster = other;
            sight.monster_position = position;
        }
    }
    return sight;
}
