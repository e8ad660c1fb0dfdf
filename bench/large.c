/* large: 5 and then 50 million entities, each time with a budget of a tenth of their pages. */
#include "citizens.h"
#include "process.h"
#include "workloads.h"
#include "world.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BUDGET_SHARE = 10,
    HOT_SHARE = 50,
    HOT_PASSES = 3,
    LOST_SHARE = 20, /* the hot set survived if at most 1 in 20 of its pages are read again */
    ENTITIES_PER_READ = 500,
    ENTITIES_PER_TRADE = 1000
};

/* One run's state, in memory that the child processes share. */
typedef struct trial {
    bench_venue venue;
    bool json;
    uint32_t count;
    pawl_entity *entities;
    uint64_t traded_digest;
    int64_t start_ns;    /* of the current step */
    uint64_t pages_read; /* before that step */
} trial;

static uint64_t budget_of(const trial *self) {
    return (uint64_t)self->count * CITIZEN_BYTES / BUDGET_SHARE;
}

static double mebibytes(uint64_t bytes) {
    return (double)bytes / (double)MEBIBYTE;
}

/* Prints the step and starts the next. Returns how many pages it read back. */
static uint64_t end_step(trial *self, const char *name, uint64_t operations) {
    const int64_t ns = now_ns() - self->start_ns;
    const pawl_db_stats stats = world_stats(self->venue.db);
    const uint64_t pages_read = stats.pages_read - self->pages_read;
    const uint64_t resident = anonymous_resident_bytes();
    const double each_ns = (double)ns / (double)operations;
    if (self->json) {
        printf("{\"name\":\"large/%" PRIu32 "/%s\",\"unit\":\"ns\",\"pawl\":%.1f,\"baselines\":{},"
               "\"pages_read\":%" PRIu64 ",\"resident_bytes\":%" PRIu64 "}\n",
               self->count, name, each_ns, pages_read, resident);
    } else {
        printf("  %-10s %10" PRIu64 " %8.2f %9.0f %10" PRIu64 " %9.0f %6.0f %8.0f %8.0f %7.0f\n",
               name, operations, (double)ns / (double)SECOND_NS, each_ns, pages_read,
               mebibytes(resident), mebibytes(stats.page_bytes), mebibytes(stats.entity_bytes),
               mebibytes(stats.version_bytes), mebibytes(stats.buffer_bytes));
    }
    check_system(fflush(stdout) == 0, "write the result");
    self->pages_read = stats.pages_read;
    self->start_ns = now_ns();
    return pages_read;
}

static void build(void *state) {
    trial *self = state;
    self->start_ns = now_ns();
    citizens_create_world(&self->venue, self->count, budget_of(self), self->entities);
    end_step(self, "build", self->count);
    world_close(&self->venue);
}

static void read_range(const trial *self, wallet_range range) {
    pawl_txn *txn = world_begin_reading(self->venue.db);
    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        citizen_read(txn, self->entities[i], i);
    }
    check_pawl(pawl_txn_rollback(txn));
}

static void read_and_trade_at_random(trial *self) {
    random_stream stream = {0};
    const uint32_t reads = self->count / ENTITIES_PER_READ;
    for (uint32_t i = 0; i < reads; i++) {
        read_range(self, (wallet_range){random_below(&stream, self->count), 1});
    }
    end_step(self, "read", reads);

    const uint32_t trades = self->count / ENTITIES_PER_TRADE;
    for (uint32_t i = 0; i < trades; i++) {
        const gold_trade trade = trade_draw(&stream, (wallet_range){0, self->count});
        self->traded_digest += citizen_digest(trade.sides[0]) + citizen_digest(trade.sides[1]);
        trade_commit_drawn(self->venue.db, self->entities, trade);
    }
    check_pawl(pawl_db_checkpoint(self->venue.db));
    end_step(self, "trade", trades);
}

static void scan_past_hot_set(trial *self) {
    const wallet_range hot = {self->count / 2, self->count / HOT_SHARE};
    for (uint32_t pass = 0; pass < HOT_PASSES; pass++) {
        read_range(self, hot);
    }
    end_step(self, "heat", (uint64_t)HOT_PASSES * hot.count);
    citizens_scan(self->venue.db, self->count, self->traded_digest);
    end_step(self, "scan", self->count);
    read_range(self, hot);
    const uint64_t lost = end_step(self, "hot", hot.count);
    const uint64_t hot_pages = 2 * (uint64_t)hot.count / PAWL_MAX_RUN_ROWS;
    if (lost > hot_pages / LOST_SHARE) {
        fail("wrong result: the scan pushed out %" PRIu64 " of %" PRIu64 " hot pages", lost,
             hot_pages);
    }
}

static void reopen_and_use(void *state) {
    trial *self = state;
    self->pages_read = 0;
    self->start_ns = now_ns();
    check_pawl(pawl_db_open(self->venue.path, &(pawl_options){.page_budget_bytes = budget_of(self)},
                            &self->venue.db));
    end_step(self, "reopen", self->count);
    read_and_trade_at_random(self);
    scan_past_hot_set(self);
    world_close(&self->venue);
}

static void try_size(const char *folder, bool json, uint32_t count) {
    trial *self = shared_allocate(sizeof *self);
    *self = (trial){
        .json = json, .count = count, .entities = shared_allocate(count * sizeof(pawl_entity))};
    snprintf(self->venue.path, sizeof self->venue.path, "%s/world", folder);
    if (!json) {
        printf("large: %" PRIu32 " entities, with a budget of %.0f MiB; memory in MiB\n"
               "  step       operations  seconds   ns each pages read  resident  pages entities "
               "versions buffers\n",
               count, mebibytes(budget_of(self)));
        fflush(stdout);
    }
    /* Each phase has its own process, so that the open starts with an empty heap. */
    run_and_kill(build, self);
    evict_world_files(self->venue.path);
    run_and_kill(reopen_and_use, self);
    remove_tree(self->venue.path);
    shared_free(self->entities, count * sizeof(pawl_entity));
    shared_free(self, sizeof *self);
}

static void show(const char *folder, bool json) {
    try_size(folder, json, 5000000);
    try_size(folder, json, 50000000);
}

const bench_workload large_workload = {
    .name = "large",
    .summary = "5 and 50 million entities within a page budget; takes minutes, and 5 GB of disk",
    .show = show,
};
