#include "db/mvcc/snapshots.h"

#include "os/base/error.h"

static const size_t entries_bytes = PAWL_MAX_TRANSACTIONS * sizeof(snapshot_entry);

/* The entry that this thread had last, which is likely free and in its cache. */
static _Thread_local uint32_t favourite;

pawl_status snapshots_open(snapshot_set *snapshots, const os_table *os) {
    atomic_init(&snapshots->has_process_barrier, process_barrier_prepare());
    snapshots->entries = os->map(os, entries_bytes, false);
    return snapshots->entries != NULL ? PAWL_OK : FAIL_MEMORY();
}

void snapshots_close(snapshot_set *snapshots, const os_table *os) {
    if (snapshots->entries != NULL) {
        os->unmap(os, snapshots->entries, entries_bytes, false);
    }
}

static bool try_entry(snapshot_entry *entry, uint64_t word) {
    uint64_t free_word = 0;
    return atomic_load_explicit(&entry->word, memory_order_relaxed) == 0 &&
           atomic_compare_exchange_strong(&entry->word, &free_word, word);
}

static snapshot_entry *claim(snapshot_set *snapshots, uint64_t word) {
    uint32_t used = atomic_load(&snapshots->used);
    if (LIKELY(favourite < used && try_entry(&snapshots->entries[favourite], word))) {
        return &snapshots->entries[favourite];
    }
    for (uint32_t i = 0; i < PAWL_MAX_TRANSACTIONS; i++) {
        if (try_entry(&snapshots->entries[i], word)) {
            while (used <= i && !atomic_compare_exchange_weak(&snapshots->used, &used, i + 1)) {
            }
            favourite = i;
            return &snapshots->entries[i];
        }
    }
    return NULL;
}

snapshot_entry *snapshot_take(snapshot_set *snapshots, const _Atomic uint64_t *last_tsn,
                              bool pinned, uint64_t *tsn) {
    const uint64_t flags = pinned ? SNAPSHOT_OPEN | SNAPSHOT_PINNED : SNAPSHOT_OPEN;
    *tsn = atomic_load(last_tsn);
    snapshot_entry *entry = claim(snapshots, *tsn << SNAPSHOT_TSN_SHIFT | flags);
    for (uint64_t last = 0; entry != NULL && (last = atomic_load(last_tsn)) != *tsn;) {
        *tsn = last;
        atomic_store(&entry->word, last << SNAPSHOT_TSN_SHIFT | flags);
    }
    return entry;
}

static bool holds_back(uint64_t word) {
    return (word & (SNAPSHOT_OPEN | SNAPSHOT_IGNORED)) == SNAPSHOT_OPEN;
}

uint64_t snapshots_oldest_from(const snapshot_set *snapshots, uint64_t least) {
    uint64_t oldest = NO_SNAPSHOT;
    const uint32_t used = atomic_load(&snapshots->used);
    for (uint32_t i = 0; i < used; i++) {
        const uint64_t word = atomic_load(&snapshots->entries[i].word);
        const uint64_t tsn = word >> SNAPSHOT_TSN_SHIFT;
        oldest = holds_back(word) && tsn >= least ? min_u64(oldest, tsn) : oldest;
    }
    return oldest;
}

uint64_t snapshots_oldest(const snapshot_set *snapshots) {
    return snapshots_oldest_from(snapshots, 0);
}

uint32_t snapshots_count(const snapshot_set *snapshots) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < atomic_load(&snapshots->used); i++) {
        count += atomic_load(&snapshots->entries[i].word) != 0;
    }
    return count;
}

bool snapshots_have_expired(const snapshot_set *snapshots, bool holding) {
    for (uint32_t i = 0; i < atomic_load(&snapshots->used); i++) {
        const uint64_t word = atomic_load(&snapshots->entries[i].word);
        if ((!holding || holds_back(word)) && (word & SNAPSHOT_EXPIRED) != 0) {
            return true;
        }
    }
    return false;
}

/* Makes visible the use of every call that may have missed an expiry. After the first refusal of
 * the barrier, calls fence for themselves, and only those already under way need the wait. */
static void see_uses(snapshot_set *snapshots) {
    if (atomic_load(&snapshots->has_process_barrier) && !process_barrier()) {
        atomic_store(&snapshots->has_process_barrier, false);
        process_await_stores();
    }
}

OUT_OF_LINE uint32_t snapshots_expire(snapshot_set *snapshots, uint64_t tsn) {
    const uint64_t open = tsn << SNAPSHOT_TSN_SHIFT | SNAPSHOT_OPEN;
    uint32_t count = 0;
    for (uint32_t i = 0; i < atomic_load(&snapshots->used); i++) {
        snapshot_entry *entry = &snapshots->entries[i];
        uint64_t word = open;
        if (atomic_compare_exchange_strong(&entry->word, &word, open | SNAPSHOT_EXPIRED)) {
            count++;
            see_uses(snapshots);
        }
        word = open | SNAPSHOT_EXPIRED;
        if (atomic_load(&entry->uses) == 0) {
            atomic_compare_exchange_strong(&entry->word, &word, word | SNAPSHOT_IGNORED);
        }
    }
    return count;
}
