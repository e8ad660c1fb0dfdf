/* The parts of pawl-arena-client. It shares the server's structs, and links none of the engine. */
#ifndef ARENA_CLIENT_H
#define ARENA_CLIENT_H

#include "../process.h"
#include "../requests.h"

#include <pawl/net/client.h>

typedef struct {
    pawl_connection_options server;
    uint64_t bots;    /* 0: a person plays */
    uint64_t seconds; /* 0: until stopped */
    bool floods;
    bool stalls;
} ClientOptions;

/* Both of these print their own failures. */
bool person_play(const ClientOptions *options);
bool bots_play(const ClientOptions *options);

/* What a player can tell from its mirror. Any pointer may be null. */
typedef struct {
    const pawl_mirrored *self;
    const Position *position;
    const pawl_mirrored *monster; /* the nearest */
    const Position *monster_position;
    const char *neighbour; /* the name of the nearest other player */
} Surroundings;

Surroundings surroundings_of(const pawl_mirror *mirror);

/* Prints the client library's last failure, and returns false. */
bool report_failure(void);

static inline bool should_leave(const ClientOptions *options, int64_t start_ns) {
    return stop_requested || (options->seconds > 0 &&
                              now_ns() - start_ns >= (int64_t)options->seconds * NS_PER_SECOND);
}

#endif
