/* The open snapshots, each in an entry of one fixed array. Taking one needs no lock. An entry's
 * word is its TSN, shifted by SNAPSHOT_TSN_SHIFT, and the flags below.
 *
 * 1. A reader publishes its TSN and then checks that it is still the last; the committer
 *    publishes a TSN and then looks at the readers. So one of them always sees the other.
 * 2. A call raises `uses` and then checks for expiry; snapshots_expire sets the flag and then
 *    looks at `uses`. So a snapshot is never ignored while a call is using it. The order within
 *    the call comes from the expirer's process barrier or, once the kernel has refused one, from
 *    a fence of the call's own.
 * 3. A pinned snapshot never expires. */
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
    _Atomic uint32_t uses; /* calls in progress; only its thread writes it */
    pawl_txn *txn;         /* kept for the entry's next user */
} snapshot_entry;

typedef struct snapshot_set {
    snapshot_entry *entries;
    _Atomic uint32_t used;           /* no entry from here on was ever taken */
    atomic_bool has_process_barrier; /* once false, it stays so */
} snapshot_set;

pawl_status snapshots_open(snapshot_set *snapshots, const os_table *os);
void snapshots_close(snapshot_set *snapshots, const os_table *os);

/* Opens a snapshot of the last commit, and gives its TSN. Returns null if every entry is taken. */
snapshot_entry *snapshot_take(snapshot_set *snapshots, const _Atomic uint64_t *last_tsn,
                              bool pinned, uint64_t *tsn);

static inline void snapshot_release(snapshot_entry *entry) {
    atomic_store_explicit(&entry->word, 0, memory_order_release);
}

/* Stops a snapshot from holding versions back. Its entry stays taken. */
static inline void snapshot_ignore(snapshot_entry *entry) {
    atomic_store_explicit(&entry->word, SNAPSHOT_OPEN | SNAPSHOT_IGNORED, memory_order_release);
}

static inline void snapshot_leave(snapshot_entry *entry) {
    const uint32_t uses = atomic_load_explicit(&entry->uses, memory_order_relaxed);
    atomic_store_explicit(&entry->uses, uses - 1, memory_order_release);
}

/* Keeps the snapshot's memory valid until snapshot_leave. False if it has expired. */
static inline bool snapshot_enter(const snapshot_set *snapshots, snapshot_entry *entry) {
    /* The use comes first, so a call that skips the fence made it before any refusal. */
    const uint32_t uses = atomic_load_explicit(&entry->uses, memory_order_relaxed);
    atomic_store_explicit(&entry->uses, uses + 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(!atomic_load_explicit(&snapshots->has_process_barrier, memory_order_relaxed))) {
        atomic_fetch_add(&entry->uses, 0);
    }
    if ((atomic_load(&entry->word) & SNAPSHOT_EXPIRED) != 0) {
        snapshot_leave(entry);
        return false;
    }
    return true;
}

/* The TSN of the oldest snapshot that holds versions back, or NO_SNAPSHOT if there is none. */
uint64_t snapshots_oldest(const snapshot_set *snapshots);
/* The same among those whose TSN is at least `least`. */
uint64_t snapshots_oldest_from(const snapshot_set *snapshots, uint64_t least);

uint32_t snapshots_count(const snapshot_set *snapshots);
/* Whether an expired snapshot is open, and with `holding` whether one still holds versions back. */
bool snapshots_have_expired(const snapshot_set *snapshots, bool holding);

/* Expires the snapshots at `tsn` that are not pinned, and returns how many had not expired
 * before. */
uint32_t snapshots_expire(snapshot_set *snapshots, uint64_t tsn);

#endif
