/* Many clients on one thread. Each keeps a mirror, and hunts the nearest monster in it. */
#include "../dice.h"
#include "client.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { THINK_TICKS = 30, FLOOD_BATCH = 1024, SMALL_BUFFER_BYTES = 2048, WAIT_MS = 20 };

typedef struct {
    const ClientOptions *options;
    /* The bots, then the one that floods, then the one that stalls. Null: lost, or not wanted. */
    pawl_connection **connections;
    struct pollfd *watches;
    size_t lost;
    uint64_t frames;
    uint64_t updates;
    uint64_t requests;
    uint64_t resyncs;
    uint64_t flooded;
    uint64_t flood_dropped;
} Swarm;

static int16_t sign_of(int32_t number) {
    return (int16_t)((number > 0) - (number < 0));
}

/* Sends a bot's next requests. If its send queue is full, they are skipped. */
static void think(Swarm *swarm, pawl_connection *bot, Dice *dice) {
    const Surroundings around = surroundings_of(pawl_connection_mirror(bot));
    Walk walk = {.ticks = THINK_TICKS};
    if (around.monster != NULL) {
        walk.x = sign_of(around.monster_position->x - around.position->x);
        walk.y = sign_of(around.monster_position->y - around.position->y);
        swarm->requests += PAWL_SEND(bot, Swing, &(Swing){2}, NULL) == PAWL_OK;
    } else {
        walk.x = (int16_t)dice_between(dice, -1, 1);
        walk.y = (int16_t)dice_between(dice, -1, 1);
    }
    swarm->requests += PAWL_SEND(bot, Walk, &walk, NULL) == PAWL_OK;
}

static void play_frame(Swarm *swarm, pawl_connection *bot) {
    const pawl_mirror *mirror = pawl_connection_mirror(bot);
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    swarm->frames++;
    swarm->resyncs += state->is_resync;
    for (size_t i = 0; pawl_mirror_update(mirror, i) != NULL; i++) {
        swarm->updates++;
    }
    if ((state->tick + state->client) % THINK_TICKS == 0) {
        Dice dice = dice_for(0, DICE_ROAM, state->tick / THINK_TICKS / 8, state->client);
        think(swarm, bot, &dice);
    }
}

static void count_dropped(Swarm *swarm, const pawl_mirror *mirror) {
    const pawl_reply *reply = NULL;
    for (size_t i = 0; (reply = pawl_mirror_reply(mirror, i)) != NULL; i++) {
        if (reply->kind == PAWL_REPLY_DROPPED) {
            swarm->flood_dropped += reply->last_sequence - reply->first_sequence + 1;
        }
    }
}

static void serve(Swarm *swarm, size_t number) {
    pawl_connection *bot = swarm->connections[number];
    const bool floods = number == swarm->options->bots;
    pawl_status status;
    while ((status = pawl_connection_next(bot, 0)) == PAWL_OK) {
        if (floods) {
            count_dropped(swarm, pawl_connection_mirror(bot));
        } else {
            play_frame(swarm, bot);
        }
    }
    if (status != PAWL_TIMEOUT) {
        if (!floods && swarm->lost++ == 0) {
            report_failure();
        }
        pawl_connection_close(bot);
        swarm->connections[number] = NULL;
        return;
    }
    for (size_t i = 0; floods && i < FLOOD_BATCH; i++) {
        if (PAWL_SEND(bot, Walk, &(Walk){.x = 1}, NULL) != PAWL_OK) {
            break;
        }
        swarm->flooded++;
    }
}

static void take_turn(Swarm *swarm) {
    const size_t count = swarm->options->bots + 1;
    for (size_t i = 0; i < count; i++) {
        const pawl_connection *bot = swarm->connections[i];
        const bool writes = pawl_connection_queued_bytes(bot) > 0;
        swarm->watches[i] =
            (struct pollfd){pawl_connection_fd(bot), writes ? POLLIN | POLLOUT : POLLIN, 0};
    }
    if (poll(swarm->watches, count, WAIT_MS) > 0) {
        for (size_t i = 0; i < count; i++) {
            if (swarm->watches[i].revents != 0) {
                serve(swarm, i);
            }
        }
    }
}

static bool connect_all(const Swarm *swarm) {
    const ClientOptions *options = swarm->options;
    for (size_t i = 0; i < options->bots + 2; i++) {
        pawl_connection_options server = options->server;
        const bool stalls = i > options->bots;
        server.receive_buffer_bytes = stalls ? SMALL_BUFFER_BYTES : 0;
        if ((i < options->bots || (stalls ? options->stalls : options->floods)) &&
            pawl_connection_open(&server, &swarm->connections[i]) != PAWL_OK) {
            return report_failure();
        }
    }
    return true;
}

static bool run(Swarm *swarm) {
    const ClientOptions *options = swarm->options;
    const int64_t start_ns = now_ns();
    if (!connect_all(swarm)) {
        return false;
    }
    while (swarm->lost < options->bots && !should_leave(options, start_ns)) {
        take_turn(swarm);
    }
    const double seconds = (double)(now_ns() - start_ns) / NS_PER_SECOND;
    printf("%" PRIu64 " bots, %zu lost, %.1f s: %" PRIu64 " frames (%.1f a second each), %" PRIu64
           " updates, %" PRIu64 " requests, %" PRIu64 " resyncs\n",
           options->bots, swarm->lost, seconds, swarm->frames,
           (double)swarm->frames / seconds / (double)options->bots, swarm->updates, swarm->requests,
           swarm->resyncs);
    if (options->floods) {
        printf("The flood: %" PRIu64 " requests sent, %" PRIu64 " dropped by the server so far\n",
               swarm->flooded, swarm->flood_dropped);
    }
    return swarm->lost == 0;
}

bool bots_play(const ClientOptions *options) {
    allow_many_sockets();
    const size_t count = options->bots + 2;
    Swarm swarm = {.options = options,
                   .connections = calloc(count, sizeof(pawl_connection *)),
                   .watches = calloc(count, sizeof(struct pollfd))};
    bool succeeded = false;
    if (swarm.connections == NULL || swarm.watches == NULL) {
        (void)fputs("pawl-arena-client: out of memory for the bots\n", stderr);
    } else {
        succeeded = run(&swarm);
        for (size_t i = 0; i < count; i++) {
            pawl_connection_close(swarm.connections[i]);
        }
    }
    free(swarm.connections);
    free(swarm.watches);
    return succeeded;
}
