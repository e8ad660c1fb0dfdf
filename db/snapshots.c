#include "db/snapshots.h"

#include "os/error.h"

static const size_t slots_bytes = PAWL_MAX_TRANSACTIONS * sizeof(snapshot_slot);

/* The slot that this thread had last, which is likely free and in its cache. */
static _Thread_local uint32_t favourite;

pawl_status snapshots_open(snapshots *all, const os_table *os) {
    all->has_process_barrier = process_barrier_prepare();
    all->slots = os->map(os, slots_bytes, false);
    return all->slots != NULL ? PAWL_OK : FAIL_MEMORY();
}

void snapshots_close(snapshots *all, const os_table *os) {
    if (all->slots != NULL) {
        os->unmap(os, all->slots, slots_bytes, false);
    }
}

static bool try_slot(snapshot_slot *slot, uint64_t word) {
    uint64_t free_word = 0;
    return atomic_load_explicit(&slot->word, memory_order_relaxed) == 0 &&
           atomic_compare_exchange_strong(&slot->word, &free_word, word);
}

static snapshot_slot *claim(snapshots *all, uint64_t word) {
    uint32_t used = atomic_load(&all->used);
    if (LIKELY(favourite < used && try_slot(&all->slots[favourite], word))) {
        return &all->slots[favourite];
    }
    for (uint32_t i = 0; i < PAWL_MAX_TRANSACTIONS; i++) {
        if (try_slot(&all->slots[i], word)) {
            while (used <= i && !atomic_compare_exchange_weak(&all->used, &used, i + 1)) {
            }
            favourite = i;
            return &all->slots[i];
        }
    }
    return NULL;
}

snapshot_slot *snapshot_take(snapshots *all, const _Atomic uint64_t *last_tsn, bool pinned,
                             uint64_t *tsn) {
    const uint64_t flags = pinned ? SNAPSHOT_OPEN | SNAPSHOT_PINNED : SNAPSHOT_OPEN;
    *tsn = atomic_load(last_tsn);
    snapshot_slot *slot = claim(all, *tsn << SNAPSHOT_TSN_SHIFT | flags);
    for (uint64_t last = 0; slot != NULL && (last = atomic_load(last_tsn)) != *tsn;) {
        *tsn = last;
        atomic_store(&slot->word, last << SNAPSHOT_TSN_SHIFT | flags);
    }
    return slot;
}

static bool holds_back(uint64_t word) {
    return (word & (SNAPSHOT_OPEN | SNAPSHOT_IGNORED)) == SNAPSHOT_OPEN;
}

uint64_t snapshots_oldest(const snapshots *all) {
    uint64_t oldest = NO_SNAPSHOT;
    const uint32_t used = atomic_load(&all->used);
    for (uint32_t i = 0; i < used; i++) {
        const uint64_t word = atomic_load(&all->slots[i].word);
        oldest = holds_back(word) ? min_u64(oldest, word >> SNAPSHOT_TSN_SHIFT) : oldest;
    }
    return oldest;
}

uint32_t snapshots_count(const snapshots *all) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < atomic_load(&all->used); i++) {
        count += atomic_load(&all->slots[i].word) != 0;
    }
    return count;
}

bool snapshots_hold_page(const snapshots *all, const struct page *held) {
    for (uint32_t i = 0; i < atomic_load(&all->used); i++) {
        if (atomic_load(&all->slots[i].held) == held) {
            return true;
        }
    }
    return false;
}

bool snapshots_have_expired(const snapshots *all) {
    for (uint32_t i = 0; i < atomic_load(&all->used); i++) {
        const uint64_t word = atomic_load(&all->slots[i].word);
        if (holds_back(word) && (word & SNAPSHOT_EXPIRED) != 0) {
            return true;
        }
    }
    return false;
}

OUT_OF_LINE uint32_t snapshots_expire(snapshots *all, uint64_t tsn) {
    const uint64_t open = tsn << SNAPSHOT_TSN_SHIFT | SNAPSHOT_OPEN;
    uint32_t count = 0;
    for (uint32_t i = 0; i < atomic_load(&all->used); i++) {
        snapshot_slot *slot = &all->slots[i];
        uint64_t word = open;
        if (atomic_compare_exchange_strong(&slot->word, &word, open | SNAPSHOT_EXPIRED)) {
            count++;
            if (all->has_process_barrier) {
                process_barrier();
            }
        }
        word = open | SNAPSHOT_EXPIRED;
        if (atomic_load(&slot->uses) == 0) {
            atomic_compare_exchange_strong(&slot->word, &word, word | SNAPSHOT_IGNORED);
        }
    }
    return count;
}
