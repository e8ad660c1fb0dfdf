#include "client.h"

static const pawl_mirrored *nearest_with(const pawl_mirror *mirror, const Surroundings *around,
                                         const char *component) {
    const pawl_mirrored *nearest = NULL;
    int64_t least = INT64_MAX;
    const pawl_mirrored *other = NULL;
    for (size_t i = 0; around->position && (other = pawl_mirror_at(mirror, "near", i)) != NULL;
         i++) {
        const Position *position = PAWL_MIRRORED(other, Position);
        if (position != NULL && other != around->self &&
            squared_distance(*around->position, *position) < least &&
            pawl_mirrored_has(other, component)) {
            least = squared_distance(*around->position, *position);
            nearest = other;
        }
    }
    return nearest;
}

Surroundings surroundings_of(const pawl_mirror *mirror) {
    Surroundings around = {
        .self = pawl_mirror_find(mirror, "near", pawl_mirror_get_state(mirror)->entity)};
    around.position = PAWL_MIRRORED(around.self, Position);
    around.monster = nearest_with(mirror, &around, "Health");
    around.monster_position = PAWL_MIRRORED(around.monster, Position);
    around.neighbour = PAWL_MIRRORED_TEXT(nearest_with(mirror, &around, "Name"), "Name.text");
    return around;
}
