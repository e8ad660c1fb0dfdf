/* A TCP server for a hub, on a thread of its own. It is the library pawl_server.
 *
 * Nothing is encrypted, credentials included. Beyond one machine, put a TLS proxy or a VPN in front
 * of it. Failures set pawl_last_error. */
#ifndef PAWL_NET_SERVER_H
#define PAWL_NET_SERVER_H

#include <pawl/clients.h>

typedef struct pawl_server pawl_server;

typedef struct pawl_server_options {
    const char *address; /* numeric, IPv4 or IPv6; null: 127.0.0.1 */
    uint16_t port;       /* 0: any free one */

    /* The most open connections, counting those that have not said hello. Each needs a descriptor;
     * 0: 4,096. */
    uint32_t max_connections;
    /* The largest message to accept from a client, with its header; 0: the largest hello or
     * request that the hub takes. */
    uint32_t max_message_bytes;
    uint32_t hello_ms; /* the time allowed from connecting to a whole hello; 0: 5,000 */
    /* A client that sends nothing for this long, not even a heartbeat, or takes none of its waiting
     * bytes, is closed; 0: 30,000. */
    uint32_t stall_ms;
    /* The most that is read from one connection. The rest waits in TCP, which slows the sender; 0:
     * 256 KiB. */
    uint32_t read_bytes_per_second;
    /* SO_SNDBUF, which is how far behind a client can be before the hub notices; 0: 128 KiB. */
    uint32_t send_buffer_bytes;
    uint32_t stop_ms; /* the longest that pawl_server_stop waits for clients; 0: 1,000 */

    /* The most connections that have not said hello, or are being closed. The oldest makes way for
     * a new one, as it does at the other limits on connections. 0: 512. It is never more than a
     * quarter of RLIMIT_NOFILE. */
    uint32_t max_pending;
    /* The most connections from one IPv4 address or IPv6 /64 network; 0: 128. */
    uint32_t max_connections_per_address;
    /* Applies that limit to loopback too, where a proxy may speak for many clients. */
    bool limits_loopback;
} pawl_server_options;

/* Listens, and starts the server's thread, which runs the hub's `admit` and `is_valid`. It blocks
 * every signal except faults such as SIGSEGV.
 *
 * The caller ends `*server` with pawl_server_stop. The server resets pawl_hub_fd, so
 * the hub can have no other transport that waits on it. `options` may be null. PAWL_IO if it cannot
 * listen on the address. */
PAWL_API pawl_status pawl_server_start(pawl_hub *hub, const pawl_server_options *options,
                                       pawl_server **server);

/* Takes no more connections or requests, and sends each client every message that is ready for it,
 * and then a goodbye. It waits until the clients have closed their connections, or for `stop_ms`.
 * Then it closes the rest, and frees the server. All clients have left when it returns.
 *
 * A frame is ready once its tick is durable. That holds for all frames when pawl_runtime_run has
 * returned; after pawl_runtime_step, call pawl_db_flush first. A client that is waiting for a
 * resync gets none, and its `settled` shows which requests it has had no word of.
 *
 * Call it before the runtime is destroyed, and not from the hub's callbacks. A null `server` is
 * ignored. */
PAWL_API void pawl_server_stop(pawl_server *server);

/* The port that the server listens on; 0 for a null server. */
PAWL_API uint16_t pawl_server_port(const pawl_server *server);

/* All but `connections` are counted since the start. */
typedef struct pawl_server_stats {
    uint64_t connections; /* open now */
    uint64_t admitted;
    uint64_t turned_away; /* over a limit on connections or clients, or not admitted */
    uint64_t malformed;   /* connections closed for what they sent */
    uint64_t timed_out;   /* closed by `hello_ms` or `stall_ms` */
    uint64_t bytes_read;
    uint64_t bytes_taken; /* from the hub, to be sent */
} pawl_server_stats;

/* Copies out the server's statistics. Any thread may call it. */
PAWL_API pawl_status pawl_server_get_stats(pawl_server *server, pawl_server_stats *stats);

#endif
