/* EnTT as a baseline, where it is installed: bodies that are reached one by one. */
#ifndef PAWL_BENCH_PEER_ENTT_H
#define PAWL_BENCH_PEER_ENTT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct entt_world entt_world;

/* Each call goes to the registry or, with `resolves`, to storages that were looked up before. */
entt_world *entt_open(bool resolves);
void entt_close(entt_world *world);

/* Creates an entity with a position and a velocity, from six floats. */
uint32_t entt_spawn(entt_world *world, const float *body);
float entt_x(const entt_world *world, uint32_t entity);
size_t entt_count(const entt_world *world);

/* The sum of the entities' x, each cut to an integer. */
int64_t entt_sum(entt_world *world, const uint32_t *entities, size_t count);

/* Adds 1 to each entity's x. */
void entt_nudge(entt_world *world, const uint32_t *entities, size_t count);

/* Destroys each entity, and puts a new one with this body in its place. */
void entt_replace(entt_world *world, uint32_t *entities, size_t count, const float *body);

/* Gives each entity a component of 16 bytes with this strength, and takes it away again. */
void entt_attach(entt_world *world, const uint32_t *entities, size_t count, int64_t strength);
void entt_detach(entt_world *world, const uint32_t *entities, size_t count);

size_t entt_attached_count(const entt_world *world);

/* The sum of strength times x, cut to an integer, over the entities that have that component. */
int64_t entt_sum_attached(entt_world *world);

#ifdef __cplusplus
}
#endif

#endif
