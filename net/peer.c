/* What keeps one connection from harming the others:
 *
 * 1. It is read only while its allowance lasts.
 * 2. Nothing is taken from the hub for it while a write waits, so it holds one take at most.
 * 3. Whenever it owes the next step (a hello, room for a write, its close) a deadline runs.
 * 4. While it has no client it is pending, and makes way for newer connections at any limit.
 * 5. A client that falls silent is asked for a heartbeat, and is closed if it stays silent. */
#include "peer.h"

#include "address.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    TAKE_BYTES = 64 << 10,
    TAKES_PER_TURN = 16,
    SAVED_SWEEPS = 5, /* the allowance that a quiet connection can save up */
    CLOSING_MS = 1000,
    MAX_REASON_BYTES = 256
};

typedef enum peer_stage {
    GREETING,
    PLAYING,
    KICKED,  /* kicked while a write was pending; it has a little time to get its goodbye */
    CLOSING, /* it is still read, because closing on unread bytes would discard the goodbye */
    CLOSED
} peer_stage;

struct peer {
    uv_tcp_t socket;
    uv_shutdown_t shutdown;
    peers *all;
    peer *next;
    peer **link; /* what points to it */
    peer *older; /* among the pending */
    peer *newer;
    uint64_t address;   /* its key in `addresses`; 0: it is not counted there */
    uint64_t silent_ms; /* for how long the server has listened to it in vain */
    bool is_asked;      /* for a heartbeat, since it last sent anything */
    session session;
    peer_stage stage;
    uint64_t deadline_ms;
    uint64_t swept_ms;
    int64_t allowance; /* in thousandths of a byte, so that any rate adds up exactly */
    size_t unwritten_bytes;
    uint32_t writes;
    bool is_reading;
    bool has_more; /* the hub may have more messages than one turn could send */
};

typedef struct waiting_write {
    uv_write_t request;
    char bytes[];
} waiting_write;

static void send_ready(peer *one);

static uv_stream_t *stream_of(peer *one) {
    return (uv_stream_t *)&one->socket;
}

static uint64_t now_ms(const peer *one) {
    return uv_now(one->socket.loop);
}

static void on_closed(uv_handle_t *socket) {
    peer *one = socket->data;
    *one->link = one->next;
    if (one->next != NULL) {
        one->next->link = one->link;
    }
    free(one);
}

static bool is_pending(peer_stage stage) {
    return stage == GREETING || stage == CLOSING;
}

static void add_pending(peer *one) {
    peers *all = one->all;
    one->older = all->newest_pending;
    one->newer = NULL;
    *(one->older != NULL ? &one->older->newer : &all->oldest_pending) = one;
    all->newest_pending = one;
    all->pending_count++;
}

static void remove_pending(const peer *one) {
    peers *all = one->all;
    *(one->older != NULL ? &one->older->newer : &all->oldest_pending) = one->newer;
    *(one->newer != NULL ? &one->newer->older : &all->newest_pending) = one->older;
    all->pending_count--;
}

static void set_stage(peer *one, peer_stage stage) {
    if (is_pending(one->stage) && !is_pending(stage)) {
        remove_pending(one);
    } else if (!is_pending(one->stage) && is_pending(stage)) {
        add_pending(one);
    }
    one->stage = stage;
}

static void close_peer(peer *one) {
    if (one->stage != CLOSED) {
        set_stage(one, CLOSED);
        hash_map *addresses = &one->all->addresses;
        if (one->address != 0 && --hash_map_probe(addresses, one->address)->value == 0) {
            hash_map_remove(addresses, one->address);
        }
        session_end(&one->session);
        one->all->counts.connections--;
        uv_close((uv_handle_t *)&one->socket, on_closed);
    }
}

/* ---- Writing ---- */

static void on_written(uv_write_t *request, int result) {
    peer *one = request->handle->data;
    free(request);
    one->writes--;
    if (result < 0) {
        close_peer(one);
    }
    send_ready(one);
}

static void write_bytes(peer *one, uint8_t *bytes, size_t size) {
    uv_buf_t part = uv_buf_init((char *)bytes, (unsigned)size);
    const int result = uv_try_write(stream_of(one), &part, 1);
    const size_t written = result > 0 ? (size_t)result : 0;
    if (written == size) {
        return;
    }
    waiting_write *rest =
        result >= 0 || result == UV_EAGAIN ? malloc(sizeof *rest + size - written) : NULL;
    if (rest != NULL) {
        memcpy(rest->bytes, bytes + written, size - written);
        part = uv_buf_init(rest->bytes, (unsigned)(size - written));
    }
    if (rest == NULL || uv_write(&rest->request, stream_of(one), &part, 1, on_written) != 0) {
        free(rest);
        close_peer(one);
        return;
    }
    one->writes++;
    one->unwritten_bytes = SIZE_MAX; /* the next sweep starts the clock */
}

static void say_goodbye(peer *one, const char *reason) {
    uint8_t message[PAWL_MESSAGE_HEADER_BYTES + MAX_REASON_BYTES];
    const size_t length = strnlen(reason, MAX_REASON_BYTES);
    const size_t size = PAWL_MESSAGE_HEADER_BYTES + length;
    memcpy(put_header(message, size, PAWL_MESSAGE_GOODBYE), reason, length);
    write_bytes(one, message, size);
}

/* Before 1.44.2, libuv calls even a null one when it cancels the shutdown. */
static void on_shut_down(uv_shutdown_t *request, int result) {
    (void)request, (void)result;
}

static void begin_closing(peer *one) {
    if (one->stage == CLOSED) {
        return;
    }
    session_end(&one->session);
    set_stage(one, CLOSING);
    one->deadline_ms =
        one->all->is_stopping ? one->all->stop_deadline_ms : now_ms(one) + CLOSING_MS;
    if (uv_shutdown(&one->shutdown, stream_of(one), on_shut_down) != 0) {
        close_peer(one);
    }
}

static void dismiss(peer *one) {
    say_goodbye(one, "the server is stopping");
    begin_closing(one);
}

static pawl_status take_messages(const peer *one, uint8_t **messages, size_t *size) {
    pawl_status status = PAWL_LIMIT;
    for (*size = TAKE_BYTES; status == PAWL_LIMIT;) {
        *messages = buffer_room(&one->all->taken, *size);
        status = *messages == NULL
                     ? PAWL_NO_MEMORY
                     : pawl_hub_take(one->all->hub, one->session.client, *messages, *size, size);
    }
    return status;
}

static void send_ready(peer *one) {
    one->has_more = false;
    for (int32_t takes = 0; (one->stage == PLAYING || one->stage == KICKED) && one->writes == 0;
         takes++) {
        if (takes == TAKES_PER_TURN) {
            one->has_more = true;
            return;
        }
        uint8_t *messages = NULL;
        size_t size = 0;
        if (take_messages(one, &messages, &size) != PAWL_OK) {
            begin_closing(one);
            return;
        }
        if (size == 0) {
            if (one->all->is_stopping) {
                dismiss(one);
            }
            return;
        }
        one->all->counts.bytes_taken += size;
        write_bytes(one, messages, size);
    }
}

void peers_send(peers *all) {
    for (peer *one = all->first; one != NULL; one = one->next) {
        send_ready(one);
    }
}

/* ---- Reading ---- */

static void lend_buffer(uv_handle_t *socket, size_t suggested, uv_buf_t *lent) {
    (void)suggested;
    const peer *one = socket->data;
    *lent = uv_buf_init(one->all->incoming, READ_BYTES);
}

static void receive(peer *one, const char *bytes, size_t size) {
    const pawl_status status = session_receive(&one->session, bytes, size);
    const bool is_new = one->stage == GREETING && one->session.client.id != 0;
    if (is_new) {
        set_stage(one, PLAYING);
        one->all->counts.admitted++;
    }
    if (status != PAWL_OK) {
        (*(status == PAWL_INVALID ? &one->all->counts.malformed : &one->all->counts.turned_away))++;
        say_goodbye(one, pawl_last_error());
        begin_closing(one);
    } else if (is_new) {
        send_ready(one);
    }
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *lent) {
    peer *one = socket->data;
    if (size < 0) {
        close_peer(one);
        return;
    }
    one->all->counts.bytes_read += (uint64_t)size;
    if (size > 0) {
        one->silent_ms = 0;
        one->is_asked = false;
    }
    one->allowance -= size * 1000;
    if (one->allowance <= 0) {
        one->is_reading = false;
        uv_read_stop(socket);
    }
    if (one->stage < CLOSING && !one->all->is_stopping) {
        receive(one, lent->base, (size_t)size);
    }
}

static void allow_reading(peer *one, uint64_t elapsed_ms) {
    const int64_t rate = one->all->options.read_bytes_per_second;
    const int64_t most_ms = SAVED_SWEEPS * SWEEP_MS;
    one->swept_ms = now_ms(one);
    one->allowance += rate * (elapsed_ms < 1000 ? (int64_t)elapsed_ms : 1000);
    if (one->allowance > rate * most_ms) {
        one->allowance = rate * most_ms;
    }
    if (!one->is_reading && one->allowance > 0) {
        one->is_reading = true;
        if (uv_read_start(stream_of(one), lend_buffer, on_read) != 0) {
            close_peer(one);
        }
    }
}

/* ---- Coming and going ---- */

static void turn_away(peer *one, const char *reason) {
    one->all->counts.turned_away++;
    say_goodbye(one, reason);
    close_peer(one);
}

/* Reads what has arrived, which the loop may not have come to in a burst of connections. */
static void read_now(peer *one) {
    uv_os_fd_t socket = -1;
    if (one->is_reading && uv_fileno((uv_handle_t *)&one->socket, &socket) == 0) {
        const uv_buf_t lent = uv_buf_init(one->all->incoming, READ_BYTES);
        const ssize_t size = recv(socket, lent.base, lent.len, MSG_DONTWAIT);
        if (size > 0) {
            on_read(stream_of(one), size, &lent);
        }
    }
}

/* Closes the oldest pending connection before `newcomer`: of an address, or of any if that is 0. It
 * passes over those whose hello has come, and stops if `is_needed` no longer holds after one. */
static void make_way(const peer *newcomer, uint64_t address, bool (*is_needed)(const peer *)) {
    peer *next = newcomer->all->oldest_pending;
    while (next != newcomer && is_needed(newcomer)) {
        peer *old = next;
        next = old->newer;
        if (address != 0 && old->address != address) {
            continue;
        }
        read_now(old);
        if (old->stage == GREETING) {
            turn_away(old, "no hello came before newer connections needed the room");
            return;
        }
        if (old->stage == CLOSING) {
            close_peer(old);
            return;
        }
    }
}

static bool is_address_full(const peer *newcomer) {
    const peers *all = newcomer->all;
    return newcomer->address != 0 && hash_map_get(&all->addresses, newcomer->address) >
                                         all->options.max_connections_per_address;
}

/* Pending connections also leave an eighth of the descriptors to the rest of the process. */
static bool is_crowded(const peer *newcomer) {
    const peers *all = newcomer->all;
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    return all->pending_count > min_u64(all->options.max_pending, files.rlim_cur / 4) ||
           all->counts.connections >
               min_u64(all->options.max_connections, files.rlim_cur - files.rlim_cur / 8);
}

/* Returns false if the connection is gone already, or memory runs out. */
static bool count_address(peer *one) {
    struct sockaddr_storage address;
    int size = sizeof address;
    if (uv_tcp_getpeername(&one->socket, (struct sockaddr *)&address, &size) != 0) {
        return false;
    }
    const uint64_t key = address_key(&address, one->all->options.limits_loopback);
    uint64_t *count = key != 0 ? hash_map_put(&one->all->addresses, NULL, key) : NULL;
    if (count != NULL) {
        ++*count;
        one->address = key;
    }
    return one->address == key;
}

static void find_room(peer *one) {
    make_way(one, one->address, is_address_full);
    if (is_address_full(one)) {
        turn_away(one, "there are too many connections from this address");
        return;
    }
    make_way(one, 0, is_crowded);
    if (one->all->counts.connections > one->all->options.max_connections) {
        turn_away(one, "the server is full");
        return;
    }
    allow_reading(one, SAVED_SWEEPS * SWEEP_MS);
}

void peers_accept(peers *all) {
    peer *one = calloc(1, sizeof *one);
    all->accept_waits = one == NULL || uv_tcp_init(all->listener.loop, &one->socket) != 0;
    if (all->accept_waits) {
        free(one);
        return;
    }
    one->socket.data = one;
    one->all = all;
    one->session = (session){.hub = all->hub, .max_message_bytes = all->options.max_message_bytes};
    one->deadline_ms = now_ms(one) + all->options.hello_ms;
    one->next = all->first;
    one->link = &all->first;
    if (one->next != NULL) {
        one->next->link = &one->next;
    }
    all->first = one;
    all->counts.connections++;
    add_pending(one);

    int send_bytes = (int)all->options.send_buffer_bytes;
    if (uv_accept((uv_stream_t *)&all->listener, stream_of(one)) != 0 ||
        uv_tcp_nodelay(&one->socket, 1) != 0 ||
        uv_send_buffer_size((uv_handle_t *)&one->socket, &send_bytes) != 0 || !count_address(one)) {
        close_peer(one);
    } else {
        find_room(one);
    }
}

/* For a client whose write waits. */
static void watch_progress(peer *one) {
    const size_t unwritten = uv_stream_get_write_queue_size(stream_of(one));
    if (pawl_hub_is_kicked(one->all->hub, one->session.client)) {
        set_stage(one, KICKED);
        one->deadline_ms = now_ms(one) + CLOSING_MS;
    } else if (unwritten < one->unwritten_bytes) {
        one->deadline_ms = now_ms(one) + one->all->options.stall_ms;
    }
    one->unwritten_bytes = unwritten;
}

/* Time in which the server did not read the client, or did not run, is not held against it. */
static void watch_silence(peer *one) {
    const uint32_t stall_ms = one->all->options.stall_ms;
    if (one->is_reading) {
        one->silent_ms += min_u64(now_ms(one) - one->swept_ms, SAVED_SWEEPS * SWEEP_MS);
    }
    if (one->silent_ms >= stall_ms && (one->is_asked || one->writes > 0)) {
        one->all->counts.timed_out++;
        say_goodbye(one, "no heartbeat came in time");
        close_peer(one);
    } else if (one->silent_ms >= stall_ms / 4 && !one->is_asked && one->writes == 0) {
        uint8_t heartbeat[PAWL_MESSAGE_HEADER_BYTES];
        (void)put_header(heartbeat, sizeof heartbeat, PAWL_MESSAGE_HEARTBEAT);
        one->is_asked = true;
        write_bytes(one, heartbeat, sizeof heartbeat);
    }
}

static void sweep(peer *one) {
    if (one->stage == PLAYING && !one->all->is_stopping) {
        watch_silence(one);
    }
    if (one->stage == CLOSED) {
        return;
    }
    if (one->stage == PLAYING && one->writes > 0) {
        watch_progress(one);
    }
    if ((one->stage != PLAYING || one->writes > 0) && now_ms(one) >= one->deadline_ms) {
        one->all->counts.timed_out += one->stage <= PLAYING;
        if (one->stage == GREETING) {
            say_goodbye(one, "no hello came in time");
        }
        close_peer(one);
        return;
    }
    allow_reading(one, now_ms(one) - one->swept_ms);
    if (one->has_more) {
        send_ready(one);
    }
}

void peers_sweep(peers *all) {
    if (all->accept_waits) {
        peers_accept(all);
    }
    for (peer *one = all->first; one != NULL; one = one->next) {
        if (one->stage != CLOSED) {
            sweep(one);
        }
    }
}

void peers_begin_stop(peers *all) {
    all->is_stopping = true;
    all->accept_waits = false;
    all->stop_deadline_ms = uv_now(all->listener.loop) + all->options.stop_ms;
    for (peer *one = all->first; one != NULL; one = one->next) {
        if (one->stage == GREETING) {
            dismiss(one);
        } else {
            send_ready(one);
        }
    }
}

void peers_close(peers *all) {
    for (peer *one = all->first; one != NULL; one = one->next) {
        close_peer(one);
    }
}
