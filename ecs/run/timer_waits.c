#include "ecs/run/timer_waits.h"

enum { MAX_DOUBLINGS = 10 };

void timer_waits_open(timer_waits *waits, const os_table *os, pawl_db *db, uint64_t system_key) {
    waits->os = os;
    waits->db = db;
    waits->system_key = system_key;
    mutex_init(&waits->mutex);
}

static void release_memory(timer_waits *waits) {
    memory_release(waits->os, waits->list);
    hash_map_release(&waits->positions, waits->os);
    waits->list = NULL;
    waits->capacity = 0;
}

void timer_waits_close(timer_waits *waits) {
    release_memory(waits);
    mutex_destroy(&waits->mutex);
}

static timer_wait *find(const timer_waits *waits, pawl_entity timer) {
    const uint64_t position = hash_map_get(&waits->positions, timer.id);
    return position != 0 ? &waits->list[position - 1] : NULL;
}

static pawl_status make_room(timer_waits *waits) {
    PAWL_TRY(MEMORY_RESERVE(waits->os, waits->list, waits->capacity, waits->count + 1));
    return hash_map_reserve(&waits->positions, waits->os, waits->count + 1) ? PAWL_OK
                                                                            : FAIL_MEMORY();
}

static void add(timer_waits *waits, timer_wait added) {
    ASSERT(waits->list != NULL && waits->count < waits->capacity);
    waits->list[waits->count++] = added;
    hash_map_claim(&waits->positions, added.timer.id)->value = waits->count;
}

static void drop(timer_waits *waits, timer_wait *dropped) {
    db_remove_note(waits->db, dropped->note);
    hash_map_remove(&waits->positions, dropped->timer.id);
    if (dropped != &waits->list[--waits->count]) {
        *dropped = waits->list[waits->count];
        hash_map_claim(&waits->positions, dropped->timer.id)->value =
            (uint64_t)(dropped - waits->list) + 1;
    }
}

pawl_status timer_waits_resume(timer_waits *waits, uint32_t slot, const agenda_note *note) {
    const timer_wait stored = {
        {note->words[1]}, note->words[2], note->words[3], note->words[4], slot};
    if (stored.timer.id == 0 || find(waits, stored.timer) != NULL) {
        db_remove_note(waits->db, slot);
        return PAWL_OK;
    }
    PAWL_TRY(make_room(waits));
    add(waits, stored);
    return PAWL_OK;
}

bool timer_waits_hold(const timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick) {
    const timer_wait *wait = find(waits, timer);
    return wait != NULL && wait->key == key && tick < wait->until_tick;
}

static pawl_status set(timer_waits *waits, timer_wait wanted) {
    const agenda_note note = {
        NOTE_TIMER,
        {waits->system_key, wanted.timer.id, wanted.key, wanted.until_tick, wanted.failures}};
    timer_wait *known = find(waits, wanted.timer);
    if (known != NULL) {
        wanted.note = known->note;
        *known = wanted;
        db_set_note(waits->db, wanted.note, &note);
        return PAWL_OK;
    }
    PAWL_TRY(make_room(waits));
    PAWL_TRY(db_add_note(waits->db, &note, &wanted.note));
    add(waits, wanted);
    return PAWL_OK;
}

pawl_status timer_waits_defer(timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick) {
    mutex_lock(&waits->mutex);
    const pawl_status status =
        set(waits, (timer_wait){.timer = timer, .key = key, .until_tick = tick + 1});
    mutex_unlock(&waits->mutex);
    return status;
}

uint64_t timer_waits_failures(const timer_waits *waits, pawl_entity timer, uint64_t key) {
    const timer_wait *known = find(waits, timer);
    return known != NULL && known->key == key ? min_u64(known->failures, MAX_DOUBLINGS) : 0;
}

pawl_status timer_waits_back_off(timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick,
                                 uint64_t failures) {
    ASSERT(failures <= MAX_DOUBLINGS);
    return set(waits, (timer_wait){.timer = timer,
                                   .key = key,
                                   .until_tick = tick + (UINT64_C(1) << failures),
                                   .failures = failures + 1});
}

void timer_waits_forgive(timer_waits *waits, pawl_entity timer, uint64_t key) {
    timer_wait *known = find(waits, timer);
    if (known != NULL && known->key == key) {
        drop(waits, known);
    }
}

void timer_waits_prune(timer_waits *waits, uint64_t tick, bool has_seen_all) {
    enum { KEPT_CAPACITY = 1024 };
    for (size_t i = waits->count; i > 0; i--) {
        timer_wait *wait = &waits->list[i - 1];
        if (wait->failures == 0 || (has_seen_all && wait->until_tick <= tick)) {
            drop(waits, wait);
        }
    }
    if (waits->count == 0 && waits->capacity > KEPT_CAPACITY) {
        release_memory(waits);
    }
}
