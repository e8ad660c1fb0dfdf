#include "db/storage/pager.h"

#include "db/api/db.h"

enum {
    MAX_USES = 3,
    STEPS_PER_READ = 64, /* so that a queue of pages that must stay costs each read little */
    TRIAL_SHARE = 10,
    SLACK_SHARE = 8 /* past the floor by this it asks for a checkpoint, and by twice this waits */
};

void pager_open(db_pager *pager, uint64_t budget_bytes) {
    pager->budget_bytes = min_u64(budget_bytes, bit(62));
    pager->floor_bytes = pager->firm_floor_bytes = pager->budget_bytes;
    mutex_init(&pager->mutex);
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

void pager_close(pawl_db *db) {
    db_pager *pager = &db->pager;
    while (resident_bytes(pager) > 0) {
        memory_release(
            db->os,
            page_value(pop(pager->trial.first != NULL ? &pager->trial : &pager->proven), 0));
    }
    mutex_destroy(&pager->mutex);
}

/* In the order in which one reason hands a page on to the next. */
static bool must_stay(const db_pager *pager, const db_page *resident) {
    return atomic_load(&resident->pins) > 0 || atomic_load(&resident->heads) != NULL ||
           atomic_load(&resident->listed) ||
           atomic_load(&resident->stored_at) > atomic_load(&pager->stored);
}

static bool try_to_drop(pawl_db *db, db_page *dropped) {
    db_pager *pager = &db->pager;
    if (must_stay(pager, dropped)) {
        return false;
    }
    atomic_store(&dropped->is_resident, false);
    if (snapshots_hold_page(&db->snapshots, dropped) || must_stay(pager, dropped)) {
        atomic_store(&dropped->is_resident, true);
        return false;
    }
    memory_release(db->os, page_value(dropped, 0));
    pager->dropped_bytes += page_bytes(dropped);
    dropped->dropped_at = pager->dropped_bytes;
    pager->pages_dropped++;
    return true;
}

static void step(pawl_db *db, page_queue *from) {
    db_pager *pager = &db->pager;
    db_page *oldest = pop(from);
    const uint8_t uses = atomic_load_explicit(&oldest->uses, memory_order_relaxed);
    if (uses > 0) {
        atomic_store_explicit(&oldest->uses, from == &pager->trial ? 0 : uses - 1,
                              memory_order_relaxed);
        push(&pager->proven, oldest);
    } else if (!try_to_drop(db, oldest)) {
        push(from, oldest);
    }
}

static void shrink(pawl_db *db) {
    db_pager *pager = &db->pager;
    for (uint32_t i = 0; i < STEPS_PER_READ && resident_bytes(pager) > pager->budget_bytes; i++) {
        step(db,
             pager->trial.bytes > pager->budget_bytes / TRIAL_SHARE || pager->proven.first == NULL
                 ? &pager->trial
                 : &pager->proven);
    }
}

static void weigh(pawl_db *db) {
    db_pager *pager = &db->pager;
    const uint64_t slack = pager->budget_bytes / SLACK_SHARE;
    pager->floor_bytes =
        min_u64(pager->floor_bytes, max_u64(resident_bytes(pager), pager->budget_bytes));
    pager->firm_floor_bytes = min_u64(pager->firm_floor_bytes, pager->floor_bytes);
    atomic_store_explicit(&pager->is_congested,
                          resident_bytes(pager) > pager->firm_floor_bytes + 2 * slack,
                          memory_order_relaxed);
    if (resident_bytes(pager) > pager->floor_bytes + slack && !pager->has_asked) {
        pager->has_asked = true;
        db->storage->checkpoint(db, false);
    }
}

static pawl_status allocate(pawl_db *db, db_page *taker) {
    uint8_t *data = db->os->allocate(db->os, page_bytes(taker), CACHE_LINE_BYTES);
    atomic_store_explicit(&taker->data, data, memory_order_relaxed);
    return data != NULL ? PAWL_OK : FAIL_MEMORY();
}

static void admit(db_pager *pager, db_page *read) {
    /* One that was dropped lately would have stayed, had the trial been longer. */
    const bool is_back =
        read->dropped_at > 0 && pager->dropped_bytes - read->dropped_at < pager->budget_bytes;
    atomic_store_explicit(&read->uses, 0, memory_order_relaxed);
    push(is_back ? &pager->proven : &pager->trial, read);
    atomic_store(&read->is_resident, true);
}

static pawl_status read_back(pawl_db *db, db_page *wanted) {
    PAWL_TRY(allocate(db, wanted));
    const pawl_status status = db->storage->read(
        db, stream_of(wanted->block->table->archetype, wanted->column),
        (uint64_t)wanted->first_slot * wanted->size, page_value(wanted, 0), page_bytes(wanted));
    if (status != PAWL_OK) {
        memory_release(db->os, page_value(wanted, 0));
        return status;
    }
    db->pager.pages_read++;
    admit(&db->pager, wanted);
    shrink(db);
    weigh(db);
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status fault(pawl_db *db, db_page *wanted) {
    mutex_lock(&db->pager.mutex);
    const pawl_status status = atomic_load(&wanted->is_resident) ? PAWL_OK : read_back(db, wanted);
    mutex_unlock(&db->pager.mutex);
    return status;
}

pawl_status pager_hold(pawl_db *db, snapshot_entry *entry, db_page *wanted) {
    if (atomic_load_explicit(&entry->held, memory_order_relaxed) != wanted) {
        atomic_store(&entry->held, wanted);
    }
    if (UNLIKELY(!atomic_load(&wanted->is_resident))) {
        atomic_store_explicit(&wanted->last_user, entry->user, memory_order_relaxed);
        return fault(db, wanted);
    }
    const uint8_t uses = atomic_load_explicit(&wanted->uses, memory_order_relaxed);
    if (uses < MAX_USES &&
        atomic_load_explicit(&wanted->last_user, memory_order_relaxed) != entry->user) {
        atomic_store_explicit(&wanted->last_user, entry->user, memory_order_relaxed);
        atomic_store_explicit(&wanted->uses, uses + 1, memory_order_relaxed);
    }
    return PAWL_OK;
}

pawl_status pager_adopt(pawl_db *db, db_page *loaded) {
    PAWL_TRY(allocate(db, loaded));
    atomic_store(&loaded->stored_at, STORED_AT_OPEN);
    admit(&db->pager, loaded);
    return PAWL_OK;
}

/* A checkpoint takes whole spans, so one that has the next byte has all that comes with it. */
void pager_note_write(const pawl_db *db, db_page *written) {
    atomic_store_explicit(&written->stored_at, STORED_AT_OPEN + wal_appended_bytes(db->log) + 1,
                          memory_order_release);
}

void pager_note_checkpoint(pawl_db *db, uint64_t stored) {
    db_pager *pager = &db->pager;
    atomic_store(&pager->stored, stored);
    mutex_lock(&pager->mutex);
    /* A page may take a turn for each of its uses. */
    for (uint64_t rounds =
             (pager->trial.count + pager->proven.count) * (MAX_USES + 2) / STEPS_PER_READ + 1;
         rounds > 0 && resident_bytes(pager) > pager->budget_bytes; rounds--) {
        shrink(db);
        mutex_unlock(&pager->mutex);
        mutex_lock(&pager->mutex);
    }
    pager->floor_bytes = max_u64(resident_bytes(pager), pager->budget_bytes);
    pager->has_asked = false;
    weigh(db);
    mutex_unlock(&pager->mutex);
}

void pager_wait_for_room(pawl_db *db) {
    db_pager *pager = &db->pager;
    if (UNLIKELY(atomic_load_explicit(&pager->is_congested, memory_order_relaxed))) {
        db->storage->checkpoint(db, true);
        mutex_lock(&pager->mutex);
        pager->firm_floor_bytes = pager->floor_bytes;
        weigh(db);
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
