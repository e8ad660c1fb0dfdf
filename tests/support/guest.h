/* A hub's client without a transport, and a strict reader of wire.h that shares no code with the
 * writer. It reads flat structs, and views without an order. What returns a status may run on any
 * thread. */
#ifndef PAWL_TESTS_SUPPORT_GUEST_H
#define PAWL_TESTS_SUPPORT_GUEST_H

#include "ticks.h"

#include <pawl/clients.h>

enum { GUEST_VIEWS = 12, GUEST_PARTS = 6, GUEST_PART_BYTES = 32, GUEST_REPLIES = 256 };

typedef char guest_name[PAWL_MAX_NAME_BYTES + 1];

typedef struct guest_entity {
    uint64_t id;
    uint64_t named_in; /* the number of the last frame that did */
    bool is_there;
    uint16_t archetype;
    uint32_t present;
    uint8_t values[GUEST_PARTS][GUEST_PART_BYTES];
} guest_entity;

typedef struct guest_view {
    guest_name name;
    guest_name parts[GUEST_PARTS];
    uint32_t sizes[GUEST_PARTS];
    uint32_t part_count;
    uint32_t public_count;
    guest_entity *known; /* by id, with those that have left */
    size_t known_count;
    size_t count;
} guest_view;

typedef struct guest_reply {
    uint64_t first;
    uint64_t last;
    pawl_reply_kind kind;
    char text[32];
} guest_reply;

typedef struct guest {
    pawl_hub *hub;
    pawl_client client;
    pawl_role role; /* from the welcome */
    uint32_t request_count;
    uint32_t answer_count;
    uint32_t view_count;
    guest_view views[GUEST_VIEWS];
    guest_name archetypes[8];

    uint64_t tick; /* these four are the last frame's */
    int64_t time_ns;
    uint64_t settled;
    pawl_entity entity;
    bool is_partial; /* as is this */
    uint64_t frames;
    uint64_t resyncs;
    uint64_t items[PAWL_ITEM_REPLY + 1]; /* counted by kind */
    guest_reply replies[GUEST_REPLIES];  /* the first ones */
    char goodbye[64];
    bool has_goodbye;
    bool is_over;                              /* the hub has no more for it */
    pawl_status (*on_frame)(struct guest *of); /* or null */
    pawl_status (*on_reply)(struct guest *of, const guest_reply *reply); /* or null */
} guest;

/* On the fixture's runtime, which it creates if there is none. Without `admit`, the credentials are
 * a role, and the account is 100 more. */
pawl_hub *open_hub(fixture *test, pawl_hub_options options);

pawl_status guest_join(guest *joining, pawl_hub *hub, pawl_role role);
/* Takes and applies all that may leave. */
pawl_status guest_receive(guest *receiving);
pawl_status guest_leave(guest *leaving);

/* Null if it is not in the view. */
const guest_entity *guest_find(const guest *of, uint32_t view, pawl_entity entity);

pawl_hub_stats hub_stats_of(pawl_hub *hub);

#endif
