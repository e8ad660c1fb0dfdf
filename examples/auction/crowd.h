/* Threads that list and bid at random, where a server would handle its players' requests. */
#ifndef AUCTION_CROWD_H
#define AUCTION_CROWD_H

#include "market.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_THREADS = 64 };

typedef struct {
    const Market *market;
    pthread_t threads[MAX_THREADS];
    uint32_t thread_count;
    atomic_uint_fast64_t bids; /* accepted, and so on disk */
    atomic_bool stopping;
    atomic_bool failed; /* a thread has printed an error, and ended */
} Crowd;

/* `crowd` starts zeroed. Call crowd_stop also if this fails. */
pawl_status crowd_start(Crowd *crowd, const Market *market, uint32_t thread_count);
void crowd_stop(Crowd *crowd);

#endif
