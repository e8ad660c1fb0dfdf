/* The server's thread, its loop and its listening socket. */
#include "peer.h"

#include "os/base/spawn.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct pawl_server {
    peers all;
    uv_loop_t loop;
    uv_poll_t hub_watch;
    uv_timer_t sweeper;
    uv_async_t stopper;
    pthread_t thread;
    uint16_t port;
};

static void on_connection(uv_stream_t *listener, int result) {
    pawl_server *server = listener->loop->data;
    if (result == 0) {
        peers_accept(&server->all);
    }
}

static void on_hub_ready(uv_poll_t *watch, int result, int events) {
    (void)events;
    pawl_server *server = watch->loop->data;
    uint64_t signals = 0;
    if (result == 0 && read(pawl_hub_fd(server->all.hub), &signals, sizeof signals) > 0) {
        peers_send(&server->all);
    }
}

/* Ends the loop of a server that is stopping, once its connections are closed or their time is up.
 */
static void end_if_drained(pawl_server *server) {
    peers *all = &server->all;
    if (all->is_stopping &&
        (all->counts.connections == 0 || uv_now(&server->loop) >= all->stop_deadline_ms)) {
        peers_close(all);
        uv_stop(&server->loop);
    }
}

static void on_sweep(uv_timer_t *sweeper) {
    pawl_server *server = sweeper->loop->data;
    peers_sweep(&server->all);
    end_if_drained(server);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

static void on_stop(uv_async_t *stopper) {
    pawl_server *server = stopper->loop->data;
    uv_close((uv_handle_t *)&server->all.listener, NULL);
    peers_begin_stop(&server->all);
    end_if_drained(server);
}

static void *serve(void *argument) {
    pawl_server *server = argument;
    pthread_setname_np(pthread_self(), "pawl-server");
    uv_run(&server->loop, UV_RUN_DEFAULT);
    return NULL;
}

/* Frees the server, whose thread must have ended or never started. */
static void free_server(pawl_server *server) {
    uv_walk(&server->loop, close_handle, NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    buffer_free(&server->all.taken);
    hash_map_release(&server->all.addresses, NULL);
    free(server);
}

/* Turns a libuv result into a status. */
static pawl_status checked(const pawl_server *server, int result) {
    const pawl_server_options *options = &server->all.options;
    return result == 0 ? PAWL_OK
                       : pawl_fail(PAWL_IO, "cannot listen on %s, port %u: %s", options->address,
                                   options->port, uv_strerror(result));
}

static pawl_status start_listening(pawl_server *server) {
    const pawl_server_options *options = &server->all.options;
    uv_tcp_t *listener = &server->all.listener;
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address;
    if (uv_ip4_addr(options->address, options->port, &address.four) != 0 &&
        uv_ip6_addr(options->address, options->port, &address.six) != 0) {
        return pawl_fail(PAWL_INVALID, "a server's `address` must be numeric, as in 127.0.0.1");
    }
    int size = sizeof address;
    PAWL_TRY(checked(server, uv_tcp_init(&server->loop, listener)));
    PAWL_TRY(checked(server, uv_tcp_bind(listener, &address.any, 0)));
    PAWL_TRY(checked(server, uv_listen((uv_stream_t *)listener, SOMAXCONN, on_connection)));
    PAWL_TRY(checked(server, uv_tcp_getsockname(listener, &address.any, &size)));
    server->port =
        ntohs(address.any.sa_family == AF_INET ? address.four.sin_port : address.six.sin6_port);
    return PAWL_OK;
}

static pawl_status start_serving(pawl_server *server) {
    uv_loop_t *loop = &server->loop;
    loop->data = server;
    PAWL_TRY(start_listening(server));
    PAWL_TRY(checked(server, uv_poll_init(loop, &server->hub_watch, pawl_hub_fd(server->all.hub))));
    PAWL_TRY(checked(server, uv_poll_start(&server->hub_watch, UV_READABLE, on_hub_ready)));
    PAWL_TRY(checked(server, uv_timer_init(loop, &server->sweeper)));
    PAWL_TRY(checked(server, uv_timer_start(&server->sweeper, on_sweep, SWEEP_MS, SWEEP_MS)));
    PAWL_TRY(checked(server, uv_async_init(loop, &server->stopper, on_stop)));

    /* A write's SIGPIPE goes to the thread that wrote, where it then stays blocked. */
    return checked(server, -spawn_thread(&server->thread, serve, server));
}

static pawl_status settle_options(pawl_server_options *options) {
    options->address = options->address != NULL ? options->address : "127.0.0.1";
    options->max_connections = OR_DEFAULT(options->max_connections, 4096);
    options->max_pending = OR_DEFAULT(options->max_pending, 512);
    options->max_connections_per_address = OR_DEFAULT(options->max_connections_per_address, 128);
    options->hello_ms = OR_DEFAULT(options->hello_ms, 5000);
    options->stall_ms = OR_DEFAULT(options->stall_ms, 30000);
    options->stop_ms = OR_DEFAULT(options->stop_ms, 1000);
    options->read_bytes_per_second = OR_DEFAULT(options->read_bytes_per_second, 256 << 10);
    options->send_buffer_bytes = OR_DEFAULT(options->send_buffer_bytes, 128 << 10);
    options->max_message_bytes = OR_DEFAULT(options->max_message_bytes, UINT32_MAX);
    if (options->max_message_bytes < HELLO_HEAD_BYTES) {
        return pawl_fail(PAWL_INVALID, "a server's `max_message_bytes` leaves no room for a hello");
    }
    return options->send_buffer_bytes > INT_MAX
               ? pawl_fail(PAWL_INVALID, "a server's `send_buffer_bytes` must be under 2 GiB")
               : PAWL_OK;
}

pawl_status pawl_server_start(pawl_hub *hub, const pawl_server_options *options,
                              pawl_server **server) {
    if (hub == NULL || server == NULL) {
        return pawl_fail(PAWL_INVALID, "`hub` and `server` must not be null");
    }
    *server = NULL;
    pawl_server_options own = options != NULL ? *options : (pawl_server_options){0};
    PAWL_TRY(settle_options(&own));
    pawl_server *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "there is no memory for a server");
    }
    made->all.hub = hub;
    made->all.options = own;
    pawl_status status = checked(made, uv_loop_init(&made->loop));
    if (status != PAWL_OK) {
        free(made);
    } else if ((status = start_serving(made)) != PAWL_OK) {
        free_server(made);
    } else {
        *server = made;
    }
    return status;
}

void pawl_server_stop(pawl_server *server) {
    if (server != NULL) {
        uv_async_send(&server->stopper);
        pthread_join(server->thread, NULL);
        free_server(server);
    }
}

uint16_t pawl_server_port(const pawl_server *server) {
    return server != NULL ? server->port : 0;
}

pawl_status pawl_server_get_stats(pawl_server *server, pawl_server_stats *stats) {
    if (server == NULL || stats == NULL) {
        return pawl_fail(PAWL_INVALID, "`server` and `stats` must not be null");
    }
    const peers *all = &server->all;
    *stats = (pawl_server_stats){.connections = all->counts.connections,
                                 .admitted = all->counts.admitted,
                                 .turned_away = all->counts.turned_away,
                                 .malformed = all->counts.malformed,
                                 .timed_out = all->counts.timed_out,
                                 .bytes_read = all->counts.bytes_read,
                                 .bytes_taken = all->counts.bytes_taken};
    return PAWL_OK;
}
