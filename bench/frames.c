/* frames: what a thousand clients are sent each tick. Each contender has a world of its own, and
 * both write the frames of wire.h. One reader decodes those into mirrors and compares them with
 * plain arrays. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <pawl/clients.h>
#include <stdlib.h>
#include <string.h>

enum {
    BODIES = 100000,
    MOVERS = BODIES / 10, /* in a tick */
    CLIENTS = 1000,       /* they control the first bodies */
    PLAIN_SIDE = 4096,
    RADIUS = 74,
    CELL_SIZE = 64,
    WARM_TICKS = 300, /* time for the fences to move neighbours' rows together */
    CHECKS = 10,      /* mirrors checked in each tick; all are checked at the end */
    MAX_SEEN = 256,
    HEAD_BYTES = PAWL_MESSAGE_HEADER_BYTES + 4 * 8 + 1,
    ENTER_BYTES = 1 + 8 + 2 + 4 + sizeof(body),
    FRAME_BYTES = HEAD_BYTES + 4 + MAX_SEEN * ENTER_BYTES,
    BOTH_PARTS = 3
};

typedef struct mirror {
    uint32_t count;
    uint64_t ids[MAX_SEEN];
    body values[MAX_SEEN];
} mirror;

typedef struct server {
    bench_venue *venue;
    pawl_runtime *runtime;
    pawl_hub *hub; /* null for the baseline */
    pawl_entity *entities;
    body_columns expected;
    uint32_t *turns; /* the order in which bodies move */
    uint64_t ticks;
    random_stream steps;
    pawl_client clients[CLIENTS];
    mirror mirrors[CLIENTS];
    int64_t encoding_ns;
    size_t size;
    uint8_t frames[CLIENTS * FRAME_BYTES]; /* one after the other */
} server;

static pawl_status move_a_tenth(pawl_context *context) {
    server *game = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    for (uint64_t i = 0; i < MOVERS; i++) {
        const uint32_t moved = game->turns[(context->tick * MOVERS + i) % BODIES];
        Position *position = &game->expected.positions[moved];
        position->x += (float)random_below(&game->steps, 4) - 1.5F;
        position->y += (float)random_below(&game->steps, 4) - 1.5F;
        PAWL_TRY(PAWL_WRITE(txn, game->entities[moved], Position, position));
    }
    return PAWL_OK;
}

/* The baseline */

static inline uint8_t *put(uint8_t *at, uint64_t number, size_t size) {
    memcpy(at, &number, size);
    return at + size;
}

static pawl_status encode_view(pawl_context *context, server *game, pawl_entity player) {
    pawl_txn *txn = pawl_context_txn(context);
    Position center;
    PAWL_TRY(PAWL_READ(txn, player, Position, &center));
    const pawl_query around = {.reads = "Position, Velocity",
                               .area = PAWL_IN_RADIUS,
                               .center = {center.x, center.y},
                               .radius = RADIUS};
    uint8_t *frame = game->frames + game->size;
    uint8_t *at = put(put(frame + 4, PAWL_MESSAGE_FRAME, 1), context->tick, 8);
    at = put(put(put(put(at, (uint64_t)context->time_ns, 8), 0, 8), player.id, 8), 0, 1);
    at = put(put(at, PAWL_ITEM_VIEW, 3), PAWL_ITEM_RESET, 1);
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &around, &cursor));
    uint32_t count = 0;
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Position *positions = PAWL_COLUMN(run, Position);
        const Velocity *velocities = PAWL_COLUMN(run, Velocity);
        count += run->count;
        for (uint32_t i = 0; i < run->count && count <= MAX_SEEN; i++) {
            at = put(put(put(put(at, PAWL_ITEM_ENTER, 1), run->entities[i].id, 8), 0, 2),
                     BOTH_PARTS, 4);
            memcpy(at, &(body){positions[i], velocities[i]}, sizeof(body));
            at += sizeof(body);
        }
    }
    (void)put(frame, (uint64_t)(at - frame), 4);
    game->size += (size_t)(at - frame);
    return pawl_cursor_close(cursor);
}

static pawl_status encode_views(pawl_context *context) {
    server *game = context->user;
    const int64_t start_ns = now_ns();
    for (uint32_t i = 0; i < CLIENTS; i++) {
        PAWL_TRY(encode_view(context, game, game->entities[i]));
    }
    game->encoding_ns = now_ns() - start_ns;
    return PAWL_OK;
}

/* The hub */

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    memcpy(account, credentials, size);
    return PAWL_PLAYER;
}

static pawl_status bind_newcomers(pawl_context *context) {
    const server *game = context->user;
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *joined = NULL;
    const size_t count = pawl_clients_joined(clients, &joined);
    for (size_t i = 0; i < count; i++) {
        pawl_client_info info;
        PAWL_TRY(pawl_clients_info(clients, joined[i], &info));
        PAWL_TRY(pawl_clients_bind(clients, joined[i], game->entities[info.account]));
    }
    return PAWL_OK;
}

static void open_hub(server *game) {
    const pawl_view near = {"near", .radius = RADIUS, .components = "Position, Velocity"};
    const pawl_hub_options options = {
        .admit = admit, .joins_per_tick = CLIENTS, .views = &near, .view_count = 1};
    check_pawl(pawl_runtime_open_hub(game->runtime, &options, &game->hub));
    for (uint64_t i = 0; i < CLIENTS; i++) {
        size_t welcome_size = 0;
        check_pawl(pawl_hub_join(game->hub, &i, sizeof i, &game->clients[i]));
        check_pawl(
            pawl_hub_take(game->hub, game->clients[i], game->frames, FRAME_BYTES, &welcome_size));
    }
}

static void take_frames(server *game) {
    for (uint32_t i = 0; i < CLIENTS; i++) {
        size_t size = 0;
        check_pawl(pawl_hub_take(game->hub, game->clients[i], game->frames + game->size,
                                 FRAME_BYTES, &size));
        game->size += size;
    }
}

/* Checking both */

static uint64_t get(const uint8_t **at, size_t size) {
    uint64_t number = 0;
    memcpy(&number, *at, size);
    *at += size;
    return number;
}

static uint32_t index_in(const mirror *seen, uint64_t id) {
    uint32_t index = 0;
    while (index < seen->count && seen->ids[index] != id) {
        index++;
    }
    return index;
}

static void apply_entity(mirror *seen, uint64_t kind, const uint8_t **at) {
    const uint64_t id = get(at, 8);
    const uint32_t index = index_in(seen, id);
    verify_equal("whether an entity is new to a mirror with room for it",
                 index == seen->count && index < MAX_SEEN, kind == PAWL_ITEM_ENTER);
    if (kind == PAWL_ITEM_LEAVE) {
        seen->ids[index] = seen->ids[--seen->count];
        seen->values[index] = seen->values[seen->count];
        return;
    }
    seen->count += kind == PAWL_ITEM_ENTER;
    seen->ids[index] = id;
    *at += kind == PAWL_ITEM_ENTER ? 2 : 4;
    const size_t size = get(at, 4) == BOTH_PARTS ? sizeof(body) : sizeof(Position);
    memcpy(&seen->values[index], *at, size);
    *at += size;
}

static void apply_frames(server *game) {
    const uint8_t *at = game->frames;
    for (mirror *seen = game->mirrors; seen < game->mirrors + CLIENTS; seen++) {
        const uint8_t *frame = at;
        const uint8_t *end = frame + get(&at, 4);
        verify_equal("a message's kind", (int64_t)get(&at, 1), PAWL_MESSAGE_FRAME);
        verify_equal("a frame's tick", (int64_t)get(&at, 8), (int64_t)game->ticks - 1);
        for (at = frame + HEAD_BYTES; at < end;) {
            const uint64_t kind = get(&at, 1);
            if (kind == PAWL_ITEM_VIEW) {
                at += 2;
            } else if (kind == PAWL_ITEM_RESET) {
                seen->count = 0;
            } else {
                apply_entity(seen, kind, &at);
            }
        }
    }
    verify_equal("the bytes of a tick's frames", at - game->frames, (int64_t)game->size);
}

static uint32_t verify_mirror(const server *game, uint32_t client) {
    const mirror *seen = &game->mirrors[client];
    const Position *positions = game->expected.positions;
    uint32_t count = 0;
    for (uint32_t i = 0; i < BODIES; i++) {
        const double x = (double)positions[i].x - (double)positions[client].x;
        const double y = (double)positions[i].y - (double)positions[client].y;
        if (x * x + y * y <= RADIUS * RADIUS) {
            const body expected = {positions[i], game->expected.velocities[i]};
            const uint32_t index = index_in(seen, game->entities[i].id);
            verify_equal("whether a mirror has a body in sight, with its values",
                         index < seen->count &&
                             memcmp((const uint8_t *)&seen->values[index],
                                    (const uint8_t *)&expected, sizeof expected) == 0,
                         true);
            count++;
        }
    }
    verify_equal("a mirror's count", seen->count, count);
    return count;
}

/* The contenders */

static void run_tick(server *game) {
    check_pawl(pawl_runtime_step(game->runtime, STEP_NS));
    check_pawl(pawl_db_wait_ticks(game->venue->db, ++game->ticks, PAWL_FOREVER));
}

static void open_plain(server *game) {
    const pawl_archetype archetype = {WORLD_ARCHETYPE, "Position, Velocity",
                                      .position = "Position.x, Position.y"};
    world_create_with(game->venue, (pawl_options){.components = body_components,
                                                  .component_count = PAWL_COUNT(body_components),
                                                  .archetypes = &archetype,
                                                  .archetype_count = 1,
                                                  .cell_size = CELL_SIZE});
    game->entities = allocate(BODIES, sizeof *game->entities);
    game->expected = body_columns_make(BODIES);
    game->turns = shuffled(BODIES);
    for (uint32_t i = 0; i < BODIES; i++) {
        game->expected.positions[i].x = (float)random_below(&game->steps, PLAIN_SIDE);
        game->expected.positions[i].y = (float)random_below(&game->steps, PLAIN_SIDE);
    }
    bodies_load_world(game->venue->db, &game->expected, game->entities);
}

static void *open_server(bench_venue *venue) {
    server *game = allocate(1, sizeof *game);
    const pawl_system mover = {.name = "move", .run = move_a_tenth, .user = game};
    game->venue = venue;
    open_plain(game);
    game->runtime = world_attach(venue->db, &mover, NULL);
    while (game->ticks < WARM_TICKS) {
        run_tick(game);
    }
    check_pawl(pawl_runtime_destroy(game->runtime));
    game->runtime = world_attach(venue->db, &mover, NULL);
    const bool has_hub = venue->setting != 0;
    const pawl_system serving = {
        .name = "serve", .run = has_hub ? bind_newcomers : encode_views, .user = game};
    check_pawl(pawl_runtime_add(game->runtime, &serving));
    if (has_hub) {
        open_hub(game);
    }
    return game;
}

static lap step_server(void *state) {
    server *game = state;
    game->size = 0;
    run_tick(game);
    if (game->hub != NULL) {
        pawl_hub_stats stats;
        check_pawl(pawl_hub_get_stats(game->hub, &stats));
        game->encoding_ns = stats.frames_ns;
        take_frames(game);
    }
    apply_frames(game);
    for (uint64_t i = 0; i < CHECKS; i++) {
        (void)verify_mirror(game, (uint32_t)((game->ticks * CHECKS + i) % CLIENTS));
    }
    return (lap){1, game->encoding_ns};
}

static void close_server(void *state) {
    server *game = state;
    uint32_t total = 0;
    for (uint32_t i = 0; i < CLIENTS; i++) {
        total += verify_mirror(game, i);
    }
    verify_equal("whether clients see about 100", total / CLIENTS >= 95 && total / CLIENTS <= 105,
                 true);
    check_pawl(pawl_runtime_destroy(game->runtime));
    world_close(game->venue);
    body_columns_free(&game->expected);
    free(game->turns);
    free(game->entities);
    free(game);
}

const bench_workload frames_workload = {
    .name = "frames",
    .summary = "frames for 1,000 clients who each see about 100 of 100,000 entities, 10% changing",
    .operation = "tick",
    .round_ms = 800,
    .contenders = {{"pawl", NULL, open_server, step_server, close_server, true},
                   {"naive", NULL, open_server, step_server, close_server, false}},
    .targets = {{"naive", 3}},
};
