/* The open snapshots. Taking one needs no lock.
 *
 * A reader publishes its TSN and then checks that it is still the last; the committer publishes a
 * TSN and then looks at the readers. So one of them always sees the other. */
#ifndef PAWL_DB_SNAPSHOTS_H
#define PAWL_DB_SNAPSHOTS_H

#include "os/memory.h"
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

typedef struct snapshot_slot {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t word; /* 0 when free */
    _Atomic uint32_t uses; /* calls in progress and open cursors; only its thread writes it */
    pawl_txn *txn;         /* kept for the slot's next user */
    _Atomic(const struct page *) held; /* see pager.h */
    uint16_t user; /* tells one transaction from the next, well enough for the pager */
} snapshot_slot;

typedef struct snapshots {
    snapshot_slot *slots;
    _Atomic uint32_t used; /* no slot from here on was ever taken */
    bool has_process_barrier;
} snapshots;

pawl_status snapshots_open(snapshots *all, const os_table *os);
void snapshots_close(snapshots *all, const os_table *os);

/* Opens a snapshot of the last commit. Null if every slot is taken. */
snapshot_slot *snapshot_take(snapshots *all, const _Atomic uint64_t *last_tsn, bool pinned,
                             uint64_t *tsn);

static inline void snapshot_release(snapshot_slot *slot) {
    atomic_store_explicit(&slot->held, NULL, memory_order_release);
    atomic_store_explicit(&slot->word, 0, memory_order_release);
}

/* Lets a slot that is still taken hold nothing back. */
static inline void snapshot_ignore(snapshot_slot *slot) {
    atomic_store_explicit(&slot->word, SNAPSHOT_OPEN | SNAPSHOT_IGNORED, memory_order_release);
}

static inline void snapshot_leave(snapshot_slot *slot) {
    const uint32_t uses = atomic_load_explicit(&slot->uses, memory_order_relaxed);
    atomic_store_explicit(&slot->uses, uses - 1, memory_order_release);
}

/* One more use, for a caller that has entered already. */
static inline void snapshot_hold(snapshot_slot *slot) {
    const uint32_t uses = atomic_load_explicit(&slot->uses, memory_order_relaxed);
    atomic_store_explicit(&slot->uses, uses + 1, memory_order_relaxed);
}

/* Keeps the snapshot's memory valid until snapshot_leave. False if it has expired. */
static inline bool snapshot_enter(const snapshots *all, snapshot_slot *slot) {
    if (all->has_process_barrier) {
        snapshot_hold(slot);
        atomic_signal_fence(memory_order_seq_cst);
    } else {
        atomic_fetch_add(&slot->uses, 1);
    }
    if ((atomic_load(&slot->word) & SNAPSHOT_EXPIRED) != 0) {
        snapshot_leave(slot);
        return false;
    }
    return true;
}

/* NO_SNAPSHOT if none is open. */
uint64_t snapshots_oldest(const snapshots *all);
uint32_t snapshots_count(const snapshots *all);
bool snapshots_hold_page(const snapshots *all, const struct page *held);
/* Whether one that is expired still holds versions back. */
bool snapshots_have_expired(const snapshots *all);

/* Expires the snapshots at `tsn`, and returns how many are new. */
uint32_t snapshots_expire(snapshots *all, uint64_t tsn);

#endif
