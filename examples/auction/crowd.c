#include "crowd.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURNS_PER_LISTING = 8, MAX_RAISE = 50, LOTS_IN_VIEW = 8, PAUSE_NS = 2000000 };

/* A turn's random choices. They are made before the transaction, whose body runs again after a
 * conflict. */
typedef struct {
    const Market *market;
    pawl_entity trader;
    uint32_t pick;
    int64_t raise;
} Turn;

static uint32_t roll(unsigned *seed, uint32_t sides) {
    return (uint32_t)rand_r(seed) % sides;
}

static pawl_status list(pawl_txn *txn, void *user) {
    const Turn *turn = user;
    return market_list(txn, turn->market, turn->trader);
}

/* Everyone looks at the lots that end soonest, so the threads really do collide. */
static pawl_status bid(pawl_txn *txn, void *user) {
    const Turn *turn = user;
    const pawl_query ending = {
        .reads = "Offer", .order_by = "Offer.ends_ns", .limit = turn->pick + 1};
    pawl_entity lot = {0};
    int64_t highest = 0;
    pawl_cursor *cursor;
    PAWL_TRY(pawl_cursor_open(txn, &ending, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Offer *offers = PAWL_COLUMN(run, Offer);
        for (uint32_t i = 0; i < run->count; i++) {
            lot = run->entities[i];
            highest = offers[i].bid;
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    if (lot.id == 0) {
        return pawl_fail(PAWL_ABORTED, "nothing is for sale");
    }
    return market_bid(txn, lot, turn->trader, highest + turn->raise);
}

static void *trade(void *user) {
    Crowd *crowd = user;
    const Market *market = crowd->market;
    unsigned seed = (unsigned)pawl_wall_ns();
    while (!crowd->stopping) {
        Turn turn = {.market = market, .trader = market->traders[roll(&seed, TRADER_COUNT)]};
        turn.pick = roll(&seed, LOTS_IN_VIEW);
        turn.raise = 1 + roll(&seed, MAX_RAISE);
        pawl_txn_body *body = roll(&seed, TURNS_PER_LISTING) == 0 ? list : bid;

        /* By default this returns once the commit is on disk, so a player could be told now. */
        const pawl_status status = pawl_txn_retry(market->db, NULL, 0, body, &turn, NULL);
        if (status == PAWL_OK) {
            crowd->bids += body == bid;
        } else if (status != PAWL_ABORTED && status != PAWL_CONFLICT) {
            /* The error message is per thread, so it is printed here. */
            fprintf(stderr, "pawl-auction: %s\n", pawl_last_error());
            crowd->failed = true;
            break;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return NULL;
}

pawl_status crowd_start(Crowd *crowd, const Market *market, uint32_t thread_count) {
    crowd->market = market;
    for (; crowd->thread_count < thread_count; crowd->thread_count++) {
        if (pthread_create(&crowd->threads[crowd->thread_count], NULL, trade, crowd) != 0) {
            return pawl_fail(PAWL_ABORTED, "cannot start a thread; try fewer --threads");
        }
    }
    return PAWL_OK;
}

void crowd_stop(Crowd *crowd) {
    crowd->stopping = true;
    while (crowd->thread_count > 0) {
        pthread_join(crowd->threads[--crowd->thread_count], NULL);
    }
}
