/* The timers of one system that are due and must not fire yet: a handler has set them in this tick,
 * or they have failed. Each has a note of the kind NOTE_TIMER, with the system's key and then the
 * first four members of its timer_wait, so that a restart changes nothing.
 *
 * The system reads its own without a lock. Only it, and the systems that collide with
 * it, change them. */
#ifndef PAWL_ECS_RUN_TIMER_WAITS_H
#define PAWL_ECS_RUN_TIMER_WAITS_H

#include "db/api/runtime.h"

typedef struct timer_wait {
    pawl_entity timer;
    uint64_t key; /* of the expiry. With another, the timer does not wait. */
    uint64_t until_tick;
    uint64_t failures; /* in a row */
    uint32_t note;
} timer_wait;

typedef struct timer_waits {
    const os_table *os;
    pawl_db *db;
    uint64_t system_key;
    os_mutex mutex; /* for timer_waits_defer, which two other systems may call at once */
    timer_wait *list;
    size_t count;
    size_t capacity;
    hash_map positions; /* from an id to its position in `list`, + 1 */
} timer_waits;

/* Prepares zeroed waits. */
void timer_waits_open(timer_waits *waits, const os_table *os, pawl_db *db, uint64_t system_key);
/* Frees their memory, and leaves the notes. */
void timer_waits_close(timer_waits *waits);

/* Takes in one of the system's notes. */
pawl_status timer_waits_resume(timer_waits *waits, uint32_t slot, const agenda_note *note);

/* Whether a timer with this key of its expiry must wait in a tick. */
bool timer_waits_hold(const timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick);

/* Makes a timer wait for the tick after this one. */
pawl_status timer_waits_defer(timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick);

/* How often a timer with this key has failed in a row. */
uint64_t timer_waits_failures(const timer_waits *waits, pawl_entity timer, uint64_t key);

/* Makes a timer that has failed in this tick wait, for twice as long with each earlier failure. */
pawl_status timer_waits_back_off(timer_waits *waits, pawl_entity timer, uint64_t key, uint64_t tick,
                                 uint64_t failures);

/* Forgets the failures of a timer that has fired with this key. */
void timer_waits_forgive(timer_waits *waits, pawl_entity timer, uint64_t key);

/* After a tick's systems: forgets the waits that are over. Unless the system has been through all
 * its timers, it keeps those that count failures. */
void timer_waits_prune(timer_waits *waits, uint64_t tick, bool has_seen_all);

#endif
