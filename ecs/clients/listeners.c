#include "ecs/clients/listeners.h"

#include <inttypes.h>

enum { FAILURES_BEFORE_HALVING = 4, FAILURES_BEFORE_DROPPING = 8, MAX_UNHEARD = 1 << 16 };
enum { WORD_SYSTEM, WORD_NEXT_JOIN, WORD_NEXT_DEPARTURE, WORD_ASKS };

static agenda_note note_of(const system_execution *system, const client_listener *listener) {
    return (agenda_note){
        NOTE_LISTENER,
        {[WORD_SYSTEM] = system->plan->key,
         [WORD_NEXT_JOIN] = listener->next[JOINS],
         [WORD_NEXT_DEPARTURE] = listener->next[DEPARTURES],
         [WORD_ASKS] = (uint64_t)listener->asks[DEPARTURES] << 1 | listener->asks[JOINS]}};
}

static void store(const system_execution *system) {
    const agenda_note note = note_of(system, &system->listener);
    db_set_note(system->db, system->listener.note, &note);
}

/* A system with a divisor can no longer listen. */
void listeners_resume(const system_runner *runner) {
    const uint64_t end = first_moment_of(db_ticks_begun(runner->db));
    agenda_note note;
    for (uint32_t slot = 0; db_next_note(runner->db, NOTE_LISTENER, &slot, &note); slot++) {
        system_execution *owner = runner_find_execution(runner, note.words[WORD_SYSTEM]);
        if (owner == NULL || owner->listener.exists || owner->plan->declared.divisor > 1) {
            db_remove_note(runner->db, slot);
            continue;
        }
        owner->listener = (client_listener){
            .exists = true,
            .asks = {(note.words[WORD_ASKS] & 1) != 0, (note.words[WORD_ASKS] & 2) != 0},
            .note = slot,
            .next = {min_u64(note.words[WORD_NEXT_JOIN], end),
                     min_u64(note.words[WORD_NEXT_DEPARTURE], end)},
            .until = NOT_LEFT};
    }
}

/* Goes through what a listener has asked for and not heard of, in the order of the moments. */
typedef struct news_walk {
    const client_roster *roster;
    size_t next[CLIENT_LISTS];
    size_t list; /* this and the next two are of the last step */
    uint64_t moment;
    visit *client;
} news_walk;

static news_walk walk_news(const client_roster *roster, const client_listener *listener) {
    news_walk walk = {.roster = roster};
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        walk.next[i] = client_list_count_before(&roster->lists[i],
                                                listener->asks[i] ? listener->next[i] : NOT_LEFT);
    }
    return walk;
}

static bool step_news(news_walk *walk) {
    const client_list *lists = walk->roster->lists;
    walk->moment = NOT_LEFT;
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        if (walk->next[i] < lists[i].count && lists[i].moments[walk->next[i]] < walk->moment) {
            walk->moment = lists[i].moments[walk->next[i]];
            walk->list = i;
        }
    }
    if (walk->moment != NOT_LEFT) {
        walk->client =
            roster_find(walk->roster, lists[walk->list].clients[walk->next[walk->list]++]);
    }
    return walk->moment != NOT_LEFT;
}

static size_t count_between(const client_list *list, uint64_t from, uint64_t until) {
    return client_list_count_before(list, max_u64(from, until)) -
           client_list_count_before(list, from);
}

/* How many it gets in this tick of the lists that it asks for. */
static size_t count_given(const client_roster *roster, const client_listener *listener) {
    size_t count = 0;
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        count += listener->asks[i]
                     ? count_between(&roster->lists[i], listener->next[i], listener->until)
                     : 0;
    }
    return count;
}

/* A listener does not get the departure of a client whose join it has lost. The lists that it is
 * given have no gaps, so they end before such a departure, until that is the first. */
static void choose_end(const client_roster *roster, system_execution *system) {
    client_listener *listener = &system->listener;
    size_t count = 0;
    for (news_walk walk = walk_news(roster, listener); step_news(&walk);) {
        const bool is_unwanted =
            walk.list == DEPARTURES && walk.client->missed_by == (uint32_t)system->plan->key;
        if (is_unwanted && count == 0) {
            listener->next[DEPARTURES] = walk.moment + 1;
            store(system);
        } else if (is_unwanted || (listener->most > 0 && count == listener->most)) {
            listener->until = walk.moment;
            return;
        } else {
            count++;
        }
    }
}

void listeners_begin_tick(const client_roster *roster, const system_runner *runner) {
    for (size_t i = 0; !roster_is_quiet(roster) && i < runner->catalog.system_count; i++) {
        system_execution *system = &runner->executions[i];
        if (system->listener.exists && (system->listener.most > 0 || roster->missed_count > 0)) {
            choose_end(roster, system);
        }
    }
}

size_t listener_list(const client_roster *roster, const system_execution *running, size_t list,
                     const pawl_client **clients) {
    const client_list *all = &roster->lists[list];
    const uint64_t from = listener_first_moment(running, list);
    const size_t count =
        count_between(all, from, running->listener.exists ? running->listener.until : NOT_LEFT);
    *clients = count > 0 ? &all->clients[client_list_count_before(all, from)] : NULL;
    return count;
}

pawl_status listener_add(const client_roster *roster, system_execution *running,
                         const bool *asked) {
    client_listener *listener = &running->listener;
    if (!listener->exists) {
        const uint64_t moment = first_moment_of(running->runner->tick.tick);
        client_listener added = {.exists = true,
                                 .asks = {asked[JOINS], asked[DEPARTURES]},
                                 .next = {moment, moment},
                                 .until = NOT_LEFT};
        const agenda_note note = note_of(running, &added);
        PAWL_TRY(db_add_note(roster->db, &note, &added.note));
        *listener = added;
    } else if (asked[JOINS] > listener->asks[JOINS] ||
               asked[DEPARTURES] > listener->asks[DEPARTURES]) {
        listener->asks[JOINS] |= asked[JOINS];
        listener->asks[DEPARTURES] |= asked[DEPARTURES];
        store(running);
    }
    return PAWL_OK;
}

bool listener_has_news(const client_roster *roster, const system_execution *running) {
    const client_listener *listener = &running->listener;
    return count_between(&roster->lists[JOINS], listener->next[JOINS], listener->until) +
               count_between(&roster->lists[DEPARTURES], listener->next[DEPARTURES],
                             listener->until) >
           0;
}

/* Without news the note stays as it is, since nothing lies between its moments and the new ones. */
void listener_commit(const client_roster *roster, system_execution *running, const bool *asked) {
    client_listener *listener = &running->listener;
    const bool has_news = listener_has_news(roster, running);
    const uint64_t end = min_u64(listener->until, first_moment_of(running->runner->tick.tick + 1));
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        listener->next[i] =
            asked[i] || !listener->asks[i] ? max_u64(listener->next[i], end) : listener->next[i];
    }
    if (has_news) {
        *db_change_note(roster->db, listener->note) = note_of(running, listener);
    }
    listener->failures = 0;
    listener->most = listener->until != NOT_LEFT ? 2 * listener->most : 0;
}

void listener_fail(const client_roster *roster, system_execution *failed) {
    client_listener *listener = &failed->listener;
    const size_t given = count_given(roster, listener);
    listener->failures += given > 0;
    if (given > 0 && (listener->most > 0 || listener->failures >= FAILURES_BEFORE_HALVING)) {
        listener->most = max_u64(given / 2, 1);
    }
}

static void drop_culprit(client_roster *roster, system_execution *failing,
                         void (*turn_away)(visit *client)) {
    client_listener *listener = &failing->listener;
    news_walk walk = walk_news(roster, listener);
    if (!step_news(&walk)) {
        return;
    }
    notify(db_get_notifier(roster->db), PAWL_WARNING,
           "system \"%s\" will not hear of the %s of client %" PRIu64 " (account %" PRIu64
           "): it has failed on it too often",
           failing->plan->name, walk.list == JOINS ? "join" : "departure", walk.client->client.id,
           walk.client->info.account);
    if (walk.list == JOINS) {
        roster->missed_count += walk.client->missed_by == 0;
        walk.client->missed_by = (uint32_t)failing->plan->key;
        roster_store(roster, walk.client);
        turn_away(walk.client);
    }
    listener->next[walk.list] = walk.moment + 1;
    listener->failures = 0;
    listener->most = 0;
    store(failing);
}

/* A listener that is too far behind gives up half, so that this does not happen in every tick. */
static void limit_lag(const client_roster *roster, system_execution *behind) {
    client_listener *listener = &behind->listener;
    const client_list *departures = &roster->lists[DEPARTURES];
    const uint64_t oldest = min_u64(listener->next[JOINS], listener->next[DEPARTURES]);
    if (count_between(departures, oldest, NOT_LEFT) <= MAX_UNHEARD) {
        return;
    }
    const uint64_t kept_from = departures->moments[departures->count - MAX_UNHEARD / 2];
    notify(db_get_notifier(roster->db), PAWL_WARNING,
           "system \"%s\" will not hear of %zu joins and %zu departures of clients: it has not "
           "asked for them for too long",
           behind->plan->name,
           count_between(&roster->lists[JOINS], listener->next[JOINS], kept_from),
           count_between(departures, listener->next[DEPARTURES], kept_from));
    for (size_t i = 0; i < CLIENT_LISTS; i++) {
        listener->next[i] = max_u64(listener->next[i], kept_from);
    }
    store(behind);
    /* It runs, and has never asked in this runtime: only an earlier build of the game did. */
    if (behind->row->skip == PAWL_RAN && !atomic_load(&behind->hears_clients)) {
        db_remove_note(roster->db, listener->note);
        *listener = (client_listener){0};
    }
}

void listeners_end_tick(client_roster *roster, const system_runner *runner,
                        void (*turn_away)(visit *client)) {
    if (LIKELY(roster_is_quiet(roster))) {
        return;
    }
    const uint64_t end = first_moment_of(runner->tick.tick + 1);
    uint64_t heard_until[CLIENT_LISTS] = {end, end};
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *system = &runner->executions[i];
        client_listener *listener = &system->listener;
        if (listener->failures >= FAILURES_BEFORE_DROPPING && count_given(roster, listener) == 1) {
            drop_culprit(roster, system, turn_away);
        }
        if (listener->exists) {
            limit_lag(roster, system);
        }
        for (size_t k = 0; listener->exists && k < CLIENT_LISTS; k++) {
            heard_until[k] = min_u64(heard_until[k], listener->next[k]);
        }
        listener->until = NOT_LEFT;
    }
    roster_forget(roster, heard_until);
}
