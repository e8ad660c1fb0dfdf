#include "db/storage/pager.h"

enum {
    MAX_USES = 3,
    STEPS_PER_READ = 64, /* so that a queue of pages that must stay costs each read little */
    TRIAL_SHARE = 10,
    SLACK_SHARE = 8 /* 1/8 of the budget over the floor asks for a checkpoint; 2/8 waits */
};

void pager_open(db_pager *pager, uint64_t budget_bytes) {
    pager->budget_bytes = min_u64(budget_bytes, bit(62));
    pager->floor_bytes = pager->firm_floor_bytes = pager->budget_bytes;
    mutex_init(&pager->mutex);
}

/* If the pager misses a holder that is being added, that holder sees `is_resident` cleared. */
void pager_add_holder(db_pager *pager, page_holder *holder) {
    holder->user = (uint16_t)(hash_word((uintptr_t)holder) >> 48);
    holder->next = atomic_load(&pager->holders);
    while (!atomic_compare_exchange_weak(&pager->holders, &holder->next, holder)) {
    }
}

static bool is_held(const db_pager *pager, const db_page *page) {
    const page_holder *holder = atomic_load(&pager->holders);
    while (holder != NULL && atomic_load(&holder->held) != page) {
        holder = holder->next;
    }
    return holder != NULL;
}

static void push(page_queue *queue, db_page *added) {
    added->next_resident = NULL;
    *(queue->first != NULL ? &queue->last->next_resident : &queue->first) = added;
    queue->last = added;
    queue->bytes += page_bytes(added);
    queue->count++;
}

static db_page *pop(page_queue *queue) {
    db_page *taken = queue->first;
    queue->first = taken->next_resident;
    queue->bytes -= page_bytes(taken);
    queue->count--;
    return taken;
}

static uint64_t resident_bytes(const db_pager *pager) {
    return pager->trial.bytes + pager->proven.bytes;
}

void pager_close(db_pager *pager) {
    while (resident_bytes(pager) > 0) {
        image_release(
            page_swap_base(pop(pager->trial.first != NULL ? &pager->trial : &pager->proven), NULL));
    }
    mutex_destroy(&pager->mutex);
}

/* Whether invariant 2 keeps the page, holders aside. A page gains the next of these reasons
 * before it loses the last, so testing them in this order cannot miss it. */
static bool must_stay(const db_pager *pager, const db_page *resident) {
    return atomic_load(&resident->pins) > 0 || atomic_load(&resident->heads) != NULL ||
           atomic_load(&resident->newest) != NULL || atomic_load(&resident->listed) ||
           atomic_load(&resident->stored_at) > atomic_load(&pager->stored);
}

static bool try_to_drop(db_pager *pager, db_page *dropped) {
    ASSERT_LOCKED(&pager->mutex);
    if (must_stay(pager, dropped)) {
        return false;
    }
    atomic_store(&dropped->is_resident, false);
    if (is_held(pager, dropped) || must_stay(pager, dropped)) {
        atomic_store(&dropped->is_resident, true);
        return false;
    }
    image_release(page_swap_base(dropped, NULL));
    pager->dropped_bytes += page_bytes(dropped);
    dropped->dropped_at = pager->dropped_bytes;
    pager->pages_dropped++;
    return true;
}

static void step(db_pager *pager, page_queue *from) {
    db_page *oldest = pop(from);
    const uint8_t uses = atomic_load_explicit(&oldest->uses, memory_order_relaxed);
    if (uses > 0) {
        atomic_store_explicit(&oldest->uses, from == &pager->trial ? 0 : uses - 1,
                              memory_order_relaxed);
        push(&pager->proven, oldest);
    } else if (!try_to_drop(pager, oldest)) {
        push(from, oldest);
    }
}

static void shrink(db_pager *pager) {
    for (uint32_t i = 0; i < STEPS_PER_READ && resident_bytes(pager) > pager->budget_bytes; i++) {
        step(pager,
             pager->trial.bytes > pager->budget_bytes / TRIAL_SHARE || pager->proven.first == NULL
                 ? &pager->trial
                 : &pager->proven);
    }
}

/* Lowers the floors to what is resident, and decides whether to ask for a checkpoint and whether
 * writers must wait for one. The caller holds the pager's mutex. */
static void update_pressure(db_pager *pager) {
    const uint64_t slack = pager->budget_bytes / SLACK_SHARE;
    pager->floor_bytes =
        min_u64(pager->floor_bytes, max_u64(resident_bytes(pager), pager->budget_bytes));
    pager->firm_floor_bytes = min_u64(pager->firm_floor_bytes, pager->floor_bytes);
    atomic_store_explicit(&pager->is_congested,
                          resident_bytes(pager) > pager->firm_floor_bytes + 2 * slack,
                          memory_order_relaxed);
    if (resident_bytes(pager) > pager->floor_bytes + slack && !pager->has_asked) {
        pager->has_asked = true;
        pager->source.checkpoint(pager->source.context, false);
    }
}

static pawl_status allocate(db_page *page) {
    page_image *image = page_pool_take(page_pool_of(page), BLOCK_ROWS);
    (void)page_swap_base(page, image);
    return image != NULL ? PAWL_OK : FAIL_MEMORY();
}

static void admit(db_pager *pager, db_page *read) {
    /* A page that was dropped lately would have stayed with a longer trial, so it
     * skips the trial. */
    const bool is_back =
        read->dropped_at > 0 && pager->dropped_bytes - read->dropped_at < pager->budget_bytes;
    atomic_store_explicit(&read->uses, 0, memory_order_relaxed);
    push(is_back ? &pager->proven : &pager->trial, read);
    atomic_store(&read->is_resident, true);
}

static pawl_status read_back(db_pager *pager, db_page *page) {
    PAWL_TRY(allocate(page));
    const pawl_status status = pager->source.read(
        pager->source.context, stream_of(page->block->table->archetype, page->column),
        (uint64_t)page->first_slot * page->size, page_value(page, 0), page_bytes(page));
    if (status != PAWL_OK) {
        image_release(page_swap_base(page, NULL));
        return status;
    }
    pager->pages_read++;
    admit(pager, page);
    shrink(pager);
    update_pressure(pager);
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status fault(db_pager *pager, db_page *page) {
    mutex_lock(&pager->mutex);
    const pawl_status status = atomic_load(&page->is_resident) ? PAWL_OK : read_back(pager, page);
    mutex_unlock(&pager->mutex);
    return status;
}

pawl_status pager_hold(db_pager *pager, page_holder *holder, db_page *page) {
    ASSERT(page->is_paged);
    if (atomic_load_explicit(&holder->held, memory_order_relaxed) != page) {
        atomic_store(&holder->held, page);
    }
    if (UNLIKELY(!atomic_load(&page->is_resident))) {
        atomic_store_explicit(&page->last_user, holder->user, memory_order_relaxed);
        return fault(pager, page);
    }
    const uint8_t uses = atomic_load_explicit(&page->uses, memory_order_relaxed);
    if (uses < MAX_USES &&
        atomic_load_explicit(&page->last_user, memory_order_relaxed) != holder->user) {
        atomic_store_explicit(&page->last_user, holder->user, memory_order_relaxed);
        atomic_store_explicit(&page->uses, uses + 1, memory_order_relaxed);
    }
    return PAWL_OK;
}

pawl_status pager_adopt(db_pager *pager, db_page *page) {
    PAWL_TRY(allocate(page));
    atomic_store(&page->stored_at, STORED_AT_OPEN);
    admit(pager, page);
    return PAWL_OK;
}

/* A checkpoint takes whole appends, so one that has the log's next byte has the whole write. */
void pager_note_write(db_page *page, uint64_t appended_bytes) {
    ASSERT_LOCKED(page->block->table->garbage->lock);
    ASSERT(page->is_paged);
    atomic_store_explicit(&page->stored_at, STORED_AT_OPEN + appended_bytes + 1,
                          memory_order_release);
}

void pager_note_checkpoint(db_pager *pager, uint64_t stored) {
    atomic_store(&pager->stored, stored);
    mutex_lock(&pager->mutex);
    /* A page may take a turn for each of its uses. */
    for (uint64_t rounds =
             (pager->trial.count + pager->proven.count) * (MAX_USES + 2) / STEPS_PER_READ + 1;
         rounds > 0 && resident_bytes(pager) > pager->budget_bytes; rounds--) {
        shrink(pager);
        mutex_unlock(&pager->mutex);
        mutex_lock(&pager->mutex);
    }
    pager->floor_bytes = max_u64(resident_bytes(pager), pager->budget_bytes);
    pager->has_asked = false;
    update_pressure(pager);
    mutex_unlock(&pager->mutex);
}

void pager_wait_for_room(db_pager *pager) {
    if (UNLIKELY(atomic_load_explicit(&pager->is_congested, memory_order_relaxed))) {
        pager->source.checkpoint(pager->source.context, true);
        mutex_lock(&pager->mutex);
        pager->firm_floor_bytes = pager->floor_bytes;
        update_pressure(pager);
        mutex_unlock(&pager->mutex);
    }
}

void pager_measure(db_pager *pager, pawl_db_stats *stats) {
    mutex_lock(&pager->mutex);
    stats->page_bytes += resident_bytes(pager);
    stats->pages_read = pager->pages_read;
    stats->pages_dropped = pager->pages_dropped;
    mutex_unlock(&pager->mutex);
}

static void check_queue(const page_queue *queue) {
    uint64_t bytes = 0;
    uint64_t count = 0;
    for (const db_page *page = queue->first; page != NULL; page = page->next_resident) {
        ASSERT(page->is_paged && atomic_load(&page->is_resident));
        ASSERT(page->next_resident != NULL || page == queue->last);
        bytes += page_bytes(page);
        count++;
    }
    ASSERT(bytes == queue->bytes && count == queue->count);
}

void pager_check_invariants(db_pager *pager) {
    mutex_lock(&pager->mutex);
    check_queue(&pager->trial);
    check_queue(&pager->proven);
    ASSERT(pager->budget_bytes <= pager->firm_floor_bytes &&
           pager->budget_bytes <= pager->floor_bytes);
    mutex_unlock(&pager->mutex);
}
