#include "trader.h"

#include <errno.h>

enum { TRADES_PER_MILLISECOND = 10 };

static void *trade_until_stopped(void *argument) {
    trader *self = argument;
    /* After a stall it catches up, so that every contender bears the same load. */
    for (int64_t due = now_ns(); !atomic_load(&self->stopping); due += MILLISECOND_NS) {
        sleep_until(due);
        for (uint32_t i = 0; i < TRADES_PER_MILLISECOND; i++) {
            trade_commit_drawn(self->db, self->wallets, trade_draw(&self->stream, ALL_WALLETS));
            self->trades++;
        }
    }
    return NULL;
}

void trader_start(trader *self) {
    atomic_store(&self->stopping, false);
    errno = pthread_create(&self->thread, NULL, trade_until_stopped, self);
    check_system(errno == 0, "start a thread");
}

void trader_stop(trader *self) {
    atomic_store(&self->stopping, true);
    pthread_join(self->thread, NULL);
}
