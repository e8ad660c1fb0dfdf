/* The open snapshots. Taking one needs no lock.
 *
 * A reader publishes its TSN and then checks that it is still the last; the committer publishes a
 * TSN and then looks at the readers. So one of them always sees the other. */
#ifndef PAWL_DB_MVCC_SNAPSHOTS_H
#define PAWL_DB_MVCC_SNAPSHOTS_H

#include "os/base/memory.h"
#include "os/thread.h"

#include <pawl/txn.h>

#define NO_SNAPSHOT UINT64_MAX

enum {
    SNAPSHOT_OPEN = 1,
    SNAPSHOT_PINNED = 2,  /* a system's, which the runtime ends soon enough */
    SNAPSHOT_EXPIRED = 4, /* its next call fails */
    SNAPSHOT_IGNORED = 8, /* it is expired and was idle, so it holds nothing back */
    SNAPSHOT_TSN_SHIFT = 4
};

typedef struct snapshot_entry {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t word; /* 0 when free */
    _Atomic uint32_t uses; /* calls in progress and open cursors; only its thread writes it */
    pawl_txn *txn;         /* kept for the slot's next user */
} snapshot_entry;

typedef struct snapshot_set {
    snapshot_entry *entries;
    _Atomic uint32_t used; /* no slot from here on was ever taken */
    bool has_process_barrier;
} snapshot_set;

pawl_status snapshots_open(snapshot_set *snapshots, const os_table *os);
void snapshots_close(snapshot_set *snapshots, const os_table *os);

/* Opens a snapshot of the last commit. Null if every slot is taken. */
snapshot_entry *snapshot_take(snapshot_set *snapshots, const _Atomic uint64_t *last_tsn,
                              bool pinned, uint64_t *tsn);

static inline void snapshot_release(snapshot_entry *entry) {
    atomic_store_explicit(&entry->word, 0, memory_order_release);
}

/* Lets a slot that is still taken hold nothing back. */
static inline void snapshot_ignore(snapshot_entry *entry) {
    atomic_store_explicit(&entry->word, SNAPSHOT_OPEN | SNAPSHOT_IGNORED, memory_order_release);
}

static inline void snapshot_leave(snapshot_entry *entry) {
    const uint32_t uses = atomic_load_explicit(&entry->uses, memory_order_relaxed);
    atomic_store_explicit(&entry->uses, uses - 1, memory_order_release);
}

/* One more use, for a caller that has entered already. */
static inline void snapshot_hold(snapshot_entry *entry) {
    const uint32_t uses = atomic_load_explicit(&entry->uses, memory_order_relaxed);
    atomic_store_explicit(&entry->uses, uses + 1, memory_order_relaxed);
}

/* Keeps the snapshot's memory valid until snapshot_leave. False if it has expired. */
static inline bool snapshot_enter(const snapshot_set *snapshots, snapshot_entry *entry) {
    if (snapshots->has_process_barrier) {
        snapshot_hold(entry);
        atomic_signal_fence(memory_order_seq_cst);
    } else {
        atomic_fetch_add(&entry->uses, 1);
    }
    if ((atomic_load(&entry->word) & SNAPSHOT_EXPIRED) != 0) {
        snapshot_leave(entry);
        return false;
    }
    return true;
}

/* NO_SNAPSHOT if none is open. */
uint64_t snapshots_oldest(const snapshot_set *snapshots);
uint32_t snapshots_count(const snapshot_set *snapshots);
/* Whether one that is expired still holds versions back. */
bool snapshots_have_expired(const snapshot_set *snapshots);

/* Expires the snapshots at `tsn`, and returns how many are new. */
uint32_t snapshots_expire(snapshot_set *snapshots, uint64_t tsn);

#endif
