/* A TCP connection to a pawl_server, which keeps a mirror. It is in the library pawl_client.
 *
 *     PAWL_TRY(pawl_connection_open(&(pawl_connection_options){.port = 7000}, &connection));
 *     while (pawl_connection_next(connection, 1000) == PAWL_OK) {
 *         draw(pawl_connection_mirror(connection));
 *     }
 *
 * A connection has no thread and no loop of its own, so one thread can poll() a thousand of them.
 * One thread at a time may call a connection. It never raises SIGPIPE. Failures set
 * pawl_client_last_error. */
#ifndef PAWL_NET_CLIENT_H
#define PAWL_NET_CLIENT_H

#include <pawl/net/mirror.h>

typedef struct pawl_connection pawl_connection;

typedef struct pawl_connection_options {
    const char *host;        /* a name or an address; null: 127.0.0.1 */
    uint16_t port;           /* must not be 0 */
    const void *credentials; /* for the game's `admit`; they are not encrypted */
    size_t credential_bytes;

    uint32_t connect_ms; /* how long to try each of the host's addresses; 0: 5,000 */
    /* The largest message to accept from the server; 0: PAWL_MAX_MESSAGE_BYTES. */
    uint32_t max_message_bytes;
    uint32_t queue_bytes;          /* the most of requests that wait for the socket; 0: 64 KiB */
    uint32_t receive_buffer_bytes; /* SO_RCVBUF; 0: the system's choice */
    uint64_t mirror_limit_bytes;   /* see pawl_mirror_options */

    /* Requests wait for the next pawl_connection_next, and then leave together. That spares a
     * client which sends many at once a system call for each. */
    bool holds_requests;
} pawl_connection_options;

/* Waits for the TCP connection and sends the hello, but does not wait for the server's answer. The
 * caller ends `*connection` with pawl_connection_close. PAWL_IO if there is no server. */
PAWL_API pawl_status pawl_connection_open(const pawl_connection_options *options,
                                          pawl_connection **connection);

/* Closes the socket, frees the connection and its mirror, and drops the requests that the socket
 * has not taken. A null `connection` is ignored. */
PAWL_API void pawl_connection_close(pawl_connection *connection);

/* Sends the queued requests, and applies exactly one frame to the mirror. PAWL_TIMEOUT if no frame
 * comes in `timeout_ms`; 0 only asks, and a negative time waits for ever. It also sends the
 * heartbeats, so call it more often than the server's `stall_ms`.
 *
 * Any other failure is final, and leaves the mirror readable as of its last frame. It is PAWL_IO
 * for a lost connection, or a failure of pawl_mirror_apply, such as PAWL_ABORTED for a goodbye. */
PAWL_API pawl_status pawl_connection_next(pawl_connection *connection, int32_t timeout_ms);

/* The connection's mirror, which it owns, and which lives until it is closed. */
PAWL_API const pawl_mirror *pawl_connection_mirror(const pawl_connection *connection);

/* Sends a request, or queues it, and never waits. `sequence`, which may be null, gets the number
 * that its reply will have. PAWL_LIMIT while the queue is full; it also fails as
 * pawl_mirror_request does. */
PAWL_API pawl_status pawl_connection_send(pawl_connection *connection, const char *type,
                                          const void *value, size_t size, uint64_t *sequence);
#define PAWL_SEND(connection, Struct, pointer, sequence) \
    pawl_connection_send(connection, #Struct, 1 ? (pointer) : (Struct *)0, sizeof(Struct), sequence)

/* Does the same with contents for its unbounded fields. The macro is for C only, and a `pointer`
 * with commas needs parentheses:
 *
 *     PAWL_SEND_WITH(connection, Say, &(Say){0}, NULL, PAWL_WITH_TEXT("Say.text", "hi")) */
PAWL_API pawl_status pawl_connection_send_with(pawl_connection *connection, const char *type,
                                               const void *value, size_t size,
                                               const pawl_contents *contents, size_t contents_count,
                                               uint64_t *sequence);
#define PAWL_SEND_WITH(connection, Struct, pointer, sequence, ...)                              \
    pawl_connection_send_with(connection, #Struct, 1 ? (pointer) : (Struct *)0, sizeof(Struct), \
                              PAWL_CONTENTS_(__VA_ARGS__), sequence)

/* The socket, for poll(); -1 for a null connection. The connection owns and closes it. Wait until
 * it is readable, or writable if pawl_connection_queued_bytes is not 0. Then call
 * pawl_connection_next until that times out, since one read can bring several frames. */
PAWL_API int pawl_connection_fd(const pawl_connection *connection);
/* The bytes of requests that the socket has not taken yet. */
PAWL_API size_t pawl_connection_queued_bytes(const pawl_connection *connection);

#endif
