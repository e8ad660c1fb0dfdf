/* Listeners: the systems that have asked for joins or departures. A listener gets all that it has
 * not heard of, and a commit that has asked for a list counts that list as heard. A list that it
 * has never asked for goes along with the other. Any other system gets this tick's.
 *
 * One client must not cost a listener the others. So one that keeps failing gets half as many in
 * each tick, until it fails on a single one, and only that one is dropped.
 *
 * A note of the kind NOTE_LISTENER has the system's key, the two moments of `next`, and a bit for
 * each of `asks`. */
#ifndef PAWL_ECS_CLIENTS_LISTENERS_H
#define PAWL_ECS_CLIENTS_LISTENERS_H

#include "ecs/clients/roster.h"

/* Gives the systems their listeners' notes, and removes those of systems that are gone. */
void listeners_resume(const system_runner *runner);

/* Before a tick's systems: decides how much each listener gets. */
void listeners_begin_tick(const client_roster *roster, const system_runner *runner);

/* The moment from which a running system gets a list. */
static inline uint64_t listener_first_moment(const system_execution *running, size_t list) {
    return running->listener.exists ? running->listener.next[list]
                                    : first_moment_of(running->runner->tick.tick);
}

/* Points at the clients of a list that a running system gets, and returns how many they are. */
size_t listener_list(const client_roster *roster, const system_execution *running, size_t list,
                     const pawl_client **clients);

/* Makes a running system a listener to the lists that it has asked for. */
pawl_status listener_add(const client_roster *roster, system_execution *running, const bool *asked);

/* Whether listener_commit would change a note, and so needs the commit lock. */
bool listener_has_news(const client_roster *roster, const system_execution *running);

/* For a commit's effects: counts the lists that it has asked for as heard. */
void listener_commit(const client_roster *roster, system_execution *running, const bool *asked);

/* Counts a failure against the joins and departures that the listener was given. */
void listener_fail(const client_roster *roster, system_execution *failed);

/* After a tick's systems: moves the listeners on that cannot get further, and lets the roster
 * forget what all have heard. `turn_away` is called for each client whose join a failing listener
 * loses. */
void listeners_end_tick(client_roster *roster, const system_runner *runner,
                        void (*turn_away)(visit *client));

#endif
