/* A mirror on a non-blocking socket. */
#include "bytes.h"
#include "failure.h"

#include <pawl/net/client.h>

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    RECEIVE_BYTES = 16 << 10,
    LOOK_AHEAD_MS = 250,
    LONGEST_SILENCE_MS = 15000, /* half of a server's default `stall_ms` */
    READ_AHEAD_BYTES = 256 << 10
};

struct pawl_connection {
    int socket;
    pawl_mirror *mirror;
    buffer received;
    buffer queued;
    size_t max_message_bytes;
    size_t queue_bytes;
    bool holds_requests;
    int64_t spoke_ms; /* when it last had something to send */
    int64_t looked_ahead_ms;
    pawl_status end; /* PAWL_OK until then */
    char end_message[FAILURE_BYTES];
};

static int64_t monotonic_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* False once the deadline has passed. */
static bool wait_for(int socket, short events, int64_t deadline_ms) {
    for (int64_t left_ms; (left_ms = deadline_ms - monotonic_ms()) > 0;) {
        struct pollfd watch = {socket, events, 0};
        if (poll(&watch, 1, left_ms < INT32_MAX ? (int)left_ms : INT32_MAX) > 0) {
            return true;
        }
    }
    return false;
}

/* Returns 0 or an errno value. */
static int connect_socket(int socket, const struct addrinfo *address,
                          const pawl_connection_options *options) {
    const int yes = 1;
    const int receive_bytes = (int)(options->receive_buffer_bytes & INT32_MAX);
    if (setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0 ||
        (receive_bytes > 0 &&
         setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &receive_bytes, sizeof receive_bytes) != 0) ||
        (connect(socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        return errno;
    }
    if (!wait_for(socket, POLLOUT, monotonic_ms() + OR_DEFAULT(options->connect_ms, 5000))) {
        return ETIMEDOUT;
    }
    int error = 0;
    socklen_t size = sizeof error;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

static pawl_status dial(pawl_connection *connection, const pawl_connection_options *options) {
    const char *host = options->host != NULL ? options->host : "127.0.0.1";
    char port[8];
    snprintf(port, sizeof port, "%u", options->port);
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses = NULL;
    int error = getaddrinfo(host, port, &wanted, &addresses);
    if (error != 0) {
        return FAIL(PAWL_IO, "cannot find the host \"%s\": %s", host, gai_strerror(error));
    }
    for (const struct addrinfo *at = addresses; at && connection->socket < 0; at = at->ai_next) {
        const int tried = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        error = tried < 0 ? errno : connect_socket(tried, at, options);
        if (error == 0) {
            connection->socket = tried;
        } else if (tried >= 0) {
            close(tried);
        }
    }
    freeaddrinfo(addresses);
    return connection->socket >= 0
               ? PAWL_OK
               : FAIL(PAWL_IO, "cannot connect to %s, port %s: %s", host, port, strerror(error));
}

/* Sends what it can of the queue. It ignores errors and leaves them to the next read, which may
 * find the server's goodbye first. */
static void flush(pawl_connection *connection) {
    buffer *queued = &connection->queued;
    if (buffer_size(queued) > 0) {
        const ssize_t sent = send(connection->socket, queued->bytes + queued->start,
                                  buffer_size(queued), MSG_NOSIGNAL);
        queued->start += sent > 0 ? (size_t)sent : 0;
    }
}

static pawl_status enqueue(pawl_connection *connection, const pawl_outgoing *message) {
    if (!buffer_add(&connection->queued, message->bytes, message->size)) {
        return NO_MEMORY();
    }
    connection->spoke_ms = monotonic_ms();
    return PAWL_OK;
}

static pawl_status transmit(pawl_connection *connection, const pawl_outgoing *message) {
    PAWL_TRY(enqueue(connection, message));
    flush(connection);
    return PAWL_OK;
}

/* Bytes that already wait for the socket will do as well. */
static pawl_status send_heartbeat(pawl_connection *connection) {
    if (buffer_size(&connection->queued) > 0) {
        return PAWL_OK;
    }
    const pawl_outgoing *heartbeat = NULL;
    PAWL_TRY(pawl_mirror_heartbeat(connection->mirror, &heartbeat));
    return transmit(connection, heartbeat);
}

static pawl_status greet(pawl_connection *connection, const pawl_connection_options *options) {
    connection->socket = -1;
    connection->max_message_bytes = OR_DEFAULT(options->max_message_bytes, PAWL_MAX_MESSAGE_BYTES);
    connection->queue_bytes = OR_DEFAULT(options->queue_bytes, 64 << 10);
    connection->holds_requests = options->holds_requests;
    const pawl_mirror_options limits = {options->mirror_limit_bytes};
    const pawl_outgoing *hello = NULL;
    PAWL_TRY(pawl_mirror_create(&limits, &connection->mirror));
    PAWL_TRY(pawl_mirror_hello(connection->mirror, options->credentials, options->credential_bytes,
                               &hello));
    PAWL_TRY(dial(connection, options));
    return transmit(connection, hello);
}

pawl_status pawl_connection_open(const pawl_connection_options *options,
                                 pawl_connection **connection) {
    MUST_HAVE(options != NULL && connection != NULL, "`options` and `connection`");
    *connection = NULL;
    if (options->port == 0) {
        return FAIL(PAWL_INVALID, "a connection needs the server's `port`");
    }
    pawl_connection *made = calloc(1, sizeof *made);
    const pawl_status status = made != NULL ? greet(made, options) : NO_MEMORY();
    if (status == PAWL_OK) {
        *connection = made;
    } else {
        pawl_connection_close(made);
    }
    return status;
}

void pawl_connection_close(pawl_connection *connection) {
    if (connection != NULL) {
        if (connection->socket >= 0) {
            close(connection->socket);
        }
        pawl_mirror_destroy(connection->mirror);
        buffer_free(&connection->received);
        buffer_free(&connection->queued);
        free(connection);
    }
}

static pawl_status receive_more(pawl_connection *connection, int64_t deadline_ms) {
    uint8_t *room = buffer_room(&connection->received, RECEIVE_BYTES);
    if (room == NULL) {
        return NO_MEMORY();
    }
    for (;;) {
        const ssize_t size = recv(connection->socket, room, RECEIVE_BYTES, 0);
        if (size > 0) {
            connection->received.end += (size_t)size;
            return PAWL_OK;
        }
        if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
            return FAIL(PAWL_IO, "the connection is lost: %s",
                        size == 0 ? "the server closed it" : strerror(errno));
        }
        const short events = buffer_size(&connection->queued) > 0 ? POLLIN | POLLOUT : POLLIN;
        if (!wait_for(connection->socket, events, deadline_ms)) {
            return FAIL(PAWL_TIMEOUT, "no frame has come");
        }
        flush(connection);
    }
}

/* A heartbeat is kept from the mirror, which so goes on listing the last frame's updates. */
static bool is_heartbeat(const reader *message) {
    return message->left == PAWL_MESSAGE_HEADER_BYTES &&
           message->at[PAWL_MESSAGE_HEADER_BYTES - 1] == PAWL_MESSAGE_HEARTBEAT;
}

/* A heartbeat is kept from the mirror, which so goes on listing the last frame's updates. */
static pawl_status take_message(pawl_connection *connection, const reader *message) {
    return is_heartbeat(message)
               ? send_heartbeat(connection)
               : pawl_mirror_apply(connection->mirror, message->at, message->left);
}

/* Sends a heartbeat that nobody has asked for, since the server's may lie behind many frames. A
 * server that has closed would answer with a reset, and drop what it has yet to send. So this
 * reads ahead first. */
static bool has_heartbeat_waiting(const pawl_connection *connection) {
    buffer rest = connection->received;
    for (reader message;
         buffer_next_message(&rest, connection->max_message_bytes, &message) == PAWL_OK;) {
        if (is_heartbeat(&message)) {
            return true;
        }
    }
    return false;
}

/* Answers a heartbeat that lies, or may lie, behind many frames. It sends none without a reason,
 * because a server that has closed would answer with a reset, and drop what it has yet to send. */
static pawl_status look_ahead(pawl_connection *connection) {
    pawl_status status = PAWL_OK;
    while (status == PAWL_OK && buffer_size(&connection->received) < READ_AHEAD_BYTES) {
        status = receive_more(connection, 0);
    }
    connection->looked_ahead_ms = monotonic_ms();
    const bool is_due = status == PAWL_OK || has_heartbeat_waiting(connection) ||
                        connection->looked_ahead_ms - connection->spoke_ms >= LONGEST_SILENCE_MS;
    return is_due && status != PAWL_IO ? send_heartbeat(connection) : PAWL_OK;
}

static pawl_status apply_a_frame(pawl_connection *connection, int64_t deadline_ms) {
    const pawl_mirror_state *state = pawl_mirror_get_state(connection->mirror);
    for (const uint64_t frames = state->frames; state->frames == frames;) {
        const int64_t now_ms = monotonic_ms();
        if (now_ms - connection->spoke_ms >= LOOK_AHEAD_MS &&
            now_ms - connection->looked_ahead_ms >= LOOK_AHEAD_MS) {
            PAWL_TRY(look_ahead(connection));
        }
        reader message;
        const pawl_status status =
            buffer_next_message(&connection->received, connection->max_message_bytes, &message);
        WELL_FORMED(status != PAWL_CORRUPT, "a message under 5 bytes, or over `max_message_bytes`");
        PAWL_TRY(status == PAWL_OK ? take_message(connection, &message)
                                   : receive_more(connection, deadline_ms));
    }
    return PAWL_OK;
}

static pawl_status check_open(const pawl_connection *connection) {
    MUST_HAVE(connection != NULL, "`connection`");
    return connection->end == PAWL_OK ? PAWL_OK
                                      : FAIL(connection->end, "%s", connection->end_message);
}

pawl_status pawl_connection_next(pawl_connection *connection, int32_t timeout_ms) {
    PAWL_TRY(check_open(connection));
    flush(connection);
    const pawl_status status =
        apply_a_frame(connection, timeout_ms < 0 ? INT64_MAX : monotonic_ms() + timeout_ms);
    if (status != PAWL_OK && status != PAWL_TIMEOUT) {
        connection->end = status;
        snprintf(connection->end_message, FAILURE_BYTES, "%s", pawl_client_last_error());
        shutdown(connection->socket, SHUT_RDWR);
    }
    return status;
}

pawl_status pawl_connection_send_with(pawl_connection *connection, const char *type,
                                      const void *value, size_t size, const pawl_contents *contents,
                                      size_t contents_count, uint64_t *sequence) {
    PAWL_TRY(check_open(connection));
    if (buffer_size(&connection->queued) >= connection->queue_bytes) {
        flush(connection);
    }
    if (buffer_size(&connection->queued) >= connection->queue_bytes) {
        return FAIL(PAWL_LIMIT, "the server is not taking requests as fast as they are sent");
    }
    const pawl_outgoing *request = NULL;
    PAWL_TRY(pawl_mirror_request_with(connection->mirror, type, value, size, contents,
                                      contents_count, &request));
    if (sequence != NULL) {
        *sequence = request->sequence;
    }
    return connection->holds_requests ? enqueue(connection, request)
                                      : transmit(connection, request);
}

pawl_status pawl_connection_send(pawl_connection *connection, const char *type, const void *value,
                                 size_t size, uint64_t *sequence) {
    return pawl_connection_send_with(connection, type, value, size, NULL, 0, sequence);
}

const pawl_mirror *pawl_connection_mirror(const pawl_connection *connection) {
    return connection != NULL ? connection->mirror : NULL;
}

int pawl_connection_fd(const pawl_connection *connection) {
    return connection != NULL ? connection->socket : -1;
}

size_t pawl_connection_queued_bytes(const pawl_connection *connection) {
    return connection != NULL ? buffer_size(&connection->queued) : 0;
}
