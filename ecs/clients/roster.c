#include "ecs/clients/roster.h"

#include "os/base/sort.h"

#include <stdlib.h>

enum { WORD_ID, WORD_ENTITY, WORD_ACCOUNT, WORD_ROLE, WORD_JOINED, WORD_LEFT };

static agenda_note note_of(const visit *noted) {
    return (agenda_note){NOTE_CLIENT,
                         {[WORD_ID] = noted->client.id,
                          [WORD_ENTITY] = noted->info.entity.id,
                          [WORD_ACCOUNT] = noted->info.account,
                          [WORD_ROLE] = (uint64_t)noted->missed_by << 32 | noted->info.role,
                          [WORD_JOINED] = noted->moments[JOINS],
                          [WORD_LEFT] = noted->moments[DEPARTURES]}};
}

void roster_store(const client_roster *roster, const visit *changed) {
    const agenda_note note = note_of(changed);
    db_set_note(roster->db, changed->note, &note);
}

static pawl_status reserve(const os_table *os, client_list *list, size_t count) {
    PAWL_TRY(MEMORY_RESERVE(os, list->clients, list->client_capacity, count));
    return MEMORY_RESERVE(os, list->moments, list->moment_capacity, count);
}

static void append(client_list *list, pawl_client client, uint64_t moment) {
    ASSERT(list->count < list->client_capacity && list->count < list->moment_capacity);
    list->clients[list->count] = client;
    list->moments[list->count++] = moment;
}

size_t client_list_count_before(const client_list *list, uint64_t moment) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (list->moments[middle] < moment) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Makes room for one more visit, and gives a copy of `wanted` that the caller must list or free. */
static pawl_status allocate(client_roster *roster, visit wanted, visit **made) {
    const size_t count = roster->visits.count + 1;
    PAWL_TRY(reserve(roster->os, &roster->lists[JOINS], count));
    PAWL_TRY(reserve(roster->os, &roster->lists[DEPARTURES], count));
    if (!hash_map_reserve(&roster->visits, roster->os, count) ||
        (*made = memory_allocate(roster->os, sizeof **made)) == NULL) {
        return FAIL_MEMORY();
    }
    **made = wanted;
    return PAWL_OK;
}

static void list_visit(client_roster *roster, visit *listed) {
    hash_map_claim(&roster->visits, listed->client.id)->pointer = listed;
    append(&roster->lists[JOINS], listed->client, listed->moments[JOINS]);
}

static pawl_status sort_list(const os_table *os, client_list *list) {
    uint64_t *entries = memory_allocate(os, (list->count + 1) * 2 * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < list->count; i++) {
        entries[2 * i] = list->moments[i];
        entries[2 * i + 1] = list->clients[i].id;
    }
    const pawl_status status = sort_entries(os, entries, list->count, 1);
    for (size_t i = 0; status == PAWL_OK && i < list->count; i++) {
        list->moments[i] = entries[2 * i];
        list->clients[i].id = entries[2 * i + 1];
    }
    memory_release(os, entries);
    return status;
}

static pawl_status resume_visit(client_roster *roster, uint32_t slot, const uint64_t *words) {
    const pawl_role role =
        (uint32_t)words[WORD_ROLE] == PAWL_SPECTATOR ? PAWL_SPECTATOR : PAWL_PLAYER;
    const visit stored = {.client = {words[WORD_ID]},
                          .info = {role, words[WORD_ACCOUNT], {words[WORD_ENTITY]}},
                          .moments = {words[WORD_JOINED], words[WORD_LEFT]},
                          .missed_by = (uint32_t)(words[WORD_ROLE] >> 32),
                          .note = slot};
    const uint64_t end = first_moment_of(db_ticks_begun(roster->db));
    const bool has_left = words[WORD_LEFT] != NOT_LEFT;
    if (stored.client.id == 0 || roster_find(roster, stored.client) != NULL ||
        words[WORD_JOINED] >= end ||
        (has_left && (words[WORD_LEFT] >= end || words[WORD_LEFT] <= words[WORD_JOINED]))) {
        return FAIL(PAWL_CORRUPT, "the stored list of clients is malformed");
    }
    visit *made = NULL;
    PAWL_TRY(allocate(roster, stored, &made));
    list_visit(roster, made);
    if (has_left) {
        append(&roster->lists[DEPARTURES], made->client, words[WORD_LEFT]);
    }
    roster->has_strays |= !has_left;
    roster->missed_count += made->missed_by != 0;
    return PAWL_OK;
}

pawl_status roster_open(client_roster *roster, pawl_db *db) {
    roster->db = db;
    roster->os = db_get_os(db);
    agenda_note note;
    for (uint32_t slot = 0; db_next_note(db, NOTE_CLIENT, &slot, &note); slot++) {
        PAWL_TRY(resume_visit(roster, slot, note.words));
    }
    PAWL_TRY(sort_list(roster->os, &roster->lists[JOINS]));
    return sort_list(roster->os, &roster->lists[DEPARTURES]);
}

void roster_close(client_roster *roster) {
    for (size_t i = 0; i < roster->visits.capacity; i++) {
        memory_release(roster->os, roster->visits.pairs[i].pointer);
    }
    hash_map_release(&roster->visits, roster->os);
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        memory_release(roster->os, roster->lists[i].clients);
        memory_release(roster->os, roster->lists[i].moments);
    }
}

static int compare_clients(const void *a, const void *b) {
    const uint64_t first = ((const pawl_client *)a)->id;
    const uint64_t second = ((const pawl_client *)b)->id;
    return (first > second) - (first < second);
}

/* The strays' joins may be forgotten by now, so they are found among the visits. They are sorted in
 * the room that their departures will take. */
void roster_begin_tick(client_roster *roster, uint64_t tick) {
    roster->next_moment = first_moment_of(tick);
    if (LIKELY(!roster->has_strays)) {
        return;
    }
    pawl_client *strays = &roster->lists[DEPARTURES].clients[roster->lists[DEPARTURES].count];
    size_t count = 0;
    for (size_t i = 0; i < roster->visits.capacity; i++) {
        const visit *found = roster->visits.pairs[i].pointer;
        if (found != NULL && found->moments[DEPARTURES] == NOT_LEFT) {
            strays[count++] = found->client;
        }
    }
    qsort(strays, count, sizeof *strays, compare_clients);
    for (size_t i = 0; i < count; i++) {
        roster_leave(roster, roster_find(roster, strays[i]));
    }
    roster->has_strays = false;
}

pawl_status roster_join(client_roster *roster, pawl_client client, pawl_client_info info,
                        visit **joined) {
    if (roster_find(roster, client) != NULL) {
        return FAIL(PAWL_CORRUPT, "the stored list of clients has an id that was not given yet");
    }
    PAWL_TRY(allocate(
        roster,
        (visit){.client = client, .info = info, .moments = {roster->next_moment++, NOT_LEFT}},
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

void roster_leave(client_roster *roster, visit *left) {
    ASSERT(left->moments[DEPARTURES] == NOT_LEFT);
    left->moments[DEPARTURES] = roster->next_moment++;
    append(&roster->lists[DEPARTURES], left->client, left->moments[DEPARTURES]);
    roster_store(roster, left);
}

void roster_store_binding(const client_roster *roster, const visit *bound, pawl_entity entity) {
    db_change_note(roster->db, bound->note)->words[WORD_ENTITY] = entity.id;
}

static void forget_first(client_list *list, size_t count) {
    if (count > 0) {
        list->count -= count;
        memmove(list->clients, list->clients + count, list->count * sizeof *list->clients);
        memmove(list->moments, list->moments + count, list->count * sizeof *list->moments);
    }
}

void roster_forget(client_roster *roster, const uint64_t *heard_until) {
    client_list *departures = &roster->lists[DEPARTURES];
    size_t over = 0;
    for (; over < departures->count && departures->moments[over] < heard_until[DEPARTURES];
         over++) {
        visit *ended = roster_find(roster, departures->clients[over]);
        if (ended->moments[JOINS] >= heard_until[JOINS]) {
            break;
        }
        roster->missed_count -= ended->missed_by != 0;
        db_remove_note(roster->db, ended->note);
        hash_map_remove(&roster->visits, ended->client.id);
        memory_release(roster->os, ended);
    }
    forget_first(departures, over);
    forget_first(&roster->lists[JOINS],
                 client_list_count_before(&roster->lists[JOINS], heard_until[JOINS]));
}
