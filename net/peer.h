/* The server's connections. Only the server's thread may use them, but any thread may read
 * `counts`. */
#ifndef PAWL_NET_PEER_H
#define PAWL_NET_PEER_H

#include "os/base/hash_map.h"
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
    bool accept_waits; /* an accept failed for lack of memory, and will be retried */
    bool is_stopping;
    uint64_t stop_deadline_ms;
    peer *first;
    /* The connections that have no client, because they are greeting or closing. */
    peer *oldest_pending;
    peer *newest_pending;
    size_t pending_count;
    hash_map addresses; /* how many connections each address_key has */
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
/* Call it every SWEEP_MS. It enforces deadlines, and renews each connection's allowance for
 * reading. */
void peers_sweep(peers *all);
/* Ignores what the connections send from now on. Each gets what is ready for it, and a goodbye. */
void peers_begin_stop(peers *all);
/* Closes the connections that are left, without waiting. */
void peers_close(peers *all);

#endif
