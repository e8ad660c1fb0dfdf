/* A game on the schema of land.h, with a server on a free port of loopback.
 *
 * A client gets a Hero on the first of two maps. Its view "near" has the Spot of what is within
 * SIGHT, and the Age of its own hero. "crates" has the Age of Crates whose number is not negative.
 */
#ifndef PAWL_TESTS_NET_TOWN_H
#define PAWL_TESTS_NET_TOWN_H

#include "support/land.h"

#include <pawl/net/client.h>
#include <pawl/net/server.h>

#include <stdatomic.h>

enum { SIGHT = 30, RECORDED_TICKS = 4096, RECORDED_HEROES = 4, MOVE_TYPE = 0, ECHO_TYPE = 1 };

#define PASSWORD "open sesame"
#define HERO_NUMBER INT64_C(0x4845524f5f000000) /* plus the count of those before it */

typedef Spot Move;

/* Answered with itself; "no" is refused, and "kick" gets its sender kicked. */
typedef struct Echo {
    char text[8];
} Echo;

/* What scans found after each tick, for the first heroes. It can lie in shared memory. */
typedef struct chronicle {
    _Atomic uint64_t ticks;
    pawl_entity heroes[RECORDED_HEROES];
    uint64_t digests[RECORDED_TICKS][RECORDED_HEROES];
} chronicle;

typedef struct town {
    /* To be set before it opens. */
    pawl_server_options server_options;
    uint32_t joins_per_tick;
    uint32_t queue_bytes;
    bool sends_early;
    bool stirs; /* each tick moves, spawns, destroys and teleports at random */
    chronicle *record;

    fixture *test;
    pawl_hub *hub;
    pawl_server *server;
    pawl_entity maps[2];
    uint64_t joined, left, moves;
} town;

/* On the fixture's open database, whose maps it finds or adds. */
void open_town(town *place, fixture *test);
void close_town(town *place);
void step_town(const town *place);

pawl_server_stats server_stats_of(const town *place);
pawl_hub_stats town_hub_stats(const town *place);

/* Sleeps a little, and fails the test once `rounds` shows that PATIENCE_MS have passed. */
void be_patient(uint32_t rounds);
#define AWAIT(condition)                                  \
    for (uint32_t rounds_ = 0; !(condition); rounds_++) { \
        be_patient(rounds_);                              \
    }

pawl_connection *connect_to(uint16_t port, uint32_t receive_buffer_bytes);
/* Returns once it has been admitted. */
pawl_connection *enter_town(const town *place, uint32_t receive_buffer_bytes);
const pawl_mirror_state *state_of(const pawl_connection *client);
void next_frame(pawl_connection *client);
/* Applies frames up to that of the last tick. */
void catch_up(const town *place, pawl_connection *client);

uint64_t digest_of_mirror(const pawl_mirror *mirror);
uint64_t recorded_digest(const chronicle *record, uint64_t tick, pawl_entity hero);

/* Blocking sockets, for what pawl_client would not send or show. */
int raw_connect(const town *place);
void raw_send(int socket, const void *bytes, size_t size);
/* Says hello, and returns once it has been admitted. */
int raw_enter(const town *place);
/* Reads until the server's end, closes the socket and returns the size. */
size_t raw_finish(int socket, uint8_t *bytes, size_t capacity);

#endif
