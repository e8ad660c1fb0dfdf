#include "ecs/clients/roster.h"

#include "os/base/sort.h"

enum { MAX_LISTENER_FAILURES = 8, MAX_UNHEARD_DEPARTURES = 1 << 16 };
enum { WORD_ID, WORD_ENTITY, WORD_ACCOUNT, WORD_ROLE, WORD_JOINED, WORD_LEFT };
enum { WORD_SYSTEM, WORD_NEXT_TICK };

static agenda_note note_of(const visit *noted) {
    return (agenda_note){NOTE_CLIENT,
                         {[WORD_ID] = noted->client.id,
                          [WORD_ENTITY] = noted->info.entity.id,
                          [WORD_ACCOUNT] = noted->info.account,
                          [WORD_ROLE] = noted->info.role,
                          [WORD_JOINED] = noted->joined_tick,
                          [WORD_LEFT] = noted->left_tick}};
}

static void store(const client_roster *roster, const visit *changed) {
    const agenda_note note = note_of(changed);
    db_set_note(roster->db, changed->note, &note);
}

static pawl_status reserve(const os_table *os, client_list *list, size_t count) {
    PAWL_TRY(MEMORY_RESERVE(os, list->clients, list->client_capacity, count));
    return MEMORY_RESERVE(os, list->ticks, list->tick_capacity, count);
}

static void append(client_list *list, pawl_client client, uint64_t tick) {
    ASSERT(list->count < list->client_capacity && list->count < list->tick_capacity);
    list->clients[list->count] = client;
    list->ticks[list->count++] = tick;
}

/* How many of a list's clients are of the ticks before this one. */
static size_t count_before(const client_list *list, uint64_t tick) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (list->ticks[middle] < tick) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

size_t client_list_since(const client_list *list, uint64_t tick, const pawl_client **clients) {
    const size_t first = count_before(list, tick);
    *clients = first < list->count ? &list->clients[first] : NULL;
    return list->count - first;
}

/* Makes room for one more visit, and gives a copy of `wanted` that the caller must list or free. */
static pawl_status allocate(client_roster *roster, visit wanted, visit **made) {
    const size_t count = roster->visits.count + 1;
    PAWL_TRY(reserve(roster->os, &roster->joins, count));
    PAWL_TRY(reserve(roster->os, &roster->departures, count));
    if (!hash_map_reserve(&roster->visits, roster->os, count) ||
        (*made = memory_allocate(roster->os, sizeof **made)) == NULL) {
        return FAIL_MEMORY();
    }
    **made = wanted;
    return PAWL_OK;
}

static void list_visit(client_roster *roster, visit *listed) {
    hash_map_claim(&roster->visits, listed->client.id)->pointer = listed;
    append(&roster->joins, listed->client, listed->joined_tick);
}

/* Orders a list by tick, and then by id. */
static pawl_status sort_list(const os_table *os, client_list *list) {
    uint64_t *entries = memory_allocate(os, (list->count + 1) * 2 * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < list->count; i++) {
        entries[2 * i] = list->ticks[i];
        entries[2 * i + 1] = list->clients[i].id;
    }
    const pawl_status status = sort_entries(os, entries, list->count, 1);
    for (size_t i = 0; status == PAWL_OK && i < list->count; i++) {
        list->ticks[i] = entries[2 * i];
        list->clients[i].id = entries[2 * i + 1];
    }
    memory_release(os, entries);
    return status;
}

static pawl_status resume_visit(client_roster *roster, uint32_t slot, const uint64_t *words) {
    const visit stored = {
        .client = {words[WORD_ID]},
        .info = {words[WORD_ROLE] == PAWL_SPECTATOR ? PAWL_SPECTATOR : PAWL_PLAYER,
                 words[WORD_ACCOUNT],
                 {words[WORD_ENTITY]}},
        .joined_tick = words[WORD_JOINED],
        .left_tick = words[WORD_LEFT],
        .note = slot};
    const uint64_t ticks = db_ticks_begun(roster->db);
    if (stored.client.id == 0 || roster_find(roster, stored.client) != NULL ||
        stored.joined_tick >= ticks ||
        (stored.left_tick != NOT_LEFT &&
         (stored.left_tick >= ticks || stored.left_tick < stored.joined_tick))) {
        return FAIL(PAWL_CORRUPT, "the stored list of clients is malformed");
    }
    visit *made = NULL;
    PAWL_TRY(allocate(roster, stored, &made));
    list_visit(roster, made);
    if (made->left_tick != NOT_LEFT) {
        append(&roster->departures, made->client, made->left_tick);
    }
    roster->has_strays |= made->left_tick == NOT_LEFT;
    return PAWL_OK;
}

pawl_status roster_open(client_roster *roster, pawl_db *db) {
    roster->db = db;
    roster->os = db_get_os(db);
    agenda_note note;
    for (uint32_t slot = 0; db_next_note(db, NOTE_CLIENT, &slot, &note); slot++) {
        PAWL_TRY(resume_visit(roster, slot, note.words));
    }
    PAWL_TRY(sort_list(roster->os, &roster->joins));
    return sort_list(roster->os, &roster->departures);
}

void roster_close(client_roster *roster) {
    for (size_t i = 0; i < roster->visits.capacity; i++) {
        memory_release(roster->os, roster->visits.pairs[i].pointer);
    }
    hash_map_release(&roster->visits, roster->os);
    memory_release(roster->os, roster->joins.clients);
    memory_release(roster->os, roster->joins.ticks);
    memory_release(roster->os, roster->departures.clients);
    memory_release(roster->os, roster->departures.ticks);
}

/* A system with a divisor can no longer listen. */
void roster_resume_listeners(const system_runner *runner) {
    agenda_note note;
    for (uint32_t slot = 0; db_next_note(runner->db, NOTE_LISTENER, &slot, &note); slot++) {
        system_execution *owner = runner_find_execution(runner, note.words[WORD_SYSTEM]);
        if (owner == NULL || owner->listener.exists || owner->plan->declared.divisor > 1) {
            db_remove_note(runner->db, slot);
        } else {
            owner->listener = (client_listener){
                .exists = true,
                .note = slot,
                .next_tick = min_u64(note.words[WORD_NEXT_TICK], db_ticks_begun(runner->db))};
        }
    }
}

/* Their joins may be forgotten by now, so they are found among the visits. */
void roster_begin_tick(client_roster *roster, uint64_t tick) {
    if (LIKELY(!roster->has_strays)) {
        return;
    }
    for (size_t i = 0; i < roster->visits.capacity; i++) {
        visit *stray = roster->visits.pairs[i].pointer;
        if (stray != NULL && stray->left_tick == NOT_LEFT) {
            roster_leave(roster, stray, tick);
        }
    }
    (void)sort_list(roster->os, &roster->departures); /* the ticks are in order in any case */
    roster->has_strays = false;
}

pawl_status roster_join(client_roster *roster, pawl_client client, pawl_client_info info,
                        uint64_t tick, visit **joined) {
    if (roster_find(roster, client) != NULL) {
        return FAIL(PAWL_CORRUPT, "the stored list of clients has an id that was not given yet");
    }
    PAWL_TRY(allocate(
        roster, (visit){.client = client, .info = info, .joined_tick = tick, .left_tick = NOT_LEFT},
        joined));
    const agenda_note note = note_of(*joined);
    const pawl_status status = db_add_note(roster->db, &note, &(*joined)->note);
    if (status != PAWL_OK) {
        memory_release(roster->os, *joined);
        return status;
    }
    list_visit(roster, *joined);
    return PAWL_OK;
}

void roster_leave(client_roster *roster, visit *left, uint64_t tick) {
    ASSERT(left->left_tick == NOT_LEFT);
    left->left_tick = tick;
    append(&roster->departures, left->client, tick);
    store(roster, left);
}

void roster_bind(const client_roster *roster, visit *bound, pawl_entity entity) {
    bound->info.entity = entity;
    store(roster, bound);
}

void roster_store_binding(const client_roster *roster, const visit *bound, pawl_entity entity) {
    db_change_note(roster->db, bound->note)->words[WORD_ENTITY] = entity.id;
}

static bool has_any_since(const client_list *list, uint64_t tick) {
    return list->count > 0 && list->ticks[list->count - 1] >= tick;
}

bool roster_has_news(const client_roster *roster, const system_execution *running) {
    const uint64_t tick = roster_first_unheard(running);
    return has_any_since(&roster->joins, tick) || has_any_since(&roster->departures, tick);
}

static agenda_note listener_note(const system_execution *system, uint64_t next_tick) {
    return (agenda_note){NOTE_LISTENER,
                         {[WORD_SYSTEM] = system->plan->key, [WORD_NEXT_TICK] = next_tick}};
}

pawl_status roster_add_listener(const client_roster *roster, system_execution *running) {
    client_listener *listener = &running->listener;
    if (!listener->exists) {
        const agenda_note note = listener_note(running, running->runner->tick.tick);
        PAWL_TRY(db_add_note(roster->db, &note, &listener->note));
        listener->exists = true;
        listener->next_tick = running->runner->tick.tick;
    }
    return PAWL_OK;
}

/* Without news the note stays as it is, since no join or departure lies between its tick
 * and this one. */
void roster_commit_listener(const client_roster *roster, system_execution *running) {
    const uint64_t next_tick = running->runner->tick.tick + 1;
    if (roster_has_news(roster, running)) {
        *db_change_note(roster->db, running->listener.note) = listener_note(running, next_tick);
    }
    running->listener.next_tick = next_tick;
}

/* Makes a listener miss all that came before a tick. */
static void move_on(const client_roster *roster, system_execution *behind, uint64_t tick,
                    const char *why) {
    client_listener *listener = &behind->listener;
    const agenda_note note = listener_note(behind, tick);
    notify(db_get_notifier(roster->db), PAWL_WARNING,
           "system \"%s\" will not hear of %zu joins and %zu departures of clients: %s",
           behind->plan->name,
           count_before(&roster->joins, tick) - count_before(&roster->joins, listener->next_tick),
           count_before(&roster->departures, tick) -
               count_before(&roster->departures, listener->next_tick),
           why);
    listener->next_tick = tick;
    listener->failures = 0;
    db_set_note(roster->db, listener->note, &note);
}

static void limit_lag(const client_roster *roster, system_execution *system,
                      void (*turn_away)(visit *client)) {
    const client_list *departures = &roster->departures;
    const uint64_t next_tick = system->listener.next_tick;
    if (system->listener.failures >= MAX_LISTENER_FAILURES) {
        for (size_t i = count_before(&roster->joins, next_tick); i < roster->joins.count; i++) {
            turn_away(roster_find(roster, roster->joins.clients[i]));
        }
        move_on(roster, system, system->runner->tick.tick + 1, "it has failed too often in a row");
    } else if (departures->count - count_before(departures, next_tick) > MAX_UNHEARD_DEPARTURES) {
        /* It gives up half, so that this does not happen in every tick. The last tick's stay. */
        const uint64_t kept_from =
            departures->ticks[departures->count - MAX_UNHEARD_DEPARTURES / 2];
        if (kept_from > next_tick) {
            move_on(roster, system, kept_from, "it has not asked for them for too long");
        }
        /* It runs, and has never asked in this runtime: only an earlier build of the game did. */
        if (system->row->skip == PAWL_RAN && !atomic_load(&system->hears_clients)) {
            db_remove_note(roster->db, system->listener.note);
            system->listener = (client_listener){0};
        }
    }
}

static void forget_first(client_list *list, size_t count) {
    if (count > 0) {
        list->count -= count;
        memmove(list->clients, list->clients + count, list->count * sizeof *list->clients);
        memmove(list->ticks, list->ticks + count, list->count * sizeof *list->ticks);
    }
}

void roster_end_tick(client_roster *roster, const system_runner *runner,
                     void (*turn_away)(visit *client)) {
    if (LIKELY(roster->joins.count + roster->departures.count == 0)) {
        return;
    }
    uint64_t unheard_from = runner->tick.tick + 1;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *system = &runner->executions[i];
        if (system->listener.exists) {
            limit_lag(roster, system, turn_away);
        }
        if (system->listener.exists) {
            unheard_from = min_u64(unheard_from, system->listener.next_tick);
        }
    }
    const size_t heard = count_before(&roster->departures, unheard_from);
    for (size_t i = 0; i < heard; i++) {
        visit *over = roster_find(roster, roster->departures.clients[i]);
        db_remove_note(roster->db, over->note);
        hash_map_remove(&roster->visits, over->client.id);
        memory_release(roster->os, over);
    }
    forget_first(&roster->departures, heard);
    forget_first(&roster->joins, count_before(&roster->joins, unheard_from));
}
