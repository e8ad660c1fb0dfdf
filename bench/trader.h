/* A thread that trades between random wallets at a steady rate. */
#ifndef PAWL_BENCH_TRADER_H
#define PAWL_BENCH_TRADER_H

#include "wallets.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct trader {
    pawl_db *db;
    pawl_entity *wallets;
    random_stream stream;
    uint64_t trades;
    pthread_t thread;
    atomic_bool stopping;
} trader;

void trader_start(trader *self);
void trader_stop(trader *self);

#endif
