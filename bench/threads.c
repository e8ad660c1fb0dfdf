/* trade-threads: many threads trade beside a system that writes wallets too. */
#include "bodies.h"
#include "wallets.h"
#include "workloads.h"
#include "world.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 8, MERCHANTS = 1000, TICKS_IN_STEP = 15 };

typedef struct dealer {
    _Alignas(64) struct bazaar *place;
    pthread_t thread;
    random_stream stream;
    uint64_t trades;
} dealer;

typedef struct bazaar {
    bench_venue *venue; /* its setting is the number of threads */
    pawl_entity *wallets;
    pawl_entity merchants[MERCHANTS];
    pawl_runtime *runtime; /* null beside a single thread */
    int64_t ticks;
    atomic_bool is_closing;
    dealer dealers[THREADS];
} bazaar;

static random_stream stream_of(uint32_t number) {
    return (random_stream){(uint64_t)number << 40};
}

static void *deal(void *argument) {
    dealer *self = argument;
    const bazaar *place = self->place;
    while (!atomic_load_explicit(&place->is_closing, memory_order_relaxed)) {
        gold_trade trade = trade_draw(&self->stream, ALL_WALLETS);
        for (size_t side = 0; side < 2; side++) {
            trade.sides[side].wallet = place->wallets[trade.sides[side].wallet].id;
        }
        check_pawl(pawl_txn_retry(place->venue->db, &(pawl_txn_options){.durability = PAWL_GROUP},
                                  0, trade_apply, &trade, NULL));
        self->trades++;
    }
    return NULL;
}

static pawl_status pay_merchants(pawl_context *context, pawl_run *run) {
    (void)context;
    Wallet *wallets = PAWL_COLUMN_MUT(run, Wallet);
    for (uint32_t i = 0; i < run->count; i++) {
        wallets[i].gold++;
    }
    return PAWL_OK;
}

static lap step_bazaar(void *state) {
    bazaar *self = state;
    dealer *end = self->dealers + self->venue->setting;
    uint64_t trades = 0;
    const int64_t start = now_ns();
    atomic_store(&self->is_closing, false);
    for (dealer *next = self->dealers; next < end; next++) {
        trades -= next->trades;
        errno = pthread_create(&next->thread, NULL, deal, next);
        check_system(errno == 0, "start a thread");
    }
    for (int64_t tick = 1; tick <= TICKS_IN_STEP; tick++) {
        if (self->runtime != NULL) {
            check_pawl(pawl_runtime_step(self->runtime, FRAME_NS));
            self->ticks++;
        }
        sleep_until(start + tick * FRAME_NS);
    }
    atomic_store(&self->is_closing, true);
    for (dealer *next = self->dealers; next < end; next++) {
        pthread_join(next->thread, NULL);
        trades += next->trades;
    }
    return lap_since(start, trades);
}

static void *open_bazaar(bench_venue *venue) {
    bazaar *self = allocate(1, sizeof *self);
    const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Account", "Wallet"),
                                         PAWL_ARCHETYPE("Merchant", "Wallet")};
    self->venue = venue;
    self->wallets = allocate(WALLETS, sizeof *self->wallets);
    world_create_with(venue, (pawl_options){.components = &wallet_component,
                                            .component_count = 1,
                                            .archetypes = archetypes,
                                            .archetype_count = PAWL_COUNT(archetypes)});
    static const Wallet empty[MERCHANTS];
    world_spawn(venue->db, "Merchant", &(pawl_initial)PAWL_INITIAL(Wallet, empty), 1, MERCHANTS,
                self->merchants);
    wallets_spawn(venue->db, "Account", self->wallets);
    for (uint32_t i = 0; i < THREADS; i++) {
        self->dealers[i] = (dealer){.place = self, .stream = stream_of(i)};
    }
    if (venue->setting > 1) {
        const pawl_query merchants = {.archetype = "Merchant", .writes = "Wallet"};
        self->runtime = world_attach(
            venue->db, &(pawl_system){.name = "pay", .each = pay_merchants, .query = &merchants},
            NULL);
    }
    world_age(venue->db, step_bazaar, self);
    return self;
}

static void close_bazaar(void *state) {
    bazaar *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, WALLETS + MERCHANTS);
    Wallet *found = wallets_read(self->venue->db, self->wallets);
    /* Takes back the trades of all but the first thread, whose own are then verified. */
    for (uint32_t i = 1; i < THREADS; i++) {
        random_stream stream = stream_of(i);
        for (uint64_t done = 0; done < self->dealers[i].trades; done++) {
            const gold_trade trade = trade_draw(&stream, ALL_WALLETS);
            found[trade.sides[0].wallet].gold -= trade.sides[0].gold;
            found[trade.sides[1].wallet].gold -= trade.sides[1].gold;
        }
    }
    wallets_verify("a wallet in Pawl", found, ALL_WALLETS, self->dealers[0].trades);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < MERCHANTS; i++) {
        Wallet wallet;
        check_pawl(PAWL_READ(txn, self->merchants[i], Wallet, &wallet));
        verify_equal("a merchant's gold", wallet.gold, self->ticks);
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free(self->wallets);
    free(self);
}

const bench_workload trade_threads_workload = {
    .name = "trade-threads",
    .summary = "Group trades from 8 threads, beside a 60 Hz system that writes wallets",
    .operation = "trade",
    .round_ms = 900,
    .contenders = {{"pawl", NULL, open_bazaar, step_bazaar, close_bazaar, THREADS},
                   {"alone", NULL, open_bazaar, step_bazaar, close_bazaar, 1}},
    .targets = {{"alone", 0.5}},
};
