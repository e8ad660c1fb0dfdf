/* The server's connections. Only its thread touches anything here but the counts. */
#ifndef PAWL_NET_PEER_H
#define PAWL_NET_PEER_H

#include "session.h"

#include <pawl/net/server.h>

#include <stdatomic.h>
#include <uv.h>

enum { SWEEP_MS = 20, READ_BYTES = 4096 };

typedef struct peer peer;

typedef struct peers {
    pawl_hub *hub;
    pawl_server_options options; /* with the defaults filled in */
    uv_tcp_t listener;
    bool accept_waits; /* for memory */
    peer *first;
    buffer taken;
    char incoming[READ_BYTES];
    struct {
        _Atomic uint64_t connections, admitted, turned_away, malformed, timed_out;
        _Atomic uint64_t bytes_read, bytes_taken;
    } counts;
} peers;

void peers_accept(peers *all);
/* Moves what is ready from the hub to the connections that can take it. */
void peers_send(peers *all);
/* Every SWEEP_MS: deadlines, and the allowances for reading. */
void peers_sweep(peers *all);
void peers_close(peers *all);

#endif
