#include "peer_entt.h"

#include <entt/entity/registry.hpp>

namespace {

struct position {
    float x, y, z;
};

struct velocity {
    float x, y, z;
};

struct effect {
    int64_t strength, until;
};

} // namespace

struct entt_world {
    bool resolves = false;
    entt::registry registry;
    entt::storage_for_t<position> &positions = registry.storage<position>();
    entt::storage_for_t<velocity> &velocities = registry.storage<velocity>();
    entt::storage_for_t<effect> &effects = registry.storage<effect>();
};

template <typename Action>
static void visit(entt_world *world, const uint32_t *entities, size_t count, Action action) {
    if (world->resolves) {
        auto &positions = world->positions;
        for (size_t i = 0; i < count; i++) {
            action(positions.get(entt::entity{entities[i]}));
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            action(world->registry.get<position>(entt::entity{entities[i]}));
        }
    }
}

entt_world *entt_open(bool resolves) {
    auto *world = new entt_world;
    world->resolves = resolves;
    return world;
}

void entt_close(entt_world *world) {
    delete world;
}

uint32_t entt_spawn(entt_world *world, const float *body) {
    const entt::entity made = world->registry.create();
    if (world->resolves) {
        world->positions.emplace(made, body[0], body[1], body[2]);
        world->velocities.emplace(made, body[3], body[4], body[5]);
    } else {
        world->registry.emplace<position>(made, body[0], body[1], body[2]);
        world->registry.emplace<velocity>(made, body[3], body[4], body[5]);
    }
    return entt::to_integral(made);
}

float entt_x(const entt_world *world, uint32_t entity) {
    return world->positions.get(entt::entity{entity}).x;
}

size_t entt_count(const entt_world *world) {
    return world->positions.size();
}

int64_t entt_sum(entt_world *world, const uint32_t *entities, size_t count) {
    int64_t sum = 0;
    visit(world, entities, count,
          [&sum](const position &found) { sum += static_cast<int64_t>(found.x); });
    return sum;
}

void entt_nudge(entt_world *world, const uint32_t *entities, size_t count) {
    visit(world, entities, count, [](position &found) { found.x += 1; });
}

void entt_replace(entt_world *world, uint32_t *entities, size_t count, const float *body) {
    for (size_t i = 0; i < count; i++) {
        world->registry.destroy(entt::entity{entities[i]});
        entities[i] = entt_spawn(world, body);
    }
}

void entt_attach(entt_world *world, const uint32_t *entities, size_t count, int64_t strength) {
    auto &effects = world->effects;
    for (size_t i = 0; i < count; i++) {
        effects.emplace(entt::entity{entities[i]}, strength, static_cast<int64_t>(i));
    }
}

void entt_detach(entt_world *world, const uint32_t *entities, size_t count) {
    auto &effects = world->effects;
    for (size_t i = 0; i < count; i++) {
        effects.erase(entt::entity{entities[i]});
    }
}

size_t entt_attached_count(const entt_world *world) {
    return world->effects.size();
}

int64_t entt_sum_attached(entt_world *world) {
    int64_t sum = 0;
    world->registry.view<const effect, const position>().each(
        [&sum](const effect &found, const position &place) {
            sum += found.strength * static_cast<int64_t>(place.x);
        });
    return sum;
}
