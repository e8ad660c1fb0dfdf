/* The roster: the clients that are connected, and the joins and departures that some system has yet
 * to hear of. Each of those happens at a moment: its tick's number, and then its place in the tick.
 *
 * A note of the kind NOTE_CLIENT stores each visit, so that the roster agrees with the systems'
 * commits after a crash. Its words are the id, the entity, the account, the role with `missed_by`
 * in its high half, and the two moments. Only the stepping thread changes the roster, while no
 * system runs. A system's commit changes only notes.
 *
 * 1. Both lists are in the order of their moments.
 * 2. A visit lasts until every listener (listeners.h) has heard of its join and departure. */
#ifndef PAWL_ECS_CLIENTS_ROSTER_H
#define PAWL_ECS_CLIENTS_ROSTER_H

#include "ecs/run/runner.h"

#define NOT_LEFT UINT64_MAX

/* One client's stay. */
typedef struct visit {
    pawl_client client;
    pawl_client_info info;
    uint64_t moments[CLIENT_LISTS];
    uint32_t missed_by; /* the low half of the key of a system that has lost its join, or 0 */
    uint32_t note;
    struct session_state *state; /* null once it has been dismissed, and after a restart */
} visit;

/* Clients, each with the moment at which it joined or left. */
typedef struct client_list {
    pawl_client *clients;
    uint64_t *moments;
    size_t count;
    size_t client_capacity;
    size_t moment_capacity;
} client_list;

typedef struct client_roster {
    const os_table *os;
    pawl_db *db;
    hash_map visits;                 /* from a client's id */
    client_list lists[CLIENT_LISTS]; /* each with room for every visit */
    uint64_t next_moment;
    size_t missed_count; /* of the visits that have a `missed_by` */

    bool has_strays; /* visits of an earlier runtime that have yet to leave */
} client_roster;

static inline uint64_t first_moment_of(uint64_t tick) {
    return tick << 24;
}

/* Fills a zeroed roster from the notes. On failure, too, the caller closes it. */
pawl_status roster_open(client_roster *roster, pawl_db *db);
void roster_close(client_roster *roster);

/* Returns null if the client has no visit. */
static inline visit *roster_find(const client_roster *roster, pawl_client client) {
    return hash_map_get_pointer(&roster->visits, client.id);
}

/* Whether no join or departure waits for anyone. */
static inline bool roster_is_quiet(const client_roster *roster) {
    return roster->lists[JOINS].count + roster->lists[DEPARTURES].count == 0;
}

/* Starts a tick's moments, and makes the clients of an earlier runtime leave. */
void roster_begin_tick(client_roster *roster, uint64_t tick);

pawl_status roster_join(client_roster *roster, pawl_client client, pawl_client_info info,
                        visit **joined);
void roster_leave(client_roster *roster, visit *left);

/* Stores a visit that the caller has changed. */
void roster_store(const client_roster *roster, const visit *changed);

/* For a commit's effects: stores a binding, which the visit itself gets after the tick. */
void roster_store_binding(const client_roster *roster, const visit *bound, pawl_entity entity);

/* How many of a list's clients come before a moment. */
size_t client_list_count_before(const client_list *list, uint64_t moment);

/* Forgets the joins and the departures before these two moments. */
void roster_forget(client_roster *roster, const uint64_t *heard_until);

#endif
