/* One committer stalls on its way to the disk while another goes on, and then the power fails. */
#include "modes.h"
#include "trial.h"

#include "recovery/open/testing.h"

#include <semaphore.h>
#include <time.h>

enum { RIVAL_PATIENCE_MS = 20 };

typedef struct committer {
    pawl_db *db;
    uint32_t books;
    pthread_t thread;
    thing last;
    pawl_status status;
    sem_t done;
} committer;

static struct {
    os_table plain;
    bool in_append; /* or else in the write */
    sem_t reached;
    sem_t released;
} trap;

static _Thread_local bool is_doomed_to_stall;

static void stall_once(void) {
    if (is_doomed_to_stall) {
        is_doomed_to_stall = false;
        sem_post(&trap.reached);
        sem_wait(&trap.released);
    }
}

/* A Group commit reads the clock in the middle of its append. */
static int64_t stalling_clock(const os_table *os) {
    if (trap.in_append) {
        stall_once();
    }
    return trap.plain.monotonic_ns(os);
}

static int stalling_write(const os_table *os, os_writer *writer, const void *data, size_t size,
                          uint64_t offset, size_t *written) {
    stall_once();
    return trap.plain.write_synced(os, writer, data, size, offset, written);
}

static void *commit_books(void *argument) {
    committer *self = argument;
    const bool stalls = self->books > 1;
    const pawl_txn_options options = {stalls && trap.in_append ? PAWL_GROUP : PAWL_IMMEDIATE};
    pawl_txn *txn = NULL;
    DEMAND_OK(pawl_txn_begin(self->db, &options, &txn));
    for (uint32_t i = 0; i < self->books; i++) {
        self->last = (thing){.kind = BOOK, .enabled = part_bit(SCROLL), .numbers[SCROLL] = i + 1};
        DEMAND_OK(thing_spawn(txn, &self->last));
    }
    is_doomed_to_stall = stalls;
    self->status = pawl_txn_commit(txn, NULL);
    /* Its return promises nothing. */
    self->status = options.durability == PAWL_GROUP ? PAWL_OUTCOME_UNKNOWN : self->status;
    sem_post(&self->done);
    return NULL;
}

static void start_committer(committer *self, pawl_db *db, uint32_t books) {
    *self = (committer){.db = db, .books = books};
    DEMAND_SYSTEM(sem_init(&self->done, 0, 0) == 0);
    DEMAND_SYSTEM(pthread_create(&self->thread, NULL, commit_books, self) == 0);
}

static bool finishes_soon(committer *self) {
    const int64_t until_ns = os_linux.wall_ns(&os_linux) + RIVAL_PATIENCE_MS * OS_MILLISECOND_NS;
    return sem_timedwait(&self->done,
                         &(struct timespec){until_ns / OS_SECOND_NS, until_ns % OS_SECOND_NS}) == 0;
}

/* Returns whether the crash came before both had finished. */
static bool stall_and_crash(const file_path *folder, uint64_t seed, uint64_t crash_at) {
    trial run;
    trial_open(&run, folder, seed);
    run.options.page_budget_bytes = 0; /* or the rival would wait before its commit, for room */
    trial_start(&run, (fault){0});
    trap.plain = run.host.os;
    run.host.os.monotonic_ns = stalling_clock;
    run.host.os.write_synced = stalling_write;

    committer slow;
    committer rival;
    start_committer(&slow, run.db, 2 + (uint32_t)(seed % 16));
    sem_wait(&trap.reached);
    machine_plan(&run.host, (fault){FAULT_CRASH, crash_at, .late = true});
    start_committer(&rival, run.db, 1);
    DEMAND(!finishes_soon(&rival), "a commit returned while the one before it was not on disk");
    sem_post(&trap.released);
    pthread_join(slow.thread, NULL);
    pthread_join(rival.thread, NULL);
    const bool has_crashed = machine_has_crashed(&run.host);
    trial_kill(&run);
    disk_lose_power(&run.host.drive);

    machine_plan(&run.host, (fault){0});
    DEMAND_OK(db_open(&run.host.os, run.host.drive.folder.text, &run.options, &run.db));
    world_observe(run.db, &run.found);
    const bool has_slow = world_find(&run.found, slow.last.entity) != NULL;
    const bool has_rival = world_find(&run.found, rival.last.entity) != NULL;
    DEMAND((has_slow || slow.status != PAWL_OK) && (has_rival || rival.status != PAWL_OK),
           "an acknowledged commit was lost");
    DEMAND((has_slow || !has_rival) && run.found.count == has_slow * slow.books + has_rival,
           "what survived is no prefix of whole commits");
    DEMAND(has_crashed || rival.status == PAWL_OK, "a commit failed without a fault");
    trial_kill(&run);
    trial_close(&run);
    return has_crashed;
}

void mode_stall(const file_path *folder, uint64_t seed) {
    tally("power losses", 0);
    trap.in_append = seed % 2 == 0;
    DEMAND_SYSTEM(sem_init(&trap.reached, 0, 0) == 0 && sem_init(&trap.released, 0, 0) == 0);
    bool has_crashed = true;
    for (uint64_t at = 0; has_crashed; at++) {
        has_crashed = stall_and_crash(folder, seed, at);
        tally("power losses", 1);
    }
}
