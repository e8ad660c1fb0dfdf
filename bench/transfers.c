/* transfers: trades that come as requests over loopback, and are answered once they are durable. */
#include "wallets.h"
#include "workloads.h"
#include "world.h"

#include <errno.h>
#include <math.h>
#include <pawl/net/client.h>
#include <pawl/net/server.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    ACCOUNTS = 100000,
    CONNECTIONS = 64,
    IN_FLIGHT = 40,   /* on each connection */
    PLANNED = 102400, /* the transfers of a step */
    LOCAL_BATCH = 100,
    LOCAL_BATCHES_IN_FLIGHT = 10,
    UNLIMITED = 1000000000
};

typedef struct Transfer {
    pawl_entity payer;
    pawl_entity payee;
    int64_t gold;
} Transfer;

typedef struct bank {
    bench_venue *venue;
    pawl_entity accounts[ACCOUNTS];
    int64_t gains[ACCOUNTS]; /* in one step */
    Transfer plan[PLANNED];
    int64_t steps;

    pawl_runtime *runtime;
    pawl_server *server;
    atomic_bool is_closing;
    pawl_connection *connections[CONNECTIONS];
    uint64_t sent[CONNECTIONS];
} bank;

/* Draws an account whose chance falls with its rank to the power 1.5. */
static uint32_t draw_account(random_stream *stream, const double *sums) {
    const double drawn = random_below(stream, UINT32_MAX) / (double)UINT32_MAX * sums[ACCOUNTS - 1];
    uint32_t low = 0;
    for (uint32_t high = ACCOUNTS - 1; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (sums[middle] < drawn) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void *open_bank(bench_venue *venue) {
    bank *self = allocate(1, sizeof *self);
    self->venue = venue;
    world_create(venue, &wallet_component, 1);
    Wallet *empty = allocate(ACCOUNTS, sizeof *empty);
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Wallet, empty), 1, ACCOUNTS, self->accounts);
    free(empty);
    double *sums = allocate(ACCOUNTS, sizeof *sums);
    for (uint32_t i = 0; i < ACCOUNTS; i++) {
        sums[i] = (i > 0 ? sums[i - 1] : 0) + pow(i + 1, -1.5);
    }
    random_stream stream = {0};
    for (uint32_t i = 0; i < PLANNED;) {
        const uint32_t payer = draw_account(&stream, sums);
        const uint32_t payee = draw_account(&stream, sums);
        const int64_t gold = 1 + (int64_t)random_below(&stream, 100);
        if (payer != payee) {
            self->plan[i++] = (Transfer){self->accounts[payer], self->accounts[payee], gold};
            self->gains[payer] -= gold;
            self->gains[payee] += gold;
        }
    }
    free(sums);
    return self;
}

static void close_bank(void *state) {
    bank *self = state;
    world_reopen(self->venue, ACCOUNTS);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < ACCOUNTS; i++) {
        Wallet wallet;
        check_pawl(PAWL_READ(txn, self->accounts[i], Wallet, &wallet));
        verify_equal("an account's gold", wallet.gold, self->gains[i] * self->steps);
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free(self);
}

static gold_trade trade_of(const Transfer *transfer) {
    return (gold_trade){
        {{transfer->payer.id, -transfer->gold}, {transfer->payee.id, transfer->gold}}};
}

/* In the process, as trade-pipelined does it */

static lap step_local(void *state) {
    bank *self = state;
    pawl_db *db = self->venue->db;
    pawl_tsn window[LOCAL_BATCHES_IN_FLIGHT] = {0};
    pawl_tsn last = {0};
    const int64_t start = now_ns();
    for (uint32_t batch = 0; batch < PLANNED / LOCAL_BATCH; batch++) {
        pawl_tsn *oldest = &window[batch % LOCAL_BATCHES_IN_FLIGHT];
        check_pawl(pawl_db_wait_tsn(db, *oldest, PAWL_FOREVER));
        for (uint32_t i = 0; i < LOCAL_BATCH; i++) {
            const gold_trade trade = trade_of(&self->plan[batch * LOCAL_BATCH + i]);
            last = trade_commit(db, &(pawl_txn_options){.durability = PAWL_GROUP}, &trade);
        }
        *oldest = last;
        const pawl_status asked = pawl_db_wait_tsn(db, last, 0);
        check_pawl(asked == PAWL_TIMEOUT ? PAWL_OK : asked);
    }
    check_pawl(pawl_db_wait_tsn(db, last, PAWL_FOREVER));
    self->steps++;
    return lap_since(start, PLANNED);
}

/* Over the network */

static void check_client(pawl_status status) {
    if (status != PAWL_OK) {
        fail("a client: %s", pawl_client_last_error());
    }
}

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user, (void)credentials, (void)size, (void)account;
    return PAWL_PLAYER;
}

static pawl_status handle_transfer(pawl_context *context, const pawl_request *request) {
    gold_trade trade = trade_of(request->value);
    return trade_apply(pawl_context_txn(context), &trade);
}

static void *tick_flat_out(void *state) {
    bank *self = state;
    while (!atomic_load(&self->is_closing)) {
        check_pawl(pawl_runtime_step(self->runtime, MILLISECOND_NS));
    }
    return NULL;
}

/* Takes a connection's frames, fills its window from its share of the plan, and returns whether all
 * of that share is settled. */
static bool serve_connection(bank *self, uint32_t number) {
    enum { SHARE = PLANNED / CONNECTIONS };
    pawl_connection *connection = self->connections[number];
    const pawl_mirror *mirror = pawl_connection_mirror(connection);
    pawl_status status = PAWL_OK;
    while ((status = pawl_connection_next(connection, 0)) == PAWL_OK) {
        if (pawl_mirror_reply(mirror, 0) != NULL) {
            fail("wrong result: a transfer was refused or dropped");
        }
    }
    check_client(status == PAWL_TIMEOUT ? PAWL_OK : status);
    const pawl_mirror_state *seen = pawl_mirror_get_state(mirror);
    const uint64_t end = (uint64_t)(self->steps + 1) * SHARE;
    for (uint64_t *sent = &self->sent[number];
         seen->frames > 0 && *sent < end && *sent < seen->settled + IN_FLIGHT; ++*sent) {
        check_client(PAWL_SEND(connection, Transfer,
                               &self->plan[(size_t)number * SHARE + *sent % SHARE], NULL));
    }
    return seen->settled == end;
}

static lap step_remote(void *state) {
    bank *self = state;
    pthread_t game;
    struct pollfd sockets[CONNECTIONS];
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        sockets[i] = (struct pollfd){pawl_connection_fd(self->connections[i]), POLLIN, POLLIN};
    }
    const int64_t start = now_ns();
    atomic_store(&self->is_closing, false);
    errno = pthread_create(&game, NULL, tick_flat_out, self);
    check_system(errno == 0, "start a thread");
    for (uint32_t busy = CONNECTIONS; busy > 0;) {
        for (uint32_t i = 0; i < CONNECTIONS; i++) {
            if (sockets[i].revents != 0 && serve_connection(self, i)) {
                sockets[i].fd = -1;
                busy--;
            }
            sockets[i].events =
                pawl_connection_queued_bytes(self->connections[i]) > 0 ? POLLIN | POLLOUT : POLLIN;
        }
        check_system(busy == 0 || poll(sockets, CONNECTIONS, 10000) > 0, "wait for replies");
    }
    const lap done = lap_since(start, PLANNED);
    atomic_store(&self->is_closing, true);
    pthread_join(game, NULL);
    self->steps++;
    return done;
}

static void *open_remote(bench_venue *venue) {
    static const pawl_field fields[] = {PAWL_FIELD(Transfer, payer), PAWL_FIELD(Transfer, payee),
                                        PAWL_FIELD(Transfer, gold)};
    static const pawl_request_type type = PAWL_REQUEST(Transfer, fields, .per_second = UNLIMITED);
    bank *self = open_bank(venue);
    pawl_hub *hub = NULL;
    check_pawl(pawl_runtime_create(venue->db, NULL, &self->runtime));
    check_pawl(pawl_runtime_open_hub(
        self->runtime, &(pawl_hub_options){.admit = admit, .requests = &type, .request_count = 1},
        &hub));
    check_pawl(
        pawl_runtime_add(self->runtime, &(pawl_system){.name = "transfer",
                                                       PAWL_HANDLER(Transfer, handle_transfer),
                                                       .writes = "Wallet"}));
    check_pawl(pawl_server_start(hub, &(pawl_server_options){.read_bytes_per_second = UNLIMITED},
                                 &self->server));
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        check_client(
            pawl_connection_open(&(pawl_connection_options){.port = pawl_server_port(self->server),
                                                            .holds_requests = true},
                                 &self->connections[i]));
    }
    return self;
}

static void close_remote(void *state) {
    bank *self = state;
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        pawl_connection_close(self->connections[i]);
    }
    pawl_server_stop(self->server);
    check_pawl(pawl_runtime_destroy(self->runtime));
    close_bank(self);
}

const bench_workload transfers_workload = {
    .name = "transfers",
    .summary = "trades requested by 64 connections with 40 in flight each, answered once on disk",
    .operation = "transfer",
    .round_ms = 700,
    .contenders = {{"pawl", NULL, open_remote, step_remote, close_remote, 0},
                   {"local", NULL, open_bank, step_local, close_bank, 0}},
    .targets = {{"local", 0.3}},
};
