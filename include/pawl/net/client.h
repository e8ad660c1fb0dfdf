/* A TCP connection to a pawl_server, which keeps a mirror. It is in the library pawl_client.
 *
 *     PAWL_TRY(pawl_connection_open(&(pawl_connection_options){.port = 7000}, &connection));
 *     while (pawl_connection_next(connection, 1000) == PAWL_OK) {
 *         draw(pawl_connection_mirror(connection));
 *     }
 *
 * It has no thread and no loop of its own, so one thread can poll() a thousand. One thread at a
 * time may call it. It never raises SIGPIPE. Failures set pawl_client_last_error. */
#ifndef PAWL_NET_CLIENT_H
#define PAWL_NET_CLIENT_H

#include <pawl/net/mirror.h>

typedef struct pawl_connection pawl_connection;

typedef struct pawl_connection_options {
    const char *host; /* a name or an address; null: 127.0.0.1 */
    uint16_t port;
    const void *credentials; /* for the game's `admit`; they are not encrypted */
    size_t credential_bytes;

    uint32_t connect_ms;           /* for each of the host's addresses; 0: 5,000 */
    uint32_t max_message_bytes;    /* of the server's; 0: PAWL_MAX_MESSAGE_BYTES */
    uint32_t queue_bytes;          /* of requests that the socket has not taken yet; 0: 64 KiB */
    uint32_t receive_buffer_bytes; /* SO_RCVBUF; 0: the system's choice */
    uint64_t mirror_limit_bytes;   /* see pawl_mirror_options */
} pawl_connection_options;

/* Waits for the TCP connection and says hello, but does not wait for the answer. PAWL_IO if there
 * is no server. */
PAWL_API pawl_status pawl_connection_open(const pawl_connection_options *options,
                                          pawl_connection **connection);

/* Frees the mirror too, and drops requests that the socket has not taken. Null is ignored. */
PAWL_API void pawl_connection_close(pawl_connection *connection);

/* Sends what is queued, and applies exactly one frame. PAWL_TIMEOUT if none comes in `timeout_ms`;
 * 0 only asks, and a negative one waits for ever. Any other failure is final, and leaves the mirror
 * readable at its last frame: PAWL_IO for a lost connection, or one of pawl_mirror_apply's, such as
 * PAWL_ABORTED for a goodbye. */
PAWL_API pawl_status pawl_connection_next(pawl_connection *connection, int32_t timeout_ms);

PAWL_API const pawl_mirror *pawl_connection_mirror(const pawl_connection *connection);

/* Sends a request, or queues it, and never waits. `sequence` may be null. PAWL_LIMIT while the
 * queue is full; otherwise as pawl_mirror_request. */
PAWL_API pawl_status pawl_connection_send(pawl_connection *connection, const char *type,
                                          const void *value, size_t size, uint64_t *sequence);
#define PAWL_SEND(connection, Struct, pointer, sequence) \
    pawl_connection_send(connection, #Struct, 1 ? (pointer) : (Struct *)0, sizeof(Struct), sequence)

/* For poll(): wait until it is readable, or writable if any bytes are queued. Then call
 * pawl_connection_next until that times out, since one read can bring several frames. The
 * connection owns and closes it. -1 for a null connection. */
PAWL_API int pawl_connection_fd(const pawl_connection *connection);
PAWL_API size_t pawl_connection_queued_bytes(const pawl_connection *connection);

#endif
