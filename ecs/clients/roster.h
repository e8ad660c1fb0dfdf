/* The roster: the clients that are connected, and the joins and departures that some system has yet
 * to hear of. It is stored in notes, so that it agrees with the systems' commits after a crash:
 *
 *     NOTE_CLIENT_IDS   the serial number that no client's id has reached
 *     NOTE_CLIENT       id, entity, account, role, the tick it joined in, and that it left in
 *     NOTE_LISTENER     a system's key, and the `next_tick` of its client_listener
 *
 * A listener is a system that has asked for joins or departures. It gets those of all ticks from
 * its `next_tick` on, and each commit that has asked for them moves that on. Any other system gets
 * this tick's.
 *
 * Only the stepping thread changes the roster, while no system runs. A system's commit changes only
 * notes, and its own client_listener.
 *
 * 1. Both lists are in the order of their ticks.
 * 2. A visit lasts until every listener has heard of its departure. */
#ifndef PAWL_ECS_CLIENTS_ROSTER_H
#define PAWL_ECS_CLIENTS_ROSTER_H

#include "ecs/run/runner.h"

#define NOT_LEFT UINT64_MAX

/* One client's stay. */
typedef struct visit {
    pawl_client client;
    pawl_client_info info;
    uint64_t joined_tick;
    uint64_t left_tick;
    uint32_t note;
    struct session_state *state; /* null once it has been dismissed, and after a restart */
} visit;

/* Clients, each with the tick in which it joined or left. */
typedef struct client_list {
    pawl_client *clients;
    uint64_t *ticks;
    size_t count;
    size_t client_capacity;
    size_t tick_capacity;
} client_list;

typedef struct client_roster {
    const os_table *os;
    pawl_db *db;
    hash_map visits; /* from a client's id */
    client_list joins;
    client_list departures; /* with room for every visit */
    bool has_strays;        /* visits of an earlier runtime that have yet to leave */
} client_roster;

/* Fills a zeroed roster from the notes. On failure, too, the caller closes it. */
pawl_status roster_open(client_roster *roster, pawl_db *db);
void roster_close(client_roster *roster);

/* Gives the systems their listeners' notes, and removes those of systems that are gone. */
void roster_resume_listeners(const system_runner *runner);

/* Returns null if the client has no visit. */
static inline visit *roster_find(const client_roster *roster, pawl_client client) {
    return hash_map_get_pointer(&roster->visits, client.id);
}

/* Makes the clients of an earlier runtime leave in this tick. */
void roster_begin_tick(client_roster *roster, uint64_t tick);

pawl_status roster_join(client_roster *roster, pawl_client client, pawl_client_info info,
                        uint64_t tick, visit **joined);
void roster_leave(client_roster *roster, visit *left, uint64_t tick);
void roster_bind(const client_roster *roster, visit *bound, pawl_entity entity);

/* For a commit's effects: stores a binding, which roster_bind will make known after the tick. */
void roster_store_binding(const client_roster *roster, const visit *bound, pawl_entity entity);

/* The first tick whose joins and departures a running system gets. */
static inline uint64_t roster_first_unheard(const system_execution *running) {
    return running->listener.exists ? running->listener.next_tick : running->runner->tick.tick;
}

/* Points at the clients of a list from a tick on, and returns how many they are. */
size_t client_list_since(const client_list *list, uint64_t tick, const pawl_client **clients);

/* Whether a running system has any join or departure to hear of. */
bool roster_has_news(const client_roster *roster, const system_execution *running);

/* Makes a running system a listener, if it is none yet. */
pawl_status roster_add_listener(const client_roster *roster, system_execution *running);

/* For a commit's effects: counts all that the listener was given as heard. It needs the commit lock
 * if there was any. */
void roster_commit_listener(const client_roster *roster, system_execution *running);

/* After a tick's systems: moves the listeners on that are too far behind, and forgets what all have
 * heard. `turn_away` is called for each client whose join a listener will not hear. */
void roster_end_tick(client_roster *roster, const system_runner *runner,
                     void (*turn_away)(visit *client));

#endif
